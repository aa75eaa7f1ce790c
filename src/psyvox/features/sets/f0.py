"""Pitch and intonation, over the voiced frames. The first four are the PDD paper's."""

import numpy as np

from psyvox.analysis.recording import Analysis
from psyvox.dsp.core.frames import HOP_S
from psyvox.dsp.core.quantiles import compute_sorted_quantile
from psyvox.features.base import FeatureSet, FeatureValues, FrameArrays
from psyvox.features.functionals import MIN_FRAME_COUNT, compute_statistic
from psyvox.reasons import Reason, ReasonCode
from psyvox.utils.typing import FloatArray

_WITHOUT_OUTLIERS_TEXT = "of f0, without values over 1.5 interquartile ranges beyond the quartiles"
PDD_PAPER_F0_FEATURES = {
    "mean_hz": ("Hz", f"Mean {_WITHOUT_OUTLIERS_TEXT}"),
    "std_hz": ("Hz", "SD of the same"),
    "min_hz": ("Hz", "Least of the same"),
    "max_hz": ("Hz", "Greatest of the same"),
}
_FEATURES = PDD_PAPER_F0_FEATURES | {
    "median_hz": ("Hz", "Median f0"),
    "range_st": ("semitones", "From the 5th percentile of f0 to the 95th"),
    "iqr_st": ("semitones", "Interquartile range of f0"),
    "std_st": ("semitones", "SD of f0, over all voiced frames"),
    "slope_st_per_s": (
        "semitones/s",
        "Slope of the line through each phrase's f0, averaged by voiced time",
    ),
    "change_st_per_s": ("semitones/s", "Mean speed of f0 from frame to frame, up or down, without jumps"),
}
_JUMP_THRESHOLD_ST = 3
_SEMITONES_PER_OCTAVE = 12
_OUTLIER_IQR_FACTOR = 1.5
_CONSECUTIVE_FRAME_THRESHOLD_S = 1.5 * HOP_S
_SUM_OF_SQUARES_EPSILON = 1e-12
_TOO_FEW_STEPS_REASON = Reason(ReasonCode.INSUFFICIENT_DATA, "too few consecutive voiced frames")


def compute_f0_statistics(f0_hz: FloatArray) -> dict[str, float]:
    """Compute the PDD paper's f0 statistics, without the outliers beyond Tukey's fences.

    Parameters
    ----------
    f0_hz : ndarray, shape (frames,)
        The voiced frames of one recording, or of several concatenated.

    Returns
    -------
    dict of str to float
        The mean, SD, minimum and maximum in Hz, by feature name.
    """
    sorted_f0_hz = np.sort(f0_hz)
    lower_quartile_hz = compute_sorted_quantile(sorted_f0_hz, 0.25)
    upper_quartile_hz = compute_sorted_quantile(sorted_f0_hz, 0.75)
    margin_hz = _OUTLIER_IQR_FACTOR * (upper_quartile_hz - lower_quartile_hz)
    is_inlier = (f0_hz >= lower_quartile_hz - margin_hz) & (f0_hz <= upper_quartile_hz + margin_hz)
    inliers_hz = f0_hz[is_inlier]
    return {
        "mean_hz": float(inliers_hz.mean()),
        "std_hz": float(inliers_hz.std(ddof=1)),
        "min_hz": float(inliers_hz.min()),
        "max_hz": float(inliers_hz.max()),
    }


def _measure_features(analysis: Analysis) -> FeatureValues:
    frame_arrays = _get_frame_arrays(analysis)
    f0_hz = frame_arrays["hz"]
    times_s = frame_arrays["times_s"]
    f0_st = _SEMITONES_PER_OCTAVE * np.log2(f0_hz)
    sorted_f0_st = np.sort(f0_st)
    is_consecutive = np.diff(times_s) < _CONSECUTIVE_FRAME_THRESHOLD_S
    steps_st = np.abs(np.diff(f0_st))[is_consecutive]
    steps_st = steps_st[steps_st < _JUMP_THRESHOLD_ST]
    slope_st_per_s: float | Reason = _TOO_FEW_STEPS_REASON
    change_st_per_s: float | Reason = _TOO_FEW_STEPS_REASON
    if len(steps_st) >= MIN_FRAME_COUNT:
        slope_st_per_s = _compute_mean_phrase_slope(times_s, f0_st, analysis.timing.phrases_s)
        change_st_per_s = float(steps_st.mean() / HOP_S)
    return {
        **compute_f0_statistics(f0_hz),
        "median_hz": 2 ** (compute_statistic("median", sorted_f0_st) / _SEMITONES_PER_OCTAVE),
        "range_st": compute_sorted_quantile(sorted_f0_st, 0.95) - compute_sorted_quantile(sorted_f0_st, 0.05),
        "iqr_st": compute_statistic("iqr", sorted_f0_st),
        "std_st": float(f0_st.std(ddof=1)),
        "slope_st_per_s": slope_st_per_s,
        "change_st_per_s": change_st_per_s,
    }


def _compute_mean_phrase_slope(times_s: FloatArray, f0_st: FloatArray, phrases_s: FloatArray) -> float:
    """Return the mean of the phrases' least-squares slopes in semitones/s, weighted by their voiced frame counts."""
    phrase_indices = np.searchsorted(phrases_s[:, 0], times_s) - 1
    frame_counts = np.bincount(phrase_indices)
    mean_times_s = np.bincount(phrase_indices, times_s) / np.maximum(frame_counts, 1)
    centered_times_s = times_s - mean_times_s[phrase_indices]
    sums_of_products = np.bincount(phrase_indices, centered_times_s * f0_st)
    sums_of_squares = np.bincount(phrase_indices, centered_times_s**2)
    slopes = sums_of_products / (sums_of_squares + _SUM_OF_SQUARES_EPSILON)
    phrase_weights = np.where(frame_counts > 1, frame_counts, 0)
    return float(np.average(slopes, weights=phrase_weights))


def _get_frame_arrays(analysis: Analysis) -> FrameArrays:
    voiced_mask = analysis.voiced_mask
    return {"hz": analysis.pitch.values[voiced_mask], "times_s": analysis.pitch.times_s[voiced_mask]}


FEATURE_SET = FeatureSet(
    _FEATURES,
    "The PDD paper, section 3.2; Cummins et al. (2015)",
    _measure_features,
    _get_frame_arrays,
    version=1,
    depends_on_band=False,
    is_longitudinal=True,
)
