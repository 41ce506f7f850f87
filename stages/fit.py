"""Fit the folds of all outdated models in one pool of workers, for the train stages to find.

DVC runs one stage at a time. Left to the train stages, each model would start workers of its own
and could keep no more of them busy than it has folds.
"""

from intona.config.schema import Config
from intona.training.jobs import train_folds
from intona.project.experiment import load_experiment, outdated_models
from intona.project.manifests import split_manifest
from intona.project.stage import FITTED, PREDICTIONS, run
from intona.runtime.storage import write_json


def main(config: Config) -> None:
    cells = []
    for corpus in dict.fromkeys(config.corpora):
        experiment, folds = load_experiment(split_manifest(corpus), config)
        cells.append((experiment, outdated_models(experiment, folds, PREDICTIONS / corpus), folds))
    train_folds(cells)
    write_json(FITTED, {"corpora": config.corpora, "models": config.models})


if __name__ == "__main__":
    run(main)
