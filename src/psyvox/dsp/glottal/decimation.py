"""Decimation of the voiced regions to 8 kHz for glottal analysis. Even a telephone passes most of that band."""

from collections.abc import Iterator

import numpy as np

from psyvox.dsp.core.frames import HOP_SAMPLES, SAMPLE_RATE_HZ, extract_padded_segment, iterate_live_blocks
from psyvox.utils.jit import kernel
from psyvox.utils.typing import BoolArray, FloatArray

DECIMATED_RATE_HZ = SAMPLE_RATE_HZ // 2
DECIMATED_HOP = HOP_SAMPLES // 2
BLOCK_PADDING = 6 * DECIMATED_HOP
"""The number of 8 kHz samples on each side of a block: three periods of the lowest f0."""

_MAX_BLOCK_FRAMES = 3000
_DILATION_FRAMES = 8
_FILTER_HALF_LENGTH = 24
_TAPS = np.sinc(np.arange(-_FILTER_HALF_LENGTH, _FILTER_HALF_LENGTH + 1) / 2)
_TAPS *= np.kaiser(len(_TAPS), 6)
_TAPS = (_TAPS / _TAPS.sum()).astype(np.float32)


def decimate_voiced_blocks(samples: FloatArray, is_voiced: BoolArray) -> Iterator[tuple[slice, FloatArray]]:
    """Decimate blocks of frames that together cover the voiced frames.

    Parameters
    ----------
    samples : ndarray, shape (samples,)
        The signal at 16 kHz.
    is_voiced : ndarray of bool, shape (frames,)
        The voiced frames.

    Yields
    ------
    block : slice
        The frames of the block.
    decimated_samples : ndarray of float32
        Its signal at 8 kHz, starting `BLOCK_PADDING` samples before its first frame.
    """
    padding = 2 * BLOCK_PADDING + _FILTER_HALF_LENGTH
    for block in iterate_live_blocks(is_voiced, _MAX_BLOCK_FRAMES, margin_frames=_DILATION_FRAMES):
        start = block.start * HOP_SAMPLES - padding
        stop = block.stop * HOP_SAMPLES + padding + 2
        yield block, _decimate_by_two(extract_padded_segment(samples, start, stop), _TAPS)


@kernel
def _decimate_by_two(samples: FloatArray, taps: FloatArray) -> FloatArray:
    """Apply a half-band filter in polyphase form: the even ``taps`` are zero, except for the centre one."""
    output_length = len(samples) // 2 - _FILTER_HALF_LENGTH - 1
    output_samples = np.empty(output_length, np.float32)
    odd_samples = np.empty(len(samples) // 2, np.float32)
    for i in range(len(odd_samples)):
        odd_samples[i] = samples[2 * i + 1]
    for i in range(output_length):
        output_samples[i] = taps[_FILTER_HALF_LENGTH] * samples[2 * i + _FILTER_HALF_LENGTH]
    for j in range(_FILTER_HALF_LENGTH):
        shifted_samples = odd_samples[j:]
        coefficient = taps[2 * j + 1]
        for i in range(output_length):
            output_samples[i] += coefficient * shifted_samples[i]
    return output_samples
