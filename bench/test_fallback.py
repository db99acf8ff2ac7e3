"""The targets again, with the Numba backend in place of the extension."""

import peers
import pytest
from inputs import close
from test_targets import SPECTRA

import pymanifold as pm
from pymanifold import _kernels

TABLE = "fallback"


@pytest.fixture(autouse=True)
def numba(monkeypatch):
    monkeypatch.setattr(_kernels, "_BACKEND", "numba")
    _kernels.kernels.cache_clear()
    yield
    _kernels.kernels.cache_clear()


def test_weights(race):
    X = pm.Disc().grid(400)
    baseline = {"SciPy": lambda: peers.ball_weights(X, 0.05, 2).data}
    race(
        "`lle_weights`, disc m = 400", lambda: pm.lle_weights(X, 0.05).data, baseline, close(1e-12)
    )


def test_matrix(race):
    X = pm.Disc().grid(400)
    baseline = {"SciPy": lambda: peers.ball_weights(X, 0.05, 2)}
    race(
        "`lle_matrix`, disc m = 400",
        lambda: pm.lle_matrix(X, 0.05),
        baseline,
        lambda A, W: close(1e-12)(X - A @ X, W @ X),
    )


@pytest.mark.parametrize("name", SPECTRA)
def test_spectrum(race, name):
    make, count, eps, _ = SPECTRA[name]
    X = make()
    pm.lle_spectrum(X[:: len(X) // 2000], count, 4 * eps)  # compiles
    baseline = {"SciPy": lambda: peers.arpack(peers.ball_weights(X, eps, X.shape[1]), count, eps)}
    race(
        f"`lle_spectrum`, {name}",
        lambda: pm.lle_spectrum(X, count, eps).values.real,
        baseline,
        close(1e-8),
    )
