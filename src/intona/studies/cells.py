"""Cross-validating a study's networks: one set of features, and one pool of workers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from intona.settings import with_overrides
from intona.config.schema import Config
from intona.corpus.manifest import Manifest
from intona.runtime.keys import digest
from intona.training import jobs as crossval
from intona.evaluation.results import Evaluation
from intona.graphs.build import graph_weights
from intona.registry import settings_of, stored_requests, uses_graph
from intona.runtime.workers import worker_count
from intona.splits.fold import Fold
from intona.runtime.storage import scratch_folder
from intona.studies.cost import announce, build_features, expected_epochs, utterance_cost_s
from intona.studies.panel import Changes, Panel

NO_AUGMENTATION: Changes = {
    "augment.copies": [],
    "augment.time_mask": 0,
    "augment.feature_mask": 0,
    "augment.offset": 0,
    "augment.mixup": 0,
}


@dataclass(frozen=True)
class Cell:
    name: str
    model: str
    changes: Changes = field(default_factory=dict)


def _announce(work: Sequence[crossval.Cell], config: Config) -> None:
    plans = [crossval.plan_jobs(*cell) for cell in work]
    jobs = {job.path: job for plan in plans for own in plan.values() for job in own}
    rates_s: dict[str, float] = {}
    costs_s = []
    for job in (job for path, job in jobs.items() if not path.exists()):
        if job.members:  # A layer on its members' outputs takes no time to speak of.
            costs_s.append(0.0)
            continue
        sections = settings_of(job.model, job.experiment.config)
        # The loss and the graph's weights hardly change the cost, so one probe serves them all.
        kind = digest(job.model, {k: v for k, v in sections.items() if k not in ("model", "graph")})
        if kind not in rates_s:
            rates_s[kind] = utterance_cost_s(job.experiment, job.model, job.fold)
        costs_s.append(rates_s[kind] * len(job.fold.train) * expected_epochs(job.experiment.config))
    workers = worker_count(config.run, crossval.FOLD_MEMORY_GB)
    announce(costs_s, len(jobs), workers, config.run, "from timing each network on a sample")


def run_cells(
    manifest: Manifest,
    config: Config,
    folds: Mapping[str, list[Fold]],
    cells: Mapping[str, Sequence[Cell]],
) -> list[Panel]:
    """A panel for each protocol of `folds`, with that protocol's cells."""
    planned = [
        (protocol, cell, with_overrides(config, cell.changes))
        for protocol in folds
        for cell in cells[protocol]
    ]
    requests = {r for _, cell, own in planned for r in stored_requests((cell.model,), own)}
    graphs = [
        graph_weights(own.graph) if uses_graph((cell.model,), own) else None
        for _, cell, own in planned
    ]
    with scratch_folder() as folder:
        build_features(manifest, sorted(requests), config, folder)
        work: list[crossval.Cell] = [
            (crossval.Experiment.of(manifest, folder, graph, own), (cell.model,), folds[protocol])
            for (protocol, cell, own), graph in zip(planned, graphs, strict=True)
        ]
        _announce(work, config)
        results = crossval.cross_validate(work)
    panels = []
    for protocol in folds:
        runs = [
            replace(run, model=cell.name)
            for (under, cell, _), seeds in zip(planned, results, strict=True)
            if under == protocol
            for run in seeds
        ]
        settings = with_overrides(config, {"split.protocol": protocol})
        panels.append(Panel(Evaluation(manifest, settings, folds[protocol], runs)))
    return panels
