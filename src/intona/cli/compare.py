"""intona compare"""

import argparse
from pathlib import Path

from intona.config.schema import Config

_FILES = ("comparison.csv", "comparison.md", "comparison.tex")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "a", metavar="A",
        help="a folder of results, a project, a DVC experiment, a git revision, or workspace",
    )  # fmt: skip
    parser.add_argument("b", metavar="B", help="likewise; differences are B minus A")
    parser.add_argument(
        "--model", action="append", default=[], metavar="NAME[=NAME]",
        help="a model, or one of A and one of B; repeat for more (default: those of both)",
    )  # fmt: skip
    parser.add_argument("--metric", help="uar, accuracy, macro_f1; for a rating ccc, pearson, rmse")
    parser.add_argument(
        "--shared-only", action="store_true", help="leave out utterances that only one side scored"
    )
    parser.add_argument("--out", type=Path, metavar="DIR", help="write CSV, Markdown and LaTeX")


def run(args: argparse.Namespace, config: Config) -> int:
    from intona.evaluation.differences import Change, compare
    from intona.report.tabular import Table
    from intona.runtime.errors import IntonaError
    from intona.runtime.outputs import csv_text, whole_run
    from intona.runtime.storage import write_text

    if args.overrides or args.params:
        raise IntonaError("-S and --params have no effect on saved results. Leave them out.")
    found = compare(args.a, args.b, args.model, metric=args.metric, shared_only=args.shared_only)
    if args.out:
        notes, (header, *rows) = " ".join(found.notes), found.display().rows
        table = Table("comparison", f"{found.title}. {notes}".removesuffix("."), header, rows)
        exact: list[list[object]] = [
            [*Change._fields, "better", "notes"],
            *([*c, c.better, notes] for c in found.changes),
        ]
        with whole_run(args.out, _FILES) as written:
            texts = csv_text(exact), table.markdown(), table.latex()
            for name, text in zip(_FILES, texts, strict=True):
                write_text(written.folder / name, text)
    print(found)
    return 0
