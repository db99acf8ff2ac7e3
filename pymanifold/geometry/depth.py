"""How far each point of a cloud is from the boundary of its unknown manifold."""

from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from .._base.arrays import row_norms
from .._base.errors import plain_errors
from .._base.validation import as_positive
from .._kernels.threads import map_chunks
from .._types import Floats
from ..neighbors.pattern import Pattern, refuse_isolated
from .moments import cut_moments
from .pca import patch_components
from .sampling import Sample
from .scale import given_or_estimated_dimension


@cache
def _depth_table(dim: int) -> tuple[Floats, Floats]:
    """Mean offsets of a cut unit ball, and the depths that give them."""
    angles = np.linspace(np.pi / 2, 0, 2049)
    volume, first = cut_moments(dim, angles)
    return -first / volume, np.sin(angles)


def _mean_offsets(points: Floats, balls: Pattern, dim: int) -> Floats:
    """The length of each ball's mean offset, along the manifold."""
    centred = points - points[0]

    def sums(part: slice) -> Floats:
        starts = balls.indptr[part.start : part.stop + 1]
        rows = Pattern(starts - starts[0], balls.indices[starts[0] : starts[-1]])
        return np.asarray(rows.to_csr(np.ones(len(rows.indices)), len(points)) @ centred)

    totals = map_chunks(sums, len(points), 2**18 * len(points) // len(balls.indices))
    offsets = np.concatenate(totals) / balls.counts[:, None] - centred
    lengths = row_norms(offsets)
    # Curvature also moves the mean, but along the normal.
    for rows, members in balls.tables(2**21) if dim < points.shape[1] else ():
        axes = patch_components(points, members, min(dim, members.shape[1]), axes=True).axes
        lengths[rows] = row_norms(np.einsum("nmd,nd->nm", axes, offsets[rows]))
    return lengths


@plain_errors
def boundary_depth(X: ArrayLike, eps: float, dim: int | None = None) -> Floats:
    """Estimate each point's distance to the boundary, capped at eps.

    A boundary cuts off part of a point's ball, so the mean offset of its neighbours points inward,
    by an amount that gives the depth. This assumes a density that changes little across a ball.
    Random samples need several hundred points in a ball. Equal and near-equal rows count once.

    Parameters
    ----------
    X : array_like of shape (n, D)
        The points.
    eps : float
        The radius of the balls.
    dim : int, optional
        The dimension of the manifold. By default it is estimated from patches within the balls.

    Returns
    -------
    ndarray of shape (n,)
        The depths, between 0 and eps.

    Examples
    --------
    >>> import pymanifold as pm
    >>> pm.boundary_depth(pm.Interval().grid(1001), 0.1)[[0, 50, 500]].round(2)
    array([0.  , 0.05, 0.1 ])
    """
    sample, eps = Sample.read(X), as_positive(eps, "eps")
    space = sample.space
    dim = given_or_estimated_dimension(space, dim, eps)
    balls = space.within(eps, keep_self=True)
    refuse_isolated(balls.counts == 1, eps, sample.groups.kept)
    lengths = _mean_offsets(space.scaled, balls, dim) / (eps * space.scale)
    return np.asarray(eps * np.interp(lengths, *_depth_table(dim))[sample.groups.labels])
