"""Each fold's fitted model, to score altered copies of the fold's scored features."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from intona.features.store import Clips
from intona.models.fitted import Predictor
from intona.models.interface import Data
from intona.runtime.arrays import Floats
from intona.splits.fold import Fold
from intona.training.fitting import Job, Planner, Trial, run, state_in
from intona.training.jobs import seeds_of, unscored
from intona.training.search import settle

# It gets the scored clips in the order of `Fold.test`, with all the columns of their set.
Alteration = Callable[[Clips], Clips]


@dataclass(frozen=True)
class FittedFold:
    model: str
    seed: int
    fold: Fold
    job: Job

    def predict(self, alterations: Iterable[Alteration]) -> list[Floats]:
        """For each alteration, which applies to every member, the scored rows' probabilities."""
        jobs = self.job.with_members()
        predictors = [Predictor(job.model, state_in(job.result())) for job in jobs]
        found = []
        for alter in alterations:
            each: dict[Path, Floats] = {}
            for job, predictor in zip(jobs, predictors, strict=True):
                if job.members:
                    data = Data(members=np.stack([each[m.path] for m in job.members], 1))
                else:
                    data = Data({"": alter(job.data(job.model.requests[:1], self.fold.test).clips)})
                each[job.path] = predictor(data).probabilities
            found.append(each[self.job.path])
        return found


def fitted_folds(trial: Trial, features: Path) -> list[FittedFold]:
    """By model, then seed, then fold. They are trained in the pool of workers, and cached."""
    planner = Planner(trial, features)
    sides = settle(planner, trial.folds, seeds_of(trial))
    fitted = [
        FittedFold(name, s.seed, s.fold, planner.job(s.models[name], unscored(s.fold), s.seed))
        for name in (model.name for model in trial.models)
        for s in sides
    ]
    run((each.job for each in fitted), trial.config.run)
    return fitted
