"""Feature sets as a folder for the user, with the manifest whose rows they describe."""

from collections.abc import Sequence
from pathlib import Path

from intona.config.schema import Config
from intona.corpus.manifest import Manifest, describe
from intona.features.cache import build_stores
from intona.features.sets import Request
from intona.runtime.outputs import whole_run

MANIFEST = "manifest.json"
_STORE_FILES = ("values.npy", "offsets.npy", "about.json")


def _has_rows(file: Path, manifest: Manifest) -> bool:
    try:
        both = Manifest.load(file, {}), manifest
    except OSError, ValueError, KeyError, TypeError:
        return False
    earlier, now = ([(describe(u), u.digest) for u in each.utterances] for each in both)
    return earlier == now


def save_features(manifest: Manifest, sets: Sequence[Request], config: Config, out: Path) -> None:
    """Sets that are in `out` already stay if they describe the same rows."""
    with whole_run(out, [MANIFEST, *(request.folder for request in sets)]) as run:
        build_stores(manifest, sets, config, run.folder)
        manifest.save(run.folder / MANIFEST)
        if not _has_rows(out / MANIFEST, manifest):
            stores = [path.parent.name for path in out.glob(f"*/{_STORE_FILES[0]}")]
            run.outdated += [f"{store}/{file}" for store in stores for file in _STORE_FILES]
