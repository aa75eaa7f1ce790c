"""The input and output types of the layout readers, and their shared scoring functions."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from psyvox.corpus.file_discovery import AUDIO_SUFFIXES, is_recording, list_files
from psyvox.corpus.layout_spans import LayoutSpans
from psyvox.errors import InputError
from psyvox.io.tables.cell_parsing import parse_number
from psyvox.io.tables.column_names import normalize_name
from psyvox.io.tables.parsing import read_table
from psyvox.io.tables.rating_scales import Scale
from psyvox.io.tables.readers import read_text
from psyvox.notices import Notice, NoticeCode, make_layout_notices, make_speaker_notice

AUDIO_SUFFIX_PATTERN = f"(?:{'|'.join(map(re.escape, AUDIO_SUFFIXES))})"
"""Matches any audio extension, since users convert a corpus to other formats and keep its file stems."""
CONTROL_LABEL = "control"
CASE_LABEL = "depressed"


class DirectoryTree:
    """The files below a directory.

    Parameters
    ----------
    root : Path
        The directory.
    encoding : str or None
        The code page of its text files.
    subdirectories : Iterable[Path]
        The directories below ``root`` to include. By default, all of ``root``.

    Attributes
    ----------
    files, recordings : list[Path]
        All files, and the audio files, relative to ``root``.
    input_files : list[Path]
        The absolute paths of the files that a layout reader has read.
    """

    def __init__(self, root: Path, encoding: str | None = None, *, subdirectories: Iterable[Path] = ()) -> None:
        files = sorted({file for directory in subdirectories or [root] for file in list_files(directory)})
        self.root = root.absolute()
        self.encoding = encoding
        self.files = [file.relative_to(root) for file in files]
        self.recordings = [
            relative_path for relative_path, file in zip(self.files, files, strict=True) if is_recording(file)
        ]
        self.input_files: list[Path] = []

    def match_files(self, pattern: str) -> list[tuple[Path, re.Match[str]]]:
        """Find the files whose whole name matches ``pattern``, ignoring case.

        Parameters
        ----------
        pattern : str
            A regular expression.

        Returns
        -------
        list[tuple[Path, re.Match[str]]]
            Each relative path with its match.
        """
        name_pattern = re.compile(pattern, re.IGNORECASE)
        return [(file, match) for file in self.files if (match := name_pattern.fullmatch(file.name))]

    def find_directory_prefix(self, file: Path, prefixes: Iterable[str]) -> str:
        """Find the nearest ancestor of ``file`` whose normalized name starts with one of ``prefixes``.

        Parameters
        ----------
        file : Path
            A path relative to ``root``.
        prefixes : Iterable[str]
            Lowercase words.

        Returns
        -------
        str
            That prefix, or ``""`` if no directory up to ``root`` has one.
        """
        for directory_name in [*reversed(file.parent.parts), self.root.name]:
            for prefix in prefixes:
                if normalize_name(directory_name).startswith(prefix):
                    return prefix
        return ""

    def register_input(self, file: Path) -> Path:
        """Add ``file`` to ``input_files``.

        Parameters
        ----------
        file : Path
            A path relative to ``root``.

        Returns
        -------
        Path
            The absolute path.
        """
        absolute_path = self.root / file
        self.input_files.append(absolute_path)
        return absolute_path

    def read_rows(self, file: Path) -> list[dict[str, str]]:
        """Read a table file.

        Parameters
        ----------
        file : Path
            A path relative to ``root``.

        Returns
        -------
        list[dict[str, str]]
            The cells of each row, by the `normalize_name` of their column.
        """
        table = read_table(self.register_input(file), encoding=self.encoding)
        return table.rename(columns=normalize_name).to_dict("records")

    def read_number(self, file: Path) -> float | None:
        """Read a text file that holds a single number.

        Parameters
        ----------
        file : Path
            A path relative to ``root``.

        Returns
        -------
        float or None
            None if the file is unreadable or holds anything else.
        """
        with suppress(OSError, InputError):
            text = read_text(self.register_input(file), self.encoding)
            number = parse_number(text.strip().strip(",;"))
            return None if pd.isna(number) else number
        return None


@dataclass(frozen=True)
class CorpusListing:
    """The rows that a layout reader derives from a directory.

    Attributes
    ----------
    name : str
        The name of the corpus or the directory structure.
    rows : list[dict[str, str]]
        Each recording's cells: ``path``, ``speaker``, and ``label`` or a score.
    notices : list[Notice]
        How the corpus's defects were handled, for the report.
    score_column : str or None
        The column that a cutoff applies to.
    spans : LayoutSpans
        The time spans that fill the ``segments`` and ``skip_s`` cells of some rows.
    """

    name: str
    rows: list[dict[str, str]]
    notices: list[Notice] = field(default_factory=list)
    score_column: str | None = None
    spans: LayoutSpans = field(default_factory=LayoutSpans)


def build_scored_listing(
    corpus_name: str, rows: list[dict[str, str]], notices: list[Notice], *, score_column: str, scale: Scale
) -> CorpusListing:
    """Build a listing whose labels are derived from a score.

    Parameters
    ----------
    corpus_name : str
        The name of the corpus.
    rows : list[dict[str, str]]
        Each recording's cells, without ``label``.
    notices : list[Notice]
        The layout reader's notices.
    score_column : str
        The key of the score in each row.
    scale : Scale
        The valid range and the cutoff.

    Returns
    -------
    CorpusListing
        The labeled rows, with notices about the cutoff and any invalid scores.
    """
    labeled_rows = [row | {"label": classify_score(row[score_column], scale)} for row in rows]
    cutoff_message = f"The label is \u201c{CASE_LABEL}\u201d where {score_column} is {scale.cutoff:g} or more."
    notices = make_layout_notices(cutoff_message) + notices
    unlabeled_speakers = [row["speaker"] for row in labeled_rows if not row["label"]]
    if unlabeled_speakers:
        message = "Speakers with recordings that have no valid score, and so no label: {count}."
        notices.append(make_speaker_notice(NoticeCode.NO_SCORE, message, unlabeled_speakers))
    return CorpusListing(corpus_name, labeled_rows, notices, score_column)


def classify_score(cell: str, scale: Scale) -> str:
    """Return the label of a score.

    Parameters
    ----------
    cell : str
        The score, as text.
    scale : Scale
        The valid range and the cutoff.

    Returns
    -------
    str
        `CASE_LABEL`, `CONTROL_LABEL`, or ``""`` if ``cell`` is not a number in the range.
    """
    score = parse_number(cell)
    if score is None or not scale.min_score <= score <= scale.max_score:
        return ""
    return CASE_LABEL if score >= scale.cutoff else CONTROL_LABEL


def format_score(score: float | None) -> str:
    """Format a score as a table cell.

    Parameters
    ----------
    score : float or None
        The score.

    Returns
    -------
    str
        ``""`` for None.
    """
    return "" if score is None else f"{score:g}"
