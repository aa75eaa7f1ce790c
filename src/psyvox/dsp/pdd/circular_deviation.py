"""The circular standard deviation of phase distortion about its trend, per frequency bin, over three periods."""

import numpy as np
from numpy.typing import NDArray

from psyvox.dsp.core.frames import BIN_COUNT, BIN_WIDTH_HZ
from psyvox.dsp.pdd.fast_trig import compute_cos_sin
from psyvox.dsp.pdd.median_network import COLUMN_COUNT, ROWS_PER_GROUP, WINDOW_LENGTH, apply_median_network
from psyvox.utils.jit import inline, kernel
from psyvox.utils.typing import FloatArray

# Forward-backward filtering equals one pass with the autocorrelation of the window.
_HANN_WINDOW = np.hanning(WINDOW_LENGTH)[1:-1]
_TREND_TAPS = np.convolve(_HANN_WINDOW, _HANN_WINDOW).astype(np.float32)
_TREND_TAP_COUNT = len(_TREND_TAPS)
_TREND_RADIUS_INSTANTS = WINDOW_LENGTH // 2 + _TREND_TAP_COUNT // 2
DEVIATION_RADIUS_INSTANTS = WINDOW_LENGTH - 1
"""The number of instants on each side that enter the deviation."""
CONTEXT_INSTANTS = DEVIATION_RADIUS_INSTANTS + _TREND_RADIUS_INSTANTS
"""The number of instants on each side that enter the deviation or its trend."""

# A row of a tile holds the cosines of 128 bins and then their sines. A window of such rows fits in the L1 cache.
_TILE_BINS = COLUMN_COUNT // 2
# The median runs on 16-bit integers, which doubles the SIMD lane count and quantises phases by 2e-5 rad.
_INT16_FULL_SCALE = np.float32(32000)
_SQUARED_MAGNITUDE_FLOOR = 1e-12


def compute_circular_deviation(
    distortion: FloatArray, f0_hz: FloatArray, output_instants: FloatArray, *, bandwidth_hz: float
) -> FloatArray:
    """Compute the phase distortion deviation, ``sqrt(-2 ln R)`` for the mean resultant length R.

    Parameters
    ----------
    distortion : ndarray of shape (n_instants, n_columns)
        Phase distortion in turns, from `compute_phase_distortion`. Its first and last rows are
        repeated beyond the ends.
    f0_hz : ndarray of shape (n_instants,)
        Fundamental frequency at each instant.
    output_instants : ndarray of shape (n_outputs,)
        Increasing fractional row indices at which to evaluate the deviation.
    bandwidth_hz : float
        Bins above this frequency are NaN.

    Returns
    -------
    ndarray of shape (n_outputs, 513), float32
        PDD in radians over 0-8 kHz.
    """
    measured_bin_count = int(bandwidth_hz / BIN_WIDTH_HZ) + 1
    tile_count = -(-min(measured_bin_count, BIN_COUNT - 1) // _TILE_BINS)
    harmonics_per_bin = (BIN_WIDTH_HZ / f0_hz).astype(np.float32)
    squared_resultants = _compute_squared_resultants(distortion, harmonics_per_bin, output_instants, tile_count)
    # No tile covers the Nyquist bin. It equals the previous bin, since both lie above the last harmonic.
    squared_resultants[:, -1] = squared_resultants[:, -2]
    pdd = squared_resultants.clip(_SQUARED_MAGNITUDE_FLOOR, 1, out=squared_resultants)
    np.log(pdd, out=pdd)
    np.abs(pdd, out=pdd)
    np.sqrt(pdd, out=pdd)
    pdd[:, measured_bin_count:] = np.nan
    return pdd


def _compute_squared_resultants(
    distortion: FloatArray, harmonics_per_bin: FloatArray, output_instants: FloatArray, tile_count: int
) -> FloatArray:
    """Return the squared magnitude of the mean detrended phasor, shape ``(outputs, 513)``; 1 beyond the last tile."""
    first_instant = int(output_instants[0]) - DEVIATION_RADIUS_INSTANTS
    instant_count = int(output_instants[-1]) + DEVIATION_RADIUS_INSTANTS + 2 - first_instant
    group_count = -(-(instant_count + _TREND_TAP_COUNT - 1) // ROWS_PER_GROUP)
    phasors, medians, detrended_phasors = _allocate_tile_buffers(group_count * ROWS_PER_GROUP)
    squared_resultants = np.ones((len(output_instants), BIN_COUNT), np.float32)
    for first_bin in range(0, tile_count * _TILE_BINS, _TILE_BINS):
        _compute_phasors(distortion, harmonics_per_bin, first_instant - _TREND_RADIUS_INSTANTS, first_bin, phasors)
        apply_median_network(phasors, medians)
        _detrend_phasors(phasors[_TREND_RADIUS_INSTANTS * COLUMN_COUNT :], medians, detrended_phasors)
        _average_phasors(detrended_phasors, output_instants - first_instant, first_bin, squared_resultants)
    return squared_resultants


@kernel
def _allocate_tile_buffers(row_count: int) -> tuple[NDArray[np.int16], NDArray[np.int16], FloatArray]:
    """Return flat buffers for the phasors, medians and detrended phasors of one tile.

    This is a kernel because numba aligns arrays to the SIMD width, and NumPy does not.
    """
    element_count = row_count * COLUMN_COUNT
    phasors = np.empty(element_count + (WINDOW_LENGTH - 1) * COLUMN_COUNT, np.int16)
    medians = np.empty(element_count, np.int16)
    detrended_phasors = np.empty(element_count, np.float32)
    return phasors, medians, detrended_phasors


@kernel
def _compute_phasors(
    distortion: FloatArray,
    harmonics_per_bin: FloatArray,
    first_instant: int,
    first_bin: int,
    phasors: NDArray[np.int16],
) -> None:
    """Interpolate ``distortion`` onto the bins of one tile, and fill ``phasors`` with its scaled cosine and sine."""
    lower_harmonics = np.empty(_TILE_BINS, np.uint32)
    fractions = np.empty(_TILE_BINS, np.float32)
    lower_phases = np.empty(_TILE_BINS, np.float32)
    upper_phases = np.empty(_TILE_BINS, np.float32)
    max_harmonic = np.float32(distortion.shape[1] - 2)
    for row_index in range(len(phasors) // COLUMN_COUNT):
        instant = min(max(first_instant + row_index, 0), len(distortion) - 1)
        distortion_row = distortion[instant]
        output_row = phasors[row_index * COLUMN_COUNT :]
        harmonic_step = harmonics_per_bin[instant]
        for i in range(_TILE_BINS):
            harmonic_position = min(np.float32(np.int32(first_bin + i)) * harmonic_step, max_harmonic)
            lower_harmonics[i] = np.int32(harmonic_position)
            fractions[i] = harmonic_position - np.floor(harmonic_position)
        # This gather has a separate loop, because it is the only step that does not vectorise.
        for i in range(_TILE_BINS):
            lower_phase = distortion_row[lower_harmonics[i]]
            upper_phase = distortion_row[np.uint64(lower_harmonics[i]) + np.uint64(1)]
            lower_phases[i] = lower_phase
            upper_phases[i] = upper_phase
        for i in range(_TILE_BINS):
            cosine, sine = compute_cos_sin(lower_phases[i] + fractions[i] * (upper_phases[i] - lower_phases[i]))
            output_row[i] = np.int32(cosine * _INT16_FULL_SCALE)
            output_row[i + _TILE_BINS] = np.int32(sine * _INT16_FULL_SCALE)


@kernel
def _detrend_phasors(phasors: NDArray[np.int16], medians: NDArray[np.int16], detrended_phasors: FloatArray) -> None:
    """Smooth ``medians`` into a trend, and fill ``detrended_phasors`` with the unit phasors rotated back by it.

    The output buffer first holds the medians as floats. Each output row overwrites a row that is no longer needed.
    """
    for i in range(len(medians)):
        detrended_phasors[i] = medians[i]
    trend = np.empty(COLUMN_COUNT, np.float32)
    for row_start in range(0, len(detrended_phasors) - (_TREND_TAP_COUNT - 1) * COLUMN_COUNT, COLUMN_COUNT):
        output_row = detrended_phasors[row_start:]
        phasor_row = phasors[row_start:]
        _smooth_medians(output_row, trend)
        for i in range(_TILE_BINS):
            cosine = np.float32(phasor_row[i])
            sine = np.float32(phasor_row[i + _TILE_BINS])
            real_part = cosine * trend[i] + sine * trend[i + _TILE_BINS]
            imaginary_part = sine * trend[i] - cosine * trend[i + _TILE_BINS]
            squared_magnitude = real_part * real_part + imaginary_part * imaginary_part
            scale = np.float32(1) / np.sqrt(squared_magnitude + np.float32(_SQUARED_MAGNITUDE_FLOOR))
            output_row[i] = real_part * scale
            output_row[i + _TILE_BINS] = imaginary_part * scale


@inline
def _smooth_medians(medians: FloatArray, trend: FloatArray) -> None:
    """Fill ``trend`` with the sum of the first rows of ``medians``, weighted by the symmetric ``_TREND_TAPS``."""
    center_tap = _TREND_TAP_COUNT // 2
    for i in range(COLUMN_COUNT):
        weighted_sum = _TREND_TAPS[center_tap] * medians[i + center_tap * COLUMN_COUNT]
        for tap in range(center_tap):
            weighted_sum += _TREND_TAPS[tap] * (
                medians[i + tap * COLUMN_COUNT] + medians[i + (2 * center_tap - tap) * COLUMN_COUNT]
            )
        trend[i] = weighted_sum


@kernel
def _average_phasors(
    detrended_phasors: FloatArray, output_instants: FloatArray, first_bin: int, squared_resultants: FloatArray
) -> None:
    """Fill one tile of ``squared_resultants`` with the squared magnitude of the mean phasor.

    The mean is weighted by a triangular window that is centred on each of the fractional ``output_instants``.
    """
    mean_phasor = np.empty(COLUMN_COUNT, np.float32)
    for output_index, center_instant in enumerate(output_instants):
        first_row = int(center_instant) - DEVIATION_RADIUS_INSTANTS
        mean_phasor[:] = 0
        for row_index in range(first_row, first_row + 2 * WINDOW_LENGTH, 2):
            weight = np.float32((WINDOW_LENGTH - abs(row_index - center_instant)) / WINDOW_LENGTH**2)
            next_weight = np.float32((WINDOW_LENGTH - abs(row_index + 1 - center_instant)) / WINDOW_LENGTH**2)
            row_pair = detrended_phasors[row_index * COLUMN_COUNT :]
            for i in range(COLUMN_COUNT):
                mean_phasor[i] += weight * row_pair[i] + next_weight * row_pair[i + COLUMN_COUNT]
        output_row = squared_resultants[output_index, first_bin:]
        for i in range(_TILE_BINS):
            real_part = mean_phasor[i]
            imaginary_part = mean_phasor[i + _TILE_BINS]
            output_row[i] = real_part * real_part + imaginary_part * imaginary_part
