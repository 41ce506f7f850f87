"""Train one model on every fold of one corpus. Finished folds come from the cache."""

from intona.config.schema import Config
from intona.training.jobs import cross_validate
from intona.evaluation.results import save_predictions
from intona.project.experiment import load_experiment
from intona.project.manifests import split_manifest
from intona.project.stage import PREDICTIONS, run, stage_pair


def main(config: Config) -> None:
    corpus, model = stage_pair()
    experiment, folds = load_experiment(split_manifest(corpus), config)
    (runs,) = cross_validate([(experiment, (model,), folds)])
    save_predictions(PREDICTIONS / corpus / f"{model}.npz", runs)


if __name__ == "__main__":
    run(main)
