"""Read the time of each recording, as a date or a visit number."""

import re

import pandas as pd

from psyvox.corpus.missing_data.codes import read_cells
from psyvox.corpus.reader import Corpus
from psyvox.errors import ErrorCode, InputError
from psyvox.io.tables.cell_parsing import has_value, parse_number
from psyvox.io.tables.column_names import normalize_name
from psyvox.io.tables.dates import (
    ISO_DATE_LENGTH,
    convert_numeric_dates,
    convert_to_iso_dates,
    is_iso_date,
    parse_date_ordinal,
)

_DEFAULT_COLUMN_NAMES = ("date", "visitdate", "visit", "session", "timepoint", "day", "week", "month")
_COUNTER_COLUMN_NAMES = ("visit", "session", "timepoint", "week", "month")
_NUMBERED_VISIT = re.compile(r"([^\W\d_]+)(?:[_.-]|\s*)(-?\d+(?:\.\d+)?)")
_BASELINE_LABELS = ("baseline", "bl")


def read_visit_times(corpus: Corpus, column: str | None) -> tuple[pd.Series, pd.Series]:
    """Return each row's visit as a label and as a number.

    Parameters
    ----------
    corpus : Corpus
        The corpus.
    column : str | None
        The column of dates or visit numbers. None selects the first non-empty one of `_DEFAULT_COLUMN_NAMES`.

    Returns
    -------
    tuple[pd.Series, pd.Series]
        The labels (``""`` if missing) and the times (NaN if missing; in days for dates), by row number.

    Raises
    ------
    InputError
        If a cell is not a date or a visit number, or the cells have different units.
    """
    remedy = "Add a column of recording dates, or set `time` to a column of visit numbers."
    cells = corpus.get_column(column or _find_default_column(corpus.table), remedy=remedy)
    cells = read_cells(cells, corpus.missing_values)
    if normalize_name(cells.name) not in _COUNTER_COLUMN_NAMES:
        cells = convert_numeric_dates(cells)
    cells = convert_to_iso_dates(cells)
    nonempty_cells = cells[cells.map(has_value)]
    has_dates = nonempty_cells.map(is_iso_date).any() or cells.name == "date"
    labels, times = _parse_dates(nonempty_cells) if has_dates else _parse_numbered_visits(nonempty_cells)
    labels = labels.reindex(cells.index, fill_value="").rename(cells.name)
    return labels, times.astype(float).reindex(cells.index)


def _find_default_column(table: pd.DataFrame) -> str:
    for default_name in _DEFAULT_COLUMN_NAMES:
        for name in table:
            if normalize_name(name) == default_name and table[name].map(has_value).any():
                return str(name)
    return "date"


def _parse_dates(cells: pd.Series) -> tuple[pd.Series, pd.Series]:
    invalid_cells = cells[~cells.map(is_iso_date)]
    if len(invalid_cells):
        raise _build_cell_error(invalid_cells, "is ambiguous or not a date. Write dates like 2026-04-03")
    labels = cells.str[:ISO_DATE_LENGTH]
    return labels, labels.map(parse_date_ordinal)


def _parse_numbered_visits(cells: pd.Series) -> tuple[pd.Series, pd.Series]:
    visit_numbers = cells.map(_parse_visit_number)
    invalid_cells = cells[visit_numbers.isna()]
    if len(invalid_cells):
        raise _build_cell_error(invalid_cells, "is not a date or a number, so the visits have no order. Number them")
    units = cells.map(_parse_unit_initial).drop_duplicates()
    unit_rows = units.index[units != ""]
    if len(unit_rows) > 1:
        raise _build_cell_error(cells[unit_rows[1:]], f"differs in unit from {cells[unit_rows[0]]!r}. Use one unit")
    return cells.groupby(visit_numbers).transform("min"), visit_numbers


def _parse_visit_number(cell: str) -> float | None:
    """Return the number in ``cell``: -7 for ``day -7``, but 7 for ``visit-7``."""
    if normalize_name(cell) in _BASELINE_LABELS:
        return 0
    match = _NUMBERED_VISIT.fullmatch(cell)
    return float(match[2]) if match else parse_number(cell)


def _parse_unit_initial(cell: str) -> str:
    match = _NUMBERED_VISIT.fullmatch(cell)
    return normalize_name(match[1])[:1] if match else ""


def _build_cell_error(cells: pd.Series, detail: str) -> InputError:
    row = int(cells.index[0])
    return InputError(
        f"Row {row}, column {cells.name!r}: {cells.iloc[0]!r} {detail}.",
        code=ErrorCode.INVALID_CELL,
        row=row,
        column=str(cells.name),
    )
