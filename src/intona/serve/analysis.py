"""The answer to one upload."""

import base64
import io
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from intona.audio.channels import MIX
from intona.audio.loading import RATE_HZ, load_audio
from intona.features.grid import Grid
from intona.features.pitch import track
from intona.inference.card import Rating
from intona.inference.inputs import chosen_channel
from intona.inference.outcomes import Result, Segment, summary
from intona.inference.recognizer import Known, Recognizer
from intona.report.timeline import answers_figure, pitch_figure
from intona.runtime.arrays import Floats

_ONE_UTTERANCE_S = 10  # Up to this, a bundle with the energy detector judges a recording whole.

# Is told the seconds done, if they are news, and those in all. What it raises ends the analysis.
Progress = Callable[[float | None, float], None]


@dataclass(frozen=True)
class Options:
    gender: str = ""
    channel: str = ""
    figures: bool = False
    audio: bool = False


def _overall(
    recognizer: Recognizer, samples: Floats, segments: list[Segment], gender: str
) -> tuple[Result, bool]:
    """The recording's answer, and whether it is the mean of several stretches."""
    several = len(segments) > 1
    if recognizer.judges_whole and not (several and len(samples) > _ONE_UTTERANCE_S * RATE_HZ):
        return recognizer.predict(samples, RATE_HZ, gender=gender, channel=MIX), False
    return summary(segments, plain_mean=recognizer.judges_whole), several


def _fields(result: Result, rating: Rating | None) -> dict[str, Any]:
    fields = {
        "predicted": result.predicted,
        "probabilities": result.probabilities,
        "familiar": result.familiar,
    }
    if rating and result.value is not None:
        return fields | {"shown": f"{rating.name} {rating.shown(result.value)}"}
    return fields


def stretch_fields(stretch: Segment, rating: Rating | None) -> dict[str, Any]:
    return {"start": stretch.start_s, "end": stretch.end_s, **_fields(stretch, rating)}


def _playable(samples: Floats) -> str:
    """16-bit WAV, which every browser plays, in base64."""
    import soundfile

    wav = io.BytesIO()
    within_range = samples / max(1.0, float(np.abs(samples).max()))
    soundfile.write(wav, within_range, RATE_HZ, "PCM_16", format="WAV")
    return base64.b64encode(wav.getbuffer()).decode()


def analyse(
    recognizer: Recognizer, file: Path, options: Options, progress: Progress
) -> dict[str, Any]:
    samples = load_audio(file, channel=chosen_channel(options.channel) or recognizer.channel)
    duration_s = len(samples) / RATE_HZ
    progress(0, duration_s)
    known: Known = {}
    gender, segments, sentences = options.gender, [], []
    for segment in recognizer.timeline(samples, RATE_HZ, gender=gender, channel=MIX, known=known):
        segments.append(segment)
        progress(segment.end_s, duration_s)
    for sentence in (
        segments if recognizer.judges_whole else recognizer.sentences(samples, gender, {}, known)
    ):
        sentences.append(sentence)
        progress(None, duration_s)
    result, averaged = _overall(recognizer, samples, sentences, gender)
    progress(duration_s, duration_s)
    grid = Grid.of(samples, recognizer.config.frames)
    contour_hz, _ = track(samples, grid, recognizer.config.frames)
    rating = recognizer.card.rating
    answer = {
        **_fields(result, rating),
        "speech": result.speech,
        "averaged": averaged,
        "bundle": recognizer.key,
        "marks": recognizer.card.marks,
        "duration_s": duration_s,
        "timeline": [stretch_fields(segment, rating) for segment in segments],
        "pitch": {
            "times_s": grid.centres_s.round(4).tolist(),
            "f0_hz": [round(value, 1) or None for value in contour_hz.tolist()],
        },
    }
    if options.figures:
        answer["figures"] = {
            "timeline": answers_figure(segments, recognizer.card, duration_s=duration_s).svg,
            "pitch": pitch_figure(grid.centres_s, contour_hz, duration_s).svg,
        }
    if options.audio:
        answer["audio"] = _playable(samples)
    return answer
