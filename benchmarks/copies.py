"""How many copies of real clips are found by their sound, and how many other clips pass for one.

python -m benchmarks.copies [CORPUS ...]
"""

import sys
import tempfile
from pathlib import Path

import av
import numpy as np
import soxr

from benchmarks.harness import emodb_folder
from intona.audio.fingerprint import fingerprint
from intona.audio.loading import RATE_HZ, load_audio
from intona.audio.matching import same_sounds
from intona.corpus.ingest import ingest
from intona.settings import load_config

EACH = 60  # Clips that are copied, of each corpus.


def coded(suffix, codec, rate_hz, bit_rate):
    def copy(samples):
        with tempfile.TemporaryDirectory() as folder:
            with av.open(file := f"{folder}/copy{suffix}", "w") as container:
                stream = container.add_stream(codec, rate=rate_hz, layout="mono")
                stream.bit_rate = bit_rate
                frame = av.AudioFrame.from_ndarray(samples[None], format="fltp", layout="mono")
                frame.sample_rate, frame.pts = RATE_HZ, 0
                container.mux([*stream.encode(frame), *stream.encode(None)])
            return load_audio(Path(file))

    return copy


COPIES = {
    "Half the gain, 16 bits": lambda x: np.round(x * 2**14) / 2**15,
    "Through 44.1 kHz": lambda x: soxr.resample(soxr.resample(x, RATE_HZ, 44_100), 44_100, RATE_HZ),
    "Telephone, mu-law": coded(".wav", "pcm_mulaw", 8000, 64_000),
    "MP3, 24 kbit/s": coded(".mp3", "libmp3lame", 16_000, 24_000),
    "AAC, 32 kbit/s": coded(".m4a", "aac", 44_100, 32_000),
    "Opus, 16 kbit/s": coded(".webm", "libopus", 48_000, 16_000),
    "A fifth cut off each end": lambda x: x[len(x) // 5 : -len(x) // 5],
}


def main():
    clips, chosen, spans, random = [], [], {}, np.random.default_rng(0)
    for corpus in sys.argv[1:] or [emodb_folder()]:
        manifest = ingest(corpus, load_config())
        own = [load_audio(manifest.file(u), u.start_s, u.end_s) for u in manifest.utterances]
        spans[str(corpus)] = slice(len(chosen), len(chosen) + EACH)
        chosen += (len(clips) + random.permutation(len(own))[:EACH]).tolist()
        clips += own
    prints = list(map(fingerprint, clips))
    joined = len(clips) - len(set(same_sounds(prints, clips.__getitem__)))
    print(f"{joined} of the {len(clips):,} originals are taken for copies of others.")
    print("Found, of", EACH, "in each of", ", ".join(spans))
    found = []
    for name, copy in COPIES.items():
        copies = [copy(clips[i]) for i in chosen]
        group = same_sounds([*prints, *map(fingerprint, copies)], [*clips, *copies].__getitem__)
        found.append(group[chosen] == group[len(clips) :])
        print(f"{name:26}", *(f"{found[-1][span].sum():4}" for span in spans.values()))
    print(f"{np.sum(found):,} of {np.size(found):,} copies are found.")


if __name__ == "__main__":
    main()
