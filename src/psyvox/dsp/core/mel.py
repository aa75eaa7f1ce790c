"""The mel scale, ln(1 + f / 700), and mel-cepstra."""

from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from psyvox.dsp.core.frames import BIN_WIDTH_HZ
from psyvox.utils.jit import kernel
from psyvox.utils.typing import FloatArray, IntArray

_BREAK_FREQUENCY_HZ = 700
_MEL_POINT_COUNT = 256
# Keeps the upper interpolation bin at or below the last measured bin.
_BIN_EPSILON = 1e-6


def convert_hz_to_mel(frequency_hz: ArrayLike) -> FloatArray:
    """Convert Hz to mel, omitting the usual scale factor, on which no caller depends.

    Parameters
    ----------
    frequency_hz : array_like
        Frequencies in Hz.

    Returns
    -------
    ndarray
        ``ln(1 + frequency_hz / 700)``.
    """
    return np.log1p(np.asarray(frequency_hz) / _BREAK_FREQUENCY_HZ)


def convert_mel_to_hz(frequency_mel: FloatArray) -> FloatArray:
    """Convert mel to Hz.

    Parameters
    ----------
    frequency_mel : ndarray
        Frequencies on the scale ``ln(1 + f / 700)``.

    Returns
    -------
    ndarray
        Frequencies in Hz.
    """
    return _BREAK_FREQUENCY_HZ * np.expm1(frequency_mel)


def build_dct_matrix(term_count: int, input_length: int) -> FloatArray:
    """Build the matrix of the first DCT-II basis vectors, divided by the input length so that term 0 is the mean.

    Parameters
    ----------
    term_count : int
        Number of DCT terms.
    input_length : int
        Length of the vectors to transform.

    Returns
    -------
    ndarray of shape (input_length, term_count)
        One basis vector per column.
    """
    midpoints = np.arange(input_length) + 0.5
    return np.cos(np.pi * np.outer(midpoints, np.arange(term_count)) / input_length) / input_length


def compute_mel_cepstra(
    spectra: FloatArray, *, coefficient_count: int, floor: float, max_frequency_hz: float, measured_bandwidth_hz: float
) -> FloatArray:
    """Compute the DCT of the logarithm of spectra that are resampled uniformly in mel.

    Parameters
    ----------
    spectra : ndarray of shape (n_frames, 513)
        Values over 0-8 kHz.
    coefficient_count : int
        Number of cepstral coefficients, starting at coefficient 0.
    floor : float
        Lower bound that is applied before the logarithm.
    max_frequency_hz : float
        Upper end of the mel axis, which starts at 0 Hz.
    measured_bandwidth_hz : float
        The value at this frequency replaces the values above it.

    Returns
    -------
    ndarray of shape (n_frames, coefficient_count), float32
        The cepstral coefficients.
    """
    lower_bins, fractions, dct_matrix = _build_mel_tables(coefficient_count, max_frequency_hz, measured_bandwidth_hz)
    mel_spectra = _resample_spectra(spectra, lower_bins, fractions, floor)
    return np.log(mel_spectra, out=mel_spectra) @ dct_matrix


@kernel
def _resample_spectra(spectra: FloatArray, lower_bins: IntArray, fractions: FloatArray, floor: float) -> FloatArray:
    """Interpolate each spectrum linearly at ``lower_bins + fractions``, and clip it from below at ``floor``."""
    mel_spectra = np.empty((len(spectra), _MEL_POINT_COUNT), np.float32)
    for frame_index, spectrum in enumerate(spectra):
        for i in range(_MEL_POINT_COUNT):
            lower_value = spectrum[lower_bins[i]]
            upper_value = spectrum[lower_bins[i] + np.uint64(1)]
            interpolated_value = lower_value + fractions[i] * (upper_value - lower_value)
            mel_spectra[frame_index, i] = max(interpolated_value, np.float32(floor))
    return mel_spectra


@lru_cache(maxsize=64)
def _build_mel_tables(
    coefficient_count: int, max_frequency_hz: float, measured_bandwidth_hz: float
) -> tuple[IntArray, FloatArray, FloatArray]:
    """Return the lower bin and the interpolation fraction of each mel point, and the DCT matrix."""
    frequencies_mel = (np.arange(_MEL_POINT_COUNT) + 0.5) / _MEL_POINT_COUNT * convert_hz_to_mel(max_frequency_hz)
    max_bin_position = int(measured_bandwidth_hz / BIN_WIDTH_HZ) - _BIN_EPSILON
    bin_positions = np.minimum(convert_mel_to_hz(frequencies_mel) / BIN_WIDTH_HZ, max_bin_position)
    lower_bins, fractions = np.divmod(bin_positions, 1)
    dct_matrix = build_dct_matrix(coefficient_count, _MEL_POINT_COUNT)
    return lower_bins.astype(np.uint64), fractions.astype(np.float32), dct_matrix.astype(np.float32)
