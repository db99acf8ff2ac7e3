"""The forces of a layout: attraction along a graph, and repulsion from sampled points."""

from ..._types import Floats, Ints
from .jit import jit, run
from .shapes import require, require_below, require_indptr, require_shape


@jit
def _similarity(positions: Floats, i: int, j: int) -> float:
    square = 1.0
    for axis in range(len(positions)):
        square += (positions[axis, i] - positions[axis, j]) * (
            positions[axis, i] - positions[axis, j]
        )
    return 1 / square


@jit
def _forces(
    begin: int,
    end: int,
    indptr: Ints,
    indices: Ints,
    weights: Floats,
    positions: Floats,
    offsets: Ints,
    pulls: Floats,
    pushes: Floats,
    crowding: Floats,
) -> None:
    axes, n = positions.shape
    for i in range(begin, end):
        pulls[:, i], pushes[:, i], crowding[i] = 0, 0, 0
        for entry in range(indptr[i], indptr[i + 1]):
            j = indices[entry]
            strength = weights[entry] * _similarity(positions, i, j)
            for axis in range(axes):
                pulls[axis, i] += strength * (positions[axis, j] - positions[axis, i])
        for offset in offsets:
            j = i + offset - n * (i + offset >= n)
            similarity = _similarity(positions, i, j)
            crowding[i] += similarity
            for axis in range(axes):
                pushes[axis, i] += (
                    similarity * similarity * (positions[axis, i] - positions[axis, j])
                )


def layout_forces(
    indptr: Ints,
    indices: Ints,
    weights: Floats,
    positions: Floats,
    offsets: Ints,
    pulls: Floats,
    pushes: Floats,
    crowding: Floats,
) -> None:
    require(positions.ndim == 2, "a row of positions for each axis")
    axes, n = positions.shape
    require_indptr(indptr, n, len(indices))
    require_shape(weights, "weights", len(indices))
    require_shape(offsets, "offsets", len(offsets))
    require_shape(crowding, "crowding", n)
    for forces, chosen in (pulls, indices), (pushes, offsets):
        require_shape(forces, "forces", axes, n)
        require_below(chosen, n)
    run(_forces, n, 2048, indptr, indices, weights, positions, offsets, pulls, pushes, crowding)
