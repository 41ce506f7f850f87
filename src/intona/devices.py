"""Where torch computes, and in what precision."""

import functools
import importlib.util
import os
import runpy
from pathlib import Path

from intona.errors import IntonaError


@functools.cache
def _built_for_gpus() -> bool:
    """Read from torch/version.py, since importing torch takes a second that a mixture can spare."""
    package = importlib.util.find_spec("torch")
    assert package and package.origin, "torch is a dependency"
    build = runpy.run_path(str(Path(package.origin).with_name("version.py")))
    return bool(build["cuda"] or build["hip"])


def resolve_device(setting: str) -> str:
    """`cpu` or `cuda` for the setting `model.device`."""
    if setting != "cpu" and _built_for_gpus():
        import torch

        if torch.cuda.is_available():
            # Both are needed for the same bytes from the same seed.
            os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
            torch.backends.cudnn.deterministic = True
            return "cuda"
    if setting == "cuda":
        raise IntonaError("model.device is cuda, but torch finds no GPU. Set it to auto or cpu.")
    return "cpu"


def has_bfloat16(device: str) -> bool:
    """Whether the hardware has bfloat16 instructions. Emulated, it is slower than float32."""
    import torch

    if device == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported())
