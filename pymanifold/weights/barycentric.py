"""The weights that rebuild a point from its neighbours and sum to 1 (Roweis and Saul 2000)."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from .._kernels import kernels
from .._kernels.threads import serial_blas
from .._types import Bools, Floats, Rows, Sparse
from ..neighbors.dense import DenseSpace
from ..neighbors.pattern import Pattern
from ..neighbors.space import Coordinates, Space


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

    @classmethod
    def fixed(cls, c: float, scale: float) -> Ridge:
        """For coordinates that have been multiplied by `scale`."""
        return cls(min(c * scale * scale, 1e300))

    @classmethod
    def paper(cls, n: int, eps: float, dim: int, scale: float) -> Ridge:
        """c = n eps^(dim+3), of Wu and Wu (2023)."""
        exponent = math.log(n) + (dim + 3) * math.log(eps) + 2 * math.log(scale)
        if not -690 < exponent < 690:
            raise ValueError(
                f"c = n * eps**(dim + 3) is out of range for eps = {eps:g} and dim = {dim}: "
                "rescale X, or give c"
            )
        return cls(math.exp(exponent))

    @classmethod
    def unit_free(cls, n: int, k: int, eps: float, dim: int, scale: float) -> Ridge:
        """The paper's c in the unit of length that gives the data the unit ball's volume."""
        return cls(k * (eps * scale) ** 2 * (k / n) ** (1 / dim))


def solve_weights(
    points: Floats, centres: Floats, pattern: Pattern, ridge: Ridge, subtract: bool = False
) -> Floats:
    """The values of W, or of I - W, on `pattern`."""
    weights, failed = np.empty(len(pattern.indices)), np.empty(len(centres), np.uint8)
    kernels().lle_weights(points, centres, *pattern, *ridge, subtract, weights, failed)
    refuse_singular(failed, "c" if ridge.c else "reg (or c)")
    return weights


def table_weights(given: Coordinates, ridge: Ridge) -> Floats:
    weights = solve_weights(given.points, given.centres, Pattern.of_table(given.members), ridge)
    return weights.reshape(given.members.shape)


def _fill_weights(ridge: Ridge, given: Coordinates, out: Floats) -> None:
    out[:] = table_weights(given, ridge)


@serial_blas()
def query_weights(space: Space, queries: Rows, pattern: Pattern, ridge: Ridge) -> Floats:
    """The weights that rebuild each query from its row of `pattern`."""
    if isinstance(space, DenseSpace):
        return solve_weights(space.scaled, space.to_scaled(queries), pattern, ridge)
    weights = np.empty(len(pattern.indices))
    fill, tables = partial(_fill_weights, ridge), pattern.tables(2**22, power=2)
    for (rows, members), found in space.fill_patches(fill, 1, queries, tables):
        weights[pattern.indptr[rows, None] + np.arange(members.shape[1])] = found
    return weights


def residual_matrix(space: Space, pattern: Pattern, ridge: Ridge) -> Sparse:
    """I - W on a sorted pattern that holds its diagonal."""
    if isinstance(space, DenseSpace):
        return pattern.to_csr(solve_weights(space.scaled, space.scaled, pattern, ridge, True))
    others = pattern.indices != pattern.rows
    values = np.ones(len(others))
    values[others] = -query_weights(space, space.rows, pattern.where(others), ridge)
    return pattern.to_csr(values)
