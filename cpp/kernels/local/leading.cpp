#include "kernels/local/leading.h"

#include <cmath>

#include "support/dense.h"

namespace pm {
namespace {

constexpr double kTolerance = 1e-11;  // of the last value
constexpr double kRounding = 2e-15;   // no solver leaves much less of a residual
constexpr double kMostGrowth = 16;  // the log of how far a filter may lift one vector over another

Size guarded(Size count) { return count + 4 + count / 3; }
bool suits_a_filter(Size count, Size order) { return 4 * guarded(count) <= order; }

}  // namespace

const double* Leading::find(const double* matrix, Size count, double* values) {
    if (order_ <= 3 || 2 * count > order_) return nullptr;
    const Size rows = guarded(count), block = rows * stride_;
    if (storage_.capacity() < 4 * block) storage_.zeroed(4 * block);
    basis_ = storage_.data();
    image_ = basis_ + block;
    spare_ = image_ + block;
    small_ = basis_ + 3 * block;
    matrix_ = matrix;
    const bool found = by_powers(count, values) ||
                       (suits_a_filter(count, order_) && by_chebyshev(count, rows, values));
    return found ? basis_ : nullptr;
}

// A fixed irregular start, which no symmetry of a patch is orthogonal to.
void Leading::randomize(Size first, Size end) {
    auto state = static_cast<std::uint64_t>(1 + first);
    for (Size i = first; i < end; ++i) {
        for (Size j = 0; j < stride_; ++j) {
            state = state * 6364136223846793005U + 1442695040888963407U;
            basis_[i * stride_ + j] =
                j < order_ ? static_cast<double>(state >> 11) * 0x1p-53 - 0.5 : 0;
        }
    }
}

void Leading::multiply(const double* from, Size rows, double* to) const {
    if (order_ > 64) {
        for (Size i = 0; i < rows; ++i)
            std::fill(to + i * stride_ + order_, to + (i + 1) * stride_, 0.0);
        return row_products(from, rows, matrix_, order_, stride_, to, stride_);
    }
    for (Size i = 0; i < rows; ++i)
        combine_rows(from + i * stride_, matrix_, order_, stride_, to + i * stride_);
}

void Leading::orthonormalize(double* rows, Size count) const {
    for (Size i = 0; i < count; ++i) {
        double* row = rows + i * stride_;
        for (Size e = 0; e < i; ++e)
            add_scaled(-dot(row, rows + e * stride_, stride_), rows + e * stride_, stride_, row);
        const double norm = std::sqrt(dot(row, row, stride_));
        scale_row(row, stride_, norm > 0 ? 1 / norm : 0);
    }
}

// Turns the basis into the eigenvectors of `small_`, which are left there.
void Leading::turn(Size count, double* values) {
    symmetric_eigen(small_, count, stride_, values, true);
    for (Size i = 0; i < count; ++i)
        combine_rows(small_ + i * stride_, basis_, count, stride_, spare_ + i * stride_);
    std::swap(basis_, spare_);
}

// The cheapest way where there is a gap after `count`, as there is on a manifold.
bool Leading::by_powers(Size count, double* values) {
    randomize(0, count);
    bool level = false;
    double before = 1;
    for (Size pass = 0; pass < 4 + 4 * order_ / count; ++pass) {
        // Powers of variances that differ widely would lose the smaller to rounding.
        for (int twice = 0; twice < (level ? 2 : 1); ++twice) {
            multiply(basis_, count, image_);
            if (!level) orthonormalize(image_, count);
            multiply(image_, count, basis_);
        }
        orthonormalize(basis_, count);
        multiply(basis_, count, image_);
        row_products(basis_, count, image_, count, stride_, small_, stride_, true);
        double residual = 0, least = 1;
        for (Size i = 0; i < count; ++i) {
            combine_rows(small_ + i * stride_, basis_, count, stride_, spare_);
            add_scaled(-1.0, image_ + i * stride_, stride_, spare_);
            residual += dot(spare_, spare_, stride_);
            least = std::min(least, small_[i * stride_ + i]);
        }
        if (least < 1e-4) return false;
        level = least > 0.05;
        if (residual < kTolerance * kTolerance * least * least) {
            turn(count, values);
            return true;
        }
        const bool slow = residual > (order_ > 32 ? 1e-2 : 0.5) * std::exchange(before, residual);
        if (slow && suits_a_filter(count, order_)) return false;
        std::swap(basis_, image_);
    }
    return false;
}

// More rows put a gap between the wanted values and those that the filter damps.
bool Leading::by_chebyshev(Size count, Size rows, double* values) {
    randomize(count, rows);
    multiply(basis_, rows, image_);
    std::swap(basis_, image_);
    for (int pass = 0; pass < 16; ++pass) {
        for (int twice = 0; twice < 2; ++twice) orthonormalize(basis_, rows);
        multiply(basis_, rows, image_);
        row_products(basis_, rows, image_, rows, stride_, small_, stride_, true);
        turn(rows, values);
        for (Size i = 0; i < rows; ++i)
            combine_rows(small_ + i * stride_, image_, rows, stride_, spare_ + i * stride_);
        std::swap(image_, spare_);
        double worst = 0;
        for (Size i = 0; i < count; ++i) {
            std::copy_n(image_ + i * stride_, stride_, spare_);
            add_scaled(-values[i], basis_ + i * stride_, stride_, spare_);
            worst = std::max(worst, std::sqrt(dot(spare_, spare_, stride_)));
        }
        const double last = values[count - 1], allowed = std::max(kTolerance * last, kRounding);
        if (worst <= allowed) return true;

        const double half = std::max({values[rows - 1], 1e-3 * last, kRounding}) / 2;
        const auto growth = [&](double value) {
            return std::acosh(std::max(value / half - 1, 1.01));
        };
        const double needed = (std::log(worst / allowed) + 2) / growth(last) + 1;
        const auto degree =
            static_cast<int>(std::min({needed, kMostGrowth / growth(values[0]), 16.0}));
        // `spare_` holds the newest polynomial times the basis, and `basis_` the one before.
        for (Size at = 0; at < rows * stride_; ++at) spare_[at] = image_[at] / half - basis_[at];
        for (int step = 1; step < degree; ++step) {
            multiply(spare_, rows, image_);
            for (Size at = 0; at < rows * stride_; ++at)
                basis_[at] = 2 / half * image_[at] - 2 * spare_[at] - basis_[at];
            std::swap(basis_, spare_);
        }
        std::swap(basis_, spare_);
    }
    return false;
}

}  // namespace pm
