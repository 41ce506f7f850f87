"""intona study"""

import argparse
from pathlib import Path

from intona.cli import CORPUS_HELP, corpus_options
from intona.config.schema import Config
from intona.runtime.errors import IntonaError, log, unknown


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "name", metavar="NAME",
        help="a paper: tibetan, vietnamese or ensemble; features: which groups of features a "
        "model needs; speakers: its score against the training speakers and clips",
    )  # fmt: skip
    parser.add_argument("corpus", metavar="CORPUS", help=CORPUS_HELP)
    parser.add_argument(
        "more", nargs="*", default=[], metavar="CORPUS",
        help="for a paper, further corpora, whose evidence is pooled; any may be a study's output "
        "folder",
    )  # fmt: skip
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    parser.add_argument(
        "--model", dest="models", action="append", default=[], metavar="NAME",
        help="for features and speakers (default: the setting bundle.model)",
    )  # fmt: skip
    parser.add_argument("--protocol", help="run under this protocol alone")
    parser.add_argument(
        "--full", action="store_true",
        help="the paper's own setting, or more permutations and draws; takes far longer",
    )  # fmt: skip


def _question(args: argparse.Namespace, config: Config) -> object:
    from intona.studies.questions import run_question

    if args.more or len(args.models) > 1:
        raise IntonaError(f"The study {args.name} takes one corpus and one model. Run it for each.")
    model = args.models[0] if args.models else None
    return run_question(args.name, args.corpus, model, args.out, config, args.full)


def _paper(args: argparse.Namespace, config: Config) -> object:
    from intona.settings import load_config
    from intona.studies.several import run_studies

    if args.models:
        raise IntonaError(f"The study {args.name} runs the paper's own models. Leave --model out.")
    if args.more and any([args.columns, args.audio, args.pattern, args.tiers]):
        raise IntonaError(
            "--column, --audio, --pattern and --tier apply to one corpus. Describe each under "
            "`corpus` in the settings, or run the study on each and give their output folders."
        )
    if config.paper:  # Loaded anew, since a value that equals the paper's may be the user's own.
        log.info(f"The study ignores paper={config.paper}. --full gives it its paper's settings.")
        config = load_config([*args.overrides, "paper=null"], args.params)
        config = corpus_options.applied(args, config)
    corpora = [args.corpus, *args.more]
    return run_studies(args.name, corpora, args.out, config, args.full, args.protocol)


def run(args: argparse.Namespace, config: Config) -> int:
    from intona.studies.questions import QUESTIONS
    from intona.studies.run import STUDIES

    if args.name not in (names := [*STUDIES, *QUESTIONS]):
        raise unknown("study", args.name, names)
    print((_question if args.name in QUESTIONS else _paper)(args, config))
    return 0
