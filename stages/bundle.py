"""Fit bundle.model on a whole corpus, and save it for use."""

from intona.config.schema import Config
from intona.training.jobs import cross_validate
from intona.evaluation.results import Evaluation
from intona.project.experiment import load_experiment
from intona.project.manifests import split_manifest
from intona.project.stage import BUNDLES, run, stage_item
from intona.inference.packing import write_bundle


def main(config: Config) -> None:
    manifest, model = split_manifest(stage_item()), config.bundle.model
    experiment, folds = load_experiment(manifest, config)
    evaluation = None
    if model in config.models:  # The fold cache gives its train stage the same folds.
        (runs,) = cross_validate([(experiment, (model,), folds)])
        evaluation = Evaluation(manifest, config, folds, runs)
    write_bundle(experiment, manifest, model, BUNDLES / manifest.name, evaluation)


if __name__ == "__main__":
    run(main)
