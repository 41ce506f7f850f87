"""What happens to real recordings, applied to a clean clip. Training's copies share none of it."""

import io

import numpy as np
import soundfile
import soxr
from scipy.signal import butter, fftconvolve, sosfilt

from intona.audio.loading import RATE_HZ
from intona.audio.world import pyworld

QUIET_DB = 40  # Under the clip.
SNR_DB = 10


def quiet(clip, seconds, random):
    return random.standard_normal(round(seconds * RATE_HZ)) * clip.std() * 10 ** (-QUIET_DB / 20)


def _around(clip, sound, random):
    short, long = quiet(clip, 0.1, random), quiet(clip, 1, random)
    return np.concatenate([short, sound, long, clip, long, sound, short])


def clicked(clip, random):
    """A loud click a second before and after."""
    return _around(clip, np.clip(random.standard_normal(RATE_HZ // 100) * 0.3, -1, 1), random)


def knocked(clip, random):
    """Three knocks on wood a second before and after."""
    time_s = np.arange(RATE_HZ // 5) / RATE_HZ
    modes = [np.sin(2 * np.pi * hz * time_s) for hz in random.uniform(90, 900, 5)]
    knock = (sum(modes) + random.standard_normal(len(time_s))) * np.exp(-time_s / 0.025)
    return _around(clip, np.tile(0.8 * knock / np.abs(knock).max(), 3), random)


def paused(clip, random):
    """Two seconds of quiet at any point in the middle half of the clip's energy."""
    energy = np.cumsum(np.square(clip, dtype=float))
    cut = np.searchsorted(energy, random.uniform(0.25, 0.75) * energy[-1])
    return np.concatenate([clip[:cut], quiet(clip, 2, random), clip[cut:]])


def in_room(clip, response):
    heard = fftconvolve(clip, response[max(0, np.abs(response).argmax() - 16) :][: 2 * RATE_HZ])
    return heard * np.abs(clip).max() / np.abs(heard).max()


def over_sound(clip, sound, random):
    """From a point where the sound is audible, so that it does overlap the speech."""
    audible = np.flatnonzero(np.abs(sound) > 0.1 * np.abs(sound).max())
    background = np.resize(np.roll(sound, -random.choice(audible)), len(clip))
    return clip + background * clip.std() / background.std() * 10 ** (-SNR_DB / 20)


def on_telephone(clip):
    """From 300 to 3400 Hz, through 8 kHz mu-law."""
    band = sosfilt(butter(4, [300, 3400], "bandpass", fs=RATE_HZ, output="sos"), clip)
    line, file = soxr.resample(band, RATE_HZ, 8_000), io.BytesIO()
    soundfile.write(file, line / max(1, np.abs(line).max()), 8_000, "ULAW", format="WAV")
    return soxr.resample(soundfile.read(io.BytesIO(file.getvalue()))[0], 8_000, RATE_HZ)


def whispered(clip):
    """Spoken again by the WORLD vocoder, with noise in place of the vocal folds."""
    f0_hz, spectrum, aperiodicity = pyworld().wav2world(clip.astype(float), RATE_HZ)
    hz = np.linspace(0, RATE_HZ / 2, spectrum.shape[1])
    thin = spectrum * (1.01 - 1 / (1 + (hz / 700) ** 2))  # A whisper has few low frequencies.
    return pyworld().synthesize(0 * f0_hz, thin, np.ones_like(aperiodicity), RATE_HZ)


def music(random, seconds=5):
    """A tune of plucked, bowed or blown notes, perhaps with chords and drums."""
    samples, note_s = np.zeros((seconds + 2) * RATE_HZ), random.uniform(0.12, 0.6)
    time_s = np.arange(round(2 * note_s * RATE_HZ)) / RATE_HZ
    harmonics = np.arange(1, 13)[:, None]
    timbre = random.uniform(0.3, 1, harmonics.shape) * harmonics ** -random.uniform(0.7, 2)
    plucked, chords, drums = random.random(3) < (0.5, 0.4, 0.3)
    held = np.clip(time_s / 0.03, 0, 1) * np.clip((note_s - time_s) / 0.04, 0, 1)
    envelope = np.exp(-time_s * harmonics**0.5 * 2 / note_s) if plucked else held
    vibrato = 0 if plucked else random.uniform(0, 0.012) * np.sin(2 * np.pi * 5.5 * time_s)
    key_hz = 110 * 2 ** random.uniform(0, 2)
    for start in (np.arange(0, seconds, note_s) * RATE_HZ).astype(int):
        root = random.choice([0, 2, 4, 5, 7, 9, 11, 12])
        note = drums * random.standard_normal(len(time_s)) * np.exp(-time_s / 0.03)
        for hz in key_hz * 2 ** ((root + np.array([0, 4, 7][: 1 + 2 * chords])) / 12):
            phase = 2 * np.pi * hz * np.cumsum(np.ones_like(time_s) + vibrato) / RATE_HZ
            audible = harmonics * hz < RATE_HZ / 2
            note = note + (audible * timbre * envelope * np.sin(harmonics * phase)).sum(0)
        samples[start : start + len(note)] += note
    return (0.5 * samples / np.abs(samples).max())[: seconds * RATE_HZ]
