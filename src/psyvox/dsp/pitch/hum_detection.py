"""Detection of periodic sounds that are not a voice: mains hum and beeps. See docs/methods/pitch.md."""

import numpy as np
import scipy

from psyvox.dsp.core.frames import HOP_SAMPLES, find_runs
from psyvox.dsp.quality.bandwidth import compute_long_term_spectrum, is_tone
from psyvox.utils.typing import BoolArray, FloatArray

_MAINS_FREQUENCIES_HZ = np.array([50, 60], np.float32)
_MAINS_RELATIVE_TOLERANCE = 0.005
_MIN_MAINS_FRACTION = 0.5

_HUM_FREQUENCIES_HZ = np.concatenate([_MAINS_FREQUENCIES_HZ, 2 * _MAINS_FREQUENCIES_HZ])
_HUM_RELATIVE_TOLERANCE = 0.015
_HUM_WINDOW_FRAMES = 21
_MAX_HUM_LEVEL_RANGE_DB = 1.5

_MIN_BEEP_FRAMES = 10
_BEEP_MARGIN_FRAMES = 2
_BEEP_RELATIVE_TOLERANCE = 0.003


def detect_hum_frames(f0_hz: FloatArray, level_db: FloatArray) -> BoolArray:
    """Detect the frames at the centre of 0.2 s with a constant level and an f0 of once or twice the mains frequency.

    Parameters
    ----------
    f0_hz : ndarray of shape (n_frames,)
        The best f0 candidate of each frame.
    level_db : ndarray of shape (n_frames,)
        The level of each frame.

    Returns
    -------
    ndarray of shape (n_frames,), bool
        True for hum.
    """
    hum_frequencies_hz = _HUM_FREQUENCIES_HZ[:, None]
    is_hum_frequency = (np.abs(f0_hz - hum_frequencies_hz) < _HUM_RELATIVE_TOLERANCE * hum_frequencies_hz).any(axis=0)
    max_level_db = scipy.ndimage.maximum_filter1d(level_db, _HUM_WINDOW_FRAMES)
    min_level_db = scipy.ndimage.minimum_filter1d(level_db, _HUM_WINDOW_FRAMES)
    has_constant_level = max_level_db - min_level_db < _MAX_HUM_LEVEL_RANGE_DB
    return scipy.ndimage.minimum_filter1d(is_hum_frequency, _HUM_WINDOW_FRAMES) & has_constant_level


def is_mains_hum(f0_hz: FloatArray) -> bool:
    """Return whether more than half of the voiced frames are within 0.5% of one mains frequency.

    Parameters
    ----------
    f0_hz : ndarray of shape (n_voiced,)
        Fundamental frequency of the voiced frames.

    Returns
    -------
    bool
        True if the recording is mains hum.
    """
    return any(
        np.mean(np.abs(f0_hz - mains_hz) < _MAINS_RELATIVE_TOLERANCE * mains_hz) > _MIN_MAINS_FRACTION
        for mains_hz in _MAINS_FREQUENCIES_HZ
    )


def detect_beep_frames(samples: FloatArray, f0_hz: FloatArray) -> BoolArray:
    """Detect the voiced runs that are a pure tone of constant frequency, such as a recording prompt.

    Parameters
    ----------
    samples : ndarray of shape (n_samples,)
        Signal at 16 kHz.
    f0_hz : ndarray of shape (n_frames,)
        Fundamental frequency; NaN where unvoiced.

    Returns
    -------
    ndarray of shape (n_frames,), bool
        True for the frames of those runs.
    """
    is_beep = np.zeros(len(f0_hz), bool)
    voiced_runs = find_runs(np.isfinite(f0_hz))
    run_lengths = voiced_runs[:, 1] - voiced_runs[:, 0]
    for start, stop in voiced_runs[run_lengths >= _MIN_BEEP_FRAMES].tolist():
        interior_f0_hz = f0_hz[start + _BEEP_MARGIN_FRAMES : stop - _BEEP_MARGIN_FRAMES]
        if interior_f0_hz.max() < (1 + _BEEP_RELATIVE_TOLERANCE) * interior_f0_hz.min():
            segment = samples[(start + 1) * HOP_SAMPLES : (stop - 2) * HOP_SAMPLES]
            is_live = np.ones(len(segment) // HOP_SAMPLES + 1, bool)
            is_beep[start:stop] = is_tone(compute_long_term_spectrum(segment, is_live))
    return is_beep
