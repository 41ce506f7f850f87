"""Which columns of a table hold its labels or ratings: one, one a rater, or one an emotion."""

import functools
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from intona.corpus.fields import (
    EMOTION_WORDS,
    NARROW,
    bare_name,
    clean,
    field_of,
    label,
    rating,
)
from intona.corpus.manifest import EMOTION, Vote
from intona.runtime.errors import IntonaError

# Each dimension's names, the surest first. The last is its letter.
DIMENSIONS = {
    "arousal": ("arousal", "activation", "arou", "aro", "act", "a"),
    "valence": ("valence", "pleasantness", "pleasure", "val", "v"),
    "dominance": ("dominance", "potency", "power", "dom", "d"),
}
MOST_VOTES = 999  # In one cell.

_WIDEST = 1000  # Columns. A wider table holds features, and would be slow to search.
_CATEGORY = ("emotion", "emo", "label", "category", "cat", "class")
_RATERS = "rater|annotator|judge|listener|coder|evaluator|labell?er|worker|annotation|vote|answer"
_RATER = re.compile(rf"({_RATERS}) (\d+|[a-z])|([arj]|ann|anno) \d+")
_FILLERS = {"emo", "emotion", "mean", "avg", "average", "score", "rating", "label", "value", "gold"}
_COUNTED = re.compile(r"^(votes?|n|num|counts?|emo) | (votes?|n|counts?)$")
_ALSO_VOTED = {"other", "others", "none", "amused", "amusement", "frustration", "excitement"}
_CREMA_D = {"a", "d", "f", "h", "n", "s"}

Named = tuple[tuple[str, int], ...]  # A rater or an emotion, and its column.


@dataclass(frozen=True)
class Answers:
    """Columns of votes."""

    columns: Named
    counted: bool = False  # A column an emotion, holding counts. Otherwise a column a rater.

    def votes(self, cells: Sequence[str], numeric: bool) -> tuple[Vote, ...]:
        votes: list[Vote] = []
        for name, position in self.columns:
            cell = cells[position] if position < len(cells) else ""
            votes += [("", name)] * _count(cell) if self.counted else [vote(name, cell, numeric)]
        return tuple(votes)


def vote(rater: str, cell: str, numeric: bool) -> Vote:
    """The answer is empty where the rater gave none."""
    answer = rating(cell) if numeric else label(cell)
    return rater, "" if answer is None else answer


def _count(cell: str) -> int:
    count = rating(cell) or 0.0
    if not count.is_integer() or not 0 <= count <= MOST_VOTES:
        raise IntonaError(
            f"'{cell}' is not a count of votes. Write whole numbers up to {MOST_VOTES}."
        )
    return int(count)


@functools.lru_cache(4096)
def _words(header: str) -> list[str]:
    """Of a1_cat, EmoAct or "Arousal (rater 2)"."""
    edges = r"(?<=[a-z])(?=[A-Z])|(?<=\d)(?=\D)|(?<=\D)(?=\d)"
    spaced = re.sub(edges, " ", clean(header).translate(NARROW))
    return [word for word in re.split(r"[\s_\-./:#()\[\]]+", spaced.lower()) if word]


def dimension(name: str) -> str | None:
    return next((full for full, names in DIMENSIONS.items() if bare_name(name) in names[:-1]), None)


def _lettered(header: Sequence[str]) -> bool:
    """A is arousal only beside a V. Without one it is anger or an annotator, and D disgust."""
    return {"a", "v"} <= {word for name in header for word in _words(name)}


def _names(target: str, header: Sequence[str]) -> Sequence[str]:
    if target == EMOTION:
        return _CATEGORY
    if not (full := dimension(target)):
        return (bare_name(target),)
    return DIMENSIONS[full] if _lettered(header) else DIMENSIONS[full][:-1]


def rating_columns(target: str, header: Sequence[str]) -> list[int]:
    """The columns with the best claim to hold this number, once for each utterance."""
    cores = ["".join(w for w in _words(name) if w not in _FILLERS) for name in header]
    bare = list(map(bare_name, header))
    claims = [(bare_name(target), bare)]
    claims += [(name, spelt) for name in _names(target, header) for spelt in (bare, cores)]
    found = ([i for i, each in enumerate(spelt) if each == name != ""] for name, spelt in claims)
    return next(filter(None, found), [])


def target_columns(target: str, header: Sequence[str]) -> list[str]:
    """The headers that hold this target, one rater's answer for it, or counts of votes."""
    if target == EMOTION:
        return [header[i] for _, i in _by_rater(target, header) or _by_emotion(header)]
    raters = (i for _, i in _by_rater(target, header))
    return [header[i] for i in (*rating_columns(target, header), *raters)]


def _distinct(columns: Sequence[tuple[str, int]]) -> Named:
    """Two or more columns with a name each, or nothing."""
    return tuple(columns) if len(dict(columns)) == len(columns) > 1 else ()


def _by_rater(target: str, header: Sequence[str]) -> Named:
    """Such as a1_cat, arousal_2 and "Emotion (rater B)", or for emotions just rater1."""
    for name in _names(target, header):
        found = []
        for i, words in enumerate(map(_words, header)):
            spans = ((a, b) for b in range(len(words) + 1) for a in range(max(0, b - 4), b))
            for a, b in (span for span in spans if "".join(words[slice(*span)]) == name):
                rest = [word for word in words[:a] + words[b:] if word not in _FILLERS]
                if "".join(rest).isdecimal() or _RATER.fullmatch(" ".join(rest)):
                    found.append(("".join(rest), i))
                    break
        if columns := _distinct(found):
            return columns
    if target != EMOTION or _lettered(header):
        return ()
    spelt = (" ".join(_words(name)) for name in header)
    return _distinct([(s.replace(" ", ""), i) for i, s in enumerate(spelt) if _RATER.fullmatch(s)])


def _by_emotion(header: Sequence[str]) -> Named:
    """Such as anger, votes_anger or anger_count."""
    by_affix = defaultdict(list)
    for i, name in enumerate(header):
        if not field_of(name):
            spelt = " ".join(_words(name))
            emotion = _COUNTED.sub("", spelt, count=1)
            by_affix[spelt.replace(emotion, "", 1)].append((emotion, i))
    found = []
    for affix, columns in by_affix.items():
        names = {name for name, _ in columns}
        known = _CREMA_D if names >= _CREMA_D else names & EMOTION_WORDS
        if len(known) > 1:
            # Under a shared affix, any word is an emotion, but for those of sums.
            rest = names - {"total", "all", "sum", "votes", "raters"} if affix else _ALSO_VOTED
            found.append([(name, i) for name, i in columns if name in known | rest])
    return _distinct(found[0]) if len(found) == 1 else ()


def usual_answers(target: str, header: Sequence[str]) -> Answers | None:
    """The columns of votes that the header shows by itself."""
    # What `intona predict` writes has a column for each emotion too.
    if len(header) > _WIDEST or "predicted" in header:
        return None
    if raters := _by_rater(target, header):
        return Answers(raters)
    emotions = _by_emotion(header) if target == EMOTION else ()
    return Answers(emotions, counted=True) if emotions else None


def columns_like(text: str, header: Sequence[str]) -> Named:
    """The columns of "anna,ben" or "a*_cat", each named by what sets it apart from the others.

    Nothing unless every item of the list has a column.
    """
    found: dict[int, str] = {}
    for item in filter(None, map(clean, text.split(","))):
        # The word around a * names the rater: a1, of a*_cat.
        before, star, after = (re.escape(part) for part in item.partition("*"))
        pattern = f"{before}(.+){after.replace(re.escape('*'), '.*')}" if star else f"({before})"
        matches = {i: re.fullmatch(pattern, clean(h), re.IGNORECASE) for i, h in enumerate(header)}
        if not (own := {i: m for i, m in matches.items() if m and not (star and _is_path(m[0]))}):
            return ()
        for i, match in own.items():
            stem = re.split(r"[\W_]", match[0][: match.start(1)])[-1] if match[1].isdigit() else ""
            found[i] = stem + match[1].strip("_-. ")
    counts = Counter(found.values())
    return tuple((name if counts[name] == 1 else clean(header[i]), i) for i, name in found.items())


def _is_path(header: str) -> bool:
    return field_of(header) == "path"
