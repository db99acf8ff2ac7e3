"""The cost matrix of the patch methods: a sum of small blocks, one for each neighbourhood."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from .._base.memory import require_memory
from .._base.progress import report
from .._kernels import kernels
from .._kernels.threads import serial_blas
from .._types import Floats, Ints, Sparse
from ..geometry.pca import patch_variances
from ..neighbors.pattern import Pattern
from ..neighbors.space import Coordinates, Fill, Space, Table
from ..weights.barycentric import Ridge, residual_matrix
from .blocks import hessian_blocks, ltsa_blocks, modified_blocks
from .graph import Graph
from .settings import Settings

_BATCH_ENTRIES = 2**22  # of blocks held at once
_THICK = 4  # times the typical thickness, at which an estimated patch counts half
_EVEN_WEIGHTS = Ridge(0.0, 0.1)  # so large that no two points can rest on each other alone
_HIGHER_ORDERS = 0.1  # what the stiffer Hessian cost charges for more than quadratic terms


def alignment_matrices(
    space: Space, graph: Graph, settings: Settings, ridge: Ridge, residual: Sparse
) -> Iterator[Sparse]:
    """The method's cost, and then stiffer ones, for when a few points can move almost for free.

    That happens where they share all their patches, and so set those patches' tangents.
    """
    dim, outlying = settings.dim, graph.outlying
    if settings.method == "ltsa":
        forms = [partial(ltsa_blocks, dim)]
    elif settings.method == "hessian":
        forms = [partial(hessian_blocks, dim, settings.hessian_tol, r) for r in (0, _HIGHER_ORDERS)]
    else:
        thickness = _typical_thickness(space, graph.pattern, dim)
        forms = [partial(modified_blocks, dim, thickness, ridge, settings.modified_tol)]
    if space.missing_share(graph.pattern):
        typical = _typical_thickness(space, graph.pattern, dim)
        forms = [partial(_discount_thick, blocks, dim, typical) for blocks in forms]
    # An outlying point's patch would take the way to it for a tangent. Its weights hold it instead.
    patches = (
        graph.pattern.where(~outlying[graph.pattern.rows]) if outlying.any() else graph.pattern
    )
    for blocks in forms:
        cost = _sum_over_patches(space, patches, blocks)
        yield _held(cost, residual[outlying]) if outlying.any() else cost
    yield _held(cost, residual_matrix(space, graph.pattern, _EVEN_WEIGHTS))


def _held(cost: Sparse, residual: Sparse) -> Sparse:
    """With standard LLE's cost for these rows of I - W."""
    return (cost + residual.T @ residual).tocsr()


def _discount_thick(
    fill_blocks: Fill, dim: int, typical: float, patch: Coordinates, out: Floats
) -> None:
    """A patch whose missing distances were estimated badly is unusually thick, and counts less."""
    fill_blocks(patch, out)
    out /= 1 + (_thickness(patch, dim) / (_THICK * typical + 1e-5))[:, None, None] ** 2


def _thickness(patch: Coordinates, dim: int) -> Floats:
    """The ratio of normal to tangent variance."""
    variances = patch_variances(patch.points, patch.members[:, 1:], centres=patch.centres)
    return np.asarray(variances[:, dim:].sum(axis=1) / variances[:, :dim].sum(axis=1))


def _fill_thickness(dim: int, patch: Coordinates, out: Floats) -> None:
    out[:] = _thickness(patch, dim)


def _batches(pattern: Pattern) -> Iterator[Table]:
    for rows, members in pattern.tables(_BATCH_ENTRIES, power=2):
        own = members == rows[:, None]
        yield rows, np.column_stack([rows, members[~own].reshape(len(rows), -1)])


def _sum_blocks(members: Ints, blocks: Floats, n: int) -> Sparse:
    counts = np.zeros(n + 1, np.int64)
    kernels().sum_blocks(members, blocks, counts, None, None)
    pattern = Pattern.of_counts(counts)
    values = np.empty(len(pattern.indices))
    kernels().sum_blocks(members, blocks, *pattern, values)
    return pattern.to_csr(values)


@serial_blas()
def _sum_over_patches(space: Space, pattern: Pattern, fill_blocks: Fill) -> Sparse:
    """The sum over all neighbourhoods. `fill_blocks` writes the blocks of a batch."""
    n, largest = len(space), float(pattern.counts.max())
    needed = 40 * largest**2 + 36 * min(n * float(n), 3.0 * len(pattern.indices))
    require_memory(needed, "aligning these neighbourhoods", "use fewer neighbours")
    sums: list[Sparse] = []
    done = 0
    for (_, members), blocks in space.fill_patches(fill_blocks, 2, space.rows, _batches(pattern)):
        sums.append(_sum_blocks(members, blocks, n))
        # Like is added to like, so that no entry is copied more than a few times.
        while len(sums) > 1 and sums[-2].nnz < 2 * sums[-1].nnz:
            sums.append(sums.pop() + sums.pop())
        report("patches", 0.1 + 0.2 * (done := done + len(members)) / n)
    return sum(sums[1:], sums[0])


@serial_blas()
def _typical_thickness(space: Space, pattern: Pattern, dim: int) -> float:
    """The median, which is modified LLE's eta."""
    found = space.fill_patches(partial(_fill_thickness, dim), 0, space.rows, _batches(pattern))
    ratios = [batch for _, batch in found]
    # The median patch itself must fall on one side, whatever the rounding.
    return float(np.median(np.concatenate(ratios))) * (1 - 1e-9)
