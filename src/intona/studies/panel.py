"""A study's results: for each protocol a panel of cells, all scored on the same utterances."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from intona.config.schema import Config
from intona.corpus.manifest import Manifest
from intona.evaluation.jackknife import Measure
from intona.evaluation.marks import marked
from intona.evaluation.results import Evaluation
from intona.evaluation.statistics import Inference
from intona.report.page import Section
from intona.runtime.errors import IntonaError, log
from intona.settings import with_overrides
from intona.splits.fold import Fold
from intona.splits.protocols import make_folds
from intona.studies.claims import Finding, Points
from intona.training.predictions import Predictions

Changes = Mapping[str, Any]  # Settings by dotted key.


@dataclass(frozen=True)
class Panel:
    """An evaluation whose `models` are the study's cells."""

    evaluation: Evaluation

    @property
    def protocol(self) -> str:
        return self.evaluation.config.split.protocol

    @property
    def title(self) -> str:
        return marked(self.protocol, self.evaluation.marks)

    @functools.cached_property
    def inference(self) -> Inference:
        return Inference(self.evaluation)

    def _mean(self, cells: Sequence[str], metric: str = "uar") -> Measure:
        runs_of = self.evaluation.runs_of
        return Measure.mean([self.inference.measure(runs_of(cell), metric) for cell in cells])

    def score(self, *cells: str, metric: str = "uar") -> Points:
        """The mean score of these cells, in percent."""
        estimate, low, high = self.inference.score(self._mean(cells, metric), metric)
        return 100 * estimate, 100 * low, 100 * high

    def gain(self, cells: Sequence[str], over: Sequence[str]) -> Points:
        """The mean UAR of some cells less that of others, paired by speaker."""
        estimate, low, high, _ = self.inference.difference(self._mean(cells), self._mean(over))
        return 100 * estimate, 100 * low, 100 * high


def panel_of(
    manifest: Manifest, config: Config, protocol: str, folds: list[Fold], runs: list[Predictions]
) -> Panel:
    settings = with_overrides(config, {"split.protocol": protocol})
    return Panel(Evaluation(manifest, settings, folds, runs))


def shared_marks(panels: Sequence[Panel]) -> list[str]:
    """The marks that every panel has. Any other is shown beside its own protocol."""
    return [m for m in panels[0].evaluation.marks if all(m in p.evaluation.marks for p in panels)]


def corpus_title(panels: Sequence[Panel]) -> str:
    return marked(panels[0].evaluation.manifest.name, shared_marks(panels))


def paper_title(theirs: str, manifest: Manifest) -> str:
    """The heading of a paper's own numbers."""
    same = manifest.name.casefold() == theirs.casefold() and not manifest.synthetic
    return f"Paper, on {theirs}" if same else f"Paper, on another corpus ({theirs})"


@dataclass(frozen=True)
class Study:
    title: str
    panels: Sequence[Panel]
    findings: Sequence[Finding]
    sections: Sequence[Section]
    not_run: Mapping[str, str] = field(default_factory=dict)  # By protocol, the reason.


def require_any(runnable: Mapping[str, object], not_run: Mapping[str, str]) -> None:
    """Warn of each protocol that a corpus cannot serve, and stop if that is all of them."""
    reasons = [f"{protocol} cannot run. {why}" for protocol, why in not_run.items()]
    if not runnable:
        raise IntonaError("\n".join(reasons))
    for reason in reasons:
        log.warning(reason)


def folds_by_protocol(
    manifest: Manifest, config: Config, protocols: Sequence[str]
) -> tuple[dict[str, list[Fold]], dict[str, str]]:
    """The folds of the protocols that this corpus can serve, and why it cannot serve the rest."""
    folds, not_run = {}, {}
    for protocol in protocols:
        split = with_overrides(config, {"split.protocol": protocol}).split
        try:
            folds[protocol] = make_folds(manifest, split)
        except IntonaError as error:
            not_run[protocol] = str(error)
    require_any(folds, not_run)
    return folds, not_run
