"""The poles of many linear predictors at once, by Aberth's method: tens of times as fast as an eigenvalue solver."""

import numpy as np

from psyvox.dsp.core.lpc import solve_levinson_durbin
from psyvox.utils.jit import kernel
from psyvox.utils.typing import FloatArray

_MAX_LANE_COUNT = 32
_MAX_ITERATIONS = 40
_SQUARED_STEP_TOLERANCE = np.float32(1e-5)  # convergence is cubic, so the remaining error is far smaller
_INITIAL_RADIUS = 0.9
_INITIAL_ANGLE_OFFSET = 0.3  # avoids conjugate pairs, which could never separate into two real roots
_EPSILON = np.float32(1e-20)


@kernel
def find_lpc_poles(autocorrelations: FloatArray) -> FloatArray:
    """Find the poles of the linear predictor of each row. The rows are processed as SIMD lanes.

    Parameters
    ----------
    autocorrelations : ndarray, shape (rows, order + 1)
        The autocorrelation at lags 0 to ``order``.

    Returns
    -------
    ndarray of float32, shape (2, rows, order)
        The real parts, then the imaginary parts.
    """
    row_count = len(autocorrelations)
    order = autocorrelations.shape[1] - 1
    lane_count = min(_MAX_LANE_COUNT, row_count)
    poles = np.empty((2, row_count, order), np.float32)
    predictor = np.empty(order + 1)
    coefficients = np.zeros((order + 1, lane_count), np.float32)
    roots_real = np.zeros((order, lane_count), np.float32)
    roots_imag = np.zeros((order, lane_count), np.float32)
    workspace = np.zeros((8, lane_count), np.float32)
    polynomial_real, polynomial_imag = workspace[0], workspace[1]
    derivative_real, derivative_imag = workspace[2], workspace[3]
    repulsion_real, repulsion_imag = workspace[4], workspace[5]
    squared_steps = workspace[6]
    is_active = workspace[7]
    for start in range(0, row_count, _MAX_LANE_COUNT):
        for lane in range(lane_count):
            solve_levinson_durbin(autocorrelations[min(start + lane, row_count - 1)], predictor)
            for i in range(order + 1):
                coefficients[i, lane] = predictor[i]
            is_active[lane] = 1
        for i in range(order):
            angle = 2 * np.pi * (i + _INITIAL_ANGLE_OFFSET) / order
            for lane in range(lane_count):
                roots_real[i, lane] = _INITIAL_RADIUS * np.cos(angle)
                roots_imag[i, lane] = _INITIAL_RADIUS * np.sin(angle)
        for _ in range(_MAX_ITERATIONS):
            for i in range(order):
                root_real, root_imag = roots_real[i], roots_imag[i]
                for lane in range(lane_count):
                    polynomial_real[lane] = 1
                    polynomial_imag[lane] = 0
                    derivative_real[lane] = derivative_imag[lane] = 0
                    repulsion_real[lane] = repulsion_imag[lane] = 0
                for j in range(order):
                    for lane in range(lane_count):  # Horner's rule at the root x + iy
                        value_real, value_imag = polynomial_real[lane], polynomial_imag[lane]
                        slope_real, slope_imag = derivative_real[lane], derivative_imag[lane]
                        x, y = root_real[lane], root_imag[lane]
                        derivative_real[lane] = slope_real * x - slope_imag * y + value_real
                        derivative_imag[lane] = slope_real * y + slope_imag * x + value_imag
                        polynomial_real[lane] = value_real * x - value_imag * y + coefficients[j + 1, lane]
                        polynomial_imag[lane] = value_real * y + value_imag * x
                    for lane in range(lane_count):  # the sum of 1 / (root i - root j)
                        offset_real = root_real[lane] - roots_real[j, lane]
                        offset_imag = root_imag[lane] - roots_imag[j, lane]
                        scale = np.float32(1) / (offset_real * offset_real + offset_imag * offset_imag + _EPSILON)
                        repulsion_real[lane] += offset_real * scale
                        repulsion_imag[lane] -= offset_imag * scale
                for lane in range(lane_count):  # step = polynomial / (derivative - polynomial * repulsion)
                    value_real, value_imag = polynomial_real[lane], polynomial_imag[lane]
                    divisor_real = (
                        derivative_real[lane] - value_real * repulsion_real[lane] + value_imag * repulsion_imag[lane]
                    )
                    divisor_imag = (
                        derivative_imag[lane] - value_real * repulsion_imag[lane] - value_imag * repulsion_real[lane]
                    )
                    scale = is_active[lane] / (divisor_real * divisor_real + divisor_imag * divisor_imag + _EPSILON)
                    step_real = (value_real * divisor_real + value_imag * divisor_imag) * scale
                    step_imag = (value_imag * divisor_real - value_real * divisor_imag) * scale
                    root_real[lane] -= step_real
                    root_imag[lane] -= step_imag
                    squared_steps[lane] += step_real * step_real + step_imag * step_imag
            active_count = np.float32(0)
            for lane in range(lane_count):  # each lane stops when it converges, so no row depends on the other rows
                is_active[lane] = np.float32(squared_steps[lane] > _SQUARED_STEP_TOLERANCE)
                squared_steps[lane] = 0
                active_count += is_active[lane]
            if not active_count:
                break
        for lane in range(min(lane_count, row_count - start)):
            for i in range(order):
                poles[0, start + lane, i] = roots_real[i, lane]
                poles[1, start + lane, i] = roots_imag[i, lane]
    return poles
