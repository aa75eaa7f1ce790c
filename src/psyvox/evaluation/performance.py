"""Evaluate one set of held-out scores, from cross-validation or from a test set."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from psyvox.cohort.covariate_specs import CovariateRole
from psyvox.cohort.covariates import Covariate
from psyvox.evaluation.confound_audit import ConfoundAudit, audit_confounds
from psyvox.model_selection.cross_validation import FOLD_COUNT
from psyvox.model_selection.permutation_tests import PermutedOutcomes
from psyvox.models.ridge_baseline import compute_ridge_baseline_scores
from psyvox.stats.bootstrap import BootstrapScores
from psyvox.stats.estimate import Estimate
from psyvox.stats.metrics import (
    HeldOutPredictions,
    Metrics,
    compute_calibration_curve,
    compute_calibration_metrics,
    compute_decision_metrics,
    compute_regression_metrics,
)
from psyvox.stats.outcome import is_rating
from psyvox.stats.power import compute_detectable_auc, compute_detectable_correlation
from psyvox.utils.typing import BoolArray, FloatArray

_MAX_SUBGROUP_COUNT = 40


@dataclass
class Subgroup:
    """The performance within one level of a covariate.

    Attributes
    ----------
    column, level : str
        Column of the covariate, and name of the level.
    n_speakers : int
        Number of speakers in the level.
    metrics : Metrics
        Metrics of the study's scores within the level.
    held_out_estimate : Estimate or None
        For a site, the AUC or correlation of a ridge model that was trained on the other levels.
    """

    column: str
    level: str
    n_speakers: int
    metrics: Metrics
    held_out_estimate: Estimate | None = None


@dataclass(frozen=True)
class Evaluation:
    """The performance of one set of held-out scores. docs/outputs.md describes each part.

    Attributes
    ----------
    estimate : Estimate
        The AUC, or the MAE for a rating.
    is_significant : bool
        Whether the model significantly outperforms chance, or the mean rating.
    metrics : Metrics
        Decision and calibration metrics, or the errors of a rating. A metric of too few speakers is None.
    calibration_curve : list of dict
        Points of the calibration curve. Empty for a rating.
    subgroups : list of Subgroup
        Metrics by sex and by site.
    audit : ConfoundAudit
        Audit of the covariates.
    detectable_effect : float
        The AUC, or the correlation, that this number of speakers detects with 80% power.
    """

    estimate: Estimate
    is_significant: bool
    metrics: Metrics
    calibration_curve: list[dict[str, float]]
    subgroups: list[Subgroup]
    audit: ConfoundAudit
    detectable_effect: float


def evaluate_scores(
    bootstrap_scores: BootstrapScores,
    predictions: HeldOutPredictions,
    x: FloatArray,
    covariates: Sequence[Covariate],
    permutations: PermutedOutcomes,
    *,
    estimate: Estimate,
    is_significant: bool,
    comparison_count: int,
    rng: np.random.Generator,
) -> Evaluation:
    """Compute the metrics, subgroup metrics and confound audit of held-out scores.

    Parameters
    ----------
    bootstrap_scores : BootstrapScores
        Held-out scores with their bootstrap weights.
    predictions : HeldOutPredictions
        Calibrated values and decisions for those scores.
    x : ndarray, shape (n_rows, n_features)
        Features of the scored rows.
    covariates : sequence of Covariate
        Covariates of the scored rows.
    permutations : PermutedOutcomes
        Observed and permuted outcomes.
    estimate : Estimate
        The AUC, or the MAE for a rating.
    is_significant : bool
        Whether ``estimate`` is significantly better than chance.
    comparison_count : int
        Number of class pairs, for the multiple-comparison correction.
    rng : numpy.random.Generator
        Source of the folds and the bootstrap resamples.

    Returns
    -------
    Evaluation
    """
    y = bootstrap_scores.y
    is_cross_validated = bootstrap_scores.scores.shape[1] > 1
    metrics = _compute_metrics(bootstrap_scores, predictions, np.ones(len(x), bool))
    if is_rating(y):
        calibration_curve = []
        speaker_count = bootstrap_scores.count_speakers()
        detectable_effect = compute_detectable_correlation(speaker_count, is_cross_validated=is_cross_validated)
    else:
        metrics = compute_calibration_metrics(bootstrap_scores, predictions) | metrics | {"auc": estimate}
        calibration_curve = compute_calibration_curve(bootstrap_scores, predictions)
        case_count = bootstrap_scores.count_speakers(y)
        control_count = bootstrap_scores.count_speakers(~y)
        detectable_effect = compute_detectable_auc(case_count, control_count, is_cross_validated=is_cross_validated)

    subgroups = []
    for covariate in covariates:
        if CovariateRole.SUBGROUP in covariate.roles and covariate.is_categorical and covariate.has_variation:
            site_x = x if is_cross_validated and CovariateRole.SITE in covariate.roles else None
            subgroups += _evaluate_subgroups(covariate, bootstrap_scores, predictions, site_x, rng)
    audit = audit_confounds(covariates, x, bootstrap_scores, permutations, comparison_count=comparison_count, rng=rng)
    return Evaluation(estimate, is_significant, metrics, calibration_curve, subgroups, audit, detectable_effect)


def _compute_metrics(
    bootstrap_scores: BootstrapScores, predictions: HeldOutPredictions, row_mask: BoolArray
) -> Metrics:
    # The rows in row_mask form stratum 0, and stratum -1 excludes the remaining rows.
    discrimination = bootstrap_scores.estimate_discrimination(row_mask - 1)
    if is_rating(bootstrap_scores.y):
        return compute_regression_metrics(bootstrap_scores, predictions, row_mask) | {"correlation": discrimination}
    return compute_decision_metrics(bootstrap_scores, predictions, row_mask) | {"auc": discrimination}


def _evaluate_subgroups(
    covariate: Covariate,
    bootstrap_scores: BootstrapScores,
    predictions: HeldOutPredictions,
    x: FloatArray | None,
    rng: np.random.Generator,
) -> list[Subgroup]:
    """Evaluate the most frequent levels of ``covariate``. Unless ``x`` is None, add leave-one-level-out estimates."""
    level_codes, level_names = covariate.encode_levels()
    frequent_codes = pd.Series(level_codes[level_codes >= 0]).value_counts().index[:_MAX_SUBGROUP_COUNT]
    level_masks = {level_names[code]: level_codes == code for code in sorted(frequent_codes)}
    subgroups = []
    for level_name, level_mask in level_masks.items():
        metrics = _compute_metrics(bootstrap_scores, predictions, level_mask)
        subgroups.append(Subgroup(covariate.column, level_name, bootstrap_scores.count_speakers(level_mask), metrics))
    if x is None:
        return subgroups

    y = bootstrap_scores.y
    speakers = bootstrap_scores.speakers
    targets = y[:, None].astype(np.float64)
    held_out_scores = compute_ridge_baseline_scores(x, targets, speakers, level_masks.values())[:, 0]
    held_out_bootstrap = BootstrapScores.from_scores(held_out_scores, y, speakers, rng, is_cross_validated=False)
    for subgroup, level_mask in zip(subgroups, level_masks.values(), strict=True):
        train_mask = ~np.isin(speakers, speakers[level_mask])
        if bootstrap_scores.count_speakers(train_mask) >= FOLD_COUNT and np.ptp(targets[train_mask]) > 0:
            subgroup.held_out_estimate = held_out_bootstrap.estimate_discrimination(level_mask - 1)
    return subgroups
