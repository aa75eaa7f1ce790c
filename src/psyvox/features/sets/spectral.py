"""Loudness variation over the frames of speech, and the spectrum's shape over the voiced ones, up to 5 kHz."""

import numpy as np

from psyvox.analysis.recording import Analysis
from psyvox.dsp.core.frames import HOP_S
from psyvox.dsp.core.quantiles import compute_sorted_quantile
from psyvox.dsp.spectral.descriptors import MFCC_COUNT, SLOPE_BANDS_HZ, SUB_BANDS_HZ, SpectralDescriptors
from psyvox.features.base import TELEPHONE_BAND_REASON, FeatureSet, FeatureValues
from psyvox.features.functionals import describe_statistics, summarize_frames
from psyvox.reasons import Reason, ReasonCode
from psyvox.utils.typing import BoolArray

_LOW_BAND_MEASURES = {
    **{
        f"slope_{low_hz}_{high_hz}": ("dB/kHz", f"the log spectrum's slope from {low_hz} to {high_hz} Hz")
        for low_hz, high_hz in SLOPE_BANDS_HZ
    },
    **{
        f"share_{low_hz}_{high_hz}": ("share", f"the power from {low_hz} to {high_hz} Hz, of that under 2 kHz")
        for low_hz, high_hz in SUB_BANDS_HZ
    },
}
_WIDEBAND_MEASURES = {
    "alpha_ratio_db": ("dB", "the power under 1 kHz over that above"),
    "hammarberg_db": ("dB", "the highest peak under 2 kHz over the highest above"),
    "flux": ("ratio", "the distance from one frame's mel spectrum to the next, each scaled to length 1"),
    **{f"mfcc{order:02}": ("dB", f"cosine term {order} of 20 mel bands' levels") for order in range(1, MFCC_COUNT + 1)},
}
_UNVOICED_MEASURES = {
    f"unvoiced_{name}": (_WIDEBAND_MEASURES[name][0], f"`{name}` over the speech that is not voiced")
    for name in ("alpha_ratio_db", "hammarberg_db", "flux")
}
_FEATURES = {
    "loudness_std_db": ("dB", "SD of the level"),
    "loudness_range_db": ("dB", "From the 5th percentile of the level to the 95th"),
    "loudness_voiced_std_db": ("dB", "SD of the level of the voiced frames"),
    "loudness_change_db_per_s": ("dB/s", "Mean speed of the level from frame to frame, up or down"),
    **describe_statistics(_LOW_BAND_MEASURES | _WIDEBAND_MEASURES),
    **describe_statistics(_UNVOICED_MEASURES, ("mean",)),
}
_MISSING_DETAIL = "too few consecutive speech frames"


def _measure_features(analysis: Analysis) -> FeatureValues:
    voiced_mask = analysis.voiced_mask[analysis.balance.frame_indices]
    return {
        **_measure_loudness(analysis.balance, voiced_mask),
        **_measure_low_band(analysis, voiced_mask),
        **_measure_wideband(analysis, voiced_mask),
    }


def _measure_loudness(descriptors: SpectralDescriptors, voiced_mask: BoolArray) -> FeatureValues:
    level_db = descriptors.level_db.astype(np.float64)
    sorted_level_db = np.sort(level_db)
    range_db = compute_sorted_quantile(sorted_level_db, 0.95) - compute_sorted_quantile(sorted_level_db, 0.05)
    is_consecutive = np.diff(descriptors.frame_indices) == 1
    steps_db = np.abs(np.diff(level_db))[is_consecutive]
    change_db_per_s: float | Reason = Reason(ReasonCode.INSUFFICIENT_DATA, _MISSING_DETAIL)
    if len(steps_db):
        change_db_per_s = float(steps_db.mean() / HOP_S)
    return {
        "loudness_std_db": float(level_db.std(ddof=1)),
        "loudness_range_db": range_db,
        "loudness_voiced_std_db": float(level_db[voiced_mask].std(ddof=1)),
        "loudness_change_db_per_s": change_db_per_s,
    }


def _measure_low_band(analysis: Analysis, voiced_mask: BoolArray) -> FeatureValues:
    frame_values = np.hstack([analysis.balance.slopes, analysis.balance.subband_fractions])
    features = summarize_frames(tuple(_LOW_BAND_MEASURES), frame_values[voiced_mask], _MISSING_DETAIL)
    if not analysis.band.has_bass:
        features |= {feature: TELEPHONE_BAND_REASON for feature in features if "_0_500" in feature}
    return features


def _measure_wideband(analysis: Analysis, voiced_mask: BoolArray) -> FeatureValues:
    descriptors = analysis.balance
    frame_values = np.column_stack(
        [descriptors.alpha_db, descriptors.hammarberg_db, descriptors.flux, descriptors.cepstra]
    )
    features = summarize_frames(tuple(_WIDEBAND_MEASURES), frame_values[voiced_mask], _MISSING_DETAIL)
    unvoiced_values = frame_values[~voiced_mask, : len(_UNVOICED_MEASURES)]
    features |= summarize_frames(tuple(_UNVOICED_MEASURES), unvoiced_values, "too few unvoiced frames", ("mean",))
    if reason := analysis.check_bandwidth(analysis.band.cepstral_max_frequency_hz):
        return dict.fromkeys(features, reason)
    return features


FEATURE_SET = FeatureSet(
    _FEATURES,
    "Eyben et al. (2016); Sundberg and Nordenberg (2006); Hammarberg et al. (1980); France et al. (2000); Davis and "
    "Mermelstein (1980)",
    _measure_features,
    version=1,
    is_longitudinal=True,
)
