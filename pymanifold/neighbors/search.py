"""The public searches."""

import math
from typing import Any

from .._base.validation import EPSILON, as_count, as_positive, as_rows, is_sparse, storage_precision
from .._types import Floats, Ints, Sparse
from .spaces import DenseSpace, Rows, Space, dense_rows


def coordinate_space(rows: Rows, precision: float = EPSILON) -> Space:
    """Sparse rows are searched as dense ones unless that is slower, or far larger."""
    if is_sparse(rows) and rows.shape[1] > 512 and rows.nnz <= 0.05 * math.prod(rows.shape):
        from .measured import SparseSpace  # dense searches do not wait for SciPy to load

        return SparseSpace(rows, precision)
    return DenseSpace(dense_rows(rows), precision)


def as_neighbor_count(k: Any, name: str, n: int, own: bool = True) -> int:
    why = f"there are {n} points" + (", and none is its own neighbour" if own else "")
    return as_count(k, name, 1, n - own, why)


def knn(X: Any, k: int, queries: Any = None) -> tuple[Floats, Ints]:
    """The exact k nearest neighbours, in Euclidean distance.

    Args:
        X: Points, of shape (n, D). It may be sparse.
        k: How many neighbours.
        queries: Points to search from. By default each point of X, which is then left out of
            its own list by index, so that its duplicates still count.

    Returns:
        Distances and indices, each with k columns. Distances ascend, and ties go to the lower
        index.
    """
    points = as_rows(X, scan=False)
    asked = None if queries is None else as_rows(queries, "queries", points.shape[1])
    k = as_neighbor_count(k, "k", points.shape[0], own=asked is None)
    return coordinate_space(points).nearest(k, asked)


def radius_neighbors(X: Any, eps: float, queries: Any = None) -> Sparse:
    """The distances to all points in the open ball of radius eps.

    A distance that equals eps up to the rounding of the coordinates is outside the ball.

    Args:
        X: Points, of shape (n, D). It may be sparse.
        eps: The radius.
        queries: Centres. By default each point of X, which is left out of its own ball.

    Returns:
        A `csr_array` with sorted indices. Duplicates are stored as explicit zeros.
    """
    points = as_rows(X, scan=False)
    asked = None if queries is None else as_rows(queries, "queries", points.shape[1])
    space = coordinate_space(points, storage_precision(X))
    pattern, distances = space.within(as_positive(eps, "eps"), asked)
    return pattern.to_csr(distances, len(space))
