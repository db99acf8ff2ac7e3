"""The embedding, and the methods of a fitted one."""

import numpy as np
import peers
import pytest
from inputs import (
    bent_box,
    close,
    roll,
    same_subspace,
    uniform,
)
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.manifold import LocallyLinearEmbedding, locally_linear_embedding

import pymanifold as pm

TABLE = "embedding"


EMBEDDINGS = {
    "300 x 3, k = 8": lambda: (bent_box(300, 2, 3), {"n_neighbors": 8}),
    "300 x 3, ltsa": lambda: (bent_box(300, 2, 3), {"method": "ltsa"}),
    "5,000 x 1, k = 20": lambda: (
        np.linspace(0, 1, 5000)[:, None] ** 1.3,
        {"n_neighbors": 20, "n_components": 1},
    ),
    "5,000 x 10, k = 200": lambda: (bent_box(5000, 2, 10), {"n_neighbors": 200}),
    "2,000 x 10, k = 100, modified": lambda: (
        bent_box(2000, 2, 10),
        {"n_neighbors": 100, "method": "modified"},
    ),
    "3,000 x 300, modified": lambda: (
        bent_box(3000, 3, 300),
        {"n_neighbors": 20, "n_components": 3, "method": "modified"},
    ),
    "3,000 x 50, 20 components": lambda: (
        bent_box(3000, 3, 50),
        {"n_neighbors": 30, "n_components": 20},
    ),
    "6-manifold, 6,000 x 50": lambda: (
        bent_box(6000, 6, 50),
        {"n_neighbors": 20, "n_components": 6},
    ),
    "4-manifold, 3,000 x 50, ltsa": lambda: (
        bent_box(3000, 4, 50),
        {"n_neighbors": 25, "n_components": 4, "method": "ltsa"},
    ),
    "2,000 x 5, dense solver": lambda: (bent_box(2000, 2, 5), {"eigen_solver": "dense"}),
    "float32, 20,000 x 3": lambda: (roll(20_000).astype(np.float32), {}),
}


@pytest.mark.parametrize("name", EMBEDDINGS)
def test_embedding(race, name):
    X, settings = EMBEDDINGS[name]()
    settings = {"n_neighbors": 12, "n_jobs": -1, "eigen_solver": "arpack"} | settings
    theirs = LocallyLinearEmbedding(**settings)
    race(
        f"Embedding, {name}",
        lambda: pm.LocallyLinearEmbedding(**settings).fit_transform(X),
        {"scikit-learn": lambda: theirs.fit_transform(X)},
        same_subspace(0.3 if "ltsa" in name else 1e-3),
    )


@pytest.mark.parametrize(
    "form", ["precomputed", "sparse", "cosine", "a jittered grid", "each row 3 times", "8 pieces"]
)
def test_embedding_forms(race, form):
    """scikit-learn cannot take these, or gets them wrong, so it is given the clean dense points."""
    X, settings = (
        bent_box(4000, 2, 10),
        {"metric": form} if form in ("precomputed", "cosine") else {},
    )
    if form == "cosine":
        X /= np.linalg.norm(X, axis=1, keepdims=True)
    if form == "a jittered grid":
        X = np.indices((80, 50)).reshape(2, -1).T * [1, 1.01] + 0.01 * uniform(4000, 2)
    given = {
        "precomputed": lambda: cdist(X, X),
        "sparse": lambda: sparse.hstack(
            [sparse.csr_array(X), sparse.csr_array((4000, 20_000))], "csr"
        ),
        "each row 3 times": lambda: np.tile(X, (3, 1)),
        "8 pieces": lambda: np.vstack([X + 100 * piece for piece in range(8)]),
    }.get(form, lambda: X)()

    def check(ours, theirs):
        same_subspace(1e-3)(ours[:4000] - ours[:4000].mean(axis=0), theirs)

    race(
        f"Embedding, 4,000 points, {form}",
        lambda: pm.LocallyLinearEmbedding(n_neighbors=12, **settings).fit_transform(given),
        {
            "scikit-learn": lambda: LocallyLinearEmbedding(n_neighbors=12, n_jobs=-1).fit_transform(
                X
            )
        },
        check,
        share=1 / 8 if "pieces" in form else 1,
    )


def test_function(race):
    X = bent_box(1500, 2, 784)
    race(
        "`locally_linear_embedding`, 1,500 x 784, k = 10",
        lambda: pm.locally_linear_embedding(X, n_neighbors=10)[0],
        {
            "scikit-learn": lambda: locally_linear_embedding(
                X, n_neighbors=10, n_components=2, n_jobs=-1
            )[0]
        },
        same_subspace(1e-3),
    )


def test_sparse_rows(race):
    """Bumps that slide about a square of 10,000 pixels."""
    pixels = np.indices((125, 80)).reshape(2, -1).T
    X = pm.radius_neighbors(pixels, 5.0, uniform(4000, 2) * [115, 70] + 5)
    X.data = (25 - X.data**2) ** 2
    dense = X.toarray()
    race(
        "Embedding, sparse, 4,000 x 10,000",
        lambda: pm.LocallyLinearEmbedding(n_neighbors=12).fit_transform(X),
        {
            "scikit-learn, given it dense": lambda: LocallyLinearEmbedding(
                n_neighbors=12, n_jobs=-1
            ).fit_transform(dense)
        },
        same_subspace(1e-3),
    )


@pytest.mark.parametrize(("features", "queries"), [(3, 1), (3, 300), (300, 1), (300, 2000)])
def test_transform(race, features, queries):
    X = bent_box(5000 + queries, 2, features)
    ours, theirs = (
        kind(n_neighbors=12).fit(X[:5000])
        for kind in (pm.LocallyLinearEmbedding, LocallyLinearEmbedding)
    )
    race(
        f"`transform`, {queries:,} x {features}",
        lambda: abs(ours.transform(X[5000:])),
        {"scikit-learn": lambda: abs(theirs.transform(X[5000:]))},
        close(1e-3),
    )


@pytest.mark.parametrize("method", ["inverse_transform", "score", "distance_to_data"])
def test_embedding_methods(race, method):
    X, new = roll(30_000), roll(30_000, 8)
    model = pm.LocallyLinearEmbedding(n_neighbors=12).fit(X)
    placed = model.transform(new)

    def carry(source, queries, values):
        near = peers.neighbors(source, 12, queries)[1]
        offsets = source[near] - queries[:, None]
        weights = peers.table_weights(offsets, 1e-3 * (offsets**2).sum(axis=(1, 2), keepdims=True))
        return np.einsum("qk,qkd->qd", weights, values[near]), near

    def score():
        carried, before = carry(X, new, model.embedding_)
        return (
            (before[:, :10, None] == peers.neighbors(model.embedding_, 10, carried)[1][:, None])
            .any(axis=2)
            .mean()
        )

    def distance():
        offsets, _, axes = peers.local_axes(X, 12, new)
        return abs((offsets.mean(axis=1) * axes[..., 2]).sum(axis=1))

    rival = {
        "inverse_transform": lambda: carry(model.embedding_, placed, X)[0],
        "score": score,
        "distance_to_data": distance,
    }[method]
    given = placed if method == "inverse_transform" else new
    race(
        f"`{method}`, 30,000 points",
        lambda: getattr(model, method)(given),
        {"NumPy": rival},
        lambda a, b: close(0.02)(np.mean(a), np.mean(b)),
    )
