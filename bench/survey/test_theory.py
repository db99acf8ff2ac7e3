"""Limit operators, domains and closed forms."""

import numpy as np
import peers
import pytest
from inputs import (
    close,
    generator,
    same_subspace,
)
from scipy.linalg import expm
from scipy.special import jv, yv

import pymanifold as pm

TABLE = "theory"


def test_frobenius(race):
    values, angles = np.linspace(0.5, 20, 50), np.linspace(0.3, np.pi / 2, 200)
    race(
        "`LimitOperator.frobenius`, 50 values x 200 depths",
        lambda: pm.LimitOperator(pm.Disc(), 0.07).frobenius(values, 0.07 * np.sin(angles), 2)[0],
        {
            "solve_ivp": lambda: np.array(
                [peers.shoot(v, 2, 0.07, t_eval=angles).y[0] for v in values]
            )
        },
        close(1e-8),
    )


@pytest.mark.parametrize("count", [4, 200])
def test_limit(race, count):
    race(
        f"`limit_spectrum`, disc, {count} values",
        lambda: pm.limit_spectrum(pm.Disc(), count, "operator").values,
        {"Bessel functions and brentq": lambda: peers.limit_values(count)},
        close(1e-9),
    )


def test_annulus_limit(race):
    def mismatch(k, order):
        return jv(order, k / 2) * yv(order, k) - jv(order, k) * yv(order, k / 2)

    race(
        "`limit_spectrum`, annulus, 20 Dirichlet values",
        lambda: pm.limit_spectrum(pm.Annulus(0.5), 20, boundary="dirichlet").values,
        {"Bessel functions and brentq": lambda: peers.disc_roots(mismatch, 40)[1:21]},
        close(1e-9),
    )


def test_few_values(race):
    race(
        "`LimitOperator.spectrum`, disc, 4 values",
        lambda: pm.LimitOperator(pm.Disc(), 0.1).spectrum(4).values,
        {"solve_ivp and brentq": lambda: peers.shooting_spectrum(0.1, 4)},
        close(1e-9),
    )


def test_functions(race):
    X, spectrum = 0.9 * pm.Disc().sample(50_000, 7), pm.LimitOperator(pm.Disc(), 0.05).spectrum(21)

    def bessel():
        r, angle, orders = np.hypot(*X.T), np.arctan2(*X.T), spectrum.orders[1:]
        modes = sorted(set(zip(np.sqrt(8 * spectrum.values[1:]), orders, strict=True)))
        waves = (jv(order, k * r) * np.exp(1j * order * angle) for k, order in modes)
        return np.array([part for wave in waves for part in (wave.real, wave.imag) if part.any()]).T

    race(
        "`OperatorSpectrum.functions`, 21 at 50,000 points",
        lambda: spectrum.functions(X)[:, 1:],
        {"Bessel functions, inside the layer only": bessel},
        same_subspace(1e-7),
    )


def plain_grid(m):
    x, y = np.meshgrid(*[np.linspace(-1, 1, m)] * 2, indexing="ij", copy=False)
    inside = x * x + y * y <= 1
    return np.column_stack([x[inside], y[inside]])


def plain_sample(n):
    rng = generator()
    radii, angles = np.sqrt(rng.random(n)), rng.uniform(0, 2 * np.pi, n)
    return np.column_stack([radii * np.cos(angles), radii * np.sin(angles)])


def plain_depth(X):
    return 1 - np.sqrt(np.einsum("nd,nd->n", X, X))


@pytest.mark.parametrize(
    "name", ["Disc.grid", "Disc.sample", "Disc.depth", "LimitOperator.coefficients"]
)
def test_closed_forms(race, name):
    disc, X = pm.Disc(), plain_sample(1_000_000)
    operator = pm.LimitOperator(disc, 0.05)
    ours, plain = {
        "Disc.grid": (lambda: disc.grid(1128), lambda: plain_grid(1128)),
        "Disc.sample": (lambda: disc.sample(len(X), 7), lambda: plain_sample(len(X))),
        "Disc.depth": (lambda: disc.depth(X), lambda: plain_depth(X)),
        "LimitOperator.coefficients": (
            lambda: operator.coefficients(X).normal,
            lambda: peers.disc_coefficients(np.minimum(plain_depth(X) / 0.05, 1))[0],
        ),
    }[name]

    def check(found, expected):
        if name == "Disc.sample":
            close(0.01)(np.cov(found.T), np.cov(expected.T))
        else:
            close(1e-12)(found, expected)

    race(f"`{name}`, 1,000,000 points", ours, {"NumPy": plain}, check)


def test_graph_solution(race):
    kappas, gradient, hessian = np.array([1.0, 3, -2, 0.5]), np.arange(5.0), np.diag([1.0, 2, 0, 4])

    def fitted():
        nodes, weights = np.polynomial.legendre.leggauss(3)
        sites = np.indices((3,) * 4).reshape(4, -1).T
        x, roots = nodes[sites], np.sqrt(weights[sites].prod(axis=1))
        X = np.column_stack([x, x**2 @ kappas, np.ones(len(x))])
        y = X[:, :5] @ gradient + (x @ hessian * x).sum(axis=1) / 2
        return np.linalg.lstsq(X * roots[:, None], y * roots)[0][:5]

    race(
        "`theory.hypersurface_solution` (`graph_solution`), m = 4",
        lambda: pm.theory.hypersurface_solution(kappas, 0, gradient, hessian)[0],
        {"NumPy fit by quadrature": fitted},
        close(1e-10),
    )


def test_curve_solution(race):
    def fitted():
        turning = np.array([[0, 2, 0], [-2, 0, 1], [0, -1, 0]])
        motion = np.block([[np.zeros((1, 1)), np.eye(1, 3)], [np.zeros((3, 1)), turning]])
        X = expm(np.linspace(-0.01, 0.01, 21)[:, None, None] * motion)[:, 0, 1:]
        return np.linalg.lstsq(np.c_[X, X[:, 0] * 0 + 1], X[:, 0] ** 2 + X[:, 0] * X[:, 1])[0][:3]

    race(
        "`theory.space_curve_solution` (`frenet_curve`, `curve_solution`)",
        lambda: pm.theory.space_curve_solution(2, 1, {(2, 0, 0): 1, (1, 1, 0): 1})[0],
        {"SciPy fit on a short arc": fitted},
        close(0.01),
    )


def test_convergence_study(race):
    def script():
        limit = peers.shooting_spectrum(0.15, 2)[1:]
        found = [
            peers.arpack(peers.ball_weights(pm.Disc().grid(m), 0.15, 2), 2, 0.15)[1:]
            for m in (60, 90, 130)
        ]
        return abs(np.array(found) / limit - 1).max(axis=1)

    race(
        "`convergence_study`, disc, three grids",
        lambda: pm.convergence_study(pm.Disc(), [60, 90, 130], 0.15, 2).errors,
        {"SciPy": script},
        close(1e-5),
    )
