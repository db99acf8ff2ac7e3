"""Refusing work that cannot fit, before it starts."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

lazy import psutil

from .._kernels.cgroups import free_memory

_NOT_WORTH_ASKING = 1 << 27


def available_bytes() -> float:
    """Free memory, within the limits of this process and of its control groups."""
    limits = [psutil.virtual_memory().available, free_memory()]
    if sys.platform == "linux":
        process = psutil.Process()
        address_space = process.rlimit(psutil.RLIMIT_AS)[0]
        if address_space != psutil.RLIM_INFINITY:
            limits.append(address_space - process.memory_info().vms)
    return float(min(limits))


def fits(needed: float) -> bool:
    return needed < _NOT_WORTH_ASKING or needed <= available_bytes()


def require_memory(needed: float, what: str, cure: str) -> None:
    """Raise a ValueError that gives the bytes `needed`, if they are not there."""
    if not fits(needed):
        raise ValueError(
            f"{what} would need about {needed / 1e9:,.1f} GB of memory, and "
            f"{available_bytes() / 1e9:,.1f} GB is available: {cure}"
        )


@contextmanager
def allocating(needed: float, what: str, cure: str) -> Iterator[None]:
    """As `require_memory`, and with a ValueError too if the work runs out all the same."""
    require_memory(needed, what, cure)
    try:
        yield
    except MemoryError as error:
        raise ValueError(
            f"{what} would need at least {needed / 1e9:,.1f} GB of memory, and ran out with "
            f"{available_bytes() / 1e9:,.1f} GB available: {cure}"
        ) from error
