"""intona study"""

import argparse
from pathlib import Path

from intona.cli import CORPUS_HELP
from intona.config.schema import Config
from intona.runtime.errors import IntonaError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="tibetan, vietnamese or ensemble")
    parser.add_argument("corpus", metavar="CORPUS", help=CORPUS_HELP)
    parser.add_argument(
        "more", nargs="*", metavar="CORPUS",
        help="further corpora, whose evidence is pooled; any may be a study's output folder",
    )  # fmt: skip
    parser.add_argument("--protocol", help="run under this protocol alone")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    parser.add_argument(
        "--full", action="store_true", help="the paper's own setting, which takes far longer"
    )


def run(args: argparse.Namespace, config: Config) -> int:
    from intona.studies.several import run_studies

    if args.more and any((args.columns, args.audio, args.pattern, args.tiers)):
        raise IntonaError(
            "--column, --audio, --pattern and --tier describe one corpus. Study each corpus "
            "alone, and then give the output folders together."
        )
    corpora = [args.corpus, *args.more]
    print(run_studies(args.name, corpora, args.out, config, args.full, args.protocol))
    return 0
