"""The sections that look inside the models: learning curves, calibration and embeddings."""

from dataclasses import dataclass

import numpy as np

from intona.evaluation.result_files import mean_curves
from intona.evaluation.results import Evaluation
from intona.report.charts import line_chart, scatter
from intona.report.methods import LOSSES
from intona.report.page import Block, Folded
from intona.report.subject import Subject
from intona.report.tabular import Value
from intona.runtime.arrays import Floats, Ints
from intona.training.predictions import Predictions

_BINS = 10
_FEWEST_IN_BIN = 5  # Fewer predictions make a point that is mostly noise.
_CALIBRATION_LINES = 3
_MOST_POINTS = 300


def learning(subject: Subject) -> list[Block]:
    rows: list[list[Block]] = []
    for model in subject.ranking:
        curves = mean_curves(subject.evaluation.runs_of(model))
        figures: list[Block] = []
        for ending, label in (("loss", "loss"), (subject.scoring.key, subject.scoring.title)):
            series = {
                name.partition("_")[0]: (range(1, len(curve) + 1), curve)
                for name, curve in reversed(curves.items())  # Validation keeps the first colour.
                if name.endswith(ending)
            }
            if series:
                heading = subject.heading(f"curve-{ending}-{model}", f"{model}: {label} by epoch")
                limits = (0, 1) if ending == "uar" else None
                figures.append(line_chart(heading, series, "epoch", label, y_limits=limits))
        if figures:
            rows.append(figures)
    if not rows:
        return []
    return [
        "Means over the folds and seeds, up to the last epoch that all of them reached. The "
        "validation part is split off the training side."
        + " Only the training loss includes label smoothing and center loss."
        * (not subject.numeric),
        *rows[0],
        Folded("The other networks", [figure for row in rows[1:] for figure in row]),
    ]


@dataclass(frozen=True)
class Reliability:
    """The top probability against accuracy, in those of ten equal bins that are not empty."""

    counts: Ints
    confidence: Floats
    accuracy: Floats

    @classmethod
    def of(cls, probabilities: Floats, actual: Ints) -> Reliability:
        top, right = probabilities.max(1), probabilities.argmax(1) == actual
        _, bins = np.unique(np.minimum((top * _BINS).astype(int), _BINS - 1), return_inverse=True)
        counts = np.bincount(bins)
        return cls(counts, np.bincount(bins, top) / counts, np.bincount(bins, right) / counts)

    @property
    def error(self) -> float:
        """The expected calibration error."""
        return float(np.average(np.abs(self.confidence - self.accuracy), weights=self.counts))


def _calibration_scores(probabilities: Floats, actual: Ints) -> list[float]:
    right = probabilities[np.arange(len(actual)), actual]
    return [
        float(probabilities.max(1).mean()),
        Reliability.of(probabilities, actual).error,
        float((np.square(probabilities).sum(1) - 2 * right + 1).mean()),
    ]


def calibration(subject: Subject) -> list[Block]:
    evaluation = subject.evaluation
    series: dict[str, tuple[Floats, Floats]] = {}
    rows: list[list[Value]] = []
    for model in subject.ranking:
        pairs = [(r.probabilities, evaluation.actual[r.rows]) for r in evaluation.runs_of(model)]
        scores = np.mean([_calibration_scores(*pair) for pair in pairs], 0).tolist()
        rows.append([model, evaluation.scores(model)["accuracy"], *scores])
        if len(series) < _CALIBRATION_LINES:
            bins = Reliability.of(*map(np.concatenate, zip(*pairs, strict=True)))
            kept = bins.counts >= _FEWEST_IN_BIN * len(pairs)
            series[model] = (bins.confidence[kept], bins.accuracy[kept])
    heading = subject.heading("calibration", "Accuracy at each level of confidence")
    header = ["Model", "Accuracy", "Confidence", "ECE", "Brier"]
    return [
        "Confidence is the probability that a model gives its own answer. A model below the "
        "diagonal is overconfident. The expected calibration error (ECE) is the mean gap to the "
        f"diagonal over {_BINS} bins; bins of fewer than {_FEWEST_IN_BIN} utterances are not "
        "drawn. The Brier score is the probabilities' squared error. For both, lower is better.",
        line_chart(heading, series, "confidence", "accuracy", y_limits=(0, 1), diagonal=True),
        subject.table("calibration", "Calibration", header, rows),
    ]


def spread_ratio(embeddings: Floats, actual: Ints) -> float:
    """RMS distance to the own emotion's centre, over that of the centres to the overall mean."""
    centred = embeddings - embeddings.mean(0, dtype=np.float64)
    between = sum(
        np.count_nonzero(actual == label) * np.square(centred[actual == label].mean(0)).sum()
        for label in np.unique(actual)
    )
    within = max(0.0, np.square(centred).sum() - between)
    return float(np.sqrt(within / between)) if between > 0 and np.ptp(actual) else np.nan


def mean_spread_ratio(evaluation: Evaluation, model: str) -> float:
    """`spread_ratio` within each fold, since folds' embeddings are not comparable, averaged."""
    ratios = [
        spread_ratio(run.embeddings[run.folds == k], evaluation.actual[run.rows[run.folds == k]])
        for run in evaluation.runs_of(model)
        for k in np.unique(run.folds)
    ]
    defined = [ratio for ratio in ratios if np.isfinite(ratio)]
    return float(np.mean(defined)) if defined else np.nan


def _loss(subject: Subject) -> str:
    config = subject.evaluation.config
    return "searched" if "model.loss" in config.searched else config.model.loss


def embedding_figure(subject: Subject, run: Predictions) -> Block:
    """A sample of the largest scored fold on its two principal components."""
    fold = int(np.bincount(run.folds).argmax())
    inside = np.flatnonzero(run.folds == fold)
    kept = np.random.default_rng(0).permutation(inside)[:_MOST_POINTS]
    centred = run.embeddings[kept] - run.embeddings[kept].mean(0, dtype=np.float64)
    axes = np.linalg.svd(centred, full_matrices=False)[2][:2]
    points = np.pad(centred @ axes.T, ((0, 0), (0, 2 - len(axes))))
    actual = subject.evaluation.actual[run.rows[kept]]
    groups = {label: points[actual == i] for i, label in enumerate(subject.labels)}
    title = f"{run.model}, loss {_loss(subject)}: embeddings"
    heading = subject.heading(
        f"embeddings-{run.model}", f"{title} of fold {run.details[fold].name}"
    )
    return scatter(heading, groups, "first principal component", "second principal component")


def embeddings(subject: Subject) -> list[Block]:
    evaluation, loss = subject.evaluation, _loss(subject)
    firsts = [evaluation.runs_of(model)[0] for model in subject.ranking]
    runs = [run for run in firsts if run.embeddings.shape[1]]
    if not runs:
        return []
    figures = [embedding_figure(subject, run) for run in runs]
    rows: list[list[Value]] = [
        [r.model, loss, mean_spread_ratio(evaluation, r.model)] for r in runs
    ]
    other = next(name for name in LOSSES if name != loss)
    caption = "Spread within emotions over spread between them"
    return [
        "An embedding is a network's inner summary of an utterance. The networks were trained with "
        f"{LOSSES.get(loss, 'the loss that each fold chose')}. Center loss pulls each utterance "
        "towards its emotion's centre, which should tighten the clusters and lower the ratio. To "
        f"compare, run again with -S model.loss={other}. Each plot shows up to {_MOST_POINTS} "
        "scored utterances of one fold; the ratio uses all dimensions and is the mean over folds.",
        figures[0],
        subject.table("spread", caption, ["Model", "Loss", "Within / between"], rows, digits=2),
        Folded("The other networks", figures[1:]),
    ]
