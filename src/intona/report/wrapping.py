"""Measuring text in any script, and breaking it into lines. The font is the reader's."""

import re
import unicodedata
from collections.abc import Callable, Iterator

Measure = Callable[[str], float]  # A text's width in ems.
_TSHEG = "\u0f0b"  # Ends a Tibetan syllable.
_THAI_FIRST, _THAI_LAST = "เแโใไ", "ะาำๅๆ"  # Vowels before and after their consonant.


def one_line(text: str) -> str:
    return re.sub(r"[\s\x00-\x1f]+", " ", text)


def screen_ems(text: str) -> float:
    """A generous estimate for a sans-serif font."""

    def ems(character: str) -> float:
        if unicodedata.category(character) == "Mn":
            return 0.0
        if unicodedata.east_asian_width(character) in "WF" or character in "mwMW%@":
            return 1.0
        if character in f" \xa0.,:;()[]fijlrtI{_TSHEG}":
            return 0.37
        if character.isupper() or character in "+<=>" or character >= "\u0370":
            return 0.78
        return 0.64

    return sum(map(ems, unicodedata.normalize("NFD", text)))


def stacks(text: str) -> bool:
    """Whether marks pile up over and under the letters, as in Tibetan, Thai and Indic scripts."""
    return any("\u0900" <= c < "\u1e00" and unicodedata.category(c) == "Mn" for c in text)


def _words(text: str) -> list[str]:
    return re.findall("[^ ]+ *| +", text)


def _syllables(word: str) -> list[str]:
    return re.split(f"(?<=[-_/,{_TSHEG}])(?! |$)|(?<=.)(?=[{_THAI_FIRST}])", word)


def _letters(syllable: str) -> list[str]:
    """Each with the marks and vowels that cannot stand without it."""
    letters: list[str] = []
    for character in syllable:
        bound = unicodedata.category(character)[0] == "M" or character in f" {_THAI_LAST}"
        if letters and (bound or letters[-1][-1] in _THAI_FIRST):
            letters[-1] += character
        else:
            letters.append(character)
    return letters


def pieces(text: str, room_em: float, ems: Measure = screen_ems) -> Iterator[str]:
    """What a line may end after: words, or the syllables or letters of those wider than a line."""
    for word in _words(text):
        for syllable in [word] if ems(word.rstrip()) <= room_em else _syllables(word):
            yield from [syllable] if ems(syllable.rstrip()) <= room_em else _letters(syllable)


def wrapped(text: str, room_em: float, ems: Measure = screen_ems) -> list[str]:
    """At least one line. Joined, the lines are the text."""
    lines, used = [""], 0.0
    for piece in pieces(text, room_em, ems):
        if used and used + ems(piece.rstrip()) > room_em:
            lines.append("")
            used = 0.0
        lines[-1] += piece
        used += ems(piece)
    return lines
