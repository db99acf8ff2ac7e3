"""Compiling and running the twins. Numba's own threading is unsafe after a fork."""

from collections.abc import Callable
from typing import Any, cast

import numba

from ..threads import map_chunks


def jit[F: Callable[..., Any]](function: F, **options: Any) -> F:
    options |= {"nogil": True, "error_model": "numpy"}
    try:
        return cast(F, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # Numba found no folder that it may write to
        return cast(F, numba.njit(**options)(function))


def fused_jit[F: Callable[..., Any]](function: F) -> F:
    """Also lets a product and a sum round once, which distances must not."""
    return jit(function, fastmath={"contract"})


def run(kernel: Callable[..., None], count: int, length: int, *arguments: Any) -> None:
    """Call kernel(begin, end, *arguments) on chunks of range(count), in parallel."""
    map_chunks(lambda part: kernel(part.start, part.stop, *arguments), count, length)
