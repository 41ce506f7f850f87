"""Many files or segments through one bundle, on as many cores as repay it."""

import dataclasses
import functools
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from intona.audio.channels import MIX
from intona.audio.loading import load_audio
from intona.inference.inputs import Audio
from intona.inference.outcomes import Result
from intona.inference.recognizer import Recognizer
from intona.inference.segments import Part
from intona.runtime.arrays import RATE_HZ, Floats
from intona.runtime.devices import resolve_device
from intona.runtime.errors import IntonaError
from intona.runtime.workers import map_items
from intona.settings import load_config

_WORKERS_REPAY_FROM_S = 5.0  # Each of them opens the bundle, and perhaps imports torch.
_Key = tuple[str, bool]  # The bundle's key, and whether results carry embeddings.
_OPENED: dict[_Key, Recognizer] = {}  # So that a process opens a bundle once.


def _samples(part: Part, channel: str) -> Floats:
    return load_audio(part.path, part.start_s, part.end_s, part.channel or channel)


def _attempt(
    folder: Path, key: _Key, machine: dict[str, Any], gender: str, channel: str, part: Part
) -> Result | IntonaError:
    if key not in _OPENED:
        if (recognizer := Recognizer(folder, load_config(machine))).key != key[0]:
            raise IntonaError(f"The bundle {folder} was replaced while in use. Predict again.")
        _OPENED[key], recognizer.embeds = recognizer, key[1]
    try:
        if part.whole:  # By its path, under which a table may have its features.
            return _OPENED[key].predict(part.path, gender=gender, channel=part.channel or channel)
        return _OPENED[key].predict(_samples(part, channel), RATE_HZ, gender=gender, channel=MIX)
    except IntonaError as error:
        return error


def _as_one_speaker(
    recognizer: Recognizer, parts: Sequence[Part], gender: str
) -> list[Result | IntonaError]:
    clips: list[Audio] = []
    errors: dict[Part, IntonaError] = {}
    plain = all(part.whole and not part.channel for part in parts)
    for part in parts:  # One bad file must not stop the batch.
        try:
            samples = _samples(part, recognizer.channel)
            clips.append(part.path if plain else samples)
        except IntonaError as error:
            errors[part] = error
    channel = None if plain else MIX
    results = iter(recognizer.predict_speaker(clips, RATE_HZ, gender=gender, channel=channel))
    return [errors.get(part) or next(results) for part in parts]


def _results(
    recognizer: Recognizer, parts: Sequence[Part], gender: str
) -> Iterable[Result | IntonaError]:
    if recognizer.speaker_adapted:
        return _as_one_speaker(recognizer, parts, gender)
    key, config = (recognizer.key, recognizer.embeds), recognizer.config
    _OPENED[key] = recognizer
    attempt = functools.partial(
        _attempt, recognizer.folder, key, config.tree(), gender, recognizer.channel
    )
    # An encoder already keeps every core busy, and workers would crowd one GPU's memory.
    on_gpu = "torch" in sys.modules and resolve_device(config.model.device) == "cuda"
    if recognizer.encoders or on_gpu:
        return map(attempt, parts)
    run = dataclasses.replace(config.run, cluster=None)
    return map_items(attempt, parts, run, _WORKERS_REPAY_FROM_S)


def predict_parts(
    recognizer: Recognizer, parts: Sequence[Part], gender: str
) -> Iterator[Result | IntonaError]:
    """Each part's result, or why it has none, in order and as they come.

    A recording's segments are read together and by time, so that it is read in one pass.
    """
    firsts: dict[Path, int] = {}
    places = [(firsts.setdefault(p.path, i), p.start_s or 0) for i, p in enumerate(parts)]
    order = sorted(range(len(parts)), key=places.__getitem__)
    coming = zip(order, _results(recognizer, [parts[i] for i in order], gender), strict=True)
    early: dict[int, Result | IntonaError] = {}
    for wanted in range(len(parts)):
        while wanted not in early:
            early.update([next(coming)])
        yield early.pop(wanted)
    next(coming, None)  # Lets the workers finish.
