"""Which speakers a model serves worst, as a guide to whom to record."""

from collections import Counter
from dataclasses import replace

from intona.evaluation.results import Evaluation
from intona.evaluation.subgroups import Groups
from intona.report.by_group import speakers
from intona.report.page import Block
from intona.report.subject import counted, joined
from intona.studies.reply import Scores, excludes_zero, said

_NAMED = 3  # Of the speakers with the worst scores.


def worst_served(evaluation: Evaluation, cell: str, model: str) -> tuple[list[str], list[Block]]:
    """The conclusions, and a section's blocks. Ratings go by RMSE, which ignores their spread."""
    runs = [replace(run, model=model) for run in evaluation.runs_of(cell)]
    scores = Scores(evaluation := replace(evaluation, runs=runs))
    scored = [evaluation.manifest.utterances[row] for row in runs[0].rows]
    metric = "rmse" if scores.numeric else "uar"
    title = scores.scoring.titles[metric]

    def ranked(field: str) -> tuple[Groups, dict[str, str]]:
        names = [getattr(u, field) for u in scored]
        groups = Groups(evaluation, names, scores.inference.unit_of, metric)
        each = groups.scores(model)
        order = sorted(filter(None, each), key=each.__getitem__, reverse=scores.numeric)
        return groups, {name: f"{each[name]:.3f}" for name in order}

    lines, (groups, genders) = [], ranked("gender")
    if len(genders) > 1:
        worst, *_, best = genders
        gap = groups.gap(model, *((worst, best) if scores.numeric else (best, worst)))
        sizes = Counter({u.speaker: u.gender for u in scored}.values())
        each = [f"{k} {score} ({counted(sizes[k], 'speaker')})" for k, score in genders.items()]
        advice = (
            f"is clear: record {worst} speakers first" if excludes_zero(gap) else "is not clear"
        )
        lines.append(f"{title} by gender: {joined(each)}. The gap, {said(gap)}, {advice}.")
    else:
        lines.append("The corpus does not give two genders that can be compared.")
    groups, people = ranked("speaker")
    if len(people) > _NAMED:
        on = f" on the {counted(len(groups.shared), 'emotion')} that they share" * bool(
            groups.left_out
        )
        each = [f"{name} ({score})" for name, score in people.items()]
        lines.append(f"The speakers with the worst {title}{on} are {joined(each[:_NAMED])}.")
    return lines, speakers(scores)
