"""Regression, and geometry from samples."""

import numpy as np
import peers
import pytest
from inputs import (
    bent_box,
    close,
    generator,
    sphere,
    uniform,
)
from sklearn.linear_model import LinearRegression

import pymanifold as pm

TABLE = "regression"


def alike(ours, theirs):
    assert np.corrcoef(ours.ravel(), theirs.ravel())[0, 1] > 0.9


@pytest.mark.parametrize(
    ("n", "features", "rank"),
    [
        (300, 3, 3),
        (1_000_000, 3, 3),
        (100_000, 50, 50),
        (100_000, 50, 6),
        (5000, 784, 784),
        (600, 784, 784),
    ],
)
def test_affine(race, n, features, rank):
    X = generator().standard_normal((n, rank))
    X = X if rank == features else X @ uniform(rank, features)
    y = np.sin(X[:, 0])
    rivals = {
        "NumPy lstsq": lambda: np.linalg.lstsq(X - X.mean(axis=0), y - y.mean())[0],
        "scikit-learn": lambda: LinearRegression().fit(X, y).coef_,
    }
    race(
        f"`affine_fit`, {n:,} x {features} of rank {rank}",
        lambda: pm.affine_fit(X, y).coef,
        rivals,
        close(1e-8),
    )


def test_ill_conditioned_affine(race):
    X = bent_box(2000, 4, 300).round(3)
    y = np.sin(X[:, 0])
    race(
        "`affine_fit`, 2,000 x 300, ill-conditioned",
        lambda: pm.affine_fit(X, y).coef,
        {"NumPy lstsq": lambda: np.linalg.lstsq(X - X.mean(axis=0), y - y.mean())[0]},
        close(1e-8),
    )


@pytest.mark.parametrize(
    ("n", "dim", "features", "k", "method"),
    [
        (300, 1, 2, 10, "predict"),
        (200_000, 2, 3, 12, "predict"),
        (10_000, 2, 5, 200, "predict"),
        (10_000, 4, 10, 60, "predict"),
        (3000, 6, 50, 100, "predict"),
        (3000, 2, 784, 30, "predict"),
        (20_000, 2, 10, 30, "gradient"),
    ],
)
def test_regressor(race, n, dim, features, k, method):
    X, queries = np.split(sphere(2 * n, dim, features), 2)
    y = np.sin(2 * X[:, 0] / X[:, 0].std() / 2)
    model = pm.ManifoldRegressor(k, dim, "chart").fit(X, y)

    race(
        f"`{method}`, {dim}-manifold, {n:,} x {features}, k = {k}",
        lambda: getattr(model, method)(queries),
        {"NumPy plane": lambda: peers.local_plane(X, y, queries, k, 0.01)[method == "gradient"]},
        alike,
    )


def test_wide_ridge(race):
    X, queries = np.split(bent_box(2000, 6, 784), 2)
    y = np.sin(X[:, 0] / X[:, 0].std())
    model = pm.ManifoldRegressor(80, method="ridge").fit(X, y)
    race(
        "`predict` with a ridge, 1,000 x 784, k = 80",
        lambda: model.predict(queries),
        {"NumPy plane": lambda: peers.local_plane(X, y, queries, 80)[0]},
        alike,
    )


@pytest.mark.parametrize("n", [300, 3000, 300_000])
def test_fit_and_predict(race, n):
    X, queries = np.split(sphere(2 * n, 2, 3), 2)
    y = np.sin(2 * X[:, 0])
    race(
        f"`fit` and `predict`, {n:,} x 3, k = 20",
        lambda: pm.ManifoldRegressor(20).fit(X, y).predict(queries),
        {"NumPy plane, untuned": lambda: peers.local_plane(X, y, queries, 20)[0]},
        close(0.2),
    )


def test_standard_errors(race):
    X, queries = np.split(sphere(40_000, 2, 3), 2)
    y = np.sin(2 * X[:, 0]) + 0.1 * np.cos(1e6 * X[:, 1])
    model = pm.ManifoldRegressor(40, 2, "tangent").fit(X, y)
    race(
        "`predict` with `return_std`, 20,000 x 3, k = 40",
        lambda: model.predict(queries, return_std=True)[0],
        {"NumPy plane, values alone": lambda: peers.local_plane(X, y, queries, 40)[0]},
        close(0.1),
    )


def test_principal_curvatures(race):
    X = sphere(5000, 2, 50)
    race(
        "`local_geometry` and its `principal_curvatures`, 5,000 x 50",
        lambda: pm.local_geometry(X, 2, 27).principal_curvatures.mean(),
        {"NumPy, their mean alone": lambda: peers.surface_bending(X, 27, X).mean()},
        close(0.05),
    )


@pytest.mark.parametrize(
    ("n", "features", "call"),
    [
        (300, 3, "local_geometry"),
        (100_000, 3, "local_geometry"),
        (300, 3, "diagnose"),
        (20_000, 3, "diagnose"),
    ],
)
def test_geometry(race, n, features, call):
    X = sphere(n, 2, features)
    model = pm.ManifoldRegressor(27).fit(X, np.sin(3 * X[:, 0]))
    ours = {
        "local_geometry": lambda: np.linalg.norm(
            pm.local_geometry(X, 2, 27).mean_curvature, axis=1
        ),
        "diagnose": lambda: model.diagnose(X).curvature,
    }[call]
    race(
        f"`{call}`, {n:,} x {features}",
        ours,
        {"NumPy": lambda: peers.surface_bending(X, 27, X)},
        lambda a, b: close(0.2)(a.mean(), b.mean()),
    )


@pytest.mark.parametrize("n", [300, 50_000])
def test_frenet(race, n):
    t = generator().uniform(0, n / 125, n)
    X = np.column_stack([np.cos(t), np.sin(t), t / 2])
    race(
        f"`frenet_frames`, {n:,} x 3",
        lambda: pm.frenet_frames(X).curvatures[:, 0],
        {"NumPy": lambda: peers.curve_bending(X, 32)},
        close(0.01),
    )


@pytest.mark.parametrize(
    ("n", "dim", "features"), [(300, 2, 3), (200_000, 3, 10), (10_000, 6, 300)]
)
def test_dimension(race, n, dim, features):
    X = sphere(n, dim, features)

    def plain():
        variances = peers.local_axes(X, 12 * dim, X[:100])[1]
        return (np.median(variances / variances[:, :1], axis=0) > 0.25).sum()

    race(
        f"`intrinsic_dimension`, {n:,} x {features}",
        lambda: np.int64(pm.intrinsic_dimension(X)),
        {"NumPy, told the patch size": plain},
        close(0),
    )


@pytest.mark.parametrize(("n", "eps"), [(300, 0.6), (60_000, 0.06)])
def test_depth(race, n, eps):
    X = (pm.Disc() if n < 1000 else pm.Annulus(0.3)).sample(n, 7)

    def plain():
        graph = peers.ball_graph(X, eps)
        return np.linalg.norm((graph @ X + X) / (graph.sum(axis=1)[:, None] + 1) - X, axis=1)

    def check(ours, theirs):
        assert np.corrcoef(ours, theirs)[0, 1] < -0.9

    race(
        f"`boundary_depth`, {n:,} points",
        lambda: pm.boundary_depth(X, eps, 2),
        {"SciPy": plain},
        check,
    )
