"""I - W as a SciPy `LinearOperator`."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse.linalg import LinearOperator

from .._base.arrays import places_of, spread_sample
from .._types import Floats, Sparse
from ..neighbors.pattern import Pattern
from .barycentric import Neighborhoods
from .operator import Averaging, Stored, matrix_free

_LONG_ROW = 48  # shorter ones gain less from a spatial order than reordering a vector costs


class _InGivenOrder:
    def __init__(self, matrix: Sparse) -> None:
        self._matrix, self._rows = matrix, (Pattern.of_matrix(matrix), matrix.data)

    @cached_property
    def _columns(self) -> tuple[Pattern, Floats]:
        transposed = self._matrix.T.tocsr()
        return Pattern.of_matrix(transposed), transposed.data

    def apply(self, x: Floats, transpose: bool) -> Floats:
        pattern, values = self._columns if transpose else self._rows
        return pattern.times(values, x)


class _Reordered:
    def __init__(self, weights: Averaging) -> None:
        self._weights, self._places = weights, places_of(weights.order)
        self._moved = bool((np.diff(self._places) < 0).any())

    def apply(self, given: Floats, transpose: bool) -> Floats:
        weights, x = self._weights, given.reshape(len(given), -1)
        if (columns := x.shape[1]) > 1 and columns % 8:
            x = np.hstack([x, np.zeros((len(x), -columns % 8))])
        if self._moved:
            x = x.take(weights.order, 0)
        if transpose:
            out = x - weights.transposed(x)
        else:
            weights.step(x, out := np.empty(x.shape), -1.0, 1.0, 0.0)
        if self._moved:
            out = out.take(self._places, 0)
        return np.ascontiguousarray(out[:, :columns]).reshape(given.shape)


def _fastest_form(given: Neighborhoods) -> _InGivenOrder | _Reordered:
    if (free := matrix_free(given)) is not None:
        return _Reordered(free)
    if given.nearest is None:
        sample = spread_sample(given.index.points, 32)
        length = given.index.within(given.eps, sample)[0].counts.mean()
    else:
        length = given.nearest.shape[1]
    if length >= _LONG_ROW:
        return _Reordered(Stored(given))
    return _InGivenOrder(given.matrix(subtract=True))


class _Residual(LinearOperator):  # type: ignore[misc]
    def __init__(self, X: Any, *settings: Any) -> None:
        self._form = _fastest_form(given := Neighborhoods.of(X, *settings))
        self._arguments = np.array(X), *settings
        super().__init__(np.float64, (len(given.index), len(given.index)))

    def __reduce__(self) -> tuple[Any, ...]:
        return lle_operator, self._arguments

    def _apply(self, given: Floats, transpose: bool) -> Floats:
        """To a vector, or to each of several columns."""
        if given.dtype.kind == "c":
            return self._apply(given.real, transpose) + 1j * self._apply(given.imag, transpose)
        if not given.size:
            return np.empty(given.shape)
        x = np.ascontiguousarray(given, float)
        return self._form.apply(x if x.flags.aligned else x.copy(), transpose)

    def _matmat(self, vectors: Floats) -> Floats:
        return self._apply(vectors, False)

    def _rmatmat(self, vectors: Floats) -> Floats:
        return self._apply(vectors, True)

    _matvec, _rmatvec = _matmat, _rmatmat

    def __matmul__(self, other: Any) -> Any:
        # SciPy's checks would cost more than a small product does.
        plain = type(other) is np.ndarray and other.ndim in (1, 2) and len(other) == self.shape[1]
        return self._apply(other, False) if plain else super().__matmul__(other)


def lle_operator(
    X: Any,
    eps: float | None = None,
    n_neighbors: int | None = None,
    dim: int | None = None,
    c: float | None = None,
) -> Any:
    """I - W as a SciPy `LinearOperator`, with `rmatvec`. The arguments are those of `lle_weights`.

    For eps-balls on a line or an axis-aligned grid, in any row order, no matrix is stored.
    """
    return _Residual(X, eps, n_neighbors, dim, c)


lle_operator.__module__ = "pymanifold"  # pickles name it
