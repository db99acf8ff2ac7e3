"""Choosing among embeddings by how well they keep neighbours together."""

from collections.abc import Callable

import numpy as np

from .._base.arrays import spread_sample
from .._types import Floats
from ..neighbors.dense import DenseSpace
from ..neighbors.duplicates import Distinct
from ..neighbors.space import Space
from .settings import Settings
from .solve import Embedding

JUDGED_NEIGHBORS = 10  # fixed, so that scores of different settings compare
_UNFOLDED = 0.03  # a distortion that sheets reach when they are laid flat
_CLEARLY_BETTER = 0.02  # above the sampling noise of the distortion
_MOST_STRETCH = 1e3  # an axis that holds only rounding must not be stretched into noise


def distortion(distinct: Distinct[Space], coordinates: Floats) -> float:
    """The mean log of how much farther a point's neighbours in the embedding are than its own.

    An embedding has lost its aspect ratio, so its neighbourhoods are first made round.
    """
    own = spread_sample(np.arange(len(coordinates)), 200)
    k = min(JUDGED_NEIGHBORS, distinct.distances.shape[1])
    offsets = coordinates[distinct.neighbors[own, :k]] - coordinates[own, None]
    _, spreads, axes = np.linalg.svd(offsets.reshape(-1, coordinates.shape[1]), full_matrices=False)
    rounded = coordinates @ (axes.T / np.maximum(spreads, spreads[0] / _MOST_STRETCH + 1e-300))
    found = DenseSpace(rounded).nearest_of(k, own)[1]
    apart = distinct.space.distances(own.repeat(k), found.ravel()).reshape(-1, k)
    return float(np.log(apart.mean(axis=1) / distinct.distances[own, :k].mean(axis=1)).mean())


def best_embedding(
    distinct: Distinct[Space], candidates: list[Settings], embed: Callable[[Settings], Embedding]
) -> Embedding:
    """That of the first candidate to lay the data flat or, failing that, the least distorted."""
    best = embed(candidates[0])
    least = distortion(distinct, best.coordinates) if len(candidates) > 1 else 0.0
    for settings in candidates[1:]:
        if least < _UNFOLDED:
            break
        found = embed(settings)
        if (score := distortion(distinct, found.coordinates)) < least - _CLEARLY_BETTER:
            best, least = found, score
    return best
