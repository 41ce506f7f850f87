"""Reading a project's files: its lists of models and studies, and what earlier stages wrote."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import yaml

from intona.config.places import FEATURES, GRAPHS, MLFLOW, PREDICTIONS, SPLITS, from_project
from intona.config.schema import Config
from intona.corpus.locate import root_of
from intona.corpus.manifest import Manifest
from intona.evaluation.results import Evaluation
from intona.models.interface import ModelSpec, with_members
from intona.registry import able_models, model_specs
from intona.runtime.errors import IntonaError
from intona.runtime.storage import read_entry
from intona.settings import load_config
from intona.splits.fold import load_folds
from intona.tracking.connection import DATABASE
from intona.training.jobs import Trial, prediction_keys
from intona.training.predictions import load_predictions

LOGGED = MLFLOW / "logged.json"  # The output of the track stage.
_STARTED = Path("data/started.txt")  # The corpus of each train stage of this run, one a line.


def start_run() -> None:
    """Forget the last run's train stages, and what it logged to a database that is now gone."""
    _STARTED.unlink(missing_ok=True)
    if not (os.environ.get("MLFLOW_TRACKING_URI") or from_project(MLFLOW / DATABASE).exists()):
        LOGGED.unlink(missing_ok=True)


def count_train_stage(corpus: str) -> int:
    """1 for the first train stage of this corpus since `start_run`, 2 for the next, and so on."""
    with _STARTED.open("a", encoding="utf-8") as started:
        print(corpus, file=started)
    return _STARTED.read_text("utf-8").splitlines().count(corpus)


def active_models(config: Config) -> tuple[ModelSpec, ...]:
    """Those that are scored, and the one that is bundled."""
    return model_specs([*able_models(config), config.bundle.model], config)


def _as_written(config: Config) -> Config:
    """DVC names its stages and files after params.yaml, and knows nothing of what a paper sets."""
    return load_config({"paper": None}) if config.paper else config


def scored_by_stage(config: Config) -> dict[str, list[str]]:
    """The models that each train stage scores: its own, or none if the target or the paper leaves
    that out. The first stage also takes those of the paper's models that have no stage.
    """
    listed, able = _as_written(config).models, able_models(config)
    stages = {name: [name] * (name in able) for name in listed}
    stages[listed[0]] += [name for name in able if name not in listed]
    return stages


def stage_models(config: Config) -> dict[str, list[ModelSpec]]:
    """What is trained under each name that a stage reads: the models, after their members."""
    names = {model.name: [model.name] for model in active_models(config)}
    for name, own in (
        *scored_by_stage(config).items(),
        (_as_written(config).bundle.model, [config.bundle.model]),
    ):
        names.setdefault(name, []).extend(own)
    return {name: with_members(model_specs(own, config)) for name, own in names.items()}


def study_settings(config: Config) -> tuple[list[str], bool, str]:
    """The studies that are switched on, whether in full, and the model that questions ask about."""
    settings = yaml.safe_load(Path("studies.yaml").read_bytes())
    if not isinstance(full := settings.get("full_studies"), bool):
        raise IntonaError(f"studies.yaml: full_studies cannot be {full!r}. Write true or false.")
    return settings["studies"], full, str(settings.get("study_model") or config.bundle.model)


def with_audio(manifest: Manifest, config: Config) -> Manifest:
    """The manifest, knowing where its recordings lie on this machine."""
    return replace(manifest, roots={name: root_of(name, config) for name in manifest.corpora})


def load_trial(corpus: str, names: Iterable[str], config: Config) -> Trial:
    models = model_specs(names, config)
    manifest = Manifest.load(SPLITS / corpus / "manifest.json", {})
    if any(model.start for model in with_members(models)):  # It is checked against the audio.
        manifest = with_audio(manifest, config)
    graphs = {k: v for m in models for k, v in (read_entry(GRAPHS / f"{m.name}.npz") or {}).items()}
    return Trial(manifest, config, models, load_folds(SPLITS / corpus / "folds.json"), graphs)


def outdated(trial: Trial) -> Trial:
    """The trial with only those models whose saved predictions are stale or missing."""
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
        files = (PREDICTIONS / corpus / f"{model}.npz" for model in scored_by_stage(config))
        runs = [run for file in files for run in load_predictions(file)]
        trial = load_trial(corpus, (), config)
        evaluations.append(Evaluation(trial.manifest, config, trial.folds, runs))
    return evaluations
