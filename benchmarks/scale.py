"""Each step on 6,000 and 60,000 three-second clips. The ratio is 11 over the worst growth in time.

The small corpus runs before and after the large one, and its times are averaged, so that a machine
whose speed drifts favours neither. It needs Linux and 12 GB of disk.
"""

import os
import tempfile
from pathlib import Path

import numpy as np
import torch

from benchmarks.corpora import altered_emodb
from benchmarks.harness import cost, finish, network_task
from intona import api
from intona.evaluation.results import Evaluation
from intona.models.gmm.mixture import em_step, grow
from intona.models.networks.graph_layers import FrameGraphs
from intona.models.networks.loop import Trainer, new_network
from intona.report.write import write_report
from intona.runtime.workers import one_thread
from intona.settings import load_config
from intona.splits.protocols import make_folds
from intona.training.predictions import FoldDetail, Predictions

MODEL = "gcn_bilstm"


def forget(folder):
    """Drop the files from the page cache, where only the small corpus might have stayed."""
    for path in folder.iterdir():
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def steps(table, folder):
    """Yields each step's name and cost."""
    config = load_config(["augment.copies=[]", "model.device=cpu"])
    made = []
    os.sync()
    forget(table.parent)
    yield "ingest", cost(lambda: made.append(api.read_corpus(table, config)))
    manifest = made.pop()
    trial, rows = api.trial(manifest, [MODEL], config, []), np.arange(len(manifest.utterances))
    forget(table.parent)
    yield "features", cost(lambda: api.build_features(manifest, trial.models, config, folder))
    task = network_task(trial, folder)
    clips, graph = task.data.clips, torch.tensor(task.graph)

    def graphs():
        for lengths in torch.tensor(clips.lengths).split(config.model.batch_size):
            FrameGraphs(graph, lengths, int(lengths.max()))

    with one_thread():
        yield "graphs", cost(graphs)
        network = new_network(task, rows)
        epochs = Trainer(task, network, rows).epochs(rows, 2, config.model.learning_rate)
        yield "epoch", cost(lambda: next(epochs))
        floor = 0.01 * clips.frames(50_000).var(0)
        *_, mixture = grow(clips.frames(50_000), 64, 1, floor)
        yield "EM iteration", cost(lambda: em_step(mixture, clips.values, floor))
    folds = make_folds(manifest, config.split)
    fold_of = np.zeros(len(rows), int)
    for number, fold in enumerate(folds):
        fold_of[fold.test] = number
    # What the report costs does not depend on how good the predictions are.
    rng, details = np.random.default_rng(0), tuple(FoldDetail(f.name, {}, {}, 0) for f in folds)
    guesses = rng.dirichlet(np.ones(task.classes), len(rows)), rng.normal(size=(len(rows), 64))
    evaluation = Evaluation(
        manifest, config, folds, [Predictions(MODEL, 0, "", rows, fold_of, *guesses, details)]
    )
    yield "report", cost(lambda: write_report([evaluation], folder / "report"))


def run(clips):
    table = altered_emodb(clips)
    with tempfile.TemporaryDirectory() as folder:
        os.environ["INTONA_CACHE"] = folder
        return dict(steps(table, Path(folder) / "features"))


def main():
    run(600)  # Imports and worker start-up would flatter the growth.
    before, large, after = run(6_000), run(60_000), run(6_000)
    print("| Step | 6,000 clips | 60,000 clips | Growth | Memory | With mapped files |")
    print("|---|--:|--:|--:|--:|--:|")
    growth = {}
    for step, own in large.items():
        small_s = (before[step].seconds + after[step].seconds) / 2
        growth[step] = own.seconds / small_s
        times = f"{small_s:.2f} s | {own.seconds:.1f} s | {growth[step]:.1f}x"
        print(f"| {step} | {times} | {own.held_gb:.1f} GB | {own.resident_gb:.1f} GB |")
    finish(11 / max(growth.values()))


if __name__ == "__main__":
    main()
