"""Published corpora: how their files are named, what shape they have, where to get them."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from intona.corpus.fields import Fields
from intona.corpus.manifest import Utterance

Naming = Callable[[PurePosixPath], Fields | None]  # None: the name does not fit.


@dataclass(frozen=True)
class Download:
    url: str
    checksum: str  # As "algorithm:hex digits".
    size_bytes: int


@dataclass(frozen=True)
class KnownCorpus:
    shape: dict[str, int]  # As published. The keys are those of `shape_notes`.
    naming: Naming | None = None
    download: Download | None = None
    tables: tuple[str, ...] = ()  # Globs of the publisher's own tables, which are not the user's.
    clip: Callable[[str], str] = str  # From a file's stem, what its copies in other formats share.


def _codes(pairs: str) -> dict[str, str]:
    return dict(pair.split("=") for pair in pairs.split())


def _named(name: str, regex: str, emotions: dict[str, str]) -> Fields | None:
    match = re.fullmatch(regex, name, re.IGNORECASE)
    if not match or (code := match["emotion"].lower()) not in emotions:
        return None
    return match.groupdict() | {"emotion": emotions[code]}


_EMODB = _codes("w=anger l=boredom e=disgust a=fear f=happiness t=sadness n=neutral")
_EMODB_MALE = ("03", "10", "11", "12", "15")
_RAVDESS = _codes(
    "01=neutral 02=calm 03=happiness 04=sadness 05=anger 06=fear 07=disgust 08=surprise"
)
_CREMAD = _codes("ang=anger dis=disgust fea=fear hap=happiness neu=neutral sad=sadness")
_SAVEE = _codes("a=anger d=disgust f=fear h=happiness n=neutral sa=sadness su=surprise")
_TESS = _codes(
    "angry=anger disgust=disgust fear=fear happy=happiness neutral=neutral ps=surprise sad=sadness"
)


def _emodb(path: PurePosixPath) -> Fields | None:
    fields = _named(path.stem, r"(?P<speaker>\d\d)(?P<text>[ab]\d\d)(?P<emotion>.)[a-z]", _EMODB)
    return fields and fields | {"gender": "male" if fields["speaker"] in _EMODB_MALE else "female"}


def _ravdess(path: PurePosixPath) -> Fields | None:
    # The second number is 01 for speech and 02 for song, which is not this corpus.
    regex = r"0[13]-01-(?P<emotion>\d\d)-0[12]-(?P<text>0[12])-0[12]-(?P<speaker>\d\d)"
    fields = _named(path.stem, regex, _RAVDESS)
    return fields and fields | {"gender": "male" if int(fields["speaker"]) % 2 else "female"}


def _cremad(path: PurePosixPath) -> Fields | None:
    regex = r"(?P<speaker>1\d{3})_(?P<text>[A-Z]{3})_(?P<emotion>[A-Z]{3})_(?:LO|MD|HI|XX?)"
    return _named(path.stem, regex, _CREMAD)


def _savee(path: PurePosixPath) -> Fields | None:
    # Both DC/a01.wav and the flattened DC_a01.wav are in circulation.
    regex = r"(?:.*/)?(?P<speaker>DC|JE|JK|KL)[/_](?P<emotion>[a-z]{1,2})\d\d"
    fields = _named(f"{path.parent}/{path.stem}", regex, _SAVEE)
    return fields and fields | {"gender": "male"}


def _tess(path: PurePosixPath) -> Fields | None:
    # A name that lacks the F of OAF or YAF is the same actress, and must not count as a third.
    fields = _named(path.stem, r"(?P<speaker>[OY]A)F?_(?P<text>[a-z]+)_(?P<emotion>[a-z]+)", _TESS)
    return fields and fields | {"speaker": fields["speaker"].upper() + "F", "gender": "female"}


KNOWN = {
    "emodb": KnownCorpus(
        {"utterances": 535, "speakers": 10, "sentences": 10, "emotions": 7},
        _emodb,
        Download(
            "https://zenodo.org/records/7447302/files/emodb.zip",
            "md5:9d21362dbc5676ef3ab4745d83ced0db",
            39_981_818,
        ),
        tables=("db.*.csv",),
    ),
    "ravdess": KnownCorpus(
        {"utterances": 1440, "speakers": 24, "sentences": 2, "emotions": 8},
        _ravdess,
        Download(
            "https://zenodo.org/records/1188976/files/Audio_Speech_Actors_01-24.zip",
            "md5:bc696df654c87fed845eb13823edef8a",
            208_468_073,
        ),
        clip=lambda stem: stem[3:],  # The first number tells video from audio.
    ),
    "cremad": KnownCorpus(
        {"utterances": 7442, "speakers": 91, "sentences": 12, "emotions": 6},
        _cremad,
        tables=("finished*.csv", "SentenceFilenames.csv", "VideoDemographics.csv"),
        clip=lambda stem: stem.rstrip("X"),  # One name ends in X for XX.
    ),
    "savee": KnownCorpus({"utterances": 480, "speakers": 4, "emotions": 7}, _savee),
    "tess": KnownCorpus(
        {"utterances": 2800, "speakers": 2, "sentences": 200, "emotions": 7}, _tess
    ),
    "tbls1": KnownCorpus({"utterances": 6000, "speakers": 12, "emotions": 5, "rate_hz": 16_000}),
    "bkemo": KnownCorpus(
        {"utterances": 5584, "speakers": 16, "sentences": 22, "emotions": 4, "rate_hz": 16_000}
    ),
}
SILENT_AS_PUBLISHED = {"1076_MTI_SAD_XX"}  # Of CREMA-D.


def shape_notes(
    name: str, utterances: Sequence[Utterance], decoded: Sequence[Utterance]
) -> list[str]:
    """Where this copy of a known corpus differs from its published shape.

    `utterances` are all that it lists, and `decoded` those whose sample rate is known.
    """
    if name not in KNOWN:
        return []
    published = KNOWN[name].shape
    found = {
        "utterances": len(utterances),
        "speakers": len({u.speaker for u in utterances} - {""}),
        "sentences": len({u.text for u in utterances} - {""}),
        "emotions": len({u.emotion for u in utterances}),
    }
    notes = [
        f"{name} has {count} {what} here, and {published[what]} as published."
        for what, count in found.items()
        if published.get(what, count) != count
    ]
    rate_hz = published.get("rate_hz")
    if rate_hz and (others := sum(u.rate_hz != rate_hz for u in decoded)):
        notes.append(f"{name} has {others} utterances that are not at the published {rate_hz} Hz.")
    return notes
