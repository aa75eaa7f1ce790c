"""Creak detection: regular or irregular glottal pulses far below the modal f0. See docs/methods/voice_quality.md."""

import numpy as np

from psyvox.dsp.core.cross_correlation import find_correlation_peaks
from psyvox.dsp.core.frames import HOP_SAMPLES, SAMPLE_RATE_HZ
from psyvox.dsp.core.quantiles import compute_median, compute_running_median
from psyvox.dsp.quality.levels import SUBFRAME_LENGTH
from psyvox.utils.typing import BoolArray, FloatArray, IntArray

_MIN_MODAL_F0_HZ = 60
_MIN_MODAL_F0_RATIO = 0.6
_MEDIAN_WINDOW_FRAMES = 1001
_MAX_PULSE_INTERVAL_S = 0.06
_MIN_PEAK_TO_TROUGH_RATIO = 5
_MIN_RELATIVE_PULSE_POWER = 10**-2
_PULSE_WINDOW_SAMPLES = 160
_PULSE_OFFSET_SAMPLES = 48
_MIN_PULSE_CORRELATION = 0.6
_PEAK_RADIUS_SUBFRAMES = 3
_TROUGH_RADIUS_SUBFRAMES = 6


def detect_creaky_frames(samples: FloatArray, f0_hz: FloatArray, subframe_power: FloatArray) -> BoolArray:
    """Detect the frames with creaky voice.

    Parameters
    ----------
    samples : ndarray, shape (samples,)
        The signal at 16 kHz.
    f0_hz : ndarray, shape (frames,)
        The pitch track; NaN where unvoiced. At least one frame must be voiced.
    subframe_power : ndarray, shape (subframes,)
        The `compute_subframe_power` of ``samples``.

    Returns
    -------
    ndarray of bool, shape (frames,)
    """
    voiced_indices = np.flatnonzero(np.isfinite(f0_hz))
    voiced_f0_hz = f0_hz[voiced_indices]
    local_median_hz = compute_running_median(
        voiced_f0_hz, _MEDIAN_WINDOW_FRAMES, pad_value=compute_median(voiced_f0_hz)
    )
    voiced_threshold_hz = np.maximum(_MIN_MODAL_F0_RATIO * local_median_hz, _MIN_MODAL_F0_HZ)
    threshold_hz = np.interp(np.arange(len(f0_hz)), voiced_indices, voiced_threshold_hz)
    is_creaky = f0_hz < threshold_hz
    is_modal = f0_hz >= threshold_hz

    # Creak that is too irregular to have an f0 is detected by its prominent, similar pulses (Ishi et al. 2008).
    voiced_power = subframe_power.take(voiced_indices * (HOP_SAMPLES // SUBFRAME_LENGTH), mode="clip").mean()
    pulse_positions = _find_pulses(subframe_power, float(_MIN_RELATIVE_PULSE_POWER * voiced_power))
    intervals = np.diff(pulse_positions)
    midpoint_frames = (pulse_positions[:-1] + pulse_positions[1:]) // (2 * HOP_SAMPLES)
    is_creak_interval = (
        (intervals > SAMPLE_RATE_HZ / threshold_hz[midpoint_frames])
        & (intervals < _MAX_PULSE_INTERVAL_S * SAMPLE_RATE_HZ)
        & ~is_modal[midpoint_frames]
    )
    candidate_indices = np.flatnonzero(is_creak_interval)
    window_starts = pulse_positions[candidate_indices] - _PULSE_OFFSET_SAMPLES
    min_lags = intervals[candidate_indices] - SUBFRAME_LENGTH
    max_lags = intervals[candidate_indices] + SUBFRAME_LENGTH
    _, correlations = find_correlation_peaks(samples, window_starts, _PULSE_WINDOW_SAMPLES, min_lags, max_lags)
    is_creak_interval[candidate_indices] = correlations > _MIN_PULSE_CORRELATION

    # Three consecutive pulses are required, since two may be a plosive and its vowel.
    for pulse_index in np.flatnonzero(is_creak_interval[:-1] & is_creak_interval[1:]):
        first_frame = (pulse_positions[pulse_index] + HOP_SAMPLES // 2) // HOP_SAMPLES
        last_frame = (pulse_positions[pulse_index + 2] + HOP_SAMPLES // 2) // HOP_SAMPLES
        is_creaky[first_frame : last_frame + 1] = True
    return is_creaky & ~is_modal


def _find_pulses(subframe_power: FloatArray, min_power: float) -> IntArray:
    """Return the sample positions of prominent peaks above ``min_power`` in the 4 ms power.

    A peak is the maximum within 6 ms, and is well above the minimum of the 12 ms on each side.
    """
    power = (subframe_power[:-1] + subframe_power[1:]) / 2
    is_peak = (power[1:-1] > np.maximum(power[:-2], min_power)) & (power[1:-1] >= power[2:])
    peak_indices = np.flatnonzero(is_peak) + 1
    offsets = np.arange(-_TROUGH_RADIUS_SUBFRAMES, _TROUGH_RADIUS_SUBFRAMES + 1)
    windows = power.take(peak_indices + offsets[:, None], mode="clip")
    center = _TROUGH_RADIUS_SUBFRAMES
    peak_power = windows[center]
    trough_power = np.maximum(windows[:center].min(axis=0), windows[center + 1 :].min(axis=0))
    local_max_power = windows[center - _PEAK_RADIUS_SUBFRAMES : center + _PEAK_RADIUS_SUBFRAMES + 1].max(axis=0)
    is_prominent = (peak_power >= local_max_power) & (peak_power > _MIN_PEAK_TO_TROUGH_RATIO * trough_power)
    return (peak_indices[is_prominent] + 1) * SUBFRAME_LENGTH
