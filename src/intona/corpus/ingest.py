"""A corpus in, a validated manifest out."""

import dataclasses
import posixpath
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from intona.config.schema import Config
from intona.corpus import unlabelled
from intona.corpus.annotations.files import is_annotation
from intona.corpus.annotations.folder import is_annotated
from intona.corpus.annotations.sources import read_source
from intona.corpus.dataframe import FRAME_SOURCE, read_frame
from intona.corpus.demo import TABLE
from intona.corpus.fields import Listing, NoLabels, Reading, some
from intona.corpus.known import KNOWN, SILENT_AS_PUBLISHED, shape_notes
from intona.corpus.labels import idle_settings, labels_in, named_labels, relabelled
from intona.corpus.locate import (
    DEMO,
    Corpus,
    entry_of,
    folder_of,
    in_memory,
    path_given,
    reading_of,
    root_of,
    source_of,
)
from intona.corpus.manifest import EMOTION, SYNTHETIC_MARK, Manifest, Utterance
from intona.corpus.raters import merged
from intona.runtime.errors import IntonaError, log


@dataclass(frozen=True)
class _Corpus:
    """A corpus that is listed, and not yet decoded."""

    name: str
    source: Path  # The table or folder.
    root: Path
    listing: Listing
    reading: Reading


def listed(corpus: Corpus, config: Config, needs_labels: bool = False) -> _Corpus:
    """The corpus's rows, each with all of its votes. No audio is decoded."""
    entry, given = entry_of(corpus, config), path_given(corpus, config)
    if in_memory(corpus):
        source = Path.cwd() / FRAME_SOURCE
    else:
        source = given or source_of(str(corpus), config) or root_of(str(corpus), config)
    reading = reading_of(entry, config)
    root = reading.audio or folder_of(source)
    if entry == DEMO:
        source = root / TABLE

    def read(how: Reading, labels: Collection[str] = ()) -> Listing:
        if in_memory(corpus):
            return read_frame(corpus, source, how)
        return read_source(source, how, labels)

    try:
        listing = read(reading, named_labels(config.ingest))
    except NoLabels as error:
        if needs_labels:
            raise NoLabels(f"{error} {unlabelled.advice(config.target)}") from None
        listing = read(dataclasses.replace(reading, labelled=False))
        listing = dataclasses.replace(
            listing, notes=(*listing.notes, f"Read without labels. {error}")
        )
    if entry and (not given or entry in KNOWN):
        name = entry
    else:
        name = listing.recognised or (source.name if source.is_dir() else source.stem)
    return _Corpus(name, source, root, merged(listing), reading)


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
        how = "in the paths" if corpus.source.name == FRAME_SOURCE else "with --audio DIR"
        fixes.append(f"Relative paths start at {corpus.root}. Give the recordings' folder {how}.")
    tiers = is_annotated(corpus.source) if corpus.source.is_dir() else is_annotation(corpus.source)
    if any(u.start_s or u.end_s for u in present) and not tiers:
        fixes.append(
            "If the times are in another unit, name it, as in --column start_ms=HEADER. If they "
            "are not times within the files, switch them off with --column start= --column end=."
        )
    if any(u.channel for u in present) and any(u.channel for u in corpus.listing.utterances):
        fixes.append("If the column channel means something else, add --column channel=.")
    return IntonaError("\n".join([*lines, *(f"  {line}" for line in problems), *fixes]))


def _manifest(corpus: _Corpus, config: Config, needs_labels: bool = False) -> Manifest:
    """With the unlabelled rows among its `utterances`."""
    name, source, root, listing = corpus.name, corpus.source, corpus.root, corpus.listing
    rows, dropped = relabelled(name, listing.utterances, config.ingest, config.target != EMOTION)
    # Said now if it can be, before hours of audio are decoded.
    if needs_labels and rows and not (listing.problems or dropped):
        unlabelled.refuse_unlearnable(name, rows, config.target)
    results = unlabelled.decoded(source, root, rows, config.run)
    utterances = tuple(row for _, row in results if isinstance(row, Utterance))
    problems, left_out, failed = list(listing.problems), list(listing.left_out), []
    for utterance, result in results:
        if not isinstance(result, str):
            continue
        if PurePosixPath(utterance.path).stem in SILENT_AS_PUBLISHED:
            left_out.append(f"{utterance.path} is silent as published.")
        elif utterances and not utterance.labelled:
            left_out.append(f"Unlabelled: {result}")
        else:
            problems.append(result)
            failed.append(utterance)
    if problems and not (config.ingest.skip_bad_files and utterances):
        raise _refusal(corpus, problems, failed, len(utterances))
    if not utterances:
        fix = "Shorten ingest.drop_labels." if dropped else "Add a row for each below the header."
        raise IntonaError(f"{source} gives no utterances. {fix}")
    if needs_labels:
        unlabelled.refuse_unlearnable(name, utterances, config.target)
    if problems:
        log.warning("\n  ".join([f"{name}: skipped {len(problems)} utterances:", *problems]))
    if left_out:
        log.warning("\n  ".join([f"{name}: left out:", *_first(left_out)]))

    published = listing.utterances if any(u.emotion for u in listing.utterances) else ()
    notes = [*listing.notes, *unlabelled.count_notes(name, utterances)]
    notes += shape_notes(listing.recognised or name, published, utterances) if published else []
    for note in notes:
        log.warning(note)
    places = {root, folder_of(source)}
    if source.name == FRAME_SOURCE:  # It has no folder of its own that could hold the mark.
        places.update(*((root / u.path).parents for u in utterances))
    synthetic = any((place / SYNTHETIC_MARK).exists() for place in places)
    skipped = (*dropped, *left_out, *problems)
    how = {f"{field} from": header for field, header in corpus.reading.columns.items()}
    how |= {f"tier {tier}": role for tier, role in corpus.reading.tiers.items()}
    how |= {"pattern": corpus.reading.pattern} if corpus.reading.pattern else {}
    return Manifest(
        name, utterances, {name: root}, synthetic, skipped, tuple(notes),
        reading=how, target=config.target,
    )  # fmt: skip


def _peers(corpora: Sequence[Corpus], config: Config) -> list[str]:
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
    labels = sorted(labels_in([u for corpus in corpora for u in corpus.listing.utterances]))
    known = (
        f" The labels are: {some(labels, 40)}." if any(": no label" in c for c in causes) else ""
    )
    return IntonaError("\n  ".join(lines) + f"\nCorrect them, or leave them out.{known}")


def _refuse_stray_entries(corpus: Corpus, config: Config) -> None:
    """Refuse an unused entry with columns or a pattern: they were probably meant for `corpus`."""
    if entry_of(corpus, config) or not path_given(corpus, config):
        return
    for name, entry in config.corpus.items():
        if entry.says_how and entry.path == f"data/raw/{name}" and not source_of(name, config):
            raise IntonaError(
                f"corpus.{name} has no effect on {corpus}, since its path is {entry.path}. Set "
                f"corpus.{name}.path to it, or use --column, --audio and --pattern."
            )


def _whole(corpora: Sequence[Corpus], config: Config, needs_labels: bool) -> list[Manifest]:
    _refuse_stray_entries(corpora[0], config)
    own = [listed(corpus, config, needs_labels) for corpus in corpora]
    seen, peers, settings = list(own), _peers(corpora, config), config.ingest
    if not any(u.labelled or u.votes for corpus in own for u in corpus.listing.utterances):
        settings = dataclasses.replace(settings, label_map={}, drop_labels=())
    # A peer is listed only if it is needed, since that may download it.
    while (rows := [u for c in seen for u in c.listing.utterances]) and (
        idle := idle_settings(rows, settings, config.target)
    ):
        if not peers:
            raise _no_effect(idle, seen)
        seen.append(listed(peers.pop(0), config))
    manifests = [_manifest(corpus, config, needs_labels) for corpus in own]
    if config.ingest.channel and not any(map(_has_channels, manifests)):
        seen += [listed(peer, config) for peer in peers]
        if not any(_has_channels(_manifest(peer, config)) for peer in seen[len(own) :]):
            raise _no_effect({"ingest.channel: every recording has one channel."}, seen)
    return manifests


def _has_channels(manifest: Manifest) -> bool:
    return any(utterance.channels > 1 for utterance in manifest.utterances)


def ingest_together(corpora: Sequence[Corpus], config: Config) -> list[Manifest]:
    """`ingest` for the corpora of one run, the scored one first.

    An `ingest` setting must have an effect on one of them, or on another corpus of the project.
    """
    return [manifest.parted() for manifest in _whole(corpora, config, needs_labels=True)]


def ingest(corpus: Corpus, config: Config) -> Manifest:
    """Read `demo`, a name in `config.corpus`, a table or a folder, and check all of its audio."""
    return ingest_together([corpus], config)[0]


def ingest_all(corpus: Corpus, config: Config) -> Manifest:
    """`ingest` that needs no labels. Every row is in `utterances`, in the corpus's order."""
    return _whole([corpus], config, needs_labels=False)[0]
