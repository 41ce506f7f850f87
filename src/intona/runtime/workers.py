"""Spreading jobs over local processes or a Dask cluster.

Every job runs on one thread, so its result does not depend on how many workers there are.
"""

import functools
import logging
import math
import os
import sys
import time
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

from intona.config.schema import RunConfig
from intona.runtime.errors import IntonaError
from intona.runtime.interrupts import interrupts_held
from intona.runtime.memory import reuse_freed_memory, spare_the_collector, usable_bytes

_CONNECT_TIMEOUT_S = 10
_TIMED_ITEMS = 8
_LEAST_GB = 0.1  # A worker is a Python process, even if its job needs nothing.
_JOB_S = 0.1  # Long enough to hide the cost of sending a job.


def worker_count(run: RunConfig, memory_gb: float = 0.5) -> int:
    """How many jobs of `memory_gb` each fit the cores and memory that this process may use."""
    import joblib

    cores: int = joblib.cpu_count()  # Honours affinity and container quotas.
    each = max(memory_gb, _LEAST_GB) * 2**30
    return max(1, min(cores, run.workers or int(usable_bytes() / each)))


@functools.lru_cache(maxsize=1)
def _thread_pools(modules_loaded: int) -> Any:
    """Finding the native thread pools takes milliseconds, so look again only after an import."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


@contextmanager
def one_thread() -> Iterator[None]:
    """Hold BLAS, OpenMP and torch to one thread, including those that load inside the block."""
    names = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
    before = {name: os.environ[name] for name in names if name in os.environ}
    torch = sys.modules.get("torch")
    torch_threads = torch.get_num_threads() if torch else 1
    os.environ.update(dict.fromkeys(names, "1"))
    try:
        with _thread_pools(len(sys.modules)).limit(limits=1):
            if torch:
                torch.set_num_threads(1)
            yield
    finally:
        for name in names:
            del os.environ[name]
        os.environ.update(before)
        if torch:
            torch.set_num_threads(torch_threads)


def _call[Job, Result](function: Callable[[Job], Result], job: Job) -> Result:
    reuse_freed_memory()
    with one_thread():
        return function(job)


def _start_worker(parent: int) -> None:
    import threading

    from joblib.externals.loky import process_executor

    spare_the_collector()
    # loky takes 300 MB of growth for a leak and restarts the worker, but loading torch is as much.
    process_executor._MAX_MEMORY_LEAK_SIZE = 2**33

    def watch() -> None:
        """A worker whose parent was killed would otherwise train on for nobody."""
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def _starting_workers() -> Iterator[None]:
    """Workers started in this block are deaf to Ctrl-C: it is this process that stops them."""
    from multiprocessing import resource_tracker

    from joblib.externals.loky.backend import resource_tracker as loky_tracker

    # Starting a tracker unblocks SIGINT, which must not happen among the workers' starts.
    for tracker in (resource_tracker, loky_tracker) if os.name == "posix" else ():
        with interrupts_held():
            tracker.ensure_running()
    with interrupts_held():
        yield


def _stop(results: Generator[Any]) -> None:
    with warnings.catch_warnings(action="ignore"):  # That the caller stopped early.
        results.close()


def _on_processes[Job, Result](
    call: Callable[[Job], Result], jobs: Sequence[Job], n: int
) -> Iterator[Result]:
    from joblib import Parallel, delayed, parallel_config
    from joblib.externals.loky.process_executor import TerminatedWorkerError

    try:
        start = {"initializer": _start_worker, "initargs": (os.getpid(),)}
        with parallel_config("loky", inner_max_num_threads=1, **start), ExitStack() as stack:
            pool = Parallel(n, return_as="generator", batch_size=1, max_nbytes=None)
            with _starting_workers():
                results = pool(delayed(call)(job) for job in jobs)
                stack.callback(_stop, results)
            for result in results:  # noqa: UP028 - `yield from` would close it, with a warning.
                yield result
    except TerminatedWorkerError:
        raise IntonaError(
            "A worker process died, most often for lack of memory. Finished work is kept: "
            "run again, with -S run.workers=1 if it recurs."
        ) from None


def _on_dask[Job, Result](
    call: Callable[[Job], Result], jobs: Sequence[Job], n: int, address: str
) -> Iterator[Result]:
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise IntonaError("run.cluster needs Dask: install Intona's 'dask' extra.") from None
    with ExitStack() as stack:
        try:
            if address == "local":
                # `n` fits the memory. Dask's own limit would pause a worker at 80% of its share.
                options = {"threads_per_worker": 1, "memory_limit": 0, "dashboard_address": None}
                # Closing a busy cluster logs tracebacks. A job's own errors arrive as its result.
                quiet = {"silence_logs": logging.CRITICAL}
                with _starting_workers():
                    client = stack.enter_context(Client(n_workers=n, **options, **quiet))
            else:
                client = stack.enter_context(Client(address, timeout=_CONNECT_TIMEOUT_S))
        except (OSError, ValueError) as error:
            raise IntonaError(
                f"run.cluster: no Dask scheduler answers at {address} ({error}). "
                "Start it, or set run.cluster to null."
            ) from None
        try:
            for future in [client.submit(call, job, pure=False) for job in jobs]:
                yield future.result()
        except KilledWorker:
            raise IntonaError(
                "One job killed several Dask workers in turn. Give the workers more memory."
            ) from None


def _results[Job, Result](
    function: Callable[[Job], Result], jobs: Sequence[Job], run: RunConfig, memory_gb: float = 0.5
) -> Iterator[Result]:
    call, workers = functools.partial(_call, function), worker_count(run, memory_gb)
    if run.cluster:
        return _on_dask(call, jobs, workers, run.cluster)
    return _on_processes(call, jobs, workers) if min(workers, len(jobs)) > 1 else map(call, jobs)


def with_progress[Result](results: Iterable[Result], count: int, title: str) -> list[Result]:
    """Shows a progress bar when stderr is a terminal."""
    if not count:
        return []
    from tqdm import tqdm

    return list(tqdm(results, desc=title, total=count, disable=None, leave=False))


def run_jobs[Job, Result](
    function: Callable[[Job], Result],
    jobs: Sequence[Job],
    run: RunConfig,
    title: str,
    memory_gb: float = 0.5,
) -> list[Result]:
    """`function` of each job, in order."""
    return with_progress(_results(function, jobs, run, memory_gb), len(jobs), title)


def _each[Job, Result](function: Callable[[Job], Result], items: Sequence[Job]) -> list[Result]:
    return [function(item) for item in items]


def map_items[Job, Result](
    function: Callable[[Job], Result], items: Sequence[Job], run: RunConfig, repay_from_s: float = 1
) -> Iterator[Result]:
    """`function` of many small items, in order and as they come.

    It starts in this process. If the rest would take over `repay_from_s` here, workers get them.
    """
    spent_s = 0.0
    for done, item in enumerate(items):
        each_s = spent_s / (done - 1) if done > _TIMED_ITEMS else 0
        if each_s * (len(items) - done) > repay_from_s:
            size = math.ceil(_JOB_S / each_s)
            jobs = [items[start : start + size] for start in range(done, len(items), size)]
            for results in _results(functools.partial(_each, function), jobs, run):
                yield from results
            return
        start_s = time.perf_counter()
        result = _call(function, item)
        spent_s += time.perf_counter() - start_s if done else 0  # The first pays for imports.
        yield result
