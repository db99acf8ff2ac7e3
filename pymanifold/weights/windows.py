"""Points on a line or a lattice, whose sums over balls need no list of neighbours."""

from abc import ABC, abstractmethod

import numpy as np

from .._base.arrays import EPSILON, row_norms, spread_sample
from .._kernels import kernels
from .._types import Bools, Floats, Ints
from ..neighbors.balls import open_radii

_MOST_SITES_PER_POINT = 8  # an emptier lattice is better served by a stored matrix
_LONGEST_LINE = 2048  # prefix sums along a longer one would cancel too many digits


class Windows(ABC):
    """Works on the points in its own `order`, with offsets measured in `units` along each axis."""

    order: Ints
    units: Floats
    block_width: int  # how many columns it multiplies fastest

    @abstractmethod
    def step(self, level: Floats, slope: Floats, x: Floats, out: Floats, *factors: float) -> None:
        """The product kernel, for weights level + slope . offset."""

    @abstractmethod
    def moments(self) -> tuple[Floats, Floats, Floats]:
        """The count of each point's neighbours, and the sums of their offsets h and of h h'."""

    @abstractmethod
    def subset(self, keep: Bools) -> Windows:
        """The same balls among fewer points. `keep` is in this object's order."""

    def _sums(self, columns: list[Floats], level: float, slope: float) -> Floats:
        n = len(self.order)
        x, out = np.zeros((n, 8 * -(-len(columns) // 8))), np.empty((n, 8 * -(-len(columns) // 8)))
        x[:, : len(columns)] = np.array(columns).T
        self.step(np.full(n, level), np.full((n, len(self.units)), slope), x, out, 1.0, 0.0, 0.0)
        return out


class Line(Windows):
    block_width = 32

    def __init__(self, positions: Floats, windows: Ints, order: Ints, eps: float) -> None:
        self._positions, self._windows, self.order, self._eps = positions, windows, order, eps
        self.units = np.ones(1)
        cells = np.floor((positions - positions[0]) / (1.001 * eps))
        self._groups = np.append(np.flatnonzero(np.diff(cells, prepend=-1)), len(cells))

    @classmethod
    def of(cls, x: Floats, eps: float) -> Line | None:
        order = np.argsort(x, kind="stable")
        positions = x[order]
        radii = open_radii(eps, abs(positions))
        low = np.searchsorted(positions, positions - radii, "left")
        high = np.searchsorted(positions, positions + radii, "right")
        # Adding a radius rounds differently from taking a distance, and the transpose needs
        # mutual neighbours. Where either shows, the stored matrix is used.
        everyone, padded = np.arange(len(x)), np.concatenate([[-np.inf], positions, [np.inf]])
        exact = (
            (np.maximum(positions - padded[low + 1], padded[high] - positions) <= radii).all()
            and (np.minimum(positions - padded[low], padded[high + 1] - positions) > radii).all()
            and (np.diff(high) >= 0).all()
            and np.array_equal(np.searchsorted(high, everyone, "right"), low)
        )
        return (
            cls(positions, np.stack([low, high], 1).astype(np.int32), order, eps) if exact else None
        )

    def step(self, level: Floats, slope: Floats, x: Floats, out: Floats, *factors: float) -> None:
        structure = self._positions, self._windows, self._groups
        kernels().line_product(*structure, level, slope, x, out, *factors)

    def moments(self) -> tuple[Floats, Floats, Floats]:
        # A ball lies within three groups. One of three sawtooth coordinates is therefore unbroken
        # across it, and small, so that nothing cancels.
        count = len(self._groups) - 1
        group = np.repeat(np.arange(count), np.diff(self._groups))
        origins = self._positions[self._groups[:-1]]
        teeth = [
            self._positions - origins[np.clip(group + (phase - group + 1) % 3 - 1, 0, count - 1)]
            for phase in range(3)
        ]
        sums = self._sums(
            [*(np.clip(t, -3 * self._eps, 3 * self._eps) for t in teeth), np.ones(len(group))],
            0.0,
            1.0,
        )
        first = sums[:, 3]
        second = sums[np.arange(len(group)), group % 3] - (self._positions - origins[group]) * first
        return np.diff(self._windows)[:, 0] - 1.0, first[:, None], second[:, None, None]

    def subset(self, keep: Bools) -> Line:
        windows = np.append(0, keep.cumsum())[self._windows[keep]].astype(np.int32)
        return Line(self._positions[keep], windows, self.order[keep], self._eps)


def _axis_sites(x: Floats, tolerance: float) -> tuple[Ints, float] | None:
    """Whole numbers j and a spacing with x = min(x) + j * spacing, if there are any."""
    levels = np.unique(x)
    gaps, span = np.diff(levels), levels[-1] - levels[0]
    if span <= tolerance:
        return None
    steps = np.rint(span / gaps[gaps > tolerance].min(initial=span))
    if steps > _MOST_SITES_PER_POINT * len(x):
        return None
    sites = np.rint((x - levels[0]) * (steps / span))
    if abs(levels[0] + sites * (span / steps) - x).max() > tolerance:
        return None
    return sites.astype(np.int64), float(span / steps)


class Lattice(Windows):
    block_width = 8

    def __init__(self, sites: Ints, shape: Ints, stencil: Ints, order: Ints, units: Floats) -> None:
        self._sites, self._shape, self._stencil = sites, shape, stencil
        self.order, self.units = order, units
        lines = np.ravel_multi_index(tuple(sites[:, :-1].T), tuple(shape[:-1]))
        self._line_starts = np.searchsorted(lines, np.arange(lines[-1] + 2))
        self._positions = sites[:, -1].astype(np.int32)

    @classmethod
    def of(cls, points: Floats, eps: float) -> Lattice | None:
        n, dimension = points.shape
        if np.diff(np.sort(spread_sample(points[:, 0], 4096))).all():
            return None  # no two share a line
        largest = float(row_norms(points).max())
        tolerance = 4 * EPSILON * largest
        axes = [_axis_sites(np.ascontiguousarray(x), tolerance) for x in points.T]
        found = [axis for axis in axes if axis is not None]
        if len(found) < dimension or tolerance > 1e-9 * eps:
            return None
        # Sums run along the last axis: the longest one that is not too long.
        found.sort(key=lambda axis: (last := axis[0].max()) * (1 if last < _LONGEST_LINE else -1))
        sites, units = np.stack([a[0] for a in found], 1), np.array([a[1] for a in found])
        extents = np.array([a[0].max() + 1 for a in found])
        if extents.prod(dtype=float) > _MOST_SITES_PER_POINT * n:
            return None

        reach = np.minimum(eps / units + 1, extents - 1).astype(np.int64)
        offsets = np.indices(tuple(2 * reach + 1)).reshape(dimension, -1).T - reach
        lengths = row_norms(offsets * units)
        radius = float(open_radii(eps, np.array(largest)))
        if (
            (lengths > radius - tolerance)
            & (lengths < eps * (1 - 1e-12) + tolerance)
            & (lengths < eps - tolerance / 2)
        ).any():
            return None  # rounding decides this distance differently from point to point
        half_lengths = (lengths <= radius).reshape(-1, 2 * reach[-1] + 1).sum(axis=1) // 2
        across = offsets[:: 2 * reach[-1] + 1, :-1]
        runs = row_norms(across * units[:-1]) <= radius
        # Empty sites after each line of lines keep a ball from wrapping into the next.
        shape = extents + np.concatenate([[0], reach[1:-1], [0]])
        strides = np.append(np.cumprod(shape[-2:0:-1])[::-1], 1)
        stencil = np.column_stack([across @ strides, half_lengths, across])[runs]

        keys = np.ravel_multi_index(tuple(sites.T), tuple(shape))
        order = np.argsort(keys, kind="stable")
        if not np.diff(keys[order]).all():
            return None
        return cls(sites[order], shape, np.ascontiguousarray(stencil), order, units)

    def step(self, level: Floats, slope: Floats, x: Floats, out: Floats, *factors: float) -> None:
        structure = self._line_starts, self._positions, int(self._shape[-1]), self._stencil
        kernels().lattice_product(*structure, level, slope, x, out, *factors)

    def moments(self) -> tuple[Floats, Floats, Floats]:
        # These are sums of whole numbers, and exact.
        x = (self._sites - self._shape // 2).astype(float)
        n, dimension = x.shape
        a, b = np.triu_indices(dimension)
        sums = self._sums([np.ones(n), *x.T, *(x[:, a] * x[:, b]).T], 1.0, 0.0)
        count, plain = sums[:, 0].copy(), sums[:, 1 : 1 + dimension]
        first, second = plain - count[:, None] * x, np.empty((n, dimension, dimension))
        for column, (i, j) in enumerate(zip(a, b, strict=True), 1 + dimension):
            second[:, i, j] = second[:, j, i] = (
                sums[:, column] - x[:, i] * plain[:, j] - x[:, j] * first[:, i]
            )
        return count, first, second

    def subset(self, keep: Bools) -> Lattice:
        return Lattice(self._sites[keep], self._shape, self._stencil, self.order[keep], self.units)


def find_windows(points: Floats, eps: float) -> Windows | None:
    if points.shape[1] == 1:
        return Line.of(points[:, 0], eps)
    return Lattice.of(points, eps) if 1 < points.shape[1] <= 4 else None
