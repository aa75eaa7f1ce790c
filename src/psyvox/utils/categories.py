"""Decide which of a table's categories a shared report may quote."""

import re

_PLAIN_CATEGORY = re.compile(r"[^\W\d_]+(?:[ /-][^\W\d_]+){0,2}|-?\d{0,2}(?:\.0)?")


def is_shareable_category(value: str, speaker_count: int) -> bool:
    """Return whether a category can be quoted. That of a single speaker may be an id, a file name or a comment.

    Parameters
    ----------
    value : str
        A cell of a categorical column.
    speaker_count : int
        The number of speakers who have it.

    Returns
    -------
    bool
        True if several speakers have it, or if it is only a few words or a small number.
    """
    return speaker_count > 1 or bool(_PLAIN_CATEGORY.fullmatch(value))
