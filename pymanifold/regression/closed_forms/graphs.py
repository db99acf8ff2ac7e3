"""The limit of a linear fit on a graph over its tangent space, and when the fit is unique."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..._base.errors import plain_errors
from ..._base.storage import Result
from ..._base.validation import as_choice, as_floats, as_positive
from ..._types import Floats

type Solution = tuple[Floats, float]
type Polynomial = Mapping[tuple[int, ...], float]


def _shaped(value: ArrayLike, name: str, *shapes: tuple[int, ...]) -> Floats:
    array = as_floats(value, name)
    if array.shape not in shapes:
        raise ValueError(
            f"{name} must have shape {' or '.join(map(str, shapes))}, but has {array.shape}"
        )
    return array


def _as_forms(value: object, name: str) -> Floats:
    forms = as_floats(value, name)
    forms = forms[None] if forms.ndim == 2 else forms
    if forms.ndim != 3 or forms.shape[1] != forms.shape[2] or not forms.size:
        raise ValueError(f"{name} must have shape (codimension, m, m), but has {forms.shape}")
    return np.asarray((forms + forms.mT) / 2)


def as_polynomial(value: object, name: str) -> Polynomial:
    if not hasattr(value, "items") or not all(isinstance(key, tuple) for key, _ in value.items()):
        raise ValueError(f"{name} must map tuples of exponents to coefficients, as {{(2, 0): 3.0}}")
    return dict(value.items())


def null_space(columns: Floats) -> Floats:
    """Orthonormal rows that span the combinations of the columns that vanish."""
    # Scaled first, so that a slight curvature is not taken for none.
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


@plain_errors
def graph_solution(
    second_forms: ArrayLike,
    value: float,
    gradient: ArrayLike,
    hessian: ArrayLike,
    size: float = 1.0,
    patch: str = "cube",
    noise: float = 0.0,
    labels: str = "noisy",
) -> Solution:
    """The leading-order (w, b) in any codimension. w errs by O(size^2), and b by O(size^4).

    The normal weights are the true slopes plus the regression of g's tangential Hessian on the
    second forms, and so grow as 1 / curvature.

    Parameters
    ----------
    second_forms : array_like of shape (codimension, m, m)
        The second fundamental forms S. There are D = m + codimension coordinates.
    value : float
        g at the origin.
    gradient : array_like of shape (D,)
        Its gradient, tangent coordinates first.
    hessian : array_like of shape (D, D) or (m, m)
        Its Hessian, or just the tangential block.
    size : float
        The half-width of the cube, the radius of the ball or the Gaussian's deviation.
    patch : {"cube", "ball", "gaussian"}
        The paper uses a cube, and a neighbour search gives a ball.
    noise : float
        The standard deviation of noise added to each normal coordinate.
    labels : {"noisy", "clean"}
        "noisy" evaluates g again after the noise, as the paper does. "clean" keeps the labels
        fixed, which makes the noise a ridge.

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
    >>> w, b = pm.theory.graph_solution([[[4.0]]], 1.0, [3.0, 0.0], [[2.0]])
    >>> w.round(6).tolist(), round(b, 6)  # on y = 2 x^2, 1 + 3 x + x^2 is 1 + 3 x + y / 2
    ([3.0, 0.5], 1.0)
    """
    forms = _as_forms(second_forms, "second_forms")
    normals, m = forms.shape[:2]
    w = _shaped(gradient, "gradient", (m + normals,)).copy()
    second = _shaped(hessian, "hessian", (m + normals, m + normals), (m, m))
    size, variance = as_positive(size, "size"), as_positive(noise, "noise", or_zero=True) ** 2
    if not 1e-75 < size < 1e75:
        raise ValueError(f"size**4 is out of range for size = {size:g}: rescale the coordinates")
    fixed = as_choice(labels, "labels", ("noisy", "clean")) == "clean"
    if variance == 0 and len(null_space(forms.reshape(normals, -1).T)):
        raise ValueError(
            "the second forms are linearly dependent, so the fit has no limit at this order: see "
            "uniqueness, or add noise"
        )
    tangential = (second[:m, :m] + second[:m, :m].T) / 2
    covariances, spread = _covariances(np.concatenate([forms, tangential[None]]), patch)
    ridge = variance / size**4
    excess = np.linalg.solve(
        covariances[:-1, :-1] + ridge * np.eye(normals),
        covariances[:-1, -1] - fixed * ridge * w[m:],
    )
    w[m:] += excess
    unexplained = tangential.trace() - excess @ np.einsum("aii->a", forms)
    b = _shaped(value, "value", ()) + spread * size**2 / 2 * unexplained
    return w, float(b + (not fixed) * variance / 2 * second[m:, m:].trace())


@plain_errors
def hypersurface_solution(
    kappas: ArrayLike, value: float, gradient: ArrayLike, hessian: ArrayLike, **options: Any
) -> Solution:
    """Theorem 2.4, for y = sum of kappas[i] x_i^2.

    Parameters
    ----------
    kappas : array_like of shape (m,)
        Each is half a principal curvature.
    value : float
        g at the origin.
    gradient : array_like of shape (m + 1,)
        Its gradient, tangent coordinates first.
    hessian : array_like of shape (m + 1, m + 1) or (m, m)
        Its Hessian, or just the tangential block.
    **options : dict
        `size`, `patch`, `noise` and `labels`, as in `graph_solution`.

    Returns
    -------
    w : ndarray of shape (m + 1,)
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
    >>> w, b = pm.theory.hypersurface_solution([1, 3], 0, [0, 0, 0], [[2, 0], [0, 0]])
    >>> w.round(6).tolist()  # for g = x_1^2, w_y is 1 / (1^2 + 3^2)
    [0.0, 0.0, 0.1]
    """
    if not (kappas := as_floats(kappas, "kappas").ravel()).size:
        raise ValueError("kappas must hold at least one value")
    return graph_solution(np.diag(2 * kappas), value, gradient, hessian, **options)


def plane_curve_solution(
    kappa: float, value: float, gradient: ArrayLike, hessian: ArrayLike, **options: Any
) -> Solution:
    """Equation (2.1), for y = kappa x^2.

    Parameters
    ----------
    kappa : float
        Half the curvature.
    value : float
        g at the origin.
    gradient : array_like of shape (2,)
        Its gradient, tangent coordinates first.
    hessian : array_like of shape (2, 2) or (1, 1)
        Its Hessian, or just the tangential block.
    **options : dict
        `size`, `patch`, `noise` and `labels`, as in `graph_solution`.

    Returns
    -------
    w : ndarray of shape (2,)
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
    >>> w, b = pm.theory.plane_curve_solution(0.1, 10, [3, 4], [[4, 6], [6, 4]])
    >>> w.round(6).tolist(), round(b, 6)  # w_y is g_y + g_xx / (2 kappa)
    ([3.0, 24.0], 10.0)
    """
    return hypersurface_solution(_shaped(kappa, "kappa", ()), value, gradient, hessian, **options)


@dataclass(frozen=True, repr=False, eq=False)
class Uniqueness(Result):
    """Whether a linear fit on a patch has one solution.

    Attributes
    ----------
    unique : bool
        The patch lies in no affine hyperplane.
    bounded : bool
        The second forms are independent, so w stays finite as the patch shrinks.
    flat_directions : ndarray of shape (k, D)
        Orthonormal rows, in all D coordinates, along which w is free.

    Examples
    --------
    >>> import pymanifold as pm
    >>> found = pm.theory.uniqueness([{(4,): 1.0}])  # y = x^4
    >>> found.unique, found.bounded
    (True, False)
    """

    unique: bool
    bounded: bool
    flat_directions: Floats


@plain_errors
def uniqueness(graph: ArrayLike | Sequence[Polynomial]) -> Uniqueness:
    """Theorem 2.5, made exact: a flat direction need not be a coordinate.

    Parameters
    ----------
    graph : array_like of shape (codimension, m, m), or sequence of mappings
        Second forms, or for each normal coordinate its polynomial in x.

    Returns
    -------
    Uniqueness
        The verdict, and the flat directions.

    References
    ----------
    Liu, He and Tsai, "Linear Regression on Manifold Structured Data: the Impact of Extrinsic
    Geometry on Solutions", PMLR 221, 2023, <https://arxiv.org/abs/2307.02478>.

    Examples
    --------
    >>> import pymanifold as pm
    >>> found = pm.theory.uniqueness([[[3.0]], [[4.0]]])  # 4 y_1 - 3 y_2 = 0
    >>> found.unique, abs(found.flat_directions).round(6).tolist()
    (False, [[0.0, 0.8, 0.6]])
    """
    if isinstance(graph, Sequence) and graph and all(isinstance(y, Mapping) for y in graph):
        graph = [as_polynomial(y, "each of graph") for y in graph]
        monomials = sorted({powers for y in graph for powers in y})
        if len({len(powers) for powers in monomials}) != 1 or min(map(sum, monomials)) < 2:
            raise ValueError(
                "graph's polynomials must share their variables, and start at degree 2"
            )
        table = as_floats([[y.get(powers, 0.0) for y in graph] for powers in monomials], "graph")
        m, quadratic = len(monomials[0]), table * (np.sum(monomials, axis=1) == 2)[:, None]
    else:
        forms = _as_forms(graph, "graph")
        m, table = forms.shape[1], forms.reshape(len(forms), -1).T
        quadratic = table
    flat = null_space(table)
    return Uniqueness(not len(flat), not len(null_space(quadratic)), np.pad(flat, ((0, 0), (m, 0))))
