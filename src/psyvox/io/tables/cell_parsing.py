"""Column names and roles, and the conversion of text cells to numbers and categories."""

import re
import unicodedata
from itertools import chain

import numpy as np
import pandas as pd

from psyvox.errors import ErrorCode, InputError
from psyvox.io.tables.column_names import SEX_BY_WORD, fold_case

_MISSING_MARKERS = ("", "na", "n/a", "n.a.", "<na>", "nan", "null", "missing", "-", "--", "?", ".", "\u2013")
# In English, then as German, French, Spanish, Italian and Dutch versions of Excel write them to CSV.
_SPREADSHEET_ERRORS = (
    "#n/a", "#null!", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#spill!", "#calc!", "#field!", "#blocked!",
    "#connect!", "#busy!", "#unknown!", "#getting_data", "#error!",
    "#nv", "#wert!", "#bezug!", "#zahl!", "#nul!", "#valeur!", "#nom?", "#nombre!",
    "#n/d", "#\u00a1nulo!", "#\u00a1div/0!", "#\u00a1valor!", "#\u00a1ref!", "#\u00bfnombre?", "#\u00a1num!",
    "#nullo!", "#valore!", "#rif!", "#nome?", "#n/b", "#leeg!", "#deel/0!", "#waarde!", "#verw!", "#naam?", "#getal!",
    *(f"err:{number}" for number in range(501, 541)),  # LibreOffice
)  # fmt: skip
MISSING_TEXTS = frozenset({*_MISSING_MARKERS, *_SPREADSHEET_ERRORS})
_ID_PARTS = re.compile(r"\d+|[^\W\d_]+|^[-_.]|[^\w\s.-]")
CLOCK_TIME_PATTERN = re.compile(r"\d+(?::[0-5]\d){1,2}(?:[.,]\d+)?")
_DECIMAL_COMMA = re.compile(r"[-+]?\d+,\d+")
_THOUSANDS_COMMA = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
_NUMERIC_SAMPLE_SIZE = 200


def has_value(cell: str) -> bool:
    """Return whether ``cell`` holds a value.

    Parameters
    ----------
    cell : str
        The text of a cell.

    Returns
    -------
    bool
        False for an empty cell, a marker such as ``n/a``, or a spreadsheet error value.
    """
    return fold_case(cell) not in MISSING_TEXTS


def normalize_speaker_id(speaker: str) -> tuple[str, ...]:
    """Normalize a speaker id for comparison.

    Parameters
    ----------
    speaker : str
        The id as the table spells it.

    Returns
    -------
    tuple[str, ...]
        Its tokens, without case, format characters, separators or leading zeros.
    """
    visible_text = "".join(character for character in fold_case(speaker) if unicodedata.category(character) != "Cf")
    return tuple(token.lstrip("0") for token in _ID_PARTS.findall(visible_text.removesuffix(".0")))


def normalize_sexes(cells: pd.Series) -> pd.Series:
    """Replace the common spellings of a sex with ``F`` or ``M``.

    Parameters
    ----------
    cells : pd.Series
        A column of text.

    Returns
    -------
    pd.Series
        The normalized column. Other codes are unchanged.
    """
    return cells.map(lambda cell: SEX_BY_WORD.get(fold_case(cell), cell))


def parse_numeric_column(cells: pd.Series, table: pd.DataFrame) -> pd.Series:
    """Parse a column of text as numbers.

    Parameters
    ----------
    cells : pd.Series
        The column, indexed by row number.
    table : pd.DataFrame
        Its table, whose other cells determine whether a comma is a decimal mark.

    Returns
    -------
    pd.Series
        float64 values, NaN for a missing or non-finite cell.

    Raises
    ------
    InputError
        If a cell is not a number or has an ambiguous comma.
    """
    try:
        texts = cells.to_numpy(object)
        values = np.where(texts == "", np.nan, texts).astype(np.float64)
    except ValueError:
        _reject_ambiguous_commas(cells, table)
        values = np.array([_require_number(str(cells.name), row, cell) for row, cell in cells.items()])
    return pd.Series(np.where(np.isfinite(values), values, np.nan), cells.index, name=cells.name)


def parse_time_column(cells: pd.Series, table: pd.DataFrame) -> pd.Series:
    """Parse a column of numbers or clock times, such as ``1:30`` or ``0:01:30.5``.

    Parameters
    ----------
    cells : pd.Series
        The column, indexed by row number.
    table : pd.DataFrame
        As for `parse_numeric_column`.

    Returns
    -------
    pd.Series
        The times in seconds, NaN for a missing cell.
    """
    return parse_numeric_column(
        cells.map(lambda cell: str(parse_clock_time_s(cell)) if CLOCK_TIME_PATTERN.fullmatch(cell) else cell), table
    )


def parse_clock_time_s(text: str) -> float:
    """Parse a clock time.

    Parameters
    ----------
    text : str
        ``s``, ``m:ss`` or ``h:mm:ss``, with an optional fraction after a point or a comma.

    Returns
    -------
    float
        The time in seconds.
    """
    fields = text.replace(",", ".").split(":")
    return sum(float(field) * 60**exponent for exponent, field in enumerate(reversed(fields)))


def is_numeric(cells: pd.Series, min_fraction: float = 0.5) -> bool:
    """Return whether a column is numeric, so that its other cells are errors and not categories.

    Parameters
    ----------
    cells : pd.Series
        A column of text. At most `_NUMERIC_SAMPLE_SIZE` evenly spaced cells are examined.
    min_fraction : float
        The minimum fraction of the non-missing cells that are numbers.

    Returns
    -------
    bool
        True also if every cell is missing.
    """
    stride = len(cells) // _NUMERIC_SAMPLE_SIZE + 1
    values = [parse_number(cell) for cell in cells.iloc[::stride] if cell.lower() not in MISSING_TEXTS]
    return values.count(None) <= len(values) * (1 - min_fraction)


def parse_number(cell: str) -> float | None:
    """Parse one cell as a number.

    Parameters
    ----------
    cell : str
        The text. A comma is read as a decimal mark.

    Returns
    -------
    float | None
        The number, NaN if the cell is missing, or None if it is not a number.
    """
    try:
        return (
            np.nan if cell.lower() in MISSING_TEXTS else float(fold_case(cell).replace(",", ".").replace("\u2212", "-"))
        )
    except ValueError:
        return None


def _require_number(column: str, row: int, cell: str) -> float:
    if (value := parse_number(cell)) is None:
        raise InputError(
            f"Row {row}, column {column!r}: {cell!r} is not a number. Write it like 12.5, or leave it empty.",
            code=ErrorCode.INVALID_CELL,
            row=row,
            column=column,
        )
    return value


def _reject_ambiguous_commas(cells: pd.Series, table: pd.DataFrame) -> None:
    """Raise `InputError` if ``cells`` has a comma and every comma in ``table`` could be a thousands separator."""
    comma_cells = [(row, cell) for row, cell in cells.items() if "," in cell]
    if not comma_cells:
        return
    column_texts = (cell for _, cell in comma_cells)
    table_texts = (cell for _, column in table.items() for cell in column if _DECIMAL_COMMA.fullmatch(str(cell)))
    if all(map(_THOUSANDS_COMMA.fullmatch, chain(column_texts, table_texts))):
        row, cell = comma_cells[0]
        raise InputError(
            f"Row {row}, column {cells.name!r}: {cell!r} could be {cell.replace(',', '.')} or {cell.replace(',', '')}. "
            "Write numbers with a decimal point and no thousands separator.",
            code=ErrorCode.AMBIGUOUS_CELL,
            row=row,
            column=str(cells.name),
        )
