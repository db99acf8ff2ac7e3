"""The choice of backend, made once at import."""

import os
import warnings
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import cast

from .protocol import Kernels
from .threads import call_settings

_LEVELS = {"baseline": 1, "v3": 3, "v4": 4}


def _why_no_extension() -> str:
    root = Path(__file__).parents[2]
    if (root / "CMakeLists.txt").exists():
        return (
            f"pymanifold was imported from its source tree, {root}, which has no compiled "
            "extension. Run from another folder, or install with `pip install -e .`"
        )
    return "pymanifold was installed without its C++ extension, which needs a C++20 compiler"


def _default_backend() -> str:
    if _HAS_EXTENSION:
        return "cpp"
    warnings.warn(
        f"{_why_no_extension()}. The slower Numba backend is in use; "
        "PYMANIFOLD_BACKEND=numba accepts that.",
        RuntimeWarning,
        stacklevel=2,
    )
    return "numba"


_HAS_EXTENSION = find_spec("._core", __name__) is not None
_BACKEND = os.environ.get("PYMANIFOLD_BACKEND") or _default_backend()


def backend() -> str:
    """The backend in use, "cpp" or "numba". The variable PYMANIFOLD_BACKEND forces one."""
    # A bad choice is refused here and not at import, so that the command can report it.
    if _BACKEND not in ("cpp", "numba"):
        raise ValueError(f"PYMANIFOLD_BACKEND must be 'cpp' or 'numba', but is {_BACKEND!r}")
    if _BACKEND == "cpp" and not _HAS_EXTENSION:
        raise ImportError(_why_no_extension())
    if _BACKEND == "numba" and find_spec("numba") is None:
        raise ImportError(
            "the Numba backend needs Numba: install it with `pip install 'pymanifold-learn[numba]'`"
        )
    return _BACKEND


@cache
def simd_level() -> str:
    """The best level that was built and that this processor runs, capped by PYMANIFOLD_SIMD."""
    if backend() == "numba":
        return "chosen by Numba"
    cap = os.environ.get("PYMANIFOLD_SIMD") or "v4"
    if cap not in _LEVELS:
        raise ValueError(f"PYMANIFOLD_SIMD must be one of {list(_LEVELS)}, but is {cap!r}")
    best = min(import_module("._core", __name__).best_level(), _LEVELS[cap])
    built = (n for n in ("v4", "v3") if _LEVELS[n] <= best and find_spec(f"._core_{n}", __name__))
    return next(built, "baseline")


@cache
def kernels() -> Kernels:
    if backend() == "numba":
        from . import fallback

        return fallback
    name = "_core" if simd_level() == "baseline" else f"_core_{simd_level()}"
    core = import_module(f".{name}", __name__)
    core.use_settings(call_settings)
    return cast(Kernels, core)  # the parity test holds every level to the protocol
