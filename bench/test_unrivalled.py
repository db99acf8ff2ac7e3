"""Calls that nothing else offers, and that are not one formula. Each is timed alone."""

import subprocess
import sys

import numpy as np
import pytest
from inputs import close, generator
from timing import best_time

import pymanifold as pm

TABLE = "alone"
OPERATOR, POINTS = pm.LimitOperator(pm.Disc(), 0.05), pm.Disc().sample(100_000, 7)


@pytest.fixture
def alone(record):
    def alone(work, call, check):
        seconds, result = best_time(call)
        check(result)
        record(work, ours=seconds)

    return alone


def test_sturm_liouville(alone):
    inside = OPERATOR.domain.depth(POINTS) > 0.05
    alone(
        "`LimitOperator.sturm_liouville`, 100,000 points",
        lambda: OPERATOR.sturm_liouville(POINTS)[2],
        lambda w: close(1e-12)(w[inside], np.hypot(*POINTS[inside].T)),
    )


def test_weight_integral(alone):
    radii = np.linspace(0, 1, 100_001)
    alone(
        "`LimitOperator.weight_integral`, 100,000 radii",
        lambda: OPERATOR.weight_integral(radii),
        lambda found: close(1e-12)(found[:95_000], radii[:95_000] ** 2 / 2),
    )


def test_energy(alone):
    spectrum = OPERATOR.spectrum(2)
    alone(
        "`LimitOperator.energy` of an eigenfunction, disc",
        lambda: OPERATOR.energy(lambda X: spectrum.functions(X)[:, 1]),
        lambda found: close(1e-6)(found, spectrum.values[1]),
    )


def test_series(alone):
    depth = OPERATOR.degenerate_depth + 0.005
    alone(
        "`LimitOperator.frobenius_coefficients`, 40 terms",
        lambda: OPERATOR.frobenius_coefficients(3.0, 40),
        lambda c: close(1e-12)(np.polyval(c[::-1], 0.1), OPERATOR.frobenius(3.0, depth)[0]),
    )


def test_uniqueness(alone):
    forms = generator().random((30, 6, 6))
    alone(
        "`theory.uniqueness`, 30 forms on a 6-manifold",
        lambda: pm.theory.uniqueness(forms),
        lambda found: close(0)(len(found.flat_directions), 30 - 21),
    )


def test_quadratic_forms(alone):
    alone(
        "`studies.quadratic_forms`, 100,000 points",
        lambda: pm.studies.quadratic_forms(np.cos, 0.002, 100_000),
        lambda found: close(0.05)(found.weighted, found.energy),
    )


def test_perturbed_energy(alone):
    alone(
        "`studies.perturbed_energy`, 2 cutoffs",
        lambda: pm.studies.perturbed_energy(0.05, 2.0, 0.0, [1e-20, 1e-40]),
        lambda found: close(1e-3)(*found),
    )


def test_image_study(alone):
    images = generator().random((1000, 784)) * (np.arange(784) % 4 > 0)
    alone(
        "`studies.image_study`, 1,000 x 784",
        lambda: pm.studies.image_study(images),
        lambda found: close(0)(found.rank, 588),
    )


@pytest.mark.parametrize("command", ["info", "reproduce --paper boundary"])
def test_command(alone, command, tmp_path):
    def run():
        arguments = [sys.executable, "-m", "pymanifold", *command.split()]
        return subprocess.run(
            arguments, cwd=tmp_path, capture_output=True, text=True, check=True
        ).stdout

    def check(text):
        assert (
            pm.backend() in text
            if command == "info"
            else all((tmp_path / name).stat().st_size for name in text.split())
        )

    alone(f"`pymanifold {command}`", run, check)
