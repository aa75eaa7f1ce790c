"""Voicing probability, harmonics-to-noise ratio, and selection of the first 30 s of continuous speech."""

import numpy as np
import scipy

from psyvox.dsp.core.cross_correlation import find_correlation_peaks
from psyvox.dsp.core.frames import HOP_S, HOP_SAMPLES, SAMPLE_RATE_HZ, convert_power_to_db
from psyvox.dsp.core.stft import WINDOW_SAMPLES
from psyvox.utils.typing import BoolArray, FloatArray, IntArray

MAX_SPEECH_DURATION_S = 30
_MAX_PAUSE_S = 0.5

_RELATIVE_LAG_TOLERANCE = 0.04
_MAX_PERIOD_SAMPLES = SAMPLE_RATE_HZ / 60
# The midpoint and scale of the logistic function that maps a correlation to a probability.
_LOGISTIC_MIDPOINT = 0.5
_LOGISTIC_SCALE = 0.15
_MIN_HNR_WINDOW_SAMPLES = 240
_MIN_HNR_CORRELATION = 0.1
_MAX_HNR_CORRELATION = 1 - 1e-6


def compute_voicing_probability(samples: FloatArray, f0_hz: FloatArray) -> FloatArray:
    """Compute the voicing probability: a logistic function of each frame's correlation at a lag of one period.

    Parameters
    ----------
    samples : ndarray of shape (n_samples,)
        Signal at 16 kHz.
    f0_hz : ndarray of shape (n_frames,)
        Fundamental frequency; NaN where unvoiced.

    Returns
    -------
    ndarray of shape (n_frames,), float32
        The probability; 0 where ``f0_hz`` is NaN.
    """
    voiced_indices = np.flatnonzero(np.isfinite(f0_hz))
    periods = SAMPLE_RATE_HZ / f0_hz[voiced_indices]
    correlations = _compute_period_correlations(samples, voiced_indices, periods, WINDOW_SAMPLES)
    # A tracker can report the second or third harmonic of a low voice as its f0.
    for multiple in (2, 3):
        retry_mask = (correlations < _LOGISTIC_MIDPOINT) & (multiple * periods < _MAX_PERIOD_SAMPLES)
        retry_correlations = _compute_period_correlations(
            samples, voiced_indices[retry_mask], multiple * periods[retry_mask], WINDOW_SAMPLES
        )
        correlations[retry_mask] = np.fmax(correlations[retry_mask], retry_correlations)
    probabilities = np.zeros(len(f0_hz), np.float32)
    probabilities[voiced_indices] = scipy.special.expit((correlations - _LOGISTIC_MIDPOINT) / _LOGISTIC_SCALE)
    return probabilities


def compute_hnr(samples: FloatArray, frame_indices: IntArray, f0_hz: FloatArray) -> FloatArray:
    """Compute the harmonics-to-noise ratio (HNR): the periodic power over the aperiodic power.

    Parameters
    ----------
    samples : ndarray of shape (n_samples,)
        Signal at 16 kHz.
    frame_indices : ndarray of shape (n_voiced,), int
        The frames to measure.
    f0_hz : ndarray of shape (n_voiced,)
        Fundamental frequency of those frames.

    Returns
    -------
    ndarray of shape (n_voiced,)
        The HNR in dB.
    """
    periods = SAMPLE_RATE_HZ / f0_hz
    widths = np.maximum(periods, _MIN_HNR_WINDOW_SAMPLES)
    correlations = _compute_period_correlations(samples, frame_indices, periods, widths)
    periodic_fractions = correlations.clip(_MIN_HNR_CORRELATION, _MAX_HNR_CORRELATION)
    return convert_power_to_db(periodic_fractions / (1 - periodic_fractions))


def select_initial_voiced_frames(is_voiced: BoolArray) -> IntArray:
    """Select the voiced frames in the first 30 s, after removing every unvoiced run longer than 0.5 s.

    Parameters
    ----------
    is_voiced : ndarray of shape (n_frames,), bool
        Voicing decision of each frame.

    Returns
    -------
    ndarray of shape (n_selected,), int
        Frame indices in increasing order.
    """
    voiced_indices = np.flatnonzero(is_voiced)
    gap_frames = np.diff(voiced_indices, prepend=voiced_indices[:1] - 1) - 1
    is_long_pause = gap_frames > round(_MAX_PAUSE_S / HOP_S)
    elapsed_frames = np.cumsum(1 + np.where(is_long_pause, 0, gap_frames))
    return voiced_indices[elapsed_frames <= round(MAX_SPEECH_DURATION_S / HOP_S)]


def _compute_period_correlations(
    samples: FloatArray, frame_indices: IntArray, periods: FloatArray, widths: FloatArray | int
) -> FloatArray:
    """Return the peak normalised correlation of two windows about one period apart, centred on each frame.

    ``periods`` and ``widths`` are in samples.
    """
    starts = frame_indices * HOP_SAMPLES - (widths + periods) / 2
    min_lags = periods * (1 - _RELATIVE_LAG_TOLERANCE)
    max_lags = periods * (1 + _RELATIVE_LAG_TOLERANCE)
    _, correlations = find_correlation_peaks(samples, starts, widths, min_lags, max_lags)
    return correlations
