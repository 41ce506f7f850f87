"""Whether a clip keeps its emotion in other files and formats, and how soon the answer comes."""

import tempfile
from functools import partial
from pathlib import Path

import av
import numpy as np
import soundfile
import soxr

from benchmarks.conditions import quiet
from benchmarks.harness import best_time, emodb_folder, finish, intona, seconds
from intona.api import fit_bundle, read_corpus, temporary_features, trial
from intona.audio.loading import RATE_HZ, load_audio
from intona.inference.bundle import save_bundle
from intona.inference.recognizer import load
from intona.runtime.storage import cache_root
from intona.settings import load_config
from intona.splits.protocols import make_folds

MODELS = ["svm", "gcn_bilstm", "whisper_small"]
FORMATS = ["44.1 kHz", "48 kHz", "stereo", "20 dB quieter", "MP3", "M4A", "2 s of quiet"]
LEAST_AGREEMENT = 0.95
LOADED_S, COMMAND_S, HELP_S = 0.020, 3.0, 0.3


def write_lossy(path, samples, codec):
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, 44_100, layout="mono", bit_rate=96_000)
        frame = av.AudioFrame.from_ndarray(samples[None], "fltp", "mono")
        frame.sample_rate = 44_100
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return path


def write_formats(row, source, folder):
    """The clip's own file, and then one for each of FORMATS."""
    clip, random = load_audio(source), np.random.default_rng(row)

    def wav(name, samples, rate_hz=RATE_HZ):
        path = folder / f"{row}-{name}.wav"
        soundfile.write(path, samples / max(1, np.abs(samples).max()), rate_hz)
        return path

    cd = soxr.resample(clip, RATE_HZ, 44_100)
    return [
        source,
        wav("44", cd, 44_100),
        wav("48", soxr.resample(clip, RATE_HZ, 48_000), 48_000),
        wav("stereo", np.column_stack([clip, 0.7 * clip])),
        wav("quieter", clip / 10),
        write_lossy(folder / f"{row}.mp3", cd, "libmp3lame"),
        write_lossy(folder / f"{row}.m4a", cd, "aac"),
        wav("padded", np.concatenate([quiet(clip, 2, random), clip, quiet(clip, 2, random)])),
    ]


def latencies(bundles, file, folder, config):
    """(What, seconds, target or None) for a clip of 3 s."""
    samples = np.resize(load_audio(file), 3 * RATE_HZ)
    soundfile.write(clip := folder / "3s.wav", samples, RATE_HZ)
    settings = [f"-Sencoder.checkpoints.{k}={v}" for k, v in config.encoder.checkpoints.items()]
    for model, bundle in bundles.items():
        recognizer = load(bundle, config)
        # Another clip each time, since the last ones' F0 is remembered.
        calls = [partial(recognizer.predict, np.roll(samples, i), RATE_HZ) for i in range(15)]
        times = [seconds(call) for call in calls]
        yield f"{model}, loaded", np.median(times), LOADED_S if model == "gcn_bilstm" else None
        command = ("predict", bundle, clip, *settings)
        taken = best_time(lambda c=command: intona(*c, cache=cache_root()), 2)
        yield f"{model}, `intona predict`", taken, COMMAND_S
    yield "`intona --help`", best_time(lambda: intona("--help", cache=cache_root())), HELP_S


def main():
    config = load_config(["split.protocol=speaker"])
    manifest = read_corpus(emodb_folder(), config)
    fold = make_folds(manifest, config.split)[0]
    print(
        f"The share of {len(fold.test)} clips of unheard EmoDB speakers that keep their emotion.\n"
    )
    print(f"| Model | {' | '.join(FORMATS)} |\n|---|{'--:|' * len(FORMATS)}")
    ratios, bundles = [], {}
    trials = [trial(manifest, [model], config, []) for model in MODELS]
    with tempfile.TemporaryDirectory() as scratch, temporary_features(trials) as features:
        folder = Path(scratch)
        clips = [write_formats(r, manifest.file(manifest.utterances[r]), folder) for r in fold.test]
        for model, planned in zip(MODELS, trials, strict=True):
            bundles[model] = folder / model
            save_bundle(fit_bundle(planned, features, fold), bundles[model])
            recognizer = load(bundles[model], config)
            found = np.array([[recognizer.predict(f).predicted for f in files] for files in clips])
            agreements = np.mean(found[:, 1:] == found[:, :1], 0)
            print(f"| {model} | {' | '.join(f'{share:.3f}' for share in agreements)} |", flush=True)
            ratios.append(agreements.min() / LEAST_AGREEMENT)

        print("\n| A clip of 3 s | Milliseconds | Target |\n|---|---:|---:|")
        for what, taken_s, target_s in latencies(bundles, clips[0][0], folder, config):
            target = f"{1000 * target_s:.0f}" if target_s else ""
            print(f"| {what} | {1000 * taken_s:.0f} | {target} |")
            ratios += [target_s / taken_s] if target_s else []
    print(f"\nThe target for the shares is {LEAST_AGREEMENT}. The worst ratio:")
    finish(min(ratios))


if __name__ == "__main__":
    main()
