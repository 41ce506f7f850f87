"""What a corpus holds, and what in it would make a score misleading."""

import statistics
import unicodedata
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import astuple, dataclass

from intona.corpus import findings
from intona.corpus.agreement import Agreement, agreement
from intona.corpus.manifest import EMOTION, Manifest, Utterance, counted, describe
from intona.corpus.shortcuts import Shortcut, duration_bins, shortcuts
from intona.runtime.arrays import Ints

UNKNOWN = "(unknown)"

_SHOWN_RATERS = 20


@dataclass(frozen=True)
class Spread:
    minimum: float
    median: float
    maximum: float


@dataclass(frozen=True)
class Audit:
    """`dataclasses.asdict` of it is JSON.

    Counts are of labelled utterances. The facts of the audio are too, unless there are none.
    """

    name: str
    synthetic: bool
    target: str
    utterances: int
    total_s: float
    unlabelled: int
    unlabelled_s: float
    emotions: dict[str, int]
    rating: Spread | None
    speakers: dict[str, int]
    genders: dict[str, int]
    speaker_emotions: dict[str, dict[str, int]]
    speaker_ratings: dict[str, Spread]
    speaker_unlabelled: dict[str, int]
    sentences: int  # Distinct texts.
    agreement: Agreement | None
    rates_hz: dict[str, int]
    duration_s: Spread
    level_db: Spread
    clipped: int  # Utterances with over 0.1% of their samples at full scale.
    duplicates: tuple[tuple[str, ...], ...]  # Groups of utterances with the same sound.
    shortcuts: tuple[Shortcut, ...]
    skipped: tuple[str, ...]
    notes: tuple[str, ...]
    warnings: tuple[str, ...]


def _counts(values: Iterable[str]) -> dict[str, int]:
    return dict(sorted(Counter(value or UNKNOWN for value in values).items()))


def _spread(values: Sequence[float]) -> Spread:
    return Spread(min(values), statistics.median(values), max(values))


def _ratings(rows: Sequence[Utterance]) -> Spread | None:
    values = [u.rating for u in rows if u.rating is not None]
    return _spread(values) if values else None


def audit(manifest: Manifest, folds: Sequence[tuple[str, Ints, Ints]] = ()) -> Audit:
    """Count and check a corpus. Each fold is its name, its training rows and its test rows."""
    rows, rest = manifest.utterances, manifest.unlabelled
    heard = rows or rest
    emotions = [u.emotion for u in rows if u.emotion]
    pooled = len({u.corpus for u in rows}) > 1  # Then two corpora can each have a speaker 03.

    def speaker(u: Utterance) -> str:
        return f"{u.corpus}/{u.speaker}" if pooled and u.speaker else u.speaker

    speakers = list(map(speaker, rows))
    by_speaker, by_text = (
        findings.grouped(speakers, rows),
        findings.grouped((u.text for u in rows), rows),
    )
    duplicates = [g for g in findings.grouped((u.sound for u in rows), rows).values() if len(g) > 1]
    factors: dict[str, Sequence[Hashable]] = {
        "speaker": speakers,
        "sentence": [u.text for u in rows],
        "gender": [u.gender for u in rows],
        "duration": duration_bins([u.duration_s for u in heard]),
        "sample rate": [u.rate_hz for u in rows],
        "corpus": [u.corpus for u in rows],
    }
    found = [s for f, values in factors.items() if emotions for s in shortcuts(f, values, emotions)]
    raters = agreement(manifest)
    warnings = [
        *findings.duplicate_warnings(duplicates),
        *findings.shortcut_warnings(found),
        *findings.label_warnings(manifest, by_speaker, by_text),
        *(findings.rater_warnings(raters) if raters else ()),
        *findings.speaker_warnings(by_speaker, len(rows)),
        *(findings.fold_warnings(emotions, folds) if emotions else ()),
        *findings.host_warnings(rows, folds),
        *findings.signal_warnings(heard),
    ]
    if not rows:
        warnings.insert(0, "No utterance is labelled, so none can train or be scored.")
    return Audit(
        name=manifest.name,
        synthetic=manifest.synthetic,
        target=manifest.target,
        utterances=len(rows),
        total_s=round(sum(u.duration_s for u in rows), 3),
        unlabelled=len(rest),
        unlabelled_s=round(sum(u.duration_s for u in rest), 3),
        emotions=_counts(emotions),
        rating=_ratings(rows),
        speakers=_counts(speakers),
        genders=_counts(u.gender for u in heard),
        speaker_emotions={
            name: _counts(u.emotion for u in group if u.emotion)
            for name, group in sorted(by_speaker.items())
        },
        speaker_ratings={
            name: own for name, group in sorted(by_speaker.items()) if (own := _ratings(group))
        },
        speaker_unlabelled=_counts(map(speaker, rest)),
        sentences=len(by_text),
        agreement=raters,
        rates_hz={str(hz): n for hz, n in sorted(Counter(u.rate_hz for u in heard).items())},
        duration_s=_spread([u.duration_s for u in heard]),
        level_db=_spread([u.level_db for u in heard]),
        clipped=sum(u.clipped > findings.CLIPPED_SHARE for u in heard),
        duplicates=tuple(tuple(map(describe, group)) for group in duplicates),
        shortcuts=tuple(found),
        skipped=manifest.skipped,
        notes=manifest.notes,
        warnings=tuple(warnings),
    )


def _width(text: str) -> int:
    """Terminal columns: Chinese characters take two, and Tibetan vowel signs none."""
    spacing = (c for c in text if unicodedata.category(c) not in ("Mn", "Me", "Cf"))
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in spacing)


def _aligned(table: Sequence[Sequence[str]]) -> Iterator[str]:
    widths = [max(map(_width, column)) for column in zip(*table, strict=True)]
    for row in table:
        gaps = [" " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True)]
        numbers = (gap + cell for gap, cell in zip(gaps[1:], row[1:], strict=True))
        yield "  ".join([row[0] + gaps[0], *numbers])


def _speaker_table(audit: Audit) -> list[list[str]]:
    def row(
        name: str, counts: dict[str, int], ratings: Spread | None, size: int, rest: int
    ) -> list[str]:
        cells = [str(counts.get(emotion, 0)) for emotion in audit.emotions]
        if audit.rating:
            cells = [f"{value:.4g}" for value in astuple(ratings)] if ratings else ["-"] * 3
        return [name, *cells, str(size), *([str(rest)] if audit.unlabelled else [])]

    columns = ["lowest", "median", "highest"] if audit.rating else audit.emotions
    return [
        ["speaker", *columns, *(["labelled", "unlabelled"] if audit.unlabelled else ["all"])],
        *(
            row(
                name, audit.speaker_emotions.get(name, {}), audit.speaker_ratings.get(name),
                audit.speakers.get(name, 0), audit.speaker_unlabelled.get(name, 0),
            )
            for name in sorted({*audit.speakers, *audit.speaker_unlabelled} - {UNKNOWN})
        ),
        row("all", audit.emotions, audit.rating, audit.utterances, audit.unlabelled),
    ]  # fmt: skip


def _rater_lines(found: Agreement) -> list[str]:
    def shown(score: float | None) -> str:
        return "-" if score is None else f"{score:z.3f}"

    table = [["rater", "utterances", f"{found.metric.upper()} against the others"]]
    each = [[name, str(r.utterances), shown(r.score)] for name, r in found.raters.items()]
    table += each[:_SHOWN_RATERS] if len(each) > 1 else []
    table.append(["all", str(found.utterances), shown(found.score)])
    ties = f", {found.ties} tied" if found.level == "nominal" else ""
    more = len(each) - _SHOWN_RATERS
    return [
        "",
        f"Raters       {found.votes} votes on {found.utterances} utterances: {found.unanimous} "
        f"unanimous{ties}",
        f"Agreement    Krippendorff's alpha {shown(found.alpha)} ({found.level})",
        "",
        *_aligned(table),
        *([f"--json lists the other {more} raters."] if more > 0 else []),
    ]


def audit_text(audit: Audit) -> str:
    """The audit for a terminal."""

    def spread(values: Spread, digits: int, unit: str) -> str:
        low, middle, high = (f"{value:.{digits}f}" for value in astuple(values))
        return f"{low} to {high} {unit}, median {middle}"

    target = counted(len(audit.emotions), "emotion") if audit.target == EMOTION else audit.target
    rest = f"Unlabelled: {audit.unlabelled} utterances, {audit.unlabelled_s / 60:.1f} minutes"
    lines = [
        f"{audit.name}{' (synthetic)' if audit.synthetic else ''}: {audit.utterances} "
        f"{'labelled ' if audit.unlabelled else ''}utterances, {audit.total_s / 60:.1f} minutes, "
        f"{target}, {counted(len(audit.speaker_emotions), 'speaker')}"
        + (f", {counted(audit.sentences, 'sentence')}" if audit.sentences else ""),
        *([rest] if audit.unlabelled else []),
        "",
        *_aligned(_speaker_table(audit)),
        "",
        f"Gender       {', '.join(f'{name} {n}' for name, n in audit.genders.items())}",
        f"Duration     {spread(audit.duration_s, 2, 's')}",
        f"Level        {spread(audit.level_db, 1, 'dBFS')}",
        f"Sample rate  {', '.join(f'{hz} Hz ({n})' for hz, n in audit.rates_hz.items())}",
        f"Clipped      {audit.clipped} utterances",
        *(_rater_lines(audit.agreement) if audit.agreement else ()),
    ]
    sections = {"Skipped": audit.skipped, "Notes": audit.notes, "Warnings": audit.warnings}
    for title, items in sections.items():
        if items:
            lines += ["", title, *(f"- {item}" for item in items)]
    if not audit.warnings:
        lines += ["", "No warnings."]
    return "\n".join(lines)
