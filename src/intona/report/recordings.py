"""The sections that go back to the recordings: mistakes to listen to, F0, level and counts."""

import base64
import io
import zlib
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from intona.audio.loading import load_audio
from intona.corpus.manifest import Manifest, Utterance
from intona.features.grid import FrameSettings, Grid
from intona.features.pitch import track
from intona.report.charts import box_chart
from intona.report.page import Block, Clip, Folded
from intona.report.subject import Subject, counted
from intona.report.tabular import Value
from intona.runtime.arrays import RATE_HZ, Floats
from intona.runtime.errors import IntonaError, log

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
    except (IntonaError, OSError, KeyError):  # KeyError: the corpus has no root on this machine.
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


def mistakes(subject: Subject) -> list[Block]:
    evaluation, manifest = subject.evaluation, subject.evaluation.manifest
    run = evaluation.runs_of(subject.best)[0]
    predicted, confidence = run.predicted, run.probabilities.max(1)
    wrong = np.flatnonzero(predicted != evaluation.actual[run.rows])
    if not len(wrong):
        return [f"{subject.best} made no mistake."]
    clips: list[Block] = []
    rows: list[list[Value]] = []
    for i in wrong[np.argsort(-confidence[wrong], kind="stable")[:MISTAKES]]:
        u, said = manifest.utterances[run.rows[i]], subject.labels[predicted[i]]
        samples = _excerpt(manifest, u, CLIP_S)
        place = f"{u.path} from {u.start_s:g} s" if u.start_s is not None else u.path
        facts = [
            f"p = {confidence[i]:.2f}",
            place,
            u.speaker and f"speaker {u.speaker}",
            *evaluation.marks,
            "the audio could not be read" if samples is None else "",
        ]
        audio = "" if samples is None else _mp3_base64(samples)
        clips.append(Clip(f"{u.emotion}, taken for {said}", " · ".join(filter(None, facts)), audio))
        rows.append([place, u.speaker, u.emotion, said, float(confidence[i])])
    header = ["Path", "Speaker", "Actual", "Predicted", "Probability"]
    caption = f"{subject.best}: the most confident mistakes"
    return [
        f"The most confident of the {counted(len(wrong), 'mistake')} of {subject.best} with seed "
        f"{run.seed}. Listen for wrong labels. Clips are levelled, and cut to their middle "
        f"{CLIP_S:g} s.",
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


def acoustics(subject: Subject) -> list[Block]:
    manifest, settings = subject.evaluation.manifest, subject.evaluation.config.frames
    by_emotion = defaultdict(list)
    for utterance in manifest.utterances:
        by_emotion[utterance.emotion].append(utterance)
    each, unreadable = max(1, F0_CLIPS // len(by_emotion)), 0
    pitches, levels = {}, {}
    rows: list[list[Value]] = []
    for label in subject.labels:
        chosen = _spread_over_speakers(by_emotion[label], each)
        read = [s for u in chosen if (s := _excerpt(manifest, u, F0_CLIP_S)) is not None]
        unreadable += len(chosen) - len(read)
        found = [f0 for samples in read if (f0 := _median_f0_hz(samples, settings))]
        if found:
            pitches[label] = found
        levels[label] = [u.level_db for u in by_emotion[label]]
        pitch = float(np.median(found)) if found else None
        rows.append([label, pitch, len(found), float(np.median(levels[label])), len(levels[label])])
    blocks: list[Block] = [
        f"F0 is the median over the voiced frames in the middle {F0_CLIP_S:g} s of up to {each} "
        "utterances per emotion, spread over the speakers. Level is the RMS of every utterance as "
        "recorded. The boxes show the median, the quartiles and the 5th and 95th percentiles."
    ]
    if unreadable:
        lost = f"The audio of {counted(unreadable, 'sampled utterance')} could not be read."
        log.warning("Report on %s: %s", manifest.name, lost)
        blocks.append(lost)
    if pitches:
        blocks.append(box_chart(subject.heading("f0", "F0 by emotion"), pitches, "Hz"))
    header = ["Emotion", "F0 (Hz)", "Utterances for F0", "Level (dBFS)", "Utterances"]
    return [
        *blocks,
        box_chart(subject.heading("level", "Level by emotion"), levels, "dBFS"),
        Folded(
            "Table", [subject.table("acoustics", "Median F0 and level", header, rows, digits=1)]
        ),
    ]


def corpus(subject: Subject, warnings: Sequence[str]) -> list[Block]:
    manifest = subject.evaluation.manifest
    groups = defaultdict(list)
    for utterance in manifest.utterances:
        groups[utterance.emotion].append(utterance)
    rows: list[list[Value]] = [
        [
            name,
            len(members),
            len({(u.corpus, u.speaker) for u in members if u.speaker}) or None,
            sum(u.duration_s for u in members) / 60,
            float(np.median([u.duration_s for u in members])),
        ]
        for name, members in [*sorted(groups.items()), ("(all)", list(manifest.utterances))]
    ]
    header = ["Emotion", "Utterances", "Speakers", "Minutes", "Median length (s)"]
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
