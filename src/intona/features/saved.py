"""Feature sets as a folder for the user, with the manifest whose rows they describe."""

from collections.abc import Sequence
from pathlib import Path

from intona.config.schema import Config
from intona.corpus.manifest import Manifest, describe
from intona.features.cache import build_stores
from intona.features.sets import EXTRACTORS, VIEWS, Request
from intona.runtime.outputs import whole_run

MANIFEST = "manifest.json"
_STORE_FILES = ("values.npy", "offsets.npy", "about.json")


def _has_rows(file: Path, manifest: Manifest) -> bool:
    try:
        both = Manifest.load(file, {}), manifest
    except (OSError, ValueError, KeyError, TypeError):
        return False
    earlier, now = ([(describe(u), u.digest) for u in each.utterances] for each in both)
    return earlier == now


def save_features(manifest: Manifest, sets: Sequence[str], config: Config, out: Path) -> None:
    """Sets that are in `out` already stay if they describe the same rows."""
    with whole_run(out, [MANIFEST, *sets]) as run:
        build_stores(manifest, map(Request, sets), config, run.folder)
        manifest.save(run.folder / MANIFEST)
        if not _has_rows(out / MANIFEST, manifest):
            run.outdated += [f"{s}/{file}" for s in (*EXTRACTORS, *VIEWS) for file in _STORE_FILES]
