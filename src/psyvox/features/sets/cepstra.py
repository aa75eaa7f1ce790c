"""Mean and SD of the VTLN paper's four mel-cepstra, unwarped, over the voiced frames of the first 30 s of speech."""

from psyvox.analysis.recording import Analysis
from psyvox.analysis.voiced_frames import FRAME_ARRAY_NAMES
from psyvox.dsp.spectral.filterbank import CEPSTRAL_COEFFICIENT_COUNT
from psyvox.errors import RecordingError
from psyvox.features.base import FeatureSet, FeatureValues, FrameArrays
from psyvox.features.functionals import STATISTIC_LABELS
from psyvox.reasons import Reason

_FEATURES = {
    f"{statistic}.c{order}": ("ln amplitude", f"{STATISTIC_LABELS[statistic]} of each mel-cepstral coefficient")
    for statistic in ("mean", "std")
    for order in range(1, CEPSTRAL_COEFFICIENT_COUNT + 1)
}


def _measure_features(analysis: Analysis) -> FeatureValues | Reason:
    try:
        cepstra = analysis.voiced_frames().cepstra
    except RecordingError as error:
        return error.reason
    means = cepstra.mean(axis=0).tolist()
    standard_deviations = cepstra.std(axis=0, ddof=1).tolist()
    return dict(zip(_FEATURES, means + standard_deviations, strict=True))


def _get_frame_arrays(analysis: Analysis) -> FrameArrays:
    voiced_frames = analysis.voiced_frames()
    return {name: getattr(voiced_frames, name) for name in FRAME_ARRAY_NAMES}


FEATURE_SET = FeatureSet(
    _FEATURES, "The VTLN paper", _measure_features, _get_frame_arrays, version=1, has_voiced_frames=True
)
