"""Spreading an embedding out for the eye, by attraction along the weights and repulsion from all.

The forces are t-SNE's (van der Maaten and Hinton 2008), with the repulsion estimated from a sample
of the points. Stronger attraction moves the result towards UMAP's (Boehm, Berens and Kobak 2022).
"""

from typing import Any

import numpy as np

from .._base.arrays import places_of
from .._base.progress import report
from .._kernels import kernels
from .._kernels.threads import chunks
from .._types import Floats, Rows, Sparse
from ..neighbors.pattern import Pattern
from ..neighbors.space import Space

_PASSES = 300
_SAMPLES = 64  # the points that push each point in a pass
_EARLY, _LATE = 3.0, 1.2  # how many times attraction is exaggerated, at first and in the end
_MOMENTUM = 0.8
_START = 3.0  # half the width of the first layout, in units of the range of the forces


def _links(residual: Sparse) -> Sparse:
    """The positive weights, made symmetric, with rows that sum to 1 on average."""
    links = -residual
    links.data = np.maximum(links.data, 0)
    links = (links + links.T).tocsr()
    return links * (links.shape[0] / links.sum())


def _generator(seed: Any) -> np.random.Generator:
    try:
        return np.random.default_rng(0 if seed is None else seed)
    except (TypeError, ValueError) as error:
        raise ValueError(f"random_state must be a seed or a generator, but got {seed!r}") from error


def refine(coordinates: Floats, residual: Sparse, seed: Any) -> Floats:
    """From the embedding of the points whose I - W is `residual`."""
    n, rng = len(coordinates), _generator(seed)
    order = rng.permutation(n)  # a point is pushed by those at random offsets in this order
    links = _links(residual)[order][:, order]
    graph, masses = (*Pattern.of_matrix(links), links.data), np.maximum(links.sum(axis=1), 1)
    # Ranks open up the spikes in which the eigenvectors of real data hold most of the points.
    ranks = np.array([places_of(np.argsort(axis, kind="stable")) for axis in coordinates.T])
    positions = _START * np.ascontiguousarray(2 * ranks[:, order] / n - 1)
    pulls, pushes, velocity = np.zeros((3, *positions.shape))
    crowding = np.empty(n)
    for done in np.arange(_PASSES) / _PASSES:
        report("refining", 0.9 + 0.1 * done)
        offsets = rng.integers(1, n, _SAMPLES)
        kernels().layout_forces(*graph, positions, offsets, pulls, pushes, crowding)
        exaggeration = _LATE + (_EARLY - _LATE) * max(0, 1 - 2 * done)
        pushes *= 1 / (exaggeration * crowding.mean())
        pulls += pushes
        pulls *= min(1, 2 * (1 - done)) / masses
        velocity *= _MOMENTUM
        velocity += pulls
        positions += velocity
    refined = positions.T[places_of(order)]
    return np.asarray(refined - refined.mean(axis=0))


def place_refined(space: Space, queries: Rows, positions: Floats, k: int) -> Floats:
    """Where the attraction of each query's neighbours balances, nearest to most of them.

    Their plain mean could fall in the gap between two clusters. A query that equals a point gets
    that point's position.
    """
    placed = np.empty((queries.shape[0], positions.shape[1]))
    for part in chunks(len(placed), 2**22 // (k * k * positions.shape[1])):
        distances, found = space.nearest(k, queries[part])
        around, weights = positions[found], (distances[:, :1] / np.maximum(distances, 1e-300)) ** 4
        weights[:, 0] = 1
        support = np.matvec(_similarities(around[:, :, None] - around[:, None]), weights)
        here = around[np.arange(len(found)), support.argmax(axis=1)]
        for _ in range(5):
            pulls = weights * _similarities(around - here[:, None])
            here = np.vecmat(pulls, around) / pulls.sum(axis=1, keepdims=True)
        placed[part] = np.where(distances[:, :1] == 0, around[:, 0], here)
    return placed


def _similarities(offsets: Floats) -> Floats:
    return np.asarray(1 / (1 + np.vecdot(offsets, offsets)))
