"""intona train"""

import argparse
from pathlib import Path

from intona.cli import CORPUS_HELP
from intona.cli.paper_option import add_paper
from intona.config.schema import Config
from intona.runtime.errors import log


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("corpus", metavar="CORPUS", help=CORPUS_HELP)
    parser.add_argument("--model", metavar="NAME", help="default: bundle.model")
    parser.add_argument("--out", type=Path, required=True, metavar="BUNDLE", help="a folder")
    parser.add_argument(
        "--score",
        action="store_true",
        help="cross-validate first, for the model card; folds from `intona evaluate` are reused",
    )
    parser.add_argument("--protocol", metavar="NAME", help="for --score (default: split.protocol)")
    parser.add_argument(
        "--mlflow",
        type=Path,
        metavar="DIR",
        help="log the bundle as a model to DIR/mlflow.db, or to MLFLOW_TRACKING_URI if that is set",
    )
    add_paper(parser)


def run(args: argparse.Namespace, config: Config) -> int:
    from intona.api import train
    from intona.inference.bundle import read_about
    from intona.inference.card import headline

    about = read_about(train(args.corpus, args.model, args.out, config, score=args.score))
    print(headline(about.model, about.card))
    log.info(f"Bundle: {args.out}")
    if args.mlflow:
        from intona.tracking.models import log_bundle

        log_bundle(args.out, args.mlflow)
    return 0
