"""Write versioned CSV files that are safe to open in a spreadsheet, and restore their text on reading."""

import csv
import io
import re
from collections.abc import Iterable

import numpy as np
import pandas as pd
import pyarrow

from psyvox.errors import ErrorCode, InputError

FORMAT_COLUMN = "psyvox_format"
FORMAT_VERSION = 1

# Text that a spreadsheet would run as a formula, after any number of escaping apostrophes.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_PLAIN_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


def serialize_csv(table: pd.DataFrame) -> bytes:
    """Serialize a table as UTF-8 CSV, with an apostrophe before text that resembles a formula.

    Parameters
    ----------
    table : pd.DataFrame
        The table. Its index is not written.

    Returns
    -------
    bytes
        The file's content, with `FORMAT_COLUMN` as the last column.
    """
    columns = {_escape_formula(name): _format_column(cells) for name, cells in table.items()}
    columns[FORMAT_COLUMN] = [FORMAT_VERSION] * len(table)
    buffer = io.StringIO()
    csv.writer(buffer).writerows([columns, *zip(*columns.values(), strict=True)])
    return buffer.getvalue().encode(errors="backslashreplace")


def unescape_table(table: pd.DataFrame) -> pd.DataFrame:
    """Remove the formula escapes that `serialize_csv` added.

    Parameters
    ----------
    table : pd.DataFrame
        A table of text that has `FORMAT_COLUMN`.

    Returns
    -------
    pd.DataFrame
        The table with its original names and cells.

    Raises
    ------
    InputError
        If the format version is not `FORMAT_VERSION`.
    """
    unsupported_versions = set(table[FORMAT_COLUMN]) - {str(FORMAT_VERSION), ""}
    if unsupported_versions:
        raise InputError(
            f"This version of psyvox cannot read table format {min(unsupported_versions)}. Upgrade psyvox.",
            code=ErrorCode.UNSUPPORTED_FORMAT,
            column=FORMAT_COLUMN,
        )
    cells = [[_unescape_formula(cell) for cell in row] for row in table.to_numpy().tolist()]
    return pd.DataFrame(cells, table.index, [_unescape_formula(name) for name in table.columns], dtype=object)


def _format_column(column: pd.Series) -> Iterable[object]:
    # Arrow finds the shortest exact digits several times as fast as Python, but would write 4.0 as the integer 4.
    values = column.to_numpy()
    if column.dtype == np.float32 or (column.dtype == np.float64 and not (values == np.floor(values)).any()):
        return pyarrow.array(values, from_pandas=True).cast("string").to_numpy(zero_copy_only=False)
    return map(_escape_formula, column.astype(object).where(column.notna(), None))


def _escape_formula(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) and not _PLAIN_NUMBER.fullmatch(cell) else cell


def _unescape_formula(cell: str) -> str:
    return cell[1:] if cell[:1] == "'" and _FORMULA.match(cell) else cell
