"""A torch module as a model. Declaring one does not import torch, which takes a second."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Literal

from intona.config.schema import Copy, Device
from intona.models.interface import ANY_TARGET, Fit, Model, Scorer, Task
from intona.runtime.arrays import Arrays


@dataclass(frozen=True)
class Training:
    loss: Literal["ce", "ce_center"]
    center_weight: float = field(metadata={"ge": 0})
    epochs: int = field(metadata={"ge": 1})
    min_epochs: int = field(metadata={"ge": 0})
    patience: int = field(metadata={"ge": 1})
    batch_size: int = field(metadata={"ge": 1})
    learning_rate: float = field(metadata={"gt": 0})
    weight_decay: float = field(metadata={"ge": 0})
    label_smoothing: float = field(metadata={"ge": 0, "lt": 1})
    dropout: float = field(metadata={"ge": 0, "lt": 1})
    balance: Literal["weights", "sampling", "none"]
    refit_share: float = field(metadata={"ge": 0, "le": 1})
    device: Device
    retrain: bool


@dataclass(frozen=True)
class Augment:
    copies: tuple[Copy, ...]
    time_mask: float = field(metadata={"ge": 0, "lt": 1})
    feature_mask: float = field(metadata={"ge": 0, "lt": 1})
    offset: float = field(metadata={"ge": 0})
    mixup: float = field(metadata={"ge": 0})


@dataclass(frozen=True, kw_only=True)
class NetworkTask(Task):
    body: Callable[[int], Any]  # From the number of columns to a new torch module.
    training: Training
    augment: Augment


def network(
    name: str,
    body: Callable[..., Any],
    features: str = "frame35",
    settings: Any = None,
    **more: Any,
) -> Model:
    """`body(columns, *settings)` gives a new module. `more` are other fields of Model.

    The module maps frames [batch, time, columns], and their `lengths` if it takes two arguments,
    to [batch, width], or to [batch, time, width] for Intona to average. Intona adds the last layer.
    """
    own = settings if isinstance(settings, Mapping) else {name: settings} if settings else {}

    def bound(columns: int, values: tuple[Any, ...]) -> Any:
        return body(columns, *values[:-2])

    def fit(task: Task, *values: Any) -> Fit:
        from intona.models.networks.loop import train

        build, (training, augment) = functools.partial(bound, values=values), values[-2:]
        given = {each.name: getattr(task, each.name) for each in fields(task)}
        return train(NetworkTask(**given, body=build, training=training, augment=augment))

    def load(state: Arrays, *values: Any) -> Scorer:
        from intona.models.networks.base import load_scorer

        return load_scorer(functools.partial(bound, values=values), state, values[-2].device)

    sections = {**own, "model": Training, "augment": Augment}
    more = {"about": "a neural network", "copies": "augment.copies", "learns": ANY_TARGET, **more}
    return Model(name, fit, load, features, settings=sections, **more)
