"""The evaluations that the train stages leave behind."""

from intona.config.schema import Config
from intona.evaluation.results import Evaluation, load_predictions
from intona.project.manifests import split_manifest
from intona.project.stage import PREDICTIONS, SPLITS
from intona.splits.fold import load_folds


def load_evaluations(config: Config) -> list[Evaluation]:
    """One per active corpus. The params decide: files of models that are now off stay on disk."""
    return [
        Evaluation(
            split_manifest(corpus),
            config,
            load_folds(SPLITS / corpus / "folds.json"),
            [
                run
                for model in dict.fromkeys(config.models)
                for run in load_predictions(PREDICTIONS / corpus / f"{model}.npz")
            ],
        )
        for corpus in dict.fromkeys(config.corpora)
    ]
