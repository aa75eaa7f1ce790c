"""The noise spectrum in the pauses, which characterises the room and microphone. See docs/methods/confounds.md."""

from itertools import pairwise
from math import ceil

import numpy as np

from psyvox.dsp.core.frames import convert_power_to_db, dilate_mask
from psyvox.dsp.core.stft import STFT_FREQUENCIES_HZ, reduce_spectra
from psyvox.utils.typing import BoolArray, FloatArray

NOISE_BANDS_HZ = tuple(pairwise((60, 200, 400, 800, 1600, 3000, 5000, 7500)))

_GUARD_FRAMES = 5  # excludes breathy offsets and reverberation, which carry the speaker's voice
_MIN_FRAME_COUNT = 10
_MAX_FRAME_COUNT = 40
_BAND_SUM_MATRIX = np.array(
    [(low_hz <= STFT_FREQUENCIES_HZ) & (high_hz > STFT_FREQUENCIES_HZ) for low_hz, high_hz in NOISE_BANDS_HZ],
    np.float32,
).T


def compute_noise_spectrum(samples: FloatArray, is_pause: BoolArray, *, low_hz: float, high_hz: float) -> FloatArray:
    """Compute the median level of the pause frames in each of `NOISE_BANDS_HZ`.

    Parameters
    ----------
    samples : ndarray, shape (samples,)
        The signal at 16 kHz.
    is_pause : ndarray of bool, shape (frames,)
        The pause frames.
    low_hz, high_hz : float
        The limits of the usable band.

    Returns
    -------
    ndarray, shape (bands,)
        Levels in dB. NaN for a band that exceeds the limits, and for all bands if the pauses are too short.
    """
    frame_indices = np.flatnonzero(~dilate_mask(~is_pause, _GUARD_FRAMES))
    if len(frame_indices) < _MIN_FRAME_COUNT:
        return np.full(len(NOISE_BANDS_HZ), np.nan)
    stride = ceil(len(frame_indices) / _MAX_FRAME_COUNT)
    band_power = reduce_spectra(samples, frame_indices[::stride], lambda power: power @ _BAND_SUM_MATRIX)
    median_power = np.sort(band_power, axis=0)[len(band_power) // 2]
    is_usable = [band_low_hz >= low_hz and band_high_hz <= high_hz for band_low_hz, band_high_hz in NOISE_BANDS_HZ]
    return np.where(is_usable, convert_power_to_db(median_power), np.nan)
