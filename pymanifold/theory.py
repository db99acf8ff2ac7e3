"""What a linear fit to data on a manifold converges to, as its patch shrinks.

The frame has m tangent coordinates x, then normal ones y_a = x' S_a x / 2 + O(|x|^3). The target
is g, and the fit is w . (x, y) + b. A polynomial is a mapping from exponents to coefficients:
`{(2, 0): 3.0, (0, 1): -1.0}` is 3 x^2 - y.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ._base.storage import Result
from ._base.validation import as_choice, as_count, as_floats, as_positive
from ._types import Floats, Ints

__all__ = [
    "Uniqueness",
    "curve_error_orders",
    "curve_solution",
    "frenet_curve",
    "graph_solution",
    "hypersurface_solution",
    "plane_curve_solution",
    "space_curve_solution",
    "uniqueness",
]

Polynomial = Mapping[tuple[int, ...], float]
Solution = tuple[Floats, float]
_MOST_CURVE_DIMENSIONS = 30


def _shaped(value: Any, name: str, *shapes: tuple[int, ...]) -> Floats:
    array = as_floats(value, name)
    if array.shape not in shapes:
        raise ValueError(
            f"{name} must have shape {' or '.join(map(str, shapes))}, but has {array.shape}"
        )
    return array


def _as_forms(second_forms: Any) -> Floats:
    forms = as_floats(second_forms, "second_forms")
    forms = forms[None] if forms.ndim == 2 else forms
    if forms.ndim != 3 or forms.shape[1] != forms.shape[2] or not forms.size:
        raise ValueError(f"second_forms must have shape (codimension, m, m), but has {forms.shape}")
    return np.asarray((forms + forms.mT) / 2)


def _flat_rows(columns: Floats) -> Floats:
    """Orthonormal rows that span the combinations of the columns that vanish."""
    # Scaled first, so that a slight bend is not taken for none.
    lengths = np.sqrt(np.vecdot(columns.T, columns.T))
    lengths[lengths == 0] = 1
    _, values, rows = np.linalg.svd(columns / lengths, full_matrices=len(columns) < len(lengths))
    flat = rows[np.count_nonzero(values > 1e-13 * values[0]) :]
    return np.linalg.qr((flat / lengths).T)[0].T


def _covariances(forms: Floats, patch: str) -> tuple[Floats, float]:
    """Of the functions x' A x / 2 on the patch of size 1, and the variance of a coordinate."""
    m, diagonals = forms.shape[1], np.einsum("aii->ai", forms)
    products, traces = np.einsum("aij,bij->ab", forms, forms), diagonals.sum(axis=1)
    if as_choice(patch, "patch", ("cube", "ball", "gaussian")) == "cube":
        return products / 18 - diagonals @ diagonals.T / 30, 1 / 3
    if patch == "ball":
        spread = 1 / (m + 2)
        return (products - spread * np.outer(traces, traces)) * spread / (2 * (m + 4)), spread
    return products / 2, 1.0


def graph_solution(
    second_forms: Any,
    value: float,
    gradient: Any,
    hessian: Any,
    size: float = 1.0,
    patch: str = "cube",
    noise: float = 0.0,
    labels: str = "noisy",
) -> Solution:
    """The leading-order (w, b) in any codimension. w errs by O(size^2), and b by O(size^4).

    The normal weights are the true slopes plus the regression of g's tangential Hessian on the
    second forms, and so grow as 1 / curvature.

    Args:
        second_forms: S, of shape (codimension, m, m).
        value: g at the origin.
        gradient: Its gradient, tangent coordinates first.
        hessian: Its Hessian, of shape (D, D), or just the tangential block.
        size: The half-width of the cube, the radius of the ball or the Gaussian's deviation.
        patch: "cube", as in the paper, "ball", as a neighbour search gives, or "gaussian".
        noise: The standard deviation of noise added to each normal coordinate.
        labels: "noisy" evaluates g again after the noise, as the paper does. "clean" keeps the
            labels fixed, which makes the noise a ridge.
    """
    forms = _as_forms(second_forms)
    normals, m = forms.shape[:2]
    w = _shaped(gradient, "gradient", (m + normals,)).copy()
    bends = _shaped(hessian, "hessian", (m + normals, m + normals), (m, m))
    size, variance = as_positive(size, "size"), as_positive(noise, "noise", or_zero=True) ** 2
    fixed = as_choice(labels, "labels", ("noisy", "clean")) == "clean"
    if variance == 0 and len(_flat_rows(forms.reshape(normals, -1).T)):
        raise ValueError(
            "the second forms are linearly dependent, so the fit has no limit at this order: see "
            "uniqueness, or add noise"
        )
    tangential = (bends[:m, :m] + bends[:m, :m].T) / 2
    covariances, spread = _covariances(np.concatenate([forms, tangential[None]]), patch)
    ridge = variance / size**4
    excess = np.linalg.solve(
        covariances[:-1, :-1] + ridge * np.eye(normals),
        covariances[:-1, -1] - fixed * ridge * w[m:],
    )
    w[m:] += excess
    unexplained = tangential.trace() - excess @ np.einsum("aii->a", forms)
    b = _shaped(value, "value", ()) + spread * size**2 / 2 * unexplained
    return w, float(b + (not fixed) * variance / 2 * bends[m:, m:].trace())


def hypersurface_solution(
    kappas: Any, value: float, gradient: Any, hessian: Any, **options: Any
) -> Solution:
    """Theorem 2.4, for y = sum of kappas[i] x_i^2. Each kappa is half a principal curvature.

    The options are those of `graph_solution`.
    """
    return graph_solution(
        np.diag(2 * as_floats(kappas, "kappas").ravel()), value, gradient, hessian, **options
    )


def plane_curve_solution(
    kappa: float, value: float, gradient: Any, hessian: Any, **options: Any
) -> Solution:
    """Equation (2.1), for y = kappa x^2. The options are those of `graph_solution`."""
    return hypersurface_solution(_shaped(kappa, "kappa", ()), value, gradient, hessian, **options)


@dataclass(frozen=True, repr=False, eq=False)
class Uniqueness(Result):
    """Whether a linear fit on a patch has one solution.

    Attributes:
        unique: The patch lies in no affine hyperplane.
        bounded: The second forms are independent, so w stays finite as the patch shrinks.
        flat_directions: Orthonormal rows, in all D coordinates, along which w is free.
    """

    unique: bool
    bounded: bool
    flat_directions: Floats


def uniqueness(graph: Any) -> Uniqueness:
    """Theorem 2.5, made exact: a flat direction need not be a coordinate.

    Args:
        graph: Second forms, of shape (codimension, m, m), or for each normal coordinate its
            polynomial in x.
    """
    if isinstance(graph, Sequence) and graph and all(isinstance(y, Mapping) for y in graph):
        monomials = sorted({powers for y in graph for powers in y})
        if len({len(powers) for powers in monomials}) != 1 or min(map(sum, monomials)) < 2:
            raise ValueError(
                "graph's polynomials must share their variables, and start at degree 2"
            )
        table = as_floats([[y.get(powers, 0.0) for y in graph] for powers in monomials], "graph")
        m, quadratic = len(monomials[0]), table * (np.sum(monomials, axis=1) == 2)[:, None]
    else:
        forms = _as_forms(graph)
        m, table = forms.shape[1], forms.reshape(len(forms), -1).T
        quadratic = table
    flat = _flat_rows(table)
    return Uniqueness(not len(flat), not len(_flat_rows(quadratic)), np.pad(flat, ((0, 0), (m, 0))))


def _product(a: Floats, b: Floats) -> Floats:
    return np.convolve(a, b)[: len(a)]


def _powers(series: Floats, most: int) -> Floats:
    powers = np.zeros((most + 1, len(series)))
    powers[0, 0] = 1
    for n in range(most):
        powers[n + 1] = _product(powers[n], series)
    return powers


def curve_solution(curve: Any, target: Polynomial) -> Solution:
    """The limit (w, b) on a curve in R^D: Theorems B.2 and B.4, corrected to hold for any curve.

    It makes w . r(x) match g(r(x)) up to x^D.

    Args:
        curve: Taylor coefficients of r(x), with `curve[n, a]` that of x^n in coordinate a, for n
            from 0 to at least D. `frenet_curve` gives them from curvatures.
        target: g, as a polynomial in the D coordinates.
    """
    series = as_floats(curve, "curve")
    if series.ndim != 2 or not 0 < series.shape[1] < len(series):
        raise ValueError(f"curve must have shape (D + 1 or more, D), but has {series.shape}")
    ambient = series.shape[1]
    series, along = series[: ambient + 1], np.zeros(ambient + 1)
    for exponents, coefficient in target.items():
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
    if len(_flat_rows(series[1:])):
        raise ValueError(
            f"the curve's first {ambient} derivatives do not span the space: the fit has no limit"
        )
    w = np.linalg.solve(series[1:], along[1:])
    return w, float(along[0] - w @ series[0])


def frenet_curve(curvatures: Sequence[Any]) -> Floats:
    """A curve's Taylor coefficients over its tangent, in its Frenet frame, for `curve_solution`.

    Args:
        curvatures: The D - 1 true curvatures. Each is a number, or its Taylor coefficients in arc
            length: `[[1, 1], 1]` has curvature 1 + s and torsion 1.
    """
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
    """Theorem B.2, with the missing term in the curvature's derivative along the curve."""
    return curve_solution(frenet_curve([[curvature, curvature_slope], torsion]), target)


def curve_error_orders(dimension: int) -> Ints:
    """The power of the patch size in the error of w_1, ..., w_D and then b, for a curve in R^D."""
    dimension = as_count(dimension, "dimension", 1, _MOST_CURVE_DIMENSIONS)
    return np.asarray(2 * ((dimension - np.append(np.arange(1, dimension + 1), 0)) // 2) + 2)
