"""Compute each visit's change from baseline, and each measure's reliability and correlation with the rating.

A series is the visits of one speaker with one task. A segment is a run of consecutive visits of a series between which
the recording setup did not change.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from psyvox.stats.effect_sizes import add_q_values
from psyvox.stats.longitudinal import (
    MIN_CORRELATION_SPEAKER_COUNT,
    MIN_RETEST_PAIR_COUNT,
    compute_reliable_change_limits,
    compute_within_speaker_correlations,
)
from psyvox.stats.reliability import compute_icc
from psyvox.workflows.longitudinal.device_changes import find_device_changes

SCORE_COLUMN = "score"
SERIES_COLUMNS = ["speaker", "task"]
_VISIT_COLUMNS = [*SERIES_COLUMNS, "visit", "number", "time", "n_recordings", "device_change", "rating"]
_MIN_STABLE_PAIR_COUNT = 20


@dataclass(frozen=True)
class Trajectories:
    """The tables of a `FollowResult`, which documents them."""

    visits: pd.DataFrame
    changes: pd.DataFrame
    measures: pd.DataFrame


def compute_trajectories(
    metadata: pd.DataFrame, measure_values: pd.DataFrame, device_properties: pd.DataFrame, *, rating_tolerance: float
) -> Trajectories:
    """Average the recordings of each visit, and compare each visit with the first of its series.

    Parameters
    ----------
    metadata : pandas.DataFrame
        The ``speaker``, ``task``, ``time``, ``visit`` and ``rating`` of each recording.
    measure_values : pandas.DataFrame
        A column per measure, with the index of ``metadata``.
    device_properties : pandas.DataFrame
        The result of `read_device_properties`, with the same index.
    rating_tolerance : float
        The maximum change of the rating between two visits of a speaker who is stable.

    Returns
    -------
    Trajectories
    """
    visit_indices = metadata.groupby([*SERIES_COLUMNS, "time"]).ngroup()
    visits = metadata.groupby(visit_indices).first()
    visits["rating"] = metadata["rating"].groupby(visit_indices).mean()
    visits["n_recordings"] = visit_indices.value_counts()
    visit_values = measure_values.groupby(visit_indices).mean()
    visit_properties = device_properties.groupby(visit_indices).first()

    series_indices = visits.groupby(SERIES_COLUMNS).ngroup()
    visits["number"] = series_indices.groupby(series_indices).cumcount() + 1
    visits["time"] -= visits["time"].groupby(series_indices).transform("first")
    baseline_properties = visit_properties.groupby(series_indices).transform("first")
    visits["device_change"] = find_device_changes(visit_properties, baseline_properties)
    segment_ids = _assign_segment_ids(visits, visit_properties, series_indices)

    measures = _summarize_measures(visits, visit_values, segment_ids, rating_tolerance)
    changes = _compute_baseline_changes(visits, visit_values, series_indices, measures)
    # A user's column can have the name of one of `_VISIT_COLUMNS`.
    value_columns = visit_values.rename(columns={column: f"input.{column}" for column in _VISIT_COLUMNS})
    visit_table = visits[_VISIT_COLUMNS].join(value_columns).reset_index(drop=True)
    return Trajectories(visit_table, changes, measures)


def _assign_segment_ids(visits: pd.DataFrame, visit_properties: pd.DataFrame, series_indices: pd.Series) -> pd.Series:
    """Return each visit's segment. One starts at a baseline, and where a property differs from its last known value."""
    last_known_properties = visit_properties.groupby(series_indices).ffill()
    previous_properties = last_known_properties.groupby(series_indices).shift()
    has_setup_change = find_device_changes(visit_properties, previous_properties) != ""
    is_baseline = visits["number"] == 1
    return (has_setup_change | is_baseline).cumsum()


def _summarize_measures(
    visits: pd.DataFrame, visit_values: pd.DataFrame, segment_ids: pd.Series, rating_tolerance: float
) -> pd.DataFrame:
    """Return a row per task and measure, with q-values over all rows."""
    task_summaries = []
    for task, task_visits in visits.groupby("task"):
        task_values = visit_values.loc[task_visits.index]
        summary = _summarize_task(task_visits, task_values, segment_ids[task_visits.index], rating_tolerance)
        task_summary = summary.reset_index(names="measure").assign(task=task)
        task_summaries.append(task_summary[["task", "measure", *summary.columns]])
    measures = add_q_values(pd.concat(task_summaries, ignore_index=True)).rename(columns={"differs": "follows"})
    return measures[[*measures.columns.drop("note"), "note"]]


def _summarize_task(
    visits: pd.DataFrame, visit_values: pd.DataFrame, segment_ids: pd.Series, rating_tolerance: float
) -> pd.DataFrame:
    """Return each measure's reliable change limit, ICC and correlation with the rating, all within segments."""
    differences = visit_values.groupby(segment_ids).diff()
    is_stable = visits["rating"].groupby(segment_ids).diff().abs() <= rating_tolerance
    if is_stable.sum() >= _MIN_STABLE_PAIR_COUNT:
        summary = compute_reliable_change_limits(differences[is_stable])
        summary["noise_from"] = "visits with a steady rating"
    else:
        summary = compute_reliable_change_limits(differences)
        summary["noise_from"] = "all visits"
    summary["icc"] = [compute_icc(values.to_numpy(), segment_ids.to_numpy()) for _, values in visit_values.items()]
    correlations = compute_within_speaker_correlations(visit_values, visits["rating"], segment_ids, visits["speaker"])
    summary = summary.join(correlations)

    has_too_few_pairs = summary["n_pairs"] < MIN_RETEST_PAIR_COUNT
    is_untested = summary["p"].isna()
    masks_by_note = {
        f"its noise needs {MIN_RETEST_PAIR_COUNT} pairs of visits that were recorded alike": has_too_few_pairs,
        "it does not vary from visit to visit": summary["noise_limit"].isna(),
        "no rating is given": is_untested & visits["rating"].isna().all(),
        f"an interval needs {MIN_CORRELATION_SPEAKER_COUNT} speakers whose rating changes": is_untested,
    }
    summary["note"] = np.select(list(masks_by_note.values()), list(masks_by_note), "")
    return summary


def _compute_baseline_changes(
    visits: pd.DataFrame, visit_values: pd.DataFrame, series_indices: pd.Series, measures: pd.DataFrame
) -> pd.DataFrame:
    """Return a row per follow-up visit and measure. A measure that is missing at the first visit has no baseline."""
    follow_up_indices = visits.index[visits["number"] > 1]
    baseline_indices_by_series = visits.index[visits["number"] == 1]
    baseline_indices = baseline_indices_by_series[series_indices[follow_up_indices]]
    measure_count = visit_values.shape[1]
    changes = visits.loc[follow_up_indices.repeat(measure_count), [*SERIES_COLUMNS, "visit", "device_change"]].assign(
        measure=np.tile(visit_values.columns, len(follow_up_indices)),
        baseline=visit_values.loc[baseline_indices].to_numpy().ravel(),
        value=visit_values.loc[follow_up_indices].to_numpy().ravel(),
    )
    changes["change"] = changes["value"] - changes["baseline"]
    changes = changes.merge(measures[["task", "measure", "noise_limit"]], how="left")
    is_reliable_change = (changes["change"].abs() > changes["noise_limit"]).astype("boolean")
    is_undetermined = changes["change"].isna() | changes["noise_limit"].isna()
    return changes.assign(beyond_noise=is_reliable_change.mask(is_undetermined))
