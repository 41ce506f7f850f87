import itertools
import os
import threading
import time

import numpy as np
import pytest
from distributed import Client, LocalCluster

from intona import evaluate
from intona.config.schema import RunConfig
from intona.runtime import memory
from intona.runtime.errors import IntonaError
from intona.runtime.workers import map_items, run_jobs, worker_count

two_cores = pytest.mark.skipif(worker_count(RunConfig(2, None)) < 2, reason="needs two cores")


@two_cores
def test_a_dead_worker_is_an_error():
    with pytest.raises(IntonaError, match="worker process died"):
        run_jobs(os._exit, [1, 1, 1], RunConfig(2, None), "")


def test_workers_never_exceed_the_cores_or_the_memory():
    assert worker_count(RunConfig(10_000, None)) <= os.cpu_count()
    assert worker_count(RunConfig(0, None), memory_gb=1e6) == 1
    assert 1 <= worker_count(RunConfig(0, None), memory_gb=0) <= os.cpu_count()


@pytest.mark.parametrize(
    ("own", "limited"),
    [
        ("0::/", "memory.max"),
        ("0::/slurm/job_1/step_0", "slurm/job_1/memory.max"),
        ("5:cpu,cpuacct:/\n4:memory:/slurm/job_1", "memory/slurm/job_1/memory.limit_in_bytes"),
        ("4:memory:/docker/not-mounted-inside", "memory/memory.limit_in_bytes"),
    ],
)
def test_a_container_s_or_a_job_s_memory_limit_is_kept(own, limited, tmp_path, monkeypatch):
    (tmp_path / "slurm/job_1/step_0").mkdir(parents=True)
    (tmp_path / "slurm/job_1/step_0/memory.max").write_text("max\n")
    (tmp_path / limited).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / limited).write_text(f"{2**20}\n")
    (tmp_path / "own").write_text(f"{own}\n")
    monkeypatch.setattr(memory, "_OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(memory, "_GROUPS", tmp_path)
    assert memory.usable_bytes() == 2**20
    assert worker_count(RunConfig(0, None)) == 1


@two_cores
@pytest.mark.parametrize(("repay_from_s", "elsewhere"), [(0.05, True), (1000, False)])
def test_items_go_to_workers_only_if_that_repays(repay_from_s, elsewhere):
    def slow(item):
        time.sleep(0.01)
        return item, os.getpid()

    items, pids = zip(*map_items(slow, range(40), RunConfig(2, None), repay_from_s), strict=True)
    assert items == tuple(range(40))
    assert pids[0] == os.getpid()
    assert (pids[-1] != os.getpid()) == elsewhere


@two_cores
def test_a_caller_may_stop_early_without_a_warning(recwarn):
    results = map_items(time.sleep, [0.01] * 500, RunConfig(2, None), 0)
    assert len(list(itertools.islice(results, 20))) == 20
    results.close()
    assert not recwarn.list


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
