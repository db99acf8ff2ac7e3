"""The jobs that the library exists for."""

from importlib import import_module
from importlib.util import find_spec

import fastloess
import numpy as np
import peers
import pytest
from inputs import close, clustered, mnist, roll, same_subspace
from problems import problem
from sklearn.datasets import load_digits
from sklearn.manifold import LocallyLinearEmbedding, trustworthiness
from statsmodels.nonparametric.kernel_regression import KernelReg

import pymanifold as pm

TABLE = "targets"
SPECTRA = {
    "disc m = 400, 48 pairs": (lambda: pm.Disc().grid(400), 48, 0.05, 10),
    "interval n = 20,000, 8 pairs": (lambda: pm.Interval().grid(20_000), 8, 0.05, 100),
    "60,000 random points in the disc, 24 pairs": (
        lambda: pm.Disc().sample(60_000, 7),
        24,
        0.06,
        4,
    ),
}


@pytest.mark.parametrize(
    ("name", "target"), [("in the disc", 4), ("in the interval", 4), ("in clusters", 1)]
)
def test_knn(race, name, target):
    domain = pm.Interval() if "interval" in name else pm.Disc()
    X = clustered(500_000, 2) if "clusters" in name else domain.sample(500_000, 7)
    race(
        f"`knn`, k = 12, 500,000 points {name}",
        lambda: pm.knn(X, 12)[0][:, -1],
        peers.searches(X, 12),
        close(1e-14),
        target,
    )


@pytest.mark.parametrize("make", [pm.lle_weights, pm.lle_matrix])
def test_weights(race, make):
    X = pm.Disc().grid(400)

    def check(ours, W):
        close(1e-12)(ours @ X, W @ X if make is pm.lle_weights else X - W @ X)

    race(
        f"`{make.__name__}`, disc m = 400",
        lambda: make(X, 0.05),
        {"SciPy": lambda: peers.ball_weights(X, 0.05, 2)},
        check,
        15,
    )


@pytest.mark.parametrize("name", SPECTRA)
def test_spectrum(race, name):
    make, count, eps, target = SPECTRA[name]
    X = make()
    baseline = {"SciPy": lambda: peers.arpack(peers.ball_weights(X, eps, X.shape[1]), count, eps)}
    race(
        f"`lle_spectrum`, {name}",
        lambda: pm.lle_spectrum(X, count, eps).values.real,
        baseline,
        close(1e-8),
        target,
    )


@pytest.mark.parametrize("method", ["frobenius", "galerkin"])
def test_operator(race, method):
    race(
        f"`LimitOperator.spectrum`, disc, 48 values, {method}",
        lambda: pm.LimitOperator(pm.Disc(), 0.05).spectrum(48, method=method).values,
        {"solve_ivp and brentq": lambda: peers.shooting_spectrum(0.05, 48)},
        close(1e-10),
        50,
    )


def test_continuum(race):
    X = pm.Disc().grid(400)
    race(
        "`continuum_spectrum`, disc, 48 values",
        lambda: pm.continuum_spectrum(pm.Disc(), 0.05, 48).values,
        {"our matrix at m = 400": lambda: pm.lle_spectrum(X, 48, 0.05).values},
        close(0.025),
        1,
    )


@pytest.mark.parametrize(
    ("name", "method", "target"),
    [
        ("roll of 100,000", "standard", 20),
        ("roll of 20,000", "modified", 40),
        ("roll of 20,000", "ltsa", 40),
        ("roll of 20,000", "hessian", 40),
        ("MNIST 10,000 x 784", "standard", 15),
        ("digits", "standard", 5),
    ],
)
def test_embedding(race, name, method, target):
    X = (
        roll(int(name[8:].replace(",", "")))
        if "roll" in name
        else load_digits().data
        if name == "digits"
        else mnist()
    )
    rivals = {
        "scikit-learn": lambda: LocallyLinearEmbedding(
            n_neighbors=12, method=method, n_jobs=-1
        ).fit_transform(X)
    }
    if method != "modified" and find_spec("tapkee"):
        theirs, columns = (
            {"standard": "lle", "hessian": "hlle"}.get(method, method),
            np.asfortranarray(X.T),
        )
        rivals["tapkee"] = lambda: import_module("tapkee").embed(
            columns, theirs, num_neighbors=12, target_dimension=2, check_connectivity=False
        )

    def check(ours, theirs):
        # Digits has tied distances, and our ltsa and hessian patches hold their own point.
        same_subspace(
            0.1 if name == "digits" else 1e-4 if method in ("standard", "modified") else 0.01
        )(ours, theirs)
        assert name != "digits" or trustworthiness(X, ours) > 0.9

    race(
        f"Embedding, {method}, {name}",
        lambda: pm.LocallyLinearEmbedding(n_neighbors=12, method=method).fit_transform(X),
        rivals,
        check,
        target,
    )


def test_transform(race):
    X, new = roll(20_000), roll(100_000, 8)
    ours, theirs = (
        pm.LocallyLinearEmbedding(n_neighbors=12).fit(X),
        LocallyLinearEmbedding(n_neighbors=12, n_jobs=-1).fit(X),
    )
    race(
        "`transform`, 100,000 new points on the roll",
        lambda: ours.transform(new),
        {"scikit-learn": lambda: theirs.transform(new)},
        same_subspace(1e-4),
        20,
    )


def loess(p):
    model = fastloess.Loess(
        30 / len(p.X),
        iterations=0,
        dimensions=p.X.shape[1],
        surface_mode="direct",
        boundary_policy="noboundary",
        distance_metric="euclidean",
        retain_model=True,
    ).fit(p.X.ravel(), p.y)
    return np.asarray(model.predict(p.on.ravel()).y)


@pytest.mark.parametrize(
    ("name", "peer", "target"),
    [
        ("torus", "NumPy plane", 2),
        ("sphere50", "NumPy plane", 3),
        ("torus", "fastloess", 10),
        ("torus", "KernelReg", 500),
    ],
)
def test_regression(race, name, peer, target):
    p, asked = (
        problem(name, seed=7, n=20_000, queries=20_000),
        200 if peer == "KernelReg" else 20_000,
    )
    call = {
        "NumPy plane": lambda: peers.local_plane(p.X, p.y, p.on, 30)[0],
        "fastloess": lambda: loess(p),
        "KernelReg": lambda: KernelReg(p.y, p.X, "ccc", "ll", [0.04] * 3).fit(p.on[:asked])[0],
    }[peer]

    def check(ours, theirs):
        assert p.error(ours) < 1e-3
        close(0.05)(ours[:asked], theirs)

    race(
        f"Regression, fit and 20,000 queries, k = 30, D = {p.X.shape[1]}",
        lambda: pm.ManifoldRegressor(30).fit(p.X, p.y).predict(p.on),
        {peer: call},
        check,
        target,
        asked / 20_000,
    )


@pytest.mark.parametrize(
    ("name", "noise"),
    [("torus", "clean"), ("torus", "both"), ("sphere50", "clean"), ("sphere50", "both")],
)
def test_tuning_cost(race, name, noise):
    p = problem(name, noise, seed=7, n=20_000, queries=20_000)
    model = pm.ManifoldRegressor().fit(p.X, p.y)

    def check(fitted, predicted):
        assert p.error(predicted) < 0.02

    race(
        f"Regression `fit` on auto, D = {p.X.shape[1]}, noise: {noise}",
        lambda: pm.ManifoldRegressor().fit(p.X, p.y),
        {"our own `predict`": lambda: model.predict(p.on)},
        check,
        0.2,
    )


@pytest.mark.parametrize("n", [1000, 20_000])
def test_auto_cost(race, n):
    X = roll(n)
    auto, fixed = (pm.LocallyLinearEmbedding(n_neighbors=k) for k in ("auto", 12))

    def check(ours, theirs):
        assert ours.score(X) > 0.8 * theirs.score(X)

    race(
        f"Embedding on auto, roll of {n:,}",
        lambda: auto.fit(X),
        {"our own fit at k = 12": lambda: fixed.fit(X)},
        check,
        0.25,
    )
