"""The 87 parameters against a plain parselmouth script, on one core and EmoDB recordings.

The script does less: it takes the moments and the LTAS once a file, where Intona takes them for
each frame, and it has no deltas and no F0 variants.
"""

import parselmouth
from parselmouth.praat import call

from benchmarks.harness import best_time, emodb_folder, finish
from intona.audio.loading import load_audio
from intona.features.praat import one_core
from intona.features.prm87 import extract
from intona.runtime.arrays import RATE_HZ
from intona.runtime.workers import one_thread
from intona.settings import load_config

EVERY_NTH_FILE = 30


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


def main():
    config = load_config()
    settings = (config.frames, config.praat)
    clips = [load_audio(path) for path in sorted(emodb_folder().rglob("*.wav"))[::EVERY_NTH_FILE]]
    audio_s = sum(map(len, clips)) / RATE_HZ
    with one_thread(), one_core():
        ours_s = best_time(lambda: [extract(clip, *settings) for clip in clips])
        plain_s = best_time(lambda: [plain_script(clip, config.frames) for clip in clips])
    print(f"{len(clips)} recordings, {audio_s:.0f} s of speech, one core")
    print(f"{'':<20}{'seconds':>9}{'x real time':>13}")
    for name, seconds in (("Intona", ours_s), ("parselmouth script", plain_s)):
        print(f"{name:<20}{seconds:>9.2f}{audio_s / seconds:>13.0f}")
    finish(plain_s / ours_s)


if __name__ == "__main__":
    main()
