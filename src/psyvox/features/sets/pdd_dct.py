"""Compressed PDD: the first 20 cosine terms (``t``) over time of each of 12 mel-cepstral coefficients (``c``).
Needs 20 frames. The terms after ``t00`` scatter less in longer recordings, which a study evens out."""

from psyvox.analysis.recording import Analysis
from psyvox.dsp.core.mel import build_dct_matrix
from psyvox.dsp.pdd.reduction import PDD_COEFFICIENT_COUNT
from psyvox.features.base import FeatureSet, FeatureValues, check_pdd_frame_count
from psyvox.reasons import Reason

_DCT_TERM_COUNT = 20
_FEATURES = {
    f"c{coefficient:02}.t{term:02}": ("ln rad", f"Each cosine term over time of coefficient {coefficient}")
    for coefficient in range(PDD_COEFFICIENT_COUNT)
    for term in range(_DCT_TERM_COUNT)
}
# Without scaling, the magnitude of the terms after the mean would reveal the recording's duration to a model.
_DURATION_SCALED_FEATURES = tuple(name for name in _FEATURES if not name.endswith("t00"))


def _measure_features(analysis: Analysis) -> FeatureValues | Reason:
    if reason := analysis.check_bandwidth(analysis.band.high_hz):
        return reason
    if reason := check_pdd_frame_count(analysis, _DCT_TERM_COUNT):
        return reason
    cepstra = analysis.compressed_pdd.cepstra
    dct_terms = cepstra.T @ build_dct_matrix(_DCT_TERM_COUNT, len(cepstra))
    return dict(zip(_FEATURES, dct_terms.ravel().tolist(), strict=True))


FEATURE_SET = FeatureSet(
    _FEATURES,
    "The PDD paper, section 4",
    _measure_features,
    version=1,
    duration_scaled_features=_DURATION_SCALED_FEATURES,
    depends_on_air=True,
)
