"""Two workers against one. The ratio is the smaller speed-up over 1.8.

The runs go one, two, two, one, so that a machine whose speed drifts favours neither. The first
run with two also starts the workers.
"""

import os
import shutil
import tempfile
from pathlib import Path

from benchmarks.corpora import altered_emodb
from benchmarks.harness import emodb_folder, finish, seconds
from intona import api
from intona.registry import model_specs
from intona.settings import load_config
from intona.splits.protocols import make_folds


def timed(workers, large, emodb, folder):
    config = load_config({"run.workers": workers, "split.protocol": "loso"})
    gmm = model_specs(["gmm"], config)
    features_s = seconds(lambda: api.build_features(large, gmm, config, folder / "large"))
    trial = api.trial(emodb, ["gcn"], config, make_folds(emodb, config.split))
    with api.temporary_features([trial]) as features:
        folds_s = seconds(lambda: api.cross_validate([trial], features))
    shutil.rmtree(folder)
    return {"prm87 of 300 clips": features_s, "ten folds of gcn on EmoDB": folds_s}


def main():
    corpora = [api.read_corpus(c, load_config()) for c in (altered_emodb(300), emodb_folder())]
    with tempfile.TemporaryDirectory() as name:
        os.environ["INTONA_CACHE"] = f"{name}/cache"
        runs = [timed(workers, *corpora, Path(name) / "cache") for workers in (1, 2, 2, 1)]
    for work in runs[0]:
        print(f"{work}, each run: {', '.join(f'{run[work]:.1f}' for run in runs)} s")
    one, two = ({work: (runs[i][work] + runs[~i][work]) / 2 for work in runs[0]} for i in (0, 1))
    for work in one:
        print(f"{work}: {one[work]:.1f} s, {two[work]:.1f} s, {one[work] / two[work]:.2f}x")
    finish(min(one[work] / two[work] for work in one) / 1.8)


if __name__ == "__main__":
    main()
