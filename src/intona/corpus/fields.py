"""What a table or a file name can say of an utterance, and the one spelling of each value."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass

from intona.corpus.manifest import Utterance

MAX_UTTERANCES = 500_000

Fields = dict[str, str]

# Written as `field_of` compares them: in lower case, letters and digits only.
OTHER_NAMES = {
    "path": "file filename filepath audio audiofile audiopath wav wavfile wavpath recording",
    "emotion": "label emotionlabel emotions labels emo class category",
    "speaker": "speakerid speakername spk spkid actor actorid subject subjectid participant",
    "text": "sentence sentenceid textid transcript transcription",
    "gender": "sex speakergender",
    "start": "starts startsec startseconds starttime starttimes begin onset",
    "end": "ends endsec endseconds endtime endtimes stop",
    "fold": "foldid",
}
_FIELD_OF = {
    name: field for field, names in OTHER_NAMES.items() for name in [field, *names.split()]
}
GENDERS = {
    **dict.fromkeys(("male", "m", "man", "männlich", "nam", "男", "男性", "ཕོ"), "male"),
    **dict.fromkeys(("female", "f", "woman", "w", "weiblich", "nữ", "女", "女性", "མོ"), "female"),
}
_INVISIBLE = " \u200b\u200e\u200f\u2060\ufeff"  # Pasted text brings them along.
# Chinese keyboards type wide forms of ASCII. NFKC would also respell Thai and Tibetan letters.
NARROW = {code + 0xFEE0: code for code in range(0x21, 0x7F)}


@dataclass(frozen=True)
class Listing:
    """What a reader found, before any audio is opened."""

    utterances: tuple[Utterance, ...]
    problems: tuple[str, ...] = ()  # Rows or files that give no utterance, each with the reason.
    recognised: str | None = None  # The known corpus whose naming the files follow.


def trimmed(text: str) -> str:
    return text.strip().strip(_INVISIBLE)


def clean(text: str) -> str:
    """Composed characters, and single spaces between words."""
    return unicodedata.normalize("NFC", " ".join(trimmed(text).split()))


def label(text: str) -> str:
    return clean(text.translate(NARROW).lower())


def bare_name(name: str) -> str:
    return re.sub(r"[\W_]", "", name.translate(NARROW).lower())


def field_of(name: str) -> str | None:
    """The field that a column header or a pattern's placeholder stands for."""
    return _FIELD_OF.get(bare_name(name))


def utterance(
    path: str, fields: Mapping[str, str], start_s: float | None = None, end_s: float | None = None
) -> Utterance:
    gender = label(fields.get("gender", ""))
    return Utterance(
        corpus="",
        path=path,
        emotion=label(fields["emotion"]),
        speaker=clean(fields.get("speaker", "")),
        text=clean(fields.get("text", "")),
        gender=GENDERS.get(gender, gender),
        fold=re.sub(r"^(\d+)[.,]0+$", r"\1", clean(fields.get("fold", ""))),
        start_s=start_s,
        end_s=end_s,
    )
