"""Any scikit-learn classifier as a model, on standardised features with one row per utterance."""

from collections.abc import Callable
from typing import Any

import numpy as np

from intona.models.interface import Data, Fit, Model, Output, Scorer, Task
from intona.models.kernel.tuning import fit_scaler, scaled
from intona.runtime.arrays import Arrays, Floats, Ints
from intona.runtime.errors import IntonaError

_LEAST_PROBABILITY = 1e-3  # A forest gives exact zeros, which no temperature could soften.


def _scores(estimator: Any, rows: Floats, classes: int) -> Floats:
    if hasattr(estimator, "predict_proba"):
        own = np.log(estimator.predict_proba(rows) + _LEAST_PROBABILITY)
    elif (own := estimator.decision_function(rows)).ndim == 1:  # Of two classes, the second's.
        own = np.column_stack([-own, own])
    scores: Floats = np.tile(own.min(1, keepdims=True) - 1, classes)  # Unseen emotions come last.
    scores[:, estimator.classes_] = own
    return scores


def classifier(
    name: str, make: Callable[..., Any], features: str = "statistics", **more: Any
) -> Model:
    """`make(*settings)` gives a new estimator. `more` are other fields of Model."""

    def fit(task: Task, *settings: Any) -> Fit:
        import skops.io

        scaler = fit_scaler(task)

        def fitted(rows: Ints) -> Any:
            estimator, copies = make(*settings), task.data.copies.values()
            unseeded = [k for k, v in estimator.get_params().items() if v is None]
            estimator.set_params(**{k: task.seed for k in unseeded if k.endswith("random_state")})
            x = np.vstack([scaled(clips.take(rows), scaler) for clips in copies])
            return estimator.fit(x, np.tile(task.labels[rows], len(copies)))

        scores = [
            _scores(fitted(rows), scaled(task.data.clips.take(held), scaler), task.classes)
            for rows, held in task.inner
        ]
        state = scaler | {"estimator": np.frombuffer(skops.io.dumps(fitted(task.final_rows)), "u1")}
        return Fit(state, np.concatenate([held for _, held in task.inner]), np.vstack(scores))

    def load(state: Arrays, *settings: Any) -> Scorer:
        import skops.io

        # Unlike a pickle, this builds only scikit-learn's types and those of the plug-in's choice.
        stored, new = state["estimator"].tobytes(), make(*settings)
        parts = [make, new, *new.get_params().values()]
        homes = {"sklearn", *(str(getattr(p, "__module__", "")).partition(".")[0] for p in parts)}
        types = skops.io.get_untrusted_types(data=stored)
        if foreign := [t for t in types if t.partition(".")[0] not in homes - {"builtins"}]:
            raise IntonaError(f"The saved {name} holds a {foreign[0]}, which is not safe to open.")
        estimator, classes = skops.io.loads(stored, trusted=types), int(state["known"].sum())

        def score(data: Data) -> Output:
            return Output(_scores(estimator, scaled(data.clips, state), classes))

        return score

    return Model(name, fit, load, features, **{"about": "a scikit-learn classifier", **more})
