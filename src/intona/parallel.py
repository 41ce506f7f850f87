"""One function that spreads jobs over local processes or a Dask cluster.

Every job runs on one thread, so its result does not depend on how many workers there are.
"""

import functools
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from intona.config.schema import RunConfig
from intona.errors import IntonaError
from intona.process import reuse_freed_memory, spare_the_collector

Job = TypeVar("Job")
Result = TypeVar("Result")

_CGROUP_MEMORY_LIMIT = Path("/sys/fs/cgroup/memory.max")
_CONNECT_TIMEOUT_S = 10


def worker_count(run: RunConfig, memory_gb: float = 0.5) -> int:
    """How many jobs of `memory_gb` each fit the cores and memory that this process may use."""
    import joblib
    import psutil

    cores: int = joblib.cpu_count()  # Honours affinity and container quotas.
    if run.workers:
        return min(run.workers, cores)
    free = psutil.virtual_memory().available
    if (
        _CGROUP_MEMORY_LIMIT.exists()
        and (limit := _CGROUP_MEMORY_LIMIT.read_text().strip()).isdigit()
    ):
        free = min(free, int(limit))
    return max(1, min(cores, int(free / (memory_gb * 2**30))))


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


def _call(function: Callable[[Job], Result], job: Job) -> Result:
    reuse_freed_memory()
    with one_thread():
        return function(job)


def _start_worker(parent: int) -> None:
    import threading
    import time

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


def _on_processes(call: Callable[[Job], Result], jobs: Sequence[Job], n: int) -> Iterator[Result]:
    from joblib import Parallel, delayed, parallel_config
    from joblib.externals.loky.process_executor import TerminatedWorkerError

    try:
        with parallel_config(
            "loky", inner_max_num_threads=1, initializer=_start_worker, initargs=(os.getpid(),)
        ):
            pool = Parallel(n, return_as="generator", batch_size=1, max_nbytes=None)
            yield from pool(delayed(call)(job) for job in jobs)
    except TerminatedWorkerError:
        raise IntonaError(
            "A worker process died, most often for lack of memory. Finished work is kept: "
            "run again, with -S run.workers=1 if it recurs."
        ) from None


def _on_dask(
    call: Callable[[Job], Result], jobs: Sequence[Job], n: int, address: str
) -> Iterator[Result]:
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise IntonaError("run.cluster needs Dask: install Intona's 'dask' extra.") from None
    try:
        if address == "local":
            client = Client(n_workers=n, threads_per_worker=1, dashboard_address=None)
        else:
            client = Client(address, timeout=_CONNECT_TIMEOUT_S)
    except (OSError, ValueError) as error:
        raise IntonaError(
            f"run.cluster: no Dask scheduler answers at {address} ({error}). "
            "Start it, or set run.cluster to null."
        ) from None
    with client:
        try:
            for future in [client.submit(call, job, pure=False) for job in jobs]:
                yield future.result()
        except KilledWorker:
            raise IntonaError(
                "One job killed several Dask workers in turn. Give the workers more memory."
            ) from None


def run_jobs(
    function: Callable[[Job], Result],
    jobs: Sequence[Job],
    run: RunConfig,
    title: str,
    memory_gb: float = 0.5,
) -> list[Result]:
    """`function` of each job, in order, with a progress bar when stderr is a terminal."""
    from tqdm import tqdm

    if not jobs:
        return []
    call = functools.partial(_call, function)
    workers = worker_count(run, memory_gb)
    results: Iterator[Result]
    if run.cluster:
        results = _on_dask(call, jobs, workers, run.cluster)
    elif min(workers, len(jobs)) > 1:
        results = _on_processes(call, jobs, workers)
    else:
        results = map(call, jobs)
    return list(tqdm(results, desc=title, total=len(jobs), disable=None, leave=False))
