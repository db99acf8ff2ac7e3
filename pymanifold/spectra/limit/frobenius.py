"""Solutions of the radial equation as a Frobenius series and its analytic continuation.

One series does not reach across the layer to full accuracy: on the disc its edge is on the circle
of convergence. So a `Continuation` re-expands it over short segments, in arcsin(depth / eps)
within the layer and in the radius outside.

The method of Frobenius: Coddington and Levinson, Theory of Ordinary Differential Equations, 1955.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..._base.errors import ConvergenceError
from ..._kernels import kernels
from ..._types import Floats, Ints
from ...geometry.moments import degenerate_angle
from ..domains import RadialDomain
from .equation import RadialEquation, Terms
from .modes import separation, wavenumber

MOST_TERMS = 200
_TERMS = 80
_TOLERANCE = 1e-16
_MOST_SEGMENTS = 20_000


class Bounds(NamedTuple):
    """The largest lambda and L for which the segments must be short enough."""

    value: float
    separation: float


@dataclass(frozen=True)
class Segment:
    """The variable runs from `start` to `start + step`: an angle in a layer, else the radius."""

    side: int  # 0 in the interior
    start: float
    step: float
    table: Floats


# (lambda, orders, the first segment's table) -> the exponent, and the leading u and v
type Start = Callable[[Floats, Ints, Floats], tuple[Floats | float, Floats | float, Floats | float]]


def _taylor(
    sample: Callable[[Floats], tuple[Terms, Floats]],
    radius: float,
    points: int,
    terms: int,
    centre: bool = False,
) -> Floats | None:
    """The kernel's Taylor coefficients, or None if the equation is singular in or near the circle.

    `sample(t)` gives the equation and dr/dt. At a centre v is t u_r, and elsewhere u_r.
    Cauchy's integral by an FFT: Lyness and Moler, SIAM J. Numer. Anal. 4, 1967.
    """
    t = radius * np.exp(2j * np.pi * np.arange(points) / points)
    with np.errstate(all="ignore"):
        equation, jacobian = sample(t)
        weight = t * jacobian / equation.second
        rows = [t * jacobian, weight, weight * equation.angular, -weight * equation.first]
        if centre:
            rows = [rows[0] / t, rows[1] * t, rows[2] * t, rows[3] + 1]
        spectrum = np.fft.fft(rows) / points
    sizes = abs(spectrum)
    # The last entries are negative powers, or aliases of high ones. The drift may be all zero.
    if not (sizes[:, -8:].max(axis=1) <= 1e-13 * np.maximum(sizes.max(axis=1), [0, 0, 0, 1])).all():
        return None
    return np.ascontiguousarray(spectrum.real[:, :terms] / radius ** np.arange(terms))


def _segment(
    equation: RadialEquation, side: int, start: float, step: float, centre: bool
) -> Floats | None:
    def sample(t: Floats) -> tuple[Terms, Floats]:
        at = start + step * t
        if side == 0:
            return equation.interior_terms(at), np.full(len(t), step)
        return equation.layer_terms(side, at), -side * equation.eps * step * np.cos(at)

    return _taylor(sample, 2.0, 128, _TERMS, centre)


def _is_short(table: Floats, bounds: Bounds, singular: bool) -> bool:
    """Short enough to converge fast, and to hold at most one zero of any solution."""
    jacobian, weight = abs(table[:2]).sum(axis=1)
    angular, drift = abs(table[2:, 1:]).sum(axis=1)
    waves = jacobian * weight * bounds.value
    return bool(
        waves <= (1.2 if singular else 5)
        and jacobian * angular * bounds.separation <= 25
        and drift <= 6
    )


def _longest_step(domain: RadialDomain, start: float, bounds: Bounds, singular: bool) -> float:
    """About the longest step that a flat interior allows. It saves trying longer ones."""
    wave = (1.0 if singular else 2.1) / (1e-300 + float(wavenumber(domain.dim, bounds.value)))
    if singular or not domain.has_centre or domain.dim == 1:
        return wave
    return min(wave, (start - domain.inner) * min(0.35, 3.6 / (1 + bounds.separation) ** 0.5))


def subdivide(
    equation: RadialEquation, side: int, start: float, end: float, bounds: Bounds, singular: bool
) -> list[Segment]:
    """Segments from `start`, which may be a `singular` point, to `end`."""
    segments: list[Segment] = []
    step = end - start
    for _ in range(_MOST_SEGMENTS):
        if side == 0:
            step = min(step, _longest_step(equation.domain, start, bounds, singular))
        if start == end:
            return segments
        last = abs(step) >= abs(end - start)
        step = end - start if last else step
        table = _segment(equation, side, start, step, centre=singular and side == 0)
        if table is None or not _is_short(table, bounds, singular):
            step *= 0.6
            continue
        segments.append(Segment(side, start, step, table))
        start, step, singular = end if last else start + step, 1.35 * step, False
    raise ConvergenceError(
        f"the series cannot reach lambda = {bounds.value:g}: ask for less or, if the domain is "
        "large or has a tiny hole, rescale it, widen the hole or give a higher density"
    )


def layer_segments(
    equation: RadialEquation, side: int, bounds: Bounds, end: float = math.pi / 2
) -> list[Segment]:
    return subdivide(
        equation, side, degenerate_angle(equation.domain.dim), end, bounds, singular=True
    )


def layer_start(equation: RadialEquation, side: int, dirichlet: bool) -> Start:
    """u is 1, or |depth - degenerate depth|^(1 - zeta), to leading order."""
    zeta = equation.zeta(side)

    def start(values: Floats, orders: Ints, table: Floats) -> tuple[float, float, Floats | float]:
        if dirichlet:
            return -zeta, 0.0, (1 - zeta) * abs(table[0, 1]) ** (1 - zeta) / table[0, 1]
        coupling = values * table[1, 0] + separation(equation.domain.dim, orders) * table[2, 0]
        return 0.0, 1.0, coupling / zeta

    return start


def centre_start(values: Floats, orders: Ints, table: Floats) -> tuple[Floats, float, Floats]:
    return orders, 1.0, orders / table[0, 0]


class Continuation:
    """One solution for each pair of lambda and order, along consecutive segments."""

    def __init__(self, dim: int, segments: list[Segment], start: Start) -> None:
        self._dim, self.segments, self._start = dim, segments, start
        self._tables = np.array([segment.table for segment in segments])

    def _run(
        self, values: Floats, orders: Ints, keep_series: bool, tolerance: float = _TOLERANCE
    ) -> tuple[Floats, Floats, Floats]:
        problems = np.empty((len(values), 5))
        problems[:, 0], problems[:, 1] = values, separation(self._dim, orders)
        for column, given in enumerate(self._start(values, orders, self._tables[0]), 2):
            problems[:, column] = given
        ends = np.empty((len(values), len(self._tables), 3))
        unconverged = np.empty(len(values), np.uint8)
        series = np.empty((len(values) * keep_series, len(self._tables), 2, self._tables.shape[2]))
        kernels().frobenius_chain(
            self._tables, problems, tolerance, ends, series if keep_series else None, unconverged
        )
        if tolerance and unconverged.any():
            raise ConvergenceError(
                "a Frobenius series did not converge: the metric is nearly singular"
            )
        return ends, series, problems[:, 2]

    def ends(self, values: Floats, orders: Ints) -> Floats:
        """u and u_r after each segment, scaled to unit size, and the log of the scale."""
        return self._run(values, orders, keep_series=False)[0]

    def at(
        self,
        values: Floats,
        orders: Ints,
        places: Ints,
        t: Floats,
        log_unit: Floats | float = 0.0,
        component: int = 0,
    ) -> Floats:
        """u, or v for `component` 1, over exp(log_unit), at t in the segments `places`."""
        ends, series, exponents = self._run(values, orders, keep_series=True)
        logs = np.column_stack([np.zeros(len(values)), ends[:, :-1, 2]])
        logs -= np.reshape(log_unit, (-1, 1))
        result = np.empty((len(t), len(values)))
        for place in np.unique(places):
            chosen = np.flatnonzero(places == place)
            coefficients, power = series[:, place, component], exponents if place == 0 else 0.0
            if place == 0 and component == 0 and (exponents < 0).any():
                # The Dirichlet u has no term in t^-zeta.
                coefficients, power = coefficients[:, 1:], exponents + 1
            used = 1 + np.flatnonzero(coefficients.any(axis=0)).max(initial=0)
            powers = np.polynomial.polynomial.polyvander(t[chosen], used - 1)
            sums = powers @ (coefficients[:, :used].T * np.exp(logs[:, place]))
            with np.errstate(divide="ignore"):  # the Dirichlet slope is infinite at t = 0
                result[chosen] = sums * abs(t[chosen, None]) ** power if place == 0 else sums
        return result

    def locate(self, side: int, variable: Floats) -> tuple[Ints, Floats]:
        """The segment and position of each angle in a layer, or of each radius for `side` 0."""
        own = np.flatnonzero([segment.side == side for segment in self.segments])
        starts, steps = np.array([(self.segments[i].start, self.segments[i].step) for i in own]).T
        direction = np.sign(steps[0])
        found = np.searchsorted(starts[1:] * direction, variable * direction, "right")
        return own[found], (variable - starts[found]) / steps[found]


class TruncatedSeries(Continuation):
    """The paper's single series in the depth, cut after a fixed number of terms."""

    def __init__(self, equation: RadialEquation, side: int, dirichlet: bool, terms: int) -> None:
        s_star = equation.s_star

        def sample(t: Floats) -> tuple[Terms, Floats]:
            angles = np.arcsin(s_star + (1 - s_star) * t)
            jacobian = np.full(len(t), -side * equation.eps * (1 - s_star))
            return equation.layer_terms(side, angles), jacobian

        table = _taylor(sample, 0.95, 1024, max(2, terms + dirichlet))
        if table is None:
            raise ValueError("one series does not converge across this layer: leave terms unset")
        segment = Segment(side, s_star, 1 - s_star, table)
        super().__init__(equation.domain.dim, [segment], layer_start(equation, side, dirichlet))
        self._length = terms + dirichlet

    def _run(
        self, values: Floats, orders: Ints, keep_series: bool, tolerance: float = 0.0
    ) -> tuple[Floats, Floats, Floats]:
        ends, series, exponents = super()._run(values, orders, True, 0.0)
        # v must be the derivative of the u that is kept.
        series[:, :, 0, self._length :] = series[:, :, 1, self._length - 1 :] = 0
        ends[:, :, 2] = 0
        return ends, series, exponents

    def ends(self, values: Floats, orders: Ints) -> Floats:
        # The one segment may hold several zeros, so it is sampled along the way.
        series = self._run(values, orders, True)[1][:, 0]
        powers = np.linspace(0, 1, 17)[1:] ** np.arange(series.shape[2])[:, None]
        return np.asarray(series @ powers).mT

    def coefficients(self, values: Floats, orders: Ints) -> Floats:
        """Of u, in powers of t."""
        return self._run(values, orders, True)[1][:, 0, 0, : self._length]

    def locate(self, side: int, variable: Floats) -> tuple[Ints, Floats]:
        return super().locate(side, np.sin(variable))
