"""The audit's warnings: what in a corpus would make a score misleading."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from intona.corpus.agreement import Agreement
from intona.corpus.fields import some
from intona.corpus.labels import labels_in
from intona.corpus.manifest import Manifest, Utterance, describe
from intona.corpus.raters import answers_of
from intona.corpus.shortcuts import Shortcut
from intona.runtime.arrays import RATE_HZ, Ints

CLIPPED_SHARE = 0.001

_SHORT_S = 0.25
_QUIET_DB = -60
_TIED_FROM = 4  # Fewer utterances have one emotion by chance too often.
_LOW_ALPHA = 0.2
_EXAMPLES = 5


def _answer(u: Utterance) -> str:
    return u.emotion if u.rating is None else f"{u.rating:.6g}"


def _some(items: Sequence[str], separator: str = ", ") -> str:
    return some(items, _EXAMPLES, separator)


def grouped(keys: Iterable[str], rows: Sequence[Utterance]) -> dict[str, list[Utterance]]:
    """The rows of each key, without those whose key is unknown."""
    groups = defaultdict(list)
    for key, row in zip(keys, rows, strict=True):
        if key:
            groups[key].append(row)
    return groups


def duplicate_warnings(groups: Sequence[list[Utterance]]) -> Iterator[str]:
    kinds: dict[str, list[str]] = defaultdict(list)
    for group in groups:
        if len(set(map(_answer, group))) > 1:
            kind = " under conflicting labels"
            names = [f"{describe(u)} ({_answer(u)})" for u in group]
        elif len({u.speaker for u in group}) > 1:
            kind, names = " under several speakers", [f"{describe(u)} ({u.speaker})" for u in group]
        else:
            kind, names = "", [describe(u) for u in group]
        kinds[kind].append(_some(names, " = "))
    for kind, lines in kinds.items():
        yield f"Duplicate audio{kind}: {_some(lines, '; ')}. Keep one of each."
    if any(len(set(map(describe, group))) < len(group) for group in groups):
        yield (
            "Some utterances have several rows, and each row counts. If the rows are raters' "
            "answers, add --column rater=HEADER, or --column 'rater=*' if no column names them."
        )


def shortcut_warnings(found: Sequence[Shortcut]) -> Iterator[str]:
    for factor in dict.fromkeys(s.factor for s in found):
        emotions = [
            f"{s.emotion} (it picks out {s.hits:.0%} of the {s.emotion} utterances, and wrongly "
            f"{s.false_alarms:.0%} of the others)"
            for s in found
            if s.factor == factor
        ]
        yield (
            f"The {factor} alone predicts {_some(emotions)}. A model can score by recognising "
            f"the {factor} instead of the emotion."
        )


def _tie_warnings(what: str, groups: dict[str, list[Utterance]]) -> Iterator[str]:
    tied = [
        f"{key} ({_answer(rows[0])})"
        for key, rows in sorted(groups.items())
        if len(rows) >= _TIED_FROM and len(set(map(_answer, rows))) == 1
    ]
    if tied:
        yield f"{what}: {_some(tied)}."


def _alike(names: Iterable[str]) -> str:
    """The names that differ only in case, leading zeros or punctuation, if any."""
    spellings = defaultdict(list)
    for name in sorted(set(names)):
        plain = re.sub(r"\.0$|(?<!\d)0+(?=\d)|(?<=\w)[ _.,;!。་།-]+", "", name.casefold())
        spellings[plain].append(name)
    return _some([" and ".join(group) for group in spellings.values() if len(group) > 1], "; ")


def speaker_warnings(speakers: dict[str, list[Utterance]], total: int) -> Iterator[str]:
    if unnamed := total - sum(map(len, speakers.values())):
        yield (
            f"{unnamed} of {total} utterances have no speaker, so no score can be shown to hold "
            "for new speakers. Add a speaker column, or {speaker} to the pattern."
        )
    if alike := _alike(speakers):
        yield (
            f"These count as different speakers: {alike}. If they are one person, "
            "spell them alike, or that voice can fall on both sides of a fold."
        )
    mixed = [s for s, rows in sorted(speakers.items()) if len({u.gender for u in rows} - {""}) > 1]
    if mixed:
        yield f"Speakers with more than one gender: {_some(mixed)}. Do two people share a name?"
    voices = Counter(e for rows in speakers.values() for e in {u.emotion for u in rows} - {""})
    if len(speakers) > 1 and (alone := sorted(e for e, count in voices.items() if count == 1)):
        yield f"Emotions that only one speaker has: {_some(alone)}."


def fold_warnings(
    emotions: Sequence[str], folds: Sequence[tuple[str, Ints, Ints]]
) -> Iterator[str]:
    labels, codes = np.unique(emotions, return_inverse=True)
    untrained = defaultdict(list)
    for name, train, test in folds:
        trained, tested = (
            np.bincount(codes[rows], minlength=len(labels)) for rows in (train, test)
        )
        for code in np.flatnonzero((trained == 0) & (tested > 0)):
            untrained[str(labels[code])].append(name)
    for emotion, names in sorted(untrained.items()):
        yield (
            f"Fold {_some(names)} cannot train on {emotion} but is scored on it. Record it from "
            "more speakers, or list it in ingest.drop_labels."
        )


def host_warnings(
    rows: Sequence[Utterance], folds: Sequence[tuple[str, Ints, Ints]]
) -> Iterator[str]:
    """Names the speakers who are heard in scored recordings, but are never scored themselves."""
    scored = [rows[row] for _, _, test in folds for row in test.tolist()]
    files, speakers = {(u.corpus, u.path) for u in scored}, {u.speaker for u in scored}
    if names := sorted({u.speaker for u in rows if (u.corpus, u.path) in files} - speakers - {""}):
        yield f"Not scored, since they share their recordings with scored speakers: {_some(names)}."


def signal_warnings(rows: Sequence[Utterance]) -> Iterator[str]:
    findings = {
        f"Clipped in over {CLIPPED_SHARE:.1%} of the samples": [
            u for u in rows if u.clipped > CLIPPED_SHARE
        ],
        f"Shorter than {_SHORT_S} s": [u for u in rows if u.duration_s < _SHORT_S],
        f"Quieter than {_QUIET_DB} dBFS": [u for u in rows if u.level_db < _QUIET_DB],
    }
    for finding, found in findings.items():
        if found:
            yield f"{finding} ({len(found)} of {len(rows)}): {_some([describe(u) for u in found])}."
    narrow = sum(u.rate_hz < RATE_HZ for u in rows)
    if 0 < narrow < len(rows):
        yield f"{narrow} of {len(rows)} utterances are below {RATE_HZ} Hz and lack the upper band."


def _stray_ratings(manifest: Manifest) -> Iterator[str]:
    """An end value that lies far from all the others, as -1 or 99 for "no answer" does."""
    values = np.unique([answer for u in manifest.utterances for _, answer in answers_of(u)])
    for end, *rest in (values, values[::-1]) if len(values) > _TIED_FROM else ():
        if abs(end - rest[0]) >= max(np.ptp(rest) / 2, 2 * np.median(np.abs(np.diff(rest)))):
            yield (
                f"The {manifest.target} {end:g} lies far from the others, {min(rest):g} to "
                f"{max(rest):g}. If it stands for no answer, list it in ingest.drop_labels."
            )


def label_warnings(
    manifest: Manifest, speakers: dict[str, list[Utterance]], texts: dict[str, list[Utterance]]
) -> Iterator[str]:
    rows, target = manifest.utterances, manifest.target
    if len(set(map(_answer, rows))) == 1:
        yield f"The only {target} is {_answer(rows[0])}. Training needs at least two."
    else:
        yield from _tie_warnings(f"Speakers with only one {target}", speakers)
        yield from _tie_warnings(f"Sentences with only one {target}", texts)
    if manifest.numeric:
        yield from _stray_ratings(manifest)
    elif alike := _alike(labels_in([*rows, *manifest.unlabelled])):
        yield f"These count as different emotions: {alike}. See ingest.label_map."


def rater_warnings(found: Agreement) -> Iterator[str]:
    if found.alpha is not None and found.alpha < _LOW_ALPHA:
        yield (
            f"The raters agree little more than by chance (alpha {found.alpha:.2f}). Check that "
            "they answer one question, in the same words or on the same scale."
        )
    if opposed := [
        name for name, rater in found.raters.items() if (rater.score or 0) < -_LOW_ALPHA
    ]:
        yield f"Raters who run against the others, as on a reversed scale: {_some(opposed)}."
    if alike := _alike(found.raters):
        yield f"These count as different raters: {alike}. If they are one person, spell them alike."
