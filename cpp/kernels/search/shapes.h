// What every search requires of its arguments.
#pragma once

#include <limits>

#include "support/require.h"

namespace pm {

inline Input checked_points(Input points, Size most_columns = std::numeric_limits<Size>::max()) {
    require(points.is_matrix() && points.rows() > 0 && points.cols() <= most_columns &&
                points.rows() < std::numeric_limits<Index>::max(),
            "a matrix of points that suits the structure");
    return points;
}

// With no queries, the `n` points are the queries.
inline Size count_queries(Input queries, Size n, Size dimension) {
    require(queries.is_absent_or(queries.rows(), dimension), "queries as wide as the points");
    return queries ? queries.rows() : n;
}

inline void check_nearest(Size queries, Size candidates, Output distances, View<Size> indices) {
    const Size k = indices.cols();
    require(indices.is(queries, k) && distances.is(queries, k), "a row of outputs for each query");
    require(k > 0 && k <= candidates, "k between 1 and the number of candidates");
}

inline void check_balls(Size queries, Input radii, View<Size> indptr, View<Index> indices,
                        Output distances) {
    require(radii.is(queries) && indptr.is(queries + 1), "a radius and a row for each query");
    require(!indices || (indices.is_vector() && is_indptr(indptr, indices.rows()) &&
                         distances.is_absent_or(indices.rows())),
            "outputs as long as indptr says");
}

}  // namespace pm
