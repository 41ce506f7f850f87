"""The manifest: all that later steps know of a corpus."""

import dataclasses
import operator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from intona.runtime.arrays import Floats, Ints
from intona.runtime.keys import digest
from intona.runtime.storage import read_json, write_json

# A file of this name in a corpus's root says that it is generated.
SYNTHETIC_MARK = "SYNTHETIC.txt"
EMOTION = "emotion"  # The target that has classes. Every other one is a number.

Vote = tuple[str, str | float]  # A rater, empty where only counts are known, and the answer.


@dataclass(frozen=True, slots=True)
class Utterance:
    corpus: str  # The corpus it came from, which differs from the manifest's name when pooled.
    path: str  # With forward slashes, from that corpus's root.
    emotion: str  # Empty without a label, and where the target is a number.
    speaker: str = ""  # Empty where unknown, like the next three.
    text: str = ""
    gender: str = ""
    fold: str = ""
    start_s: float | None = None
    end_s: float | None = None
    channel: str = ""  # From 1, or "mix". Empty unless the user chose one.
    digest: str = ""  # Of the decoded samples: equal audio has an equal digest.
    copy_of: str = ""  # The digest of an utterance with the same sound but other samples, if any.
    duration_s: float = 0.0
    rate_hz: int = 0  # Of the file, like the next.
    channels: int = 1
    level_db: float = 0.0  # RMS, relative to full scale.
    clipped: float = 0.0  # Share of the samples at full scale.
    rating: float | None = None  # The target, where it is a number: the mean of the votes, if any.
    votes: tuple[Vote, ...] = ()  # Where the corpus has several raters.

    @property
    def sound(self) -> str:
        """Equal for all copies of one recording, however they were encoded or trimmed."""
        return self.copy_of or self.digest

    @property
    def labelled(self) -> bool:
        return bool(self.emotion) or self.rating is not None

    def changed(self, **fields: Any) -> Utterance:
        """`dataclasses.replace`, but quicker: every `dvc repro` does this for each recording."""
        return Utterance(**dict(zip(_FIELDS, _values(self), strict=True)) | fields)


_FIELDS = [field.name for field in dataclasses.fields(Utterance)]
_values = operator.attrgetter(*_FIELDS)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def describe(utterance: Utterance) -> str:
    """The path, with the times and the channel if it is a part of its file."""
    parts = []
    if utterance.start_s is not None or utterance.end_s is not None:
        end = "the end" if utterance.end_s is None else f"{utterance.end_s:.10g} s"
        parts.append(f"{utterance.start_s or 0:.10g} s to {end}")
    if utterance.channel:
        parts.append(f"channel {utterance.channel}")
    return f"{utterance.path} [{', '.join(parts)}]" if parts else utterance.path


@dataclass(frozen=True)
class Manifest:
    name: str
    utterances: tuple[Utterance, ...]  # Those with a label or a rating.
    roots: dict[str, Path]  # Where each corpus's paths start on this machine. Never saved.
    synthetic: bool = False
    skipped: tuple[str, ...] = ()  # What was left out, one line each with the reason.
    notes: tuple[str, ...] = ()  # Such as differences from the published shape.
    pools_own_speakers: bool = False  # Its speaker ids recur in a corpus pooled with it.
    # The columns and the pattern that the user named for reading it.
    reading: dict[str, str] = dataclasses.field(default_factory=dict)
    target: str = EMOTION
    unlabelled: tuple[Utterance, ...] = ()  # They neither train nor are scored.

    def __repr__(self) -> str:
        speakers = {u.speaker for u in self.utterances} - {""}
        return (
            f"<Manifest {self.name}{' (synthetic)' * self.synthetic}: "
            f"{counted(len(self.utterances), 'utterance')}, {counted(len(speakers), 'speaker')}, "
            f"{self.target if self.numeric else counted(len(set(self.labels) - {''}), 'emotion')}>"
        )

    @property
    def numeric(self) -> bool:
        return self.target != EMOTION

    @property
    def labels(self) -> tuple[str, ...]:
        """The names of a model's outputs: the emotions, or the one numeric target."""
        if self.numeric:
            return (self.target,)
        return tuple(sorted({u.emotion for u in self.utterances}))

    @property
    def corpora(self) -> tuple[str, ...]:
        """Its own name first, then those of the corpora pooled with it."""
        return tuple(dict.fromkeys(u.corpus for u in self.utterances))

    def label_numbers(self) -> Ints:
        """Each row's emotion, as a position in `labels`."""
        position = {label: i for i, label in enumerate(self.labels)}
        return np.array([position[u.emotion] for u in self.utterances], np.int64)

    def ratings(self) -> Floats:
        """Each row's numeric target."""
        return np.array([u.rating for u in self.utterances], np.float64)

    def vote_shares(self) -> Floats:
        """[rows, labels], each row summing to 1. A row without votes has its label alone."""
        position = {label: i for i, label in enumerate(self.labels)}
        counts = np.zeros((len(self.utterances), len(position)))
        for row, u in zip(counts, self.utterances, strict=True):
            answers = [position[str(answer)] for _, answer in u.votes if answer in position]
            np.add.at(row, answers or position[u.emotion], 1)
        return np.asarray(counts / counts.sum(1, keepdims=True))

    def parted(self) -> Manifest:
        """With those of `utterances` that have no label moved to `unlabelled`."""
        return dataclasses.replace(
            self,
            utterances=tuple(u for u in self.utterances if u.labelled),
            unlabelled=(*self.unlabelled, *(u for u in self.utterances if not u.labelled)),
        )

    def file(self, utterance: Utterance) -> Path:
        return self.roots[utterance.corpus] / utterance.path

    def key(self) -> str:
        """A digest of all that `save` writes, so it is the same wherever the corpus lies."""
        rest = dataclasses.replace(self, utterances=(), unlabelled=(), roots={})
        return digest(rest, list(map(_values, (*self.utterances, *self.unlabelled))))

    def save(self, path: Path) -> None:
        fields = dataclasses.asdict(self)
        del fields["roots"]
        write_json(path, fields)

    @classmethod
    def load(cls, path: Path, roots: dict[str, Path]) -> Manifest:
        fields = read_json(path)
        for name in ("utterances", "unlabelled"):
            fields[name] = tuple(
                Utterance(**row | {"votes": tuple(map(tuple, row.get("votes", ())))})
                for row in fields.get(name, ())
            )
        fields |= {name: tuple(fields[name]) for name in ("skipped", "notes")}
        return cls(roots=roots, **fields)
