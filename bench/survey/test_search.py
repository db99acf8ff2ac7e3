"""Exact search, on small and large inputs of many shapes."""

import numpy as np
import peers
import pytest
from inputs import (
    close,
    clustered,
    mnist,
    roll,
    sphere,
    uniform,
)
from scipy import sparse
from sklearn.neighbors import KNeighborsTransformer, radius_neighbors_graph

import pymanifold as pm

TABLE = "search"


SEARCHES = {
    "300 x 2, k = 5": lambda: (uniform(300, 2), 5),
    "300 x 50, k = 5": lambda: (uniform(300, 50), 5),
    "3,000 x 3, k = 15": lambda: (uniform(3000, 3), 15),
    "1,000,000 x 3, k = 5": lambda: (uniform(1_000_000, 3), 5),
    "50,000 x 1, k = 200": lambda: (uniform(50_000, 1), 200),
    "100,000 x 5, k = 20": lambda: (uniform(100_000, 5), 20),
    "30,000 x 10, k = 10": lambda: (uniform(30_000, 10), 10),
    "20,000 x 50, k = 100": lambda: (uniform(20_000, 50), 100),
    "8,000 x 300, k = 10": lambda: (uniform(8000, 300), 10),
    "600 x 784, k = 200": lambda: (sphere(600, 3, 784, 0.01), 200),
    "MNIST, k = 30": lambda: (mnist(), 30),
    "6-sphere in 20,000 x 50": lambda: (sphere(20_000, 6, 50, 0.002), 15),
    "surface in 20,000 x 300": lambda: (sphere(20_000, 2, 300, 0.001), 15),
    "clusters, 200,000 x 3": lambda: (clustered(200_000, 3), 10),
    "clusters, 20,000 x 50": lambda: (clustered(20_000, 50), 10),
    "grid, 270,000 x 3": lambda: (pm.Ball(3).grid(81), 10),
    "each row 20 times, 200,000 x 3": lambda: (uniform(10_000, 3).repeat(20, axis=0), 30),
    "float32, 200,000 x 3": lambda: (roll(200_000).astype(np.float32), 10),
    "float32, 8,000 x 300": lambda: (uniform(8000, 300).astype(np.float32), 10),
    "sparse, 5,000 x 20,000": lambda: (
        sparse.random_array((5000, 20_000), density=0.003, rng=0, format="csr"),
        10,
    ),
    "200,000 queries among 50,000 x 2": lambda: (
        uniform(50_000, 2),
        8,
        1.2 * uniform(200_000, 2)[::-1].copy(),
    ),
    "10 queries among 5,000 x 3": lambda: (uniform(5000, 3), 8, uniform(10, 3) ** 2),
    "100 queries among 500,000 x 3": lambda: (roll(500_000), 8, roll(100, 8)),
    "1,000 queries among 20,000 x 300": lambda: (uniform(20_000, 300), 8, uniform(1000, 300) ** 2),
}


@pytest.mark.parametrize("name", SEARCHES)
def test_knn(race, name):
    X, k, *queries = SEARCHES[name]()
    trees = X.shape[1] <= 10 or (
        X.shape[1] < 128 and any(word in name for word in ("sphere", "clusters"))
    )
    rivals = peers.searches(X, k, *queries, trees=trees, brute=X.shape[1] >= 10)
    race(f"`knn`, {name}", lambda: pm.knn(X, k, *queries)[0][:, -1], rivals, close(1e-5))


@pytest.mark.parametrize(
    ("n", "features", "eps"),
    [(300, 2, 0.15), (200_000, 1, 1e-4), (200_000, 3, 0.03), (20_000, 10, 0.6), (8000, 300, 6.4)],
)
def test_radius(race, n, features, eps):
    X = uniform(n, features)
    rivals = {
        "scikit-learn": lambda: radius_neighbors_graph(X, eps, mode="distance", n_jobs=-1).nnz
    }
    if features <= 10:
        rivals["cKDTree"] = lambda: peers.ball_graph(X, eps).nnz
    race(
        f"`radius_neighbors`, {n:,} x {features}",
        lambda: np.int64(pm.radius_neighbors(X, eps).nnz),
        rivals,
        close(0),
    )


def test_transformer(race):
    X = sphere(10_000, 4, 50, 0.02)
    ours, theirs = (
        kind(n_neighbors=90, n_jobs=-1)
        for kind in (pm.KNeighborsTransformer, KNeighborsTransformer)
    )
    race(
        "`KNeighborsTransformer`, 10,000 x 50, k = 90",
        lambda: ours.fit_transform(X).data,
        {"scikit-learn": lambda: theirs.fit_transform(X).data},
        close(1e-6),
    )


def test_transformer_on_new_points(race):
    X, new = np.split(sphere(60_000, 3, 5, 0.01), 2)
    ours, theirs = (
        kind(n_neighbors=15, n_jobs=-1).fit(X)
        for kind in (pm.KNeighborsTransformer, KNeighborsTransformer)
    )
    race(
        "`KNeighborsTransformer.transform`, 30,000 x 5, k = 15",
        lambda: ours.transform(new).data,
        {"scikit-learn": lambda: theirs.transform(new).data},
        close(1e-6),
    )
