"""The annotation type that every format's reader produces."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from psyvox.io.intervals import Spans, merge_intervals

type Tier = dict[str, Spans]
"""One assignment of a file's time to names. The name ``""`` holds the intervals that have no speaker."""


class Annotation(NamedTuple):
    """One interval of a segments file. ``speaker`` and ``text`` are empty where the file gives none.

    Attributes
    ----------
    start_s : float
        The start time.
    end_s : float
        The end time.
    speaker : str
        The speaker's name.
    text : str
        The label or transcribed text.
    """

    start_s: float
    end_s: float
    speaker: str = ""
    text: str = ""


def group_by_speaker(annotations: Iterable[Annotation]) -> Tier:
    """Merge each speaker's intervals. Speakers with no interval of positive duration are omitted.

    Parameters
    ----------
    annotations : Iterable[Annotation]
        Intervals in any order.

    Returns
    -------
    Tier
        The intervals of each speaker.
    """
    intervals = defaultdict(list)
    for annotation in annotations:
        if annotation.start_s < annotation.end_s:
            intervals[annotation.speaker].append((annotation.start_s, annotation.end_s))
    return {speaker: merge_intervals(spans) for speaker, spans in intervals.items()}
