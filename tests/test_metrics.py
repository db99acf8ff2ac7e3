import pickle

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import neighbors
from support import sheet

import pymanifold as pm

rng = np.random.default_rng(0)
NAMES = [
    "euclidean",
    "l2",
    "minkowski",
    "sqeuclidean",
    "manhattan",
    "l1",
    "cityblock",
    "cosine",
    "correlation",
]


@pytest.mark.parametrize(
    "arguments",
    [{"metric": name} for name in NAMES] + [{"p": 1}, {"algorithm": "kd_tree"}],
    ids=str,
)
@pytest.mark.parametrize("width", [4, 30])
def test_the_transformer_follows_scikit_learn(arguments, width):
    X, new = rng.normal(size=(2, 150, width))
    theirs = neighbors.KNeighborsTransformer(**arguments).fit(X)
    ours = pickle.loads(pickle.dumps(pm.KNeighborsTransformer(**arguments).fit(X)))
    assert ours.get_params() == theirs.get_params()
    assert ours.effective_metric_ == theirs.effective_metric_
    for call in (
        lambda model: model.kneighbors(),
        lambda model: model.kneighbors(new, 3, return_distance=False),
        lambda model: model.kneighbors_graph().toarray(),
        lambda model: model.kneighbors_graph(new, 150, "distance").toarray(),
        lambda model: model.transform(new).toarray(),
        lambda model: model.fit_transform(X).toarray(),
    ):
        np.testing.assert_allclose(call(ours), call(theirs), atol=1e-6)


@pytest.mark.parametrize(("width", "share"), [(2, 1), (6, 1), (20, 1), (600, 0.01)])
def test_manhattan_ties_go_to_the_lower_index(width, share):
    X = rng.integers(3, size=(400, width)) * (rng.random((400, width)) < share)
    table = cdist(X, X, "cityblock")
    for given in (X, sparse.csr_array(X)):
        model = pm.KNeighborsTransformer(metric="l1").fit(given)
        for queries, known in ((X, table), (None, table + np.diag(np.full(400, np.inf)))):
            distances, indices = model.kneighbors(queries)
            np.testing.assert_array_equal(indices, known.argsort(kind="stable")[:, :5])
            np.testing.assert_array_equal(distances, np.sort(known)[:, :5])


@pytest.mark.parametrize("method", ["standard", "modified", "hessian", "ltsa"])
@pytest.mark.parametrize("size", [{"n_neighbors": 12}, {"eps": 0.3}], ids=str)
def test_manhattan_takes_its_weights_from_the_coordinates(method, size):
    X = pm.SphericalCap(1.0).sample(600, 0)
    search = neighbors.NearestNeighbors(n_neighbors=12, radius=0.3, p=1).fit(X)
    graph = search.radius_neighbors_graph() if "eps" in size else search.kneighbors_graph()
    expected = pm.locally_linear_embedding(X, method=method, neighbors=graph)[0]
    model = pm.LocallyLinearEmbedding(method=method, metric="manhattan", **size).fit(X)
    np.testing.assert_allclose(model.embedding_, expected, atol=1e-6)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).transform(X), model.embedding_)


def test_eps_is_in_the_metric():
    X = pm.SphericalCap(1.0).sample(400, 0)
    squared = pm.locally_linear_embedding(X, eps=0.0625, metric="sqeuclidean")[0]
    np.testing.assert_array_equal(squared, pm.locally_linear_embedding(X, eps=0.25)[0])


def test_correlation_ignores_the_level_and_gain_of_a_row():
    X = (sheet(n=400)[0] + 40) @ rng.normal(size=(3, 9))
    centred, changed = (
        X - X.mean(axis=1, keepdims=True),
        (X + X[:, :1]) * (1 + rng.random((400, 1))),
    )
    np.testing.assert_allclose(
        pm.locally_linear_embedding(changed, n_neighbors=12, metric="correlation")[0],
        pm.locally_linear_embedding(centred, n_neighbors=12, metric="cosine")[0],
        atol=1e-6,
    )


def test_a_constant_row_correlates_with_nothing():
    model = pm.KNeighborsTransformer(metric="correlation").fit(rng.normal(size=(20, 7)))
    np.testing.assert_allclose(model.kneighbors(np.full((1, 7), 0.1), 20)[0], 1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"p": 3}, "p must be 1 or 2"),
        ({"metric_params": {"w": [1, 2]}}, "only 'p'"),
        ({"metric": "chebyshev"}, "metric must be one of"),
        ({"algorithm": "fast"}, "algorithm must be"),
        ({"leaf_size": 0}, "leaf_size"),
        ({"metric": "correlation"}, "must be dense"),
    ],
)
def test_what_is_not_supported_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        pm.KNeighborsTransformer(**arguments).fit(sparse.eye_array(9))


@pytest.mark.parametrize("version", [1, 2])
def test_parameters_newer_than_a_pickle_take_their_defaults(version):
    old = {"n_neighbors": 2, "mode": "distance", "metric": "cosine", "n_jobs": None}
    model = pm.KNeighborsTransformer.__new__(pm.KNeighborsTransformer)
    model.__setstate__(old if version == 1 else {"attributes": old, "fit": None, "_format": 2})
    assert model.get_params() == neighbors.KNeighborsTransformer(**old).get_params()
