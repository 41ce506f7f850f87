"""The model card: what a bundle was trained on, and how well that went."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from intona.config.schema import Config
from intona.corpus.annotations import MODEL_LABELLED
from intona.corpus.manifest import Manifest
from intona.evaluation.marks import MEANINGS, SPEAKER_ADAPTED, SYNTHETIC, marked
from intona.evaluation.results import Evaluation, model_labelled
from intona.evaluation.scores import OF_EMOTIONS, OF_RATINGS, Scoring
from intona.runtime.arrays import Floats, Ints


@dataclass(frozen=True)
class Score:
    """From cross-validation with the bundle's settings. The bundle itself saw every fold."""

    protocol: str
    folds: int
    marks: tuple[str, ...]
    # A model of emotions has the first four, and one of a rating the rest.
    accuracy: float | None = None
    uar: float | None = None
    macro_f1: float | None = None
    baseline_uar: float | None = None  # Without hearing the voice. Older bundles lack it.
    ccc: float | None = None
    pearson: float | None = None
    rmse: float | None = None
    baseline_ccc: float | None = None

    def __post_init__(self) -> None:
        if any(getattr(self, key) is None for key in self.scoring.titles):
            raise ValueError("a score is missing")

    @classmethod
    def of(cls, evaluation: Evaluation, model: str) -> Score:
        key, protocol = evaluation.scoring.key, evaluation.config.split.protocol
        scores = evaluation.scores(model) | {f"baseline_{key}": evaluation.confounds.scores[key]}
        return cls(protocol, len(evaluation.folds), evaluation.marks, **scores)

    @property
    def scoring(self) -> Scoring:
        return OF_EMOTIONS if self.ccc is None else OF_RATINGS

    @property
    def values(self) -> dict[str, float]:
        """By key, the headline first."""
        return {key: getattr(self, key) for key in self.scoring.titles}


@dataclass(frozen=True)
class Rating:
    """A numeric target, and its values in the training data."""

    name: str
    low: float
    high: float
    mean: float
    std: float

    @classmethod
    def of(cls, name: str, values: Floats) -> Rating:
        return cls(name, *map(float, (values.min(), values.max(), values.mean(), values.std())))

    @property
    def digits(self) -> int:
        """Decimals enough to tell a hundredth of the scale."""
        return max(0, 2 - math.floor(math.log10(self.high - self.low or 1)))

    def shown(self, value: float) -> str:
        return f"{value:z.{self.digits}f}"

    @property
    def scale(self) -> str:
        return f"from {round(self.low, self.digits):zg} to {round(self.high, self.digits):zg}"


@dataclass(frozen=True)
class Transfer:
    """The bundle's own score on a corpus that it was not trained on."""

    corpus: str
    language: str
    credit: str
    emotions: int  # That the corpus shares with the bundle. Only their utterances are scored.
    uar: float  # Where the answer is the most probable of those emotions,
    open_uar: float  # and where it is the most probable of all, as `predict` gives it.
    confidence: float  # The mean probability of the latter answers.


@dataclass(frozen=True)
class Terms:
    """What the training data asks of all who use the bundle, or one that starts from it."""

    licence: str
    credits: tuple[str, ...]


@dataclass(frozen=True)
class Card:
    corpora: tuple[str, ...]
    utterances: dict[str, int]  # By emotion, or all under the name of a numeric target.
    speakers: int
    minutes: float
    skipped: int
    marks: tuple[str, ...]
    score: Score | None
    rating: Rating | None = None  # None where the model tells emotions apart.
    earlier_corpora: tuple[str, ...] = ()  # That trained the head which it started from.
    transfers: tuple[Transfer, ...] = ()
    terms: Terms | None = None
    paper: str = ""  # A sentence on the paper whose settings it has.
    # By model, as -S takes them: the values that a search chose, and the subset of columns.
    chosen: dict[str, str] = field(default_factory=dict)
    subsets: dict[str, str] = field(default_factory=dict)

    @property
    def transfer_range(self) -> tuple[float, float]:
        """The lowest and highest UAR on other corpora, of the answers that `predict` gives."""
        uars = [each.open_uar for each in self.transfers]
        return min(uars), max(uars)

    @property
    def all_marks(self) -> tuple[str, ...]:
        """Those of the model, and those of its score."""
        return tuple(dict.fromkeys((*self.marks, *(self.score.marks if self.score else ()))))


def card_of(manifest: Manifest, rows: Ints, config: Config, score: Score | None) -> Card:
    """For a model that was trained on these rows."""
    seen = [manifest.utterances[row] for row in rows]
    counts = Counter(u.emotion or manifest.target for u in seen)
    applies = {SYNTHETIC: manifest.synthetic, SPEAKER_ADAPTED: config.adapt.speaker}
    applies[MODEL_LABELLED] = model_labelled(manifest)
    return Card(
        corpora=tuple(dict.fromkeys(u.corpus for u in seen)),
        utterances={label: counts[label] for label in manifest.labels},
        speakers=len({(u.corpus, u.speaker) for u in seen if u.speaker}),
        minutes=round(sum(u.duration_s for u in seen) / 60, 2),
        skipped=len(manifest.skipped),
        marks=tuple(mark for mark, holds in applies.items() if holds),
        score=score,
        rating=Rating.of(manifest.target, manifest.ratings()[rows]) if manifest.numeric else None,
    )


def headline(model: str, card: Card) -> str:
    """What the model is and what it scored, in plain text."""
    chosen = (f"Chosen for {name}: {values}." for name, values in card.chosen.items())
    return " ".join(filter(None, [_summary(model, card), card.paper, *chosen]))


def _summary(model: str, card: Card) -> str:
    target = f" for {card.rating.name} {card.rating.scale}" if card.rating else ""
    origin = marked(f"{model}{target}, trained on {', '.join(card.corpora)}", card.marks)
    if card.earlier_corpora:
        origin += f", starting from {', '.join(card.earlier_corpora)}"
    if card.transfers:
        low, high = card.transfer_range
        return f"{origin}. UAR {low:.2f} to {high:.2f} on {len(card.transfers)} other corpora."
    if (score := card.score) is None:
        return f"{origin}. Its score was not measured."
    protocol, scoring = marked(f"the {score.protocol} protocol", score.marks), score.scoring
    value = score.values[scoring.key]
    return f"{origin}. Cross-validated {scoring.title} {value:.3f} under {protocol}."


def _literal(text: str) -> str:
    """A user's text, which Markdown must not read as markup."""
    return re.sub(r"([\\`*_\[\]<>|#&~!$])", r"\\\1", " ".join(text.split()))


def _targets(card: Card) -> list[str]:
    if rating := card.rating:
        return [
            f"It predicts {_literal(rating.name)}, in the units of the ratings. They run "
            f"{rating.scale}, with a mean of {rating.shown(rating.mean)} and a standard deviation "
            f"of {rating.shown(rating.std)}."
        ]
    rows = (f"| {_literal(label)} | {count} |" for label, count in card.utterances.items())
    return ["| Emotion | Utterances |", "|---|---:|", *rows]


def _transfers(card: Card) -> list[str]:
    return [
        "On corpora that it has not heard, with no training on them. The score is the unweighted",
        "average recall (UAR) of the emotions that it shares with each corpus.",
        "",
        f"| Corpus | Language | Shared emotions | UAR, choosing among those | UAR, choosing among "
        f"all {len(card.utterances)} | Mean confidence, among all | Credit |",
        "|---|---|---:|---:|---:|---:|---|",
        *(
            f"| {_literal(t.corpus)} | {_literal(t.language)} | {t.emotions} | {t.uar:.2f} | "
            f"{t.open_uar:.2f} | {t.confidence:.2f} | {_literal(t.credit)} |"
            for t in card.transfers
        ),
        "",
        "`predict` chooses among all. A few labels of your own raise the score: see",
        "`intona train --model general`.",
    ]


def card_text(model: str, card: Card, encoders: Sequence[str]) -> str:
    speakers = f" by {card.speakers} speaker{'s' * (card.speakers > 1)}" if card.speakers else ""
    earlier = _literal(", ".join(card.earlier_corpora))
    lines = [
        f"# {_literal(marked(model + ' on ' + ', '.join(card.corpora), card.marks))}",
        "",
        "A speech emotion model made by Intona. `bundle.json` holds its settings.",
        "",
        "```",
        f"intona predict THIS_FOLDER AUDIO...{' --same-speaker' * (SPEAKER_ADAPTED in card.marks)}",
        "```",
        "",
        "## Training data",
        "",
        f"{sum(card.utterances.values())} utterances{speakers}, {card.minutes:.1f} minutes.",
        *([f"Left out of the corpus: {card.skipped}."] if card.skipped else []),
        *([f"It starts from a head trained on {earlier}."] if earlier else []),
        *(f"Needs the pretrained encoder {_literal(name)}." for name in encoders),
        *([_literal(card.paper)] if card.paper else []),
        *(_literal(f"{name} reads only {kept}.") for name, kept in card.subsets.items()),
        *(_literal(f"For {name}, a search chose {own}.") for name, own in card.chosen.items()),
        "",
        *_targets(card),
        "",
        "## Score",
        "",
    ]
    if score := card.score:
        lines += [
            f"Cross-validated with the same {'search in each fold' if card.chosen else 'settings'}"
            ", and pooled over the folds.",
            "",
            f"| Protocol | Folds | {' | '.join(score.scoring.titles.values())} |",
            "|---|---:|---:|---:|---:|",
            f"| {_literal(marked(score.protocol, score.marks))} | {score.folds} | "
            + " ".join(f"{value:.3f} |" for value in score.values.values()),
        ]
        if (baseline := getattr(score, f"baseline_{score.scoring.key}")) is not None:
            chance = 0 if card.rating else 1 / len(card.utterances)
            lines += [
                "",
                f"Chance is a {score.scoring.title} of {chance:.3f}, and a baseline that does not "
                f"hear the voice reaches {baseline:.3f}.",
                *(MEANINGS[mark] for mark in score.marks if mark != SYNTHETIC),
            ]
    elif card.transfers:
        lines += _transfers(card)
    else:
        lines += ["Not measured. `intona train --score` measures it."]
    does = (
        "rates speech as it was rated"
        if card.rating
        else "tells these emotions apart as they sound"
    )
    lines += [
        "",
        "## Limits",
        "",
        f"The model {does} in its training data. Expect lower",
        "scores for another language, microphone or style of speech. It describes how a voice",
        "sounds, not what a person feels.",
    ]
    if SYNTHETIC in card.marks:
        lines += ["", "The training data is synthetic: the model says nothing of real voices."]
    if terms := card.terms:
        lines += ["", "## Terms", "", _literal(terms.licence), ""]
        lines += [f"- {_literal(credit)}" for credit in terms.credits]
    return "\n".join(lines) + "\n"
