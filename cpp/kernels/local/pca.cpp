#include "kernels/local/pca.h"

#include <cmath>

#include "support/parallel.h"

namespace pm {
namespace {

// A variance below this share of the total is rounding noise, and its direction is arbitrary.
constexpr double kNoise = 1e-14;

void scale(double* row, Size length, double factor) {
    for (Size i = 0; i < length; i += kLanes) store(row + i, load(row + i) * factor);
}

}  // namespace

PatchPca::PatchPca(Input points, Size k)
    : k(k),
      dimension(points.cols()),
      length(round_up(k, kPad)),
      width(round_up(dimension, kPad)),
      order(std::min(k, dimension)),
      points_(points),
      dual_(dimension > k),
      stride_(round_up(order, kPad)) {
    weights.zeroed(length);
    roots_.zeroed(length);
    mean.zeroed(width);
    variances.zeroed(stride_);
    axes.zeroed(order * width);
    scores.zeroed(order * length);
    offsets_.zeroed(order * (dual_ ? width : length));
    scaled_.zeroed(order * length);
    for (auto* square : {&matrix_, &basis_, &image_, &small_}) square->zeroed(order * stride_);
}

void PatchPca::load(const Size* members, const double* centre) {
    // Differences from a member come first, so that a large common offset costs no digits.
    const double* origin = centre ? centre : points_.row(members[0]);
    if (dual_) {
        for (Size j = 0; j < k; ++j) {
            const double* point = points_.row(members[j]);
            double* offset = &offsets_[j * width];
            for (Size a = 0; a < dimension; ++a) offset[a] = point[a] - origin[a];
        }
    } else {
        with_dimension(dimension, [&]<int D> {
            for (Size j = 0; j < k; ++j) {
                const double* point = points_.data + members[j] * dimension;
                for (Size a = 0; a < (D ? D : dimension); ++a)
                    offsets_[a * length + j] = point[a] - origin[a];
            }
        });
    }
    if (centre) {
        std::fill_n(mean.data(), dimension, 0.0);
    } else {
        to_ambient(weights.data(), mean.data());
        if (dual_) {
            for (Size j = 0; j < k; ++j) add_scaled(-1, mean.data(), width, &offsets_[j * width]);
        } else {
            for (Size a = 0; a < dimension; ++a) {
                double* offsets = &offsets_[a * length];
                const double shift = mean[a];
                for (Size j = 0; j < k; ++j) offsets[j] -= shift;
            }
        }
    }
}

void PatchPca::to_ambient(const double* factors, double* out) const {
    if (dual_) return combine_rows(factors, offsets_.data(), k, width, out);
    for (Size a = 0; a < dimension; ++a) out[a] = dot(factors, &offsets_[a * length], length);
}

void PatchPca::to_patch(const double* direction, double* out) const {
    if (!dual_) return combine_rows(direction, offsets_.data(), dimension, length, out);
    row_products(direction, 1, offsets_.data(), k, width, out, length);
}

void PatchPca::form_matrix() {
    double* matrix = matrix_.data();
    if (dual_) {
        for (Size j = 0; j < k; ++j) roots_[j] = std::sqrt(weights[j]);
        row_products(offsets_.data(), k, offsets_.data(), k, width, matrix, stride_, true);
        for (Size i = 0; i < k; ++i)
            for (Size j = 0; j < length; j += kLanes)
                store(matrix + i * stride_ + j,
                      pm::load(matrix + i * stride_ + j) * pm::load(&roots_[j]) * roots_[i]);
    } else {
        for (Size a = 0; a < dimension; ++a)
            for (Size j = 0; j < length; j += kLanes)
                store(&scaled_[a * length + j],
                      pm::load(&offsets_[a * length + j]) * pm::load(&weights[j]));
        row_products(scaled_.data(), order, offsets_.data(), order, length, matrix, stride_, true);
    }
    total_variance = 0;
    for (Size i = 0; i < order; ++i) total_variance += matrix[i * stride_ + i];
    if (total_variance > 0) scale(matrix, order * stride_, 1 / total_variance);
}

void PatchPca::orthonormalize(double* rows, Size count, Size row_length) const {
    for (Size i = 0; i < count; ++i) {
        double* row = rows + i * row_length;
        for (Size e = 0; e < i; ++e)
            add_scaled(-dot(row, rows + e * row_length, row_length), rows + e * row_length,
                       row_length, row);
        const double norm = std::sqrt(dot(row, row, row_length));
        scale(row, row_length, norm > 0 ? 1 / norm : 0);
    }
}

// Subspace iteration costs a small fraction of the full solver when there is a gap after `count`,
// as there is on a manifold. It leaves the eigenvectors in `basis_`, or gives up.
bool PatchPca::iterate(Size count) {
    double *basis = basis_.data(), *image = image_.data(), *small = small_.data();
    const double* matrix = matrix_.data();
    // A fixed irregular start, which no symmetry of a patch is orthogonal to.
    std::uint64_t state = 1;
    for (Size i = 0; i < count; ++i) {
        for (Size j = 0; j < stride_; ++j) {
            state = state * 6364136223846793005U + 1442695040888963407U;
            basis[i * stride_ + j] =
                j < order ? static_cast<double>(state >> 11) * 0x1p-53 - 0.5 : 0;
        }
    }
    const auto multiply = [&](const double* from, double* to) {
        for (Size i = 0; i < count; ++i)
            combine_rows(from + i * stride_, matrix, order, stride_, to + i * stride_);
    };
    bool level = false;
    for (Size pass = 0; pass < 4 + 4 * order / count; ++pass) {
        // Powers of variances that differ widely would lose the smaller to rounding.
        for (int twice = 0; twice < (level ? 2 : 1); ++twice) {
            multiply(basis, image);
            if (!level) orthonormalize(image, count, stride_);
            multiply(image, basis);
        }
        orthonormalize(basis, count, stride_);
        multiply(basis, image);
        row_products(basis, count, image, count, stride_, small, stride_, true);
        double residual = 0, least = 1;
        for (Size i = 0; i < count; ++i) {
            double* rest = &scaled_[0];
            combine_rows(small + i * stride_, basis, count, stride_, rest);
            add_scaled(-1, image + i * stride_, stride_, rest);
            residual += dot(rest, rest, stride_);
            least = std::min(least, small[i * stride_ + i]);
        }
        if (least < 1e-4) return false;
        level = least > 0.05;
        if (residual < 1e-22 * least * least) {
            std::copy_n(basis, count * stride_, image);
            symmetric_eigen(small, count, stride_, variances.data(), true);
            for (Size i = 0; i < count; ++i)
                combine_rows(small + i * stride_, image, count, stride_, basis + i * stride_);
            return true;
        }
        std::copy_n(image, count * stride_, basis);
    }
    return false;
}

void PatchPca::find_leading(Size count) {
    form_matrix();
    const double* vectors = basis_.data();
    if (order <= 3 || 2 * count > order || !iterate(count)) {
        symmetric_eigen(matrix_.data(), order, stride_, variances.data(), true);
        vectors = matrix_.data();
    }
    for (Size i = 0; i < count; ++i) {
        double* axis = &axes[i * width];
        const bool real = variances[i] > kNoise;
        variances[i] = real ? variances[i] * total_variance : 0;
        if (dual_) {
            double* factors = &scaled_[0];
            const double norm = real ? 1 / std::sqrt(variances[i]) : 0;
            for (Size j = 0; j < k; ++j) factors[j] = vectors[i * stride_ + j] * roots_[j] * norm;
            to_ambient(factors, axis);
        } else {
            for (Size a = 0; a < dimension; ++a) axis[a] = real ? vectors[i * stride_ + a] : 0;
        }
        to_patch(axis, &scores[i * length]);
    }
}

void PatchPca::find_variances() {
    form_matrix();
    symmetric_eigen(matrix_.data(), order, stride_, variances.data(), false);
    for (Size i = 0; i < order; ++i)
        variances[i] = variances[i] > kNoise ? variances[i] * total_variance : 0;
}

Size PatchPca::find_span() {
    if (!dual_) {
        std::fill_n(axes.data(), order * width, 0.0);
        for (Size a = 0; a < dimension; ++a) axes[a * width + a] = 1;
        std::copy_n(offsets_.data(), order * length, scores.data());
        return dimension;
    }
    // Centred offsets are dependent, so the last is left out.
    Size found = 0;
    for (Size j = 0; j + 1 < k; ++j) {
        double* axis = &axes[found * width];
        std::copy_n(&offsets_[j * width], width, axis);
        const double before = dot(axis, axis, width);
        for (Size e = 0; e < found; ++e)
            add_scaled(-dot(axis, &axes[e * width], width), &axes[e * width], width, axis);
        const double after = dot(axis, axis, width);
        if (!(after > kNoise * std::max(before, total_variance))) continue;
        scale(axis, width, 1 / std::sqrt(after));
        ++found;
    }
    row_products(axes.data(), found, offsets_.data(), k, width, scores.data(), length);
    return found;
}

void local_pca(Input points, View<const Size> members, Input weights, Input centres,
               Output variances, Output scores, Output axes) {
    const Size k = members.cols(), dimension = points.cols();
    const Size count = scores ? scores.cols() : axes ? axes.cols() : 0;
    const Size work = 1000 + k * dimension * std::min(k, dimension) / 4;
    parallel_for(members.rows(), 4 + grain_for(work), [&](Size begin, Size end) {
        PatchPca pca(points, k);
        std::fill_n(pca.weights.data(), k, 1 / static_cast<double>(k));
        for (Size i = begin; i < end; ++i) {
            if (weights) std::copy_n(weights.row(i), k, pca.weights.data());
            pca.load(members.row(i), centres ? centres.row(i) : nullptr);
            if (count > 0) {
                pca.find_leading(variances.cols());
            } else {
                pca.find_variances();
            }
            std::copy_n(pca.variances.data(), variances.cols(), variances.row(i));
            for (Size c = 0; c < count; ++c) {
                if (scores) std::copy_n(&pca.scores[c * pca.length], k, scores.row(i) + c * k);
                if (axes)
                    std::copy_n(&pca.axes[c * pca.width], dimension, axes.row(i) + c * dimension);
            }
        }
    });
}

}  // namespace pm
