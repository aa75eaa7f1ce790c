import numpy as np
import pytest

from psyvox.model_selection.selection_rules import (
    GroupMeanSelectionRule,
    compute_expected_null_auc_gain,
    select_highest_auc,
)
from psyvox.stats.auc import compute_auc


def test_group_mean_rule_selects_highest_auc_for_single_group():
    aucs = np.random.default_rng(0).integers(0, 9, (30, 50)) / 8
    np.testing.assert_array_equal(GroupMeanSelectionRule([30], [0])(aucs), select_highest_auc(aucs))


def test_group_mean_rule_ignores_outlier_in_inferior_group():
    assert GroupMeanSelectionRule([2, 3], [0, 0])(np.array([0.68, 0.7, 0.5, 0.9, 0.5])) == 1


def test_group_mean_rule_requires_exceeding_margin():
    aucs = np.array([[0.5, 0.5, 0.98, 0.98, 1], [0.59, 0.61, 1, 0.99, 1]])
    assert list(GroupMeanSelectionRule([1, 1], [0, 0.1])(aucs)) == [0, 1, 0, 0, 0]
    assert list(GroupMeanSelectionRule([1, 1], [0, 0.05])(aucs)) == [1, 1, 1, 0, 0]


@pytest.mark.parametrize("group_count", [1, 3, 12])
def test_expected_null_auc_gain_matches_simulation(group_count):
    rng = np.random.default_rng(0)
    y = np.arange(60) < 20
    speakers = np.arange(60)
    max_aucs = [
        max(compute_auc(scores, y, speakers) for scores in rng.standard_normal((group_count, 60))) for _ in range(400)
    ]
    assert np.mean(max_aucs) - 0.5 == pytest.approx(compute_expected_null_auc_gain(group_count, y, speakers), abs=0.01)
