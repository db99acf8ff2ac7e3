"""The cells of a grid search, for evenly spread points in up to three dimensions."""

import math

import numpy as np

from .._base.arrays import spread_sample
from .._kernels import kernels
from .._kernels.protocol import GridSearcher
from .._types import Floats

_POINTS_PER_CELL = {1: 4.0, 2: 3.0, 3: 4.0}
_MOST_CROWDING = 3  # times that of even points. Beyond it a tree is faster.
_TRIAL_POINTS = 2048


def even_grid(points: Floats, least_cell: float) -> GridSearcher | None:
    """A grid on the points, or None if they are too clustered for one."""
    n, dimension = points.shape
    large = n > 8 * _TRIAL_POINTS and not least_cell
    if large and even_grid(spread_sample(points, _TRIAL_POINTS), 0.0) is None:
        return None
    # Points beyond the sample's box fall in the edge cells, so an outlier cannot stretch it.
    sample = spread_sample(points, 1024).T.copy()
    origin = sample.min(axis=1)
    extents = sample.max(axis=1) - origin
    if extents.max() < 1e-100:
        return None
    share = _POINTS_PER_CELL[dimension] / n
    # An axis thinner than a cell takes no share of the cells.
    logs = np.log(np.sort(extents[extents > 0])[::-1]).cumsum() + math.log(share)
    cell = math.exp((logs / np.arange(1, len(logs) + 1)).max())
    width = max(cell, least_cell)
    grid = kernels().Grid(points, origin, width, (extents / width).astype(np.int64) + 1)
    even = _POINTS_PER_CELL[dimension] * min(width / cell, n) ** dimension + 1
    return grid if grid.crowding() < _MOST_CROWDING * even else None
