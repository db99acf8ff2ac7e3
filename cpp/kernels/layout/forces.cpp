#include "kernels/layout/forces.h"

#include "support/parallel.h"
#include "support/require.h"
#include "support/simd.h"

// Nothing here is fused or reordered, so every level and the Numba twin move the points alike.

namespace pm {
namespace {

// Between point i and point j or, for vectors, between the points that follow each.
template <class V, int D>
V similarity(const Input& positions, Size i, Size j) {
    V square = 1.0 - V{};
    for (Size axis = 0; axis < (D ? D : positions.rows()); ++axis) {
        const V offset = load<V>(positions.row(axis) + i) - load<V>(positions.row(axis) + j);
        square += offset * offset;
    }
    return 1.0 / square;
}

template <int D>
void pull(Size i, Size j, double weight, const Input& positions, const Output& pulls) {
    const double strength = weight * similarity<double, D>(positions, i, j);
    for (Size axis = 0; axis < (D ? D : positions.rows()); ++axis)
        pulls.row(axis)[i] += strength * (positions.row(axis)[j] - positions.row(axis)[i]);
}

template <class V, int D>
void push(Size i, Size j, const Input& positions, const Output& pushes, double* crowding) {
    const V near = similarity<V, D>(positions, i, j);
    store(crowding + i, load<V>(crowding + i) + near);
    for (Size axis = 0; axis < (D ? D : positions.rows()); ++axis) {
        const V offset = load<V>(positions.row(axis) + i) - load<V>(positions.row(axis) + j);
        store(pushes.row(axis) + i, load<V>(pushes.row(axis) + i) + near * near * offset);
    }
}

// The points [begin, end) from those `offset` further on.
template <int D>
void push_run(Size begin, Size end, Size offset, Input positions, Output pushes, double* crowding) {
    Size i = begin;
    for (; i + kLanes <= end; i += kLanes)
        push<Doubles, D>(i, i + offset, positions, pushes, crowding);
    for (; i < end; ++i) push<double, D>(i, i + offset, positions, pushes, crowding);
}

}  // namespace

void layout_forces(View<const Size> indptr, View<const Index> indices, Input weights,
                   Input positions, View<const Size> offsets, Output pulls, Output pushes,
                   Output crowding) {
    const Size axes = positions.rows(), n = positions.cols();
    require(positions.is(axes, n) && pulls.is(axes, n) && pushes.is(axes, n) && crowding.is(n),
            "positions and forces of one shape, and a crowding for each point");
    require(indptr.is(n + 1) && is_pattern(indptr, indices, n) && weights.is(indices.rows()),
            "a graph on the points");
    require(offsets.is_vector() && all_below(offsets, n), "offsets below the number of points");
    with_dimension(axes, [&]<int D> {
        parallel_for(n, 512, [=](Size begin, Size end) {
            std::fill(&crowding[begin], &crowding[end], 0.0);
            for (Size axis = 0; axis < axes; ++axis)
                for (const Output& forces : {pulls, pushes})
                    std::fill(forces.row(axis) + begin, forces.row(axis) + end, 0.0);
            for (Size i = begin; i < end; ++i)
                for (Size entry = indptr[i]; entry < indptr[i + 1]; ++entry)
                    pull<D>(i, indices[entry], weights[entry], positions, pulls);
            for (Size at = 0; at < offsets.rows(); ++at) {
                const Size offset = offsets[at], wrap = std::clamp(n - offset, begin, end);
                push_run<D>(begin, wrap, offset, positions, pushes, crowding.data);
                push_run<D>(wrap, end, offset - n, positions, pushes, crowding.data);
            }
        });
    });
}

}  // namespace pm
