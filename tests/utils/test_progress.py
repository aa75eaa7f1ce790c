from itertools import pairwise

import pytest

import psyvox
from psyvox.utils.progress import ProgressTracker
from tests.support import read_demo_rows


def test_tracker_maps_nested_ranges():
    events = []
    tracker = ProgressTracker([events.append])
    _, second_half = tracker.select_range(0.2, 0.6).split_range(2)
    assert list(second_half.track_items("stage", "ab")) == ["a", "b"]
    tracker("repeated stage", 0, 5)
    tracker.finish()
    assert [event.fraction for event in events] == pytest.approx([0.4, 0.5, 0.6, 0.6, 0.6, 1])


def run_follow(rows, **options):
    return psyvox.follow(rows.assign(visit=rows.index % 2, task="reading"), features="f0", **options)


@pytest.mark.parametrize(
    ("run_job", "expected_stage"),
    [
        (lambda rows, **options: psyvox.extract(rows, features="f0", cache=False, **options), "Measuring"),
        (lambda rows, **options: psyvox.extract(rows, features="f0", **options), "Looking in the cache"),
        (lambda rows, **options: psyvox.check(rows, **options), "Looking in the cache"),
        (lambda rows, **options: psyvox.study(rows, features="f0", **options), "Auditing confounds"),
        (lambda rows, **options: psyvox.train(rows, features="f0", **options), "Permutation test"),
        (run_follow, "Comparing visits"),
    ],
)
def test_job_reports_monotonic_progress_to_both_callbacks(quick_search, demo_table, run_job, expected_stage):
    events = []
    calls = []
    run_job(read_demo_rows(demo_table), jobs=1, on_progress=events.append, progress=lambda *call: calls.append(call))
    assert calls == [(event.stage, event.completed_count, event.total_count) for event in events]
    assert expected_stage in {event.stage for event in events}
    assert events[0].fraction < 0.05
    assert events[-1].fraction == 1
    for previous_event, event in pairwise(events):
        assert event.fraction >= previous_event.fraction
        assert event.stage == previous_event.stage or event.completed_count == 0
