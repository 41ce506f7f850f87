"""intona study"""

import argparse
from pathlib import Path

from intona.cli import CORPUS_HELP
from intona.config.schema import Config


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="tibetan, vietnamese or ensemble")
    parser.add_argument("corpus", metavar="CORPUS", help=CORPUS_HELP)
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    parser.add_argument(
        "--full", action="store_true", help="the paper's own setting, which takes far longer"
    )


def run(args: argparse.Namespace, config: Config) -> int:
    from intona.studies.claims import claims_text
    from intona.studies.panel import corpus_title
    from intona.studies.run import run_study

    study = run_study(args.name, args.corpus, args.out, config, args.full)
    print(claims_text(study.findings, corpus_title(study.panels)))
    return 0
