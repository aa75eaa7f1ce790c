"""Detect the footnotes under a table. A separator in a footnote splits it into cells, so cell counts do not suffice."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from psyvox.io.tables.cell_parsing import has_value, parse_number

_MAX_REFERENCE_ROW_COUNT = 200
_MIN_PROSE_WORD_COUNT = 3
_MAX_NAME_WORD_COUNT = 4
_FOOTNOTE_MARKER = re.compile(
    r"[*#\u2020\u2021\u00a7\u00b6\u00a9\u00b9\u00b2\u00b3\u2070-\u2079\u1d43-\u1d9c\u203b]|//\s"
    r"|(\(\w\)|\[\w\]|\w[).])\s+\w+\s"
    r"|((foot)?notes?|sources?|abbreviations?|legend|key|comments?|remarks?|n\.?b|anmerkung(en)?|quelle)([:.]?$|[:.]?\s|:)"
    r"|(exported|generated|created|printed|downloaded|(last )?updated|end of)\s"
    r"|[^=]{1,30}=|[^:]{1,30}:(\s|$)",
    re.IGNORECASE,
)
_FILE_NAME = re.compile(r".*\S\.(?:[A-Za-z][A-Za-z\d]{1,3}|3gpp?)")
_SENTENCE_PUNCTUATION = re.compile(r"[;:]|[.!?]$")
_YEAR = re.compile(r"(19|20)\d\d\.?")


@dataclass(frozen=True)
class _ColumnProfile:
    """The role of a column, and the form of its cells in the rows that are known to be data."""

    role: str | None
    values: frozenset[str]
    patterns: frozenset[str]
    max_word_count: int
    has_numbers: bool
    has_file_names: bool

    def has_footnote_marker(self, cell: str) -> bool:
        """Return whether ``cell`` starts like a footnote, unless the column's data does so too."""
        return bool(_FOOTNOTE_MARKER.match(cell)) and not any(map(_FOOTNOTE_MARKER.match, self.values))

    def is_file_name(self, cell: str) -> bool:
        """Return whether ``cell`` names a recording, as opposed to a footnote that ends in a file name."""
        if self.role != "path" or not _FILE_NAME.fullmatch(cell):
            return False
        return len(cell.split()) == 1 or not self.has_footnote_marker(cell)

    def is_identifier(self, cell: str) -> bool:
        """Return whether ``cell`` is short enough for a path or a speaker of this column."""
        if ";" in cell:
            return False
        if self.max_word_count <= 1:
            return len(cell.split()) == 1
        return len(cell.split()) <= self.max_word_count or (
            cell.istitle() and len(cell.split()) <= _MAX_NAME_WORD_COUNT
        )

    def matches_data(self, cell: str) -> bool:
        """Return whether ``cell`` equals a value of the column, or has digits in the same pattern as one."""
        if cell in self.values:
            return True
        if _YEAR.fullmatch(cell):
            return any(map(_YEAR.fullmatch, self.values))
        if self.has_numbers and parse_number(cell) is not None:
            return True
        return any(map(str.isdigit, cell)) and _compute_pattern(cell) in self.patterns


def drop_footnotes(table: pd.DataFrame, roles: Sequence[str | None]) -> pd.DataFrame:
    """Return ``table`` without its trailing footnote rows.

    Parameters
    ----------
    table : pd.DataFrame
        Text, indexed by row number. A gap in the index is a blank row.
    roles : Sequence[str | None]
        The role of each column.

    Returns
    -------
    pd.DataFrame
        The rows above the first footnote.
    """
    if len(table) < 2:
        return table
    rows = table.to_numpy()
    profiles = _build_profiles(rows[:1].tolist(), roles)
    if _is_data_row(rows[-1].tolist(), profiles) and not _is_legend_entry(rows[-1].tolist()):
        return table
    reference_rows = [row for row in rows[1:_MAX_REFERENCE_ROW_COUNT].tolist() if _is_data_row(row, profiles)]
    profiles = _build_profiles([rows[0].tolist(), *reference_rows], roles)
    has_file_names = any(profile.has_file_names for profile in profiles)

    row_count = len(table)
    is_data_below = False
    for index in range(len(table) - 1, 0, -1):
        row = rows[index].tolist()
        if _has_file_name(row, profiles):
            break
        follows_blank_row = table.index[index] - table.index[index - 1] > 1
        if _is_data_row(row, profiles):
            if not (has_file_names and _is_legend_entry(row)):
                break
            is_data_below = True
        elif is_data_below:
            # The entries of a legend, such as "999,missing", resemble data, but its heading does not.
            if follows_blank_row and _has_leading_marker(row, profiles) and sum(map(bool, row)) == 1:
                row_count = index
        elif _is_footnote(row, profiles, follows_blank_row=follows_blank_row):
            row_count = index
    return table.iloc[:row_count]


def _build_profiles(rows: list[list[str]], roles: Sequence[str | None]) -> list[_ColumnProfile]:
    profiles = []
    for role, cells in zip(roles, zip(*rows, strict=True), strict=True):
        values = frozenset(filter(has_value, cells))
        profile = _ColumnProfile(
            role=role,
            values=values,
            patterns=frozenset(map(_compute_pattern, values)),
            max_word_count=max((len(value.split()) for value in values), default=0),
            has_numbers=any(parse_number(value) is not None for value in values),
            has_file_names=role == "path" and any(map(_FILE_NAME.fullmatch, values)),
        )
        profiles.append(profile)
    return profiles


def _compute_pattern(cell: str) -> str:
    """Replace each run of letters with ``a`` and each run of digits with ``0``."""
    return re.sub(r"\d+", "0", re.sub(r"[^\W\d_]+", "a", cell))


def _pair_cells_with_profiles(row: list[str], profiles: list[_ColumnProfile]) -> list[tuple[str, _ColumnProfile]]:
    return [(cell, profile) for cell, profile in zip(row, profiles, strict=True) if has_value(cell)]


def _is_legend_entry(row: list[str]) -> bool:
    """Return whether ``row`` has no more cells than a code and its meaning."""
    return sum(map(bool, row)) <= 2


def _has_file_name(row: list[str], profiles: list[_ColumnProfile]) -> bool:
    return any(profile.is_file_name(cell) for cell, profile in zip(row, profiles, strict=True))


def _has_leading_marker(row: list[str], profiles: list[_ColumnProfile]) -> bool:
    return any(profile.has_footnote_marker(cell) for cell, profile in _pair_cells_with_profiles(row, profiles)[:1])


def _is_data_row(row: list[str], profiles: list[_ColumnProfile]) -> bool:
    """Return whether there is positive evidence that ``row`` is data."""
    if _has_file_name(row, profiles):
        return True
    match_count = sum(profile.matches_data(cell) for cell, profile in _pair_cells_with_profiles(row, profiles))
    return match_count >= (2 if _has_leading_marker(row, profiles) else 1)


def _is_footnote(row: list[str], profiles: list[_ColumnProfile], *, follows_blank_row: bool) -> bool:
    """Return whether a row that has no evidence of being data has evidence of being a footnote."""
    if _has_leading_marker(row, profiles):
        return True
    cells = _pair_cells_with_profiles(row, profiles)
    word_count = sum(len(cell.split()) for cell, _ in cells)
    identifiers = [(cell, profile) for cell, profile in cells if profile.role in ("path", "speaker")]
    if identifiers and all(profile.is_identifier(cell) for cell, profile in identifiers):
        lacks_extension = any(profile.has_file_names and cell.isalpha() for cell, profile in identifiers)
        is_prose_in_numeric_column = any(profile.has_numbers and len(cell.split()) > 2 for cell, profile in cells)
        return (follows_blank_row and lacks_extension) or (len(identifiers) == 1 and is_prose_in_numeric_column)
    is_complete = len(cells) == len(profiles) and not follows_blank_row
    has_stem = any(profile.role == "path" and not profile.has_file_names for _, profile in identifiers)
    if is_complete and has_stem and not _SENTENCE_PUNCTUATION.search(" ".join(row).strip()):
        return False  # A footnote that is kept is reported as a missing file, but a dropped row would go unnoticed.
    if len(cells) == 1 and cells[0][1].role == "speaker" and cells[0][0].istitle() and not follows_blank_row:
        return word_count > _MAX_NAME_WORD_COUNT
    return word_count >= (2 if follows_blank_row else _MIN_PROSE_WORD_COUNT)
