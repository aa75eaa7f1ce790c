"""Test-retest reliability of repeated recordings."""

import numpy as np

from psyvox.utils.typing import FloatArray, IntArray

_MIN_WITHIN_DF = 10


def compute_icc(values: FloatArray, speakers: IntArray) -> float:
    """Compute the one-way intraclass correlation, ICC(1) of Shrout and Fleiss (1979), for unequal recording counts.

    Parameters
    ----------
    values, speakers : ndarray, shape (n_rows,)
        Value and speaker of each recording. NaN values are excluded.

    Returns
    -------
    float
        Fraction of the variance that is between speakers; a negative estimate is clipped to 0. NaN with fewer than 10
        recordings in total beyond each speaker's first, with one speaker, or with constant values.
    """
    is_finite = np.isfinite(values)
    values = values[is_finite]
    _, speaker_indices, row_counts = np.unique(speakers[is_finite], return_inverse=True, return_counts=True)
    between_df = len(row_counts) - 1
    within_df = len(values) - len(row_counts)
    if between_df < 1 or within_df < _MIN_WITHIN_DF or np.ptp(values) == 0:
        return np.nan
    speaker_means = np.bincount(speaker_indices, values) / row_counts
    within_mean_square = np.sum((values - speaker_means[speaker_indices]) ** 2) / within_df
    between_mean_square = row_counts @ (speaker_means - values.mean()) ** 2 / between_df
    effective_row_count = (len(values) - row_counts @ row_counts / len(values)) / between_df
    denominator = between_mean_square + (effective_row_count - 1) * within_mean_square
    return max(float((between_mean_square - within_mean_square) / denominator), 0.0)
