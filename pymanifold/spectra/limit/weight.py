"""The Sturm-Liouville weight w, and quadrature against it.

In a layer the variable is y, with depth / eps = 1 - (1 - s*)(1 - y)^2. The degenerate depth is
y = 0 and the layer's edge y = 1, and w is |y|^(zeta - 1) times an analytic function.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.polynomial import Chebyshev
from scipy.linalg import eigh_tridiagonal

from ..._types import Floats
from ..domains import chebyshev_fit
from .equation import RadialEquation, Terms


def jacobi_rule(nodes: int, power: float) -> tuple[Floats, Floats]:
    """Gauss-Jacobi nodes and weights for the integral of y^power f(y) over [0, 1].

    From the Jacobi matrix: Golub and Welsch, Math. Comp. 23, 1969.
    """
    # SciPy's own rule loses digits as the power nears -1, which it does as eps shrinks.
    n = np.arange(1, nodes)
    middle = 2 * n + power
    diagonal = np.append(power / (power + 2), power**2 / (middle * (middle + 2)))
    off_diagonal = 2 * n * (n + power) / (middle * np.sqrt((middle + 1) * (2 * n - 1 + power)))
    x, vectors = eigh_tridiagonal(diagonal, off_diagonal)
    return np.maximum((x + 1) / 2, 1e-300), vectors[0] ** 2 / (power + 1)


class Rule(NamedTuple):
    """Quadrature over one element of the elliptic region."""

    nodes: Floats  # in [0, 1]: y in a layer
    radii: Floats
    measure: Floats  # weights for the integral of w f dr
    terms: Terms


class LayerWeight:
    def __init__(self, equation: RadialEquation, side: int) -> None:
        self._equation, self._side = equation, side
        self.zeta, self._width = equation.zeta(side), 1 - equation.s_star
        self.jacobian = -2 * side * equation.eps * self._width  # dr/dy over (1 - y)
        boundary = 1 - 1 / math.sqrt(self._width)
        y = Chebyshev.identity((boundary, 1))
        self._normal_over_y = chebyshev_fit(lambda y: self._terms(y).second, boundary, 1) // y
        growth = chebyshev_fit(
            lambda y: self._terms(y).first * self.jacobian * (1 - y) / self._normal_over_y(y),
            boundary,
            1,
        )
        self._log_smooth = (growth // y).integ(lbnd=1)
        dim = equation.domain.dim
        self._edge = equation.domain.warp(equation.radius(side, 1.0)) ** (dim - 1) / (2 * (dim + 2))

    def _terms(self, y: Floats) -> Terms:
        angles = np.pi / 2 - 2 * np.arcsin((1 - y) * math.sqrt(self._width / 2))
        return self._equation.layer_terms(self._side, angles)

    def _smooth(self, y: Floats) -> Floats:
        """w over |y|^(zeta - 1)."""
        return np.asarray(-self._edge * np.exp(self._log_smooth(y)) / self._normal_over_y(y))

    def y_of(self, s: Floats) -> Floats:
        gap = (s - self._equation.s_star) / self._width
        return np.asarray(gap / (1 + np.sqrt(np.maximum(1 - gap, 0))))

    def p_and_w(self, s: Floats) -> tuple[Floats, Floats]:
        y = self.y_of(s)
        p = np.sign(y) * abs(y) ** self.zeta * self._edge * np.exp(self._log_smooth(y))
        with np.errstate(divide="ignore"):  # w is infinite at the degenerate depth
            return p, abs(y) ** (self.zeta - 1) * self._smooth(y)

    def rule(self, nodes: int, dirichlet: bool) -> Rule:
        """For smooth functions or, if `dirichlet`, for products of two that go as y^(1 - zeta)."""
        power = -self.zeta if dirichlet else self.zeta - 1
        y, weights = jacobi_rule(nodes, power)
        measure = (
            weights * y ** (self.zeta - 1 - power) * self._smooth(y) * abs(self.jacobian) * (1 - y)
        )
        radii = self._equation.radius(self._side, 1 - self._width * (1 - y) ** 2)
        return Rule(y, radii, measure, self._terms(y)._replace(second=y * self._normal_over_y(y)))

    def mass_within(self, s: Floats) -> Floats:
        """The integral of w dr from the degenerate depth to each deeper one."""
        ends = np.maximum(self.y_of(s), 0)
        nodes, weights = jacobi_rule(32, self.zeta - 1)
        y = ends[:, None] * nodes
        return np.asarray(
            ends**self.zeta * ((self._smooth(y) * (1 - y)) @ weights) * abs(self.jacobian)
        )


def interior_rule(equation: RadialEquation, nodes: int) -> Rule:
    (low, high), (x, weights) = equation.interior, jacobi_rule(nodes, 0.0)
    radii = low + (high - low) * x
    measure = weights * (high - low) * equation.domain.warp(radii) ** (equation.domain.dim - 1)
    return Rule(x, radii, measure, equation.interior_terms(radii))
