"""A row every 40 ms from a frozen pretrained encoder, for the models that read frames."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from intona.features.encoders import pooled
from intona.features.encoders.checkpoints import Checkpoint
from intona.features.sets import FeatureSpec
from intona.runtime.arrays import Floats

STEPS_PER_FRAME = 2  # An encoder's step is 20 ms.


def columns(checkpoint: Checkpoint) -> list[str]:
    return [f"unit_{unit}" for unit in range(checkpoint.width)]


def in_frames(steps: Floats) -> Floats:
    starts = np.arange(0, len(steps), STEPS_PER_FRAME)
    counts = np.diff(starts, append=len(steps)).astype(np.float32)
    return np.asarray(np.add.reduceat(steps, starts) / counts[:, None])


def _standardised(states: Floats) -> Floats:
    centred = states - states.mean(2, keepdims=True)
    return np.asarray(centred / np.sqrt(np.square(centred).mean(2, keepdims=True) + 1e-5))


def extract(samples: Floats, checkpoint: Checkpoint) -> Floats:
    """The mean of the kept layers. Each step is standardised first, or the deepest would rule."""
    windows = pooled.encoded(samples, checkpoint)
    return in_frames(np.concatenate([_standardised(states).mean(0) for states in windows]))


def has_frames(spec: FeatureSpec) -> bool:
    return spec.part.extract is extract


def affordable_copies(spec: FeatureSpec, asked: Sequence[str]) -> Sequence[str]:
    """Each copy of an encoder's frames costs a pass, so a model gets the encoder's own, or none."""
    if not (asked and has_frames(spec)):
        return asked
    own = pooled.own_section(encoder := pooled.encoder_of(spec.name))
    return tuple(spec.settings[encoder if own else "encoder"].copies)


SETS = [
    replace(each, name=f"{each.name}_frames", extract=extract, columns=columns)
    for each in pooled.SETS
]
