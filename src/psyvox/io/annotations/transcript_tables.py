"""A table with one row for each turn, such as a DAIC transcript or a speech recognizer's output."""

import re
from itertools import islice
from math import inf
from pathlib import Path

import pandas as pd

from psyvox.errors import ErrorCode, InputError
from psyvox.io.annotations.annotation import Annotation, Tier, group_by_speaker
from psyvox.io.annotations.non_speech_marks import is_scrubbed
from psyvox.io.annotations.row_times import find_mistimed_rows
from psyvox.io.annotations.speaker_columns import attribute_rows, is_speaker_header
from psyvox.io.intervals import Spans, merge_intervals
from psyvox.io.tables import readers
from psyvox.io.tables.cell_parsing import parse_time_column
from psyvox.io.tables.column_names import normalize_name
from psyvox.io.tables.parsing import read_table

_FIRST_DATA_ROW_NUMBER = 2
_UNSUPPORTED_UNITS = ("ms", "msec", "milliseconds", "min", "mins", "minutes", "samples", "frames")
_TIME_HEADER_PATTERN = re.compile(
    r"(?:(?P<start>start|begin|onset|tmin)|end|stop|offset|tmax)(?:time)?(?:s|secs?|seconds|ssmsec|hhmmssms)?"
)


def read_transcript(path: Path, encoding: str | None) -> tuple[list[Tier], Spans]:
    """Read a transcript table.

    Parameters
    ----------
    path : Path
        The table file.
    encoding : str or None
        The text encoding, or None to detect it.

    Returns
    -------
    tiers : list of Tier
        The turns under each alternative speaker column. With no such column, the only name is ``""``.
    scrubbed_spans : Spans
        The time in which speech may have occurred that ``tiers`` omit.
    """
    table = read_table(path, encoding=encoding, get_role=_get_column_role)
    _reject_unsupported_units(path, encoding, first_row_number=table.index[0])
    start_times = _parse_times(table, "start")
    end_times = _parse_times(table, "end")
    content = table[[header for header in table if _get_column_role(header) not in ("start", "end")]]
    speaker_columns, is_speech = attribute_rows(content)
    is_untimed = is_speech & (start_times.isna() | end_times.isna())
    if is_untimed.any():
        row_number = int(is_untimed.idxmax())
        raise InputError(
            f"row {row_number} has no start time or no end time.", code=ErrorCode.MALFORMED_ANNOTATION, row=row_number
        )

    turn_lists = [
        list(map(Annotation, start_times[is_speech], end_times[is_speech], speakers[is_speech], strict=True))
        for speakers in speaker_columns
    ]
    turns = turn_lists[0]
    mistimed_indices = find_mistimed_rows(turns, list(table.index[is_speech]))
    scrubbed_spans = [
        (start_s, end_s)
        for start_s, end_s, row in zip(start_times, end_times, content.to_numpy(), strict=True)
        if any(map(is_scrubbed, row))
    ]
    for index in mistimed_indices:  # the turn lies somewhere between its neighbors
        previous_end_s = turns[index - 1].end_s if index else -inf
        next_start_s = turns[index + 1].start_s if index + 1 < len(turns) else inf
        scrubbed_spans.append((previous_end_s, next_start_s))
    tiers = [
        group_by_speaker(turn for index, turn in enumerate(turn_list) if index not in mistimed_indices)
        for turn_list in turn_lists
    ]
    return tiers, merge_intervals(scrubbed_spans)


def _reject_unsupported_units(path: Path, encoding: str | None, *, first_row_number: int) -> None:
    """Raise `InputError` if a units row, which `read_table` drops, gives the two times a unit other than seconds."""
    if first_row_number <= _FIRST_DATA_ROW_NUMBER:
        return
    for read_rows in readers.create_row_readers(path, encoding).values():
        try:
            leading_rows = list(islice(read_rows(), first_row_number - 1))
        except InputError:  # quotes need not be paired under another separator
            continue
        if any(sum(normalize_name(cell) in _UNSUPPORTED_UNITS for cell in row) > 1 for row in leading_rows):
            raise InputError(
                "its units row gives times in a unit other than seconds. Convert them to seconds.",
                code=ErrorCode.MALFORMED_ANNOTATION,
            )


def _get_column_role(header: str) -> str | None:
    if match := _TIME_HEADER_PATTERN.fullmatch(normalize_name(header)):
        return "start" if match["start"] else "end"
    return "speaker" if is_speaker_header(header) else None


def _parse_times(table: pd.DataFrame, role: str) -> pd.Series:
    headers = [header for header in table if _get_column_role(header) == role]
    if not headers:
        raise InputError(
            "it is not a TextGrid, RTTM or Audacity file, and as a table it has no columns start_time and stop_time. "
            "Add a header with both, in seconds: milliseconds and durations are not read.",
            code=ErrorCode.MALFORMED_ANNOTATION,
        )
    return parse_time_column(table[headers[0]], table)
