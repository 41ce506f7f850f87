"""The protocols. None reads a rating. Only test1 reads emotions, to halve each kind of take."""

import copy
import itertools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from intona.config.schema import SplitConfig
from intona.corpus.manifest import Manifest
from intona.runtime.arrays import Ints
from intona.runtime.errors import IntonaError, log, unknown
from intona.splits.fold import Fold
from intona.splits.groups import apart, codes, deal, hosts, recordings, voices
from intona.splits.roles import TEST, VALIDATION, part_name, roles_of

ENOUGH_VALIDATION = 600  # Utterances. Further inner parts would cost time and tell little more.

_Sides = dict[str, tuple[Ints, Ints]]  # By fold name: training rows, scored rows.


class _Corpus:
    """The manifest's columns as numbers. `own` is the rows that may be scored."""

    def __init__(self, manifest: Manifest, settings: SplitConfig) -> None:
        self.manifest, self.settings = manifest, settings
        own = np.array([u.corpus == manifest.name for u in manifest.utterances])
        self.own, self.pooled = np.flatnonzero(own), np.flatnonzero(~own)
        self.recording = recordings(manifest)
        self.gender = codes([u.gender for u in manifest.utterances])
        self.validation: Ints = self.own[:0]  # The rows that the corpus itself sets aside for it.
        self.speaker = voices(manifest, self.recording)
        speaker = self.speaker[self.own]
        self.hosts = self.own[np.isin(speaker, hosts(speaker, self.recording[self.own]))]

    def only_train(self, rows: Ints) -> None:
        """Treat these rows like a pooled corpus: they are never scored, and never validate."""
        self.own, self.pooled = np.setdiff1d(self.own, rows), np.union1d(self.pooled, rows)

    def has(self, column: str) -> bool:
        return all(getattr(self.manifest.utterances[row], column) for row in self.own)

    def column(self, column: str) -> Ints:
        """A pooled corpus without this column still keeps its recordings whole."""
        if column == "speaker":
            return self.speaker
        rows = zip(self.manifest.utterances, self.recording, strict=True)
        return codes([(u.corpus, getattr(u, column) or int(recording)) for u, recording in rows])

    def needed(self, column: str, least: int) -> Ints:
        protocol, name = self.settings.protocol, self.manifest.name
        what = {"text": "sentence ids (the column text)"}.get(column, f"the column {column}")
        if not self.has(column):
            rows = [self.manifest.utterances[row] for row in self.own]
            lacking = [u.path for u in rows if not getattr(u, column)]
            fix = f"Add it to the table, or {{{column}}} to the folder's pattern, or remove them"
            if column == "speaker":
                fix += (
                    ". Without speakers a score says nothing about new voices; to accept a "
                    "speaker-dependent one, choose the protocol random"
                )
            raise IntonaError(
                f"The protocol {protocol} needs {what}, which {len(lacking)} of {len(rows)} "
                f"utterances of {name} lack, such as {lacking[0]}. {fix}."
            )
        values = self.column(column)
        if (count := len(np.unique(values[self.own]))) < least:
            kind = {"text": "sentences"}.get(column, f"{column}s")
            raise IntonaError(
                f"The protocol {protocol} needs at least {least} {kind}, and {name} has {count}. "
                "Add more, or choose another protocol. `intona train` also works with fewer."
            )
        return values

    def dealt(self, groups: Ints, parts: int, strata: Ints | None = None) -> Ints:
        own_strata = None if strata is None else strata[self.own]
        return deal(groups[self.own], parts, self.settings.seed, own_strata)

    def in_turn(self, part: Ints, column: str | None = None) -> _Sides:
        """Each part is scored once. Folds are named after `column`, or numbered."""
        sides: _Sides = {}
        for value in np.unique(part):
            test = self.own[part == value]
            name = getattr(self.manifest.utterances[test[0]], column) if column else str(value + 1)
            sides[name] = (self.own[part != value], test)
        return sides

    def halves(self, *parts: Ints) -> _Sides:
        second = np.array(parts) == 1
        return {"1": (self.own[~second.any(0)], self.own[second.all(0)])}


def _speaker(c: _Corpus) -> _Sides:
    return c.in_turn(c.dealt(c.needed("speaker", 3), c.settings.folds, c.gender))


def _loso(c: _Corpus) -> _Sides:
    return c.in_turn(c.needed("speaker", 3)[c.own], "speaker")


def _given(c: _Corpus) -> _Sides:
    c.needed("fold", 2)
    spelt = [c.manifest.utterances[row].fold for row in c.own]
    if (roles := roles_of(set(spelt), c.manifest.name)) is None:
        sides = c.in_turn(codes([part_name(name) for name in spelt]), "fold")
        # A fold of an interviewer alone would leave nothing to train on.
        return {name: side for name, side in sides.items() if not np.isin(side[1], c.hosts).all()}
    role = np.array([roles[name] for name in spelt])
    c.validation = c.own[role == VALIDATION]
    # One model scores all test parts, and their rows are pooled like those of folds.
    names = {part_name(name): name for name in reversed(roles) if roles[name] == TEST}
    return {"+".join(sorted(names.values())): (c.own[role != TEST], c.own[role == TEST])}


def _random(c: _Corpus) -> _Sides:
    return c.in_turn(c.dealt(c.recording, c.settings.folds))


def _test1(c: _Corpus) -> _Sides:
    c.needed("speaker", 1), c.needed("text", 1)
    takes = codes([(u.speaker, u.emotion, u.text) for u in c.manifest.utterances])
    return c.halves(c.dealt(c.recording, 2, takes))


def _sentence_halves(c: _Corpus) -> Ints:
    return c.dealt(c.needed("text", 4), 2)


def _speaker_halves(c: _Corpus) -> Ints:
    return c.dealt(c.needed("speaker", 4), 2, c.gender)


def _cross_corpus(c: _Corpus) -> _Sides:
    if all(u.corpus == c.manifest.name for u in c.manifest.utterances):
        raise IntonaError(
            "The protocol cross_corpus trains on other corpora. Name them, as in "
            "-S 'split.train_on=[ravdess]'."
        )
    return {"1": (c.own[:0], c.own)}


@dataclass(frozen=True)
class Protocol:
    sides: Callable[[_Corpus], _Sides]
    validate_by: tuple[str, ...]  # What validation keeps apart, besides recordings.
    deals_speakers: bool = False


PROTOCOLS = {
    "speaker": Protocol(_speaker, ("speaker",), True),
    "loso": Protocol(_loso, ("speaker",), True),
    "given": Protocol(_given, ("speaker",)),
    "random": Protocol(_random, ()),
    "test1": Protocol(_test1, ()),
    "test2": Protocol(lambda c: c.halves(_sentence_halves(c)), ("text",)),
    "test3": Protocol(lambda c: c.halves(_speaker_halves(c)), ("speaker",), True),
    "test4": Protocol(
        lambda c: c.halves(_speaker_halves(c), _sentence_halves(c)), ("speaker", "text"), True
    ),
    "cross_corpus": Protocol(_cross_corpus, ("speaker",)),
}


def _inner(c: _Corpus, train: Ints, columns: dict[str, Ints]) -> tuple[tuple[Ints, Ints], ...]:
    """Validation parts of a training side, grouped as the protocol groups its scored folds."""
    recording = c.recording[train]
    if len(c.validation):
        validation = np.flatnonzero(np.isin(train, c.validation))
        fit = apart(np.arange(len(train)), validation, recording)
        return ((fit, validation),) if len(fit) and len(validation) else ()
    groupings = {name: values[train] for name, values in columns.items()} or {"": recording}
    # A part must be new in every grouping, so with two of them parts are few and large.
    most = c.settings.inner_folds if len(groupings) == 1 else min(c.settings.inner_folds, 3)
    count = min(most, *(len(np.unique(groups)) for groups in groupings.values()))
    parts = np.array(
        [
            deal(groups, count, c.settings.seed, c.gender[train] if name == "speaker" else None)
            for name, groups in groupings.items()
        ]
    )
    # Validation should look like what is scored, so pooled corpora only ever train.
    own = np.isin(train, c.own) & ~np.isin(train, c.hosts)
    validates = own if own.any() else ~own
    splits: list[tuple[Ints, Ints]] = []
    for part in range(count):
        validation = np.flatnonzero((parts == part).all(0) & validates)
        fit = apart(np.flatnonzero((parts != part).all(0) | ~validates), validation, recording)
        if len(fit) and len(validation) and sum(len(v) for _, v in splits) < ENOUGH_VALIDATION:
            splits.append((fit, validation))
    return tuple(splits)


def _fold(c: _Corpus, name: str, train: Ints, test: Ints | None, columns: dict[str, Ints]) -> Fold:
    """`test` is None for a fold that is not scored."""
    whole = np.concatenate([train, c.pooled])
    kept = whole if test is None else apart(whole, test, c.recording)
    if len(kept) < len(whole):
        log.warning(
            f"Fold {name}: {len(whole) - len(kept)} utterances are kept off the training side, "
            "since they share a recording or their sound with scored ones."
        )
    inner = _inner(c, kept, columns) if len(kept) else ()
    if not inner or (test is not None and not len(test)):
        raise IntonaError(
            f"Fold {name} of {c.manifest.name} has too little to train, validate and score under "
            f"the protocol {c.settings.protocol}: its training side needs two separate "
            f"{' and '.join(f'{column}s' for column in columns) or 'recordings'}, in files of "
            "their own. Add recordings, raise split.folds, or choose another protocol."
        )
    return Fold(name, kept, kept[:0] if test is None else test, inner, not len(c.validation))


def protocol_named(name: str) -> Protocol:
    if name not in PROTOCOLS:
        raise unknown("protocol", name, PROTOCOLS)
    return PROTOCOLS[name]


def make_folds(
    manifest: Manifest, settings: SplitConfig, thin: Callable[[Ints], Ints] | None = None
) -> list[Fold]:
    """`thin` chooses among a fold's training rows. Pooled corpora and a validation part stay."""
    protocol, corpus = protocol_named(settings.protocol), _Corpus(manifest, settings)
    if protocol.deals_speakers:
        corpus.only_train(corpus.hosts)
    sides = protocol.sides(corpus)
    if thin:
        for name, (train, test) in sides.items():
            own = thin(np.setdiff1d(train, corpus.validation))
            sides[name] = np.union1d(own, corpus.validation), test
    columns = {name: corpus.column(name) for name in protocol.validate_by}
    if settings.protocol == "given" and len(np.unique(columns["speaker"])) == 1:
        columns = {}  # One speaker's own folds.
    return [_fold(corpus, name, train, test, columns) for name, (train, test) in sides.items()]


def _grouping(c: _Corpus, rows: Ints, wanted: dict[str, Ints]) -> dict[str, Ints]:
    """People who share all their recordings, or a single interview, must validate themselves."""
    sounds = codes([u.sound for u in c.manifest.utterances])
    for columns, recording in itertools.product((wanted, {}), (c.recording, sounds)):
        c.recording = recording
        if _inner(c, rows, columns):
            break
    return columns


def whole_corpus(manifest: Manifest, settings: SplitConfig) -> Fold:
    """The fold that fits a model for use: everything trains, validated by speaker if it can be."""
    corpus = _Corpus(manifest, settings)
    speakers, rows = corpus.column("speaker"), np.concatenate([corpus.own, corpus.pooled])
    by_speaker = {"speaker": speakers} if len(np.unique(speakers[corpus.own])) > 1 else {}
    return _fold(corpus, "all", corpus.own, None, _grouping(corpus, rows, by_speaker))


def nested_folds(manifest: Manifest, settings: SplitConfig, fold: Fold) -> list[Fold]:
    """For a search: each validation part as a scored fold, whose training side validates itself."""
    corpus, folds = _Corpus(manifest, settings), []
    names = protocol_named(settings.protocol).validate_by if len(fold.test) else ("speaker",)
    wanted = {name: corpus.column(name) for name in names}
    for fit, held in fold.inner:
        c, rows = copy.copy(corpus), fold.train[fit]
        if inner := _inner(c, rows, _grouping(c, rows, wanted)):
            folds.append(Fold(fold.name, rows, fold.train[held], inner))
    return folds
