import re
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from intona.registry import Registry
from intona.runtime import devices
from intona.runtime.errors import IntonaError


@pytest.mark.parametrize(("cuda", "driver"), [(None, True), ("13.2", False), ("13.2", True)])
def test_torch_is_imported_only_if_its_build_and_the_driver_could_use_a_gpu(cuda, driver):
    code = f"""
import ctypes, sys, types
from intona.runtime import devices
devices.runpy = types.SimpleNamespace(run_path=lambda path: dict(cuda={cuda!r}, hip=None))
devices.ctypes = types.SimpleNamespace(CDLL=lambda name: {driver} or ctypes.CDLL("no-" + name))
devices.resolve_device("auto")
print(*sys.modules)
"""
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout
    assert (b"torch" in loaded.split()) == bool(cuda and driver)


@pytest.fixture
def gpu(monkeypatch):
    """gpu(error) makes torch find a GPU, whose kernels raise that error if there is one."""

    def install(error=None, present=True):
        def convolve(*tensors):
            if error:
                raise error
            return torch.zeros(1)

        monkeypatch.setattr(torch.cuda, "is_available", lambda: present)
        monkeypatch.setattr(torch, "ones", lambda *shape, device: torch.zeros(shape))
        monkeypatch.setattr(torch, "conv1d", convolve)

    monkeypatch.setattr(devices, "_may_find_gpus", lambda: True)
    monkeypatch.setattr(torch.backends.cudnn, "deterministic", False)
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", True)
    monkeypatch.setenv("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    devices._gpu_fault.cache_clear()
    yield install
    devices._gpu_fault.cache_clear()


def test_a_gpu_that_works_is_used_in_full_float32(gpu):
    gpu()
    assert [devices.resolve_device(s) for s in ("cpu", "auto", "cuda")] == ["cpu", "cuda", "cuda"]
    assert not torch.backends.cudnn.allow_tf32
    assert not torch.backends.cuda.matmul.allow_tf32


def test_without_a_gpu_auto_is_the_cpu(gpu):
    gpu(present=False)
    assert devices.resolve_device("auto") == "cpu"
    with pytest.raises(IntonaError, match="finds no GPU"):
        devices.resolve_device("cuda")


def test_auto_passes_over_a_gpu_that_torch_cannot_drive(gpu, caplog):
    gpu(RuntimeError("CUDA error: no kernel image is available for execution on the device\nMore"))
    assert [devices.resolve_device("auto") for _ in range(2)] == ["cpu", "cpu"]
    assert caplog.text.count("no kernel image") == 1
    with pytest.raises(IntonaError, match=r"cannot drive this GPU .*no kernel image"):
        devices.resolve_device("cuda")


def test_a_full_gpu_does_not_send_some_workers_to_the_cpu(gpu):
    gpu(RuntimeError("CUDA error: out of memory"))
    with pytest.raises(IntonaError, match=r"Lower run\.workers"):
        devices.resolve_device("auto")


def test_the_cluster_recipes_leave_room_for_the_largest_encoder():
    page = (Path(__file__).parents[1] / "docs/clusters.md").read_text()
    limits_gb = re.findall(r"--(?:mem-per-cpu=|memory-limit )(\d+)G", page)
    assert len(limits_gb) == 3
    # Dask pauses a worker at 80% of its limit.
    assert 0.8 * min(map(int, limits_gb)) > max(s.memory_gb for s in Registry().sets.values())
