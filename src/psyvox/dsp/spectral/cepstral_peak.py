"""Smoothed cepstral peak prominence (Hillenbrand and Houde 1996). See docs/methods/voice_quality.md."""

import numpy as np
import scipy

from psyvox.dsp.core.frames import BIN_FREQUENCIES_HZ, SAMPLE_RATE_HZ, convert_power_to_db
from psyvox.dsp.core.stft import reduce_spectra
from psyvox.utils.jit import kernel
from psyvox.utils.typing import FloatArray, IntArray

CPPS_MAX_FREQUENCY_HZ = 3500
"""The upper limit of the analysed band: below the roll-off of an 8 kHz recording."""

_WINDOW_STD_S = 0.0102
_WINDOW = np.exp(-0.5 * (np.arange(-512, 512) / (_WINDOW_STD_S * SAMPLE_RATE_HZ)) ** 2).astype(np.float32)
_FREQUENCIES_HZ = BIN_FREQUENCIES_HZ[BIN_FREQUENCIES_HZ <= CPPS_MAX_FREQUENCY_HZ]
_PREEMPHASIS_HZ = 50
_PREEMPHASIS_GAINS = (_FREQUENCIES_HZ**2 + _PREEMPHASIS_HZ**2).astype(np.float32)
_EXTRAPOLATION_BINS = 32
_QUEFRENCIES_S = np.arange(len(_FREQUENCIES_HZ)) / (2 * CPPS_MAX_FREQUENCY_HZ)
_SMOOTHING_BINS = 7  # 1 ms of quefrency
_PEAK_SEARCH_BINS = slice(*np.searchsorted(_QUEFRENCIES_S, [1 / 500, 1 / 50]))
_TREND_START_BIN = np.searchsorted(_QUEFRENCIES_S, 0.001)
_TREND_FIT_MATRIX = np.linalg.pinv(np.vander(np.arange(_TREND_START_BIN, len(_FREQUENCIES_HZ)), 2)).T.astype(np.float32)


def compute_cpps(samples: FloatArray, frame_indices: IntArray, *, measured_bandwidth_hz: float) -> FloatArray:
    """Compute the height of the smoothed power cepstrum's peak above its linear trend.

    Parameters
    ----------
    samples : ndarray, shape (samples,)
        The signal at 16 kHz.
    frame_indices : ndarray of int, shape (frames,)
        The frames to analyse.
    measured_bandwidth_hz : float
        The usable bandwidth. The spectrum above it is extrapolated as a constant.

    Returns
    -------
    ndarray, shape (frames,)
        CPPS in dB.
    """
    usable_bin_count = np.searchsorted(_FREQUENCIES_HZ, measured_bandwidth_hz, side="right")

    def compute_prominence(power: FloatArray) -> FloatArray:
        log_spectra = np.log(power[:, : len(_FREQUENCIES_HZ)] * _PREEMPHASIS_GAINS)
        # A step at the cutoff would cause ripple in the cepstrum.
        edge_bins = log_spectra[:, usable_bin_count - _EXTRAPOLATION_BINS : usable_bin_count]
        log_spectra[:, usable_bin_count:] = edge_bins.mean(axis=1, keepdims=True)
        log_spectra -= log_spectra.mean(axis=1, keepdims=True)
        cepstra = scipy.fft.dct(log_spectra, 1, overwrite_x=True)
        levels_db = convert_power_to_db(_smooth_power_cepstra(cepstra))
        peak_bins = _PEAK_SEARCH_BINS.start + levels_db[:, _PEAK_SEARCH_BINS].argmax(axis=1)
        slopes, intercepts = (levels_db[:, _TREND_START_BIN:] @ _TREND_FIT_MATRIX).T
        return levels_db[np.arange(len(peak_bins)), peak_bins] - (slopes * peak_bins + intercepts)

    return reduce_spectra(samples, frame_indices, compute_prominence, _WINDOW)


@kernel
def _smooth_power_cepstra(cepstra: FloatArray) -> FloatArray:
    """Compute the moving average of the squares of each row of ``cepstra``, with symmetric padding."""
    bin_count = cepstra.shape[1]
    radius = _SMOOTHING_BINS // 2
    smoothed_power = np.empty_like(cepstra)
    padded_power = np.empty(bin_count + 2 * radius, np.float32)
    for i in range(len(cepstra)):
        for j in range(bin_count):
            padded_power[radius + j] = cepstra[i, j] * cepstra[i, j] * np.float32(1 / _SMOOTHING_BINS)
        for j in range(radius):
            padded_power[radius - 1 - j] = padded_power[radius + j]
            padded_power[radius + bin_count + j] = padded_power[radius + bin_count - 1 - j]
        for j in range(bin_count):
            window_sum = np.float32(0)
            for k in range(_SMOOTHING_BINS):
                window_sum += padded_power[j + k]
            smoothed_power[i, j] = window_sum
    return smoothed_power
