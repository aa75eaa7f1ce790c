"""The VTLN paper's Table 2: each method's leave-one-speaker-out accuracy on one pair of classes."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from psyvox.corpus.target import format_pair_name
from psyvox.model_selection.bias_correction import BootstrapSelection
from psyvox.model_selection.cross_validation import (
    FOLD_COUNT,
    NESTED_FOLD_PAIRS,
    assemble_nested_scores,
    assign_speaker_folds,
)
from psyvox.models.base import Hyperparameters, Samples
from psyvox.models.vtln.family import VTLN_PARAMETER_GRID, VTLNMixtureFamily
from psyvox.parallel.ordered_map import map_in_order
from psyvox.stats.accuracy import compute_accuracy_interval, compute_balanced_accuracy
from psyvox.stats.outcome import compute_speaker_weights
from psyvox.utils.progress import ProgressCallback
from psyvox.utils.typing import BoolArray, FloatArray, IntArray
from psyvox.workflows.replication.speaker_metadata import has_sex_for_most_speakers

ESTIMATOR_LABELS = {"likelihood": "likelihood", "f3": "F3", "slope": "slope", "f3_f4": "F3+F4"}
"""The label in the tables for each value of `VTLN`'s ``estimate``."""
SEX_DEPENDENCE_LABELS = {False: "sex-independent", True: "sex-dependent"}
"""The label in the tables for each value of `VTLN`'s ``by_sex``."""
UNWARPED_METHOD = "no warp"
MISSING_SEX_NOTE = "left out: it needs the sex of most speakers"
_CHANCE_ACCURACY = 0.5


def _build_method_grid() -> dict[str, Hyperparameters]:
    """Return the hyperparameters of each method of Table 2, by its label. The paper has no sex-dependent F3+F4."""
    unwarped_parameters, *warped_grid = VTLN_PARAMETER_GRID
    parameters_by_method = {UNWARPED_METHOD: unwarped_parameters}
    for by_sex, dependence_label in SEX_DEPENDENCE_LABELS.items():
        for parameters in warped_grid:
            if by_sex and parameters["estimate"] == "f3_f4":
                continue
            method = f"{ESTIMATOR_LABELS[parameters['estimate']]}, {parameters['warp']}, {dependence_label}"
            parameters_by_method[method] = {**parameters, "by_sex": by_sex}
    return parameters_by_method


_PARAMETERS_BY_METHOD = _build_method_grid()


@dataclass(frozen=True)
class PairEvaluation:
    """The results for one pair of classes.

    Attributes
    ----------
    accuracy_rows : list of dict
        A row of Table 2 per method.
    best_method_row : dict
        The most accurate method, with its accuracy corrected for selection bias.
    predictions : pandas.DataFrame
        The held-out score of each speaker under each method.
    """

    accuracy_rows: list[dict[str, Any]]
    best_method_row: dict[str, Any]
    predictions: pd.DataFrame


def build_skipped_evaluation(classes: tuple[str, str], note: str) -> PairEvaluation:
    """Return the placeholder rows of a pair that cannot be evaluated.

    Parameters
    ----------
    classes : tuple of str
        The two labels.
    note : str
        The reason, which each row gets.

    Returns
    -------
    PairEvaluation
        Rows without accuracies, and no predictions.
    """
    pair_row = {"pair": format_pair_name(*classes), "note": note}
    accuracy_rows = [pair_row | {"method": method} for method in _PARAMETERS_BY_METHOD]
    return PairEvaluation(accuracy_rows, pair_row, pd.DataFrame())


def evaluate_class_pair(
    samples: pd.DataFrame,
    classes: tuple[str, str],
    *,
    voices: str,
    seed: int,
    comparison_count: int,
    jobs: int | None,
    progress: ProgressCallback | None,
) -> PairEvaluation:
    """Compute each method's leave-one-speaker-out accuracy, and correct the best for selection bias.

    Parameters
    ----------
    samples : pandas.DataFrame
        The ``speaker``, ``sex``, ``label`` and ``frames`` of each speaker in each of their classes.
    classes : tuple of str
        The two labels to compare. A positive score predicts the second.
    voices : {"paper", "all"}
        As in `VTLN`.
    seed : int
        The seed of the folds and the bootstrap of the bias correction.
    comparison_count : int
        The number of evaluated pairs, for which ``evidence`` is adjusted.
    jobs : int or None
        The number of processes.
    progress : ProgressCallback or None
        Called after each split.

    Returns
    -------
    PairEvaluation
    """
    samples = samples[samples["label"].isin(classes)]
    pair_label = format_pair_name(*classes)
    includes_sex_dependent = has_sex_for_most_speakers(samples)
    parameters_by_method = {
        method: {**parameters, "voices": voices}
        for method, parameters in _PARAMETERS_BY_METHOD.items()
        if includes_sex_dependent or not parameters.get("by_sex")
    }
    y = (samples["label"] == classes[1]).to_numpy()
    speaker_ids, speaker_indices = np.unique(samples["speaker"], return_inverse=True)
    fold_rng, bootstrap_rng = np.random.default_rng(seed).spawn(2)
    folds = assign_speaker_folds(y, speaker_indices, fold_count=FOLD_COUNT, repeat_count=1, rng=fold_rng)

    parameter_grid: list[Hyperparameters] = list(parameters_by_method.values())
    scores, nested_scores = _cross_validate(
        parameter_grid, samples["frames"].to_numpy(), y, speaker_indices, folds, jobs=jobs, progress=progress
    )
    scores_by_method = dict(zip(parameters_by_method, scores.T, strict=True))

    rows_by_method: dict[str, dict[str, Any]] = {
        method: {"method": method, "pair": pair_label, "note": MISSING_SEX_NOTE} for method in _PARAMETERS_BY_METHOD
    }
    for method, method_scores in scores_by_method.items():
        accuracy = compute_balanced_accuracy(method_scores > 0, y, speaker_indices)
        lower_limit, upper_limit = compute_accuracy_interval(accuracy, y, speaker_indices)
        rows_by_method[method].update(
            accuracy=accuracy, low=lower_limit, high=upper_limit, n_speakers=len(speaker_ids), note=""
        )

    best_method = max(scores_by_method, key=lambda method: rows_by_method[method]["accuracy"])
    best_method_row = {
        "pair": pair_label,
        "method": best_method,
        "uncorrected": rows_by_method[best_method]["accuracy"],
        "note": "",
        **_estimate_corrected_accuracy(
            nested_scores, folds, y, speaker_indices, comparison_count=comparison_count, rng=bootstrap_rng
        ),
    }
    predictions = _build_prediction_table(samples, classes, scores_by_method)
    return PairEvaluation(list(rows_by_method.values()), best_method_row, predictions)


def _cross_validate(
    parameter_grid: list[Hyperparameters],
    frames: Samples,
    y: BoolArray,
    speaker_indices: IntArray,
    folds: IntArray,
    *,
    jobs: int | None,
    progress: ProgressCallback | None,
) -> tuple[FloatArray, FloatArray]:
    """Return the leave-one-speaker-out scores, shape (samples, methods), and the result of `assemble_nested_scores`.

    With the nested scores, the best method is selected as in a study: by models that never saw the speaker's fold.
    """
    (fold_indices,) = folds
    fold_pair_masks = [
        np.isin(fold_indices, (first_fold, second_fold))
        for first_fold, second_fold in NESTED_FOLD_PAIRS
        if first_fold != second_fold
    ]
    speaker_masks = [speaker_indices == speaker_index for speaker_index in range(speaker_indices.max() + 1)]
    score_split = partial(_compute_held_out_scores, parameter_grid, frames, y, speaker_indices)
    test_masks = [*fold_pair_masks, *speaker_masks]
    split_scores = list(map_in_order(score_split, test_masks, jobs=jobs, stage="Table 2", progress=progress))

    scores = np.empty((len(y), len(parameter_grid)))
    for speaker_mask, speaker_scores in zip(speaker_masks, split_scores[len(fold_pair_masks) :], strict=True):
        scores[speaker_mask] = speaker_scores
    fold_pair_scores = iter(split_scores[: len(fold_pair_masks)])
    nested_split_scores = [
        scores[fold_indices == first_fold] if first_fold == second_fold else next(fold_pair_scores)
        for first_fold, second_fold in NESTED_FOLD_PAIRS
    ]
    return scores, assemble_nested_scores(folds, nested_split_scores, len(parameter_grid))


def _compute_held_out_scores(
    parameter_grid: list[Hyperparameters], frames: Samples, y: BoolArray, speaker_indices: IntArray, is_test: BoolArray
) -> FloatArray:
    """Fit on the samples outside ``is_test`` only. Return the test scores, shape (test samples, methods)."""
    is_train = ~is_test
    train_speakers = speaker_indices[is_train]
    weights = compute_speaker_weights(train_speakers)
    family = VTLNMixtureFamily(parameter_grid)
    family.fit(frames[is_train], y[is_train], sample_weight=weights, speakers=train_speakers)
    return family.decision_function(frames[is_test])


def _estimate_corrected_accuracy(
    nested_scores: FloatArray,
    folds: IntArray,
    y: BoolArray,
    speaker_indices: IntArray,
    *,
    comparison_count: int,
    rng: np.random.Generator,
) -> dict[str, Any]:
    """Return the bias-corrected ``accuracy`` of the best method, its limits ``low`` and ``high``, and ``evidence``."""
    # The AUC of binary decisions equals their balanced accuracy.
    decisions = (nested_scores > 0).astype(np.float32)
    selection = BootstrapSelection.from_nested_scores(decisions, folds, y, speaker_indices, rng=rng)
    estimate, is_significant = selection.estimate_corrected_auc(comparison_count=comparison_count)
    # The bootstrap has no variance if all speakers are classified correctly, so widen it to the Wilson interval.
    wilson_low, wilson_high = compute_accuracy_interval(estimate.value, y, speaker_indices)
    adjusted_wilson_low, _ = compute_accuracy_interval(
        estimate.value, y, speaker_indices, comparison_count=comparison_count
    )
    return {
        "accuracy": estimate.value,
        "low": min(wilson_low, estimate.low),
        "high": max(wilson_high, estimate.high),
        "evidence": is_significant and adjusted_wilson_low > _CHANCE_ACCURACY,
    }


def _build_prediction_table(
    samples: pd.DataFrame, classes: tuple[str, str], scores_by_method: dict[str, FloatArray]
) -> pd.DataFrame:
    pair_samples = samples[["speaker", "label"]].assign(pair=format_pair_name(*classes))
    return pd.concat(
        pair_samples.assign(method=method, score=scores, predicted=np.take(classes, scores > 0))
        for method, scores in scores_by_method.items()
    )
