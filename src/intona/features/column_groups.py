"""Which side of speech a feature column measures, told by its name.

The names of Intona's sets, of openSMILE's and of Praat's measures are known. A plug-in or a table
puts a column in a group by starting its name with the group's, as in `timing_gaps`.
"""

import functools
import re
from collections.abc import Collection, Sequence

import numpy as np

from intona.features.dynamics import contours_read
from intona.runtime.arrays import Ints

OTHER = "other"  # Of a column whose name tells nothing, such as an encoder's unit.
GROUPS = ("pitch", "energy", "spectrum", "voice_quality", "timing", OTHER)

# The word that comes first in a name decides, since a contour is named before its statistics.
# Where two start together, the earlier group here wins.
_WORDS = {
    "timing": r"timing|duration|dur|pauses?|tempo|rhythm|syllables?|(log_)?(voiced_)?frames$"
    r"|(speech|speaking|articulation)_?rate|loudness_peaks_per_sec|^voiced$"
    r"|(un)?voiced_(share|runs?|segments?|fraction|ratio)",
    "voice_quality": r"voice_?quality|voicing|voice_?prob|(f0_)?jitter|shimmer|hnrd?|nhr"
    r"|harmonicity|harmonic_peak|ripple|cpps?|cepstral_peak|(log_rel_f0_)?h1_?(h2|a3)|creak",
    "pitch": r"pitch|f0(semitone|final|env|raw|hz)?|semitones?|intonation",
    "energy": r"energy|(rms|log)energy|rms|loudness|intensity|equivalent_sound_level"
    r"|audspec_(rasta_)?length",
    "spectrum": r"spectrum|spectral|spectrogram|aud_?spec|fft|mfccs?|lfcc|plp|lpc|lsp|cepstrum|mel"
    r"|chroma|bands?|bandwidth|formants?|f[1-5](frequency|bandwidth|amplitude)?|ltas|zcr"
    r"|zero_?crossings?|centroid|flux|roll_?off|tilt|alpha_?ratio|hammarberg|slope_u?v"
    r"|centre_of_gravity|central_moment|^slope(0_500|500_1500)|^(d_)?(spread|entropy)"
    r"|^(skewness|kurtosis|frequency_std_hz)$",
}
_FIRST_WORD = re.compile(
    "|".join(f"(?<![a-z])(?P<{group}>{words})(?![a-z])" for group, words in _WORDS.items())
)


def _named(name: str) -> str:
    words = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|\W+", "_", name).lower()
    found = _FIRST_WORD.search(words)
    return str(found.lastgroup) if found else OTHER


@functools.cache
def groups_of(column: str) -> frozenset[str]:
    """One group, or two for a column of `dynamics` that joins two contours."""
    return frozenset(map(_named, contours_read().get(column, [column])))


def groups_in(columns: Sequence[str]) -> list[str]:
    """The groups that these columns measure, in the order of GROUPS."""
    found = frozenset[str]().union(*map(groups_of, columns))
    return [group for group in GROUPS if group in found]


def within(columns: Sequence[str], groups: Collection[str]) -> Ints:
    """The positions of the columns that measure these groups and no other."""
    return np.flatnonzero([groups_of(column) <= set(groups) for column in columns])


def touching(columns: Sequence[str], group: str) -> Ints:
    """The positions of the columns that measure this group, alone or with another."""
    return np.flatnonzero([group in groups_of(column) for column in columns])
