"""Adaptive iterative refinement of f0 (Degottex and Stylianou 2013). See docs/methods/harmonics.md."""

import numpy as np

from psyvox.dsp.pdd.f0_contour import F0Contour
from psyvox.dsp.pdd.harmonic_model import INSTANTS_PER_PERIOD, MIN_F0_HZ, fit_harmonics
from psyvox.utils.typing import FloatArray, IntArray

_INITIAL_HARMONIC_COUNT = 4
_MAX_ITERATION_COUNT = 24
_MAX_F0_HZ = 1000
_BLOCK_PERIODS = 256
_HALF_PERIOD_INSTANTS = INSTANTS_PER_PERIOD // 2
# An anchor has converged when its highest harmonic moves by less than this fraction of f0.
_CONVERGENCE_TOLERANCE = 0.1
_RELATIVE_ERROR_FLOOR = 1e-3


def refine_f0_contour(samples: FloatArray, contour: F0Contour, *, bandwidth_hz: float) -> F0Contour:
    """Correct f0 at one anchor per period until the harmonic phases stop drifting (Degottex and Stylianou 2013).

    Parameters
    ----------
    samples : ndarray of shape (n_samples,)
        Signal at 16 kHz.
    contour : F0Contour
        The initial estimate.
    bandwidth_hz : float
        Harmonics above this frequency are not used.

    Returns
    -------
    F0Contour
        The refined contour, with the anchors as its knots.
    """
    anchor_cycles = np.arange(max(contour.cycles[-1] - 0.5, 1))
    anchor_times = np.append(contour.compute_times(anchor_cycles), contour.times[-1])
    f0_hz = contour.interpolate_f0(anchor_times)
    harmonic_limits = np.full(len(anchor_times), _INITIAL_HARMONIC_COUNT)
    is_active = np.ones(len(anchor_times), bool)
    for _ in range(_MAX_ITERATION_COUNT):
        contour = F0Contour.from_knots(anchor_times, f0_hz)
        active_indices = np.flatnonzero(is_active)
        block_boundaries = np.flatnonzero(np.diff(active_indices // _BLOCK_PERIODS)) + 1
        for block in np.split(active_indices, block_boundaries):
            relative_errors, harmonic_counts = _estimate_relative_f0_errors(
                samples, contour, anchor_times[block], harmonic_limits[block], bandwidth_hz
            )
            f0_hz[block] = np.clip(f0_hz[block] * (1 + relative_errors), MIN_F0_HZ, _MAX_F0_HZ)
            error_magnitudes = abs(relative_errors)
            has_unused_harmonics = harmonic_limits[block] < harmonic_counts
            is_active[block] = has_unused_harmonics | (harmonic_counts * error_magnitudes >= _CONVERGENCE_TOLERANCE)
            # Harmonic k is within half an f0 of its predicted frequency while k times the error is below 0.5.
            max_harmonic_numbers = 0.5 / np.maximum(error_magnitudes, _RELATIVE_ERROR_FLOOR)
            harmonic_limits[block] = np.maximum(harmonic_limits[block], max_harmonic_numbers)
        if not is_active.any():
            break
    return F0Contour.from_knots(anchor_times, f0_hz)


def _estimate_relative_f0_errors(
    samples: FloatArray, contour: F0Contour, anchor_times: FloatArray, harmonic_limits: IntArray, bandwidth_hz: float
) -> tuple[FloatArray, IntArray]:
    """Return each anchor's relative f0 error, and its number of harmonics within ``bandwidth_hz``.

    The error is the median over the first ``harmonic_limits`` harmonics.
    """
    instants = np.rint(contour.compute_cycles(anchor_times) * INSTANTS_PER_PERIOD).astype(np.int64)
    start_instant = instants[0] - _HALF_PERIOD_INSTANTS
    stop_instant = instants[-1] + _HALF_PERIOD_INSTANTS + 1
    harmonic_fit = fit_harmonics(samples, contour, start_instant, stop_instant, bandwidth_hz=bandwidth_hz)
    instants -= start_instant
    # A harmonic at exactly its predicted frequency has the same phase at instants one period apart.
    amplitudes = harmonic_fit.amplitudes
    cross_spectra = amplitudes[instants + _HALF_PERIOD_INSTANTS] * amplitudes[instants - _HALF_PERIOD_INSTANTS].conj()
    harmonic_numbers = np.arange(1, cross_spectra.shape[1] + 1)
    harmonic_errors = np.angle(cross_spectra) / (2 * np.pi * harmonic_numbers)

    harmonic_counts = harmonic_fit.harmonic_counts[instants]
    included_counts = np.clip(harmonic_limits, 1, np.maximum(harmonic_counts, 1))
    is_included = harmonic_numbers <= included_counts[:, None]
    sorted_errors = np.sort(np.where(is_included, harmonic_errors, np.inf), axis=1)
    row_indices = np.arange(len(sorted_errors))
    lower_medians = sorted_errors[row_indices, (included_counts - 1) // 2]
    upper_medians = sorted_errors[row_indices, included_counts // 2]
    return (lower_medians + upper_medians) / 2, harmonic_counts
