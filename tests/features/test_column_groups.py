import numpy as np
import pytest

from intona.features import dynamics, frame35, functionals, prm87, spectrogram
from intona.features.column_groups import GROUPS, OTHER, groups_in, groups_of, touching, within

NAMES = {
    "pitch": "d_f0_hz log_f0_relative_voiced_mean dif_f0 prosody_pitch_step4_bin3 meanF0Hz "
    "F0semitoneFrom27.5Hz_sma3nz_stddevRisingSlope F0final_sma_duration Pitch",
    "energy": "log_energy_delta2 intensity_db loudness_sma3_pctlrange0-2 equivalentSoundLevel_dBp "
    "pcm_RMSenergy_sma_de_range audspec_lengthL1norm_sma_iqr1-2 Loudness_sma3",
    "spectrum": "mfcc_3_voiced_mean zcr formant2_hz kurtosis d_spread_p20 mfcc1V_sma3nz_amean "
    "F1amplitudeLogRelF0_sma3nz_amean F3bandwidth_sma3nz_amean alphaRatioUV_sma3nz_amean "
    "hammarbergIndexV_sma3nz_amean slopeV0-500_sma3nz_amean slopeUV500-1500_sma3nz_amean "
    "slope0-500_sma3 spectralFlux_sma3_amean pcm_fftMag_mfcc_sma[2]_max audSpec_Rfilt_sma[0]_range",
    "voice_quality": "voicing f0_jitter harmonicity_db ripple_mean jitterLocal_sma3nz_amean "
    "shimmerLocaldB_sma3nz_amean HNRdBACF_sma3nz_amean logRelF0-H1-A3_sma3nz_amean logHNR_sma_iqr",
    "timing": "log_duration voiced_runs_per_s prosody_log_unvoiced_run_bin2 loudnessPeaksPerSec "
    "VoicedSegmentsPerSec StddevUnvoicedSegmentLength timing_pitch_accents",
    OTHER: "layer3_mean_17 unit_5 x1 melancholy during 高さ",
}


@pytest.mark.parametrize("group", GROUPS)
def test_known_names(group):
    names = NAMES[group].split()
    assert {name: set(groups_of(name)) for name in names} == {name: {group} for name in names}


@pytest.mark.parametrize("module", [dynamics, frame35, functionals, prm87, spectrogram])
def test_every_built_in_column_has_a_group(module):
    assert OTHER not in groups_in(module.COLUMNS)


def test_a_column_of_two_groups_leaves_with_either():
    columns = ["f0_hz", "covariance_energy_d_pitch", "energy", "mystery"]
    assert groups_in(columns) == ["pitch", "energy", OTHER]
    assert within(columns, ["pitch"]).tolist() == [0]
    assert within(columns, ["pitch", "energy"]).tolist() == [0, 1, 2]
    assert touching(columns, "energy").tolist() == [1, 2]


def test_the_filters_of_a_group_are_those_that_follow_its_contour():
    values = np.random.default_rng(0).normal(size=(80, len(dynamics._CONTOURS)))
    moved = values.copy()
    moved[:, dynamics._CONTOURS.index("pitch")] *= 3
    before, after = (
        np.concatenate([dynamics._responses(v, d) for d in dynamics._DILATIONS])
        for v in (values, moved)
    )
    filters = dynamics.COLUMNS[-len(before) :]
    assert np.flatnonzero(before != after).tolist() == touching(filters, "pitch").tolist()
