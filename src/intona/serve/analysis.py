"""The answer to one upload."""

from pathlib import Path
from typing import Any

import numpy as np

from intona.audio.channels import MIX
from intona.audio.loading import RATE_HZ, load_audio
from intona.features.grid import Grid
from intona.features.pitch import f0_hz
from intona.inference.inputs import chosen_channel
from intona.inference.recognizer import Recognizer, Result, Segment
from intona.report.timeline import pitch_figure, timeline_figure

# Models learn from single sentences. Given several at once, they name emotions that none has.
_ONE_UTTERANCE_S = 10


def _mean(segments: list[Segment]) -> Result:
    rows = [list(segment.probabilities.values()) for segment in segments]
    mean = np.average(rows, 0, [segment.end_s - segment.start_s for segment in segments])
    return Result(dict(zip(segments[0].probabilities, mean.tolist(), strict=True)))


def analyse(
    recognizer: Recognizer, file: Path, gender: str, figures: bool, channel: str = ""
) -> dict[str, Any]:
    samples = load_audio(file, channel=chosen_channel(channel) or recognizer.channel)
    frames = recognizer.config.frames
    duration_s = len(samples) / RATE_HZ
    segments = list(recognizer.timeline(samples, RATE_HZ, gender=gender, channel=MIX))
    averaged = duration_s > _ONE_UTTERANCE_S and len(segments) > 1
    result = (
        _mean(segments)
        if averaged
        else recognizer.predict(samples, RATE_HZ, gender=gender, channel=MIX)
    )
    grid = Grid.of(samples, frames)
    contour_hz = f0_hz(samples, grid, frames)
    answer = {
        "predicted": result.predicted,
        "speech": result.speech,
        "probabilities": result.probabilities,
        "averaged": averaged,
        "marks": recognizer.card.marks,
        "duration_s": duration_s,
        "timeline": [
            {
                "start": s.start_s,
                "end": s.end_s,
                "predicted": s.predicted,
                "probabilities": s.probabilities,
            }
            for s in segments
        ],
        "pitch": {
            "times_s": grid.centres_s.round(4).tolist(),
            "f0_hz": [round(value, 1) or None for value in contour_hz.tolist()],
        },
    }
    if figures:
        spans = [(s.start_s, s.end_s, s.probabilities) for s in segments]
        answer["figures"] = {
            "timeline": timeline_figure(spans, recognizer.labels, duration_s=duration_s).svg,
            "pitch": pitch_figure(grid.centres_s, contour_hz, duration_s).svg,
        }
    return answer
