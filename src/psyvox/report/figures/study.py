"""Draw the figures of a study."""

from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from psyvox.cohort.train_test_split import TRAINING_PARTITION
from psyvox.evaluation.comparison import Comparison
from psyvox.evaluation.performance import Evaluation
from psyvox.report.figures.effects import draw_strip_plot, render_effect_figures
from psyvox.report.figures.participant_flow import render_flow_diagram
from psyvox.report.figures.rendering import (
    BLUE,
    GRAY,
    ORANGE,
    REFERENCE_LINE_STYLE,
    RenderedImage,
    format_label,
    render_figure,
)
from psyvox.stats.auc import compute_roc_curve
from psyvox.stats.estimate import Estimate
from psyvox.workflows.study.result import StudyResult

_SQUARE_SIZE_INCHES = (3.1, 3.1)
_MAX_ADJUSTED_ESTIMATE_COUNT = 3
_CHANCE_AUC = 0.5
_CLASSIFIER_MARKERS = "os^Dv<>ph*"


class _EstimateRow(NamedTuple):
    """One row of the plot of performance estimates."""

    label: str
    estimate: Estimate
    color: str


def render_study_figures(result: StudyResult) -> dict[str, RenderedImage]:
    """Render every figure of a study.

    Parameters
    ----------
    result : StudyResult
        The return value of `psyvox.study`.

    Returns
    -------
    dict of str to RenderedImage
        The figures by file name, without the suffix. With several pairs, their names start with ``pair1-``,
        ``pair2-`` and so on.
    """
    figures = {"flow": render_flow_diagram(result)}
    for pair_number, pair in enumerate(result.pairs, 1):
        prefix = f"pair{pair_number}-" if len(result.pairs) > 1 else ""
        figures |= {prefix + name: image for name, image in _render_pair_figures(pair).items()}
    return figures


def _render_pair_figures(pair: Comparison) -> dict[str, RenderedImage]:
    figures = {}
    if estimate_rows := _collect_estimate_rows(pair):
        size_inches = (8, 0.75 + 0.3 * len(estimate_rows))
        figures["estimate"] = render_figure(_draw_estimates, size_inches, estimate_rows, bool(pair.rating_column))
    if pair.rating_column:
        figures["predicted"] = render_figure(_draw_predicted_ratings, (4, 3.6), pair)
    else:
        figures["roc"] = render_figure(_draw_roc_curves, _SQUARE_SIZE_INCHES, pair)
        figures["scores"] = render_figure(_draw_speaker_scores, _SQUARE_SIZE_INCHES, pair)
        figures["calibration"] = render_figure(_draw_calibration_curves, _SQUARE_SIZE_INCHES, pair)
    candidate_row_count = len(pair.search_result.candidates.groupby(["classifier", "features"]))
    figures["candidates"] = render_figure(_draw_candidates, (8, 1.7 + 0.08 * candidate_row_count), pair)
    return figures | render_effect_figures(pair)


def _collect_estimate_rows(pair: Comparison) -> list[_EstimateRow]:
    """Return the rows of the test set, if there is one, followed by those of the cross-validation."""
    is_regression = bool(pair.rating_column)
    if not pair.test_evaluation:
        return _build_estimate_rows(pair.evaluation, "All speakers", is_regression)
    test_rows = _build_estimate_rows(pair.test_evaluation, "Test set", is_regression)
    return test_rows + _build_estimate_rows(pair.evaluation, "Cross-validation", is_regression)


def _build_estimate_rows(evaluation: Evaluation, label: str, is_regression: bool) -> list[_EstimateRow]:
    """Return the unadjusted estimate and the lowest covariate-adjusted ones, or no row if there is no estimate."""
    estimate = evaluation.metrics["correlation"] if is_regression else evaluation.estimate
    if not estimate:
        return []
    adjusted_rows = [
        _EstimateRow(f"with {format_label(confound.name)} held equal", confound.adjusted_estimate, ORANGE)
        for confound in evaluation.audit.flagged_confounds
        if confound.adjusted_estimate
    ]
    if joint_estimate := evaluation.audit.jointly_adjusted_estimate:
        adjusted_rows.append(_EstimateRow("with all of them held equal", joint_estimate, ORANGE))
    adjusted_rows.sort(key=lambda row: row.estimate.value)
    unadjusted_row = _EstimateRow(label, estimate, BLUE if evaluation.is_significant else GRAY)
    return [unadjusted_row, *adjusted_rows[:_MAX_ADJUSTED_ESTIMATE_COUNT]]


def _draw_estimates(axes: Axes, rows: list[_EstimateRow], is_regression: bool) -> None:
    chance_level = 0 if is_regression else _CHANCE_AUC
    axes.axvline(chance_level, **REFERENCE_LINE_STYLE)
    for row_index, (_, estimate, color) in enumerate(rows):
        interval = [estimate.low, estimate.high]
        axes.plot(interval, [row_index, row_index], color=color, linewidth=7, alpha=0.4, solid_capstyle="butt")
        axes.plot(estimate.value, row_index, "o", color=color, markersize=9, clip_on=False)
    ticks = np.arange(-10, 11, 2 if is_regression else 1) / 10
    tick_suffixes = {chance_level: "\nchance", 1: "\nperfect"}
    axes.set_xticks(ticks, [f"{tick:g}" + tick_suffixes.get(tick, "") for tick in ticks])
    axes.set_yticks(range(len(rows)), [row.label for row in rows])
    min_lower_bound = min(row.estimate.low for row in rows)
    left_limit = min(min_lower_bound - 0.03, chance_level - 0.22)
    axes.set(xlim=(left_limit, 1.02), ylim=(len(rows) - 0.4, -0.6))
    axes.spines.left.set_visible(False)
    axes.tick_params(left=False)


def _draw_roc_curves(axes: Axes, pair: Comparison) -> None:
    axes.plot([0, 1], [0, 1], label="chance", **REFERENCE_LINE_STYLE)
    for split, predictions in pair.predictions.groupby("split", sort=False):
        is_case = predictions["is_case"].to_numpy(bool)
        speaker_indices = predictions["speaker"].factorize()[0]
        if split == TRAINING_PARTITION:
            for repeat_index, (_, scores) in enumerate(predictions.filter(like="score_").items()):
                roc_curve = compute_roc_curve(scores.to_numpy(), is_case, speaker_indices)
                legend_label = "each repeat" if repeat_index == 0 else None
                axes.plot(*roc_curve, color=BLUE, alpha=0.55, linewidth=1.3, label=legend_label)
        elif pair.test_evaluation:
            roc_curve = compute_roc_curve(predictions["score"].to_numpy(), is_case, speaker_indices)
            axes.plot(*roc_curve, color=ORANGE, linewidth=2, label="test set")
    axes.set(xlabel="Share of controls called cases", ylabel="Share of cases found", aspect="equal")
    axes.legend(loc="lower right")


def _draw_speaker_scores(axes: Axes, pair: Comparison) -> None:
    training_predictions = pair.predictions[pair.predictions["split"] == TRAINING_PARTITION]
    mean_scores = training_predictions.groupby(["is_case", "speaker"])["score"].mean()
    draw_strip_plot(axes, mean_scores[0], mean_scores[1])
    axes.set(ylabel="Speaker's mean held-out score")


def _draw_calibration_curves(axes: Axes, pair: Comparison) -> None:
    axes.plot([0, 1], [0, 1], label="ideal", **REFERENCE_LINE_STYLE)
    curves = [(pair.evaluation, BLUE, "cross-validation"), (pair.test_evaluation, ORANGE, "test set")]
    for evaluation, color, legend_label in curves:
        if evaluation and evaluation.calibration_curve:
            points = np.array([list(point.values()) for point in evaluation.calibration_curve])
            predicted_probabilities, observed_fractions, lower_bounds, upper_bounds = points.T
            axes.vlines(predicted_probabilities, lower_bounds, upper_bounds, color=color, alpha=0.5, linewidth=2)
            axes.plot(
                predicted_probabilities, observed_fractions, "o-", color=color, linewidth=1, ms=5, label=legend_label
            )
    axes.set(xlabel="Predicted chance of being a case", ylabel="Share who are cases", aspect="equal")
    axes.legend(loc="upper left")


def _draw_predicted_ratings(axes: Axes, pair: Comparison) -> None:
    predictions_by_rating = pair.predictions.groupby(["split", "speaker", "rating"], sort=False)
    mean_predictions = predictions_by_rating["predicted"].mean().reset_index()
    ratings = mean_predictions["rating"]
    rating_range = [ratings.min(), ratings.max()]
    training_mean = ratings[mean_predictions["split"] == TRAINING_PARTITION].mean()
    axes.plot(rating_range, rating_range, label="perfect", **REFERENCE_LINE_STYLE)
    axes.plot(rating_range, [training_mean, training_mean], ":", color="black", label="the mean")
    for split, rows in mean_predictions.groupby("split", sort=False):
        color = BLUE if split == TRAINING_PARTITION else ORANGE
        legend_label = "held out" if split == TRAINING_PARTITION else "test set"
        axes.plot(rows["rating"], rows["predicted"], "o", color=color, alpha=0.6, ms=4.5, mew=0, label=legend_label)
    axes.set(xlabel="Rated", ylabel="Predicted")
    axes.legend(loc="upper left")


def _draw_candidates(axes: Axes, pair: Comparison) -> None:
    metric = "correlation" if pair.rating_column else "auc"
    metric_label = "Correlation" if pair.rating_column else "AUC"
    candidates = pair.search_result.candidates
    feature_groups = list(candidates["features"].unique())
    if estimate := pair.evaluation.metrics[metric]:
        axes.axvspan(estimate.low, estimate.high, color=GRAY, alpha=0.12, linewidth=0)
        axes.axvline(estimate.value, color="black", linewidth=1.2, label="corrected, with its interval")
    axes.axvline(0 if pair.rating_column else _CHANCE_AUC, **REFERENCE_LINE_STYLE)
    candidates_by_classifier = candidates.groupby("classifier")
    offsets = np.linspace(-0.28, 0.28, len(candidates_by_classifier))
    for (classifier, rows), offset, marker in zip(candidates_by_classifier, offsets, _CLASSIFIER_MARKERS, strict=False):
        y_positions = rows["features"].map(feature_groups.index) + offset
        axes.plot(rows[metric], y_positions, marker, ms=4, mew=0, alpha=0.7, label=classifier)
    axes.set_yticks(range(len(feature_groups)), feature_groups)
    axes.set(xlabel=f"{metric_label} before correction", ylim=(len(feature_groups) - 0.5, -0.5))
    axes.figure.legend(loc="outside upper center", ncols=3, markerscale=1.6)
