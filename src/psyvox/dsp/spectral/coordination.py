"""Articulatory coordination: eigenvalues of channel-delay correlation matrices (Williamson et al. 2013).

The eigenvalues of a sample correlation matrix spread out as the number of frames falls. To be independent of the
recording's duration, they are computed on segments of a fixed length and averaged. See docs/methods/spectral.md.
"""

import numpy as np

from psyvox.utils.jit import kernel
from psyvox.utils.typing import FloatArray

DELAY_SPACINGS_FRAMES = (1, 3, 7, 15)
DELAY_COUNT = 15
SEGMENT_FRAME_COUNT = 200

_MIN_EIGENVALUE = 1e-6


def compute_eigenspectra(channels: FloatArray) -> FloatArray:
    """Compute the eigenspectrum of the channel-delay correlation matrix for each of `DELAY_SPACINGS_FRAMES`.

    Parameters
    ----------
    channels : ndarray, shape (frames, channels)
        Feature tracks of at least `SEGMENT_FRAME_COUNT` frames.

    Returns
    -------
    ndarray, shape (spacings, channels * DELAYS)
        The log10 eigenvalues in descending order, averaged over segments.
    """
    segment_count = round(len(channels) / SEGMENT_FRAME_COUNT)
    segment_starts = np.linspace(0, len(channels) - SEGMENT_FRAME_COUNT, segment_count).round().astype(int)
    log_eigenvalue_sum = np.zeros((len(DELAY_SPACINGS_FRAMES), channels.shape[1] * DELAY_COUNT))
    for start in segment_starts:
        segment = channels[start : start + SEGMENT_FRAME_COUNT].T.astype(np.float64, order="C")
        segment -= segment.mean(axis=1, keepdims=True)
        segment /= np.linalg.norm(segment, axis=1, keepdims=True) + 1e-30
        eigenvalues = np.linalg.eigvalsh(_compute_correlation_matrices(segment))
        log_eigenvalue_sum += np.log10(eigenvalues.clip(_MIN_EIGENVALUE))[:, ::-1]
    return log_eigenvalue_sum / segment_count


@kernel
def _compute_correlation_matrices(segment: FloatArray) -> FloatArray:
    """Compute the lower triangle of the matrix for each spacing. Delayed channels are zero-padded, not truncated."""
    channel_count, frame_count = segment.shape
    matrices = np.zeros((len(DELAY_SPACINGS_FRAMES), channel_count * DELAY_COUNT, channel_count * DELAY_COUNT))
    for spacing_index, spacing in enumerate(DELAY_SPACINGS_FRAMES):
        for delay in range(DELAY_COUNT):
            for i in range(channel_count):
                for j in range(channel_count):
                    channel = segment[i]
                    shifted_channel = segment[j, min(delay * spacing, frame_count) :]
                    correlation = 0.0
                    for k in range(len(shifted_channel)):
                        correlation += channel[k] * shifted_channel[k]
                    for block_index in range(DELAY_COUNT - delay):
                        row = (block_index + delay) * channel_count + i
                        column = block_index * channel_count + j
                        matrices[spacing_index, row, column] = correlation
    return matrices
