"""Choosing among embeddings by how well they keep neighbours together."""

from collections.abc import Callable, Iterator

import numpy as np

from .._base.arrays import spread_sample
from .._types import Floats
from ..neighbors.dense import DenseSpace
from ..neighbors.duplicates import Distinct
from ..neighbors.space import Space
from .graph import Graph
from .solve import Embedding

JUDGED_NEIGHBORS = 10  # fixed, so that scores of different settings compare
_UNFOLDED = 0.4  # a distortion that sheets reach when they are laid flat
_CLEARLY_BETTER = 0.08  # well above the sampling noise of the distortion


def distortion(distinct: Distinct[Space], coordinates: Floats) -> float:
    """The mean log of how much farther a point's neighbours in the embedding are than its own."""
    own = spread_sample(np.arange(len(coordinates)), 200)
    k = min(JUDGED_NEIGHBORS, distinct.distances.shape[1])
    found = DenseSpace(coordinates).nearest_of(k, own)[1]
    apart = distinct.space.distances(own.repeat(k), found.ravel()).reshape(-1, k)
    return float(np.log(apart.mean(axis=1) / distinct.distances[own, :k].mean(axis=1)).mean())


def best_embedding(
    distinct: Distinct[Space], graphs: Iterator[Graph], embed: Callable[[Graph], Embedding]
) -> Embedding:
    """That of the first graph to lay the data flat or, failing that, the least distorted."""
    best = embed(next(graphs))
    least = score = distortion(distinct, best.coordinates)
    while score >= _UNFOLDED and (graph := next(graphs, None)):
        found = embed(graph)
        if (score := distortion(distinct, found.coordinates)) < least - _CLEARLY_BETTER:
            best, least = found, score
    return best
