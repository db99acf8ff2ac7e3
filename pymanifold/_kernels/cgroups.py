"""The limits that containers, Slurm and systemd set through Linux control groups, v1 and v2."""

import math
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_PROCESS = Path("/proc/self")


def _read(path: Path) -> str:
    """Empty if the file is missing, as it is wherever a limit does not apply."""
    try:
        return path.read_text(encoding="utf-8", errors="surrogateescape")
    except OSError:
        return ""


def _groups(controller: str) -> Iterator[Path]:
    """The folders of this process's group and of its ancestors, all of whose limits apply."""
    memberships = (line.split(":", 2) for line in _read(_PROCESS / "cgroup").splitlines())
    own = {name: Path(path) for _, names, path in memberships for name in names.split(",")}
    for line in _read(_PROCESS / "mountinfo").splitlines():
        match line.split():
            case [_, _, _, root, mount, *_, "cgroup2", _, _]:
                group = own.get("")
            case [_, _, _, root, mount, *_, "cgroup", _, names] if controller in names.split(","):
                group = own.get(controller)
            case _:
                continue
        # A container mounts only its own part of the hierarchy.
        if group is not None and group.is_relative_to(root):
            inner = group.relative_to(root)
            yield from (mount / folder for folder in (inner, *inner.parents))


def cpu_quota() -> float:
    """How many processors' worth of time this process may use, or infinity."""
    quotas = [math.inf]
    for group in _groups("cpu"):
        files = "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"
        match " ".join(_read(group / name) for name in files).split():
            case [quota, period] if quota.isdecimal():  # no limit is "max" or -1
                quotas.append(int(quota) / int(period))
    return min(quotas)


def free_memory() -> float:
    """The bytes left in the fullest group, or infinity. Cached files count as free."""
    free = [math.inf]
    for group in _groups("memory"):
        for limit, usage, prefix in (
            ("memory.max", "memory.current", ""),
            ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
        ):
            with suppress(ValueError):  # the other version's files, or a limit of "max"
                left = int(_read(group / limit)) - int(_read(group / usage) or 0)
                counts = dict(line.split() for line in _read(group / "memory.stat").splitlines())
                cached = (counts.get(f"{prefix}{age}_file", 0) for age in ("active", "inactive"))
                free.append(max(0, left + sum(map(int, cached))))
    return min(free)
