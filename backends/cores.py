"""How many threads this process can keep busy."""

import math
import os
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePosixPath


def usable_cores() -> int:
    """As many as the process may run on, or fewer if its container has a smaller quota of CPU time."""
    return math.ceil(min(len(allowed_cores()), cpu_quota()))


def allowed_cores() -> list[int]:
    """The numbers of those that the process may run on, as `taskset` sets them."""
    return sorted(os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else range(os.cpu_count() or 1))


@cache
def cpu_quota(root: Path = Path("/")) -> float:
    """The cores' worth of time that Linux's control groups allow, as `docker --cpus` sets it, or infinity.

    A group's ancestors limit it too. In a container only the last of them may be mounted, as the top.
    """
    quotas = [math.inf]
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text("utf-8", "surrogateescape").splitlines():
            _, controllers, group = line.split(":", 2)
            if not controllers or "cpu" in controllers.split(","):
                top, path = root / "sys/fs/cgroup" / controllers, PurePosixPath(group.lstrip("/"))
                files = ["cpu.cfs_quota_us", "cpu.cfs_period_us"] if controllers else ["cpu.max"]
                quotas += [_quota(top / folder, files) for folder in (path, *path.parents)]
    return min(quotas)


def _quota(folder: Path, files: list[str]) -> float:
    """One group's. For none, version 1 of control groups says -1, and version 2 "max"."""
    try:
        quota, period = (int(word) for file in files for word in (folder / file).read_bytes().split())
    except (OSError, ValueError):
        return math.inf
    return quota / period if quota > 0 else math.inf
