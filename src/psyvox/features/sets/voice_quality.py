"""The clinical measures of how regular and how clear the voice is. Those of jitter and shimmer need 20 cycles."""

import numpy as np

from psyvox.analysis.recording import Analysis
from psyvox.dsp.core.frames import convert_power_to_db
from psyvox.dsp.glottal.perturbation import (
    MAX_AMPLITUDE_RATIO,
    MAX_PERIOD_RATIO,
    compute_cycle_differences,
    compute_moving_average_deviations,
)
from psyvox.dsp.spectral import cepstral_peak
from psyvox.features.base import TELEPHONE_BAND_REASON, FeatureSet, FeatureValues
from psyvox.reasons import Reason, ReasonCode
from psyvox.utils.typing import FloatArray

_FEATURES = {
    "jitter_local": ("share", "Mean difference between consecutive periods, over the mean period"),
    "jitter_absolute_s": ("s", "Mean difference between consecutive periods"),
    "jitter_rap": ("share", "Mean distance of a period from the mean of the three around it, over the mean period"),
    "jitter_ppq5": ("share", "The same with five"),
    "jitter_ddp": ("share", "Mean difference between consecutive differences of periods, over the mean period"),
    "shimmer_local": ("share", "Mean difference between consecutive cycles' amplitudes, over the mean amplitude"),
    "shimmer_db": ("dB", "Mean size of the ratio between consecutive cycles' amplitudes"),
    "shimmer_apq3": ("share", "Mean distance of an amplitude from the mean of the three around it, over the mean"),
    "shimmer_apq5": ("share", "The same with five"),
    "shimmer_apq11": ("share", "The same with eleven"),
    "shimmer_dda": ("share", "Mean difference between consecutive differences of amplitudes, over the mean"),
    "hnr_db": ("dB", "Mean harmonics-to-noise ratio of the voiced frames"),
    "hnr_std_db": ("dB", "Its SD"),
    "cpps_db": ("dB", "Mean smoothed cepstral peak prominence of the voiced frames, to 3.5 kHz"),
    "cpps_std_db": ("dB", "Its SD"),
    "creak_share": ("share", "Creaky frames, of those that are voiced or creaky"),
    "voiced_share": ("share", "Voiced frames, of the frames of speech"),
}
_MIN_CYCLE_COUNT = 20
_APQ_WINDOW_SIZES = (3, 5, 11)


def _measure_features(analysis: Analysis) -> FeatureValues:
    periods_s = analysis.cycles.periods_s
    period_differences_s = compute_cycle_differences(periods_s, MAX_PERIOD_RATIO)
    hnr_db = analysis.hnr.values[analysis.voiced_mask]
    return {
        **_measure_jitter(periods_s, period_differences_s),
        **_measure_shimmer(analysis, period_differences_s),
        "hnr_db": float(hnr_db.mean(dtype=np.float64)),
        "hnr_std_db": float(hnr_db.std(ddof=1, dtype=np.float64)),
        **_measure_cpps(analysis),
        "creak_share": float(np.nanmean(analysis.creak.values)),
        "voiced_share": float(analysis.voiced_mask.sum() / len(analysis.speech_frame_indices)),
    }


def _measure_jitter(periods_s: FloatArray, differences_s: FloatArray) -> FeatureValues:
    mean_period_s = _compute_finite_mean(periods_s)
    return {
        "jitter_local": _compute_perturbation(differences_s, mean_period_s),
        "jitter_absolute_s": _compute_perturbation(differences_s),
        "jitter_rap": _compute_perturbation(compute_moving_average_deviations(differences_s, 3), mean_period_s),
        "jitter_ppq5": _compute_perturbation(compute_moving_average_deviations(differences_s, 5), mean_period_s),
        "jitter_ddp": _compute_perturbation(np.diff(differences_s), mean_period_s),
    }


def _measure_shimmer(analysis: Analysis, period_differences_s: FloatArray) -> FeatureValues:
    """Return the shimmer features, over the pairs of cycles that are also valid for jitter."""
    if not analysis.band.has_bass:
        return {feature: TELEPHONE_BAND_REASON for feature in _FEATURES if feature.startswith("shimmer")}
    amplitudes = analysis.cycles.amplitudes
    mean_amplitude = _compute_finite_mean(amplitudes)
    differences = compute_cycle_differences(amplitudes, MAX_AMPLITUDE_RATIO)
    differences = np.where(np.isnan(period_differences_s), np.nan, differences)
    amplitude_ratios = 1 + differences / amplitudes[:-1]
    features = {
        "shimmer_local": _compute_perturbation(differences, mean_amplitude),
        "shimmer_db": _compute_perturbation(2 * convert_power_to_db(amplitude_ratios)),
    }
    for window_size in _APQ_WINDOW_SIZES:
        deviations = compute_moving_average_deviations(differences, window_size)
        features[f"shimmer_apq{window_size}"] = _compute_perturbation(deviations, mean_amplitude)
    features["shimmer_dda"] = _compute_perturbation(np.diff(differences), mean_amplitude)
    return features


def _measure_cpps(analysis: Analysis) -> FeatureValues:
    required_hz = analysis.band.clip_frequency(cepstral_peak.CPPS_MAX_FREQUENCY_HZ)
    if reason := analysis.check_bandwidth(required_hz):
        return {"cpps_db": reason, "cpps_std_db": reason}
    cpps_db = analysis.cpps.values[analysis.voiced_mask]
    return {
        "cpps_db": float(cpps_db.mean(dtype=np.float64)),
        "cpps_std_db": float(cpps_db.std(ddof=1, dtype=np.float64)),
    }


def _compute_finite_mean(values: FloatArray) -> float:
    """Return the mean of the values that are not NaN, or 0 if there are none."""
    finite_count = np.isfinite(values).sum()
    return float(np.nansum(values) / max(finite_count, 1))


def _compute_perturbation(deviations: FloatArray, scale: float = 1) -> float | Reason:
    """Return the mean absolute value of the finite ``deviations``, divided by ``scale``."""
    finite_deviations = deviations[np.isfinite(deviations)]
    if len(finite_deviations) < _MIN_CYCLE_COUNT:
        return Reason(ReasonCode.INSUFFICIENT_DATA, "too few consecutive glottal cycles")
    return float(np.abs(finite_deviations).sum()) / len(finite_deviations) / scale


FEATURE_SET = FeatureSet(
    _FEATURES,
    "Baken and Orlikoff (2000); Boersma (1993); Hillenbrand and Houde (1996); Ishi et al. (2008)",
    _measure_features,
    version=1,
    is_longitudinal=True,
)
