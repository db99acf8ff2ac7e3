#include "kernels/lle/product.h"

#include <algorithm>
#include <vector>

#include "support/buffer.h"
#include "support/parallel.h"
#include "support/simd.h"

namespace pm {
namespace {

// A step seen through one vector's worth of its columns.
template <class V>
struct Lanes {
    Step step;
    Size column, width;

    V x(Size i) const { return load<V>(step.x.data + i * width + column); }
    void emit(Size i, V product) const {
        double* out = step.out.data + i * width + column;
        V value = step.weighted * product + step.same * x(i);
        if (step.previous != 0) value += step.previous * load<V>(out);
        store(out, value);
    }
};

template <class F>
void for_each_lanes(const Step& step, const F& f) {
    const Size width = step.x.cols();
    if (width == 1) return f(Lanes<double>{step, 0, 1});
    for (Size column = 0; column < width; column += kLanes) f(Lanes<Doubles>{step, column, width});
}

template <int Vectors>
void sparse_row(const Index* indices, const double* weights, Size count, const Step& step, Size row,
                Size column) {
    const Size width = step.x.cols();
    const double* x = step.x.data + column;
    Doubles even[Vectors] = {}, odd[Vectors] = {};
    const auto add = [&](Doubles* totals, Size j) {
        const double* source = x + indices[j] * width;
#pragma GCC unroll 4
        for (int v = 0; v < Vectors; ++v)
            totals[v] = fused(splat(weights[j]), load(source + v * kLanes), totals[v]);
    };
    Size j = 0;
    for (; j + 1 < count; j += 2) {
        add(even, j);
        add(odd, j + 1);
    }
    if (j < count) add(even, j);
    for (int v = 0; v < Vectors; ++v)
        Lanes<Doubles>{step, column + v * kLanes, width}.emit(row, even[v] + odd[v]);
}

// Prefix sums of f and of position * f, for the lines that the current line's stencil can reach.
template <class V>
class LineSums {
public:
    static constexpr Size kBatch = 8;  // points whose sums are kept in registers together

    LineSums(Size line_reach, Size reach, Size line_length)
        : lines_(2 * line_reach + 1),
          reach_(reach),
          length_(line_length + 2 * reach + kBatch + 1),
          middle_(static_cast<double>(line_length) / 2),
          sums_(2 * lines_ * length_) {}

    // Entry t sums the points before position t. The second array follows the first.
    V* of(Size line) const { return &sums_[(line + lines_) % lines_ * 2 * length_ + reach_]; }
    Size second() const { return length_; }
    double centred(Size position) const { return static_cast<double>(position) - middle_; }

    void fill(Size line, Size begin, Size end, const Index* positions, const Lanes<V>& lanes) const {
        V *plain = of(line), *weighted = plain + length_;
        V total{}, moment{};
        Size t = -reach_;
        const auto advance = [&](Size stop) {
            for (; t < stop; ++t) {
                plain[t] = total;
                weighted[t] = moment;
            }
        };
        for (Size i = begin; i < end; ++i) {
            advance(positions[i] + 1);
            total += lanes.x(i);
            moment += centred(positions[i]) * lanes.x(i);
        }
        advance(length_ - reach_);
    }

private:
    Size lines_, reach_, length_;
    double middle_;
    Buffer<V> sums_;
};

struct Lattice {
    View<const Size> line_starts;
    View<const Index> positions;
    Size line_length;
    View<const Size> stencil;
    Input level, slope;

    template <class V>
    void multiply(Size first_line, Size last_line, const Lanes<V>& lanes) const {
        const Size lines = line_starts.rows() - 1, runs = stencil.rows();
        Size line_reach = 0, reach = 0;
        for (Size s = 0; s < runs; ++s) {
            line_reach = std::max(line_reach, stencil.row(s)[0]);
            reach = std::max(reach, stencil.row(s)[1]);
        }
        const LineSums<V> sums(line_reach, reach, line_length);
        std::vector<const V*> lows(runs), highs(runs);
        for (Size ahead = first_line - line_reach; ahead < last_line + line_reach; ++ahead) {
            const bool inside = ahead >= 0 && ahead < lines;
            sums.fill(ahead, inside ? line_starts[ahead] : 0, inside ? line_starts[ahead + 1] : 0,
                      positions.data, lanes);
            const Size line = ahead - line_reach;
            if (line < first_line) continue;
            for (Size s = 0; s < runs; ++s) {
                lows[s] = sums.of(line + stencil.row(s)[0]) - stencil.row(s)[1];
                highs[s] = lows[s] + 2 * stencil.row(s)[1] + 1;
            }
            multiply_line(line, sums, lows.data(), highs.data(), lanes);
        }
    }

    template <class V>
    void multiply_line(Size line, const LineSums<V>& sums, const V* const* lows,
                       const V* const* highs, const Lanes<V>& lanes) const {
        constexpr Size kBatch = LineSums<V>::kBatch;
        const Size runs = stencil.rows(), dimension = slope.cols(), end = line_starts[line + 1];
        for (Size i = line_starts[line]; i < end;) {
            const Size first = positions[i];
            V totals[kBatch] = {};
            for (Size s = 0; s < runs; ++s) {
#pragma GCC unroll 8
                for (Size b = 0; b < kBatch; ++b) totals[b] += highs[s][first + b] - lows[s][first + b];
            }
            for (; i < end && positions[i] < first + kBatch; ++i) {
                const Size t = positions[i];
                const double* tilt = slope.data + i * dimension;
                V value = level[i] * (totals[t - first] - lanes.x(i));
                // A whole ball is symmetric, so only points near an edge have a slope.
                if (std::any_of(tilt, tilt + dimension, [](double v) { return v != 0; })) {
                    V moment{};
                    for (Size s = 0; s < runs; ++s) {
                        double across = 0;
                        for (Size a = 0; a + 1 < dimension; ++a)
                            across += tilt[a] * static_cast<double>(stencil.row(s)[2 + a]);
                        value += across * (highs[s][t] - lows[s][t]);
                        moment += highs[s][t + sums.second()] - lows[s][t + sums.second()];
                    }
                    value += tilt[dimension - 1] * (moment - sums.centred(t) * totals[t - first]);
                }
                lanes.emit(i, value);
            }
        }
    }
};

}  // namespace

void sparse_product(View<const Size> indptr, View<const Index> indices, Input weights,
                    const Step& step) {
    const Size rows = step.out.rows(), width = step.x.cols();
    const Size grain = grain_for((4 + indptr[rows] / rows) * (1 + width / 8));
    parallel_for(rows, grain, [&](Size begin, Size end) {
        for (Size i = begin; i < end; ++i) {
            const Index* columns = &indices[indptr[i]];
            const double* values = &weights[indptr[i]];
            const Size count = indptr[i + 1] - indptr[i];
            if (width == 1) {
                double totals[4] = {};
                Size j = 0;
                for (; j + 4 <= count; j += 4)
                    for (Size t = 0; t < 4; ++t) totals[t] += values[j + t] * step.x[columns[j + t]];
                for (; j < count; ++j) totals[0] += values[j] * step.x[columns[j]];
                Lanes<double>{step, 0, 1}.emit(i, (totals[0] + totals[1]) + (totals[2] + totals[3]));
                continue;
            }
            Size column = 0;
            for (; column + 4 * kLanes <= width; column += 4 * kLanes)
                sparse_row<4>(columns, values, count, step, i, column);
            for (; column + 2 * kLanes <= width; column += 2 * kLanes)
                sparse_row<2>(columns, values, count, step, i, column);
            if (column < width) sparse_row<1>(columns, values, count, step, i, column);
        }
    });
}

void line_product(Input positions, View<const Index> windows, View<const Size> groups, Input level,
                  Input slope, const Step& step) {
    const Size count = groups.rows() - 1;
    parallel_for(count, grain_for(24 * positions.rows() / count), [&](Size begin, Size end) {
        for_each_lanes(step, [&]<class V>(const Lanes<V>& lanes) {
            for (Size group = begin; group < end; ++group) {
                const double origin = positions[groups[group]];
                Size low = windows[2 * groups[group]], high = low;
                V total{}, moment{};
                for (Size i = groups[group]; i < groups[group + 1]; ++i) {
                    for (; high < windows[2 * i + 1]; ++high) {
                        total += lanes.x(high);
                        moment += (positions[high] - origin) * lanes.x(high);
                    }
                    for (; low < windows[2 * i]; ++low) {
                        total -= lanes.x(low);
                        moment -= (positions[low] - origin) * lanes.x(low);
                    }
                    lanes.emit(i, level[i] * (total - lanes.x(i)) +
                                      slope[i] * (moment - (positions[i] - origin) * total));
                }
            }
        });
    });
}

void lattice_product(View<const Size> line_starts, View<const Index> positions, Size line_length,
                     View<const Size> stencil, Input level, Input slope, const Step& step) {
    const Lattice lattice{line_starts, positions, line_length, stencil, level, slope};
    // Every chunk sums its halo again, so there is one for each thread. Sums never cross lines,
    // so the result is the same however they are shared.
    const Size lines = line_starts.rows() - 1;
    const Size chunks = std::clamp<Size>(positions.rows() / 4096, 1, call_context().threads);
    parallel_for(lines, (lines + chunks - 1) / chunks, [&](Size begin, Size end) {
        for_each_lanes(step, [&](const auto& lanes) { lattice.multiply(begin, end, lanes); });
    });
}

}  // namespace pm
