"""From training rows to samples: equal rows are merged, and what their targets say is noted."""

from typing import NamedTuple

import numpy as np

from .._base.cloud import Groups, equal_rows
from .._types import Floats, Ints
from ..neighbors.dense import DenseSpace
from ..neighbors.duplicates import merge_duplicates
from .local import Samples

WITNESSES = 10  # the neighbours that are found for each sample
_REPLICATES = 5  # observations to a point, from which the means at the points are worth trusting
_FEW_LEVELS = 25  # so few points cannot show noise by their neighbours
_NEAR_COPY = 0.01  # of a column's spread: rows that differ by more differ in that feature


class Merged(NamedTuple):
    samples: Samples
    labels: Ints  # the sample of each given row
    variances: Floats | None  # if most points are replicated: those of their mean targets
    distances: Floats  # from each sample to its nearest others
    neighbors: Ints


def merge_rows(points: Floats, targets: Floats, weights: Floats) -> Merged:
    """The samples are sorted, so row order cannot matter. A weight of 2 is a row given twice."""
    groups, order = equal_rows(points, weights, *targets.T)
    space = DenseSpace(points.take(groups.kept, 0))
    near = merge_duplicates(space, WITNESSES)
    # With mixed units, rows that differ only in a small column are close, but may be no copies.
    compared = space.scaled, targets.take(groups.kept, 0)
    if near.space is space or any(_are_copies(near.groups, values) for values in compared):
        space, groups, table = near.space, groups.then(near.groups), near[2:]
    else:
        table = space.nearest(min(WITNESSES, len(space) - 1))
    # Sums run in the sorted order, so that they round alike too.
    labels, y, w = groups.labels[order], targets.take(order, 0), weights[order]
    totals = np.bincount(labels, w)
    single = len(totals) == len(labels)
    means = y if single else _group_means(labels, y, w)
    if len(near.space) < len(near.groups.labels) and space is near.space:
        space = DenseSpace(space.rows + _group_means(labels, points[order] - space.rows[labels], w))
    samples = Samples(space, means, totals / totals.mean() if np.ptp(totals) else None)
    variances = None if single else _variances_of_means(labels, y, w, means)
    return Merged(samples, groups.labels, variances, *table)


def _are_copies(groups: Groups, values: Floats) -> bool:
    """Whether each column varies far less within the groups than between them."""
    within = (values - values[groups.kept[groups.labels]]).std(axis=0)
    return bool((within <= _NEAR_COPY * values.std(axis=0)).all())


def _group_means(labels: Ints, values: Floats, weights: Floats) -> Floats:
    sums = np.zeros((labels.max() + 1, values.shape[1]))
    np.add.at(sums, labels, values * weights[:, None])
    return np.asarray(sums / np.bincount(labels, weights)[:, None])


def _variances_of_means(
    labels: Ints, targets: Floats, weights: Floats, means: Floats
) -> Floats | None:
    """A row that repeats both X and y, as after a join, is no second observation."""
    rows, points = len(labels), len(means)
    if rows < _REPLICATES * points:
        return None
    observed = len(equal_rows(np.c_[labels, targets])[0].kept)
    if observed < 1.25 * points:  # hardly any point has two different targets
        return np.zeros(means.shape) if observed == points <= _FEW_LEVELS else None
    if len(equal_rows(targets)[0].kept) < observed / 2:  # counts and labels repeat by chance
        observed = rows
    if observed < _REPLICATES * points:
        return None
    scatter = weights @ (targets - means[labels]) ** 2 / (observed - points)
    return np.asarray(scatter / np.bincount(labels, weights)[:, None])
