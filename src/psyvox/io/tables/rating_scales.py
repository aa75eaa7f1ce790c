"""Depression rating scales, with their ranges and conventional cutoffs."""

import re
from dataclasses import dataclass

from psyvox.errors import ErrorCode, InputError
from psyvox.io.tables.column_names import normalize_name


@dataclass(frozen=True)
class Scale:
    """A depression rating scale.

    Attributes
    ----------
    name : str
        The identifier, such as ``phq-9``.
    min_score, max_score : float
        The minimum and maximum total scores.
    cutoff : float
        The minimum score of a case.
    """

    name: str
    min_score: float
    max_score: float
    cutoff: float


SCALES = (
    Scale("bdi-ii", 0, 63, 14),
    Scale("phq-9", 0, 27, 10),
    Scale("phq-8", 0, 24, 10),
    Scale("hamd-17", 0, 52, 8),
    Scale("madrs", 0, 60, 7),
    Scale("sds-index", 25, 100, 50),
    Scale("sds-raw", 20, 80, 40),
)


_COLUMN_NAME_PATTERNS = {
    "bdi-ii": "bdi(ii|2)?",
    "phq-9": "phq9?",
    "phq-8": "phq8",
    "hamd-17": "(hamd|hdrs|hrsd)(17)?",
    "madrs": "madrs",
    "sds-index": "(zung|sds|zungsds)(index|standard|standardi[sz]ed)?",
    "sds-raw": "(zung|sds|zungsds)(raw)?",
}
_SCORE_SUFFIX_PATTERN = "(score|total|sum)*"
_BRACKETED_RANGE = re.compile(r"[(\[]\s*\d+\s*[-\u2013]\s*\d+\s*[)\]]")
_TIME_UNIT_PATTERN = r"(?:t|v|w|m|d|wk|mo|fu|time|visit|wave|session|day|week|month|year)s?"
_TIME_POINT = re.compile(
    r"(?<![^\W_])"
    r"(?:baseline|base|bl|pre|post|screening|intake|admission|discharge|endpoint|final|fu|follow[ _-]?up"
    rf"|{_TIME_UNIT_PATTERN}[ _]?\d+|\d+{_TIME_UNIT_PATTERN})"
    r"(?![^\W_])",
    re.IGNORECASE,
)


def remove_time_point(column: str) -> str:
    """Return a column name without the word that says when it was measured.

    Parameters
    ----------
    column : str
        A column name, such as ``phq9_baseline`` or ``T1 BDI``.

    Returns
    -------
    str
        The rest of the name, with its separators.
    """
    return _TIME_POINT.sub("", column, count=1)  # A name with two time points is that of a change.


def find_column_scales(column: str) -> list[Scale]:
    """Return the scales that a column may be named after.

    Parameters
    ----------
    column : str
        A column name, such as ``BDI total``.

    Returns
    -------
    list[Scale]
        The matching scales: two for a bare ``SDS``.
    """
    name = normalize_name(_BRACKETED_RANGE.sub("", column))
    return [scale for scale in SCALES if re.fullmatch(_COLUMN_NAME_PATTERNS[scale.name] + _SCORE_SUFFIX_PATTERN, name)]


def infer_column_scale(column: str) -> Scale | None:
    """Return the one scale that a column is named after.

    Parameters
    ----------
    column : str
        A column name.

    Returns
    -------
    Scale | None
        None if the name matches no scale or several.
    """
    scales = find_column_scales(column)
    return scales[0] if len(scales) == 1 else None


def require_matching_form(column: str, scale: Scale) -> None:
    """Raise `InputError` if ``scale`` is one form of the SDS and ``column`` is named after the other.

    Parameters
    ----------
    column : str
        A column name.
    scale : Scale
        The scale that the user selected.
    """
    named_scale = infer_column_scale(column)
    if named_scale and {named_scale.name, scale.name} == {"sds-index", "sds-raw"}:
        raise InputError(
            f"The column {column!r} is named after {named_scale.name}, but `scale` is {scale.name}, which has another "
            f"range and cutoff. Set `scale` to {named_scale.name}, or rename the column.",
            code=ErrorCode.INVALID_PARAMETER,
            column=column,
            parameter="scale",
        )


def find_scale(name: str) -> Scale:
    """Return the scale called ``name``.

    Parameters
    ----------
    name : str
        A scale's name, in any case and punctuation.

    Returns
    -------
    Scale
        The element of `SCALES`.

    Raises
    ------
    InputError
        If no scale has that name, or it is a bare ``SDS``.
    """
    for scale in SCALES:
        if normalize_name(scale.name) == normalize_name(name):
            return scale
    if normalize_name(name) == "sds":
        raise InputError(
            "The SDS has two forms. Set `scale` to sds-raw (20 to 80) or sds-index (25 to 100).",
            code=ErrorCode.INVALID_PARAMETER,
            parameter="scale",
        )
    scale_names = ", ".join(scale.name for scale in SCALES)
    raise InputError(
        f"Unknown scale {name!r}. Set `scale` to one of {scale_names}, or set only `cutoff`.",
        code=ErrorCode.INVALID_PARAMETER,
        parameter="scale",
    )
