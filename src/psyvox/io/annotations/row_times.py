"""Detect transcript rows whose times contradict the other rows."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import pairwise

from psyvox.errors import ErrorCode, InputError
from psyvox.io.annotations.annotation import Annotation
from psyvox.io.annotations.speaker_names import is_non_speaker

_MAX_INVALID_FRACTION = 0.1
_LOOKAHEAD_SPAN_COUNT = 3


def find_mistimed_rows(turns: Sequence[Annotation], row_numbers: Sequence[int]) -> set[int]:
    """Return the indices of ``turns`` that end before they start, or that span other turns of the same speaker.

    Parameters
    ----------
    turns : Sequence[Annotation]
        The speech rows in file order.
    row_numbers : Sequence[int]
        Their row numbers, for the error message.

    Returns
    -------
    set[int]
        Indices into ``turns``.

    Raises
    ------
    InputError
        If so many rows are mistimed that the columns cannot be start and end times.
    """
    max_count = _MAX_INVALID_FRACTION * len(turns)
    reversed_rows = {index for index, turn in enumerate(turns) if turn.end_s < turn.start_s}
    if len(reversed_rows) > max_count:
        raise InputError(
            f"{len(reversed_rows)} of {len(turns)} rows end before they start, first row "
            f"{row_numbers[min(reversed_rows)]}. Give a start and an end in seconds, not a duration.",
            code=ErrorCode.MALFORMED_ANNOTATION,
            row=int(row_numbers[min(reversed_rows)]),
        )
    indices_by_speaker = defaultdict(list)
    for index, turn in enumerate(turns):
        if turn.start_s < turn.end_s:
            indices_by_speaker[turn.speaker].append(index)
    spanning_rows: set[int] = set()
    for speaker, indices in indices_by_speaker.items():
        if not is_non_speaker(speaker):
            spanning_rows |= _find_spanning_rows(turns, indices)
    if len(spanning_rows) > max(1, max_count):
        raise InputError(
            f"{len(spanning_rows)} of {len(turns)} rows span other turns of the same speaker, first row "
            f"{row_numbers[min(spanning_rows)]}. Correct their times.",
            code=ErrorCode.MALFORMED_ANNOTATION,
            row=int(row_numbers[min(spanning_rows)]),
        )
    return reversed_rows | spanning_rows


def _find_spanning_rows(turns: Sequence[Annotation], indices: list[int]) -> set[int]:
    """Return those of one speaker's ``indices`` that contain the previous row, or two rows anywhere in the file."""
    spans = {index: (turns[index].start_s, turns[index].end_s) for index in indices}
    sorted_spans = sorted(set(spans.values()), key=lambda span: (span[0], -span[1]))
    enclosing_spans = {
        spans[index]
        for previous_index, index in pairwise(indices)
        if _is_strict_superset(spans[index], spans[previous_index])
    }
    for sorted_index, span in enumerate(sorted_spans):
        next_spans = sorted_spans[sorted_index + 1 : sorted_index + 1 + _LOOKAHEAD_SPAN_COUNT]
        if sum(_is_strict_superset(span, next_span) for next_span in next_spans) > 1:
            enclosing_spans.add(span)
    # An utterance that is listed together with its words shares its start with one and its end with another.
    start_counts = Counter(start_s for start_s, _ in sorted_spans)
    end_counts = Counter(end_s for _, end_s in sorted_spans)
    return {
        index
        for index, (start_s, end_s) in spans.items()
        if (start_s, end_s) in enclosing_spans and min(start_counts[start_s], end_counts[end_s]) == 1
    }


def _is_strict_superset(outer_span: tuple[float, float], inner_span: tuple[float, float]) -> bool:
    return outer_span != inner_span and outer_span[0] <= inner_span[0] and inner_span[1] <= outer_span[1]
