"""The VTLN paper's 16 mel filters on the log spectrum, and its frequency warping functions.

A warp factor is the ratio of the speaker's formants to the reference's, so it is above 1 for a short vocal tract. The
warped spectrum at f is the speaker's spectrum at g(f). See docs/methods/vtln.md.
"""

from functools import lru_cache

import numpy as np

from psyvox.dsp.core.mel import build_dct_matrix, convert_hz_to_mel, convert_mel_to_hz
from psyvox.dsp.core.stft import STFT_FREQUENCIES_HZ, reduce_spectra
from psyvox.utils.typing import FloatArray, IntArray

FILTER_COUNT = 16
CEPSTRAL_COEFFICIENT_COUNT = 4

CEPSTRAL_DCT_MATRIX = build_dct_matrix(CEPSTRAL_COEFFICIENT_COUNT + 1, FILTER_COUNT)[:, 1:]
"""Maps filter outputs to c1-c4, shape ``(16, 4)``. c0 is omitted, since it is only the recording's gain."""


def compute_center_frequencies(max_frequency_hz: float, filter_count: int = FILTER_COUNT) -> FloatArray:
    """Compute the filters' centre frequencies. Together with 0 and ``max_frequency_hz``, they are evenly spaced in mel.

    Parameters
    ----------
    max_frequency_hz : float
        The upper edge of the filterbank.
    filter_count : int
        The number of filters.

    Returns
    -------
    ndarray, shape (filter_count,)
        Frequencies in Hz.
    """
    return convert_mel_to_hz(np.arange(1, filter_count + 1) / (filter_count + 1) * convert_hz_to_mel(max_frequency_hz))


def compute_log_mel(
    samples: FloatArray, frame_indices: IntArray, *, max_frequency_hz: float, measured_bandwidth_hz: float
) -> FloatArray:
    """Compute the mean of the log magnitude spectrum under each triangular filter.

    Parameters
    ----------
    samples : ndarray, shape (samples,)
        The signal at 16 kHz.
    frame_indices : ndarray of int, shape (frames,)
        The frames to analyse.
    max_frequency_hz : float
        The upper edge of the filterbank.
    measured_bandwidth_hz : float
        The usable bandwidth. Bins above it are ignored.

    Returns
    -------
    ndarray, shape (frames, 16)
    """
    filters = (
        build_mel_filters(FILTER_COUNT, max_frequency_hz, measured_bandwidth_hz) / 2
    )  # the log magnitude is half the log power
    return reduce_spectra(samples, frame_indices, lambda power: np.log(power[:, : len(filters)]) @ filters)


@lru_cache(maxsize=64)
def build_mel_filters(filter_count: int, max_frequency_hz: float, measured_bandwidth_hz: float) -> FloatArray:
    """Build triangular mel filters, each with weights that sum to 1.

    Parameters
    ----------
    filter_count : int
        The number of filters.
    max_frequency_hz : float
        The upper edge of the filterbank.
    measured_bandwidth_hz : float
        The usable bandwidth. Bins above it have no weight.

    Returns
    -------
    ndarray of float32, shape (bins, filter_count)
        The weights of the spectrum's bins up to ``max_frequency_hz``.
    """
    edges_hz = np.r_[0, compute_center_frequencies(max_frequency_hz, filter_count), max_frequency_hz]
    bins_hz = STFT_FREQUENCIES_HZ[max_frequency_hz >= STFT_FREQUENCIES_HZ]
    filters = np.array([np.interp(bins_hz, edges_hz, edge_gains) for edge_gains in np.eye(filter_count + 2)[1:-1]])
    filters[:, measured_bandwidth_hz < bins_hz] = 0
    return (filters.T / np.maximum(filters.sum(axis=1), 1e-9)).astype(np.float32)
