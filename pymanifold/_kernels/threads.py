"""How many threads a call may use, and loops that use them.

Threads are started for each call, because a standing pool does not survive a fork.
"""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ContextDecorator, contextmanager
from contextvars import Context, ContextVar, copy_context
from functools import cache
from typing import Any, ClassVar, TypeVar

import threadpoolctl

_T = TypeVar("_T")
_call_limit: ContextVar[int | None] = ContextVar("pymanifold_threads", default=None)


def _default_threads() -> int:
    # joblib and Dask set this variable in their workers, to share out the cores.
    requested = os.environ.get("OMP_NUM_THREADS", "").split(",")[0]
    if requested.isdecimal() and int(requested) > 0:
        return int(requested)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class _Controller(threadpoolctl.LibController):  # type: ignore[misc]
    """Puts the process-wide limit under `threadpoolctl.threadpool_limits`."""

    user_api = internal_api = "pymanifold"
    # threadpoolctl finds controllers through loaded libraries. The Numba backend has no library
    # of its own, and NumPy's is always there.
    filename_prefixes = ("_multiarray_umath",)
    limit = _default_threads()

    def get_num_threads(self) -> int:
        return _Controller.limit

    def set_num_threads(self, num_threads: int) -> None:
        _Controller.limit = max(1, int(num_threads))

    def get_version(self) -> None:
        return None


threadpoolctl.register(_Controller)


def thread_count() -> int:
    """The number of threads that the current call may use."""
    return _call_limit.get() or _Controller.limit


def call_settings() -> tuple[int, bool]:
    """What a compiled kernel asks on entry: its threads, and whether Ctrl-C can reach it."""
    return thread_count(), threading.get_ident() == threading.main_thread().ident


@contextmanager
def limit_threads(n_jobs: int | None) -> Iterator[None]:
    """Apply `n_jobs` to this thread's calls. None and -1 mean all, -2 all but one."""
    if n_jobs == 0:
        raise ValueError("n_jobs must not be 0: give a number of threads, or -1 for all")
    if n_jobs is None or n_jobs < 0:
        n_jobs = max(1, thread_count() + 1 + (n_jobs or -1))
    token = _call_limit.set(min(int(n_jobs), 1024))
    try:
        yield
    finally:
        _call_limit.reset(token)


@cache
def _blas_libraries(scipy_is_loaded: bool) -> list[Any]:
    """SciPy brings its own, so code that uses it imports `scipy.linalg` before taking a hold."""
    return list(threadpoolctl.ThreadpoolController().select(user_api="blas").lib_controllers)


def _set_threads(library: Any, count: int) -> None:
    # From 3.8, threadpoolctl gives OpenBLAS to the first thread that sets it, and silently ignores
    # the rest. A hold passes between threads, and must leave none of them in charge.
    disown = getattr(library, "clear_controlling_thread", lambda force: None)
    disown(force=True)
    library.set_num_threads(count)
    disown(force=False)


class serial_blas(ContextDecorator):
    """Keep BLAS to one thread: its idle threads spin on our cores, and reorder sums.

    The limit is process-wide, so the last of several concurrent calls lifts it.
    """

    lock = threading.Lock()
    holders = 0
    limits: ClassVar[dict[str, tuple[Any, int]]] = {}

    def __enter__(self) -> None:
        with serial_blas.lock:
            for library in _blas_libraries("scipy.linalg.lapack" in sys.modules):
                if library.filepath not in self.limits:
                    self.limits[library.filepath] = library, library.get_num_threads()
                    _set_threads(library, 1)
            serial_blas.holders += 1

    def __exit__(self, *exception: object) -> None:
        with serial_blas.lock:
            serial_blas.holders -= 1
            while self.limits and not serial_blas.holders:
                _set_threads(*self.limits.popitem()[1])


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: setattr(serial_blas, "lock", threading.Lock()))


def chunks(count: int, length: int) -> list[slice]:
    """Consecutive slices of at most `length` that cover range(count)."""
    length = max(1, length)
    return [slice(start, min(start + length, count)) for start in range(0, count, length)]


def map_chunks(work: Callable[[slice], _T], count: int, length: int) -> list[_T]:
    """`work` on each chunk, in parallel. The chunks do not depend on the number of threads."""
    parts = chunks(count, length)
    threads = min(thread_count(), len(parts))
    if threads <= 1:
        return [work(part) for part in parts]
    waiting = deque(enumerate(parts))
    results: dict[int, _T] = {}
    failures: list[BaseException] = []

    def take_chunks() -> None:
        _call_limit.set(1)
        while not failures:
            try:
                place, part = waiting.popleft()
            except IndexError:
                return
            results[place] = work(part)

    def assist() -> None:
        try:
            take_chunks()
        except BaseException as error:
            failures.append(error)

    helpers = [threading.Thread(target=assist) for _ in range(threads - 1)]
    try:
        for helper in helpers:
            helper.start()
        Context().run(take_chunks)
        for helper in helpers:
            helper.join()
    finally:
        waiting.clear()
    if failures:
        raise failures[0]
    return [results[place] for place in range(len(parts))]


def interruptible(work: Callable[[], _T], *, long: bool) -> _T:
    """Run a library call that ignores Ctrl-C. If it is `long`, the caller can still leave."""
    if not long:
        return work()
    from concurrent.futures import Future  # it brings `logging`, which is slow to load

    outcome: Future[_T] = Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=copy_context().run, args=(run,), daemon=True).start()
    return outcome.result()
