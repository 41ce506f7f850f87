"""Whether labelling in the order of `intona predict --rank` trains a better model than at random.

    python -m benchmarks.ranking [--features statistics] CORPUS CORPUS...

Each corpus in turn stands for new recordings. A ridge classifier trained on the other corpora
gives the answers that the ranking reads. Clips of two thirds of the speakers are the pool, the
first of them in each order train a ridge classifier, and the other speakers score it. In the
skewed pool, the rarest emotion has 15% of the clips of the commonest, as in natural speech.
"""

import argparse
from pathlib import Path

import numpy as np
from scipy.special import softmax

from benchmarks.harness import finish
from intona.corpus.ingest import ingest
from intona.features.cache import build_stores
from intona.features.store import Clips
from intona.inference.ranking import most_useful
from intona.models.interface import standardiser
from intona.registry import Resolver
from intona.runtime.storage import scratch_folder
from intona.settings import load_config

BUDGETS = (10, 20, 50, 100, 200)
DRAWS, RANDOM_ORDERS, POOL, FOREIGN_CLIPS = 20, 8, 500, 300
PENALTY, SHARPNESS = 0.3, 8  # The latter turns a ridge's scores into probabilities.


def read(corpus, features, config):
    manifest, request = ingest(corpus, config), Resolver(config).features(features)
    with scratch_folder() as folder:
        build_stores(manifest, [request], config, folder)
        rows = Clips.open(folder / request.folder).frames()
    return rows, *np.transpose([(u.emotion, u.speaker) for u in manifest.utterances])


def kernels(train, test):
    mean, scale = standardiser(train)
    train, test = (((rows - mean) * scale).clip(-4, 4) for rows in (train, test))
    return train @ train.T / train.shape[1], test @ train.T / train.shape[1]


def ridge(within, across, emotions):
    """The emotions seen, and their scores: class-weighted, with a free bias."""
    seen, numbers, counts = np.unique(emotions, return_inverse=True, return_counts=True)
    penalties = PENALTY * counts[numbers] / counts.mean()
    duals = np.linalg.solve(within + np.diag(penalties), np.eye(len(seen))[numbers])
    bias = duals.sum(0) / duals.sum()
    return seen, across @ (duals - np.outer(duals.sum(1), bias)) + bias


def foreign_answers(rows, others):
    random = np.random.default_rng(0)
    drawn = [(x, y, random.permutation(len(y))[:FOREIGN_CLIPS]) for x, y, _ in others]
    train, emotions = (np.concatenate([each[i][each[2]] for each in drawn]) for i in (0, 1))
    return softmax(SHARPNESS * ridge(*kernels(train, rows), emotions)[1], axis=1)


def one_draw(rows, emotions, speakers, answers, skewed, seed):
    """[2, budgets]: UAR in points at random and ranked. NaN where the budget nears the pool."""
    random = np.random.default_rng(seed)
    names = random.permutation(np.unique(speakers))
    scored = np.isin(speakers, names[: len(names) // 3])
    pool = random.permutation(np.flatnonzero(~scored))
    if skewed:
        labels, numbers = np.unique(emotions, return_inverse=True)
        shares = random.permutation(np.geomspace(1, 0.15, len(labels)))
        pool = pool[random.random(len(pool)) < shares[numbers[pool]]]
    pool, actual = pool[:POOL], emotions[scored]
    within, across = kernels(rows[pool], rows[scored])

    def uar(chosen):
        seen, scores = ridge(within[chosen][:, chosen], across[:, chosen], emotions[pool[chosen]])
        right = seen[scores.argmax(1)] == actual
        return 100 * np.mean([right[actual == label].mean() for label in np.unique(actual)])

    def curve(order):
        return [uar(order[:budget]) if budget <= 0.7 * len(pool) else np.nan for budget in BUDGETS]

    shuffled = [curve(random.permutation(len(pool))) for _ in range(RANDOM_ORDERS)]
    return np.mean(shuffled, 0), curve(most_useful(rows[pool], answers[pool], max(BUDGETS)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", nargs="+", type=Path)
    parser.add_argument("--features", default="whisper_small")
    args, config = parser.parse_args(), load_config()
    corpora = {path: read(path, args.features, config) for path in args.corpora}
    print(f"| Corpus | Pool | {' | '.join(map(str, BUDGETS))} | Mean gain, with its error |")
    print(f"|---|---|{'--:|' * (len(BUDGETS) + 1)}")
    ratios = []
    for path, corpus in corpora.items():
        answers = foreign_answers(corpus[0], [c for p, c in corpora.items() if p != path])
        for skewed, pool in enumerate(("even", "skewed")):
            draws = np.array([one_draw(*corpus, answers, skewed, seed) for seed in range(DRAWS)])
            means = np.ma.masked_invalid(draws).mean(0).filled(np.nan)
            cells = [f"{a:.1f} → {b:.1f}" if a > 0 else "" for a, b in means.T]
            gains = np.nanmean(draws[:, 1] - draws[:, 0], 1)
            gain = f"{gains.mean():+.1f} ± {gains.std(ddof=1) / DRAWS**0.5:.1f}"
            name = path.name if path.is_dir() else path.parent.name
            print(f"| {name} | {pool} | {' | '.join(cells)} | {gain} |", flush=True)
            ratios.append(np.nanmean(means[1]) / np.nanmean(means[0]))
    finish(np.mean(ratios), "a random order")


if __name__ == "__main__":
    main()
