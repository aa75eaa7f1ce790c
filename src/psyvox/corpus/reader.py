"""Read a corpus, with one row per recording, from a table file, a directory, audio paths or a DataFrame."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

import pandas as pd

from psyvox.corpus.file_discovery import AUDIO_SUFFIXES, PathResolver, find_common_directory, list_recordings
from psyvox.corpus.layouts import detect_layout
from psyvox.corpus.layouts._base import CorpusListing, DirectoryTree
from psyvox.corpus.layouts._label_directories import read_label_directories
from psyvox.corpus.missing_data.rules import MissingValues, normalize_missing_values
from psyvox.corpus.row_selections import is_segments_path, parse_row_selections
from psyvox.errors import ErrorCode, InputError
from psyvox.io.intervals import Spans
from psyvox.io.selection import Selection
from psyvox.io.tables.cell_parsing import normalize_sexes
from psyvox.io.tables.column_names import get_column_role, normalize_name
from psyvox.io.tables.dates import convert_to_iso_dates
from psyvox.io.tables.parsing import convert_frame_to_table, read_table
from psyvox.io.tables.readers import TABLE_SUFFIXES
from psyvox.notices import Notice, NoticeCode, make_layout_notices
from psyvox.reasons import Reason
from psyvox.utils.typing import StrPath

_MAX_LISTED_COLUMN_COUNT = 15
_DEFAULT_TABLE_NAME = "recordings.csv"
_NORMALIZERS_BY_COLUMN = {"sex": normalize_sexes, "date": convert_to_iso_dates}


@dataclass(frozen=True)
class Corpus:
    """A table of recordings and their metadata.

    Attributes
    ----------
    table : pd.DataFrame
        Text cells, indexed by row number. A column with a role has its standard name, such as ``speaker``.
    root : Path
        The directory that paths are relative to.
    source : Path or None
        The table's file, if it has one.
    has_table : bool
        False for a plain list of audio files.
    encoding : str or None
        The code page of the text files, if the user specified one.
    layout : str or None
        The published corpus or the directory structure that the table was built from.
    notices : tuple of Notice
        How that layout was read, and how its defects were handled.
    score_column : str or None
        The layout's column that a cutoff applies to.
    label_files : tuple of Path
        The files that the layout's labels came from.
    original_column_names : dict[str, str]
        The name in the table's original header, by standard column name.
    missing_values : tuple of str
        The user's rules for missing-value codes, one per item, as `read_corpus` accepts them.
    cell_spans : dict[str, Spans]
        The spans of each ``segments`` or ``skip_s`` cell that the layout filled, by the cell's text.
    """

    table: pd.DataFrame
    root: Path
    source: Path | None = None
    has_table: bool = True
    encoding: str | None = None
    layout: str | None = None
    notices: tuple[Notice, ...] = ()
    score_column: str | None = None
    label_files: tuple[Path, ...] = ()
    original_column_names: dict[str, str] = field(default_factory=dict)
    missing_values: tuple[str, ...] = ()
    cell_spans: dict[str, Spans] = field(default_factory=dict, repr=False)

    def get_column(self, name: str, *, remedy: str) -> pd.Series:
        """Return the column that matches ``name``.

        Parameters
        ----------
        name : str
            The column's name, in any case, or a synonym of it.
        remedy : str
            The last sentence of the error message if no column matches.

        Returns
        -------
        pd.Series
            The text cells, by row number.

        Raises
        ------
        InputError
            If the number of matching columns is not 1.
        """
        if not self.has_table and name != "path":
            raise InputError(
                f"This needs a table ({', '.join(TABLE_SUFFIXES)}) with the columns path, speaker and label, not only "
                "audio files. Give the table's path, or a directory structured as label/speaker/file.",
                code=ErrorCode.TABLE_REQUIRED,
                parameter="corpus",
            )
        if self.layout and name == "speaker" and name not in self.table:
            raise InputError(
                " ".join(notice.format_with_identifiers() for notice in self.notices),
                code=ErrorCode.TABLE_REQUIRED,
                parameter="corpus",
            )
        return self.table[_resolve_column_name(list(self.table.columns), name, remedy, self.original_column_names)]

    def resolve_audio_paths(self) -> list[Path | None]:
        """Resolve the audio path of each row.

        Returns
        -------
        list[Path | None]
            One path per row, or None where the ``path`` cell is empty.
        """
        paths = self.get_column("path", remedy="Add a column with each recording's path, relative to the table.")
        resolve_path = PathResolver(self.root)
        return [resolve_path(path) if path else None for path in paths]

    def list_input_files(self) -> list[Path]:
        """List every file that the corpus consists of.

        Returns
        -------
        list[Path]
            The table, the label files, the recordings and the segments files.
        """
        segments_paths = filter(is_segments_path, self.table.get("segments", ()))
        segments_files = map(PathResolver(self.root), segments_paths)
        audio_files = self.resolve_audio_paths() if "path" in self.table else []
        return [file for file in [self.source, *self.label_files, *audio_files, *segments_files] if file]

    def parse_selections(self) -> list[Selection | Reason]:
        """Parse the part of its audio file that each row selects.

        Returns
        -------
        list[Selection | Reason]
            For each row, its selection, or the reason why its ``segments`` cell yields none.
        """
        return parse_row_selections(self.table, PathResolver(self.root), self.encoding, self.cell_spans)


type CorpusSource = Corpus | pd.DataFrame | StrPath | Iterable[StrPath]


def read_corpus(source: CorpusSource, *, encoding: str | None = None, missing_values: MissingValues = None) -> Corpus:
    """Read a corpus from a table, a directory, audio files or a DataFrame.

    Parameters
    ----------
    source : Corpus, pd.DataFrame, path or iterable of paths
        A directory is read as its ``recordings.csv``; otherwise as the published corpus or the ``label/speaker/file``
        structure that it contains; otherwise as a list of all its audio files.
    encoding : str or None
        The table's code page, if it is not UTF-8, UTF-16 or Windows-1252.
    missing_values : number, str, iterable of those, or None
        Cell values that mean "missing"; a string may list several, separated by commas. ``-99`` applies to every
        column, ``"age=99"`` to one column, and ``"age!=99"`` declares that 99 is a genuine value of ``age``. The rules
        are added to those of a `Corpus`. See docs/missing-values.md.

    Returns
    -------
    Corpus
        Its ``table`` has one row of text cells per recording.

    Raises
    ------
    InputError
        If ``source`` cannot be read or has no recordings, or a rule is invalid.

    Examples
    --------
    >>> import pandas as pd
    >>> import psyvox
    >>> corpus = psyvox.read_corpus(pd.DataFrame({"path": ["a.wav", "b.wav"], "Gender": ["female", "male"]}))
    >>> list(corpus.table["sex"])
    ['F', 'M']
    """
    rules = normalize_missing_values(missing_values)
    corpus = _read_source(source, encoding)
    if not rules:
        return corpus
    merged_rules = tuple(dict.fromkeys([*corpus.missing_values, *rules]))
    return replace(corpus, missing_values=merged_rules)


def _read_source(source: CorpusSource, encoding: str | None) -> Corpus:
    if isinstance(source, Corpus):
        return source
    if isinstance(source, pd.DataFrame):
        table, original_names = _standardize_columns(convert_frame_to_table(source))
        return Corpus(table, Path.cwd(), encoding=encoding, original_column_names=original_names)
    if isinstance(source, str | os.PathLike):
        return _read_path(Path(source), encoding)
    paths = [Path(path) for path in source]
    return _read_path(paths[0], encoding) if len(paths) == 1 else _read_paths(paths, encoding)


def _read_path(path: Path, encoding: str | None) -> Corpus:
    if (path / _DEFAULT_TABLE_NAME).is_file():
        path /= _DEFAULT_TABLE_NAME
    if path.is_dir():
        tree = DirectoryTree(path, encoding)
        listing = detect_layout(tree) or read_label_directories(tree)
        return _build_layout_corpus(tree, listing) if listing else _build_audio_corpus(tree.recordings, tree.root)
    if path.suffix.lower() in TABLE_SUFFIXES:
        table, original_names = _standardize_columns(read_table(path, encoding=encoding))
        return Corpus(
            table, path.absolute().parent, source=path, encoding=encoding, original_column_names=original_names
        )
    if not path.exists() and path.suffix.lower() not in AUDIO_SUFFIXES:
        raise InputError(
            f"There is no table, directory or recording at {path}.", code=ErrorCode.INVALID_CORPUS, parameter="corpus"
        )
    return _build_audio_corpus([path], Path.cwd())


def _read_paths(paths: list[Path], encoding: str | None) -> Corpus:
    table_paths = [path for path in paths if path.suffix.lower() in TABLE_SUFFIXES]
    if table_paths:
        raise InputError(
            f"{table_paths[0]} is a table. Give either a single table, or only audio files and directories.",
            code=ErrorCode.INVALID_CORPUS,
            parameter="corpus",
        )
    if paths and all(path.is_dir() for path in paths):
        # os.path.abspath removes ".." and, unlike Path.resolve, preserves symbolic links.
        directories = [Path(os.path.abspath(path)) for path in paths]  # noqa: PTH100
        tree = DirectoryTree(find_common_directory(directories), encoding, subdirectories=directories)
        if listing := detect_layout(tree):
            return _build_layout_corpus(tree, listing)
    audio_files = []
    for path in paths:
        audio_files += list_recordings(path) if path.is_dir() else [path]
    return _build_audio_corpus(audio_files, Path.cwd())


def _build_layout_corpus(tree: DirectoryTree, listing: CorpusListing) -> Corpus:
    rows, cell_spans = listing.spans.fill_cells(listing.rows)
    table = pd.DataFrame(rows, range(1, len(rows) + 1), dtype=object)
    notices = make_layout_notices(f"The directory was read as {listing.name}.") + listing.notices
    unread_count = len(tree.recordings) - len(table)
    if unread_count:
        notices.append(Notice(NoticeCode.UNREAD_AUDIO, f"Audio files in it that were not read: {unread_count}."))
    column_mask = [name in ("speaker", "label") or any(table[name]) for name in table]
    table, original_names = _standardize_columns(table.loc[:, column_mask])
    return Corpus(
        table,
        tree.root,
        encoding=tree.encoding,
        layout=listing.name,
        notices=tuple(notices),
        score_column=listing.score_column,
        label_files=tuple(tree.input_files),
        original_column_names=original_names,
        cell_spans=cell_spans,
    )


def _build_audio_corpus(audio_files: list[Path], root: Path) -> Corpus:
    if not audio_files:
        raise InputError(
            "No recordings were found. Give a table, a directory that contains audio, or audio files.",
            code=ErrorCode.INVALID_CORPUS,
            parameter="corpus",
        )
    paths = [str(file) for file in audio_files]
    table = pd.DataFrame({"path": paths}, range(1, len(paths) + 1), dtype=object)
    return Corpus(table, root, has_table=False)


def _standardize_columns(table: pd.DataFrame) -> tuple[pd.DataFrame, dict[str, str]]:
    """Rename each column that alone matches a role, and normalize sexes and dates. Also return the original names."""
    roles = set(filter(None, map(get_column_role, table.columns)))
    original_names = {}
    for role in roles:
        matches = _match_column_names(list(table), role)
        if len(matches) == 1:
            original_names[role] = matches[0]
    table = table.rename(columns={name: role for role, name in original_names.items()})
    normalized_columns = {
        name: normalize_cells(table[name]).astype(object)
        for name, normalize_cells in _NORMALIZERS_BY_COLUMN.items()
        if name in table
    }
    return table.assign(**normalized_columns), original_names


def _match_column_names(column_names: list[str], requested_name: str) -> list[str]:
    """Return the exact match, otherwise the matches by normalized name, otherwise the matches by role."""
    if requested_name in column_names:
        return [requested_name]
    name_matches = [name for name in column_names if normalize_name(name) == normalize_name(requested_name)]
    role = get_column_role(requested_name)
    return name_matches or [name for name in column_names if role and get_column_role(name) == role]


def _resolve_column_name(
    column_names: list[str], requested_name: str, remedy: str, original_names: dict[str, str]
) -> str:
    matches = _match_column_names(column_names, requested_name)
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise InputError(
            f"Each of the columns {matches} could be {requested_name!r}. Rename the right one to {requested_name!r}.",
            code=ErrorCode.AMBIGUOUS_COLUMN,
            column=requested_name,
        )
    requested_key = normalize_name(requested_name)
    qualified_names = [name for name in column_names if normalize_name(name.partition(" (")[0]) == requested_key]
    if qualified_names:
        raise InputError(
            f"The table has no column {requested_name!r}, only {qualified_names}. Give one of those names in full, or "
            "rename the right column.",
            code=ErrorCode.AMBIGUOUS_COLUMN,
            column=requested_name,
        )
    header_names = [original_names.get(name, name) for name in column_names[:_MAX_LISTED_COLUMN_COUNT]]
    if len(column_names) > _MAX_LISTED_COLUMN_COUNT:
        header_names.append("...")
    raise InputError(
        f"The table has no column {requested_name!r}; it has {', '.join(header_names)}. {remedy}",
        code=ErrorCode.MISSING_COLUMN,
        column=requested_name,
    )
