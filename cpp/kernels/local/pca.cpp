#include "kernels/local/pca.h"

#include <cmath>

#include "support/parallel.h"

namespace pm {
namespace {

// A variance below this share of the total is rounding noise, and its direction is arbitrary.
constexpr double kNoise = 1e-14;

template <class T>
void scale(T* row, Size length, T factor) {
    for (Size i = 0; i < length; i += kStep<T>) store(row + i, load(row + i) * factor);
}

void orthonormalize(double* rows, Size count, Size row_length) {
    for (Size i = 0; i < count; ++i) {
        double* row = rows + i * row_length;
        for (Size e = 0; e < i; ++e)
            add_scaled(-dot(row, rows + e * row_length, row_length), rows + e * row_length,
                       row_length, row);
        const double norm = std::sqrt(dot(row, row, row_length));
        scale(row, row_length, norm > 0 ? 1 / norm : 0);
    }
}

}  // namespace

template <class T>
PatchPca<T>::PatchPca(Input points, Size k)
    : k(k),
      dimension(points.cols()),
      length(padded<T>(k)),
      width(padded<T>(dimension)),
      order(std::min(k, dimension)),
      points_(points),
      dual_(dimension > k),
      stride_(padded<T>(order)) {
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

template <class T>
void PatchPca<T>::load(Batch<T> batch, View<const Size> members, Input centres) {
    batch.each([&](Size lane, Size patch) {
        // Differences from a member come first, so that a large common offset costs no digits.
        const Size* rows = members.row(patch);
        const double* origin = centres ? centres.row(patch) : points_.row(rows[0]);
        const auto gather = [&, offsets = offsets_.data(), points = points_.data, count = k](
                                Size columns, Size down, Size across) {
            for (Size j = 0; j < count; ++j) {
                const double* point = points + rows[j] * columns;
                for (Size a = 0; a < columns; ++a)
                    in_lane(offsets[j * down + a * across], lane) = point[a] - origin[a];
            }
        };
        if (dual_) return gather(dimension, width, 1);
        with_dimension(dimension, [&]<int D> { gather(D ? D : dimension, 1, length); });
    });
    if (centres) return;
    to_ambient(weights.data(), mean.data());
    if (dual_) {
        for (Size j = 0; j < k; ++j)
            add_scaled(constant<T>(-1), mean.data(), width, &offsets_[j * width]);
    } else {
        for (Size a = 0; a < dimension; ++a) {
            T* offsets = &offsets_[a * length];
            const T shift = mean[a];
            for (Size j = 0; j < k; ++j) offsets[j] -= shift;
        }
    }
}

template <class T>
void PatchPca<T>::to_ambient(const T* factors, T* out) const {
    if (dual_) return combine_rows(factors, offsets_.data(), k, width, out);
    for (Size a = 0; a < dimension; ++a) out[a] = dot(factors, &offsets_[a * length], length);
}

template <class T>
void PatchPca<T>::to_patch(const T* direction, T* out) const {
    if (!dual_) return combine_rows(direction, offsets_.data(), dimension, length, out);
    row_products(direction, 1, offsets_.data(), k, width, out, length);
}

template <class T>
void PatchPca<T>::form_matrix() {
    T* matrix = matrix_.data();
    if (dual_) {
        for (Size j = 0; j < k; ++j) roots_[j] = square_root(weights[j]);
        row_products(offsets_.data(), k, offsets_.data(), k, width, matrix, stride_, true);
        for (Size i = 0; i < k; ++i)
            for (Size j = 0; j < length; j += kStep<T>)
                store(matrix + i * stride_ + j,
                      pm::load(matrix + i * stride_ + j) * pm::load(&roots_[j]) * roots_[i]);
    } else {
        for (Size a = 0; a < dimension; ++a)
            for (Size j = 0; j < length; j += kStep<T>)
                store(&scaled_[a * length + j],
                      pm::load(&offsets_[a * length + j]) * pm::load(&weights[j]));
        row_products(scaled_.data(), order, offsets_.data(), order, length, matrix, stride_, true);
    }
    total_variance = T{};
    for (Size i = 0; i < order; ++i) total_variance += matrix[i * stride_ + i];
    scale(matrix, order * stride_, total_variance > 0 ? 1 / total_variance : T{});
}

// Subspace iteration costs a small fraction of the full solver when there is a gap after `count`,
// as there is on a manifold. It leaves the eigenvectors in `basis_`, or gives up.
template <class T>
bool PatchPca<T>::iterate(Size count)
    requires(kProblems<T> == 1)
{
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

template <class T>
void PatchPca<T>::find_leading(Size count) {
    form_matrix();
    bool iterated = false;
    if constexpr (kProblems<T> == 1) iterated = order > 3 && 2 * count <= order && iterate(count);
    if (!iterated) symmetric_eigen(matrix_.data(), order, stride_, variances.data(), true);
    const T* vectors = (iterated ? basis_ : matrix_).data();
    for (Size i = 0; i < count; ++i) {
        T* axis = &axes[i * width];
        const auto real = variances[i] > kNoise;
        variances[i] = real ? variances[i] * total_variance : T{};
        if (dual_) {
            T* factors = &scaled_[0];
            const T norm = real ? 1 / square_root(variances[i]) : T{};
            for (Size j = 0; j < k; ++j) factors[j] = vectors[i * stride_ + j] * roots_[j] * norm;
            to_ambient(factors, axis);
        } else {
            for (Size a = 0; a < dimension; ++a) axis[a] = real ? vectors[i * stride_ + a] : T{};
        }
        to_patch(axis, &scores[i * length]);
    }
}

template <class T>
void PatchPca<T>::find_variances() {
    form_matrix();
    symmetric_eigen(matrix_.data(), order, stride_, variances.data(), false);
    for (Size i = 0; i < order; ++i)
        variances[i] = variances[i] > kNoise ? variances[i] * total_variance : T{};
}

template <class T>
Size PatchPca<T>::find_span() {
    if constexpr (kProblems<T> == 1) {
        if (dual_) return find_dual_span();
    }
    std::fill_n(axes.data(), order * width, T{});
    for (Size a = 0; a < dimension; ++a) axes[a * width + a] = constant<T>(1);
    std::copy_n(offsets_.data(), order * length, scores.data());
    return dimension;
}

template <class T>
Size PatchPca<T>::find_dual_span()
    requires(kProblems<T> == 1)
{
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

template class PatchPca<double>;
template class PatchPca<Doubles>;

namespace {

struct Patches {
    Input points;
    View<const Size> members;
    Input weights, centres;
    Output variances, scores, axes;
};

template <class T>
struct Components : Patches {
    explicit Components(const Patches& patches) : Patches(patches), pca(points, members.cols()) {
        std::fill_n(pca.weights.data(), pca.k, constant<T>(1 / static_cast<double>(pca.k)));
    }

    void solve(Batch<T> batch) {
        const Size count = scores ? scores.cols() : axes ? axes.cols() : 0;
        if (weights) batch.read(weights, pca.k, pca.weights.data());
        pca.load(batch, members, centres);
        if (count > 0) {
            pca.find_leading(variances.cols());
        } else {
            pca.find_variances();
        }
        batch.write(pca.variances.data(), variances.cols(), variances);
        for (Size c = 0; c < count; ++c) {
            if (scores) batch.write(&pca.scores[c * pca.length], pca.k, scores, c * pca.k);
            if (axes) batch.write(&pca.axes[c * pca.width], pca.dimension, axes, c * pca.dimension);
        }
    }

    PatchPca<T> pca;
};

}  // namespace

void local_pca(Input points, View<const Size> members, Input weights, Input centres,
               Output variances, Output scores, Output axes) {
    const Size k = members.cols(), dimension = points.cols();
    const Size work = 1000 + k * dimension * std::min(k, dimension) / 4;
    const Patches patches{points, members, weights, centres, variances, scores, axes};
    if (batched(k, dimension, scores || axes ? variances.cols() : 0))
        return solve_batches<Components, Doubles>(members.rows(), 4 * work, patches);
    solve_batches<Components, double>(members.rows(), work, patches);
}

}  // namespace pm
