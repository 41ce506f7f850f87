"""Coverage, false significance, width and power of the intervals, on simulated predictions.

The rival is Student's t with the standard error of a bootstrap over the speakers.
"""

import itertools

import numpy as np
from scipy import stats

from benchmarks.harness import finish
from intona.evaluation.scores import overall
from tests.simulated import EMOTIONS, PAIRS, Case, RatingCase, coverage, covered, jackknife

RESAMPLES, GAIN = 200, 0.08
TRIALS, RIVAL_TRIALS, RECHECKED, RECHECK_ROUNDS = 1000, 200, 12, 10


def bootstrap(case, metric, *models):
    who, actual = case.utterances()
    count = who.max() + 1
    drawn = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), RESAMPLES)
    weights, values = np.vstack([np.ones(count), drawn]), 0
    for sign, predicted in zip((1, -1), models, strict=False):
        counts = np.zeros((len(predicted), count, EMOTIONS**2))
        np.add.at(counts, (np.arange(len(counts))[:, None], who, actual * EMOTIONS + predicted), 1)
        values += (
            sign * overall((weights @ counts).reshape(len(counts), -1, EMOTIONS, EMOTIONS))[metric]
        )
    reach = values[:, 1:].std(1) * np.sqrt(count / (count - 1)) * stats.t.ppf(0.975, count - 1)
    return np.clip([values[:, 0] - reach, values[:, 0] + reach], 1 - len(models), 1)


def cases():
    grid = (2, 3, 4, 6, 10, 24, 0), (False, True), (0.1, 0.5), (0.25, 0.7, 0.99), (2, 15)
    return [Case(*values) for values in itertools.product(*grid, (0, 3, 1))]


def worst(method, group, trials):
    """The lowest coverage of a score and of a difference.

    The lowest of many noisy shares is too low, so the worst cases are measured afresh.
    """
    first = {case: coverage(method, case, trials, [0, i]) for i, case in enumerate(group)}
    lowest = []
    for paired in (False, True):
        cells = [(v, c, k) for c in group for k, v in first[c].items() if bool(k[0]) == paired]
        again = []
        for _, case, (pair, metric) in sorted(cells, key=lambda cell: cell[0])[:RECHECKED]:
            random, shares = np.random.default_rng(1), []
            for _ in range(RECHECK_ROUNDS):
                models = [*case.predictions(random, trials, pair or "independent")][: 1 + paired]
                truth = 0 if paired else case.truth()[metric]
                shares.append(covered(method(case, metric, *models), truth))
            again.append(np.mean(shares))
        lowest.append(min(again))
    return lowest


def ratings():
    print("Ratings: the lowest coverage\nspeakers  CCC   Pearson RMSE  difference")
    for speakers in (2, 3, 4, 6, 10, 24):
        grid = itertools.product([speakers], (False, True), (0.05, 0.4), (0.3, 0.9))
        found = [list(RatingCase(*case).coverage(2 * TRIALS, 0).values()) for case in grid]
        print(f"{speakers:>8} ", *(f"{share:.3f}" for share in np.min(found, 0)), flush=True)


def main():
    ratings()
    print("Worst cases, bootstrap and jackknife\nspeakers  coverage     false significance")
    lowest = []
    for speakers, group in itertools.groupby(cases(), lambda case: case.speakers):
        own = list(group)
        old, new = worst(bootstrap, own, RIVAL_TRIALS), worst(jackknife, own, TRIALS)
        lowest.append((old[0], new[0]))
        shares = f"{old[0]:.3f} {new[0]:.3f}  {1 - old[1]:.3f} {1 - new[1]:.3f}"
        print(f"{speakers or 'unknown':>8}  {shares}", flush=True)
    print(f"UAR of 0.7, and a gain of {GAIN}\nspeakers spread  width        power: {[*PAIRS]}")
    for speakers, spread in itertools.product((4, 10, 24), (0.1, 0.5)):
        case, random, found = Case(speakers, spread=spread), np.random.default_rng(2), []
        methods = (bootstrap, jackknife)
        for pair in PAIRS:
            first, second = case.predictions(random, TRIALS, pair, GAIN)
            if pair == "independent":
                found += [np.diff(m(case, "uar", second), axis=0).mean() for m in methods]
            found += [np.mean(m(case, "uar", first, second)[0] > 0) for m in methods]
        print(f"{speakers:>8} {spread:>6} ", *(f"{value:.3f}" for value in found))
    old, new = np.min(lowest, 0)
    finish(new / old, "the bootstrap")


if __name__ == "__main__":
    main()
