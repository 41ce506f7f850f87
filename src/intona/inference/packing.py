"""Fitting a model for use, and saving it as a bundle."""

from collections import Counter
from pathlib import Path

from intona.corpus.manifest import Manifest
from intona.training.jobs import Experiment, fit_states
from intona.evaluation.marks import SPEAKER_ADAPTED, SYNTHETIC
from intona.evaluation.results import Evaluation
from intona.inference.bundle import About, Bundle, check_replaceable, save_bundle
from intona.inference.card import Card, Score
from intona.inference.pretrained import stored_encoders, stored_settings
from intona.splits.fold import Fold
from intona.splits.protocols import whole_corpus


def _score(model: str, evaluation: Evaluation | None) -> Score | None:
    if evaluation is None or model not in evaluation.models:
        return None
    protocol, folds = evaluation.config.split.protocol, len(evaluation.folds)
    scores = evaluation.scores(model) | {"baseline_uar": evaluation.confounds.scores["uar"]}
    return Score(protocol, folds, evaluation.marks, **scores)


def fit_bundle(
    experiment: Experiment,
    manifest: Manifest,
    model: str,
    fold: Fold,
    evaluation: Evaluation | None = None,
) -> Bundle:
    """The model as evaluation fits it on this fold's training side."""
    config = experiment.config
    seen = [manifest.utterances[row] for row in fold.train]
    counts = Counter(u.emotion for u in seen)
    applies = {SYNTHETIC: manifest.synthetic, SPEAKER_ADAPTED: config.adapt.speaker}
    card = Card(
        corpora=tuple(dict.fromkeys(u.corpus for u in seen)),
        utterances={label: counts[label] for label in manifest.labels},
        speakers=len({(u.corpus, u.speaker) for u in seen if u.speaker}),
        minutes=round(sum(u.duration_s for u in seen) / 60, 2),
        skipped=len(manifest.skipped),
        marks=tuple(mark for mark, holds in applies.items() if holds),
        score=_score(model, evaluation),
    )
    settings, encoders = stored_settings(model, config), stored_encoders(model, config)
    about = About(model, manifest.labels, settings, encoders, card)
    return Bundle(about, fit_states(experiment, model, fold))


def write_bundle(
    experiment: Experiment, manifest: Manifest, model: str, out: Path, evaluation: Evaluation | None
) -> None:
    """Fit on the whole corpus. If `evaluation` scored this model, the card gives that score."""
    check_replaceable(out)
    fold = whole_corpus(manifest, experiment.config.split)
    save_bundle(fit_bundle(experiment, manifest, model, fold, evaluation), out)
