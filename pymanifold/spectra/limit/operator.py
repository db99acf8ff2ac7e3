"""D_eps, the differential operator that models (I - W) / eps^2."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np
from numpy.typing import ArrayLike

from ..._base.errors import plain_errors
from ..._base.memory import require_memory
from ..._base.storage import Result, State, Stored
from ..._base.validation import as_choice, as_count, as_floats, as_positive
from ..._kernels.threads import map_chunks, serial_blas
from ..._types import Bools, Floats, Ints
from ...geometry.moments import degenerate_angle, layer_coefficients
from ..domains import RadialDomain
from .energy import rayleigh_quotient
from .equation import INNER, OUTER, RadialEquation, as_density, as_domain, as_number, is_dirichlet
from .frobenius import (
    MOST_TERMS,
    Bounds,
    Continuation,
    TruncatedSeries,
    layer_segments,
    layer_start,
)
from .galerkin import galerkin_values
from .matching import frobenius_values, radial_functions
from .modes import RadialSpectrum, as_value_count, harmonic, lowest, separation, wavenumber
from .weight import LayerWeight, Rule, interior_rule

# Of the domain's radius. A thinner layer drowns in rounding, and a thicker one meets the centre.
_LEAST_EPS, _MOST_EPS = 1e-6, 0.9


@dataclass(frozen=True, repr=False, eq=False)
class Coefficients(Result):
    """D_eps f = normal f_nn + tangential (Laplacian f - f_nn) + drift f_n, with n outward.

    Attributes
    ----------
    normal : ndarray of shape (n,)
        phi_N, the paper's phi_22 on the disc and phi_2 on the interval.
    tangential : ndarray of shape (n,)
        phi_T, the paper's phi_11.
    drift : ndarray of shape (n,)
        phi_V over the density.

    Examples
    --------
    >>> import pymanifold as pm
    >>> pm.LimitOperator(pm.Disc(), 0.1).coefficients([[0.0, 0.0]])  # minus the Laplacian over 8
    Coefficients(normal=[-0.125], tangential=[-0.125], drift=[0.])
    """

    normal: Floats
    tangential: Floats
    drift: Floats


class LimitOperator(Stored):
    """The paper's D_eps on a radial domain.

    It models the LLE matrix to a few percent, and is not its exact limit: `continuum_spectrum` and
    `limit_spectrum` give that.

    Parameters
    ----------
    domain : RadialDomain
        Such as `Interval()` or `Disc()`.
    eps : float
        The radius of a neighbourhood.
    density : float, optional
        Points per unit volume, over the n in c. It defaults to 1 / volume. A density of 1 gives the
        operator as the paper prints it.

    References
    ----------
    The operator: Wu and Wu, "When Locally Linear Embedding Hits Boundary", JMLR 24, 2023.

    Its spectrum, and the notation: Lyons, "Towards Spectral Convergence of Locally Linear Embedding
    on Manifolds with Boundary", 2025, <https://arxiv.org/abs/2501.09572>.

    Examples
    --------
    >>> import pymanifold as pm
    >>> pm.LimitOperator(pm.Disc(), eps=0.05).spectrum(3).values.round(4).tolist()
    [0.0, 0.4113, 0.4113]
    >>> round(pm.LimitOperator(pm.Interval(), eps=0.1).degenerate_depth, 5)  # (2 - sqrt 3) eps
    0.02679
    """

    def __init__(self, domain: RadialDomain, eps: float, density: float | None = None) -> None:
        self.domain = as_domain(domain)
        width = (domain.outer - domain.inner) / (1 if domain.has_centre else 2)
        self.eps = as_positive(eps, "eps", _MOST_EPS * width)
        if self.eps < _LEAST_EPS * width:
            raise ValueError(
                f"eps must be between {_LEAST_EPS * width:g} and {_MOST_EPS * width:g}, "
                f"but got {eps:g}: "
                "limit_spectrum gives the limit of small eps"
            )
        self.density = as_density(density, domain)
        self._equation = RadialEquation(domain, self.eps, self.density)
        self._equation.check_drift()

    def __repr__(self) -> str:
        return f"LimitOperator({self.domain!r}, eps={self.eps:g}, density={self.density:.6g})"

    def _to_stored(self) -> State:
        return {"domain": self.domain, "eps": self.eps, "density": self.density}

    def _from_stored(self, state: State) -> None:
        LimitOperator.__init__(self, **state)

    @cached_property
    def _layers(self) -> dict[int, LayerWeight]:
        return {side: LayerWeight(self._equation, side) for side in self._equation.sides}

    @property
    def degenerate_depth(self) -> float:
        """The depth at which the operator changes type: the paper's x_0 and r_0."""
        return self.eps * self._equation.s_star

    @property
    def zeta(self) -> float:
        """At the outer boundary: the Frobenius exponents are 0 and 1 - zeta."""
        return self._equation.zeta(OUTER)

    def _inside(self, radii: Floats) -> Floats:
        """The same radii, if none is outside the domain."""
        if (outside := self.domain.depth_at(radii) < -1e-6 * self.domain.outer).any():
            raise ValueError(
                f"{outside.sum():,} points lie outside {self.domain!r}, "
                f"the first being row {outside.argmax()}"
            )
        return radii

    def _radii(self, X: ArrayLike) -> Floats:
        return self._inside(self.domain.radii(X))

    def _scaled_depths(self, radii: Floats) -> Floats:
        return np.asarray(np.clip(self.domain.depth_at(radii) / self.eps, 0, 1))

    @plain_errors
    def elliptic(self, X: ArrayLike) -> Bools:
        """Which points lie in M+, deeper than the degenerate depth. Clipping keeps these.

        Parameters
        ----------
        X : array_like of shape (n, ambient_dim)
            Points of the domain.

        Returns
        -------
        ndarray of shape (n,)
            A boolean mask.
        """
        return self.domain.depth_at(self._radii(X)) > self.degenerate_depth

    @plain_errors
    def hyperbolic(self, X: ArrayLike) -> Bools:
        """Which points lie in M-, between the degenerate depth and the boundary.

        Parameters
        ----------
        X : array_like of shape (n, ambient_dim)
            Points of the domain.

        Returns
        -------
        ndarray of shape (n,)
            A boolean mask.
        """
        return self.domain.depth_at(self._radii(X)) < self.degenerate_depth

    @plain_errors
    def coefficients(self, X: ArrayLike) -> Coefficients:
        """The operator's coefficients at points.

        Parameters
        ----------
        X : array_like of shape (n, ambient_dim)
            Points of the domain.

        Returns
        -------
        Coefficients
            Three arrays of shape (n,).
        """
        radii, dim = self._radii(X), self.domain.dim
        near = np.flatnonzero(self.domain.depth_at(radii) < self.eps)
        normal, tangential, drift = self._equation.interior_coefficients(radii.shape)
        layer = layer_coefficients(dim, np.arcsin(self._scaled_depths(radii[near])))
        normal[near], tangential[near], drift[near] = *layer[:2], layer.drift / self.density
        return Coefficients(normal, tangential, drift)

    def _in_layer(self, radii: Floats, side: int) -> Bools:
        low, high = self._equation.interior
        return radii > high if side == OUTER else radii < low

    @plain_errors
    def sturm_liouville(self, X: ArrayLike) -> tuple[Floats, Floats, Floats]:
        """p, q and w at X, for which -(p u_r)_r + q (sphere Laplacian) u = lambda w u.

        Parameters
        ----------
        X : array_like of shape (n, ambient_dim)
            Points of the domain.

        Returns
        -------
        p : ndarray of shape (n,)
            The leading coefficient, which vanishes at the degenerate depth.
        q : ndarray of shape (n,)
            The angular coefficient, which is 0 on the interval.
        w : ndarray of shape (n,)
            The weight.
        """
        radii, dim = self._radii(X), self.domain.dim
        warp = abs(self.domain.warp(radii))
        w = warp ** (dim - 1)
        with np.errstate(divide="ignore"):  # on a surface q is infinite at the centre
            p, q = w / (2 * (dim + 2)), warp ** (dim - 3.0) / (-2 * (dim + 2))
        for side, layer in self._layers.items():
            near = np.flatnonzero(self._in_layer(radii, side))
            p[near], w[near] = layer.p_and_w(s := self._scaled_depths(radii[near]))
            q[near] = layer_coefficients(dim, np.arcsin(s)).tangential * w[near] / warp[near] ** 2
        return p, q if dim > 1 else np.zeros_like(p), w

    @plain_errors
    def weight_integral(self, radii: ArrayLike) -> Floats:
        """The integral of w dr over the elliptic region, up to each radius.

        w is singular, so it must be integrated over cells and not sampled.

        Parameters
        ----------
        radii : array_like
            The upper limits, of any shape.

        Returns
        -------
        ndarray
            The integrals, in the shape of `radii`.
        """
        radii, (low, high) = as_floats(radii, "radii"), self._equation.interior
        area = (self.domain.warp ** (self.domain.dim - 1)).integ(lbnd=low)
        total = np.atleast_1d(area(np.clip(radii, low, high)))
        for side, layer in self._layers.items():
            chosen = np.atleast_1d(self._in_layer(radii, side))
            whole = layer.mass_within(np.ones(1))
            within = layer.mass_within(self._scaled_depths(np.atleast_1d(radii)[chosen]))
            total[chosen] += side * (whole - within)
            total += whole * (side == INNER)
        return np.asarray(total.reshape(radii.shape))

    def _is_dirichlet(self, boundary: str) -> bool:
        if dirichlet := is_dirichlet(boundary):
            self._equation.require_zeta_below(1, "the Dirichlet solution exists")
        return dirichlet

    def _side(self, side: str) -> int:
        allowed = ("outer",) if self.domain.has_centre else ("outer", "inner")
        return OUTER if as_choice(side, "side", allowed) == "outer" else INNER

    def _order(self, order: int) -> int:
        return as_count(order, "order", 0, 1 if self.domain.dim == 1 else 1000)

    @plain_errors
    def frobenius(
        self,
        values: ArrayLike,
        depths: ArrayLike,
        order: int = 0,
        boundary: str = "regular",
        terms: int | None = None,
        side: str = "outer",
    ) -> tuple[Floats, Floats]:
        """The local solution in the boundary layer, and its derivative with respect to depth.

        Parameters
        ----------
        values : array_like
            Any array of lambda.
        depths : array_like
            Any array of depths from 0 to eps. On the interval that is x itself.
        order : int
            The harmonic order nu.
        boundary : {"regular", "dirichlet"}
            "regular" is 1 at the degenerate depth x_0. "dirichlet" goes as |depth - x_0|^(1 -
            zeta).
        terms : int, optional
            Cut the paper's single series after this many terms, as it does at 12. By default the
            sum is accurate to rounding.
        side : {"outer", "inner"}
            Which layer. "inner" needs a domain with two boundaries.

        Returns
        -------
        u : ndarray of shape values.shape + depths.shape
            The solution.
        slope : ndarray of shape values.shape + depths.shape
            Its derivative.
        """
        values, depths = as_floats(values, "values"), as_floats(depths, "depths")
        if depths.size and not 0 <= depths.min() <= depths.max() <= self.eps * (1 + 1e-12):
            raise ValueError(f"depths must be between 0 and eps = {self.eps:g}")
        require_memory(40.0 * values.size * depths.size, "these solutions", "ask for fewer")
        dirichlet, edge, dim = self._is_dirichlet(boundary), self._side(side), self.domain.dim
        flat, orders = values.ravel(), np.full(values.size, self._order(order))
        angles = np.arcsin(np.minimum(depths.ravel() / self.eps, 1))
        if terms is None:
            bounds = Bounds(float(abs(flat).max(initial=0)), separation(dim, order))
            start = layer_start(self._equation, edge, dirichlet)
            deep = angles >= degenerate_angle(dim)
            pieces = [
                (
                    Continuation(dim, layer_segments(self._equation, edge, bounds, end), start),
                    chosen,
                )
                for end, chosen in ((np.pi / 2, deep), (0.0, ~deep))
                if chosen.any()
            ]
        else:
            pieces = [(self._truncated(edge, dirichlet, terms), angles >= 0)]
        result = np.empty((2, len(angles), len(flat)))
        for solution, chosen in pieces if result.size else []:
            places, t = solution.locate(edge, angles[chosen])
            # Behind its centre a single series runs in |t|, which mirrors the Dirichlet solution.
            mirror = np.where(dirichlet & (t < 0), -1.0, 1.0)[:, None]
            result[0, chosen] = solution.at(flat, orders, places, t)
            result[1, chosen] = -edge * mirror * solution.at(flat, orders, places, t, component=1)
        u, slope = result.mT.reshape(2, *values.shape, *depths.shape)
        return u, slope

    def _truncated(self, side: int, dirichlet: bool, terms: int) -> TruncatedSeries:
        return TruncatedSeries(
            self._equation, side, dirichlet, as_count(terms, "terms", 2, MOST_TERMS)
        )

    @plain_errors
    def frobenius_coefficients(
        self,
        value: float,
        terms: int,
        order: int = 0,
        boundary: str = "regular",
        side: str = "outer",
    ) -> Floats:
        """The paper's c_j times eps^j: the series in (depth - x_0) / eps, with c_0 = 1.

        Parameters
        ----------
        value : float
            The lambda of the solution.
        terms : int
            How many, from 2 to 200.
        order : int
            The harmonic order nu.
        boundary : {"regular", "dirichlet"}
            Which solution, as in `frobenius`.
        side : {"outer", "inner"}
            Which layer. "inner" needs a domain with two boundaries.

        Returns
        -------
        ndarray of shape (terms,)
            The coefficients, from the lowest power.
        """
        dirichlet = self._is_dirichlet(boundary)
        series = self._truncated(self._side(side), dirichlet, terms)
        arguments = np.array([as_number(value, "value")]), np.array([self._order(order)])
        found = series.coefficients(*arguments)[0, int(dirichlet) :]
        return np.asarray(found / found[0] / (1 - self._equation.s_star) ** np.arange(terms))

    @plain_errors
    def quasi_derivative(
        self,
        values: ArrayLike,
        depths: ArrayLike,
        order: int = 0,
        boundary: str = "regular",
        side: str = "outer",
    ) -> Floats:
        """p times the derivative of `frobenius`.

        Towards the degenerate depth it vanishes for the regular solution, and tends to a constant
        for the Dirichlet one.

        Parameters
        ----------
        values : array_like
            Any array of lambda.
        depths : array_like
            Any array of depths from 0 to eps. On the interval that is x itself.
        order : int
            The harmonic order nu.
        boundary : {"regular", "dirichlet"}
            Which solution, as in `frobenius`.
        side : {"outer", "inner"}
            Which layer. "inner" needs a domain with two boundaries.

        Returns
        -------
        ndarray of shape values.shape + depths.shape
            The quasi-derivative.
        """
        slope = self.frobenius(values, depths, order, boundary, side=side)[1]
        s = np.minimum(as_floats(depths, "depths") / self.eps, 1)
        with np.errstate(invalid="ignore"):  # 0 * infinity exactly at that depth
            return np.asarray(slope * self._layers[self._side(side)].p_and_w(s)[0])

    def _rules(self, k: float, dirichlet: bool) -> list[Rule]:
        """Quadrature for products of functions with wavenumbers up to k."""
        low, high = self._equation.interior
        layers = [
            layer.rule(32 + int(3 * k * self.eps), dirichlet) for layer in self._layers.values()
        ]
        return [interior_rule(self._equation, 48 + int(k * (high - low))), *layers]

    @plain_errors
    def energy(
        self,
        function: Callable[[Floats], ArrayLike],
        boundary: str = "regular",
        normalized: bool = True,
    ) -> float:
        """The functional whose min-max values are the eigenvalues (Theorems 1.3, 1.4 and 1.6).

        Parameters
        ----------
        function : callable
            Maps points of shape (n, ambient_dim) to n values. It must be smooth on the scale of a
            fiftieth of the domain.
        boundary : {"regular", "dirichlet"}
            "dirichlet" suits functions that vanish like the Dirichlet solution.
        normalized : bool
            Divide by the integral of w f^2. Otherwise this is <D_eps f, f>_w.

        Returns
        -------
        float
            The energy.
        """
        rules = self._rules(100 / self.domain.outer, self._is_dirichlet(boundary))
        return rayleigh_quotient(self._equation, rules, function, normalized)

    @plain_errors
    @serial_blas()
    def spectrum(
        self,
        count: int,
        boundary: str = "regular",
        method: str = "frobenius",
        terms: int | None = None,
    ) -> OperatorSpectrum:
        """The lowest eigenvalues, to 1e-10 or better, with none missed.

        Parameters
        ----------
        count : int
            How many, with multiplicity, up to 2000.
        boundary : {"regular", "dirichlet"}
            "regular" for C^2 eigenfunctions, or "dirichlet" to model the clipped matrix.
        method : {"frobenius", "galerkin"}
            "frobenius" solves the matching condition, and "galerkin" the min-max problem.
        terms : int, optional
            For "frobenius", cut the series at the outer boundary as the paper does. Its 12 terms
            give two to five digits.

        Returns
        -------
        OperatorSpectrum
            The `values` and `orders`, each of shape (count,), with the eigenfunctions.
        """
        count, dirichlet = as_value_count(count), self._is_dirichlet(boundary)
        if terms is not None:
            as_choice(method, "with terms, method", ("frobenius",))
            as_count(terms, "terms", 2, MOST_TERMS)
        if as_choice(method, "method", ("frobenius", "galerkin")) == "galerkin":
            # Past that the weight spans so many decades that polynomials lose all their digits.
            self._equation.require_zeta_below(14, "method='galerkin' is accurate")
            below = partial(galerkin_values, self._equation, self._layers, dirichlet)
        else:
            below = partial(frobenius_values, self._equation, dirichlet, terms)
        found = lowest(self.domain, count, below)
        return OperatorSpectrum(found.values, found.orders, self, boundary)

    @serial_blas()
    def _eigenfunctions(self, values: Floats, orders: Ints, boundary: str, X: ArrayLike) -> Floats:
        (radii, directions), dirichlet = self.domain.polar(X), is_dirichlet(boundary)
        self._inside(radii)
        require_memory(24.0 * len(radii) * len(values), "these eigenfunctions", "use fewer points")
        leading = np.append(True, (np.diff(values) != 0) | (np.diff(orders) != 0))
        space = leading.cumsum() - 1
        members = np.arange(len(values)) - np.flatnonzero(leading)[space]
        rules = self._rules(wavenumber(self.domain.dim, values.max()), dirichlet)
        measure = np.concatenate([rule.measure for rule in rules])
        distinct, place = np.unique(
            np.concatenate([*(r.radii for r in rules), radii]), return_inverse=True
        )
        radial = radial_functions(
            self._equation, dirichlet, values[leading], orders[leading], distinct
        )
        radial = (radial / np.sqrt(measure @ radial[place[: len(measure)]] ** 2)).T.copy()
        result = np.empty((len(values), len(radii)))

        def fill(part: slice) -> None:
            for kind in set(zip(orders.tolist(), members.tolist(), strict=True)):
                angular = harmonic(directions[part], *kind)
                for i in np.flatnonzero((orders == kind[0]) & (members == kind[1])):
                    result[i, part] = radial[space[i], place[len(measure) :][part]] * angular

        map_chunks(fill, len(radii), 2**15)
        return result.T


@dataclass(frozen=True, repr=False, eq=False)
class OperatorSpectrum(RadialSpectrum):
    """The `values` and `orders` of a `LimitOperator`, with its eigenfunctions.

    Attributes
    ----------
    values : ndarray of shape (count,)
        Ascending, with multiplicity.
    orders : ndarray of shape (count,)
        The harmonic order nu of each.
    operator : LimitOperator
        The operator.
    boundary : str
        "regular" or "dirichlet".

    Examples
    --------
    >>> import pymanifold as pm
    >>> modes = pm.LimitOperator(pm.Interval(), 0.05).spectrum(2)
    >>> abs(modes.functions([0.5])[0, 1]).item()  # the second is odd about the middle
    0.0
    """

    operator: LimitOperator = field(repr=False)
    boundary: str

    @plain_errors
    def functions(self, X: ArrayLike) -> Floats:
        """The eigenfunctions at any points of the domain.

        They are orthonormal with the weight w on the elliptic region. The Dirichlet ones are 0
        outside it.

        Parameters
        ----------
        X : array_like of shape (n, ambient_dim)
            Points of the domain.

        Returns
        -------
        ndarray of shape (n, count)
            One eigenfunction in each column.
        """
        return self.operator._eigenfunctions(self.values, self.orders, self.boundary, X)
