"""Every step as a function. The command line, the DVC stages and the studies all call these."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from intona.config.papers import say_paper
from intona.config.schema import Config
from intona.corpus.audit import audit
from intona.corpus.combine import combine
from intona.corpus.ingest import ingest_all, ingest_together
from intona.corpus.locate import Corpus
from intona.corpus.manifest import EMOTION, Manifest
from intona.evaluation.results import Evaluation
from intona.features.cache import build_stores
from intona.features.saved import save_features
from intona.graphs.build import graph_weights
from intona.inference.bundle import Bundle, check_replaceable, save_bundle
from intona.inference.card import Score, card_of
from intona.inference.lineage import (
    check_scoring,
    inheriting,
    record_of,
    started,
    unheard_validation,
)
from intona.inference.packing import pack, with_choices
from intona.models.interface import ModelSpec, with_members
from intona.models.starts import HEADS
from intona.registry import Resolver, able_models, model_specs, say_left_out
from intona.runtime.arrays import Arrays
from intona.runtime.bundle_files import GENERAL, HEARD
from intona.runtime.errors import IntonaError, log
from intona.runtime.storage import scratch_folder
from intona.settings import load_config
from intona.splits.fold import Fold
from intona.splits.protocols import make_folds, protocol_named, whole_corpus
from intona.training.jobs import Trial, fit_final, predictions

FEW_LABELS = 40  # Utterances an emotion, up to which `general` gains several points.


def read_corpus(corpus: Corpus, config: Config) -> Manifest:
    """The corpus with those of `split.train_on`, which only ever train."""
    main, *others = ingest_together([corpus, *config.split.train_on], config)
    return combine(main, others, config)


def require_emotions(config: Config) -> None:
    """Before a study, whose claims are all about telling emotions apart."""
    if config.target != EMOTION:
        raise IntonaError(
            f"The papers' studies need emotions, and the target is {config.target}. Set "
            "target=emotion, or compare models on a rating with `intona evaluate`."
        )
    if config.searched or config.select.groups or config.select.columns:
        fix = f"Give {', '.join(config.searched)} one value" if config.searched else "Empty select"
        raise IntonaError(
            f"The papers' studies set their own settings and columns. {fix}, or use "
            "`intona evaluate`."
        )


def build_graphs(models: Iterable[ModelSpec]) -> Arrays:
    """The edge weights of those models and members that have a graph."""
    graphs = (item for model in with_members(models) for item in model.graphs.items())
    return {key: graph_weights(settings) for key, settings in graphs}


def trial(manifest: Manifest, names: Iterable[str], config: Config, folds: list[Fold]) -> Trial:
    """The named models with their settings and graphs, ready to train on these folds."""
    models = model_specs(names, config)
    return Trial(manifest, config, models, folds, build_graphs(models))


def build_features(
    manifest: Manifest, models: Iterable[ModelSpec], config: Config, folder: Path
) -> int:
    """Write the sets that these models train on, and return how many clips were not cached."""
    requests = [
        request.whole for model in models for m in with_members([model]) for request in m.requests
    ]
    return build_stores(manifest, requests, config, folder)


@contextmanager
def temporary_features(trials: Sequence[Trial]) -> Iterator[Path]:
    """A folder with the trials' features. They must share a corpus and feature settings."""
    with scratch_folder() as folder:
        models = [model for each in trials for model in each.models]
        build_features(trials[0].manifest, models, trials[0].config, folder)
        yield folder


def _checked(trial: Trial) -> Trial:
    """Every trial passes through here once before it trains."""
    check_scoring(trial.manifest, trial.models, trial.folds, trial.config)
    return trial


def cross_validate(trials: Sequence[Trial], features: Path) -> list[Evaluation]:
    """Score each trial on its folds. Only folds that are not cached are trained."""
    return _scored([*map(_checked, trials)], features)


def _scored(trials: Sequence[Trial], features: Path) -> list[Evaluation]:
    results = zip(trials, predictions(trials, features), strict=True)
    return [Evaluation(each.manifest, each.config, each.folds, runs) for each, runs in results]


def fit_bundle(trial: Trial, features: Path, fold: Fold | None = None) -> Bundle:
    """The trial's one model, fitted on the whole corpus or on a fold's training side.

    If the trial has folds, the card gives the model's score on them.
    """
    return _bundled(_checked(trial), features, fold)


def _bundled(trial: Trial, features: Path, fold: Fold | None = None) -> Bundle:
    manifest, config, (model,), score = trial.manifest, trial.config, trial.models, None
    if trial.folds:
        (scored,) = _scored([trial], features)
        score = Score.of(scored, model.name)
    fold = unheard_validation(
        manifest, [model], fold or whole_corpus(manifest, config.split), config
    )
    final = fit_final(trial, fold, features)
    model, states = final.model, final.states
    card = inheriting(card_of(manifest, fold.train, config, score), model)
    card = with_choices(card, model, final.searches, config)
    is_head = model.name in HEADS and not manifest.numeric
    if is_head and (record := record_of(manifest, fold.train, config, model.start)):
        states[HEARD] = record
    return Bundle(pack(model, manifest.labels, card, config), states)


def _listed(names: str | Sequence[str] | None) -> list[str]:
    return [names] if isinstance(names, str) else [] if names is None else list(names)


def _read_trial(corpus: Corpus, names: Sequence[str], config: Config, scored: bool) -> Trial:
    """An unknown name or a model for another target is refused before the corpus is read.

    Without names, the setting `models` gives those that can learn the target.
    """
    protocol_named(config.split.protocol)
    models = model_specs(names or able_models(config), config)
    say_paper(config)
    say_left_out(names or config.models, models, config)
    manifest = read_corpus(corpus, config)
    folds = make_folds(manifest, config.split) if scored else []
    planned = _checked(Trial(manifest, config, models, folds, build_graphs(models)))
    if not scored and started(models):  # It may refuse, which should not wait for the features.
        unheard_validation(manifest, models, whole_corpus(manifest, config.split), config)
    for warning in audit(manifest, [(f.name, f.train, f.test) for f in folds]).warnings:
        log.warning(warning)
    return planned


def evaluate(
    corpus: Corpus, models: str | Sequence[str] | None = None, config: Config | None = None
) -> Evaluation:
    """Cross-validate models on a corpus: a table, a folder, a DataFrame or a name."""
    config = config or load_config()
    planned = _read_trial(corpus, _listed(models), config, scored=True)
    with temporary_features([planned]) as features:
        (evaluation,) = _scored([planned], features)
    manifest = planned.manifest
    few = len(manifest.utterances) <= FEW_LABELS * len(manifest.labels)
    if few and not (manifest.numeric or manifest.synthetic or started(planned.models)):
        log.info(
            f"{manifest.name} has few utterances an emotion. Try --model {GENERAL}, which starts "
            "from a model trained on other corpora and needs far fewer labels."
        )
    return evaluation


def train(
    corpus: Corpus,
    model: str | None,
    out: str | Path,
    config: Config | None = None,
    *,
    score: bool = False,
) -> Path:
    """Fit a model (None: bundle.model) on a whole corpus and save it as the bundle `out`.

    With `score`, it is cross-validated first for its card, reusing the folds in the cache.
    """
    config, out = config or load_config(), Path(out)
    check_replaceable(out)
    planned = _read_trial(corpus, [model or config.bundle.model], config, score)
    with temporary_features([planned]) as features:
        save_bundle(_bundled(planned, features), out)
    return out


def extract_features(
    corpus: Corpus, sets: str | Sequence[str], out: str | Path, config: Config | None = None
) -> Manifest:
    """Write each set to `out/<set>/`, and the rows that they describe to `out/manifest.json`."""
    config = config or load_config()
    requests = list(map(Resolver(config).features, _listed(sets)))
    save_features(manifest := ingest_all(corpus, config), requests, config, Path(out))
    return manifest
