"""Eigenvalues by two-sided shooting, counted by a Pruefer phase so that none is missed.

One solution comes from the centre or the inner boundary, and one from the outer. Their phases add
to (j + 1) pi exactly at the j-th eigenvalue of an order, and pass that level only once.

The Pruefer transformation: Pruefer, Math. Ann. 95, 1926.
Its use in shooting: Pryce, Numerical Solution of Sturm-Liouville Problems, 1993.
"""

from collections.abc import Callable

import numpy as np
lazy from scipy.optimize.elementwise import find_root

from ..._base.errors import ConvergenceError
from ..._types import Floats, Ints
from .equation import INNER, OUTER, RadialEquation
from .frobenius import (
    Bounds,
    Continuation,
    TruncatedSeries,
    centre_start,
    layer_segments,
    layer_start,
    subdivide,
)
from .modes import separation, wavenumber

type Ends = Callable[[Floats, Ints], Floats]  # as Continuation.ends


def shoot(
    equation: RadialEquation, dirichlet: bool, bounds: Bounds
) -> tuple[Continuation, Continuation]:
    """From below and from above, meeting at the edge of the outer layer."""
    dim, centre = equation.domain.dim, equation.domain.has_centre
    interior = subdivide(equation, 0, *equation.interior, bounds, singular=centre)
    above = Continuation(
        dim, layer_segments(equation, OUTER, bounds), layer_start(equation, OUTER, dirichlet)
    )
    if centre:
        return Continuation(dim, interior, centre_start), above
    start = layer_start(equation, INNER, dirichlet)
    return Continuation(dim, layer_segments(equation, INNER, bounds) + interior, start), above


def _phase(ends: Floats, slope_unit: Floats) -> Floats:
    negative = ends[:, :, 0] < 0
    zeros = (negative[:, 1:] != negative[:, :-1]).sum(axis=1) + negative[:, 0]
    u, v = (ends[:, -1, :2] * np.where(negative[:, -1:], -1, 1)).T
    return np.asarray(np.pi * zeros + np.arctan2(abs(u), v / slope_unit))


def roots_below(
    dim: int, below: Ends, above: Ends, top: float, orders: Ints, has_constant: bool
) -> tuple[Floats, Ints]:
    def half_turns(k: Floats, order: Floats, level: Floats | float = 0.0) -> Floats:
        values = k**2 / (2 * (dim + 2))
        unit = k + 0.05 * largest
        phase = _phase(below(values, order), unit) + _phase(above(values, order), -unit)
        return np.asarray(phase / np.pi - level)

    largest = float(wavenumber(dim, top))
    scan = np.linspace(0, largest, 7)
    scanned = half_turns(np.tile(scan[1:], len(orders)), orders.repeat(6)).reshape(-1, 6)
    counts = scanned[:, -1].astype(int)
    order = orders.repeat(counts)
    level = np.arange(len(order)) - (counts.cumsum() - counts).repeat(counts) + 1.0
    # The constant function is known exactly, and its root lies on the bracket's edge.
    sought = ~(has_constant & (order == 0) & (level == 1))
    values = np.zeros(len(order))
    if sought.any():
        cell = (scanned.repeat(counts, 0) >= level[:, None]).argmax(axis=1)[sought]
        bracket = scan[cell], scan[cell + 1]
        found = find_root(
            half_turns, bracket, args=(order[sought], level[sought]), tolerances={"xrtol": 1e-14}
        )
        if not found.success.all() or abs(found.f_x).max() > 0.25:
            raise ConvergenceError("the matching condition has lost a root: use more terms")
        values[sought] = found.x**2 / (2 * (dim + 2))
    return values, order


def frobenius_values(
    equation: RadialEquation, dirichlet: bool, terms: int | None, top: float, orders: Ints
) -> tuple[Floats, Ints]:
    dim = equation.domain.dim
    below, above = shoot(equation, dirichlet, Bounds(top, separation(dim, orders[-1])))
    if terms is not None:
        above = TruncatedSeries(equation, OUTER, dirichlet, terms)
    return roots_below(dim, below.ends, above.ends, top, orders, not dirichlet)


def radial_functions(
    equation: RadialEquation, dirichlet: bool, values: Floats, orders: Ints, radii: Floats
) -> Floats:
    """The eigenfunctions' radial parts, at any scale. The Dirichlet ones are 0 where clipped."""
    dim, domain = equation.domain.dim, equation.domain
    bounds = Bounds(values.max(), separation(dim, orders.max()))
    below, above = shoot(equation, dirichlet, bounds)
    lower, upper = below.ends(values, orders)[:, -1], above.ends(values, orders)[:, -1]
    weights = np.column_stack([np.ones(len(values)), 1 / (1 + wavenumber(dim, values) ** 2)])
    weighted = upper[:, :2] * weights
    ratio = np.vecdot(lower[:, :2], weighted) / np.vecdot(upper[:, :2], weighted)

    result = np.zeros((len(radii), len(values)))
    s = np.maximum(domain.depth_at(radii), 0) / equation.eps
    inside = s >= 1
    if inside.any():
        result[inside] = below.at(values, orders, *below.locate(0, radii[inside]), lower[:, 2])
    for side in equation.sides:
        solution, unit, factor = (
            (above, upper[:, 2], ratio) if side == OUTER else (below, lower[:, 2], 1.0)
        )
        layer = ~inside & ((radii > np.mean(equation.interior)) == (side == OUTER))
        elliptic = s > equation.s_star
        pieces = [(solution, layer & elliptic)]
        if not dirichlet:
            outward = layer_segments(equation, side, bounds, end=0.0)
            pieces.append(
                (Continuation(dim, outward, layer_start(equation, side, False)), layer & ~elliptic)
            )
        for piece, chosen in pieces:
            if chosen.any():
                places = piece.locate(side, np.arcsin(s[chosen]))
                result[chosen] = factor * piece.at(values, orders, *places, unit)
    return result
