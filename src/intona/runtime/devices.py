"""Where torch computes, and in what precision."""

import ctypes
import functools
import importlib.util
import os
import runpy
import warnings
from pathlib import Path

from intona.runtime.errors import IntonaError, log


@functools.cache
def _may_find_gpus() -> bool:
    """Whether torch's build and the driver allow one. Importing torch to ask takes a second."""
    package = importlib.util.find_spec("torch")
    assert package and package.origin, "torch is a dependency"
    build = runpy.run_path(str(Path(package.origin).with_name("version.py")))
    if not build["cuda"]:
        return bool(build["hip"])
    try:
        return bool(ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1"))
    except OSError:
        return False


@functools.cache
def _gpu_fault() -> str:
    """Why torch cannot compute on the GPU that it finds. Empty if it can.

    `torch.cuda.is_available` only counts GPUs. If the build has no kernels for one, or its cuDNN
    has dropped it, torch warns and then fails at the first operation.
    """
    import torch

    try:
        with warnings.catch_warnings(action="ignore"):
            ones = torch.ones(1, 1, 4, device="cuda")
            torch.conv1d(ones, ones).item()
    except (RuntimeError, torch.cuda.DeferredCudaCallError) as error:
        if "out of memory" in str(error):  # Then results would depend on which worker came first.
            raise IntonaError(
                "The GPU's memory is full. Lower run.workers, or set model.device to cpu."
            ) from None
        return str(error).partition("\n")[0]
    return ""


@functools.cache
def _warn_once(message: str) -> None:
    log.warning(message)


def resolve_device(setting: str) -> str:
    """`cpu` or `cuda` for the setting `model.device`."""
    problem = "torch finds no GPU"
    if setting != "cpu" and _may_find_gpus():
        import torch

        if torch.cuda.is_available():
            # Both are needed for the same bytes from the same seed.
            os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
            torch.backends.cudnn.deterministic = True
            if not (fault := _gpu_fault()):
                # TF32, which cuDNN uses unasked, keeps 10 of float32's 23 bits of mantissa.
                torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
                return "cuda"
            problem = f"torch {torch.__version__} cannot drive this GPU ({fault})"
            if setting == "auto":
                _warn_once(f"Using the CPU, as {problem}. Another build of torch may.")
    if setting == "cuda":
        raise IntonaError(f"model.device is cuda, but {problem}. Set it to auto or cpu.")
    return "cpu"


def has_bfloat16(device: str) -> bool:
    """Whether the hardware has bfloat16 instructions. Emulated, it is slower than float32."""
    import torch

    if device == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported())
