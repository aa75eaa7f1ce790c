"""Locate the header and the data rows of a table file."""

import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import pandas as pd

from psyvox.errors import ErrorCode, InputError
from psyvox.io.tables import csv_writer, readers
from psyvox.io.tables.cell_parsing import is_numeric
from psyvox.io.tables.column_names import fold_case, get_column_role, normalize_name
from psyvox.io.tables.dates import convert_numeric_dates, is_date_column
from psyvox.io.tables.footnotes import drop_footnotes
from psyvox.io.tables.qualtrics import is_import_id_row, split_qualtrics_header
from psyvox.io.tables.rating_scales import find_column_scales
from psyvox.io.tables.redcap import flatten_redcap_export, is_redcap_export
from psyvox.io.tables.time_columns import add_standard_time_columns, reject_ambiguous_spreadsheet_times

RoleResolver = Callable[[str], str | None]

_MAX_HEADER_SEARCH_ROW_COUNT = 50
_TIME_ROLES = ("start_s", "end_s", "segments_shift_s", "start", "end", "duration")
_IMPLICITLY_READ_NAMES = (
    "split", "score", "device", "microphone", "mic", "recorder", "centre", "center", "clinic", "hospital", "visit",
    "visitdate", "session", "timepoint", "day", "week", "month", "recordid", "start", "end", "starttime", "endtime",
    normalize_name(csv_writer.FORMAT_COLUMN),
)  # fmt: skip
_SUMMARY_LABEL = re.compile(r"(sum|mean|median|average|count):?")
_SECONDARY_SUMMARY_LABEL = re.compile(r"(sd|std|stdev|min|max|n):?")  # alone, these could be initials or a name
_TOTAL_LABEL = re.compile(r"(grand )?totals?:?( .*)?")
_UNIT_LABEL = re.compile(r"|[(\[].*[)\]]|-|units?|id|name|text|code")
_NUMERIC_RANGE = re.compile(r"\d+ ?[-\u2013] ?\d+( .*)?")


@dataclass(frozen=True)
class _HeaderCandidate:
    """A row's index, and its numbers of distinct column roles and of non-empty cells."""

    index: int
    role_count: int
    cell_count: int


def read_table(path: Path, *, encoding: str | None = None, get_role: RoleResolver = get_column_role) -> pd.DataFrame:
    """Read a table file as text.

    Parameters
    ----------
    path : Path
        A text, workbook or Parquet file.
    encoding : str | None
        The encoding of a text file. None detects it.
    get_role : RoleResolver
        Returns the role of a column name, which identifies the header. With the default, the table is a corpus's, and
        its dates, time columns and REDCap rows are normalized.

    Returns
    -------
    pd.DataFrame
        The data rows, indexed by the row number that a spreadsheet shows.

    Raises
    ------
    InputError
        If the file is unreadable or malformed, or several sheets hold a table.
    """
    row_readers = readers.create_row_readers(path, encoding)
    headers = {name: _find_header(read_rows, get_role) for name, read_rows in row_readers.items()}
    reader_name = max(headers, key=lambda name: (headers[name].role_count, headers[name].cell_count))
    header = headers[reader_name]
    tied_names = [name for name, candidate in headers.items() if candidate.role_count == header.role_count > 0]
    if path.suffix.lower() in readers.WORKBOOK_SUFFIXES and len(tied_names) > 1:
        raise InputError(
            f"{path} has a table on each of the sheets {tied_names}. Save the sheet to use as a separate file.",
            code=ErrorCode.MALFORMED_TABLE,
        )
    table = _build_table(row_readers[reader_name], header.index, str(path), get_role)
    if get_role is not get_column_role:
        return table
    return _normalize_corpus_table(table, str(path), is_1904_system=readers.has_1904_date_system(path))


def convert_frame_to_table(frame: pd.DataFrame) -> pd.DataFrame:
    """Convert a DataFrame to the form that `read_table` returns.

    Parameters
    ----------
    frame : pd.DataFrame
        The caller's table.

    Returns
    -------
    pd.DataFrame
        Its data rows as text, numbered from 2.
    """
    return _normalize_corpus_table(_build_table(readers.create_frame_reader(frame), 0, "The table"), "The table")


def _find_header(read_rows: readers.RowReader, get_role: RoleResolver) -> _HeaderCandidate:
    """Return the first row with the most column roles, preferring a row with more than one non-empty cell."""
    first_rows: list[tuple[str, ...]] = []
    with suppress(InputError):  # quotes may be unbalanced under the wrong separator
        first_rows.extend(map(tuple, islice(read_rows(), _MAX_HEADER_SEARCH_ROW_COUNT)))
    # A word that recurs in its column, such as "patient", is a value and not a name. "Date:" belongs to a title.
    occurrence_counts = Counter(
        (index, cell) for row in set(first_rows) for index, cell in enumerate(row) if not _is_title_label(row, index)
    )
    candidates = []
    for row_index, row in enumerate(first_rows):
        roles = {get_role(cell) for index, cell in enumerate(row) if occurrence_counts[index, cell] == 1} - {None}
        candidates.append(_HeaderCandidate(row_index, len(roles), sum(map(bool, row))))
    return max(
        candidates,
        key=lambda candidate: (candidate.role_count, candidate.cell_count > 1),
        default=_HeaderCandidate(index=0, role_count=0, cell_count=0),
    )


def _is_title_label(row: tuple[str, ...], index: int) -> bool:
    return row[index].endswith(":") and not all(cell.endswith(":") for cell in row if cell)


def _build_table(
    read_rows: readers.RowReader, header_index: int, source: str, get_role: RoleResolver = get_column_role
) -> pd.DataFrame:
    """Return the data rows under the header at ``header_index``."""
    numbered_rows = {row_number: row for row_number, row in enumerate(read_rows(), 1) if _has_content(row)}
    header_number = next((row_number for row_number in numbered_rows if row_number > header_index), None)
    if header_number is None:
        raise _build_no_rows_error(source)
    qualtrics_header = split_qualtrics_header(numbered_rows, header_number) if get_role is get_column_role else None
    header = numbered_rows[header_number]
    header_rows = [header]
    if qualtrics_header:
        header, header_rows = qualtrics_header
    data_rows = {
        row_number: row
        for row_number, row in numbered_rows.items()
        if row_number > header_number and row not in header_rows and not (qualtrics_header and is_import_id_row(row))
    }
    padded_rows = [(row + [""] * len(header))[: len(header)] for row in data_rows.values()]
    table = pd.DataFrame(padded_rows, list(data_rows), range(len(header)), dtype=object)
    identifier_indexes = [index for index, name in enumerate(header) if get_column_role(name) in ("path", "speaker")]
    table = _drop_units_row(table, identifier_indexes)
    table = drop_footnotes(table, list(map(get_role, header)))
    for row_number in table.index:
        if any(data_rows[row_number][len(header) :]):
            raise InputError(
                f"{source}, row {row_number}: {len(data_rows[row_number])} cells under a header of {len(header)}. "
                "Quote every cell that contains the separator.",
                code=ErrorCode.MALFORMED_TABLE,
                row=row_number,
            )
    table = _drop_summary_rows(table)
    if table.empty:
        raise _build_no_rows_error(source)
    is_survey_export = bool(qualtrics_header) or is_redcap_export(header)
    table = _name_columns(table, header, source, get_role, is_survey_export=is_survey_export)
    for name in (name for name in table if get_column_role(name) in ("path", "speaker", "label")):
        _reject_multiline_cells(table[name], source)
    reject_ambiguous_spreadsheet_times(table[[name for name in table if get_role(name) in _TIME_ROLES]], source)
    return csv_writer.unescape_table(table) if csv_writer.FORMAT_COLUMN in table else table


def _build_no_rows_error(source: str) -> InputError:
    return InputError(
        f"{source} has no rows. It needs a header that names its columns, and rows below that.",
        code=ErrorCode.MALFORMED_TABLE,
    )


def _name_columns(
    table: pd.DataFrame, header: list[str], source: str, get_role: RoleResolver, *, is_survey_export: bool
) -> pd.DataFrame:
    """Name the columns, and drop the empty unnamed ones.

    Every column of a repeated name gets its number as a suffix, so that a request for the plain name selects none.
    """
    name_counts = Counter(header)
    names = {}
    for index, name in enumerate(header):
        if not name:
            if any(table[index]):
                names[index] = f"column_{index + 1}"
        elif name_counts[name] == 1:
            names[index] = name
        else:
            has_role = get_role(name) or find_column_scales(name) or normalize_name(name) in _IMPLICITLY_READ_NAMES
            # A glob in --columns would select every numeric column of the name.
            may_be_feature = not is_survey_export and any(table[index]) and is_numeric(table[index])
            if has_role or may_be_feature:
                raise _build_repeated_name_error(source, name)
            names[index] = f"{name} (column {index + 1})"
    for name, count in Counter(names.values()).items():
        if count > 1:
            raise _build_repeated_name_error(source, name)
    return table[list(names)].rename(columns=names)


def _build_repeated_name_error(source: str, name: str) -> InputError:
    return InputError(
        f"{source} has more than one column named {name!r}. Rename all but one.",
        code=ErrorCode.AMBIGUOUS_COLUMN,
        column=name,
    )


def _normalize_corpus_table(table: pd.DataFrame, source: str, *, is_1904_system: bool = False) -> pd.DataFrame:
    """Convert numeric dates, REDCap's rows and other time columns to the form that a corpus has."""
    for name in table:
        if is_date_column(name) or get_column_role(name) == "date":
            table[name] = convert_numeric_dates(table[name], is_1904_system=is_1904_system)
    if is_redcap_export(table) and csv_writer.FORMAT_COLUMN not in table:
        table = flatten_redcap_export(table, source)
    return add_standard_time_columns(table)


def _has_content(row: list[str]) -> bool:
    return any(row) and not (row[0] == "```" and not any(row[1:]))  # a Markdown code fence around a pasted table


def _drop_units_row(table: pd.DataFrame, identifier_indexes: list[int]) -> pd.DataFrame:
    if table.empty or not identifier_indexes:
        return table
    first_row = table.iloc[0]
    if not all(_UNIT_LABEL.fullmatch(fold_case(cell)) for cell in first_row[identifier_indexes]):
        return table
    nonempty_cells = {index: cell for index, cell in first_row.items() if cell}
    has_number = any(cell[0].isdigit() and not _NUMERIC_RANGE.fullmatch(cell) for cell in nonempty_cells.values())
    if has_number or any((table[index] == cell).sum() > 1 for index, cell in nonempty_cells.items()):
        return table
    return table.iloc[1:]


def _drop_summary_rows(table: pd.DataFrame) -> pd.DataFrame:
    row_count = len(table)
    for index in reversed(range(len(table))):
        label, *values = (fold_case(cell) for cell in table.iloc[index] if cell)
        has_file_extension = Path(label).suffix[1:2].isalpha()
        if _TOTAL_LABEL.fullmatch(label) and not has_file_extension:
            row_count = index
            continue
        is_summary_label = _SUMMARY_LABEL.fullmatch(label) or _SECONDARY_SUMMARY_LABEL.fullmatch(label)
        if not is_summary_label or not is_numeric(pd.Series(values)):
            break
        if _SUMMARY_LABEL.fullmatch(label):
            row_count = index
    return table.iloc[:row_count]


def _reject_multiline_cells(column: pd.Series, source: str) -> None:
    for row, cell in column.items():
        if "\n" in cell:
            raise InputError(
                f"{source}, row {row}: {column.name!r} spans several lines. Check for an unclosed quote.",
                code=ErrorCode.MALFORMED_TABLE,
                row=row,
                column=str(column.name),
            )
