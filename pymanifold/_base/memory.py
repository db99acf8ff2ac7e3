"""Refusing work that cannot fit, before it starts."""

import sys
from pathlib import Path

_NOT_WORTH_ASKING = 1 << 27
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def available_bytes() -> float:
    """Free memory, within the limits of this process and of its container."""
    import psutil

    process = psutil.Process()
    used = process.memory_info()
    limits = [psutil.virtual_memory().available]
    if sys.platform == "linux":
        address_space = process.rlimit(psutil.RLIMIT_AS)[0]
        if address_space != psutil.RLIM_INFINITY:
            limits.append(address_space - used.vms)
        if _CONTAINER_LIMIT.exists() and (text := _CONTAINER_LIMIT.read_text().strip()).isdigit():
            limits.append(int(text) - used.rss)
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
