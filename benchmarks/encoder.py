"""whisper_small features against transformers' standard padded call, on EmoDB and one core."""

import torch
import transformers

from benchmarks.harness import best_time, emodb_folder, finish, seconds
from intona.audio.loading import load_audio
from intona.registry import Resolver
from intona.runtime.arrays import RATE_HZ
from intona.runtime.devices import has_bfloat16
from intona.runtime.workers import one_thread
from intona.settings import load_config


def main():
    clips = [load_audio(path) for path in sorted(emodb_folder().rglob("*.wav"))[::70]]
    audio_s = sum(map(len, clips)) / RATE_HZ
    specs = {}
    for precision in ("float32", "auto"):
        config = load_config({"model.device": "cpu", "encoder.precision": precision})
        specs[precision] = Resolver(config).features("whisper_small").spec
    folder = specs["auto"].arguments[0].folder
    model = transformers.WhisperModel.from_pretrained(folder).encoder.float().eval()
    inputs = transformers.WhisperFeatureExtractor.from_pretrained(folder)

    @torch.inference_mode()
    def standard(clip):
        padded = inputs(clip, sampling_rate=RATE_HZ, return_tensors="pt").input_features
        return model(padded, output_hidden_states=True)

    with one_thread():
        standard(clips[0])
        theirs = seconds(lambda: [standard(clip) for clip in clips])
        print(f"transformers, padded  {audio_s / theirs:5.1f}x real time")
        for precision, spec in specs.items():
            ours = best_time(lambda s=spec: [s.extract(clip) for clip in clips])
            used = "bfloat16" if precision == "auto" and has_bfloat16("cpu") else "float32"
            print(f"Intona, {used:12}  {audio_s / ours:5.1f}x real time, {theirs / ours:.1f}x")
    finish(theirs / ours)


if __name__ == "__main__":
    main()
