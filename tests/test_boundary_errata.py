"""One test for each departure from the boundary paper in docs/errata.md."""

import math

import numpy as np
import pytest
from scipy.integrate import solve_ivp
from scipy.optimize import brentq
from scipy.special import jv, jvp
from support import LLE, assert_values

import pymanifold as pm

INTERVAL, DISC = pm.Interval(), pm.Disc()


def first_value(*arguments, **options):
    return pm.LimitOperator(*arguments, **options).spectrum(2).values[1]


def test_c_uses_the_intrinsic_dimension():
    cap = pm.SphericalCap(1.0)
    intrinsic, ambient = (
        pm.lle_spectrum(cap.grid(130), 2, 0.1, dim=d).values[1].real for d in (2, 3)
    )
    assert abs(intrinsic / first_value(cap, 0.1) - 1) < 0.03
    assert abs(ambient / first_value(cap, 0.1) - 1) > 0.2


def test_the_drift_needs_the_density():
    true = pm.continuum_spectrum(DISC, 0.05, 2).values[1]
    assert abs(first_value(DISC, 0.05) / true - 1) < 0.006
    assert abs(first_value(DISC, 0.05, density=1) / true - 1) > 0.1


def test_the_first_derivative_changes_sign_in_the_disc_series():
    operator = pm.LimitOperator(DISC, 0.05, density=1)
    x0 = operator.degenerate_depth

    def mismatch(value):
        def terms(depth):
            r, found = 1 - depth, operator.coefficients([[1 - depth, 0]])
            return (
                found.normal[0],
                (found.tangential / r + found.drift)[0],
                value + found.tangential[0] / r**2,
            )

        def equation(depth, y):
            a, b, c = terms(depth)
            return y[1], (c * y[0] + b * y[1]) / a

        start = 1, -terms(x0)[2] / terms(x0)[1]
        u, slope = solve_ivp(equation, (x0 + 1e-9, 0.05), start, rtol=1e-9, atol=1e-12).y[:, -1]
        k = math.sqrt(8 * value)
        return jv(1, 0.95 * k) * slope + k * jvp(1, 0.95 * k) * u

    assert brentq(mismatch, 0.3, 0.6) == pytest.approx(operator.spectrum(2).values[1], rel=1e-5)
    assert abs(mismatch(LLE["disc_operator"]["wrong_sign_4.8_literal"]["nu=1"])) > 0.05


def test_zeta_is_positive_and_is_the_power_at_which_p_vanishes():
    operator = pm.LimitOperator(DISC, 0.05, density=1)
    p = operator.sturm_liouville(
        (1 - operator.degenerate_depth - np.array([[1e-6], [1e-7]])) * [1, 0]
    )[0]
    assert math.log10(p[0] / p[1]) == pytest.approx(0.230610, rel=1e-4) == operator.zeta


@pytest.mark.parametrize(
    ("domain", "density", "most"),
    [(INTERVAL, 1, "0.133975"), (DISC, 1, "0.218150"), (DISC, 0.25, "0.048956")],
)
def test_the_dirichlet_solution_exists_only_for_small_eps(domain, density, most):
    assert (
        pm.LimitOperator(domain, 0.999 * float(most), density).spectrum(1, "dirichlet").values[0]
        > 0
    )
    with pytest.raises(ValueError, match=most):
        pm.LimitOperator(domain, 1.001 * float(most), density).spectrum(1, "dirichlet")


def test_the_dirichlet_slope_errs_by_more_than_order_eps():
    radii = np.array([1e-3, 1e-4, 1e-5])
    slopes = np.array(
        [pm.LimitOperator(INTERVAL, e).frobenius(1.0, e, boundary="dirichlet")[1] for e in radii]
    )
    np.testing.assert_allclose((slopes - 1) / radii, [60, 76, 93], rtol=0.02)


@pytest.mark.parametrize(
    ("domain", "eps", "least", "most"),
    [(INTERVAL, 0.1, 1e-3, 1e-2), (INTERVAL, 0.01, 1e-6, 1e-5), (DISC, 0.05, 1e-5, 3e-3)],
)
def test_twelve_terms_give_few_digits(domain, eps, least, most):
    exact, cut = (
        pm.LimitOperator(domain, eps).spectrum(12, terms=terms).values[1:] for terms in (None, 12)
    )
    assert least < abs(cut / exact - 1).max() < most


def test_the_limit_is_corollary_3_5_and_not_neumann():
    values = pm.limit_spectrum(INTERVAL, 6, "operator").values
    k, root = np.sqrt(6 * values), math.sqrt(3)
    np.testing.assert_allclose(
        np.sin(k) * ((21 - 12 * root) * values - 6) + 2 * k * (3 - 2 * root) * np.cos(k),
        0,
        atol=1e-10,
    )
    assert_values(pm.LimitOperator(INTERVAL, 1e-6).spectrum(6).values, values, 1e-4)
    assert values[1] < 0.8 * math.pi**2 / 6


def test_zero_solves_the_matching_condition_without_being_an_eigenvalue():
    # Every term of Proposition 3.4 has a factor sin(0) or sqrt(0).
    assert pm.LimitOperator(INTERVAL, 0.05).spectrum(1, "dirichlet").values[0] > 1
    found = pm.LimitOperator(DISC, 0.05).spectrum(20)
    assert found.orders[found.values < 1e-9].tolist() == [0]


def test_nearest_neighbours_are_not_equivalent_to_balls():
    found = pm.lle_spectrum(INTERVAL.grid(5000), 4, eps=0.05, n_neighbors=498).values
    assert_values(found, LLE["interval_matrix"]["knn_same_c"]["n=5000,k=498"][:4], 1e-7)
    assert found[1] < 0.7 * LLE["interval_matrix"]["full"]["5000"][1]


def test_w_does_not_become_symmetric():
    A = pm.lle_matrix(INTERVAL.grid(1000), 0.02).toarray() / 0.02**2
    assert np.linalg.svdvals(A)[-2] < 0.82 * pm.lle_spectrum(INTERVAL.grid(1000), 2, 0.02).values[1]


def test_the_matrix_does_not_tend_to_the_operator():
    matrix = pm.continuum_spectrum(INTERVAL, 1e-3, 2).values[1]
    assert matrix / first_value(INTERVAL, 1e-3) - 1 == pytest.approx(0.044, abs=1e-3)
    assert matrix == pytest.approx(pm.limit_spectrum(INTERVAL, 2).values[1], rel=2e-4)


def test_conjecture_1_fails_as_stated_and_holds_with_weights():
    wide, narrow = (
        pm.studies.quadratic_forms(lambda x: x - 0.5, eps, round(2000 / eps))
        for eps in (0.05, 0.01)
    )
    np.testing.assert_allclose(
        [wide.plain, wide.weighted, wide.energy], [0.0541, 0.1282, 0.1610], atol=1e-4
    )
    np.testing.assert_allclose(
        [narrow.plain, narrow.weighted, narrow.energy], [0.0139, 0.1568, 0.1657], atol=1e-4
    )
    assert narrow.stated_left > 1000 * narrow.stated_right
    assert pm.studies.quadratic_forms(
        lambda x: (x - 0.5) ** 2, 0.002, 100_000
    ).plain == pytest.approx(-1 / 36, abs=2e-3)


def test_only_the_regular_solution_has_finite_perturbed_energy():
    regular, mixed = (
        pm.studies.perturbed_energy(0.05, 1.26, angle, [1e-20, 1e-40]) for angle in (0, 0.01)
    )
    assert regular[1] == pytest.approx(regular[0], rel=1e-6)
    assert mixed[1] > 1e30 * mixed[0] > 0
    operator = pm.LimitOperator(INTERVAL, 0.05)
    flux = operator.quasi_derivative(1.26, 0.05)
    # With no higher terms and a tiny lambda, u is 1 and the energy is the flux at the edge.
    plain = pm.studies.perturbed_energy(0.05, 1.26e-6, 0, 1e-60, {})
    assert plain == pytest.approx(-1e-6 * flux, rel=0.03)
