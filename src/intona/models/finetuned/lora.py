"""Whisper with its upper layers fine-tuned. Declaring it does not import torch."""

from intona.features.encoders.checkpoints import Checkpoint
from intona.features.encoders.lower import ENCODER, Finetune
from intona.models.interface import ANY_TARGET, Fit, Model, Scorer, Task
from intona.runtime.arrays import Arrays


def fit(task: Task, settings: Finetune, checkpoint: Checkpoint) -> Fit:
    from intona.models.finetuned.descent import train

    return train(task, checkpoint, settings)


def load(state: Arrays, settings: Finetune, checkpoint: Checkpoint) -> Scorer:
    from intona.models.finetuned.adapted import Adapted

    network = Adapted(checkpoint, settings.rank, len(state["net.bias"]))
    network.restore(state)
    return lambda data: network.read(data.clips)


LORA = Model(
    "whisper_lora",
    fit,
    load,
    features=f"{ENCODER}_lower",
    copies="finetune.copies",
    reads_encoder=True,
    settings={"finetune": Finetune},
    learns=ANY_TARGET,
    about="an encoder's upper layers, fine-tuned with low-rank adapters",
)
