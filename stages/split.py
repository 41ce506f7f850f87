"""Add the corpora of split.train_on to a corpus, and make its folds."""

from intona.config.places import MANIFESTS, SPLITS
from intona.config.schema import Config
from intona.corpus.combine import combine
from intona.corpus.manifest import Manifest
from intona.project.exchange import with_audio
from intona.project.stage import stage_item
from intona.splits.fold import save_folds
from intona.splits.protocols import make_folds


def main(config: Config) -> None:
    files = (MANIFESTS / f"{name}.json" for name in (stage_item(), *config.split.train_on))
    own, *others = (with_audio(Manifest.load(file, {}), config) for file in files)
    manifest = combine(own, others, config)
    save_folds(SPLITS / own.name / "folds.json", make_folds(manifest, config.split))
    manifest.save(SPLITS / own.name / "manifest.json")
