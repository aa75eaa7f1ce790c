"""Parse the part of its audio file that each row of a table selects."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import lru_cache
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
import pandas as pd

from psyvox.errors import ErrorCode, InputError, RecordingError
from psyvox.io.annotations.segments import Segments, open_segments
from psyvox.io.intervals import UNBOUNDED_SPANS, Spans, merge_intervals, select_disjoint_intervals, subtract_intervals
from psyvox.io.selection import Selection
from psyvox.io.tables.cell_parsing import has_value, parse_clock_time_s, parse_number, parse_time_column
from psyvox.io.tables.column_names import fold_case
from psyvox.io.tables.durations import parse_duration_s
from psyvox.io.tables.readers import is_formula_error
from psyvox.io.tables.time_columns import has_time_value, reject_unconverted_time_columns
from psyvox.reasons import Reason

SELECTION_COLUMNS = (
    "path",
    "speaker",
    "start_s",
    "end_s",
    "channel",
    "audio_track",
    "segments",
    "segments_speaker",
    "segments_shift_s",
    "skip_s",
)
"""The columns that determine which audio a row refers to."""
_SUBSELECTION_COLUMNS = [name for name in SELECTION_COLUMNS if name not in ("path", "speaker")]
_NUMERIC_COLUMNS = ("start_s", "end_s", "channel", "segments_shift_s")
_CHANNELS_BY_NAME = {"left": "1", "l": "1", "right": "2", "r": "2"}
_CHANNELS_BY_NAME |= dict.fromkeys(("mono", "stereo", "both", "all", "mix"), "")
_CHANNEL_REMEDY = "Give an integer from 1, or left or right."
_SEGMENTS_CACHE_SIZE = 16
_TIME_PATTERN = r"(\d+(?::[0-5]\d){0,2}(?:\.\d+)?)"
_SPAN_PATTERN = re.compile(rf"{_TIME_PATTERN} ?[-\u2013] ?{_TIME_PATTERN}")
_SPAN_LIST_PATTERN = re.compile(rf"{_SPAN_PATTERN.pattern}(?:[;, ] *{_SPAN_PATTERN.pattern})*;?")
_SPAN_LIKE_PATTERN = re.compile(r"[\d.,:; ]+[-\u2013][-\u2013\d.,:; ]*")

type _SegmentsOpener = Callable[[str], Callable[[str], Segments]]
"""Maps the path in a ``segments`` cell to the result of `open_segments`."""


def parse_row_selections(
    table: pd.DataFrame, resolve_path: Callable[[str], Path], encoding: str | None, cell_spans: Mapping[str, Spans]
) -> list[Selection | Reason]:
    """Parse the selection of each row.

    Parameters
    ----------
    table : pd.DataFrame
        A corpus's table, as text.
    resolve_path : Callable[[str], Path]
        Maps the path in a ``segments`` cell to its file.
    encoding : str or None
        The code page of the segments files.
    cell_spans : Mapping[str, Spans]
        The spans that a layout supplied, by cell text. These cells are not parsed.

    Returns
    -------
    list[Selection | Reason]
        For each row, its selection, or the reason why its ``segments`` cell yields none.

    Raises
    ------
    InputError
        If a cell is invalid. The error has its ``row`` and ``column``.
    """
    reject_unconverted_time_columns(table)
    if set(table).isdisjoint(_SUBSELECTION_COLUMNS):
        return [Selection()] * len(table)

    @lru_cache(_SEGMENTS_CACHE_SIZE)
    def open_segments_file(path: str) -> Callable[[str], Segments]:
        return open_segments(resolve_path(path), encoding)

    selections: list[Selection | Reason] = []
    for row in _normalize_selection_columns(table).itertuples():
        try:
            selections.append(_parse_row(row, cell_spans, open_segments_file))
        except RecordingError as error:
            selections.append(error.reason)
    return selections


def is_segments_path(cell: str) -> bool:
    """Return whether a ``segments`` cell holds a path.

    Parameters
    ----------
    cell : str
        The text of the cell.

    Returns
    -------
    bool
        False if the cell is empty or lists the turns themselves.
    """
    return has_value(cell) and not _SPAN_LIKE_PATTERN.fullmatch(cell)


def shift_spans(spans: Spans, shift_s: float) -> Spans:
    """Shift ``spans`` in time.

    Parameters
    ----------
    spans : Spans
        Starts and ends in seconds.
    shift_s : float
        The seconds to add to each time.

    Returns
    -------
    Spans
        The shifted spans, sorted and merged.
    """
    return merge_intervals((start_s + shift_s, end_s + shift_s) for start_s, end_s in spans)


def _normalize_selection_columns(table: pd.DataFrame) -> pd.DataFrame:
    """Return a table of all the selection columns, with `_NUMERIC_COLUMNS` parsed."""
    selection_table = pd.DataFrame({name: table.get(name, "") for name in SELECTION_COLUMNS}, table.index, dtype=object)
    _reject_formula_errors(selection_table[_SUBSELECTION_COLUMNS])
    selection_table["channel"] = [_CHANNELS_BY_NAME.get(fold_case(cell), cell) for cell in selection_table["channel"]]
    _reject_unknown_channels(selection_table["channel"])
    speaker_cells = selection_table["segments_speaker"]
    selection_table["segments_speaker"] = [cell if has_value(cell) else "" for cell in speaker_cells]
    for name in _NUMERIC_COLUMNS:
        cells = selection_table[name]
        selection_table[name] = _read_times_s(cells, table) if any(cells) else np.nan
    return selection_table.fillna({"start_s": 0.0, "segments_shift_s": 0.0})


def _parse_row(row: Any, cell_spans: Mapping[str, Spans], open_segments_file: _SegmentsOpener) -> Selection:
    """Return the selection of ``row``, a named tuple from `_normalize_selection_columns`."""
    selection = _build_range_selection(row)
    skipped_spans = cell_spans[row.skip_s] if row.skip_s in cell_spans else _parse_spans(row, "skip_s")
    turns: Spans | None = None
    pre_turn_gaps: Spans = ()
    if row.segments in cell_spans:
        turns = cell_spans[row.segments]
    elif is_segments_path(row.segments):
        turns, pre_turn_gaps = _read_turns(row, open_segments_file)
    elif has_value(row.segments):
        turns = _parse_spans(row, "segments")
    if turns is None and not skipped_spans:
        return selection
    shift_s = row.segments_shift_s
    turns = UNBOUNDED_SPANS if turns is None else shift_spans(turns, shift_s)
    pre_turn_gaps = tuple((start_s + shift_s, end_s + shift_s) for start_s, end_s in pre_turn_gaps)
    return replace(
        selection,
        turns=subtract_intervals(turns, skipped_spans),
        pre_turn_gaps=select_disjoint_intervals(pre_turn_gaps, skipped_spans),
    )


def _build_range_selection(row: Any) -> Selection:
    """Return the time range, channel and audio track of ``row``."""
    if row.channel % 1 > 0:
        raise _build_cell_error(row.Index, "channel", f"{row.channel} is not an integer. {_CHANNEL_REMEDY}")
    end_s = None if np.isnan(row.end_s) else row.end_s
    channel = None if np.isnan(row.channel) else int(row.channel)
    audio_track = _parse_audio_track(row)
    try:
        return Selection(start_s=row.start_s, end_s=end_s, channel=channel, audio_track=audio_track)
    except InputError as error:
        # The parameters of Selection are columns here, so the command line must not display them as flags.
        raise _build_cell_error(row.Index, str(error.parameter), str(error).replace("`", "")) from error


def _read_turns(row: Any, open_segments_file: _SegmentsOpener) -> tuple[Spans, Spans]:
    """Return the turns of the speaker of ``row`` in its segments file, and the gaps before them."""
    select_recording = open_segments_file(row.segments)
    segments = select_recording(PureWindowsPath(row.path).stem)
    return segments.select_turns(row.segments_speaker or row.speaker, is_exact_name=bool(row.segments_speaker))


def _build_cell_error(row_number: int, column: str, detail: str) -> InputError:
    message = f"Row {row_number}, column {column!r}: {detail}"
    return InputError(message, code=ErrorCode.INVALID_SELECTION, row=int(row_number), column=column)


def _reject_formula_errors(table: pd.DataFrame) -> None:
    """Raise `InputError` for a spreadsheet error value, which would select the whole file if read as missing."""
    for column, cells in table.items():
        is_error = cells.map(is_formula_error)
        if is_error.any():
            detail = "the cell holds a spreadsheet error value. Correct its formula, or empty it to select everything."
            raise _build_cell_error(is_error.idxmax(), column, detail)


def _reject_unknown_channels(cells: pd.Series) -> None:
    is_invalid = cells.map(parse_number).isna() & cells.map(has_value)
    if is_invalid.any():
        detail = f"{cells[is_invalid].iloc[0]!r} is not a number. {_CHANNEL_REMEDY}"
        raise _build_cell_error(is_invalid.idxmax(), "channel", detail)


def _read_times_s(cells: pd.Series, table: pd.DataFrame) -> pd.Series:
    """Return a column of times in seconds. A unit in a cell, as in ``1m30s``, overrides the column's."""
    return parse_time_column(cells.map(_normalize_time), table)


def _normalize_time(cell: str) -> str:
    if not has_time_value(cell):
        return ""
    duration_s = parse_duration_s(cell)
    return cell if duration_s is None else str(duration_s)


def _parse_audio_track(row: Any) -> int | None:
    if not has_value(row.audio_track):
        return None
    track_number = parse_number(row.audio_track)
    if track_number is None or not track_number.is_integer():
        raise _build_cell_error(row.Index, "audio_track", f"{row.audio_track!r} is invalid. Give an integer from 1.")
    return int(track_number)


def _parse_spans(row: Any, column: str) -> Spans:
    cell = getattr(row, column)
    if has_value(cell) and not _SPAN_LIST_PATTERN.fullmatch(cell):
        detail = f"{cell!r} is invalid. Give time ranges in seconds, such as 395-428 or 3.5-9 20-31."
        raise _build_cell_error(row.Index, column, detail)
    spans = [
        (parse_clock_time_s(start_text), parse_clock_time_s(end_text))
        for start_text, end_text in _SPAN_PATTERN.findall(cell)
    ]
    for start_s, end_s in spans:
        if start_s > end_s:
            raise _build_cell_error(row.Index, column, f"the time range {start_s:g}-{end_s:g} ends before it starts.")
    return merge_intervals(spans)
