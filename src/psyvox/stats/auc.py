"""The ROC curve and the area under it (AUC), with equal weight for every speaker."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.metrics import roc_curve

from psyvox.stats.outcome import compute_speaker_weights
from psyvox.utils.jit import kernel
from psyvox.utils.typing import BoolArray, FloatArray, IntArray


def compute_roc_curve(scores: FloatArray, y: BoolArray, speakers: IntArray) -> tuple[FloatArray, FloatArray]:
    """Compute the speaker-weighted ROC curve.

    Parameters
    ----------
    scores, y, speakers : ndarray, shape (n_rows,)
        Score, class (True for a case) and speaker index of each row.

    Returns
    -------
    false_positive_rates, true_positive_rates : ndarray, shape (n_thresholds,)
    """
    return roc_curve(y, scores, sample_weight=compute_speaker_weights(speakers))[:2]


def compute_auc(scores: FloatArray, y: BoolArray, speakers: IntArray) -> float:
    """Compute the speaker-weighted AUC.

    Parameters
    ----------
    scores, y, speakers : ndarray, shape (n_rows,)
        Score, class (True for a case) and speaker index of each row.

    Returns
    -------
    float
        Probability that a case recording scores higher than a control recording. Ties count half.
    """
    draw_counts = np.ones((speakers.max() + 1, 1), np.float32)
    return float(compute_resampled_auc(scores, y, speakers, draw_counts)[0])


def compute_resampled_auc(scores: FloatArray, y: BoolArray, speakers: IntArray, draw_counts: FloatArray) -> FloatArray:
    """Compute the speaker-weighted AUC in each resample of the speakers.

    Parameters
    ----------
    scores, y, speakers : ndarray, shape (n_rows,)
        Score, class (True for a case) and speaker index of each row.
    draw_counts : ndarray, shape (n_speakers, n_resamples)
        Multiplicity of each speaker in each resample. Each resample must contain both classes.

    Returns
    -------
    ndarray, shape (n_resamples,)
    """
    aucs = _accumulate_resampled_auc(
        np.argsort(scores),
        _require_kernel_layout(scores, np.float64),
        _require_kernel_layout(y, bool),
        _require_kernel_layout(speakers, np.int64),
        compute_speaker_weights(speakers),
        _require_kernel_layout(draw_counts, np.float32),
    )
    return aucs.round(12)  # equal AUCs must tie regardless of the summation order


def _require_kernel_layout(values: ArrayLike, dtype: type) -> NDArray[Any]:
    """Return a writable, C-contiguous array, because numba compiles a kernel again for each dtype and layout."""
    return np.require(values, dtype, ["C", "W"])


@kernel
def _accumulate_resampled_auc(
    sort_order: IntArray,
    scores: FloatArray,
    y: BoolArray,
    speakers: IntArray,
    weights: FloatArray,
    draw_counts: FloatArray,
) -> FloatArray:
    """Compute the AUCs in one pass over the ascending scores, vectorized over the resamples."""
    resample_count = draw_counts.shape[1]
    aucs = np.zeros(resample_count)
    case_weights = np.zeros(resample_count)
    lower_control_weights = np.zeros(resample_count)
    tied_control_weights = np.zeros(resample_count)
    tie_start = 0
    while tie_start < len(sort_order):
        tie_stop = tie_start + 1
        while tie_stop < len(sort_order) and scores[sort_order[tie_stop]] == scores[sort_order[tie_start]]:
            tie_stop += 1
        has_controls = False
        for row in sort_order[tie_start:tie_stop]:
            if not y[row]:
                has_controls = True
                row_counts = draw_counts[speakers[row]]
                weight = weights[row]
                for i in range(resample_count):
                    tied_control_weights[i] += weight * row_counts[i]
        for row in sort_order[tie_start:tie_stop]:
            if y[row]:
                row_counts = draw_counts[speakers[row]]
                weight = weights[row]
                for i in range(resample_count):
                    case_weights[i] += weight * row_counts[i]
                    aucs[i] += weight * row_counts[i] * (lower_control_weights[i] + tied_control_weights[i] / 2)
        if has_controls:
            for i in range(resample_count):
                lower_control_weights[i] += tied_control_weights[i]
                tied_control_weights[i] = 0
        tie_start = tie_stop
    for i in range(resample_count):
        aucs[i] /= case_weights[i] * lower_control_weights[i]
    return aucs


def compute_stratified_auc(
    scores: FloatArray, sort_orders: IntArray, y: BoolArray, strata: IntArray, weights: FloatArray
) -> FloatArray:
    """Compute the AUC over the case-control pairs within strata, in each resample.

    Parameters
    ----------
    scores, sort_orders : ndarray, shape (n_resamples, n_rows) or (1, n_rows)
        Scores, and the indices that sort them along the last axis.
    y, strata : ndarray, shape (n_rows,)
        Class and stratum index of each row. Rows of stratum -1 are excluded.
    weights : ndarray, shape (n_resamples, n_rows)
        Row weights.

    Returns
    -------
    ndarray, shape (n_resamples,)
    """
    return _accumulate_stratified_auc(
        scores,
        sort_orders,
        _require_kernel_layout(y, bool),
        _require_kernel_layout(strata, np.int64),
        _require_kernel_layout(weights, np.float64),
        int(strata.max()) + 2,  # the extra last element accumulates stratum -1
    )


@kernel
def _accumulate_stratified_auc(
    scores: FloatArray, sort_orders: IntArray, y: BoolArray, strata: IntArray, weights: FloatArray, stratum_count: int
) -> FloatArray:
    aucs = np.empty(len(weights))
    for resample_index in range(len(weights)):
        row_scores = scores[resample_index % len(scores)]
        sort_order = sort_orders[resample_index % len(scores)]
        row_weights = weights[resample_index]
        case_weights = np.zeros(stratum_count)
        lower_control_weights = np.zeros(stratum_count)
        concordant_weight = 0.0
        tie_start = 0
        while tie_start < len(sort_order):
            tie_stop = tie_start + 1
            while tie_stop < len(sort_order) and row_scores[sort_order[tie_stop]] == row_scores[sort_order[tie_start]]:
                tie_stop += 1
            # Cases are counted before and after the tied controls are added, so that ties count half.
            for pass_index in range(2):
                for i in range(tie_start, tie_stop):
                    row = sort_order[i]
                    if y[row] and strata[row] >= 0:
                        concordant_weight += row_weights[row] * lower_control_weights[strata[row]] / 2
                        case_weights[strata[row]] += row_weights[row] / 2
                for i in range(tie_start, tie_start if pass_index else tie_stop):
                    row = sort_order[i]
                    lower_control_weights[strata[row]] += 0 if y[row] else row_weights[row]
            tie_start = tie_stop
        pair_weight = 0.0
        for stratum in range(stratum_count):
            pair_weight += case_weights[stratum] * lower_control_weights[stratum]
        aucs[resample_index] = min(concordant_weight / pair_weight, 1)
    return aucs
