"""Search for open balls among coordinates. A distance that equals eps up to rounding is outside."""

from abc import abstractmethod
from collections.abc import Callable

import numpy as np

from .._base.arrays import EPSILON, spread_sample
from .._base.memory import fits, require_memory
from .._types import Floats, Ints, Rows
from .pattern import Pattern
from .space import Space

# (radii, indptr, indices, distances): fills closed balls or, with no indices, counts them.
type BallKernel = Callable[[Floats, Ints, Ints | None, Floats | None], None]

_SAMPLED_BALLS = 64
_MOST_ROUNDING = 0.05  # of eps. Coarser numbers keep no trace of a tie, and are taken as they are.


def open_radii(eps: float, norms: Floats, precision: float = EPSILON) -> Floats:
    """Radii of the closed balls that stand for open ones, about centres with these norms."""
    rounding = 2 * precision * (norms + eps)
    return np.asarray(eps * (1 - 1e-12) - rounding * (rounding < _MOST_ROUNDING * eps))


def require_pairs(pairs: float, eps: float) -> None:
    what = f"eps = {eps:g} makes about {pairs:,.0f} pairs of neighbours, which"
    require_memory((12 if pairs < 2**31 else 20) * pairs, what, "choose a smaller eps")


def _count(kernel: BallKernel, radii: Floats) -> Ints:
    """A zero, then the size of each ball."""
    counts = np.zeros(len(radii) + 1, np.int64)
    kernel(radii, counts, None, None)
    return counts


class CoordinateSpace(Space):
    precision: float  # the relative rounding of the type that the coordinates came in

    @abstractmethod
    def _ball_kernel(
        self, radius: float, queries: Rows | None, keep_self: bool
    ) -> tuple[BallKernel, Floats]:
        """For balls of about this scaled radius. Also the scaled norms of their centres."""

    def _sampled_kernel(self, radius: float, centres: Rows) -> tuple[BallKernel, Floats]:
        chosen = spread_sample(np.arange(centres.shape[0]), _SAMPLED_BALLS)
        return self._ball_kernel(radius, centres[chosen], True)

    def _scaled_radius(self, eps: float) -> float:
        return min(eps * self.scale, 2.0**500)  # its square must not overflow

    def mean_count(self, eps: float, centres: Rows | None = None) -> float:
        """The points in a ball, by a sample."""
        radius = self._scaled_radius(eps)
        kernel, norms = self._sampled_kernel(radius, self.rows if centres is None else centres)
        return float(_count(kernel, open_radii(radius, norms))[1:].mean())

    def has_rounded_ties(self, eps: float) -> bool:
        """Whether the points are a grid with ties at eps that was saved in float32 or less.

        Scattered points have no ties, and keep the answer of the same numbers in float64.
        """
        if self.precision <= EPSILON:
            return False
        radius = self._scaled_radius(eps)
        kernel, norms = self._sampled_kernel(radius, self.rows)
        width = radius - open_radii(radius, norms, self.precision)
        totals = [_count(kernel, radius + step * width).sum() for step in (-3, -1, 1, 3)]
        below, shell, above = np.diff(totals)
        return bool(shell > len(norms) / 4 + 2 * (below + above))

    def within(self, eps: float, queries: Rows | None = None, keep_self: bool = False) -> Pattern:
        return self.balls(eps, queries, keep_self, measure=False)[0]

    def balls(
        self, eps: float, queries: Rows | None, keep_self: bool = False, measure: bool = True
    ) -> tuple[Pattern, Floats]:
        """The open balls of radius eps and, if asked to `measure`, the distances in them."""
        count = len(self) if queries is None else queries.shape[0]
        if not fits(12.0 * len(self) * count):
            # Even counting the pairs can take minutes, so a sample goes first.
            require_pairs(self.mean_count(eps, queries) * count / 2, eps)
        precision = self.precision if self.has_rounded_ties(eps) else EPSILON
        radius = self._scaled_radius(eps)
        kernel, norms = self._ball_kernel(radius, queries, keep_self)
        radii = open_radii(radius, norms, precision)
        counts = _count(kernel, radii)
        require_pairs(int(counts.sum()), eps)
        pattern = Pattern.of_counts(counts)
        distances = np.empty(len(pattern.indices) * measure)
        kernel(radii, *pattern, distances if measure else None)
        if self.scale != 1:
            distances /= self.scale
        return pattern, distances
