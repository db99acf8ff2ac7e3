"""The twin of cpp/kernels/search/grid."""

import numpy as np

from ..._types import Floats, Ints
from .jit import jit, run
from .shapes import check_balls, check_nearest, require, require_shape

# Sorted points, their indices, where each cell starts, the origin, the cell size, the shape.
type _Cells = tuple[Floats, Ints, Ints, Floats, float, Ints]


@jit
def _span(cells: _Cells, query: Floats, radius: float, padded_axis: int) -> tuple[int, int]:
    """The first and last cell that the ball touches along one of three axes."""
    axis = max(padded_axis + len(query) - 3, 0)
    middle, reach = query[axis] - cells[3][axis], radius * (1 + 1e-14)
    last = cells[5][padded_axis] - 1.0
    low, high = (middle - reach) / cells[4], (middle + reach) / cells[4]
    return int(min(max(low - 1e-6, 0.0), last)), int(min(max(high + 1e-6, 0.0), last))


@jit
def _gather(cells: _Cells, query: Floats, radius: float, squares: Floats, found: Ints) -> int:
    """List the points within `radius`, and count them. Those that do not fit are only counted."""
    points, ids, starts, _, _, shape = cells
    dimension = len(query)
    i_low, i_high = _span(cells, query, radius, 0)
    j_low, j_high = _span(cells, query, radius, 1)
    low, high = _span(cells, query, radius, 2)
    count = 0
    for i in range(i_low, i_high + 1):
        for j in range(j_low, j_high + 1):
            line = (i * shape[1] + j) * shape[2]
            for at in range(starts[line + low], starts[line + high + 1]):
                square = 0.0
                for axis in range(dimension):
                    square += (points[at, axis] - query[axis]) ** 2
                if square <= radius * radius:
                    if count < len(found):
                        squares[count], found[count] = square, ids[at]
                    count += 1
    return count


@jit
def _nearest(
    begin: int,
    end: int,
    cells: _Cells,
    queries: Floats,
    rows: Ints,
    own: bool,
    distances: Floats,
    indices: Ints,
) -> None:
    k, cell = indices.shape[1], cells[4]
    too_far = 4 * cell * (1 + k / 4) ** (1 / queries.shape[1])
    squares, found = np.empty(4 * k), np.empty(4 * k, np.int32)
    for row in rows[begin:end]:
        best, names = distances[row], indices[row]
        radius, kept = too_far / 6, 0
        while kept < k or best[k - 1] * (1 + 1e-15) > radius:
            radius *= 1.4
            if radius > too_far:
                names[0] = -1
                break
            count = _gather(cells, queries[row], radius, squares, found)
            if count > len(found):
                squares, found = np.empty(2 * count), np.empty(2 * count, np.int32)
                _gather(cells, queries[row], radius, squares, found)
            kept = 0
            for at in range(count):
                if own and found[at] == row:
                    continue
                distance, place = np.sqrt(squares[at]), kept
                while place > 0 and (distance, found[at]) < (best[place - 1], names[place - 1]):
                    if place < k:
                        best[place], names[place] = best[place - 1], names[place - 1]
                    place -= 1
                if place < k:
                    best[place], names[place] = distance, found[at]
                kept = min(k, kept + 1)


@jit
def _balls(
    begin: int,
    end: int,
    cells: _Cells,
    queries: Floats,
    rows: Ints,
    radii: Floats,
    drop_self: bool,
    filling: bool,
    indptr: Ints,
    indices: Ints,
    distances: Floats,
) -> None:
    for row in rows[begin:end]:
        size = indptr[row + 1] - indptr[row] + drop_self if filling else 0
        squares, found = np.empty(size), np.empty(size, np.int32)
        count = _gather(cells, queries[row], radii[row], squares, found)
        if not filling:
            indptr[row + 1] = count - drop_self
            continue
        if count != size:
            raise ValueError("the kernel expected the counts of this search in indptr")
        to = indptr[row]
        for at in np.argsort(found, kind="mergesort"):
            if not (drop_self and found[at] == row):
                indices[to] = found[at]
                if len(distances):
                    distances[to] = np.sqrt(squares[at])
                to += 1


class Grid:
    def __init__(self, points: Floats, origin: Floats, cell: float, shape: Ints) -> None:
        require(points.ndim == 2 and points.size > 0 and points.shape[1] <= 3, "up to three axes")
        require_shape(origin, "an origin", points.shape[1])
        require_shape(shape, "cell counts", points.shape[1])
        corner = np.clip((points - origin) / cell, 0, shape - 1).astype(np.int64)
        places = np.ravel_multi_index(tuple(corner.T), tuple(shape))
        self._order = np.argsort(places, kind="stable")
        self._counts = np.bincount(places, minlength=shape.prod())
        self._points = points
        starts = np.concatenate([[0], self._counts.cumsum()])
        padded = np.concatenate([np.ones(3 - len(shape), np.int64), shape])
        self._cells = points[self._order], self._order, starts, origin, float(cell), padded

    def crowding(self) -> float:
        return float(self._counts @ self._counts / len(self._order))

    def _asked(self, queries: Floats | None) -> tuple[_Cells, Floats, Ints]:
        if queries is None:
            return self._cells, self._points, self._order
        return self._cells, queries, np.arange(len(queries))

    def nearest(self, queries: Floats | None, distances: Floats, indices: Ints) -> None:
        check_nearest(self._points, queries, distances, indices)
        asked = self._asked(queries)
        length = 200_000 // indices.shape[1] ** 2 + 1
        run(_nearest, len(indices), length, *asked, queries is None, distances, indices)

    def balls(
        self,
        queries: Floats | None,
        radii: Floats,
        keep_self: bool,
        indptr: Ints,
        indices: Ints | None,
        distances: Floats | None,
    ) -> None:
        check_balls(self._points, queries, radii, indptr, indices, distances)
        run(
            _balls,
            len(radii),
            1024,
            *self._asked(queries),
            radii,
            queries is None and not keep_self,
            indices is not None,
            indptr,
            np.empty(0, np.int32) if indices is None else indices,
            np.empty(0) if distances is None else distances,
        )
