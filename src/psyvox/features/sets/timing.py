"""How fast the speaker talks, and how they pause. All but the latencies need running speech."""

import numpy as np

from psyvox.analysis.recording import Analysis
from psyvox.dsp.core.frames import HOP_S, find_runs
from psyvox.dsp.timing.phrases import MIN_PAUSE_S, SpeechTiming
from psyvox.features.base import NOT_RUNNING_SPEECH_REASON, FeatureSet, FeatureValues
from psyvox.features.functionals import compute_statistic
from psyvox.reasons import Reason, ReasonCode
from psyvox.utils.typing import FloatArray

NO_RESPONSE_TURNS_DETAIL = "no turn is marked as an answer to someone else's"

_FEATURES = {
    "speech_rate_per_s": ("1/s", "Syllable nuclei over the time in phrases and pauses"),
    "articulation_rate_per_s": ("1/s", "Syllable nuclei over the time in phrases"),
    "voicing_rate_per_s": ("1/s", "Voiced stretches over the time in phrases"),
    "voiced_mean_s": ("s", "Mean length of a voiced stretch"),
    "voiced_std_s": ("s", "Its SD"),
    "unvoiced_mean_s": ("s", "Mean time from one voiced stretch to the next, across consonants and pauses"),
    "unvoiced_std_s": ("s", "Its SD"),
    "syllable_variation": ("ratio", "SD over mean of the time from one nucleus to the next, within phrases"),
    "pauses_per_min": ("1/min", f"Silences of {MIN_PAUSE_S} s or more, over the time in phrases and pauses"),
    "pause_share": ("share", "Of the time in phrases and pauses"),
    "pause_mean_s": ("s", "Mean length of a pause; needs one"),
    "pause_median_s": ("s", "Median length of a pause; needs one"),
    "pause_std_s": ("s", "SD of the pauses' lengths; needs two"),
    "latency_mean_s": ("s", "Mean time from the end of another's turn to the speaker's first sound; needs `segments`"),
    "latency_median_s": ("s", "Median of the same"),
}
_SECONDS_PER_MINUTE = 60
_NO_RESPONSES_REASON = Reason(ReasonCode.NO_RESPONSE_TURNS, NO_RESPONSE_TURNS_DETAIL)
_TOO_FEW_SEGMENTS_REASON = Reason(ReasonCode.INSUFFICIENT_DATA, "too few voiced segments")
_TOO_FEW_PAUSES_REASON = Reason(ReasonCode.INSUFFICIENT_DATA, "too few pauses")


def _measure_features(analysis: Analysis) -> FeatureValues:
    timing = analysis.timing
    latency_features = _summarize_durations("latency", timing.latencies_s, ("mean", "median"), _NO_RESPONSES_REASON)
    if not analysis.is_running_speech:
        return {**dict.fromkeys(_FEATURES, NOT_RUNNING_SPEECH_REASON), **latency_features}
    syllable_count = len(analysis.nuclei_s)
    pause_durations_s = np.diff(timing.pauses_s)[:, 0]
    total_pause_s = float(pause_durations_s.sum())
    total_phrase_s = float(np.diff(timing.phrases_s).sum())
    total_s = total_phrase_s + total_pause_s
    voiced_segments_s = find_runs(analysis.voiced_mask) * HOP_S
    voiced_durations_s = np.diff(voiced_segments_s)[:, 0]
    unvoiced_durations_s = _compute_unvoiced_durations(voiced_segments_s, timing)
    return {
        "speech_rate_per_s": syllable_count / total_s,
        "articulation_rate_per_s": syllable_count / total_phrase_s,
        "voicing_rate_per_s": len(voiced_segments_s) / total_phrase_s,
        **_summarize_durations("voiced", voiced_durations_s, ("mean", "std"), _TOO_FEW_SEGMENTS_REASON),
        **_summarize_durations("unvoiced", unvoiced_durations_s, ("mean", "std"), _TOO_FEW_SEGMENTS_REASON),
        "syllable_variation": _compute_syllable_variation(analysis.nuclei_s, timing),
        "pauses_per_min": _SECONDS_PER_MINUTE * len(pause_durations_s) / total_s,
        "pause_share": total_pause_s / total_s,
        **_summarize_durations("pause", pause_durations_s, ("mean", "median", "std"), _TOO_FEW_PAUSES_REASON),
        **latency_features,
    }


def _compute_unvoiced_durations(voiced_segments_s: FloatArray, timing: SpeechTiming) -> FloatArray:
    """Return the gaps in seconds between consecutive voiced segments of the same turn."""
    # A phrase that does not start at the end of a pause is the first of a turn.
    turn_starts_s = np.setdiff1d(timing.phrases_s[:, 0], timing.pauses_s[:, 1])
    turn_indices = np.searchsorted(turn_starts_s, voiced_segments_s[:, 0])
    gaps_s = voiced_segments_s[1:, 0] - voiced_segments_s[:-1, 1]
    return gaps_s[np.diff(turn_indices) == 0]


def _compute_syllable_variation(nuclei_s: FloatArray, timing: SpeechTiming) -> float | Reason:
    """Return the coefficient of variation of the intervals between consecutive nuclei of the same phrase."""
    phrase_indices = np.searchsorted(timing.phrases_s[:, 0], nuclei_s)
    intervals_s = np.diff(nuclei_s)[np.diff(phrase_indices) == 0]
    if len(intervals_s) <= 1:
        return Reason(ReasonCode.INSUFFICIENT_DATA, "too few phrases have two syllables")
    return float(intervals_s.std(ddof=1) / intervals_s.mean())


def _summarize_durations(
    prefix: str, durations_s: FloatArray, statistics: tuple[str, ...], missing_reason: Reason
) -> FeatureValues:
    sorted_durations_s = np.sort(durations_s)
    features: dict[str, float | Reason] = {}
    for statistic in statistics:
        feature = f"{prefix}_{statistic}_s"
        min_count = 2 if statistic == "std" else 1
        if len(sorted_durations_s) >= min_count:
            features[feature] = compute_statistic(statistic, sorted_durations_s)
        else:
            features[feature] = missing_reason
    return features


FEATURE_SET = FeatureSet(
    _FEATURES,
    "de Jong and Wempe (2009); Goldman-Eisler (1968); Mundt et al. (2007)",
    _measure_features,
    version=1,
    is_longitudinal=True,
)
