"""How tightly the articulators move together: eigenvalues of the correlations among 15 delayed copies of F1-F3, or of
the changes in six mel-cepstra. Simpler movement has higher first ones and lower last ones. Needs 2 s of speech."""

import numpy as np

from psyvox.analysis.recording import Analysis
from psyvox.dsp.core.frames import HOP_S
from psyvox.dsp.spectral.coordination import (
    DELAY_COUNT,
    DELAY_SPACINGS_FRAMES,
    SEGMENT_FRAME_COUNT,
    compute_eigenspectra,
)
from psyvox.features.base import FeatureSet, FeatureValues
from psyvox.reasons import Reason, ReasonCode
from psyvox.utils.typing import FloatArray

_CHANNEL_COUNTS = {"formants": 3, "cepstra": 6}
# Sorted eigenvalues lie on a smooth curve. These ranks sample it, and the other ranks would be redundant.
_EIGENVALUE_RANKS = (1, 2, 4, 8, 16, 30, 45, 65, 90)
_MIN_FORMANT_FRAME_FRACTION = 0.25
_HOP_MS = 10

_EIGENVALUE_INDICES = {
    channel_type: {
        f"{channel_type}.d{spacing:02}.e{rank:02}": (spacing_index, rank - 1)
        for spacing_index, spacing in enumerate(DELAY_SPACINGS_FRAMES)
        for rank in _EIGENVALUE_RANKS
        if rank <= channel_count * DELAY_COUNT
    }
    for channel_type, channel_count in _CHANNEL_COUNTS.items()
}
"""For each channel type, each feature's index into the output of `compute_eigenspectra`."""
_FEATURES = {
    feature: (
        "log10",
        f"The eigenvalue of rank `e`, of the {channel_type} with delays "
        f"{DELAY_SPACINGS_FRAMES[spacing_index] * _HOP_MS} ms apart",
    )
    for channel_type, feature_indices in _EIGENVALUE_INDICES.items()
    for feature, (spacing_index, _) in feature_indices.items()
}


def _measure_features(analysis: Analysis) -> FeatureValues | Reason:
    if len(analysis.balance.frame_indices) < SEGMENT_FRAME_COUNT:
        return Reason(ReasonCode.TOO_SHORT, f"too short: {SEGMENT_FRAME_COUNT * HOP_S:g} s must be speech")
    return {
        **_compute_eigenvalue_features("formants", _compute_formant_channels(analysis)),
        **_compute_eigenvalue_features("cepstra", _compute_delta_cepstra(analysis)),
    }


def _compute_formant_channels(analysis: Analysis) -> FloatArray | Reason:
    """Return F1-F3 in each speech frame, interpolated linearly across consonants, where articulators keep moving."""
    formants_hz = analysis.formants.values[analysis.balance.frame_indices, : _CHANNEL_COUNTS["formants"]]
    valid_indices = np.flatnonzero(np.isfinite(formants_hz[:, -1]))
    if len(valid_indices) <= _MIN_FORMANT_FRAME_FRACTION * len(formants_hz):
        return Reason(ReasonCode.INSUFFICIENT_DATA, "too few frames have an F3")
    frame_indices = np.arange(len(formants_hz))
    valid_tracks_hz = formants_hz[valid_indices].T
    return np.column_stack([np.interp(frame_indices, valid_indices, track_hz) for track_hz in valid_tracks_hz])


def _compute_delta_cepstra(analysis: Analysis) -> FloatArray | Reason:
    if reason := analysis.check_bandwidth(analysis.band.cepstral_max_frequency_hz):
        return reason
    cepstra = analysis.balance.cepstra[:, : _CHANNEL_COUNTS["cepstra"]]
    return np.gradient(cepstra, axis=0)


def _compute_eigenvalue_features(channel_type: str, channels: FloatArray | Reason) -> FeatureValues:
    feature_indices = _EIGENVALUE_INDICES[channel_type]
    if isinstance(channels, Reason):
        return dict.fromkeys(feature_indices, channels)
    eigenspectra = compute_eigenspectra(channels)
    return {feature: float(eigenspectra[index]) for feature, index in feature_indices.items()}


FEATURE_SET = FeatureSet(_FEATURES, "Williamson et al. (2013)", _measure_features, version=1)
