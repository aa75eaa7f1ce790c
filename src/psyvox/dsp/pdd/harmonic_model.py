"""The adaptive harmonic model (Degottex and Stylianou 2013) in closed form. See docs/methods/harmonics.md.

After resampling at equal steps of the running phase, the harmonics are exactly periodic. Their weighted least-squares
fit over three periods then needs no linear system: the periods are folded into one, followed by one FFT.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
import scipy
from numpy.typing import NDArray

from psyvox.dsp.core.frames import SAMPLE_RATE_HZ, extract_padded_segment
from psyvox.dsp.core.sinc_interpolation import SINC_TABLE, SINC_TAP_COUNT, interpolate_samples
from psyvox.dsp.pdd.f0_contour import F0Contour
from psyvox.utils.jit import kernel
from psyvox.utils.typing import FloatArray, IntArray

INSTANTS_PER_PERIOD = 4
WINDOW_PERIODS = 3
HALF_WINDOW_INSTANTS = INSTANTS_PER_PERIOD * WINDOW_PERIODS // 2
MIN_F0_HZ = 50
MAX_HARMONIC_COUNT = SAMPLE_RATE_HZ // 2 // MIN_F0_HZ


@dataclass(frozen=True)
class HarmonicFit:
    """The harmonic model at consecutive analysis instants.

    Attributes
    ----------
    amplitudes : ndarray of shape (n_instants, at least max(harmonic_counts)), complex64
        Column ``k - 1`` is harmonic ``k``. Phases refer to the start of the window, 1.5 periods before the instant.
    harmonic_counts : ndarray of shape (n_instants,), int
        Number of harmonics that stay within the bandwidth throughout the window.
    f0_hz : ndarray of shape (n_instants,)
        Fundamental frequency at each instant.
    """

    amplitudes: NDArray[np.complex64]
    harmonic_counts: IntArray
    f0_hz: FloatArray


def fit_harmonics(
    samples: FloatArray, contour: F0Contour, start_instant: int, stop_instant: int, *, bandwidth_hz: float
) -> HarmonicFit:
    """Fit the complex harmonic amplitudes at a range of analysis instants (Degottex and Stylianou 2013).

    Parameters
    ----------
    samples : ndarray of shape (n_samples,)
        Signal at 16 kHz.
    contour : F0Contour
        The f0 contour of the signal.
    start_instant, stop_instant : int
        Half-open range of instants. Instant ``i`` is the time at which the running phase reaches ``i / 4`` cycles.
    bandwidth_hz : float
        Harmonics are fitted up to half an f0 below this frequency.

    Returns
    -------
    HarmonicFit
        One row per instant.
    """
    instant_count = stop_instant - start_instant
    instants = np.arange(start_instant - HALF_WINDOW_INSTANTS, stop_instant + HALF_WINDOW_INSTANTS)
    f0_hz = contour.interpolate_f0(contour.compute_times(instants / INSTANTS_PER_PERIOD))
    shifted_f0_hz = [f0_hz[offset : offset + instant_count] for offset in range(2 * HALF_WINDOW_INSTANTS + 1)]
    window_max_f0_hz = np.max(shifted_f0_hz, axis=0)
    harmonic_counts = np.floor(bandwidth_hz / window_max_f0_hz - 0.5).astype(np.int64)

    # A period needs at least as many points as the longest period has samples, or the highest harmonics would alias.
    # The longest period of the whole contour is used, so that the fit does not depend on the block boundaries.
    max_period_samples = SAMPLE_RATE_HZ / contour.f0_hz.min()
    points_per_instant = scipy.fft.next_fast_len(int(max_period_samples / INSTANTS_PER_PERIOD) + 1, real=True)
    points_per_period = points_per_instant * INSTANTS_PER_PERIOD
    start_point = instants[0] * points_per_instant
    stop_point = instants[-1] * points_per_instant
    times = contour.compute_times(np.arange(start_point, stop_point) / points_per_period)
    start_sample = int(times[0]) - SINC_TAP_COUNT
    stop_sample = int(times[-1]) + SINC_TAP_COUNT
    warped_samples = interpolate_samples(
        extract_padded_segment(samples, start_sample, stop_sample), times - start_sample, SINC_TABLE
    )
    folded_periods = _fold_periods(warped_samples, _build_folding_weights(points_per_period), instant_count)
    spectra = scipy.fft.rfft(folded_periods, overwrite_x=True)
    return HarmonicFit(
        amplitudes=spectra[:, 1 : harmonic_counts.max() + 1],
        harmonic_counts=harmonic_counts,
        f0_hz=f0_hz[HALF_WINDOW_INSTANTS:-HALF_WINDOW_INSTANTS],
    )


@cache
def _build_folding_weights(points_per_period: int) -> FloatArray:
    """Return the squared Blackman window, shape ``(3, points_per_period)``, over its folded sum and the FFT size."""
    window = np.blackman(WINDOW_PERIODS * points_per_period + 1)[:-1]
    weights = window.reshape(WINDOW_PERIODS, points_per_period) ** 2
    return (weights / weights.sum(axis=0) / points_per_period).astype(np.float32)


@kernel
def _fold_periods(warped_samples: FloatArray, weights: FloatArray, instant_count: int) -> FloatArray:
    """Return the weighted sum of the three periods at each instant, shape ``(instant_count, points_per_period)``."""
    points_per_period = weights.shape[1]
    folded_periods = np.zeros((instant_count, points_per_period), np.float32)
    for instant in range(instant_count):
        for period_index in range(WINDOW_PERIODS):
            period_start = instant * points_per_period // INSTANTS_PER_PERIOD + period_index * points_per_period
            period_samples = warped_samples[period_start:]
            for i in range(points_per_period):
                folded_periods[instant, i] += weights[period_index, i] * period_samples[i]
    return folded_periods
