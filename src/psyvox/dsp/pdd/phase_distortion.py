"""Phase distortion: the phase difference of adjacent harmonics after removing the vocal tract's minimum phase."""

import numpy as np

from psyvox.dsp.pdd.fast_trig import compute_angle, wrap_phase
from psyvox.dsp.pdd.harmonic_model import MAX_HARMONIC_COUNT, HarmonicFit
from psyvox.utils.jit import kernel
from psyvox.utils.typing import FloatArray, IntArray

_ZERO_OFFSET_COLUMN = MAX_HARMONIC_COUNT + 1
_MAX_QUEFRENCY = 512
_MAGNITUDE_FLOOR = 1e-20
# The inner loop is padded to a multiple of this length, because a scalar remainder loop would cost more.
_VECTOR_LENGTH = 32


def _build_minimum_phase_responses() -> FloatArray:
    """Return the minimum phase, in turns, that one neper at a harmonic adds at the other harmonics.

    Row ``K`` is for K harmonics, and column ``_ZERO_OFFSET_COLUMN + d`` is the response ``d`` harmonics higher.
    K harmonics divide the band into K + 1 equal intervals. The envelope is a sum of one triangle per harmonic, and the
    cepstrum of a triangle is a squared sinc.
    """
    harmonic_offsets = np.arange(3 * _ZERO_OFFSET_COLUMN) - _ZERO_OFFSET_COLUMN
    responses = np.zeros((MAX_HARMONIC_COUNT + 1, len(harmonic_offsets)), np.float32)
    quefrencies = np.arange(1, _MAX_QUEFRENCY + 1)
    for harmonic_count in range(1, MAX_HARMONIC_COUNT + 1):
        fft_size = 2 * (harmonic_count + 1)
        cepstrum = 2 / fft_size * np.sinc(quefrencies / fft_size) ** 2
        aliased_cepstrum = np.bincount(quefrencies % fft_size, cepstrum)
        phase_rad = np.fft.fft(aliased_cepstrum, fft_size).imag
        responses[harmonic_count] = phase_rad[harmonic_offsets % fft_size] / (2 * np.pi)
    return responses


_MINIMUM_PHASE_RESPONSES = _build_minimum_phase_responses()


def compute_phase_distortion(harmonic_fit: HarmonicFit) -> FloatArray:
    """Compute the phase distortion (PD) at each instant, unwrapped along frequency.

    Parameters
    ----------
    harmonic_fit : HarmonicFit
        The complex amplitudes of the harmonics.

    Returns
    -------
    ndarray of shape (n_instants, max(harmonic_counts) + 2), float32
        PD in turns. Column ``k`` is at ``k`` times f0. PD is measured from the second harmonic to the last, and is
        constant outside that range.
    """
    amplitudes = np.ascontiguousarray(harmonic_fit.amplitudes)
    log_magnitudes = np.log(np.abs(amplitudes) + np.float32(_MAGNITUDE_FLOOR))
    return _compute_unwrapped_distortion(
        amplitudes.view(np.float32), log_magnitudes, harmonic_fit.harmonic_counts, _MINIMUM_PHASE_RESPONSES
    )


@kernel
def _compute_unwrapped_distortion(
    interleaved_amplitudes: FloatArray, log_magnitudes: FloatArray, harmonic_counts: IntArray, responses: FloatArray
) -> FloatArray:
    """Return PD in turns. The rows of ``interleaved_amplitudes`` alternate real and imaginary parts."""
    column_count = log_magnitudes.shape[1]
    distortion = np.zeros((len(harmonic_counts), column_count + 2), np.float32)
    source_phases = np.zeros(column_count + _VECTOR_LENGTH, np.float32)
    for instant in range(len(harmonic_counts)):
        harmonic_count = harmonic_counts[instant]
        if harmonic_count < 2:
            continue
        for i in range(harmonic_count):
            real_part = interleaved_amplitudes[instant, 2 * i]
            imaginary_part = interleaved_amplitudes[instant, 2 * i + 1]
            source_phases[i] = compute_angle(real_part, imaginary_part)

        # Subtract the minimum phase. The envelope is extended as a constant to 0 Hz and to the band edge, and mirrored
        # about both. A constant has zero phase, so levels are taken relative to the first harmonic: this cancels both
        # the extension to 0 Hz and the gain.
        for j in range(2, harmonic_count + 2):
            relative_level = log_magnitudes[instant, min(j, harmonic_count) - 1] - log_magnitudes[instant, 0]
            relative_level *= np.float32(0.5 if j > harmonic_count else 1)  # the band edge is its own mirror image
            direct_response = responses[harmonic_count, _ZERO_OFFSET_COLUMN + 1 - j :]
            mirrored_response = responses[harmonic_count, _ZERO_OFFSET_COLUMN + 1 + j :]
            padded_count = (harmonic_count + (_VECTOR_LENGTH - 1)) // _VECTOR_LENGTH * _VECTOR_LENGTH
            for i in range(padded_count):
                source_phases[i] -= relative_level * (direct_response[i] + mirrored_response[i])

        output_row = distortion[instant]
        second_harmonic_distortion = wrap_phase(source_phases[1] - source_phases[0] - source_phases[0])
        output_row[0] = output_row[1] = output_row[2] = second_harmonic_distortion
        # Store the wrapped PD relative to the second harmonic's, then unwrap it in place.
        for i in range(3, harmonic_count + 1):
            output_row[i] = wrap_phase(source_phases[i - 1] - source_phases[i - 2] - source_phases[0] - output_row[0])
        previous_phase = np.float32(0)
        for i in range(3, harmonic_count + 1):
            current_phase = output_row[i]
            output_row[i] = output_row[i - 1] + wrap_phase(current_phase - previous_phase)
            previous_phase = current_phase
        for i in range(harmonic_count + 1, column_count + 2):
            output_row[i] = output_row[harmonic_count]
    return distortion
