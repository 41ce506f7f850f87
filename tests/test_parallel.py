import os
import threading
import time

import numpy as np
import pytest
from distributed import Client, LocalCluster

from intona import evaluate
from intona.config.schema import RunConfig
from intona.errors import IntonaError
from intona.parallel import run_jobs, worker_count

two_cores = pytest.mark.skipif(worker_count(RunConfig(2, None)) < 2, reason="needs two cores")


@two_cores
def test_a_dead_worker_is_an_error():
    with pytest.raises(IntonaError, match="worker process died"):
        run_jobs(os._exit, [1, 1, 1], RunConfig(2, None), "")


def test_workers_never_exceed_the_cores_or_the_memory():
    assert worker_count(RunConfig(10_000, None)) <= os.cpu_count()
    assert worker_count(RunConfig(0, None), memory_gb=1e6) == 1


@pytest.mark.parametrize("workers", [1, 2])
def test_jobs_run_in_order_on_one_thread(workers):
    def threads(job):
        import threadpoolctl
        import torch

        pools = {pool["num_threads"] for pool in threadpoolctl.threadpool_info()}
        return job, pools | {torch.get_num_threads()}

    assert run_jobs(threads, [3, 1, 2], RunConfig(workers, None), "") == [
        (3, {1}),
        (1, {1}),
        (2, {1}),
    ]


def test_dask_gives_the_local_results_though_a_worker_is_killed(tiny, tmp_path, monkeypatch):
    models = ["svm", "gmm", "gcn_bilstm", "fusion"]
    settings = ["fusion.members=[svm, gmm]"]
    local = evaluate("demo", models, tiny(*settings))
    monkeypatch.setenv("INTONA_CACHE", str(tmp_path))
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        pids, killed = client.run(os.getpid), []

        def kill_one_in_training():
            deadline = time.monotonic() + 120
            while not killed and time.monotonic() < deadline:
                busy = [worker for worker, tasks in client.processing().items() if tasks]
                if busy and any(tmp_path.glob("folds/*.npz")):
                    os.kill(pids[busy[0]], 9)
                    killed.append(busy[0])
                time.sleep(0.02)

        killer = threading.Thread(target=kill_one_in_training, daemon=True)
        killer.start()
        remote = evaluate(
            "demo", models, tiny(*settings, f"run.cluster={cluster.scheduler_address}")
        )
    assert killed
    for one, other in zip(local.runs, remote.runs, strict=True):
        np.testing.assert_array_equal(one.probabilities, other.probabilities, one.model)


def test_a_local_dask_cluster_passes_results_and_errors_on():
    def halve(number):
        if number % 2:
            raise IntonaError(f"{number} is odd")
        return number // 2

    assert run_jobs(halve, [8, 2], RunConfig(1, "local"), "") == [4, 1]
    with pytest.raises(IntonaError, match="3 is odd"):
        run_jobs(halve, [2, 3], RunConfig(1, "local"), "")
