"""Several models' predictions on one corpus, with their scores and marks."""

import functools
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from intona.config.papers import statement
from intona.config.schema import Config
from intona.corpus.annotations import MODEL_LABELLED
from intona.corpus.manifest import Manifest
from intona.evaluation.confounds import Confounds, find_confounds
from intona.evaluation.marks import CONFOUNDED, SPEAKER_ADAPTED, SPEAKER_DEPENDENT, SYNTHETIC
from intona.evaluation.scores import Scoring, confusion, score, scoring_of
from intona.runtime.arrays import Ints
from intona.runtime.concordance import rating_scores
from intona.splits.fold import Fold
from intona.splits.groups import recordings, voices
from intona.training.predictions import Predictions

if TYPE_CHECKING:
    from pandas import DataFrame

SHARING_SPEAKERS = ("random", "test1", "test2")  # Protocols with a speaker on both sides.


def model_labelled(manifest: Manifest) -> bool:
    """A model's tiers are read only if a setting names them."""
    return any(
        MODEL_LABELLED in key.lower() and role.lower() not in ("ignore", "speaker", "text")
        for key, role in manifest.reading.items()
    )


@dataclass(frozen=True)
class Evaluation:
    """Several models' predictions on the same folds of one corpus."""

    manifest: Manifest
    config: Config
    folds: list[Fold]
    runs: list[Predictions]

    @functools.cached_property
    def actual(self) -> NDArray[Any]:
        """Each row's rating, or its emotion as a position in the manifest's labels."""
        return self.manifest.ratings() if self.manifest.numeric else self.manifest.label_numbers()

    def predicted(self, run: Predictions) -> NDArray[Any]:
        """For each of the run's rows, in the form of `actual`."""
        return run.ratings if self.manifest.numeric else run.predicted

    @property
    def scoring(self) -> Scoring:
        return scoring_of(self.manifest)

    @property
    def models(self) -> list[str]:
        return list(dict.fromkeys(run.model for run in self.runs))

    @property
    def paper(self) -> str:
        """A sentence on the paper whose settings it has, if any."""
        return statement(self.config, self.models)

    def runs_of(self, model: str) -> list[Predictions]:
        return [run for run in self.runs if run.model == model]

    @functools.cached_property
    def confounds(self) -> Confounds:
        return find_confounds(self.manifest, self.folds, self.config.split.protocol)

    @functools.cached_property
    def voices(self) -> Ints:
        """A number for each row's speaker."""
        return voices(self.manifest, recordings(self.manifest))

    def _shares_speakers(self, fold: Fold) -> bool:
        """An utterance without a speaker could be by anyone in its corpus."""
        rows = self.manifest.utterances
        own = [rows[row] for row in fold.train.tolist() if rows[row].corpus == self.manifest.name]
        if own and not all(u.speaker for u in (*own, *(rows[row] for row in fold.test.tolist()))):
            return True
        return bool(np.isin(self.voices[fold.test], self.voices[fold.train]).any())

    @functools.cached_property
    def marks(self) -> tuple[str, ...]:
        """The words that must stand beside this evaluation's numbers."""
        shared = self.manifest.pools_own_speakers or self.config.split.protocol in SHARING_SPEAKERS
        applies = {
            SYNTHETIC: self.manifest.synthetic,
            SPEAKER_DEPENDENT: shared or any(map(self._shares_speakers, self.folds)),
            SPEAKER_ADAPTED: self.config.adapt.speaker,
            CONFOUNDED: bool(self.confounds.warning),
            MODEL_LABELLED: model_labelled(self.manifest),
        }
        return tuple(mark for mark, holds in applies.items() if holds)

    def score(self, actual: NDArray[Any], predicted: NDArray[Any]) -> dict[str, float]:
        if self.manifest.numeric:
            return rating_scores(actual, predicted)
        return score(actual, predicted, len(self.manifest.labels))

    def confusion(self, run: Predictions) -> Ints:
        return confusion(self.actual[run.rows], run.predicted, len(self.manifest.labels))

    def scores_of(self, run: Predictions) -> dict[str, float]:
        return self.score(self.actual[run.rows], self.predicted(run))

    def scores(self, model: str) -> dict[str, float]:
        """The three of `scoring`, pooled over the folds and averaged over the seeds."""
        each: list[dict[str, Any]] = [self.scores_of(run) for run in self.runs_of(model)]
        return {name: float(np.mean([scores[name] for scores in each])) for name in each[0]}

    def validation(self, model: str) -> dict[str, float]:
        """The headline score within the training sides, as the mean of the folds and seeds.

        Empty unless every fold has one.
        """
        name = f"validation_{self.scoring.key}"
        each = np.array([getattr(d, name) for r in self.runs_of(model) for d in r.details], float)
        return {name: float(each.mean())} if np.isfinite(each).all() else {}

    def frame(self, kind: str = "scores", model: str | None = None) -> DataFrame:
        """scores, predictions, confusion, speakers or comparisons, of one model or of all."""
        from intona.evaluation.views import frame

        return frame(self, kind, model)

    def __repr__(self) -> str:
        from intona.evaluation.views import overview

        return overview(self).text()

    def _repr_html_(self) -> str:
        from intona.evaluation.views import overview

        return overview(self).html()
