#include "kernels/lle/weights.h"

#include <algorithm>

#include "kernels/search/columns.h"
#include "support/dense.h"
#include "support/parallel.h"
#include "support/require.h"

namespace pm {
namespace {

// A pivot below this share of its diagonal is rounding noise.
constexpr double kLeastPivot = 1e-14;
// Weights 1 - T.h that sum to less than this for each neighbour have cancelled to noise.
constexpr double kLeastSum = 1e-11;

// Solves whichever of the D x D and k x k systems is smaller. Each returns the sum of the
// weights, which are left unscaled in `raw`, or 0 on failure.
template <int D>
class RowSolver {
public:
    RowSolver(Input points, double c, double reg) : points_(points), c_(c), reg_(reg) {}

    // The slot `own`, if it is not -1, holds the centre itself and takes no part.
    double solve(const double* centre, const Index* row, Size count, Size own) {
        const Size k = count - static_cast<Size>(own >= 0);
        raw.reserve(round_up(count, kPad));
        return k > dimension() ? by_covariance(centre, row, count, k)
                               : by_gram(centre, row, count, own);
    }

    Buffer<double> raw;

private:
    Size dimension() const { return D ? D : points_.cols(); }

    bool factor(double* matrix, Size order, Size stride) const {
        double trace = 0;
        for (Size i = 0; i < order; ++i) trace += matrix[i * stride + i];
        const double ridge = trace > 0 ? c_ + reg_ * trace : 1;
        for (Size i = 0; i < order; ++i) matrix[i * stride + i] += ridge;
        return cholesky(matrix, order, stride, kLeastPivot) > 0;
    }

    double by_covariance(const double* centre, const Index* row, Size count, Size k) {
        const Size width = dimension(), length = round_up(count, kPad),
                   stride = round_up(width, kPad);
        double* offsets = offsets_.reserve(width * length);
        for (Size a = 0; a < width; ++a) std::fill_n(offsets + (a + 1) * length - kPad, kPad, 0.0);
        for (Size j = 0; j < count; ++j) {
            const double* point = points_.data + row[j] * width;
            for (Size a = 0; a < width; ++a) offsets[a * length + j] = point[a] - centre[a];
        }
        double* second = matrix_.zeroed(width * stride);
        double* tilt = tilt_.reserve(width);
        row_products(offsets, width, offsets, width, length, second, stride, true);
        for (Size a = 0; a < width; ++a) {
            Doubles first{};
            for (Size j = 0; j < length; j += kLanes) first -= load(offsets + a * length + j);
            tilt[a] = sum(first);
        }
        if (!factor(second, width, stride)) return 0;
        cholesky_solve(second, width, stride, tilt);
        Doubles tilted{};
        for (Size j = 0; j < length; j += kLanes) {
            Doubles value{};
            for (Size a = 0; a < width; ++a)
                value = fused(splat(tilt[a]), load(offsets + a * length + j), value);
            tilted += value;
            store(&raw[j], value + 1);
        }
        const double total = static_cast<double>(k) + sum(tilted);
        return total > kLeastSum * static_cast<double>(k) ? total : 0;
    }

    double by_gram(const double* centre, const Index* row, Size count, Size own) {
        const Size width = dimension(), length = round_up(width, kPad);
        const Size k = count - static_cast<Size>(own >= 0), stride = round_up(k, kPad);
        double* offsets = offsets_.reserve(k * length);
        for (Size j = 0; j < count; ++j) {
            if (j == own) continue;
            const double* point = points_.data + row[j] * width;
            for (Size a = 0; a < width; ++a) offsets[a] = point[a] - centre[a];
            std::fill(offsets + width, offsets + length, 0.0);
            offsets += length;
        }
        double* gram = matrix_.zeroed(k * stride);
        row_products(offsets_.data(), k, offsets_.data(), k, length, gram, stride, true);
        if (!factor(gram, k, stride)) return 0;
        std::fill_n(raw.data(), k, 1.0);
        cholesky_solve(gram, k, stride, raw.data());
        double total = 0;
        for (Size j = 0; j < k; ++j) total += raw[j];
        if (own >= 0) std::copy_backward(&raw[own], &raw[k], &raw[count]);
        return total;
    }

    Input points_;
    double c_, reg_;
    Buffer<double> offsets_, matrix_, tilt_;
};

}  // namespace

void lle_weights(Input points, Input centres, View<const Size> indptr, View<const Index> indices,
                 double c, double reg, bool subtract, Output weights, View<std::uint8_t> failed) {
    require(points.is_matrix() && centres.is(centres.rows(), points.cols()),
            "centres as wide as the points");
    require(indptr.is(centres.rows() + 1) && failed.is(centres.rows()), "a row for each centre");
    require(indices.is_vector() && is_indptr(indptr, indices.rows()) && weights.is(indices.rows()),
            "indices and weights as long as indptr says");
    if (centres.rows() == 0) return;
    const Size rows = centres.rows(), typical = 8 + indptr[rows] / rows;
    const Size grain =
        grain_for(typical * (points.cols() + 4) * (2 + std::min(typical, points.cols()) / 8));
    with_dimension(points.cols(), [&]<int D> {
        parallel_for(rows, grain, [&](Size begin, Size end) {
            RowSolver<D> solver(points, c, reg);
            require(all_below(indices.row(indptr[begin]), indices.row(indptr[end]), points.rows()),
                    "neighbours among the points");
            for (Size i = begin; i < end; ++i) {
                const Index* row = &indices[indptr[i]];
                const Size count = indptr[i + 1] - indptr[i];
                if (count < 64 && i + 2 < end)
                    for (Size at = indptr[i + 2]; at < indptr[i + 3]; ++at)
                        __builtin_prefetch(points.row(indices[at]));
                const Size own = subtract ? std::lower_bound(row, row + count, i) - row : -1;
                require(own < count, "rows that hold their own index");
                const double total = solver.solve(centres.row(i), row, count, own);
                failed[i] = static_cast<std::uint8_t>(!(total > 0));
                const double scale = (subtract ? -1 : 1) / total;
                double* out = &weights[indptr[i]];
                for (Size j = 0; j < count; ++j) out[j] = solver.raw[j] * scale;
                if (subtract) out[own] = 1;
            }
        });
    });
}

void assemble_pattern(View<const Size> neighbors, View<Index> pattern) {
    const Size k = neighbors.cols(), width = pattern.cols();
    require(
        neighbors.is(pattern.rows(), k) && pattern.is_matrix() && (width == k || width == k + 1),
        "a pattern as wide as the neighbours, or one wider");
    parallel_for(pattern.rows(), grain_for(8 * width), [&](Size begin, Size end) {
        std::vector<Index> row(width + kRankPad), ranks(width + kRankPad);
        for (Size i = begin; i < end; ++i) {
            row[width - 1] = static_cast<Index>(i);
            for (Size j = 0; j < k; ++j) row[j] = static_cast<Index>(neighbors.row(i)[j]);
            rank_distinct(row.data(), width, pattern.rows(), ranks.data());
            for (Size j = 0; j < width; ++j) pattern.row(i)[ranks[j]] = row[j];
        }
    });
}

}  // namespace pm
