"""Handle missing-value codes in the user's feature columns, for `psyvox.predict` and `StudyResult.score`."""

from collections.abc import Collection, Mapping, Sequence

import pandas as pd

from psyvox.corpus.missing_data.code_detection import PRIMARY_CODES, Verdict
from psyvox.corpus.missing_data.codes import (
    MissingCode,
    clear_missing_codes,
    find_code_candidates,
    find_missing_codes,
    require_unambiguous,
)
from psyvox.io.tables.cell_parsing import parse_numeric_column
from psyvox.models.preprocessing import Standardizer

# Distances from the training mean, in training SDs.
_MAX_TYPICAL_DISTANCE_SD = 3
_MIN_AMBIGUOUS_DISTANCE_SD = 5
_MIN_MISSING_DISTANCE_SD = 10

_MAX_SHORT_CODE_MAGNITUDE = 10
_FIRST_DATA_ROW = 2


def find_feature_codes(
    table: pd.DataFrame,
    missing_values: Sequence[str],
    feature_columns: Sequence[str],
    standardizer: Standardizer,
) -> dict[str, list[MissingCode]]:
    """Find the missing-value codes in the feature columns of a table to be scored.

    The table may have a single row, so its values are also compared with the training distribution.

    Parameters
    ----------
    table : DataFrame
        The columns to search, as text, indexed by row number.
    missing_values : sequence of str
        The user's rules.
    feature_columns : sequence of str
        The column of each feature of ``standardizer``. Those that ``table`` lacks are skipped.
    standardizer : Standardizer
        The training means and SDs.

    Returns
    -------
    dict of str to list of MissingCode
        The codes in each column.
    """
    return {
        column: _find_column_codes(table[column], missing_values, training_mean, training_sd)
        for column, training_mean, training_sd in zip(
            feature_columns, standardizer.means, standardizer.scales, strict=True
        )
        if column in table
    }


def parse_feature_columns(
    table: pd.DataFrame, columns: Collection[str], codes_by_column: Mapping[str, list[MissingCode]]
) -> pd.DataFrame:
    """Parse columns of text as numbers, with NaN for their missing-value codes.

    Parameters
    ----------
    table : DataFrame
        Text, indexed by row number.
    columns : collection of str
        The columns to parse. Those that ``table`` lacks are skipped.
    codes_by_column : mapping of str to list of MissingCode
        From `find_feature_codes`.

    Returns
    -------
    DataFrame
        The columns as float64, with the index of ``table``.

    Raises
    ------
    InputError
        If a code is ambiguous, or a cell is not a number.
    """
    selected_table = table.filter(list(dict.fromkeys(columns)))
    for column, codes in codes_by_column.items():
        require_unambiguous(codes)
        selected_table[column] = clear_missing_codes(selected_table[column], codes)
    numeric_columns = {column: parse_numeric_column(cells, table) for column, cells in selected_table.items()}
    return pd.DataFrame(numeric_columns, table.index)


def convert_to_text_table(table: pd.DataFrame) -> pd.DataFrame:
    """Convert feature columns to the text that `find_feature_codes` takes, without dropping rows or precision.

    Parameters
    ----------
    table : DataFrame
        Numbers or text, with any index.

    Returns
    -------
    DataFrame
        Text, with ``""`` for a null cell. Rows are numbered from 2, as `psyvox.read_corpus` numbers a DataFrame's.
    """
    text_columns = {column: _format_cells(cells) for column, cells in table.items()}
    return pd.DataFrame(text_columns, range(_FIRST_DATA_ROW, _FIRST_DATA_ROW + len(table)), dtype=object)


def _format_cells(cells: pd.Series) -> list[str]:
    try:
        values = cells.astype(float).tolist()
    except TypeError, ValueError:
        values = cells.tolist()
    return ["" if pd.isna(value) else str(value).strip() for value in values]


def _find_column_codes(
    cells: pd.Series, missing_values: Sequence[str], training_mean: float, training_sd: float
) -> list[MissingCode]:
    codes_by_value = {}
    for code in find_missing_codes(cells, missing_values):
        # The mean and SD do not show whether all training values were positive, so a negative code is never typical.
        is_typical = (
            isinstance(code.value, float)
            and code.value > 0
            and abs(code.value - training_mean) <= _MAX_TYPICAL_DISTANCE_SD * training_sd
        )
        if code.verdict is Verdict.DECLARED or not is_typical:
            codes_by_value[code.value] = code
    for value, rows in find_code_candidates(cells, missing_values).items():
        distance_sd = abs(value - training_mean) / training_sd
        is_primary_code = value in PRIMARY_CODES
        if distance_sd > _MIN_MISSING_DISTANCE_SD and (is_primary_code or abs(value) > _MAX_SHORT_CODE_MAGNITUDE):
            reason = "is far outside the model's training values"
            codes_by_value[value] = MissingCode(cells.name, value, rows, Verdict.MISSING, reason)
        elif distance_sd > _MIN_AMBIGUOUS_DISTANCE_SD and is_primary_code:
            reason = "is a common missing-value code and an outlier among the model's training values"
            codes_by_value.setdefault(value, MissingCode(cells.name, value, rows, Verdict.AMBIGUOUS, reason))
    return list(codes_by_value.values())
