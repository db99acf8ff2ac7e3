"""The min-max eigenvalues: Rayleigh-Ritz on the Sturm-Liouville form, one element to a layer.

The p-version of the finite element method: Babuska, Szabo and Katz, SIAM J. Numer. Anal. 18, 1981.
"""

from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre
from scipy.linalg import block_diag, null_space

from ..._types import Floats, Ints
from .equation import INNER, OUTER, RadialEquation
from .modes import separation, wavenumber
from .weight import LayerWeight, Rule, interior_rule, jacobi_rule


class _Element(NamedTuple):
    rule: Rule
    values: Floats  # nodes x functions
    slopes: Floats  # d/dr
    ends: Floats  # the values at 0 and at 1


def _with_constant(element: _Element) -> _Element:
    rule, values, slopes, ends = element
    columns = (np.insert(a, 0, first, axis=1) for a, first in ((values, 1), (slopes, 0), (ends, 1)))
    return _Element(rule, *columns)


def _interior_element(equation: RadialEquation, degree: int) -> _Element:
    rule = interior_rule(equation, degree + len(equation.domain.warp) * equation.domain.dim + 12)
    low, high = equation.interior
    integrals = legendre.legint(np.eye(degree), lbnd=-1, scl=0.5)
    values, ends = (
        legendre.legvander(x, degree) @ integrals for x in (2 * rule.nodes - 1, np.array([-1, 1]))
    )
    slopes = legendre.legvander(2 * rule.nodes - 1, degree - 1) / (high - low)
    return _with_constant(_Element(rule, values, slopes, ends))


def _layer_element(layer: LayerWeight, degree: int, dirichlet: bool) -> _Element:
    """Functions with du/dy = y^-power (1 - y) P_j(y). The factor 1 - y keeps du/dr finite."""
    rule, power = layer.rule(degree + 16, dirichlet), layer.zeta * dirichlet
    nodes, weights = jacobi_rule(degree // 2 + 2, -power)
    y = np.append(rule.nodes, [0, 1])[:, None]
    inner = legendre.legvander(2 * y * nodes - 1, degree - 1)
    values = y ** (1 - power) * np.einsum("yq,yqj->yj", weights * (1 - y * nodes), inner)
    slopes = y[:-2] ** -power * legendre.legvander(2 * rule.nodes - 1, degree - 1) / layer.jacobian
    element = _Element(rule, values[:-2], slopes, values[-2:])
    return element if dirichlet else _with_constant(element)


def galerkin_values(
    equation: RadialEquation,
    layers: dict[int, LayerWeight],
    dirichlet: bool,
    top: float,
    orders: Ints,
) -> tuple[Floats, Ints]:
    domain, (low, high) = equation.domain, equation.interior
    k = float(wavenumber(domain.dim, top))
    # A singular point of the metric close to an element slows convergence there.
    nearness = (
        (high - low) / domain.warp(low) if not domain.has_centre else equation.eps / (high - low)
    )
    extra = 20 + len(domain.warp) + int(min(100, 8 * np.sqrt(nearness)))
    elements = [_interior_element(equation, int(0.65 * k * (high - low)) + extra)]
    elements += [
        _layer_element(layers[s], int(2 * k * equation.eps) + extra, dirichlet) for s in layers
    ]
    values, slopes, ends = (block_diag(*[e[field] for e in elements]) for field in (1, 2, 3))
    measure = np.concatenate([e.rule.measure for e in elements])
    second, _, angular = np.concatenate([e.rule.terms for e in elements], axis=1)
    jumps = [ends[{INNER: 0, OUTER: 1}[side]] - ends[3 + 2 * i] for i, side in enumerate(layers)]

    # Square roots of the two forms, whose product would square their condition number.
    shift = 0.1 * top
    mass = np.sqrt(shift * measure)[:, None] * values
    radial = np.sqrt(-second * measure)[:, None] * slopes
    tangential = np.sqrt(-angular * measure)[:, None] * values
    found = []
    for order in orders:
        pinned = [ends[0]] if domain.has_centre and order > 0 else []
        energy = np.vstack([mass, radial, np.sqrt(separation(domain.dim, order)) * tangential])
        scale = 1 / np.linalg.norm(energy, axis=0)
        basis = np.linalg.qr(energy * scale @ null_space(np.array(jumps + pinned) * scale))[0]
        ratios = np.linalg.svdvals(basis[: len(mass)]) ** 2
        found.append(shift * (1 / ratios[ratios >= shift / (shift + top)] - 1))
    if not dirichlet:
        found[0][0] = 0.0
    return np.concatenate(found), orders.repeat([len(f) for f in found])
