"""Memory management that makes a process quicker. No result depends on it."""

import atexit
import functools
import gc

_OBJECTS_PER_COLLECTION = 200_000  # Python's default is 700.
_REUSED_BYTES = 30 * 2**20


def spare_the_collector() -> None:
    """Halve what torch or MLflow adds to a process's start and end. For Intona's own processes.

    They make some hundred thousand lasting objects, which Python would search for cycles many
    times while importing them, and again on exit.
    """
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    atexit.register(gc.freeze)


@functools.cache
def reuse_freed_memory() -> None:
    """Spare every temporary array its page faults, which are a tenth of feature extraction.

    Once it has freed one block of up to 32 MiB, glibc's malloc keeps smaller ones: see mallopt(3).
    """
    bytes(_REUSED_BYTES)
