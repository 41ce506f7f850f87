"""What a served model is, in words for someone who has never met a classifier."""

import os
from typing import Any

from intona.evaluation.marks import MEANINGS, SPEAKER_DEPENDENT, SYNTHETIC
from intona.inference.card import Card, headline
from intona.inference.recognizer import Recognizer
from intona.report.subject import counted, joined
from intona.report.svg import colour

# Beside the user's own recording, "the speech" would be taken to mean that.
_CAUTIONS = MEANINGS | {
    SYNTHETIC: "It learned from synthetic speech, so its answers say nothing about real voices."
}


def _training(card: Card) -> str:
    recordings = counted(sum(card.utterances.values()), "recording")
    speakers = f" of {counted(card.speakers, 'speaker')}" if card.speakers else ""
    corpora = f"{'corpus' if len(card.corpora) == 1 else 'corpora'} {joined(card.corpora)}"
    length = counted(max(1, round(card.minutes)), "minute")
    return f"{recordings}{speakers}, about {length} in all, from the {corpora}."


def _accuracy(card: Card) -> str:
    if (score := card.score) is None:
        return "This was not measured, so check its answers on recordings that you know."
    if SPEAKER_DEPENDENT in score.marks:
        tested = "new recordings of speakers it may have heard"
    else:
        tested = "speakers it had never heard"
    return (
        f"{round(100 * score.uar)} times in 100, in a test on {tested}, with every emotion "
        f"counted equally. Guessing gets {round(100 / len(card.utterances))}. Expect less with "
        "another language, microphone or style of speech."
    )


def plain_words(card: Card) -> dict[str, Any]:
    return {
        "knows": (
            f"{counted(len(card.utterances), 'emotion')}: {joined(list(card.utterances))}. It "
            "picks among these by how a voice sounds, and cannot know what a person feels."
        ),
        "training": _training(card),
        "accuracy": _accuracy(card),
        "cautions": [_CAUTIONS.get(mark, mark) for mark in card.all_marks],
    }


def described(recognizer: Recognizer) -> dict[str, Any]:
    return {
        "name": os.fsencode(recognizer.folder.resolve().name).decode(errors="replace"),
        "bundle": recognizer.key,
        "model": recognizer.model,
        "headline": headline(recognizer.model, recognizer.card),
        "about": plain_words(recognizer.card),
        "marks": recognizer.card.marks,
        "labels": recognizer.labels,
        "colours": [colour(index) for index in range(len(recognizer.labels))],
        "needs_gender": recognizer.needs_gender,
    }
