"""One row per utterance from a frozen pretrained encoder: its layers, pooled over time."""

import functools
import math
from collections.abc import Iterator

import numpy as np

from intona.config.schema import Device
from intona.features.encoders.checkpoints import (
    Checkpoint,
    EncoderSettings,
    OwnSettings,
    checkpoint_of,
)
from intona.features.encoders.running import loaded
from intona.features.sets import FeatureSet
from intona.runtime.arrays import RATE_HZ, Floats

WINDOW_S = 30
LEAST_SAMPLES = RATE_HZ // 10
POOLINGS = ("mean", "std")
# The encoders' names, each with the memory in GB that one worker needs for it.
ENCODERS = {
    "whisper_base": 0.8,
    "whisper_small": 1.5,
    "whisper_medium": 2.5,
    "whisper_large": 4,
    "w2v_bert": 3.5,
}
_WITH_OWN_SECTION = ("whisper_medium", "w2v_bert")


def encoder_of(feature_set: str) -> str:
    """The key in encoder.checkpoints that a set such as whisper_small_frames is named after."""
    return next((name for name in ENCODERS if feature_set.startswith(f"{name}_")), feature_set)


def own_section(name: str) -> dict[str, type]:
    """The section that sets this encoder's depth and copies, unless `encoder` does."""
    return {name: OwnSettings} if name in _WITH_OWN_SECTION else {}


def columns(checkpoint: Checkpoint) -> list[str]:
    return [
        f"layer{layer}_{pooling}_{unit}"
        for layer in checkpoint.layers
        for pooling in POOLINGS
        for unit in range(checkpoint.width)
    ]


def encoded(samples: Floats, checkpoint: Checkpoint) -> Iterator[Floats]:
    """The kept layers' states for each of the equal windows that a long clip is cut into."""
    samples = np.pad(samples, (0, max(0, LEAST_SAMPLES - len(samples))))
    windows = np.array_split(samples, math.ceil(len(samples) / (WINDOW_S * RATE_HZ)))
    return map(loaded(checkpoint), windows)


def extract(samples: Floats, checkpoint: Checkpoint) -> Floats:
    steps, sums = 0, np.zeros((len(checkpoint.layers), 2, checkpoint.width))
    for states in encoded(samples, checkpoint):
        steps += states.shape[1]
        sums += np.stack([states.sum(1), np.einsum("lsw,lsw->lw", states, states)], 1)
    mean, square = sums.swapaxes(0, 1) / steps
    std = np.sqrt((square - mean**2).clip(0))
    return np.stack([mean, std], 1, dtype=np.float32).reshape(1, -1)


SETS = [
    FeatureSet(
        name,
        extract,
        columns,
        settings={"encoder": EncoderSettings, "model.device": Device, **own_section(name)},
        resolve=functools.partial(checkpoint_of, name),
        memory_gb=memory_gb,
        most_doubt=2.6,
    )
    for name, memory_gb in ENCODERS.items()
]
