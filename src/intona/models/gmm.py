"""The Vietnamese paper's classifier: a mixture per emotion, decided by log-likelihood."""

from collections.abc import Iterator
from dataclasses import astuple

import numpy as np

from intona.arrays import Arrays, Floats, Ints
from intona.config.schema import Config
from intona.devices import resolve_device
from intona.errors import unknown
from intona.features.store import Clips
from intona.models.interface import Data, Fit, Output, Scorer, Task, standardiser
from intona.models.mixture import Mixture, adapt, grow, log_likelihood, statistics

MOST_FRAMES = 1_000_000  # That train one mixture, nearly three hours. More are thinned evenly.
_CLIP_STD = 6
_PARTS = ("weights", "means", "variances")


def _standardised(frames: Floats, state: Arrays) -> Floats:
    chosen = np.take(frames, state["columns"], 1)
    chosen -= state["mean"]
    chosen *= state["scale"]
    return np.clip(chosen, -_CLIP_STD, _CLIP_STD, out=chosen)


def _scaler(clips: Clips, names: tuple[str, ...]) -> Arrays:
    for name in names:
        if name not in clips.columns:
            raise unknown("column in gmm.columns", name, clips.columns)
    columns = np.array([clips.columns.index(name) for name in names or clips.columns])
    mean, scale = standardiser(clips.frames(MOST_FRAMES // 5)[:, columns])
    return {"columns": columns, "mean": mean, "scale": scale}


def states_by_size(clips: Clips, labels: Ints, classes: int, config: Config) -> Iterator[Arrays]:
    """The classifier at M = 1, 2, 4 ... gmm.components, all from one pass."""
    settings, device = config.gmm, resolve_device(config.model.device)
    scaler = _scaler(clips, settings.columns)
    floor = np.full(len(scaler["columns"]), settings.variance_floor, np.float32)
    present = np.unique(labels)

    def frames_of(rows: Ints, at_most: int = MOST_FRAMES) -> Floats:
        return _standardised(clips.take(rows).frames(at_most), scaler)

    def grown(frames: Floats) -> Iterator[Mixture]:
        return grow(frames, settings.components, settings.iterations, floor, device)

    own = [
        frames_of(np.flatnonzero(labels == e), 4 * MOST_FRAMES // max(4, classes)) for e in present
    ]
    sizes: Iterator[tuple[Mixture, ...]]
    if settings.method == "em":
        sizes = zip(*map(grown, own), strict=True)
    else:
        sizes = (
            tuple(
                adapt(
                    background,
                    statistics(background, frames, device),
                    settings.relevance,
                    floor,
                    **ADAPT,
                )
                for frames in own
            )
            for background in grown(frames_of(np.arange(len(clips))))
        )
    for mixtures in sizes:
        parts = map(np.stack, zip(*map(astuple, mixtures), strict=True))
        trained = {"trained": np.isin(np.arange(classes), present)}
        yield scaler | trained | dict(zip(_PARTS, parts, strict=True))


ADAPT = {}


def scores_of(clips: Clips, state: Arrays, device: str) -> Floats:
    """The mean log-likelihood of each utterance's frames under each emotion's mixture."""
    mixtures = [Mixture(*parts) for parts in zip(*(state[part] for part in _PARTS), strict=True)]
    scores = np.empty((len(clips), len(state["trained"])))
    for i, row in enumerate(scores):
        frames = _standardised(clips[i], state)
        means = [log_likelihood(m, frames, device).mean(dtype=np.float64) for m in mixtures]
        row[:] = min(means) - 1  # An emotion that an inner split lacks comes last.
        row[state["trained"]] = means
    return scores


def fit(task: Task) -> Fit:
    clips, device = task.data.clips, resolve_device(task.config.model.device)

    def largest(rows: Ints) -> Arrays:
        *_, state = states_by_size(clips.take(rows), task.labels[rows], task.classes, task.config)
        return state

    scores = [scores_of(clips.take(held), largest(rows), device) for rows, held in task.inner]
    heldout = np.concatenate([held for _, held in task.inner])
    return Fit(largest(np.arange(len(clips))), heldout, np.concatenate(scores))


def load(name: str, state: Arrays, config: Config) -> Scorer:
    device = resolve_device(config.model.device)

    def score(data: Data) -> Output:
        return Output(scores_of(data.clips, state, device))

    return score
