"""Warp the frequency axis of mel filter outputs, for vocal tract length normalisation."""

import numpy as np
from numpy.polynomial.chebyshev import chebvander
from numpy.typing import ArrayLike

from psyvox.dsp.core.mel import build_dct_matrix, convert_hz_to_mel
from psyvox.dsp.spectral.filterbank import FILTER_COUNT, compute_center_frequencies
from psyvox.utils.typing import FloatArray

WARP_TYPES = ("linear", "nonlinear")
FACTOR_LIMITS = (0.6, 1.6)
"""The range of warp factors; wider than any voice needs. Below 0.59 the nonlinear warp is not monotonic."""
_BREAKPOINT_FRACTION = 0.9
_NONLINEAR_WARP_SCALE_HZ = 8000
_COSINE_SERIES_MATRIX = build_dct_matrix(FILTER_COUNT, FILTER_COUNT) * np.where(np.arange(FILTER_COUNT), 2, 1)


def warp_hz(frequencies_hz: FloatArray, factors: ArrayLike, warp: str, *, max_frequency_hz: float) -> FloatArray:
    """Evaluate the warping function g(f). Above a breakpoint it is linear, and maps ``max_frequency_hz`` to itself.

    Parameters
    ----------
    frequencies_hz : ndarray, shape (frequencies,)
        Frequencies on the reference's axis.
    factors : array_like
        Warp factors, of any shape.
    warp : {"linear", "nonlinear"}
        The warping function.
    max_frequency_hz : float
        The upper edge of the band.

    Returns
    -------
    ndarray, shape (*factors.shape, frequencies)
        Frequencies on the speaker's axis, in Hz.
    """
    factor_column = np.asarray(factors, np.float64)[..., None]

    def apply_warp(frequency_hz: FloatArray | float) -> FloatArray:
        if warp == "linear":
            return frequency_hz * factor_column
        return frequency_hz * factor_column ** (3 * frequency_hz / _NONLINEAR_WARP_SCALE_HZ)

    max_breakpoint_hz = _BREAKPOINT_FRACTION * max_frequency_hz
    breakpoint_hz = max_breakpoint_hz / np.maximum(apply_warp(max_breakpoint_hz) / max_breakpoint_hz, 1)
    tail_hz = max_frequency_hz - (max_frequency_hz - frequencies_hz) * (
        max_frequency_hz - apply_warp(breakpoint_hz)
    ) / (max_frequency_hz - breakpoint_hz)
    return np.where(frequencies_hz <= breakpoint_hz, apply_warp(frequencies_hz), tail_hz)


def build_filter_interpolation_matrices(frequencies_hz: FloatArray, *, max_frequency_hz: float) -> FloatArray:
    """Build matrices that interpolate the filter outputs at arbitrary frequencies.

    They use a cosine series. Linear interpolation would smooth a warped spectrum but not an unwarped one.

    Parameters
    ----------
    frequencies_hz : ndarray, shape (..., frequencies)
        Where to evaluate the spectrum.
    max_frequency_hz : float
        The upper edge of the filterbank.

    Returns
    -------
    ndarray, shape (..., 16, frequencies)
    """
    positions = (
        convert_hz_to_mel(frequencies_hz) / convert_hz_to_mel(max_frequency_hz) * (FILTER_COUNT + 1) - 0.5
    ) / FILTER_COUNT
    cosine_basis = chebvander(np.cos(np.pi * positions), FILTER_COUNT - 1)  # T_n(cos x) = cos(n x)
    return _COSINE_SERIES_MATRIX @ cosine_basis.mT


def build_warp_matrices(factors: ArrayLike, warp: str, *, max_frequency_hz: float) -> FloatArray:
    """Build matrices that map filter outputs to warped filter outputs.

    Parameters
    ----------
    factors : array_like
        Warp factors, of any shape.
    warp : {"linear", "nonlinear"}
        The warping function.
    max_frequency_hz : float
        The upper edge of the filterbank.

    Returns
    -------
    ndarray, shape (*factors.shape, 16, 16)
    """
    warped_centers_hz = warp_hz(
        compute_center_frequencies(max_frequency_hz), factors, warp, max_frequency_hz=max_frequency_hz
    )
    return build_filter_interpolation_matrices(warped_centers_hz, max_frequency_hz=max_frequency_hz)
