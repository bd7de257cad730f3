"""The cores and memory that this process may use: in a container or a batch job, not all."""

import os
from functools import cache
from math import ceil
from pathlib import Path

_MEMBERSHIP = Path("/proc/self/cgroup")
_GROUPS = Path("/sys/fs/cgroup")
_REUSED_BYTES = 2**24  # The process may then keep up to twice this much that it has freed.


@cache
def cores() -> int:
    """The least of the processors that we may run on, our quota of them, and OMP_NUM_THREADS."""
    has_affinity = hasattr(os, "sched_getaffinity")
    allowed = [len(os.sched_getaffinity(0)) if has_affinity else os.cpu_count() or 1]
    quotas = _settings("", "cpu.max") + _settings("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")
    allowed += [ceil(quota / period) for quota, period in quotas]
    if (asked := os.environ.get("OMP_NUM_THREADS", "")).isdecimal():
        allowed.append(int(asked))
    return max(1, min(allowed))


def memory() -> int:
    """Bytes: the least of the machine's memory, our group's share, and `ulimit -v`."""
    import psutil

    shares = _settings("", "memory.max") + _settings("memory", "memory.limit_in_bytes")
    allowed = [psutil.virtual_memory().total, *(share for (share,) in shares)]
    if hasattr(psutil, "RLIMIT_AS"):  # Not every system has it.
        allowed.append(psutil.Process().rlimit(psutil.RLIMIT_AS)[0])
    return int(min(size for size in allowed if size > 0))  # No limit is -1.


@cache
def reuse_freed_memory() -> None:
    """Keep arrays of a few megabytes from being mapped afresh, and paged in, at every step.

    That can take as long as their arithmetic. Once glibc has freed a mapped block, it serves any
    smaller one from its heap (see M_MMAP_THRESHOLD in mallopt(3)). Elsewhere this does nothing.
    """
    bytes(_REUSED_BYTES)


def _settings(controller: str, *files: str) -> list[list[int]]:
    """The numbers in `files`, for our control group and each above it that sets a limit.

    Version 1 of Linux's control groups has a tree for each `controller`; version 2 has one, "".
    """
    found = []
    for line in _text(_MEMBERSHIP).splitlines():
        _, controllers, path = line.split(":", 2)
        if controller in controllers.split(","):
            group = Path(path.lstrip("/"))
            for level in (group, *group.parents):
                folder = _GROUPS / controller / level
                words = " ".join(_text(folder / file) for file in files).split()
                if words and all(map(str.isdecimal, words)):  # No limit is "max" or -1.
                    found.append([int(word) for word in words])
    return found


def _text(path: Path) -> str:
    return path.read_text() if os.access(path, os.R_OK) else ""
