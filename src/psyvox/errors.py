"""The errors that psyvox raises on purpose. Each message says what is wrong and, where it can, what to do.

A message names a parameter by its Python name in backticks, as in "Set `cutoff`". The command line shows its flag.
"""

from collections.abc import Iterable
from enum import StrEnum, auto
from functools import partial
from typing import Any, Self

from psyvox.reasons import Reason, ReasonCode

_MAX_LISTED_ITEM_COUNT = 10


def format_truncated_list(items: Iterable[object]) -> str:
    """Return the first few distinct items, separated by commas, with a count of the remainder."""
    names = list(dict.fromkeys(map(str, items)))
    text = ", ".join(names[:_MAX_LISTED_ITEM_COUNT])
    omitted_count = len(names) - _MAX_LISTED_ITEM_COUNT
    return f"{text} and {omitted_count} more" if omitted_count > 0 else text


def join_with_and(items: Iterable[object]) -> str:
    """Return all items as a phrase, such as ``a, b and c``."""
    *leading_names, last_name = map(str, items)
    return f"{', '.join(leading_names)} and {last_name}" if leading_names else last_name


class ErrorCode(StrEnum):
    """The stable identifier of a kind of error."""

    AMBIGUOUS_CELL = auto()
    AMBIGUOUS_COLUMN = auto()
    AMBIGUOUS_MISSING_CODE = auto()
    AMBIGUOUS_POSITIVE_CLASS = auto()
    CLUSTER_MISMATCH = auto()
    CLUSTER_UNAVAILABLE = auto()
    CONFLICTING_PARAMETERS = auto()
    INCOMPATIBLE_FEATURES = auto()
    INCONSISTENT_LABELS = auto()
    INCONSISTENT_SPEAKER = auto()
    INVALID_CELL = auto()
    INVALID_CORPUS = auto()
    INVALID_DESIGN = auto()
    INVALID_ENCODER = auto()
    INVALID_OUTPUT_PATH = auto()
    INVALID_PARAMETER = auto()
    INVALID_SELECTION = auto()
    INVALID_SPLIT = auto()
    INVALID_TARGET = auto()
    LIMIT_EXCEEDED = auto()
    MALFORMED_ANNOTATION = auto()
    MALFORMED_MODEL = auto()
    MALFORMED_TABLE = auto()
    MISSING_COLUMN = auto()
    MISSING_DEPENDENCY = auto()
    NO_REPEATED_VISITS = auto()
    NO_USABLE_FEATURES = auto()
    OUTPUT_EXISTS = auto()
    OUTPUT_IS_INPUT = auto()
    TABLE_REQUIRED = auto()
    TOO_FEW_SPEAKERS = auto()
    UNKNOWN_ENCODING = auto()
    UNREADABLE_FILE = auto()
    UNSUPPORTED_FORMAT = auto()
    WORKERS_FAILED = auto()
    WRITE_FAILED = auto()


class PsyvoxError(Exception):
    """The base of every error that a user can cause and correct.

    Attributes
    ----------
    code : str
        A stable identifier: an `ErrorCode`, or for a `RecordingError` a `ReasonCode`.
    parameter : str or None
        The Python parameter at fault.
    row : int or None
        The row of the table at fault, as a spreadsheet numbers it.
    column : str or None
        The column of the table at fault.
    """

    def __init__(
        self,
        message: str,
        *,
        code: ErrorCode | ReasonCode,
        parameter: str | None = None,
        row: int | None = None,
        column: str | None = None,
    ) -> None:
        super().__init__(message)
        self.code = code
        self.parameter = parameter
        self.row = row
        self.column = column

    def add_context(self, *, prefix: str = "", suffix: str = "", row: int | None = None) -> Self:
        """Return a copy with text around its message, and with ``row`` if that is given."""
        message = f"{prefix}{self}{suffix}"
        return type(self)(message, code=self.code, parameter=self.parameter, row=row or self.row, column=self.column)

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(type(self), code=self.code), self.args, vars(self)


class InputError(PsyvoxError, ValueError):
    """A table, an option or a corpus that the job cannot run on."""


class OutputError(PsyvoxError):
    """A result that cannot be written to the requested path."""


class RecordingError(PsyvoxError, ValueError):
    """One recording that cannot be measured. In a batch, its `reason` becomes ``status`` and ``status_code``."""

    @property
    def reason(self) -> Reason:
        """The code and the message."""
        return Reason(ReasonCode(self.code), str(self))
