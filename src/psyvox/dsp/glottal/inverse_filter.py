"""Glottal inverse filtering by quasi closed phase analysis (Airaksinen et al. 2014). See docs/methods/glottal.md.

The vocal tract filter is fitted by weighted linear prediction that emphasises the closed phase, so that neither the
excitation at closure nor the harmonics of a high f0 bias its formants.
"""

import numpy as np

from psyvox.utils.jit import inline, kernel
from psyvox.utils.typing import FloatArray, IntArray

SEGMENT_LENGTH = 400
"""The number of samples in a flow derivative: over two periods of the lowest f0, centred on the closure."""

_MIN_OUTPUT_RADIUS = 64
_OUTPUT_RADIUS_PERIODS = 1.2
_LPC_ORDER = 10
_MIN_WINDOW_RADIUS = 120
_NEIGHBOR_CLOSURE_COUNT = 14
_CLOSED_PHASE_FRACTION = 0.5
_RAMP_LENGTH = 3
_MIN_WEIGHT = 0.05
_REGULARIZATION = 1e-5


@kernel
def estimate_flow_derivatives(
    samples: FloatArray, closure_positions: FloatArray, closure_indices: IntArray, periods: FloatArray
) -> FloatArray:
    """Estimate the glottal flow derivative around selected closures.

    Parameters
    ----------
    samples : ndarray, shape (samples,)
        The signal at 8 kHz, with padding around the selected closures.
    closure_positions : ndarray, shape (closures,)
        The position of every closure in ``samples``, in ascending order.
    closure_indices : ndarray of int, shape (segments,)
        The indices of the selected closures in ``closure_positions``.
    periods : ndarray, shape (segments,)
        The period at each selected closure, in samples.

    Returns
    -------
    ndarray of float32, shape (segments, SEGMENT_LENGTH)
        About 1.2 periods, and at least 64 samples, on each side of the closure; zero beyond. Each row has an arbitrary
        scale.
    """
    derivatives = np.zeros((len(closure_indices), SEGMENT_LENGTH), np.float32)
    preemphasized_samples = np.zeros(SEGMENT_LENGTH + _LPC_ORDER)
    weights = np.zeros(SEGMENT_LENGTH)
    weighted_samples = np.zeros(SEGMENT_LENGTH)
    covariance = np.zeros((_LPC_ORDER + 1, _LPC_ORDER + 1))
    coefficients = np.zeros(_LPC_ORDER + 1)
    for segment_index in range(len(closure_indices)):
        closure_index = closure_indices[segment_index]
        center = int(closure_positions[closure_index] + 0.5)
        period = periods[segment_index]
        window_radius = max(_MIN_WINDOW_RADIUS, int(period) + 1)
        window_length = 2 * window_radius
        window_samples = samples[center - window_radius - _LPC_ORDER - 1 :]
        for k in range(window_length + _LPC_ORDER):
            preemphasized_samples[k] = window_samples[k + 1] - window_samples[k]
        for k in range(window_length):
            weights[k] = _MIN_WEIGHT
        neighbor_start = max(closure_index - _NEIGHBOR_CLOSURE_COUNT, 0)
        neighbor_stop = min(closure_index + _NEIGHBOR_CLOSURE_COUNT, len(closure_positions))
        for neighbor_index in range(neighbor_start, neighbor_stop):
            phase_start = closure_positions[neighbor_index] - (center - window_radius) + 1
            phase_end = phase_start + _CLOSED_PHASE_FRACTION * period
            for k in range(max(int(phase_start), 0), min(int(phase_end) + 1, window_length)):
                weights[k] = max(min(k - phase_start, phase_end - k, _RAMP_LENGTH) / _RAMP_LENGTH, _MIN_WEIGHT)
        for i in range(_LPC_ORDER + 1):
            row_samples = preemphasized_samples[_LPC_ORDER - i :]
            for k in range(window_length):
                weighted_samples[k] = weights[k] * row_samples[k]
            for j in range(i + 1):
                column_samples = preemphasized_samples[_LPC_ORDER - j :]
                dot_product = 0.0
                for k in range(window_length):
                    dot_product += weighted_samples[k] * column_samples[k]
                covariance[i, j] = dot_product
        _solve_normal_equations(covariance, coefficients)
        output_radius = min(max(int(_OUTPUT_RADIUS_PERIODS * period) + 3, _MIN_OUTPUT_RADIUS), SEGMENT_LENGTH // 2)
        derivative = derivatives[segment_index, SEGMENT_LENGTH // 2 - output_radius :]
        for lag in range(_LPC_ORDER + 1):
            delayed_samples = samples[center - output_radius - lag :]
            coefficient = np.float32(coefficients[lag])
            for k in range(2 * output_radius):
                derivative[k] += coefficient * delayed_samples[k]
    return derivatives


@inline
def _solve_normal_equations(covariance: FloatArray, coefficients: FloatArray) -> None:
    """Write the least-squares inverse filter to ``coefficients``.

    The lower triangle of ``covariance`` is overwritten with its Cholesky factor.
    """
    for i in range(1, _LPC_ORDER + 1):
        covariance[i, i] += _REGULARIZATION * covariance[0, 0] + 1e-30
        for j in range(1, i + 1):
            remainder = covariance[i, j]
            for k in range(1, j):
                remainder -= covariance[i, k] * covariance[j, k]
            covariance[i, j] = np.sqrt(max(remainder, 1e-30)) if i == j else remainder / covariance[j, j]
        remainder = -covariance[i, 0]
        for k in range(1, i):
            remainder -= covariance[i, k] * coefficients[k]
        coefficients[i] = remainder / covariance[i, i]
    coefficients[0] = 1
    for i in range(_LPC_ORDER, 0, -1):
        for k in range(i + 1, _LPC_ORDER + 1):
            coefficients[i] -= covariance[k, i] * coefficients[k]
        coefficients[i] /= covariance[i, i]
