"""Flatten a REDCap export, which has a row per record, event and instrument instance, to a row per recording."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import pandas as pd

from psyvox.errors import ErrorCode, InputError
from psyvox.io.tables.cell_parsing import has_value
from psyvox.io.tables.column_names import get_column_role, normalize_name
from psyvox.io.tables.dates import ISO_DATE_LENGTH, convert_to_iso_dates, is_date_column, is_iso_date
from psyvox.io.tables.rating_scales import find_column_scales

_STRUCTURE_NAME = re.compile(r"(?:redcap)?(eventname|repeatinstrument|repeatinstance)")
_STATUS_NAME = re.compile(r"Complete\?.*|\w+_complete|Survey Timestamp.*|redcap_\w+")
_ARM_SUFFIX = re.compile(r"_arm_\d+\w?$| \(Arm \d+.*\)$")
_SCORE_NAME = re.compile(r"score|total|sum$")
_CONSTANT_ROLES = ("speaker", "sex", "site")


@dataclass(frozen=True)
class _RowKey:
    """The record, event and instrument of a row. ``day`` is its first date as year-month-day, or ``""``."""

    record: str
    event: str
    instrument: str
    day: str

    @property
    def form(self) -> tuple[str, str]:
        """The event and the repeating instrument. Rows with the same form have the same fields."""
        return self.event, self.instrument


def is_redcap_export(names: Iterable[str]) -> bool:
    """Return whether these column names are those of a REDCap export, raw or with labels.

    Parameters
    ----------
    names : Iterable[str]
        The column names.

    Returns
    -------
    bool
        True if they include REDCap's structure, status or record columns.
    """
    names = list(names)
    keys = set(map(normalize_name, names))
    if any(name.startswith("redcap_") for name in names) or {"repeatinstrument", "repeatinstance"} <= keys:
        return True
    has_status = any(map(_STATUS_NAME.fullmatch, names))
    indicators = [has_status, "recordid" in keys, "eventname" in keys]
    return sum(indicators) >= 2


def flatten_redcap_export(table: pd.DataFrame, source: str) -> pd.DataFrame:
    """Copy the values of each record and event to its recordings, and drop the rows that only held those values.

    Parameters
    ----------
    table : pd.DataFrame
        A REDCap export, as text.
    source : str
        The table's name in error messages.

    Returns
    -------
    pd.DataFrame
        One row per recording, and one per record that has no recording.

    Raises
    ------
    InputError
        If a recording matches several instances of a score.
    """
    structure_columns = {match[1]: name for name in table if (match := _STRUCTURE_NAME.fullmatch(normalize_name(name)))}
    record_column = _find_record_column(table, list(structure_columns.values()))
    if record_column is None:
        return table
    path_columns = [name for name in table if get_column_role(name) == "path"]
    if structure_columns and path_columns:
        path_column = "path" if "path" in path_columns else path_columns[0]
        row_keys = _build_row_keys(table, record_column, structure_columns)
        recording_keys = _select_recordings(table[path_column], row_keys)
        if recording_keys:
            fixed_columns = {record_column, *path_columns, *structure_columns.values()}
            table = _fill_recordings(table, row_keys, recording_keys, fixed_columns, source)
    if "speaker" not in map(get_column_role, table):
        table = table.assign(speaker=table[record_column])
    return table


def _find_record_column(table: pd.DataFrame, structure_columns: list[str]) -> str | None:
    """Return the record id's column. Whatever its name, it directly precedes the event and repeat columns."""
    names = list(table)
    if matches := [name for name in names if normalize_name(name) == "recordid"]:
        return matches[0]
    index = min(map(names.index, structure_columns), default=0)
    return names[index - 1] if index and get_column_role(names[index - 1]) in (None, "speaker") else None


def _build_row_keys(table: pd.DataFrame, record_column: str, structure_columns: dict[str, str]) -> dict[int, _RowKey]:
    empty_cells = pd.Series("", table.index, dtype=object)
    events = table.get(structure_columns.get("eventname"), empty_cells).map(lambda cell: _ARM_SUFFIX.sub("", cell))
    instruments = table.get(structure_columns.get("repeatinstrument"), empty_cells).map(
        lambda cell: cell if has_value(cell) else ""
    )
    date_columns = [name for name in table if is_date_column(name) and "birth" not in normalize_name(name)]
    days = empty_cells
    for name in [*date_columns, *(name for name in table if "timestamp" in normalize_name(name))]:
        dates = convert_to_iso_dates(table[name])
        days = days.mask((days == "") & dates.map(is_iso_date), dates.str[:ISO_DATE_LENGTH])
    row_keys = map(_RowKey, table[record_column], events, instruments, days, strict=True)
    return dict(zip(table.index, row_keys, strict=True))


def _select_recordings(paths: pd.Series, row_keys: dict[int, _RowKey]) -> dict[int, _RowKey]:
    """Return the rows of the forms that hold recordings. One with no path is a missing recording."""
    forms = {row_keys[row_number].form for row_number, path in paths.items() if has_value(path)}
    return {row_number: row_key for row_number, row_key in row_keys.items() if row_key.form in forms}


def _fill_recordings(
    table: pd.DataFrame,
    row_keys: dict[int, _RowKey],
    recording_keys: dict[int, _RowKey],
    fixed_columns: set[str],
    source: str,
) -> pd.DataFrame:
    # A record with no recording keeps one row, so that it is counted among the exclusions.
    recorded_ids = {row_key.record for row_key in recording_keys.values()}
    first_rows = {row_key.record: row_number for row_number, row_key in reversed(row_keys.items())}
    row_numbers = sorted([*recording_keys, *(first_rows[record] for record in first_rows.keys() - recorded_ids)])

    columns = {}
    for name, column in table.items():
        cells = column.to_dict()
        candidates = {} if name in fixed_columns else _find_candidates(name, cells, row_keys, recording_keys)
        ambiguous_row = next((row_number for row_number, values in candidates.items() if len(values) > 1), None)
        if ambiguous_row is None:
            cells |= {row_number: min(values) for row_number, values in candidates.items()}
        elif _is_score(name) or get_column_role(name) in ("label", "speaker"):
            raise InputError(
                f"{source}, row {ambiguous_row}: this recording's REDCap record has several instances or events "
                f"with different values of {name!r} (an empty cell counts as one), "
                "and neither its event nor its date selects one. Export only the "
                "instance that applies, add a date field to both instruments, or put the value in the recording's row.",
                code=ErrorCode.AMBIGUOUS_CELL,
                row=ambiguous_row,
                column=name,
            )
        else:
            name = f"{name} (unmatched REDCap instances)"
        columns[name] = [cells[row_number] for row_number in row_numbers]
    return pd.DataFrame(columns, row_numbers, dtype=object)


def _find_candidates(
    name: str, cells: dict[int, str], row_keys: dict[int, _RowKey], recording_keys: dict[int, _RowKey]
) -> dict[int, set[str]]:
    """Return the values of column ``name`` that could apply to each recording whose own form lacks that field."""
    forms = {row_keys[row_number].form for row_number, cell in cells.items() if has_value(cell)}
    events = {event for event, _ in forms}
    values_by_day: dict[tuple[str, str | None, str], set[str]] = defaultdict(set)
    values_by_event = defaultdict(set)
    values_by_record = defaultdict(set)
    for row_number, row_key in row_keys.items():
        if row_key.form in forms:
            value = cells[row_number] if has_value(cells[row_number]) else ""
            values_by_day[row_key.record, row_key.event, row_key.day].add(value)
            values_by_day[row_key.record, None, row_key.day].add(value)
            values_by_event[row_key.record, row_key.event].add(value)
            if value:
                values_by_record[row_key.record].add(value)

    is_constant = get_column_role(name) in _CONSTANT_ROLES
    has_recording_event = any(row_key.event in events for row_key in recording_keys.values())
    # A score or a date of one visit must not be copied to another visit.
    is_per_visit = has_recording_event and (len(events) > 1 or _is_score(name) or is_date_column(name))
    candidates = {}
    for row_number, row_key in recording_keys.items():
        if has_value(cells[row_number]) or (row_key.form in forms and not is_constant):
            continue
        if is_constant:
            values = values_by_event[row_key.record, row_key.event] - {""} or values_by_record[row_key.record]
        elif row_key.event in events:
            same_day_values = values_by_day[row_key.record, row_key.event, row_key.day] if row_key.day else None
            values = same_day_values or values_by_event[row_key.record, row_key.event]
        else:
            same_day_values = values_by_day[row_key.record, None, row_key.day] if row_key.day else None
            values = same_day_values or (set() if is_per_visit else values_by_record[row_key.record])
        if values:
            candidates[row_number] = values
    return candidates


def _is_score(name: str) -> bool:
    return bool(find_column_scales(name) or _SCORE_NAME.search(normalize_name(name)))
