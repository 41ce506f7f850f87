"""A bundle, loaded: audio goes through training's own steps, and emotions come out."""

import os
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from intona.audio.level import prepare
from intona.audio.rises import has_speech, utterances
from intona.config.schema import Config
from intona.features.adaptation import LEAST_CLIPS, speaker_scale
from intona.features.store import Clips
from intona.inference.bundle import ABOUT, WEIGHTS, bundle_key, damaged, read_bundle
from intona.inference.inputs import Audio, Channel, blocks_of, chosen_channel, samples_of
from intona.inference.packing import unpack
from intona.models.fitted import Predictor
from intona.models.interface import Data, ModelSpec, with_members
from intona.runtime.arrays import Floats
from intona.runtime.errors import IntonaError
from intona.runtime.workers import one_thread
from intona.settings import load_config

NO_SPEECH = "no_speech"
# Thread limits belong to the whole process, so callers in several threads take turns.
_TURN = threading.Lock()

Features = dict[str, Floats]  # Of one utterance, by stored feature set.
_Scales = dict[str, tuple[Floats, Floats]]


@dataclass(frozen=True)
class Result:
    probabilities: dict[str, float]  # By emotion; empty without speech.
    # Whether the speech is like the training data. None without speech, and for a format 1 bundle.
    familiar: bool | None = field(default=None, kw_only=True)

    @property
    def speech(self) -> bool:
        return bool(self.probabilities)

    @property
    def predicted(self) -> str:
        """The most probable emotion, or NO_SPEECH."""
        return max(self.probabilities, key=self.probabilities.__getitem__, default=NO_SPEECH)

    def cells(self, labels: Sequence[str]) -> list[str | float | None]:
        """A table's row under `Recognizer.columns`."""
        return [self.predicted, *map(self.probabilities.get, labels)]


@dataclass(frozen=True)
class Segment(Result):
    start_s: float
    end_s: float


class Recognizer:
    """A trained model.

    `gender` is read only by a bundle trained with praat.gender_ceilings. `channel` says which
    voice is meant where channels differ; the default is ingest.channel of `machine`.
    """

    def __init__(self, folder: Path, machine: Config | None = None) -> None:
        bundle = read_bundle(folder)
        self.folder, self.key = folder, bundle_key(folder)
        about, self.config = bundle.about, machine or load_config()
        self.model, self.labels, self.card = about.model, about.labels, about.card
        self.channel = chosen_channel(self.config.ingest.channel)
        self.columns = ["predicted", *(f"p_{label}" for label in self.labels)]
        self.speaker_adapted, self.encoders = about.adapt.speaker, set(about.encoders)
        self._audio, self._models = about.audio, with_members([unpack(folder, about, self.config)])
        self._sets = {r.spec.name: r.spec for model in self._models for r in model.requests}
        self.needs_gender = any(spec.needs_gender for spec in self._sets.values())
        try:
            self._predictors = [Predictor(m, bundle.states[m.name]) for m in self._models]
            fitting = len(bundle.states[self.model]["known"]) == len(set(self.labels))
        except (KeyError, RuntimeError, ValueError):
            fitting = False
        self._mismatch = damaged(
            folder, f"{WEIGHTS} does not fit {ABOUT} and this release's features"
        )
        if not fitting:
            raise self._mismatch

    def check_gender(self, gender: str) -> None:
        if self.needs_gender and gender not in ("female", "male"):
            raise IntonaError(
                "This bundle was trained with praat.gender_ceilings, so it needs the speaker's "
                "gender, female or male: give --gender, or gender= in Python."
            )

    def check_single(self) -> None:
        """Refuse a bundle that cannot judge a clip on its own."""
        if self.speaker_adapted:
            raise IntonaError(
                f"This bundle is speaker-adapted: it compares each clip with the speaker's "
                f"others, and cannot judge one alone. Give {LEAST_CLIPS} or more clips of one "
                "speaker, in several emotions, to `intona predict --same-speaker` or to "
                "predict_speaker(). Or train without adapt.speaker."
            )

    def check_audio_alone(self) -> None:
        """Refuse a bundle that looks its features up by a file's name."""
        for spec in (spec for spec in self._sets.values() if spec.part.precomputed):
            raise IntonaError(
                f"This bundle reads {spec.name} from a table, so it predicts only whole files that "
                f"are listed there. Use `intona predict` with -S precomputed.{spec.name}=TABLE."
            )

    def _extract(
        self, name: str, samples: Floats, gender: str, origin: Audio | None = None
    ) -> Floats:
        spec = self._sets[name]
        if spec.part.precomputed and isinstance(origin, str | os.PathLike):
            return spec.extract((Path(origin), None, None))
        if spec.part.precomputed:
            self.check_audio_alone()
        # An encoder is worth every core. The rest is faster, and exact, on one.
        with _TURN, nullcontext() if name in self.encoders else one_thread():
            return spec.extract(prepare(samples, self._audio), gender)

    def _features(self, samples: Floats, gender: str, origin: Audio | None = None) -> Features:
        return {name: self._extract(name, samples, gender, origin) for name in self._sets}

    def _data(self, model: ModelSpec, features: Features, earlier: dict[str, Floats]) -> Data:
        if model.members:
            return Data(members=np.stack([earlier[member.name] for member in model.members], 1))
        request = model.requests[0]
        clips = Clips.of([features[request.spec.name]], request.spec.columns)
        return Data({"": clips.first_columns(request.width)})

    def _probabilities(self, features: Features, scales: _Scales) -> dict[str, float]:
        features = features | {n: (features[n] - mean) / std for n, (mean, std) in scales.items()}
        each: dict[str, Floats] = {}
        with _TURN, one_thread():
            try:
                for model, predictor in zip(self._models, self._predictors, strict=True):
                    each[model.name] = predictor(self._data(model, features, each)).probabilities
            except (KeyError, IndexError, ValueError) as error:
                raise self._mismatch from error
        return dict(zip(self.labels, each[self.model][0].tolist(), strict=True))

    def predict(
        self,
        audio: Audio,
        rate_hz: float | None = None,
        *,
        gender: str = "",
        channel: Channel = None,
    ) -> Result:
        """One utterance: a path, or an array [samples] or [samples, channels] with its rate."""
        self.check_single()
        return self.predict_speaker([audio], rate_hz, gender=gender, channel=channel)[0]

    def predict_speaker(
        self,
        clips: Iterable[Audio],
        rate_hz: float | None = None,
        *,
        gender: str = "",
        channel: Channel = None,
    ) -> list[Result]:
        """Clips of one speaker. A speaker-adapted bundle normalises by those that hold speech."""
        self.check_gender(gender)
        if isinstance(clips, str | os.PathLike):
            raise IntonaError("predict_speaker takes a list of paths or arrays, not one path.")
        chosen = chosen_channel(channel) or self.channel
        decoded = ((samples_of(clip, rate_hz, chosen), clip) for clip in clips)
        each: Iterable[Features] = (
            self._features(s, gender, clip) if has_speech(s) else {} for s, clip in decoded
        )
        scales: _Scales = {}
        if self.speaker_adapted:
            each = list(each)
            scales = {n: speaker_scale((f[n] for f in each if f), "this batch") for n in self._sets}
        return [Result(self._probabilities(f, scales) if f else {}) for f in each]

    def timeline(
        self,
        audio: Audio,
        rate_hz: float | None = None,
        *,
        gender: str = "",
        same_speaker: bool = False,
        channel: Channel = None,
    ) -> Iterator[Segment]:
        """Each stretch of speech in a recording of any length, as it is read.

        With `same_speaker`, a speaker-adapted bundle normalises by the whole recording.
        """
        self.check_gender(gender)
        if not same_speaker:
            self.check_single()
        chosen = chosen_channel(channel) or self.channel
        scales: _Scales = {}
        for name in self._sets if self.speaker_adapted else ():
            # A pass of its own, since keeping the features would grow with the recording.
            parts = (samples for _, _, samples in utterances(blocks_of(audio, rate_hz, chosen)))
            features = (self._extract(name, samples, gender) for samples in parts)
            scales[name] = speaker_scale(features, "this recording")
        for start_s, end_s, samples in utterances(blocks_of(audio, rate_hz, chosen)):
            yield Segment(
                self._probabilities(self._features(samples, gender), scales), start_s, end_s
            )


def load(bundle: str | os.PathLike[str], config: Config | None = None) -> Recognizer:
    """Open a bundle. `config` gives its plug-ins, the device, the channel and where files lie."""
    return Recognizer(Path(bundle), config)
