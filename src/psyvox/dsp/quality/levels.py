"""Speech duration, speech power and noise power of a recording. See docs/methods/quality.md."""

from dataclasses import dataclass, field

import numpy as np

from psyvox.dsp.core.frames import (
    HOP_S,
    HOP_SAMPLES,
    SAMPLE_RATE_HZ,
    dilate_mask,
    get_adjacent_hop_values,
    split_into_hops,
)
from psyvox.dsp.core.quantiles import compute_median, compute_sorted_quantile
from psyvox.utils.jit import kernel
from psyvox.utils.typing import BoolArray, FloatArray

SUBFRAME_LENGTH = 32
"""The number of samples in each 2 ms subframe of `compute_subframe_power`."""

_NOISE_FLOOR_QUANTILE = 0.1
_MIN_SPEECH_TO_FLOOR_RATIO = 10
_MAX_CONSONANT_DISTANCE_FRAMES = 25
_MIN_RELATIVE_SPEECH_POWER = 10**-2.5
_MIN_PAUSE_FRAMES = 10
_CREST_SAMPLE_COUNT = 50_000
_PEAK_FRACTION = 0.01
# At an SNR of 0 dB this power ratio is 2. A lower ratio is more likely a rough vowel than a pause.
_MIN_SPEECH_TO_NOISE_RATIO = 1.6


@dataclass(frozen=True)
class SignalLevels:
    """Speech and noise levels of one recording.

    Attributes
    ----------
    speech_s : float
        Duration of the speech frames in seconds.
    speech_power : float
        Mean power of the speech frames.
    noise_power : float or None
        Median power of the pause frames; None if there is no pause to measure it in.
    is_pause : ndarray of bool, shape (frames,)
        The pause frames; all False if ``noise_power`` is None.
    """

    speech_s: float
    speech_power: float
    noise_power: float | None
    is_pause: BoolArray = field(compare=False)


def compute_frame_power(samples: FloatArray) -> FloatArray:
    """Compute the mean square of the 20 ms around each frame's centre.

    Parameters
    ----------
    samples : ndarray, shape (samples,)
        The signal at 16 kHz.

    Returns
    -------
    ndarray, shape (frames,)
    """
    hop_energy = np.einsum("ij,ij->i", split_into_hops(samples), split_into_hops(samples))
    return np.add(*get_adjacent_hop_values(hop_energy)) / (2 * HOP_SAMPLES)


@kernel
def compute_subframe_power(samples: FloatArray) -> FloatArray:
    """Compute the power of each 2 ms subframe after linear detrending.

    Detrending removes rumble, low-frequency transients and most mains hum.

    Parameters
    ----------
    samples : ndarray, shape (samples,)
        The signal at 16 kHz.

    Returns
    -------
    ndarray of float32, shape (samples // SUBFRAME_LENGTH,)
    """
    power = np.empty(len(samples) // SUBFRAME_LENGTH, np.float32)
    for i in range(len(power)):
        subframe = samples[i * SUBFRAME_LENGTH : (i + 1) * SUBFRAME_LENGTH]
        sample_sum = first_moment = energy = 0.0
        for j in range(len(subframe)):
            sample_sum += subframe[j]
            first_moment += subframe[j] * (j - (SUBFRAME_LENGTH - 1) / 2)
            energy += np.float64(subframe[j]) ** 2
        trend_energy = (sample_sum**2 + 12 * first_moment**2 / (SUBFRAME_LENGTH**2 - 1)) / SUBFRAME_LENGTH
        power[i] = max(energy - trend_energy, 0) / SUBFRAME_LENGTH
    return power


def detect_speech_frames(subframe_power: FloatArray, is_voiced: BoolArray, has_signal: BoolArray) -> BoolArray:
    """Detect the speech frames, excluding sounds too weak to end a pause, such as reverberation or breathing.

    Parameters
    ----------
    subframe_power : ndarray, shape (subframes,)
        The output of `compute_subframe_power`.
    is_voiced, has_signal : ndarray of bool, shape (frames,)
        The voiced frames, and the frames that are not digital silence.

    Returns
    -------
    ndarray of bool, shape (frames,)
    """
    subframes_per_hop = HOP_SAMPLES // SUBFRAME_LENGTH
    hop_subframes = subframe_power[: (len(has_signal) - 1) * subframes_per_hop].reshape(-1, subframes_per_hop)
    hop_power = hop_subframes @ np.ones(subframes_per_hop, np.float32)
    power = np.add(*get_adjacent_hop_values(hop_power))
    is_speech, _ = _classify_frames(power, is_voiced, has_signal)
    min_power = _MIN_RELATIVE_SPEECH_POWER * power[is_voiced].mean(dtype=np.float64)
    return is_voiced | (is_speech & (power > min_power))


def _classify_frames(power: FloatArray, is_voiced: BoolArray, has_signal: BoolArray) -> tuple[BoolArray, BoolArray]:
    """Return the speech and pause masks. Speech is voiced, or near a voiced frame and well above the noise floor."""
    is_unvoiced = has_signal & ~is_voiced
    noise_floor = (
        compute_sorted_quantile(np.sort(power[is_unvoiced]), _NOISE_FLOOR_QUANTILE) if is_unvoiced.any() else 0
    )
    is_above_floor = power > _MIN_SPEECH_TO_FLOOR_RATIO * noise_floor
    is_consonant = is_unvoiced & is_above_floor & dilate_mask(is_voiced, _MAX_CONSONANT_DISTANCE_FRAMES)
    return is_voiced | is_consonant, is_unvoiced & ~is_above_floor


def compute_crest_factor_db(samples: FloatArray, signal_levels: SignalLevels) -> float:
    """Compute the crest factor: the 99th percentile of the speech's instantaneous power over its mean power.

    Clipping lowers it, even if the signal then passes through a codec.

    Parameters
    ----------
    samples : ndarray, shape (samples,)
        The signal at 16 kHz.
    signal_levels : Levels
        The levels of ``samples``.

    Returns
    -------
    float
        The crest factor in dB.
    """
    odd_stride = len(samples) // _CREST_SAMPLE_COUNT | 1
    magnitudes = np.abs(samples[::odd_stride])
    peak_count = int(_PEAK_FRACTION * len(magnitudes) * signal_levels.speech_s * SAMPLE_RATE_HZ / len(samples))
    peak_rank = len(magnitudes) - 1 - peak_count
    peak_magnitude = np.partition(magnitudes, peak_rank)[peak_rank]
    return float(10 * np.log10(peak_magnitude**2 / signal_levels.speech_power + 1e-30))


def measure_signal_levels(power: FloatArray, is_voiced: BoolArray, has_signal: BoolArray) -> SignalLevels:
    """Measure the speech duration, the speech power and the noise power.

    Parameters
    ----------
    power : ndarray, shape (frames,)
        The output of `compute_frame_power`.
    is_voiced : ndarray of bool, shape (frames,)
        The voiced frames; at least one must be True.
    has_signal : ndarray of bool, shape (frames,)
        The frames that are not digital silence.

    Returns
    -------
    Levels
    """
    is_speech, is_pause = _classify_frames(power, is_voiced, has_signal)
    speech_power = float(power[is_speech].mean(dtype=np.float64))
    pause_power = power[is_pause]
    noise_power = compute_median(pause_power) if len(pause_power) >= _MIN_PAUSE_FRAMES else np.inf
    has_pauses = 0 < noise_power * _MIN_SPEECH_TO_NOISE_RATIO < speech_power
    speech_s = round(int(is_speech.sum()) * HOP_S, 2)
    return SignalLevels(speech_s, speech_power, noise_power if has_pauses else None, is_pause & has_pauses)
