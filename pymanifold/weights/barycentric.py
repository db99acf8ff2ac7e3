"""LLE weights, and the matrix of the boundary paper with its regulariser c = n eps^(d+3)."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .._base.arrays import median
from .._base.validation import as_count, as_points, as_positive, storage_precision
from .._kernels import kernels
from .._kernels.threads import map_chunks, serial_blas
from .._types import Bools, Floats, Ints, Sparse
from ..neighbors.index import NeighborIndex
from ..neighbors.pattern import Pattern, refuse_isolated
from ..neighbors.search import as_neighbor_count
from ..neighbors.spaces import DenseSpace, Rows, Space


def refuse_singular(failed: Bools, ridge: str) -> None:
    if failed.any():
        raise ValueError(
            f"the neighbourhoods of {np.count_nonzero(failed):,} points are too degenerate to give "
            f"weights with so small a regulariser: raise {ridge}"
        )


class Ridge(NamedTuple):
    """c + reg * trace is added to the diagonal of each local Gram matrix."""

    c: float
    reg: float = 0.0


def solve_weights(
    points: Floats, centres: Floats, pattern: Pattern, ridge: Ridge, subtract: bool = False
) -> Floats:
    """The values of W, or of I - W, on `pattern`."""
    weights, failed = np.empty(len(pattern.indices)), np.empty(len(centres), np.uint8)
    kernels().lle_weights(points, centres, *pattern, *ridge, subtract, weights, failed)
    refuse_singular(failed, "c" if ridge.c else "reg (or c)")
    return weights


def table_weights(points: Floats, centres: Floats, members: Ints, ridge: Ridge) -> Floats:
    return solve_weights(points, centres, Pattern.of_table(members), ridge).reshape(members.shape)


def query_weights(space: Space, queries: Rows, pattern: Pattern, ridge: Ridge) -> Floats:
    """The weights that rebuild each query from its row of `pattern`."""
    if isinstance(space, DenseSpace):
        points, centres, _ = space.patches(queries, slice(None), pattern.indices)
        return solve_weights(points, centres, pattern, ridge)
    weights = np.empty(len(pattern.indices))
    for rows, members in pattern.tables(2**22, power=2):

        def fill(part: slice, rows: Ints = rows, members: Ints = members) -> None:
            places = pattern.indptr[rows[part], None] + np.arange(members.shape[1])
            weights[places] = table_weights(
                *space.patches(queries, rows[part], members[part]), ridge
            )

        with serial_blas():
            map_chunks(fill, len(rows), 2**17 // members.shape[1] ** 2)
    return weights


def graph_matrix(space: Space, pattern: Pattern, ridge: Ridge) -> Sparse:
    """I - W on a sorted pattern that holds its diagonal."""
    if isinstance(space, DenseSpace):
        points = space.index.scaled
        return pattern.to_csr(solve_weights(points, points, pattern, ridge, subtract=True))
    others = pattern.indices != pattern.rows
    values = np.ones(len(others))
    values[others] = -query_weights(space, space.rows, pattern.where(others), ridge)
    return pattern.to_csr(values)


def scaled_regularizer(c: float | None, n: int, eps: float, dim: int, scale: float) -> float:
    """c, by default n eps^(dim+3), for coordinates that have been multiplied by `scale`."""
    if c is not None:
        return min(as_positive(c, "c", or_zero=True) * scale * scale, 1e300)
    exponent = math.log(n) + (dim + 3) * math.log(eps) + 2 * math.log(scale)
    if not -690 < exponent < 690:
        raise ValueError(
            f"the default c = n * eps**(dim + 3) is out of range for eps = {eps:g} and dim = "
            f"{dim}: give the intrinsic dimension as dim, rescale X, or give c"
        )
    return math.exp(exponent)


def median_radius(last_distances: Floats) -> float:
    if (eps := median(last_distances)) == 0:
        raise ValueError(
            "most points have n_neighbors duplicates or more, so eps would be 0: "
            "remove the duplicates, raise n_neighbors, or give eps"
        )
    return eps


def checked_reach(
    shape: tuple[int, ...], eps: float | None, n_neighbors: int | None, dim: int | None
) -> tuple[float | None, int | None, int]:
    """eps, n_neighbors and dim, for points of this shape. One of the first two is given."""
    if eps is None and n_neighbors is None:
        raise ValueError("give eps, the radius of a neighbourhood, or n_neighbors")
    n, ambient = shape
    return (
        None if eps is None else as_positive(eps, "eps"),
        None if n_neighbors is None else as_neighbor_count(n_neighbors, "n_neighbors", n),
        ambient if dim is None else as_count(dim, "dim", 1, ambient, "the columns of X"),
    )


@dataclass(frozen=True)
class Neighborhoods:
    """Validated arguments: balls of radius eps, or the `nearest` table if there is one."""

    index: NeighborIndex
    eps: float
    c: float  # in the index's scale
    nearest: Ints | None
    dim: int

    @classmethod
    def of(
        cls, X: Any, eps: float | None, n_neighbors: int | None, dim: int | None, c: float | None
    ) -> Neighborhoods:
        index = NeighborIndex(as_points(X, scan=False), storage_precision(X))
        eps, k, dim = checked_reach(index.points.shape, eps, n_neighbors, dim)
        nearest = None
        if k is not None:
            distances, nearest = index.nearest(k)
        eps = eps or median_radius(distances[:, -1])
        return cls(
            index, eps, scaled_regularizer(c, len(index), eps, dim, index.scale), nearest, dim
        )

    def matrix(self, subtract: bool, names: Ints | None = None) -> Sparse:
        """W or, with `subtract`, I - W."""
        if self.nearest is None:
            pattern = self.index.within(self.eps, keep_self=subtract)[0]
            refuse_isolated(pattern.counts == subtract, self.eps, names)
        else:
            pattern = Pattern.of_neighbors(self.nearest, diagonal=subtract)
        points = self.index.scaled
        matrix = pattern.to_csr(solve_weights(points, points, pattern, Ridge(self.c), subtract))
        matrix.has_canonical_format = True
        return matrix


def lle_weights(
    X: Any,
    eps: float | None = None,
    n_neighbors: int | None = None,
    dim: int | None = None,
    c: float | None = None,
) -> Sparse:
    """The matrix W, whose row i rebuilds point i from its neighbours and sums to 1.

    Args:
        X: Points, of shape (n, D).
        eps: The radius of the open ball of neighbours. With `n_neighbors` it only sets c, and
            defaults to the median distance of the last neighbour.
        n_neighbors: Use this many nearest neighbours in place of the ball.
        dim: The intrinsic dimension. It defaults to D, so give it for a curve or a surface.
        c: The regulariser, by default n * eps**(dim + 3).

    Returns:
        A `csr_array` with sorted indices.
    """
    return Neighborhoods.of(X, eps, n_neighbors, dim, c).matrix(subtract=False)


def lle_matrix(
    X: Any,
    eps: float | None = None,
    n_neighbors: int | None = None,
    dim: int | None = None,
    c: float | None = None,
) -> Sparse:
    """I - W as a `csr_array`, assembled in one pass. The arguments are those of `lle_weights`."""
    return Neighborhoods.of(X, eps, n_neighbors, dim, c).matrix(subtract=True)
