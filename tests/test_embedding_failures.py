"""Inputs on which LLE is known to go wrong without a word."""

from itertools import combinations

import numpy as np
import pytest
from scipy.linalg import subspace_angles
from scipy.spatial.distance import cdist
from sklearn.datasets import load_digits, load_iris
from sklearn.manifold import trustworthiness
from sklearn.neighbors import kneighbors_graph
from support import explained, sheet

import pymanifold as pm
from pymanifold.linalg import null_space

LLE = pm.LocallyLinearEmbedding
X, TRUTH = sheet(n=1200)
each_method = pytest.mark.parametrize("method", ["standard", "modified", "hessian", "ltsa"])


def test_a_point_that_is_nobodys_neighbour_makes_no_spike():
    digits = load_digits().data
    found = LLE(n_neighbors=12, method="ltsa").fit_transform(digits)
    assert trustworthiness(digits, found) > 0.9
    assert (found**2).max() < 0.02


def test_hessian_is_not_ltsa_and_makes_no_spike():
    # The quadratic terms alone leave one corner of this roll free.
    hessian, ltsa = (LLE(n_neighbors=12, method=method).fit(X) for method in ("hessian", "ltsa"))
    assert hessian.reconstruction_error_ < 0.9 * ltsa.reconstruction_error_
    assert explained(hessian.embedding_, TRUTH).min() > 0.99


@each_method
def test_equal_rows_get_equal_coordinates_and_harm_nothing(method):
    copies = np.r_[np.arange(len(X)), np.full(40, 7), np.arange(100)]
    model = LLE(n_neighbors=12, method=method).fit(X[copies])
    np.testing.assert_array_equal(
        model.embedding_, LLE(n_neighbors=12, method=method).fit_transform(X)[copies]
    )
    np.testing.assert_allclose(model.weights_.sum(axis=1), 1)
    np.testing.assert_array_equal(model.transform(X[copies]), model.embedding_)


@each_method
def test_separate_pieces_are_each_embedded_in_full(method):
    pieces = [sheet(n=900, seed=1)[0] + 500, X, sheet("s", 500)[0] - 500]
    with pytest.warns(UserWarning, match="3 separate pieces, of sizes 1200, 900, 500") as caught:
        model = LLE(n_neighbors=12, method=method).fit(np.vstack(pieces))
    assert len(caught) == 1
    np.testing.assert_array_equal(model.labels_, np.repeat([1, 0, 2], [900, 1200, 500]))
    found = [model.embedding_[model.labels_ == label] for label in range(3)]
    for first, second in combinations(found, 2):
        assert (first.max(axis=0) < second.min(axis=0)).any()
    areas = np.array([np.ptp(piece, axis=0).prod() for piece in found])
    np.testing.assert_allclose(areas / areas.sum(), np.array([1200, 900, 500]) / 2600)
    assert explained(found[0], LLE(n_neighbors=12, method=method).fit_transform(X)).min() > 0.9999
    assert abs(model.transform(X[:5] + 1e-6) - found[0][:5]).max() < 0.01


@pytest.mark.parametrize("seed", range(4))
def test_closed_groups_do_not_collapse_the_embedding(seed):
    points, truth = sheet(n=3000, seed=seed)
    with pytest.warns(UserWarning, match="neighbourhoods were grown") as caught:
        model = LLE(n_neighbors=5).fit(points)
    assert len(caught) == 1
    assert not model.labels_.any()
    assert np.median(np.diff(model.weights_.indptr)) == 5
    assert model.eigenvalues_.min() > 1e-16
    assert explained(model.embedding_, truth)[0] > 0.8


def test_closed_groups_of_a_given_graph_are_opened():
    points = sheet(n=3000)[0]
    with pytest.warns(UserWarning, match="grown"):
        model = LLE().fit(points, neighbors=kneighbors_graph(points, 5))
    assert model.eigenvalues_.min() > 1e-16


def test_a_chance_gap_in_a_curve_is_no_break():
    t = np.random.default_rng(0).uniform(0, 5, 1500)
    with pytest.warns(UserWarning, match="grown"):
        model = LLE(n_neighbors=6, n_components=1, method="ltsa").fit(
            np.column_stack([np.cos(t), np.sin(t)])
        )
    assert explained(model.embedding_, t[:, None])[0] > 0.98


@each_method
@pytest.mark.parametrize("grid", [False, True])
def test_flat_data_gives_one_orthonormal_answer_with_every_solver(method, grid):
    plane = pm.Disc().grid(25) if grid else np.random.default_rng(0).random((500, 2))
    found = [
        LLE(n_neighbors=12, method=method, eigen_solver=s).fit_transform(
            plane @ [[1, 0, 2], [0, 2, 0.0]] if not grid else plane
        )
        for s in ("arpack", "dense")
    ]
    np.testing.assert_allclose(found[0], found[1], atol=1e-6)
    np.testing.assert_allclose(found[0].T @ found[0], np.eye(2), atol=1e-10)
    np.testing.assert_allclose(found[0].sum(axis=0), 0, atol=1e-9)
    assert explained(found[0], plane).min() > 0.95


@each_method
def test_type_offset_and_unit_do_not_matter(method):
    whole = np.rint(X * 2**14)
    expected = LLE(n_neighbors=12, method=method).fit_transform(whole)
    for given in (
        whole.astype(np.float32),
        whole.astype(np.int32),
        whole / 2**14 + 1e8,
        whole * 1e-150,
        whole * 1e150,
    ):
        found = LLE(n_neighbors=12, method=method).fit_transform(given)
        assert found.dtype == np.float64
        np.testing.assert_allclose(found, expected, atol=1e-7)


@each_method
def test_seed_solver_and_threads_do_not_matter(method):
    expected = LLE(n_neighbors=12, method=method, n_jobs=1).fit_transform(X)
    np.testing.assert_array_equal(
        LLE(n_neighbors=12, method=method, n_jobs=3, random_state=5).fit_transform(X), expected
    )
    np.testing.assert_allclose(
        LLE(n_neighbors=12, method=method, eigen_solver="dense").fit_transform(X),
        expected,
        atol=1e-8,
    )


@each_method
@pytest.mark.filterwarnings("ignore:The data falls")
def test_rounded_measurements_tie_alike_in_every_form(method):
    for points in (load_iris().data, np.indices((25, 12)).reshape(2, -1).T / 10):
        expected = LLE(method=method).fit_transform(np.rint(10 * points))
        for given in (points, points.astype(np.float32), points + 1e8):
            np.testing.assert_allclose(LLE(method=method).fit_transform(given), expected, atol=1e-3)


@each_method
@pytest.mark.parametrize("far", [40, 100, 1e6])
def test_a_far_point_makes_no_spike(method, far):
    found = LLE(n_neighbors=10, method=method).fit_transform(
        np.vstack([X, [[far, 0, 0], [far, 1, 0]]])
    )
    assert (found**2).max() < 0.05
    assert explained(found[:-2], TRUTH)[0] > 0.98


@each_method
@pytest.mark.parametrize(
    ("copies", "jitter"),
    [(np.arange(4800) % 1200, 1e-7), (np.arange(4800) % 1200, 1e-3), (np.zeros(40, int), 1e-9)],
)
@pytest.mark.filterwarnings("ignore:.*were grown")
def test_near_copies_harm_nothing(method, copies, jitter):
    points = np.vstack(
        [X, X[copies] + jitter * np.random.default_rng(0).standard_normal((len(copies), 3))]
    )
    model = LLE(n_neighbors=10, method=method).fit(points)
    assert explained(model.embedding_, np.vstack([TRUTH, TRUTH[copies]]))[0] > 0.98
    np.testing.assert_array_equal(model.transform(points), model.embedding_)


def test_repeating_every_row_does_not_merge_a_close_pair():
    points = np.vstack([X, X[:5] + 1e-3])
    once, thrice = (LLE(n_neighbors=12).fit_transform(np.tile(points, (r, 1))) for r in (1, 3))
    assert subspace_angles(once, thrice[: len(points)]).max() < 1e-6


def test_an_unstable_factorisation_is_caught_and_replaced(monkeypatch):
    expected, shifted = LLE(n_neighbors=12).fit_transform(X), null_space.SparseSolver.shifted
    monkeypatch.setattr(
        null_space.SparseSolver, "shifted", lambda self, shift: shifted(self, shift + 1e-4)
    )
    np.testing.assert_allclose(LLE(n_neighbors=12).fit_transform(X), expected, atol=1e-8)


def test_a_slightly_unstable_factorisation_is_refined(monkeypatch):
    expected, shifted = LLE(n_neighbors=12).fit_transform(X), null_space.SparseSolver.shifted
    monkeypatch.setattr(
        null_space.SparseSolver, "shifted", lambda self, shift: shifted(self, shift + 1e-8)
    )
    monkeypatch.delattr(null_space, "pivoted_solver")
    np.testing.assert_allclose(LLE(n_neighbors=12).fit_transform(X), expected, atol=1e-8)


def test_training_rows_get_their_embedding_and_arrays_are_copies():
    points = X.copy()
    model = LLE(n_neighbors=12)
    first = model.fit_transform(points)
    expected = first.copy()
    first[:], points[:], model.transform(X)[:] = 0, 0, 0
    np.testing.assert_array_equal(model.embedding_, expected)
    np.testing.assert_array_equal(model.transform(X), expected)


def test_reg_takes_effect_in_modified():
    usual, strong = (
        LLE(n_neighbors=12, method="modified", reg=reg).fit_transform(X) for reg in (1e-3, 1.0)
    )
    assert subspace_angles(usual, strong).max() > 0.01


def test_no_ridge_is_sound_when_the_patches_have_full_rank():
    noisy = np.column_stack([X, 0.1 * np.random.default_rng(0).standard_normal((len(X), 20))])
    exact, nearly = (LLE(n_neighbors=10, reg=reg).fit_transform(noisy) for reg in (0, 1e-12))
    np.testing.assert_allclose(exact, nearly, atol=1e-6)


@pytest.mark.parametrize(
    ("points", "settings", "message"),
    [
        (X, {"reg": 0, "n_neighbors": 12}, "reg must be positive"),
        (np.pad(X, ((0, 0), (0, 20))), {"reg": 0, "n_neighbors": 12}, "raise reg"),
        (X, {"method": "hessian", "n_neighbors": 5}, "n_neighbors must be at least 6"),
        (X, {"method": "ltsa", "n_neighbors": 2}, "n_neighbors must be at least 3"),
        (X[:9], {"n_neighbors": 9}, "n_neighbors must be between 1 and 8"),
        (X, {"n_components": 4}, "n_components must be between 1 and 3"),
        (X, {"method": "isomap"}, "method must be one of"),
        (X, {"eps": 0.1}, "eps = 0.1 leaves"),
        (X, {"n_jobs": 0}, "n_jobs"),
        (np.ones((50, 3)), {}, "all rows of X are equal"),
        (np.eye(3)[[0, 1] * 20], {}, "2 distinct rows"),
        (np.r_[X, [[np.nan] * 3]], {}, "NaN"),
        (X, {"metric": "precomputed"}, "distances"),
        (np.exp(-cdist(X[:50], X[:50])), {"metric": "precomputed"}, "diagonal"),
        (
            kneighbors_graph(X, 8, mode="distance"),
            {"metric": "precomputed", "n_neighbors": 12},
            "n_neighbors must be between .* sparse distances",
        ),
    ],
)
def test_what_cannot_work_is_named(points, settings, message):
    with pytest.raises(ValueError, match=message):
        LLE(**settings).fit(points)
