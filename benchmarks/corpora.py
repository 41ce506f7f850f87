"""Large corpora of three-second clips, made from EmoDB so that no two clips are the same audio."""

import functools

import numpy as np
import soundfile
import soxr

from benchmarks.harness import ROOT, emodb_folder
from intona.audio.loading import load_audio
from intona.corpus.ingest import ingest
from intona.runtime.arrays import RATE_HZ
from intona.runtime.outputs import csv_text
from intona.runtime.workers import run_jobs
from intona.settings import load_config

FOLDER = ROOT / "data" / "benchmarks"
CLIP = 3 * RATE_HZ


def _alter(job):
    source, numbers, folder = job
    samples = load_audio(source)
    speeds = [soxr.resample(samples, hz, RATE_HZ) for hz in range(14_400, 18_000, 800)]
    hiss = np.random.default_rng(numbers[0]).normal(0, 1e-3, 2 * CLIP)
    for number in numbers:
        rng = np.random.default_rng(number)
        voice = speeds[rng.integers(len(speeds))]
        clip = np.resize(np.roll(voice, rng.integers(len(voice))), CLIP) * rng.uniform(0.3, 0.7)
        soundfile.write(folder / f"{number}.wav", clip + hiss[rng.integers(CLIP) :][:CLIP], RATE_HZ)


@functools.cache
def altered_emodb(clips):
    """The table of a corpus of this size. Its audio, 96 kB a clip, stays in data/benchmarks."""
    folder = FOLDER / str(clips)
    table = folder / f"clips{clips}.csv"
    if not table.exists():
        folder.mkdir(parents=True, exist_ok=True)
        config = load_config()
        emodb = ingest(emodb_folder(), config)
        sources = emodb.utterances
        jobs = [
            (emodb.file(u), range(i, clips, len(sources)), folder)
            for i, u in enumerate(sources[:clips])
        ]
        run_jobs(_alter, jobs, config.run, "altering")
        origins = ((n, sources[n % len(sources)]) for n in range(clips))
        rows = [[f"{n}.wav", u.emotion, u.speaker, u.gender] for n, u in origins]
        table.write_text(csv_text([["path", "emotion", "speaker", "gender"], *rows]))
    return table
