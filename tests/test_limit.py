import math

import numpy as np
import pytest
from scipy.integrate import quad, solve_ivp
from scipy.special import jn_zeros
from support import LLE, assert_values

import pymanifold as pm
from pymanifold.spectra.limit.asymptotic import matrix_drift

METHODS = ["frobenius", "galerkin"]
DENSITIES = {"density_1_as_printed": 1, "density_1/pi": None, "density_1/4": 0.25}


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("boundary", ["regular", "dirichlet"])
def test_spectra_match_the_reference(boundary, method):
    for eps, expected in LLE["interval_operator"][boundary].items():
        assert_values(
            pm.LimitOperator(pm.Interval(), float(eps)).spectrum(12, boundary, method).values,
            expected,
            1e-10,
        )
    for name, density in DENSITIES.items():
        for eps, expected in LLE["disc_operator"][name][boundary].items():
            operator = pm.LimitOperator(pm.Disc(), float(eps), density)
            if expected is None:
                with pytest.raises(ValueError, match="zeta < 1"):
                    operator.spectrum(48, boundary, method)
                continue
            found = operator.spectrum(48, boundary, method)
            assert_values(found.values, expected["values"], 1e-10)
            assert found.orders.tolist() == expected["nu"]
            assert operator.zeta == pytest.approx(expected["zeta"], rel=1e-10)


def test_other_domains_match_the_reference():
    reference = LLE["other_domains"]
    ball = pm.LimitOperator(pm.Ball(3), 0.05).spectrum(220)
    for order in range(4):
        expected = np.repeat(reference["unit_3_ball"][f"degree {order}"], 2 * order + 1)
        assert_values(ball.values[ball.orders == order][: len(expected)], expected, 1e-9)
    for domain, name in (
        (pm.Annulus(0.5), "annulus_radii_0.5_1"),
        (pm.SphericalCap(1), "unit_sphere_cap_polar_angle_1"),
    ):
        assert_values(
            pm.LimitOperator(domain, 0.05).spectrum(5).values[[1, 3]],
            reference[name]["values"],
            1e-6,
        )


def random_operator(rng):
    domain = [
        pm.Interval(),
        pm.Disc(),
        pm.Ball(int(rng.integers(3, 7))),
        pm.Annulus(rng.uniform(0.1, 0.6)),
        pm.SphericalCap(rng.uniform(0.5, 2.6)),
        pm.RadialDomain(3, np.sinh, 1.0),
        pm.RadialDomain(2, lambda r: 1 + 0.3 * np.cos(3 * r), 2.0),
    ][rng.integers(7)]
    return pm.LimitOperator(
        domain, 10 ** rng.uniform(-4, -0.75), rng.uniform(0.5, 2) / domain.volume
    )


@pytest.mark.parametrize("seed", range(60))
def test_the_two_methods_agree(seed):
    operator = random_operator(np.random.default_rng(seed))
    for boundary in ["regular", "dirichlet"][: 1 + (operator.zeta < 0.8)]:
        assert_values(
            *(operator.spectrum(30, boundary, method).values for method in METHODS), 1e-10
        )


def test_no_root_is_missed_far_up_the_spectrum():
    for domain, count in (pm.Interval(), 150), (pm.Disc(), 600):
        assert_values(
            *(pm.LimitOperator(domain, 0.05).spectrum(count, method=m).values for m in METHODS),
            1e-9,
        )


def test_interval_coefficients_are_the_papers_formulas():
    eps, s = 0.05, np.linspace(0, 1, 9)
    operator, x0 = pm.LimitOperator(pm.Interval(), eps), (2 - math.sqrt(3)) * eps
    found = operator.coefficients(eps * s)
    np.testing.assert_allclose(found.normal, (1 - 4 * s + s * s) / 12, atol=1e-14)
    np.testing.assert_allclose(found.drift, 6 * (1 - s) / (1 + s) ** 3, atol=1e-13)
    assert operator.degenerate_depth == pytest.approx(x0, rel=1e-14)

    x, root = eps * s, 2 * math.sqrt(3)
    g = (
        np.sign(x - x0)
        * abs(x - x0) ** ((4 + root) * eps)
        * abs(x - 4 * eps + x0) ** ((4 - root) * eps)
    )
    g *= (x + eps) ** (-8 * eps) * np.exp(12 * eps**3 / (eps + x) ** 2 + 12 * eps**2 / (eps + x))
    p, q, w = operator.sturm_liouville(x)
    np.testing.assert_allclose([p, q, w], [g / (6 * g[-1]), 0 * x, -p / found.normal], rtol=1e-11)
    np.testing.assert_array_equal([operator.elliptic(x), operator.hyperbolic(x)], [x > x0, x < x0])


def test_disc_weights_are_the_papers_integral():
    operator = pm.LimitOperator(pm.Disc(), 0.1, density=1)

    def growth(r):
        found = operator.coefficients([[r, 0]])
        return ((found.tangential / r + found.drift) / found.normal)[0]

    radii = np.array([0.5, 0.93, 0.96])
    p, q, w = operator.sturm_liouville(radii[:, None] * [0, 1])
    found = operator.coefficients(radii[:, None] * [0, 1])
    np.testing.assert_allclose(
        p, [0.9 / 8 * math.exp(quad(growth, 0.9, r)[0]) for r in radii], rtol=1e-9
    )
    np.testing.assert_allclose(
        [q, w], [-p * found.tangential / found.normal / radii**2, -p / found.normal]
    )
    mass = quad(lambda r: operator.sturm_liouville([[r, 0]])[2][0], 0.5, 0.96, points=[0.9])[0]
    assert np.diff(operator.weight_integral([0.5, 0.96]))[0] == pytest.approx(mass, rel=1e-8)


@pytest.mark.parametrize("boundary", ["regular", "dirichlet"])
@pytest.mark.parametrize("span", [(0.02, 0.05), (0.008, 0.0)])
@pytest.mark.parametrize("terms", [None, 150])
def test_frobenius_solves_the_equation(boundary, span, terms):
    operator, values = pm.LimitOperator(pm.Disc(), 0.05), np.array([[0.4, 7.0], [30.0, -2.0]])
    depths = np.linspace(*span, 5)[:4]
    u, slope = operator.frobenius(values, depths, order=3, boundary=boundary, terms=terms)
    assert u.shape == slope.shape == (2, 2, 4)

    def equation(depth, y, value):
        r, found = 1 - depth, operator.coefficients([[1 - depth, 0]])
        rest = (value + 9 * found.tangential / r**2) * y[0] + (
            found.tangential / r + found.drift
        ) * y[1]
        return y[1], (rest / found.normal)[0]

    for at in np.ndindex(2, 2):
        start = u[at][0], slope[at][0]
        path = solve_ivp(
            equation,
            depths[[0, -1]],
            start,
            "DOP853",
            depths,
            args=(values[at],),
            rtol=1e-12,
            atol=1e-14,
        )
        np.testing.assert_allclose([u[at], slope[at]], path.y, rtol=1e-8)


def test_boundary_conditions_at_the_degenerate_depth():
    operator = pm.LimitOperator(pm.Interval(), 0.05)
    near, gaps = operator.degenerate_depth + np.array([1e-8, 1e-11]), np.array([1e-8, 1e-11])
    np.testing.assert_allclose(operator.frobenius(3.0, near)[0], 1, atol=1e-7)
    np.testing.assert_allclose(
        operator.frobenius(3.0, near, boundary="dirichlet")[0],
        gaps ** (1 - operator.zeta),
        rtol=1e-4,
    )
    regular, dirichlet = (
        operator.quasi_derivative(3.0, near, boundary=b) for b in ("regular", "dirichlet")
    )
    assert regular[1] / regular[0] == pytest.approx(1e-3**operator.zeta, rel=1e-4)
    assert dirichlet[1] == pytest.approx(dirichlet[0], rel=1e-4)


def test_series_coefficients_follow_the_recurrence():
    eps, value, root = 0.05, 5.0, math.sqrt(3)
    j = np.arange(12)
    b = 6 * (-1.0) ** (j + 1) / eps**j * (j * j + root * j + root - 1) / (3 - root) ** (j + 3)
    a1, a2 = -1 / (math.sqrt(12) * eps), 1 / (12 * eps**2)
    for boundary, alpha in ("regular", 0), ("dirichlet", 1 - (4 + 2 * root) * eps):
        c = [1.0]
        for n in range(1, 12):
            rest = (value - a2 * (alpha + n - 1) * (alpha + n - 2)) * c[-1] - sum(
                c[k] * (k + alpha) * b[n - k] for k in range(n)
            )
            c.append(rest / (a1 * (alpha + n) * (alpha + n - 1) + b[0] * (alpha + n)))
        found = pm.LimitOperator(pm.Interval(), eps).frobenius_coefficients(
            value, 12, boundary=boundary
        )
        np.testing.assert_allclose(found, c * eps**j, atol=1e-12)


@pytest.mark.parametrize("boundary", ["regular", "dirichlet"])
@pytest.mark.parametrize(
    "domain",
    [pm.Interval(), pm.Disc(), pm.Annulus(0.4), pm.SphericalCap(1.0), pm.Ball(3)],
    ids=repr,
)
def test_eigenfunctions_are_orthonormal_and_attain_their_energy(domain, boundary):
    operator = pm.LimitOperator(domain, 0.03)
    found, mix = operator.spectrum(6, boundary), np.array([0.5, 1, -2, 0.7, 1.5, -1])

    def combination(X):
        return found.functions(X) @ mix

    assert operator.energy(combination, boundary, normalized=False) == pytest.approx(
        found.values @ mix**2, rel=1e-5
    )
    assert operator.energy(combination, boundary) == pytest.approx(
        found.values @ mix**2 / (mix @ mix), rel=1e-5
    )


def test_eigenfunctions_solve_the_equation_in_the_hyperbolic_region_too():
    operator, step = pm.LimitOperator(pm.Interval(), 0.05), 1e-5
    found, x = operator.spectrum(5), np.array([0.002, 0.0134, 0.03, 0.05 + 1e-3, 0.4, 0.99])
    before, at, after = (found.functions(x + shift) for shift in (-step, 0, step))
    terms = operator.coefficients(x)
    image = terms.normal[:, None] * (before - 2 * at + after) / step**2
    image += (terms.drift * np.sign(x - 0.5))[:, None] * (after - before) / (2 * step)
    np.testing.assert_allclose(image, at * found.values, atol=1e-4)


def test_small_eps_limits_match_the_reference():
    for dim in (1, 2, 3):
        assert matrix_drift(dim) == pytest.approx(LLE["constants"][f"d={dim}"]["drift_W"], rel=1e-9)
    for model, name in ("operator", "D_eps"), ("matrix", "W"):
        assert_values(
            pm.limit_spectrum(pm.Interval(), 12, model).values, LLE["interval_eps_to_0"][name], 1e-8
        )
        assert_values(
            pm.limit_spectrum(pm.Disc(), 48, model).values,
            LLE["disc_eps_to_0"][f"{name} P=1/pi"]["values"],
            1e-8,
        )
    assert_values(
        pm.limit_spectrum(pm.Disc(), 1, boundary="dirichlet").values, jn_zeros(0, 1) ** 2 / 8, 1e-12
    )
    for boundary in ("regular", "dirichlet"):
        narrow = pm.LimitOperator(pm.Annulus(0.5), 1e-6).spectrum(12, boundary)
        assert_values(
            narrow.values, pm.limit_spectrum(pm.Annulus(0.5), 12, "operator", boundary).values, 1e-4
        )


@pytest.mark.parametrize("boundary", ["regular", "dirichlet"])
@pytest.mark.parametrize("ball", [pm.Interval(), pm.Disc(), pm.Ball(3), pm.Ball(20)], ids=repr)
def test_a_balls_limit_agrees_with_the_series(ball, boundary):
    general = pm.RadialDomain(ball.dim, lambda r: r, ball.outer)
    for count, density in (1, None), (5, 1e-300), (300, 0.01):
        found, expected = (
            pm.limit_spectrum(domain, count, "matrix", boundary, density)
            for domain in (ball, general)
        )
        np.testing.assert_allclose(found.values, expected.values, rtol=1e-12)
        np.testing.assert_array_equal(found.orders, expected.orders)


def test_continuum_matches_the_reference():
    for kind, cases in LLE["interval_integral"].items():
        for eps, expected in cases.items():
            assert_values(
                pm.continuum_spectrum(pm.Interval(), float(eps), 12, kind == "clipped").values,
                expected,
                1e-7,
            )
    for case, expected in LLE["disc_integral"].items():
        kind, eps, density = case.split()
        found = pm.continuum_spectrum(
            pm.Disc(), float(eps[4:]), 48, kind == "clipped", 0.25 if "4" in density else None
        )
        assert_values(found.values, expected["values"], 1e-7)


@pytest.mark.parametrize("eps", [0.25, 0.17, 1e-3])
def test_continuum_is_the_limit_of_the_matrix_over_its_whole_range(eps):
    matrix = pm.lle_spectrum(pm.Interval().grid(round(50 / eps)), 3, eps).values
    assert_values(
        pm.continuum_spectrum(pm.Interval(), eps, 3).values, np.append(0, matrix[1:]), 0.012
    )


disc = pm.LimitOperator(pm.Disc(), 0.1)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: pm.LimitOperator(pm.Interval(), 0.5), "below 0.45"),
        (lambda: pm.LimitOperator(pm.Annulus(0.5), 0.3), "below 0.225"),
        (lambda: pm.LimitOperator(pm.Disc(), 1e-9), "between 1e-06 and 0.9"),
        (lambda: pm.LimitOperator("disc", 0.1), "such as Interval"),
        (lambda: pm.LimitOperator(pm.Disc(), 0.1, 50), "density must be below 7.89"),
        (lambda: disc.spectrum(4, "dirichlet"), "eps < 0.062896"),
        (
            lambda: pm.LimitOperator(pm.SphericalCap(2), 0.9).spectrum(4, method="galerkin"),
            "eps < 0.2",
        ),
        (lambda: disc.spectrum(10**9), "between 1 and 2000"),
        (lambda: disc.spectrum(4, "neumann"), "'regular', 'dirichlet'"),
        (lambda: disc.spectrum(4, method="galerkin", terms=12), "frobenius"),
        (lambda: disc.frobenius(1, 0.2), "between 0 and eps"),
        (lambda: disc.coefficients([[2, 0]]), "outside Disc"),
        (lambda: disc.energy(lambda X: 0 * X[:, 0]), "zero"),
        (lambda: pm.continuum_spectrum(pm.Ball(3), 0.1, 4), "Interval"),
        (lambda: pm.continuum_spectrum(pm.Disc(), 0.9, 4), "between 0.002 and 0.5"),
    ],
)
def test_bad_parameters_give_the_valid_range(call, message):
    with pytest.raises(ValueError, match=message):
        call()
