"""How a model describes itself, what it is given, and what it gives back."""

import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, get_args

import numpy as np

from intona.config.parts import Part, Values
from intona.config.schema import SelectConfig
from intona.config.spaces import Space
from intona.features.sets import Request
from intona.features.store import Clips
from intona.models.starts import Start
from intona.runtime.arrays import Arrays, Floats, Ints
from intona.runtime.errors import IntonaError, unknown
from intona.runtime.keys import digest

Target = Literal["emotion", "rating"]  # A rating is any numeric column.
ANY_TARGET: tuple[Target, ...] = get_args(Target)
_RESERVED = ("known", "temperature", "rating_scale", "selected")  # `fit_model` adds these.


@dataclass(frozen=True)
class Data:
    """Some utterances, without their labels."""

    # The model's feature set. The key "" is the clean audio, and others are its altered copies.
    copies: Mapping[str, Clips] = field(default_factory=dict)
    # In place of features, a combining model gets probabilities [utterances, members, emotions],
    # or standardised ratings [utterances, members, 1].
    members: Floats | None = None

    @property
    def clips(self) -> Clips:
        return self.copies[""]

    @property
    def member_probabilities(self) -> Floats:
        assert self.members is not None, "only combining models have members"
        return self.members


@dataclass(frozen=True)
class Task:
    name: str
    data: Data
    labels: Ints  # From 0 to classes - 1.
    classes: int  # The number of outputs. A rating has one, so its labels are all 0.
    inner: tuple[tuple[Ints, Ints], ...]  # (fit, validation) positions.
    seed: int
    graph: Floats | None = None
    refits: bool = True  # Whether the validation part may join the final fit.
    # [utterances, classes], where there is more to learn than the labels: the shares of the
    # raters' votes, or the rating. A model gets that standardised.
    graded: Floats | None = None
    start: Start | None = None  # A trained head to start from,
    names: tuple[str, ...] = ()  # and then the name of each output.

    @property
    def numeric(self) -> bool:
        return self.classes == 1

    @functools.cached_property
    def targets(self) -> Floats:
        """What each output should be: `graded`, or else 1 for the label and 0 for the others."""
        whole = np.eye(self.classes)[self.labels] if self.graded is None else self.graded
        return whole.astype(np.float32)

    @property
    def final_rows(self) -> Ints:
        """The positions that train the final model, once validation has made its choices."""
        return np.arange(len(self.labels)) if self.refits else self.inner[0][0]

    def final(self) -> Task:
        """The task on `final_rows` alone."""
        rows = self.final_rows
        data = Data({name: clips.take(rows) for name, clips in self.data.copies.items()})
        labels, graded = self.labels[rows], None if self.graded is None else self.graded[rows]
        return replace(self, data=data, labels=labels, graded=graded, inner=(), refits=True)


@dataclass(frozen=True)
class Fit:
    state: Arrays
    heldout: Ints  # Positions that were scored by a model which had not trained on them.
    # Those scores: log-probabilities up to a factor and a constant, or standardised ratings.
    scores: Floats
    curves: dict[str, list[float]] = field(default_factory=dict)
    chosen: dict[str, float] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()  # For the user, from whichever process shows the results.


@dataclass(frozen=True)
class Output:
    scores: Floats
    embeddings: Floats | None = None


Scorer = Callable[[Data], Output]


@dataclass(frozen=True, eq=False)
class Model(Part):
    # (task, *settings) -> Fit. It sees the training side alone, and its state is plain arrays.
    fit: Callable[..., Fit]
    # (state, *settings) -> Scorer. That makes every prediction, in evaluation as in use.
    load: Callable[..., Scorer]
    # What it reads. Each is given outright, or as the key of a setting, such as "svm.copies".
    features: str | None = None  # A feature set,
    copies: Sequence[str] = ()  # also of these altered copies of the training side;
    members: Sequence[str] = ()  # or the probabilities of these models.
    learns: Sequence[Target] = ("emotion",)
    reads_encoder: bool = False  # Then its set's checkpoint follows the settings.

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.learns, str):
            object.__setattr__(self, "learns", (self.learns,))
        for kind in set(self.learns) - set(ANY_TARGET):
            raise unknown("target in `learns`", kind, ANY_TARGET)
        if bool(self.features) == bool(self.members):
            raise IntonaError(f"The model {self.name} needs either `features` or `members`.")


@dataclass(frozen=True, eq=False)
class Search:
    """The settings of a model that each fold chooses for itself."""

    spaces: Mapping[str, Space]  # By dotted key.
    trials: int
    candidate: Callable[[Values], ModelSpec]  # The model with a value for each of these keys.
    samples: tuple[ModelSpec, ...]  # Candidates that, between them, read all that any does.


@dataclass(frozen=True, eq=False)
class ModelSpec:
    """A model with its settings filled in.

    With a search, only its candidates are fitted. It has the first one's settings, and the
    requests and members of all.
    """

    part: Model
    settings: Values
    requests: tuple[Request, ...]  # Of the clean audio first, then of the altered copies.
    members: tuple[ModelSpec, ...]
    start: Start | None = None
    select: SelectConfig | None = None  # Where it leaves columns out,
    selected: tuple[int, ...] | None = None  # and the positions of those that it keeps.
    search: Search | None = None

    @property
    def name(self) -> str:
        return self.part.name

    @property
    def columns(self) -> tuple[str, ...]:
        """Those that it reads. A combining model has none."""
        every = self.requests[0].columns if self.requests else ()
        return tuple(every[i] for i in self.selected) if self.selected else every

    @property
    def samples(self) -> tuple[ModelSpec, ...]:
        return self.search.samples if self.search else (self,)

    @property
    def graphs(self) -> dict[str, Any]:
        """The settings of its graph under its name, or of its candidates' under their digests."""
        own = filter(None, (each.settings.get("graph") for each in self.samples))
        return {digest(graph) if self.search else self.name: graph for graph in own}

    @functools.cached_property
    def key(self) -> str:
        """Of all that decides what it learns from given recordings."""
        inputs = [(r.spec.key, r.folder) for r in self.requests], [m.key for m in self.members]
        more: list[object] = [each for each in (self.start, self.selected) if each]
        if search := self.search:
            more += [search.spaces, search.trials, [each.key for each in search.samples]]
        return digest(self.name, self.part.version, self.part.code, self.settings, inputs, *more)

    @property
    def arguments(self) -> tuple[object, ...]:
        encoder = self.requests[0].spec.arguments if self.part.reads_encoder else ()
        return (*self.settings.values(), *encoder)

    def fit(self, task: Task) -> Fit:
        with self.part.blamed("fit"):
            fit: object = self.part.fit(replace(task, start=self.start), *self.arguments)
            if not isinstance(fit, Fit):
                raise IntonaError("`fit` must return an intona.Fit.")
            state = {name: np.asarray(value) for name, value in fit.state.items()}
            for name, array in state.items():
                if array.dtype.kind not in "biuf" or name in _RESERVED:
                    raise IntonaError(
                        f"its state cannot hold '{name}'. Keep only arrays of numbers there, under "
                        f"other names than {', '.join(map(repr, _RESERVED))}."
                    )
            heldout = np.arange(len(task.labels))[np.asarray(fit.heldout, int)]
            scores = _checked(fit.scores, len(heldout), task.classes)
        return replace(fit, state=state, heldout=heldout, scores=scores)

    def load(self, state: Arrays) -> Scorer:
        with self.part.blamed("load"):
            scorer = self.part.load(state, *self.arguments)

        def score(data: Data) -> Output:
            with self.part.blamed("predict with"):
                output: object = scorer(data)
                if not isinstance(output, Output):
                    raise IntonaError("its scorer must return an intona.Output.")
                rows = len(data.clips if data.members is None else data.members)
                return replace(output, scores=_checked(output.scores, rows, state["known"].sum()))

        return score if self.part.plugin else scorer


def _checked(scores: Floats, rows: int, classes: int) -> Floats:
    if (scores := np.asarray(scores)).shape != (rows, classes):
        raise IntonaError(
            f"its scores are shaped {scores.shape}. They must be ({rows}, {classes}): a row per "
            "utterance and a column per emotion, or one for a rating."
        )
    return scores


def with_members(models: Iterable[ModelSpec]) -> list[ModelSpec]:
    """The models and all that they combine, each once and after its members."""
    every = (each for model in models for each in (*with_members(model.members), model))
    return list({model.name: model for model in every}.values())


def standardiser(rows: Floats) -> tuple[Floats, Floats]:
    """Each column's mean and the inverse of its deviation; a constant column is ignored."""
    mean, std = rows.mean(0, np.float64), rows.std(0, np.float64)
    scale = np.divide(1, std, out=np.zeros_like(std), where=std > 1e-6 * np.abs(mean) + 1e-12)
    return mean.astype(np.float32), scale.astype(np.float32)


def class_weights(labels: Ints, classes: int) -> Floats:
    """A weight per emotion, 1 on average over `labels`, under which each counts the same."""
    counts = np.bincount(labels, minlength=classes)
    weights: Floats = len(labels) / np.count_nonzero(counts) / np.maximum(counts, 1)
    return weights


def row_weights(targets: Floats) -> Floats:
    """A weight per row of `Task.targets`: that of its largest share's emotion. 1 for ratings."""
    labels = targets.argmax(1)
    return np.asarray(class_weights(labels, targets.shape[1])[labels])
