import os
import pickle
import tracemalloc
from pathlib import Path

import dask
import dask.array as da
import numpy as np
import pytest
from distributed import Client, LocalCluster, WorkerPlugin
from sklearn import manifold

import pymanifold as pm
from pymanifold.neighbors import chunked

rng = np.random.default_rng(0)
CAP = pm.SphericalCap(1.0).sample(400, 0) * [1, 0.7, 1]
WIDE = np.sin(CAP @ rng.normal(size=(3, 40)))
CASES = {
    **{
        f"{method}, {X.shape[1]} columns": (X, {"method": method, "n_neighbors": 12})
        for method in ("standard", "modified", "hessian", "ltsa")
        for X in (CAP, WIDE)
    },
    **{metric: (WIDE, {"metric": metric}) for metric in ("cosine", "correlation", "manhattan")},
    "balls": (CAP, {"eps": 0.25, "method": "ltsa"}),
    "copies": (np.vstack([CAP, CAP[:30], CAP[40:60] + 1e-9]), {}),
    "pieces": (np.vstack([CAP[:200], CAP[200:] + 9]), {}),
    "tied grid": (rng.permutation(pm.Disc().grid(21) * [1, 2]), {"n_neighbors": 9}),
    "float32": (WIDE.astype(np.float32), {"c": 1e-3}),
    "huge, with a constant": (np.c_[CAP * 1e200, np.full(400, 1e300)], {}),
}


@pytest.mark.filterwarnings("ignore:The data falls", "ignore:.*were grown")
@pytest.mark.parametrize("name", CASES)
def test_same_model_as_on_one_machine(name):
    X, arguments = CASES[name]
    lazy = da.from_array(X, chunks=((150, 1, 0, 149, len(X) - 300), 2 + X.shape[1] // 2))
    expected = pm.LocallyLinearEmbedding(**arguments).fit(X)
    model = pickle.loads(pickle.dumps(pm.LocallyLinearEmbedding(**arguments).fit(lazy)))
    np.testing.assert_allclose(model.embedding_, expected.embedding_, atol=1e-6)
    assert abs(model.weights_ - expected.weights_).max() < 1e-8
    new = X[:20] + (X[20:40] - X[:20]) / 50
    np.testing.assert_allclose(model.transform(new), expected.transform(new), atol=1e-6)


def test_a_model_of_lazy_rows_answers_every_call():
    lazy, new = da.from_array(WIDE[:350], chunks=100), WIDE[350:]
    model, expected = (pm.LocallyLinearEmbedding().fit(X) for X in (lazy, WIDE[:350]))
    np.testing.assert_array_equal(model.transform(lazy), model.embedding_)
    for method in ("transform", "score", "distance_to_data"):
        found = getattr(model, method)(da.from_array(new, chunks=30))
        np.testing.assert_allclose(found, getattr(expected, method)(new), atol=1e-6)
    placed = expected.transform(new)
    np.testing.assert_allclose(
        model.inverse_transform(placed), expected.inverse_transform(placed), atol=1e-5
    )


def test_several_passes_give_scikit_learns_answer(monkeypatch):
    monkeypatch.setattr(chunked, "_ENTRIES_AT_ONCE", 1)
    arguments = {"n_neighbors": 110, "n_components": 2, "eigen_solver": "dense"}
    found = pm.locally_linear_embedding(da.from_array(WIDE, chunks=150), **arguments)[0]
    expected = manifold.locally_linear_embedding(WIDE, **arguments)[0]
    np.testing.assert_allclose(abs(found), abs(expected), atol=1e-6)


def test_bad_input_is_named():
    lazy = da.from_array(CAP, chunks=100)
    for X, arguments, message in (
        (da.where(da.arange(400)[:, None] == 203, np.nan, lazy), {}, "row 200, .*NaN.* row 3"),
        (lazy[lazy[:, 0] > 0], {}, "compute_chunk_sizes"),
        (lazy[:, 0], {}, "2-D"),
        (lazy * 0, {}, "all rows of X are equal"),
        (lazy @ lazy.T, {"metric": "precomputed"}, "does not take a Dask array"),
    ):
        with pytest.raises(ValueError, match=message):
            pm.LocallyLinearEmbedding(**arguments).fit(X)


def cluster(**options):
    return LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        silence_logs=50,
        **options,
    )


@pytest.fixture
def early_spilling():
    """Python itself takes much of so small a limit, which leaves little room for chunks."""
    with dask.config.set({"distributed.worker.memory.target": 0.2}):
        yield


@pytest.mark.skipif(pm.backend() != "cpp", reason="Numba's compiler alone fills such a worker")
def test_rows_larger_than_any_worker(tmp_path, early_spilling):
    limit, points = 400e6, CAP[:240]
    # Orthonormal rows keep every distance, so the narrow points give the answer.
    axes = np.linalg.qr(rng.normal(size=(1000, 3)))[0].T / 15
    X = da.from_array(points, chunks=(20, 3)).map_blocks(
        lambda rows: np.tile(rows @ axes, 225), chunks=(20, 225_000), dtype=float
    )
    assert X.nbytes > limit
    with (
        cluster(memory_limit=limit, local_directory=tmp_path) as workers,
        Client(workers) as client,
    ):
        before = client.run(os.getpid)
        tracemalloc.start()
        try:
            model = pm.LocallyLinearEmbedding(n_neighbors=6).fit(X)
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
        assert client.run(os.getpid) == before
    assert peak < X.nbytes / 8
    expected = pm.LocallyLinearEmbedding(n_neighbors=6).fit(points)
    np.testing.assert_allclose(model.embedding_, expected.embedding_, atol=1e-6)


def test_a_worker_may_die_during_the_fit(tmp_path):
    marker = str(tmp_path / "ended")

    class EndOnce(WorkerPlugin):
        """Well into the search, when the worker holds chunks and running results."""

        finished = 0

        def transition(self, key, start, finish, **kwargs):
            self.finished += start == "executing" and "pymanifold" in str(key)
            if self.finished == 20 and not Path(marker).exists():
                Path(marker).write_text(str(os.getpid()))
                os._exit(1)

    with cluster() as workers, Client(workers) as client:
        client.register_plugin(EndOnce())
        model = pm.LocallyLinearEmbedding(method="ltsa").fit(da.from_array(WIDE, chunks=50))
        assert int(Path(marker).read_text()) not in client.run(os.getpid).values()
    expected = pm.LocallyLinearEmbedding(method="ltsa").fit(WIDE)
    np.testing.assert_allclose(model.embedding_, expected.embedding_, atol=1e-6)
