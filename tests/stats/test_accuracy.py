import numpy as np
import pytest
import scipy.stats

from psyvox.stats.accuracy import compute_accuracy_interval, compute_balanced_accuracy


@pytest.mark.parametrize("correct_count", [0, 11, 17, 20])
def test_accuracy_interval_matches_scipy_for_equal_classes(correct_count):
    y = np.arange(20) % 2 == 1
    speakers = np.arange(20)
    decisions = y ^ (speakers >= correct_count)
    expected_interval = scipy.stats.binomtest(correct_count, 20).proportion_ci(method="wilson")
    assert compute_balanced_accuracy(decisions, y, speakers) == pytest.approx(correct_count / 20)
    assert compute_accuracy_interval(correct_count / 20, y, speakers) == pytest.approx(expected_interval)


def test_accuracy_interval_accounts_for_imbalance_and_repeated_speakers():
    row_indices = np.arange(100)
    balanced_interval = compute_accuracy_interval(0.8, row_indices[:20] < 10, row_indices[:20])
    assert compute_balanced_accuracy(row_indices < 0, row_indices < 5, row_indices) == 0.5
    assert compute_accuracy_interval(0.8, row_indices < 5, row_indices)[0] < balanced_interval[0]
    assert compute_accuracy_interval(0.8, row_indices < 50, row_indices % 20) == balanced_interval
