"""Suggest where a recording is, when the table's path to it does not exist."""

from collections import defaultdict
from pathlib import PureWindowsPath

import pandas as pd

from psyvox.corpus.file_discovery import list_files, normalize_file_name
from psyvox.corpus.reader import Corpus
from psyvox.reasons import Reason, ReasonCode

_MAX_DIRECTORY_COUNT = 2000
_FILE_NOT_FOUND_REASON = Reason.from_code(ReasonCode.FILE_NOT_FOUND)


def add_missing_file_hints(corpus: Corpus, reasons: pd.Series) -> pd.Series:
    """Return each row's `Reason` or None, with a probable cause added to those that only say "file not found".

    Parameters
    ----------
    corpus : Corpus
        The corpus whose directory is searched.
    reasons : pd.Series
        The `Reason` or None of each row of ``corpus.table``.

    Returns
    -------
    pd.Series
        ``reasons`` with the hints added.
    """
    is_missing = reasons == _FILE_NOT_FOUND_REASON
    if not is_missing.any():
        return reasons
    directories_by_name = defaultdict(list)
    if corpus.source:
        for file in list_files(corpus.root, max_directory_count=_MAX_DIRECTORY_COUNT):
            directories_by_name[normalize_file_name(file.name)].append(file.parent.relative_to(corpus.root).as_posix())

    def explain_missing_file(path: str) -> Reason:
        directories = directories_by_name[normalize_file_name(PureWindowsPath(path).name)]
        if len(directories) == 1:
            hint = f"the directory {directories[0]!r} has a file of that name, and paths are relative to the table"
        elif not path.isascii():
            hint = "if its name looks garbled, set `encoding` to the table's code page"
        else:
            return _FILE_NOT_FOUND_REASON
        return Reason(ReasonCode.FILE_NOT_FOUND, f"{_FILE_NOT_FOUND_REASON.detail}; {hint}")

    return reasons.mask(is_missing, corpus.table["path"][is_missing].map(explain_missing_file))
