"""The affine fit and its closed forms. Tests named for an error back docs/errata.md."""

import dataclasses
import os
import pickle

import numpy as np
import pytest
from sklearn.datasets import load_digits
from support import REGRESSION, evaluate, polynomial, population_fit

import pymanifold as pm
from pymanifold.studies.regression_figures import parabola_fit

theory, rng = pm.theory, np.random.default_rng(0)
PAPER = 10.0, [3, 4], [[4, 6], [6, 4]]


@pytest.mark.parametrize(("n", "rank"), [(50, 6), (50, 4), (30_000, 6), (30_000, 3), (4, 3)])
def test_affine_fit_is_the_least_norm_solution(n, rank):
    rng = np.random.default_rng(n)
    X = rng.standard_normal((n, rank)) @ rng.standard_normal((rank, 6)) + 5
    y, weights = rng.standard_normal((n, 2)), rng.integers(1, 4, n)
    fit, repeated = pm.affine_fit(X, y, weights), X.repeat(weights, axis=0)
    centred = repeated - repeated.mean(axis=0)
    np.testing.assert_allclose(
        fit.coef.T, np.linalg.lstsq(centred, y.repeat(weights, axis=0), rcond=1e-10)[0], atol=1e-9
    )
    np.testing.assert_allclose(weights @ (y - fit.predict(X)), 0, atol=1e-8)
    np.testing.assert_allclose(fit.singular_values[:rank], np.linalg.svdvals(centred)[:rank])
    assert (fit.rank, fit.flat_directions.shape) == (rank, (6 - rank, 6))
    np.testing.assert_allclose(centred @ fit.flat_directions.T, 0, atol=1e-10)


@pytest.mark.parametrize("n", [5, 60, 700, 5000])
@pytest.mark.parametrize("features", [1, 7, 33, 150])
def test_affine_fit_finds_the_rank_of_any_shape(n, features):
    rng = np.random.default_rng(n + features)
    for rank in {1, 1 + features // 5, 1 + features // 2, features}:
        X = rng.standard_normal((n, rank)) @ rng.standard_normal((rank, features)) + 3
        y = rng.standard_normal((n, 2))
        fit, centred = pm.affine_fit(X, y), X - X.mean(axis=0)
        assert fit.rank == min(rank, n - 1)
        expected = np.linalg.lstsq(centred, y - y.mean(axis=0), 1e-11)[0].T
        np.testing.assert_allclose(fit.coef, expected, atol=1e-9 * abs(expected).max())
        values = np.linalg.svd(centred, compute_uv=False)
        np.testing.assert_allclose(fit.singular_values, values, atol=1e-11 * values[0])


@pytest.mark.parametrize(
    ("n", "rank", "thinnest"), [(60, 100, 0.1), (900, 100, 0.1), (900, 100, 1e-7), (900, 9, 0.1)]
)
@pytest.mark.parametrize("weighted", [False, True])
def test_a_wide_affine_fit_keeps_its_directions(n, rank, thinnest, weighted):
    rng = np.random.default_rng(n)
    frame = np.linalg.qr(rng.standard_normal((100, rank)))[0]
    X = rng.standard_normal((n, rank)) * np.geomspace(1, thinnest, rank) @ frame.T + 2
    y, weights = rng.standard_normal(n), rng.uniform(1, 3, n) if weighted else np.ones(n)
    x, level = (((a - np.average(a, 0, weights)).T * weights**0.5).T for a in (X, y))
    fit = pm.affine_fit(X, y, weights if weighted else None)
    X[:] = 0  # the directions are found later, and must not depend on the caller's array
    expected = np.linalg.lstsq(x, level, 1e-11)[0]
    np.testing.assert_allclose(fit.coef, expected, atol=1e-7 * abs(expected).max())
    for seen in pickle.loads(pickle.dumps(fit)), fit:
        rows, values = seen.directions, seen.singular_values[: seen.rank]
        np.testing.assert_allclose(rows @ rows.T, np.eye(min(rank, n - 1)), atol=1e-10)
        np.testing.assert_allclose(np.linalg.norm(x @ rows.T, axis=0), values, rtol=1e-7)
    assert dataclasses.asdict(fit)["directions"].shape == (fit.rank, 100)


@pytest.mark.parametrize("dim", [1, 2, 3])
def test_affine_fit_follows_singular_values_that_fade_into_rounding(dim):
    rng = np.random.default_rng(dim)
    X = np.sin(rng.random((1500, dim)) @ rng.standard_normal((dim, 400)))
    fit, values = pm.affine_fit(X, X[:, 0]), np.linalg.svd(X - X.mean(axis=0), compute_uv=False)
    np.testing.assert_allclose(fit.singular_values, values, atol=2e-14 * values[0])
    assert (values > 1e-13 * values[0]).sum() <= fit.rank <= (values > 1e-15 * values[0]).sum()
    np.testing.assert_allclose(fit.predict(X), X[:, 0], atol=1e-11)


@pytest.mark.parametrize("offset", [1e3, 1e6])
@pytest.mark.parametrize("features", [40, 150])
def test_an_offset_adds_no_direction(features, offset):
    rng = np.random.default_rng(features)
    latent, frame = rng.standard_normal((3000, 3)), rng.standard_normal((3, features))
    y = latent[:, 0] + rng.standard_normal(3000)
    fit = pm.affine_fit(latent @ frame + offset * (1 + rng.random(features)), y)
    expected = np.linalg.pinv(frame) @ np.linalg.lstsq(latent - latent.mean(axis=0), y)[0]
    assert fit.rank == 3
    np.testing.assert_allclose(fit.coef, expected, atol=1e-10)


def test_affine_fit_is_equivariant():
    X, y, turn = (
        rng.random((40, 3)) * [1, 1, 0],
        rng.random(40),
        np.linalg.qr(rng.random((3, 3)))[0],
    )
    plain, moved = pm.affine_fit(X, y), pm.affine_fit(X @ turn + 1e4, y)
    np.testing.assert_allclose(moved.coef, plain.coef @ turn, atol=1e-9)
    assert moved.intercept == pytest.approx(plain.intercept - 1e4 * moved.coef.sum())
    assert moved.rank == pm.affine_fit((X @ turn).astype(np.float32), y).rank == 2


@pytest.mark.parametrize("thinnest", [1e-4, 1e-8, 1e-12])
def test_affine_fit_resolves_thin_directions_beside_flat_ones(thinnest):
    rng = np.random.default_rng(0)
    frame, spreads = np.linalg.qr(rng.standard_normal((7, 5)))[0], np.geomspace(1, thinnest, 5)
    latent = rng.standard_normal((5000, 5))
    X = latent * spreads @ frame.T
    X = np.column_stack([X, np.full(5000, 3.0), X[:, 0]])
    fit = pm.affine_fit(X, latent.sum(axis=1))
    assert fit.rank == 5
    np.testing.assert_allclose(
        fit.singular_values[:5], np.linalg.svdvals(X - X.mean(axis=0))[:5], rtol=1e-15 / thinnest
    )
    np.testing.assert_allclose(fit.predict(X), latent.sum(axis=1), atol=1e-14 / thinnest)
    assert pm.affine_fit(np.ones((50, 3)), latent[:50, 0]).rank == 0


def test_sensitivity_shows_the_blow_up():
    x = np.linspace(-0.1, 0.1, 101)
    assert pm.affine_fit(np.column_stack([x, 1e-9 * x**2]), x + x**2).sensitivity(
        dim=1
    ) == pytest.approx(1e9)


def test_plane_curve_matches_the_reference():
    reference = REGRESSION["parabola"]
    for case in reference["cases"]:
        w = theory.plane_curve_solution(case["k"], *PAPER, size=0.1, noise=case["sigma"])[0]
        assert w[1] == pytest.approx(case["leading_wy"], rel=1e-12)
        if case["sigma"] == 0:
            exact = population_fit(
                lambda x, k=case["k"]: np.c_[x, k * x**2],
                lambda X: evaluate(polynomial(reference["g"]), X),
                0.1,
            )
            np.testing.assert_allclose(exact, case["exact"], rtol=1e-9)


@pytest.mark.parametrize("graph", REGRESSION["quadratic_graph"])
def test_graphs_match_the_reference_and_their_orders(graph):
    given = graph["II"], graph["g0"], graph["grad"], graph["hess"]
    for case in graph["cases"]:
        w, b = theory.graph_solution(
            *given, graph["L"], case["measure"], case["sigma"], case["labels"]
        )
        np.testing.assert_allclose(np.append(w, b), case["leading"], rtol=1e-10, atol=1e-12)

    def error(size):
        exact = population_fit(
            lambda x: np.c_[x, np.einsum("ni,aij,nj->na", x, graph["II"], x) / 2],
            lambda X: evaluate(polynomial(graph["g"]), X),
            size,
            len(graph["II"][0]),
        )
        w, b = theory.graph_solution(*given, size)
        return np.array([np.linalg.norm(exact[:-1] - w), abs(exact[-1] - b)])

    np.testing.assert_allclose(np.log2(error(0.02) / error(0.01)), [2, 4], atol=0.1)


def series_of(case):
    series = np.zeros((12, len(case["coords"])))
    for axis, terms in enumerate(case["coords"]):
        for coefficient, (power,) in terms:
            series[power, axis] = coefficient
    return series


@pytest.mark.parametrize("case", REGRESSION["curves"])
def test_curves_match_the_reference_and_their_orders(case):
    series, target = series_of(case), polynomial(case["g"])
    limit = np.append(*theory.curve_solution(series, target))
    np.testing.assert_allclose(limit, case["limit"], atol=1e-10)
    orders = theory.curve_error_orders(series.shape[1])
    assert orders.tolist() == case["error_order"]
    wide, narrow = (
        abs(
            population_fit(
                lambda x: x ** np.arange(12) @ series, lambda X: evaluate(target, X), size
            )
            - limit
        )
        for size in (0.06, 0.03)
    )
    assert (narrow <= 1.3 * wide / 2.0**orders + 1e-9).all()


def test_uniqueness_matches_the_reference():
    for case in REGRESSION["rank"]:
        assert theory.uniqueness([polynomial(terms) for terms in case["graph"]]).unique == (
            case["exact"] is not None
        )


def test_error_kappa_is_half_the_principal_curvature():
    x = rng.uniform(-0.01, 0.01, (200, 2))
    found = pm.local_geometry(np.c_[x, x**2 @ [3, -1]], 2, queries=np.zeros((1, 3)))
    np.testing.assert_allclose(found.principal_curvatures, [[6, -2]], atol=0.01)


def test_error_theorem_2_4_holds_only_on_the_cube():
    given = [1, 3], 0, np.zeros(3), np.diag([2, 0])
    assert theory.hypersurface_solution(*given)[0][2] == pytest.approx(0.1)
    assert theory.hypersurface_solution(*given, patch="ball")[0][2] == pytest.approx(0, abs=1e-14)
    x = 0.1 * pm.Disc().grid(200)
    assert abs(pm.affine_fit(np.c_[x, x**2 @ [1, 3]], x[:, 0] ** 2).coef[2]) < 1e-3


def test_error_theorem_2_4_doubles_the_intercept_term():
    printed = 2 * (9 - 3) / 10 * 0.01**2 / 3
    exact = population_fit(lambda x: np.c_[x, x**2 @ [1, 3]], lambda X: X[:, 0] ** 2, 0.01, 2)
    assert exact[-1] == pytest.approx(printed / 2)


def test_error_theorem_2_5_is_not_necessary():
    first, second = np.eye(2), np.array([[0, 1.0], [1, 0]])
    found = theory.uniqueness([first, second, first + second])
    assert not found.unique
    np.testing.assert_allclose(abs(found.flat_directions), np.array([[0, 0, 1, 1, 1]]) / 3**0.5)
    quartic = theory.uniqueness([{(4,): 1.0}])
    assert (quartic.unique, quartic.bounded) == (True, False)
    assert population_fit(lambda x: np.c_[x, x**4], lambda X: X[:, 0] ** 2, 0.1)[
        1
    ] == pytest.approx(15 / 14 / 0.01)


def test_error_section_3_1_omits_a_term_in_the_size():
    def graph(u):  # the second variable stands for slight noise
        return np.c_[u[:, 0], 2 * u[:, 0] ** 2, 1e-4 * u[:, 1]]

    exact = population_fit(graph, lambda X: X[:, 2] * (1 + X[:, 1] + X[:, 0] ** 2), 0.1, 2)
    assert exact[2] == pytest.approx(1 + 3 * 0.01 / 3)


def test_error_the_noise_is_not_a_ridge():
    slopes = [
        theory.plane_curve_solution(0.1, *PAPER, size=0.1, noise=1e-3, labels=kind)[0][1]
        for kind in ("noisy", "clean")
    ]
    np.testing.assert_allclose(slopes, [5.63, 1.96], atol=0.005)
    assert parabola_fit(0.1, 1e-3)[1][1] == pytest.approx(5.634, abs=4 * 0.17)


def test_error_lemma_b_1_has_a_cubic_remainder():
    np.testing.assert_allclose(
        theory.frenet_curve([[2, 3], 5]),
        [[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0.5, 10 / 6]],
        atol=1e-14,
    )


def test_error_theorem_b_2_misses_the_change_of_curvature():
    assert theory.space_curve_solution(1, 1, {(2, 0, 0): 1})[0][2] == pytest.approx(0, abs=1e-14)
    assert theory.space_curve_solution(1, 1, {(2, 0, 0): 1}, curvature_slope=1)[0][
        2
    ] == pytest.approx(-2)


def test_error_theorem_b_4_holds_only_for_monomial_curves():
    assert theory.curve_solution(theory.frenet_curve([2, 1, 1]), {(2, 0, 0, 0): 1})[0][
        3
    ] == pytest.approx(-11)


def check_table_1(study):
    np.testing.assert_allclose(study.errors_on, study.errors_on[0], rtol=0.01)
    np.testing.assert_allclose(
        study.weight_norms * study.bends, study.weight_norms[0] * study.bends[0], rtol=0.01
    )
    assert study.errors_off[2] / study.errors_off[1] == pytest.approx(100, rel=0.1)
    assert max(study.fit_error, study.altered_error) < 1e-9
    np.testing.assert_allclose(study.projected_fitted, study.projected_truth, atol=1e-8)


def test_error_table_1_is_a_scaling_law():
    digits = load_digits()
    study = pm.studies.image_study(digits.images[digits.target == 2])
    assert (
        study.rank == np.linalg.matrix_rank(digits.data[digits.target == 2] - digits.data[2]) < 64
    )
    check_table_1(study)


@pytest.mark.skipif("PYMANIFOLD_MNIST" not in os.environ, reason="PYMANIFOLD_MNIST names no file")
def test_mnist_twos_have_rank_534():
    with np.load(os.environ["PYMANIFOLD_MNIST"]) as stored:
        study = pm.studies.image_study(stored["images"][stored["labels"] == 2])
    assert study.rank == 534
    check_table_1(study)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: theory.plane_curve_solution(0, *PAPER), "linearly dependent"),
        (
            lambda: theory.plane_curve_solution(1, 0, [1], np.eye(2)),
            r"gradient must have shape \(2,\)",
        ),
        (lambda: theory.plane_curve_solution(1, *PAPER, patch="disc"), "patch must be one of"),
        (lambda: theory.space_curve_solution(1, 0, {}), "do not span"),
        (lambda: pm.affine_fit(np.eye(3), [1, 2]), "y must have shape"),
        (lambda: pm.affine_fit(np.eye(3), [1, 2, 3], [0, 0, 0]), "zero"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
