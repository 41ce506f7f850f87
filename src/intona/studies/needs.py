"""The study `features`: which groups of features a model needs, and which way they move it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from intona import api
from intona.config.schema import Config
from intona.corpus.fields import some
from intona.corpus.manifest import Manifest
from intona.evaluation.statistics import Interval, chance
from intona.features.column_groups import GROUPS, OTHER, groups_in, touching, within
from intona.models.interface import ModelSpec, with_members
from intona.registry import model_specs
from intona.report.charts import interval_chart
from intona.report.page import Block, Folded, Section
from intona.report.subject import joined, limits
from intona.report.tabular import Value, with_interval
from intona.runtime.errors import IntonaError
from intona.splits.fold import Fold
from intona.studies.cells import Cell, run_cells
from intona.studies.cues import measure_cues
from intona.studies.directions import Moved, in_model, in_speech
from intona.studies.reply import WITH_INTERVALS, Reply, Scores, said, with_zero
from intona.studies.swaps import draw_donors, swapped_runs, vary_within_speakers

_ALL = "all"


def _readers(model: ModelSpec) -> list[ModelSpec]:
    return [each for each in with_members([model]) if each.requests]


def _spoken(group: str) -> str:
    return "the other columns" if group == OTHER else group.replace("_", " ")


def groups_read(model: ModelSpec, config: Config) -> list[str]:
    """Refuses a model of which the question cannot be asked."""
    for reader in _readers(model):
        read = {(each.requests[0].folder, each.selected) for each in reader.samples}
        if len(read) > 1 or ("gmm" in reader.settings and "gmm.columns" in config.searched):
            raise IntonaError(
                f"The study sets the columns that {reader.name} reads, so it cannot search among "
                "them. Give its feature set, its columns and select one value each."
            )
    mixtures = [("gmm", r.settings["gmm"]) for r in _readers(model) if "gmm" in r.settings]
    for key, section in ("select", config.select), *mixtures:
        if section.columns:
            raise IntonaError(
                f"The study compares whole groups, so it cannot follow {key}.columns. Leave that "
                "empty, or narrow the study with select.groups."
            )
    instead = "Choose a model that reads named features, such as svm, gmm, fusion or gcn_bilstm"
    for reader in _readers(model):
        if "encoder" in reader.requests[0].spec.settings:  # Naming its columns would download it.
            raise IntonaError(
                f"{reader.name} reads an encoder, whose units belong to no group: any of them may "
                f"carry pitch or timing. {instead}."
            )
        if groups_in(reader.columns) == [OTHER]:
            raise IntonaError(
                f"{reader.name} reads {reader.requests[0].folder}, whose columns "
                f"({some(reader.columns)}) belong to no group. Start each column's name with one "
                f"of: {', '.join(GROUPS[:-1])}."
            )
    groups = groups_in([column for reader in _readers(model) for column in reader.columns])
    if len(groups) < 2:
        raise IntonaError(
            f"{model.name} reads {_spoken(groups[0])} alone, so there are no groups to compare. "
            f"{instead}."
        )
    return groups


def _ablations(model: ModelSpec, groups: Sequence[str]) -> tuple[list[Cell], list[str]]:
    """The cells, and a note for each that would leave a member nothing to read."""
    subsets = {f"without {group}": [g for g in groups if g != group] for group in groups}
    subsets |= {f"only {group}": [group] for group in groups}
    cells, notes = [Cell(_ALL, model.name)], []
    for name, kept in subsets.items():
        if idle := [r.name for r in _readers(model) if not len(within(r.columns, kept))]:
            notes.append(f"Not trained: '{name}', which leaves {joined(idle)} no column.")
        else:
            cells.append(Cell(name, model.name, {"select.groups": kept}))
    return cells, notes


@dataclass(frozen=True)
class _Need:
    permuted: Interval  # The score that is lost, like the next.
    without: Interval | None
    alone: Interval | None

    @classmethod
    def of(cls, scores: Scores, group: str) -> _Need:
        cells, without, alone = scores.evaluation.models, f"without {group}", f"only {group}"
        return cls(
            scores.gain([_ALL], [cell for cell in cells if cell.startswith(f"permuted {group} ")]),
            scores.gain([_ALL], [without]) if without in cells else None,
            scores.of([alone]) if alone in cells else None,
        )

    @property
    def verdict(self) -> str:
        if self.without and self.without.low > 0:
            return "needed"
        if self.without and self.without.high < 0:
            return "harmful"
        return "used" if self.permuted.low > 0 else "no clear use"

    def sentence(self, group: str) -> str:
        parts = [f"Permuting it costs {said(self.permuted)}"]
        if self.without:
            parts.append(f"training without it costs {said(self.without)}")
        if self.alone:
            parts.append(f"alone it scores {said(self.alone)}")
        return f"{_spoken(group).capitalize()}: {self.verdict}. {'; '.join(parts)}."


def _headline(needs: Mapping[str, _Need]) -> str:
    needed, used = (
        joined(named)
        if (named := [_spoken(g) for g in needs if needs[g].verdict == verdict])
        else ""
        for verdict in ("needed", "used")
    )
    text = f"it needs {needed}" if needed else "it is not shown to need any one group"
    return text + f", {'and also' if needed else 'but'} uses {used}" * bool(used)


def _figures(scores: Scores, needs: Mapping[str, _Need]) -> list[Block]:
    title, key = scores.scoring.title, scores.scoring.key
    losses: dict[tuple[str, str], Mapping[str, Interval | None]] = {
        ("ablation", "Trained without a group"): {g: need.without for g, need in needs.items()},
        ("permutation", "With a group permuted"): {g: need.permuted for g, need in needs.items()},
    }
    figures: list[Block] = [
        interval_chart(
            scores.heading(name, f"{text}, {WITH_INTERVALS}"),
            shown,
            f"{title} lost",
            limits=with_zero(shown.values()),
            reference=("no loss", 0),
        )
        for (name, text), own in losses.items()
        if (shown := {_spoken(group): loss for group, loss in own.items() if loss})
    ]
    alone = {_ALL: scores.of([_ALL])} | {_spoken(g): n.alone for g, n in needs.items() if n.alone}
    heading = scores.heading("alone", f"Trained on one group alone, {WITH_INTERVALS}")
    guess, span = ("chance", chance(scores.evaluation)[key]), limits(key, alone.values())
    return [*figures, interval_chart(heading, alone, title, limits=span, reference=guess)]


def _blocks(scores: Scores, model: ModelSpec, needs: Mapping[str, _Need]) -> list[Block]:
    header = ["Group", "Columns", "Verdict"]
    for title in "Lost without", "Lost if permuted", "Alone":
        header += with_interval(title)
    rows: list[list[Value]] = []
    members: list[list[Value]] = []
    for group, need in needs.items():
        own: list[list[Value]] = [
            [group, reader.name, reader.columns[i]]
            for reader in _readers(model)
            for i in touching(reader.columns, group)
        ]
        ends = [v for each in (need.without, need.permuted, need.alone) for v in each or [None] * 3]
        rows.append([group, len(own), need.verdict, *ends])
        members += own
    caption = f"{scores.scoring.title} by group of features, {WITH_INTERVALS}"
    listing = scores.table("columns", "Each group's columns", ["Group", "Model", "Column"], members)
    return [
        "A group is needed if a model that is trained without it scores clearly less, and harmful "
        "if that scores clearly more. It is used if only permuting it costs clearly: the model "
        "relies on it, but may find the same in other groups. Losses are paired by speaker. "
        "A group of many columns tends to cost more when it is permuted.",
        *_figures(scores, needs),
        scores.table("groups", caption, header, rows),
        Folded("Each group's columns", [listing]),
    ]


def run(manifest: Manifest, config: Config, name: str, folds: list[Fold], repeats: int) -> Reply:
    (model,), protocol = model_specs([name], config), config.split.protocol
    groups = groups_read(model, config)
    cells, notes = _ablations(model, groups)
    (panel,) = run_cells(manifest, config, {protocol: folds}, {protocol: cells})
    evaluation, random = panel.evaluation, np.random.default_rng(config.seed)
    if not (by_speaker := vary_within_speakers(evaluation)):
        notes.append(
            "Most speakers have one label, so groups are permuted between speakers, and a loss "
            "may be that of the voice."
        )
    donors = [draw_donors(evaluation, by_speaker, random) for _ in range(repeats)]
    swaps = [(group, each) for group in groups for each in donors]
    trial, intact = api.trial(manifest, [name], config, folds), evaluation.runs_of(_ALL)
    with api.temporary_features([trial]) as features:
        permuted = swapped_runs(trial, features, intact, swaps)
    runs, moved = list(evaluation.runs), dict[str, Moved]()
    for i, ((group, each), own) in enumerate(zip(swaps, permuted, strict=True)):
        for new, old in zip(own, intact, strict=True):
            runs.append(replace(new, model=f"permuted {group} {i % repeats + 1}"))
            moved.setdefault(group, []).append(
                (each[old.rows], new.probabilities - old.probabilities)
            )
    scores = Scores(replace(evaluation, runs=runs))
    needs = {group: _Need.of(scores, group) for group in groups}
    if OTHER in groups:
        unnamed = [r.columns[i] for r in _readers(model) for i in touching(r.columns, OTHER)]
        notes.append(f"The other columns are those whose names tell no group: {some(unnamed)}.")
    if unread := [_spoken(group) for group in GROUPS[:-1] if group not in groups]:
        notes.append(f"{name} reads no column of {joined(unread)}.")
    cues = measure_cues(manifest, config)
    told, speech = in_speech(scores, cues)
    used = [g for g, need in needs.items() if need.verdict == "needed" or need.permuted.low > 0]
    heard, responses = in_model(scores, name, cues, moved, used) if by_speaker else ([], [])
    lines = [f"With all its groups, the {scores.scoring.title} is {said(scores.of([_ALL]))}."]
    lines += [need.sentence(group) for group, need in needs.items()]
    sections = [
        Section("Groups", _blocks(scores, model, needs)),
        Section("In the speech", speech),
        Section("In the model", responses),
    ]
    lines += [*notes, *told, *heard]
    return Reply(_headline(needs), lines, sections, scores.evaluation)
