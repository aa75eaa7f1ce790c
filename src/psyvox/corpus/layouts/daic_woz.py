"""DAIC-WOZ (Gratch et al. 2014): ``300_AUDIO.wav`` with ``300_TRANSCRIPT.csv``, of Ellie and the participant."""

import numpy as np

from psyvox.corpus.layout_spans import LayoutSpans
from psyvox.corpus.layouts._base import CorpusListing, DirectoryTree
from psyvox.corpus.layouts._daic import build_daic_listing, list_sessions, skip_interruptions
from psyvox.corpus.row_selections import shift_spans
from psyvox.dsp.core.frames import HOP_S
from psyvox.dsp.quality.levels import compute_frame_power
from psyvox.errors import RecordingError
from psyvox.io.annotations.segments import read_segments
from psyvox.io.audio.loading import read_audio
from psyvox.io.intervals import Spans, compute_total_duration_s, merge_intervals
from psyvox.io.selection import Selection
from psyvox.notices import Notice, NoticeCode, make_layout_notices, make_speaker_notice
from psyvox.utils.typing import BoolArray

_TRANSCRIPT_OFFSETS_S = {"318": 34.32, "321": 3.84, "341": 6.19, "362": 16.86}
_MIN_ALIGNMENT_MARGIN = 0.02
_NOISE_AND_SPEECH_PERCENTILES = (10, 95)


def read_layout(tree: DirectoryTree) -> CorpusListing | None:
    """Read ``tree`` as DAIC-WOZ, or return None if it has another layout."""
    rows = list_sessions(tree, "TRANSCRIPT")
    if not rows:
        return None
    spans = LayoutSpans()
    notices = make_layout_notices("Only the participant's turns are analysed, without scrubbed or overlapping speech.")
    for row in rows:
        row["segments_shift_s"] = ""
        if offset_s := _TRANSCRIPT_OFFSETS_S.get(row["speaker"]):
            notices += _realign_transcript(tree, row, offset_s, spans)
    notices += skip_interruptions(rows, spans)
    return build_daic_listing("DAIC-WOZ", tree, rows, notices, spans)


def _realign_transcript(tree: DirectoryTree, row: dict[str, str], offset_s: float, spans: LayoutSpans) -> list[Notice]:
    """Select the shift at which the turns contain the most speech: plus or minus ``offset_s``, or 0 if corrected."""
    try:
        segments = read_segments(tree.root / row["segments"], encoding=tree.encoding)
        participant_turns, _ = segments.select_turns()
        frame_power = compute_frame_power(read_audio(tree.root / row["path"], Selection()).samples)
    except RecordingError:
        return []  # the recording's status reports the error
    power_threshold = 0.0
    if frame_power.any():
        noise_power, speech_power = np.percentile(frame_power[frame_power > 0], _NOISE_AND_SPEECH_PERCENTILES)
        power_threshold = np.sqrt(float(noise_power) * float(speech_power))
    is_active = frame_power > power_threshold
    all_turns = merge_intervals(span for turns in segments.tiers[0].values() for span in turns)
    alignment_scores = {}
    for shift_s in (0, offset_s, -offset_s):
        participant_fraction = _compute_active_fraction(is_active, shift_spans(participant_turns, shift_s))
        overall_fraction = _compute_active_fraction(is_active, shift_spans(all_turns, shift_s))
        alignment_scores[shift_s] = (participant_fraction + overall_fraction) / 2
    best_shift_s, second_shift_s, _ = sorted(alignment_scores, key=alignment_scores.__getitem__, reverse=True)
    if alignment_scores[best_shift_s] - alignment_scores[second_shift_s] < _MIN_ALIGNMENT_MARGIN:
        spans.turns[row["path"]] = []
        outcome_text = "and the speech does not show in which direction. The session is excluded"
    elif best_shift_s:
        row["segments_shift_s"] = str(best_shift_s)
        outcome_text = f"and was shifted by {best_shift_s:+} s to align with the speech"
    else:
        outcome_text = "but this copy is already aligned with the speech"
    message = f"One session's transcript is known to be offset by {offset_s} s, {outcome_text}."
    return [make_speaker_notice(NoticeCode.MISALIGNED_TRANSCRIPT, message, [row["speaker"]])]


def _compute_active_fraction(is_active: BoolArray, spans: Spans) -> float:
    """Return the fraction of the duration of ``spans`` that active frames cover."""
    frame_ranges = np.rint(np.array(spans).reshape(-1, 2) / HOP_S).clip(0, len(is_active)).astype(int)
    active_frame_count = sum(int(is_active[start:end].sum()) for start, end in frame_ranges)
    return active_frame_count * HOP_S / (compute_total_duration_s(spans) or 1)
