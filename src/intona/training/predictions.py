"""What cross-validation yields: one model's predictions for each scored utterance."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from intona.runtime.arrays import Arrays, Floats, Ints
from intona.runtime.storage import write_arrays


@dataclass(frozen=True)
class FoldDetail:
    name: str
    curves: dict[str, list[float]]  # By epoch: train_loss, validation_loss, and one of the scores.
    chosen: dict[str, float]  # What inner validation picked, such as an epoch or a temperature.
    validation_uar: float  # NaN for a rating, and where nothing was held out.
    validation_ccc: float | None = None  # For a rating.
    # For the model and each member that has a search: `model`, the `chosen` values by dotted key,
    # their validation `score`, and the `settings` and `score` (None: failed) of the `candidates`.
    searches: list[dict[str, Any]] = field(default_factory=list)


@dataclass(frozen=True)
class Predictions:
    """One model with one seed, pooled over the folds and in the manifest's order."""

    model: str
    seed: int
    key: str  # A digest of the code, settings and data: equal keys mean equal predictions.
    rows: Ints  # The manifest's rows that were scored.
    folds: Ints  # For each row, its fold's position in `details`.
    probabilities: Floats  # [rows, labels]. A rating has one column, in its own units.
    embeddings: Floats  # [rows, width], comparable only within a fold. Width 0 if there are none.
    details: tuple[FoldDetail, ...]

    @property
    def ratings(self) -> Floats:
        return self.probabilities[:, 0]

    @property
    def predicted(self) -> Ints:
        best: Ints = self.probabilities.argmax(1)
        return best


_ARRAYS = ("rows", "folds", "probabilities", "embeddings")


def save_predictions(path: Path, runs: list[Predictions]) -> None:
    arrays: Arrays = {f"{i}.{n}": getattr(run, n) for i, run in enumerate(runs) for n in _ARRAYS}
    about = [[run.model, run.seed, run.key, [asdict(d) for d in run.details]] for run in runs]
    write_arrays(path, arrays | {"about": np.array(json.dumps(about))})


def load_predictions(path: Path) -> list[Predictions]:
    with np.load(path, allow_pickle=False) as stored:
        return [
            Predictions(
                model,
                seed,
                key,
                details=tuple(FoldDetail(**detail) for detail in details),
                **{name: stored[f"{i}.{name}"] for name in _ARRAYS},
            )
            for i, (model, seed, key, details) in enumerate(json.loads(str(stored["about"])))
        ]
