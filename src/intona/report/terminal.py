"""The short ranked table that ends a run."""

import itertools

from intona.evaluation.baseline import BASELINE, FACTORS
from intona.evaluation.export import marked_name
from intona.evaluation.jackknife import CONFIDENCE
from intona.evaluation.results import Evaluation
from intona.evaluation.statistics import METRICS, Inference, chance, places
from intona.report.subject import joined, ties


def ranked_table(evaluation: Evaluation) -> str:
    """The models by UAR, with its interval, above the scores of guessing."""
    inference, ranked = Inference(evaluation), places(evaluation)

    def row(name: str, scores: dict[str, float], interval: str) -> list[str]:
        uar, *others = (f"{scores[metric]:.3f}" for metric in METRICS)
        return [name, uar, interval, *others]

    first, *rest = METRICS.values()
    rows = [["Model", first, f"{CONFIDENCE:.0%} interval", *rest]]
    for model in itertools.chain(*ranked):
        _, low, high = inference.interval(model)
        rows.append(row(model, evaluation.scores(model), f"{low:.3f} to {high:.3f}"))
    rows.append(row(f"({BASELINE})", evaluation.confounds.scores, ""))
    rows.append(row("(chance)", chance(evaluation), ""))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]

    seeds = len(evaluation.runs_of(evaluation.models[0]))
    lines = [
        f"{marked_name(evaluation)}: {len(evaluation.runs[0].rows):,} utterances, "
        f"protocol {evaluation.config.split.protocol}"
        + (f", mean of {seeds} seeds" if seeds > 1 else ""),
        *("  ".join([r[0].ljust(widths[0]), *map(str.rjust, r[1:], widths[1:])]) for r in rows),
        *ties(ranked),
        inference.description,
        f"({BASELINE}) sees only the {joined(FACTORS)}.",
        *filter(None, [evaluation.confounds.warning]),
    ]
    if skipped := evaluation.manifest.skipped:
        lines.append(f"Left out: {len(skipped):,}. details.json lists them.")
    return "\n".join(lines)
