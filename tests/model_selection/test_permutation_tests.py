import numpy as np
import pytest
from scipy.stats import kstest, ttest_ind

from psyvox.model_selection import permutation_tests
from psyvox.model_selection.permutation_tests import (
    PermutedOutcomes,
    compute_association_p_values,
    compute_search_p_value,
)

OUTCOME_TYPES = ["by speaker", "by visit", "rating"]


def simulate_null_data(rng, outcome_type):
    """Simulate features that are correlated within speakers, with more recordings per control than per case."""
    is_case = np.arange(30) < 10
    speakers = np.repeat(np.arange(30), np.where(is_case, rng.integers(1, 3, 30), rng.integers(2, 6, 30)))
    outcomes = {
        "by speaker": is_case[speakers],
        "by visit": is_case[speakers] ^ (rng.random(len(speakers)) < 0.25),
        "rating": rng.gamma(2, 5, 30)[speakers] + rng.normal(0, 2, len(speakers)),
    }
    feature_groups = [
        rng.normal(size=(30, feature_count))[speakers] + rng.normal(0, 0.4, (len(speakers), feature_count))
        for feature_count in (2, 8, 150)
    ]
    return feature_groups, outcomes[outcome_type], speakers


@pytest.mark.parametrize("outcome_type", OUTCOME_TYPES)
def test_permutation_p_values_are_uniform_on_null_data(outcome_type, monkeypatch):
    monkeypatch.setattr(permutation_tests, "PERMUTATION_COUNT", 99)
    rng = np.random.default_rng(0)
    search_p_values = []
    min_association_p_values = []
    for _ in range(120):
        feature_groups, y, speakers = simulate_null_data(rng, outcome_type)
        permutations = PermutedOutcomes.from_outcome(y, speakers, rng)
        search_p_values.append(compute_search_p_value(feature_groups, permutations).value)
        designs = np.split(feature_groups[1], 8, axis=1)
        min_association_p_values.append(compute_association_p_values(designs, permutations).min())
    for p_values in np.array([search_p_values, min_association_p_values]):
        assert np.mean(p_values <= 0.05) <= 0.1  # 2.5 standard errors above 0.05
    assert kstest(search_p_values, "uniform").pvalue > 0.01


@pytest.mark.parametrize("outcome_type", OUTCOME_TYPES)
def test_search_p_value_detects_single_informative_group(outcome_type):
    rng = np.random.default_rng(1)
    feature_groups, y, speakers = simulate_null_data(rng, outcome_type)
    feature_groups[0] += 1.2 * (y / y.std())[:, None]
    p_estimate = compute_search_p_value(feature_groups, PermutedOutcomes.from_outcome(y, speakers, rng))
    assert 0 < p_estimate.low < p_estimate.value < p_estimate.high < 0.02


def test_association_p_values_match_t_test_and_adjust_only_for_distinct_designs():
    rng = np.random.default_rng(0)
    y = np.arange(80) < 30
    x = rng.normal(size=(80, 1))
    permutations = PermutedOutcomes.from_outcome(y, np.arange(80), rng)
    x[y] += 0.45 - x[y].mean() + x[~y].mean()
    (unadjusted_p,) = compute_association_p_values([x], permutations)
    assert unadjusted_p == pytest.approx(ttest_ind(x[y, 0], x[~y, 0]).pvalue, abs=0.015)
    assert compute_association_p_values([x, -x, 3 * x], permutations) == pytest.approx([unadjusted_p] * 3)

    designs = [x, *rng.normal(size=(9, 80, 1))]
    assert compute_association_p_values(designs, permutations)[0] > 3 * unadjusted_p
    designs = [x, *rng.normal(size=(9, 80, 1))]
    hypothesis_weights = np.r_[1, [0.01] * 9]
    assert compute_association_p_values(designs, permutations, hypothesis_weights)[0] < 1.3 * unadjusted_p
    designs = [y[:, None] * 1.0, *rng.normal(size=(30, 80, 1))]
    assert compute_association_p_values(designs, permutations)[0] == 1 / 2000
