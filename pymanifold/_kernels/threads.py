"""How many threads a call may use, and loops that use them.

Threads are started for each call, because a standing pool does not survive a fork.
"""

import math
import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar, copy_context
from functools import cache
from typing import Any
lazy from concurrent.futures import Future, ThreadPoolExecutor

import threadpoolctl

from .cgroups import cpu_quota

type _Blas = Any  # threadpoolctl's controller of one library

_call_limit: ContextVar[int | None] = ContextVar("pymanifold_threads", default=None)


def _default_threads() -> int:
    # joblib and Dask set this variable in their workers, to share out the cores.
    requested = os.environ.get("OMP_NUM_THREADS", "").split(",")[0]
    if requested.isdecimal() and int(requested) > 0:
        return int(requested)
    return math.ceil(min(os.process_cpu_count() or 1, cpu_quota()))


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
    with _call_limit.set(min(int(n_jobs), 1024)):
        yield


@cache
def _find_blas(scipy_is_loaded: bool) -> list[_Blas]:
    """SciPy brings its own, so code that uses it imports `scipy.linalg` before taking a hold."""
    return list(threadpoolctl.ThreadpoolController().select(user_api="blas").lib_controllers)


def _blas(*, per_thread: bool) -> list[_Blas]:
    """The libraries whose limit applies to the thread that sets it, or else to the process."""
    libraries = _find_blas("scipy.linalg.lapack" in sys.modules)
    return [library for library in libraries if _limits_each_thread(library) == per_thread]


def _limits_each_thread(library: _Blas) -> bool:
    if library.internal_api == "openblas":
        # Microsoft's OpenMP has one limit for the process.
        return library.threading_layer == "openmp" and sys.platform != "win32"
    return bool(library.internal_api == "mkl")


def _set_for_process(library: _Blas, count: int) -> None:
    # threadpoolctl gives OpenBLAS to the first thread that sets it, and silently ignores the rest.
    # One thread may start a hold and another end it, so none may be left in charge.
    disown = getattr(library, "clear_controlling_thread", lambda force: None)
    disown(force=True)
    library.set_num_threads(count)
    disown(force=False)


class _ProcessHold:
    """Limits the libraries that all threads share, until the last holder leaves."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self._holders: list[int] = []
        self._counts: dict[str, tuple[_Blas, int]] = {}

    def __enter__(self) -> None:
        libraries = _blas(per_thread=False)
        with self.lock:
            for library in libraries:
                if library.filepath not in self._counts:
                    self._counts[library.filepath] = library, library.get_num_threads()
                    _set_for_process(library, 1)
            self._holders.append(threading.get_ident())

    def __exit__(self, *exception: object) -> None:
        with self.lock:
            self._holders.remove(threading.get_ident())
            self._restore_if_free()

    def after_fork(self) -> None:
        """The child has none of the other threads, so they would never leave."""
        self._holders = [holder for holder in self._holders if holder == threading.get_ident()]
        self._restore_if_free()
        self.lock.release()

    def _restore_if_free(self) -> None:
        while self._counts and not self._holders:
            _set_for_process(*self._counts.popitem()[1])


_hold = _ProcessHold()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_hold.lock.acquire,
        after_in_parent=_hold.lock.release,
        after_in_child=_hold.after_fork,
    )


@contextmanager
def serial_blas() -> Iterator[None]:
    """Keep BLAS to one thread: its idle threads spin on our cores, and reorder sums."""
    with _hold, ExitStack() as undo:
        for library in _blas(per_thread=True):
            undo.callback(library.set_num_threads, library.get_num_threads())
            library.set_num_threads(1)
        yield


def _for_new_thread(work: Callable[[], None]) -> Callable[[], None]:
    """`work` with this thread's context and BLAS limits, which a new thread does not inherit."""
    context = copy_context()
    counts = [(library, library.get_num_threads()) for library in _blas(per_thread=True)]

    def run() -> None:
        for library, count in counts:
            library.set_num_threads(count)
        context.run(work)

    return run


def chunks(count: int, length: int) -> list[slice]:
    """Consecutive slices of at most `length` that cover range(count)."""
    length = max(1, length)
    return [slice(start, min(start + length, count)) for start in range(0, count, length)]


def map_chunks[T](work: Callable[[slice], T], count: int, length: int) -> list[T]:
    """`work` on each chunk, in parallel. The chunks do not depend on the number of threads."""
    parts = chunks(count, length)
    helpers = min(thread_count(), len(parts)) - 1
    if helpers <= 0:
        return [work(part) for part in parts]
    waiting = deque(enumerate(parts))
    results: dict[int, T] = {}

    def take_chunks() -> None:
        try:
            while True:
                try:
                    place, part = waiting.popleft()
                except IndexError:
                    return
                results[place] = work(part)
        finally:
            waiting.clear()  # an error or Ctrl-C stops the others too

    # The caller takes its share, so it hears Ctrl-C inside a kernel.
    with _call_limit.set(1), ExitStack() as stack:
        futures = []
        with suppress(RuntimeError):  # no thread can start, or Python has begun to exit
            pool = ThreadPoolExecutor(helpers)
            # After Ctrl-C the helpers finish their chunks in the background.
            stack.push(lambda kind, *_: pool.shutdown(wait=kind is not KeyboardInterrupt))
            stack.callback(waiting.clear)
            for _ in range(helpers):
                futures.append(pool.submit(_for_new_thread(take_chunks)))
        take_chunks()
        for future in futures:
            future.result()
    return [results[place] for place in range(len(parts))]


def interruptible[T](work: Callable[[], T], *, long: bool) -> T:
    """Run a library call that ignores Ctrl-C. If it is `long`, the caller can still leave."""
    if not long:
        return work()
    outcome: Future[T] = Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    # Python would wait at exit for an executor's thread.
    threading.Thread(target=_for_new_thread(run), daemon=True).start()
    return outcome.result()
