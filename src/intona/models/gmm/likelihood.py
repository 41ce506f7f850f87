"""The Vietnamese paper's classifier: a mixture per emotion, decided by log-likelihood."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import astuple, dataclass, field
from typing import Literal

import numpy as np

from intona.config.schema import Copy, Device
from intona.features.selection import positions
from intona.features.store import Clips
from intona.models.gmm.covariances import Covariance
from intona.models.gmm.em import Mixture, adapt, log_likelihoods, statistics
from intona.models.gmm.frame_context import context_of, in_context
from intona.models.gmm.mixture import grow, largest_size
from intona.models.interface import Fit, Model, Output, Scorer, Task, standardiser
from intona.runtime.arrays import Arrays, Floats, Ints
from intona.runtime.devices import resolve_device

MOST_FRAMES = 1_000_000  # For one mixture: nearly three hours. More are thinned evenly.
_CALIBRATION_PARTS = 2  # Inner folds used. Each costs a whole fit, just for the temperature.
_CLIP_STD = 6
_PARTS = ("weights", "means", "variances")


@dataclass(frozen=True)
class GmmSettings:
    features: str
    columns: tuple[str, ...]
    components: int = field(metadata={"ge": 1, "le": 8192})
    method: Literal["map", "em"]
    covariance: Covariance
    iterations: int = field(metadata={"ge": 1})
    variance_floor: float = field(metadata={"gt": 0, "le": 1})
    relevance: float = field(metadata={"gt": 0})
    nuisance_directions: int = field(metadata={"ge": 0})
    copies: tuple[Copy, ...]


def _columns(clips: Clips, settings: GmmSettings) -> Arrays:
    picked = positions(clips.columns, settings.columns, "gmm.columns") or range(len(clips.columns))
    state: Arrays = {"columns": np.array(picked)}
    if settings.method == "map":  # The paper's method reads the frames as they are.
        state |= context_of([clips.columns[i] for i in picked])
    return state


def _chosen(frames: Floats, state: Arrays) -> Floats:
    """A copy of what the mixtures read of one utterance."""
    chosen = np.take(frames, state["columns"], 1)
    return in_context(chosen, state) if "moving" in state else chosen


def _thinned(clips: Clips, state: Arrays, at_most: int) -> Floats:
    """The chosen frames end to end, evenly thinned if there are too many."""
    ends = np.cumsum(clips.lengths)
    step = -(-ends[-1] // at_most)
    firsts = (clips.lengths - ends) % step
    return np.concatenate([_chosen(clips[i], state)[k::step].copy() for i, k in enumerate(firsts)])


def _most_frames(classes: int) -> int:
    """For one emotion, since all emotions' frames are held at once."""
    return MOST_FRAMES * 4 // max(4, classes)


def _standardised(chosen: Floats, state: Arrays) -> Floats:
    """In place."""
    chosen -= state["mean"]
    chosen *= state["scale"]
    np.clip(chosen, -_CLIP_STD, _CLIP_STD, out=chosen)
    chosen -= chosen @ state["nuisance"] @ state["nuisance"].T
    return chosen


def _transform(clips: Clips, labels: Ints, settings: GmmSettings) -> Arrays:
    """The columns, their scaling, and the directions to remove.

    Those are the ones along which whole utterances of one emotion differ most, which is mainly
    by speaker (nuisance attribute projection).
    """
    state = _columns(clips, settings)
    mean, scale = standardiser(_thinned(clips, state, MOST_FRAMES // 5))
    state |= {"mean": mean, "scale": scale, "nuisance": np.zeros((len(mean), 0), np.float32)}
    if count := min(settings.nuisance_directions, len(state["columns"]) // 10):
        each = (_standardised(_chosen(clips[i], state), state) for i in range(len(clips)))
        centres = np.array([frames.mean(0) for frames in each])
        for emotion in np.unique(labels):
            centres[labels == emotion] -= centres[labels == emotion].mean(0)
        state["nuisance"] = np.linalg.eigh(centres.T @ centres).eigenvectors[:, -count:].copy()
    return state


def states_by_size(
    clips: Clips,
    labels: Ints,
    classes: int,
    settings: GmmSettings,
    device: str,
    sizes: Collection[int],
    copies: Sequence[Clips] = (),
) -> Iterator[Arrays]:
    """The classifier at each of these M, smallest first, all from one pass."""
    transform = _transform(clips, labels, settings)
    floor = np.full(len(transform["mean"]), settings.variance_floor, np.float32)
    present = np.unique(labels)

    def frames_of(emotion: int) -> Floats:
        at_most = _most_frames(classes) // (1 + len(copies))
        rows = np.flatnonzero(labels == emotion)
        frames = [_thinned(source.take(rows), transform, at_most) for source in (clips, *copies)]
        return _standardised(np.concatenate(frames), transform)

    def grown(frames: Floats) -> Iterator[Mixture]:
        mixtures = grow(frames, max(sizes), settings.iterations, floor, device, settings.covariance)
        return (mixture for mixture in mixtures if len(mixture.weights) in sizes)

    def adapted(background: Mixture) -> tuple[Mixture, ...]:
        sums = [statistics(background, frames, device) for frames in own]
        return tuple(adapt(background, each, settings.relevance, floor) for each in sums)

    own = [frames_of(emotion) for emotion in present.tolist()]
    each_size: Iterator[tuple[Mixture, ...]]
    if settings.method == "em":
        each_size = zip(*map(grown, own), strict=True)
    else:
        every = _standardised(_thinned(clips, transform, MOST_FRAMES), transform)
        each_size = map(adapted, grown(every))
    for mixtures in each_size:
        parts = map(np.stack, zip(*map(astuple, mixtures), strict=True))
        trained = {"trained": np.isin(np.arange(classes), present)}
        yield transform | trained | dict(zip(_PARTS, parts, strict=True))


def _scorer(state: Arrays, device: str) -> Callable[[Clips], Floats]:
    mixtures = [Mixture(*parts) for parts in zip(*(state[part] for part in _PARTS), strict=True)]

    def score(clips: Clips) -> Floats:
        scores = np.empty((len(clips), len(state["trained"])))
        for i, row in enumerate(scores):
            frames = _standardised(_chosen(clips[i], state), state)
            means = log_likelihoods(mixtures, frames, device).mean(1, np.float64)
            row[:] = means.min() - 1  # An emotion that an inner split lacks comes last.
            row[state["trained"]] = means
        return scores

    return score


def scores_of(clips: Clips, state: Arrays, device: str) -> Floats:
    """The mean log-likelihood of each utterance's frames under each emotion's mixture."""
    return _scorer(state, device)(clips)


def _size(task: Task, settings: GmmSettings) -> int:
    """For a background model or full covariances, `components` is only an upper bound."""
    if settings.method == "em" and settings.covariance == "diagonal":
        return settings.components
    clips = task.data.clips
    mixture_of = task.labels * (settings.method == "em")
    sides = [rows for rows, _ in task.inner[:_CALIBRATION_PARTS]]
    counts = np.concatenate([np.bincount(mixture_of[rows], clips.lengths[rows]) for rows in sides])
    most = _most_frames(task.classes) if settings.method == "em" else MOST_FRAMES
    frames = min(int(counts[counts > 0].min()), most // 2)  # Thinning can leave as few.
    width = _chosen(clips[0], _columns(clips, settings)).shape[1]
    return min(settings.components, max(1, largest_size(frames, settings.covariance, width)))


def fit(task: Task, settings: GmmSettings, asked: Device) -> Fit:
    clips, device = task.data.clips, resolve_device(asked)
    inner, size = task.inner[:_CALIBRATION_PARTS], _size(task, settings)

    def fitted(rows: Ints) -> Arrays:
        clean, *copies = (source.take(rows) for source in task.data.copies.values())
        labels = task.labels[rows]
        return next(states_by_size(clean, labels, task.classes, settings, device, [size], copies))

    scores = [scores_of(clips.take(held), fitted(rows), device) for rows, held in inner]
    heldout = np.concatenate([held for _, held in inner])
    state = fitted(task.final_rows)
    warning = (
        f"gmm.components={settings.components} is too large for the training side's frames"
        f"{' and full covariances' if settings.covariance == 'full' else ''}; gmm used {size}."
    )
    warnings = (warning,) if size < settings.components else ()
    return Fit(state, heldout, np.concatenate(scores), {}, {"components": size}, warnings)


def load(state: Arrays, settings: GmmSettings, asked: Device) -> Scorer:
    score = _scorer(state, resolve_device(asked))
    return lambda data: Output(score(data.clips))


GMM = Model(
    "gmm",
    fit,
    load,
    features="gmm.features",
    copies="gmm.copies",
    settings={"gmm": GmmSettings, "model.device": Device},
    about="a Gaussian mixture per emotion",
)
