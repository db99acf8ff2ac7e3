"""Rayleigh-Ritz for a real, non-symmetric matrix, in real arithmetic."""

from typing import NamedTuple

import numpy as np

from .._base.errors import ConvergenceError
from .._kernels.threads import map_chunks
from .._types import Floats, Ints
from .canonical import clusters, fix_basis


class Eigenpairs(NamedTuple):
    values: Floats
    rows: Floats  # unit eigenvectors
    residuals: Floats


def _pairs(values: Floats) -> tuple[Ints, Ints]:
    return (values.imag > 0).nonzero()[0], (values.imag < 0).nonzero()[0]


def _real_clusters(values: Floats, tolerance: float) -> list[slice]:
    return [group for group in clusters(values, tolerance) if not values[group].imag.any()]


def real_eigenbasis(matrix: Floats, tolerance: float) -> tuple[Floats, Floats, Floats]:
    """Eigenvalues by real part, a real basis V, and the real form R with matrix V = V R.

    A complex pair takes two columns. Values equal within `tolerance` get an orthonormal basis.
    """
    values, vectors = np.linalg.eig(matrix)
    order = np.lexsort((-values.imag, abs(values.imag), values.real))
    values, vectors = values[order] + 0j, vectors.take(order, 1)
    basis = np.where(values.imag >= 0, vectors.real, -vectors.imag)
    values.imag[abs(values.imag) <= tolerance] = 0
    for group in _real_clusters(values, tolerance):
        basis[:, group] = np.linalg.qr(basis[:, group])[0]
    form = np.diag(values.real)
    for i, partner in zip(*_pairs(values), strict=True):
        form[i, partner], form[partner, i] = values[i].imag, -values[i].imag
    return values, basis, form


def residual_norms(squares: Floats, lengths: Floats, values: Floats) -> Floats:
    """From the squared norms of the columns of A V - V R, and of V."""
    upper, lower = _pairs(values)
    if len(upper):
        for sums in (squares, lengths):
            sums[upper] = sums[lower] = sums[upper] + sums[lower]
    return np.asarray(np.sqrt(squares / lengths))


def eigenpairs_of(
    values: Floats, basis: Floats, residuals: Floats, count: int, tolerance: float
) -> Eigenpairs:
    """The first `count`, from the columns of a real basis."""
    upper, lower = _pairs(values)
    upper, lower = upper[upper < count], lower[upper < count]
    rows = np.empty((count, len(basis)), complex if len(upper) else float)

    def transpose(part: slice) -> None:
        rows[:, part] = basis[part, :count].T

    map_chunks(transpose, len(basis), 2**17 // count)
    for i, partner in zip(upper, lower, strict=True):
        rows[i] += 1j * basis[:, partner]
        if partner < count:
            rows[partner] = rows[i].conj()
    rows *= np.vecdot(rows, rows).real[:, None] ** -0.5
    values = values[:count] if len(upper) else values[:count].real.copy()
    fix_basis(rows, _real_clusters(values, tolerance))
    return Eigenpairs(values, rows, residuals[:count])


def _task_rows(basis: Floats) -> int:
    return max(512, 2**16 // basis.shape[1])


class Projection(NamedTuple):
    """The matrix as a basis sees it."""

    whitening: Floats  # times the basis, it is orthonormal
    matrix: Floats

    @classmethod
    def of(cls, basis: Floats, image: Floats) -> Projection | None:
        """None if the columns are dependent. `image` is the matrix times them."""

        def products(part: slice) -> Floats:
            rows = basis[part]
            return np.array([rows.T @ rows, rows.T @ image[part]])

        gram, projected = np.add.reduce(map_chunks(products, len(basis), _task_rows(basis)))
        if not np.isfinite(gram).all():
            raise ConvergenceError("the eigenvalue iteration overflowed: try a larger c")
        scale = np.maximum(gram.diagonal(), 1e-300) ** -0.5
        # Cholesky's whitening would leave a nearly triangular matrix, and the balancing in LAPACK's
        # eigensolver then costs its vectors half their digits.
        sizes, directions = np.linalg.eigh(gram * scale * scale[:, None])
        if not sizes[0] > 1e-14 * sizes[-1]:
            return None
        whitening = scale[:, None] * directions / np.sqrt(sizes)
        return cls(whitening, whitening.T @ projected @ whitening)

    def rotate(self, basis: Floats, image: Floats, tolerance: float) -> tuple[Floats, Floats]:
        """Turn the columns into the best eigenvectors that they span: values and residuals."""
        values, small, form = real_eigenbasis(self.matrix, tolerance)
        rotation = self.whitening @ small

        def turn(part: slice) -> Floats:
            basis[part] = vectors = basis[part] @ rotation
            image[part] = images = image[part] @ rotation
            images -= vectors @ form
            return np.asarray(np.einsum("nb,nb->b", images, images))

        squares = np.add.reduce(map_chunks(turn, len(basis), _task_rows(basis)))
        return values, residual_norms(squares, np.vecdot(small.T, small.T), values)
