"""Rules that select a candidate in a model search. See docs/methods/search.md."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from psyvox.utils.typing import BoolArray, FloatArray, IntArray


@dataclass(frozen=True)
class GroupMeanSelectionRule:
    """Select the feature group with the highest mean AUC, then its best candidate.

    A group's mean AUC has much lower variance than its maximum.

    Attributes
    ----------
    group_sizes : sequence of int
        Number of consecutive candidates in each group. Ties go to the lower index.
    auc_margins : sequence of float
        AUC by which each group must exceed the best group with a margin of 0, at an AUC of 0.5. The margin decreases
        with the standard error as the AUC approaches 1.
    """

    group_sizes: Sequence[int]
    auc_margins: Sequence[float]

    def __call__(self, aucs: FloatArray) -> IntArray:
        """Select a candidate.

        Parameters
        ----------
        aucs : ndarray, shape (n_candidates, ...)

        Returns
        -------
        ndarray of int, shape (...)
            Index of the selected candidate.
        """
        aucs_by_group = np.split(aucs, np.cumsum(self.group_sizes)[:-1])
        auc_margins = np.array(self.auc_margins)
        group_means = np.array([group_aucs.mean(axis=0) for group_aucs in aucs_by_group]).round(10)
        reference_auc = group_means[auc_margins == 0].max(axis=0).clip(0.5, 1)
        penalties = np.multiply.outer(auc_margins, 2 * np.sqrt(reference_auc * (1 - reference_auc)))
        selected_group = (group_means - penalties).argmax(axis=0)
        group_indices = np.repeat(range(len(aucs_by_group)), self.group_sizes)
        is_in_selected_group = np.equal.outer(group_indices, selected_group)
        return np.where(is_in_selected_group, aucs, -1).argmax(axis=0)


def select_highest_auc(aucs: FloatArray) -> IntArray:
    """Select the candidate with the highest AUC, as the published method does.

    Parameters
    ----------
    aucs : ndarray, shape (n_candidates, ...)

    Returns
    -------
    ndarray of int, shape (...)
        Index of the selected candidate. Ties go to the lower index.
    """
    return aucs.argmax(axis=0)


def compute_expected_null_auc_gain(group_count: int, y: BoolArray, speakers: IntArray) -> float:
    """Compute the expected maximum of AUC - 0.5 over ``group_count`` independent null classifiers.

    Parameters
    ----------
    group_count : int
        Number of classifiers.
    y, speakers : ndarray, shape (n_rows,)
        Class and speaker index of each row.

    Returns
    -------
    float
    """
    case_count = len(np.unique(speakers[y]))
    control_count = len(np.unique(speakers[~y]))
    expected_max_z = NormalDist().inv_cdf((group_count - 0.375) / (group_count + 0.25))  # Blom 1958
    null_auc_sd = np.sqrt((case_count + control_count + 1) / (12 * case_count * control_count))
    return float(expected_max_z * null_auc_sd)
