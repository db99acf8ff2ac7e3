"""Clusters that lie far apart, each searched by itself.

Brute force rounds points to 16 bits about one centre. Far from that centre the rounding hides
which neighbour is nearer, and every pair of a cluster would have to be measured in full.
"""

from collections.abc import Callable, Iterator
from typing import Protocol, Self

import numpy as np

from .._base.arrays import EPSILON, magnitude, median, row_norms, spread_sample
from .._kernels.protocol import BallSearcher
from .._types import Floats, Ints
from .pattern import Pattern

_FAR = 20  # times the distance between neighbours: nearer clusters lose little to the rounding
_GAP = 2  # times that distance: a narrower gap leaves too many queries undecided
_LEAST_CLUSTER = 200  # for fewer points, measuring every pair costs less than a search of their own


class _Search(Protocol):
    def nearest(self, k: int, queries: Floats | None) -> tuple[Floats, Ints]: ...
    def for_balls(self, radius: float, queries: Floats | None) -> BallSearcher: ...


class FarClusters:
    """Slabs across one direction, with empty gaps between them."""

    def __init__(
        self, points: Floats, direction: Floats, gaps: Floats, search: Callable[[Floats], _Search]
    ) -> None:
        self._points, self._direction, self._cuts = points, direction, gaps.mean(axis=1)
        # For each slab, where the points before it end and those after it begin.
        self._before, self._after = np.append(-np.inf, gaps[:, 0]), np.append(gaps[:, 1], np.inf)
        self._own = self._locate(points)
        self._members = [np.flatnonzero(self._own[0] == slab) for slab in range(len(gaps) + 1)]
        self._searches = [search(points.take(members, 0)) for members in self._members]

    @classmethod
    def of(cls, points: Floats, search: Callable[[Floats], _Search]) -> Self | None:
        sample = spread_sample(points, 1024)
        spacing = median(search(sample).nearest(min(2, len(sample)), sample[:16])[0][:, -1])
        lengths = row_norms(sample[:256] - sample[0])
        if not 0 < _FAR * spacing < lengths.max():
            return None
        direction = (sample[lengths.argmax()] - sample[0]) / lengths.max()
        heights = np.sort(np.vecdot(points, direction))
        ends = [0]
        for end in np.flatnonzero(np.diff(heights) > _GAP * spacing) + 1:
            if min(end - ends[-1], len(points) - end) >= _LEAST_CLUSTER:
                ends.append(int(end))
        gaps = heights[np.array(ends[1:], int)[:, None] + [-1, 0]]
        return cls(points, direction, gaps, search) if len(gaps) else None

    def _locate(self, queries: Floats) -> tuple[Ints, Floats]:
        """Each query's slab, and a lower bound on its distance to the points of any other."""
        heights = np.vecdot(queries, self._direction)
        slabs = np.asarray(np.searchsorted(self._cuts, heights))
        clearance = np.minimum(heights - self._before[slabs], self._after[slabs] - heights)
        largest = max(magnitude(queries), magnitude(self._points))
        return slabs, clearance - 8 * EPSILON * len(self._direction) ** 1.5 * largest

    def _shares(
        self, queries: Floats | None, slabs: Ints
    ) -> Iterator[tuple[_Search, Ints, Ints, Floats | None]]:
        """For each slab with queries: its search, its points, the queries' rows, the queries."""
        for slab, (search, members) in enumerate(zip(self._searches, self._members, strict=True)):
            if len(rows := np.flatnonzero(slabs == slab)):
                yield search, members, rows, None if queries is None else queries[rows]

    def nearest(self, queries: Floats | None, distances: Floats, indices: Ints) -> None:
        """Gives up, with a first index of -1, where another slab might hold a neighbour."""
        slabs, clearance = self._own if queries is None else self._locate(queries)
        distances[:, -1], k = np.inf, indices.shape[1]
        for search, members, rows, asked in self._shares(queries, slabs):
            if len(members) > k:
                distances[rows], found = search.nearest(k, asked)
                indices[rows] = members[found]
        indices[distances[:, -1] >= clearance, 0] = -1

    def separates(self, radius: float, queries: Floats | None) -> bool:
        clearance = (self._own if queries is None else self._locate(queries))[1]
        return bool(2 * radius < clearance.min())

    def for_balls(self, radius: float, queries: Floats | None) -> BallSearcher:
        slabs = (self._own if queries is None else self._locate(queries))[0]
        shares = [
            (search.for_balls(radius, asked), members, rows, asked)
            for search, members, rows, asked in self._shares(queries, slabs)
        ]
        return _Balls(shares)


class _Balls:
    def __init__(self, shares: list[tuple[BallSearcher, Ints, Ints, Floats | None]]) -> None:
        self._shares = shares

    def balls(
        self,
        queries: Floats | None,
        radii: Floats,
        keep_self: bool,
        indptr: Ints,
        indices: Ints | None,
        distances: Floats | None,
    ) -> None:
        for searcher, members, rows, asked in self._shares:
            counts = np.append(0, indptr[rows + 1] - indptr[rows])
            if indices is None:
                searcher.balls(asked, radii[rows], keep_self, counts, None, None)
                indptr[rows + 1] = counts[1:]
                continue
            found = Pattern.of_counts(counts)
            measured = None if distances is None else np.empty(len(found.indices))
            searcher.balls(asked, radii[rows], keep_self, *found, measured)
            places = np.arange(len(found.indices)) + (indptr[rows] - found.indptr[:-1])[found.rows]
            indices[places] = members[found.indices]
            if distances is not None:
                distances[places] = measured
