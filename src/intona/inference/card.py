"""The model card: what a bundle was trained on, and how well that went."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from intona.evaluation.marks import MEANINGS, SPEAKER_ADAPTED, SYNTHETIC, marked


@dataclass(frozen=True)
class Score:
    """From cross-validation with the bundle's settings. The bundle itself saw every fold."""

    protocol: str
    folds: int
    marks: tuple[str, ...]
    accuracy: float
    uar: float
    macro_f1: float
    baseline_uar: float | None = None  # Without hearing the voice. Older bundles lack it.


@dataclass(frozen=True)
class Card:
    corpora: tuple[str, ...]
    utterances: dict[str, int]  # By emotion.
    speakers: int
    minutes: float
    skipped: int
    marks: tuple[str, ...]
    score: Score | None

    @property
    def all_marks(self) -> tuple[str, ...]:
        """Those of the model, and those of its score."""
        return tuple(dict.fromkeys((*self.marks, *(self.score.marks if self.score else ()))))


def headline(model: str, card: Card) -> str:
    """What the model is and what it scored, in plain text."""
    origin = marked(f"{model}, trained on {', '.join(card.corpora)}", card.marks)
    if card.score is None:
        return f"{origin}. Its score was not measured."
    protocol = marked(f"the {card.score.protocol} protocol", card.score.marks)
    return f"{origin}. Cross-validated UAR {card.score.uar:.3f} under {protocol}."


def _literal(text: str) -> str:
    """A user's text, which Markdown must not read as markup."""
    return re.sub(r"([\\`*_\[\]<>|#&~!$])", r"\\\1", " ".join(text.split()))


def card_text(model: str, card: Card, encoders: Sequence[str]) -> str:
    speakers = f" by {card.speakers} speakers" if card.speakers else ""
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
        *(f"Needs the pretrained encoder {_literal(name)}." for name in encoders),
        "",
        "| Emotion | Utterances |",
        "|---|---:|",
        *(f"| {_literal(label)} | {count} |" for label, count in card.utterances.items()),
        "",
        "## Score",
        "",
    ]
    if score := card.score:
        lines += [
            "Cross-validated with the same settings, and pooled over the folds.",
            "",
            "| Protocol | Folds | UAR | Accuracy | Macro F1 |",
            "|---|---:|---:|---:|---:|",
            f"| {_literal(marked(score.protocol, score.marks))} | {score.folds} | {score.uar:.3f} "
            f"| {score.accuracy:.3f} | {score.macro_f1:.3f} |",
        ]
        if score.baseline_uar is not None:
            lines += [
                "",
                f"Chance is a UAR of {1 / len(card.utterances):.3f}, and a baseline that does not "
                f"hear the voice reaches {score.baseline_uar:.3f}.",
                *(MEANINGS[mark] for mark in score.marks if mark != SYNTHETIC),
            ]
    else:
        lines += ["Not measured. `intona train --score` measures it."]
    lines += [
        "",
        "## Limits",
        "",
        "The model tells these emotions apart as they sound in its training data. Expect lower",
        "scores for another language, microphone or style of speech. It describes how a voice",
        "sounds, not what a person feels.",
    ]
    if SYNTHETIC in card.marks:
        lines += ["", "The training data is synthetic: the model says nothing of real voices."]
    return "\n".join(lines) + "\n"
