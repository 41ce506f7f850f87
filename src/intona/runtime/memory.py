"""How much memory there is, and handling it quickly. No result depends on this."""

import atexit
import functools
import gc
from collections.abc import Iterator
from pathlib import Path

_OBJECTS_PER_COLLECTION = 200_000  # Python's default is 700.
_REUSED_BYTES = 30 * 2**20
_OWN_GROUPS, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
_LIMIT_FILES = {"": "memory.max", "memory": "memory.limit_in_bytes"}  # Of cgroups v2 and v1.


def _group_limits() -> Iterator[int]:
    """Those that a container, systemd or Slurm sets on this process's group or one above it."""
    for line in _OWN_GROUPS.read_text().splitlines() if _OWN_GROUPS.exists() else ():
        _, controller, group = line.split(":", 2)
        if controller in _LIMIT_FILES:
            for level in (own := Path(group.lstrip("/")), *own.parents):
                file = _GROUPS / controller / level / _LIMIT_FILES[controller]
                if file.exists() and (limit := file.read_text().strip()).isdigit():
                    yield int(limit)


def usable_bytes() -> int:
    import psutil

    return min([psutil.virtual_memory().available, *_group_limits()])


def spare_the_collector() -> None:
    """Halve what torch or MLflow adds to a process's start and end. For Intona's own processes.

    They make some hundred thousand lasting objects, which Python would search for cycles many
    times while importing them, and again on exit.
    """
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    atexit.register(gc.freeze)


@functools.cache
def reuse_freed_memory() -> None:
    """Make malloc reuse temporary arrays' memory: page faults are a tenth of feature extraction.

    Once it has freed one block of up to 32 MiB, glibc's malloc keeps smaller ones: see mallopt(3).
    """
    bytes(_REUSED_BYTES)
