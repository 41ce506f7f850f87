"""Every stage and command through DVC, the command line and Python, cold and warm.

Each interface starts from an empty cache and takes its steps in order, each one twice. The model is
`svm` without altered copies. Arguments are the corpora: demo, emodb, or a number of clips. The
ratio is 3 s over the slowest unchanged `dvc repro`.
"""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import httpx

from benchmarks.corpora import altered_emodb
from benchmarks.harness import BIN, cost, dvc, emodb_folder, finish, intona
from intona import evaluate, extract_features, load, load_config, train
from intona.api import read_corpus

SETTINGS = ["models=[svm]", "svm.copies=[]"]
FLAGS = [f"-S{setting}" for setting in SETTINGS]
PREDICTED = 200


def serve_one(bundle, file):
    with subprocess.Popen([BIN / "intona", "serve", bundle, "--port=0"], stdout=-1) as server:
        try:
            address = f"{server.stdout.readline().decode().strip()}predict?name={file.name}"
            httpx.post(address, content=file.read_bytes(), trust_env=False).raise_for_status()
        finally:
            server.terminate()


def command_line(corpus, files, folder):
    def command(*arguments):
        return partial(intona, *arguments, *FLAGS, cache=folder / "cache")

    return {
        "`intona inspect`": command("inspect", corpus),
        "`intona features`": command("features", corpus, "--set=statistics", "--out", folder / "f"),
        "`intona evaluate`": command("evaluate", corpus, "--out", folder / "results"),
        "`intona train`": command("train", corpus, "--out", folder / "bundle"),
        "`intona predict`": command("predict", folder / "bundle", *files),
        "`intona serve`": partial(serve_one, folder / "bundle", files[0]),
    }


def python(corpus, files, folder):
    config, bundle = load_config(SETTINGS), folder / "bundle"
    extract = partial(extract_features, corpus, ["statistics"], folder / "f", config)
    return {
        "`intona.extract_features`": extract,
        "`intona.evaluate`": partial(evaluate, corpus, None, config),
        "`intona.train`": partial(train, corpus, None, bundle, config),
        "`intona.load`, `predict`": lambda: list(map(load(bundle).predict, files)),
    }


def pipeline(corpus, files, folder):
    def repro():
        stages, _ = dvc(folder / "project", "repro")
        print(", ".join(f"{name} {time_s:.1f}" for name, time_s in stages.items()), "s")

    source = [] if corpus == "demo" else ["--corpus", corpus]
    intona("init", folder / "project", *source, *FLAGS, cache=folder / "cache")
    return {"`dvc repro`": repro}


def measure(corpus):
    """Each step's cold and warm cost."""
    costs = {}
    with tempfile.TemporaryDirectory() as top:
        os.environ["INTONA_CACHE"] = top
        manifest = read_corpus(corpus, load_config())
        files = [manifest.file(u) for u in manifest.utterances[:PREDICTED]]
        for interface in (command_line, pipeline, python):
            with tempfile.TemporaryDirectory() as folder:
                os.environ["INTONA_CACHE"] = f"{folder}/cache"
                for what, step in interface(corpus, files, Path(folder)).items():
                    costs[what] = cost(step), cost(step)
    return costs


def main():
    names, columns = sys.argv[1:] or ["demo", "emodb", "6000"], []
    for name in names:
        print(f"Stages on {name}, cold and unchanged:")
        named = emodb_folder() if name == "emodb" else name
        columns.append(measure(altered_emodb(int(name)) if name.isdigit() else named))
    print(f"\n| Cold / warm, seconds | {' | '.join(names)} |\n|---|{'--:|' * len(names)}")
    for what in columns[0]:
        cells = (" / ".join(f"{run.seconds:.1f}" for run in column[what]) for column in columns)
        print(f"| {what} | {' | '.join(cells)} |")
    peaks = (max(run.held_gb for runs in column.values() for run in runs) for column in columns)
    print(f"| Peak memory, GB | {' | '.join(f'{peak:.1f}' for peak in peaks)} |")
    finish(3 / max(column["`dvc repro`"][1].seconds for column in columns))


if __name__ == "__main__":
    main()
