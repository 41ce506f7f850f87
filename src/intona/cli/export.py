"""intona export"""

import argparse
from pathlib import Path

from intona.config.schema import Config


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "bundle", metavar="BUNDLE", type=Path, help="general, or the folder of a Whisper model"
    )
    parser.add_argument(
        "--out", type=Path, required=True, metavar="FILE.onnx", help="the file to write or replace"
    )


def run(args: argparse.Namespace, config: Config) -> int:
    from intona.inference.export.onnx_file import export

    print(export(args.bundle, args.out, config))
    return 0
