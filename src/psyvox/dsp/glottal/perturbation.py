"""Jitter and shimmer: cycle-to-cycle perturbation of period and amplitude. See docs/methods/voice_quality.md."""

from dataclasses import dataclass

import numpy as np

from psyvox.dsp.core.cross_correlation import find_correlation_peaks
from psyvox.dsp.core.frames import HOP_S, SAMPLE_RATE_HZ
from psyvox.dsp.glottal.closures import MAX_INTERVAL_PERIODS, MIN_INTERVAL_PERIODS
from psyvox.utils.jit import kernel
from psyvox.utils.typing import FloatArray

# A larger ratio between adjacent cycles is a voice break or a detection error, not a perturbation.
MAX_PERIOD_RATIO = 1.3
MAX_AMPLITUDE_RATIO = 1.6

# Each window holds the excitation and the strongest part of its response, and little of the adjacent cycles.
_WINDOW_OFFSET_PERIODS = 0.25
_AMPLITUDE_RADIUS_PERIODS = 0.25
_MIN_LAG_PERIODS = 0.8
_MAX_LAG_PERIODS = 1.25


@dataclass(frozen=True)
class GlottalCycles:
    """The glottal cycle that starts at each closure; NaN where the next closure is not about one period later.

    Attributes
    ----------
    periods_s : ndarray, shape (closures,)
        The period in seconds.
    amplitudes : ndarray, shape (closures,)
        The windowed RMS amplitude around the closure.
    """

    periods_s: FloatArray
    amplitudes: FloatArray


def measure_cycles(samples: FloatArray, closures_s: FloatArray, f0_hz: FloatArray) -> GlottalCycles:
    """Measure the period and the amplitude of each glottal cycle.

    The period is the lag of maximum waveform correlation, which is far more precise than the closure times.

    Parameters
    ----------
    samples : ndarray, shape (samples,)
        The signal at 16 kHz.
    closures_s : ndarray, shape (closures,)
        The glottal closure instants in seconds, in ascending order.
    f0_hz : ndarray, shape (frames,)
        The pitch track; NaN where unvoiced.

    Returns
    -------
    Cycles
    """
    closure_positions = closures_s * SAMPLE_RATE_HZ
    frame_indices = np.rint(closures_s / HOP_S).astype(int)
    expected_periods = SAMPLE_RATE_HZ / f0_hz.take(frame_indices, mode="clip")
    interval_periods = np.diff(closure_positions, append=np.inf) / expected_periods
    is_valid = (interval_periods > MIN_INTERVAL_PERIODS) & (interval_periods < MAX_INTERVAL_PERIODS)
    closure_positions = closure_positions[is_valid]
    expected_periods = expected_periods[is_valid]

    window_starts = closure_positions - _WINDOW_OFFSET_PERIODS * expected_periods
    min_lags = _MIN_LAG_PERIODS * expected_periods
    max_lags = _MAX_LAG_PERIODS * expected_periods
    lags, _ = find_correlation_peaks(samples, window_starts, expected_periods, min_lags, max_lags)
    periods_s, amplitudes = np.full((2, len(closures_s)), np.nan)
    periods_s[is_valid] = lags / SAMPLE_RATE_HZ
    amplitudes[is_valid] = _compute_amplitudes(samples, closure_positions, _AMPLITUDE_RADIUS_PERIODS * expected_periods)
    return GlottalCycles(periods_s, amplitudes)


def compute_cycle_differences(values: FloatArray, max_ratio: float) -> FloatArray:
    """Compute the first differences between cycles, with NaN at voice breaks.

    Parameters
    ----------
    values : ndarray, shape (cycles,)
        Periods or amplitudes.
    max_ratio : float
        Adjacent values that differ by this factor or more are a voice break.

    Returns
    -------
    ndarray, shape (cycles - 1,)
    """
    ratios = values[1:] / values[:-1]
    return np.where((ratios < max_ratio) & (ratios > 1 / max_ratio), np.diff(values), np.nan)


def compute_moving_average_deviations(differences: FloatArray, window_length: int) -> FloatArray:
    """Compute each cycle's deviation from the centred moving average.

    Parameters
    ----------
    differences : ndarray, shape (cycles - 1,)
        The output of `compute_cycle_differences`.
    window_length : int
        The odd number of cycles in the moving average.

    Returns
    -------
    ndarray, shape (cycles - window_length + 1,)
        NaN where the window spans a voice break; empty if there are too few cycles.
    """
    if len(differences) < window_length - 1:
        return differences[:0]
    left_weights = np.arange(1, window_length // 2 + 1) / window_length
    return np.correlate(differences, np.concatenate([left_weights, -left_weights[::-1]]))


@kernel
def _compute_amplitudes(samples: FloatArray, centers: FloatArray, radii: FloatArray) -> FloatArray:
    """Compute the RMS amplitude under a Welch window at each of ``centers``, with ``radii`` in samples."""
    amplitudes = np.empty(len(centers))
    for i in range(len(centers)):
        center = centers[i]
        radius = radii[i]
        energy = 1e-30
        for j in range(max(int(center - radius) + 1, 0), min(int(center + radius) + 1, len(samples))):
            window_weight = 1 - ((j - center) / radius) ** 2
            energy += (window_weight * samples[j]) ** 2
        amplitudes[i] = np.sqrt(energy / radius)
    return amplitudes
