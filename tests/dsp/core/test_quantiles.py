import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from psyvox.dsp.core.quantiles import compute_median, compute_running_median, compute_sorted_quantile


@pytest.mark.parametrize("value_count", [1, 2, 3, 10, 101])
def test_compute_sorted_quantile_and_median_match_numpy(value_count):
    values = np.random.default_rng(value_count).standard_normal(value_count)
    for probability in (0, 0.05, 0.25, 0.5, 0.9, 1):
        assert compute_sorted_quantile(np.sort(values), probability) == pytest.approx(
            np.quantile(values, probability), abs=1e-12
        )
    assert compute_median(values) == pytest.approx(np.median(values), abs=1e-12)


@pytest.mark.parametrize("pad_value", [None, 0.0, -3.0])
@pytest.mark.parametrize("value_count", [1, 2, 5, 6, 7, 11, 40])
def test_compute_running_median_matches_median_of_padded_windows(value_count, pad_value):
    values = np.random.default_rng(value_count).standard_normal(value_count)
    if pad_value is None:
        padded_values = np.pad(values, 5, "symmetric")
    else:
        padded_values = np.pad(values, 5, constant_values=pad_value)
    expected_medians = np.median(sliding_window_view(padded_values, 11), axis=1)
    np.testing.assert_array_equal(compute_running_median(values, 11, pad_value=pad_value), expected_medians)
