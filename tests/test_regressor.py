import tracemalloc

import numpy as np
import pytest
from problems import SHAPES, problem
from sklearn.datasets import load_breast_cancer, load_diabetes, load_digits
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.preprocessing import scale
from support import large

import pymanifold as pm

Regressor = pm.ManifoldRegressor
NOISES = ["clean", "target", "input", "both"]
# For each noise: the error on the manifold, off it, and of the gradient, over seeds 1 to 5.
BARS = {
    "parabola": [
        (3.3e-8, 3.3e-8, 1.1e-5),
        (0.0077, 0.0077, 0.026),
        (0.0059, 0.0086, 0.033),
        (0.0098, 0.011, 0.035),
    ],
    "helix": [
        (6.1e-7, 2.3e-6, 9.2e-5),
        (0.014, 0.014, 0.049),
        (0.0034, 0.0036, 0.019),
        (0.015, 0.015, 0.051),
    ],
    "swiss_roll": [
        (0.00038, 0.00039, 0.0077),
        (0.031, 0.034, 0.12),
        (0.0087, 0.0092, 0.049),
        (0.031, 0.035, 0.13),
    ],
    "torus": [
        (0.0012, 0.0014, 0.015),
        (0.023, 0.024, 0.12),
        (0.014, 0.015, 0.085),
        (0.025, 0.027, 0.12),
    ],
    "sphere50": [
        (0.0017, 0.0017, 0.022),
        (0.025, 0.025, 0.15),
        (0.010, 0.011, 0.096),
        (0.026, 0.026, 0.17),
    ],
}


def tuned_neighbours(p):
    """The errors of the nearest-neighbour mean whose k is best by leave-one-out."""

    def means(queries):
        return p.y[pm.knn(p.X, 200, queries)[1]].cumsum(axis=1) / np.arange(1, 201)

    best = ((means(None) - p.y[:, None]) ** 2).mean(axis=0).argmin()
    return [p.error(means(queries)[:, best]) for queries in (p.on, p.on + 0.1 * p.normals)]


@pytest.mark.parametrize(
    "noise", ["clean", *(pytest.param(noise, marks=large) for noise in NOISES[1:])]
)
@pytest.mark.parametrize("name", SHAPES)
def test_accuracy_bars(name, noise):
    errors, rivals, covered = [], [], []
    for seed in range(1, 6):
        p = problem(name, noise, seed)
        model = Regressor().fit(p.X, p.y)
        assert model.dim_ == p.frames.shape[2]
        errors.append(p.errors(model))
        rivals.append(tuned_neighbours(p))
        values, deviations = model.predict(p.on, return_std=True)
        covered.append(abs(values - p.truth) < 1.96 * deviations)
        with pytest.warns(UserWarning, match="500 of 500 queries"):
            assert p.error(model.predict(p.on + 100 * p.normals)) < 10
    typical = np.exp(np.log(errors).mean(axis=0))
    assert (typical < 1.25 * np.array(BARS[name][NOISES.index(noise)])).all()
    assert np.max(errors, axis=0)[1] < 0.05
    assert (typical[:2] < [0.75, 0.85] * np.exp(np.log(rivals).mean(axis=0))).all()
    assert (0.9 if noise in ("target", "both") else 0.75) < np.mean(covered) < 0.98


@large
@pytest.mark.filterwarnings("ignore:.*queries lie beyond")
@pytest.mark.parametrize("name", ["diabetes", "digits", "cancer"])
def test_real_data(name):
    cancer = load_breast_cancer().data
    X, y, best = {
        "diabetes": (scale(load_diabetes().data), load_diabetes().target, 0.707),
        "digits": (load_digits().data / 16, load_digits().target, 0.181),
        "cancer": (scale(cancer[:, 10:]), cancer[:, 0], 0.136),
    }[name]
    predicted = cross_val_predict(Regressor(), X, y, cv=KFold(5, shuffle=True, random_state=0))
    assert np.sqrt(np.mean((predicted - y) ** 2)) / y.std() < 1.1 * best


@pytest.mark.filterwarnings("ignore:.*queries lie beyond")
def test_the_methods_differ_off_the_manifold_as_the_paper_says():
    p = problem("parabola", n=500)
    errors = {
        m: p.errors(Regressor(30, method=m).fit(p.X, p.y))
        for m in ("chart", "tangent", "ambient", "ridge", "noisy")
    }
    assert errors["chart"][1] < errors["tangent"][1] < 0.01 < errors["ambient"][1]
    assert errors["ambient"][0] < errors["tangent"][0]
    assert max(errors["ridge"][1], errors["noisy"][1]) < errors["ambient"][1]


def test_noise_with_labels_evaluated_again_finds_the_true_normal_slope():
    X = problem("parabola", n=500).X
    model = Regressor(60, method="noisy", noise=0.02).fit(X, lambda X: X[:, 0] ** 2 + 4 * X[:, 1])
    assert model.gradient([[0.0, 0.0]])[0, 1] == pytest.approx(4, abs=0.3)


@pytest.mark.parametrize("unit", [1, 1e9, 1e-9])
@pytest.mark.parametrize("kind", ["line", "cube", "twelve", "uneven features", "torus"])
def test_an_affine_target_is_reproduced_at_any_distance(kind, unit):
    rng = np.random.default_rng(0)
    X = (
        problem("torus", n=400).X
        if kind == "torus"
        else rng.random((400, {"line": 1, "twelve": 12}.get(kind, 3)))
    )
    units = unit * (np.array([1e3, 1, 1e-3]) if kind == "uneven features" else 1)
    slope, queries = rng.standard_normal(X.shape[1]), np.vstack([X[:20] + 0.01, X[:5] + 100])
    model = Regressor().fit(np.asfortranarray(X * units), X @ slope + 2)
    np.testing.assert_allclose(model.predict(queries * units), queries @ slope + 2, atol=1e-6)
    np.testing.assert_allclose(
        model.gradient(queries * units) * units, np.tile(slope, (25, 1)), atol=1e-6
    )


def test_a_noisy_line_is_extrapolated_with_honest_errors():
    rng = np.random.default_rng(0)
    x = rng.random((300, 1))
    value, deviation = (
        Regressor()
        .fit(x, 2 * x[:, 0] + 0.1 * rng.standard_normal(300))
        .predict([[50.0]], return_std=True)
    )
    assert deviation[0] == pytest.approx(0.1 * 49.5 / (300 / 12) ** 0.5, rel=0.15)
    assert abs(value[0] - 100) < 3 * deviation[0]


def test_a_slope_that_only_imitates_curvature_is_not_trusted():
    x = np.linspace(-1, 1, 300)
    model = Regressor().fit(np.column_stack([x, 0.01 * x**2]), x**2)
    assert model.predict([[0.0, 0.1]])[0] == pytest.approx(0, abs=1e-4)


def test_far_queries_are_counted_in_one_warning():
    p = problem("helix", n=500)
    model, queries = Regressor().fit(p.X, p.y), np.vstack([p.on[:7], p.on[:3] + 50])
    with pytest.warns(UserWarning, match="3 of 10 queries") as caught:
        assert np.isfinite(model.predict(queries)).all()
    assert [w.filename for w in caught] == [__file__]
    assert model.diagnose(queries).extrapolates.tolist() == [False] * 7 + [True] * 3


def test_a_step_along_a_flat_direction_is_not_supported():
    X = np.random.default_rng(0).random((100, 3)) * [1, 1, 0]
    model, queries = Regressor().fit(X, X[:, 0]), [[9, 9, 0], [0.5, 0.5, 9]]
    with pytest.warns(UserWarning, match="1 of 2 queries"):
        assert model.predict(queries)[0] == pytest.approx(9)
    assert model.diagnose(queries).extrapolates.tolist() == [False, True]


def test_tied_points_in_any_order_and_weights_as_repeats():
    rng = np.random.default_rng(0)
    X = rng.integers(0, 12, (600, 2)).astype(float)
    y, queries, order = (
        np.sin(X[:, 0] / 2) + 0.1 * rng.standard_normal(600),
        X[:50] + 0.5,
        rng.permutation(600),
    )
    np.testing.assert_array_equal(
        Regressor().fit(X, y).predict(queries), Regressor().fit(X[order], y[order]).predict(queries)
    )
    weights = rng.integers(0, 3, 600)
    repeated = Regressor().fit(X.repeat(weights, axis=0), y.repeat(weights))
    np.testing.assert_allclose(
        Regressor().fit(X, y, weights).predict(queries), repeated.predict(queries), atol=1e-9
    )


def test_several_targets_and_many_predictors():
    X = np.random.default_rng(0).random((600, 9))
    y = np.column_stack([(X**2).sum(axis=1), X[:, 0]])
    model = Regressor().fit(X[:500], y[:500])
    assert model.linear_.tolist() == [False, True]
    assert model.score(X[500:], y[500:]) > 0.99
    assert model.gradient(X[500:]).shape == (100, 2, 9)


def test_gross_targets_are_dropped():
    p = problem("swiss_roll")
    y = p.y + np.where(np.arange(2000) < 40, 10.0, 0)
    with pytest.warns(UserWarning, match="40 of 2000 training rows"):
        model = Regressor().fit(p.X, y)
    assert np.flatnonzero(model.outliers_).tolist() == list(range(40))
    assert (
        p.errors(model)[0]
        < 1e-3
        < 0.1
        < p.error(Regressor(30, outliers="keep").fit(p.X, y).predict(p.on))
    )


def test_stray_points_are_dropped():
    p, rng = problem("sphere50"), np.random.default_rng(0)
    strays = np.vstack([rng.uniform(-0.3, 0.3, (40, 50)), np.full((1, 50), 1e4)])
    with pytest.warns(UserWarning, match="41 of 2041 training rows"):
        model = Regressor().fit(np.vstack([p.X, strays]), np.append(p.y, rng.permutation(p.y)[:41]))
    assert model.outliers_.tolist() == [False] * 2000 + [True] * 41
    assert p.errors(model)[1] < 0.003


@pytest.mark.parametrize("kind", ["frequent spikes", "lognormal", "mostly zero"])
def test_a_skewed_target_keeps_its_mean(kind):
    rng = np.random.default_rng(0)
    X, chance, normal = rng.random((1500, 2)), rng.random(1500), rng.standard_normal(1500)
    y = {
        "frequent spikes": 100 * (chance < 0.1) + normal,
        "lognormal": np.exp(1.5 * normal),
        "mostly zero": np.exp(normal) * (chance < 0.35),
    }[kind]
    assert Regressor().fit(X, y).predict(X).mean() == pytest.approx(y.mean(), rel=0.03)


def test_a_rare_category_of_an_affine_target_is_kept():
    X = np.column_stack([np.random.default_rng(0).random((300, 2)), np.arange(300) < 3])
    np.testing.assert_allclose(
        Regressor().fit(X, X @ [1, 2, 3]).predict(X), X @ [1, 2, 3], atol=1e-9
    )


@pytest.mark.parametrize("noise", [0, 0.1])
@pytest.mark.parametrize(("levels", "features"), [(4, 1), (8, 1), (2, 2), (3, 2)])
def test_a_replicated_design_is_fitted_at_its_levels(levels, features, noise):
    rng = np.random.default_rng(0)
    X = rng.integers(0, levels, (2000, features)).astype(float)
    truth = np.cos(3 * X.sum(axis=1))
    values, deviations = (
        Regressor().fit(X, truth + noise * rng.standard_normal(2000)).predict(X, return_std=True)
    )
    assert abs(values - truth).max() < 1e-9 + 0.25 * noise
    assert deviations.max() < 1e-9 + 0.1 * noise


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_the_unit_of_the_target_does_not_matter(unit):
    p = problem("torus", n=400)
    np.testing.assert_allclose(
        Regressor().fit(p.X, p.y * unit).predict(p.on) / unit,
        Regressor().fit(p.X, p.y).predict(p.on),
        atol=1e-9,
    )


def test_a_jump_is_no_outlier():
    X = np.random.default_rng(0).random((1000, 2))
    assert not Regressor(20).fit(X, X[:, 0] > 0.5).outliers_.any()


def wave(X):
    return np.sin(3 * X[:, 0]) + np.cos(2 * X[:, 1])


def bent(u):
    return np.column_stack([u, 0.2 * u[:, 0] ** 2])


def test_a_dense_clump_does_not_spoil_the_rest():
    rng = np.random.default_rng(0)
    X, queries = (
        bent(np.vstack([rng.random((300, 2)), rng.normal(0.5, 0.02, (2000, 2))])),
        bent(rng.random((200, 2))),
    )
    assert np.std(Regressor().fit(X, wave(X)).predict(queries) - wave(queries)) < 2e-3


@pytest.mark.parametrize(("on_sheet", "on_curve"), [(1500, 500), (500, 1500)])
def test_a_sheet_and_a_curve_together(on_sheet, on_curve):
    rng = np.random.default_rng(0)

    def curve(n):
        t = rng.uniform(0.02 * (n < 200), 1 - 0.02 * (n < 200), n)
        return np.column_stack([2 + t, t * t, 0 * t])

    X, sheet, along = (
        np.vstack([bent(rng.random((on_sheet, 2))), curve(on_curve)]),
        bent(rng.random((100, 2))),
        curve(100),
    )
    model = Regressor().fit(X, wave(X))
    away = np.column_stack([2 * (2 - along[:, 0]), np.ones(100), np.ones(100)])
    assert abs(model.predict(sheet) - wave(sheet)).max() < 5e-3
    assert abs(model.predict(along + 0.02 * away) - wave(along)).max() < 1e-3
    assert [np.median(model.diagnose(queries).dimension) for queries in (sheet, along)] == [2, 1]


def test_diagnosis_of_a_sphere_in_fifty_dimensions():
    p = problem("sphere50")
    found = Regressor(30).fit(p.X, p.y).diagnose((p.on + 0.1 * p.normals)[:50])
    assert (found.dimension == 2).all()
    assert (found.flat_count == 47).all()
    np.testing.assert_allclose(p.X @ found.flat_directions(3).T, np.zeros((2000, 47)), atol=1e-9)
    np.testing.assert_allclose(found.curvature, 1, atol=0.1)
    np.testing.assert_allclose(found.distance, 0.1, atol=2e-3)
    assert not found.extrapolates.any()


@large
def test_memory_does_not_grow_as_queries_by_neighbours_by_features():
    p = problem("sphere50", queries=20_000)
    model = Regressor(200).fit(p.X, p.y)
    tracemalloc.start()
    model.predict(p.on)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.05 * 8 * 20_000 * 200 * 50


@pytest.mark.parametrize(
    ("settings", "rows", "message"),
    [
        ({}, 0, "0 sample"),
        ({"n_neighbors": 50}, 50, "n_neighbors must be between 1 and 49"),
        ({"dim": 4}, 50, "dim must be between 1 and 3"),
        ({"method": "chart", "n_neighbors": 4, "dim": 2}, 50, "needs 6 neighbours"),
        ({"method": "loess"}, 50, "method must be one of"),
    ],
)
def test_bad_settings_are_named(settings, rows, message):
    p = problem("torus", n=50)
    with pytest.raises(ValueError, match=message):
        Regressor(**settings).fit(p.X[:rows], p.y[:rows])


@pytest.mark.parametrize("ridge", [1e-4, 0.1])
@pytest.mark.parametrize("dim", [2, 90])
def test_a_ridge_on_wide_patches_is_the_weighted_ridge_solution(dim, ridge):
    rng = np.random.default_rng(dim)
    X = np.sin(rng.random((120, dim)) @ rng.standard_normal((dim, 90)))
    y, queries = np.cos(3 * X[:, 0]), X[:5] + 0.002 * rng.standard_normal((5, 90))
    model = Regressor(40, method="ridge", ridge=ridge, outliers="keep").fit(X, y)
    found = model.predict(queries), model.gradient(queries)
    for query, value, slope, d, near in zip(queries, *found, *pm.knn(X, 41, queries), strict=True):
        weights = d[-1] ** 2 - d[:-1] ** 2
        weights, x, target = weights / weights.sum(), X[near[:-1]], y[near[:-1]]
        centre = weights @ x
        covariance = (x - centre).T * weights @ (x - centre)
        covariance += ridge * np.linalg.eigvalsh(covariance)[-1] * np.eye(90)
        expected = np.linalg.solve(covariance, (x - centre).T @ (weights * target))
        np.testing.assert_allclose(slope, expected, atol=3e-5 * abs(expected).max())
        assert value == pytest.approx(weights @ target + (query - centre) @ expected, abs=1e-6)
