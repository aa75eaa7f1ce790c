"""A fixed ridge model for secondary analyses. It involves no model selection, so it needs no bias correction."""

from collections.abc import Iterable

import numpy as np

from psyvox.models.preprocessing import Standardizer
from psyvox.models.ridge import solve_ridge_regression
from psyvox.stats.outcome import compute_speaker_weights
from psyvox.utils.typing import BoolArray, FloatArray, IntArray


def compute_ridge_baseline_scores(
    x: FloatArray, targets: FloatArray, speakers: IntArray, test_masks: Iterable[BoolArray]
) -> FloatArray:
    """Compute held-out scores of linear ridge regression with a cost of 1.

    Parameters
    ----------
    x : ndarray, shape (n_rows, n_features)
        Raw features; NaN where missing.
    targets : ndarray, shape (n_rows, n_targets)
        Regression targets.
    speakers : ndarray of int, shape (n_rows,)
        Speaker index of each row.
    test_masks : iterable of ndarray of bool, shape (n_rows,)
        Test rows of each split. Its model is trained on the speakers who have no test row.

    Returns
    -------
    ndarray, shape (n_rows, n_targets)
        Scores; 0 for a row that is in no split, or whose split has no training speaker.
    """
    scores = np.zeros(targets.shape)
    for test_mask in test_masks:
        train_mask = ~np.isin(speakers, speakers[test_mask])
        if not train_mask.any():
            continue
        weights = compute_speaker_weights(speakers[train_mask])
        standardized_x = Standardizer.fit(x[train_mask], weights)(x) / np.sqrt(x.shape[1])
        coefficients = solve_ridge_regression(standardized_x[train_mask], targets[train_mask], weights, np.ones(1))
        scores[test_mask] = standardized_x[test_mask] @ coefficients
    return scores
