"""A corpus's experiment, put together from the files of the stages before training."""

import numpy as np

from intona.config.schema import Config
from intona.corpus.manifest import Manifest
from intona.digests import digest
from intona.evaluation.crossval import Experiment
from intona.pipeline.stage import FEATURES, GRAPHS, SPLITS
from intona.splits.fold import Fold, load_folds


def load_experiment(manifest: Manifest, config: Config) -> tuple[Experiment, list[Fold]]:
    with np.load(GRAPHS, allow_pickle=False) as stored:
        graph = stored.get("weights")
    experiment = Experiment.of(manifest, FEATURES / manifest.name, graph, config)
    return experiment, load_folds(SPLITS / manifest.name / "folds.json")


def training_plan(experiment: Experiment, model: str, folds: list[Fold]) -> dict[str, object]:
    """All that a model's predictions depend on, so that DVC need watch nothing else."""
    return {
        "recipe": experiment.recipe(model),
        "folds": digest(folds),
        "labels": digest(experiment.labels),
        "seed": experiment.config.seed,
        "repeats": experiment.config.repeats,
    }
