"""Compute a sparkline per speaker and measure. The template draws them as inline SVG, since a study has hundreds."""

from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from psyvox.features.sets import f0, pdd, timing, voice_quality
from psyvox.workflows.longitudinal.result import FollowResult
from psyvox.workflows.longitudinal.trajectories import SCORE_COLUMN

_WIDTH_PX = 104
_HEIGHT_PX = 52
_MARGIN_PX = 6
_MAX_SERIES_COUNT = 200
_MAX_MEASURE_COUNT = 6
_MIN_OBSERVED_FRACTION = 0.5
_PREFERRED_MEASURE_HEADINGS = {
    SCORE_COLUMN: "Model's score",
    f0.FEATURE_SET.get_column("median_hz"): "Pitch",
    f0.FEATURE_SET.get_column("std_st"): "Intonation",
    timing.FEATURE_SET.get_column("speech_rate_per_s"): "Speech rate",
    timing.FEATURE_SET.get_column("pause_share"): "Pauses",
    voice_quality.FEATURE_SET.get_column("cpps_db"): "Clarity (CPPS)",
    pdd.FEATURE_SET.get_column("median.mid"): "PDD",
    voice_quality.FEATURE_SET.get_column("jitter_local"): "Jitter",
    voice_quality.FEATURE_SET.get_column("hnr_db"): "HNR",
}


def build_longitudinal_figures(result: FollowResult) -> dict[str, Any]:
    """Build the sparkline table of a longitudinal report.

    Speakers are identified by pseudonym and visits by number, since a date can also identify a patient.

    Parameters
    ----------
    result : FollowResult
        The return value of `psyvox.follow`.

    Returns
    -------
    dict
        ``headings``, by displayed measure; ``rows``, with the sparklines of each displayed speaker and task;
        ``n_series``, the row count before truncation; ``device_changes``; and a sparkline's ``width`` and ``height``
        in pixels.
    """
    pseudonyms = result.pseudonyms.set_index("speaker")["pseudonym"]
    visits = result.visits.assign(speaker=result.visits["speaker"].map(pseudonyms))
    headings = {"rating": result.settings["target"]} if visits["rating"].notna().any() else {}
    headings |= {name: _PREFERRED_MEASURE_HEADINGS.get(name, name) for name in _select_measures(result)}
    columns = list(headings)
    noise_limits = result.measures.set_index(["task", "measure"])["noise_limit"]
    visits_by_series = visits.groupby(["speaker", "task"])
    changes = visits[columns] - visits_by_series[columns].transform("first")
    max_changes = changes.abs().groupby(visits["task"]).max()

    rows = []
    for (speaker, task), series_visits in islice(visits_by_series, _MAX_SERIES_COUNT):
        sparklines = []
        for column in columns:
            noise_limit = noise_limits.get((task, column), np.nan)
            sparklines.append(_build_sparkline(series_visits, column, noise_limit, max_changes.loc[task, column]))
        rows.append({"speaker": speaker, "task": task, "n_visits": len(series_visits), "sparklines": sparklines})

    device_changes = visits.loc[visits["device_change"] != "", ["speaker", "task", "number", "device_change"]]
    device_changes = device_changes.sort_values("speaker", kind="stable")
    return {
        "device_changes": device_changes.to_dict("records"),
        "headings": headings,
        "rows": rows,
        "n_series": visits_by_series.ngroups,
        "width": _WIDTH_PX,
        "height": _HEIGHT_PX,
    }


def _select_measures(result: FollowResult) -> list[str]:
    """Return up to `_MAX_MEASURE_COUNT` measures that most visits have, the preferred ones first."""
    visits = result.visits
    usable_measures = [
        name
        for name in result.measures["measure"].unique()
        if name in visits and visits[name].notna().mean() > _MIN_OBSERVED_FRACTION
    ]
    preferred_measures = [name for name in _PREFERRED_MEASURE_HEADINGS if name in usable_measures]
    return list(dict.fromkeys([*preferred_measures, *usable_measures]))[:_MAX_MEASURE_COUNT]


def _build_sparkline(visits: pd.DataFrame, column: str, noise_limit: float, max_change: float) -> dict[str, Any]:
    """Return the points of one series and the half-height of its noise band, in pixels.

    The baseline is at half height. ``noise_limit`` and ``max_change`` are per task, so its speakers share one scale.
    """
    changes = visits[column] - visits[column].iloc[0]
    half_range = np.nanmax([max_change, noise_limit, 0]) or 1
    pixels_per_unit = (_HEIGHT_PX / 2 - _MARGIN_PX) / half_range
    points = visits[["number", "device_change"]].assign(
        x=_MARGIN_PX + visits["time"] / visits["time"].max() * (_WIDTH_PX - 2 * _MARGIN_PX),
        y=_HEIGHT_PX / 2 - changes * pixels_per_unit,
        value=visits[column],
        is_reliable_change=changes.abs() > noise_limit,
    )
    return {
        "noise_limit_px": None if np.isnan(noise_limit) else noise_limit * pixels_per_unit,
        "points": points.dropna().to_dict("records"),
    }
