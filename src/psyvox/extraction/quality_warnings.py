"""Detect audio quality problems from the ``audio.*`` columns of a feature table."""

import pandas as pd

from psyvox.notices import Notice, NoticeCode, Subject, format_rows

_MAX_CLIPPED_FRACTION = 0.001
_MIN_SNR_DB = 15
# Fewer telephone recordings cannot confound a comparison of groups and may be false positives, while the telephone
# band would remove the glottal features of every recording.
_MIN_TELEPHONE_COUNT = 3
_MIN_TELEPHONE_FRACTION = 0.02


def has_telephone_recordings(table: pd.DataFrame) -> bool:
    """Return whether enough recordings are from a telephone for all to be analysed in the telephone band.

    Parameters
    ----------
    table : DataFrame
        A feature table. Rows in which ``audio.telephone`` is NaN are ignored.

    Returns
    -------
    bool
    """
    telephone_flags = table["audio.telephone"].dropna()
    min_count = max(_MIN_TELEPHONE_COUNT, _MIN_TELEPHONE_FRACTION * len(telephone_flags))
    return bool(telephone_flags.sum() >= min_count)


def make_quality_notices(table: pd.DataFrame, paths: pd.Series) -> list[Notice]:
    """Return a notice for each quality problem that affects measured recordings.

    Parameters
    ----------
    table : DataFrame
        A feature table, indexed by row number.
    paths : Series of str
        Each row's file.

    Returns
    -------
    list of Notice
        At most one each for truncation, clipping, noise and the telephone band.
    """
    is_truncated = table["audio.lacking_s"] > 0
    is_clipped = table["audio.clipped_share"] > _MAX_CLIPPED_FRACTION
    is_noisy = table["audio.snr_db"] < _MIN_SNR_DB
    is_telephone = table["audio.telephone"] == 1
    quality_checks = [
        (NoticeCode.TRUNCATED, "Cut short or with gaps; the available audio was measured", is_truncated),
        (NoticeCode.CLIPPED, f"Clipped in over {_MAX_CLIPPED_FRACTION:.1%} of samples", is_clipped),
        (NoticeCode.NOISY, f"Noisy, with speech under {_MIN_SNR_DB} dB above the pauses", is_noisy),
        (NoticeCode.TELEPHONE, "Without low or high frequencies, as from a telephone", is_telephone),
    ]
    notices = []
    for code, description, is_affected in quality_checks:
        rows = table.index[is_affected]
        if len(rows):
            subjects = tuple(Subject(row, paths[row]) for row in rows)
            notices.append(Notice(code, f"{description} ({len(rows)}): {format_rows(rows)}.", subjects))
    return notices
