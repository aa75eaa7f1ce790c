"""Why a recording, a feature or a score is missing, or a row is excluded. docs/codes.md lists the codes."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Self

OK = "ok"
"""The ``status`` and ``status_code`` of a row that has no reason."""


class ReasonCode(StrEnum):
    """The stable identifier of a kind of reason. Its ``label`` is fixed text, and so safe to show in a report."""

    label: str

    def __new__(cls, value: str, label: str = "") -> Self:
        member = str.__new__(cls, value)
        member._value_ = value
        member.label = label
        return member

    FILE_NOT_FOUND = "file_not_found", "file not found"
    NO_PATH = "no_path", "the row names no file"
    UNREADABLE = "unreadable", "the file is unreadable"
    EMPTY = "empty", "the file is empty"
    UNDECODABLE = "undecodable", "the file cannot be decoded"
    NO_AUDIO_TRACK = "no_audio_track", "the file has no audio track"
    MULTIPLE_AUDIO_TRACKS = "multiple_audio_tracks", "the file has several audio tracks"
    TRACK_NOT_FOUND = "track_not_found", "the selected audio track does not exist"
    CHANNEL_NOT_FOUND = "channel_not_found", "the selected channel does not exist"
    FORMAT_CHANGE = "format_change", "the sample rate or the channels change within the file"
    DAMAGED = "damaged", "the file is damaged"
    TRUNCATED = "truncated", "the file is cut short"
    LIMIT_EXCEEDED = "limit_exceeded", "the length, sample rate or number of channels is beyond the limit"
    SELECTION_OUT_OF_RANGE = "selection_out_of_range", "the selected part lies beyond the end of the file"
    NO_TURNS = "no_turns", "no turn of the speaker is selected"
    SEGMENTS_NOT_FOUND = "segments_not_found", "the segments file was not found"
    SEGMENTS_UNREADABLE = "segments_unreadable", "the segments file cannot be read"
    SPEAKER_NOT_IN_SEGMENTS = "speaker_not_in_segments", "the segments file does not name the participant"
    TOO_SHORT = "too_short", "too short"
    SILENT = "silent", "silent"
    UNVOICED = "unvoiced", "no voice was detected"
    NARROW_BAND = "narrow_band", "the band is too narrow"
    CRASHED = "crashed", "the worker process crashed"
    TIMED_OUT = "timed_out", "the measurement timed out"
    OUT_OF_MEMORY = "out_of_memory", "out of memory"
    INTERNAL_ERROR = "internal_error", "the measurement failed"
    NOT_MEASURED = "not_measured", "not measured when the table was extracted"
    NOT_RUNNING_SPEECH = "not_running_speech", "not running speech"
    TELEPHONE_BAND = "telephone_band", "not measurable in the telephone band"
    INSUFFICIENT_DATA = "insufficient_data", "too few frames, cycles or pauses"
    NO_RESPONSE_TURNS = "no_response_turns", "no turn is marked as a response"
    NOT_SPEECH = "not_speech", "not speech"
    CLIPPED = "clipped", "badly clipped"
    OUT_OF_DISTRIBUTION = "out_of_distribution", "unlike the training recordings"
    NO_SPEAKER = "no_speaker", "the row names no speaker"
    NO_TARGET = "no_target", "the row has no value of the target"
    NO_FEATURES = "no_features", "the row has no value in any of the chosen columns"
    INCOMPLETE_FEATURES = "incomplete_features", "some of the required features are missing"
    DUPLICATE = "duplicate", "a duplicate of another row"
    CONFLICTING_DUPLICATE = "conflicting_duplicate", "duplicates under different speakers or groups"
    CLASS_TOO_SMALL = "class_too_small", "its class has too few speakers"
    CLASS_UNUSED = "class_unused", "its class is not among those compared"
    NO_SPLIT = "no_split", "the row is on neither side of the split"
    SPEAKER_IN_TEST_SET = "speaker_in_test_set", "its speaker is also in the test set"
    SINGLE_VISIT = "single_visit", "its speaker has no other visit with this task"
    SPEAKER_IN_BOTH_CLASSES = "speaker_in_both_classes", "has recordings in both groups"
    PITCH_OCTAVE_ERRORS = "pitch_octave_errors", "pitch looks halved or doubled"
    NO_SEX = "no_sex", "no sex (F or M) is given"
    MISSING_TASK = "missing_task", "has no recording of one of the tasks"


@dataclass(frozen=True)
class Reason:
    """A ``code``, and a ``detail`` sentence for people, which may name files or speakers."""

    code: ReasonCode
    detail: str

    @classmethod
    def from_code(cls, code: ReasonCode) -> Self:
        """Return a reason whose detail is only the label of ``code``."""
        return cls(code, code.label)
