"""The glottal flow after inverse filtering, over the voiced frames. A breathy voice has a high NAQ and H1-H2."""

from psyvox.analysis.recording import Analysis
from psyvox.dsp.glottal.decimation import DECIMATED_RATE_HZ
from psyvox.dsp.glottal.parameters import GLOTTAL_PARAMETER_NAMES
from psyvox.features.base import FeatureSet, FeatureValues, Requirement
from psyvox.features.functionals import describe_statistics, summarize_frames
from psyvox.reasons import Reason

_STATISTICS = ("median", "iqr")
_MEASURES = {
    "naq": ("ratio", "the normalised amplitude quotient: the flow's height over its steepest fall and the period"),
    "qoq": ("share", "the quasi-open quotient: the share of the period in which the flow is over half its height"),
    "h1_h2_db": ("dB", "the flow's first harmonic over its second. Of its derivative, this would be 6 dB less"),
    "hrf_db": ("dB", "the harmonic richness factor: the sum of the flow's other harmonics, to 3.4 kHz, over its first"),
    "slope_db_per_octave": ("dB/octave", "the slope of the flow's harmonics, to 3.4 kHz"),
    "psp": ("ratio", "the parabolic spectral parameter: how fast one pulse's spectrum falls, against a steady flow's"),
    "mdq": (
        "share",
        "the maxima dispersion quotient: how far each octave's excitation peaks from the closure",
    ),
    "peak_slope_db_per_octave": ("dB/octave", "the slope of the signal's highest peak in each octave, 250 Hz to 4 kHz"),
}
_FEATURES = describe_statistics({name: _MEASURES[name] for name in GLOTTAL_PARAMETER_NAMES}, _STATISTICS)


def _measure_features(analysis: Analysis) -> FeatureValues | Reason:
    required_hz = analysis.band.clip_frequency(DECIMATED_RATE_HZ / 2)
    if reason := analysis.check_bandwidth(required_hz):
        return reason
    return summarize_frames(
        GLOTTAL_PARAMETER_NAMES, analysis.glottal.values, "too few glottal closures were found", _STATISTICS
    )


FEATURE_SET = FeatureSet(
    _FEATURES,
    "Airaksinen et al. (2014); Alku et al. (1997, 2002); Hacki (1989); Titze and Sundberg (1992); Childers and Lee "
    "(1991); Kane and Gobl (2011, 2013)",
    _measure_features,
    version=1,
    requires=(Requirement.BASS,),
    is_longitudinal=True,
)
