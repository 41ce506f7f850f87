"""A bundle, loaded: audio goes through training's own steps, and answers come out."""

import functools
import hashlib
import itertools
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from intona.audio import rises
from intona.audio.live import ByEnergy, ByPauses, Cutter, Speech
from intona.audio.passages import passages, utterance_of
from intona.config.schema import Config
from intona.evaluation.marks import marked
from intona.features.adaptation import LEAST_CLIPS, speaker_scale
from intona.inference.bundle import bundle_key, read_bundle
from intona.inference.inputs import Audio, Channel, blocks_of, chosen_channel, opening, samples_of
from intona.inference.judge import Features, Judge, Scales
from intona.inference.outcomes import Result, Segment, summary
from intona.inference.stream import Stream
from intona.inference.stretches import Divider, Verdict
from intona.models.familiarity import MOST_FAMILIAR
from intona.runtime.arrays import RATE_HZ, Floats
from intona.runtime.bundle_files import located
from intona.runtime.errors import IntonaError
from intona.settings import load_config

_LONGEST_STRETCH_S = 30  # Of a timeline, whatever the training clips' length.
Known = dict[bytes, Features]  # Features that are already extracted, by the `_key` of their speech.


def _key(speech: Floats) -> bytes:
    return hashlib.sha1(speech.tobytes(), usedforsecurity=False).digest()


class Recognizer:
    """A trained model.

    `gender` is read only by a bundle trained with praat.gender_ceilings. `channel` says which
    voice is meant where channels differ; the default is ingest.channel of `machine`.
    """

    def __init__(self, folder: Path, machine: Config | None = None) -> None:
        bundle = read_bundle(folder)
        self.folder, self.key = folder, bundle_key(folder)
        about, self.config = bundle.about, machine or load_config()
        self.model, self.target, self.card = about.model, about.target, about.card
        self.labels = () if about.card.rating else about.labels  # The emotions.
        self.channel = chosen_channel(self.config.ingest.channel)
        self.columns = ["predicted", *(f"p_{label}" for label in self.labels), "familiar"]
        self.speaker_adapted, self.encoders = about.adapt.speaker, set(about.encoders)
        self._audio, self._judge = about.audio, Judge(folder, bundle, self.config)
        self.needs_gender = any(spec.needs_gender for spec in self._judge.sets.values())
        self.embeds = False  # Whether results carry an `embedding`, which may be large.
        self.check_audio_alone = self._judge.check_audio_alone
        self._by_energy = about.audio.detector == "energy"
        # Whether `predict` judges a file as one utterance, and not stretch by stretch.
        self.judges_whole = self._by_energy or bool(self._judge.tables)
        self._divider = Divider.of(about.card)
        self._longest_s = min(self._divider.longest_s, _LONGEST_STRETCH_S)

    def __repr__(self) -> str:
        answers = ", ".join(self.labels) or self.target
        return f"<Recognizer {marked(self.model, self.card.all_marks)}: {answers}>"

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

    def _result(self, verdict: Verdict) -> Result:
        familiar = None if verdict.novelty is None else verdict.novelty <= MOST_FAMILIAR
        answers, rated = verdict.probabilities.tolist(), bool(self.card.rating)
        return Result(
            {} if rated else dict(zip(self.labels, answers, strict=True)),
            familiar=familiar,
            value=answers[0] if rated else None,
            embedding=verdict.embedding,
        )

    def _verdict(self, speech: Floats, gender: str, scales: Scales, known: Known) -> Verdict:
        """It adds the speech's features to `known`."""
        if (key := _key(speech)) not in known:
            known[key] = self._judge.features(speech, gender)
        return self._judge.verdict(known[key], scales, self.embeds)

    def _segment(self, start_s: float, end_s: float, verdict: Verdict) -> Segment:
        return Segment(**vars(self._result(verdict)), start_s=start_s, end_s=end_s)

    def _judged(self, stretch: Speech, gender: str, scales: Scales, known: Known) -> Segment:
        start_s, end_s, speech = stretch
        return self._segment(start_s, end_s, self._verdict(speech, gender, scales, known))

    def _cutter(self) -> Cutter:
        if self._by_energy:
            return Cutter(ByEnergy())
        return Cutter(ByPauses(self._divider.shortest_s, self._longest_s, self._audio.trim_silence))

    def sentences(
        self, samples: Floats, gender: str, scales: Scales, known: Known
    ) -> Iterator[Segment]:
        """What `predict` averages: a clip's stretches, divided with all of it in view."""
        judge = functools.partial(self._verdict, gender=gender, scales=scales, known=known)
        for passage in passages([samples]):
            for spoken in self._divider.spoken(passage, self._audio.trim_silence, judge):
                yield self._segment(*spoken)

    def _whole(self, samples: Floats, gender: str, origin: Audio) -> Known:
        """Of a clip as one utterance, as in training. Empty without speech."""
        speech = utterance_of(samples, self._audio)
        if speech is None or (self._by_energy and not rises.has_speech(samples)):
            return {}
        return {_key(speech): self._judge.features(speech, gender, origin)}

    def _answer(
        self, samples: Floats, gender: str, scales: Scales, origin: Audio, known: Known
    ) -> Result:
        if not self.judges_whole:
            return summary(list(self.sentences(samples, gender, scales, known)))
        features = next(iter((known or self._whole(samples, gender, origin)).values()), None)
        if not features:
            return Result({})
        return self._result(self._judge.verdict(features, scales, self.embeds))

    def predict(
        self,
        audio: Audio,
        rate_hz: float | None = None,
        *,
        gender: str = "",
        channel: Channel = None,
    ) -> Result:
        """One recording: a path, or an array [samples] or [samples, channels] with its rate."""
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
        if not self.speaker_adapted:
            return [self._answer(samples, gender, {}, clip, {}) for samples, clip in decoded]
        held = [(samples, clip, self._whole(samples, gender, clip)) for samples, clip in decoded]
        each = [features for *_, known in held for features in known.values()]
        scales = {n: speaker_scale((f[n] for f in each), "this batch") for n in self._judge.sets}
        return [self._answer(samples, gender, scales, clip, known) for samples, clip, known in held]

    def timeline(
        self,
        audio: Audio,
        rate_hz: float | None = None,
        *,
        gender: str = "",
        same_speaker: bool = False,
        channel: Channel = None,
        known: Known | None = None,
    ) -> Iterator[Segment]:
        """Each stretch of speech in a recording of any length, as it is read.

        With `same_speaker`, a speaker-adapted bundle normalises by the whole recording.
        `known` collects the stretches' features, so that `sentences` need not extract them again.
        """
        self.check_gender(gender)
        if not same_speaker:
            self.check_single()
        chosen = chosen_channel(channel) or self.channel
        scales: Scales = {}
        for name in self._judge.sets if self.speaker_adapted else ():
            # A pass of its own, since keeping the features would grow with the recording.
            parts = self._cutter().cut(blocks_of(audio, rate_hz, chosen))
            features = (self._judge.extract(name, speech, gender) for *_, speech in parts)
            scales[name] = speaker_scale(features, "this recording")
        blocks = blocks_of(audio, rate_hz, chosen)
        first, whole = opening(blocks, round(self._longest_s * RATE_HZ))
        cut = self._cutter().cut(itertools.chain([first], blocks))
        if not whole or self._by_energy or self.card.rating:
            yield from (
                self._judged(s, gender, scales, {} if known is None else known) for s in cut
            )
            return
        # It may be one sentence, whose pieces must not show an emotion that the file lacks.
        known = {} if known is None else known
        pieces = [self._judged(stretch, gender, scales, known) for stretch in cut]
        sentences = list(self.sentences(first, gender, scales, known))
        agree = {s.predicted for s in pieces} == {s.predicted for s in sentences}
        yield from pieces if agree else sentences

    def stream(
        self, rate_hz: float | None = None, *, gender: str = "", channel: Channel = None
    ) -> Stream:
        """The `timeline` of live audio: `feed` it blocks, then `finish` it."""
        if self.speaker_adapted:
            raise IntonaError(
                "This bundle is speaker-adapted: it needs all of a recording before its first "
                "answer, so it cannot follow a stream. Save the audio and predict the file with "
                "--timeline --same-speaker, or train without adapt.speaker."
            )
        self.check_audio_alone()
        self.check_gender(gender)
        # Libraries and encoders load on first use, which would delay the first stretch.
        noise = np.random.default_rng(0).standard_normal(RATE_HZ, np.float32)
        list(self._cutter().cut([noise]))
        self._verdict(noise, gender, {}, {})
        return Stream(
            self._cutter(),
            lambda stretch: self._judged(stretch, gender, {}, {}),
            rate_hz,
            chosen_channel(channel) or self.channel,
        )


def load(bundle: str | os.PathLike[str], config: Config | None = None) -> Recognizer:
    """Open a bundle, or "general", the shipped model.

    `config` gives its plug-ins, the device, the channel and where files lie.
    """
    return Recognizer(located(Path(bundle)), config)
