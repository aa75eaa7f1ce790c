"""Segmentation of speech into phrases, pauses and response latencies. See docs/methods/timing.md."""

from dataclasses import dataclass

import numpy as np

from psyvox.dsp.core.frames import HOP_S
from psyvox.utils.typing import FloatArray, IntArray

MIN_PAUSE_S = 0.25

_TIME_TOLERANCE_S = 0.001


@dataclass(frozen=True)
class SpeechTiming:
    """The phrases, pauses and response latencies of one speaker, in seconds.

    Attributes
    ----------
    phrases_s : ndarray, shape (phrases, 2)
        The start and end of each phrase.
    pauses_s : ndarray, shape (pauses, 2)
        The start and end of each pause between two phrases. Leading and trailing silence, and other speakers' turns,
        are not pauses.
    latencies_s : ndarray, shape (responses,)
        The time from the end of another speaker's turn to this speaker's first speech frame.
    """

    phrases_s: FloatArray
    pauses_s: FloatArray
    latencies_s: FloatArray


def segment_phrases(speech_frames: IntArray, turns_s: FloatArray, gaps_s: FloatArray) -> SpeechTiming:
    """Find a speaker's phrases, pauses and response latencies.

    Parameters
    ----------
    speech_frames : ndarray of int, shape (speech_frames,)
        The indices of the speech frames, in ascending order.
    turns_s : ndarray, shape (turns, 2)
        The start and end of each of the speaker's turns.
    gaps_s : ndarray, shape (gaps, 2)
        The start and end of each annotated silence that precedes a turn.

    Returns
    -------
    Timing
    """
    turn_starts_s, turn_ends_s = turns_s.T
    gap_starts_s, gap_ends_s = gaps_s.T
    times_s = speech_frames * HOP_S

    # A gap belongs to the turn that starts at its end. It is a pause if the speaker's previous turn ends at its start.
    next_turns = np.searchsorted(turn_starts_s, gap_ends_s - _TIME_TOLERANCE_S).clip(max=len(turns_s) - 1)
    precedes_turn = (np.abs(turn_starts_s[next_turns] - gap_ends_s) < _TIME_TOLERANCE_S) & (gap_starts_s >= 0)
    follows_turn = (next_turns > 0) & (np.abs(turn_ends_s[next_turns - 1] - gap_starts_s) < _TIME_TOLERANCE_S)
    is_pause = precedes_turn & follows_turn
    is_latency = precedes_turn & ~follows_turn

    # Turns that are separated only by pauses form one utterance.
    is_continuation = np.isin(np.arange(len(turns_s)), next_turns[is_pause])
    turn_utterance_ids = np.cumsum(~is_continuation)
    frame_utterance_ids = turn_utterance_ids[np.searchsorted(turn_starts_s, times_s, side="right") - 1]

    is_utterance_end = np.diff(frame_utterance_ids) > 0
    is_long_silence = np.diff(speech_frames) > round(MIN_PAUSE_S / HOP_S)
    boundaries = np.flatnonzero(is_utterance_end | is_long_silence)
    phrase_starts_s = times_s[np.r_[0, boundaries + 1]] - HOP_S / 2
    phrase_ends_s = times_s[np.r_[boundaries, -1]] + HOP_S / 2
    phrases_s = np.c_[phrase_starts_s, phrase_ends_s]
    pauses_s = np.c_[phrase_ends_s[:-1], phrase_starts_s[1:]][~is_utterance_end[boundaries]]

    response_ids = turn_utterance_ids[next_turns[is_latency]]
    onset_indices = np.searchsorted(frame_utterance_ids, response_ids).clip(max=len(frame_utterance_ids) - 1)
    has_speech = frame_utterance_ids[onset_indices] == response_ids
    latencies_s = times_s[onset_indices] - gap_starts_s[is_latency]
    return SpeechTiming(phrases_s, pauses_s, latencies_s[has_speech])
