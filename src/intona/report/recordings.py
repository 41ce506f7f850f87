"""The sections that go back to the recordings: mistakes to listen to, F0, level and counts."""

import base64
import io
import itertools
import zlib
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from intona.audio.loading import load_audio
from intona.corpus.manifest import Manifest, Utterance
from intona.features.grid import FrameSettings, Grid
from intona.features.pitch import track
from intona.report.charts import box_chart
from intona.report.page import Block, Clip, Folded
from intona.report.subject import Subject, counted
from intona.report.svg import round_ticks
from intona.report.tabular import Value
from intona.runtime.arrays import RATE_HZ, Floats, Ints
from intona.runtime.errors import IntonaError, log
from intona.training.predictions import Predictions

MISTAKES = 8
CLIP_S = 8.0
F0_CLIPS = 140
F0_CLIP_S = 3.0


def _excerpt(manifest: Manifest, utterance: Utterance, longest_s: float) -> Floats | None:
    """The middle of an utterance, or None if its file has gone or changed since it was scored."""
    start_s, end_s = utterance.start_s, utterance.end_s
    if utterance.duration_s > longest_s:
        start_s = (start_s or 0.0) + (utterance.duration_s - longest_s) / 2
        end_s = start_s + longest_s
    try:
        samples = load_audio(manifest.file(utterance), start_s, end_s, utterance.channel)
    except IntonaError, OSError, KeyError:  # KeyError: the corpus has no root on this machine.
        return None
    return samples if len(samples) else None


def _mp3_base64(samples: Floats) -> str:
    """MP3, because every browser plays it and its bytes are the same on every run."""
    import soundfile

    stream = io.BytesIO()
    audible = samples * (0.8 / max(float(np.abs(samples).max()), 1e-4))
    soundfile.write(
        stream, audible, RATE_HZ, format="MP3", bitrate_mode="CONSTANT", compression_level=0.8
    )
    return base64.b64encode(stream.getvalue()).decode()


def _worst(subject: Subject, run: Predictions) -> tuple[int, list[tuple[int, Value, Value, float]]]:
    """The number of mistakes, and of the worst the row, both answers and how bad it is."""
    actual, predicted = subject.evaluation.actual[run.rows], subject.evaluation.predicted(run)
    sizes = np.abs(predicted - actual) if subject.numeric else run.probabilities.max(1)
    wrong = np.flatnonzero(predicted != actual)
    named: Callable[[Any], Value] = float if subject.numeric else subject.labels.__getitem__
    worst = wrong[np.argsort(-sizes[wrong], kind="stable")[:MISTAKES]]
    return len(wrong), [
        (run.rows[i], named(actual[i]), named(predicted[i]), float(sizes[i])) for i in worst
    ]


def mistakes(subject: Subject) -> list[Block]:
    evaluation, manifest = subject.evaluation, subject.evaluation.manifest
    run = evaluation.runs_of(subject.best)[0]
    count, worst = _worst(subject, run)
    if not count:
        return [f"{subject.best} made no mistake."]
    title, fact, measure = (
        "Labelled {}, predicted {}",
        "the model's confidence: {:.1%}",
        "Probability",
    )
    kind, which = "most confident mistakes", f"most confident of the {counted(count, 'mistake')}"
    if subject.numeric:
        title, fact, measure = "Rated {:.3g}, predicted {:.3g}", "off by {:.3g}", "Error"
        kind = which = "largest errors"
    clips: list[Block] = []
    rows: list[list[Value]] = []
    for row, given, said, size in worst:
        u = manifest.utterances[row]
        samples = _excerpt(manifest, u, CLIP_S)
        place = f"{u.path} from {u.start_s:g} s" if u.start_s is not None else u.path
        facts = [
            fact.format(size),
            place,
            u.speaker and f"speaker {u.speaker}",
            *evaluation.marks,
            "the audio could not be read" if samples is None else "",
        ]
        audio = "" if samples is None else _mp3_base64(samples)
        clips.append(Clip(title.format(given, said), " · ".join(filter(None, facts)), audio))
        rows.append([place, u.speaker, given, said, size])
    header = ["Path", "Speaker", "Actual", "Predicted", measure]
    caption = f"{subject.best}: the {kind}"
    return [
        f"The {which} of {subject.best} with seed {run.seed}. Listen for wrong labels. "
        f"Clips play at one volume, and are cut to their middle {CLIP_S:g} s.",
        *clips,
        Folded("Table", [subject.table("mistakes", caption, header, rows)]),
    ]


def _spread_over_speakers(utterances: Sequence[Utterance], count: int) -> list[Utterance]:
    """One utterance of each speaker, then a second, and so on.

    Every emotion takes the speakers in the same order, so that voices do not pass for emotions.
    """
    turns: Counter[tuple[str, str]] = Counter()
    ranked = []
    for i in np.random.default_rng(0).permutation(len(utterances)).tolist():
        speaker = utterances[i].corpus, utterances[i].speaker
        ranked.append((turns[speaker], zlib.crc32(speaker[1].encode()), i))
        turns[speaker] += 1
    return [utterances[i] for *_, i in sorted(ranked)[:count]]


def _median_f0_hz(samples: Floats, settings: FrameSettings) -> float | None:
    contour, _ = track(samples, Grid.of(samples, settings), settings)
    return float(np.median(contour[contour > 0])) if contour.any() else None


def _by_answer(manifest: Manifest) -> dict[str, list[Utterance]]:
    """The utterances of each emotion, or of each range of the rating from its lower end."""
    if manifest.numeric:
        ratings = manifest.ratings()
        ticks = round_ticks(float(ratings.min()), float(ratings.max()))
        names = [f"{low:g} to {high:g}" for low, high in itertools.pairwise(ticks)]
        numbers: Ints = np.searchsorted(ticks[1:-1], ratings, "right")
    else:
        names, numbers = list(manifest.labels), manifest.label_numbers()
    return {
        names[number]: [manifest.utterances[row] for row in np.flatnonzero(numbers == number)]
        for number in np.unique(numbers)
    }


def acoustics(subject: Subject) -> list[Block]:
    manifest, settings = subject.evaluation.manifest, subject.evaluation.config.frames
    groups, target = _by_answer(manifest), manifest.target
    largest = max(map(len, groups.values()))
    each, unreadable = max(1, min(largest, F0_CLIPS // len(groups))), 0
    pitches, levels = {}, {}
    rows: list[list[Value]] = []
    for label, members in groups.items():
        chosen = _spread_over_speakers(members, each)
        read = [s for u in chosen if (s := _excerpt(manifest, u, F0_CLIP_S)) is not None]
        unreadable += len(chosen) - len(read)
        found = [f0 for samples in read if (f0 := _median_f0_hz(samples, settings))]
        if found:
            pitches[label] = found
        levels[label] = [u.level_db for u in members]
        pitch = float(np.median(found)) if found else None
        rows.append([label, pitch, len(found), float(np.median(levels[label])), len(levels[label])])
    blocks: list[Block] = [
        f"F0 (pitch) is the median over the voiced frames in the middle {F0_CLIP_S:g} s of up to "
        f"{each} utterances per {'range' if manifest.numeric else target}, spread over the "
        "speakers. Level is the RMS of every utterance as recorded. A box spans the quartiles, and "
        "its line the 5th to 95th percentiles; the number is the median."
    ]
    if unreadable:
        lost = f"The audio of {counted(unreadable, 'sampled utterance')} could not be read."
        log.warning("Report on %s: %s", manifest.name, lost)
        blocks.append(lost)
    if pitches:
        blocks.append(box_chart(subject.heading("f0", f"F0 by {target}"), pitches, "Hz"))
    header = [target.capitalize(), "F0 (Hz)", "Utterances for F0", "Level (dBFS)", "Utterances"]
    return [
        *blocks,
        box_chart(
            subject.heading("level", f"Level by {target}"),
            levels,
            "dBFS; 0 is the loudest that a file can hold",
        ),
        Folded(
            "Table", [subject.table("acoustics", "Median F0 and level", header, rows, digits=1)]
        ),
    ]


def corpus(subject: Subject, warnings: Sequence[str]) -> list[Block]:
    manifest = subject.evaluation.manifest
    groups = _by_answer(manifest) | {"(all)": list(manifest.utterances)}
    rows: list[list[Value]] = [
        [
            name,
            len(members),
            len({(u.corpus, u.speaker) for u in members if u.speaker}) or None,
            sum(u.duration_s for u in members) / 60,
            float(np.median([u.duration_s for u in members])),
        ]
        for name, members in groups.items()
    ]
    header = [
        manifest.target.capitalize(),
        "Utterances",
        "Speakers",
        "Minutes",
        "Median length (s)",
    ]
    caption = f"Utterances of {', '.join(sorted({u.corpus for u in manifest.utterances}))}"
    blocks: list[Block] = [subject.table("corpus", caption, header, rows, digits=1)]
    for name, caption, lines in (
        ("warnings", "Warnings and notes", list(dict.fromkeys([*warnings, *manifest.notes]))),
        ("skipped", "Left out", manifest.skipped),
    ):
        if lines:
            table = subject.table(name, caption, [caption], [[line] for line in lines])
            blocks.append(Folded(f"{caption}: {len(lines):,}", [table]))
    return blocks
