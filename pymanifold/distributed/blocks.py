"""Dealing a Dask array of points into spatial blocks, so that no worker holds it whole.

Each block asks the blocks that its balls reach for the points it needs, its halo, and then runs
the same search as one machine would.
"""

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import dask
import dask.array as da
import numpy as np
from scipy.sparse import vstack

from .._base.arrays import spread_sample
from .._base.validation import as_points
from .._types import Floats, Ints
from ..neighbors.dense import DenseSpace

_MOST_BLOCKS = 128  # the graph has a task for each pair of blocks
_SAMPLES_PER_BLOCK = 256


class Block(NamedTuple):
    """Some rows of the whole, by ascending index, so that ties break as they do on one machine."""

    ids: Ints
    values: Any

    def take(self, chosen: Any) -> Block:
        return Block(self.ids[chosen], self.values[chosen])


class Extent(NamedTuple):
    """Either k neighbours or a ball."""

    k: int | None
    eps: float


def _join(*parts: Block) -> Block:
    ids, values = np.concatenate([part.ids for part in parts]), [part.values for part in parts]
    joined = np.concatenate(values) if isinstance(values[0], np.ndarray) else vstack(values, "csr")
    return Block(ids, joined).take(np.argsort(ids))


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


def sample_rows(X: Any, count: int) -> Floats:
    """About this many rows, or all if there are fewer."""
    shares, chunks = [1 + size * count // len(X) for size in X.chunks[0]], X.to_delayed()[:, 0]
    return np.concatenate(dask.compute(*map(dask.delayed(_sample), chunks, shares, strict=True)))


def _deal(chunk: Any, first: int, boxes: Floats) -> list[Block]:
    rows = Block(np.arange(first, first + len(chunk)), as_points(chunk))
    return [
        rows.take(((rows.values >= low) & (rows.values < high)).all(axis=1)) for low, high in boxes
    ]


def _requests(block: Block, own: int, boxes: Floats, extent: Extent) -> list[Floats]:
    """For each box, this block's points whose neighbours may lie in it."""
    points = block.values
    radii = np.full(len(points), extent.eps if extent.k is None else np.inf)
    if extent.k is not None and len(points) > extent.k:
        radii = DenseSpace(points).nearest(extent.k)[0][:, -1]
    radii = radii[:, None] * (1 + 1e-12)
    near_edge = ((points - radii <= boxes[own, 0]) | (points + radii >= boxes[own, 1])).any(axis=1)
    points, radii = points[near_edge], radii[near_edge]
    return [
        points[((points + radii >= low) & (points - radii <= high)).all(axis=1) & (other != own)]
        for other, (low, high) in enumerate(boxes)
    ]


def _halos(block: Block, extent: Extent, *requests: Floats) -> list[Block]:
    space = DenseSpace(block.values) if len(block.ids) else None

    def needed(queries: Floats) -> Ints:
        if not len(queries) or space is None:
            return np.empty(0, np.int64)
        if extent.k is None:
            return space.within(extent.eps * (1 + 1e-6), queries).indices
        return space.nearest(min(extent.k, len(space)), queries)[1]

    return [block.take(np.unique(needed(queries))) for queries in requests]


def _answer(
    solve: Callable[[Block, Ints], Any], empty: Any, edges: Ints, block: Block, *halos: Block
) -> list[Block]:
    """Solve for the block's points, and deal the results back to the chunks they came from."""
    known = _join(block, *halos)
    found = Block(
        block.ids, solve(known, np.searchsorted(known.ids, block.ids)) if len(block.ids) else empty
    )
    cuts = np.searchsorted(block.ids, edges)
    return [found.take(slice(start, stop)) for start, stop in pairwise(cuts)]


def _gather(*parts: Block) -> Any:
    return _join(*parts).values


def by_blocks(X: Any, extent: Extent, solve: Callable[[Block, Ints], Any], empty: Any) -> Any:
    """A Dask array of `solve(known points, the rows of them to answer for)`, in X's order."""
    chunks, edges = X.to_delayed()[:, 0], np.cumsum([0, *X.chunks[0]])
    count = min(len(chunks), _MOST_BLOCKS)
    sample = sample_rows(X, count * _SAMPLES_PER_BLOCK)
    boxes = np.array(_boxes(sample, count, np.array([[-np.inf], [np.inf]]).repeat(X.shape[1], 1)))
    blocks = range(len(boxes))

    def task(function: Callable[..., Any], *fixed: Any) -> Any:
        return dask.delayed(partial(function, *fixed))

    dealt = [
        task(_deal)(chunk, int(first), boxes) for chunk, first in zip(chunks, edges, strict=False)
    ]
    held = [task(_join)(*(parts[b] for parts in dealt)) for b in blocks]
    asked = [task(_requests)(held[b], b, boxes, extent) for b in blocks]
    halos = [task(_halos)(held[b], extent, *(parts[b] for parts in asked)) for b in blocks]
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
