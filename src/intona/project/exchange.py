"""Reading a project's files: its lists of models and studies, and what earlier stages wrote."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import yaml

from intona.config.schema import Config
from intona.corpus.locate import root_of
from intona.corpus.manifest import Manifest
from intona.evaluation.results import Evaluation
from intona.models.interface import ModelSpec
from intona.project.stage import FEATURES, GRAPHS, PREDICTIONS, SPLITS
from intona.registry import model_specs
from intona.runtime.errors import IntonaError
from intona.runtime.storage import read_entry
from intona.splits.fold import load_folds
from intona.training.jobs import Trial, prediction_keys
from intona.training.predictions import load_predictions


def active_models(config: Config) -> tuple[ModelSpec, ...]:
    """Those that are scored, and the one that is bundled."""
    return model_specs([*config.models, config.bundle.model], config)


def full_studies() -> bool:
    full = yaml.safe_load(Path("studies.yaml").read_bytes())["full_studies"]
    if not isinstance(full, bool):
        raise IntonaError(f"studies.yaml: full_studies cannot be {full!r}. Write true or false.")
    return full


def with_audio(manifest: Manifest, config: Config) -> Manifest:
    """The manifest, knowing where its recordings lie on this machine."""
    return replace(manifest, roots={name: root_of(name, config) for name in manifest.corpora})


def load_trial(corpus: str, names: Iterable[str], config: Config) -> Trial:
    models, manifest = (
        model_specs(names, config),
        Manifest.load(SPLITS / corpus / "manifest.json", {}),
    )
    graphs = {k: v for m in models for k, v in (read_entry(GRAPHS / f"{m.name}.npz") or {}).items()}
    return Trial(manifest, config, models, load_folds(SPLITS / corpus / "folds.json"), graphs)


def outdated(trial: Trial) -> Trial:
    """The trial without the models whose saved predictions it would only give again."""
    corpus = trial.manifest.name
    files = filter(read_entry, (PREDICTIONS / corpus / f"{m.name}.npz" for m in trial.models))
    saved = {run.key for file in files for run in load_predictions(file)}
    keys = prediction_keys(trial, FEATURES / corpus)
    names = {name for (name, _), key in keys.items() if key not in saved}
    return replace(trial, models=tuple(model for model in trial.models if model.name in names))


def load_evaluations(config: Config) -> list[Evaluation]:
    """One per active corpus. The params decide: files of models that are now off stay on disk."""
    evaluations = []
    for corpus in dict.fromkeys(config.corpora):
        files = (PREDICTIONS / corpus / f"{model}.npz" for model in dict.fromkeys(config.models))
        trial, runs = (
            load_trial(corpus, (), config),
            [r for f in files for r in load_predictions(f)],
        )
        evaluations.append(Evaluation(trial.manifest, config, trial.folds, runs))
    return evaluations
