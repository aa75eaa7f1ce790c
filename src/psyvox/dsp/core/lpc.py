"""Linear prediction by the autocorrelation method."""

import numpy as np

from psyvox.utils.jit import inline, kernel
from psyvox.utils.typing import FloatArray

_LPC_ORDER = 12
_SEGMENT_SAMPLES = 400
_SEGMENT_HOP_SAMPLES = 80
_HANN_WINDOW = np.hanning(_SEGMENT_SAMPLES + 2)[1:-1]
_MIN_SEGMENT_ENERGY = 1e-30
# Keeps the recursion stable on a band-limited signal.
_WHITE_NOISE_CORRECTION = 1 + 1e-9


@inline
def solve_levinson_durbin(autocorrelation: FloatArray, coefficients: FloatArray) -> None:
    """Solve the normal equations of linear prediction by the Levinson-Durbin recursion.

    Parameters
    ----------
    autocorrelation : ndarray of shape (order + 1,)
        Autocorrelation at lags 0, 1, 2, ...
    coefficients : ndarray of shape (order + 1,)
        Output: the inverse filter ``[1, a1, a2, ...]``.
    """
    coefficients[0] = 1.0
    prediction_error = autocorrelation[0] * _WHITE_NOISE_CORRECTION
    for order in range(1, len(coefficients)):
        reflection = 0.0
        for i in range(order):
            reflection -= coefficients[i] * autocorrelation[order - i]
        reflection /= prediction_error
        coefficients[order] = 0.0
        for i in range(order // 2 + 1):
            lower_coefficient = coefficients[i]
            upper_coefficient = coefficients[order - i]
            coefficients[i] = lower_coefficient + reflection * upper_coefficient
            coefficients[order - i] = upper_coefficient + reflection * lower_coefficient
        prediction_error *= 1 - reflection * reflection


@kernel
def compute_lpc_residual(samples: FloatArray) -> FloatArray:
    """Compute the order-12 linear prediction residual.

    Hann-windowed segments of 25 ms, 5 ms apart, are inverse filtered, rescaled to the energy of the segment and
    overlap-added. Those durations are for a signal at 16 kHz.

    Parameters
    ----------
    samples : ndarray of shape (n_samples,)
        Signal.

    Returns
    -------
    ndarray of shape (n_samples,), float32
        The residual.
    """
    residual_samples = np.zeros(len(samples), np.float32)
    padded_segment = np.zeros(_LPC_ORDER + _SEGMENT_SAMPLES)
    segment = padded_segment[_LPC_ORDER:]
    autocorrelation = np.zeros(_LPC_ORDER + 1)
    coefficients = np.zeros(_LPC_ORDER + 1)
    filtered_segment = np.zeros(_SEGMENT_SAMPLES)
    for start in range(0, len(samples) - _SEGMENT_SAMPLES + 1, _SEGMENT_HOP_SAMPLES):
        input_view = samples[start:]
        for i in range(_SEGMENT_SAMPLES):
            segment[i] = input_view[i] * _HANN_WINDOW[i]
        for lag in range(_LPC_ORDER + 1):
            delayed_segment = padded_segment[_LPC_ORDER - lag :]
            dot_product = 0.0
            for i in range(_SEGMENT_SAMPLES):
                dot_product += segment[i] * delayed_segment[i]
            autocorrelation[lag] = dot_product
        if autocorrelation[0] < _MIN_SEGMENT_ENERGY:
            continue
        solve_levinson_durbin(autocorrelation, coefficients)
        residual_energy = 0.0
        for i in range(_SEGMENT_SAMPLES):
            filtered_sample = 0.0
            for tap in range(_LPC_ORDER + 1):
                filtered_sample += coefficients[_LPC_ORDER - tap] * padded_segment[i + tap]
            filtered_segment[i] = filtered_sample
            residual_energy += filtered_sample * filtered_sample
        gain = np.sqrt(autocorrelation[0] / residual_energy)
        output_view = residual_samples[start:]
        for i in range(_SEGMENT_SAMPLES):
            output_view[i] += gain * filtered_segment[i]
    return residual_samples
