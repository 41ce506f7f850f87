"""A corpus in, a validated manifest out."""

import posixpath
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from intona.config.schema import Config
from intona.corpus.demo import TABLE
from intona.corpus.fields import Listing, Reading, some
from intona.corpus.folders import read_folder
from intona.corpus.known import KNOWN, SILENT_AS_PUBLISHED, shape_notes
from intona.corpus.labels import idle_settings, named_labels, relabelled
from intona.corpus.locate import (
    DEMO,
    entry_of,
    folder_of,
    path_given,
    reading_of,
    root_of,
    source_of,
)
from intona.corpus.manifest import SYNTHETIC_MARK, Manifest, Utterance
from intona.corpus.measures import measured
from intona.corpus.table import read_table
from intona.runtime.errors import IntonaError, log


@dataclass(frozen=True)
class _Corpus:
    """A corpus that is listed, and not yet decoded."""

    name: str
    source: Path  # The table or folder.
    root: Path
    listing: Listing
    reading: Reading


def _listed(corpus: str | Path, config: Config) -> _Corpus:
    entry, given = entry_of(corpus, config), path_given(corpus, config)
    source = given or source_of(str(corpus), config) or root_of(str(corpus), config)
    reading = reading_of(entry, config)
    root = reading.audio or folder_of(source)
    if entry == DEMO:
        source = root / TABLE
    if source.is_dir():
        listing = read_folder(source, reading, named_labels(config.ingest))
    else:
        listing = read_table(source, reading)
    if entry and (not given or entry in KNOWN):
        name = entry
    else:
        name = listing.recognised or (source.name if source.is_dir() else source.stem)
    return _Corpus(name, source, root, listing, reading)


def _first(lines: Sequence[str]) -> Sequence[str]:
    return lines if len(lines) <= 20 else [*lines[:10], f"... and {len(lines) - 10} more."]


def _refusal(
    corpus: _Corpus, problems: Sequence[str], failed: Sequence[Utterance], usable: int
) -> IntonaError:
    total = len(problems) + usable
    lines = [f"{corpus.source}: {len(problems)} of {total} utterances cannot be used:"]
    if usable:
        fixes = ["Mend them, or leave them out with -S ingest.skip_bad_files=true."]
    else:
        fixes = ["None is usable."]
        problems = _first(problems)  # They share one cause.
    present = [u for u in failed if posixpath.exists(corpus.root / u.path)]
    if len(present) < len(failed) and not usable:
        fixes.append(
            f"Relative paths start at {corpus.root}. Give the recordings' folder with --audio DIR."
        )
    if any(u.start_s or u.end_s for u in present):
        fixes.append(
            "If the times are in another unit, name it, as in --column start_ms=HEADER. If they "
            "are not times within the files, switch them off with --column start= --column end=."
        )
    if any(u.channel for u in present) and any(u.channel for u in corpus.listing.utterances):
        fixes.append("If the column channel means something else, add --column channel=.")
    return IntonaError("\n".join([*lines, *(f"  {line}" for line in problems), *fixes]))


def _manifest(corpus: _Corpus, config: Config) -> Manifest:
    name, source, root, listing = corpus.name, corpus.source, corpus.root, corpus.listing
    listed, dropped = relabelled(name, listing.utterances, config.ingest)
    results = measured(source, root, listed, config.run)
    utterances = tuple(row for row in results if isinstance(row, Utterance))
    problems, left_out, failed = list(listing.problems), list(listing.left_out), []
    for utterance, result in zip(listed, results, strict=True):
        if isinstance(result, str) and PurePosixPath(utterance.path).stem in SILENT_AS_PUBLISHED:
            left_out.append(f"{utterance.path} is silent as published.")
        elif isinstance(result, str):
            problems.append(result)
            failed.append(utterance)
    if problems and not (config.ingest.skip_bad_files and utterances):
        raise _refusal(corpus, problems, failed, len(utterances))
    if not utterances:
        fix = "Shorten ingest.drop_labels." if dropped else "Add a row for each below the header."
        raise IntonaError(f"{source} gives no utterances. {fix}")
    if problems:
        log.warning("\n  ".join([f"{name}: skipped {len(problems)} utterances:", *problems]))
    if left_out:
        log.warning("\n  ".join([f"{name}: left out:", *_first(left_out)]))

    notes = shape_notes(listing.recognised or name, listing.utterances, utterances)
    for note in notes:
        log.warning(note)
    synthetic = any((place / SYNTHETIC_MARK).exists() for place in (root, folder_of(source)))
    skipped = (*dropped, *left_out, *problems)
    how = {f"{field} from": header for field, header in corpus.reading.columns.items()}
    how |= {"pattern": corpus.reading.pattern} if corpus.reading.pattern else {}
    return Manifest(name, utterances, {name: root}, synthetic, skipped, tuple(notes), reading=how)


def _peers(corpora: Sequence[str | Path], config: Config) -> list[str]:
    """The other corpora to which the `ingest` settings apply and which are not read here."""
    active = config.corpora if entry_of(corpora[0], config) in config.corpora else ()
    read = {entry_of(corpus, config) or str(corpus) for corpus in corpora}
    return [
        name
        for name in dict.fromkeys([*config.split.train_on, *active])
        if (entry_of(name, config) or name) not in read
    ]


def _no_effect(causes: set[str], corpora: Sequence[_Corpus]) -> IntonaError:
    lines = [f"Settings without effect on {', '.join(c.name for c in corpora)}:", *sorted(causes)]
    labels = sorted({u.emotion for corpus in corpora for u in corpus.listing.utterances})
    known = f" The labels are: {some(labels, 40)}." if any("label" in c for c in causes) else ""
    return IntonaError("\n  ".join(lines) + f"\nCorrect them, or leave them out.{known}")


def _refuse_stray_entries(corpus: str | Path, config: Config) -> None:
    """Refuse an unused entry with columns or a pattern: they were probably meant for `corpus`."""
    if entry_of(corpus, config) or not path_given(corpus, config):
        return
    for name, entry in config.corpus.items():
        if entry.says_how and entry.path == f"data/raw/{name}" and not source_of(name, config):
            raise IntonaError(
                f"corpus.{name} has no effect on {corpus}, since its path is {entry.path}. Set "
                f"corpus.{name}.path to it, or use --column, --audio and --pattern."
            )


def ingest_together(corpora: Sequence[str | Path], config: Config) -> list[Manifest]:
    """`ingest` for the corpora of one run, the scored one first.

    An `ingest` setting must have an effect on one of them, or on another corpus of the project.
    """
    _refuse_stray_entries(corpora[0], config)
    own = [_listed(corpus, config) for corpus in corpora]
    seen, peers = list(own), _peers(corpora, config)
    # A peer is listed only if it is needed, since that may download it.
    while (rows := [u for c in seen for u in c.listing.utterances]) and (
        idle := idle_settings(rows, config.ingest)
    ):
        if not peers:
            raise _no_effect(idle, seen)
        seen.append(_listed(peers.pop(0), config))
    manifests = [_manifest(corpus, config) for corpus in own]
    if config.ingest.channel and not any(map(_has_channels, manifests)):
        seen += [_listed(peer, config) for peer in peers]
        if not any(_has_channels(_manifest(peer, config)) for peer in seen[len(own) :]):
            raise _no_effect({"ingest.channel: every recording has one channel."}, seen)
    return manifests


def _has_channels(manifest: Manifest) -> bool:
    return any(utterance.channels > 1 for utterance in manifest.utterances)


def ingest(corpus: str | Path, config: Config) -> Manifest:
    """Read `demo`, a name in `config.corpus`, a table or a folder, and check all of its audio."""
    return ingest_together([corpus], config)[0]
