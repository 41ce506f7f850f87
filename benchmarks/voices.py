"""How often stereo made from EmoDB, and the stereo files in any given folders, count as two voices.

python -m benchmarks.voices [FOLDER...]
"""

import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
from scipy.signal import fftconvolve

from benchmarks.harness import emodb_folder
from intona.audio.channels import MIX, Voices
from intona.audio.loading import RATE_HZ, ChannelError, load_audio, load_clip
from intona.runtime.arrays import Floats

TRIALS = 300
random = np.random.default_rng(7)


def stereo(left: Floats, right: Floats, crosstalk_db: float = np.inf) -> Floats:
    pair = random.normal(0, 1e-4, (max(len(left), len(right)), 2))
    pair[: len(left), 0] += left
    pair[: len(right), 1] += right
    return np.asarray(pair + 10 ** (-crosstalk_db / 20) * pair[:, ::-1], np.float32)


def room(voice: Floats, decay_s: float, echo_db: float) -> Floats:
    count = round(decay_s * RATE_HZ)
    response = random.normal(size=count) * np.logspace(0, -3, count)
    response *= 10 ** (echo_db / 20) / np.linalg.norm(response)
    response[0] = 1
    return np.asarray(fftconvolve(voice, response)[: len(voice)])


KINDS: dict[str, Callable[[Floats, Floats], Floats]] = {
    "one voice, inverted and up to 250 ms late": lambda a, _: stereo(
        a, np.pad(-a / 3, (random.integers(4000), 0))
    ),
    "one voice, two microphones": lambda a, _: stereo(room(a, 0.6, 0), room(a, 0.6, 3)),
    "one voice, and noise": lambda a, _: stereo(a, random.normal(0, 0.05, len(a))),
    "one voice, dry and in a hall": lambda a, _: stereo(a, room(a, 2, 10)),
}
for db in np.inf, 20, 12, 6:
    KINDS[f"in turn, crosstalk -{db} dB"] = lambda a, b, db=db: stereo(a, np.r_[0 * a, b], db)
    KINDS[f"at once, crosstalk -{db} dB"] = lambda a, b, db=db: stereo(a, b, db)


def main() -> None:
    files, pairs = sorted(emodb_folder().rglob("*.wav")), list[tuple[Floats, Floats]]()
    while len(pairs) < TRIALS:
        a, b = (files[index] for index in random.integers(len(files), size=2))
        if a.name[:2] != b.name[:2]:  # The speakers.
            pairs.append((load_audio(a), load_audio(b) * 10 ** random.uniform(-0.3, 0.3)))
    for kind, make in KINDS.items():
        asked = 0
        for pair in pairs:
            (voices := Voices()).hear(make(*pair), RATE_HZ)
            asked += voices.differ()
        print(f"{kind}: {asked} of {TRIALS}")
    for folder in map(Path, sys.argv[1:]):
        clips = [*folder.rglob("*.wav"), *folder.rglob("*.flac")]
        clips, asked = [c for c in clips if load_clip(c, channel=MIX).channels > 1], 0
        for clip in clips:
            try:
                load_audio(clip)
            except ChannelError:
                asked += 1
        print(f"{folder}: {asked} of {len(clips)}")


if __name__ == "__main__":
    main()
