"""Every command through the command line, DVC and Python, cold and warm, on default settings.

Each interface starts from an empty cache and takes its steps in order, each one twice. Arguments
are the corpora: a name, a path, or a number of clips. The last line is a target, not a peer: 3 s
over the slowest unchanged `dvc repro`.
"""

import argparse
import os
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import httpx
import numpy as np
import pandas as pd

from benchmarks.corpora import altered_emodb
from benchmarks.harness import BIN, cost, dvc, emodb_folder, finish, intona
from intona import evaluate, load, load_config, train
from intona.api import read_corpus

PREDICTED = 200
PLUGIN = """\
import intona
from sklearn.linear_model import RidgeClassifier
plugin = intona.classifier("plugin", RidgeClassifier())
"""


def settings_for(model, files, folder):
    """Besides Intona's models, `plugin` is a scikit-learn classifier, and `table` 88 columns."""
    if model == "plugin":
        (folder / "plugin.py").write_text(PLUGIN)
    if model == "table":
        values = np.random.default_rng(0).normal(size=(len(files), 88))
        pd.DataFrame(values, files).add_prefix("x").to_csv(folder / "x.csv", index_label="file")
    own = {
        "plugin": [f"plugins=[{folder}/plugin.py]"],
        "table": [f"precomputed.x={folder}/x.csv", "svm.features=x"],
    }
    name = "svm" if model == "table" else model
    return [f"models=[{name}]", f"bundle.model={name}", *own.get(model, [])]


def serve_one(bundle, file, flags):
    command = [BIN / "intona", "serve", bundle, "--port=0", *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        try:
            address = f"{server.stdout.readline().decode().strip()}predict?name={file.name}"
            httpx.post(address, content=file.read_bytes(), trust_env=False).raise_for_status()
        finally:
            server.terminate()


def command_line(corpus, files, settings, folder):
    flags, bundle = [f"-S{setting}" for setting in settings], folder / "bundle"

    def command(*arguments):
        return partial(intona, *arguments, *flags, cache=folder / "cache")

    steps = {
        "`intona inspect`": command("inspect", corpus),
        "`intona evaluate`": command("evaluate", corpus, "--out", folder / "results"),
        "`intona train`": command("train", corpus, "--out", bundle),
        "`intona predict`, one file": command("predict", bundle, files[0]),
        f"`intona predict`, {PREDICTED} files": command("predict", bundle, *files),
    }
    serving = {"`intona serve`, to its first answer": partial(serve_one, bundle, files[0], flags)}
    return steps if load_config(settings).precomputed else steps | serving


def python(corpus, files, settings, folder):
    config, bundle = load_config(settings), folder / "bundle"
    return {
        "`intona.evaluate`": partial(evaluate, corpus, None, config),
        "`intona.train`": partial(train, corpus, None, bundle, config),
        f"`intona.load`, `predict` of {PREDICTED} files": lambda: list(
            map(load(bundle, config).predict, files)
        ),
    }


def pipeline(corpus, files, settings, folder):
    def repro():
        stages, _ = dvc(folder / "project", "repro")
        print(", ".join(f"{name} {time_s:.1f}" for name, time_s in stages.items()), "s")

    source = [] if corpus == "demo" else ["--corpus", corpus]
    flags = [f"-S{setting}" for setting in settings]
    intona("init", folder / "project", *source, *flags, cache=folder / "cache")
    return {"`dvc repro`": repro}


def measure(corpus, model, share_features):
    """Each step's cold and warm cost."""
    costs = {}
    with tempfile.TemporaryDirectory() as top:
        os.environ["INTONA_CACHE"] = top
        manifest = read_corpus(corpus, load_config())
        files = [manifest.file(u) for u in manifest.utterances]
        settings = settings_for(model, files, Path(top))
        for interface in (command_line, pipeline, python):
            with tempfile.TemporaryDirectory() as folder:
                os.environ["INTONA_CACHE"] = str(cache := Path(folder, "cache"))
                cache.mkdir()
                if share_features:
                    Path(top, "features").mkdir(exist_ok=True)
                    (cache / "features").symlink_to(Path(top, "features"))
                steps = interface(corpus, files[:PREDICTED], settings, Path(folder))
                costs |= {what: (cost(step), cost(step)) for what, step in steps.items()}
    return costs


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", nargs="*", default=["emodb", "6000"])
    parser.add_argument("--model", default="svm", help=settings_for.__doc__)
    parser.add_argument("--share-features", action="store_true", help="extract them only once")
    args = parser.parse_args()
    names, columns = args.corpora, []
    for name in names:
        print(f"Stages on {name}, cold and unchanged:")
        corpus = emodb_folder() if name == "emodb" else name
        corpus = altered_emodb(int(name)) if name.isdigit() else corpus
        columns.append(measure(corpus, args.model, args.share_features))
    print(f"\n| Cold / warm, seconds | {' | '.join(names)} |\n|---|{'--:|' * len(names)}")
    for what in columns[0]:
        cells = (" / ".join(f"{run.seconds:.1f}" for run in column[what]) for column in columns)
        print(f"| {what} | {' | '.join(cells)} |")
    peaks = (max(run.held_gb for runs in column.values() for run in runs) for column in columns)
    print(f"| Peak memory, GB | {' | '.join(f'{peak:.1f}' for peak in peaks)} |")
    finish(3 / max(column["`dvc repro`"][1].seconds for column in columns))


if __name__ == "__main__":
    main()
