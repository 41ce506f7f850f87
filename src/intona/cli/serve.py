"""intona serve"""

import argparse
from pathlib import Path

from intona.config.schema import Config


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("bundle", type=Path, metavar="BUNDLE", help="from `intona train`")
    parser.add_argument("--port", type=int, default=8000, help="default: 8000; 0 picks a free one")


def run(args: argparse.Namespace, config: Config) -> int:
    from intona.inference.recognizer import load
    from intona.serve.app import serve

    serve(load(args.bundle, config), args.port)
    return 0
