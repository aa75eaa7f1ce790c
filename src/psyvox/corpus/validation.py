"""Collect non-fatal warnings about a corpus. Each names the row or column and the remedy."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from psyvox.corpus.file_discovery import find_common_directory, is_recording, list_files
from psyvox.corpus.missing_data.codes import (
    MissingCode,
    clear_missing_codes,
    clear_table_missing_codes,
    find_missing_codes,
)
from psyvox.corpus.missing_data.notices import collect_missing_code_notices
from psyvox.corpus.reader import Corpus
from psyvox.corpus.speakers import find_unrecognized_sexes
from psyvox.corpus.target import ClassificationTarget, Target, read_target
from psyvox.errors import InputError, format_truncated_list
from psyvox.io.tables.cell_parsing import has_value, parse_numeric_column
from psyvox.io.tables.column_names import normalize_name
from psyvox.io.tables.dates import is_iso_date
from psyvox.io.tables.rating_scales import find_column_scales, infer_column_scale
from psyvox.notices import Notice, NoticeCode, Subject, format_rows
from psyvox.utils.categories import is_shareable_category

_MAX_DIRECTORY_COUNT = 50_000
_TURNS_FILE_PATTERN = re.compile(
    r"(\.textgrid|\.rttm|transcript\.[ct]sv|^(segment|textgrid|turns|diari).*\.(txt|[ct]sv|lab))$", re.IGNORECASE
)
_SCORE_NAME_PATTERN = re.compile(r"(depression|total)?score")
# If the scale is unknown, a score that disagrees with more labels than this measures something else.
_MAX_DISAGREEMENT_FRACTION = 0.15


def collect_corpus_warnings(
    corpus: Corpus, target: Target | None, *, skipped_columns: Iterable[str] = ()
) -> list[Notice]:
    """Collect warnings about missing-value codes, unparsed sexes and dates, unused turns, and contradictory labels.

    Parameters
    ----------
    corpus : Corpus
        The corpus.
    target : Target or None
        Its target, if the workflow has one.
    skipped_columns : Iterable[str]
        The columns not to search for missing-value codes: the speaker column, and any that the caller reports itself.

    Returns
    -------
    list[Notice]
        The warnings, in the order above.
    """
    skipped_columns = list(skipped_columns)
    target_codes: tuple[MissingCode, ...] = ()
    if target and target.missing_codes is not None:
        target_codes = target.missing_codes
        skipped_columns.append(target.column)
    notices = collect_missing_code_notices(corpus, target_codes=target_codes, skipped_columns=skipped_columns)
    notices += _check_sex_codes(corpus)
    notices += _check_dates(corpus)
    notices += _check_turns_columns(corpus.table)
    if isinstance(target, ClassificationTarget):
        notices += _check_label_consistency(corpus, target)
    return notices


def find_unlisted_recordings(corpus: Corpus, *other_corpora: Corpus) -> list[str]:
    """Find the recordings that have no row, in or below the directory that contains the recordings of ``corpus``.

    Parameters
    ----------
    corpus : Corpus
        The corpus. Nothing is searched unless it was read from a table file.
    *other_corpora : Corpus
        Further corpora whose rows also count, such as a test set.

    Returns
    -------
    list[str]
        The paths, relative to ``corpus.root``.
    """
    existing_files = []
    if corpus.source:
        existing_files = [file for file in corpus.resolve_audio_paths() if file and os.path.isfile(file)]  # noqa: PTH113
    other_files = [file for other_corpus in other_corpora for file in other_corpus.resolve_audio_paths() if file]
    listed_file_ids = set(map(_get_file_id, existing_files + other_files))
    candidate_files = _list_neighboring_files(existing_files) if existing_files else []
    return [
        os.path.relpath(file, corpus.root)
        for file in candidate_files
        if _get_file_id(file) not in listed_file_ids and is_recording(file)
    ]


def make_unlisted_notices(unlisted_paths: list[str]) -> list[Notice]:
    """Report the recordings that have no row.

    Parameters
    ----------
    unlisted_paths : list[str]
        Their paths.

    Returns
    -------
    list[Notice]
        One notice, or none if ``unlisted_paths`` is empty.
    """
    if not unlisted_paths:
        return []
    subjects = tuple(Subject(path=path) for path in unlisted_paths)
    return [Notice(NoticeCode.UNLISTED_AUDIO, f"Recordings with no row in the table: {len(subjects)}.", subjects)]


def _list_neighboring_files(files: list[Path]) -> list[Path]:
    """List the files below the common directory of ``files``.

    If that is the file system root or contains the home directory, list only the parent directories of ``files``.
    """
    parent_directories = {file.parent for file in files}
    directories = {Path(os.path.abspath(directory)) for directory in parent_directories}  # noqa: PTH100
    common_directory = find_common_directory(directories)
    home_directory = Path(os.path.expanduser("~"))  # noqa: PTH111
    if len(common_directory.parts) <= 1 or home_directory.is_relative_to(common_directory):
        return sorted(file for directory in directories for file in list_files(directory, max_directory_count=1))
    return list_files(common_directory, max_directory_count=_MAX_DIRECTORY_COUNT)


def _get_file_id(file: Path) -> object:
    """Return the device and inode, which links and path spellings share, or ``file`` if they are unavailable."""
    with suppress(OSError, ValueError):
        stat_result = file.stat()
        if stat_result.st_ino:
            return stat_result.st_dev, stat_result.st_ino
    return file


def _check_sex_codes(corpus: Corpus) -> list[Notice]:
    unrecognized_codes = find_unrecognized_sexes(corpus.table, corpus.missing_values)
    if unrecognized_codes.empty:
        return []
    code_texts = [
        repr(code) if is_shareable_category(code, speaker_count=1) else f"the text in row {row}"
        for row, code in unrecognized_codes.items()
    ]
    message = (
        f"Row {unrecognized_codes.index[0]}, column 'sex': these codes were not recognised: "
        f"{format_truncated_list(code_texts)}. Write F and M where that is what they mean."
    )
    return [Notice(NoticeCode.UNREAD_SEX_CODE, message)]


def _check_dates(corpus: Corpus) -> list[Notice]:
    table = clear_table_missing_codes(corpus.table, ["date"], corpus.missing_values)
    for row, cell in table.get("date", {}).items():
        if has_value(cell) and not is_iso_date(cell):
            message = (
                f"Row {row}, column 'date': the value is ambiguous or not a date, so it is kept as text. Write dates "
                "like 2026-04-03."
            )
            return [Notice(NoticeCode.UNREAD_DATE, message)]
    return []


def _check_turns_columns(table: pd.DataFrame) -> list[Notice]:
    if "segments" in table:
        return []
    notices = []
    for column, first_cells in table.head().to_dict("list").items():
        if any(_TURNS_FILE_PATTERN.search(f"{column} {cell}") for cell in first_cells):
            message = (
                f"The column {column!r} seems to name files of speaker turns, and is not used: each recording is "
                "analysed whole. Rename it to segments to analyse only the participant."
            )
            notices.append(Notice(NoticeCode.UNUSED_TURNS_COLUMN, message))
    return notices


def _check_label_consistency(corpus: Corpus, target: ClassificationTarget) -> list[Notice]:
    """Compare a score target with the column ``label``, or a label target with each column of scores."""
    if target.cutoff is not None:
        with suppress(InputError):
            label_target = read_target(corpus, "label")
            if _is_directed_binary(label_target):
                return _compare_labels_with_scores(
                    corpus, label_target, target.column, target.cutoff, is_cutoff_fixed=True
                )
        return []
    if not _is_directed_binary(target):
        return []
    notices = []
    for column in corpus.table.columns.drop(target.column):
        if find_column_scales(column) or _SCORE_NAME_PATTERN.fullmatch(normalize_name(column)):
            scale = infer_column_scale(column)
            cutoff = scale.cutoff if scale else None
            with suppress(InputError):
                notices += _compare_labels_with_scores(corpus, target, column, cutoff, is_cutoff_fixed=False)
    return notices


def _is_directed_binary(target: ClassificationTarget) -> bool:
    return bool(target.positive) and len(target.classes) == 2


def _compare_labels_with_scores(
    corpus: Corpus, target: ClassificationTarget, score_column: str, cutoff: float | None, *, is_cutoff_fixed: bool
) -> list[Notice]:
    """Report the rows whose label contradicts their score.

    Studies differ in their cutoffs, so unless ``is_cutoff_fixed``, one that fits the labels better replaces ``cutoff``.
    """
    cells = corpus.table[score_column]
    cells = clear_missing_codes(cells, find_missing_codes(cells, corpus.missing_values))
    scores = parse_numeric_column(cells, corpus.table)[target.labels != ""].dropna()
    is_case = target.labels[scores.index] == target.positive
    if is_case.nunique() < 2:
        return []
    default_cutoffs = [] if cutoff is None else [cutoff]
    alternative_cutoffs = np.empty(0) if is_cutoff_fixed else np.unique(scores)
    candidate_cutoffs = np.r_[default_cutoffs, alternative_cutoffs]
    false_negative_counts = np.searchsorted(np.sort(scores[is_case]), candidate_cutoffs)
    true_negative_counts = np.searchsorted(np.sort(scores[~is_case]), candidate_cutoffs)
    best_cutoff = candidate_cutoffs[(false_negative_counts - true_negative_counts).argmin()]
    discordant_rows = scores.index[(scores >= best_cutoff) != is_case]
    is_unrelated_score = cutoff is None and len(discordant_rows) > _MAX_DISAGREEMENT_FRACTION * len(scores)
    if discordant_rows.empty or is_unrelated_score:
        return []
    message = (
        f"The column {target.column!r} contradicts {score_column!r}, with cases from {best_cutoff:g}, in "
        f"{format_rows(discordant_rows)}. Correct any data entry error; a diagnosis can validly differ from a score."
    )
    return [Notice(NoticeCode.LABEL_CONTRADICTS_SCORE, message)]
