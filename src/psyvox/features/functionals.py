"""Summary statistics of frame-level measures."""

import numpy as np

from psyvox.dsp.core.quantiles import compute_sorted_quantile
from psyvox.features.base import FeatureDescriptions
from psyvox.reasons import Reason, ReasonCode
from psyvox.utils.typing import FloatArray

MIN_FRAME_COUNT = 5
STATISTIC_LABELS = {"mean": "Mean", "median": "Median", "std": "SD", "iqr": "Interquartile range"}

_DEFAULT_STATISTICS = ("mean", "std")


def describe_statistics(
    measures: FeatureDescriptions, statistics: tuple[str, ...] = _DEFAULT_STATISTICS
) -> FeatureDescriptions:
    """Describe the features that `summarize_frames` computes.

    Parameters
    ----------
    measures : FeatureDescriptions
        The unit and the definition of each frame-level measure.
    statistics : tuple of str
        Keys of `STATISTIC_LABELS`.

    Returns
    -------
    FeatureDescriptions
        The keys have the form ``measure.statistic``.
    """
    return {
        f"{measure_name}.{statistic}": (unit, f"{STATISTIC_LABELS[statistic]} of {definition}")
        for measure_name, (unit, definition) in measures.items()
        for statistic in statistics
    }


def summarize_frames(
    measure_names: tuple[str, ...],
    frame_values: FloatArray,
    missing_detail: str,
    statistics: tuple[str, ...] = _DEFAULT_STATISTICS,
) -> dict[str, float | Reason]:
    """Compute statistics of each measure over the frames in which it is defined.

    All statistics share one sort, because NumPy's NaN-aware functions take a millisecond.

    Parameters
    ----------
    measure_names : tuple of str
        The name of each column of ``frame_values``.
    frame_values : ndarray, shape (frames, measures)
        NaN where undefined.
    missing_detail : str
        The detail of the `Reason` for a measure with fewer than `MIN_FRAME_COUNT` values.
    statistics : tuple of str
        Keys of `STATISTIC_LABELS`.

    Returns
    -------
    dict of str to float or Reason
        The keys have the form ``measure.statistic``.
    """
    values_by_measure = np.reshape(frame_values, (-1, len(measure_names))).T
    sorted_rows = np.sort(values_by_measure.astype(np.float64, order="C"))  # NaN sorts last
    finite_counts = np.isfinite(sorted_rows).sum(axis=1)
    features: dict[str, float | Reason] = {}
    for measure_name, sorted_values, finite_count in zip(measure_names, sorted_rows, finite_counts, strict=True):
        for statistic in statistics:
            feature = f"{measure_name}.{statistic}"
            if finite_count >= MIN_FRAME_COUNT:
                features[feature] = compute_statistic(statistic, sorted_values[:finite_count])
            else:
                features[feature] = Reason(ReasonCode.INSUFFICIENT_DATA, missing_detail)
    return features


def compute_statistic(statistic: str, sorted_values: FloatArray) -> float:
    """Compute one summary statistic.

    Parameters
    ----------
    statistic : {"mean", "median", "std", "iqr"}
        The SD is the sample SD, which needs two values.
    sorted_values : ndarray, shape (n_values,)
        Finite, in ascending order.

    Returns
    -------
    float
    """
    if statistic == "median":
        return compute_sorted_quantile(sorted_values, 0.5)
    if statistic == "iqr":
        return compute_sorted_quantile(sorted_values, 0.75) - compute_sorted_quantile(sorted_values, 0.25)
    mean = sorted_values.sum() / len(sorted_values)
    if statistic == "mean":
        return float(mean)
    deviations = sorted_values - mean
    variance = deviations @ deviations / (len(sorted_values) - 1)
    return float(np.sqrt(variance))
