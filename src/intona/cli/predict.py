"""intona predict"""

import argparse
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from intona.config.schema import Config
from intona.runtime.errors import IntonaError, log
from intona.settings import with_overrides

if TYPE_CHECKING:
    from intona.inference.recognizer import Recognizer


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("bundle", type=Path, metavar="BUNDLE", help="from `intona train`")
    parser.add_argument("audio", type=Path, nargs="+", metavar="AUDIO", help="files and folders")
    parser.add_argument(
        "--timeline", action="store_true", help="a row per stretch of speech, at any length"
    )
    parser.add_argument("--plot", type=Path, metavar="FILE.svg", help="draw one file's timeline")
    parser.add_argument(
        "--same-speaker",
        action="store_true",
        help="all the audio is of one speaker; a speaker-adapted bundle needs this",
    )
    parser.add_argument(
        "--gender",
        choices=["female", "male"],
        default="",
        help="for a bundle trained with praat.gender_ceilings",
    )
    parser.add_argument(
        "--channel",
        help="where channels hold different voices: 1 or left, 2 or right, and so on, or mix",
    )


class _Table:
    """CSV on stdout, row by row. A bad file is named on stderr, and the rest go on."""

    def __init__(self) -> None:
        self.failures = 0

    def write(self, cells: Sequence[object]) -> None:
        from intona.runtime.outputs import csv_text

        # A file name need not be valid in any encoding.
        encoding = sys.stdout.encoding or "utf-8"
        sys.stdout.write(csv_text([cells]).encode(encoding, "backslashreplace").decode(encoding))
        sys.stdout.flush()

    @contextmanager
    def trying(self, path: Path) -> Iterator[None]:
        try:
            yield
        except IntonaError as error:
            self.failures += 1
            log.error(f"error: {error}" if str(path) in str(error) else f"error: {path}: {error}")


def _clips(recognizer: "Recognizer", files: list[Path], gender: str, table: _Table) -> None:
    from intona.inference.batch import predict_files

    for file, result in zip(files, predict_files(recognizer, files, gender), strict=True):
        with table.trying(file):
            if isinstance(result, IntonaError):
                raise result
            table.write([str(file), *result.cells(recognizer.labels)])


def _speaker(recognizer: "Recognizer", files: list[Path], gender: str, table: _Table) -> None:
    from intona.audio.loading import load_audio

    read: list[Path] = []
    for file in files:  # One bad file must not stop the batch.
        with table.trying(file):
            load_audio(file, channel=recognizer.channel)
            read.append(file)
    results = recognizer.predict_speaker(read, gender=gender)
    for file, result in zip(read, results, strict=True):
        table.write([str(file), *result.cells(recognizer.labels)])


def _timeline(
    recognizer: "Recognizer", file: Path, args: argparse.Namespace, table: _Table
) -> None:
    from intona.inference.recognizer import Result

    drawn, found = [], False
    for part in recognizer.timeline(file, gender=args.gender, same_speaker=args.same_speaker):
        times = round(part.start_s, 3), round(part.end_s, 3)
        table.write([str(file), *times, *part.cells(recognizer.labels)])
        found = True
        if args.plot:
            drawn.append((*times, part.probabilities))
    if not found:
        table.write([str(file), None, None, *Result({}).cells(recognizer.labels)])
    if args.plot:
        from intona.inference.card import headline
        from intona.report.timeline import WIDE_PX, timeline_figure
        from intona.runtime.storage import write_text

        name = os.fsencode(file.name).decode(errors="replace")
        about = f"{name}. {headline(recognizer.model, recognizer.card)}"
        write_text(args.plot, timeline_figure(drawn, recognizer.labels, about, width=WIDE_PX).svg)


def run(args: argparse.Namespace, config: Config) -> int:
    from intona.inference.inputs import audio_files
    from intona.inference.recognizer import load

    if args.plot and (args.plot.suffix.lower() != ".svg" or not args.timeline):
        raise IntonaError("--plot draws a timeline as SVG: give --timeline --plot FILE.svg.")
    if args.channel:
        config = with_overrides(config, {"ingest.channel": args.channel})
    recognizer, table = load(args.bundle, config), _Table()
    recognizer.check_gender(args.gender)
    if not args.same_speaker:
        recognizer.check_single()
    files: list[Path] = []
    for path in args.audio:
        with table.trying(path):
            files += audio_files(path)
    if args.plot and len(files) > 1:
        raise IntonaError(f"--plot draws one recording, and {len(files)} were given.")
    if recognizer.card.marks:
        log.info(f"This model is marked: {', '.join(recognizer.card.marks)}.")
    try:
        table.write(["path", *(["start", "end"] if args.timeline else []), *recognizer.columns])
        if args.timeline:
            for file in files:
                with table.trying(file):
                    _timeline(recognizer, file, args, table)
        else:
            (_speaker if recognizer.speaker_adapted else _clips)(
                recognizer, files, args.gender, table
            )
    except BrokenPipeError:  # The reader, such as `head`, has what it wants.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return 1 if table.failures else 0
