"""RTTM: ``SPEAKER file channel onset duration orthography subtype name confidence lookahead`` on each line."""

import re
from collections import defaultdict
from pathlib import PureWindowsPath

from psyvox.errors import ErrorCode, InputError
from psyvox.io.annotations.annotation import Annotation
from psyvox.io.annotations.non_speech_marks import is_non_speech
from psyvox.io.annotations.speaker_names import is_known_speaker, is_numbered_voice
from psyvox.io.tables.cell_parsing import normalize_speaker_id
from psyvox.io.tables.column_names import fold_case

_MIN_FIELD_COUNT = 8
_OPTIONAL_FIELD_COUNT = 2
_TIME_DECIMALS = 6
_NUMBER_PATTERN = re.compile(r"[-+]?(?:\d+(?:[.,]\d*)?|\.\d+)(?:[eE][-+]?\d+)?")
_SPEAKER_LINE_PATTERN = re.compile(
    rf"^[ \t]*SPEAKER[ \t]+\S.*?[ \t]\S+(?:[ \t]+{_NUMBER_PATTERN.pattern}){{2}}[ \t]", re.MULTILINE
)
_NOT_APPLICABLE = "<NA>"
_EXTENSION_PATTERN = re.compile(r"\.(?:[a-z]{3,4}|mp[34]|m4a|3gp)$")
_PLACEHOLDER_IDS = ("<na>", "na", "waveform", "stream", "audio", "file")
_PROCESSING_SUFFIX_PATTERN = re.compile(
    r"(?:[-_. ](?:\d\dk(?:hz)?|mono|audio|converted|resampled|denoised|normali[sz]ed|mix|headset|diari[sz]ation))+$"
)


def is_rttm(text: str) -> bool:
    """Return whether ``text`` has a SPEAKER line.

    Parameters
    ----------
    text : str
        The content of a segments file.

    Returns
    -------
    bool
        True for an RTTM file.
    """
    return bool(_SPEAKER_LINE_PATTERN.search(text))


class RttmIndex:
    """The SPEAKER lines of an RTTM file, indexed by recording.

    Parameters
    ----------
    text : str
        The content of an RTTM file.
    """

    def __init__(self, text: str) -> None:
        self._turns_by_file_id: dict[str, list[Annotation]] = defaultdict(list)
        for line_number, line in enumerate(text.splitlines(), 1):
            fields = line.split()
            if fields[:1] == ["SPEAKER"]:
                file_id, turn = _parse_fields(fields, line_number)
                self._turns_by_file_id[file_id].append(turn)
        self._ids_by_stem = defaultdict(list)
        self._ids_by_key = defaultdict(list)
        for file_id in self._turns_by_file_id:
            self._ids_by_stem[_get_stem(file_id)].append(file_id)
            self._ids_by_key[normalize_speaker_id(_get_stem(file_id))].append(file_id)

    def get_turns(self, recording: str) -> list[Annotation]:
        """Return the speech turns of the audio file whose stem is ``recording``, which is empty for an array.

        Parameters
        ----------
        recording : str
            The audio file's stem.

        Returns
        -------
        list[Annotation]
            The turns in file order, without non-speech classes.
        """
        turns = self._turns_by_file_id[self._find_file_id(recording)]
        return [turn for turn in turns if is_known_speaker(turn.speaker) or not is_non_speech(turn.speaker)]

    def _find_file_id(self, recording: str) -> str:
        if recording in self._turns_by_file_id:
            return recording
        matches = self._ids_by_stem.get(fold_case(recording)) or self._ids_by_key.get(
            normalize_speaker_id(recording), []
        )
        if len(matches) == 1:
            return matches[0]
        if len(self._turns_by_file_id) > 1:
            raise InputError(
                "it covers several recordings, and no single one has the audio file's name.",
                code=ErrorCode.MALFORMED_ANNOTATION,
            )
        (file_id,) = self._turns_by_file_id
        if recording and _is_other_recording(file_id, recording):
            raise InputError(
                f"it annotates a recording other than {recording!r}. "
                "If the audio file was renamed, put its name in the RTTM's second field.",
                code=ErrorCode.MALFORMED_ANNOTATION,
            )
        return file_id


def _is_other_recording(file_id: str, recording: str) -> bool:
    """Return whether the only ``file_id`` of a file contradicts the audio file's stem."""
    if fold_case(file_id) in _PLACEHOLDER_IDS:
        return False
    # A title such as "visit 1" is not comparable with a one-word stem such as "interview".
    if " " in file_id and recording.isalpha() and fold_case(recording) not in fold_case(file_id):
        return False
    stems = (_get_stem(file_id), fold_case(recording))
    return len({normalize_speaker_id(_PROCESSING_SUFFIX_PATTERN.sub("", stem)) for stem in stems}) > 1


def _get_stem(file_id: str) -> str:
    return _EXTENSION_PATTERN.sub("", fold_case(PureWindowsPath(file_id).name))


def _parse_fields(fields: list[str], line_number: int) -> tuple[str, Annotation]:
    """Return the file id and the turn. Both the id and the name may hold spaces, so the times anchor the fields."""
    if len(fields) < _MIN_FIELD_COUNT:
        raise InputError(
            f"line {line_number} has fewer than RTTM's {_MIN_FIELD_COUNT} required fields.",
            code=ErrorCode.MALFORMED_ANNOTATION,
            row=line_number,
        )
    is_number = [bool(_NUMBER_PATTERN.fullmatch(field)) for field in fields]
    onset_indices = [
        index
        for index in range(3, len(fields) - 4)
        if is_number[index] and is_number[index + 1] and not is_number[index + 2]
    ]
    if not onset_indices:
        raise InputError(
            f"line {line_number} does not give an onset and a duration in seconds, and then a name.",
            code=ErrorCode.MALFORMED_ANNOTATION,
            row=line_number,
        )
    index = next((index for index in onset_indices if fields[index + 2] == _NOT_APPLICABLE), onset_indices[0])
    start_s, duration_s = (float(field.replace(",", ".")) for field in fields[index : index + 2])
    if duration_s < 0:
        raise InputError(
            f"line {line_number} has a negative duration.", code=ErrorCode.MALFORMED_ANNOTATION, row=line_number
        )
    turn = Annotation(start_s, round(start_s + duration_s, _TIME_DECIMALS), _parse_name(fields[index + 4 :]))
    return " ".join(fields[1 : index - 1]).strip('"'), turn


def _parse_name(fields: list[str]) -> str:
    """Join ``fields`` without the optional confidence and lookahead at their end."""
    name_fields = list(fields)
    for _ in range(_OPTIONAL_FIELD_COUNT):
        last_field = name_fields[-1]
        is_value = last_field == _NOT_APPLICABLE or _NUMBER_PATTERN.fullmatch(last_field)
        is_voice_number = last_field.isdigit() and is_numbered_voice(" ".join(name_fields))
        if len(name_fields) > 1 and is_value and not is_voice_number:
            name_fields.pop()
    return " ".join(field for field in name_fields if field != _NOT_APPLICABLE).strip('"')
