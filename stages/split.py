"""Add the corpora of split.train_on to a corpus, and make its folds."""

from intona.api import pooled
from intona.config.schema import Config
from intona.runtime.errors import IntonaError
from intona.project.manifests import ingested
from intona.project.stage import SPLITS, run, stage_item
from intona.splits.fold import save_folds
from intona.splits.protocols import make_folds


def main(config: Config) -> None:
    corpus, others = stage_item(), config.split.train_on
    if inactive := [name for name in others if name not in config.corpora]:
        raise IntonaError(
            f"split.train_on names {', '.join(inactive)}, but DVC reads only the corpora in "
            "`corpora`. List them there too."
        )
    if config.split.protocol == "cross_corpus" and set(others) == {corpus}:
        raise IntonaError(
            f"DVC scores every corpus in `corpora`, and {corpus} has no other to train on. List "
            "two or more in split.train_on: each then trains on the rest."
        )
    manifest = pooled(ingested(corpus, config), [ingested(o, config) for o in others], config)
    save_folds(SPLITS / corpus / "folds.json", make_folds(manifest, config.split))
    manifest.save(SPLITS / corpus / "manifest.json")


if __name__ == "__main__":
    run(main)
