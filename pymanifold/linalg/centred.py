"""The singular value decomposition of centred, weighted data, by the cheapest sound route."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._base.arrays import spread_places
from .._base.validation import EPSILON
from .._kernels import kernels
from .._kernels.threads import interruptible, map_chunks, serial_blas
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


class Solved(NamedTuple):
    """A fit with no flat direction to drop. V' would double its cost, and waits to be asked for."""

    values: Floats
    rows: Callable[[], Floats]
    coef: Floats  # targets x D


def rounding_share(ambient: int) -> float:
    """A singular value below this share of the largest is the decomposition's own rounding."""
    return 4 * EPSILON * (4 + math.sqrt(ambient))


class _Centred:
    """[X, y] less its means and times the roots of its weights, made a block of rows at a time."""

    def __init__(self, points: Floats, targets: Floats, weights: Floats | None) -> None:
        self.given, self.shape = (points, targets, weights), points.shape
        self.means = np.empty(points.shape[1] + targets.shape[1])
        kernels().centred_triangle(*self.given, self.means, None)

    def block(self, part: slice, weighted: bool = True) -> Floats:
        (points, targets, weights), ambient = self.given, self.shape[1]
        rows = np.empty((len(points[part]), len(self.means)))
        np.subtract(points[part], self.means[:ambient], out=rows[:, :ambient])
        np.subtract(targets[part], self.means[ambient:], out=rows[:, ambient:])
        if weighted and weights is not None:
            rows *= np.sqrt(weights[part, None])
        return rows

    def each_part(self, work: Callable[[slice], Floats]) -> list[Floats]:
        n, ambient = self.shape
        shares = 2 * max(1, n // max(3 * ambient, 2**18 // ambient))
        return map_chunks(work, n, -(-n // shares))


def _reduced(points: Floats, targets: Floats, weights: Floats | None) -> tuple[Floats, ...]:
    """The means of [X, y], and R and Q' y for the centred, weighted X = Q R."""
    ambient = points.shape[1]
    means = np.empty(ambient + targets.shape[1])
    triangle = np.empty((ambient, len(means)))
    kernels().centred_triangle(points, targets, weights, means, triangle)
    return means, triangle[:, :ambient], triangle[:, ambient:]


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


def _by_triangle(x: Floats, y: Floats, floor: float) -> Solved | None:
    from scipy.linalg import solve_triangular

    # The diagonal gives most flat directions away, at no cost.
    diagonal, share = abs(x.diagonal()), rounding_share(len(x))
    if not diagonal.min() > 100 * (floor + share * diagonal.max()):
        return None
    with serial_blas():
        values = interruptible(lambda: np.linalg.svdvals(x), long=len(x) > 1000)
        if not values[-1] > floor + share * values[0]:
            return None
        return Solved(
            values, lambda: _by_svd(x, x[:, :0]).rows, solve_triangular(x, y, check_finite=False).T
        )


def _pivots(gram: Floats) -> Floats:
    """Cholesky's, largest first, down to those that are rounding."""
    from scipy.linalg.lapack import dpstrf

    with serial_blas():  # again, in case that import has just loaded SciPy's own
        root, _, rank, _ = dpstrf(gram.T, 1e-12 * gram.diagonal().max(), lower=True)
    return np.asarray(root.diagonal()[:rank] ** 2)


def _roots(squares: Floats, zeros: int) -> Floats | None:
    """Of a Gram matrix's eigenvalues but the known `zeros`, largest first, if well posed."""
    return np.sqrt(squares[zeros:][::-1]) if squares[zeros] > _WELL_POSED * squares[-1] else None


def _eigenpairs(gram: Floats, zeros: int = 0) -> tuple[Floats | None, Floats]:
    squares, vectors = interruptible(lambda: np.linalg.eigh(gram), long=len(gram) > 1500)
    return _roots(squares, zeros), vectors.T[zeros:][::-1]


def _eigenvalues(gram: Floats, zeros: int = 0) -> Floats | None:
    return _roots(interruptible(lambda: np.linalg.eigvalsh(gram), long=len(gram) > 1500), zeros)


def _looks_well_posed(pivots: Floats, rank: int) -> bool:
    """Its pivots give most ill-posed matrices away, at a tenth of the eigenvalues' cost."""
    return 0 < len(pivots) == rank and pivots[-1] >= _WELL_POSED * pivots[0]


def _solve_gram(gram: Floats, right: Floats) -> Floats:
    """Its eigenvalues have shown it to be well posed, so this cannot fail."""
    from scipy.linalg.lapack import dposv

    return np.asarray(dposv(gram.T, right, lower=True)[1].T)


def _by_row_gram(
    x: Floats, y: Floats, weights: Floats | None, floor: float
) -> Decomposition | Solved | None:
    gram = x @ x.T
    if not _looks_well_posed(pivots := _pivots(gram), len(x) - 1):  # centring takes one
        return None
    if floor**2 < _WELL_POSED * pivots[0] and len(x) > _MOST_UNTHREADED:
        if (roots := _eigenvalues(gram, zeros=1)) is None:
            return None
        # The direction that centring took is in neither x nor y, so it may have any eigenvalue.
        taken = np.ones(len(x)) if weights is None else np.sqrt(weights)
        regular = gram + np.outer(taken * (roots[-1] ** 2 / taken.dot(taken)), taken)
        rows = serial_blas()(lambda: _eigenpairs(gram, zeros=1)[1] / roots[:, None] @ x)
        return Solved(roots, rows, _solve_gram(regular, y) @ x)
    values, left = _eigenpairs(gram, zeros=1)
    return None if values is None else Decomposition(values, left / values[:, None] @ x, left @ y)


def _within_span(data: _Centred, width: int) -> Decomposition | None:
    """If the data lie, up to rounding, in the span of `width` random blends of their rows."""
    n, ambient = data.shape

    def blend(part: slice) -> Floats:
        rows = data.block(part)[:, :ambient]
        return np.asarray(
            rows.T @ (np.random.default_rng(part.start).random((len(rows), width)) - 0.5)
        )

    basis = np.linalg.qr(sum(data.each_part(blend)))[0]

    inside, (_, targets, weights) = np.empty((n, width)), data.given

    def project(part: slice) -> Floats:
        x = data.block(part, weighted=False)[:, :ambient]
        x -= np.matmul(x, basis, out=inside[part]) @ basis.T
        return np.asarray(np.vecdot(x, x) * (1 if weights is None else weights[part]))

    outside = np.concatenate(data.each_part(project))
    found = _by_svd(*_reduced(inside, targets, weights)[1:])
    if math.sqrt(outside.sum()) > rounding_share(len(basis)) * found.values[0]:
        return None
    return found._replace(rows=found.rows @ basis.T)


def _by_column_gram(data: _Centred, floor: float) -> Decomposition | Solved | None:
    ambient = data.shape[1]
    total, *others = data.each_part(lambda part: (rows := data.block(part)).T @ rows)
    for other in others:
        total += other
    gram, mixed = total[:ambient, :ambient], total[ambient:, :ambient]
    if not _looks_well_posed(pivots := _pivots(gram), ambient):
        return None
    if floor**2 < _WELL_POSED * pivots[0]:
        if (values := _eigenvalues(gram)) is None:
            return None
        later = serial_blas()(lambda: _eigenpairs(gram)[1])
        return Solved(values, later, _solve_gram(gram, mixed.T))
    values, rows = _eigenpairs(gram)
    return None if values is None else Decomposition(values, rows, rows @ mixed.T / values[:, None])


@serial_blas()
def _by_shortcut(data: _Centred, floor: float) -> Decomposition | Solved | None:
    """A sample of the entries says which route is worth trying. Each checks its own result."""
    n, ambient = data.shape
    rows, columns = spread_places(n, ambient), np.sort(spread_places(ambient, ambient // 3 + 8))
    sample = data.given[0].take(rows, 0).take(columns, 1) - data.means[columns]
    if not len(pivots := _pivots(sample.T @ sample)):
        return None
    if len(pivots) <= ambient / 3:
        # A Gram matrix shows six digits. Unless they end in a gap, the rest lie in what it hid,
        # and their number follows from how fast the last two digits added to it.
        growth = len(pivots) / np.count_nonzero(pivots > 1e-8 * pivots[0])
        width = int(len(pivots) * (1 if growth == 1 else 1.75 * growth**2.3)) + 16
        if width < 0.5 * ambient and (found := _within_span(data, width)):
            return found
    return _by_column_gram(data, floor) if pivots[-1] > _WELL_POSED * pivots[0] else None


def decompose(
    points: Floats, targets: Floats, weights: Floats | None, floor: float
) -> tuple[Floats, Decomposition | Solved]:
    """The means of [X, y], and the decomposition. Thin directions keep their digits.

    It may be left as `Solved` only if every singular value is clear of `floor`.
    """
    n, ambient = points.shape
    if n <= ambient:
        data = _Centred(points, targets, weights)
        with serial_blas():
            x, y = np.hsplit(data.block(slice(None)), [ambient])
            return data.means, _by_row_gram(x, y, weights, floor) or _by_svd(x, y)
    wide = ambient > _MOST_NARROW
    if wide and targets.shape[1] <= ambient:
        data = _Centred(points, targets, weights)
        if found := _by_shortcut(data, floor):
            return data.means, found
    means, x, y = _reduced(points, targets, weights)
    return means, (_by_triangle(x, y, floor) if wide else None) or _by_svd(x, y)
