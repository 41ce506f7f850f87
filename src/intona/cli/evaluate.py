"""intona evaluate"""

import argparse
from pathlib import Path

from intona.cli import CORPUS_HELP
from intona.cli.paper_option import add_paper
from intona.config.schema import Config
from intona.runtime.errors import log


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("corpus", metavar="CORPUS", help=CORPUS_HELP)
    parser.add_argument(
        "--model", action="append", metavar="NAME", help="repeat for more (default: `models`)"
    )
    parser.add_argument("--protocol", metavar="NAME", help="default: split.protocol")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    add_paper(parser)


def run(args: argparse.Namespace, config: Config) -> int:
    from intona.api import evaluate
    from intona.evaluation.result_files import RESULT_FILES, write_results
    from intona.report.terminal import ranked_table
    from intona.report.write import REPORT_FILES, write_report
    from intona.runtime.outputs import whole_run

    with whole_run(args.out, [*RESULT_FILES, *REPORT_FILES]) as results:
        evaluation = evaluate(args.corpus, args.model, config)
        write_results([evaluation], results.folder)
        page = write_report([evaluation], results.folder)
    print(ranked_table(evaluation))
    log.info(f"Report: {args.out / page.name}")
    return 0
