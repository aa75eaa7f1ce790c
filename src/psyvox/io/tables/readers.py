"""Read a table file as rows of text. No cell is converted, so the strings ``007`` and ``NA`` are preserved."""

import csv
import datetime
import io
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

import charset_normalizer
import pandas as pd
import pyarrow
import pyarrow.parquet
import python_calamine

from psyvox.errors import ErrorCode, InputError
from psyvox.io.tables.cell_parsing import parse_clock_time_s

RowReader = Callable[[], Iterator[list[str]]]

TEXT_SUFFIXES = (".csv", ".tsv", ".tab", ".txt")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
BINARY_SUFFIXES = (*WORKBOOK_SUFFIXES, ".parquet")
TABLE_SUFFIXES = (*TEXT_SUFFIXES, *BINARY_SUFFIXES)
MAX_TABLE_SIZE_MB = 500
MAX_ROW_COUNT = 2_000_000
MAX_CELL_COUNT = 50_000_000
_SEPARATORS = ",;\t|"
_FORMULA_ERROR = re.compile(r"#[^\s.]+[!?]|Err:5\d\d")
_XML_DATE_1904 = re.compile(rb"""date1904=["'](1|true)|null-date [^>]*date-value=["']1904""")
# The BIFF record Date1904 with the value 1, and the header of CalcPrecision, which follows it.
_XLS_DATE_1904_RECORD = bytes.fromhex("2200 0200 0100 0e00 0200")


class SpreadsheetTime(str):
    """The text, as h:mm:ss, of a workbook cell that is stored as a time. The typed text is unavailable."""

    @property
    def total_s(self) -> float:
        """The stored time in seconds."""
        return parse_clock_time_s(self)


class FormulaErrorCell(str):
    """The empty text of a workbook cell whose formula failed. It is missing, but was not left blank on purpose."""


def create_row_readers(path: Path, encoding: str | None) -> dict[str, RowReader]:
    """Return a row reader for each sheet of a workbook, or for each common separator of a text file.

    Parameters
    ----------
    path : Path
        A text, workbook or Parquet file.
    encoding : str | None
        The encoding of a text file. None detects it.

    Returns
    -------
    dict[str, RowReader]
        The readers, by sheet name or separator. The key for a Parquet file is ``""``.

    Raises
    ------
    InputError
        If the file is unreadable or exceeds a size limit.
    """
    try:
        _validate_size(path, path.stat().st_size)
        if path.suffix.lower() in WORKBOOK_SUFFIXES:
            return _read_sheets(path)
        if path.suffix.lower() == ".parquet":
            metadata = pyarrow.parquet.read_metadata(path)
            _validate_shape(path, metadata.num_rows, metadata.num_rows * metadata.num_columns)
            return {"": create_frame_reader(pd.read_parquet(path))}
        text = read_text(path, encoding)
    except (OSError, python_calamine.CalamineError, pyarrow.ArrowException, zipfile.BadZipFile) as error:
        detail = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read the table {path}: {detail}", code=ErrorCode.UNREADABLE_FILE) from error
    line_count = max(map(text.count, "\r\n"))
    separator_count = max(map(text.count, _SEPARATORS))
    _validate_shape(path, line_count, separator_count)
    return {separator: partial(_parse_delimited_rows, path, text, separator) for separator in _SEPARATORS}


def _read_sheets(path: Path) -> dict[str, RowReader]:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            _validate_size(path, sum(member.file_size for member in archive.infolist()))
    row_readers: dict[str, RowReader] = {}
    with python_calamine.CalamineWorkbook.from_path(path) as workbook:
        for sheet_name in workbook.sheet_names:
            sheet = workbook.get_sheet_by_name(sheet_name, load_merged_cells=False)
            last_row_index, last_column_index = sheet.end or (0, 0)
            row_count = last_row_index + 1
            _validate_shape(path, row_count, row_count * (last_column_index + 1))
            rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
            row_readers[sheet_name] = partial(_format_sheet_rows, rows)
    return row_readers


def is_formula_error(cell: str) -> bool:
    """Return whether ``cell`` is a spreadsheet error value. ``#N/A``, which also marks "no value", is not one.

    Parameters
    ----------
    cell : str
        The text of a cell.

    Returns
    -------
    bool
        True for a `FormulaErrorCell` or text such as ``#DIV/0!``.
    """
    return isinstance(cell, FormulaErrorCell) or bool(_FORMULA_ERROR.fullmatch(cell))


def has_1904_date_system(path: Path) -> bool:
    """Return whether ``path`` is a workbook that counts serial dates from 1904. calamine does not expose this.

    Parameters
    ----------
    path : Path
        A table file of any format.

    Returns
    -------
    bool
        False for the 1900 date system and for a file that is not a workbook.
    """
    if path.suffix.lower() not in WORKBOOK_SUFFIXES:
        return False
    if not zipfile.is_zipfile(path):
        return _XLS_DATE_1904_RECORD in path.read_bytes()
    with zipfile.ZipFile(path) as archive:
        member_names = {"xl/workbook.xml", "content.xml"}.intersection(archive.namelist())
        return any(_XML_DATE_1904.search(archive.read(name)) for name in member_names)


def _format_sheet_rows(rows: Iterable[Iterable[object]]) -> Iterator[list[str]]:
    return ([_format_sheet_cell(cell) for cell in row] for row in rows)


def _format_sheet_cell(cell: object) -> str:
    if isinstance(cell, python_calamine.CellError):
        return "" if cell.type == python_calamine.CellErrorType.NA else FormulaErrorCell()
    if isinstance(cell, datetime.time):
        return SpreadsheetTime(cell)
    if isinstance(cell, datetime.timedelta) and cell.days >= 0:
        hours, remainder = divmod(cell, datetime.timedelta(hours=1))
        return SpreadsheetTime(f"{hours}:{str(remainder).removeprefix('0:')}")
    return _format_cell(cell)


def _validate_shape(path: Path, row_count: int, cell_count: int) -> None:
    if row_count > MAX_ROW_COUNT or cell_count > MAX_CELL_COUNT:
        raise InputError(
            f"{path} exceeds the limit of {MAX_ROW_COUNT:,} rows and {MAX_CELL_COUNT:,} cells for a table.",
            code=ErrorCode.LIMIT_EXCEEDED,
        )


def create_frame_reader(frame: pd.DataFrame) -> RowReader:
    """Return a reader of a DataFrame's header and rows as text.

    Parameters
    ----------
    frame : pd.DataFrame
        The table. Named index levels become columns.

    Returns
    -------
    RowReader
        A reader that yields the header first. Missing values are ``""``.
    """
    index_names = [name for name in frame.index.names if name is not None and name not in frame.columns]
    if index_names:
        frame = frame.reset_index(index_names)
    rows = frame.astype(object).where(frame.notna(), "").to_numpy().tolist()
    return partial(_format_rows, [list(frame.columns), *rows])


def _validate_size(path: Path, size_bytes: int) -> None:
    if size_bytes > MAX_TABLE_SIZE_MB * 10**6:
        raise InputError(
            f"{path} exceeds the limit of {MAX_TABLE_SIZE_MB} MB for a table.", code=ErrorCode.LIMIT_EXCEEDED
        )


def read_text(path: Path, encoding: str | None) -> str:
    """Read and decode a text file.

    Parameters
    ----------
    path : Path
        The file.
    encoding : str | None
        A codec name. None detects UTF-8, UTF-16 or Windows-1252.

    Returns
    -------
    str
        The text, without a byte order mark.

    Raises
    ------
    InputError
        If the file exceeds `MAX_TABLE_SIZE_MB` or cannot be decoded.
    """
    _validate_size(path, path.stat().st_size)
    data = path.read_bytes()
    if encoding:
        try:
            return data.decode(encoding).removeprefix("\ufeff")
        except (LookupError, UnicodeError) as error:
            raise InputError(
                f"Cannot read {path} as {encoding}: {error}", code=ErrorCode.UNKNOWN_ENCODING, parameter="encoding"
            ) from error
    match = charset_normalizer.from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1).best()
    if match is None:
        raise InputError(
            f"{path} is not text in UTF-8, UTF-16 or Windows-1252. Set `encoding` to its code page.",
            code=ErrorCode.UNKNOWN_ENCODING,
            parameter="encoding",
        )
    return str(match)


def _parse_delimited_rows(path: Path, text: str, separator: str) -> Iterator[list[str]]:
    stream = io.StringIO(text, newline="")
    reader = csv.reader(stream, delimiter=separator, skipinitialspace=True)
    line_number = 1
    try:
        for row in reader:
            # At the end of the text, the reader closes an open quote without an error.
            if reader.line_num > line_number and stream.tell() == len(text) and text.count('"') % 2:
                raise csv.Error("the row extends to the end of the file")
            if reader.line_num > line_number and any(
                _has_embedded_rows(row, index, separator) for index in range(1, len(row))
            ):
                raise csv.Error("a cell appears to contain the following rows")
            yield [cell.strip() for cell in row]
            line_number = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{path}, line {line_number}: {error}. Check for an unclosed quote.",
            code=ErrorCode.MALFORMED_TABLE,
            row=line_number,
        ) from error


def _has_embedded_rows(row: list[str], index: int, separator: str) -> bool:
    """Return whether later lines of ``row[index]`` have the separators of full rows, then ``index`` separators."""
    pattern = f"{re.escape(separator)}(?! )"
    separator_counts = [len(re.findall(pattern, line)) for line in row[index].splitlines()[1:] if line]
    if not separator_counts:
        return False
    *full_row_counts, last_count = separator_counts
    return last_count == index and all(count == len(row) - 1 for count in full_row_counts)


def _format_rows(rows: Iterable[Iterable[object]]) -> Iterator[list[str]]:
    return ([_format_cell(cell) for cell in row] for row in rows)


def _format_cell(cell: object) -> str:
    if isinstance(cell, float):
        return str(cell).removesuffix(".0")  # a workbook holds every number as a float
    if isinstance(cell, datetime.datetime):
        return str(cell).removesuffix(" 00:00:00")
    return str(cell).strip()
