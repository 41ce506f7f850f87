"""A corpus in, a validated manifest out."""

import dataclasses
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from intona.config.schema import Config, IngestConfig
from intona.corpus.demo import TABLE
from intona.corpus.fields import Listing, label
from intona.corpus.folders import read_folder
from intona.corpus.known import KNOWN, shape_notes
from intona.corpus.locate import DEMO, absolute, configured_path, root_of, source_of
from intona.corpus.manifest import SYNTHETIC_MARK, Manifest, Utterance
from intona.corpus.measures import measured
from intona.corpus.table import read_table
from intona.errors import IntonaError, log


def _label_map(settings: IngestConfig) -> dict[str, str]:
    mapping: dict[str, str] = {}
    for old, new in settings.label_map.items():
        if not label(new) or mapping.setdefault(label(old), label(new)) != label(new):
            raise IntonaError(
                f"ingest.label_map must give '{old}' exactly one new name. To leave an emotion "
                "out, list it in ingest.drop_labels."
            )
    return mapping


def _relabelled(
    name: str, listed: Sequence[Utterance], settings: IngestConfig
) -> tuple[list[Utterance], list[str]]:
    """The utterances that are kept, under their final labels, and a line per dropped label."""
    mapping, drop = _label_map(settings), set(map(label, settings.drop_labels))
    counts = Counter(u.emotion for u in listed)
    final = {old: mapping.get(old, old) for old in counts}
    dropped = {old for old, new in final.items() if old in drop or new in drop}
    if unused := sorted((drop - set(final.values()) | set(mapping)) - set(counts)):
        log.info(
            f"{name} has no label {', '.join(unused)} to map or drop. "
            f"Its labels are: {', '.join(sorted(counts))}."
        )
    kept = [
        dataclasses.replace(u, corpus=name, emotion=final[u.emotion])
        for u in listed
        if u.emotion not in dropped
    ]
    lines = [
        f"'{old}' ({counts[old]} utterances) is dropped by ingest.drop_labels."
        for old in sorted(dropped)
    ]
    return kept, lines


def _refusal(source: Path, problems: Sequence[str], usable: int) -> IntonaError:
    total = len(problems) + usable
    lines = [f"{source}: {len(problems)} of {total} utterances cannot be used:"]
    if usable:
        fix = "Mend them, or leave them out with -S ingest.skip_bad_files=true."
    else:
        fix = "None is usable. A table's relative paths start at the table's own folder."
        if total > 50:  # Then they share one cause.
            problems = [*problems[:10], f"... and {total - 10} more."]
    return IntonaError("\n".join([*lines, *(f"  {line}" for line in problems), fix]))


def _find(corpus: str | Path, config: Config) -> tuple[Path, str | None, bool]:
    """The table or folder, its entry in `config.corpus`, and whether it was given by name."""
    text = str(corpus)
    is_name = text == DEMO or text in config.corpus
    if text and absolute(text).exists() and (isinstance(corpus, Path) or not is_name):
        source = absolute(text)
        same = [
            n for n in config.corpus if configured_path(n, config).resolve() == source.resolve()
        ]
        same.sort(key=lambda name: not config.corpus[name].pattern)
        return source, next(iter(same), None), False
    return source_of(text, config) or root_of(text, config), text, True


def _list(source: Path, entry: str | None, config: Config) -> Listing:
    pattern = config.corpus[entry].pattern if entry in config.corpus else None
    if source.is_dir():
        mapping = _label_map(config.ingest)
        words = {*mapping, *mapping.values(), *map(label, config.ingest.drop_labels)}
        return read_folder(source, pattern, entry or "mine", words)
    if pattern:
        log.warning(f"corpus.{entry}.pattern is not used: {source} is a table, not a folder.")
    return read_table(source)


def ingest(corpus: str | Path, config: Config) -> Manifest:
    """Read `demo`, a name in `config.corpus`, a table or a folder, and check all of its audio."""
    source, entry, by_name = _find(corpus, config)
    root = source if source.is_dir() else source.parent
    if entry == DEMO:
        source = root / TABLE
    listing = _list(source, entry, config)
    if entry and (by_name or entry in KNOWN):
        name = entry
    else:
        name = listing.recognised or (source.name if source.is_dir() else source.stem)

    listed, dropped = _relabelled(name, listing.utterances, config.ingest)
    results = measured(source, root, listed, config.run)
    utterances = tuple(row for row in results if isinstance(row, Utterance))
    problems = [*listing.problems, *(row for row in results if isinstance(row, str))]
    if problems and not (config.ingest.skip_bad_files and utterances):
        raise _refusal(source, problems, len(utterances))
    if not utterances:
        fix = "Shorten ingest.drop_labels." if dropped else "Add a row for each below the header."
        raise IntonaError(f"{source} gives no utterances. {fix}")
    if problems:
        log.warning("\n  ".join([f"{name}: skipped {len(problems)} utterances:", *problems]))

    notes = shape_notes(listing.recognised or name, listing.utterances, utterances)
    for note in notes:
        log.warning(note)
    synthetic = (root / SYNTHETIC_MARK).exists()
    return Manifest(name, utterances, {name: root}, synthetic, (*dropped, *problems), tuple(notes))
