"""Bundles on EmoDB speakers that they have not heard, under other recording conditions."""

import argparse
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import av
import numpy as np
import soundfile
import soxr
from scipy.signal import butter, sosfilt

from benchmarks.harness import best_time, emodb_folder, finish, intona, seconds
from intona.api import build_features, fit_bundle, read_corpus, trial
from intona.audio.loading import RATE_HZ, load_audio
from intona.config.schema import RunConfig
from intona.evaluation.scores import score
from intona.inference.bundle import save_bundle
from intona.inference.recognizer import load
from intona.runtime.storage import cache_root
from intona.runtime.workers import run_jobs
from intona.settings import load_config
from intona.splits.protocols import make_folds

MODELS = ["svm", "gcn_bilstm", "whisper_small"]
# These must keep the prediction; the next may lose some UAR.
HARMLESS = ["44.1 kHz", "48 kHz", "stereo", "20 dB quieter", "MP3", "M4A", "2 s of quiet"]
DEGRADED = ["noise, 20 dB SNR", "telephone"]
CONDITIONS = ["original", *HARMLESS, *DEGRADED]
LEAST_AGREEMENT, MOST_UAR_LOST, MOST_SHARE = 0.95, 0.08, 0.5
LOADED_S, COMMAND_S, HELP_S = 0.020, 3.0, 0.3
ROOM_DBFS = -60


def write_lossy(path, samples, codec):
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, 44_100, layout="mono", bit_rate=96_000)
        frame = av.AudioFrame.from_ndarray(samples[None], "fltp", "mono")
        frame.sample_rate = 44_100
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return path


def write_conditions(job):
    """A clip's files, in the order of CONDITIONS. None is made as training's copies are."""
    row, source, folder = job
    clip, random = load_audio(source), np.random.default_rng(row)

    def wav(name, samples, rate_hz=RATE_HZ, subtype="PCM_16"):
        path = folder / f"{row}-{name}.wav"
        soundfile.write(path, samples / max(1, np.abs(samples).max()), rate_hz, subtype)
        return path

    def room():
        return random.standard_normal(2 * RATE_HZ) * 10 ** (ROOM_DBFS / 20)

    cd = soxr.resample(clip, RATE_HZ, 44_100)
    band = sosfilt(butter(4, [300, 3400], "bandpass", fs=RATE_HZ, output="sos"), clip)
    return [
        source,
        wav("44", cd, 44_100),
        wav("48", soxr.resample(clip, RATE_HZ, 48_000), 48_000),
        wav("stereo", np.column_stack([clip, 0.7 * clip])),
        wav("quieter", clip / 10),
        write_lossy(folder / f"{row}.mp3", cd, "libmp3lame"),
        write_lossy(folder / f"{row}.m4a", cd, "aac"),
        wav("padded", np.concatenate([room(), clip, room()])),
        wav("noise", clip + random.standard_normal(len(clip)) * clip.std() / 10),
        wav("telephone", soxr.resample(band, RATE_HZ, 8_000), 8_000, "ULAW"),
    ]


def fit(job):
    *training, out = job
    save_bundle(fit_bundle(*training), out)
    return out


def predict(job):
    """Positions of the predicted labels, [clips, conditions]; no speech is one past the last."""
    bundle, clips, config = job
    recognizer = load(bundle, config)
    position = {label: i for i, label in enumerate(recognizer.labels)}
    return [
        [position.get(recognizer.predict(f).predicted, len(position)) for f in c] for c in clips
    ]


def condition_rows(model, predicted, actual, classes):
    """Print the model's rows. Return how each stands to its target, where 1 is just met."""
    uars = [score(actual, column, classes + 1)["uar"] for column in predicted.T]
    ratios = []
    for condition, column, uar in zip(CONDITIONS, predicted.T, uars, strict=True):
        agreement, share = (
            np.mean(column == predicted[:, 0]),
            np.bincount(column).max() / len(column),
        )
        print(f"| {model} | {condition} | {agreement:.3f} | {uar:.3f} | {share:.2f} |", flush=True)
        if condition in HARMLESS:
            ratios.append(agreement / LEAST_AGREEMENT)
        elif condition in DEGRADED:
            ratios += [uar / max(uars[0] - MOST_UAR_LOST, 1e-9), MOST_SHARE / share]
    return ratios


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
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", action="append", help=f"default: {', '.join(MODELS)}")
    parser.add_argument("--folds", type=int, default=2, help="how many of the speaker folds")
    parser.add_argument("-S", dest="overrides", action="append", default=[], metavar="KEY=VALUE")
    args = parser.parse_args()
    config = load_config([*args.overrides, "split.protocol=speaker"])
    manifest, models = read_corpus(emodb_folder(), config), tuple(args.model or MODELS)
    every = make_folds(manifest, config.split)
    folds = every[: args.folds]
    rows = np.concatenate([fold.test for fold in folds])
    print(f"EmoDB, {len(folds)} of {len(every)} speaker folds: {len(rows)} held-out clips.\n")
    print("| Model | Condition | Agreement | UAR | Largest share |\n|---|---|---:|---:|---:|")

    ratios, bundles = [], {}
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        sources = [(row, manifest.file(manifest.utterances[row]), folder) for row in rows]
        files = dict(
            zip(rows, run_jobs(write_conditions, sources, config.run, "audio"), strict=True)
        )
        specs = trial(manifest, models, config, []).models
        build_features(manifest, specs, config, features := folder / "features")
        # The folds share the workers, so each one trains within its own.
        alone = replace(config, run=RunConfig(1, None))
        for model in models:
            fits = [
                (trial(manifest, [model], alone, []), features, f, folder / f"{model}-{i}")
                for i, f in enumerate(folds)
            ]
            made = run_jobs(fit, fits, config.run, model, 1.5)
            jobs = [
                (b, [files[row] for row in f.test], config)
                for b, f in zip(made, folds, strict=True)
            ]
            predicted = np.concatenate(run_jobs(predict, jobs, config.run, model, 1.5))
            actual = manifest.label_numbers()[rows]
            ratios += condition_rows(model, predicted, actual, len(manifest.labels))
            bundles[model] = made[0]

        print("\n| A clip of 3 s | Milliseconds | Target |\n|---|---:|---:|")
        for what, taken_s, target_s in latencies(bundles, sources[0][1], folder, config):
            target = f"{1000 * target_s:.0f}" if target_s else ""
            print(f"| {what} | {1000 * taken_s:.0f} | {target} |")
            ratios += [target_s / taken_s] if target_s else []
    print(
        f"\nTargets: agreement {LEAST_AGREEMENT}; for noise and telephone, UAR within "
        f"{MOST_UAR_LOST} of the original's and a largest share of {MOST_SHARE}. The worst ratio:"
    )
    finish(min(ratios))


if __name__ == "__main__":
    main()
