"""The singular value decomposition of centred, weighted data, by the cheapest sound route."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._inputs import EPSILON
from .._kernels import kernels
from .._runtime.threads import interruptible, map_chunks, serial_blas
from .._types import Floats

_MOST_NARROW = 64  # up to this width, an orthogonal reduction is as fast as a Gram matrix
_MOST_UNTHREADED = 16  # BLAS does not share out work this small, so it need not be held
_THIN = 1e-5  # a singular value below this share of the largest
_WELL_POSED = 1e-5  # above this ratio of its eigenvalues, a Gram matrix keeps eleven digits


class Decomposition(NamedTuple):
    """Of X = U S V'. Directions that are certainly flat may be left out."""

    values: Floats  # S, largest first
    rows: Floats  # V'
    projected: Floats  # U' y


def rounding_share(ambient: int) -> float:
    """A singular value below this share of the largest is the decomposition's own rounding."""
    return EPSILON * (4 + math.sqrt(ambient))


class _Centred:
    """[X, y] less its means and times the roots of its weights, made a block of rows at a time."""

    def __init__(self, points: Floats, targets: Floats, weights: Floats | None) -> None:
        self.given, self.shape = (points, targets, weights), points.shape
        self.means = np.empty(points.shape[1] + targets.shape[1])
        kernels().centred_triangle(*self.given, self.means, None)

    def block(self, part: slice) -> Floats:
        (points, targets, weights), ambient = self.given, self.shape[1]
        rows = np.empty((len(points[part]), len(self.means)))
        np.subtract(points[part], self.means[:ambient], out=rows[:, :ambient])
        np.subtract(targets[part], self.means[ambient:], out=rows[:, ambient:])
        if weights is not None:
            rows *= np.sqrt(weights[part, None])
        return rows

    def each_part(self, work: Callable[[slice], Floats]) -> list[Floats]:
        n, ambient = self.shape
        shares = 2 * max(1, n // max(3 * ambient, 2**18 // ambient))
        return map_chunks(work, n, -(-n // shares))

    def map(self, work: Callable[[Floats], Floats]) -> list[Floats]:
        return self.each_part(lambda part: work(self.block(part)))


def _by_svd(x: Floats, y: Floats) -> Decomposition:
    if max(x.shape) <= _MOST_UNTHREADED:
        left, values, rows = np.linalg.svd(x, full_matrices=False)
        if values.item(-1) > _THIN * values.item(0) or x.any(axis=0).all():
            return Decomposition(values, rows, left.T.dot(y))
    # Rounding would turn a thin direction towards a constant column, so those are left out.
    varying = np.flatnonzero(x.any(axis=0))
    with serial_blas():
        left, values, right = interruptible(
            lambda: np.linalg.svd(x[:, varying], full_matrices=False), long=min(x.shape) > 1000
        )
        rows = np.zeros((len(values), x.shape[1]))
        rows[:, varying] = right
        return Decomposition(values, rows, left.T @ y)


def _pivots(gram: Floats) -> Floats:
    """Cholesky's, largest first, down to those that are rounding."""
    from scipy.linalg.lapack import dpstrf

    with serial_blas():  # again, in case that import has just loaded SciPy's own
        root, _, rank, _ = dpstrf(gram.T, 1e-12 * gram.diagonal().max(), lower=True)
    return np.asarray(root.diagonal()[:rank] ** 2)


def _eigenpairs(gram: Floats, pivots: Floats, zeros: int = 0) -> tuple[Floats, Floats] | None:
    """Roots of all eigenvalues but the known `zeros`, and their rows, if those are well posed."""
    # Its pivots give most ill-posed matrices away, at a tenth of the cost.
    if not 0 < len(pivots) == len(gram) - zeros or pivots[-1] < _WELL_POSED * pivots[0]:
        return None
    squares, vectors = interruptible(lambda: np.linalg.eigh(gram), long=len(gram) > 1500)
    if not squares[zeros] > _WELL_POSED * squares[-1]:
        return None
    return np.sqrt(squares[zeros:][::-1]), vectors.T[zeros:][::-1]


def _by_row_gram(x: Floats, y: Floats) -> Decomposition | None:
    gram = x @ x.T
    if (found := _eigenpairs(gram, _pivots(gram), zeros=1)) is None:  # centring takes one
        return None
    values, left = found
    return Decomposition(values, left / values[:, None] @ x, left @ y)


def _within_span(data: _Centred, width: int) -> Decomposition | None:
    """If the data lie, up to rounding, in the span of `width` random blends of their rows."""
    ambient = data.shape[1]

    def blend(part: slice) -> Floats:
        rows = data.block(part)[:, :ambient]
        return np.asarray(
            rows.T @ (np.random.default_rng(part.start).random((len(rows), width)) - 0.5)
        )

    basis = np.linalg.qr(sum(data.each_part(blend)))[0]

    def project(rows: Floats) -> Floats:
        x, y = np.hsplit(rows, [ambient])
        x -= (inside := x @ basis) @ basis.T
        return np.column_stack([inside, y, np.einsum("nd,nd->n", x, x)])

    inside, targets, outside = np.split(np.vstack(data.map(project)), [basis.shape[1], -1], axis=1)
    triangle = np.linalg.qr(np.hstack([inside, targets]), "r")[: basis.shape[1]]
    found = _by_svd(*np.hsplit(triangle, [basis.shape[1]]))
    if math.sqrt(outside.sum()) > rounding_share(len(basis)) * found.values[0]:
        return None
    return found._replace(rows=found.rows @ basis.T)


def _by_column_gram(data: _Centred) -> Decomposition | None:
    with serial_blas():
        ambient = data.shape[1]
        total, *others = data.map(lambda rows: rows.T @ rows)
        for other in others:
            total += other
        gram, mixed = total[:ambient, :ambient], total[ambient:, :ambient]
        pivots = _pivots(gram)
        if 0 < len(pivots) <= ambient / 3:
            # A Gram matrix shows six digits. Unless they end in a gap, the rest lie in what it hid.
            width = len(pivots) * (1 if pivots[-1] > 1e-8 * pivots[0] else 4) + 16
            return _within_span(data, width) if width < 0.6 * ambient else None
        if (found := _eigenpairs(gram, pivots)) is None:
            return None
        values, rows = found
        return Decomposition(values, rows, rows @ mixed.T / values[:, None])


def decompose(
    points: Floats, targets: Floats, weights: Floats | None
) -> tuple[Floats, Decomposition]:
    """The means of [X, y], and the decomposition. Thin directions keep their digits."""
    n, ambient = points.shape
    if n <= ambient:
        data = _Centred(points, targets, weights)
        with serial_blas():
            x, y = np.hsplit(data.block(slice(None)), [ambient])
            return data.means, _by_row_gram(x, y) or _by_svd(x, y)
    if ambient > _MOST_NARROW and targets.shape[1] <= ambient:
        data = _Centred(points, targets, weights)
        if found := _by_column_gram(data):
            return data.means, found
    means = np.empty(ambient + targets.shape[1])
    triangle = np.empty((ambient, len(means)))
    kernels().centred_triangle(points, targets, weights, means, triangle)
    return means, _by_svd(triangle[:, :ambient], triangle[:, ambient:])
