"""The command line. A command is a module with `add_arguments(parser)` and `run(args, config)`."""

import argparse
import importlib
import io
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from intona.cli import corpus_options
from intona.runtime.errors import log, reported
from intona.runtime.memory import spare_the_collector

COMMANDS = {
    "evaluate": "cross-validate models on a corpus, and write results and a report",
    "compare": "test the differences between two saved results or DVC experiments",
    "features": "extract feature sets from a corpus",
    "inspect": "count a corpus, and warn of what would make a score misleading",
    "train": "fit a model on a whole corpus and save it as a bundle",
    "predict": "give the emotions of recordings",
    "serve": "open a bundle as a web page and an HTTP endpoint",
    "export": "write a bundle as one ONNX file, which runs without Python",
    "study": "run a paper's experiments, or find which features and speakers a model needs",
    "init": "make a git and DVC project for your own corpus",
}
_READ_A_CORPUS = ("evaluate", "features", "inspect", "train", "study", "init")
CORPUS_HELP = "a table, a folder, or a name such as demo, emodb or ravdess"


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *args: object, **kwargs: object) -> None:
        from importlib.metadata import version

        print(f"intona {version('intona')}")
        parser.exit()


def _run(argv: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="intona", description="Speech emotion recognition for small corpora."
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="print Intona's version")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, purpose in COMMANDS.items():
        command = commands.add_parser(name, help=purpose, description=purpose)
        if name not in argv[:1]:
            continue
        module = importlib.import_module(f"intona.cli.{name}")
        module.add_arguments(command)
        if name in _READ_A_CORPUS:
            corpus_options.add_options(command)
        if name in ("evaluate", "train", "inspect", "features", "init"):
            command.add_argument(
                "--target", metavar="NAME",
                help="emotion (the default), or a number: arousal, valence, dominance, any column",
            )  # fmt: skip
        command.add_argument(
            "-S", "--set-param", dest="overrides", action="append", default=[], metavar="KEY=VALUE",
            help="override a key of params.yaml, such as model.loss=ce_center",
        )  # fmt: skip
        command.add_argument("--params", type=Path, help="a YAML file of settings to override")
    args = parser.parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):  # Results are UTF-8, whatever the locale.
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
    from intona.config.places import PARAMS, project_folder
    from intona.settings import load_config

    project = None if args.command == "init" else project_folder()  # A new project starts afresh.
    if project:
        log.info(f"Settings: {project / PARAMS}")
    config = load_config(args.overrides, args.params, in_project=bool(project))
    if getattr(args, "protocol", None):
        config = replace(config, split=replace(config.split, protocol=args.protocol))
    if getattr(args, "target", None):
        config = replace(config, target=args.target)
    if args.command in _READ_A_CORPUS:
        config = corpus_options.applied(args, config)
    status: int = module.run(args, config)
    return status


def main(argv: Sequence[str] | None = None) -> int:
    spare_the_collector()
    with reported():
        return _run(sys.argv[1:] if argv is None else argv)
