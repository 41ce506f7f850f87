"""A bundle's feature sets and models, applied to one utterance."""

import os
import threading
from contextlib import nullcontext
from pathlib import Path

import numpy as np

from intona.audio.level import prepare
from intona.config.schema import Config
from intona.features.store import Clips
from intona.inference.bundle import Bundle
from intona.inference.inputs import Audio
from intona.inference.packing import unpack
from intona.inference.stretches import Verdict, levels
from intona.models.fitted import Prediction, Predictor
from intona.models.interface import Data, ModelSpec, with_members
from intona.runtime.arrays import Floats
from intona.runtime.bundle_files import ABOUT, WEIGHTS, damaged
from intona.runtime.errors import IntonaError
from intona.runtime.workers import one_thread

# Thread limits belong to the whole process, so callers in several threads take turns.
_TURN = threading.Lock()

Features = dict[str, Floats]  # Of one utterance, by stored feature set.
Scales = dict[str, tuple[Floats, Floats]]  # One speaker's mean and deviation of each set.


def embedding(features: Features) -> Floats:
    """One row for an utterance: each column's mean over the frames, and its deviation."""
    return np.concatenate([part for f in features.values() for part in (f.mean(0), f.std(0))])


class Judge:
    def __init__(self, folder: Path, bundle: Bundle, machine: Config) -> None:
        self._about, self._models = (
            bundle.about,
            with_members([unpack(folder, bundle.about, machine)]),
        )
        self.sets = {r.spec.name: r.spec for model in self._models for r in model.requests}
        self.tables = [name for name, spec in self.sets.items() if spec.part.precomputed]
        self._mismatch = damaged(
            folder, f"{WEIGHTS} does not fit {ABOUT} and this release's features"
        )
        try:
            self._predictors = [Predictor(m, bundle.states[m.name]) for m in self._models]
            known = bundle.states[bundle.about.model]["known"]
        except KeyError, RuntimeError, ValueError:
            raise self._mismatch from None
        if len(known) != len(set(bundle.about.labels)):
            raise self._mismatch

    def check_audio_alone(self) -> None:
        """Refuse a bundle that looks its features up by a file's name."""
        for name in self.tables:
            raise IntonaError(
                f"This bundle reads {name} from a table, so it predicts only whole files that "
                f"are listed there. Use `intona predict` with -S precomputed.{name}=TABLE."
            )

    def extract(
        self, name: str, speech: Floats, gender: str, origin: Audio | None = None
    ) -> Floats:
        spec = self.sets[name]
        if spec.part.precomputed and isinstance(origin, str | os.PathLike):
            return spec.extract((Path(origin), None, None))
        if spec.part.precomputed:
            self.check_audio_alone()
        # An encoder is worth every core. The rest is faster, and exact, on one.
        with _TURN, nullcontext() if name in self._about.encoders else one_thread():
            return spec.extract(prepare(speech, self._about.audio), gender)

    def features(self, speech: Floats, gender: str, origin: Audio | None = None) -> Features:
        return {name: self.extract(name, speech, gender, origin) for name in self.sets}

    def _data(self, model: ModelSpec, features: Features, earlier: dict[str, Prediction]) -> Data:
        if model.members:
            return Data(members=np.stack([earlier[m.name].probabilities for m in model.members], 1))
        request = model.requests[0]
        clips = Clips.of([features[request.spec.name]], request.spec.columns)
        return Data({"": clips.first_columns(request.width)})

    def verdict(self, features: Features, scales: Scales, embeds: bool = False) -> Verdict:
        features = features | {n: (features[n] - mean) / std for n, (mean, std) in scales.items()}
        each: dict[str, Prediction] = {}
        with _TURN, one_thread():
            try:
                for model, predictor in zip(self._models, self._predictors, strict=True):
                    each[model.name] = predictor(self._data(model, features, each))
            except (KeyError, IndexError, ValueError) as error:
                raise self._mismatch from error
        # A combining model has its members' mean.
        readers = [each[model.name] for model in self._models if not model.members]
        novelties = [p.novelty[0] for p in readers if p.novelty is not None]
        novelty = float(np.mean(novelties)) if novelties else None
        (probabilities,) = each[self._about.model].probabilities
        row = embedding(features) if embeds else None
        if rating := self._about.card.rating:
            return Verdict(probabilities, novelty, levels(probabilities[0], rating), row)
        undoubted = probabilities ** np.mean([p.doubt[0] for p in readers])
        return Verdict(probabilities, novelty, undoubted / undoubted.sum(), row)
