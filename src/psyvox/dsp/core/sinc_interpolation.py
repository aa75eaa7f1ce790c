"""Band-limited interpolation with a polyphase windowed-sinc filter."""

import numpy as np

from psyvox.utils.jit import inline, kernel
from psyvox.utils.typing import FloatArray

SINC_TAP_COUNT = 32
_PHASE_COUNT = 64
_CENTER_TAP = SINC_TAP_COUNT // 2 - 1
_KAISER_BETA = 8


def _build_sinc_table() -> FloatArray:
    """Return Kaiser-windowed sinc taps, shape ``(64, 2, 32)``.

    For each of 64 fractional delays, row 0 holds the taps and row 1 their difference to the taps of the next delay.
    """
    fractional_delays = np.arange(_PHASE_COUNT + 1)[:, None] / _PHASE_COUNT
    offsets = np.arange(SINC_TAP_COUNT) - _CENTER_TAP - fractional_delays
    kaiser_window = np.i0(_KAISER_BETA * np.sqrt(1 - (2 * offsets / SINC_TAP_COUNT) ** 2))
    taps = np.sinc(offsets) * kaiser_window
    taps /= taps.sum(axis=1, keepdims=True)
    return np.stack([taps[:-1], np.diff(taps, axis=0)], axis=1).astype(np.float32)


SINC_TABLE = _build_sinc_table()


@inline
def _locate_taps(position: float) -> tuple[np.uint64, np.uint64, np.float32]:
    """Return the index of the first sample under the taps, their phase index, and the fraction towards the next phase.

    The indices are unsigned, so that numba omits its check for negative indices.
    """
    phase_position = (position - int(position)) * _PHASE_COUNT
    first_index = np.uint64(int(position) - _CENTER_TAP)
    phase_index = np.uint64(int(phase_position))
    fraction = np.float32(phase_position - int(phase_position))
    return first_index, phase_index, fraction


@kernel
def interpolate_samples(samples: FloatArray, positions: FloatArray, sinc_table: FloatArray) -> FloatArray:
    """Interpolate a signal at arbitrary positions.

    Parameters
    ----------
    samples : ndarray of shape (n_samples,)
        Signal.
    positions : ndarray of shape (n_positions,)
        Fractional sample indices, at least ``SINC_TAP_COUNT / 2`` from both ends.
    sinc_table : ndarray
        `SINC_TABLE`.

    Returns
    -------
    ndarray of shape (n_positions,), float32
        The signal at ``positions``.
    """
    output_samples = np.empty(len(positions), np.float32)
    for i in range(len(positions)):
        first_index, phase_index, fraction = _locate_taps(positions[i])
        weighted_sum = np.float32(0)
        # The bound is not SINC_TAP_COUNT, because a loop of constant length is unrolled instead of vectorised.
        for tap in range(sinc_table.shape[2]):
            weight = sinc_table[phase_index, 0, tap] + fraction * sinc_table[phase_index, 1, tap]
            weighted_sum += weight * samples[first_index + np.uint64(tap)]
        output_samples[i] = weighted_sum
    return output_samples


@inline
def interpolate_segment(
    samples: FloatArray, start_position: float, sinc_table: FloatArray, output_samples: FloatArray
) -> None:
    """Interpolate a signal at ``start_position + i`` for consecutive integers ``i``, which all use the same taps.

    Parameters
    ----------
    samples : ndarray of shape (n_samples,)
        Signal.
    start_position : float
        Fractional sample index of the first output. The segment must be ``SINC_TAP_COUNT / 2`` from both ends.
    sinc_table : ndarray
        `SINC_TABLE`.
    output_samples : ndarray of shape (segment_length,)
        Output: the interpolated segment.
    """
    first_index, phase_index, fraction = _locate_taps(start_position)
    for i in range(len(output_samples)):
        output_samples[i] = 0
    for tap in range(SINC_TAP_COUNT):
        shifted_samples = samples[first_index + np.uint64(tap) :]
        weight = sinc_table[phase_index, 0, tap] + fraction * sinc_table[phase_index, 1, tap]
        for i in range(len(output_samples)):
            output_samples[i] += weight * shifted_samples[i]
