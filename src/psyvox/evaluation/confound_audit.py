"""Test whether covariates could explain a result. See docs/methods/confounds.md."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from enum import StrEnum, auto

import numpy as np
import pandas as pd

from psyvox.cohort.covariates import PAUSES_COLUMN, Covariate, assign_strata
from psyvox.model_selection.cross_validation import FOLD_COUNT, assign_speaker_folds
from psyvox.model_selection.permutation_tests import PermutedOutcomes, compute_association_p_values
from psyvox.models.ridge_baseline import compute_ridge_baseline_scores
from psyvox.stats.auc import compute_auc
from psyvox.stats.bootstrap import MIN_METRIC_SPEAKERS_PER_CLASS, BootstrapScores
from psyvox.stats.estimate import Estimate
from psyvox.stats.outcome import Outcome, is_rating
from psyvox.utils.typing import BoolArray, FloatArray, IntArray

FAMILY_WISE_ERROR_RATE = 0.05
"""Family-wise error rate of the association tests."""

_MIN_DECODABLE_AUC = 0.7
_SECONDARY_HYPOTHESIS_WEIGHT = 0.25
_MIN_PAUSE_COVERAGE = 0.5
# A categorical covariate is tested if it has at most this many levels, or at least this many rows per level.
_ALWAYS_TESTABLE_LEVEL_COUNT = 3
_MIN_ROWS_PER_LEVEL = 2
_MISSING_LEVEL = -1


class UntestedCode(StrEnum):
    """The stable identifier of a reason why a covariate was not tested."""

    CONSTANT = auto()
    NO_PAUSES = auto()
    NO_VALUES = auto()
    TOO_MANY_LEVELS = auto()


_UNTESTED_NOTES = {
    UntestedCode.CONSTANT: "alike in all recordings",
    UntestedCode.NO_PAUSES: "most recordings have no pause that is long enough",
    UntestedCode.NO_VALUES: "no recording has a value",
    UntestedCode.TOO_MANY_LEVELS: "nearly every recording has a value of its own",
}


@dataclass(frozen=True)
class Confound:
    """The audit of one covariate. For a rating, the two estimates are correlations instead of AUCs.

    Attributes
    ----------
    column, name : str
        Column in the table, and display name.
    is_flagged : bool
        Whether the covariate is significantly associated with the target.
    p_value : float or None
        Family-wise adjusted p-value of that association.
    covariate_only_estimate : Estimate or None
        Performance of the covariate as the only predictor of the target.
    decoding_auc : float or None
        AUC with which the features predict its levels, or its upper half against its lower half.
    adjusted_estimate : Estimate or None
        The study's estimate within strata of the covariate. None if the strata contain too few speakers.
    n_missing : int
        Number of recordings without a value.
    note_code : UntestedCode or None
        Reason why the covariate was not tested.
    """

    column: str
    name: str
    is_flagged: bool = False
    p_value: float | None = None
    covariate_only_estimate: Estimate | None = None
    decoding_auc: float | None = None
    adjusted_estimate: Estimate | None = None
    n_missing: int = 0
    note_code: UntestedCode | None = None

    @property
    def note(self) -> str:
        """The text of ``note_code``, or ``""`` if the covariate was tested."""
        return "" if self.note_code is None else _UNTESTED_NOTES[self.note_code]


@dataclass(frozen=True)
class ConfoundAudit:
    """The audit of all covariates.

    Attributes
    ----------
    confounds : list of Confound
        One entry per covariate.
    jointly_adjusted_estimate : Estimate or None
        The study's estimate within the joint strata of all flagged covariates, if there are two or more.
    is_robust : bool
        Whether the confidence interval stays above chance after adjusting for each flagged covariate, and for all.
    """

    confounds: list[Confound]
    jointly_adjusted_estimate: Estimate | None
    is_robust: bool

    @property
    def flagged_confounds(self) -> list[Confound]:
        """The covariates that are associated with the target, in ascending order of p-value."""
        flagged_confounds = [confound for confound in self.confounds if confound.is_flagged]
        return sorted(flagged_confounds, key=lambda confound: confound.p_value or 0)


def compute_covariate_associations(
    covariates: Sequence[Covariate],
    permutations: PermutedOutcomes,
    *,
    comparison_count: int,
    undecodable_columns: Collection[str] = (),
) -> dict[str, tuple[Covariate, float]]:
    """Test each covariate, and each of its alternative encodings, for association with the outcome.

    A covariate that the features do not predict is unlikely to explain a result, and an association with only an
    alternative encoding is rare. Both therefore receive a smaller fraction of the family-wise error rate.

    Parameters
    ----------
    covariates : sequence of Covariate
        Covariates of the rows in ``permutations``.
    permutations : PermutedOutcomes
        Observed and permuted outcomes.
    comparison_count : int
        Number of class pairs, by which the p-values are multiplied.
    undecodable_columns : collection of str
        Columns of the covariates that the features do not predict.

    Returns
    -------
    dict of str to (Covariate, float)
        For each testable column, its first significant encoding, or else its first testable one, and the family-wise
        adjusted p-value of that encoding.
    """
    encodings = []
    hypothesis_weights = []
    for covariate in covariates:
        for encoding in (covariate, *covariate.derive_alternative_encodings()):
            if _is_testable(encoding):
                is_secondary = covariate.column in undecodable_columns or encoding is not covariate
                encodings.append(encoding)
                hypothesis_weights.append(_SECONDARY_HYPOTHESIS_WEIGHT if is_secondary else 1)
    if not encodings:
        return {}
    design_matrices = [encoding.build_design_matrix() for encoding in encodings]
    p_values = compute_association_p_values(design_matrices, permutations, np.array(hypothesis_weights))
    adjusted_p_values = (p_values * comparison_count).clip(max=1).tolist()
    associations: dict[str, tuple[Covariate, float]] = {}
    for encoding, p_value in zip(encodings, adjusted_p_values, strict=True):
        _, previous_p_value = associations.setdefault(encoding.column, (encoding, p_value))
        if p_value <= FAMILY_WISE_ERROR_RATE < previous_p_value:
            associations[encoding.column] = encoding, p_value
    return associations


def audit_confounds(
    covariates: Sequence[Covariate],
    x: FloatArray,
    bootstrap_scores: BootstrapScores,
    permutations: PermutedOutcomes,
    *,
    comparison_count: int,
    rng: np.random.Generator,
) -> ConfoundAudit:
    """Test each covariate for association with the outcome, and adjust the study's estimate for it.

    Parameters
    ----------
    covariates : sequence of Covariate
        Covariates of the scored rows.
    x : ndarray, shape (n_rows, n_features)
        Features of the scored rows.
    bootstrap_scores : BootstrapScores
        Held-out scores of the study.
    permutations : PermutedOutcomes
        Observed and permuted outcomes.
    comparison_count : int
        Number of class pairs, for the multiple-comparison correction.
    rng : numpy.random.Generator
        Source of the folds and the bootstrap resamples.

    Returns
    -------
    ConfoundAudit
    """
    y = bootstrap_scores.y
    speakers = bootstrap_scores.speakers
    fold_masks = _draw_fold_masks(y, speakers, rng)

    testable_covariates = [covariate for covariate in covariates if _is_testable(covariate)]
    decoding_aucs = compute_covariate_decoding_auc(testable_covariates, x, y, speakers, fold_masks)
    undecodable_columns = [column for column, auc in decoding_aucs.items() if (auc or 0) < _MIN_DECODABLE_AUC]
    associations = compute_covariate_associations(
        covariates, permutations, comparison_count=comparison_count, undecodable_columns=undecodable_columns
    )
    alternative_encodings = [
        encoding for encoding, _ in associations.values() if all(encoding is not covariate for covariate in covariates)
    ]
    decoding_aucs |= compute_covariate_decoding_auc(alternative_encodings, x, y, speakers, fold_masks)

    confounds = []
    flagged_strata = []
    for covariate in covariates:
        n_missing = int((~covariate.observed_mask).sum())
        if covariate.column not in associations:
            note_code = _find_untested_code(covariate)
            confounds.append(Confound(covariate.column, covariate.name, n_missing=n_missing, note_code=note_code))
            continue
        encoding, p_value = associations[covariate.column]
        is_flagged = p_value <= FAMILY_WISE_ERROR_RATE
        covariate_scores, is_cross_validated = _compute_covariate_scores(encoding, y, speakers, fold_masks)
        covariate_bootstrap = BootstrapScores.from_scores(
            np.nan_to_num(covariate_scores), y, speakers, rng, is_cross_validated=is_cross_validated
        )
        # Rows with a value form stratum 0, and stratum -1 excludes the remaining rows.
        covariate_only_estimate = covariate_bootstrap.estimate_discrimination(encoding.observed_mask.to_numpy() - 1)
        strata = _assign_adjustment_strata(encoding, covariate_scores)
        adjusted_estimate = bootstrap_scores.estimate_discrimination(strata)
        confounds.append(
            Confound(
                encoding.column,
                encoding.name,
                is_flagged,
                p_value,
                covariate_only_estimate,
                decoding_aucs[encoding.column],
                adjusted_estimate,
                n_missing,
            )
        )
        if is_flagged:
            flagged_strata.append(strata)

    joint_estimate = None
    if len(flagged_strata) > 1:
        joint_estimate = bootstrap_scores.estimate_discrimination(_intersect_strata(flagged_strata))
    adjusted_estimates = [confound.adjusted_estimate for confound in confounds if confound.is_flagged]
    if joint_estimate is not None:
        adjusted_estimates.append(joint_estimate)
    is_robust = all(
        estimate is not None and estimate.low > bootstrap_scores.chance_level for estimate in adjusted_estimates
    )
    return ConfoundAudit(confounds, joint_estimate, is_robust)


def compute_covariate_decoding_auc(
    covariates: Sequence[Covariate], x: FloatArray, y: Outcome, speakers: IntArray, fold_masks: list[BoolArray]
) -> dict[str, float | None]:
    """Compute how well a cross-validated ridge model predicts each covariate from the features.

    Parameters
    ----------
    covariates : sequence of Covariate
        Testable covariates. A numeric one is split into two levels at the median of its covariate-only scores.
    x : ndarray, shape (n_rows, n_features)
        Feature values.
    y, speakers : ndarray, shape (n_rows,)
        Outcome and speaker index of each row.
    fold_masks : list of ndarray of bool, shape (n_rows,)
        Held-out rows of each fold.

    Returns
    -------
    dict of str to float or None
        Mean one-vs-rest AUC over the levels of each column. None if no level has enough speakers.
    """
    if not covariates:
        return {}
    column_levels = {
        covariate.column: _assign_decoding_levels(covariate, y, speakers, fold_masks) for covariate in covariates
    }
    target_columns = []
    target_masks = []
    for column, levels in column_levels.items():
        for level in range(levels.max() + 1):
            is_level = levels == level
            is_other_level = (levels >= 0) & ~is_level
            if _has_enough_speakers(speakers[is_level]) and _has_enough_speakers(speakers[is_other_level]):
                target_columns.append(column)
                target_masks.append(is_level)
    targets = np.array(target_masks, np.float64).reshape(len(target_masks), len(x)).T
    target_scores = compute_ridge_baseline_scores(x, targets, speakers, fold_masks).T
    aucs = []
    for column, is_level, scores in zip(target_columns, target_masks, target_scores, strict=True):
        is_observed = column_levels[column] >= 0
        aucs.append(compute_auc(scores[is_observed], is_level[is_observed], speakers[is_observed]))
    mean_aucs = pd.Series(aucs, target_columns, float).groupby(level=0).mean().to_dict()
    return {column: mean_aucs.get(column) for column in column_levels}


def _has_enough_speakers(speakers: IntArray) -> bool:
    return len(np.unique(speakers)) >= MIN_METRIC_SPEAKERS_PER_CLASS


def _draw_fold_masks(y: Outcome, speakers: IntArray, rng: np.random.Generator) -> list[BoolArray]:
    """Return the held-out rows of each speaker fold. A rating is stratified at its median."""
    strata = y > np.median(y) if is_rating(y) else y
    (fold_indices,) = assign_speaker_folds(strata, speakers, fold_count=FOLD_COUNT, repeat_count=1, rng=rng)
    return [fold_indices == fold for fold in range(FOLD_COUNT)]


def _is_testable(covariate: Covariate) -> bool:
    return _find_untested_code(covariate) is None


def _find_untested_code(covariate: Covariate) -> UntestedCode | None:
    if covariate.column == PAUSES_COLUMN and covariate.observed_mask.mean() < _MIN_PAUSE_COVERAGE:
        return UntestedCode.NO_PAUSES
    if not covariate.observed_mask.any():
        return UntestedCode.NO_VALUES
    if covariate.is_categorical:
        max_level_count = max(covariate.observed_mask.sum() / _MIN_ROWS_PER_LEVEL, _ALWAYS_TESTABLE_LEVEL_COUNT)
        if covariate.values.iloc[:, 0].nunique() > max_level_count:
            return UntestedCode.TOO_MANY_LEVELS
    return None if covariate.has_variation else UntestedCode.CONSTANT


def _compute_covariate_scores(
    covariate: Covariate, y: Outcome, speakers: IntArray, fold_masks: list[BoolArray]
) -> tuple[FloatArray, bool]:
    """Return covariate-only scores that increase with ``y``, NaN where missing, and whether they are cross-validated.

    One numeric column or two levels need only a sign. A wider design matrix needs a model, hence cross-validation.
    """
    design_matrix = covariate.build_design_matrix()
    is_observed = covariate.observed_mask.to_numpy()
    max_univariate_width = 2 if covariate.is_categorical else 1
    is_cross_validated = design_matrix.shape[1] > max_univariate_width
    if is_cross_validated:
        targets = y[:, None].astype(np.float64)
        scores = compute_ridge_baseline_scores(design_matrix, targets, speakers, fold_masks)[:, 0]
    else:
        covariance = np.cov(design_matrix[is_observed, 0], y[is_observed])[0, 1]
        sign = 1 if covariance >= 0 else -1
        scores = design_matrix[:, 0] * sign
    return np.where(is_observed, scores, np.nan), is_cross_validated


def _assign_adjustment_strata(covariate: Covariate, covariate_scores: FloatArray) -> IntArray:
    if covariate.is_categorical:
        return covariate.encode_levels()[0]
    if covariate.column == PAUSES_COLUMN:
        return assign_strata(covariate_scores)
    return assign_strata(covariate.values.iloc[:, 0].to_numpy())


def _intersect_strata(covariate_strata: list[IntArray]) -> IntArray:
    """Return an index for each combination of strata, or `_MISSING_LEVEL` where any covariate is missing."""
    strata_matrix = np.array(covariate_strata)
    _, joint_strata = np.unique(strata_matrix, axis=1, return_inverse=True)
    is_missing = (strata_matrix < 0).any(axis=0)
    return np.where(is_missing, _MISSING_LEVEL, joint_strata.ravel())


def _assign_decoding_levels(
    covariate: Covariate, y: Outcome, speakers: IntArray, fold_masks: list[BoolArray]
) -> IntArray:
    """Return the level of each row: its category, or whether its covariate-only score is in the upper half."""
    if covariate.is_categorical:
        return covariate.encode_levels()[0]
    scores, _ = _compute_covariate_scores(covariate, y, speakers, fold_masks)
    median_score = np.nanmedian(scores)
    is_upper_half = scores > median_score if median_score < np.nanmax(scores) else scores >= median_score
    return np.where(np.isnan(scores), _MISSING_LEVEL, is_upper_half)
