"""The boundary paper's Conjecture 1 and Appendix A, as computations on the interval."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.polynomial import legendre, polynomial
from numpy.typing import ArrayLike

from .._base.errors import plain_errors
from .._base.storage import Result
from .._base.validation import as_count, as_floats, as_positive
from .._types import Floats
from ..spectra.domains import Interval, as_grid_size
from ..spectra.limit.equation import as_number
from ..spectra.limit.operator import LimitOperator
from ..weights.linear_operator import lle_operator

_SERIES_TERMS = 90


@dataclass(frozen=True, repr=False, eq=False)
class QuadraticForms(Result):
    """Both sides of Conjecture 1, each over eps^2.

    Attributes
    ----------
    stated_left : float
        f' (I - W) f. It grows with n and with the scale of f.
    stated_right : float
        <D_eps f, f>_w / <f, f>_w. It does neither, so the two cannot agree.
    plain : float
        `stated_left` over n. It tends to -1/6 of the integral of f f'', which misses the energy by
        a boundary term.
    weighted : float
        The same sum, with each row weighted by the integral of w over its cell.
    energy : float
        <D_eps f, f>_w, which `weighted` meets to O(eps).

    Examples
    --------
    >>> import pymanifold as pm
    >>> forms = pm.studies.quadratic_forms(lambda x: x**2, eps=0.05, n=1000)
    >>> round(forms.stated_left / forms.plain)
    1000
    """

    stated_left: float
    stated_right: float
    plain: float
    weighted: float
    energy: float


@plain_errors
def quadratic_forms(function: Callable[[Floats], ArrayLike], eps: float, n: int) -> QuadraticForms:
    """Evaluate both sides of Conjecture 1 on even points of [0, 1].

    Parameters
    ----------
    function : callable
        f, which maps an array of x to an array of the same shape.
    eps : float
        The radius of a neighbourhood.
    n : int
        The number of points.

    Returns
    -------
    QuadraticForms
        The two sides as stated, and as corrected.

    References
    ----------
    Lyons, "Towards Spectral Convergence of Locally Linear Embedding on Manifolds with Boundary",
    2025, <https://arxiv.org/abs/2501.09572>.

    Examples
    --------
    >>> import pymanifold as pm
    >>> import numpy as np
    >>> forms = pm.studies.quadratic_forms(lambda x: np.cos(np.pi * x), eps=0.01, n=10_000)
    >>> round(forms.weighted, 1), round(forms.energy, 1)  # both tend to pi^2 / 12
    (0.8, 0.8)
    """
    operator, x = LimitOperator(Interval(), eps), Interval().grid(as_grid_size(n, "n", 1))[:, 0]
    energy, quotient = (
        operator.energy(lambda X: function(X[:, 0]), normalized=flag) for flag in (False, True)
    )
    values = as_floats(function(x), "the function's values").ravel()
    rows = values * (lle_operator(x[:, None], eps) @ values) / eps**2
    edges = np.concatenate([[0], (x[1:] + x[:-1]) / 2, [1]]) - 0.5
    masses = np.diff(np.sign(edges) * operator.weight_integral(abs(edges)))
    return QuadraticForms(
        float(rows.sum()), quotient, float(rows.mean()), float(masses @ rows), energy
    )


@plain_errors
@np.errstate(over="ignore", invalid="ignore")
def perturbed_energy(
    eps: float,
    value: float,
    angle: float,
    cutoffs: ArrayLike,
    coefficients: Mapping[int, Callable[[Floats], ArrayLike]] | None = None,
) -> Floats:
    """Appendix A's energy (A.2) over the left layer, from x_0 + cutoff to eps.

    As the cutoff shrinks it settles for the regular solution, and grows without bound for any
    other.

    Parameters
    ----------
    eps : float
        The radius of a neighbourhood.
    value : float
        The lambda of the local solutions.
    angle : float
        The function is sin(angle) u_Dir + cos(angle) u_Neu, each with leading coefficient 1.
    cutoffs : array_like
        Distances from x_0, as fractions of eps.
    coefficients : mapping of int to callable, optional
        phi_j(x) for each order j from 3 to 12. By default phi_3 = 1.

    Returns
    -------
    ndarray
        The energies, in the shape of `cutoffs`.

    References
    ----------
    Lyons, "Towards Spectral Convergence of Locally Linear Embedding on Manifolds with Boundary",
    2025, <https://arxiv.org/abs/2501.09572>.

    Examples
    --------
    >>> import pymanifold as pm
    >>> regular = pm.studies.perturbed_energy(0.05, 1.0, 0.0, [1e-12, 1e-15])
    >>> mixed = pm.studies.perturbed_energy(0.05, 1.0, 0.5, [1e-12, 1e-15])
    >>> print(f"{regular[1] / regular[0]:.3f} {mixed[1] / mixed[0]:.0e}")
    1.000 1e+06
    """
    operator = LimitOperator(Interval(), eps)
    start, zeta = operator.degenerate_depth / eps, operator.zeta
    cutoffs, angle = as_floats(cutoffs, "cutoffs"), as_number(angle, "angle")
    if not cutoffs.size:
        raise ValueError("cutoffs must hold at least one value")
    for cutoff in cutoffs.flat:
        as_positive(cutoff, "each of cutoffs", 1 - start)
    higher = {3: np.ones_like} if coefficients is None else coefficients
    parts = [(np.cos(angle), 0.0, operator.frobenius_coefficients(value, _SERIES_TERMS))]
    if angle % np.pi:
        series = operator.frobenius_coefficients(value, _SERIES_TERMS, boundary="dirichlet")
        parts.append((np.sin(angle) * eps ** (1 - zeta), 1 - zeta, series))

    # In log t the integrand's powers of t are smooth.
    nodes, weights = legendre.leggauss(200)
    spans = np.log((1 - start) / cutoffs)[..., None]
    t = (1 - start) * np.exp(-spans * (nodes + 1) / 2)
    x = eps * (start + t)

    def derivative(order: int) -> Floats:
        total = np.zeros(t.shape)
        for amplitude, exponent, series in parts:
            powers = np.arange(len(series)) + exponent
            factors = np.prod(powers[:, None] - np.arange(order), axis=1)
            total += amplitude * polynomial.polyval(t, series * factors) * t ** (exponent - order)
        return total / eps**order

    # w's singular factor is put in from t, which has digits that x has lost.
    safe = np.maximum(t, 1e-7)
    w = operator.sturm_liouville(eps * (start + safe.ravel()))[2].reshape(t.shape)
    w *= (t / safe) ** (zeta - 1)
    image = value * derivative(0)
    for order, coefficient in higher.items():
        image += np.multiply(eps, coefficient(x)) * derivative(
            as_count(order, "each key of coefficients", 3, 12)
        )
    energies = np.asarray((w * image * derivative(0) * eps * t * spans / 2) @ weights)
    if not np.isfinite(energies).all():
        raise ValueError(
            f"the energy overflows at a cutoff of {cutoffs.min():g}: use larger cutoffs"
        )
    return energies
