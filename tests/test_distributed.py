import os
from pathlib import Path

import dask.array as da
import numpy as np
import pytest
from distributed import Client, LocalCluster
from support import sheet

import pymanifold as pm
from pymanifold.distributed import blocks

rng = np.random.default_rng(0)
CLOUDS = {
    "roll": sheet(n=2000)[0] / 10,
    "tied grid": rng.permutation(pm.Disc().grid(41)),
    "sorted line": pm.Interval().grid(500),
    "copies and an outlier": np.vstack(
        [rng.random((300, 2)), np.zeros((400, 2)), [[1e6, 0], [1e6, 0.1]]]
    ),
    "wide": rng.random((300, 20)) / 10,
    "fewer than a block needs": rng.random((12, 2)) / 5,
}


@pytest.mark.parametrize("name", CLOUDS)
def test_same_answer_as_one_machine(name):
    X = CLOUDS[name]
    lazy = da.from_array(X, chunks=(len(X) // 7 + 1, 1))
    for found, expected in zip(da.compute(*pm.distributed.knn(lazy, 9)), pm.knn(X, 9), strict=True):
        np.testing.assert_array_equal(found, expected)
    for arguments in ({"eps": 0.25}, {"n_neighbors": 9, "eps": 0.2}):
        assert (
            pm.distributed.lle_weights(lazy, dim=1, **arguments).compute()
            != pm.lle_weights(X, dim=1, **arguments)
        ).nnz == 0


def test_no_block_holds_the_whole(monkeypatch):
    X, sizes, join = pm.Disc().sample(8000, 0), [], blocks._join
    monkeypatch.setattr(
        blocks,
        "_join",
        lambda *parts: sizes.append(sum(len(p.ids) for p in parts)) or join(*parts),
    )
    found = pm.distributed.lle_weights(da.from_array(X, chunks=(1000, 2)), n_neighbors=9).compute()
    assert (found != pm.lle_weights(X, n_neighbors=9)).nnz == 0
    assert max(sizes) < 1400


def test_bad_input_is_named():
    lazy = da.from_array(np.r_[pm.Disc().sample(99, 0), [[9, 9]]], chunks=(30, 2))
    with pytest.raises(ValueError, match="row 99"):
        pm.distributed.lle_weights(lazy, 0.8).compute()
    with pytest.raises(ValueError, match="compute_chunk_sizes"):
        pm.distributed.knn(lazy[lazy[:, 0] > 0], 3)
    with pytest.raises(ValueError, match="NaN"):
        pm.distributed.knn(lazy * np.nan, 3)
    with pytest.raises(ValueError, match="Dask array"):
        pm.distributed.knn(np.eye(5), 3)


@pytest.fixture(scope="module")
def client():
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            silence_logs=50,
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def test_estimators_map_lazily_with_one_copy_of_the_model(client):
    X = CLOUDS["roll"]
    lazy, y = da.from_array(X, chunks=(100, 2)), np.sin(3 * X[:, :2])
    regressor, embedding = pm.ManifoldRegressor(20).fit(X, y), pm.LocallyLinearEmbedding().fit(X)
    single = pm.ManifoldRegressor(20).fit(X, y[:, 0])
    for method in (regressor.predict, regressor.gradient, single.predict, embedding.transform):
        result = method(lazy)
        assert isinstance(result, da.Array)
        assert sum("model-" in str(key) for key in result.__dask_graph__()) == 1
        np.testing.assert_array_equal(client.compute(result).result(), method(X))


def test_a_cluster_runs_a_study(client):
    shared = pm.convergence_study(pm.Interval(), [500, 1000], 0.1, count=3, executor=client)
    np.testing.assert_array_equal(
        shared.errors, pm.convergence_study(pm.Interval(), [500, 1000], 0.1, count=3).errors
    )


def test_a_worker_may_die_in_mid_run(client, tmp_path):
    X, marker = pm.Disc().sample(20_000, 0), str(tmp_path / "ended")

    def end_once(block):
        if block.size and not Path(marker).exists():
            Path(marker).write_text(str(os.getpid()))
            os._exit(1)
        return block

    with client.as_current():
        indices = pm.distributed.knn(da.from_array(X, chunks=(2500, 2)), 8)[1]
    # The first finished chunk ends its worker, with the blocks and halos that it holds.
    found = client.compute(indices.map_blocks(end_once, meta=indices._meta)).result(timeout=120)
    assert int(Path(marker).read_text()) not in client.run(os.getpid).values()
    np.testing.assert_array_equal(found, pm.knn(X, 8)[1])
