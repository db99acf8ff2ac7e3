// Points in search order, one coordinate to a row, so that a vector holds several points.
#pragma once

#include <algorithm>
#include <vector>

#include "support/buffer.h"
#include "support/simd.h"

namespace pm {

struct Columns {
    Size count = 0, dimension = 0, stride = 0;
    Buffer<double> values;
    Buffer<Index> ids;

    // Scans read whole vectors, so each row is followed by defined padding.
    void resize(Size new_count, Size new_dimension) {
        count = new_count;
        dimension = new_dimension;
        stride = round_up(count, kPad) + kPad;
        values.reserve(stride * dimension);
        std::fill_n(ids.reserve(stride) + count, stride - count, 0);
        for (Size axis = 0; axis < dimension; ++axis)
            std::fill_n(column(axis) + count, stride - count, 0.0);
    }

    double* column(Size axis) const { return values.data() + axis * stride; }

    void set(Size position, const double* point, Index id) const {
        for (Size axis = 0; axis < dimension; ++axis) column(axis)[position] = point[axis];
        ids[position] = id;
    }

    void get(Size position, double* point) const {
        for (Size axis = 0; axis < dimension; ++axis) point[axis] = column(axis)[position];
    }

    bool is(Size position, const double* point) const {
        for (Size axis = 0; axis < dimension; ++axis)
            if (column(axis)[position] != point[axis]) return false;
        return true;
    }

    template <int D>
    Doubles squared_distances(Size position, const double* query) const {
        const double* at = values.data() + position;
        Doubles offset = load(at) - query[0];
        Doubles total = offset * offset;
        for (Size axis = 1; axis < (D ? D : dimension); ++axis) {
            offset = load(at + axis * stride) - query[axis];
            total += offset * offset;
        }
        return total;
    }
};

constexpr Size kMostColumns = 16;  // wider points are searched in a projection, or by brute force

// Up to kMostColumns this adds in the order of Columns, so every search ranks alike.
inline double squared_distance(const double* a, const double* b, Size dimension) {
    double total = 0;
    Size axis = 0;
    if (dimension > kMostColumns) {
        Doubles even{}, odd{};
        for (; axis + 2 * kLanes <= dimension; axis += 2 * kLanes) {
            const Doubles first = load(a + axis) - load(b + axis);
            const Doubles second = load(a + axis + kLanes) - load(b + axis + kLanes);
            even = fused(first, first, even);
            odd = fused(second, second, odd);
        }
        for (; axis < dimension; axis += kLanes) {
            const Doubles rest = load_first(a + axis, dimension - axis, Doubles{}) -
                                 load_first(b + axis, dimension - axis, Doubles{});
            even = fused(rest, rest, even);
        }
        return sum(even + odd);
    }
    for (; axis < dimension; ++axis) total += (a[axis] - b[axis]) * (a[axis] - b[axis]);
    return total;
}

// The positions of `keys` in ascending, stable order. All keys are below `limit`.
std::vector<Index> order_by_key(const Index* keys, Size count, Size limit);

// The place of each key in that order, if no two are equal. Both arrays need kRankPad to spare.
constexpr Size kRankPad = 2 * kFloatLanes;
void rank_distinct(const Index* keys, Size count, Size limit, Index* ranks);

}  // namespace pm
