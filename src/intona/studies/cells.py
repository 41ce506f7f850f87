"""Cross-validating a study's networks: one set of features, and one pool of workers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from intona import api
from intona.config.schema import Config
from intona.corpus.manifest import Manifest
from intona.settings import with_overrides
from intona.splits.fold import Fold
from intona.studies.panel import Changes, Panel, panel_of
from intona.training.predictions import Predictions

NO_AUGMENTATION: Changes = {
    "augment.copies": [],
    "augment.time_mask": 0,
    "augment.feature_mask": 0,
    "augment.offset": 0,
    "augment.mixup": 0,
}


@dataclass(frozen=True)
class Cell:
    """One entry of a study's table: a model with some settings changed."""

    name: str
    model: str
    changes: Changes = field(default_factory=dict)
    folds: list[Fold] | None = None  # In place of the protocol's, with the same scored rows.


def run_cells(
    manifest: Manifest,
    config: Config,
    folds: Mapping[str, list[Fold]],
    cells: Mapping[str, Sequence[Cell]],
) -> list[Panel]:
    """A panel for each protocol of `folds`, with that protocol's cells."""
    planned = [(protocol, cell) for protocol in folds for cell in cells[protocol]]
    trials = [
        api.trial(
            manifest,
            [cell.model],
            with_overrides(config, cell.changes),
            cell.folds or folds[protocol],
        )
        for protocol, cell in planned
    ]
    runs: dict[str, list[Predictions]] = {protocol: [] for protocol in folds}
    with api.temporary_features(trials) as features:
        evaluations = api.cross_validate(trials, features)
    for (protocol, cell), evaluation in zip(planned, evaluations, strict=True):
        runs[protocol] += [replace(run, model=cell.name) for run in evaluation.runs]
    return [panel_of(manifest, config, name, folds[name], runs[name]) for name in folds]
