"""Read features that are already columns of the corpus table, such as another tool's output."""

from collections.abc import Iterable
from dataclasses import replace
from fnmatch import fnmatchcase

import numpy as np
import pandas as pd

from psyvox.cohort.covariate_specs import find_origin_spec
from psyvox.cohort.inclusion import BaseCohort
from psyvox.corpus.missing_data.codes import read_cells
from psyvox.corpus.reader import Corpus
from psyvox.errors import ErrorCode, InputError, format_truncated_list
from psyvox.extraction.feature_table import is_feature_table, read_status_columns
from psyvox.extraction.quality_warnings import has_telephone_recordings
from psyvox.features.audio_quality import AUDIO_COLUMNS
from psyvox.features.provenance import PROVENANCE_COLUMN, Provenance, read_provenance
from psyvox.features.sets import FEATURE_SETS, find_column_sets
from psyvox.io.tables.cell_parsing import is_numeric, parse_numeric_column
from psyvox.io.tables.column_names import get_column_role, normalize_name
from psyvox.io.tables.csv_writer import FORMAT_COLUMN
from psyvox.io.tables.rating_scales import find_column_scales
from psyvox.notices import Notice, NoticeCode
from psyvox.reasons import Reason, ReasonCode

STATUS_COLUMNS = ("status", "status_code", "missing")
"""The text columns in which a feature table reports the extraction status."""

_METADATA_COLUMNS = ("id", "index", "row", "no", "split", "visit")
_GENERATED_COLUMN_PREFIXES = ("column_", "Unnamed: ", "input.")
_TELEPHONE_COLUMNS = ("audio.telephone", "audio.analysed_from_hz")
_MIN_NUMERIC_FRACTION = 0.1
_MIN_BANDWIDTH_RATIO = 0.95
# Two rows that share this many distinct non-integer values are not equal by chance.
_MIN_DISTINCT_NON_INTEGER_COUNT = 5


def read_user_features(
    corpus: Corpus, patterns: Iterable[str], cohort: BaseCohort, *, reserved_columns: Iterable[str]
) -> pd.DataFrame:
    """Read the numeric columns that match ``patterns``.

    A metadata column, such as ``age``, is matched by its exact name but never by a wildcard.

    Parameters
    ----------
    corpus : Corpus
        The corpus.
    patterns : iterable of str
        Column names or glob patterns. An item that is not itself a column name is split at commas.
    cohort : BaseCohort
        Updated in place: rows with no values, and duplicates under different speakers or labels, are excluded.
    reserved_columns : iterable of str
        Columns that are never matched, in addition to the speaker and target columns.

    Returns
    -------
    DataFrame of shape (n_rows, n_features)
        The values for all rows of the corpus, in the column order of its table.

    Raises
    ------
    InputError
        If a pattern matches no numeric column, or the rows were extracted with incompatible settings.
    """
    table = corpus.table
    excluded_columns = [cohort.speakers.name, cohort.label_column, *reserved_columns, FORMAT_COLUMN, PROVENANCE_COLUMN]
    candidate_columns = table.columns.drop(excluded_columns, errors="ignore")
    is_numeric_by_column: dict[str, bool] = {}
    for pattern in patterns:
        is_numeric_by_column |= _match_columns(table, candidate_columns, pattern)
    numeric_columns = {column for column, has_numbers in is_numeric_by_column.items() if has_numbers}
    text_columns = [
        column for column in is_numeric_by_column if column not in numeric_columns and column not in STATUS_COLUMNS
    ]
    if text_columns:
        message = f"These columns match, and are not used since they hold text: {format_truncated_list(text_columns)}."
        cohort.notices.append(Notice(NoticeCode.TEXT_COLUMNS, message))
    if not numeric_columns:
        raise InputError(
            "`columns` is empty. Specify a column name or a glob pattern, such as 'mfcc*'.",
            code=ErrorCode.INVALID_PARAMETER,
            parameter="columns",
        )
    feature_values = pd.DataFrame(
        {
            column: parse_numeric_column(read_cells(table[column], corpus.missing_values), table)
            for column in candidate_columns
            if column in numeric_columns
        }
    )

    is_empty = feature_values.isna().all(axis=1)
    if is_feature_table(table):
        extraction_failures = read_status_columns(table)
        cohort.exclude_rows(is_empty & extraction_failures.notna(), extraction_failures)
    cohort.exclude_rows(is_empty, Reason.from_code(ReasonCode.NO_FEATURES))
    read_provenance(
        table.loc[cohort.included_rows], feature_values.columns
    )  # Raises if the rows mix trackers or versions.
    if is_feature_table(table) and _is_band_dependent(numeric_columns):
        _require_uniform_band(table.loc[cohort.included_rows])
    cohort.exclude_duplicates(
        select_identifiable_rows(feature_values), description="the same values", excludes_consistent_duplicates=False
    )
    return feature_values


def read_column_provenance(table: pd.DataFrame, columns: list[str]) -> Provenance:
    """Return the provenance of features that were read from a corpus table.

    Parameters
    ----------
    table : DataFrame
        The included rows of the corpus table.
    columns : list of str
        The feature columns.

    Returns
    -------
    Provenance
        Its ``band`` is None unless new rows must cover that band.
    """
    provenance = read_provenance(table, columns)
    if provenance.band and _is_band_dependent(columns) and "audio.bandwidth_hz" in table:
        recorded_hz = parse_numeric_column(table["audio.bandwidth_hz"], table)
        if recorded_hz.min() >= provenance.band.min_recording_hz:
            return provenance
    return replace(provenance, band=None)


def select_identifiable_rows(feature_values: pd.DataFrame) -> pd.DataFrame:
    """Return the rows that cannot equal another row by chance.

    Parameters
    ----------
    feature_values : DataFrame of shape (n_rows, n_features)
        Numeric features.

    Returns
    -------
    DataFrame
        The rows with at least 5 distinct non-integer values.
    """
    is_identifiable = [
        len(np.unique(row_values[row_values % 1 > 0])) >= _MIN_DISTINCT_NON_INTEGER_COUNT
        for row_values in feature_values.to_numpy()
    ]
    return feature_values.loc[is_identifiable]


def _is_band_dependent(columns: Iterable[str]) -> bool:
    return any(FEATURE_SETS[set_name].depends_on_band for set_name in find_column_sets(columns).values())


def _match_columns(table: pd.DataFrame, candidate_columns: pd.Index, pattern_text: str) -> dict[str, bool]:
    """Return whether each column that matches ``pattern_text``, a name or comma-separated patterns, is numeric."""
    patterns = [pattern_text] if pattern_text in candidate_columns else map(str.strip, pattern_text.split(","))
    is_numeric_by_column: dict[str, bool] = {}
    for pattern in patterns:
        matches = {
            column: is_numeric(table[column], _MIN_NUMERIC_FRACTION)
            for column in candidate_columns
            if _is_pattern_match(column, pattern)
        }
        if not any(matches.values()):
            raise InputError(
                f"`columns` {pattern!r} matches no numeric column other than the target and the speaker. Specify a "
                "column name or a quoted glob pattern, such as 'mfcc*'. Matching is case-sensitive.",
                code=ErrorCode.INVALID_PARAMETER,
                parameter="columns",
            )
        is_numeric_by_column |= matches
    return is_numeric_by_column


def _is_pattern_match(column: str, pattern: str) -> bool:
    # openSMILE's column names contain brackets, so a bracket may also be a literal.
    if not (fnmatchcase(column, pattern) or fnmatchcase(column, pattern.replace("[", "[[]"))):
        return False
    return column == pattern or not _is_metadata_column(column)


def _is_metadata_column(column: str) -> bool:
    """Return whether ``column`` is an identifier, a covariate, a rating scale or a generated name."""
    return bool(
        get_column_role(column)
        or find_origin_spec(column)
        or normalize_name(column) in _METADATA_COLUMNS
        or column in AUDIO_COLUMNS
        or column.startswith(_GENERATED_COLUMN_PREFIXES)
        or find_column_scales(column)
    )


def _require_uniform_band(table: pd.DataFrame) -> None:
    """Raise `InputError` if the rows of a feature table were analyzed over different frequency bands.

    Otherwise the feature values, or their missingness, would reveal the recording channel to a classifier.
    """
    recorded_hz = parse_numeric_column(table["audio.bandwidth_hz"], table)
    analyzed_hz = parse_numeric_column(table["audio.analysed_hz"], table)
    telephone_table = pd.DataFrame(
        {column: parse_numeric_column(table[column], table) for column in table.filter(_TELEPHONE_COLUMNS)}
    )
    has_telephone_rows = telephone_table.shape[1] == len(_TELEPHONE_COLUMNS) and has_telephone_recordings(
        telephone_table
    )
    if has_telephone_rows and (telephone_table["audio.analysed_from_hz"] == 0).any():
        row = int(telephone_table["audio.telephone"].idxmax())
        raise InputError(
            f"Some of these features were extracted from telephone recordings (row {row}), so the channel could be "
            "confounded with the voice. Extract them again with `telephone`, or run the study on the recordings.",
            code=ErrorCode.INCOMPATIBLE_FEATURES,
            row=row,
            column="audio.telephone",
        )
    bandwidths_hz = np.minimum(recorded_hz, analyzed_hz)
    min_bandwidth_hz = bandwidths_hz.min()
    max_bandwidth_hz = bandwidths_hz.max()
    if min_bandwidth_hz < _MIN_BANDWIDTH_RATIO * max_bandwidth_hz:
        row = int(bandwidths_hz.idxmin())
        raise InputError(
            f"These features were extracted over different bands, from {min_bandwidth_hz:g} Hz (row {row}) to "
            f"{max_bandwidth_hz:g} Hz, so the bandwidth could be confounded with the voice. Extract them again with "
            f"`bandwidth_hz` {min_bandwidth_hz:g}, or run the study on the recordings.",
            code=ErrorCode.INCOMPATIBLE_FEATURES,
            row=row,
        )
