#include "kernels/search/sparse_brute_force.h"

#include "kernels/search/nearest.h"
#include "kernels/search/shapes.h"
#include "support/parallel.h"

namespace pm {
namespace {

constexpr Size kQueriesPerTask = 16;

void check_rows(const SparseRows& rows, Size columns) {
    require(columns >= 0 && is_pattern(rows.indptr, rows.indices, columns) &&
                rows.values.is(rows.indices.rows()),
            "CSR rows as wide as the points");
}

double squared_norm(const SparseRows& rows, Size i) {
    double total = 0;
    for (Size at = rows.indptr[i]; at < rows.indptr[i + 1]; ++at)
        total += rows.values[at] * rows.values[at];
    return total;
}

double squared_difference(const SparseRows& a, Size i, const SparseRows& b, Size j) {
    Size left = a.indptr[i], right = b.indptr[j];
    const Size left_end = a.indptr[i + 1], right_end = b.indptr[j + 1];
    double total = 0;
    while (left < left_end && right < right_end) {
        const auto in_a = static_cast<Size>(a.indices[left] <= b.indices[right]);
        const auto in_b = static_cast<Size>(b.indices[right] <= a.indices[left]);
        const double offset = a.values[left] * static_cast<double>(in_a) -
                              b.values[right] * static_cast<double>(in_b);
        total += offset * offset;
        left += in_a;
        right += in_b;
    }
    for (; left < left_end; ++left) total += a.values[left] * a.values[left];
    for (; right < right_end; ++right) total += b.values[right] * b.values[right];
    return total;
}

}  // namespace

SparseBruteForce::SparseBruteForce(SparseRows rows, SparseRows columns)
    : rows_(rows), columns_(columns) {
    check_rows(rows, columns.count());
    check_rows(columns, rows.count());
    norms_.assign(round_up(rows.count(), kPad), std::numeric_limits<double>::quiet_NaN());
    for (Size i = 0; i < rows.count(); ++i) norms_[i] = squared_norm(rows, i);
}

// Calls visitor(row, squared distance), in order, for at least the rows within bound().
// `products` is all zeros before and after.
template <class Bound, class Visitor>
void SparseBruteForce::scan(const SparseRows& queries, Size query, std::vector<double>& products,
                            const Bound& bound, const Visitor& visitor) const {
    for (Size at = queries.indptr[query]; at < queries.indptr[query + 1]; ++at) {
        const double value = queries.values[at];
        const Size* column = &columns_.indptr[queries.indices[at]];
        for (Size entry = column[0], end = column[1]; entry < end; ++entry)
            products[columns_.indices[entry]] += value * columns_.values[entry];
    }
    // No sum has more terms than there are columns, so none rounds by more than this share.
    const double margin = static_cast<double>(columns_.count() + 16) * 0x1p-51;
    const double own_norm = squared_norm(queries, query);
    for (Size first = 0; first < rows_.count(); first += kLanes) {
        const Doubles norms = load(&norms_[first]) + own_norm;
        const Doubles squares = norms - 2 * load(&products[first]);
        store(&products[first], Doubles{});
        for (auto mask = at_most(squares - margin * norms, splat(bound())); mask;
             mask &= mask - 1) {
            const Size lane = __builtin_ctz(mask), row = first + lane;
            const bool cancels = 4 * squares[lane] < norms[lane];
            visitor(row, cancels ? squared_difference(queries, query, rows_, row) : squares[lane]);
        }
    }
    poll_interrupt();
}

void SparseBruteForce::nearest(SparseRows queries, bool own, Output distances,
                               View<Size> indices) const {
    check_rows(queries, columns_.count());
    require(!own || queries.count() == rows_.count(), "the rows as their own queries");
    check_nearest(queries.count(), rows_.count() - static_cast<Size>(own), distances, indices);
    parallel_for(queries.count(), kQueriesPerTask, [&](Size query, Size end) {
        std::vector<double> products(norms_.size());
        Nearest nearest(indices.cols() + static_cast<Size>(own));
        for (; query < end; ++query) {
            nearest.start(kInfinity);
            scan(
                queries, query, products, [&] { return nearest.bound(); },
                [&](Size row, double square) { nearest.offer(square, static_cast<Index>(row)); });
            nearest.finish();
            nearest.write(own ? static_cast<Index>(query) : -1, distances.row(query),
                          indices.row(query));
        }
    });
}

void SparseBruteForce::balls(SparseRows queries, bool own, Input radii, View<Size> indptr,
                             View<Index> indices, Output distances) const {
    check_rows(queries, columns_.count());
    require(!own || queries.count() == rows_.count(), "the rows as their own queries");
    check_balls(queries.count(), radii, indptr, indices, distances);
    parallel_for(queries.count(), kQueriesPerTask, [&](Size query, Size end) {
        std::vector<double> products(norms_.size());
        for (; query < end; ++query) {
            const double radius = radii[query];
            Size count = 0;
            const auto take = [&](Size row, double square) {
                if (square > radius * radius || (own && row == query)) return;
                if (indices) {
                    require(count < indptr[query + 1] - indptr[query],
                            "the counts of this search in indptr");
                    indices[indptr[query] + count] = static_cast<Index>(row);
                    if (distances) distances[indptr[query] + count] = std::sqrt(square);
                }
                ++count;
            };
            scan(queries, query, products, [&] { return radius * radius; }, take);
            if (!indices) indptr[query + 1] = count;
        }
    });
}

void SparseBruteForce::measure(SparseRows queries, View<const Size> first, View<const Size> second,
                               Output distances) const {
    check_rows(queries, columns_.count());
    require(first.is_vector() && second.is(first.rows()) && distances.is(first.rows()),
            "two ends and a distance for each pair");
    require(all_below(first, queries.count()) && all_below(second, rows_.count()),
            "pairs of a query and a row");
    parallel_for(first.rows(), 1024, [&](Size i, Size end) {
        for (; i < end; ++i)
            distances[i] = std::sqrt(squared_difference(queries, first[i], rows_, second[i]));
    });
}

}  // namespace pm
