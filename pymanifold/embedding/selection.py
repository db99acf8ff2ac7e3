"""Choosing the neighbourhoods, and judging an embedding by how it keeps them."""

import math

import numpy as np

from .._base.arrays import spread_sample
from .._base.progress import report
from .._types import Floats, Ints
from ..neighbors.pattern import Pattern
from ..neighbors.spaces import DenseSpace, Space
from ..weights.barycentric import Ridge
from .graph import lone_points, sound_graph
from .solve import Embedding, Method, embed

JUDGED_NEIGHBORS = 10  # fixed, so that scores of different settings compare
_UNFOLDED = 0.4  # a distortion that sheets reach when they are laid flat
_CLEARLY_BETTER = 0.08  # well above the sampling noise of the distortion


def candidate_counts(n: int, method: Method) -> list[int]:
    """Larger neighbourhoods embed better until they join separate folds, so they come first."""
    largest = min(20, max(10, 0.36 * math.sqrt(n)))
    least = max(6, 2 * method.dim + 2, method.least_neighbors + 3)
    counts = {min(n - 1, max(least, round(share * largest))) for share in (1, 0.7, 0.5)}
    return sorted(counts, reverse=True)


def distortion(space: Space, distances: Floats, coordinates: Floats) -> float:
    """The mean log of how much farther a point's neighbours in the embedding are than its own."""
    own = spread_sample(np.arange(len(space)), 200)
    k = min(JUDGED_NEIGHBORS, distances.shape[1])
    found = DenseSpace(coordinates).nearest_of(k, own)[1]
    apart = space.separations(own.repeat(k), found.ravel()).reshape(-1, k)
    return float(np.log(apart.mean(axis=1) / distances[own, :k].mean(axis=1)).mean())


def embed_nearest(
    space: Space,
    distances: Floats,
    neighbors: Ints,
    counts: list[int],
    method: Method,
    ridge: Ridge,
) -> tuple[int, Embedding]:
    """The first count that lays the data flat or, failing that, the one that distorts least."""
    best: tuple[float, int, Embedding] | None = None
    for k in counts:
        report("graph", 0.05)
        graph = sound_graph(
            Pattern.of_neighbors(neighbors[:, :k], True), space, distances[:, k - 1]
        )
        if method.name != "standard":
            graph = graph._replace(lone=lone_points(neighbors[:, :k], distances[:, k - 1]))
        found = embed(space, graph, method, ridge)
        if len(counts) == 1:
            return k, found
        score = distortion(space, distances, found.coordinates)
        if best is None or score < best[0] - _CLEARLY_BETTER:
            best = score, k, found
        if score < _UNFOLDED:
            break
    assert best is not None
    return best[1:]


def embed_pattern(
    space: Space, pattern: Pattern, method: Method, ridge: Ridge, source: str
) -> Embedding:
    """With given neighbours, none of which is the point itself."""
    from scipy.sparse import eye_array

    if (sparse := pattern.counts < method.least_neighbors).any():
        raise ValueError(
            f"{source} leaves {sparse.sum():,} points with fewer than the {method.least_neighbors} "
            f"distinct neighbours that method={method.name!r} needs, the first being row "
            f"{sparse.argmax()}: use larger neighbourhoods"
        )
    links = pattern.to_csr(np.ones(len(pattern.indices))) + eye_array(len(space), format="csr")
    links.sort_indices()
    return embed(space, sound_graph(Pattern.of_matrix(links)), method, ridge)
