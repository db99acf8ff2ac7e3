import numpy as np
import pytest
from scipy import sparse
from scipy.spatial import cKDTree
from scipy.spatial.distance import cdist
from sklearn.manifold import TSNE, Isomap, SpectralEmbedding
from sklearn.neighbors import KNeighborsTransformer
from sklearn.pipeline import make_pipeline
from support import brute_knn, sheet

import pymanifold as pm
from pymanifold.neighbors import exact


def cloud(kind, dimension, n=700):
    rng = np.random.default_rng(dimension)
    X = rng.random((n, dimension))
    if kind == "clustered":
        return X * 10.0 ** -rng.integers(1, 8, (n, 1)) + 50 * rng.integers(0, 4, (n, 1))
    if kind == "ties":
        return rng.integers(0, 3 + 30 // dimension**2, X.shape).astype(float)
    if kind == "copies":
        return X[np.minimum(rng.integers(0, n, n), n // 2)]
    if kind == "outlier":
        X[n // 2] = 1e9
    if kind == "offset":
        X += 1e8
    if kind == "thin":
        X[:, 0] = 0.5
    return X


KINDS = ["even", "clustered", "ties", "copies", "outlier", "offset", "thin"]
DIMENSIONS = [1, 2, 3, 5, 12, 40]


@pytest.mark.parametrize("dimension", DIMENSIONS)
@pytest.mark.parametrize("kind", KINDS)
def test_knn_matches_brute_force(kind, dimension):
    X = cloud(kind, dimension)
    for k, queries in [
        (1, None),
        (12, None),
        (150, None),
        (9, np.vstack([X[:50], X[:50] * 3 + 1])),
    ]:
        distances, indices = pm.knn(X, k, queries)
        expected, expected_indices = brute_knn(X, k, queries)
        np.testing.assert_allclose(distances, expected, rtol=1e-14)
        if dimension <= 16 or kind in ("even", "ties", "copies"):
            np.testing.assert_array_equal(indices, expected_indices)


@pytest.mark.parametrize("dimension", DIMENSIONS)
@pytest.mark.parametrize("kind", KINDS)
def test_radius_matches_brute_force(kind, dimension):
    X = cloud(kind, dimension)
    for queries in (None, X[::7] + 0.01):
        distances = cdist(X if queries is None else queries, X)
        levels = np.unique(np.append(distances, [0, 1]))
        gap = np.diff(levels[: len(levels) // 10 + 2]).argmax()
        eps = levels[gap : gap + 2].mean()
        if queries is None:
            np.fill_diagonal(distances, np.inf)
        found = pm.radius_neighbors(X, eps, queries)
        rows, columns = np.nonzero(distances < eps)
        assert isinstance(found, sparse.csr_array)
        np.testing.assert_array_equal(found.indices, columns)
        np.testing.assert_allclose(found.data, distances[rows, columns], rtol=1e-14)


@pytest.mark.parametrize(
    ("n", "dimension"), [(37, 2), (290, 7), (2600, 1), (2600, 2), (2600, 3), (2600, 9)]
)
@pytest.mark.parametrize("kind", KINDS)
def test_each_size_has_its_own_structure_and_the_same_answer(kind, n, dimension):
    X = cloud(kind, dimension, n)
    for k, queries in [(5, None), (30, X[::-1] + 0.5), (8, X[:3])]:
        np.testing.assert_array_equal(pm.knn(X, k, queries)[1], brute_knn(X, k, queries)[1])
    distances = cdist(X, X) + np.diag(np.full(n, np.inf))
    eps = 0.01 if kind != "ties" else 1.2
    found = pm.radius_neighbors(X, eps).indices
    np.testing.assert_array_equal(found, np.nonzero(distances < eps)[1])


@pytest.mark.parametrize(("dimension", "noise"), [(3, 0), (8, 0), (60, 0), (60, 0.05)])
def test_large_clouds_near_a_surface(dimension, noise):
    rng = np.random.default_rng(0)
    X = sheet(n=9000)[0] @ np.linalg.qr(rng.standard_normal((dimension, 3)))[0].T
    X += noise * rng.standard_normal(X.shape)
    np.testing.assert_array_equal(pm.knn(X, 10)[1], cKDTree(X).query(X, 11)[1][:, 1:])
    np.testing.assert_array_equal(pm.knn(X, 10, X + 0.1)[1], cKDTree(X).query(X + 0.1, 10)[1])


@pytest.mark.parametrize("dimension", [17, 64, 301, 5000])
@pytest.mark.parametrize("kind", ["shell", "spikes", "signs", "lengths"])
def test_rounding_to_16_bits_loses_no_neighbour(kind, dimension):
    rng = np.random.default_rng(dimension)
    X = rng.standard_normal((200, dimension))
    if kind == "shell":  # its distances from the queries differ by far less than the rounding
        X = X / np.linalg.norm(X, axis=1, keepdims=True) * (1 + 1e-9 * rng.random((200, 1))) + 3
    if kind == "spikes":
        X[np.arange(200), rng.integers(0, 3, 200)] = 1e5
    if kind == "signs":  # products as large as they can be
        X = rng.choice([-1, 0, 1], (200, 1)) + 1e-3 * X
    if kind == "lengths":
        X *= 10.0 ** rng.uniform(-25, 3, (200, 1))
    for queries in None, np.vstack([X[:9] * 1.001, np.full((2, dimension), 3.0)]):
        expected = brute_knn(X, 7, queries)[0]
        np.testing.assert_allclose(pm.knn(X, 7, queries)[0], expected, rtol=1e-13)
    distances = cdist(queries, X)
    for eps in expected[[0, -1], 3] * (1 + 2e-11):
        found = np.diff(pm.radius_neighbors(X, eps, queries).indptr)
        assert ((distances < eps * (1 - 1e-11)).sum(axis=1) <= found).all()
        assert (found <= (distances < eps * (1 + 1e-11)).sum(axis=1)).all()


def test_balls_too_full_to_keep_between_the_count_and_the_fill():
    X = np.random.default_rng(0).random((4400, 17))
    found = pm.radius_neighbors(X, 9.0)
    assert found.nnz == 4400 * 4399
    np.testing.assert_allclose(found[[0, 2000, 4399]].toarray(), cdist(X[[0, 2000, 4399]], X))


def test_many_copies_of_one_point_cost_no_more_than_distinct_ones():
    indices = pm.knn(np.zeros((200_000, 2)), 3)[1]
    np.testing.assert_array_equal(indices[[0, 2, -1]], [[1, 2, 3], [0, 1, 3], [0, 1, 2]])


def test_every_point_can_be_asked_for():
    X = cloud("even", 2, 20)
    np.testing.assert_array_equal(pm.knn(X, 19)[1], brute_knn(X, 19)[1])
    np.testing.assert_array_equal(pm.knn(X, 20, X)[1], brute_knn(X, 20, X)[1])


@pytest.mark.parametrize("saved", [np.asarray, np.float32, lambda X: X + 1e6])
def test_a_distance_of_exactly_eps_is_outside(saved):
    X, steps = pm.Disc().grid(41), np.rint(pm.Disc().grid(41) * 20)
    expected = (cdist(steps, steps, "sqeuclidean") < 25).sum(axis=1) - 1
    np.testing.assert_array_equal(np.diff(pm.radius_neighbors(saved(X), 0.25).indptr), expected)


@pytest.mark.parametrize(("offset", "dtype"), [(1, np.float32), (1e5, np.float64)])
def test_a_distance_of_exactly_eps_is_outside_among_sparse_rows(offset, dtype):
    steps = np.indices((20, 20)).reshape(2, -1).T
    X = sparse.csr_array(np.pad(0.1 * steps + offset, ((0, 0), (0, 900))).astype(dtype))
    expected = (cdist(steps, steps, "sqeuclidean") < 25).sum(axis=1) - 1
    np.testing.assert_array_equal(np.diff(pm.radius_neighbors(X, 0.5).indptr), expected)


def test_scattered_float32_points_keep_their_float64_neighbours():
    X = (pm.Disc().sample(3000, 0) + 30).astype(np.float32)
    assert (pm.radius_neighbors(X, 0.3) != pm.radius_neighbors(X.astype(float), 0.3)).nnz == 0


def test_wide_sparse_rows_match_dense_ones():
    X = sparse.random_array((200, 3000), density=0.01, rng=0, format="csr")
    np.testing.assert_array_equal(pm.knn(X, 5)[1], brute_knn(X.toarray(), 5)[1])
    assert abs(pm.radius_neighbors(X, 4.0) - pm.radius_neighbors(X.toarray(), 4.0)).max() < 1e-14


@pytest.mark.parametrize("kind", ["binary", "empty rows", "cancelling", "huge"])
def test_awkward_sparse_rows_match_brute_force(kind):
    X = sparse.random_array((300, 1500), density=0.004, rng=1).toarray()
    if kind == "binary":
        X = np.ceil(X)
    if kind == "empty rows":
        X[::3] = 0
    if kind == "cancelling":
        X[:, 7] = 1e9
    unit = 2.0**600 if kind == "huge" else 1.0
    rows = sparse.csr_array(X * unit)
    for queries in (None, 2 * X[:40]):
        asked = None if queries is None else sparse.coo_array(queries * unit)
        found, expected = pm.knn(rows, 9, asked), brute_knn(X, 9, queries)
        np.testing.assert_allclose(found[0], expected[0] * unit, rtol=1e-13)
        if kind != "cancelling" or queries is None:
            np.testing.assert_array_equal(found[1], expected[1])
    inside = (cdist(X, X) < 1.5) & ~np.eye(300, dtype=bool)
    np.testing.assert_array_equal(
        pm.radius_neighbors(rows, 1.5 * unit).indices, inside.nonzero()[1]
    )


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("mode", ["distance", "connectivity"])
def test_transformer_matches_scikit_learn(mode, metric):
    X = cloud("even", 30, 200)
    ours, theirs = (
        kind(mode=mode, metric=metric) for kind in (pm.KNeighborsTransformer, KNeighborsTransformer)
    )
    np.testing.assert_allclose(
        ours.fit_transform(X).toarray(), theirs.fit_transform(X).toarray(), atol=1e-6
    )
    np.testing.assert_allclose(
        ours.transform(X + 0.1).toarray(), theirs.transform(X + 0.1).toarray(), atol=1e-6
    )


@pytest.mark.parametrize(
    "estimator",
    [
        Isomap(metric="precomputed", n_neighbors=10, eigen_solver="dense"),
        SpectralEmbedding(affinity="precomputed_nearest_neighbors", n_neighbors=10, random_state=0),
        TSNE(metric="precomputed", perplexity=5, init="random", random_state=0, max_iter=250),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_transformer_feeds_other_estimators(estimator):
    X = sheet(n=200)[0]
    ours, theirs = (
        make_pipeline(kind(n_neighbors=20), estimator).fit_transform(X)
        for kind in (pm.KNeighborsTransformer, KNeighborsTransformer)
    )
    np.testing.assert_allclose(ours, theirs, atol=1e-5)


@pytest.mark.parametrize("clusters", [2, 9])
def test_far_clusters_are_searched_exactly_and_each_by_itself(clusters, monkeypatch):
    rng, sizes, build = np.random.default_rng(0), [], exact.brute_force
    X = (
        rng.standard_normal((2700, 30))
        + 1e5 * rng.random((clusters, 30))[np.arange(2700) % clusters]
    )
    monkeypatch.setattr(exact, "brute_force", lambda P, x: sizes.append(len(P)) or build(P, x))
    np.testing.assert_array_equal(pm.knn(X, 8)[1], brute_knn(X, 8)[1])
    distances = cdist(X, X) + np.diag(np.full(2700, np.inf))
    np.testing.assert_allclose(pm.radius_neighbors(X, 6).data, distances[distances < 6], rtol=1e-13)
    assert max(sizes) <= 1350
    # Queries between the clusters, and more neighbours than one holds.
    queries = np.r_[X + 0.1, (X[:9] + X[1:10]) / 2]
    np.testing.assert_array_equal(pm.knn(X, 8, queries)[1], brute_knn(X, 8, queries)[1])
    np.testing.assert_array_equal(pm.knn(X, 400)[1], brute_knn(X, 400)[1])
