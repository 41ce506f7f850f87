"""Each step on 6,000 and 60,000 three-second clips. The ratio is 11 over the worst growth in time.

Memory is the most that this process and its workers held, without the pages of memory-mapped
files, which the system takes back when it needs them. It needs 12 GB of disk.
"""

import os
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import torch

from benchmarks.corpora import altered_emodb
from benchmarks.harness import best_time, finish
from intona.api import prepare, read_corpus
from intona.config.load import load_config
from intona.evaluation.results import Evaluation, FoldDetail, Predictions
from intona.models.interface import Task
from intona.models.mixture import em_step, grow
from intona.models.networks.graph_layers import FrameGraphs
from intona.models.networks.tibetan import TibetanBody
from intona.models.networks.training import Trainer, new_network
from intona.models.table import requests_of
from intona.parallel import one_thread
from intona.report.write import write_report
from intona.splits.protocols import make_folds

MODEL = "gcn_bilstm"


def held_gb():
    total = 0
    for process in [psutil.Process(), *psutil.Process().children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            memory = process.memory_info()
            total += memory.rss - getattr(memory, "shared", 0)
    return total / 1e9


def measure(function, repeats=1):
    """Seconds, and the peak of memory in GB."""
    peaks, done = [held_gb()], threading.Event()

    def watch():
        while not done.wait(0.2):
            peaks.append(held_gb())

    threading.Thread(target=watch, daemon=True).start()
    try:
        return best_time(function, repeats), max(*peaks, held_gb())
    finally:
        done.set()


def steps(table, folder):
    """Yields each step's name and measurement."""
    config = load_config(["augment.copies=[]", "model.device=cpu"])
    made = []
    yield "ingest", measure(lambda: made.append(read_corpus(table, config)), 2)
    manifest = made.pop()
    yield "features", measure(lambda: made.append(prepare(manifest, (MODEL,), config, folder)))
    e, rows = made.pop(), np.arange(len(manifest.utterances))
    task = Task(
        MODEL, e.data(requests_of(MODEL, config), rows), e.labels, e.classes, (), config, 0, e.graph
    )
    clips, graph = task.data.clips, torch.tensor(e.graph)

    def graphs():
        for lengths in torch.tensor(clips.lengths).split(config.model.batch_size):
            FrameGraphs(graph, lengths, int(lengths.max()))

    with one_thread():
        yield "graphs", measure(graphs, 3)
        network = new_network(TibetanBody, task, rows)
        epochs = Trainer(task, network, rows).epochs(rows, 2, config.model.learning_rate)
        yield "epoch", measure(lambda: next(epochs))
        floor = 0.01 * clips.frames(50_000).var(0)
        *_, mixture = grow(clips.frames(50_000), 64, 1, floor)
        yield "EM iteration", measure(lambda: em_step(mixture, clips.values, floor), 2)
    folds = make_folds(manifest, config.split)
    fold_of = np.zeros(len(rows), int)
    for number, fold in enumerate(folds):
        fold_of[fold.test] = number
    # What the report costs does not depend on how good the predictions are.
    rng, details = np.random.default_rng(0), tuple(FoldDetail(f.name, {}, {}, 0) for f in folds)
    guesses = rng.dirichlet(np.ones(e.classes), len(rows)), rng.normal(size=(len(rows), 64))
    evaluation = Evaluation(
        manifest, config, folds, [Predictions(MODEL, 0, "", rows, fold_of, *guesses, details)]
    )
    yield "report", measure(lambda: write_report([evaluation], folder / "report"), 2)


def run(clips):
    table = altered_emodb(clips)
    with tempfile.TemporaryDirectory() as folder:
        os.environ["INTONA_CACHE"] = folder
        return dict(steps(table, Path(folder) / "features"))


def main():
    run(600)  # Imports and worker start-up would flatter the growth.
    small, large = run(6_000), run(60_000)
    print("| Step | 6,000 clips | 60,000 clips | Growth | Peak memory |\n|---|--:|--:|--:|--:|")
    growth = {step: large[step][0] / small[step][0] for step in small}
    for step, (time_s, memory_gb) in large.items():
        times = f"{small[step][0]:.2f} s | {time_s:.1f} s"
        print(f"| {step} | {times} | {growth[step]:.1f}x | {memory_gb:.1f} GB |")
    finish(11 / max(growth.values()))


if __name__ == "__main__":
    main()
