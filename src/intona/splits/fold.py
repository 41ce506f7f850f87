"""A fold, as rows of the manifest."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from intona.runtime.arrays import Ints
from intona.runtime.storage import read_json, write_json


@dataclass(frozen=True)
class Fold:
    name: str
    train: Ints  # The whole training side.
    test: Ints  # Empty when a model is fitted for use.
    # Splits of the training side into (fit, validation), as positions within `train`.
    inner: tuple[tuple[Ints, Ints], ...]
    # False where the corpus names a validation part, which then never trains the final model.
    refits: bool = True


def save_folds(path: Path, folds: list[Fold]) -> None:
    write_json(
        path,
        [
            [
                f.name,
                f.train.tolist(),
                f.test.tolist(),
                [[a.tolist(), b.tolist()] for a, b in f.inner],
                f.refits,
            ]
            for f in folds
        ],
    )


def load_folds(path: Path) -> list[Fold]:
    def rows(values: list[int]) -> Ints:
        return np.array(values, np.int64)

    return [
        Fold(name, rows(train), rows(test), tuple((rows(a), rows(b)) for a, b in inner), *refits)
        for name, train, test, inner, *refits in read_json(path)
    ]
