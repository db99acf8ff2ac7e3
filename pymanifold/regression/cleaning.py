"""Training data as the local fits need it: distinct rows in one order, without gross errors."""

from typing import NamedTuple

import numpy as np

from .._runtime.threads import serial_blas
from .._types import Bools, Floats, Ints
from ..geometry.frames import patch_components
from ..neighbors.index import NeighborIndex, row_norms
from .charts import Family, Near, Samples, fit_locally

_WITNESSES = 10  # neighbours that judge a point
_LEAST_ROWS = 50
_GROSS = 6.0  # times the range of the witnesses' targets, less the two highest and two lowest
_MOST_DROPPED = 0.15  # more than this share is a feature of the data, not a set of errors


class Merged(NamedTuple):
    points: Floats
    targets: Floats
    weights: Floats
    labels: Ints  # the merged row of each given row


def merge_ties(points: Floats, targets: Floats, weights: Floats) -> Merged:
    """Sort the rows, and join equal ones. Their order, and which tie is whose neighbour, then
    cannot matter, and a weight of 2 is a row given twice."""
    order = np.argsort(points[:, 0])
    if np.diff(points[order, 0]).all():
        labels = np.empty_like(order)
        labels[order] = np.arange(len(order))
        return Merged(points[order], targets[order], weights[order], labels)
    order = np.lexsort((weights, *targets.T, *points.T[::-1]))
    points, targets, weights = points[order], targets[order], weights[order]
    fresh = np.append(True, (points[1:] != points[:-1]).any(axis=1))
    starts, labels = np.flatnonzero(fresh), np.empty_like(order)
    labels[order] = fresh.cumsum() - 1
    totals = np.add.reduceat(weights, starts)
    return Merged(
        points[starts],
        np.add.reduceat(targets * weights[:, None], starts) / totals[:, None],
        totals,
        labels,
    )


def _strays(index: NeighborIndex, suspect: Bools, dim: int, k: int) -> Bools:
    """The suspects that stand well off the sheet which the other points near them form."""
    rest = NeighborIndex(index.points[~suspect])
    near = Near.of(rest, index.points[suspect], min(len(rest) - 1, max(2 * _WITNESSES, 3 * dim, k)))
    variances, _, axes = patch_components(rest.scaled, near.members, dim + 1, axes=True)
    offsets = near.queries - rest.scaled[near.members].mean(axis=1)
    along = row_norms(np.einsum("qmd,qd->qm", axes[:, :dim], offsets)) ** 2
    across = row_norms(offsets) ** 2 - along
    thickness = variances[:, dim] * (index.points.shape[1] - dim)
    found = suspect.copy()
    found[suspect] = across > np.maximum.reduce([along, 36 * thickness, 0.25 * variances[:, 0]])
    return found


def _wrong_targets(samples: Samples, members: Ints) -> Bools:
    index, limits = samples.index, np.empty(samples.targets.shape)
    suspect = np.zeros(len(index), bool)
    for y, limit in zip(samples.targets.T, limits.T, strict=True):
        around = np.sort(y[members], axis=1)
        ranges = around[:, -3] - around[:, 2]
        typical = np.median(ranges)
        # Where most neighbourhoods are constant, the target is a label, and has no outliers.
        limit[:] = _GROSS * np.maximum(ranges, typical) if typical > 0 else np.inf
        suspect |= abs(y - around[:, _WITNESSES // 2]) > limit
    if not 0 < suspect.mean() <= _MOST_DROPPED:
        return np.zeros_like(suspect)
    # A point on an edge differs from its neighbours for a good reason, which a slope explains.
    rest = Samples(NeighborIndex(index.points[~suspect]), samples.targets[~suspect], None)
    near = Near.of(rest.index, index.points[suspect], 2 * _WITNESSES)
    expected = fit_locally(rest, near, Family("ambient"), np.array([0.03])).values[:, 0]
    suspect[suspect] = (abs(samples.targets[suspect] - expected) > limits[suspect]).any(axis=1)
    return suspect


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
    lonely = distances[:, 2] > 0.8 ** (1 / dim) * distances[:, -1][members[:, :4]].min(axis=1)
    if dim < min(index.points.shape[1], _WITNESSES) and 0 < lonely.mean() < 0.5:
        strays = _strays(index, lonely, dim, k)
        found |= strays & (strays.mean() <= _MOST_DROPPED)
    return found
