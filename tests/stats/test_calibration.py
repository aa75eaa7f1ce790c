import numpy as np
import pytest
from scipy.stats import norm
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_curve

from psyvox.model_selection.bias_correction import BootstrapSelection
from psyvox.model_selection.cross_validation import assign_speaker_folds
from psyvox.stats.calibration import Calibration, compute_decision_thresholds, compute_shrinkage_factor

RNG = np.random.default_rng(0)
LABELS = RNG.random(2000) < 0.3
WEIGHTS = RNG.uniform(0.2, 1, 2000)
SCORES = RNG.normal([1.5 * LABELS, 0.3 * LABELS, -1.0 * LABELS])


def test_calibration_matches_sklearn_and_returns_prevalence_for_inverted_model():
    probabilities = Calibration.fit(SCORES, LABELS, WEIGHTS)(SCORES)
    for actual, scores in zip(probabilities[:2], SCORES[:, :, None], strict=False):
        expected = LogisticRegression(alpha=0).fit(scores, LABELS, sample_weight=WEIGHTS).predict_proba(scores)[:, 1]
        np.testing.assert_allclose(actual, expected, atol=0.006)
    np.testing.assert_allclose(probabilities[2], np.average(LABELS, weights=WEIGHTS), atol=0.002)


def test_calibration_returns_platt_targets_for_separable_classes():
    y = np.arange(10) < 5
    calibration = Calibration.fit(y[None] * 1.0, y, np.ones(10))
    assert calibration(np.array([[0.0, 1]]))[0] == pytest.approx([1 / 7, 6 / 7])


def test_calibration_shrinks_least_squares_line_toward_mean_rating():
    ratings = 20 + 3 * SCORES[0] + SCORES[1]
    full_fit = Calibration.fit(SCORES[:1], ratings, WEIGHTS, shrinkage_factor=1)
    shrunken_fit = Calibration.fit(SCORES[:1], ratings, WEIGHTS, shrinkage_factor=0.5)
    expected_coefficients = np.polyfit(SCORES[0], ratings, 1, w=WEIGHTS**0.5)
    assert [full_fit.slopes[0], full_fit.intercepts[0]] == pytest.approx(expected_coefficients)
    assert shrunken_fit.slopes == pytest.approx(full_fit.slopes / 2)
    assert shrunken_fit(SCORES[:1])[0] @ WEIGHTS == pytest.approx(ratings @ WEIGHTS)


def test_shrinkage_factor_is_probit_ratio_and_zero_below_chance():
    assert compute_shrinkage_factor(norm.cdf(0.3), norm.cdf(0.6), is_regression=False) == pytest.approx(0.5)
    assert (
        compute_shrinkage_factor(0.45, 0.7, is_regression=False)
        == compute_shrinkage_factor(-0.1, 0.3, is_regression=True)
        == 0
    )


def test_decision_threshold_approaches_max_youden_index_with_imbalanced_classes():
    threshold = compute_decision_thresholds(SCORES, LABELS, WEIGHTS)[0]
    false_positive_rates, true_positive_rates, _ = roc_curve(LABELS, SCORES[0])
    youden_index = np.mean(SCORES[0, LABELS] > threshold) - np.mean(SCORES[0, ~LABELS] > threshold)
    assert threshold == pytest.approx(0.75, abs=0.06)
    assert youden_index > (true_positive_rates - false_positive_rates).max() - 0.02


def test_held_out_predictions_ignore_test_fold_labels():
    y = np.arange(60) % 2 == 0
    speakers = np.arange(60)
    folds = assign_speaker_folds(y, speakers, fold_count=5, repeat_count=1, rng=np.random.default_rng(0))
    scores = np.random.default_rng(1).normal(y, size=(1, 5, 4, 60)).astype(np.float32)
    test_mask = folds[0] == 2
    expected = BootstrapSelection.from_nested_scores(
        scores, folds, y, speakers, rng=np.random.default_rng(2)
    ).compute_predictions()
    actual = BootstrapSelection.from_nested_scores(
        scores, folds, y ^ test_mask, speakers, rng=np.random.default_rng(2)
    ).compute_predictions()
    np.testing.assert_array_equal(expected.values[..., test_mask], actual.values[..., test_mask])
    np.testing.assert_array_equal(expected.decisions[..., test_mask], actual.decisions[..., test_mask])
    assert not np.allclose(expected.values[..., ~test_mask], actual.values[..., ~test_mask], atol=0.05)
