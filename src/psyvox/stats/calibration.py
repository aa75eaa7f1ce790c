"""Conversion of scores to probabilities, ratings and decisions. Each model's scores are fitted independently."""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Self

import numpy as np
import scipy

from psyvox.stats.outcome import Outcome, is_rating
from psyvox.utils.typing import BoolArray, FloatArray

_MAX_NEWTON_ITERATIONS = 25
_MAX_LOGIT_STEP = 3
_LOGIT_TOLERANCE = 1e-6
_RIDGE_PENALTY = 1e-9
_MAX_AUC = 0.995


@dataclass(frozen=True)
class Calibration:
    """A linear map from each model's score to a rating, or to the log odds of a case.

    Attributes
    ----------
    slopes, intercepts : ndarray, shape (n_models,)
        A slope is never negative: a model that performs below chance is treated as uninformative, not inverted.
    is_regression : bool
        Whether the output is a rating.
    """

    slopes: FloatArray
    intercepts: FloatArray
    is_regression: bool

    @classmethod
    def fit(cls, scores: FloatArray, y: Outcome, weights: FloatArray, *, shrinkage_factor: float = 1) -> Self:
        """Fit by least squares for a rating, or by Platt's (1999) logistic regression for classes.

        Parameters
        ----------
        scores : ndarray, shape (n_models, n_rows)
            Held-out scores.
        y, weights : ndarray, shape (n_rows,)
            Outcome and weight of each row.
        shrinkage_factor : float
            Factor by which the fitted slopes are multiplied.

        Returns
        -------
        Calibration
        """
        score_means = np.average(scores, axis=1, weights=weights)
        centered_scores = scores - score_means[:, None]
        if is_rating(y):
            least_squares_slopes = (centered_scores * y) @ weights / (centered_scores**2 @ weights + _RIDGE_PENALTY)
            slopes = shrinkage_factor * least_squares_slopes.clip(0)
            return cls(slopes, np.average(y, weights=weights) - slopes * score_means, is_regression=True)

        # Platt's targets lie strictly between 0 and 1, so that separable classes give finite coefficients.
        case_target = 1 - 1 / (weights[y].sum() + 2)
        control_target = 1 / (weights[~y].sum() + 2)
        targets = np.where(y, case_target, control_target)
        design = np.stack([centered_scores, np.ones_like(centered_scores)], 2)
        slopes = shrinkage_factor * _fit_logistic_regression(design, 0, targets, weights)[:, 0].clip(0)
        design = np.ones((*centered_scores.shape, 1))
        mean_logits = _fit_logistic_regression(design, slopes[:, None] * centered_scores, targets, weights)[:, 0]
        return cls(slopes, mean_logits - slopes * score_means, is_regression=False)

    def __call__(self, scores: FloatArray) -> FloatArray:
        """Convert scores to ratings or probabilities.

        Parameters
        ----------
        scores : ndarray, shape (n_models, n_rows)

        Returns
        -------
        ndarray, shape (n_models, n_rows)
        """
        linear_predictor = self.slopes[:, None] * scores + self.intercepts[:, None]
        return linear_predictor if self.is_regression else scipy.special.expit(linear_predictor)


def compute_decision_thresholds(scores: FloatArray, y: BoolArray, weights: FloatArray) -> FloatArray:
    """Compute each model's decision threshold: the midpoint of the class means.

    For normal scores it maximizes the sum of sensitivity and specificity. The empirical optimum has far more variance.

    Parameters
    ----------
    scores : ndarray, shape (n_models, n_rows)
        Held-out scores.
    y, weights : ndarray, shape (n_rows,)
        Class and weight of each row.

    Returns
    -------
    ndarray, shape (n_models,)
        Scores above the threshold are classified as cases.
    """
    class_totals = np.where(y, weights[y].sum(), weights[~y].sum())
    return scores @ (weights / class_totals) / 2


def compute_shrinkage_factor(corrected_metric: float, apparent_metric: float, *, is_regression: bool) -> float:
    """Compute the factor that removes the selection bias from the selected model's calibration slope.

    For normal scores the slope is proportional to the correlation, or to the normal quantile of the AUC.

    Parameters
    ----------
    corrected_metric, apparent_metric : float
        AUC or correlation, after and before the bias correction.
    is_regression : bool
        Whether the metrics are correlations with a rating.

    Returns
    -------
    float
        Shrinkage factor, from 0 to 1.
    """
    if not is_regression:
        corrected_metric = _convert_auc_to_probit(corrected_metric)
        apparent_metric = _convert_auc_to_probit(apparent_metric)
    return min(max(corrected_metric, 0) / apparent_metric, 1) if apparent_metric > 0 else 0


def _convert_auc_to_probit(auc: float) -> float:
    return NormalDist().inv_cdf(min(max(auc, 0.5), _MAX_AUC))


def _fit_logistic_regression(
    design: FloatArray, offsets: FloatArray | float, targets: FloatArray, weights: FloatArray
) -> FloatArray:
    """Fit coefficients (n_models, n_terms) to ``design`` (n_models, n_rows, n_terms) by a damped Newton method."""
    model_count, _, term_count = design.shape
    coefficients = np.zeros((model_count, term_count, 1))
    for _ in range(_MAX_NEWTON_ITERATIONS):
        probabilities = scipy.special.expit((design @ coefficients)[..., 0] + offsets)
        working_weights = weights * probabilities * (1 - probabilities)
        hessian = design.mT @ (design * working_weights[..., None]) + _RIDGE_PENALTY * np.eye(term_count)
        gradient = design.mT @ (weights * (targets - probabilities))[..., None]
        newton_step = np.linalg.solve(hessian, gradient)
        max_logit_change = np.abs(design @ newton_step).max(axis=1, keepdims=True)
        coefficients += newton_step / np.maximum(max_logit_change / _MAX_LOGIT_STEP, 1)
        if max_logit_change.max() < _LOGIT_TOLERANCE:
            break
    return coefficients[..., 0]
