"""Decision, calibration and regression metrics of held-out predictions. See docs/methods/inference.md."""

from dataclasses import dataclass

import numpy as np

from psyvox.stats.bootstrap import MIN_METRIC_SPEAKERS_PER_CLASS, BootstrapScores
from psyvox.stats.estimate import Estimate
from psyvox.utils.typing import BoolArray, FloatArray

Metrics = dict[str, Estimate | None]
"""Estimates by metric name; None where a metric cannot be estimated."""

_SPEAKERS_PER_BIN = 15
_MAX_BIN_COUNT = 8
_BIN_EDGE_RESAMPLE_COUNT = 20
_MIN_PROBABILITY_VARIANCE = 1e-4
_MIN_RELATIVE_RMSE_REDUCTION = 1e-6


@dataclass(frozen=True)
class HeldOutPredictions:
    """Predictions from held-out scores, made without their outcomes. Each array broadcasts with the scores.

    Attributes
    ----------
    values : ndarray
        Case probabilities, or predicted ratings.
    decisions : ndarray of bool
        Whether the score is above the decision threshold.
    baseline : ndarray
        Prevalence or mean rating of the training speakers.
    """

    values: FloatArray
    decisions: BoolArray
    baseline: FloatArray


def compute_decision_metrics(
    bootstrap: BootstrapScores, predictions: HeldOutPredictions, row_mask: BoolArray
) -> Metrics:
    """Estimate sensitivity, specificity, and the predictive values at the prevalence of the selected rows.

    Parameters
    ----------
    bootstrap : Scored
        Outcomes and resample weights.
    predictions : Predicted
        Held-out predictions.
    row_mask : ndarray of bool, shape (n_rows,)
        Rows to include.

    Returns
    -------
    dict of str to Estimate or None
        ``sensitivity``, ``specificity``, ``ppv`` and ``npv``; None with too few speakers.
    """
    y, decisions = np.broadcast_arrays(bootstrap.y, predictions.decisions)
    proportion_masks = {
        "sensitivity": (decisions, y),
        "specificity": (~decisions, ~y),
        "ppv": (y, decisions),
        "npv": (~y, ~decisions),
    }
    metrics: Metrics = {}
    for metric, (numerator_mask, denominator_mask) in proportion_masks.items():
        if metric in ("sensitivity", "specificity"):
            speaker_count: float = bootstrap.count_speakers(row_mask & denominator_mask[0, 0])
        else:  # the decisions differ between resamples
            mean_fraction = float(np.nanmean(bootstrap.compute_mean(denominator_mask, row_mask)))
            speaker_count = bootstrap.count_speakers(row_mask) * mean_fraction
        estimate = None
        if speaker_count >= MIN_METRIC_SPEAKERS_PER_CLASS:
            proportions = bootstrap.compute_mean(numerator_mask, denominator_mask & row_mask)
            estimate = bootstrap.summarize_resamples(metric, proportions)
        metrics[metric] = None if estimate is None else estimate.widen_to_wilson_interval(speaker_count)
    return metrics


def compute_calibration_metrics(bootstrap: BootstrapScores, predictions: HeldOutPredictions) -> Metrics:
    """Estimate the Brier scores of the model and of the prevalence, and the calibration offset and slope.

    Parameters
    ----------
    bootstrap : Scored
        Outcomes and resample weights.
    predictions : Predicted
        Held-out probabilities.

    Returns
    -------
    dict of str to Estimate or None
        ``brier``, ``brier_of_base_rate``, ``calibration_offset`` and ``calibration_slope``.
    """
    y, probabilities = np.broadcast_arrays(bootstrap.y, predictions.values)
    mean_probability = bootstrap.compute_mean(probabilities)
    prevalence = bootstrap.compute_mean(y)
    variance = bootstrap.compute_mean(probabilities**2) - mean_probability**2
    covariance = bootstrap.compute_mean(probabilities * y) - mean_probability * prevalence
    resampled_metrics = {
        "brier": bootstrap.compute_mean((probabilities - y) ** 2),
        "brier_of_base_rate": bootstrap.compute_mean((predictions.baseline - bootstrap.y) ** 2),
        "calibration_offset": prevalence - mean_probability,
        "calibration_slope": covariance / np.where(variance > _MIN_PROBABILITY_VARIANCE, variance, np.nan),
    }
    return {metric: bootstrap.summarize_resamples(metric, values) for metric, values in resampled_metrics.items()}


def compute_calibration_curve(bootstrap: BootstrapScores, predictions: HeldOutPredictions) -> list[dict[str, float]]:
    """Compute a calibration curve over quantile bins of the predicted probability.

    Parameters
    ----------
    bootstrap : Scored
        Outcomes and resample weights.
    predictions : Predicted
        Held-out probabilities.

    Returns
    -------
    list of dict
        For each bin: the mean ``predicted`` probability, and the ``observed`` prevalence with ``low`` and ``high``.
    """
    bin_count = int(np.clip(bootstrap.count_speakers() // _SPEAKERS_PER_BIN, 2, _MAX_BIN_COUNT))
    y, probabilities = np.broadcast_arrays(bootstrap.y, predictions.values)
    bin_edges = np.quantile(probabilities[:, :_BIN_EDGE_RESAMPLE_COUNT], np.arange(1, bin_count) / bin_count)
    bin_indices = np.digitize(probabilities, bin_edges)
    curve_points = []
    for bin_index in range(bin_count):
        bin_mask = bin_indices == bin_index
        prevalence = bootstrap.summarize_resamples("observed", bootstrap.compute_mean(y, bin_mask))
        if prevalence is None:
            continue
        bin_speaker_count = bootstrap.count_speakers() * float(bootstrap.compute_mean(bin_mask).mean())
        prevalence = prevalence.widen_to_wilson_interval(bin_speaker_count)
        curve_points.append(
            {
                "predicted": float(np.nanmean(bootstrap.compute_mean(probabilities, bin_mask))),
                "observed": prevalence.value,
                "low": prevalence.low,
                "high": prevalence.high,
            }
        )
    return curve_points


def _compute_resampled_regression_metrics(
    bootstrap: BootstrapScores, predictions: HeldOutPredictions, row_mask: BoolArray
) -> dict[str, FloatArray]:
    """Compute MAE, RMSE and Lin's (1989) concordance of the model and of the baseline, and the reduction in RMSE."""
    metrics: dict[str, FloatArray] = {}
    for suffix, predicted_ratings in {"": predictions.values, "_of_mean": predictions.baseline}.items():
        y, values = np.broadcast_arrays(bootstrap.y, predicted_ratings)
        mean_squared_error = bootstrap.compute_mean((values - y) ** 2, row_mask)
        mean_product = bootstrap.compute_mean(values * y, row_mask)
        covariance = mean_product - bootstrap.compute_mean(values, row_mask) * bootstrap.compute_mean(y, row_mask)
        metrics |= {
            f"mae{suffix}": bootstrap.compute_mean(np.abs(values - y), row_mask),
            f"rmse{suffix}": np.sqrt(mean_squared_error),
            f"concordance{suffix}": 2 * covariance / (mean_squared_error + 2 * covariance + 1e-18),
        }
    return metrics | {"rmse_saved": metrics["rmse_of_mean"] - metrics["rmse"]}


def evaluate_regression(bootstrap: BootstrapScores, predictions: HeldOutPredictions) -> tuple[Estimate, bool]:
    """Estimate the MAE, and test the model against predicting the training mean.

    Parameters
    ----------
    bootstrap : Scored
        Scores, ratings and resample weights.
    predictions : Predicted
        Held-out predicted ratings.

    Returns
    -------
    mae : Estimate
        Mean absolute error, in units of the rating.
    is_significant : bool
        Whether the reduction in RMSE and the correlation are both significantly positive. The second condition rules
        out a gain from a constant offset alone.
    """
    metrics = _compute_resampled_regression_metrics(bootstrap, predictions, np.ones(len(bootstrap.y), bool))
    mae = bootstrap.summarize_resamples("mae", metrics["mae"])
    rmse_reduction = bootstrap.summarize_resamples("rmse_saved", metrics["rmse_saved"])
    assert mae is not None
    assert rmse_reduction is not None
    correlation = bootstrap.estimate_discrimination()
    has_lower_rmse = rmse_reduction.low > _MIN_RELATIVE_RMSE_REDUCTION * metrics["rmse_of_mean"][0]
    is_correlated = correlation is not None and correlation.low > 0
    return mae, bool(has_lower_rmse and is_correlated)


def compute_regression_metrics(
    bootstrap: BootstrapScores, predictions: HeldOutPredictions, row_mask: BoolArray
) -> Metrics:
    """Estimate the regression metrics of the model and of predicting the training mean.

    Parameters
    ----------
    bootstrap : Scored
        Ratings and resample weights.
    predictions : Predicted
        Held-out predicted ratings.
    row_mask : ndarray of bool, shape (n_rows,)
        Rows to include.

    Returns
    -------
    dict of str to Estimate or None
        ``mae``, ``rmse`` and ``concordance``, each also with the suffix ``_of_mean``, and ``rmse_saved``. All are None
        with too few speakers.
    """
    has_enough_speakers = bootstrap.count_speakers(row_mask) >= 2 * MIN_METRIC_SPEAKERS_PER_CLASS
    resampled_metrics = _compute_resampled_regression_metrics(bootstrap, predictions, row_mask)
    return {
        metric: bootstrap.summarize_resamples(metric, values) if has_enough_speakers else None
        for metric, values in resampled_metrics.items()
    }
