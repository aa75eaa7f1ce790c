"""Mean, median and SD over the frames of PDD in radians, averaged over all bins and over each of three bands.
Needs 10 frames."""

from psyvox.analysis.recording import Analysis
from psyvox.dsp.core.quantiles import compute_median
from psyvox.dsp.pdd.reduction import PDD_BANDS_HZ
from psyvox.features.base import FeatureSet, FeatureValues, FrameArrays, check_pdd_frame_count
from psyvox.features.functionals import STATISTIC_LABELS
from psyvox.reasons import Reason
from psyvox.utils.typing import FloatArray

PDD_STATISTICS = ("mean", "median", "std")
_MIN_FRAME_COUNT = 10
_FEATURES = {
    f"{statistic}.{band_name}": (
        "rad",
        f"{STATISTIC_LABELS[statistic]} of each frame's mean PDD from {low_hz:g} to {high_hz:g} Hz",
    )
    for statistic in PDD_STATISTICS
    for band_name, (low_hz, high_hz) in PDD_BANDS_HZ.items()
}


def compute_pdd_statistics(band_means: FloatArray) -> dict[str, float]:
    """Compute the PDD paper's statistics of one band.

    Parameters
    ----------
    band_means : ndarray, shape (frames,)
        Each frame's mean PDD in radians, from one recording or from several concatenated.

    Returns
    -------
    dict of str to float
        The mean, median and SD.
    """
    return {
        "mean": float(band_means.mean()),
        "median": float(compute_median(band_means)),
        "std": float(band_means.std(ddof=1)),
    }


def _check_band_coverage(analysis: Analysis, band_name: str) -> Reason | None:
    required_hz = analysis.band.high_hz if band_name == "all" else PDD_BANDS_HZ[band_name][1]
    return analysis.check_bandwidth(required_hz)


def get_pdd_band_means(analysis: Analysis) -> FrameArrays:
    """Return each frame's mean PDD in the bands that the recording covers.

    Parameters
    ----------
    analysis : Analysis

    Returns
    -------
    dict of str to ndarray
        For each band name, radians in the frames that have a PDD.
    """
    return {
        band_name: analysis.compressed_pdd.band_means[band_name]
        for band_name in PDD_BANDS_HZ
        if not _check_band_coverage(analysis, band_name)
    }


def _measure_features(analysis: Analysis) -> FeatureValues | Reason:
    if reason := check_pdd_frame_count(analysis, _MIN_FRAME_COUNT):
        return reason
    features: dict[str, float | Reason] = {}
    for band_name in PDD_BANDS_HZ:
        band_statistics: FeatureValues
        if reason := _check_band_coverage(analysis, band_name):
            band_statistics = dict.fromkeys(PDD_STATISTICS, reason)
        else:
            band_statistics = compute_pdd_statistics(analysis.compressed_pdd.band_means[band_name])
        features |= {f"{statistic}.{band_name}": value for statistic, value in band_statistics.items()}
    return features


FEATURE_SET = FeatureSet(
    _FEATURES,
    "The PDD paper, section 3.2; Degottex and Erro (2014)",
    _measure_features,
    get_pdd_band_means,
    version=1,
    depends_on_air=True,
    is_longitudinal=True,
)
