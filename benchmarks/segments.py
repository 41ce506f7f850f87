"""Ingesting one long recording with many segments, beside the same segments as files.

    python -m benchmarks.segments [--hours 10] [--workers N] [FORMAT...]

The recording has a segment of 4 s every 6 s, listed in random order. The audio is made from EmoDB
so that no two segments are alike, and stays in data/benchmarks.
"""

import argparse
import resource
import tempfile
from contextlib import contextmanager

import av
import numpy as np
import soxr

from benchmarks.corpora import FOLDER
from benchmarks.harness import cost, emodb_folder, finish, intona
from intona.audio.loading import load_audio
from intona.corpus.media import audio_files
from intona.runtime.arrays import RATE_HZ
from intona.runtime.outputs import csv_text

CODECS = {
    "wav": "pcm_s16le",
    "flac": "flac",
    "mp3": "libmp3lame",
    "m4a": "aac",
    "opus": "libopus",
    "wma": "wmav2",
}
SEGMENT_S, PAUSE_S = 4, 2


@contextmanager
def encoder(path):
    with av.open(path, "w") as container:
        stream = container.add_stream(CODECS[path.suffix[1:]], RATE_HZ, layout="mono")
        stream.bit_rate, written = 32_000, 0
        if path.suffix in (".opus", ".m4a"):  # The quickest way to encode.
            stream.options = {"compression_level": "0", "aac_coder": "fast"}

        def write(samples):
            nonlocal written
            frame = av.AudioFrame.from_ndarray(np.float32(samples)[None], "fltp", "mono")
            frame.sample_rate, frame.pts, written = RATE_HZ, written, written + len(samples)
            container.mux(stream.encode(frame))

        yield write
        container.mux(stream.encode(None))


def tables(suffix, count):
    """Of the segments, and of the files."""
    folder = FOLDER / f"segments-{count}-{suffix}"
    made = folder / "segments.csv", folder / "files.csv"
    if made[1].exists():
        return made
    folder.mkdir(parents=True, exist_ok=True)
    emodb, random, piece = emodb_folder(), np.random.default_rng(0), RATE_HZ // 4
    speech = np.concatenate([load_audio(emodb / name) for name in audio_files(emodb)])
    with encoder(folder / f"long.{suffix}") as write_long:
        for number in range(count):
            starts = random.integers(len(speech) - piece, size=6 * SEGMENT_S)
            voice = np.concatenate([speech[start : start + piece] for start in starts])
            voice = soxr.resample(voice, random.uniform(0.8, 1.2) * RATE_HZ, RATE_HZ, "LQ")
            clip = 0.5 * voice[: SEGMENT_S * RATE_HZ]
            write_long(np.r_[random.normal(0, 1e-3, PAUSE_S * RATE_HZ), clip])
            with encoder(folder / f"{number}.{suffix}") as write:
                write(clip)
    segments, files = [["path", "emotion", "speaker", "start", "end"]], []
    for number in random.permutation(count).tolist():
        end, facts = (number + 1) * (SEGMENT_S + PAUSE_S), ["ab"[number % 2], f"s{number % 9}"]
        segments.append([f"long.{suffix}", *facts, end - SEGMENT_S, end - 0.1])
        files.append([f"{number}.{suffix}", *facts, 0, SEGMENT_S - 0.1])
    made[0].write_text(csv_text(segments))
    made[1].write_text(csv_text([segments[0], *files]))
    return made


def inspected(table, workers):
    """Seconds on the clock and of the processor, and the most memory, with an empty cache."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    with tempfile.TemporaryDirectory() as cache:
        spent = cost(lambda: intona("inspect", table, f"-Srun.workers={workers}", cache=cache))
    return (
        spent.seconds,
        sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before,
        spent.held_gb,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("formats", nargs="*", default=list(CODECS))
    parser.add_argument("--hours", type=float, default=10)
    parser.add_argument("--workers", type=int, default=0)
    args, ratios = parser.parse_args(), []
    count = round(args.hours * 3600 / (SEGMENT_S + PAUSE_S))
    print("| Format | Segments: s | CPU s | GB | Files: s | CPU s | GB |\n|---|" + 6 * "--:|")
    for suffix in args.formats:
        segments, files = (inspected(table, args.workers) for table in tables(suffix, count))
        cells = " | ".join(f"{s:.1f} | {cpu:.1f} | {gb:.2f}" for s, cpu, gb in (segments, files))
        print(f"| {suffix} | {cells} |", flush=True)
        ratios.append(files[0] / segments[0])
    finish(min(ratios), "the same clips as files")


if __name__ == "__main__":
    main()
