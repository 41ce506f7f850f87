import tracemalloc

import numpy as np
import parselmouth
import pytest

from intona.audio.loading import load_audio
from intona.features.correlation_pitch import pitch_of
from intona.runtime.arrays import RATE_HZ


def syllables(seed, length):
    """A wandering buzz that comes and goes, over noise and an offset."""
    rng = np.random.default_rng(seed)

    def wandering(low, high, turns):
        places = np.linspace(0, turns - 1, length)
        return np.interp(places, np.arange(turns), rng.uniform(low, high, turns))

    phase = 2 * np.pi * np.cumsum(np.exp(wandering(np.log(50), np.log(500), 5))) / RATE_HZ
    buzz = sum(np.sin(n * phase) / n for n in range(1, 9))
    return 0.1 * buzz * wandering(-0.5, 1, 9).clip(0) + rng.normal(0.01, 0.002, length)


def assert_as_praat(samples, hop_s=0.01, floor_hz=60, ceiling_hz=700):
    pitch = parselmouth.Sound(samples, RATE_HZ).to_pitch_cc(
        hop_s, floor_hz, pitch_ceiling=ceiling_hz
    )
    f0_hz = pitch.selected_array["frequency"]
    f0_hz = np.where((f0_hz > 0) & (f0_hz < ceiling_hz), f0_hz, np.nan)
    ours = pitch_of(samples, hop_s, floor_hz, ceiling_hz)
    assert ours.first_s == pitch.x1
    assert ours.f0_hz == pytest.approx(f0_hz, rel=1e-3, nan_ok=True)
    assert ours.peaks == pytest.approx(np.nanmax(pitch.to_array()["strength"], 0), abs=1e-3)
    return ours


@pytest.mark.parametrize(
    "settings", [(0.01, 60, 700), (0.005, 40, 1000), (0.025, 150, 200), (0.01, 80, 350)]
)
@pytest.mark.parametrize("seed", range(4))
def test_it_gives_praats_values(seed, settings):
    """Odd and even lengths put the frames' centres on and between samples."""
    assert_as_praat(syllables(seed, 24_000 + 41 * seed), *settings)


@pytest.mark.parametrize("name", ["03a01Fa", "16a01Tb", "14b02Wb"])
def test_speech_gives_praats_values(shared, name):
    samples = load_audio(next((shared / "corpora" / "emodb").rglob(f"{name}.wav")))
    found = assert_as_praat(samples.astype(float))
    assert 0.2 < np.isnan(found.f0_hz).mean() < 0.8


@pytest.mark.parametrize("hz", [61.2, 62, 5200])
def test_peaks_at_the_ends_of_the_lags(hz):
    tone = np.sin(2 * np.pi * hz * np.arange(3000) / RATE_HZ)
    found = assert_as_praat(tone + np.random.default_rng(0).normal(0, 0.002, 3000))
    assert found.peaks.min() > 0.99


def test_digital_silence_has_no_peak_even_beside_speech():
    found = pitch_of(np.concatenate([np.zeros(4037), syllables(0, 4000)]), 0.01, 60, 700)
    assert np.isnan(found.f0_hz[:22]).all()
    assert not found.peaks[:22].any()


def test_memory_stays_near_that_of_the_samples():
    samples = syllables(0, 30 * RATE_HZ)
    pitch_of(samples[:2000], 0.01, 60, 700)
    tracemalloc.start()
    pitch_of(samples, 0.01, 60, 700)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * samples.nbytes
