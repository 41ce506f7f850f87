"""An EM iteration against scikit-learn, on EmoDB's prm87 frames and one thread.

Both start from the same mixture, just after a split, in float32, and are timed by the processor.
The peer scores every frame against every component. Intona skips the components that were far from
a frame in the iteration before, as it does in training; `exact` is its iteration without that.
"""

import functools
import time
import timeit
import tracemalloc

import numpy as np
from sklearn.mixture import GaussianMixture
from threadpoolctl import threadpool_info

from benchmarks.harness import emodb_folder, finish
from intona.audio.loading import load_audio
from intona.features.prm87 import extract
from intona.models.gmm.em import Mixture, em_step, log_likelihoods
from intona.models.gmm.mixture import _doubled, enlarged, grow
from intona.runtime.workers import one_thread, run_jobs
from intona.settings import load_config

FRAMES = 100_000
HEADLINE_SIZE = 512
REPEATS = 3  # Of each side.
LARGE_FRAMES, LARGE_SIZE = 350_000, 8192


def best_time(function):
    return min(timeit.repeat(function, timer=time.process_time, number=1, repeat=REPEATS))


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


def large_peak_gb(frames, floor):
    """The most that NumPy holds during an iteration, with the frames themselves."""
    tracemalloc.start()
    many = np.resize(frames, (LARGE_FRAMES, frames.shape[1]))
    means = frames[:: 2 * FRAMES // LARGE_SIZE][: LARGE_SIZE // 2]
    enlarged(Mixture.of(np.ones(len(means)), means, np.ones_like(means)), None, many, 1, floor)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e9


def row(half, lists, frames, iterations, floor):
    """Training from half the size: the split, the iterations, and the upkeep of the shortlists."""
    train = functools.partial(enlarged, half, lists, frames, iterations, floor)
    start = exact = _doubled(half, len(frames))[0]
    for _ in range(iterations):
        exact, _ = em_step(exact, frames, floor)
    lost = -np.diff(log_likelihoods([exact, train()[0]], frames).mean(1))[0]
    ours_s, exact_s = (
        best_time(train) / iterations,
        best_time(lambda: em_step(start, frames, floor)),
    )
    sklearn_s = sklearn_seconds(start, frames)
    print(
        f"{len(start.weights):>5}{ours_s:>9.3f}{exact_s:>8.3f}{sklearn_s:>14.3f}"
        f"{sklearn_s / ours_s:>7.1f}{lost:>8.3f}"
    )
    return sklearn_s / ours_s


def compare(frames, settings, floor):
    kernels = {pool.get("architecture") for pool in threadpool_info()} - {None}
    print(f"{FRAMES:,} x {frames.shape[1]} frames, BLAS kernel {', '.join(kernels) or 'unknown'}")
    print(f"CPU seconds an iteration, best of {REPEATS}. The default M is {settings.components}.")
    print("ratio: to scikit-learn. lost: log-likelihood a frame, against exact iterations.")
    print(f"{'M':>5}{'Intona':>9}{'exact':>8}{'scikit-learn':>14}  ratio    lost")
    (mixture,), lists = grow(frames, 1, settings.iterations, floor), None
    while True:
        size, state = 2 * len(mixture.weights), (mixture, lists, frames, settings.iterations, floor)
        if size == HEADLINE_SIZE:
            return row(*state)
        if size in (64, settings.components):
            row(*state)
        mixture, lists = enlarged(*state)


def main():
    config = load_config()
    frames = emodb_frames(config)
    floor = config.gmm.variance_floor * frames.var(0)
    with one_thread():
        peak_gb = large_peak_gb(frames, floor)
        print(f"M = {LARGE_SIZE} on {LARGE_FRAMES:,} frames: arrays peak at {peak_gb:.2f} GB")
        ratio = compare(frames, config.gmm, floor)
    finish(ratio, "scikit-learn")


if __name__ == "__main__":
    main()
