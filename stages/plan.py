"""Write a small file per model that changes when, and only when, the model must train again."""

from intona.config.schema import Config
from intona.runtime.keys import digest
from intona.project.experiment import load_experiment, training_plan
from intona.project.manifests import split_manifest
from intona.project.stage import PLANS, run, stage_item
from intona.runtime.storage import write_json


def main(config: Config) -> None:
    manifest = split_manifest(stage_item())
    experiment, folds = load_experiment(manifest, config)
    folder = PLANS / manifest.name
    for model in config.models:
        write_json(folder / f"{model}.json", training_plan(experiment, model, folds))
    # A bundle's card also describes the corpus, and gives the score if the model has one.
    bundled = config.bundle.model
    corpus = (manifest.utterances, manifest.synthetic, manifest.skipped)
    card = digest(corpus, config.split, bundled in config.models)
    write_json(folder / "bundle.json", training_plan(experiment, bundled, folds) | {"card": card})


if __name__ == "__main__":
    run(main)
