"""How far each point of a cloud is from the boundary of its unknown manifold."""

from functools import cache
from typing import Any

import numpy as np

from .._base.arrays import row_norms
from .._base.validation import as_count, as_points, as_positive, storage_precision
from .._types import Floats
from ..neighbors.index import NeighborIndex
from ..neighbors.pattern import refuse_isolated
from .moments import cut_moments
from .pca import patch_components
from .scale import intrinsic_dimension


@cache
def _depth_table(dim: int) -> tuple[Floats, Floats]:
    """Mean offsets of a cut unit ball, and the depths that give them."""
    angles = np.linspace(np.pi / 2, 0, 2049)
    volume, first = cut_moments(dim, angles)
    return -first / volume, np.sin(angles)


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
    points, eps = as_points(X, scan=False), as_positive(eps, "eps")
    dim = as_count(intrinsic_dimension(points) if dim is None else dim, "dim", 1, points.shape[1])
    index = NeighborIndex(points, storage_precision(X))
    pattern = index.within(eps, keep_self=True)[0]
    refuse_isolated((counts := pattern.counts) == 1, eps)
    centred = index.scaled - index.scaled[0]
    offsets = pattern.times(None, centred) / counts[:, None] - centred
    lengths = row_norms(offsets)
    if dim < points.shape[1]:
        # Curvature also moves the mean, but along the normal.
        for rows, members in pattern.tables(2**21):
            count = min(dim, members.shape[1])
            axes = patch_components(index.scaled, members, count, axes=True).axes
            lengths[rows] = row_norms(np.einsum("nmd,nd->nm", axes, offsets[rows]))
    return eps * np.interp(lengths / (eps * index.scale), *_depth_table(dim))
