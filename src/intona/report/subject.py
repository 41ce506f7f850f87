"""An evaluation, with what every section of its report needs."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

from intona.evaluation.export import marked_name
from intona.evaluation.results import Evaluation
from intona.evaluation.statistics import Inference, places
from intona.report.charts import Heading
from intona.report.tabular import Table, Value


def about(evaluation: Evaluation) -> str:
    """The line that says, on every table and figure, what its numbers are of."""
    return f"{marked_name(evaluation)}, protocol {evaluation.config.split.protocol}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def joined(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def ties(ranked: Sequence[Sequence[str]]) -> list[str]:
    """A sentence for each place that models share."""
    return [f"{joined(place)} tie on UAR." for place in ranked if len(place) > 1]


@dataclass(frozen=True)
class Subject:
    evaluation: Evaluation
    prefix: str = ""  # Of file names, when the report covers several corpora.

    @functools.cached_property
    def inference(self) -> Inference:
        return Inference(self.evaluation)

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
    def best(self) -> str:
        """The model that is shown where there is room for one. Others may tie with it."""
        return self.ranking[0]

    @property
    def seeds(self) -> int:
        return len(self.evaluation.runs_of(self.best))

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
