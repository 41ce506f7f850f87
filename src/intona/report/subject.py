"""An evaluation, with what every section of its report needs."""

import functools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from intona.corpus.manifest import counted
from intona.evaluation.baseline import BASELINE
from intona.evaluation.humans import HUMAN, Humans
from intona.evaluation.result_files import described
from intona.evaluation.results import Evaluation
from intona.evaluation.scores import Scoring
from intona.evaluation.statistics import Inference, chance, places
from intona.report.charts import Heading, Limits
from intona.report.tabular import Table, Value

__all__ = ["Subject", "about", "counted", "joined", "limits", "ties"]


def about(evaluation: Evaluation) -> str:
    """The line that says, on every table and figure, what its numbers are of."""
    return f"{described(evaluation)}, protocol {evaluation.config.split.protocol}"


def joined(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def ties(ranked: Sequence[Sequence[str]], title: str) -> list[str]:
    """A sentence for each place that models share."""
    return [f"{joined(place)} tie on {title}." for place in ranked if len(place) > 1]


def limits(metric: str, intervals: Iterable[Sequence[float]], reference: float = 0) -> Limits:
    """Of an axis for these scores. Only a correlation is below 0, and only an error above 1."""
    ends = [0, reference, *(end for interval in intervals for end in interval)]
    return min(ends), max(ends) if metric == "rmse" else 1


@dataclass(frozen=True)
class Subject:
    evaluation: Evaluation
    prefix: str = ""  # Of file names, when the report covers several corpora.

    @functools.cached_property
    def inference(self) -> Inference:
        return Inference(self.evaluation)

    @functools.cached_property
    def humans(self) -> Humans:
        return Humans(self.evaluation)

    @functools.cached_property
    def places(self) -> list[list[str]]:
        return places(self.evaluation)

    @functools.cached_property
    def ranking(self) -> list[str]:
        return [model for place in self.places for model in place]

    @functools.cached_property
    def labels(self) -> tuple[str, ...]:
        return self.evaluation.manifest.labels

    @property
    def scoring(self) -> Scoring:
        return self.evaluation.scoring

    @property
    def numeric(self) -> bool:
        return self.evaluation.manifest.numeric

    @property
    def best(self) -> str:
        """The model that is shown where there is room for one. Others may tie with it."""
        return self.ranking[0]

    @property
    def seeds(self) -> int:
        return len(self.evaluation.runs_of(self.best))

    @property
    def references(self) -> dict[str, dict[str, float]]:
        """By name, the scores that the models' are read against."""
        human = {HUMAN: self.humans.scores} if self.humans.scores else {}
        return human | {
            BASELINE: self.evaluation.confounds.scores,
            "chance": chance(self.evaluation),
        }

    @property
    def human_notes(self) -> list[str]:
        return [self.humans.note(self.best)] if self.humans.scores else []

    def heading(self, name: str, title: str) -> Heading:
        return Heading(self.prefix + name, title, about(self.evaluation))

    def table(
        self,
        name: str,
        caption: str,
        header: Sequence[str],
        rows: Sequence[Sequence[Value]],
        digits: int = 3,
    ) -> Table:
        return Table(self.prefix + name, caption, header, rows, about(self.evaluation), digits)
