"""Every stage and command through DVC, the command line and Python, cold and warm, with `svm`.

Arguments are the corpora: demo, emodb, or a number of clips. The ratio is 3 s over the slowest
unchanged `dvc repro`.
"""

import os
import sys
import tempfile
from pathlib import Path

import intona as package
from benchmarks.corpora import altered_emodb
from benchmarks.harness import dvc, emodb_folder, finish, intona, seconds


def measure(corpus, folder):
    """Yields (what, cold seconds, warm seconds)."""

    def twice(what, function):
        os.environ["INTONA_CACHE"] = tempfile.mkdtemp(dir=folder)
        return what, seconds(function), seconds(function)

    def command(name, *arguments):
        return twice(
            f"`intona {name}`",
            lambda: intona(name, corpus, *arguments, cache=os.environ["INTONA_CACHE"]),
        )

    yield command("inspect")
    yield command("features", "--set", "frame35", "--out", folder / "features")
    yield command("train", "--model", "svm", "--out", folder / "bundle")
    yield command("evaluate", "--model", "svm", "--out", folder / "results")
    yield twice("`intona.evaluate`", lambda: package.evaluate(corpus, ["svm"]))
    os.environ["INTONA_CACHE"] = cache = tempfile.mkdtemp(dir=folder)
    source = [] if corpus == "demo" else ["--corpus", corpus]
    intona("init", folder / "project", *source, "-S", "models=[svm]", cache=cache)
    stages, cold_s = dvc(folder / "project", "repro")
    print(", ".join(f"{name} {time_s:.1f}" for name, time_s in stages.items()), "s")
    yield "`dvc repro`", cold_s, dvc(folder / "project", "repro")[1]


def main():
    names, columns = sys.argv[1:] or ["demo", "emodb", "6000"], []
    for name in names:
        corpus = (
            altered_emodb(int(name))
            if name.isdigit()
            else emodb_folder()
            if name == "emodb"
            else name
        )
        print(f"Cold stages on {name}: ", end="")
        with tempfile.TemporaryDirectory() as folder:
            columns.append(list(measure(corpus, Path(folder))))
    print(f"\n| Cold / warm, seconds | {' | '.join(names)} |\n|---|{'--:|' * len(names)}")
    for row in zip(*columns, strict=True):
        print(
            f"| {row[0][0]} | {' | '.join(f'{cold:.1f} / {warm:.1f}' for _, cold, warm in row)} |"
        )
    finish(3 / max(column[-1][2] for column in columns))


if __name__ == "__main__":
    main()
