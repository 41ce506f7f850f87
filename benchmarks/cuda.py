"""`intona evaluate` on EmoDB with the GPU and without, each from an empty cache.

Both sides have the default number of workers. The last line is the least ratio of the CPU's time to
that of `model.device=auto`.
"""

import argparse
import json
import tempfile
from pathlib import Path

import torch

from benchmarks.harness import emodb_folder, finish, intona, seconds

MODELS = ["gcn_bilstm", "wrn", "gmm", "whisper_small", "finetuned"]


def timed(model, device, overrides):
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "out")
        options = ["--model", model, "--out", out, f"-Smodel.device={device}", *overrides]
        taken = seconds(lambda: intona("evaluate", emodb_folder(), *options, cache=Path(folder)))
        (scores,) = json.loads((out / "summary.json").read_text()).values()
    return taken, scores[model]["uar"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", action="append")
    parser.add_argument("-S", action="append", default=[], metavar="KEY=VALUE")
    arguments = parser.parse_args()
    if not torch.cuda.is_available():
        parser.error("torch finds no GPU")
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}")
    ratios, overrides = [], [f"-S{each}" for each in arguments.S]
    for model in arguments.model or MODELS:
        (cpu_s, cpu_uar), (gpu_s, gpu_uar) = (timed(model, d, overrides) for d in ("cpu", "auto"))
        print(f"{model}: cpu {cpu_s:.1f} s, UAR {cpu_uar:.3f}; auto {gpu_s:.1f} s, {gpu_uar:.3f}")
        ratios.append(cpu_s / gpu_s)
    finish(min(ratios), "the same machine's CPU")


if __name__ == "__main__":
    main()
