"""Assemble and recognise feature tables: the input columns of a corpus, followed by the measured columns."""

from typing import Any

import pandas as pd

from psyvox.features.provenance import PROVENANCE_COLUMN
from psyvox.features.sets import find_column_sets
from psyvox.io.tables.csv_writer import FORMAT_COLUMN
from psyvox.reasons import OK, Reason, ReasonCode

_REQUIRED_COLUMNS = frozenset({FORMAT_COLUMN, "status", "audio.bandwidth_hz", "audio.analysed_hz"})
_INPUT_COLUMN_PREFIX = "input."


def is_feature_table(table: pd.DataFrame) -> bool:
    """Return whether ``table`` has the columns of a file that ``psyvox extract`` wrote."""
    return _REQUIRED_COLUMNS.issubset(table.columns)


def make_status_columns(reasons: pd.Series) -> dict[str, Any]:
    """Convert reasons to the columns ``status`` and ``status_code``.

    Parameters
    ----------
    reasons : Series
        Each row's `Reason`, or None for ``ok``.

    Returns
    -------
    dict
        A string array for each of the two columns.
    """
    return {
        "status": pd.array([reason.detail if reason else OK for reason in reasons], "str"),
        "status_code": pd.array([reason.code.value if reason else OK for reason in reasons], "str"),
    }


def read_status_columns(table: pd.DataFrame) -> pd.Series:
    """Convert the status columns of a feature table to reasons.

    Parameters
    ----------
    table : DataFrame
        A feature table. One that predates reason codes has ``status`` but no ``status_code``.

    Returns
    -------
    Series
        Each row's `Reason`, or None. An absent or unknown code becomes ``not_measured``.
    """
    codes = table.get("status_code", pd.Series("", table.index))
    reasons = [_parse_reason(status, code) for status, code in zip(table["status"], codes, strict=True)]
    return pd.Series(reasons, table.index, object)


def join_feature_columns(input_table: pd.DataFrame, new_columns: pd.DataFrame) -> pd.DataFrame:
    """Append columns to the table of a corpus.

    Parameters
    ----------
    input_table : DataFrame
        The corpus's table. The columns of an earlier extraction are dropped, and a user's column whose name is in
        ``new_columns`` gets the prefix ``input.``.
    new_columns : DataFrame
        The columns to append, with the same index.

    Returns
    -------
    DataFrame
    """
    if FORMAT_COLUMN in input_table:
        stale_columns = [FORMAT_COLUMN]
        if is_feature_table(input_table):
            stale_columns += [*new_columns.columns, PROVENANCE_COLUMN, *find_column_sets(input_table)]
        input_table = input_table.drop(columns=stale_columns, errors="ignore")
    conflicting_columns = [column for column in input_table if column in new_columns]
    for column in conflicting_columns:
        unique_name = _INPUT_COLUMN_PREFIX + column
        while unique_name in input_table:
            unique_name = _INPUT_COLUMN_PREFIX + unique_name
        input_table = input_table.rename(columns={column: unique_name})
    return pd.concat([input_table, new_columns], axis=1)


def _parse_reason(status: str, code: str) -> Reason | None:
    if status in (OK, ""):
        return None
    return Reason(ReasonCode(code) if code in ReasonCode else ReasonCode.NOT_MEASURED, status)
