"""A folder of recordings with TextGrids, ELAN files or Audacity labels, as a corpus."""

import dataclasses
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from intona.corpus.annotations import MODEL_LABELLED, tier_roles
from intona.corpus.annotations.files import Interval
from intona.corpus.annotations.folder import Placed, annotated
from intona.corpus.annotations.spans import Timeline, aligned, shared_s
from intona.corpus.annotations.speakers import NOBODY, Speakers, name_in
from intona.corpus.annotations.tier_roles import (
    IGNORE,
    PAUSES,
    RATER,
    SPEAKER,
    SPEECH,
    TEXT,
    labelled,
    option,
)
from intona.corpus.answers import vote
from intona.corpus.fields import MAX_UTTERANCES, Listing, NoLabels, Reading, label, some, utterance
from intona.corpus.manifest import EMOTION, Utterance
from intona.runtime.errors import IntonaError, log


class _Mark(NamedTuple):
    span: Interval  # With the label, which is empty where there is none.
    who: str  # The speaker, as the file has it.
    rater: str
    source: Placed


def _without_copies(tiers: Sequence[Placed]) -> Iterator[Placed]:
    """A tier that was saved again in another format counts once."""
    seen: dict[tuple[str, str], list[Interval]] = defaultdict(list)
    for each in tiers:
        earlier = seen[each.tier.name, each.tag]
        timeline = Timeline(earlier)
        new = [
            span
            for span in each.tier.intervals
            if not any(
                other.text == span.text and abs(other[0] - span[0]) + abs(other[1] - span[1]) < 3e-3
                for other in timeline.during(span)  # ELAN's times are whole milliseconds.
            )
        ]
        earlier += new
        yield each._replace(tier=dataclasses.replace(each.tier, intervals=new))


def _speaker_during(span: Interval, turns: Timeline) -> str:
    """Whoever has the floor for longest, and for over half of the interval."""
    heard_s: dict[str, float] = defaultdict(float)
    for turn in turns.during(span):
        heard_s[turn.text] += shared_s(turn, span)
    most_s = max(heard_s.values(), default=0)
    names = [name for name, own_s in heard_s.items() if own_s == most_s]
    return names[0] if len(names) == 1 and 2 * most_s > span.end_s - span.start_s else ""


def _answers(tiers: Sequence[Placed], role: Mapping[str, str], floor: Timeline) -> list[_Mark]:
    """The intervals of the tiers that give the target."""
    nameless = {e.tier.name for e in tiers if role[e.tier.name] != RATER and not name_in(e.tier)}
    by_voice = defaultdict(list)
    for each in tiers:
        tier, rated = each.tier, role[each.tier.name] == RATER
        rater = " ".join(dict.fromkeys([each.tag, tier.name])).strip() if rated else ""
        # Tiers without a name for their speaker may still be of different ones.
        name = "" if rated else name_in(tier) or (tier.name if len(nameless) > 1 else "")
        own = tier.participant or (NOBODY if floor else name)
        for span in (span for span in tier.intervals if label(span.text) not in PAUSES):
            span = span._replace(text="") if label(span.text) in SPEECH else span
            by_voice[tier.participant, rated].append(_Mark(span, own, rater, each))
    marks = []
    for (_, rated), voice in by_voice.items():
        spans = aligned([(m.rater, m.span) for m in voice]) if rated else [m.span for m in voice]
        for mark, span in zip(voice, spans, strict=True):
            marks.append(mark._replace(span=span, who=_speaker_during(span, floor) or mark.who))
    return marks


def _marks(tiers: Sequence[Placed], role: Mapping[str, str], target: str) -> list[_Mark]:
    """The labelled and the unlabelled stretches of one recording."""
    tiers = [each for each in tiers if each.tier.intervals and role[each.tier.name] != IGNORE]
    turns = [each for each in tiers if role[each.tier.name] == SPEAKER]
    floor = Timeline(span for each in turns for span in labelled(each.tier.intervals))
    marks = _answers([e for e in tiers if role[e.tier.name] in (target, RATER)], role, floor)
    # Where those mark nothing, the speech that other tiers mark is unlabelled.
    others = [e for e in tiers if role[e.tier.name] not in (target, RATER, SPEAKER)]
    names = {name_in(each.tier) for each in others}
    for each in (*others, *turns):
        taken, name = Timeline(mark.span for mark in marks), name_in(each.tier)
        known = len(names) > 1 or any(mark.who == name for mark in marks)
        own = each.tier.participant or (name if known and not floor else NOBODY)
        for span in (span for span in labelled(each.tier.intervals) if not taken.during(span)):
            who = span.text if role[each.tier.name] == SPEAKER else _speaker_during(span, floor)
            marks.append(_Mark(span._replace(text=""), who or own, "", each))
    return sorted(marks, key=lambda mark: mark[:3])


def _clash(marks: Sequence[_Mark]) -> str | None:
    """Two files that label the same speech in a tier of the same name."""
    last: dict[tuple[str, str], _Mark] = {}
    for mark in (mark for mark in marks if mark.span.text):
        name = mark.source.tier.name
        before = last.get((name, mark.rater), mark)
        if before.source.file != mark.source.file and shared_s(before.span, mark.span) > 0:
            return (
                f"{before.source.file} and {mark.source.file} both label the tier '{name}' at "
                f"{mark.span.start_s:g} s. Remove the older file or, if they are different "
                f"raters', name them like a.anna.TextGrid and add --tier '{name}=rater'."
            )
        last[name, mark.rater] = mark
    return None


def _transcripts(tiers: Sequence[Placed], role: Mapping[str, str]) -> dict[str, Timeline]:
    """Each speaker's, and under "" everyone's."""
    texts: dict[str, list[Interval]] = defaultdict(list)
    for tier in (each.tier for each in tiers if role[each.tier.name] == TEXT):
        for who in {tier.participant or name_in(tier), ""}:
            texts[who] += labelled(tier.intervals)
    return {who: Timeline(spans) for who, spans in texts.items()}


def _row(
    path: PurePosixPath, mark: _Mark, fields: dict[str, str], texts: Timeline | None, numeric: bool
) -> Utterance | str:
    span = mark.span
    if texts:
        inside = (t for t in texts.during(span) if 2 * shared_s(t, span) > t.end_s - t.start_s)
        fields = {"text": " ".join(t.text for t in inside)} | fields
    fields = fields | {"rating" if numeric else EMOTION: span.text}
    try:
        row = utterance(str(path), fields, round(span.start_s, 6), round(span.end_s, 6))
    except IntonaError as error:
        return f"{mark.source.file}, tier '{mark.source.tier.name}' at {span.start_s:g} s: {error}"
    return row.changed(votes=(vote(mark.rater, span.text, numeric),)) if mark.rater else row


def _notes(
    tiers: Sequence[Placed], role: Mapping[str, str], reading: Reading, corrected: bool
) -> list[str]:
    """`corrected` is whether each recording with a model's tier has labels that are read."""
    notes = []
    models = sorted(name for name in role if MODEL_LABELLED in label(name))
    if unread := [name for name in models if role[name] == IGNORE]:
        advice = (
            "Their recordings have the labels of your own tiers."
            if corrected
            else f"Once you have corrected one, rename it, or assign it with {option(reading)}."
        )
        notes.append(f"A model's tiers are not read: {some(unread, 5)}. {advice}")
    if read := [name for name in models if role[name] != IGNORE]:
        notes.append(f"Tiers that a model labelled are read as labels: {some(read, 5)}.")
    untimed: Counter[str] = Counter()
    for tier in (each.tier for each in tiers if role[each.tier.name] != IGNORE):
        untimed[tier.name] += tier.untimed
    if counts := [f"{count} in '{name}'" for name, count in untimed.items() if count]:
        notes.append(f"Points and labels without times of their own are not read: {some(counts)}.")
    return notes


def _unheard(marks: Mapping[PurePosixPath, Sequence[_Mark]]) -> list[str]:
    places = [
        f"{path} at {mark.span.start_s:g} s"
        for path, own in marks.items()
        for mark in own
        if mark.span.text and mark.who == NOBODY
    ]
    note = f"The speaker is unknown where no turn covers most of a label: {some(places, 3)}."
    return [note] if places else []


def read_tiers(source: Path, reading: Reading, words: Collection[str] = ()) -> Listing:
    """An utterance for each marked stretch, and an unlabelled one for each other recording."""
    found = annotated(source, reading)
    if found.problems and not any(found.recordings.values()):
        raise IntonaError(some(found.problems, separator="\n"))
    placed = {path: list(_without_copies(own)) for path, own in found.recordings.items()}
    tiers = [[each.tier for each in own] for own in placed.values()]
    role, target = (
        tier_roles.roles_of(source, tiers, reading, words),
        tier_roles.target_role(reading),
    )
    marks = {path: _marks(own, role, target) for path, own in placed.items()}
    if sum(map(len, marks.values())) > MAX_UTTERANCES:
        raise IntonaError(f"{source} is over the limit of {MAX_UTTERANCES} labels. Use a subset.")
    corrected = all(
        any(mark.span.text for mark in marks[path])
        for path, own in placed.items()
        if any(MODEL_LABELLED in label(each.tier.name) for each in own)
    )
    notes = _notes([each for own in placed.values() for each in own], role, reading, corrected)
    if reading.labelled and not any(mark.span.text for own in marks.values() for mark in own):
        lines = tier_roles.described(
            tier_roles.by_name(tiers), {n: f"; {r}" for n, r in role.items()}
        )
        fix = f"Label some, or give a tier the role {target} with {option(reading)}."
        lines = [
            f"No tier in {source} gives the {target}:",
            *lines,
            *found.problems[:10],
            *notes,
            fix,
        ]
        raise NoLabels("\n".join(lines))
    used = {tier.name for own in tiers for tier in own if tier.intervals}
    if others := sorted(n for n in used if role[n] not in (target, RATER, SPEAKER, TEXT, IGNORE)):
        log.info(f"{source.name}: tiers of another target than {target}: {some(others)}.")

    speakers = Speakers(
        source, reading, {path: {m.who for m in own} for path, own in marks.items()}
    )
    results: list[Utterance | str] = []
    for path, own in marks.items():
        if problem := speakers.misfit(path) or _clash(own):
            results.append(problem)
            continue
        texts = _transcripts(placed[path], role)
        for mark in own:
            text = texts.get(mark.who) or texts.get("")
            results.append(
                _row(path, mark, speakers.fields(path, mark.who), text, target != EMOTION)
            )
        if not own:
            results.append(utterance(str(path), speakers.fields(path, "")))
    return Listing(
        tuple(row for row in results if isinstance(row, Utterance)),
        (*found.problems, *(row for row in results if isinstance(row, str))),
        left_out=tuple(found.left_out),
        notes=(*notes, *speakers.notes(), *_unheard(marks)),
    )
