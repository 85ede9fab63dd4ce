"""This module finds how much memory this process may take."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

import psutil

GROUPS, MEMBERSHIP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


def memory_limit() -> int:
    """Return the machine's memory, or the lower limit that a container or a job queue has set."""
    limits = [psutil.virtual_memory().total]
    for path in _limit_files():
        with suppress(OSError, ValueError):  # there is no such group, or its limit is "max"
            limits.append(int(path.read_text()))
    return min(limits)


def _limit_files() -> Iterator[Path]:
    """Yield the files that may hold a memory limit of this process.

    They belong to its Linux control group and to all groups that contain it, in version 1 or 2.
    """
    for line in MEMBERSHIP.read_text().splitlines() if MEMBERSHIP.exists() else ():
        _, controllers, path = line.split(":", 2)
        if not controllers:  # version 2
            root, name = GROUPS, "memory.max"
        elif "memory" in controllers.split(","):
            root, name = GROUPS / "memory", "memory.limit_in_bytes"
        else:
            continue
        group = PurePosixPath(path).relative_to("/")
        yield from (root / each / name for each in (group, *group.parents))
