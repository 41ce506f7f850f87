"""An encoder's features against transformers and CTranslate2, on EmoDB and one core."""

import argparse
import tempfile
import time

import ctranslate2
import numpy as np
import torch
import transformers

from benchmarks.harness import emodb_folder, finish
from intona.audio.level import prepare
from intona.audio.loading import load_audio
from intona.features.encoders.pooled import ENCODERS
from intona.registry import Resolver
from intona.runtime.arrays import RATE_HZ
from intona.runtime.devices import has_bfloat16
from intona.runtime.workers import one_thread
from intona.settings import load_config

REPEATS, STEP = 3, 320


def pooled(states):
    """[layers, steps, width] as Intona's columns."""
    return np.stack([states.mean(1), states.std(1)], 1).ravel()


def standard_call(checkpoint):
    """What transformers documents, which gives the exact features. Whisper's pads to 30 s."""
    model = transformers.AutoModel.from_pretrained(checkpoint.folder, dtype=torch.float32).eval()
    model = model.encoder if checkpoint.family == "whisper" else model
    inputs = transformers.AutoFeatureExtractor.from_pretrained(checkpoint.folder)

    @torch.inference_mode()
    def call(clip):
        given = inputs(clip, sampling_rate=RATE_HZ, return_tensors="pt")
        states = model(**given, output_hidden_states=True).hidden_states
        kept = torch.cat([states[layer] for layer in checkpoint.layers])
        spoken = given.attention_mask.sum() if "attention_mask" in given else -(-len(clip) // STEP)
        return pooled(kept[:, :spoken].numpy())

    return call


def ctranslate2_calls(name):
    """Padded, as faster-whisper calls it, and on the clip's own length, which is its fastest."""
    with tempfile.TemporaryDirectory() as folder:
        converter = ctranslate2.converters.TransformersConverter(name)
        converter.convert(folder, quantization="int8", force=True)
        model = ctranslate2.models.Whisper(folder, compute_type="int8", intra_threads=1)
    inputs = transformers.WhisperFeatureExtractor.from_pretrained(name)

    def call(clip, padding):
        bands = inputs(clip, sampling_rate=RATE_HZ, padding=padding).input_features
        return model.encode(ctranslate2.StorageView.from_array(np.ascontiguousarray(bands)))

    return {
        "CTranslate2, int8, padded": lambda clip: call(clip, "max_length"),
        "CTranslate2, int8, unpadded": lambda clip: call(clip, "longest"),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", choices=ENCODERS, default="whisper_small")
    name, defaults = parser.parse_args().model, load_config({"model.device": "cpu"})
    files = sorted(emodb_folder().rglob("*.wav"))[::70]
    clips = [prepare(load_audio(path), defaults.audio) for path in files]
    checkpoint = Resolver(defaults).features(name).spec.arguments[0]
    calls = {"transformers, float32": standard_call(checkpoint)}
    if checkpoint.family == "whisper":
        calls |= ctranslate2_calls(defaults.encoder.checkpoints[name])
    peers = list(calls)
    precisions = {"float32": "float32"} | ({"auto": "bfloat16"} if has_bfloat16("cpu") else {})
    for precision, title in {**precisions, defaults.encoder.precision: "the default, int8"}.items():
        config = load_config({"model.device": "cpu", "encoder.precision": precision})
        calls[f"Intona, {title}"] = Resolver(config).features(name).spec.extract

    rows = {title: [None] * len(clips) for title in calls}

    def timed(title, index):
        start = time.perf_counter()
        rows[title][index] = calls[title](clips[index])
        return time.perf_counter() - start

    with one_thread():  # The sides take turns, so that a busy host slows them alike.
        turns = [[[timed(t, i) for t in calls] for i in range(len(clips))] for _ in range(REPEATS)]
    times = dict(zip(calls, np.min(turns, 0).sum(0), strict=True))

    def distance(title, reference):
        """For the median column and the worst, in its standard deviations over the clips."""
        if title.startswith("CTranslate2"):
            return ""
        found, exact = np.vstack(rows[title]), np.vstack(rows[reference])
        columns = np.sqrt(np.mean((found - exact) ** 2, 0) / exact.var(0, ddof=1))
        return f"{np.median(columns):.2f}, {columns.max():.1f}"

    print("| | x real time | x transformers | From the exact features | From Intona's float32 |")
    for title, taken in times.items():
        speeds = sum(map(len, clips)) / RATE_HZ / taken, times[peers[0]] / taken
        distances = distance(title, peers[0]), distance(title, "Intona, float32")
        print(f"| {title} | {speeds[0]:.1f} | {speeds[1]:.1f} | {' | '.join(distances)} |")
    print(f"Intona stops after layer {checkpoint.layers[-1]}, and the peers run every layer.")
    if len(peers) > 1:
        print("CTranslate2 gives the last layer alone, so its features are not comparable.")
        print(f"Against the fastest peer: {min(times[peer] for peer in peers) / taken:.2f}")
    finish(times[peers[0]] / taken, "transformers")


if __name__ == "__main__":
    main()
