"""Which candidates a search tries: all of a small grid, or else those that Optuna proposes."""

import itertools
import math
from collections.abc import Generator, Mapping, Sequence
from typing import Any

from intona.config.parts import Values
from intona.config.spaces import Space, ends

# Candidates are proposed this many at a time, so that they do not depend on the number of workers.
BATCH = 4
_LOG_FROM = 10  # A positive range whose ends are this many times apart is on a log scale.
_DRAWS = 200  # For one new candidate. Then the space counts as used up.

# Yields candidates, and is sent their scores: None for one that failed.
Proposals = Generator[list[Values], Sequence[float | None]]


def _values(space: Space) -> Sequence[Any] | None:
    """None for a range of floats."""
    if not isinstance(space, str):
        return space
    low, high = ends(space)
    return range(low, high + 1) if isinstance(low, int) else None


def grid(spaces: Mapping[str, Space], most: int) -> list[Values] | None:
    """Every combination, unless there are more than `most`."""
    axes = [values[: most + 1] for space in spaces.values() if (values := _values(space))]
    if len(axes) < len(spaces) or math.prod(map(len, axes)) > most:
        return None
    return [dict(zip(spaces, each, strict=True)) for each in itertools.product(*axes)]


def _suggested(trial: Any, key: str, space: Space) -> Any:
    if not isinstance(space, str):
        if all(type(value) in (int, float) for value in space):  # Neighbours score alike.
            return sorted(space)[trial.suggest_int(key, 0, len(space) - 1)]
        return space[trial.suggest_categorical(key, range(len(space)))]
    low, high = ends(space)
    log = low > 0 and high / low > _LOG_FROM * 0.999  # As 0.7 / 0.07 is not quite 10.
    if isinstance(low, int):
        return trial.suggest_int(key, low, high, log=log)
    # Few digits, so that the value in a report is the value that was used.
    digits = 3 + max(0, math.floor(math.log10(max(-low, high) / (high - low))))
    return min(max(float(f"{trial.suggest_float(key, low, high, log=log):.{digits}g}"), low), high)


def proposals(spaces: Mapping[str, Space], trials: int, seed: int) -> Proposals:
    """At most `trials` distinct candidates. The same scores always lead to the same ones."""
    if every := grid(spaces, trials):
        yield every
        return
    import optuna

    random = optuna.samplers.RandomSampler(seed % 2**32)
    start = max(BATCH, trials // 3)
    guided = optuna.samplers.TPESampler(
        seed=seed % 2**32, n_startup_trials=start, constant_liar=True
    )
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(direction="maximize")
    optuna.logging.set_verbosity(verbosity)
    tried: list[Values] = []

    def new() -> Any:
        """The trial of a candidate that is then the last of `tried`. A repeat is drawn again."""
        for draw in range(_DRAWS):
            study.sampler = random if draw else guided
            trial = study.ask()
            if (values := {k: _suggested(trial, k, v) for k, v in spaces.items()}) not in tried:
                tried.append(values)
                return trial
            study.tell(trial, state=optuna.trial.TrialState.FAIL)
        return None

    while batch := [*filter(None, (new() for _ in range(min(BATCH, trials - len(tried)))))]:
        scores = yield tried[-len(batch) :]
        for trial, score in zip(batch, scores, strict=True):
            study.tell(trial, -1 if score is None else score)  # No UAR or CCC is lower.
