"""Draw a study's participant flow diagram."""

import textwrap
from typing import Any

from matplotlib.axes import Axes

from psyvox.cohort.train_test_split import TRAINING_PARTITION
from psyvox.report.figures.rendering import BLUE, GRAY, ORANGE, RenderedImage, format_label, render_figure
from psyvox.schemas.records import SampleSizeRecord
from psyvox.schemas.study import FlowRecord
from psyvox.workflows.study.result import StudyResult

_MAX_REASON_COUNT = 6
_MAX_CLASS_COUNT = 3
_FIGURE_WIDTH_CHARACTERS = 100


def render_flow_diagram(result: StudyResult) -> RenderedImage:
    """Render the numbers of speakers and recordings that were listed, excluded and analyzed.

    Parameters
    ----------
    result : StudyResult
        The return value of `psyvox.study`.

    Returns
    -------
    RenderedImage
        An SVG with one panel for the training set and one for any test set.
    """
    reason_count = max(len(flow["left_out"]) for flow in result.flow)
    reason_line_count = min(reason_count, _MAX_REASON_COUNT + 1)
    size_inches = (8, 2.3 + 0.3 * reason_line_count)
    return render_figure(_draw_flow_diagram, size_inches, result, ncols=len(result.flow), squeeze=False)


def _draw_flow_diagram(panels: Any, result: StudyResult) -> None:
    test_classes = result.test_set["groups"] if result.test_set else []
    line_width = _FIGURE_WIDTH_CHARACTERS // len(result.flow) - 4
    for axes, flow, classes in zip(panels[0], result.flow, [result.groups, test_classes], strict=False):
        title = "Listed"
        if len(result.flow) > 1:
            title += " for training" if flow["side"] == TRAINING_PARTITION else " for the test"
        analyzed_lines = [f"Studied: {_format_sample_size(flow['studied'])}"]
        if not result.pairs[0].rating_column and len(classes) <= _MAX_CLASS_COUNT:
            analyzed_lines += [
                f"{format_label(record['name'], 20)}: {_format_sample_size(record)}" for record in classes
            ]
        axes.set(xlim=(0, 1), ylim=(0, 1))
        axes.set_axis_off()
        axes.plot([0.07, 0.07], [0.1, 0.94], [0.07, 0.15], [0.6, 0.6], color=GRAY, linewidth=1)
        _draw_text_box(axes, (0.03, 0.95), [f"{title}: {_format_sample_size(flow['listed'])}"], GRAY, "top")
        _draw_text_box(axes, (0.15, 0.6), _format_exclusions(flow, line_width), ORANGE, "center")
        _draw_text_box(axes, (0.03, 0.05), analyzed_lines, BLUE, "bottom")


def _draw_text_box(
    axes: Axes, position: tuple[float, float], lines: list[str], edge_color: str, vertical_alignment: str
) -> None:
    box_style = {"boxstyle": "round,pad=0.5", "facecolor": "white", "edgecolor": edge_color}
    axes.text(*position, "\n".join(lines), bbox=box_style, fontsize=9, in_layout=False, va=vertical_alignment)


def _format_exclusions(flow: FlowRecord, line_width: int) -> list[str]:
    """Return the excluded sample size and the first reasons, which are wrapped at ``line_width`` characters."""
    exclusions = flow["left_out"]
    if not exclusions:
        return ["Left out: none"]
    excluded_size: SampleSizeRecord = {
        "n_speakers": flow["listed"]["n_speakers"] - flow["studied"]["n_speakers"],
        "n_recordings": flow["listed"]["n_recordings"] - flow["studied"]["n_recordings"],
    }
    lines = [f"Left out: {_format_sample_size(excluded_size)}"]
    for exclusion in exclusions[:_MAX_REASON_COUNT]:
        text = f"{exclusion['n_recordings']}: {format_label(exclusion['reason'], 80)}"
        lines += textwrap.wrap(text, line_width, subsequent_indent="    ")
    if len(exclusions) > _MAX_REASON_COUNT:
        lines.append("and other reasons")
    return lines


def _format_sample_size(sample_size: SampleSizeRecord) -> str:
    counts = {"speaker": sample_size["n_speakers"], "recording": sample_size["n_recordings"]}
    return ", ".join(f"{count} {noun}" if count == 1 else f"{count} {noun}s" for noun, count in counts.items())
