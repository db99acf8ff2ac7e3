"""The largest eigenpairs of a symmetric, semidefinite map, by block Lanczos.

See Golub and Underwood (1977). The restarts are thick, as in Wu and Simon (2000).
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg import qr

from .._base.errors import ConvergenceError
from .._base.memory import require_memory
from .._kernels.threads import map_chunks
from .._types import Floats

type Map = Callable[[Floats], Floats]  # on rows

# Values this far below the largest are lost in its rounding, and are sought again without it.
_RESOLVED = 1e-6


def _task_length(rows: int) -> int:
    return max(2**15, 2**19 // rows)


def _overlaps(basis: Floats, rows: Floats) -> Floats:
    parts = map_chunks(
        lambda p: basis[:, p] @ rows[:, p].T, rows.shape[1], _task_length(len(basis))
    )
    return np.asarray(np.sum(parts, axis=0))


def _remove(basis: Floats, rows: Floats) -> Floats:
    """Project the span of `basis` out of `rows`, in place, and return what was removed."""
    overlaps = _overlaps(basis, rows)

    def subtract(part: slice) -> None:
        rows[:, part] -= overlaps.T @ basis[:, part]

    map_chunks(subtract, rows.shape[1], _task_length(len(basis)))
    return overlaps


def _orthonormalize(basis: Floats, rows: Floats, out: Floats) -> Floats:
    """Fill `out` with orthonormal rows, orthogonal to `basis`, with rows = R' out. Returns R."""
    gram = _overlaps(rows, rows)
    sizes = np.linalg.eigvalsh(gram)
    if sizes[0] > 1e-10 * sizes[-1]:
        first = np.linalg.cholesky(gram).T
        rows = np.linalg.inv(first).T @ rows
    else:
        columns, first = qr(rows.T, mode="economic", overwrite_a=True, check_finite=False)
        rows = columns.T
    _remove(basis, rows)
    sizes, directions = np.linalg.eigh(_overlaps(rows, rows))
    if sizes[0] < 1e-4:
        # The Krylov space has closed, and what is left is rounding. Any new direction will do.
        rows += (
            1e-2
            * np.random.default_rng(len(basis)).standard_normal(rows.shape)
            / np.sqrt(rows.shape[1])
        )
        _remove(basis, rows)
        _orthonormalize(basis, before := rows.copy(), out)
        return np.asarray(_overlaps(out, before) @ first)
    np.matmul((directions / np.sqrt(sizes)).T, rows, out=out)
    return np.asarray((directions * np.sqrt(sizes)).T @ first)


def block_width(count: int) -> int:
    return 4 if count <= 3 else 8 if count <= 12 else 16


def largest_basis(count: int) -> int:
    """How many vectors the iteration holds. The space must be larger than that."""
    return 3 * count + 10 * block_width(count)


def largest_eigenpairs(
    apply: Map, known: Floats, count: int, tolerance: float, restarts: int
) -> tuple[Floats, Floats]:
    """Values and orthonormal rows, orthogonal to the orthonormal rows `known`."""
    (skip, n), width, most = known.shape, block_width(count), largest_basis(count)
    require_memory(8.0 * n * (most + 6 * width), f"{count:,} components", "ask for fewer")
    basis, projected = np.empty((skip + most + width, n)), np.zeros((most, most))
    basis[:skip] = known
    start = np.random.default_rng(skip).random((width, n)) - 0.5
    _remove(known, start)
    _orthonormalize(known, start, basis[skip : skip + width])
    size = 0
    while True:
        block, size = slice(size, size + width), size + width
        image = apply(basis[skip:][block])
        if not np.isfinite(overlaps := _remove(basis[: skip + size], image)[skip:]).all():
            raise ConvergenceError("the eigenvalue iteration overflowed")
        projected[:size, block] = overlaps
        link = _orthonormalize(
            basis[: skip + size], image, basis[skip + size : skip + size + width]
        )
        values, vectors = np.linalg.eigh(projected[:size, :size], "U")
        values, vectors = values[::-1], vectors[:, ::-1]
        leaks = link @ vectors[block]
        resolved = int((values[:count] > _RESOLVED * values[0]).sum())
        converged = np.linalg.norm(leaks, axis=0)[:resolved] <= tolerance * values[:resolved]
        if converged.all() and resolved < size:
            # Adding the leak applies the map once more, at no cost.
            mix = np.vstack([vectors[:, :resolved], leaks[:, :resolved] / values[:resolved]])
            rows = np.linalg.qr(mix)[0].T @ basis[skip : skip + size + width]
            break
        if size + width > most:
            if (restarts := restarts - 1) < 0:
                raise ConvergenceError("the embedding did not converge: raise max_iter or tol")
            kept = count + 2 * width
            basis[skip : skip + kept] = vectors[:, :kept].T @ basis[skip : skip + size]
            basis[skip + kept : skip + kept + width] = basis[skip + size : skip + size + width]
            projected[:kept, :kept], size = np.diag(values[:kept]), kept
    if resolved == count:
        return values[:count], rows
    del basis
    more = largest_eigenpairs(
        apply, np.vstack([known, rows]), count - resolved, tolerance, restarts
    )
    return np.append(values[:resolved], more[0]), np.vstack([rows, more[1]])
