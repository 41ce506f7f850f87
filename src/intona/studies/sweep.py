"""A sweep: `gmm` at several values of M, trained and cached as one model.

A mixture grows by doubling, so training the largest gives all the smaller ones on the way.
"""

from dataclasses import replace

import numpy as np

from intona.config.parts import part_in
from intona.config.schema import Config, Device
from intona.models.gmm.likelihood import GmmSettings, scores_of, states_by_size
from intona.models.interface import Data, Fit, Model, ModelSpec, Output, Scorer, Task
from intona.registry import model_specs
from intona.runtime.arrays import Arrays
from intona.runtime.devices import resolve_device


def fit(task: Task, settings: GmmSettings, device: Device, sizes: tuple[int, ...]) -> Fit:
    data = task.data.clips, task.labels, task.classes
    states = states_by_size(*data, settings, resolve_device(device), sizes)
    arrays = {f"{i}.{name}": state[name] for i, state in enumerate(states) for name in state}
    return Fit(arrays, task.labels[:0], np.zeros((0, task.classes)))


def load(state: Arrays, settings: GmmSettings, device: Device, sizes: tuple[int, ...]) -> Scorer:
    """The scores at every M come back side by side, in place of an embedding."""
    states = [
        {name.partition(".")[2]: state[name] for name in state if name.startswith(f"{i}.")}
        for i in range(len(sizes))
    ]

    def score(data: Data) -> Output:
        scores = [scores_of(data.clips, each, resolve_device(device)) for each in states]
        return Output(scores[-1], np.hstack(scores))

    return score


SWEEP = Model("gmm_sweep", fit, load, "gmm.features")


def sweep_of(config: Config, sizes: tuple[int, ...]) -> ModelSpec:
    (gmm,), part = model_specs(["gmm"], config), part_in(__name__, Model, SWEEP.name)
    return replace(gmm, part=part, settings=gmm.settings | {"sizes": sizes})
