"""Exact search among dense points, and the choice of structure for it."""

import math
from functools import cached_property, partial

import numpy as np

from .._base.arrays import row_norms, spread_sample
from .._base.memory import fits, require_memory
from .._base.validation import EPSILON, finite_magnitude, magnitude, safe_scale
from .._kernels import kernels
from .._kernels.candidates import without_self
from .._kernels.protocol import (
    TRIAL_QUERIES,
    BallSearcher,
    BruteForceSearcher,
    GridSearcher,
    TreeSearcher,
)
from .._kernels.threads import map_chunks, serial_blas
from .._types import Floats, Ints
from .pattern import Pattern
from .ties import SAMPLED_BALLS, are_blurred, open_radii

_MOST_TREE_AXES = 16  # kMostColumns of the compiled tree
_POINTS_PER_CELL = {1: 4.0, 2: 3.0, 3: 4.0}
_FEW_POINTS = 600  # up to here, weighing the structures costs more than a wrong choice
_LEAST_FOR_GRID = 2500  # with fewer points, choosing the cells costs more than they save


def refuse_overflow(queries: Floats, scale: float) -> None:
    if magnitude(queries) > 2.0**480 / scale:
        raise ValueError("the queries are too large beside the points: distances would overflow")


def neighbor_table(rows: int, k: int, working_bytes: int = 16) -> tuple[Floats, Ints]:
    """Room for distances and indices, if the search can have `working_bytes` for each."""
    if not fits(needed := working_bytes * rows * k):
        require_memory(needed, f"{k:,} neighbours of {rows:,} points", "ask for fewer")
    return np.empty((rows, k)), np.empty((rows, k), np.int64)


def require_pairs(pairs: float, eps: float) -> None:
    if not fits(needed := (12 if pairs < 2**31 else 20) * pairs):
        what = f"eps = {eps:g} makes about {pairs:,.0f} pairs of neighbours, which"
        require_memory(needed, what, "choose a smaller eps")


def _even_grid(points: Floats, least_cell: float) -> GridSearcher | None:
    """A grid on the points, or None if they are too clustered for one."""
    n, dimension = points.shape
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
    shape = (extents / width).astype(np.int64) + 1
    grid = kernels().Grid(points, origin, width, shape)
    even = _POINTS_PER_CELL[dimension] * min(width / cell, n) ** dimension + 1
    return grid if grid.crowding() < 3 * even else None


class _Guide:
    """A tree on the leading principal components, for wide points near a small subspace."""

    def __init__(self, points: Floats, centre: Floats, basis: Floats) -> None:
        self._points, self._centre, self._basis = points, centre, basis
        projected, self._radius = self._project(points)
        self._tree = kernels().Tree(projected, True)

    @classmethod
    @serial_blas()
    def of(cls, points: Floats) -> _Guide | None:
        sample = spread_sample(points, 96)
        centre = sample.mean(axis=0)
        sample = sample - centre
        variances, vectors = np.linalg.eigh(sample @ sample.T)
        leading = variances[::-1][:_MOST_TREE_AXES]
        if not leading.sum() > 0.7 * variances.sum():
            return None
        count = int((leading > 2e-3 * leading[0]).sum())
        basis = np.linalg.qr(sample.T @ vectors[:, -count:])[0]
        return cls(points, centre, basis * (1 - 1e-12))  # so that it never lengthens

    @serial_blas()
    def _project(self, rows: Floats) -> tuple[Floats, float]:
        projected = np.empty((len(rows), self._basis.shape[1]))

        def fill(part: slice) -> float:
            centred = rows[part] - self._centre
            np.matmul(centred, self._basis, out=projected[part])
            return float(row_norms(centred).max())

        return projected, max(map_chunks(fill, len(rows), 2**17 // rows.shape[1]))

    def nearest(self, queries: Floats | None, distances: Floats, indices: Ints) -> int:
        projected, radius = (None, 0.0) if queries is None else self._project(queries)
        slack = 8 * EPSILON * self._points.shape[1] * max(radius, self._radius)
        return self._tree.nearest_in_full(
            projected, self._points, queries, slack, distances, indices
        )


class NeighborIndex:
    """Builds each structure when a query first calls for it, and keeps it.

    `precision` is the relative rounding of the type that the coordinates came in.
    """

    def __init__(self, points: Floats, precision: float = EPSILON) -> None:
        self.points, self.precision = points, precision
        self._largest = finite_magnitude(points, "X")
        self.scale = safe_scale(self._largest)
        self.scaled = points if self.scale == 1 else points * self.scale
        self._suits_a_grid = points.shape[1] <= 3 and len(points) >= _LEAST_FOR_GRID
        self._reads: dict[int, float] = {}
        self._spent = 0.0  # what all searches would have cost the screen, which is quick to build

    def __len__(self) -> int:
        return len(self.points)

    def in_scale(self, queries: Floats) -> Floats:
        refuse_overflow(queries, self.scale)
        return queries if self.scale == 1 else queries * self.scale

    @cached_property
    def _grid(self) -> GridSearcher | None:
        if len(self) > 16_000 and _even_grid(spread_sample(self.scaled, 2048), 0.0) is None:
            return None
        return _even_grid(self.scaled, 0.0)

    @cached_property
    def _tree(self) -> TreeSearcher:
        return kernels().Tree(self.scaled, False)

    @cached_property
    def _pruning(self) -> TreeSearcher | _Guide | None:
        return self._tree if self.points.shape[1] <= _MOST_TREE_AXES else _Guide.of(self.scaled)

    def _new_screen(self, largest: float) -> BruteForceSearcher:
        centre = np.sort(spread_sample(self.scaled, min(63, 15 + len(self) // 128)), axis=0)
        scale = math.ldexp(1.0, 20 - math.frexp(largest)[1])
        return kernels().BruteForce(self.scaled, centre[len(centre) // 2], scale)

    @cached_property
    def _usual_screen(self) -> BruteForceSearcher:
        return self._new_screen(self._largest * self.scale)

    def _screen(self, queries: Floats | None) -> BruteForceSearcher:
        largest = 0.0 if queries is None else magnitude(queries)
        overflows = largest > 1e6 * self._largest * self.scale
        return self._new_screen(largest) if overflows else self._usual_screen

    def _prunes(self, k: int, queries: Floats | None) -> bool:
        """Whether a grid or tree beats the screen, by rough cycles and a short trial.

        The screen serves until this and all earlier searches would have paid for a structure.
        """
        n, dimension = len(self), int(self.points.shape[1])
        if n <= _FEW_POINTS:
            return dimension <= _MOST_TREE_AXES
        asked = self.scaled if queries is None else queries
        # For one query, as fitted to timings of several hundred shapes.
        screen = n * (dimension + 22) / (104 if queries is None else 52) + 1900
        screen += k * (57 * math.log(n / k + 1) + 0.5 * dimension)
        tree = k * (40 + 0.4 * dimension)  # and what it reads
        if dimension <= _MOST_TREE_AXES:
            setup = n * (10 if dimension <= 3 else 40 * dimension * (1 if dimension <= 5 else 1.7))
        else:
            setup = 6e6 + 1260 * n + (16_000 + 2 * n) * dimension
        self._spent += max(screen - tree - 0.6 * k * dimension, 0) * len(asked)
        if self._spent < setup or dimension <= 5:
            return self._spent >= setup
        if self._pruning is None:
            return False
        if k not in self._reads:
            trial = spread_sample(asked, TRIAL_QUERIES)
            outputs = neighbor_table(len(trial), k)
            self._reads[k] = (self._pruning.nearest(trial, *outputs) or 0) / len(trial)
        # Tight clusters of wide points blur the screen, so a close call goes to the tree.
        return tree + (0.3 if dimension <= 50 else 0.22) * self._reads[k] < screen

    def nearest(self, k: int, queries: Floats | None = None) -> tuple[Floats, Ints]:
        rows = len(self if queries is None else queries)
        distances, indices = neighbor_table(rows, k, 16 if self.points.shape[1] <= 5 else 40)
        asked = None if queries is None else self.in_scale(queries)
        prunes = self._prunes(k, asked)
        # Choosing the cells has a fixed cost, which a few queries among few points do not repay.
        repays = len(self) + 8 * rows >= 1.8 * _LEAST_FOR_GRID
        grid = self._grid if prunes and repays and self._suits_a_grid else None
        searcher = grid or (prunes and self._pruning) or self._screen(asked)
        searcher.nearest(asked, distances, indices)
        # A grid gives up on queries that are far from its points.
        if grid and len(left := np.flatnonzero(indices[:, 0] < 0)):
            found = neighbor_table(len(left), k + (asked is None))
            self._tree.nearest((self.scaled if asked is None else asked)[left], *found)
            distances[left], indices[left] = without_self(*found, left) if asked is None else found
        if self.scale != 1:
            distances /= self.scale
        return distances, indices

    def _ball_searcher(self, eps: float, queries: Floats | None) -> BallSearcher:
        dimension = self.points.shape[1]
        if self._suits_a_grid:
            return _even_grid(self.scaled, eps / dimension) or self._tree
        # What prunes a search for a few neighbours prunes the usual balls too.
        narrow = dimension <= (5 if len(self) <= _FEW_POINTS else _MOST_TREE_AXES)
        if narrow and self._prunes(min(8, len(self)), queries):
            return self._tree
        return self._screen(queries).for_balls()

    def has_blurred_ties(self, eps: float) -> bool:
        if self.precision <= EPSILON:
            return False
        sample, eps = spread_sample(self.scaled, SAMPLED_BALLS), eps * self.scale
        count = partial(_count, self._ball_searcher(eps, sample), sample, keep_self=True)
        return are_blurred(eps, row_norms(sample), self.precision, count)

    def within(
        self,
        eps: float,
        queries: Floats | None = None,
        *,
        keep_self: bool = False,
        measure: bool = False,
    ) -> tuple[Pattern, Floats | None]:
        """The open balls of radius eps and, if asked to `measure`, the distances in them."""
        asked = None if queries is None else self.in_scale(queries)
        centres = self.scaled if asked is None else asked
        reach = min(eps * self.scale, 2.0**500)
        searcher = self._ball_searcher(reach, asked)
        precision = self.precision if self.has_blurred_ties(eps) else EPSILON
        radii = open_radii(reach, row_norms(centres), precision)
        if not fits(12.0 * len(self) * len(centres)):
            # Even counting the pairs can take minutes, so a sample goes first.
            sample = spread_sample(centres, 64)
            sizes = _count(searcher, sample, np.full(len(sample), reach), True)
            require_pairs(sizes.mean() * len(centres) / 2, eps)
        counts = _count(searcher, asked, radii, keep_self)
        require_pairs(int(counts.sum()), eps)
        pattern = Pattern.of_counts(counts)
        distances = np.empty(len(pattern.indices)) if measure else None
        searcher.balls(asked, radii, keep_self, *pattern, distances)
        if distances is not None and self.scale != 1:
            distances /= self.scale
        return pattern, distances


def _count(searcher: BallSearcher, queries: Floats | None, radii: Floats, keep_self: bool) -> Ints:
    """A zero, then the size of each ball."""
    counts = np.zeros(len(radii) + 1, np.int64)
    searcher.balls(queries, radii, keep_self, counts, None, None)
    return counts
