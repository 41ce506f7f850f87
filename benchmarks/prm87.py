"""The 87 parameters against a plain parselmouth script, on one core and EmoDB recordings.

The script does less: it takes the moments and the LTAS once a file, where Intona takes them for
each frame, and it has no deltas and no F0 variants. It runs Praat's cross-correlation twice, for
F0 and for harmonicity; Intona runs its own once, in float64 where Praat sums in long double.
"""

import time
import timeit

import numpy as np
import parselmouth
from parselmouth.praat import call

from benchmarks.harness import emodb_folder, finish
from intona.audio.loading import load_audio
from intona.features.correlation_pitch import pitch_of
from intona.features.prm87 import extract
from intona.runtime.arrays import RATE_HZ
from intona.runtime.workers import one_thread
from intona.settings import load_config

EVERY_NTH_FILE = 30
REPEATS = 3


def plain_script(samples, frames):
    sound = parselmouth.Sound(samples.astype(float), RATE_HZ)
    hop_s, floor_hz = frames.hop_ms / 1000, frames.f0_floor_hz
    pitch = sound.to_pitch_cc(hop_s, floor_hz, pitch_ceiling=frames.f0_ceiling_hz)
    formant = sound.to_formant_burg(hop_s)
    spectrum = sound.to_spectrum()
    ltas = call(spectrum, "To Ltas", 250)
    return [
        sound.to_mfcc(19, time_step=hop_s).to_array(),
        pitch.selected_array["frequency"],
        sound.to_intensity(time_step=hop_s).values,
        [[formant.get_value_at_time(n, t) for n in range(1, 5)] for t in formant.xs()],
        [[formant.get_bandwidth_at_time(n, t) for n in range(1, 5)] for t in formant.xs()],
        sound.to_harmonicity_cc(hop_s, floor_hz).values,
        spectrum.get_centre_of_gravity(),
        spectrum.get_central_moment(3),
        spectrum.get_skewness(),
        spectrum.get_kurtosis(),
        spectrum.get_standard_deviation(),
        call(ltas, "Get mean", 0, 0, "dB"),
        call(ltas, "Get slope", 0, 1000, 1000, 4000, "energy"),
        call(ltas, "Get standard deviation", 0, 0, "dB"),
    ]


def agreement(clips, frames):
    """How far Intona's F0 and correlation peaks are from Praat's own."""
    hop_s, limits_hz = frames.hop_ms / 1000, (frames.f0_floor_hz, frames.f0_ceiling_hz)
    same = []
    for clip in clips:
        ours = pitch_of(clip.astype(float), hop_s, *limits_hz)
        sound = parselmouth.Sound(clip.astype(float), RATE_HZ)
        found = sound.to_pitch_cc(hop_s, limits_hz[0], pitch_ceiling=limits_hz[1]).to_array()
        f0_hz, peaks = found["frequency"][0], np.nanmax(found["strength"], 0)
        f0_hz = np.where((f0_hz > 0) & (f0_hz < limits_hz[1]), f0_hz, np.nan)
        close = np.isclose(ours.f0_hz, f0_hz, rtol=1e-3, equal_nan=True)
        same.append(close & (np.abs(ours.peaks - peaks) < 1e-3))
    same = np.concatenate(same)
    print(f"Voicing, F0 and peak are within 0.1% of Praat's in {same.sum()} of {len(same)} frames")


def main():
    config = load_config()
    clips = [load_audio(path) for path in sorted(emodb_folder().rglob("*.wav"))[::EVERY_NTH_FILE]]
    audio_s = sum(map(len, clips)) / RATE_HZ
    sides = {
        "Intona": lambda: [extract(clip, config.frames, config.praat) for clip in clips],
        "parselmouth script": lambda: [plain_script(clip, config.frames) for clip in clips],
    }
    with one_thread():  # Praat starts threads regardless, so the clock is the processor's.
        timers = [timeit.Timer(side, timer=time.process_time) for side in sides.values()]
        best_s = np.min([[timer.timeit(1) for timer in timers] for _ in range(REPEATS)], 0)
    print(f"{len(clips)} recordings, {audio_s:.0f} s of speech; CPU time, best of {REPEATS}")
    print(f"{'':<20}{'seconds':>9}{'x real time':>13}")
    for name, seconds in zip(sides, best_s, strict=True):
        print(f"{name:<20}{seconds:>9.2f}{audio_s / seconds:>13.0f}")
    agreement(clips, config.frames)
    finish(best_s[1] / best_s[0], "a plain parselmouth script")


if __name__ == "__main__":
    main()
