"""The LLE matrix, its products and its spectrum."""

import numpy as np
import peers
import pytest
from inputs import (
    bent_box,
    close,
    generator,
    roll,
)
from scipy import sparse

import pymanifold as pm

TABLE = "matrix"


@pytest.mark.parametrize(
    ("n", "features", "k"), [(300, 3, 5), (500_000, 3, 10), (20_000, 10, 200), (5000, 300, 30)]
)
def test_weights(race, n, features, k):
    X = bent_box(n, 2, features)
    race(
        f"`lle_weights`, {n:,} x {features}, k = {k}",
        lambda: pm.lle_weights(X, n_neighbors=k, c=1e-3),
        {"NumPy": lambda: peers.nearest_weights(X, k, 1e-3)},
        lambda ours, W: close(1e-9)(ours @ X, W @ X),
    )


@pytest.mark.parametrize(
    ("name", "transpose"), [("grid", False), ("grid", True), ("random", False), ("random", True)]
)
def test_operator(race, name, transpose):
    X = pm.Disc().grid(250) if name == "grid" else pm.Disc().sample(50_000, 7)
    operator, A, x = pm.lle_operator(X, 0.07), pm.lle_matrix(X, 0.07), np.cos(9 * X[:, 0])
    call, A = (operator.rmatvec, A.T) if transpose else (operator.matvec, A)
    race(
        f"`lle_operator` {call.__name__}, 50,000 {name} points",
        lambda: call(x),
        {"SciPy CSR": lambda: A @ x},
        close(1e-10),
    )


@pytest.mark.parametrize(("n", "columns"), [(300, ()), (200_000, ()), (200_000, (5,))])
def test_operator_with_short_rows(race, n, columns):
    X, x = roll(n), generator().random((n, *columns))
    operator, A = (make(X, n_neighbors=12, dim=2) for make in (pm.lle_operator, pm.lle_matrix))
    race(
        f"`lle_operator` @ {'5 vectors' if columns else 'a vector'}, {n:,} points, k = 12",
        lambda: operator @ x,
        {"SciPy CSR": lambda: A @ x},
        close(1e-10),
    )


@pytest.mark.parametrize(("n", "dim", "eps"), [(300, 2, 0.3), (30_000, 5, 0.45)])
def test_matrix(race, n, dim, eps):
    X = pm.Ball(dim).sample(n, 7)
    race(
        f"`lle_matrix`, {n:,} x {dim}, eps = {eps}",
        lambda: pm.lle_matrix(X, eps),
        {"SciPy": lambda: sparse.eye_array(n, format="csr") - peers.ball_weights(X, eps, dim)},
        lambda ours, A: close(1e-9)(ours @ X, A @ X),
    )


SPECTRA = {
    "300 random points, 4 pairs": lambda: (pm.Disc().sample(300, 7), 4, 0.35, 2),
    "500 random points, 16 pairs": lambda: (pm.Disc().sample(500, 7), 16, 0.25, 2),
    "1,500 random points, 20 pairs out to 1 / eps^2": lambda: (
        pm.Disc().sample(1500, 7),
        20,
        0.5,
        2,
    ),
    "3,000 random points, 10 pairs": lambda: (pm.Disc().sample(3000, 7), 10, 0.15, 2),
    "cap of 20,000, 2 pairs": lambda: (pm.SphericalCap(1.2).sample(20_000, 7), 2, 0.1, 2),
    "3-ball grid of 31,000, 20 pairs": lambda: (pm.Ball(3).grid(40), 20, 0.17, 3),
    "5-ball of 5,000, 7 pairs": lambda: (pm.Ball(5).sample(5000, 7), 7, 0.6, 5),
    "2,000 on a line, eps = 0.005, 5 pairs": lambda: (pm.Interval().grid(2000), 5, 0.005, 1),
    "8,000 random points on a line, 12 pairs": lambda: (
        pm.Interval().sample(8000, 7),
        12,
        0.002,
        1,
    ),
    "100,000 on a line, eps = 0.0002, 6 pairs": lambda: (
        pm.Interval().grid(100_000),
        6,
        2.05e-4,
        1,
    ),
}


@pytest.mark.parametrize("name", SPECTRA)
def test_spectrum(race, name):
    X, count, eps, dim = SPECTRA[name]()
    modes = {"ARPACK": False, "ARPACK shift-invert": True}
    modes = {k: v for k, v in modes.items() if len(X) <= 3000 or v == (dim == 1)}
    rivals = {
        label: lambda v=v: peers.arpack(peers.ball_weights(X, eps, dim), count, eps, v)
        for label, v in modes.items()
    }

    def check(ours, theirs):
        # ARPACK can miss a copy of a multiple eigenvalue, so only its least ones are held to ours.
        assert (
            abs(theirs[theirs <= ours[-1] + 1e-6, None] - ours).min(axis=1).max() < 1e-6 * ours[-1]
        )

    race(
        f"`lle_spectrum`, {name}",
        lambda: pm.lle_spectrum(X, count, eps, dim=dim).values.real,
        rivals,
        check,
    )


def test_nearest_spectrum(race):
    X = pm.Disc().sample(100_000, 7)
    race(
        "`lle_spectrum`, 100,000 points, k = 12, 8 pairs",
        lambda: pm.lle_spectrum(X, 8, 0.01, 12, c=1e-4).values.real,
        {
            "ARPACK shift-invert": lambda: peers.arpack(
                peers.nearest_weights(X, 12, 1e-4), 8, 0.01, True
            )
        },
        close(1e-7),
    )


def test_crowded_spectrum(race):
    X = generator().standard_normal((6000, 20))
    race(
        "`lle_spectrum`, 6,000 points of noise in 20 dimensions, k = 15, 10 pairs",
        lambda: pm.lle_spectrum(X, 10, 1.0, 15, c=30.0).values.real,
        {"ARPACK": lambda: peers.arpack(peers.nearest_weights(X, 15, 30.0), 10, 1.0)},
        close(1e-7),
    )
