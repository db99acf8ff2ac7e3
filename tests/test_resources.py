"""The limits on memory and threads, and the libraries that share them."""

import importlib.util
import math
import os
import sys
import threading
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import sparse
from support import run_python

import pymanifold as pm
from pymanifold._base import memory, progress
from pymanifold._kernels import cgroups, superlu, threads
from pymanifold.linalg.factor import SparseSolver, pivoted_solver

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="uses fork and /proc")
MB = 10**6


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Lays out a process's groups, with one hierarchy mounted from `root`."""

    def lay_out(memberships, kind, files, root="/"):
        mounts = f"20 1 0:5 / / rw - ext4 disk rw\n30 20 0:6 {root} {tmp_path}/sys rw shared:4 - "
        texts = {"proc/cgroup": memberships, "proc/mountinfo": mounts + kind}
        for name, text in (texts | {f"sys/{name}": text for name, text in files.items()}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")

    monkeypatch.setattr(cgroups, "_PROCESS", tmp_path / "proc")
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr(os, "process_cpu_count", lambda: 64)
    return lay_out


def test_no_groups_set_no_limits(machine):
    assert (cgroups.free_memory(), threads._default_threads()) == (math.inf, 64)


@on_linux
def test_the_tightest_ancestor_sets_the_limits_in_v2(machine):
    files = {
        "job/step/memory.max": "max",
        "job/step/memory.current": 100 * MB,
        "job/step/cpu.max": "max 100000",
        "job/memory.max": 900 * MB,
        "job/memory.current": 700 * MB,
        "job/memory.stat": f"file {400 * MB}\nactive_file {100 * MB}\ninactive_file {50 * MB}",
        "job/cpu.max": "250000 100000",
        "other/memory.max": 1,
    }
    machine("0::/job/step", "cgroup2 cgroup2 rw", files)
    assert (memory.available_bytes(), threads._default_threads()) == (350 * MB, 3)
    with pytest.raises(ValueError, match=r"0\.5 GB of memory"):
        memory.require_memory(500 * MB, "this", "ask for less")


@on_linux
@pytest.mark.parametrize(("root", "folder"), [("/", "slurm/job/"), ("/slurm/job", "")])
def test_limits_are_read_in_v1_on_a_host_and_in_a_container(machine, root, folder):
    files = {
        "task/memory.limit_in_bytes": 2**63 - 4096,
        "task/cpu.cfs_quota_us": -1,
        "task/cpu.cfs_period_us": 100_000,
        "memory.limit_in_bytes": 900 * MB,
        "memory.usage_in_bytes": 700 * MB,
        "memory.stat": f"inactive_file 0\ntotal_inactive_file {50 * MB}",
        "cpu.cfs_quota_us": 50_000,
        "cpu.cfs_period_us": 100_000,
    }
    files = {folder + name: text for name, text in files.items()}
    machine("4:cpu,memory:/slurm/job/task\n0::/", "cgroup cgroup rw,cpu,memory", files, root)
    assert (cgroups.free_memory(), threads._default_threads()) == (250 * MB, 1)


@on_linux
@pytest.mark.skipif(pm.backend() != "cpp", reason="SuperLU cannot say what it needs")
@pytest.mark.parametrize("symmetric", [False, True])
@pytest.mark.parametrize(("n", "dim"), [(250_000, 2), (10_000, 5)])
def test_the_factor_needs_a_little_less_memory_than_it_says(tmp_path, n, dim, symmetric):
    near = pm.knn(np.random.default_rng(0).random((n, dim)), 12)[1]
    W = sparse.csr_array((np.full(near.size, 0.01), near.ravel(), np.arange(n + 1) * 12))
    matrix = sparse.eye_array(n, format="csr") - W
    sparse.save_npz(tmp_path / "a.npz", matrix.T @ matrix if symmetric else matrix, False)
    done = run_python(
        f"""
        import ctypes, pathlib, numpy as np, scipy.sparse
        from pymanifold.linalg.factor import SparseSolver
        def resident(field):
            status = pathlib.Path("/proc/self/status").read_text()
            return 1024 * int(status.split(field)[1].split()[0])
        matrix = scipy.sparse.load_npz({str(tmp_path / "a.npz")!r}).tocsr()
        solver = SparseSolver(matrix, {symmetric})
        ctypes.CDLL(None).malloc_trim(0)
        before = resident("VmRSS:")
        solver.shifted(np.zeros({n}))(np.ones((1, {n})), False)
        print(solver.bytes / (resident("VmHWM:") - before))
        """
    )
    assert 1 <= float(done.stdout) < 1.6


@pytest.mark.parametrize(
    "failure", [MemoryError("std::bad_alloc"), RuntimeError("SUPERLU_MALLOC fails for buf")]
)
def test_a_failed_allocation_gives_the_size_and_the_cure(monkeypatch, failure):
    def fail(*_, **__):
        raise failure

    matrix = sparse.eye_array(9, format="csr")
    monkeypatch.setattr(superlu, "splu", fail)
    with pytest.raises(ValueError, match=r"GB of memory.*fewer points"):
        pivoted_solver(matrix, np.zeros(9), dense=False, symmetric=False)
    if isinstance(failure, MemoryError):
        solver = SparseSolver(matrix)
        solver.factor = SimpleNamespace(factorize=fail)
        with pytest.raises(ValueError, match=r"GB of memory.*fewer points"):
            solver.shifted(np.zeros(9))


class Blas:
    """Stands in for a controller of threadpoolctl."""

    def __init__(self, internal_api, threading_layer, per_thread):
        self.internal_api = self.filepath = internal_api
        self.threading_layer = threading_layer
        self._state = threading.local() if per_thread else SimpleNamespace()

    def get_num_threads(self):
        return getattr(self._state, "count", 8)

    def set_num_threads(self, count):
        self._state.count = count


@pytest.fixture(
    params=[("mkl", "intel", True), ("openblas", "openmp", True), ("openblas", "pthreads", False)],
    ids=lambda kind: kind[1],
)
def blas(request, monkeypatch):
    library = Blas(*request.param)
    monkeypatch.setattr(threads, "_find_blas", lambda _: [library])
    return library


@on_linux
def test_a_hold_on_blas_reaches_every_worker(blas):
    everyone = threading.Barrier(3, timeout=30)

    def count(_):
        everyone.wait()
        return blas.get_num_threads()

    with threads.limit_threads(3), threads.serial_blas():
        assert threads.map_chunks(count, 3, 1) == [1, 1, 1]
        assert threads.interruptible(blas.get_num_threads, long=True) == 1
    assert blas.get_num_threads() == 8


@on_linux
def test_holds_on_blas_can_overlap(blas):
    first, second = threads.serial_blas(), threads.serial_blas()
    with ThreadPoolExecutor(1) as other:
        with first:
            other.submit(second.__enter__).result()
        assert other.submit(blas.get_num_threads).result() == 1
        other.submit(second.__exit__, None, None, None).result()
        assert other.submit(blas.get_num_threads).result() == blas.get_num_threads() == 8


@on_linux
def test_a_fork_ends_the_holds_of_other_threads_only():
    run_python(
        """
        import os, numpy, threadpoolctl
        from concurrent.futures import ThreadPoolExecutor
        from pymanifold._kernels.threads import serial_blas
        def counts():
            pools = threadpoolctl.threadpool_info()
            return {pool["num_threads"] for pool in pools if pool["user_api"] == "blas"}
        def check_child(child, sound):
            if not child:
                os._exit(not sound)
            assert os.waitpid(child, 0)[1] == 0
        threadpoolctl.threadpool_limits(3, "blas")
        ThreadPoolExecutor(1).submit((held := serial_blas()).__enter__).result()
        check_child(os.fork(), counts() == {3})
        with serial_blas():
            child, inside = os.fork(), counts()
        check_child(child, inside == {1} and counts() == {3})
        os._exit(0)
        """
    )


def test_an_error_in_any_chunk_reaches_the_caller():
    for bad in range(4):
        with threads.limit_threads(3), pytest.raises(ZeroDivisionError):
            threads.map_chunks(lambda part, bad=bad: 1 / (part.start - bad), 4, 1)


def test_a_thread_that_outlives_the_main_one_can_still_compute():
    done = run_python(
        """
        import threading
        from pymanifold._kernels.threads import limit_threads, map_chunks
        def work():
            threading.main_thread().join()
            with limit_threads(2):
                print(map_chunks(lambda part: part.start, 3, 1))
        threading.Thread(target=work).start()
        """
    )
    assert done.stdout.strip() == "[0, 1, 2]"


def test_progress_only_moves_forward():
    with progress.progress_bar(True):
        progress.report("first try", 0.6)
        progress.report("second try", 0.2)
        assert progress._bar.get().n == 0.6


@on_linux
@pytest.mark.skipif(not importlib.util.find_spec("numba"), reason="needs Numba")
def test_numba_needs_no_writable_cache(tmp_path):
    (tmp_path / "file").touch()
    run_python(
        "import pymanifold as pm; pm.lle_weights(pm.Disc().sample(50, 0), n_neighbors=5, dim=2)",
        PYMANIFOLD_BACKEND="numba",
        NUMBA_CACHE_LOCATOR_CLASSES="UserProvidedCacheLocator",
        NUMBA_CACHE_DIR=str(tmp_path / "file" / "cache"),
    )


def test_only_the_install_with_no_compiler_requires_numba():
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())
    build, numba = (
        project["tool"]["scikit-build"],
        project["project"]["optional-dependencies"]["numba"],
    )
    usual, failed = (t["metadata"]["dependencies"]["result"] for t in (build, *build["overrides"]))
    assert failed == usual + numba
