import numpy as np
import pytest

from psyvox.stats.reliability import compute_icc


def test_icc_matches_shrout_and_fleiss_example():
    ratings = np.array([[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]], float)
    assert compute_icc(ratings.ravel(), np.repeat(np.arange(6), 4)) == pytest.approx(0.17, abs=0.005)


def test_icc_handles_unequal_counts_and_missing_values():
    rng = np.random.default_rng(0)
    speakers = np.repeat(np.arange(3000), rng.integers(1, 5, 3000))
    values = 2 * rng.standard_normal(3000)[speakers] + rng.standard_normal(len(speakers))
    values[::7] = np.nan
    assert compute_icc(values, speakers) == pytest.approx(0.8, abs=0.02)
    assert np.isnan(compute_icc(values[:20], np.arange(20)))
