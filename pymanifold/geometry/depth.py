"""How far each point of a cloud is from the boundary of its unknown manifold."""

from typing import Any

import numpy as np

from .._inputs import as_count, as_points, as_positive, storage_precision
from .._runtime.threads import map_chunks
from .._types import Floats
from ..neighbors.index import NeighborIndex, row_norms
from ..neighbors.pattern import Pattern, refuse_isolated
from .dimension import intrinsic_dimension
from .frames import patch_components
from .moments import cut_moments


def _mean_offsets(points: Floats, pattern: Pattern) -> Floats:
    centred, counts = points - points[0], pattern.counts

    def sums(part: slice) -> Floats:
        indptr = pattern.indptr[part.start : part.stop + 1]
        rows = Pattern(indptr - indptr[0], pattern.indices[indptr[0] : indptr[-1]])
        return np.asarray(rows.to_csr(np.ones(len(rows.indices)), len(points)) @ centred)

    rows_per_task = 2**19 * len(points) // len(pattern.indices)
    totals = np.concatenate(map_chunks(sums, len(points), rows_per_task))
    return np.asarray(totals / counts[:, None] - centred)


def boundary_depth(X: Any, eps: float, dim: int | None = None) -> Floats:
    """Estimate each point's distance to the boundary, capped at eps.

    A boundary cuts off part of a point's ball, so the mean offset of its neighbours points inward,
    by an amount that gives the depth. This assumes an even density. Random samples need several
    hundred points in a ball.

    Args:
        X: Points, of shape (n, D).
        eps: The radius of the balls.
        dim: The dimension of the manifold. By default `intrinsic_dimension(X)`.
    """
    points, eps = as_points(X), as_positive(eps, "eps")
    dim = as_count(intrinsic_dimension(points) if dim is None else dim, "dim", 1, points.shape[1])
    index = NeighborIndex(points, storage_precision(X))
    pattern = index.within(eps, keep_self=True)[0]
    refuse_isolated(pattern.counts == 1, eps)
    offsets = _mean_offsets(index.scaled, pattern)
    lengths = row_norms(offsets)
    if dim < points.shape[1]:
        # Curvature also moves the mean, but along the normal.
        for rows, members in pattern.tables(2**21):
            count = min(dim, members.shape[1])
            axes = patch_components(index.scaled, members, count, axes=True).axes
            lengths[rows] = row_norms(np.einsum("nmd,nd->nm", axes, offsets[rows]))
    angles = np.linspace(np.pi / 2, 0, 2049)
    volume, first = cut_moments(dim, angles)
    return eps * np.interp(lengths / (eps * index.scale), -first / volume, np.sin(angles))
