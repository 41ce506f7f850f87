"""A study's results: for each protocol a panel of cells, all scored on the same utterances."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from intona.config.load import with_overrides
from intona.config.schema import Config
from intona.corpus.manifest import Manifest
from intona.errors import IntonaError, log
from intona.evaluation.jackknife import Measure
from intona.evaluation.results import SPEAKER_DEPENDENT, Evaluation
from intona.evaluation.statistics import Bootstrap
from intona.report.page import Section
from intona.splits.fold import Fold
from intona.splits.protocols import make_folds
from intona.studies.claims import Finding, Points

Changes = Mapping[str, Any]  # Settings by dotted key.


def _marked(name: str, marks: Sequence[str]) -> str:
    return f"{name} ({', '.join(marks)})" if marks else name


@dataclass(frozen=True)
class Panel:
    """An evaluation whose `models` are the study's cells."""

    evaluation: Evaluation

    @property
    def protocol(self) -> str:
        return self.evaluation.config.split.protocol

    @property
    def title(self) -> str:
        return _marked(self.protocol, self.evaluation.marks)

    @functools.cached_property
    def bootstrap(self) -> Bootstrap:
        return Bootstrap(self.evaluation)

    def _mean(self, cells: Sequence[str], metric: str = "uar") -> Measure:
        runs_of = self.evaluation.runs_of
        return Measure.mean([self.bootstrap.measure(runs_of(cell), metric) for cell in cells])

    def score(self, *cells: str, metric: str = "uar") -> Points:
        """The mean score of these cells, in percent."""
        estimate, low, high = self.bootstrap.score(self._mean(cells, metric), metric)
        return 100 * estimate, 100 * low, 100 * high

    def gain(self, cells: Sequence[str], over: Sequence[str]) -> Points:
        """The mean UAR of some cells less that of others, paired by speaker."""
        estimate, low, high, _ = self.bootstrap.difference(self._mean(cells), self._mean(over))
        return 100 * estimate, 100 * low, 100 * high


def corpus_title(panels: Sequence[Panel]) -> str:
    """The corpus with the marks that do not depend on the protocol."""
    evaluation = panels[0].evaluation
    marks = [mark for mark in evaluation.marks if mark != SPEAKER_DEPENDENT]
    return _marked(evaluation.manifest.name, marks)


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
