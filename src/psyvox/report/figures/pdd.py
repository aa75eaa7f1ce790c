"""Draw Figures 1 to 3 of the PDD paper for the user's corpus."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from numpy.typing import NDArray

from psyvox.dsp.core.frames import HOP_S, NYQUIST_HZ
from psyvox.features.sets import f0, pdd
from psyvox.report.figures.rendering import BLUE, GRAY, ORANGE, render_figure
from psyvox.workflows.replication.pdd import PddReplication
from psyvox.workflows.replication.pdd_anova import ANOVA_BANDS
from psyvox.workflows.replication.pdd_auc_table import ALL_SPEAKERS, SEX_CODES_BY_GROUP
from psyvox.workflows.replication.pdd_examples import PddExample

_MAX_TASK_COUNT = 6
_CLASS_STYLES = (("Controls", BLUE), ("Cases", ORANGE))
_BOX_PLOT_SIZE_INCHES = (4, 3)
_COLOR_LIMIT_PERCENTILE = 99
_F0_SD_MEASURE = f0.FEATURE_SET.get_column("std_hz")
_MEDIAN_PDD_MEASURE = pdd.FEATURE_SET.get_column("median")


def render_pdd_figures(result: PddReplication) -> dict[str, Any]:
    """Render Figure 1, and Figures 2 and 3 for each task.

    The box plots show the speakers of the ANOVA, or all speakers if no ANOVA could be run.

    Parameters
    ----------
    result : PddReplication
        The return value of `psyvox.replicate_pdd`.

    Returns
    -------
    dict
        ``spectrograms``, an image; ``f0`` and ``bands``, an image for each of the first `_MAX_TASK_COUNT` tasks;
        ``task_count``; and ``has_anova``.
    """
    measures = result.measures
    has_anova = bool(result.anova["F"].notna().any())
    if has_anova:
        measures = measures[measures["excluded"] == ""]
    labels_by_sex = {sex: label for label, sex in SEX_CODES_BY_GROUP.items()}
    labels_by_sex[""] = "sex not given" if any(measures["sex"]) else ALL_SPEAKERS
    case_label = result.groups[1]["name"]
    measures = measures.assign(is_case=measures["label"] == case_label, sex=measures["sex"].map(labels_by_sex))
    f0_measures = measures[measures["measure"] == _F0_SD_MEASURE]
    pdd_measures = measures[measures["measure"] == _MEDIAN_PDD_MEASURE]
    tasks = sorted(set(measures["task"]))
    sex_labels = sorted(set(measures["sex"]))

    spectrograms = render_figure(
        _draw_spectrograms,
        (8.6, 3.8),
        result.examples,
        nrows=2,
        ncols=2,
        sharex=True,
        sharey="row",
        height_ratios=(1, 3),
    )
    f0_figures = {
        task: render_figure(_draw_f0_sd, _BOX_PLOT_SIZE_INCHES, f0_measures, task, sex_labels)
        for task in tasks[:_MAX_TASK_COUNT]
    }
    subplot_options: dict[str, Any] = {"ncols": len(sex_labels), "sharey": True, "squeeze": False}
    band_figures = {
        task: render_figure(_draw_pdd_by_band, _BOX_PLOT_SIZE_INCHES, pdd_measures, task, sex_labels, **subplot_options)
        for task in tasks[:_MAX_TASK_COUNT]
    }
    return {
        "spectrograms": spectrograms,
        "f0": f0_figures,
        "bands": band_figures,
        "task_count": len(tasks),
        "has_anova": has_anova,
    }


def _draw_spectrograms(panels: NDArray[Any], examples: Sequence[PddExample]) -> None:
    finite_pdd_rad = np.concatenate([example.pdd[np.isfinite(example.pdd)] for example in examples])
    max_pdd_rad = np.percentile(finite_pdd_rad, _COLOR_LIMIT_PERCENTILE) if len(finite_pdd_rad) else 1
    for (waveform_axes, pdd_axes), example, (class_label, color) in zip(panels.T, examples, _CLASS_STYLES, strict=True):
        times_s = np.arange(len(example.is_voiced)) * HOP_S
        envelope = example.envelope / (example.envelope.max() + 1e-30)
        waveform_axes.fill_between(
            times_s, -1.1, 1.1, where=example.is_voiced, color=color, alpha=0.22, linewidth=0, step="mid"
        )
        waveform_axes.fill_between(times_s, -envelope, envelope, color="#333", linewidth=0)
        waveform_axes.set(title=class_label.removesuffix("s"), yticks=[], ylim=(-1.1, 1.1))
        waveform_axes.spines.left.set_visible(False)
        extent = (-HOP_S / 2, times_s[-1] + HOP_S / 2, 0, NYQUIST_HZ / 1000)
        image = pdd_axes.imshow(
            example.pdd.T, "gray", vmin=0, vmax=max_pdd_rad, origin="lower", aspect="auto", extent=extent
        )
        pdd_axes.set(xlabel="Time, s", facecolor="#e3ecdf")
    max_frame_count = max(len(example.is_voiced) for example in examples)
    pdd_axes.set_xlim(0, max_frame_count * HOP_S)
    panels[1, 0].set_ylabel("Frequency, kHz")
    pdd_axes.figure.colorbar(image, ax=panels[1], label="PDD, rad", extend="max")


def _draw_f0_sd(axes: Axes, measures: pd.DataFrame, task: str, sex_labels: Sequence[str]) -> None:
    _draw_box_plots(axes, measures[measures["task"] == task], "sex", sex_labels, max_value=measures["value"].max())
    axes.set_ylabel("SD of f0, Hz")


def _draw_pdd_by_band(panels: NDArray[Any], measures: pd.DataFrame, task: str, sex_labels: Sequence[str]) -> None:
    bands = [band for band in ANOVA_BANDS if band in set(measures["band"])]
    for axes, sex_label in zip(panels[0], sex_labels, strict=True):
        panel_measures = measures[(measures["task"] == task) & (measures["sex"] == sex_label)]
        _draw_box_plots(axes, panel_measures, "band", bands, max_value=measures["value"].max())
        axes.set_title(sex_label)
    panels[0, 0].set_ylabel("Median PDD, rad")


def _draw_box_plots(
    axes: Axes, measures: pd.DataFrame, column: str, levels: Sequence[str], *, max_value: float
) -> None:
    """Draw a box for controls and one for cases at each of the ``levels`` of ``column``.

    ``max_value`` is the same for all tasks, so that their figures are comparable.
    """
    for class_index, (class_label, color) in enumerate(_CLASS_STYLES):
        class_measures = measures[measures["is_case"] == class_index]
        axes.boxplot(
            [class_measures.loc[class_measures[column] == level, "value"] for level in levels],
            positions=np.arange(len(levels)) + 0.36 * class_index - 0.18,
            widths=0.3,
            patch_artist=True,
            boxprops={"facecolor": color, "alpha": 0.6},
            medianprops={"color": "black"},
            flierprops={"marker": "D", "markersize": 3, "markerfacecolor": GRAY, "markeredgewidth": 0},
            label=None if axes.figure.legends else class_label,
        )
    axes.set_xticks(range(len(levels)), levels)
    axes.set(xlim=(-0.55, len(levels) - 0.45), ylim=(0, 1.05 * max_value + 1e-9))
    if not axes.figure.legends:
        axes.figure.legend(loc="outside upper center", ncols=2)
