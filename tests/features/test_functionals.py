import numpy as np
import pytest
import scipy.stats

from psyvox.features.functionals import summarize_frames
from psyvox.reasons import Reason, ReasonCode


@pytest.mark.parametrize("frame_count", [5, 8, 101])
def test_summarize_frames_matches_numpy(frame_count):
    values = np.random.default_rng(frame_count).standard_normal(frame_count)
    dense_column = np.r_[np.nan, values]
    sparse_column = np.r_[1.0, np.full(frame_count, np.nan)]
    statistics = ("mean", "median", "std", "iqr")
    features = summarize_frames(("a", "b"), np.c_[dense_column, sparse_column], "detail", statistics)
    expected_values = [values.mean(), np.median(values), values.std(ddof=1), scipy.stats.iqr(values)]
    expected_reasons = [Reason(ReasonCode.INSUFFICIENT_DATA, "detail")] * len(statistics)
    assert list(features.values()) == [*map(pytest.approx, expected_values), *expected_reasons]
