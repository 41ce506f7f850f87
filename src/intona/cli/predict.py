"""intona predict"""

import argparse
import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from intona.cli import corpus_options
from intona.cli.standard_input import StandardInput
from intona.config.schema import Config
from intona.runtime.errors import IntonaError, log
from intona.settings import with_overrides

if TYPE_CHECKING:
    from intona.inference.predicting import Answer
    from intona.inference.recognizer import Recognizer
    from intona.inference.segments import Failed
    from intona.inference.stream import Stream

_STDIN = Path("-")
_STREAM = Path("stdin")  # In the rows, where a spreadsheet would take - for a formula.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("bundle", type=Path, metavar="BUNDLE", help="from `intona train`")
    parser.add_argument(
        "inputs", type=Path, nargs="+", metavar="AUDIO",
        help="files and folders, a table of segments, an annotated folder, or - for a live stream",
    )  # fmt: skip
    parser.add_argument(
        "--timeline", action="store_true", help="a row per stretch of speech, at any length"
    )
    parser.add_argument(
        "--rate", type=int, metavar="HZ",
        help="standard input has no header: it is 16-bit little-endian mono at this rate",
    )  # fmt: skip
    parser.add_argument("--plot", type=Path, metavar="FILE.svg", help="draw one file's timeline")
    parser.add_argument(
        "--write", type=str.lower, choices=["textgrid", "elan", "audacity"],
        help="also save the answers as model-labelled tiers, in a new file beside each recording",
    )  # fmt: skip
    parser.add_argument(
        "--rank", type=int, default=0, metavar="N",
        help="number the N unlabelled rows whose labels would help training most",
    )  # fmt: skip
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
    corpus_options.add_options(parser)


def _print(cells: Sequence[object]) -> bool:
    """A row of CSV. False once the reader, such as `head`, has what it wants."""
    from intona.runtime.outputs import csv_text

    # A file name need not be valid in any encoding.
    encoding = sys.stdout.encoding or "utf-8"
    try:
        sys.stdout.write(csv_text([cells]).encode(encoding, "backslashreplace").decode(encoding))
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return False
    return True


def _plot(recognizer: Recognizer, answers: Sequence[Answer], out: Path) -> None:
    from intona.inference.card import headline
    from intona.inference.outcomes import Segment
    from intona.report.timeline import WIDE_PX, answers_figure
    from intona.runtime.storage import write_text

    name = os.fsencode(answers[0].path.name).decode(errors="replace")
    about = f"{name}. {headline(recognizer.model, recognizer.card)}"
    stretches = [answer.result for answer in answers if isinstance(answer.result, Segment)]
    write_text(out, answers_figure(stretches, recognizer.card, about, width=WIDE_PX).svg)


def _settings(args: argparse.Namespace, config: Config) -> Config:
    from intona.inference.segments import is_corpus

    if args.plot and (args.plot.suffix.lower() != ".svg" or not args.timeline):
        raise IntonaError("--plot draws a timeline as SVG: give --timeline --plot FILE.svg.")
    if args.columns or args.audio or args.pattern or args.tiers:
        if args.inputs[1:] or not is_corpus(args.inputs[0]):
            raise IntonaError(
                "--column, --audio, --pattern and --tier say how one table or annotated folder is "
                "read. Give just that, or leave them out."
            )
        if args.timeline and not args.rank and args.inputs[0].is_dir() and not args.audio:
            log.warning("--timeline divides the recordings afresh: only --rank reads their tiers.")
        args.corpus = str(args.inputs[0].absolute())
        config = corpus_options.applied(args, config)
    return with_overrides(config, {"ingest.channel": args.channel}) if args.channel else config


def _standard_input(args: argparse.Namespace) -> StandardInput | None:
    from intona.inference.inputs import checked_rate

    if _STDIN not in args.inputs:
        if args.rate is not None:
            raise IntonaError(
                "--rate is for samples on standard input, given as -. A file states its own rate."
            )
        return None
    if not args.timeline:
        raise IntonaError(
            "- reads a stream, and answers stretch by stretch. Add --timeline, or give a file."
        )
    if args.inputs[1:] or args.write or args.rank or args.same_speaker:
        raise IntonaError(
            "- reads one live stream, so it takes no other audio, --write, --rank or "
            "--same-speaker. Leave them out, or save the audio and give the file."
        )
    if args.rate is not None:
        checked_rate(args.rate, "Standard input", "--rate 16000")
    return StandardInput()


def _live(
    stream: Stream, source: StandardInput, rate_hz: int | None, failed: Failed
) -> Iterator[Answer]:
    from intona.audio.decoders.piped import piped_blocks
    from intona.inference.outcomes import Result
    from intona.inference.predicting import Answer

    stretch, blocks = None, piped_blocks(Path("Standard input"), source.read, rate_hz)
    try:
        with source.ended_by_ctrl_c():
            for stretch in stream.follow(blocks):
                start_s, end_s = round(stretch.start_s, 3), round(stretch.end_s, 3)
                yield Answer(_STREAM, start_s, end_s, result=stretch)
        if stretch is None:
            yield Answer(_STREAM, result=Result({}))
    except IntonaError as error:
        if not source.interrupted:  # Which may cut the stream off anywhere.
            failed(error)


def run(args: argparse.Namespace, config: Config) -> int:
    from intona.inference.predicting import Job
    from intona.inference.recognizer import load

    source = _standard_input(args)
    recognizer, failures = load(args.bundle, _settings(args, config)), 0

    def failed(error: IntonaError) -> None:
        """What cannot be used is named on stderr, and the rest go on."""
        nonlocal failures
        failures += 1
        log.error(f"error: {error}")

    stream = recognizer.stream(gender=args.gender) if source else None
    paths = [] if source else args.inputs
    job = Job(recognizer, paths, args.timeline, args.rank, args.gender, args.same_speaker, failed)
    answers = _live(stream, source, args.rate, failed) if stream and source else None
    if args.plot and len(job.parts) > 1:
        raise IntonaError(f"--plot draws one recording, and {len(job.parts)} were given.")
    if recognizer.card.marks:
        log.info(f"This model is marked: {', '.join(recognizer.card.marks)}.")
    where = {"start": "start_s", "end": "end_s"} if args.timeline or job.listed else {}
    where |= {f: f for f in ("channel", "speaker") if any(getattr(p, f) for p in job.parts)}
    ranked, kept = bool(args.rank), []
    read = _print(["path", *where, *recognizer.columns, *["rank"] * ranked])
    for answer in answers or job.answers():
        place = [str(answer.path), *(getattr(answer, field) for field in where.values())]
        cells = [*place, *answer.result.cells(recognizer.labels), *[answer.rank] * ranked]
        read = read and _print(cells)
        if args.write or args.plot:
            kept.append(answer)
        elif not read:
            break
    if args.plot and kept:
        _plot(recognizer, kept, args.plot)
    if args.write:
        from intona.inference.write_back import write_annotations

        for path in write_annotations(kept, args.write, failed):
            log.info(f"Wrote {path}")
    return 1 if failures else 0
