"""Whole programs: starting, the command, and Dask."""

import subprocess
import sys

import dask.array as da
import numpy as np
import peers
import pytest
from inputs import (
    close,
)

import pymanifold as pm

TABLE = "process"


def printed(*arguments):
    return lambda: (
        subprocess.run(
            [sys.executable, *arguments], capture_output=True, text=True, check=True
        ).stdout
    )


EMBED = "print(f'{L(n_neighbors=12).fit(X).reconstruction_error_:.3e}')"
EMBED_ONCE = "print(f'{L(X, n_neighbors=12, n_components=2)[1]:.3e}')"
STARTS = {
    "`import pymanifold`": (
        "import pymanifold; print(1)",
        "import sklearn.manifold; print(1)",
        "scikit-learn",
    ),
    "Start Python, import and search 1,000 points": (
        "import pymanifold as pm; print(pm.knn(X, 5)[1][:, -1].sum())",
        "from pykdtree.kdtree import KDTree; print(KDTree(X).query(X, 6)[1][:, -1].sum())",
        "pykdtree",
    ),
    "Start Python, import and embed 1,000 points with the function": (
        "from pymanifold import locally_linear_embedding as L; " + EMBED_ONCE,
        "from sklearn.manifold import locally_linear_embedding as L; " + EMBED_ONCE,
        "scikit-learn",
    ),
    "Start Python, import and embed 1,000 points with the estimator": (
        "from pymanifold import LocallyLinearEmbedding as L; " + EMBED,
        "from sklearn.manifold import LocallyLinearEmbedding as L; " + EMBED,
        "scikit-learn",
    ),
}


@pytest.mark.parametrize("name", STARTS)
def test_start(race, name):
    ours, theirs, peer = STARTS[name]
    data = "import numpy; X = numpy.random.default_rng(0).random((1000, 3)); "
    race(
        name,
        printed("-Pc", data + ours),
        {peer: printed("-Pc", data + theirs)},
        np.testing.assert_equal,
    )


def test_command(race):
    def script():
        return peers.arpack(
            peers.ball_weights(pm.Disc().grid(300), 0.06, 2), 24, 0.06
        ), peers.shooting_spectrum(0.06, 24)

    def check(ours, theirs):
        assert all(f"{values[5]:.6f}" in ours for values in theirs)

    command = printed(
        "-m", "pymanifold", "compare", "disc", "--grid", "300", "--eps", "0.06", "--count", "24"
    )
    race(
        "`pymanifold compare` (`compare_spectra`), disc m = 300", command, {"SciPy": script}, check
    )


@pytest.mark.parametrize("job", ["knn", "lle_weights"])
def test_dask(race, job):
    """On the threads of one machine, where the peers need not split the points at all."""
    X = pm.Disc().sample(1_000_000, 7)
    blocks = da.from_array(X, (125_000, 2))
    ours, rivals = {
        "knn": (lambda: pm.distributed.knn(blocks, 10)[0].compute()[:, -1], peers.searches(X, 10)),
        "lle_weights": (
            lambda: pm.distributed.lle_weights(blocks, n_neighbors=10, c=1e-5).compute() @ X,
            {"NumPy": lambda: peers.nearest_weights(X, 10, 1e-5) @ X},
        ),
    }[job]
    race(f"`distributed.{job}`, 1,000,000 x 2 in 8 blocks", ours, rivals, close(1e-9))
