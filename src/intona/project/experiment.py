"""A corpus's experiment, put together from the files of the stages before training."""

from pathlib import Path

import numpy as np

from intona.config.schema import Config
from intona.corpus.manifest import Manifest
from intona.runtime.keys import digest
from intona.training.jobs import Experiment, plan_jobs, predictions_key
from intona.evaluation.results import load_predictions
from intona.project.stage import FEATURES, GRAPHS, SPLITS
from intona.splits.fold import Fold, load_folds
from intona.runtime.storage import read_entry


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


def outdated_models(experiment: Experiment, folds: list[Fold], folder: Path) -> tuple[str, ...]:
    """The active models whose predictions in `folder` are missing or come from another plan."""
    models = experiment.config.models
    files = filter(read_entry, (folder / f"{model}.npz" for model in models))
    stored = {run.key for file in files for run in load_predictions(file)}
    plan = plan_jobs(experiment, models, folds)
    outdated = {model for (model, _), jobs in plan.items() if predictions_key(jobs) not in stored}
    return tuple(model for model in models if model in outdated)
