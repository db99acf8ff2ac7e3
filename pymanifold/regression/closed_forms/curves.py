"""The limit of a linear fit on a curve, by arithmetic on truncated Taylor series."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..._base.errors import plain_errors
from ..._base.validation import as_count, as_floats
from ..._types import Floats, Ints
from .graphs import Polynomial, Solution, as_polynomial, null_space

_MOST_CURVE_DIMENSIONS = 30


def _product(a: Floats, b: Floats) -> Floats:
    return np.convolve(a, b)[: len(a)]


def _powers(series: Floats, most: int) -> Floats:
    powers = np.zeros((most + 1, len(series)))
    powers[0, 0] = 1
    for n in range(most):
        powers[n + 1] = _product(powers[n], series)
    return powers


@plain_errors
def curve_solution(curve: ArrayLike, target: Polynomial) -> Solution:
    """The limit (w, b) on a curve in R^D: Theorems B.2 and B.4, corrected to hold for any curve.

    It makes w . r(x) match g(r(x)) up to x^D.

    Parameters
    ----------
    curve : array_like of shape (D + 1 or more, D)
        Taylor coefficients of r(x), with `curve[n, a]` that of x^n in coordinate a. `frenet_curve`
        gives them from curvatures.
    target : mapping of tuple to float
        g, as a polynomial in the D coordinates.

    Returns
    -------
    w : ndarray of shape (D,)
        The weights.
    b : float
        The intercept.

    References
    ----------
    Liu, He and Tsai, "Linear Regression on Manifold Structured Data: the Impact of Extrinsic
    Geometry on Solutions", PMLR 221, 2023, <https://arxiv.org/abs/2307.02478>.

    Examples
    --------
    >>> import pymanifold as pm
    >>> w, b = pm.theory.curve_solution([[0, 0], [1, 0], [0, 2]], {(2, 0): 1.0})
    >>> w.tolist(), b  # on y = 2 x^2, x^2 is y / 2
    ([0.0, 0.5], 0.0)
    """
    series = as_floats(curve, "curve")
    if series.ndim != 2 or not 0 < series.shape[1] < len(series):
        raise ValueError(f"curve must have shape (D + 1 or more, D), but has {series.shape}")
    ambient = series.shape[1]
    series, along = series[: ambient + 1], np.zeros(ambient + 1)
    for exponents, coefficient in as_polynomial(target, "target").items():
        if len(exponents) != ambient:
            raise ValueError(
                f"each exponent of target must have {ambient} entries, but one is {exponents}"
            )
        term = np.zeros(ambient + 1)
        term[0] = as_floats(coefficient, "target")
        for coordinate, exponent in zip(series.T, exponents, strict=True):
            for _ in range(as_count(exponent, "an exponent", 0, 1000)):
                term = _product(term, coordinate)
        along += term
    if len(null_space(series[1:])):
        raise ValueError(
            f"the curve's first {ambient} derivatives do not span the space: the fit has no limit"
        )
    w = np.linalg.solve(series[1:], along[1:])
    return w, float(along[0] - w @ series[0])


@plain_errors
def frenet_curve(curvatures: Sequence[ArrayLike] | Floats) -> Floats:
    """A curve's Taylor coefficients over its tangent, in its Frenet frame, for `curve_solution`.

    Parameters
    ----------
    curvatures : sequence of float or of array_like
        The D - 1 true curvatures. Each is a number, or its Taylor coefficients in arc length: `[[1,
        1], 1]` has curvature 1 + s and torsion 1.

    Returns
    -------
    ndarray of shape (D + 1, D)
        Row n holds the coefficient of x^n in each coordinate.

    Examples
    --------
    >>> import pymanifold as pm
    >>> pm.theory.frenet_curve([1.0]).tolist()  # the unit circle is y = x^2 / 2 + ...
    [[0.0, 0.0], [1.0, 0.0], [0.0, 0.5]]
    """
    if not np.iterable(curvatures):
        raise ValueError(f"curvatures must be a sequence, but got {curvatures!r}")
    ambient = as_count(len(curvatures), "the number of curvatures", 1, _MOST_CURVE_DIMENSIONS) + 1
    turning = np.zeros((ambient, ambient, ambient))
    for j, curvature in enumerate(curvatures):
        series = as_floats(curvature, "curvatures").ravel()[:ambient]
        turning[: len(series), j, j + 1], turning[: len(series), j + 1, j] = series, -series
    frames: list[Any] = [np.eye(ambient)]
    for n in range(1, ambient):
        frames.append(sum(turning[i] @ frames[n - 1 - i] for i in range(n)) / n)
    by_length = np.array(
        [np.zeros(ambient), *(frame[0] / (n + 1) for n, frame in enumerate(frames))]
    )
    # The powers of x(s) are triangular in those of s, which changes the variable.
    return np.linalg.solve(_powers(by_length[:, 0], ambient).T, by_length)


def space_curve_solution(
    curvature: float, torsion: float, target: Polynomial, curvature_slope: float = 0.0
) -> Solution:
    """Theorem B.2, with the missing term in the curvature's derivative along the curve.

    Parameters
    ----------
    curvature : float
        The true curvature at the origin.
    torsion : float
        The torsion there.
    target : mapping of tuple to float
        g, as a polynomial in the three coordinates of the Frenet frame.
    curvature_slope : float
        The derivative of the curvature in arc length.

    Returns
    -------
    w : ndarray of shape (3,)
        The weights.
    b : float
        The intercept.

    References
    ----------
    Liu, He and Tsai, "Linear Regression on Manifold Structured Data: the Impact of Extrinsic
    Geometry on Solutions", PMLR 221, 2023, <https://arxiv.org/abs/2307.02478>.

    Examples
    --------
    >>> import pymanifold as pm
    >>> w, b = pm.theory.space_curve_solution(1, 1, {(2, 0, 0): 1.0}, curvature_slope=1)
    >>> w.round(6).tolist()  # w_z is -kappa' g_xx / (kappa^2 tau)
    [0.0, 2.0, -2.0]
    """
    bending = as_floats(curvature, "curvature"), as_floats(curvature_slope, "curvature_slope")
    return curve_solution(frenet_curve([bending, as_floats(torsion, "torsion")]), target)


def curve_error_orders(dimension: int) -> Ints:
    """The power of the patch size in each error of `curve_solution`.

    Parameters
    ----------
    dimension : int
        D, for a curve in R^D, up to 30.

    Returns
    -------
    ndarray of shape (D + 1,)
        The powers for w_1, ..., w_D and then b.

    References
    ----------
    Liu, He and Tsai, "Linear Regression on Manifold Structured Data: the Impact of Extrinsic
    Geometry on Solutions", PMLR 221, 2023, <https://arxiv.org/abs/2307.02478>.

    Examples
    --------
    >>> import pymanifold as pm
    >>> pm.theory.curve_error_orders(3).tolist()
    [4, 2, 2, 4]
    """
    dimension = as_count(dimension, "dimension", 1, _MOST_CURVE_DIMENSIONS)
    return np.asarray(2 * ((dimension - np.append(np.arange(1, dimension + 1), 0)) // 2) + 2)
