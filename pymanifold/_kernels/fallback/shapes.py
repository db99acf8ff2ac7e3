"""The checks that keep a twin inside its arrays, since Numba checks no bounds."""

import numpy as np

from ..._types import Floats, Ints


def require(holds: bool | np.bool, expected: str) -> None:
    if not holds:
        raise ValueError(f"the kernel expected {expected}")


def require_shape(array: Floats | None, name: str, *shape: int) -> None:
    require(array is not None and array.shape == shape, f"{name} of shape {shape}")


def require_indptr(indptr: Ints, rows: int, entries: int) -> None:
    require_shape(indptr, "row pointers", rows + 1)
    ascending = rows >= 0 and indptr[0] == 0 and (indptr[:-1] <= indptr[1:]).all()
    require(ascending and indptr[-1] <= entries, f"row pointers that rise from 0 to {entries}")


def require_below(indices: Ints, limit: int) -> None:
    # As unsigned numbers, negative ones are too large.
    unsigned = indices.view(f"u{indices.itemsize}")
    require(not indices.size or unsigned.max() < limit, f"indices below {limit}")


def _count_queries(points: Floats, queries: Floats | None) -> int:
    asked = points if queries is None else queries
    require_shape(asked, "queries", asked.shape[0], points.shape[1])
    return int(asked.shape[0])


def check_nearest(points: Floats, queries: Floats | None, distances: Floats, indices: Ints) -> None:
    count, k = _count_queries(points, queries), indices.shape[-1]
    require_shape(distances, "distances", count, k)
    require_shape(indices, "indices", count, k)
    require(0 < k <= points.shape[0] - (queries is None), "k between 1 and the candidates")


def check_balls(
    points: Floats,
    queries: Floats | None,
    radii: Floats,
    indptr: Ints,
    indices: Ints | None,
    distances: Floats | None,
) -> None:
    count = _count_queries(points, queries)
    require_shape(radii, "radii", count)
    require_shape(indptr, "row pointers", count + 1)
    if indices is not None:
        require_indptr(indptr, count, len(indices))
        if distances is not None:
            require_shape(distances, "distances", len(indices))
