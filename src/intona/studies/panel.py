"""A study's results: for each protocol a panel of cells, all scored on the same utterances."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from intona.config.papers import PAPERS
from intona.config.schema import Config
from intona.corpus.manifest import Manifest
from intona.evaluation.marks import marked
from intona.evaluation.results import Evaluation
from intona.evaluation.statistics import Inference, numbered
from intona.report.page import Section
from intona.runtime.arrays import Floats
from intona.runtime.errors import IntonaError, log
from intona.settings import with_overrides
from intona.splits.fold import Fold
from intona.splits.protocols import make_folds
from intona.studies.claims import Claim, Comparison, Finding
from intona.studies.pooling import Estimate, Points, student_t
from intona.training.predictions import Predictions

Changes = Mapping[str, Any]  # Settings by dotted key.
_CHOSEN_BY_STUDIES = ("models", "bundle.model", "split.protocol", "split.folds")


def paper_settings(name: str) -> dict[str, Any]:
    """What `--paper` sets, but for the models and the folds."""
    return {k: v for k, v in PAPERS[name].settings.items() if k not in _CHOSEN_BY_STUDIES}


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

    def score(self, *cells: str, metric: str = "") -> Points:
        """The mean score of these cells, in percent. Without a `metric`, it is the headline."""
        estimate, low, high = self.inference.score(self.inference.mean(cells, metric), metric)
        return 100 * estimate, 100 * low, 100 * high

    def gain(self, cells: Sequence[str], over: Sequence[str]) -> Points:
        """The mean UAR of some cells less that of others, paired by speaker."""
        mean = self.inference.mean
        estimate, low, high, _ = self.inference.difference(mean(cells), mean(over))
        return 100 * estimate, 100 * low, 100 * high

    @property
    def freedom(self) -> float:
        return self.inference.freedom

    def estimate(self, cells: Sequence[str], over: Sequence[str]) -> Estimate:
        """`gain`, in the form that can be pooled."""
        value, low, high = self.gain(cells, over)
        reach = max(high - value, value - low)  # One end may be cut off at 100 points.
        return Estimate(value, reach / student_t(self.freedom), self.freedom)

    def _shifts(self, cells: Sequence[str]) -> tuple[float, Floats]:
        """The mean UAR, and each speaker's term of the jackknife's standard error."""
        values, units = 100 * self.inference.mean(cells).values, self.inference.unit_of
        speakers, first = np.unique(units, return_index=True)
        blocks = numbered(units)[first]
        terms = (values[1:] - values[0]) * np.sqrt(1 - 1 / (len(values) - 1))
        shifts = np.zeros(len(self.evaluation.manifest.utterances))
        shifts[speakers] = (terms / np.sqrt(np.bincount(blocks)))[blocks]
        return float(values[0]), shifts

    def lead(self, other: Panel, cells: Sequence[str]) -> Estimate:
        """These cells' mean UAR here, less that under another protocol.

        The two score other utterances, so only a speaker whom both score is paired.
        """
        (ours, shifts), (theirs, others) = self._shifts(cells), other._shifts(cells)
        one_utterance = 100 / min(len(p.inference.unit_of) for p in (self, other))
        error = max(float(np.linalg.norm(shifts - others)), one_utterance)
        return Estimate(ours - theirs, error, min(self.freedom, other.freedom))

    def finding(
        self, claim: Claim, *comparisons: Comparison, reading: str = "", note: str = ""
    ) -> Finding:
        return Finding(claim, self.protocol, comparisons, self.evaluation.marks, reading, note)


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
    parameters: Mapping[str, int] = field(default_factory=dict)  # By cell, where they are counted.
    caveats: Sequence[str] = ()  # Where this corpus makes an experiment unlike the paper's.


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
