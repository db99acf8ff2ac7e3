"""I - W as a SciPy `LinearOperator`."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse.linalg import LinearOperator

from .._base.arrays import places_of
from .._base.cloud import Cloud
from .._base.errors import plain_errors
from .._base.format_1 import reads_stored_operators
from .._base.storage import State, Stored
from .._types import Floats
from ..neighbors.dense import DenseSpace
from .barycentric import Ridge
from .neighborhoods import Neighborhoods
from .operator import weight_operator

_LANES = 8  # the kernels take one column, or a multiple of this many


class LLEOperator(Stored, LinearOperator):  # type: ignore[misc]
    """What `lle_operator` returns."""

    def __init__(self, given: Neighborhoods) -> None:
        super().__init__(np.float64, (len(given.space), len(given.space)))
        self._given, self._weights = given, weight_operator(given)
        self._places = places_of(self._weights.order)

    def _to_stored(self) -> State:
        space, eps, nearest, dim, ridge = vars(self._given).values()
        return {
            "rows": space.rows,
            "precision": space.precision,
            "eps": eps,
            "neighbors": nearest,
            "dim": dim,
            "c": ridge.c,
        }

    def _from_stored(self, state: State) -> None:
        space = DenseSpace(state["rows"], state["precision"])
        given = Neighborhoods(
            space, state["eps"], state["neighbors"], state["dim"], Ridge(state["c"])
        )
        LLEOperator.__init__(self, given)

    def _apply(self, given: Floats, axis: int, transpose: bool) -> Floats:
        """Along this axis of an array of any shape."""
        if given.dtype.kind == "c":
            real, imaginary = (self._apply(a, axis, transpose) for a in (given.real, given.imag))
            return real + 1j * imaginary
        given = np.moveaxis(np.asarray(given, float), axis, 0)
        x = given.reshape(self.shape[0], given[0].size).take(self._weights.order, 0)
        if (columns := x.shape[1]) != 1:
            x = np.pad(x, ((0, 0), (0, -columns % _LANES if columns else _LANES)))
        if transpose:
            out = x - self._weights.transposed(x)
        else:
            self._weights.step(x, out := np.empty(x.shape), -1.0, 1.0, 0.0)
        return np.moveaxis(out[:, :columns].take(self._places, 0).reshape(given.shape), 0, axis)

    # SciPy may pass stacks of vectors or of matrices, with the stack's axes first.
    def _matvec(self, vectors: Floats) -> Floats:
        return self._apply(vectors, -1, False)

    def _rmatvec(self, vectors: Floats) -> Floats:
        return self._apply(vectors, -1, True)

    def _matmat(self, matrices: Floats) -> Floats:
        return self._apply(matrices, -2, False)

    def _rmatmat(self, matrices: Floats) -> Floats:
        return self._apply(matrices, -2, True)


@reads_stored_operators
@plain_errors
def lle_operator(
    X: ArrayLike,
    eps: float | None = None,
    n_neighbors: int | None = None,
    dim: int | None = None,
    c: float | str | None = None,
) -> LLEOperator:
    """I - W as a SciPy `LinearOperator`, with `rmatvec`.

    For eps-balls on a line or an axis-aligned grid, in any row order, no matrix is stored.

    Parameters
    ----------
    X, eps, n_neighbors, dim, c
        As for `lle_weights`.

    Returns
    -------
    LLEOperator
        A `LinearOperator` of shape (n, n).

    Examples
    --------
    >>> import pymanifold as pm
    >>> X = pm.Interval().grid(5)
    >>> (pm.lle_operator(X, eps=0.3) @ X[:, 0] ** 2)[1:4].round(6)
    array([-0.0625, -0.0625, -0.0625])
    """
    cloud = Cloud.read(X)
    own = replace(cloud, rows=cloud.rows.copy())  # the caller may change X later
    return LLEOperator(Neighborhoods.find(own, eps, n_neighbors, dim, c))
