"""Syllable nuclei: voiced intensity peaks between dips (de Jong and Wempe 2009). See docs/methods/timing.md."""

import numpy as np
import scipy

from psyvox.dsp.core.frames import HOP_S, convert_power_to_db, dilate_mask
from psyvox.utils.jit import kernel
from psyvox.utils.typing import BoolArray, FloatArray, IntArray

_SMOOTHING_WINDOW = np.hanning(7)[1:-1] / 3
_DYNAMIC_RANGE_DB = 25
_LOCAL_MAX_WINDOW_FRAMES = 201
_PROMINENT_DIP_DB = 8.0
_MIN_PROMINENT_NUCLEUS_COUNT = 3
_SILENCE_THRESHOLD_DB = -200


def find_nuclei(
    frame_indices: IntArray, vowel_db: FloatArray, is_voiced: BoolArray, *, min_dip_db: float = 2.0
) -> IntArray:
    """Detect syllable nuclei.

    Parameters
    ----------
    frame_indices : ndarray of int, shape (speech_frames,)
        The speech frames. All other frames count as silence.
    vowel_db : ndarray, shape (speech_frames,)
        The level of the vowel band in those frames.
    is_voiced : ndarray of bool, shape (frames,)
        The voiced frames.
    min_dip_db : float
        The fall in level that separates two nuclei.

    Returns
    -------
    ndarray of int, shape (nuclei,)
        The frame index of each nucleus.
    """
    power = np.zeros(len(is_voiced) + 1)
    power[frame_indices] = 10 ** (vowel_db / 10)
    level_db = convert_power_to_db(scipy.ndimage.convolve1d(power, _SMOOTHING_WINDOW, mode="constant"))
    peak_indices = _find_peaks(level_db, min_dip_db).clip(max=len(is_voiced) - 1)
    local_max_db = scipy.ndimage.maximum_filter1d(level_db, _LOCAL_MAX_WINDOW_FRAMES)
    is_voiced_peak = dilate_mask(is_voiced, 1)[peak_indices]
    is_in_range = level_db[peak_indices] > local_max_db[peak_indices] - _DYNAMIC_RANGE_DB
    return peak_indices[is_voiced_peak & is_in_range]


def has_syllables(frame_indices: IntArray, vowel_db: FloatArray, is_voiced: BoolArray) -> bool:
    """Return whether there are at least three prominent nuclei, and at least one per second of speech.

    The level of a sustained vowel also fluctuates, but by less.

    Parameters
    ----------
    frame_indices, vowel_db, is_voiced : ndarray
        As for `find_nuclei`.

    Returns
    -------
    bool
    """
    nucleus_count = len(find_nuclei(frame_indices, vowel_db, is_voiced, min_dip_db=_PROMINENT_DIP_DB))
    speech_s = len(frame_indices) * HOP_S
    return nucleus_count >= max(_MIN_PROMINENT_NUCLEUS_COUNT, speech_s)


@kernel
def _find_peaks(level_db: FloatArray, min_dip_db: float) -> IntArray:
    """Return the index of each maximum between a rise and a fall of ``min_dip_db``, assuming silence at both ends."""
    peak_indices = np.empty(len(level_db), np.int64)
    peak_count = 0
    is_rising = level_db[0] > _SILENCE_THRESHOLD_DB
    extremum_index = 0
    for i in range(len(level_db)):
        change_db = (level_db[i] - level_db[extremum_index]) * (1 if is_rising else -1)
        if change_db > 0:
            extremum_index = i
        elif change_db < -min_dip_db:
            if is_rising:
                peak_indices[peak_count] = extremum_index
                peak_count += 1
            is_rising = not is_rising
            extremum_index = i
    if is_rising:
        peak_indices[peak_count] = extremum_index
        peak_count += 1
    return peak_indices[:peak_count]
