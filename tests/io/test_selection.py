import numpy as np
import pytest

from psyvox.io.intervals import compute_total_duration_s, merge_intervals, subtract_intervals
from psyvox.io.selection import Selection


def collect_covered_seconds(spans):
    return {second for start_s, end_s in spans for second in range(int(start_s), int(end_s))}


@pytest.mark.parametrize("seed", range(20))
def test_subtract_intervals_matches_set_difference(seed):
    spans, excluded_spans = np.random.default_rng(seed).integers(0, 40, (2, 6, 2))
    difference = subtract_intervals(merge_intervals(spans), merge_intervals(excluded_spans))
    expected_seconds = collect_covered_seconds(spans) - collect_covered_seconds(excluded_spans)
    assert collect_covered_seconds(difference) == expected_seconds
    assert compute_total_duration_s(difference) == len(expected_seconds)
    assert (np.diff(np.ravel(difference)) > 0).all()


def test_selection_clips_turns_to_time_range():
    assert Selection(start_s=2, end_s=8, turns=((0, 1), (1.5, 3), (7, 9))).spans == ((2, 3), (7, 8))
    assert Selection(start_s=2).spans == ((2, np.inf),)
