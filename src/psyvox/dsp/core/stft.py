"""Short-time power spectra.

The VTLN paper used 30 ms frames at 10 kHz. The spectrum of a 16 kHz frame up to 5 kHz is equivalent, with an ideal
anti-aliasing filter.
"""

from collections.abc import Callable

import numpy as np
import scipy

from psyvox.dsp.core.frames import HOP_SAMPLES, SAMPLE_RATE_HZ
from psyvox.utils.jit import kernel
from psyvox.utils.typing import FloatArray, IntArray

VTLN_MAX_FREQUENCY_HZ = 5000
"""The Nyquist frequency of the VTLN paper's recordings."""
WINDOW_SAMPLES = 480
STFT_FREQUENCIES_HZ = np.fft.rfftfreq(512, 1 / SAMPLE_RATE_HZ)
"""The bin frequencies for the default window."""

_BLOCK_FRAMES = 256
_HANN_WINDOW = np.hanning(WINDOW_SAMPLES + 2)[1:-1].astype(np.float32)
_POWER_FLOOR = 1e-20


def reduce_spectra(
    samples: FloatArray,
    frame_indices: IntArray,
    reduce_block: Callable[[FloatArray], FloatArray],
    window: FloatArray = _HANN_WINDOW,
) -> FloatArray:
    """Compute power spectra one block of frames at a time, and concatenate a reduction of each block.

    Parameters
    ----------
    samples : ndarray of shape (n_samples,)
        Signal at 16 kHz.
    frame_indices : ndarray of shape (n_frames,), int
        The frames to analyse.
    reduce_block : callable
        Maps power spectra of shape (n_block_frames, n_bins) to an array with one row per frame. Without frames, it is
        called once with an empty block.
    window : ndarray of shape (window_length,)
        Analysis window, which is zero-padded to a power of two. The default is a 30 ms Hann window.

    Returns
    -------
    ndarray of shape (n_frames, ...)
        The concatenated results of ``reduce_block``.
    """
    fft_size = 1 << (len(window) - 1).bit_length()
    reduced_blocks = []
    for block_start in range(0, max(len(frame_indices), 1), _BLOCK_FRAMES):
        block_indices = frame_indices[block_start : block_start + _BLOCK_FRAMES].copy()
        spectra = scipy.fft.rfft(_extract_windowed_frames(samples, block_indices, window, fft_size))
        reduced_blocks.append(reduce_block(_compute_power_spectra(spectra.view(np.float32))))
    return np.concatenate(reduced_blocks)


@kernel
def _extract_windowed_frames(
    samples: FloatArray, frame_indices: IntArray, window: FloatArray, fft_size: int
) -> FloatArray:
    """Return the windowed frames, zero-padded to ``fft_size`` and beyond the ends of the signal."""
    windowed_frames = np.zeros((len(frame_indices), fft_size), np.float32)
    for i in range(len(frame_indices)):
        start = frame_indices[i] * HOP_SAMPLES - len(window) // 2
        left_padding = max(-start, 0)
        segment = samples[start + left_padding : start + len(window)]
        weights = window[left_padding:]
        output_row = windowed_frames[i, left_padding:]
        for j in range(len(segment)):
            output_row[j] = segment[j] * weights[j]
    return windowed_frames


@kernel
def _compute_power_spectra(interleaved_spectra: FloatArray) -> FloatArray:
    """Return the squared magnitudes of spectra whose rows alternate real and imaginary parts."""
    power_spectra = np.empty((len(interleaved_spectra), interleaved_spectra.shape[1] // 2), np.float32)
    for i in range(len(interleaved_spectra)):
        spectrum = interleaved_spectra[i]
        output_row = power_spectra[i]
        for j in range(len(output_row)):
            real_part = spectrum[2 * j]
            imaginary_part = spectrum[2 * j + 1]
            output_row[j] = real_part * real_part + imaginary_part * imaginary_part + np.float32(_POWER_FLOOR)
    return power_spectra
