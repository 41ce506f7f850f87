"""--paper, which is short for -S paper=NAME."""

import argparse


def add_paper(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--paper", dest="overrides", action="append", default=[], type="paper={}".format,
        metavar="NAME",
        help="tibetan, vietnamese or ensemble: that paper's model and settings, as published; "
        "-S and the other options apply on top",
    )  # fmt: skip
