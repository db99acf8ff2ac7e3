"""Living inside other people's programs."""

import importlib.util
import inspect
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from support import run_python, sheet
from threadpoolctl import threadpool_info, threadpool_limits

import pymanifold as pm
from pymanifold._kernels import threads

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="uses fork, signals and limits")


def everything():
    X, grid = sheet(n=5000)[0], pm.Disc().grid(130)
    wide = np.cos(X @ np.random.default_rng(0).random((3, 40)))[:1500]
    return [
        *pm.knn(X, 10),
        *pm.knn(wide, 10),
        pm.lle_spectrum(grid, 6, 0.1).vectors,
        pm.lle_spectrum(X / 20, 4, 0.15, dim=2).vectors,
        pm.LimitOperator(pm.Disc(), 0.05).spectrum(20).functions(grid),
        pm.LocallyLinearEmbedding(n_neighbors=12).fit_transform(X),
        pm.LocallyLinearEmbedding(n_neighbors=12, method="ltsa").fit_transform(X),
        pm.ManifoldRegressor(20).fit(X, np.sin(X[:, 0])).predict(X),
    ]


def blas_threads():
    return [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]


def test_results_are_the_same_on_any_threads_and_from_concurrent_calls():
    with threadpool_limits(1):
        expected = everything()
    before = blas_threads()
    with threadpool_limits(5, user_api="pymanifold"), ThreadPoolExecutor(3) as pool:
        for results in pool.map(lambda _: everything(), range(3)):
            for found, wanted in zip(results, expected, strict=True):
                np.testing.assert_array_equal(found, wanted)
    assert blas_threads() == before


def test_one_fitted_model_serves_many_threads():
    X = sheet(n=2000)[0]
    model = pm.ManifoldRegressor(20).fit(X, np.sin(X[:, 0]))
    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_array_equal(
            np.concatenate(list(pool.map(model.predict, np.split(X, 8)))), model.predict(X)
        )


def test_blas_is_serial_inside_our_threads():
    with threads.limit_threads(2), threads.serial_blas():
        seen = threads.map_chunks(lambda _: (max(blas_threads()), threads.thread_count()), 4, 1)
    assert set(seen) == {(1, 1)}


def test_a_hold_on_blas_leaves_no_thread_in_charge():
    def limited():
        with threadpool_limits(1):
            return blas_threads()

    before, second = blas_threads(), threads.serial_blas()
    with ThreadPoolExecutor(1) as other:
        with threads.serial_blas():
            other.submit(second.__enter__).result()
        assert set(other.submit(blas_threads).result()) == {1}
        other.submit(second.__exit__, None, None, None).result()
        assert blas_threads() == before
        assert set(limited()) == set(other.submit(limited).result()) == {1}


@on_linux
@pytest.mark.parametrize("limit", [1, 3])
@pytest.mark.parametrize("means", ["threadpoolctl", "n_jobs", "OMP_NUM_THREADS"])
def test_thread_limits_are_obeyed(means, limit):
    done = run_python(
        f"""
        import os, threading, time, numpy as np, threadpoolctl, pymanifold as pm
        # Enough points that the search outlasts the starting and ending of its threads.
        X = np.random.default_rng(0).random((240_000, 3))
        n_jobs = {limit if means == "n_jobs" else None}
        search = pm.KNeighborsTransformer(n_neighbors=40, n_jobs=n_jobs)
        search.fit_transform(X[:100])
        time.sleep(0.2)  # its helpers end
        counts, running = [], True
        def watch():
            while running:
                counts.append(len(os.listdir("/proc/self/task")))
        with threadpoolctl.threadpool_limits({limit if means == "threadpoolctl" else None}):
            before = len(os.listdir("/proc/self/task"))
            (watcher := threading.Thread(target=watch)).start()
            search.fit_transform(X)
            running = False
        watcher.join()
        print(int(np.median([c for c in counts if c > before + 1] or [before + 1])) - before - 1)
        """,
        **({means: str(limit)} if means == "OMP_NUM_THREADS" else {}),
    )
    assert int(done.stdout) == limit - 1  # the caller is the other


@on_linux
def test_calls_work_after_a_fork_while_another_thread_computes():
    run_python(
        """
        import multiprocessing, threading, numpy as np, pymanifold as pm
        def work(_):
            return pm.lle_spectrum(pm.Disc().sample(3000, 0), 4, n_neighbors=20).values
        expected, running = work(0), True
        def keep_busy():
            while running:
                pm.knn(np.random.default_rng(0).random((50_000, 2)), 5)
        threading.Thread(target=keep_busy, daemon=True).start()
        with multiprocessing.get_context("fork").Pool(4) as pool:
            assert (np.array(pool.map(work, range(4), 1)) == expected).all()
        running = False
        """
    )


@on_linux
@pytest.mark.parametrize(
    "call",
    [
        "pm.knn(rng.random((n, 100)), 5)",
        "pm.lle_spectrum(pm.Disc().grid(int(n**0.5) * 2), 20, 20 / n**0.5)",
        "pm.LocallyLinearEmbedding(n_neighbors=12).fit(rng.random((n // 5, 5)))",
    ],
)
def test_ctrl_c_stops_a_long_call_within_a_second(call):
    done = run_python(
        f"""
        import os, signal, threading, time, numpy as np, pymanifold as pm
        signal.signal(signal.SIGINT, signal.default_int_handler)
        rng, n = np.random.default_rng(0), 3000
        {call}
        n, sent = 300_000, []
        def interrupt():
            sent.append(time.monotonic())
            os.kill(os.getpid(), signal.SIGINT)
        threading.Timer(1.5, interrupt).start()
        try:
            {call}
        except KeyboardInterrupt:
            print(time.monotonic() - sent[0], flush=True)
        os._exit(0)
        """
    )
    assert float(done.stdout) < 1


@on_linux
def test_what_cannot_fit_is_refused_under_a_memory_cap():
    done = run_python(
        """
        import resource, numpy as np, psutil, pymanifold as pm
        X, LLE = pm.Disc().sample(1_000_000, 0), pm.LocallyLinearEmbedding
        cap = psutil.Process().memory_info().vms + 3 * 2**30
        resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
        for call in [
            lambda: pm.lle_weights(X[:200_000], eps=5),
            lambda: pm.radius_neighbors(X[:25_000], 5),
            lambda: pm.lle_spectrum(X[:200_000], 4, eps=5),
            lambda: pm.boundary_depth(X[:200_000], 5, 2),
            lambda: LLE(eps=5).fit(X[:200_000]),
            lambda: LLE(eigen_solver="dense").fit(X),
            lambda: pm.knn(X, 100_000),
            lambda: pm.lle_spectrum(pm.Disc().grid(400), 20_000, eps=0.05),
            lambda: pm.Disc().grid(10**6),
            lambda: pm.Interval().grid(10**12),
            lambda: pm.Ball(9).grid(100),
            lambda: pm.Disc().sample(10**11),
        ]:
            try:
                call()
            except ValueError as error:
                print(error)
        """,
        timeout=90,
    )
    assert done.stdout.count("GB of memory") == 12


def test_import_is_light():
    heavy = {"numba", "scipy", "sklearn", "matplotlib", "dask"}
    code = f"import sys, pymanifold; print({heavy} & set(sys.modules))"
    assert run_python(code).stdout.strip() == "set()"


def test_the_embedding_function_needs_no_scikit_learn():
    code = "import sys, pymanifold as pm; pm.locally_linear_embedding(pm.Disc().sample(300, 0))"
    assert run_python(code + "; print('sklearn' in sys.modules)").stdout.strip() == "False"


def test_every_public_name_loads():
    for name in pm.__all__:
        getattr(pm, name)


@pytest.mark.skipif(not importlib.util.find_spec("numba"), reason="needs Numba")
@pytest.mark.parametrize(
    ("source_tree", "message"), [(True, "source tree"), (False, "without its C++ extension")]
)
def test_a_missing_extension_is_announced_once(tmp_path, source_tree, message):
    shutil.copytree(
        Path(pm.__file__).parent,
        tmp_path / "pymanifold",
        ignore=shutil.ignore_patterns("*.so", "*.pyd", "__pycache__"),
    )
    if source_tree:
        (tmp_path / "CMakeLists.txt").touch()
    done = run_python(
        f"""
        import sys
        sys.meta_path[:] = [f for f in sys.meta_path if "ScikitBuild" not in type(f).__name__]
        sys.path.insert(0, {str(tmp_path)!r})
        import pymanifold as pm
        print(pm.backend(), pm.knn([[0] * 4, [1] * 4], 1)[0][0, 0])
        """,
        PYMANIFOLD_BACKEND="",
    )
    assert done.stdout.split() == ["numba", "2.0"]
    assert done.stderr.count(message) == 1


def test_the_source_of_every_public_name_can_be_read():
    for name in set(pm.__all__) - {"theory"}:
        assert name in inspect.getsource(getattr(pm, name))
