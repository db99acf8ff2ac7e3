"""I - W as a SciPy `LinearOperator`."""

from typing import Any

import numpy as np
from scipy.sparse.linalg import LinearOperator

from .._types import Floats
from .operator import averaging
from .weights import Neighborhoods


class _Residual(LinearOperator):  # type: ignore[misc]
    def __init__(self, X: Any, *settings: Any) -> None:
        self._weights = averaging(Neighborhoods.of(X, *settings))
        self._arguments = np.array(X), *settings
        super().__init__(np.float64, (self._weights.size, self._weights.size))

    def __reduce__(self) -> tuple[Any, ...]:
        return lle_operator, self._arguments

    def _matmat(self, vectors: Floats, transpose: bool = False) -> Floats:
        if np.iscomplexobj(vectors):
            return self._matmat(vectors.real, transpose) + 1j * self._matmat(
                vectors.imag, transpose
            )
        weights = self._weights
        given = np.asarray(vectors, float)[weights.order]
        columns = given.shape[1]
        x = np.ascontiguousarray(
            given if columns == 1 else np.pad(given, ((0, 0), (0, -columns % 8)))
        )
        if transpose:
            out = x - weights.transposed(x)
        else:
            weights.step(x, out := np.empty_like(x), -1.0, 1.0, 0.0)
        given[weights.order] = out[:, :columns]
        return given

    def _rmatmat(self, vectors: Floats) -> Floats:
        return self._matmat(vectors, transpose=True)

    def _rmatvec(self, vector: Floats) -> Floats:
        return self._rmatmat(vector.reshape(-1, 1))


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
