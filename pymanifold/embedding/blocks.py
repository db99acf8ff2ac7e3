"""The cost of one neighbourhood under each patch method. Its own point is its first member."""

import numpy as np

from .._types import Floats
from ..geometry.pca import patch_components
from ..neighbors.space import Coordinates
from ..weights.barycentric import Ridge, table_weights


def _unit_rows(rows: Floats, least: float = 0.0) -> Floats:
    """Normalise along the last axis. Rows no longer than `least` become zero."""
    lengths = np.sqrt(np.einsum("...k,...k->...", rows, rows))[..., None]
    return np.asarray(rows / np.where(lengths > least, lengths, np.inf))


def _affine_functions(patch: Coordinates, dim: int) -> Floats:
    """Orthonormal rows: the constant, then the tangent coordinates."""
    count, k = patch.members.shape
    axes = min(dim, k, patch.points.shape[1])
    scores = patch_components(patch.points, patch.members, axes).scores
    functions = np.concatenate([np.full((count, 1, k), k**-0.5), _unit_rows(scores)], axis=1)
    # A thin direction is computed loosely, and the blocks must annihilate constants exactly.
    return _orthonormalized(functions, 1, 0.5)


def _orthonormalized(functions: Floats, first: int, least: float) -> Floats:
    for i in range(first, functions.shape[1]):
        row, earlier = functions[:, i], functions[:, :i]
        row -= np.einsum("pj,pjk->pk", np.einsum("pjk,pk->pj", earlier, row), earlier)
        row[:] = _unit_rows(row, least)
    return functions


def ltsa_blocks(dim: int, patch: Coordinates, out: Floats) -> None:
    """Penalise all that is not affine in the tangent coordinates (Zhang and Zha 2004)."""
    affine = _affine_functions(patch, dim)
    np.matmul(affine.mT, -affine, out=out)
    np.einsum("pii->pi", out)[:] += 1


def hessian_blocks(
    dim: int, tolerance: float, rest: float, patch: Coordinates, out: Floats
) -> None:
    """Penalise the quadratic parts (Donoho and Grimes 2003), and higher ones times `rest`."""
    affine = _affine_functions(patch, dim)
    i, j = np.triu_indices(affine.shape[1] - 1)
    quadratic = _unit_rows(affine[:, 1 + i] * affine[:, 1 + j])
    functions = np.concatenate([affine, quadratic], axis=1)
    for least in (max(tolerance, 1e-8), 0.5):  # twice, as the first pass leaves some rounding
        _orthonormalized(functions, affine.shape[1], least)
    hessian = functions[:, affine.shape[1] :]
    np.matmul(hessian.mT, hessian.copy(), out=out)
    if rest:
        out += rest * (np.eye(out.shape[1]) - functions.mT @ functions)


def modified_blocks(
    dim: int, thickness: float, ridge: Ridge, tolerance: float, patch: Coordinates, out: Floats
) -> None:
    """Several weight vectors, one for each nearly null direction (Zhang and Wang 2006).

    With P the projector on those s directions, v = P 1 / alpha and u = (1 - alpha) w, the weights
    W have W W' = P + v u' + u v' + s u u' and W 1 = v + s u. No basis of P is needed.
    """
    neighbors = patch.members[:, 1:]
    k = neighbors.shape[1]
    rank = min(k, patch.points.shape[1])
    variances, scores, _ = patch_components(patch.points, neighbors, rank, centres=patch.centres)
    leading = variances.cumsum(axis=1)
    # A direction is kept while what lies beyond the ones before it is not thin.
    wide = np.column_stack(
        [
            np.ones(len(leading), bool),
            leading[:, -1:] - leading[:, :-1] >= thickness * leading[:, :-1],
        ]
    )
    wide &= (variances > 0) & (np.arange(rank) < k - 1)
    kept = _orthonormalized(_unit_rows(scores) * wide[..., None], 1, 0.5)
    s = k - wide.sum(axis=1, keepdims=True)
    ones = 1 - np.einsum("pr,prk->pk", kept.sum(axis=2), kept)
    alpha = np.sqrt(np.einsum("pk,pk->p", ones, ones)[:, None] / s)
    v = ones / np.where(alpha > max(tolerance, 1e-8), alpha, np.inf)
    u = (1 - alpha) * table_weights(patch._replace(members=neighbors), ridge)
    totals = v + s * u
    left = np.concatenate([-kept, v[:, None], u[:, None]], axis=1)
    right = np.concatenate([kept, u[:, None], totals[:, None]], axis=1)
    out[:, 1:, 1:] = left.mT @ right
    np.einsum("pii->pi", out)[:, 1:] += 1
    out[:, 0, 0], out[:, 0, 1:], out[:, 1:, 0] = s[:, 0], -totals, -totals
