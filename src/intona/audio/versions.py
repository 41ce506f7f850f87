"""What training takes features from: a labelled clip's speech, as it is and altered."""

from collections.abc import Iterable

from intona.audio.altered import altered
from intona.audio.level import prepare
from intona.audio.passages import utterance_of
from intona.config.schema import AudioConfig
from intona.runtime.arrays import Floats


def versions(
    samples: Floats, audio_digest: str, copies: Iterable[str], settings: AudioConfig
) -> tuple[dict[str, Floats], bool]:
    """Each copy, where "" is none, and whether the clip is used whole for lack of speech."""
    found = utterance_of(samples, settings)
    speech = samples if found is None else found
    made = {copy: altered(speech, copy, audio_digest) if copy else speech for copy in set(copies)}
    return {copy: prepare(audio, settings) for copy, audio in made.items()}, found is None
