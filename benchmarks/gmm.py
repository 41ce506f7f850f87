"""One EM iteration against scikit-learn and torchgmm, on EmoDB's prm87 frames and one thread.

All start from the same trained mixture, in float32. The frames are real because the time of
Intona's M step depends on how many components share a frame.
"""

import functools
import json
import subprocess
import tempfile
import tracemalloc
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path

import numpy as np
from sklearn.mixture import GaussianMixture
from threadpoolctl import threadpool_info

from benchmarks.harness import best_time, emodb_folder, finish, peer_python
from intona.audio.loading import load_audio
from intona.features.prm87 import extract
from intona.models.gmm.mixture import Mixture, em_step, grow
from intona.runtime.workers import one_thread, run_jobs
from intona.settings import load_config

FRAMES = 100_000
SIZES = (64, 512, 4096)
HEADLINE_SIZE = 512
# The peers hold several [frames, M] arrays, so above this many cells they get fewer frames, and
# their time is scaled up.
PEER_CELLS = FRAMES * HEADLINE_SIZE
LARGE_FRAMES, LARGE_SIZE = 350_000, 8192


def file_frames(settings, path):
    return extract(load_audio(path), *settings)


def emodb_frames(config):
    job = functools.partial(file_frames, (config.frames, config.praat))
    paths = sorted(emodb_folder().rglob("*.wav"))[:400]
    frames = np.concatenate(run_jobs(job, paths, config.run, "prm87"))[:FRAMES]
    assert len(frames) == FRAMES
    return (frames - frames.mean(0)) / frames.std(0)


def sklearn_seconds(mixture, frames):
    """The two calls in the loop of `fit`, which would add a start and a last E step to them."""
    peer = GaussianMixture(len(mixture.weights), covariance_type="diag")

    def iteration():
        peer.weights_, peer.means_ = mixture.weights, mixture.means
        peer.precisions_cholesky_ = mixture.variances**-0.5
        peer._m_step(frames, peer._e_step(frames)[1])

    seconds = best_time(iteration)
    assert peer.means_.dtype == np.float32
    return seconds


def torchgmm_seconds(mixture, frames):
    """torchgmm needs an older pandas than Intona's other packages, so it runs apart."""
    python = peer_python(
        "torchgmm", ["torchgmm==0.1.4", f"torch=={version('torch').split('+')[0]}"]
    )
    with tempfile.TemporaryDirectory() as folder:
        start = Path(folder) / "start.npz"
        np.savez(start, frames=frames, **asdict(mixture))
        command = [python, "-P", Path(__file__).with_name("gmm_torchgmm.py"), start]
        return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def product_rate():
    """Floating-point operations a second in a large float32 matrix product."""
    matrix = np.ones((2048, 2048), np.float32)
    return 2 * len(matrix) ** 3 / best_time(lambda: matrix @ matrix)


def large_peak_gb(frames, floor):
    """The most that NumPy holds during an iteration, with the frames themselves."""
    tracemalloc.start()
    many = np.resize(frames, (LARGE_FRAMES, frames.shape[1]))
    means = frames[:: FRAMES // LARGE_SIZE][:LARGE_SIZE]
    weights = np.full(LARGE_SIZE, 1 / LARGE_SIZE, np.float32)
    em_step(Mixture(weights, means, np.ones_like(means)), many, floor)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e9


def compare(frames, floor):
    rate = product_rate()
    kernels = {pool.get("architecture") for pool in threadpool_info()} - {None}
    print(f"{FRAMES:,} x {frames.shape[1]} frames, one thread; seconds an iteration")
    print(f"Matrix products: {rate / 1e9:.0f} GFLOP/s, kernel {', '.join(kernels) or 'unknown'}")
    print(f"{'M':>5}{'Intona':>9}{'scikit-learn':>14}{'torchgmm':>10}{'ratio':>7}{'of rate':>9}")
    ratios = {}
    for mixture in grow(frames, max(SIZES), 1, floor):
        if (size := len(mixture.weights)) not in SIZES:
            continue
        ours_s = best_time(functools.partial(em_step, mixture, frames, floor))
        part = frames[: PEER_CELLS // size]
        scale = FRAMES / len(part)
        sklearn_s = scale * sklearn_seconds(mixture, part)
        torchgmm_s = scale * torchgmm_seconds(mixture, part)
        share = 2 * frames.size * 2 * size / ours_s / rate
        ratios[size] = sklearn_s / ours_s
        note = f"  (peers timed on {len(part):,} frames, and scaled)" if scale > 1 else ""
        print(
            f"{size:>5}{ours_s:>9.3f}{sklearn_s:>14.3f}{torchgmm_s:>10.3f}"
            f"{ratios[size]:>7.1f}{share:>9.0%}{note}"
        )
    print("ratio: to scikit-learn. of rate: the E step's product over the whole iteration's time.")
    return ratios[HEADLINE_SIZE]


def main():
    config = load_config()
    frames = emodb_frames(config)
    floor = config.gmm.variance_floor * frames.var(0)
    with one_thread():
        ratio = compare(frames, floor)
        peak_gb = large_peak_gb(frames, floor)
    print(f"M = {LARGE_SIZE} on {LARGE_FRAMES:,} frames: arrays peak at {peak_gb:.2f} GB")
    finish(ratio)


if __name__ == "__main__":
    main()
