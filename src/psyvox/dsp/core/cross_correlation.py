"""The peak of the normalised cross-correlation between a segment and later segments of the same signal."""

import numpy as np
from numpy.typing import ArrayLike

from psyvox.dsp.core.sinc_interpolation import SINC_TABLE, SINC_TAP_COUNT, interpolate_segment
from psyvox.utils.jit import inline, kernel
from psyvox.utils.typing import FloatArray, IntArray

# A polynomial is fitted through the peak and this many lags on each side.
_FIT_RADIUS = 3
_FIT_POINT_COUNT = 2 * _FIT_RADIUS + 1
_INVERSE_VANDERMONDE = np.linalg.inv(np.vander(np.arange(-_FIT_RADIUS, _FIT_RADIUS + 1.0)))
_NEWTON_ITERATION_COUNT = 4
# Above this correlation, the polynomial's error would cap the harmonics-to-noise ratio, so the signal is interpolated.
_MAX_POLYNOMIAL_CORRELATION = 0.99
_BUFFER_LENGTH = 2048
_UNROLLED_LAG_COUNT = 4
_ENERGY_FLOOR = 1e-30
_MIN_ENERGY_RATIO = 1e-9


def find_correlation_peaks(
    samples: FloatArray, starts: ArrayLike, widths: ArrayLike, min_lags: FloatArray, max_lags: FloatArray
) -> FloatArray:
    """Find the lag at which each segment has the highest normalised cross-correlation with the signal.

    Parameters
    ----------
    samples : ndarray of shape (n_samples,)
        Signal.
    starts : array_like of shape (n_segments,)
        First sample of each segment. A segment too close to an end of the signal is shifted inwards.
    widths : array_like of shape (n_segments,), or scalar
        Segment lengths in samples.
    min_lags, max_lags : ndarray of shape (n_segments,)
        Search range in samples.

    Returns
    -------
    ndarray of shape (2, n_segments)
        The fractional lags in samples, and the correlations at those lags. Both are 0 where the search does not fit
        in the signal.
    """
    search_ranges = np.empty((4, len(min_lags)), np.int64)
    search_ranges[0] = starts
    search_ranges[1] = widths
    search_ranges[2] = min_lags
    search_ranges[3] = max_lags + 1
    return _search_lag_ranges(samples, search_ranges, _INVERSE_VANDERMONDE, SINC_TABLE)


@kernel
def _search_lag_ranges(
    samples: FloatArray, search_ranges: IntArray, inverse_vandermonde: FloatArray, sinc_table: FloatArray
) -> FloatArray:
    """Return the peak lag and correlation for each column (start, width, min lag, max lag) of ``search_ranges``."""
    peaks = np.zeros((2, search_ranges.shape[1]))
    correlations = np.empty(_BUFFER_LENGTH)
    dot_products = np.empty(len(correlations) + (_UNROLLED_LAG_COUNT - 1), np.float32)
    coefficients = np.empty(_FIT_POINT_COUNT)
    lagged_segment = np.empty(_BUFFER_LENGTH, np.float32)
    for segment_index in range(search_ranges.shape[1]):
        width = search_ranges[1, segment_index]
        first_lag = search_ranges[2, segment_index] - _FIT_RADIUS
        lag_count = search_ranges[3, segment_index] - search_ranges[2, segment_index] + 1 + 2 * _FIT_RADIUS
        max_start = len(samples) - first_lag - lag_count - width - SINC_TAP_COUNT
        start = min(max(search_ranges[0, segment_index], SINC_TAP_COUNT), max_start)
        if start < SINC_TAP_COUNT or first_lag < 0 or max(lag_count, width) > len(correlations):
            continue

        signal = samples[start:]
        reference_energy = _ENERGY_FLOOR
        lagged_energy = _ENERGY_FLOOR
        for i in range(width):
            reference_energy += np.float64(signal[i]) ** 2
            lagged_energy += np.float64(signal[first_lag + i]) ** 2
        _compute_dot_products(signal[:width], signal[first_lag:], dot_products, lag_count)
        # The buffer holds the energy at each lag until the next loop replaces it with the correlation.
        for i in range(lag_count):
            correlations[i] = lagged_energy
            lagged_energy += np.float64(signal[first_lag + i + width]) ** 2 - np.float64(signal[first_lag + i]) ** 2
        for i in range(lag_count):
            floored_energy = max(correlations[i], _MIN_ENERGY_RATIO * reference_energy)
            correlations[i] = dot_products[i] / np.sqrt(reference_energy * floored_energy)

        peak_index = _FIT_RADIUS
        peak_correlation = correlations[_FIT_RADIUS]
        for i in range(_FIT_RADIUS + 1, lag_count - _FIT_RADIUS):
            peak_index = i if correlations[i] > peak_correlation else peak_index
            peak_correlation = max(peak_correlation, correlations[i])
        peak_offset, peak_correlation = _interpolate_polynomial_peak(
            correlations[peak_index - _FIT_RADIUS :], inverse_vandermonde, coefficients
        )
        if peak_correlation > _MAX_POLYNOMIAL_CORRELATION:
            lagged_start = start + first_lag + peak_index + peak_offset
            interpolate_segment(samples, lagged_start, sinc_table, lagged_segment[:width])
            dot_product = 0.0
            lagged_energy = _ENERGY_FLOOR
            for i in range(width):
                dot_product += np.float64(signal[i]) * np.float64(lagged_segment[i])
                lagged_energy += np.float64(lagged_segment[i]) ** 2
            peak_correlation = dot_product / np.sqrt(reference_energy * lagged_energy)
        peaks[0, segment_index] = first_lag + peak_index + peak_offset
        peaks[1, segment_index] = min(peak_correlation, 1.0)
    return peaks


@inline
def _compute_dot_products(
    reference: FloatArray, lagged_signal: FloatArray, dot_products: FloatArray, lag_count: int
) -> None:
    """Fill ``dot_products[lag]`` with the dot product of ``reference`` and ``lagged_signal[lag:]``.

    Four lags are computed together to reuse loads, so up to three lags beyond ``lag_count`` are read and written.
    """
    for lag in range(0, lag_count, _UNROLLED_LAG_COUNT):
        segment = lagged_signal[lag:]
        sum_0 = sum_1 = sum_2 = sum_3 = np.float32(0)
        for i in range(len(reference)):
            sum_0 += reference[i] * segment[i]
            sum_1 += reference[i] * segment[i + 1]
            sum_2 += reference[i] * segment[i + 2]
            sum_3 += reference[i] * segment[i + 3]
        dot_products[lag] = sum_0
        dot_products[lag + 1] = sum_1
        dot_products[lag + 2] = sum_2
        dot_products[lag + 3] = sum_3


@inline
def _interpolate_polynomial_peak(
    correlations: FloatArray, inverse_vandermonde: FloatArray, coefficients: FloatArray
) -> tuple[float, float]:
    """Maximise the polynomial through the first seven ``correlations`` by Newton's method.

    Return the offset of the maximum from the middle point, and its value. ``coefficients`` is a work buffer.
    """
    for i in range(_FIT_POINT_COUNT):
        coefficient = 0.0
        for j in range(_FIT_POINT_COUNT):
            coefficient += inverse_vandermonde[i, j] * correlations[j]
        coefficients[i] = coefficient
    peak_offset = peak_value = 0.0
    for _ in range(_NEWTON_ITERATION_COUNT):
        peak_value = slope = curvature = 0.0
        # Horner's method for the polynomial and its first two derivatives.
        for i in range(_FIT_POINT_COUNT):
            previous_value = peak_value
            previous_slope = slope
            peak_value = previous_value * peak_offset + coefficients[i]
            slope = previous_slope * peak_offset + previous_value
            curvature = curvature * peak_offset + 2 * previous_slope
        if curvature < 0:
            peak_offset = min(max(peak_offset - slope / curvature, -1.0), 1.0)
    return peak_offset, peak_value
