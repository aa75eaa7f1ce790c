"""The vocal tract's resonances, over the voiced frames."""

import numpy as np

from psyvox.analysis.recording import Analysis
from psyvox.dsp.core.frames import HOP_S
from psyvox.dsp.spectral import vowel_space
from psyvox.features.base import NOT_RUNNING_SPEECH_REASON, FeatureSet, FeatureValues
from psyvox.features.functionals import describe_statistics, summarize_frames
from psyvox.reasons import Reason, ReasonCode

_FREQUENCY_MEASURES = {f"f{number}_hz": ("Hz", f"F{number}") for number in (1, 2, 3, 4)}
_BANDWIDTH_MEASURES = {f"b{number}_hz": ("Hz", f"F{number}'s bandwidth") for number in (1, 2, 3)}
_SPEED_MEASURES = {f"f{number}_change_hz_per_s": ("Hz/s", f"F{number}'s speed, up or down") for number in (1, 2)}
_SPEED_STATISTICS = ("median",)
_MIN_VOWEL_SPACE_S = vowel_space.MIN_VOWEL_SPACE_FRAMES * HOP_S
_FEATURES = {
    **describe_statistics(_FREQUENCY_MEASURES | _BANDWIDTH_MEASURES),
    **describe_statistics(_SPEED_MEASURES, _SPEED_STATISTICS),
    "vowel_space": (
        "ratio",
        f"The triangle of /i/, /a/ and /u/ over a reference's; needs {_MIN_VOWEL_SPACE_S:g} s voiced",
    ),
}
_MISSING_DETAIL = "too few frames have that formant"


def _measure_features(analysis: Analysis) -> FeatureValues:
    formants_hz = analysis.formants.values
    bandwidths_hz = analysis.formant_bandwidths.values[:, : len(_BANDWIDTH_MEASURES)]
    has_f1 = np.isfinite(formants_hz[:, 0])
    resonances_hz = np.hstack([formants_hz[has_f1], bandwidths_hz[has_f1]])
    steps_hz = np.abs(np.diff(formants_hz[:, : len(_SPEED_MEASURES)], axis=0))
    speeds_hz_per_s = steps_hz[has_f1[1:]] / HOP_S
    return {
        **summarize_frames((*_FREQUENCY_MEASURES, *_BANDWIDTH_MEASURES), resonances_hz, _MISSING_DETAIL),
        **summarize_frames(tuple(_SPEED_MEASURES), speeds_hz_per_s, _MISSING_DETAIL, _SPEED_STATISTICS),
        "vowel_space": _measure_vowel_space(analysis),
    }


def _measure_vowel_space(analysis: Analysis) -> float | Reason:
    if not analysis.band.has_upper_formants:
        return Reason(ReasonCode.TELEPHONE_BAND, "the telephone band has no F3")
    has_f3 = np.isfinite(analysis.formants.values[:, 2])
    formants_hz = analysis.formants.values[has_f3, :3]
    if len(formants_hz) < vowel_space.MIN_VOWEL_SPACE_FRAMES:
        return Reason(ReasonCode.TOO_SHORT, f"too short: {_MIN_VOWEL_SPACE_S:g} s must be voiced")
    if not analysis.is_running_speech:
        return NOT_RUNNING_SPEECH_REASON
    area_ratio = vowel_space.compute_vowel_space_ratio(formants_hz)
    return area_ratio or Reason(ReasonCode.INSUFFICIENT_DATA, "fewer than three distinct corner vowels")


FEATURE_SET = FeatureSet(
    _FEATURES,
    "France et al. (2000); Escudero et al. (2009); Scherer et al. (2015)",
    _measure_features,
    version=1,
    is_longitudinal=True,
)
