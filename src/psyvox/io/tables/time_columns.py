"""Columns that give the start or end of a row's audio under other names or in other units than start_s and end_s.

Ignoring one would measure the whole file, so each is converted where its unit is certain and refused otherwise.
"""

import re
from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from math import isfinite

import pandas as pd

from psyvox.errors import ErrorCode, InputError
from psyvox.io.tables.cell_parsing import CLOCK_TIME_PATTERN, has_value, parse_clock_time_s, parse_number
from psyvox.io.tables.column_names import fold_case, get_column_role, normalize_name
from psyvox.io.tables.durations import parse_duration_s
from psyvox.io.tables.readers import SpreadsheetTime, is_formula_error

_UNITS_S = (
    dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1.0)
    | dict.fromkeys(("ms", "msec", "msecs", "millis", "milliseconds"), 0.001)
    | dict.fromkeys(("min", "mins", "minutes"), 60.0)
)
_NONSTANDARD_UNITS = r"(?:hh?)?mm?ss(?:ms)?|minsec|samples?|samp|smp|frames?|index|idx|us|ns|cs"
_STEMMED_UNITS = r"s|secs?|seconds|ms|samples?"
_TIME_COLUMN_NAME = re.compile(
    r"(?P<prefix>seg|segment|clip|utt|utterance|turn|chunk|excerpt|trim|crop|cut|audio|speech|vowel|sample|frame|time|t)??"
    r"(?:(?P<start>start|begin|beg|beginn|anfang|onset|from|tmin|xmin)"
    r"|(?P<end>end|ende|stop|finish|offset|to|until|tmax|xmax)"
    r"|(?P<duration>duration|dur|length))"
    r"(?:time|timestamp|timecode|position|pos|point|offset|at)?(?:in)?"
    rf"(?P<unit>{'|'.join(_UNITS_S)}|{_NONSTANDARD_UNITS})?"
)
_AMBIGUOUS_WORDS = ("onset", "offset", "from", "to", "until", "finish", "xmin", "xmax", "tmin", "tmax")
_STEMMED_NAME = re.compile(
    rf"(?P<stem>.*?)(?:(?P<start>start|begin|onset)|end|stop|offset)(?:time)?(?P<suffix>.*?)(?P<unit>{_STEMMED_UNITS})?"
)
_TERSE_NAME_PAIRS = (
    ("t0", "t1"),
    ("t1", "t2"),
    ("in", "out"),
    ("tin", "tout"),
    ("inpoint", "outpoint"),
    ("markin", "markout"),
    ("timein", "timeout"),
)
_AUDIO_STEM = re.compile(r"task|reading|passage|participant|speaker|voice|phonation|response|answer|word|analysis|roi")
_ELAPSED_CLOCK = re.compile(r"00?:\d\d.*")
_QUALTRICS_DURATION = "durationinseconds"
_CALENDAR_VALUE = re.compile(
    r"(?!1899|190[04]|1970-01-01)(?:\d{4}[./-]\d\d?[./-]\d|(?:19|20)\d\d-\d\d$)"
    r"|\d\d?([/-])\d\d?\1\d\d|(?!00?\.)\d\d?\.(?!00)\d\d?\.\d\d|\d\d?/\d{4}"
    r"|.*\b(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
    r"|.*(?<![a-z])(?:[ap]\.?m\b|(?:day|week|month|year|yr|visit|session)s?\b(?!,? \d+:))"
)
_MIN_UNIX_TIMESTAMP = 1e9
_RANGE_NAME = re.compile(r"(?:segment|clip|excerpt|timerange|timespan|timestamps|startend|fromto)(?:s|ms|sec)?")
_RANGE_VALUE = re.compile(r"\d[\d:.]* ?s? ?(?:[-\u2013]|to) ?\d[\d:.]* ?s?")
_MIN_FRACTION_WITH_SECONDS = 0.8


@dataclass(frozen=True)
class _TimeColumn:
    """A column of times. ``kind`` is start, end or duration; ``word`` and ``unit`` are parts of its name."""

    name: str
    kind: str
    word: str
    unit: str

    @property
    def is_standard(self) -> bool:
        """Whether it is start_s or end_s, or a synonym of one."""
        return get_column_role(self.name) in ("start_s", "end_s")


def add_standard_time_columns(table: pd.DataFrame) -> pd.DataFrame:
    """Compute start_s and end_s from a table's other time columns.

    Parameters
    ----------
    table : pd.DataFrame
        A corpus's table, as text.

    Returns
    -------
    pd.DataFrame
        The table with those columns, or unchanged if any time column is ambiguous.
    """
    columns = _find_time_columns(table)
    column_by_kind = {column.kind: column for column in columns}
    if all(column.is_standard for column in columns) or len(column_by_kind) < len(columns):
        return table
    if len(columns) == 1 and (columns[0].word in _AMBIGUOUS_WORDS or _UNITS_S.get(columns[0].unit) == 60):
        return table
    if "duration" in column_by_kind and "start" not in column_by_kind:
        return table
    try:
        times_s = {column.kind: table[column.name].map(partial(_parse_time_s, column=column)) for column in columns}
    except ValueError:
        return table
    if "duration" in times_s:
        times_s["end"] = times_s["start"].fillna(0) + times_s["duration"]
    for kind in ("start", "end"):
        if kind in column_by_kind and column_by_kind[kind].is_standard:
            continue
        if f"{kind}_s" in map(get_column_role, table) and kind not in times_s:
            continue
        values = times_s.get(kind, pd.Series(float("nan"), table.index))
        name = next((name for name in table if get_column_role(name) == f"{kind}_s"), f"{kind}_s")
        table = table.assign(**{name: values.map(_format_time_s).astype(object)})
    return table


def reject_unconverted_time_columns(table: pd.DataFrame) -> None:
    """Raise InputError if ``table`` has time columns that `add_standard_time_columns` could not convert.

    Parameters
    ----------
    table : pd.DataFrame
        A corpus's table, as text.
    """
    columns = _find_time_columns(table)
    names = [column.name for column in columns]
    if not columns and "segments" not in table:
        names = _find_stemmed_pair(table) or _find_terse_pair(table)
    if len(names) > sum(column.is_standard for column in columns):
        raise InputError(
            f"The columns {names} look like times within each recording, but their unit "
            "or meaning is uncertain. If they select the audio to measure, give them in seconds as start_s and end_s "
            "(divide samples by the sample rate). If not, rename them without words such as start and end.",
            code=ErrorCode.AMBIGUOUS_COLUMN,
            column=names[0],
        )
    if columns or "segments" in table:
        return
    for name in table:
        if _RANGE_NAME.fullmatch(normalize_name(name)) and all(
            map(_RANGE_VALUE.fullmatch, _get_values(table[name]) or [""])
        ):
            raise InputError(
                f"The column {name!r} looks like time ranges within each recording. If it selects the audio to "
                "measure, name it segments and give seconds, such as 3.5-9. If not, rename it.",
                code=ErrorCode.AMBIGUOUS_COLUMN,
                column=name,
            )


def reject_ambiguous_spreadsheet_times(times: pd.DataFrame, source: str) -> None:
    """Raise InputError for a cell of ``times`` that may have been typed as m:ss and stored as h:mm.

    Such a cell is a whole number of minutes. It is accepted only if its row, or most of the table, was evidently typed
    as h:mm:ss. A time with a fraction is no evidence, because a spreadsheet reads ``0:03.5`` as m:ss.

    Parameters
    ----------
    times : pd.DataFrame
        The time columns, indexed by row number.
    source : str
        The table's name in error messages.
    """
    rows = {
        row_number: {
            name: cell.total_s for name, cell in row.items() if isinstance(cell, SpreadsheetTime) and cell.total_s
        }
        for row_number, row in times.to_dict("index").items()
    }
    has_seconds = [_has_whole_seconds(time_s) for row in rows.values() for time_s in row.values()]
    if sum(has_seconds) >= _MIN_FRACTION_WITH_SECONDS * len(has_seconds):
        return
    for row_number, row in rows.items():
        for name, time_s in row.items():
            is_confirmed = any(
                _has_whole_seconds(row_time_s) and (row_time_s < 3600 or time_s >= 3600) for row_time_s in row.values()
            )
            if time_s % 60 == 0 and not is_confirmed:
                hours, minutes = divmod(int(time_s) // 60, 60)
                raise InputError(
                    f"{source}, row {row_number}, column {name!r}: {hours}:{minutes:02} is stored as hours and minutes "
                    f"({time_s:g} s), but may mean minutes and seconds ({time_s / 60:g} s). Enter the times as numbers "
                    "of seconds, in cells with the format General.",
                    code=ErrorCode.AMBIGUOUS_CELL,
                    row=row_number,
                    column=name,
                )


def has_time_value(cell: str) -> bool:
    """Return whether ``cell`` holds a value or a failed formula. pandas writes a missing Timedelta as ``NaT``.

    Parameters
    ----------
    cell : str
        A cell of a time column.

    Returns
    -------
    bool
        False if the time is missing.
    """
    return is_formula_error(cell) or (has_value(cell) and cell != "NaT")


def _has_whole_seconds(time_s: float) -> bool:
    return time_s % 60 > 0 and time_s % 1 == 0


def _get_values(cells: pd.Series) -> list[str]:
    return list(filter(has_time_value, cells))


def _find_time_columns(table: pd.DataFrame) -> list[_TimeColumn]:
    """Return the columns that appear to select audio. start_s and end_s together override all others."""
    candidates = filter(None, map(_parse_column_name, table))
    columns = [column for column in candidates if _has_times(table[column.name], column)]
    standard_columns = [column for column in columns if column.is_standard]
    if standard_columns and {"start_s", "end_s"} <= set(map(get_column_role, table)):
        return standard_columns
    boundaries = [column for column in columns if column.kind != "duration"]
    if len(boundaries) != 1:
        return boundaries
    (boundary,) = boundaries
    durations = [column for column in columns if column.kind == "duration"]
    if durations and (boundary.kind == "start" or boundary.word == "offset"):
        return columns
    if boundary.word in _AMBIGUOUS_WORDS and not boundary.unit:
        # A lone "onset" is more often an age or a year.
        values = _get_values(table[boundary.name])
        if normalize_name(boundary.name) == boundary.word and not any(map(_is_explicit_time, values)):
            return []
    return boundaries


def _find_stemmed_pair(table: pd.DataFrame) -> list[str]:
    """Return a pair such as ``task_start`` and ``task_end`` if it holds elapsed times, unlike ``weight_start``."""
    pairs: dict[str, dict[bool, str]] = defaultdict(dict)
    for name in table:
        match = _STEMMED_NAME.fullmatch(normalize_name(name))
        if "." in name or not match:
            continue
        stem = match["stem"] + match["suffix"]
        values = list(filter(_is_possible_time, _get_values(table[name])))
        has_elapsed_time = any(_ELAPSED_CLOCK.fullmatch(cell) or parse_duration_s(cell) is not None for cell in values)
        if values and (match["unit"] or _AUDIO_STEM.fullmatch(stem) or has_elapsed_time):
            pairs[stem][bool(match["start"])] = name
    return next((list(pair.values()) for pair in pairs.values() if len(pair) == 2), [])


def _find_terse_pair(table: pd.DataFrame) -> list[str]:
    """Return a pair such as ``t0`` and ``t1`` if it holds intervals, unlike scores at two time points."""
    columns_by_name = {normalize_name(name): name for name in table}
    for pair in _TERSE_NAME_PAIRS:
        names = [columns_by_name[name] for name in pair if name in columns_by_name]
        if len(names) < 2:
            continue
        if any(_ELAPSED_CLOCK.fullmatch(cell) for name in names for cell in _get_values(table[name])):
            return names
        bounds = table[names].map(parse_number).dropna().to_numpy(float)
        is_ordered = (bounds[:, 0] >= 0) & (bounds[:, 0] < bounds[:, 1])
        if is_ordered.all() and (bounds % 1).any():
            return names
    return []


def _parse_column_name(name: str) -> _TimeColumn | None:
    match = _TIME_COLUMN_NAME.fullmatch(normalize_name(name))
    if match is None or normalize_name(name) == _QUALTRICS_DURATION or name.startswith("audio."):
        return None
    kind = next(kind for kind in ("start", "end", "duration") if match[kind])
    if kind == "duration" and match["prefix"] in ("audio", "speech", "vowel", "frame", "sample", "turn"):
        return None
    return _TimeColumn(name, kind, match[kind], match["unit"] or "")


def _has_times(cells: pd.Series, column: _TimeColumn) -> bool:
    values = _get_values(cells)
    return (
        bool(values)
        if column.is_standard
        else any(is_formula_error(cell) or _is_possible_time(cell) for cell in values)
    )


def _is_possible_time(cell: str) -> bool:
    """Return whether ``cell`` has a digit and is no date, time of day with AM or PM, or Unix timestamp."""
    if (number := parse_number(cell)) is not None:
        return number < _MIN_UNIX_TIMESTAMP
    return any(map(str.isdigit, cell)) and not _CALENDAR_VALUE.match(fold_case(cell))


def _is_explicit_time(cell: str) -> bool:
    return bool(CLOCK_TIME_PATTERN.fullmatch(cell)) or parse_duration_s(cell) is not None


def _parse_time_s(cell: str, column: _TimeColumn) -> float:
    """Return the seconds in ``cell``, NaN if it is missing. Raise ValueError if its unit is uncertain."""
    if not has_time_value(cell):
        return float("nan")
    if (duration_s := parse_duration_s(cell)) is not None:
        return duration_s
    unit_s = _UNITS_S.get(column.unit)
    if CLOCK_TIME_PATTERN.fullmatch(cell):
        is_minutes_and_seconds = column.unit in ("mss", "mmss", "minsec") and cell.count(":") == 1
        if is_minutes_and_seconds or column.is_standard or (unit_s == 1 and not isinstance(cell, SpreadsheetTime)):
            return parse_clock_time_s(cell)
    number = parse_number(cell)
    # 1.30 minutes may mean 1:30, and 1,500 may mean 1500.
    is_ambiguous = re.search(r",\d{3}$", cell) or (unit_s == 60 and re.search(r"[.,][0-5]\d$", cell))
    if unit_s is None or number is None or not isfinite(number) or is_ambiguous:
        raise ValueError(cell)
    return number * unit_s


def _format_time_s(time_s: float) -> str:
    return str(round(time_s, 9)).removesuffix(".0") if isfinite(time_s) else ""
