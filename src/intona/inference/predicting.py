"""A bundle's answers for recordings, folders, tables of segments and annotated folders."""

import copy
import dataclasses
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from intona.audio.loading import AudioError, TooLongError
from intona.corpus.manifest import Utterance, describe
from intona.inference.batch import predict_parts
from intona.inference.outcomes import Result
from intona.inference.ranking import MOST_ROWS, most_useful
from intona.inference.recognizer import Recognizer
from intona.inference.segments import (
    Failed,
    Part,
    has_segments,
    is_corpus,
    raising,
    recordings,
    segments,
)
from intona.inference.stretches import levels
from intona.runtime.errors import IntonaError, log
from intona.runtime.workers import one_thread

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]


@dataclass(frozen=True, kw_only=True)
class Answer(Part):
    result: Result
    text: str = ""  # The emotion, or the rounded rating. Empty without speech.
    rank: int | None = None  # 1 is the best to label next.


class Job:
    """What is to be predicted. It is listed at once, and the audio is read by `answers`."""

    def __init__(
        self,
        recognizer: Recognizer,
        paths: Sequence[Path],
        timeline: bool,
        rank: int,
        gender: str,
        same_speaker: bool,
        failed: Failed,
    ) -> None:
        recognizer.check_gender(gender)
        if not same_speaker:
            recognizer.check_single()
        if not 0 <= rank <= MOST_ROWS:
            raise IntonaError(f"The number of segments to rank is {rank}. Give 1 to {MOST_ROWS}.")
        self._recognizer, self._timeline, self._rank = copy.copy(recognizer), timeline, rank
        self._recognizer.embeds = bool(rank)
        self._gender, self._same_speaker, self._failed = gender, same_speaker, failed
        self.parts: list[Part] = []
        self.listed = False  # Whether any part is a row of a table or an annotation.
        config = dataclasses.replace(recognizer.config, target=recognizer.target)
        for path in paths:
            with self._trying(Part(path)):
                # A timeline needs a folder's annotations only to know what not to rank.
                listing = is_corpus(path, by_annotations=bool(rank) or not timeline)
                if listing and has_segments(path, config):
                    self.parts += segments(path, config, failed)
                    self.listed = True
                else:
                    self.parts += recordings(path)
        named = sorted({part.speaker for part in self.parts} - {""})
        if recognizer.speaker_adapted and named[1:]:
            raise IntonaError(
                f"This model adapts to one speaker, and the rows name {len(named)}, such as "
                f"{named[0]} and {named[1]}. Give each speaker's rows in a run of their own."
            )
        self._labelled: dict[tuple[Path, str], list[Part]] = defaultdict(list)
        for part in self.parts:
            self._labelled[part.path, part.channel] += [part] * part.labelled
        if timeline and self.listed:
            self.parts = [Part(path, channel=channel) for path, channel in self._labelled]

    @contextmanager
    def _trying(self, part: Part) -> Iterator[None]:
        try:
            yield
        except IntonaError as error:
            if not part.whole:
                row = Utterance("", str(part.path), "", start_s=part.start_s, end_s=part.end_s)
                reason = error.reason if isinstance(error, AudioError) else error
                error = IntonaError(f"{describe(row)} {reason}")
            elif str(part.path) not in str(error):
                error = IntonaError(f"{part.path}: {error}")
            self._failed(error)

    def _answer(self, part: Part, result: Result) -> Answer:
        text, rating = str(result.predicted) if result.speech else "", self._recognizer.card.rating
        if rating and result.value is not None:
            text = rating.shown(result.value)
        return Answer(**vars(part), result=result, text=text)

    def _stretches(self, part: Part) -> Iterator[Answer]:
        own, stretch = self._labelled[part.path, part.channel], None
        spans = np.array([(p.start_s or 0, p.end_s or np.inf) for p in own]).reshape(-1, 2)
        for stretch in self._recognizer.timeline(
            part.path, gender=self._gender, same_speaker=self._same_speaker, channel=part.channel
        ):
            start_s, end_s = round(stretch.start_s, 3), round(stretch.end_s, 3)
            labelled = bool(np.diff(spans.clip(start_s, end_s)).sum() >= (end_s - start_s) / 2)
            found = dataclasses.replace(part, start_s=start_s, end_s=end_s, labelled=labelled)
            yield self._answer(found, stretch)
        if stretch is None:
            yield self._answer(part, Result({}))

    def _unranked(self) -> Iterator[Answer]:
        if self._timeline:
            for part in self.parts:
                with self._trying(part):
                    yield from self._stretches(part)
            return
        results = predict_parts(self._recognizer, self.parts, self._gender)
        for part, result in zip(self.parts, results, strict=True):
            with self._trying(part):
                if isinstance(result, TooLongError) and self.listed and part.whole:
                    yield from self._stretches(part)  # An interview that nobody has annotated yet.
                elif isinstance(result, IntonaError):
                    raise result
                else:
                    yield self._answer(part, result)

    def _ranked(self, answers: list[Answer]) -> list[Answer]:
        spoken = [i for i, answer in enumerate(answers) if answer.result.speech]
        done, free = ([i for i in spoken if answers[i].labelled == is_] for is_ in (True, False))
        if not free:
            fix = (
                "" if self._timeline else " To rank the speech between the labels, add --timeline."
            )
            log.warning(f"Nothing is ranked: no unlabelled speech was found.{fix}")
            return answers
        if len(free) > MOST_ROWS:
            log.info(f"Ranking {MOST_ROWS} of {len(free)} unlabelled segments, evenly spread.")
        done, free = (
            [rows[i] for i in np.linspace(0, len(rows) - 1, min(len(rows), MOST_ROWS), dtype=int)]
            for rows in (done, free)
        )
        rows, rating = done + free, self._recognizer.card.rating
        results = [answers[i].result for i in rows]
        shares = [
            levels(r.value or 0, rating) if rating else list(r.probabilities.values())
            for r in results
        ]
        embeddings = np.array([result.embedding for result in results], np.float32)
        with one_thread():
            order = most_useful(embeddings, np.array(shares), self._rank, len(done))
        for rank, row in enumerate(order, 1):
            answers[rows[row]] = dataclasses.replace(answers[rows[row]], rank=rank)
        return answers

    def answers(self) -> Iterator[Answer]:
        """In order. They come as they are made, unless they are ranked."""
        return iter(self._ranked(list(self._unranked()))) if self._rank else self._unranked()


def predict(
    recognizer: Recognizer,
    paths: Paths,
    *,
    timeline: bool = False,
    rank: int = 0,
    gender: str = "",
    same_speaker: bool = False,
    failed: Failed = raising,
) -> list[Answer]:
    """`intona predict`: an answer for each recording or segment, or each stretch of speech.

    `failed` is given the error of each that cannot be used. By default it raises it.
    """
    given = [Path(p) for p in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
    return list(Job(recognizer, given, timeline, rank, gender, same_speaker, failed).answers())
