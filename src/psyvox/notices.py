"""Warnings whose text can be shared, apart from the files and speakers that they concern."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import StrEnum, auto
from typing import Self

from psyvox.errors import format_truncated_list


class NoticeCode(StrEnum):
    """The stable identifier of a kind of warning."""

    AMBIGUOUS_MISSING_CODE = auto()
    CLASS_TOO_SMALL = auto()
    CLASS_UNUSED = auto()
    CLASSES_POOLED = auto()
    CLIPPED = auto()
    CONVERTED_COPY = auto()
    DECLARED_MISSING_CODE = auto()
    DETECTED_MISSING_CODE = auto()
    DUPLICATE_AUDIO = auto()
    FURTHER_MISSING_CODES = auto()
    GROUP_IMBALANCE = auto()
    INTERRUPTION = auto()
    LABEL_CONTRADICTS_SCORE = auto()
    LAYOUT = auto()
    MISALIGNED_TRANSCRIPT = auto()
    NARROW_BAND = auto()
    NO_LABEL = auto()
    NO_MODEL_SCORE = auto()
    NO_SCORE = auto()
    NO_TURNS = auto()
    NOISY = auto()
    NOT_MEASURED = auto()
    RECURRING_DIRECTORIES = auto()
    ROWS_EXCLUDED = auto()
    SPEAKER_IN_SEVERAL_CLASSES = auto()
    SPEAKER_IN_SEVERAL_PARTITIONS = auto()
    SPEAKER_IN_TEST_SET = auto()
    SPLIT_UNUSED = auto()
    SWAPPED_SEX_CODES = auto()
    TELEPHONE = auto()
    TEXT_COLUMNS = auto()
    TRUNCATED = auto()
    UNKNOWN_TASK = auto()
    UNLISTED_AUDIO = auto()
    UNREAD_AUDIO = auto()
    UNREAD_DATE = auto()
    UNREAD_SEX_CODE = auto()
    UNUSED_MISSING_RULE = auto()
    UNUSED_TURNS_COLUMN = auto()
    MISSING_FEATURES = auto()
    BAND_MISMATCH = auto()
    CONSTANT_MODEL = auto()
    COMPILING = auto()
    ANOVA_HIGH_BAND_OMITTED = auto()
    ANOVA_RECORDINGS_EXCLUDED = auto()
    ANOVA_SPEAKERS_EXCLUDED = auto()
    ANOVA_TASKS_POOLED = auto()
    NARROW_FILTERBANK = auto()
    NO_FORMANT_FRAMES = auto()
    SEX_MOSTLY_MISSING = auto()
    SEX_PARTLY_MISSING = auto()
    SINGLE_SEX = auto()
    SPEAKER_SCORED_PER_CLASS = auto()
    TOO_FEW_TASKS = auto()


@dataclass(frozen=True)
class Subject:
    """A recording or a speaker that a notice concerns. ``row`` is its row number in the table, if it has one."""

    row: int | None = None
    path: str = ""
    speaker: str = ""


@dataclass(frozen=True)
class Notice:
    """A warning about a corpus.

    Attributes
    ----------
    code : NoticeCode
        A stable identifier of the kind of warning, such as ``clipped``.
    message : str
        The text for a report. It may hold counts and row numbers, but no file name, path or speaker id.
    subjects : tuple of Subject
        Those identifiers, for the terminal and for ``details.csv``.
    """

    code: NoticeCode
    message: str
    subjects: tuple[Subject, ...] = ()

    def add_prefix(self, prefix: str) -> Self:
        """Return a copy whose message starts with ``prefix``."""
        return replace(self, message=prefix + self.message)

    def format_with_identifiers(self) -> str:
        """Return the message followed by the first few paths or speaker ids, for output that stays private."""
        names = [name for subject in self.subjects if (name := subject.path or subject.speaker)]
        if not names:
            return self.message
        return f"{self.message} [{format_truncated_list(names)}]"


def make_speaker_notice(code: NoticeCode, message: str, speaker_ids: Iterable[str]) -> Notice:
    """Return a notice about speakers. Their number replaces ``{count}`` in ``message``."""
    subjects = tuple(Subject(speaker=speaker_id) for speaker_id in dict.fromkeys(speaker_ids))
    return Notice(code, message.replace("{count}", str(len(subjects))), subjects)


def make_layout_notices(*messages: str) -> list[Notice]:
    """Return notices that explain how a directory was read, and concern no one in particular."""
    return [Notice(NoticeCode.LAYOUT, message) for message in messages]


def format_rows(rows: Iterable[object]) -> str:
    """Return the first few row numbers as a phrase, such as ``rows 4, 7``."""
    unique_rows = list(dict.fromkeys(rows))
    noun = "row" if len(unique_rows) == 1 else "rows"
    return f"{noun} {format_truncated_list(unique_rows)}"
