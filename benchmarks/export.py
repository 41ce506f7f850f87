"""An exported model against `predict`, on speakers that the bundle has not heard.

python -m benchmarks.export BUNDLE CORPUS... [--sounds FOLDER]. The last line is the agreement.
"""

import argparse
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import numpy as np

import intona
from intona.audio.loading import load_audio
from intona.corpus.ingest import ingest
from intona.inference.inputs import audio_files
from intona.inference.outcomes import NO_SPEECH
from intona.runtime.arrays import RATE_HZ
from intona.runtime.onnx_graph import session


def quiet(random):
    return random.normal(0, 10 ** random.uniform(-5, -3), int(RATE_HZ * random.uniform(0.3, 2.5)))


def paused(clip, other, random):
    at = int(len(clip) * random.uniform(0.3, 0.7))
    return np.concatenate([quiet(random), clip[:at], quiet(random), clip[at:], quiet(random)])


def clicked(clip, other, random):
    samples = np.concatenate([quiet(random), clip, quiet(random)])
    for at in random.integers(len(samples) - 400, size=3):
        samples[at : at + 400] += random.normal(0, 0.5, 400) * np.exp(-np.arange(400) / 60)
    return samples


CONDITIONS = {
    "as recorded": lambda clip, other, random: clip,
    "pauses": paused,
    "clicks": clicked,
    "gain, -30 to +10 dB": lambda clip, other, random: clip * 10 ** random.uniform(-1.5, 0.5),
    "two clips": lambda clip, other, random: np.concatenate([clip, quiet(random), other]),
}


def cases(args):
    random = np.random.default_rng(args.seed)
    for corpus in args.corpora:
        manifest = ingest(corpus, intona.load_config())
        drawn = random.permutation(len(manifest.utterances))[: args.clips]
        clips = [load_audio(manifest.file(manifest.utterances[i])) for i in drawn]
        for number, clip in enumerate(clips):
            name, alter = list(CONDITIONS.items())[number % len(CONDITIONS)]
            yield name, alter(clip, clips[number - 1], random).astype(np.float32)
    for path in random.permutation(audio_files(args.sounds))[: args.clips] if args.sounds else ():
        yield "other sounds", load_audio(path)


def timed(function, *arguments):
    start = time.process_time()
    return function(*arguments), time.process_time() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bundle")
    parser.add_argument("corpora", nargs="+")
    parser.add_argument("--sounds", type=Path, help="a folder of recordings without speech")
    parser.add_argument("--clips", type=int, default=60, help="of each corpus, and of the sounds")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        file, writing_s = timed(intona.export, args.bundle, Path(folder) / "model.onnx")
        model, opening_s = timed(session, content := file.read_bytes())
    print(f"{len(content) / 1e6:.0f} MB, written in {writing_s:.1f} s, opened in {opening_s:.1f} s")
    recognizer, rows, times = intona.load(args.bundle), defaultdict(list), []
    for name, samples in cases(args):
        expected, predict_s = timed(recognizer.predict, samples, RATE_HZ)
        names = ["probabilities", "speech", "familiar"]
        (found, (speech,), (familiar,)), own_s = timed(model.run, names, {"samples": samples})
        answer = recognizer.labels[found.argmax()] if speech else NO_SPEECH
        gap = np.abs(found - (list(expected.probabilities.values()) or 0)).max()
        same = answer == expected.predicted, familiar == bool(expected.familiar)
        rows[name].append((*same, not expected.speech, gap))
        times.append((len(samples) / RATE_HZ, predict_s, own_s) if speech else (0, 0, 0))
    rows["all"] = [row for own in rows.values() for row in own]
    print("| Audio | Clips | Same answer | Same `familiar` | No speech | Largest difference |")
    for name, own in rows.items():
        *counts, gaps = np.transpose(own)
        cells = [name, len(own), *(int(each.sum()) for each in counts), f"{gaps.max():.1g}"]
        print(f"| {' | '.join(map(str, cells))} |")
    audio_s, predict_s, own_s = np.sum(times[1:], 0)  # The first call loads predict's encoder.
    print(f"Times real time: predict {audio_s / predict_s:.0f}, exported {audio_s / own_s:.0f}")
    print(f"{np.mean([row[0] for row in rows['all']]):.4f}")


if __name__ == "__main__":
    main()
