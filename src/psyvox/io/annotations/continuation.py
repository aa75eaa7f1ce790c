"""Rows without a speaker in a file that names speakers."""

from collections.abc import Sequence
from itertools import groupby, pairwise

from psyvox.errors import ErrorCode, InputError
from psyvox.io.annotations.speaker_prefixes import MIXED_SPEAKERS

_MAX_UNATTRIBUTED_FRACTION = 0.2
_MIN_UNLABELED_RUN_LENGTH = 5


def fill_speakers(speakers: Sequence[str], *, is_column: bool) -> list[str]:
    """Forward-fill ``speakers`` if they are named only where the speaker changes.

    If the names follow another convention, an empty name stays empty: the row is not the participant's.

    Parameters
    ----------
    speakers : Sequence[str]
        Each row's speaker in file order, or ``""``.
    is_column : bool
        Whether the names have a dedicated column. Prefixes must recur to establish the convention.

    Returns
    -------
    list[str]
        The speaker of each row.

    Raises
    ------
    InputError
        If the empty names could equally be continuations or another speaker.
    """
    named_speakers = [speaker for speaker in speakers if speaker]
    unnamed_count = len(speakers) - len(named_speakers)
    if not named_speakers or not unnamed_count:
        return list(speakers)
    distinct_count = len(set(named_speakers))
    if distinct_count == 1 and (len(named_speakers) > 1 or not speakers[0]):
        return list(speakers)
    is_alternating = all(
        previous_speaker != next_speaker or previous_speaker == MIXED_SPEAKERS
        for previous_speaker, next_speaker in pairwise(named_speakers)
    )
    is_convention_established = distinct_count > 1 and (is_column or len(named_speakers) > distinct_count)
    if is_alternating and is_convention_established and not _is_partially_labeled(speakers):
        return _forward_fill_speakers(speakers)
    if unnamed_count <= _MAX_UNATTRIBUTED_FRACTION * len(speakers):
        return list(speakers)
    raise InputError(
        f"{unnamed_count} of {len(speakers)} rows name no speaker, and they may or may not continue the previous turn. "
        "Name the speaker in every row.",
        code=ErrorCode.MALFORMED_ANNOTATION,
    )


def _is_partially_labeled(speakers: Sequence[str]) -> bool:
    """Return whether one run of unnamed rows is most of the file, as when only the first rows were labeled."""
    max_run_length = max(len(list(run)) for speaker, run in groupby(speakers) if not speaker)
    return max_run_length >= _MIN_UNLABELED_RUN_LENGTH and 2 * max_run_length > len(speakers)


def _forward_fill_speakers(speakers: Sequence[str]) -> list[str]:
    filled_speakers = []
    current_speaker = ""
    for speaker in speakers:
        current_speaker = speaker or current_speaker
        filled_speakers.append(current_speaker)
    return filled_speakers
