"""Reference values, sample data, and slow formulas that share no code with the library."""

import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.datasets import make_s_curve, make_swiss_roll

import pymanifold as pm

DATA = Path(__file__).parent / "data"
LLE = json.loads((DATA / "lle-reference.json").read_text())
REGRESSION = json.loads((DATA / "regression-reference.json").read_text())

large = pytest.mark.skipif(pm.backend() != "cpp", reason="too slow without the extension")


def run_python(code, timeout=240, **environment):
    done = subprocess.run(
        [sys.executable, "-P", "-c", textwrap.dedent(code)],
        capture_output=True,
        text=True,
        timeout=timeout,
        env=os.environ | environment,
    )
    assert done.returncode == 0, done.stderr
    return done


def assert_values(found, expected, tolerance):
    """Relative, except for the zero eigenvalue."""
    expected = np.array(expected)
    assert (abs(found - expected) <= tolerance * np.where(expected == 0, 1, abs(expected))).all()


def brute_knn(X, k, queries=None):
    distances = cdist(X if queries is None else queries, X)
    if queries is None:
        np.fill_diagonal(distances, np.inf)
    indices = np.argsort(distances, axis=1, kind="stable")[:, :k]
    return np.take_along_axis(distances, indices, 1), indices


def brute_balls(X, eps):
    inside = cdist(X, X) < eps * (1 - 1e-12)
    np.fill_diagonal(inside, False)
    return [np.flatnonzero(row) for row in inside]


def literal_weights(X, neighbors, c=0.0, reg=0.0):
    """The paper's k x k solve."""
    W = np.zeros((len(X), len(X)))
    for i, row in enumerate(neighbors):
        gram = (X[row] - X[i]) @ (X[row] - X[i]).T
        z = np.linalg.solve(gram + (c + reg * np.trace(gram)) * np.eye(len(row)), np.ones(len(row)))
        W[i, row] = z / z.sum()
    return W


def sheet(kind="roll", n=1000, seed=0):
    """Points, and the coordinates that unroll them without stretching."""
    if kind == "s":
        X, along = make_s_curve(n, random_state=seed)
        return X, np.column_stack([along, X[:, 1]])
    X, angle = make_swiss_roll(n, random_state=seed, hole=kind == "hole")
    return X, np.column_stack([angle**2 / 2, X[:, 1]])


def explained(embedding, truth):
    """R^2 of each true coordinate on the embedding."""
    design = np.column_stack([np.ones(len(embedding)), embedding])
    return 1 - (truth - design @ np.linalg.lstsq(design, truth)[0]).var(axis=0) / truth.var(axis=0)


def polynomial(terms):
    return {tuple(exponents): coefficient for coefficient, exponents in terms}


def evaluate(terms, X):
    return sum(
        coefficient * (X ** np.array(exponents)).prod(axis=1)
        for exponents, coefficient in terms.items()
    )


def population_fit(graph, target, size, dim=1):
    """w and b of exact least squares on the cube, by Gauss quadrature. `graph` maps x to points."""
    nodes, weights = np.polynomial.legendre.leggauss(16)
    grid = np.indices((16,) * dim).reshape(dim, -1).T
    X = graph(size * nodes[grid])
    fit = pm.affine_fit(X, target(X), weights[grid].prod(axis=1))
    return np.append(fit.coef, fit.intercept)


def rms(errors):
    return np.sqrt(np.mean(np.square(errors)))


def mesh(*axes):
    return np.stack(np.meshgrid(*axes), -1).reshape(-1, len(axes))


def sphere(n, features=3):
    X = np.random.default_rng(0).standard_normal((n, features))
    return X / np.linalg.norm(X, axis=1, keepdims=True)
