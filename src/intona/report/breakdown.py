"""The sections that set the predictions against the labels or the ratings."""

import numpy as np

from intona.evaluation.scores import per_emotion, row_shares
from intona.evaluation.statistics import pooled_confusion
from intona.report.charts import grouped_bars, heat_map, identity_scatter
from intona.report.page import Block, Folded
from intona.report.subject import Subject
from intona.report.tabular import Value


def emotions(subject: Subject) -> list[Block]:
    labels = subject.labels
    counts = {model: pooled_confusion(subject.evaluation, model) for model in subject.ranking}
    scores = {model: per_emotion(matrix) for model, matrix in counts.items()}
    sizes = (counts[subject.best].sum(1) // subject.seeds).tolist()
    matrices, tables = [], []
    for model, matrix in counts.items():
        shares = row_shares(matrix)
        heading = subject.heading(f"confusion-{model}", f"{model}: confusion, % of each row")
        matrices.append(heat_map(heading, labels, labels, shares, "actual", "predicted"))
        caption = f"{model}: utterances by actual and predicted emotion"
        per_seed = (matrix / subject.seeds).tolist()
        cells = [[label, *row] for label, row in zip(labels, per_seed, strict=True)]
        digits = int(subject.seeds > 1)
        tables.append(
            subject.table(f"confusion-{model}", caption, ["Actual", *labels], cells, digits)
        )
    rows: list[list[Value]] = [
        [model, label, sizes[i], *(v[i] for v in scores[model].values())]
        for model in subject.ranking
        for i, label in enumerate(labels)
    ]
    header = ["Model", "Emotion", "Utterances", "Recall", "Precision", "F1"]
    recalls = np.array([scores[model]["recall"] for model in subject.ranking])
    heading = subject.heading("recall", "Recall by emotion, %")
    first, *others = matrices
    return [
        "A row of the matrix shows what one emotion's utterances were taken for. Its diagonal is "
        "recall: the share of each emotion that was recognised.",
        first,
        heat_map(heading, subject.ranking, labels, recalls)
        if others
        else grouped_bars(heading, labels, {"": 100 * recalls[0]}, "%", limits=(0, 100), digits=0),
        Folded("The other models' confusion matrices", others),
        Folded("Tables", [subject.table("emotions", "Scores by emotion", header, rows), *tables]),
    ]


def ratings(subject: Subject) -> list[Block]:
    evaluation, target = subject.evaluation, subject.evaluation.manifest.target
    runs = {model: evaluation.runs_of(model)[0] for model in subject.ranking}
    rated = evaluation.actual[evaluation.runs[0].rows]
    series = {"(rated)": rated} | {model: run.ratings for model, run in runs.items()}
    every = np.concatenate(list(series.values()))
    span = float(every.min()), float(every.max())
    figures = [
        identity_scatter(
            subject.heading(
                f"scatter-{model}", f"{model}: CCC {evaluation.scores_of(run)['ccc']:.3f}"
            ),
            np.column_stack([rated, run.ratings]),
            span,
            f"rated {target}",
            f"predicted {target}",
        )
        for model, run in runs.items()
    ]
    rows: list[list[Value]] = [
        [name, *(float(of(values)) for of in (np.mean, np.std, np.min, np.max))]
        for name, values in series.items()
    ]
    header = ["Model", "Mean", "SD", "Lowest", "Highest"]
    return [
        "A perfect prediction lies on the dashed line. Darker dots stand for more utterances."
        + f" This section shows seed {runs[subject.best].seed}." * (subject.seeds > 1),
        *figures[:2],
        subject.table("ratings", f"Rated and predicted {target}", header, rows),
        Folded("The other models", figures[2:]),
    ]
