"""The PDD paper's two reductions of a frame's 513 bins: band means and mel-cepstra."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from psyvox.dsp.core.frames import BIN_FREQUENCIES_HZ, NYQUIST_HZ
from psyvox.dsp.core.mel import compute_mel_cepstra
from psyvox.utils.typing import FloatArray, IntArray

PDD_BANDS_HZ = {"all": (0, NYQUIST_HZ), "low": (0, 750), "mid": (750, 2500), "high": (2500, NYQUIST_HZ)}
PDD_COEFFICIENT_COUNT = 12
_PDD_FLOOR_RAD = 0.001


@dataclass(frozen=True)
class CompressedPdd:
    """Band means and mel-cepstra of the frames that have a PDD, in time order.

    Attributes
    ----------
    frame_indices : ndarray of shape (n_pdd_frames,), int
        The indices of those frames.
    band_means : dict of str to ndarray of shape (n_pdd_frames,)
        Mean PDD in radians over the measured bins of each band. A band without measured bins is omitted.
    cepstra : ndarray of shape (n_pdd_frames, 12)
        Mel-cepstral coefficients 0-11.
    """

    frame_indices: IntArray
    band_means: dict[str, FloatArray]
    cepstra: FloatArray


def compress_pdd(
    blocks: Iterable[tuple[IntArray, FloatArray]], *, max_frequency_hz: float, measured_bandwidth_hz: float
) -> CompressedPdd:
    """Reduce PDD one block at a time, so that the full-resolution track of a long recording is never in memory.

    Parameters
    ----------
    blocks : iterable of (ndarray, ndarray)
        Frame indices of shape (n_block_frames,), and their PDD in radians of shape (n_block_frames, 513).
    max_frequency_hz : float
        Upper end of the mel axis.
    measured_bandwidth_hz : float
        Highest frequency at which the PDD is defined.

    Returns
    -------
    CompressedPdd
        The reductions of all blocks, concatenated.
    """
    frequencies_hz = BIN_FREQUENCIES_HZ[measured_bandwidth_hz >= BIN_FREQUENCIES_HZ]
    band_masks = {}
    for band_name, (lower_edge_hz, upper_edge_hz) in PDD_BANDS_HZ.items():
        if lower_edge_hz <= frequencies_hz[-1]:
            is_below_upper_edge = (frequencies_hz < upper_edge_hz) | (upper_edge_hz == NYQUIST_HZ)
            band_masks[band_name] = (frequencies_hz >= lower_edge_hz) & is_below_upper_edge
    averaging_matrix = np.stack([mask / mask.sum() for mask in band_masks.values()], axis=1).astype(np.float32)

    # The empty first blocks set the shape and dtype of the result, also when there are no frames.
    mean_blocks: list[FloatArray] = [np.empty((0, len(band_masks)))]
    cepstrum_blocks: list[FloatArray] = [np.empty((0, PDD_COEFFICIENT_COUNT))]
    index_blocks: list[IntArray] = [np.empty(0, int)]
    for frame_indices, pdd in blocks:
        index_blocks.append(frame_indices)
        mean_blocks.append(pdd[:, : len(frequencies_hz)] @ averaging_matrix)
        block_cepstra = compute_mel_cepstra(
            pdd,
            coefficient_count=PDD_COEFFICIENT_COUNT,
            floor=_PDD_FLOOR_RAD,
            max_frequency_hz=max_frequency_hz,
            measured_bandwidth_hz=measured_bandwidth_hz,
        )
        cepstrum_blocks.append(block_cepstra)
    band_means = dict(zip(band_masks, np.concatenate(mean_blocks).T, strict=True))
    return CompressedPdd(np.concatenate(index_blocks), band_means, np.concatenate(cepstrum_blocks))
