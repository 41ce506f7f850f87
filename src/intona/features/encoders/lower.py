"""The state of Whisper's lower layers every 40 ms, from which the upper ones are fine-tuned."""

from dataclasses import dataclass, field, replace

import numpy as np

from intona.config.schema import Device
from intona.features.encoders import frames, pooled
from intona.features.encoders.checkpoints import (
    Checkpoint,
    EncoderSettings,
    OwnSettings,
    checkpoint_of,
)
from intona.features.sets import FeatureSet
from intona.runtime.arrays import Floats
from intona.runtime.errors import IntonaError

ENCODER = "whisper_small"


@dataclass(frozen=True)
class Finetune(OwnSettings):
    """The first layer within `depth` is cached, and the others are tuned."""

    rank: int = field(metadata={"ge": 1})
    epochs: int = field(metadata={"ge": 1})
    refit_epochs: int = field(metadata={"ge": 0})
    learning_rate: float = field(metadata={"gt": 0})
    snippets: int = field(metadata={"ge": 2})


def _checkpoint(encoder: EncoderSettings, device: Device, own: Finetune) -> Checkpoint:
    if not 0 <= own.depth[0] < own.depth[1] <= 1:
        raise IntonaError(
            "finetune.depth must be two rising shares from 0 to 1, such as [0.4, 0.7]."
        )
    found = checkpoint_of(ENCODER, encoder, device, own)
    if found.family != "whisper":
        raise IntonaError(
            f"Only Whisper can be fine-tuned, and encoder.checkpoints.{ENCODER} is of the "
            f"{found.family} family. Give a Whisper checkpoint."
        )
    if len(found.layers) < 2:
        raise IntonaError(
            f"finetune.depth holds only layer {found.layers[0]}, which stays frozen. Widen it."
        )
    return found


def extract(samples: Floats, checkpoint: Checkpoint) -> Floats:
    windows = pooled.encoded(samples, replace(checkpoint, layers=checkpoint.layers[:1]))
    return frames.in_frames(np.concatenate([states[0] for states in windows]))


LOWER = FeatureSet(
    f"{ENCODER}_lower",
    extract,
    frames.columns,
    settings={"encoder": EncoderSettings, "model.device": Device, "finetune": Finetune},
    resolve=_checkpoint,
    memory_gb=pooled.ENCODERS[ENCODER],
    most_doubt=2.6,
)
