"""Which implementation runs an encoder, where, and in what precision."""

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING

from intona.features.encoders.checkpoints import Checkpoint
from intona.runtime.arrays import Floats
from intona.runtime.devices import has_bfloat16, resolve_device
from intona.runtime.keys import code_key, digest
from intona.runtime.onnx_graph import cached_session, free_threads

if TYPE_CHECKING:
    from torch import Tensor, dtype

Encoder = Callable[[Floats], Floats]  # From one window's samples to [layers, steps, width].


def device_and_dtype(checkpoint: Checkpoint) -> tuple[str, dtype]:
    """For torch. What does not run in int8, such as anything on a GPU, runs as under `auto`."""
    import torch

    device = resolve_device(checkpoint.device)
    reduced = checkpoint.precision != "float32" and has_bfloat16(device)
    return device, torch.bfloat16 if reduced else torch.float32


def _whisper_in_int8(checkpoint: Checkpoint) -> Encoder:
    def serialised() -> bytes:
        from intona.features.encoders import whisper_graph  # It imports torch.

        return whisper_graph.serialised(checkpoint)

    key = digest(checkpoint, code_key("intona.features.encoders.whisper_graph"))
    model = cached_session(key, serialised, free_threads())
    return lambda samples: model.run(None, {"samples": samples})[0]


@functools.lru_cache(maxsize=3)
def loaded(checkpoint: Checkpoint) -> Encoder:
    in_int8 = checkpoint.precision == "int8" and resolve_device(checkpoint.device) == "cpu"
    if in_int8 and checkpoint.family == "whisper":
        return _whisper_in_int8(checkpoint)

    import torch

    from intona.features.encoders.dense import dense_in_int8
    from intona.features.encoders.w2v_bert import W2vBert
    from intona.features.encoders.wav2vec2 import Wav2Vec2
    from intona.features.encoders.whisper import Whisper

    families: dict[str, Callable[..., Callable[[Tensor], Tensor]]]
    families = {"whisper": Whisper, "wav2vec2": Wav2Vec2, "wav2vec2-bert": W2vBert}
    with torch.inference_mode():
        if in_int8 and checkpoint.family == "wav2vec2-bert":
            network: Callable[[Tensor], Tensor]
            network = W2vBert(checkpoint, "cpu", torch.float32, dense_in_int8)
        else:
            network = families[checkpoint.family](checkpoint, *device_and_dtype(checkpoint))
    return torch.inference_mode()(lambda samples: network(torch.from_numpy(samples)).cpu().numpy())
