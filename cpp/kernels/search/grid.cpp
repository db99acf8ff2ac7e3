#include "kernels/search/grid.h"

namespace pm {

Grid::Grid(Input points, Input origin, double cell, View<const Size> shape)
    : inverse_cell_(1 / cell) {
    const Size n = checked_points(points, 3).rows();
    require(origin.is(points.cols()) && shape.is(points.cols()),
            "an origin and cells on each axis");
    double cell_count = 1;
    for (Size axis = 0; axis < points.cols(); ++axis) {
        cell_count *= static_cast<double>(shape[axis]);
        require(shape[axis] > 0 && cell_count < 0x1p31, "between 1 and 2^31 cells");
        origin_[axis] = origin[axis];
        shape_[axis] = shape[axis];
        last_cell_[axis] = static_cast<double>(shape[axis] - 1);
    }
    points_.resize(n, points.cols());

    // A counting sort: each point learns its cell, then its rank there, then moves.
    const Buffer<Index> cells(n), ranks(n);
    parallel_for(n, 8192, [&](Size begin, Size end) {
        for (Size i = begin; i < end; ++i) cells[i] = locate(points.row(i));
    });
    Index* starts = starts_.zeroed(places() + 1);
    for (Size i = 0; i < n; ++i) ranks[i] = starts[cells[i] + 1]++;
    Size pairs = 0;
    for (Size place = 0; place < places(); ++place) {
        pairs += Size{starts[place + 1]} * starts[place + 1];
        starts[place + 1] += starts[place];
    }
    crowding_ = static_cast<double>(pairs) / static_cast<double>(n);
    for (Size i = 0; i < n; ++i) points_.ids[starts[cells[i]] + ranks[i]] = static_cast<Index>(i);
    parallel_for(n, 8192, [&](Size begin, Size end) {
        for (Size at = begin; at < end; ++at)
            points_.set(at, points.row(points_.ids[at]), points_.ids[at]);
    });
}

void Grid::nearest(Input queries, Output distances, View<Size> indices) const {
    const Size n = points_.count;
    check_nearest(count_queries(queries, n, points_.dimension), queries ? n : n - 1, distances,
                  indices);
    const Size k = indices.cols();
    const double cell = 1 / (inverse_cell_ * inverse_cell_);
    const double cells_across =
        std::pow(1 + static_cast<double>(k) / 4, 1 / static_cast<double>(points_.dimension));
    const double too_far = 16 * cells_across * cells_across * cell;
    const SortedQueries sorted(*this, queries);
    with_dimension(points_.dimension, [&]<int D> {
        const auto search = [&](const double* query, Index, Nearest& nearest) {
            double bound = nearest.guess() > 0 ? std::min(nearest.guess(), too_far) : cell;
            while (bound <= too_far) {
                nearest.start(bound);
                visit_box<D>(query, query, std::sqrt(bound), [&](Size begin, Size end) {
                    nearest.scan<D>(points_, begin, end, query);
                });
                if (nearest.finish()) return true;
                bound = std::max(2 * bound, cell / 16);
            }
            return false;
        };
        parallel_for(sorted->count, grain_for(32 * k), [&](Size begin, Size end) {
            Sweep sweep(sorted, {distances, indices}, true);
            for (Size at = begin; at < end; ++at) sweep.answer(at, search);
        });
    });
}

void Grid::balls(const Balls& balls) const { sweep_balls(*this, balls); }

}  // namespace pm
