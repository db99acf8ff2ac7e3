"""Nearest neighbours whose ties survive a change of unit, offset or type.

Grids and rounded measurements are full of tied distances, which rounding would break differently
in each form of the data. Other data has none, and keeps its exact order.
"""

import numpy as np

from .._base.arrays import spread_sample
from .._types import Floats, Ints
from .space import Space

_TIE = 2e-5  # relative; float32 and large offsets move a distance by less


def _has_ties(distances: Floats) -> bool:
    """Whether far more distances are tied than chance leaves just outside a tie."""
    sample = spread_sample(distances, 1000)
    gaps, width = np.diff(sample), _TIE * sample[:, 1:]
    tied, close = ((gaps < share * width).sum() for share in (1, 3))
    return bool(tied >= 4 + 3 * (close - tied))


def nearest_up_to_rounding(space: Space, k: int, own: Ints | None = None) -> tuple[Floats, Ints]:
    """The k nearest of all points, or of `own`. Ties go to the lower index."""

    def search(count: int) -> tuple[Floats, Ints]:
        return space.nearest(count) if own is None else space.nearest_of(count, own)

    distances, neighbors = search(k)
    if not _has_ties(distances) or k == space.most_neighbors():
        return distances, neighbors
    for factor in (2, 6):  # until the search reaches past the last neighbour's ties
        distances, neighbors = search(min(factor * k + 2, space.most_neighbors()))
        levels = (np.diff(distances, prepend=0) > _TIE * distances).cumsum(axis=1)
        if (levels[:, k - 1] < levels[:, -1]).mean() > 0.999:
            break
    order = np.argsort(levels * len(space) + neighbors, axis=1)[:, :k]
    return distances[:, :k], np.take_along_axis(neighbors, order, 1)
