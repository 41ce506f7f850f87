import numpy as np
import parselmouth
import pytest
from parselmouth.praat import call
from python_speech_features import delta, mfcc
from scipy.signal import lfilter

from intona.audio.loading import load_audio
from intona.features.f0_variants import F0_VARIANTS, f0_variants
from intona.features.grid import FrameSettings, Grid
from intona.features.moments import MOMENT_COLUMNS, spectral_moments
from intona.features.praat import bridged
from intona.features.prm87 import COLUMNS, PraatSettings, extract
from intona.runtime.arrays import RATE_HZ
from intona.runtime.errors import IntonaError

FRAMES = FrameSettings(window_ms=25, hop_ms=10, f0_floor_hz=60, f0_ceiling_hz=700, f0_tracker="dio")
SETTINGS = (FRAMES, PraatSettings(moment_power=2, gender_ceilings=False))
BY_GENDER = (FRAMES, PraatSettings(moment_power=2, gender_ceilings=True))


def noise(seconds, level=0.05):
    return np.random.default_rng(0).normal(0, level, int(seconds * RATE_HZ)).astype(np.float32)


def vowel(start_hz, end_hz, seconds=1.0, breath=0.03):
    """Harmonics of a gliding F0, and some noise, through five resonances."""
    phase = 2 * np.pi * np.cumsum(np.linspace(start_hz, end_hz, int(seconds * RATE_HZ))) / RATE_HZ
    wave = sum(np.sin(n * phase) / n for n in range(1, int(6000 / max(start_hz, end_hz))))
    wave = wave + noise(seconds, breath)
    for hz in (600, 1400, 2500, 3500, 4500):
        pole = np.exp((-np.pi * 120 + 2j * np.pi * hz) / RATE_HZ)
        wave = lfilter([1], np.poly([pole, pole.conjugate()]).real, wave)
    return (0.05 * wave / wave.std()).astype(np.float32)


def named(samples, settings=SETTINGS, gender=""):
    return dict(zip(COLUMNS, extract(samples, *settings, gender).T, strict=True))


def sound_of(samples):
    return parselmouth.Sound(samples.astype(float), RATE_HZ)


def test_the_papers_sets_are_prefixes():
    assert len(set(COLUMNS)) == len(COLUMNS) == 87
    assert [COLUMNS[size - 1] for size in (19, 38, 57, 60, 79, 87)] == [
        "mfcc19",
        "mfcc19_delta",
        "mfcc19_delta2",
        "log_energy_delta2",
        "ltas_std_db",
        "log_f0_norm_aver_std",
    ]


def test_the_first_sixty_match_python_speech_features():
    samples = np.concatenate([vowel(120, 180, breath=1), noise(0.3)])
    static = mfcc(samples, RATE_HZ, numcep=20, highfreq=7600, winfunc=np.hamming)
    orders = [static, delta(static, 2), delta(delta(static, 2), 2)]
    expected = np.hstack([order[:, 1:] for order in orders] + [order[:, :1] for order in orders])
    assert extract(samples, *SETTINGS)[:, :60] == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize("seconds", [1.0, 1.004, 1.008])
def test_f0_is_aligned_by_time(seconds):
    samples = vowel(120, 240, seconds)
    times_s = Grid.of(samples, FRAMES).centres_s[5:-5]
    f0_hz = named(samples)["f0_hz"][5:-5]
    pitch = sound_of(samples).to_pitch_cc(0.01, 60, pitch_ceiling=700)
    errors_hz = f0_hz - [pitch.get_value_at_time(time) for time in times_s]
    assert abs(errors_hz.mean()) < 0.61  # The glide is 1.2 Hz a frame.
    assert f0_hz == pytest.approx(120 + 120 * times_s / seconds, abs=2)


def test_formants_of_a_known_vowel():
    found = named(vowel(100, 110))
    medians = [np.median(found[f"formant{n}_hz"]) for n in range(1, 5)]
    assert medians == pytest.approx([600, 1400, 2500, 3500], rel=0.04)


@pytest.mark.parametrize("name", ["03a01Fa", "16a01Tb"])
def test_speech_agrees_with_one_praat_call_per_measure(shared, name):
    samples = load_audio(next((shared / "corpora" / "emodb").rglob(f"{name}.wav")))
    found, sound = named(samples), sound_of(samples)

    def nearest(analysis, values):
        gaps_s = np.abs(analysis.xs() - Grid.of(samples, FRAMES).centres_s[:, None] - 1e-7)
        return np.asarray(values)[gaps_s.argmin(1)]

    pitch = sound.to_pitch_cc(0.01, 60, pitch_ceiling=700)
    f0_hz = nearest(pitch, pitch.selected_array["frequency"])
    voiced = f0_hz > 0
    assert found["f0_hz"][voiced] == pytest.approx(f0_hz[voiced], rel=1e-5)
    intensity = sound.to_intensity(time_step=0.01)
    assert found["intensity_db"] == pytest.approx(nearest(intensity, intensity.values[0]), abs=1e-4)
    harmonicity = sound.to_harmonicity_cc(0.01, 60)
    expected_db = nearest(harmonicity, harmonicity.values[0])
    errors_db = (found["harmonicity_db"] - expected_db)[voiced & (expected_db > -200)]
    assert np.quantile(np.abs(errors_db), 0.9) < 0.01
    formant = sound.to_formant_burg(0.01)
    for n in range(1, 5):
        for kind, read, tolerance in (
            ("formant", formant.get_value_at_time, 0.02),
            ("bandwidth", formant.get_bandwidth_at_time, 0.1),
        ):
            expected = nearest(formant, [read(n, time) for time in formant.xs()])
            errors = np.abs(found[f"{kind}{n}_hz"] / expected - 1)[voiced]
            assert np.nanmedian(errors) < tolerance, (kind, n)


def test_harmonicity_is_the_ratio_of_tone_to_noise():
    tone = 0.1 * np.sqrt(2) * np.sin(2 * np.pi * 150 * np.arange(RATE_HZ) / RATE_HZ)
    found = named(tone.astype(np.float32) + noise(1, 0.01))
    assert np.median(found["harmonicity_db"]) == pytest.approx(20, abs=1)
    assert np.median(found["intensity_db"]) == pytest.approx(20 * np.log10(0.1 / 2e-5), abs=0.1)


@pytest.mark.parametrize("power", [2 / 3, 1, 2])
def test_moments_match_praat(power):
    samples = vowel(120, 180, breath=1) + noise(1, 0.002)
    found = named(samples, (FRAMES, PraatSettings(power, gender_ceilings=False)))
    frame = Grid.of(samples, FRAMES).frames(samples)[40] * np.hamming(400)
    spectrum = sound_of(frame).to_spectrum()
    expected = [
        spectrum.get_centre_of_gravity(power),
        spectrum.get_central_moment(3, power),
        spectrum.get_skewness(power),
        spectrum.get_kurtosis(power),
        spectrum.get_standard_deviation(power),
    ]
    assert [found[name][40] for name in MOMENT_COLUMNS] == pytest.approx(expected, rel=1e-4)


def test_moments_by_hand():
    # Magnitudes 3 and 1, at 0 and 4 kHz.
    moments = spectral_moments(np.array([[9.0, 1.0, 0.0]]), exponent=1)
    assert moments[0] == pytest.approx([1000, 6e9, 2 / 3**0.5, -2 / 3, 3**0.5 * 1000])


def test_ltas_matches_praat_on_the_half_second_around_a_frame():
    coloured = lfilter([1], [1, -0.9], noise(1, 0.02)).astype(np.float32)
    found = named(np.concatenate([coloured, noise(1)]))
    for frame, part in ((49, coloured[4000:12000]), (149, noise(1)[4000:12000])):
        ltas = call(sound_of(part).to_spectrum(), "To Ltas", 250)
        expected = [
            call(ltas, "Get mean", 0, 7500, "dB"),
            call(ltas, "Get slope", 0, 1000, 1000, 4000, "energy"),
            call(ltas, "Get standard deviation", 0, 7500, "dB"),
        ]
        ours = [found[f"ltas_{name}_db"][frame] for name in ("mean", "slope", "std")]
        assert ours == pytest.approx(expected, abs=0.3)


def test_f0_variants_by_hand():
    f0_hz = np.array([100.0, 150, 200, 250, 400])
    voiced = np.array([True, False, True, False, True])
    found = dict(zip(F0_VARIANTS, f0_variants(f0_hz, voiced, hop_s=0.01)[2], strict=True))
    assert found == pytest.approx(
        {
            "dif_f0": (100 + 2 * 300) / 10 / 0.01,
            "f0_norm_aver": 6 / 7,
            "f0_norm_min_max": 1 / 3,
            "f0_norm_aver_std": -1 / 14**0.5,
            "dif_log_f0": (np.log(250 / 150) + 2 * np.log(4)) / 10 / 0.01,
            "log_f0_norm_min_max": 0.5,
            "log_f0_norm_aver": 1,
            "log_f0_norm_aver_std": 0,
        }
    )
    last = f0_variants(f0_hz, voiced, hop_s=0.01)[-1, 5:]
    assert last == pytest.approx([1, np.log(400) / np.log(200), 1.5**0.5])


def test_gaps_are_bridged():
    assert bridged(np.array([np.nan, 1, np.nan, np.nan, 4, np.nan]), 9).tolist() == [
        1,
        1,
        2,
        3,
        4,
        4,
    ]
    assert bridged(np.full(2, np.nan), 9).tolist() == [9, 9]


@pytest.mark.parametrize("samples", [np.zeros(8000, np.float32), noise(0.5)])
def test_a_clip_without_voice_has_neutral_variants(samples):
    found = named(samples)
    assert (found["f0_hz"] == FRAMES.f0_floor_hz).all()
    for name, neutral in zip(F0_VARIANTS, [0, 1, 0.5, 0, 0, 0.5, 1, 0], strict=True):
        assert found[name] == pytest.approx(neutral, abs=1e-6)


def test_flat_pitch_is_not_magnified():
    found = named(vowel(200, 200, breath=0))
    assert np.abs(found["f0_norm_aver_std"][3:-3]).max() < 0.05


@pytest.mark.parametrize(
    "frames",
    [FRAMES, FrameSettings(10, 2, 40, 200, "dio"), FrameSettings(100, 100, 150, 1000, "dio")],
)
@pytest.mark.parametrize(
    "samples",
    [
        *(noise(1)[:length] for length in (0, 1, 5, 400, 1023, 1601)),
        np.zeros(4000, np.float32),
        np.ones(4000, np.float32),
        np.eye(1, 4000, 2000, np.float32)[0],
        noise(0.3, 1e-20),
        np.concatenate([vowel(200, 200, 0.2, breath=0), np.zeros(12000, np.float32)]),
    ],
)
def test_odd_clips_give_finite_values(frames, samples):
    values = extract(samples, frames, SETTINGS[1])
    assert values.shape == (Grid.of(samples, frames).count, 87)
    assert values.dtype == np.float32
    assert np.isfinite(values).all()


def test_gender_sets_the_ceiling_only_on_request():
    samples = vowel(300, 300, 0.5)
    assert np.median(named(samples, SETTINGS, "male")["f0_hz"]) == pytest.approx(300, abs=1)
    assert np.median(named(samples, BY_GENDER, "female")["f0_hz"]) == pytest.approx(300, abs=1)
    assert named(samples, BY_GENDER, "male")["f0_hz"].max() <= 200
    with pytest.raises(IntonaError, match=r"praat\.gender_ceilings.*no gender"):
        extract(samples, *BY_GENDER)
