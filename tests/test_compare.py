import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import LLE, assert_values

import pymanifold as pm


def test_interval_gap_is_model_error():
    found = pm.compare_spectra(pm.Interval(), 20_000, eps=0.05, count=6)
    assert 0.028 < found.relative_errors.max() < 0.03
    assert abs(found.sampling_errors).max() < 3e-4
    np.testing.assert_allclose(
        abs(found.sampling_errors + found.model_errors), found.relative_errors, atol=1e-12
    )
    np.testing.assert_allclose(
        found.scaled_errors[1:], abs(found.matrix - found.operator)[1:] / found.operator[1:] ** 1.5
    )
    assert found.vector_errors.max() < 0.04


def test_disc_gap_is_mostly_the_lattice():
    found = pm.compare_spectra(pm.Disc(), 200, eps=0.05, count=12)
    assert found.moment_ratio == pytest.approx(
        LLE["disc_matrix"]["m=200 P=1/pi"]["moment_ratio"], rel=1e-5
    )
    assert_values(found.matrix / found.moment_ratio, found.continuum, 0.02)
    assert found.vector_errors.max() < 0.03


def test_vectors_are_matched_at_any_rotation():
    turn = np.array([[0.6, 0.8], [-0.8, 0.6]])
    plain, turned = (
        pm.compare_spectra(pm.Disc(), X, 0.15, 6)
        for X in (pm.Disc().grid(60), pm.Disc().grid(60) @ turn)
    )
    np.testing.assert_allclose(
        turned.vector_errors[[3, 4, 5]], plain.vector_errors[[3, 4, 5]], atol=1e-6
    )
    assert turned.vector_errors.max() < 0.05


def test_dirichlet_clips_the_matrix():
    found = pm.compare_spectra(pm.Interval(), 5000, eps=0.05, count=12, boundary="dirichlet")
    assert_values(found.matrix, LLE["interval_matrix"]["clipped"]["5000"], 1e-7)
    assert_values(found.continuum, LLE["interval_integral"]["clipped"]["0.05"], 1e-7)


@pytest.mark.parametrize(
    ("domain", "m", "eps", "tolerance"),
    [
        (pm.Annulus(0.5), 200, 0.08, 0.06),
        (pm.SphericalCap(1.0), 130, 0.1, 0.04),
        (pm.Ball(3), 40, 0.2, 0.15),
        (pm.RadialDomain(2, lambda r: 0.6 * r, 2.0, 1.0), 130, 0.1, 0.05),
    ],
    ids=repr,
)
def test_other_domains_against_real_matrices(domain, m, eps, tolerance):
    found = pm.compare_spectra(domain, m, eps, 5)
    assert found.relative_errors.max() < tolerance
    assert found.vector_errors.max() < 0.08
    assert found.continuum is None
    assert len(found.plot().axes) == 2


def test_output_says_that_the_gap_stays():
    found = pm.compare_spectra(pm.Interval(), 500, 0.1, 3)
    assert "only to a few percent" in str(found).splitlines()[-1]
    assert f"{found.matrix[2]:.6f}" in str(found).splitlines()[4]
    assert "few percent" in found.plot().get_supxlabel()
    assert json.loads(json.dumps(found.to_dict()))["operator"] == found.operator.tolist()
    assert "vectors=" not in repr(found)


def test_convergence_study_separates_the_errors():
    study = pm.convergence_study(pm.Interval(), [1000, 4000], [0.1, 0.05], count=4)
    np.testing.assert_allclose(
        study.sampling_errors[::2] / study.sampling_errors[1::2], 4, rtol=0.05
    )
    np.testing.assert_array_equal(study.model_errors[::2], study.model_errors[1::2])
    assert len(str(study).splitlines()) == 6
    assert len(study.plot().axes[0].lines) == 2
    with ThreadPoolExecutor(2) as pool:
        shared = pm.convergence_study(
            pm.Interval(), [1000, 4000], [0.1, 0.05], count=4, executor=pool
        )
    np.testing.assert_array_equal(shared.errors, study.errors)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: pm.compare_spectra(pm.Disc(), 1), "points must be at least 2"),
        (lambda: pm.compare_spectra(pm.Disc(), 50.0), "points must be an integer"),
        (lambda: pm.compare_spectra(pm.Ball(20), 10**20), "lower points"),
        (lambda: pm.compare_spectra(pm.Interval(), 2, boundary="dirichlet"), "none of the points"),
        (lambda: pm.convergence_study(pm.Disc(), [20, 10**6], 0.3), "lower each of grids"),
        (lambda: pm.convergence_study(pm.Disc(), [20], 0.05), "20 in grids and eps = 0.05"),
        (lambda: pm.studies.quadratic_forms(np.cos, 0.1, 1), "n must be at least 2"),
        (lambda: pm.studies.perturbed_energy(0.05, [1, 2], 0, 0.1), "value must be one number"),
        (lambda: pm.studies.perturbed_energy(0.05, 1, 0, []), "cutoffs must hold"),
        (lambda: pm.studies.image_study(np.ones((5, 4))), "images must hold"),
    ],
)
def test_errors_name_the_callers_argument(call, message):
    with pytest.raises(ValueError, match=message):
        call()
