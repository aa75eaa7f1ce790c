import numpy as np
import pytest
from scipy.stats import norm, pearsonr
from sklearn.metrics import brier_score_loss, mean_absolute_error, precision_score, recall_score, roc_auc_score

from psyvox.stats.bootstrap import BootstrapScores
from psyvox.stats.metrics import (
    HeldOutPredictions,
    compute_calibration_curve,
    compute_calibration_metrics,
    compute_decision_metrics,
    compute_regression_metrics,
    evaluate_regression,
)
from psyvox.stats.power import compute_detectable_auc, compute_detectable_correlation


def build_bootstrap(scores, y, speakers=None) -> BootstrapScores:
    if speakers is None:
        speakers = np.arange(len(y))
    return BootstrapScores.from_scores(scores, y, speakers, np.random.default_rng(0), is_cross_validated=False)


def build_predictions(values, baseline):
    return HeldOutPredictions(values[None, None], values[None, None] > 0.5, np.full((1, 1, 1), baseline))


@pytest.mark.parametrize("seed", range(6))
def test_stratified_auc_counts_only_pairs_within_strata(seed):
    rng = np.random.default_rng(seed)
    speakers = np.repeat(np.arange(40), rng.integers(1, 4, 40))
    y = rng.random(len(speakers)) < 0.4
    strata = rng.integers(-1, 3, len(speakers))
    scores = rng.normal(y).round(seed % 3)
    weights = 1 / np.bincount(speakers)[speakers]
    pair_weights = np.outer(weights * y * (strata >= 0), weights * ~y) * np.equal.outer(strata, strata)
    concordance = (1 + np.sign(np.subtract.outer(scores, scores))) / 2
    bootstrap = build_bootstrap(scores, y, speakers)
    assert bootstrap.estimate_discrimination(strata).value == pytest.approx(
        (pair_weights * concordance).sum() / pair_weights.sum()
    )
    assert bootstrap.estimate_discrimination().value == pytest.approx(roc_auc_score(y, scores, sample_weight=weights))


def test_bootstrap_estimates_are_none_or_wide_for_small_samples():
    y = np.arange(8) < 4
    bootstrap = build_bootstrap(y * 1.0, y)
    assert bootstrap.estimate_discrimination(y.astype(np.int64)) is None
    assert bootstrap.estimate_discrimination().value == 1
    assert bootstrap.estimate_discrimination().low < 0.65
    assert (
        compute_decision_metrics(bootstrap, build_predictions(y * 1.0, 0.5), np.ones(8, bool))["sensitivity"].low < 0.55
    )


def test_decision_and_calibration_metrics_match_sklearn():
    rng = np.random.default_rng(0)
    probabilities = rng.random(3000)
    y = rng.random(3000) < probabilities
    bootstrap = build_bootstrap(probabilities, y)
    predictions = build_predictions(probabilities, y.mean())
    metrics = compute_decision_metrics(bootstrap, predictions, np.ones(3000, bool))
    metrics |= compute_calibration_metrics(bootstrap, predictions)
    expected = {
        "sensitivity": recall_score(y, probabilities > 0.5),
        "specificity": recall_score(~y, probabilities <= 0.5),
        "ppv": precision_score(y, probabilities > 0.5),
        "npv": precision_score(~y, probabilities <= 0.5),
        "brier": brier_score_loss(y, probabilities),
        "brier_of_base_rate": y.var(),
        "calibration_slope": np.polyfit(probabilities, y, 1)[0],
        "calibration_offset": y.mean() - probabilities.mean(),
    }
    assert {metric: estimate.value for metric, estimate in metrics.items()} == pytest.approx(expected)
    curve_points = compute_calibration_curve(bootstrap, predictions)
    assert max(abs(point["observed"] - point["predicted"]) for point in curve_points) < 0.06


def test_regression_metrics_and_stratified_correlation_match_reference_values():
    rng = np.random.default_rng(0)
    site_indices = np.arange(400) % 2
    y = rng.normal(10 * site_indices + 5)
    predicted_y = rng.normal(8 * site_indices + 7)
    bootstrap = build_bootstrap(predicted_y, y)
    metrics = compute_regression_metrics(bootstrap, build_predictions(predicted_y, 9), np.ones(400, bool))
    covariance = np.cov(y, predicted_y, ddof=0)[0, 1]
    expected_concordance = 2 * covariance / (y.var() + predicted_y.var() + (y.mean() - predicted_y.mean()) ** 2)
    assert metrics["concordance"].value == pytest.approx(expected_concordance)
    assert metrics["mae"].value == pytest.approx(mean_absolute_error(y, predicted_y))
    assert metrics["rmse_of_mean"].value == pytest.approx(np.sqrt(np.mean((y - 9) ** 2)))
    assert bootstrap.estimate_discrimination().value == pytest.approx(pearsonr(y, predicted_y)[0])
    stratified_correlation = bootstrap.estimate_discrimination(site_indices)
    assert -0.2 < stratified_correlation.low < 0 < stratified_correlation.high < 0.2


def test_detectable_effects_have_80_percent_power():
    rng = np.random.default_rng(0)
    y = np.arange(120) < 50
    effect_size = 2**0.5 * norm.ppf(compute_detectable_auc(50, 70, is_cross_validated=False))
    auc_detections = [
        build_bootstrap(rng.normal(effect_size * y), y).estimate_discrimination().low > 0.5 for _ in range(100)
    ]
    assert np.mean(auc_detections) == pytest.approx(0.8, abs=0.12)

    correlation = compute_detectable_correlation(120, is_cross_validated=False)
    correlation_detections = []
    for scores in rng.normal(0, correlation, (100, 120)):
        ratings = rng.normal(scores, np.sqrt(1 - correlation * correlation))
        _, is_significant = evaluate_regression(build_bootstrap(scores, ratings), build_predictions(scores, 0))
        correlation_detections.append(is_significant)
    assert np.mean(correlation_detections) == pytest.approx(0.8, abs=0.12)
