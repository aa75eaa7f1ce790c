"""Draw the per-feature effects of a study."""

import math
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from psyvox.evaluation.comparison import Comparison
from psyvox.report.figures.rendering import (
    BLUE,
    GRAY,
    ORANGE,
    REFERENCE_LINE_STYLE,
    RenderedImage,
    format_label,
    render_figure,
)

_MAX_EFFECT_COUNT = 15
_GRID_COLUMN_COUNT = 3
_MAX_JITTER = 0.22


def render_effect_figures(pair: Comparison) -> dict[str, RenderedImage]:
    """Render the most significant effects of one comparison.

    Parameters
    ----------
    pair : Pair
        The comparison.

    Returns
    -------
    dict of str to RenderedImage
        ``effects``, a forest plot, and ``features``, the per-speaker values of its first features. It is empty if no
        feature was tested.
    """
    top_effects = pair.feature_effects.dropna(subset="p")[:_MAX_EFFECT_COUNT]
    if top_effects.empty:
        return {}
    effect_count = len(top_effects)
    panel_count = min(effect_count, pair.plot_table.shape[1] - 1)
    row_count = math.ceil(panel_count / _GRID_COLUMN_COUNT)
    return {
        "effects": render_figure(
            _draw_forest_plot, (8, 1.1 + 0.22 * effect_count), top_effects, bool(pair.rating_column)
        ),
        "features": render_figure(
            _draw_feature_values, (8, 2.1 * row_count), pair, effect_count, nrows=row_count, ncols=_GRID_COLUMN_COUNT
        ),
    }


def draw_strip_plot(axes: Axes, control_values: pd.Series, case_values: pd.Series) -> None:
    """Draw a jittered point per speaker and the median of each class.

    Parameters
    ----------
    axes : Axes
        The axes to draw on.
    control_values, case_values : Series
        One value per speaker. NaN is skipped.
    """
    rng = np.random.default_rng(0)
    for position, (values, color) in enumerate([(control_values.dropna(), BLUE), (case_values.dropna(), ORANGE)]):
        jitter = rng.uniform(-_MAX_JITTER, _MAX_JITTER, len(values))
        axes.plot(position + jitter, values, "o", color=color, alpha=0.6, ms=4.5, mew=0)
        axes.hlines(values.median(), position - 0.33, position + 0.33, color="black", linewidth=1.5)
    axes.set_xticks([0, 1], ["Controls", "Cases"])
    axes.set(xlim=(-0.6, 1.6))


def _draw_forest_plot(axes: Axes, effects: pd.DataFrame, is_regression: bool) -> None:
    axes.axvline(0, **REFERENCE_LINE_STYLE)
    for is_significant, rows in effects.groupby("differs"):
        color = BLUE if is_significant else GRAY
        face_color = BLUE if is_significant else "white"
        legend_label = "passes the false-discovery control" if is_significant else "could be chance"
        axes.hlines(rows.index, rows["low"], rows["high"], color=color, linewidth=2, alpha=0.5)
        axes.plot(rows["effect"], rows.index, "o", color=color, mfc=face_color, label=legend_label)
    axes.set_yticks(effects.index, [format_label(feature_name, 45) for feature_name in effects["feature"]])
    effect_label = "Change per SD of the score" if is_regression else "Cases minus controls"
    axes.set(xlabel=f"{effect_label}, in SDs between speakers", ylim=(len(effects) - 0.4, -0.6))
    axes.figure.legend(loc="outside upper right", ncols=2)


def _draw_feature_values(panels: Any, pair: Comparison, feature_count: int) -> None:
    outcome = pair.plot_table.iloc[:, 0]
    features = pair.plot_table.iloc[:, 1 : feature_count + 1]
    for axes in panels.flat[features.shape[1] :]:
        axes.set_axis_off()
    for axes, (feature_name, values) in zip(panels.flat, features.items(), strict=False):
        if pair.rating_column:
            axes.plot(outcome, values, "o", color=BLUE, alpha=0.6, ms=4, mew=0)
            axes.set(xlabel=format_label(pair.rating_column))
        else:
            draw_strip_plot(axes, values[outcome == 0], values[outcome == 1])
        axes.set_title(format_label(feature_name, 36), fontsize=8.5)
