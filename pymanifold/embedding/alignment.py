"""The costs of the patch methods. Each is a sum of small blocks, one for each neighbourhood."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from .._base.memory import require_memory
from .._base.progress import report
from .._kernels import kernels
from .._kernels.threads import map_chunks, serial_blas
from .._types import Floats, Ints, Sparse
from ..geometry.pca import patch_components, patch_variances
from ..neighbors.pattern import Pattern
from ..neighbors.spaces import Space
from ..weights.barycentric import Ridge, table_weights

_BATCH_ENTRIES = 2**22  # of blocks held at once
_TASK_ENTRIES = 2**16


class Patch(NamedTuple):
    """Neighbourhoods of one size, as the kernels read them. Each has its own point first."""

    points: Floats
    centres: Floats
    members: Ints


def _batches(pattern: Pattern) -> Iterator[Ints]:
    for rows, members in pattern.tables(_BATCH_ENTRIES, power=2):
        own = members == rows[:, None]
        yield np.column_stack([rows, members[~own].reshape(len(rows), -1)])


def _each_patch(space: Space, members: Ints, work: Callable[[Patch, slice], None]) -> None:
    def run(part: slice) -> None:
        work(Patch(*space.patches(space.rows, members[part, 0], members[part])), part)

    map_chunks(run, len(members), _TASK_ENTRIES // members.shape[1] ** 2 * 4 + 1)


def _sum_blocks(members: Ints, blocks: Floats, n: int) -> Sparse:
    counts = np.zeros(n + 1, np.int64)
    kernels().sum_blocks(members, blocks, counts, None, None)
    pattern = Pattern.of_counts(counts)
    values = np.empty(len(pattern.indices))
    kernels().sum_blocks(members, blocks, *pattern, values)
    return pattern.to_csr(values)


@serial_blas()
def alignment(
    space: Space, pattern: Pattern, fill_blocks: Callable[[Patch, Floats], None]
) -> Sparse:
    """The sum over all neighbourhoods. `fill_blocks` writes the blocks of a batch."""
    n, largest = len(space), float(pattern.counts.max())
    needed = 40 * largest**2 + 36 * min(n * float(n), 3.0 * len(pattern.indices))
    require_memory(needed, "aligning these neighbourhoods", "use fewer neighbours")
    sums: list[Sparse] = []
    done = 0
    for members in _batches(pattern):
        blocks = np.empty((len(members), members.shape[1], members.shape[1]))
        _each_patch(space, members, lambda patch, part: fill_blocks(patch, blocks[part]))  # noqa: B023
        sums.append(_sum_blocks(members, blocks, n))
        # Like is added to like, so that no entry is copied more than a few times.
        while len(sums) > 1 and sums[-2].nnz < 2 * sums[-1].nnz:
            sums.append(sums.pop() + sums.pop())
        report("patches", 0.1 + 0.2 * (done := done + len(members)) / n)
    return sum(sums[1:], sums[0])


def _unit_rows(rows: Floats, least: float = 0.0) -> Floats:
    """Normalise along the last axis. Rows no longer than `least` become zero."""
    lengths = np.sqrt(np.einsum("...k,...k->...", rows, rows))[..., None]
    return np.asarray(rows / np.where(lengths > least, lengths, np.inf))


def _affine_functions(patch: Patch, dim: int) -> Floats:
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


def ltsa_blocks(dim: int, patch: Patch, out: Floats) -> None:
    """Penalise all that is not affine in the tangent coordinates."""
    affine = _affine_functions(patch, dim)
    np.matmul(affine.mT, -affine, out=out)
    np.einsum("pii->pi", out)[:] += 1


def hessian_blocks(dim: int, tolerance: float, rest: float, patch: Patch, out: Floats) -> None:
    """Penalise the d (d + 1) / 2 quadratic parts, and all higher ones by the share `rest`."""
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


@serial_blas()
def typical_thickness(space: Space, pattern: Pattern, dim: int) -> float:
    """Modified LLE's eta: the median ratio of normal to tangent variance."""
    ratios: list[Floats] = []

    def measure(patch: Patch, part: slice) -> None:
        variances = patch_variances(patch.points, patch.members[:, 1:], centres=patch.centres)
        ratios.append(variances[:, dim:].sum(axis=1) / variances[:, :dim].sum(axis=1))

    for members in _batches(pattern):
        _each_patch(space, members, measure)
    # The median patch itself must fall on one side, whatever the rounding.
    return float(np.median(np.concatenate(ratios))) * (1 - 1e-9)


def modified_blocks(
    dim: int, thickness: float, ridge: Ridge, tolerance: float, patch: Patch, out: Floats
) -> None:
    """Zhang and Wang's several weight vectors, one for each nearly null direction of a patch.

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
    u = (1 - alpha) * table_weights(patch.points, patch.centres, neighbors, ridge)
    totals = v + s * u
    left = np.concatenate([-kept, v[:, None], u[:, None]], axis=1)
    right = np.concatenate([kept, u[:, None], totals[:, None]], axis=1)
    out[:, 1:, 1:] = left.mT @ right
    np.einsum("pii->pi", out)[:, 1:] += 1
    out[:, 0, 0], out[:, 0, 1:], out[:, 1:, 0] = s[:, 0], -totals, -totals
