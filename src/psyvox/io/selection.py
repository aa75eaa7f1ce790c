"""The part of a file that is analyzed, and set operations on intervals. Times are seconds on the file's timeline."""

from dataclasses import dataclass
from math import inf

from psyvox.errors import ErrorCode, InputError
from psyvox.io.intervals import UNBOUNDED_SPANS, Spans, merge_intervals, subtract_intervals

# No one else speaks in a shorter gap, such as between two word labels, and removing it would cause a click.
_MIN_GAP_S = 0.02


@dataclass(frozen=True, kw_only=True)
class Selection:
    """The time range, turns, channel and audio track to analyze.

    Attributes
    ----------
    start_s : float
        The start of the time range.
    end_s : float or None
        The end of the time range, or None for the end of the file.
    channel : int or None
        The channel, counted from 1, or None to downmix.
    audio_track : int or None
        The audio track, counted from 1, or None for the only distinct track.
    turns : Spans or None
        One speaker's turns, or None for the whole time range.
    pre_turn_gaps : Spans
        The gaps before those turns, from `find_pre_turn_gaps`.
    """

    start_s: float = 0.0
    end_s: float | None = None
    channel: int | None = None
    audio_track: int | None = None
    turns: Spans | None = None
    pre_turn_gaps: Spans = ()

    def __post_init__(self) -> None:
        if not 0 <= self.start_s < self._range_end_s:
            raise InputError(
                f"`start_s` is {self.start_s} and `end_s` is {self.end_s}. "
                "The start must be at least 0 and before the end.",
                code=ErrorCode.INVALID_SELECTION,
                parameter="start_s",
            )
        if self.channel is not None and self.channel < 1:
            raise InputError(
                f"`channel` is {self.channel}. Channels count from 1: left is 1 and right is 2.",
                code=ErrorCode.INVALID_SELECTION,
                parameter="channel",
            )
        if self.audio_track is not None and self.audio_track < 1:
            raise InputError(
                f"`audio_track` is {self.audio_track}. Audio tracks count from 1.",
                code=ErrorCode.INVALID_SELECTION,
                parameter="audio_track",
            )

    @property
    def spans(self) -> Spans:
        """The selected intervals. The last may end at infinity."""
        turn_spans = UNBOUNDED_SPANS if self.turns is None else merge_intervals(self.turns, max_gap_s=_MIN_GAP_S)
        excluded_spans = merge_intervals([(-inf, self.start_s), (self._range_end_s, inf)])
        return subtract_intervals(turn_spans, excluded_spans)

    @property
    def _range_end_s(self) -> float:
        return inf if self.end_s is None else self.end_s
