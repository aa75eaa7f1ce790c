"""The header of a Qualtrics export: column names, then question texts, then in most CSV files the import ids."""

import re
from collections.abc import Iterator
from itertools import zip_longest

from psyvox.io.tables.cell_parsing import has_value, parse_number
from psyvox.io.tables.column_names import get_column_role, normalize_name
from psyvox.io.tables.rating_scales import find_column_scales

_IMPORT_ID = re.compile(r"""\{\s*["']+ImportId["']""")
_GENERATED_NAME = re.compile(r"(Q|QID|V)\d+([._]\w+)*")
_METADATA_FIELDS = ("startdate", "enddate", "recordeddate", "responseid", "ipaddress", "durationinseconds")
_METADATA_PAIRS = {(field, field) for field in _METADATA_FIELDS} | {("v1", "responseid"), ("status", "responsetype")}
_SAMPLE_ROW_COUNT = 20


def split_qualtrics_header(rows: dict[int, list[str]], header_number: int) -> tuple[list[str], list[list[str]]] | None:
    """Separate a Qualtrics header from the data.

    Parameters
    ----------
    rows : dict[int, list[str]]
        The non-blank rows, by row number.
    header_number : int
        The row with the most recognized column names, which is that of the names or of the question texts.

    Returns
    -------
    tuple[list[str], list[list[str]]] | None
        The column names and all the header rows, or None if there is no Qualtrics header.
    """
    row_numbers = list(rows)
    index = row_numbers.index(header_number)
    header = rows[header_number]
    previous_row = rows[row_numbers[index - 1]] if index else []
    sample_rows = [rows[row_number] for row_number in row_numbers[index + 1 : index + _SAMPLE_ROW_COUNT]]
    next_row, *later_rows = sample_rows or [[]]
    if is_import_id_row(next_row) or _has_metadata_pair(previous_row, header):
        secondary_header = previous_row if len(previous_row) == len(header) else []
        names = [
            name if find_column_scales(name) and not find_column_scales(question) else question
            for name, question in zip_longest(secondary_header, header, fillvalue="")
        ]
    elif (
        any(map(is_import_id_row, later_rows[:1]))
        or _has_metadata_pair(header, next_row)
        or _is_question_row(header, next_row, later_rows)
    ):
        secondary_header = next_row
        names = header
    else:
        return None
    return list(_merge_names(names, secondary_header)), [header, secondary_header]


def is_import_id_row(row: list[str]) -> bool:
    """Return whether ``row`` has a cell such as ``{"ImportId":"QID1"}``.

    Parameters
    ----------
    row : list[str]
        The cells of a row.

    Returns
    -------
    bool
        True for the third header row of a Qualtrics export.
    """
    return any(cell.startswith("{") and _IMPORT_ID.match(cell) for cell in row)


def _has_metadata_pair(names: list[str], questions: list[str]) -> bool:
    return not _METADATA_PAIRS.isdisjoint(zip(map(normalize_name, names), map(normalize_name, questions), strict=False))


def _is_question_row(names: list[str], row: list[str], later_rows: list[list[str]]) -> bool:
    """Detect question texts in an export from which the metadata columns were removed."""
    cells = [(name, cell) for name, cell in zip(names, row, strict=False) if has_value(cell)]
    if any(parse_number(cell) is not None for _, cell in cells):
        return False
    identifiers = [(name, cell) for name, cell in cells if get_column_role(name) in ("path", "speaker")]
    if not all(_is_column_description(cell, name) for name, cell in identifiers):
        return False
    if not identifiers and not any(_GENERATED_NAME.fullmatch(name) for name, _ in cells):
        return False
    columns = zip(row, zip_longest(*later_rows, fillvalue=""), strict=False)
    return any(has_value(cell) and _has_only_numbers(column) for cell, column in columns)


def _is_column_description(cell: str, name: str) -> bool:
    if get_column_role(cell) == get_column_role(name):
        return True
    return len(cell.split()) > 2 and not cell.istitle() and not re.search(r"\.\w+$|\d", cell)


def _has_only_numbers(cells: tuple[str, ...]) -> bool:
    values = list(filter(has_value, cells))
    return bool(values) and None not in map(parse_number, values)


def _merge_names(header: list[str], secondary_header: list[str]) -> Iterator[str]:
    """Yield each name in ``header``, or its counterpart in ``secondary_header`` if only that one has a role."""
    assigned_roles = {None, *map(get_column_role, header)}
    for name, secondary_name in zip_longest(header, secondary_header[: len(header)], fillvalue=""):
        if not name or (get_column_role(name) is None and get_column_role(secondary_name) not in assigned_roles):
            yield secondary_name
        else:
            yield name
