"""Formant tracking that needs no sex or age: the best of five LPC analyses per frame. See docs/methods/formants.md."""

from functools import lru_cache

import numpy as np

from psyvox.dsp.core.frames import MIN_BANDWIDTH_HZ
from psyvox.dsp.core.quantiles import compute_running_median
from psyvox.dsp.core.stft import STFT_FREQUENCIES_HZ, reduce_spectra
from psyvox.dsp.spectral.polynomial_roots import find_lpc_poles
from psyvox.utils.jit import inline, kernel
from psyvox.utils.typing import FloatArray, IntArray

FORMANT_COUNT = 4

# The mean formant spacing that each analysis assumes: from a tall man's vocal tract to a child's.
_FORMANT_SPACINGS_HZ = (850, 930, 1020, 1120, 1230)
_MAX_LPC_ORDER = 12
_PREEMPHASIS_HZ = 50
_MIN_FORMANT_HZ = 120
_CEILING_MARGIN_HZ = 50
_MAX_BANDWIDTH_HZ = 1000

_SCORED_FORMANT_COUNT = 3
_TRANSITION_WEIGHT = 5
_MAX_TRANSITION_DISTANCE = 0.2
_BANDWIDTH_COST_PER_HZ = 0.002
_MEDOID_DISTANCE_WEIGHT = 1.5
_MAX_MEDOID_DISTANCE = 0.3
_MISSING_FORMANT_COST = 4
_COST_RADIUS_FRAMES = 4

_F3_MEDIAN_WINDOW_FRAMES = 301
_F3_RELATIVE_TOLERANCE = 0.15
_F3_DEVIATION_WEIGHT = 15
_MAX_F3_DEVIATION = 0.3
_MAX_AVERAGING_DISTANCE = 0.08


def track_formants(samples: FloatArray, frame_indices: IntArray, *, measured_bandwidth_hz: float) -> FloatArray:
    """Estimate the frequencies and bandwidths of F1-F4.

    Parameters
    ----------
    samples : ndarray, shape (samples,)
        The signal at 16 kHz.
    frame_indices : ndarray of int, shape (frames,)
        The frames to analyse, in ascending order.
    measured_bandwidth_hz : float
        The usable bandwidth.

    Returns
    -------
    ndarray of float32, shape (2, frames, 4)
        Frequencies, then bandwidths, in Hz; NaN where a formant is not found.
    """
    if measured_bandwidth_hz < MIN_BANDWIDTH_HZ:
        return np.full((2, len(frame_indices), FORMANT_COUNT), np.nan, np.float32)
    analyses = _build_analyses(measured_bandwidth_hz)

    def find_candidates(power: FloatArray) -> FloatArray:
        candidates = np.zeros((len(power), len(analyses), 2, FORMANT_COUNT), np.float32)
        power = power.astype(np.float64)
        for analysis_index, (ceiling_hz, autocorrelation_matrix) in enumerate(analyses):
            autocorrelations = power[:, : len(autocorrelation_matrix)] @ autocorrelation_matrix
            real_parts, imaginary_parts = find_lpc_poles(autocorrelations)
            frequencies_hz = np.arctan2(imaginary_parts, real_parts) * np.float32(ceiling_hz / np.pi)
            squared_radii = real_parts**2 + imaginary_parts**2
            bandwidths_hz = np.log(squared_radii + np.float32(1e-20)) * np.float32(-ceiling_hz / np.pi)
            max_frequency_hz = ceiling_hz - _CEILING_MARGIN_HZ
            _select_lowest_poles(frequencies_hz, bandwidths_hz, max_frequency_hz, candidates, analysis_index)
        return candidates

    candidates = reduce_spectra(samples, frame_indices, find_candidates)
    costs = _compute_costs(candidates, frame_indices)
    if len(frame_indices):
        # F3 varies little between vowels, so a candidate far from the speaker's median is probably misnumbered.
        initial_f3_hz = _select_formants(candidates, costs, frame_indices)[0, :, 2]
        median_f3_hz = compute_running_median(initial_f3_hz, _F3_MEDIAN_WINDOW_FRAMES)[:, None]
        f3_deviations = np.abs(candidates[:, :, 0, 2] - median_f3_hz) / (median_f3_hz + 1)
        costs += _F3_DEVIATION_WEIGHT * (f3_deviations - _F3_RELATIVE_TOLERANCE).clip(0, _MAX_F3_DEVIATION)
    formants = _select_formants(candidates, costs, frame_indices)
    formants[formants == 0] = np.nan
    return formants


@lru_cache(maxsize=64)
def _build_analyses(measured_hz: float) -> list[tuple[float, FloatArray]]:
    """Return each analysis's ceiling in Hz and its autocorrelation matrix.

    The matrix maps a power spectrum to the pre-emphasised autocorrelation at a sample rate of twice the ceiling.
    """
    analyses = []
    for spacing_hz in _FORMANT_SPACINGS_HZ:
        lpc_order = min(_MAX_LPC_ORDER, int(2 * measured_hz / spacing_hz))
        ceiling_hz = lpc_order * spacing_hz / 2
        angles = np.pi * STFT_FREQUENCIES_HZ[ceiling_hz >= STFT_FREQUENCIES_HZ] / ceiling_hz
        weights = np.abs(1 - np.exp(-np.pi * _PREEMPHASIS_HZ / ceiling_hz - 1j * angles)) ** 2
        weights[[0, -1]] /= 2
        cosine_basis = np.cos(np.outer(angles, np.arange(lpc_order + 1)))
        analyses.append((ceiling_hz, weights[:, None] * cosine_basis))
    return analyses


@kernel
def _select_lowest_poles(
    frequencies_hz: FloatArray,
    bandwidths_hz: FloatArray,
    max_frequency_hz: float,
    candidates: FloatArray,
    analysis_index: int,
) -> None:
    """Write each frame's four lowest poles within the limits to ``candidates[:, analysis_index]``."""
    for i in range(len(frequencies_hz)):
        previous_hz = np.float32(_MIN_FORMANT_HZ)
        for formant_index in range(FORMANT_COUNT):
            formant_hz = np.float32(max_frequency_hz)
            bandwidth_hz = np.float32(0)
            for j in range(frequencies_hz.shape[1]):
                if previous_hz < frequencies_hz[i, j] < formant_hz and 0 < bandwidths_hz[i, j] < _MAX_BANDWIDTH_HZ:
                    formant_hz = frequencies_hz[i, j]
                    bandwidth_hz = bandwidths_hz[i, j]
            if not bandwidth_hz:
                break
            candidates[i, analysis_index, 0, formant_index] = formant_hz
            candidates[i, analysis_index, 1, formant_index] = bandwidth_hz
            previous_hz = formant_hz


@kernel
def _compute_costs(candidates: FloatArray, frame_indices: IntArray) -> FloatArray:
    """Compute ``(frames, analyses)`` costs for bandwidth, for change from the previous frame and for disagreement.

    ``candidates`` has the shape ``(frames, analyses, 2, 4)``: frequencies and bandwidths in Hz, with 0 where missing.
    """
    frame_count = candidates.shape[0]
    analysis_count = candidates.shape[1]
    costs = np.zeros((frame_count, analysis_count), np.float32)
    for i in range(frame_count):
        previous_index = i - 1 if i and frame_indices[i - 1] == frame_indices[i] - 1 else i
        for formant_index in range(_SCORED_FORMANT_COUNT):
            medoid_hz = _find_medoid(candidates, i, formant_index)
            for j in range(analysis_count):
                formant_hz = candidates[i, j, 0, formant_index]
                cost = float(_MISSING_FORMANT_COST)
                if formant_hz:
                    cost = _BANDWIDTH_COST_PER_HZ * candidates[i, j, 1, formant_index]
                    previous_hz = candidates[previous_index, j, 0, formant_index]
                    transition_distance = _compute_relative_distance(formant_hz, previous_hz)
                    cost += _TRANSITION_WEIGHT * min(transition_distance, _MAX_TRANSITION_DISTANCE)
                    medoid_distance = _compute_relative_distance(formant_hz, medoid_hz)
                    cost += _MEDOID_DISTANCE_WEIGHT * min(medoid_distance, _MAX_MEDOID_DISTANCE)
                costs[i, j] += cost
    return costs


@kernel
def _select_formants(candidates: FloatArray, costs: FloatArray, frame_indices: IntArray) -> FloatArray:
    """Return the ``(2, frames, 4)`` formants of the analysis with the lowest total cost around each frame."""
    frame_count, analysis_count = costs.shape
    formants = np.zeros((2, frame_count, FORMANT_COUNT), np.float32)
    for i in range(frame_count):
        best_analysis = 0
        min_cost = 1e30
        for j in range(analysis_count):
            cost = 0.0
            for k in range(max(i - _COST_RADIUS_FRAMES, 0), min(i + _COST_RADIUS_FRAMES + 1, frame_count)):
                cost += costs[k, j] if frame_indices[k] - frame_indices[i] == k - i else 0
            if cost < min_cost:
                best_analysis = j
                min_cost = cost
        # Each analysis has a different small bias, so those that agree with the best one are averaged.
        for formant_index in range(FORMANT_COUNT):
            inlier_count = 0
            frequency_sum_hz = 0.0
            bandwidth_hz = candidates[i, best_analysis, 1, formant_index]
            for j in range(analysis_count):
                formant_hz = candidates[i, j, 0, formant_index]
                distance = _compute_relative_distance(formant_hz, candidates[i, best_analysis, 0, formant_index])
                if distance < _MAX_AVERAGING_DISTANCE:
                    inlier_count += 1
                    frequency_sum_hz += formant_hz
            formants[0, i, formant_index] = frequency_sum_hz / inlier_count
            formants[1, i, formant_index] = bandwidth_hz
    return formants


@inline
def _compute_relative_distance(first_hz: float, second_hz: float) -> float:
    return 2 * abs(first_hz - second_hz) / (first_hz + second_hz + 1e-9)


@inline
def _find_medoid(candidates: FloatArray, frame_index: int, formant_index: int) -> float:
    """Return the non-missing frequency with the smallest total distance to those of the other analyses."""
    medoid_hz = 0.0
    min_distance = 1e30
    for i in range(candidates.shape[1]):
        formant_hz = candidates[frame_index, i, 0, formant_index]
        distance = 0.0
        for j in range(candidates.shape[1]):
            distance += _compute_relative_distance(formant_hz, candidates[frame_index, j, 0, formant_index])
        if formant_hz and distance < min_distance - 1e-4:
            medoid_hz = formant_hz
            min_distance = distance
    return medoid_hz
