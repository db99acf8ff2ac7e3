"""Separation of variables: spherical harmonics, and spectra gathered order by order."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
lazy from scipy.special import eval_gegenbauer, roots_gegenbauer, roots_jacobi

from ..._base.storage import Result
from ..._base.validation import as_count
from ..._types import Floats, Ints
from ...geometry.moments import ball_volume
from ..domains import RadialDomain

MOST_VALUES = 2000


@dataclass(frozen=True, repr=False, eq=False)
class RadialSpectrum(Result):
    """Eigenvalues on a radial domain.

    Attributes
    ----------
    values : ndarray of shape (count,)
        Ascending, with multiplicity.
    orders : ndarray of shape (count,)
        The harmonic order nu of each. On the interval it is the parity.

    Examples
    --------
    >>> import pymanifold as pm
    >>> pm.limit_spectrum(pm.Disc(), 6, boundary="dirichlet").orders.tolist()
    [0, 1, 1, 2, 2, 0]
    """

    values: Floats
    orders: Ints


def as_value_count(count: object) -> int:
    return as_count(count, "count", 1, MOST_VALUES)


def separation(dim: int, orders: Any) -> Any:
    """L, the eigenvalue of the sphere's Laplacian."""
    return orders * (orders + dim - 2)


def multiplicity(dim: int, order: int) -> int:
    lower = math.comb(order + dim - 3, dim - 1) if order >= 2 else 0
    return math.comb(order + dim - 1, dim - 1) - lower


def wavenumber(dim: int, values: Any) -> Any:
    """k, for which the interior equation is Laplacian u = -k^2 u."""
    return np.sqrt(2 * (dim + 2) * values)


def orders_below(domain: RadialDomain, top: float) -> Ints:
    """Every order that can have an eigenvalue up to `top`, by the angular energy alone."""
    most = float(wavenumber(domain.dim, top)) * domain.widest * 1.01
    orders = range(2 if domain.dim == 1 else int(most) + 2)
    return np.array([order for order in orders if separation(domain.dim, order) <= most**2])


def weyl_estimate(domain: RadialDomain, count: int) -> float:
    """A little above the eigenvalue number `count`, by Weyl's law (Math. Ann. 71, 1912)."""
    k = 2 * math.pi * (count / (ball_volume(domain.dim) * domain.volume)) ** (1 / domain.dim)
    return float((1.05 * k + 1 / domain.outer) ** 2 / (2 * (domain.dim + 2)))


def merge_orders(dim: int, values: Floats, orders: Ints, count: int) -> RadialSpectrum:
    """The first `count` of these values, each repeated as its order requires."""
    first = np.lexsort((orders, values.imag, values.real))[:count]
    chosen: list[int] = []
    for place, order in zip(first.tolist(), orders[first].tolist(), strict=True):
        chosen += [place] * min(count - len(chosen), multiplicity(dim, order))
    return RadialSpectrum(values.take(chosen), orders.take(chosen))


def lowest(
    domain: RadialDomain, count: int, below: Callable[[float, Ints], tuple[Floats, Ints]]
) -> RadialSpectrum:
    """`below(top, orders)` gives all the eigenvalues up to `top`, with the order of each."""
    top = weyl_estimate(domain, count)
    while True:
        found = merge_orders(domain.dim, *below(top, orders_below(domain, top)), count)
        if len(found.values) == count:
            return found
        top *= 1.6


def harmonic(directions: Floats, order: int, member: int) -> Floats:
    """One of the real spherical harmonics of this order, which are orthonormal on the sphere.

    It is evaluated as a homogeneous polynomial, so the directions need not have length 1.
    The Gegenbauer product basis: Dai and Xu, Approximation Theory and Harmonic Analysis on Spheres
    and Balls, 2013.
    """
    dim = directions.shape[1]
    if dim == 1:
        return np.asarray(directions[:, 0] ** order / math.sqrt(2))
    if dim == 2:
        wave = (directions[:, 0] + 1j * directions[:, 1]) ** order
        return np.asarray(
            (wave.imag if member else wave.real) / math.sqrt(math.pi * (1 if order else 2))
        )
    lower = 0
    while member >= multiplicity(dim - 1, lower):
        member -= multiplicity(dim - 1, lower)
        lower += 1
    degree, index = order - lower, lower + dim / 2 - 1
    nodes, weights = roots_gegenbauer(degree + 1, index)
    norm = math.sqrt(weights @ eval_gegenbauer(degree, index, nodes) ** 2)
    lengths = np.linalg.norm(directions, axis=1)
    polar = eval_gegenbauer(degree, index, directions[:, -1] / np.where(lengths > 0, lengths, 1))
    return np.asarray(polar * lengths**degree / norm * harmonic(directions[:, :-1], lower, member))


def sphere_rule(dim: int, nodes: int) -> tuple[Floats, Floats]:
    """Directions and weights that integrate over the unit sphere of R^dim."""
    if dim == 1:
        return np.array([[-1.0], [1.0]]), np.ones(2)
    directions, weights = sphere_rule(dim - 1, nodes)
    heights, polar_weights = roots_jacobi(nodes, (dim - 3) / 2, (dim - 3) / 2)
    rings = np.kron(np.sqrt(1 - heights**2)[:, None], directions)
    return np.column_stack([rings, heights.repeat(len(weights))]), np.kron(polar_weights, weights)
