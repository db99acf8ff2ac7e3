// Exact search on a grid of cubic cells, for evenly spread points in up to three dimensions.
#pragma once

#include "kernels/search/balls.h"

namespace pm {

class Grid {
public:
    Grid(Input points, Input origin, double cell, View<const Size> shape);

    // How many points share the cell of an average point.
    double crowding() const { return crowding_; }

    // A query that is many cells from its neighbours gets index -1: a tree serves it better.
    void nearest(Input queries, Output distances, View<Size> indices) const;
    void balls(const Balls& balls) const;

    const Columns& points() const { return points_; }
    Size places() const { return shape_[0] * shape_[1] * shape_[2]; }
    Index locate(const double* point) const {
        Size place = 0;
        for (Size axis = 0; axis < points_.dimension; ++axis)
            place = place * shape_[axis] + cell_of(point[axis], axis);
        return static_cast<Index>(place);
    }

    double span(const double* /*point*/) const { return 12 / (inverse_cell_ * inverse_cell_); }

    // Cells along the last axis are adjacent in memory, so each line of them is one range.
    template <int D, class Visitor>
    void visit_box(const double* low, const double* high, double radius,
                   const Visitor& visitor) const {
        radius *= 1 + 1e-14;  // rounding must not hide a point at the very edge
        Size first[3] = {}, last[3] = {}, extent[3] = {1, 1, 1};
        for (int axis = 0; axis < D; ++axis) {
            first[axis + 3 - D] = cell_of(low[axis] - radius, axis);
            last[axis + 3 - D] = cell_of(high[axis] + radius, axis);
            extent[axis + 3 - D] = shape_[axis];
        }
        for (Size i = first[0]; i <= last[0]; ++i) {
            for (Size j = first[1]; j <= last[1]; ++j) {
                const Index* line = &starts_[(i * extent[1] + j) * extent[2]];
                visitor(line[first[2]], line[last[2] + 1]);
            }
        }
    }

private:
    Size cell_of(double x, Size axis) const {
        const double cell = (x - origin_[axis]) * inverse_cell_;
        return static_cast<Size>(std::min(std::max(cell, 0.0), last_cell_[axis]));
    }

    double origin_[3] = {}, last_cell_[3] = {}, inverse_cell_, crowding_ = 0;
    Size shape_[3] = {1, 1, 1};
    Buffer<Index> starts_;
    Columns points_;
};

}  // namespace pm
