import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from psyvox.dsp.pdd.median_network import COLUMN_COUNT, apply_median_network


def test_apply_median_network_matches_numpy_on_all_binary_inputs():
    # By the zero-one principle, a min/max network that is correct for all binary inputs is correct for all inputs.
    for bit_patterns in np.arange(2**16).reshape(-1, COLUMN_COUNT):
        rows = ((bit_patterns >> np.arange(16)[:, None]) & 1).astype(np.int16)
        medians = np.empty(4 * COLUMN_COUNT, np.int16)
        apply_median_network(rows.ravel(), medians)
        expected_medians = np.median(sliding_window_view(rows, 13, axis=0), axis=2)
        np.testing.assert_array_equal(medians, expected_medians.ravel())
