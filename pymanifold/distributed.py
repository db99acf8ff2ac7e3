"""Neighbours and LLE weights for a Dask array of points that no worker holds whole.

The points are dealt into spatial blocks. Each block asks the blocks that its balls reach for the
points it needs, its halo, and then runs the same search as one machine would.
"""

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import dask
import dask.array as da
import numpy as np
from scipy.sparse import csr_array, vstack

from ._base.arrays import spread_sample
from ._base.validation import MOST_POINTS, as_count, as_points, storage_precision
from ._types import Floats, Ints
from .neighbors.index import NeighborIndex
from .neighbors.pattern import Pattern, refuse_isolated
from .neighbors.search import as_neighbor_count
from .weights.barycentric import (
    Ridge,
    checked_reach,
    median_radius,
    scaled_regularizer,
    solve_weights,
)

__all__ = ["knn", "lle_weights"]

_MOST_BLOCKS = 128  # the graph has a task for each pair of blocks
_SAMPLES_PER_BLOCK = 256


class _Rows(NamedTuple):
    """Some rows of the whole, by ascending index, so that ties break as they do on one machine."""

    ids: Ints
    values: Any

    def take(self, chosen: Any) -> _Rows:
        return _Rows(self.ids[chosen], self.values[chosen])


class _Reach(NamedTuple):
    """Either k neighbours or a ball."""

    k: int | None
    eps: float


def _join(*parts: _Rows) -> _Rows:
    ids, values = np.concatenate([part.ids for part in parts]), [part.values for part in parts]
    joined = np.concatenate(values) if isinstance(values[0], np.ndarray) else vstack(values, "csr")
    return _Rows(ids, joined).take(np.argsort(ids))


def _boxes(sample: Floats, count: int, box: Floats) -> list[Floats]:
    """Half-open boxes (low, high) that tile `box` and hold about equal shares of the sample."""
    if count == 1 or len(sample) < 2:
        return [box]
    axis = np.subtract(*np.quantile(sample, [0.9, 0.1], axis=0)).argmax()
    cut = np.sort(sample[:, axis])[len(sample) * (count // 2) // count]
    below, above, left = box.copy(), box.copy(), sample[:, axis] < cut
    below[1, axis] = above[0, axis] = cut
    half = count // 2
    return _boxes(sample[left], half, below) + _boxes(sample[~left], count - half, above)


def _sample(chunk: Any, count: int) -> Floats:
    return spread_sample(as_points(chunk), count)


def _deal(chunk: Any, first: int, boxes: Floats) -> list[_Rows]:
    rows = _Rows(np.arange(first, first + len(chunk)), as_points(chunk))
    return [
        rows.take(((rows.values >= low) & (rows.values < high)).all(axis=1)) for low, high in boxes
    ]


def _requests(block: _Rows, own: int, boxes: Floats, reach: _Reach) -> list[Floats]:
    """For each box, this block's points whose neighbours may lie in it."""
    points = block.values
    radii = np.full(len(points), reach.eps if reach.k is None else np.inf)
    if reach.k is not None and len(points) > reach.k:
        radii = NeighborIndex(points).nearest(reach.k)[0][:, -1]
    radii = radii[:, None] * (1 + 1e-12)
    near_edge = ((points - radii <= boxes[own, 0]) | (points + radii >= boxes[own, 1])).any(axis=1)
    points, radii = points[near_edge], radii[near_edge]
    return [
        points[((points + radii >= low) & (points - radii <= high)).all(axis=1) & (other != own)]
        for other, (low, high) in enumerate(boxes)
    ]


def _halos(block: _Rows, reach: _Reach, *requests: Floats) -> list[_Rows]:
    index = NeighborIndex(block.values)

    def needed(queries: Floats) -> Ints:
        if not len(queries) or not len(index):
            return np.empty(0, np.int64)
        if reach.k is None:
            return index.within(reach.eps * (1 + 1e-6), queries)[0].indices
        return index.nearest(min(reach.k, len(index)), queries)[1]

    return [block.take(np.unique(needed(queries))) for queries in requests]


def _answer(
    solve: Callable[[_Rows, Ints], Any], empty: Any, edges: Ints, block: _Rows, *halos: _Rows
) -> list[_Rows]:
    """Solve for the block's points, and deal the results back to the chunks they came from."""
    known = _join(block, *halos)
    found = _Rows(
        block.ids, solve(known, np.searchsorted(known.ids, block.ids)) if len(block.ids) else empty
    )
    cuts = np.searchsorted(block.ids, edges)
    return [found.take(slice(start, stop)) for start, stop in pairwise(cuts)]


def _gather(*parts: _Rows) -> Any:
    return _join(*parts).values


def _as_chunks(X: Any) -> Any:
    if not isinstance(X, da.Array) or X.ndim != 2:
        raise ValueError("X must be a 2-D Dask array, with one point in each row")
    if np.isnan(X.shape).any():
        raise ValueError("X has chunks of unknown size: call X.compute_chunk_sizes() first")
    as_count(X.shape[0], "the number of rows of X", 1, MOST_POINTS)
    return X.rechunk({0: tuple(size for size in X.chunks[0] if size), 1: -1})


def _by_blocks(X: Any, reach: _Reach, solve: Callable[[_Rows, Ints], Any], empty: Any) -> Any:
    """A Dask array of `solve(known points, the rows of them to answer for)`, in X's order."""
    chunks, edges = X.to_delayed()[:, 0], np.cumsum([0, *X.chunks[0]])
    count = min(len(chunks), _MOST_BLOCKS)
    shares = [1 + size * count * _SAMPLES_PER_BLOCK // len(X) for size in X.chunks[0]]
    sample = np.concatenate(dask.compute(*map(dask.delayed(_sample), chunks, shares)))
    boxes = np.array(_boxes(sample, count, np.array([[-np.inf], [np.inf]]).repeat(X.shape[1], 1)))
    blocks = range(len(boxes))

    def task(function: Callable[..., Any], *fixed: Any) -> Any:
        return dask.delayed(partial(function, *fixed))

    dealt = [
        task(_deal)(chunk, int(first), boxes) for chunk, first in zip(chunks, edges, strict=False)
    ]
    held = [task(_join)(*(parts[b] for parts in dealt)) for b in blocks]
    asked = [task(_requests)(held[b], b, boxes, reach) for b in blocks]
    halos = [task(_halos)(held[b], reach, *(parts[b] for parts in asked)) for b in blocks]
    answers = [
        task(_answer, solve, empty, edges)(held[b], *(parts[b] for parts in halos)) for b in blocks
    ]
    return da.concatenate(
        [
            da.from_delayed(
                task(_gather)(*(parts[c] for parts in answers)),
                (size, empty.shape[1]),
                meta=empty[:0, :0],
            )
            for c, size in enumerate(X.chunks[0])
        ]
    )


def _nearest(k: int, known: _Rows, rows: Ints) -> Floats:
    distances, indices = NeighborIndex(known.values).nearest(k)
    return np.hstack([distances[rows], known.ids[indices[rows]]])  # indices are exact as floats


def knn(X: Any, k: int) -> tuple[Any, Any]:
    """`pymanifold.knn(X, k)` for a Dask array, as two lazy arrays with X's row chunks.

    X is read once at the call, to place the blocks.
    """
    X = _as_chunks(X)
    k = as_neighbor_count(k, "k", len(X))
    both = _by_blocks(X, _Reach(k, 0.0), partial(_nearest, k), np.empty((0, 2 * k)))
    return both[:, :k], both[:, k:].astype(np.int64)


def _weights(
    n: int, dim: int, c: float | None, precision: float, reach: _Reach, known: _Rows, rows: Ints
) -> Any:
    index = NeighborIndex(known.values, precision)
    if reach.k is None:
        whole = index.within(reach.eps)[0]
    else:
        whole = Pattern.of_neighbors(index.nearest(reach.k)[1], diagonal=False)
    pattern = Pattern.of_matrix(whole.to_csr(np.ones(len(whole.indices), bool))[rows])
    refuse_isolated(pattern.counts == 0, reach.eps, known.ids[rows])
    ridge = Ridge(scaled_regularizer(c, n, reach.eps, dim, index.scale))
    weights = solve_weights(index.scaled, index.scaled[rows], pattern, ridge)
    return Pattern(pattern.indptr, known.ids[pattern.indices].astype(np.int32)).to_csr(weights, n)


def lle_weights(
    X: Any,
    eps: float | None = None,
    n_neighbors: int | None = None,
    dim: int | None = None,
    c: float | None = None,
) -> Any:
    """`pymanifold.lle_weights` for a Dask array, as a lazy array whose blocks are CSR rows of W.

    With `n_neighbors` and neither `eps` nor `c`, the search runs once at the call, and one distance
    for each point comes to the client to give their median.
    """
    X = _as_chunks(X)
    n, (eps, k, dim) = len(X), checked_reach(X.shape, eps, n_neighbors, dim)
    if k is not None and eps is None and c is None:
        eps = median_radius(knn(X, k)[0][:, -1].compute())
    reach = _Reach(k, eps or 1.0)  # with k and c, eps has no use
    return _by_blocks(
        X, reach, partial(_weights, n, dim, c, storage_precision(X), reach), csr_array((0, n))
    )
