"""Set operations on time intervals, in seconds."""

from bisect import bisect_right
from collections.abc import Iterable
from math import inf

Spans = tuple[tuple[float, float], ...]
"""Sorted ``(start_s, end_s)`` intervals that neither overlap nor touch."""
UNBOUNDED_SPANS: Spans = ((0, inf),)


def merge_intervals(spans: Iterable[tuple[float, float]], *, max_gap_s: float = 0) -> Spans:
    """Return the union of ``spans``.

    Parameters
    ----------
    spans : Iterable[tuple[float, float]]
        Intervals in seconds, in any order. Empty and reversed ones are dropped.
    max_gap_s : float
        Gaps up to this duration are filled.

    Returns
    -------
    Spans
        The merged intervals.
    """
    sorted_spans = sorted((float(start_s), float(end_s)) for start_s, end_s in spans if start_s < end_s)
    merged_spans: list[tuple[float, float]] = []
    for start_s, end_s in sorted_spans:
        if merged_spans and start_s <= merged_spans[-1][1] + max_gap_s:
            previous_start_s, previous_end_s = merged_spans[-1]
            merged_spans[-1] = (previous_start_s, max(previous_end_s, end_s))
        else:
            merged_spans.append((start_s, end_s))
    return tuple(merged_spans)


def subtract_intervals(spans: Spans, excluded_spans: Spans) -> Spans:
    """Return the set difference of ``spans`` and ``excluded_spans``.

    Parameters
    ----------
    spans : Spans
        Intervals in seconds.
    excluded_spans : Spans
        The intervals to subtract.

    Returns
    -------
    Spans
        The time that only ``spans`` covers.
    """
    return _compute_complement(merge_intervals([*_compute_complement(spans), *excluded_spans]))


def find_pre_turn_gaps(speaker_spans: Spans, interlocutor_spans: Spans) -> Spans:
    """Return the interval from the latest end of anyone's speech to the start of each of the speaker's turns.

    Speech wholly within one of the speaker's turns, such as the backchannel "mhm", is not a turn.

    Parameters
    ----------
    speaker_spans : Spans
        The speaker's turns, in seconds.
    interlocutor_spans : Spans
        The turns of all other speakers.

    Returns
    -------
    Spans
        The gaps, which may have zero duration. There are none if ``interlocutor_spans`` is empty, because anyone might
        then be speaking between the turns.
    """
    if not interlocutor_spans:
        return ()
    backchannels = select_disjoint_intervals(interlocutor_spans, _compute_complement(speaker_spans))
    interlocutor_turns = subtract_intervals(interlocutor_spans, backchannels)
    speaker_turns = subtract_intervals(speaker_spans, interlocutor_turns)
    end_times_s = sorted(end_s for _, end_s in (*speaker_turns, *interlocutor_turns))
    gaps = []
    for start_s, _ in speaker_turns:
        earlier_turn_count = bisect_right(end_times_s, start_s)
        if earlier_turn_count:
            gaps.append((end_times_s[earlier_turn_count - 1], start_s))
    return tuple(gaps)


def select_disjoint_intervals(spans: Spans, excluded_spans: Spans) -> Spans:
    """Return the intervals of ``spans`` that intersect none of ``excluded_spans``.

    Parameters
    ----------
    spans : Spans
        Intervals in seconds.
    excluded_spans : Spans
        The intervals to avoid.

    Returns
    -------
    Spans
        A subset of ``spans``, none of which is shortened.
    """
    excluded_ends_s = [end_s for _, end_s in excluded_spans]
    disjoint_spans = []
    for start_s, end_s in spans:
        next_index = bisect_right(excluded_ends_s, start_s)
        if next_index == len(excluded_spans) or excluded_spans[next_index][0] > end_s:
            disjoint_spans.append((start_s, end_s))
    return tuple(disjoint_spans)


def compute_total_duration_s(spans: Spans) -> float:
    """Return the total duration of ``spans``.

    Parameters
    ----------
    spans : Spans
        Intervals in seconds.

    Returns
    -------
    float
        The duration in seconds.
    """
    return sum(end_s - start_s for start_s, end_s in spans)


def _compute_complement(spans: Spans) -> Spans:
    boundaries_s = [-inf, *(time_s for span in spans for time_s in span), inf]
    return merge_intervals(zip(boundaries_s[::2], boundaries_s[1::2], strict=True))
