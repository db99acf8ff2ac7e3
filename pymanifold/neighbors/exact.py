"""Exact search among dense points: which structure answers which search.

Every structure gives the same answer, so these rules decide only the time.
"""

import math
from functools import cached_property

import numpy as np

from .._base.arrays import magnitude, spread_sample
from .._kernels import kernels
from .._kernels.candidates import without_self
from .._kernels.protocol import (
    TRIAL_QUERIES,
    BallSearcher,
    BruteForceSearcher,
    GridSearcher,
    Searcher,
    TreeSearcher,
)
from .._types import Floats, Ints
from .clusters import FarClusters
from .grid import even_grid
from .projected import MOST_TREE_AXES, ProjectedTree
from .space import neighbor_table

_GRID_AXES = 3
_ALWAYS_PRUNED_AXES = 5  # up to here a tree wins on any data
# A structure costs about as much to build as brute force does for this many queries.
_QUERIES_FOR_GRID, _QUERIES_FOR_TREE, _QUERIES_FOR_PROJECTION = 64, 256, 2000
_TREE_SLOWDOWN = 16  # brute force reads a coordinate this many times as fast as a tree
_PAIR_OVERHEAD = 22  # and spends on each pair as much as on this many more coordinates


def brute_force(points: Floats, largest: float) -> BruteForceSearcher:
    """For queries whose coordinates are up to about `largest`."""
    sample = np.sort(spread_sample(points, 31), axis=0)
    scale = math.ldexp(1.0, 20 - math.frexp(largest)[1])  # squares must fit float32
    return kernels().BruteForce(points, sample[len(sample) // 2], scale)


class ExactSearch:
    """Builds each structure when the queries so far would have paid for it, and keeps it."""

    def __init__(self, points: Floats, largest: float) -> None:
        self._points, self._largest, self._axes = points, largest, int(points.shape[1])
        self._asked = 0
        self._reads: dict[int, float] = {}  # a tree's, for one query with each k

    def nearest(self, k: int, queries: Floats | None) -> tuple[Floats, Ints]:
        asked = self._points if queries is None else queries
        self._asked += len(asked)
        working_bytes = 16 if self._axes <= _ALWAYS_PRUNED_AXES else 40
        distances, indices = neighbor_table(len(asked), k, working_bytes)
        partial = self._partial_searcher()
        (partial or self._complete_searcher(k, queries)).nearest(queries, distances, indices)
        if partial and len(left := np.flatnonzero(indices[:, 0] < 0)):
            found = neighbor_table(len(left), k + (queries is None))
            self._complete_searcher(k, asked[left]).nearest(asked[left], *found)
            distances[left], indices[left] = (
                without_self(*found, left) if queries is None else found
            )
        return distances, indices

    def for_balls(self, radius: float, queries: Floats | None) -> BallSearcher:
        self._asked += len(self._points if queries is None else queries)
        if self._axes <= _GRID_AXES and self._asked > _QUERIES_FOR_GRID:
            return even_grid(self._points, radius / self._axes) or self._tree
        if self._splits() and self._clusters and self._clusters.separates(radius, queries):
            return self._clusters.for_balls(radius, queries)
        # What prunes a search for a few neighbours prunes the usual balls too.
        if self._axes <= MOST_TREE_AXES and self._prunes(min(8, len(self._points)), queries):
            return self._tree
        return self._brute_force(queries).for_balls()

    def _partial_searcher(self) -> Searcher | None:
        """One that is fastest where it applies, and gives up on queries far from the points."""
        if self._axes <= _GRID_AXES and self._asked > _QUERIES_FOR_GRID:
            return self._grid
        return self._clusters if self._splits() else None

    def _complete_searcher(self, k: int, queries: Floats | None) -> Searcher:
        pruning = self._pruning if self._prunes(k, queries) else None
        return pruning or self._brute_force(queries)

    def _splits(self) -> bool:
        return self._axes > _ALWAYS_PRUNED_AXES and self._is_large()

    def _is_large(self) -> bool:
        """Whether there is enough work to repay a look for structure in many dimensions."""
        return min(self._asked, len(self._points)) > _QUERIES_FOR_PROJECTION

    def _prunes(self, k: int, queries: Floats | None) -> bool:
        narrow = self._axes <= MOST_TREE_AXES
        repaid = self._asked > _QUERIES_FOR_TREE if narrow else self._is_large()
        return repaid and self.tree_cost(k, queries) < 1

    def tree_cost(self, k: int, queries: Floats | None) -> float:
        """As a share of brute force's, by how much a short trial reads."""
        if self._axes <= _ALWAYS_PRUNED_AXES:
            return 0.0
        if self._pruning is None:
            return math.inf
        if k not in self._reads:
            trial = spread_sample(self._points if queries is None else queries, TRIAL_QUERIES)
            reads = self._pruning.nearest(trial, *neighbor_table(len(trial), k))
            self._reads[k] = (reads or 0) / len(trial)
        # Among the points themselves, brute force measures each pair once for both.
        pairs = len(self._points) / (2 if queries is None else 1)
        return _TREE_SLOWDOWN * self._reads[k] / (pairs * (self._axes + _PAIR_OVERHEAD))

    @cached_property
    def _grid(self) -> GridSearcher | None:
        return even_grid(self._points, 0.0)

    @cached_property
    def _tree(self) -> TreeSearcher:
        return kernels().Tree(self._points, False)

    @cached_property
    def _pruning(self) -> Searcher | None:
        return self._tree if self._axes <= MOST_TREE_AXES else ProjectedTree.of(self._points)

    @cached_property
    def _clusters(self) -> FarClusters | None:
        return FarClusters.of(self._points, lambda rows: ExactSearch(rows, self._largest))

    @cached_property
    def _usual_brute_force(self) -> BruteForceSearcher:
        return brute_force(self._points, self._largest)

    def _brute_force(self, queries: Floats | None) -> BruteForceSearcher:
        largest = 0.0 if queries is None else magnitude(queries)
        overflows = largest > 1e6 * self._largest
        return brute_force(self._points, largest) if overflows else self._usual_brute_force
