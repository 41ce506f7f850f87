"""Which channel of a recording is meant, and whether its channels hold different voices."""

import numpy as np

from intona.runtime.arrays import Floats

MIX = "mix"
_NAMES = {"left": "1", "l": "1", "a": "1", "right": "2", "r": "2", "b": "2", MIX: MIX}

_ANALYSIS_HZ = 8_000
_FRAME = 256  # 32 ms, so that a bin of the spectrum is 31 Hz wide.
_BAND_EDGES = np.array([4, 8, 12, 16, 21, 27, 34, 42, 52, 64, 78, 94, 112])  # Bins, to 3.5 kHz.
_MOST_LAG_FRAMES = 12  # A channel this late is moved into step with the first,
_ALIKE = 0.3  # if their onsets then correlate this well.
_ECHO_FRAMES, _ECHO_DB = 32, 1.0  # A room rings on for this long, fading by this much a frame.
_ABOVE_NOISE_DB, _BELOW_PEAK_DB = 12, 25  # Where a band counts as sounding.
_FAINT_DB = 35  # A channel this far below the loudest does not matter to the mean.
_LEAST_FRAMES, _LEAST_SHARE = 4, 0.05  # Of its sounding frames, a second voice takes this much.
_ZEROS_DB = -100
_SHORTEST_FRAMES = 12
# The better the channels' onsets correlate, the further the ratio of one voice may swing, as when
# a speaker turns between two microphones.
_LIKENESS, _SWING_DB = (0.1, 0.35, 1), (3, 9, 15)
_MOST_FRAMES = 2**13


def channel_named(text: str) -> str | None:
    """A channel as `load_clip` takes it: its number from 1, or MIX. None if `text` names none."""
    name = text.strip().lower()
    if name.isascii() and name.isdigit() and len(name) < 4:
        return str(int(name)) if int(name) else None
    return _NAMES.get(name)


def _levels_db(samples: Floats, rate_hz: float) -> Floats:
    """[frames, channels, bands] from [samples, channels]."""
    step, channels = max(1, round(rate_hz / _ANALYSIS_HZ)), samples.shape[1]
    count = len(samples) // (step * _FRAME)
    # Sums of neighbours lower the rate well enough: what they alias is alike in all channels.
    groups = samples[: count * _FRAME * step].reshape(count * _FRAME, step * channels)
    summed = groups @ np.tile(np.eye(channels, dtype=np.float32) / step, (step, 1))
    frames = summed.reshape(count, _FRAME, channels).transpose(0, 2, 1)
    spectra = np.fft.rfft(frames * np.hanning(_FRAME).astype(np.float32))[..., : _BAND_EDGES[-1]]
    power = np.add.reduceat(spectra.real**2 + spectra.imag**2, _BAND_EDGES[:-1], axis=2)
    return np.asarray(10 * np.log10(power + 1e-12))


def _onsets(levels: Floats) -> Floats:
    """How much each band rises in each frame, less its mean rise."""
    floored = np.maximum(levels, levels.max(axis=0) - _BELOW_PEAK_DB)
    rises = np.diff(floored, axis=0, prepend=floored[:1]).clip(0)
    return np.asarray(rises - rises.mean(axis=0))


def _unit(onsets: Floats) -> Floats:
    """Scaled so that the sum of two channels' products is their correlation."""
    return np.asarray(onsets / (np.sqrt(np.square(onsets).sum(axis=(0, 2), keepdims=True)) + 1e-9))


def _aligned(levels: Floats) -> Floats:
    """With each channel that is a late or early copy of the first moved into step with it."""
    size = len(levels) + _MOST_LAG_FRAMES
    spectra = np.fft.rfft(_unit(_onsets(levels)), size, axis=0)
    products = (spectra * spectra[:, :1].conj()).sum(axis=2)
    lags = np.arange(-_MOST_LAG_FRAMES, _MOST_LAG_FRAMES + 1)
    likeness = np.fft.irfft(products, size, axis=0)[lags]
    lag = np.where(likeness.max(axis=0) > _ALIKE, lags[likeness.argmax(axis=0)], 0)
    times = np.arange(-lag.min(), len(levels) - lag.max())
    return levels[times[:, None] + lag, np.arange(len(lag))] if len(times) else levels


def _reach_db(levels: Floats) -> Floats:
    """The most that a reverberant copy, within a frame of the original, has in each frame."""
    reach = levels.copy()
    np.maximum(reach[:-1], levels[1:], out=reach[:-1])
    for lag in range(1, _ECHO_FRAMES + 1):
        np.maximum(reach[lag:], levels[:-lag] - _ECHO_DB * (lag - 1), out=reach[lag:])
    reach[[0, -1]] = np.inf  # Their neighbours are not known.
    return reach


def _lead_db(levels: Floats, sounding: Floats, other_reach: Floats) -> Floats:
    """By band, how far a channel rises above another for long enough to be a voice; or -inf."""
    leads = np.sort(np.where(sounding, levels - other_reach, -np.inf), axis=0)[::-1]
    rank = np.maximum(_LEAST_FRAMES, _LEAST_SHARE * sounding.sum(axis=0)).astype(int) - 1
    return np.asarray(leads[rank, np.arange(leads.shape[1])])


class Voices:
    """Hears a recording block by block, and tells whether its channels hold different voices.

    One voice reaches two channels in a fixed ratio in each frequency band, whatever their gain,
    polarity and microphones. With two voices the ratio swings, towards each channel in turn.
    """

    def __init__(self) -> None:
        # By number of channels: levels, reaches and onsets, [frames, 3, channels, bands].
        self._heard: dict[int, Floats] = {}
        self._stride = 1

    def hear(self, samples: Floats, rate_hz: float) -> None:
        if (channels := samples.shape[1]) == 1:
            return
        if len(levels := _levels_db(samples, rate_hz)) < _SHORTEST_FRAMES:
            return
        levels = _aligned(levels)
        heard = np.stack([levels, _reach_db(levels), _onsets(levels)], axis=1)[:: self._stride]
        heard = np.concatenate([self._heard.get(channels, heard[:0]), heard])
        while len(heard) > _MOST_FRAMES:  # An even sample of a long recording keeps memory flat.
            heard, self._stride = heard[::2], 2 * self._stride
        self._heard[channels] = heard

    def excess_db(self) -> float:
        """How far the median band swings beyond what one voice may, in the widest pair."""
        swings = [-np.inf]
        for padded in self._heard.values():
            # Beside the zeros that an editor adds, mere noise would count as sounding.
            heard = padded[padded[:, 0].max(axis=(1, 2)) > _ZEROS_DB]
            if len(heard) < _SHORTEST_FRAMES:
                continue
            levels, reach, onsets = heard[:, 0], heard[:, 1], _unit(heard[:, 2])
            ordered = np.sort(levels, axis=0)
            noise = ordered[len(ordered) // 10]
            peak = ordered[-max(_LEAST_FRAMES, len(ordered) // 100)]
            sounding = levels > np.maximum(noise + _ABOVE_NOISE_DB, peak - _BELOW_PEAK_DB)
            loudness = peak.max(axis=1)
            main = loudness.argmax()
            for other in np.flatnonzero(loudness > loudness[main] - _FAINT_DB):
                if other != main:
                    there = _lead_db(levels[:, main], sounding[:, main], reach[:, other])
                    back = _lead_db(levels[:, other], sounding[:, other], reach[:, main])
                    likeness = np.sum(onsets[:, main] * onsets[:, other])
                    allowed = np.interp(likeness, _LIKENESS, _SWING_DB)
                    swings.append(np.sort(there + back)[len(there) // 2] - allowed)
        return float(max(swings))

    def differ(self) -> bool:
        return self.excess_db() > 0
