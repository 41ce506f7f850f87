import subprocess
import sys

import pytest
import torch

from intona import devices
from intona.errors import IntonaError


def test_torch_is_imported_only_if_its_build_could_use_a_gpu():
    code = "from intona.devices import *; import sys; resolve_device('auto'); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout
    assert (b"torch" in loaded.split()) == bool(torch.version.cuda or torch.version.hip)


@pytest.mark.parametrize("present", [False, True])
def test_a_gpu_is_used_where_torch_finds_one(present, monkeypatch):
    monkeypatch.setattr(devices, "_built_for_gpus", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: present)
    monkeypatch.setattr(torch.backends.cudnn, "deterministic", False)
    monkeypatch.setenv("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    assert devices.resolve_device("cpu") == "cpu"
    assert devices.resolve_device("auto") == ("cuda" if present else "cpu")
    if not present:
        with pytest.raises(IntonaError, match="finds no GPU"):
            devices.resolve_device("cuda")
