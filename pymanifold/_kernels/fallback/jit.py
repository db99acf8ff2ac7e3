"""Compiling and running the twins. Numba's own threading is unsafe after a fork."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

from ..threads import map_chunks

_F = TypeVar("_F", bound=Callable[..., Any])


def jit(function: _F, **options: Any) -> _F:
    return cast(_F, numba.njit(nogil=True, cache=True, error_model="numpy", **options)(function))


def fused_jit(function: _F) -> _F:
    """Also lets a product and a sum round once, which distances must not."""
    return jit(function, fastmath={"contract"})


def run(kernel: Callable[..., None], count: int, length: int, *arguments: Any) -> None:
    """Call kernel(begin, end, *arguments) on chunks of range(count), in parallel."""
    map_chunks(lambda part: kernel(part.start, part.stop, *arguments), count, length)
