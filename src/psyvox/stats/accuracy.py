"""Balanced accuracy, with equal weight for both classes and for every speaker."""

import numpy as np

from psyvox.stats.auc import compute_auc
from psyvox.stats.estimate import compute_wilson_interval
from psyvox.utils.typing import BoolArray, IntArray


def compute_balanced_accuracy(decisions: BoolArray, y: BoolArray, speakers: IntArray) -> float:
    """Compute the mean of sensitivity and specificity.

    Parameters
    ----------
    decisions, y : ndarray of bool, shape (n_rows,)
        Predicted and true classes; True is a case.
    speakers : ndarray of int, shape (n_rows,)
        Speaker index of each row.

    Returns
    -------
    float
        Balanced accuracy, which equals the accuracy if the classes are of equal size.
    """
    return compute_auc(decisions.astype(np.float64), y, speakers)


def compute_accuracy_interval(
    accuracy: float, y: BoolArray, speakers: IntArray, *, comparison_count: int = 1
) -> tuple[float, float]:
    """Compute the 95% Wilson interval of a balanced accuracy.

    The effective sample size is the number of speakers in two equal classes that would give the same variance.

    Parameters
    ----------
    accuracy : float
        Balanced accuracy, from 0 to 1.
    y, speakers : ndarray, shape (n_rows,)
        Class and speaker index of each row.
    comparison_count : int
        Number of comparisons in the Bonferroni correction.

    Returns
    -------
    tuple of float
        Lower and upper bound.
    """
    class_sizes = [len(np.unique(speakers[class_mask])) for class_mask in (y, ~y)]
    balanced_size = 4 / sum(1 / class_size for class_size in class_sizes)
    effective_size = min(balanced_size, len(np.unique(speakers)))
    return compute_wilson_interval(accuracy, effective_size, comparison_count=comparison_count)
