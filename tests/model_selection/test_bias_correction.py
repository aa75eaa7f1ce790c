import numpy as np
import pytest
from scipy.stats import norm
from sklearn.metrics import roc_auc_score

from psyvox.model_selection.bias_correction import BootstrapSelection
from psyvox.model_selection.cross_validation import assign_speaker_folds
from psyvox.stats.auc import compute_resampled_auc, compute_roc_curve


@pytest.mark.parametrize("seed", range(10))
def test_resampled_auc_matches_sklearn_with_ties_and_unequal_row_counts(seed):
    rng = np.random.default_rng(seed)
    speakers = np.repeat(np.arange(15), rng.integers(1, 8, 15))
    y = rng.random(len(speakers)) < 0.4
    scores = rng.standard_normal(len(speakers)).round(seed % 3)
    draw_counts = np.c_[np.ones(15), rng.integers(0, 4, (15, 6))].astype(np.float32)
    resample_weights = draw_counts[speakers].T / np.bincount(speakers)[speakers]
    expected_aucs = [roc_auc_score(y, scores, sample_weight=weights) for weights in resample_weights]
    np.testing.assert_allclose(compute_resampled_auc(scores, y, speakers, draw_counts), expected_aucs)
    false_positive_rates, true_positive_rates = compute_roc_curve(scores, y, speakers)
    assert np.trapezoid(true_positive_rates, false_positive_rates) == pytest.approx(expected_aucs[0])


def compute_nearest_mean_scores(x, y, folds):
    """Return nested scores of a nearest-mean classifier; ``x`` is (n_candidates, n_rows, n_features)."""
    scores = np.empty((len(folds), 5, len(x), len(y)))
    for repeat, outer_fold, inner_fold in np.ndindex(len(folds), 5, 5):
        train_mask = ~np.isin(folds[repeat], [outer_fold, inner_fold])
        test_mask = folds[repeat] == inner_fold
        case_means = x[:, train_mask & y].mean(axis=1, keepdims=True)
        control_means = x[:, train_mask & ~y].mean(axis=1, keepdims=True)
        centered_x = x[:, test_mask] - (case_means + control_means) / 2
        scores[repeat, outer_fold][:, test_mask] = (centered_x * (case_means - control_means)).sum(axis=2)
    return scores


def test_corrected_auc_is_unbiased_on_null_data_unlike_unnested_auc():
    rng = np.random.default_rng(0)
    speakers = np.repeat(np.arange(40), 3)
    y = speakers < 20
    nested_aucs = []
    unnested_aucs = []
    for _ in range(60):
        x = rng.normal(size=(10, 40, 20))[:, speakers] + rng.normal(0, 0.3, (10, 120, 20))
        folds = assign_speaker_folds(y, speakers, fold_count=5, repeat_count=2, rng=rng)
        scores = compute_nearest_mean_scores(x, y, folds)
        selection = BootstrapSelection.from_nested_scores(scores, folds, y, speakers, rng=rng)
        nested_aucs.append(selection.estimate_corrected_auc()[0].value)
        unnested_aucs.append(selection.compute_unnested_aucs().mean())
    assert np.mean(unnested_aucs) > 0.55
    assert np.mean(nested_aucs) == pytest.approx(0.5, abs=0.02)


def test_corrected_auc_covers_true_auc_of_informative_candidate():
    rng = np.random.default_rng(0)
    y = np.arange(1500) < 600
    speakers = np.arange(1500)
    x = rng.standard_normal((5, 1500, 1))
    x[3, :, 0] += y
    folds = assign_speaker_folds(y, speakers, fold_count=5, repeat_count=2, rng=rng)
    selection = BootstrapSelection.from_nested_scores(
        compute_nearest_mean_scores(x, y, folds), folds, y, speakers, rng=rng
    )
    estimate, is_significant = selection.estimate_corrected_auc()
    assert estimate.low < norm.cdf(0.5**0.5) < estimate.high < estimate.low + 0.08
    assert is_significant


def test_corrected_auc_adjusts_significance_for_comparison_count():
    rng = np.random.default_rng(0)
    y = np.arange(60) < 30
    speakers = np.arange(60)
    noise = rng.standard_normal(60)
    folds = assign_speaker_folds(y, speakers, fold_count=5, repeat_count=1, rng=rng)

    def evaluate_effect_size(effect_size, comparison_count):
        scores = np.broadcast_to(noise + effect_size * y, (1, 5, 1, 60)).astype(np.float32)
        selection = BootstrapSelection.from_nested_scores(scores, folds, y, speakers, rng=np.random.default_rng(1))
        return selection.estimate_corrected_auc(comparison_count=comparison_count)

    effect_sizes = np.arange(0, 3, 0.2)
    unadjusted_results = [evaluate_effect_size(effect_size, 1) for effect_size in effect_sizes]
    adjusted_results = [evaluate_effect_size(effect_size, 10) for effect_size in effect_sizes]
    unadjusted_estimates, unadjusted_significance = zip(*unadjusted_results, strict=True)
    adjusted_estimates, adjusted_significance = zip(*adjusted_results, strict=True)
    assert all(is_significant == (estimate.low > 0.5) for estimate, is_significant in unadjusted_results)
    assert unadjusted_estimates == adjusted_estimates
    assert 0 < sum(adjusted_significance) < sum(unadjusted_significance)
