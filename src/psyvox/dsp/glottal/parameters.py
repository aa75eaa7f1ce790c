"""Time and frequency domain parameters of the glottal pulse nearest each voiced frame. See docs/methods/glottal.md."""

import numpy as np

from psyvox.dsp.glottal.closures import GlottalClosures
from psyvox.dsp.glottal.decimation import BLOCK_PADDING, DECIMATED_HOP, DECIMATED_RATE_HZ, decimate_voiced_blocks
from psyvox.dsp.glottal.inverse_filter import SEGMENT_LENGTH, estimate_flow_derivatives
from psyvox.utils.jit import inline, kernel
from psyvox.utils.typing import FloatArray, IntArray

GLOTTAL_PARAMETER_NAMES = (
    "naq",
    "qoq",
    "h1_h2_db",
    "hrf_db",
    "slope_db_per_octave",
    "psp",
    "mdq",
    "peak_slope_db_per_octave",
)

_SEGMENT_CENTER = SEGMENT_LENGTH // 2
_RETURN_PHASE_PERIODS = 0.15  # a cycle ends this long after its closure, so that it holds the whole return phase
_MAX_HARMONIC_HZ = 3400
_PSP_BIN_COUNT = 32
_PSP_BINS_PER_HARMONIC = 16
_PSP_MAX_RELATIVE_ERROR = 0.01
_PSP_REFERENCE_LENGTH = 64
_MDQ_RADIUS_PERIODS = 0.2
_SCALE_COUNT = 5
_BASE_WAVELET_RADIUS = 3
_MAX_WAVELET_RADIUS = _BASE_WAVELET_RADIUS << (_SCALE_COUNT - 1)


def _build_wavelets() -> FloatArray:
    """Build Gaussian-windowed cosines an octave apart from 4 kHz to 250 Hz, each with unit gain at its frequency."""
    scales = 2.0 ** np.arange(_SCALE_COUNT)[:, None]
    times = np.arange(-_MAX_WAVELET_RADIUS, _MAX_WAVELET_RADIUS + 1) / scales
    carriers = np.cos(np.pi * times)
    wavelets = carriers * np.exp(-(times**2) / 2) * (abs(times) <= _BASE_WAVELET_RADIUS)
    gains = (wavelets * carriers).sum(axis=1, keepdims=True)
    return (wavelets / gains).astype(np.float32)


_WAVELETS = _build_wavelets()


def compute_glottal_parameters(samples: FloatArray, f0_hz: FloatArray, closures: GlottalClosures) -> FloatArray:
    """Compute the glottal source parameters of each voiced frame.

    Parameters
    ----------
    samples : ndarray, shape (samples,)
        The signal at 16 kHz.
    f0_hz : ndarray, shape (frames,)
        The pitch track; NaN where unvoiced.
    closures : Closures
        The glottal closure instants of ``samples``.

    Returns
    -------
    ndarray of float32, shape (frames, 8)
        The parameters in the order of `GLOTTAL_PARAMETER_NAMES`. NaN where a frame is unvoiced or has no closure
        within a period.
    """
    parameters = np.full((len(f0_hz), len(GLOTTAL_PARAMETER_NAMES)), np.nan, np.float32)
    closure_positions = closures.times_s * DECIMATED_RATE_HZ
    is_voiced = np.isfinite(f0_hz)
    for block, block_samples in decimate_voiced_blocks(samples, is_voiced):
        block_offset = block.start * DECIMATED_HOP - BLOCK_PADDING
        start, stop = np.searchsorted(closure_positions, [block_offset, block_offset + len(block_samples)])
        block_positions = closure_positions[start:stop] - block_offset
        if not len(block_positions):
            continue
        frame_indices = block.start + np.flatnonzero(is_voiced[block])
        frame_centers = frame_indices * DECIMATED_HOP - block_offset
        periods = DECIMATED_RATE_HZ / f0_hz[frame_indices]
        midpoints = (block_positions[:-1] + block_positions[1:]) / 2
        closure_indices = np.searchsorted(midpoints, frame_centers)
        has_closure = np.abs(block_positions[closure_indices] - frame_centers) < periods
        frame_indices = frame_indices[has_closure]
        closure_indices = closure_indices[has_closure]
        periods = periods[has_closure]
        block_samples *= closures.polarity
        pulse_arguments = (block_samples, block_positions, closure_indices, periods)
        parameters[frame_indices] = _parameterize_pulses(estimate_flow_derivatives(*pulse_arguments), *pulse_arguments)
    return parameters


@kernel
def _parameterize_pulses(
    derivatives: FloatArray,
    samples: FloatArray,
    closure_positions: FloatArray,
    closure_indices: IntArray,
    periods: FloatArray,
) -> FloatArray:
    """Compute the parameters of each row of ``derivatives``, the `estimate_flow_derivatives` of the other arguments."""
    parameters = np.empty((len(derivatives), len(GLOTTAL_PARAMETER_NAMES)), np.float32)
    signal_buffer = np.ones(SEGMENT_LENGTH)
    workspace = np.empty((4, SEGMENT_LENGTH // 4))
    subband_buffer = np.empty(SEGMENT_LENGTH, np.float32)
    second_derivative = np.zeros(SEGMENT_LENGTH, np.float32)
    constant_flow_curvature = _fit_spectral_parabola(signal_buffer[:_PSP_REFERENCE_LENGTH], workspace)
    for i in range(len(derivatives)):
        derivative = derivatives[i]
        period = periods[i]
        closure_position = closure_positions[closure_indices[i]]
        output_row = parameters[i]
        flow = signal_buffer[: int(period + 0.5)]
        cycle_start = _SEGMENT_CENTER + int(_RETURN_PHASE_PERIODS * period) + 1 - len(flow)
        output_row[0], output_row[1] = _compute_naq_and_qoq(derivative[cycle_start:], flow)
        output_row[5] = _fit_spectral_parabola(flow, workspace) / constant_flow_curvature
        output_row[2], output_row[3], output_row[4] = _compute_harmonic_parameters(
            derivative, period, signal_buffer, workspace
        )
        for j in range(1, SEGMENT_LENGTH):
            second_derivative[j] = derivative[j] - derivative[j - 1]
        output_row[6], output_row[7] = _compute_wavelet_parameters(
            second_derivative, samples, closure_position, period, subband_buffer
        )
    return parameters


@inline
def _compute_naq_and_qoq(derivative: FloatArray, flow: FloatArray) -> tuple[float, float]:
    """Return the NAQ and QOQ of one cycle, and write its flow, with a minimum of 0, to ``flow``."""
    mean_derivative = min_derivative = integral = min_flow = max_flow = 0.0
    for i in range(len(flow)):
        mean_derivative += derivative[i] / len(flow)
    for i in range(len(flow)):
        integral += derivative[i] - mean_derivative
        flow[i] = integral
        min_derivative = min(min_derivative, derivative[i] - mean_derivative)
        min_flow = min(min_flow, integral)
        max_flow = max(max_flow, integral)
    threshold = (min_flow + max_flow) / 2
    previous_flow = 0.0
    open_duration = 0.0
    for i in range(len(flow)):
        open_fraction = (max(previous_flow, flow[i]) - threshold) / (abs(flow[i] - previous_flow) + 1e-30)
        open_duration += min(max(open_fraction, 0.0), 1.0)
        previous_flow = flow[i]
        flow[i] -= min_flow
    return (max_flow - min_flow) / (1e-30 - min_derivative * len(flow)), open_duration / len(flow)


@inline
def _compute_goertzel_levels(
    signal: FloatArray, cycles_per_sample: float, first_multiple: int, bin_count: int, workspace: FloatArray
) -> FloatArray:
    """Compute the spectrum in dB at ``bin_count`` multiples of a frequency, from ``first_multiple`` (0 or 1)."""
    coefficients = workspace[0]
    states = workspace[1]
    previous_states = workspace[2]
    levels_db = workspace[3]
    base_coefficient = 2 * np.cos(2 * np.pi * cycles_per_sample)
    previous_coefficient, coefficient = (base_coefficient, 2.0) if first_multiple == 0 else (2.0, base_coefficient)
    for k in range(bin_count):
        coefficients[k] = coefficient
        states[k] = 0
        previous_states[k] = 0
        previous_coefficient, coefficient = coefficient, base_coefficient * coefficient - previous_coefficient
    for sample in signal:
        for k in range(bin_count):
            states[k], previous_states[k] = sample + coefficients[k] * states[k] - previous_states[k], states[k]
    for k in range(bin_count):
        power = states[k] ** 2 + previous_states[k] ** 2 - coefficients[k] * states[k] * previous_states[k]
        levels_db[k] = 10 / np.log(10) * np.log(np.float32(max(power, 1e-30)))
    return levels_db[:bin_count]


@inline
def _fit_spectral_parabola(flow: FloatArray, workspace: FloatArray) -> float:
    """Return the curvature of the parabola fitted to the spectrum of ``flow`` in dB.

    The fit starts at 0 Hz and extends until its error exceeds `_PSP_MAX_RELATIVE_ERROR`.
    """
    levels_db = _compute_goertzel_levels(flow, 1 / (_PSP_BINS_PER_HARMONIC * len(flow)), 0, _PSP_BIN_COUNT, workspace)
    sum_x = sum_xx = sum_y = sum_xy = sum_yy = curvature = 0.0
    for k in range(1, _PSP_BIN_COUNT):
        level_db = levels_db[k] - levels_db[0]
        sum_x = sum_x + k**2
        sum_xx = sum_xx + k**4
        sum_y = sum_y + level_db
        sum_xy = sum_xy + k**2 * level_db
        sum_yy = sum_yy + level_db**2
        covariance = sum_xy - sum_x * sum_y / (k + 1)
        slope = covariance / (sum_xx - sum_x * sum_x / (k + 1))
        if k > 2 and sum_yy - sum_y * sum_y / (k + 1) - slope * covariance > _PSP_MAX_RELATIVE_ERROR * sum_yy:
            break
        curvature = slope
    return curvature


@inline
def _compute_harmonic_parameters(
    derivative: FloatArray, period: float, signal_buffer: FloatArray, workspace: FloatArray
) -> tuple[float, float, float]:
    """Return the flow's H1-H2 and HRF in dB, and its spectral slope in dB per octave.

    A Hann window of two periods has no leakage between harmonics.
    """
    radius = int(period)
    harmonic_count = int(_MAX_HARMONIC_HZ * period / DECIMATED_RATE_HZ)
    recurrence_coefficient = 2 * np.cos(np.pi / period)
    previous_cosine = recurrence_coefficient / 2
    cosine = 1.0
    for i in range(radius + 1):
        right_sample = (1 + cosine) * derivative[_SEGMENT_CENTER + i]
        left_sample = (1 + cosine) * derivative[_SEGMENT_CENTER - i]
        signal_buffer[radius + i] = right_sample
        signal_buffer[radius - i] = left_sample
        previous_cosine, cosine = cosine, recurrence_coefficient * cosine - previous_cosine
    levels_db = _compute_goertzel_levels(signal_buffer[: 2 * radius + 1], 1 / period, 1, harmonic_count, workspace)
    richness_factor = sum_x = sum_xx = sum_y = sum_xy = 0.0
    for k in range(1, harmonic_count):
        octaves = np.log(np.float32(k + 1)) / np.log(2)
        level_db = levels_db[k] - levels_db[0] - 20 * np.log10(2) * octaves  # integration to the flow: -6 dB an octave
        richness_factor += np.exp(np.float32(level_db * np.log(10) / 20))
        sum_x = sum_x + octaves
        sum_xx = sum_xx + octaves**2
        sum_y = sum_y + level_db
        sum_xy = sum_xy + octaves * level_db
    slope = (sum_xy - sum_x * sum_y / harmonic_count) / (sum_xx - sum_x * sum_x / harmonic_count)
    h1_h2_db = levels_db[0] - levels_db[1] + 20 * np.log10(2)
    hrf_db = 20 * np.log10(richness_factor + 1e-30)
    return h1_h2_db, hrf_db, slope


@inline
def _compute_wavelet_parameters(
    second_derivative: FloatArray,
    samples: FloatArray,
    closure_position: float,
    period: float,
    subband_buffer: FloatArray,
) -> tuple[float, float]:
    """Return the MDQ, from the flow's ``second_derivative``, and the peak slope, from the speech ``samples``."""
    closure_sample = int(closure_position + 0.5)
    radius = int(_MDQ_RADIUS_PERIODS * period)
    dispersion = slope = 0.0
    for scale in range(_SCALE_COUNT):
        subband = _apply_wavelet(second_derivative, _SEGMENT_CENTER - radius, scale, subband_buffer[: 2 * radius + 1])
        peak_index = 0
        for i in range(len(subband)):
            peak_index = i if subband[i] > subband[peak_index] else peak_index
        dispersion += abs(closure_sample - radius + peak_index - closure_position) / (_SCALE_COUNT * period)
        max_amplitude = np.float32(1e-20)
        cycle_start = closure_sample - int(period) // 2
        for sample in _apply_wavelet(samples, cycle_start, scale, subband_buffer[: int(period) + 1]):
            max_amplitude = max(max_amplitude, abs(sample))
        centered_octave = (_SCALE_COUNT - 1) / 2 - scale
        cross_product = centered_octave * 20 * np.log10(np.float64(max_amplitude))
        slope += cross_product / (_SCALE_COUNT * (_SCALE_COUNT**2 - 1) / 12)
    return dispersion, slope


@inline
def _apply_wavelet(signal: FloatArray, start: int, scale: int, subband: FloatArray) -> FloatArray:
    """Fill and return ``subband`` with ``signal`` from ``start``, filtered by the wavelet at index ``scale``."""
    for i in range(len(subband)):
        subband[i] = 0
    radius = _BASE_WAVELET_RADIUS << scale
    for offset in range(-radius, radius + 1):
        shifted_signal = signal[start + offset :]
        coefficient = _WAVELETS[scale, _MAX_WAVELET_RADIUS + offset]
        for i in range(len(subband)):
            subband[i] += coefficient * shifted_signal[i]
    return subband
