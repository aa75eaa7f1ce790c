"""Parse dates. The order of day and month in 03/04/2026 is inferred from the column, and never assumed."""

import datetime
import re

import pandas as pd

from psyvox.io.tables.cell_parsing import parse_number

_YEAR_LAST_DATE = re.compile(r"(\d\d?)([./-])(\d\d?)\2(\d{4})( .*)?")
_YEAR_FIRST_DATE = re.compile(r"(\d{4})([./-])(\d\d?)\2(\d\d?)([ T].*)?")
_DATE_WITH_MONTH_NAME = re.compile(r"(?:(\d\d?)\.?[ -]([A-Za-z]+)|([A-Za-z]+)\.? (\d\d?)),?[ -](\d{4})")
_MONTH_ABBREVIATIONS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_DATE_WORD = re.compile(
    r"(?<![A-Za-z])(date|DATE)(?![a-z])|Date(?![a-z])|^(visit|recording|session)date$|^date(time|of)"
)
_COMPACT_DATE = re.compile(r"((?:19|20)\d\d)(\d\d)(\d\d)")
_MISSING_CODE = re.compile(r"0|-\d+|9+")
_EPOCH_1900 = datetime.datetime(1899, 12, 30)
_EPOCH_1904 = datetime.datetime(1904, 1, 1)
# 1980 to 2099 in the 1900 system. The range excludes the day counts of R, SAS and Stata, which have other epochs.
_MIN_SERIAL = 29_221
_MAX_SERIAL = 73_050
_SECONDS_PER_DAY = 86_400
ISO_DATE_LENGTH = len("YYYY-MM-DD")


def is_date_column(name: str) -> bool:
    """Return whether ``name`` has the word "date" in it, as ``visit_date`` and ``StartDate`` have.

    Parameters
    ----------
    name : str
        A column name.

    Returns
    -------
    bool
        False if "date" is only part of another word, as in ``update``.
    """
    return bool(_DATE_WORD.search(name))


def convert_numeric_dates(cells: pd.Series, *, is_1904_system: bool = False) -> pd.Series:
    """Write a date column's spreadsheet serials (46115.5) and compact dates (20260403) as year-month-day.

    ``cells`` is returned unchanged if it has any other number, apart from a missing-value code.

    Parameters
    ----------
    cells : pd.Series
        A column of text.
    is_1904_system : bool
        Whether serials count from 1904 instead of 1900.

    Returns
    -------
    pd.Series
        The converted column.
    """
    epoch = _EPOCH_1904 if is_1904_system else _EPOCH_1900
    dates = {}
    for cell in set(cells):
        number = parse_number(cell)
        if number is None or pd.isna(number) or _MISSING_CODE.fullmatch(cell):
            continue
        if match := _COMPACT_DATE.fullmatch(cell):
            date = _parse_date("-".join(match.groups()), day_first=False)
        elif _MIN_SERIAL <= number < _MAX_SERIAL + 1:
            date = str(epoch + datetime.timedelta(seconds=round(number * _SECONDS_PER_DAY))).removesuffix(" 00:00:00")
        else:
            date = None
        if date is None:
            return cells
        dates[cell] = date
    return cells.map(lambda cell: dates.get(cell, cell)).astype(object)


def convert_to_iso_dates(cells: pd.Series) -> pd.Series:
    """Convert dates to year-month-day, using the one order of day and month that fits the whole column.

    Parameters
    ----------
    cells : pd.Series
        A column of text.

    Returns
    -------
    pd.Series
        The converted column. Ambiguous dates and other text are unchanged.
    """
    day_first_dates = cells.map(lambda cell: _parse_date(cell, day_first=True))
    month_first_dates = cells.map(lambda cell: _parse_date(cell, day_first=False))
    is_date = day_first_dates.notna() | month_first_dates.notna()
    candidates = [dates for dates in (day_first_dates, month_first_dates) if dates[is_date].notna().all()]
    dates = candidates[0] if len(candidates) == 1 else day_first_dates.where(day_first_dates == month_first_dates)
    return cells.where(dates.isna(), dates)


def is_iso_date(cell: str) -> bool:
    """Return whether ``cell`` is a valid year-month-day date.

    Parameters
    ----------
    cell : str
        A cell from `convert_to_iso_dates`.

    Returns
    -------
    bool
        True for a date with or without a time.
    """
    return _parse_date(cell, day_first=True) == cell


def parse_date_ordinal(iso_date: str) -> int:
    """Return the proleptic Gregorian ordinal of a date.

    Parameters
    ----------
    iso_date : str
        A year-month-day date. A time after it is ignored.

    Returns
    -------
    int
        The ordinal, in days.
    """
    return datetime.date.fromisoformat(iso_date[:ISO_DATE_LENGTH]).toordinal()


def _parse_date(cell: str, *, day_first: bool) -> str | None:
    if match := _YEAR_FIRST_DATE.fullmatch(cell):
        year, _, month, day, time = match.groups("")
    elif match := _YEAR_LAST_DATE.fullmatch(cell):
        day, separator, month, year, time = match.groups("")
        if not day_first and separator != ".":  # no country puts the month first between dots
            day, month = month, day
    elif match := _DATE_WITH_MONTH_NAME.fullmatch(cell):
        month_name = (match[2] or match[3])[:3].lower()
        if month_name not in _MONTH_ABBREVIATIONS:
            return None
        day = match[1] or match[4]
        month = str(_MONTH_ABBREVIATIONS.index(month_name) + 1)
        year = match[5]
        time = ""
    else:
        return None
    try:
        return f"{datetime.date(int(year), int(month), int(day))}{time}"
    except ValueError:
        return None
