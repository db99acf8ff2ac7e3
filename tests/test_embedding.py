import importlib

import numpy as np
import pandas as pd
import pytest
import sklearn.manifold
from scipy import sparse
from scipy.linalg import null_space, subspace_angles
from scipy.spatial.distance import cdist
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import NearestNeighbors, kneighbors_graph
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from support import brute_balls, brute_knn, explained, literal_weights, sheet

import pymanifold as pm

LLE = pm.LocallyLinearEmbedding
METHODS = ["standard", "modified", "hessian", "ltsa"]
X, TRUTH = sheet(n=800)


@pytest.mark.filterwarnings("ignore::UserWarning")
@parametrize_with_checks(
    [LLE(), LLE(method="ltsa"), pm.KNeighborsTransformer(), pm.ManifoldRegressor()]
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_scikit_learns_own_tests(monkeypatch, dtype):
    theirs = importlib.import_module("sklearn.manifold.tests.test_locally_linear")
    monkeypatch.setattr(sklearn.manifold, "LocallyLinearEmbedding", LLE)
    theirs.test_lle_simple_grid(dtype)
    for method in METHODS:
        for solver in ("dense", "arpack"):
            theirs.test_lle_manifold(dtype, method, solver)
    theirs.test_pipeline()
    theirs.test_integer_input()
    theirs.test_get_feature_names_out()


@pytest.mark.parametrize("method", ["standard", "modified"])
@pytest.mark.parametrize("features", [3, 30])
def test_same_subspace_as_scikit_learn(method, features):
    rng = np.random.default_rng(0)
    points = X @ np.linalg.qr(rng.standard_normal((features, 3)))[0].T + 0.01 * rng.standard_normal(
        (len(X), features)
    )
    ours, theirs = (
        kind(n_neighbors=12, method=method).fit(points)
        for kind in (LLE, sklearn.manifold.LocallyLinearEmbedding)
    )
    assert subspace_angles(ours.embedding_, theirs.embedding_).max() < 1e-4
    assert ours.reconstruction_error_ == pytest.approx(theirs.reconstruction_error_, rel=1e-4)
    signs = np.sign((ours.embedding_ * theirs.embedding_).sum(axis=0))
    np.testing.assert_allclose(
        ours.transform(points + 0.1), theirs.transform(points + 0.1) * signs, atol=1e-5
    )


def dense_cost(points, k, dim, method, reg):
    """Each method as its paper states it, one patch at a time."""
    n, neighbors = len(points), brute_knn(points, k)[1]
    W, M = literal_weights(points, neighbors, reg=reg), np.zeros((n, n))
    if method == "standard":
        return (np.eye(n) - W).T @ (np.eye(n) - W)
    spectra = [
        np.linalg.eigh((points[row] - points[i]) @ (points[row] - points[i]).T)
        for i, row in enumerate(neighbors)
    ]
    eta = np.median([values[:-dim].sum() / values[-dim:].sum() for values, _ in spectra])
    for i, row in enumerate(neighbors):
        patch = np.append(i, row)
        tangent = np.linalg.svd(points[patch] - points[patch].mean(axis=0))[0][:, :dim]
        affine = np.column_stack([np.ones(k + 1), tangent])
        if method == "ltsa":
            columns = null_space(affine.T)
        elif method == "hessian":
            a, b = np.triu_indices(dim)
            columns = np.linalg.qr(np.column_stack([affine, tangent[:, a] * tangent[:, b]]))[0][
                :, dim + 1 :
            ]
        else:
            values, vectors = spectra[i]
            s = max(s for s in range(1, k) if values[:s].sum() < eta * values[s:].sum())
            alpha = np.linalg.norm(vectors[:, :s].sum(axis=0)) / np.sqrt(s)
            h = alpha - vectors[:, :s].sum(axis=0)
            weights = (
                vectors[:, :s] @ (np.eye(s) - 2 * np.outer(h, h) / (h @ h))
                + (1 - alpha) * W[i, row, None]
            )
            columns = np.vstack([-np.ones(s), weights])
        M[np.ix_(patch, patch)] += columns @ columns.T
    return M


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("n", "components", "reg"), [(300, 2, 1e-3), (300, 9, 0.1), (60, 3, 1e-2)])
def test_each_method_against_a_dense_reference(method, n, components, reg):
    points = sheet("s", n)[0]
    fitted = LLE(n_neighbors=11, n_components=components, dim=2, method=method, reg=reg).fit(points)
    values, vectors = np.linalg.eigh(dense_cost(points, 11, 2, method, reg))
    np.testing.assert_allclose(fitted.eigenvalues_, values[1 : components + 1], rtol=1e-5)
    assert subspace_angles(fitted.embedding_, vectors[:, 1 : components + 1]).max() < 1e-5


def test_balls_with_the_papers_regulariser():
    points = pm.Disc().sample(400, 0) * [1, 0.6]
    fitted = LLE(eps=0.25, c="paper").fit(points)
    W = literal_weights(points, brute_balls(points, 0.25), 400 * 0.25**5)
    np.testing.assert_allclose(fitted.weights_.toarray(), W, atol=1e-12)
    assert (
        subspace_angles(fitted.embedding_, np.linalg.svd(np.eye(400) - W)[2][-3:-1].T).max() < 1e-6
    )
    new = np.array([[0.1, 0.1], [3.0, 0.0]])
    row = literal_weights(
        np.vstack([new[:1], points]),
        brute_balls(np.vstack([new[:1], points]), 0.25)[:1],
        400 * 0.25**5,
    )[0, 1:]
    np.testing.assert_allclose(fitted.transform(new)[0], row @ fitted.embedding_, atol=1e-12)


@pytest.mark.parametrize("method", ["ltsa", "hessian"])
def test_a_closed_loop_has_one_dimension_and_two_components(method):
    t = np.linspace(0, 2 * np.pi, 400, endpoint=False)
    knot = np.column_stack(
        [np.sin(t) + 2 * np.sin(2 * t), np.cos(t) - 2 * np.cos(2 * t), np.sin(3 * t)]
    )
    found = LLE(n_neighbors=6, dim=1, method=method).fit_transform(knot)
    assert explained(found, np.column_stack([np.cos(t), np.sin(t)])).min() > 0.98


@pytest.mark.parametrize("method", METHODS)
def test_every_form_of_the_same_geometry_gives_the_same_embedding(method):
    points, new = X[:400], X[400:420]
    model = LLE(n_neighbors=10, method=method)
    expected, placed = model.fit_transform(points), model.transform(new)

    def wide(rows):
        return sparse.hstack([sparse.csr_array(rows), sparse.csr_array((len(rows), 5000))], "csr")

    graph = NearestNeighbors(n_neighbors=150).fit(points)
    forms = [
        ("precomputed", cdist(points, points), cdist(new, points)),
        (
            "precomputed",
            graph.kneighbors_graph(mode="distance"),
            graph.kneighbors_graph(new, mode="distance"),
        ),
        ("euclidean", sparse.csc_matrix(points), sparse.coo_array(new)),
        ("euclidean", wide(points), wide(new)),
    ]
    for metric, training, queries in forms:
        model.set_params(metric=metric)
        np.testing.assert_allclose(model.fit_transform(training), expected, atol=1e-6)
        np.testing.assert_allclose(model.transform(queries), placed, atol=1e-6)
    for neighbors in (kneighbors_graph(points, 10), brute_knn(points, 11, points)[1]):
        np.testing.assert_allclose(
            LLE(method=method).fit_transform(points, neighbors=neighbors), expected, atol=1e-8
        )


def test_cosine_ignores_the_length_of_a_row():
    directions = pm.SphericalCap(1.0).sample(400, 0) * [1, 0.6, 1]
    expected = LLE(n_neighbors=10).fit_transform(
        directions / np.linalg.norm(directions, axis=1, keepdims=True)
    )
    stretched = directions * np.geomspace(1e-3, 1e3, 400)[:, None]
    for given in (stretched, sparse.csr_array(stretched)):
        np.testing.assert_allclose(
            LLE(n_neighbors=10, metric="cosine").fit_transform(given), expected, atol=1e-7
        )


def test_a_cosine_ball_is_measured_in_cosine_distance():
    points = pm.SphericalCap(1.0).sample(300, 0)
    found = LLE(eps=0.05, metric="cosine").fit(3 * points).weights_
    np.testing.assert_array_equal(
        np.diff(found.indptr), (cdist(points, points, "cosine") < 0.05).sum(axis=1) - 1
    )


def test_auto_neighbours_back_off_when_folds_join():
    # Turns this close are joined by the first size that is tried.
    points, truth = sheet(n=3000)
    model = LLE(method="standard").fit(points * [1, 3.2, 1])
    assert model.n_neighbors_ < 20
    assert explained(model.embedding_, truth)[0] > 0.9


@pytest.mark.parametrize("form", [np.float32, sparse.coo_matrix, list])
def test_the_function_gives_what_the_estimator_does(form):
    X = sheet(n=400)[0]
    X = np.vstack([X, X[:20] + 1e-9, X[:9]])
    model = pm.LocallyLinearEmbedding(n_neighbors=12).fit(form(X))
    embedding, error = pm.locally_linear_embedding(form(X), n_neighbors=12)
    np.testing.assert_array_equal(embedding, model.embedding_)
    assert error == model.reconstruction_error_


def test_inverse_score_and_distance():
    points = sheet(n=3000)[0]
    model, new = LLE(n_neighbors=12, method="ltsa").fit(points), sheet(n=200, seed=5)[0]
    np.testing.assert_array_equal(model.inverse_transform(model.embedding_), points)
    assert (
        np.median(np.linalg.norm(model.inverse_transform(model.transform(new)) - new, axis=1)) < 0.2
    )  # a third of the spacing
    assert model.score(new) > 0.55 > 0.45 > LLE(n_neighbors=150).fit(points).score(new)
    outward = new * [1, 0, 1] / np.linalg.norm(new[:, ::2], axis=1, keepdims=True)
    assert np.median(model.distance_to_data(new)) < 0.06
    assert np.median(model.distance_to_data(new + outward)) == pytest.approx(1, abs=0.1)
    assert model.distance_to_data([[10, 121, 0]])[0] == pytest.approx(100, abs=2)


def test_pipelines_frames_and_searches():
    frame = pd.DataFrame(X, columns=list("xyz"), index=np.arange(len(X)) + 5)
    found = (
        make_pipeline(StandardScaler(), LLE(n_neighbors=10))
        .set_output(transform="pandas")
        .fit_transform(frame)
    )
    assert list(found.columns) == ["locallylinearembedding0", "locallylinearembedding1"]
    assert found.index.equals(frame.index)
    search = GridSearchCV(LLE(method="ltsa"), {"n_neighbors": [80, 9]}, cv=3).fit(sheet(n=2000)[0])
    assert search.best_params_ == {"n_neighbors": 9}


def test_function_attributes_progress_and_plot(capsys):
    model = LLE(n_neighbors=10, verbose=True).fit(X)
    assert "100%" in capsys.readouterr().err
    for given in (X, model.nbrs_):
        embedding, error = pm.locally_linear_embedding(given, n_neighbors=10, n_components=2)
        np.testing.assert_array_equal(embedding, model.embedding_)
        assert error == pytest.approx(
            ((embedding - model.weights_ @ embedding) ** 2).sum(), rel=1e-6
        )
    np.testing.assert_array_equal(
        model.plot(TRUTH[:, 0]).collections[0].get_offsets(), model.embedding_
    )
