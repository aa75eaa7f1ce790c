"""Log the warnings of `psyvox.extract`."""

from psyvox.analysis.frequency_band import MIN_BAND_COVERAGE_FRACTION
from psyvox.corpus.reader import Corpus
from psyvox.corpus.validation import collect_corpus_warnings
from psyvox.extraction.corpus_features import CorpusMeasurements
from psyvox.extraction.quality_warnings import has_telephone_recordings, make_quality_notices
from psyvox.notices import Notice, NoticeCode
from psyvox.reasons import ReasonCode
from psyvox.utils.log import log_notices, log_reasons

# Most corpora have no response turns, and a truncated file has a separate notice.
_UNLOGGED_CODES = (ReasonCode.NO_RESPONSE_TURNS, ReasonCode.TRUNCATED)


def log_extraction_warnings(corpus: Corpus, measurements: CorpusMeasurements) -> None:
    """Log the corpus's notices, its failed recordings, its missing features, and any bandwidth mismatch.

    Parameters
    ----------
    corpus : Corpus
    measurements : Measured
        The measurements of ``corpus``.
    """
    paths = corpus.table["path"]
    log_notices(
        [*corpus.notices, *make_quality_notices(measurements.table, paths), *collect_corpus_warnings(corpus, None)]
    )

    failures = measurements.failures.dropna()
    failure_details = ((paths[row], reason.detail) for row, reason in failures.items())
    log_reasons(NoticeCode.NOT_MEASURED, "Not measured", failure_details)
    missing_feature_details = (
        (paths[row], f"{' '.join(columns)}: {reason.detail}")
        for row in paths.index.difference(failures.index)
        for reason, columns in measurements.missing_columns[row].items()
        if reason.code not in _UNLOGGED_CODES
    )
    log_reasons(NoticeCode.MISSING_FEATURES, "Missing features", missing_feature_details)
    log_notices(_make_band_mismatch_notices(measurements))


def _make_band_mismatch_notices(measurements: CorpusMeasurements) -> list[Notice]:
    """Return a notice with the setting that selects the common band, if some recordings are narrower than the band."""
    table = measurements.table
    band = measurements.settings.band
    min_bandwidth_hz = table.loc[table["missing"] != "", "audio.bandwidth_hz"].min()
    if has_telephone_recordings(table) and not band.is_telephone:
        message = "Some recordings came through a telephone. To measure all in the telephone band, set `telephone`."
    elif min_bandwidth_hz < MIN_BAND_COVERAGE_FRACTION * band.high_hz:
        message = f"To measure all recordings in their common band, set `bandwidth_hz` to {min_bandwidth_hz:g}."
    else:
        return []
    return [Notice(NoticeCode.BAND_MISMATCH, message)]
