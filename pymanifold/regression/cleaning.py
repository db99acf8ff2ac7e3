"""Training data as the local fits need it: distinct rows in one order, without gross errors."""

from typing import NamedTuple

import numpy as np

from .._base.arrays import median, row_norms
from .._kernels.threads import serial_blas
from .._types import Bools, Floats, Ints
from ..geometry.local_fit import Form, Near, Samples, fit_locally
from ..geometry.pca import patch_components
from ..neighbors.index import NeighborIndex
from ..neighbors.pattern import Pattern

_WITNESSES = 10  # neighbours that judge a point
_LEAST_ROWS = 50
_GROSS = 6.0  # times the range of the witnesses' targets, less the two highest and two lowest
_REPLICATES = 5  # rows to a point, from which the means at the points are worth trusting
_MOST_DROPPED = 0.07  # more than this share is a feature of the data, not a set of errors


class Merged(NamedTuple):
    points: Floats
    targets: Floats
    weights: Floats
    labels: Ints  # the merged row of each given row
    scatter: Floats | None  # if most points are replicated: each target's variance at unit weight


def merge_ties(points: Floats, targets: Floats, weights: Floats) -> Merged:
    """Sort the rows, and join equal ones. Their order, and which tie is whose neighbour, then
    cannot matter, and a weight of 2 is a row given twice."""
    order, labels = np.argsort(points[:, 0]), np.empty(len(points), np.int64)
    if np.diff((ordered := points.take(order, 0))[:, 0]).all():
        labels[order] = np.arange(len(order))
        return Merged(ordered, targets.take(order, 0), weights[order], labels, None)
    order = np.lexsort((weights, *targets.T, *points.T[::-1]))
    points, targets, weights = points[order], targets[order], weights[order]
    fresh = np.append(True, (points[1:] != points[:-1]).any(axis=1))
    starts, labels[order] = np.flatnonzero(fresh), fresh.cumsum() - 1
    totals = np.add.reduceat(weights, starts)
    means = np.add.reduceat(targets * weights[:, None], starts) / totals[:, None]
    scatter = None
    if len(points) >= _REPLICATES * len(starts):
        scatter = weights @ (targets - means[labels[order]]) ** 2 / (len(points) - len(starts))
    return Merged(points[starts], means, totals, labels, scatter)


def _strays(index: NeighborIndex, suspect: Bools, dim: int, k: int) -> Bools:
    """The suspects that stand well off the sheet which the other points near them form."""
    size = max(2 * _WITNESSES, 3 * dim, k) + 1
    wider = min(len(index) - 1, round(size * (1 + 3 * suspect.mean())) + 6)
    near = Near.of(index, index.points.compress(suspect, 0), wider)
    trusted = ~suspect[near.members]
    trusted &= trusted.cumsum(axis=1) <= size
    counts = trusted.sum(axis=1)
    weights = trusted / np.maximum(counts, 1)[:, None]
    variances, _, axes = patch_components(
        index.scaled, near.members, dim + 1, weights=weights, axes=True
    )
    offsets = near.queries - Pattern.of_table(near.members).times(weights.ravel(), index.scaled)
    along = row_norms(np.einsum("qmd,qd->qm", axes[:, :dim], offsets)) ** 2
    across = row_norms(offsets) ** 2 - along
    thickness = variances[:, dim] * (index.points.shape[1] - dim)
    found = suspect.copy()
    found[suspect] = across > np.maximum.reduce([along, 36 * thickness, 0.25 * variances[:, 0]])
    found[suspect] &= counts > 2 * dim + 2
    return found


def _wrong_targets(samples: Samples, members: Ints) -> Bools:
    index, (middles, limits) = samples.index, np.empty((2, *samples.targets.shape))
    for y, middle, limit in zip(samples.targets.T, middles.T, limits.T, strict=True):
        around = y.take(members)
        around.sort(axis=1)
        middle[:], ranges = around[:, _WITNESSES // 2], around[:, -3] - around[:, 2]
        # Where most neighbourhoods are constant, the target is a label, and has no outliers.
        typical = median(ranges)
        limit[:] = _GROSS * np.maximum(ranges, typical) if typical > 0 else np.inf
    excess = (abs(samples.targets - middles) / limits).max(axis=1)
    suspect = excess > 0.5
    if not (excess > 1).any() or suspect.mean() > 2 * _MOST_DROPPED:
        return np.zeros(len(index), bool)
    # A point on an edge differs from its neighbours for a good reason, which a slope explains.
    rest = Samples(NeighborIndex(index.points[~suspect]), samples.targets[~suspect])
    near = Near.of(rest.index, index.points[suspect], 2 * _WITNESSES)
    expected = fit_locally(rest, near, Form("ambient"), [0.03]).values[:, 0]
    unexplained = (abs(samples.targets[suspect] - expected) / limits[suspect]).max(axis=1)
    excess[suspect] = np.minimum(excess[suspect], unexplained)
    # Errors stand apart. A long tail thins out gradually, and its values count towards the mean.
    for cut in 2.0 ** np.arange(10):
        gross = excess > cut
        if ((excess > cut / 2) & ~gross).sum() <= gross.sum() / 3 and gross.mean() <= _MOST_DROPPED:
            return np.asarray(gross)
        if cut == 1 and gross.mean() > _MOST_DROPPED:
            break
    return np.zeros(len(index), bool)


@serial_blas()
def find_outliers(samples: Samples, dim: int, k: int) -> Bools:
    """Points with a grossly wrong target, and lone points well off the manifold.

    Patches of k points must be large enough to show its dimension through any noise.
    """
    index = samples.index
    if len(index) < _LEAST_ROWS:
        return np.zeros(len(index), bool)
    distances, members = index.nearest(_WITNESSES)
    found = _wrong_targets(samples, members)
    # Only a few points of an even sample are this lonely, so few need the closer look.
    tightest = distances[:, -1].copy().take(members[:, :4].T).min(axis=0)
    lonely = distances[:, 2] > 0.8 ** (1 / dim) * tightest
    if dim < min(index.points.shape[1], _WITNESSES) and 0 < lonely.mean() < 0.5:
        strays = _strays(index, lonely, dim, k)
        found |= strays & (strays.mean() <= _MOST_DROPPED)
    return found
