#include "kernels/lle/line_factor.h"

#include "support/dense.h"
#include "support/parallel.h"

namespace pm {

LineFactor::LineFactor(Input positions, View<const Index> windows, Input level, Input slope)
    : positions_(positions), level_(level), slope_(slope), windows_(windows) {
    // Rows are padded out to columns that are multiples of kPad, so whole vectors line up.
    Size total = 0;
    for (Size i = 0; i < positions.rows(); ++i) {
        origins_.push_back(total - low(i) / kPad * kPad);
        total = origins_.back() + round_up(high(i), kPad);
    }
    origins_.push_back(total);
}

void LineFactor::fill_row(Size i, double shift) {
    for (Size j = low(i) / kPad * kPad; j < low(i); ++j) entry(i, j) = 0;
    const double level = level_[i], slope = slope_[i], position = positions_[i];
    for (Size j = low(i), end = high(i); j < end; ++j)
        entry(i, j) = -(level + slope * (positions_[j] - position));
    for (Size j = high(i); j % kPad != 0; ++j) entry(i, j) = 0;
    entry(i, i) = 1 + shift;
}

Size LineFactor::factorize(double shift) {
    values_.reserve(origins_.back());
    Doubles lanes{};
    for (Size lane = 0; lane < kLanes; ++lane) lanes[lane] = static_cast<double>(lane);
    Size negative = 0, filled = 0;
    for (Size k = 0; k < positions_.rows(); ++k) {
        const Size end = high(k), first = k / kLanes * kLanes;
        for (; filled < end; ++filled) fill_row(filled, shift);
        negative += static_cast<Size>(entry(k, k) < 0);
        const double inverse = 1 / usable_pivot(entry(k, k));
        // The first vector holds column k, which becomes L's, and finished columns before it.
        const Doubles place = splat(static_cast<double>(k - first));
        const double* pivot_row = &entry(k, first);
        const Doubles head = lanes > place ? load(pivot_row) : Doubles{};
        for (Size i = k + 1; i < end; ++i) {
            double* row = &entry(i, first);
            const Doubles factor = splat(row[k - first] * inverse);
            store(row, lanes == place ? factor : fused(-factor, head, load(row)));
            for (Size j = kLanes; j < end - first; j += kLanes)
                store(row + j, fused(-factor, load(pivot_row + j), load(row + j)));
        }
        entry(k, k) = inverse;
        if (k % 1024 == 0) poll_interrupt();
    }
    return negative;
}

void LineFactor::step(const Step& step) {
    const Size n = positions_.rows(), width = step.x.cols();
    auto* unknowns = reinterpret_cast<Doubles*>(unknowns_.reserve(n * width));
    parallel_for(width / kLanes, 1, [&](Size part, Size) {
        const Lanes<Doubles> lanes{step, part * kLanes, width};
        Doubles* y = unknowns + part * n;
        // The newest unknown comes last in each sum, so that successive rows overlap.
        const auto less_row = [&](Doubles value, Size i, Size from, Size direction) {
            Doubles other{};
            Size j = from;
            for (; (i - j) * direction > 1; j += 2 * direction) {
                other = fused(splat(entry(i, j)), y[j], other);
                value = fused(splat(-entry(i, j + direction)), y[j + direction], value);
            }
            value -= other;
            return j == i ? value : fused(splat(-entry(i, j)), y[j], value);
        };
        for (Size i = 0; i < n; ++i) y[i] = less_row(lanes.x(i), i, low(i), 1);
        for (Size i = n - 1; i >= 0; --i) {
            y[i] = less_row(y[i], i, high(i) - 1, -1) * entry(i, i);
            lanes.emit(i, y[i]);
        }
    });
}

}  // namespace pm
