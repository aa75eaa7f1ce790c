"""Read speaker turns from a transcript table, a Praat TextGrid, RTTM or Audacity labels. See docs/interviews.md."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from psyvox.errors import ErrorCode, InputError, RecordingError, format_truncated_list
from psyvox.io.annotations.annotation import Tier, group_by_speaker
from psyvox.io.annotations.audacity import is_audacity, parse_audacity
from psyvox.io.annotations.rttm import RttmIndex, is_rttm
from psyvox.io.annotations.speaker_matching import collect_interlocutor_spans, find_speaker, has_roles
from psyvox.io.annotations.speaker_names import MAX_SPEAKER_COUNT
from psyvox.io.annotations.textgrid import build_speaker_tiers, is_textgrid
from psyvox.io.annotations.transcript_tables import read_transcript
from psyvox.io.intervals import (
    Spans,
    find_pre_turn_gaps,
    merge_intervals,
    select_disjoint_intervals,
    subtract_intervals,
)
from psyvox.io.tables import readers
from psyvox.reasons import ReasonCode

_UNSUPPORTED_FORMATS = {
    "WebVTT": re.compile(r"\s*WEBVTT"),
    "SRT": re.compile(r"\s*(?:\d+\s+)?\d+:[\d:.,]+ *-->"),
    "JSON": re.compile(r'\s*(?:\[\s*)?\{\s*"'),
    "XML": re.compile(r"\s*<\?xml"),
    "Praat binary": re.compile(r"ooBinaryFile"),
}


@dataclass(frozen=True)
class Segments:
    """A file's names and their intervals.

    Attributes
    ----------
    tiers : list[Tier]
        The alternative assignments of the file's time to names, by priority.
    declares_speakers : bool
        Whether the format declares its names to be speakers, rather than topics or annotation layers.
    scrubbed_spans : Spans
        The time in which speech may have occurred that ``tiers`` omit.
    """

    tiers: list[Tier]
    declares_speakers: bool
    scrubbed_spans: Spans = ()

    def select_turns(self, speaker: str = "", *, is_exact_name: bool = False) -> tuple[Spans, Spans]:
        """Return the intervals in which one speaker speaks alone, and the gaps before them.

        Parameters
        ----------
        speaker : str
            The speaker's id. If the file does not name it, a participant's role is matched. If the file names no one,
            every turn is returned.
        is_exact_name : bool
            Whether ``speaker`` is the name that the file uses, so that nothing else is matched.

        Returns
        -------
        turns : Spans
            The speaker's intervals in seconds, without overlapping speech.
        pre_turn_gaps : Spans
            The gaps from `find_pre_turn_gaps` that intersect no scrubbed interval.

        Raises
        ------
        RecordingError
            If the file has no turns or does not name the speaker.
        """
        all_names = [name for tier in self.tiers for name in tier]
        if not all_names:
            raise RecordingError("its segments file holds no turns", code=ReasonCode.NO_TURNS)
        if not any(all_names) and not is_exact_name:
            return self.tiers[0][""], ()
        tiers = self.tiers
        if not is_exact_name:
            tiers = list(filter(has_roles, tiers)) or tiers
        if match := find_speaker(tiers, speaker, is_exact_name=is_exact_name):
            tier, speaker_names = match
            speaker_spans = merge_intervals(span for name in speaker_names for span in tier[name])
            interlocutor_spans = collect_interlocutor_spans(
                tier, speaker_names, speaker_spans, declares_speakers=self.declares_speakers
            )
            gaps = find_pre_turn_gaps(speaker_spans, interlocutor_spans)
            return subtract_intervals(speaker_spans, interlocutor_spans), select_disjoint_intervals(
                gaps, self.scrubbed_spans
            )
        # Many distinct names are probably transcribed speech, which a message must not quote.
        quotable_tiers = [tier for tier in reversed(tiers) if len(tier) <= MAX_SPEAKER_COUNT]
        available_names = format_truncated_list(repr(name) for tier in quotable_tiers for name in tier if name)
        expected_name = "the speaker" if is_exact_name else "the speaker or a participant"
        detail = f": it names only {available_names}" if available_names else ""
        raise RecordingError(
            f"its segments file does not name {expected_name}{detail}; "
            "set segments_speaker in the table, or speaker for a single recording, to their name in that file",
            code=ReasonCode.SPEAKER_NOT_IN_SEGMENTS,
        )


def read_segments(path: Path, *, recording: str = "", encoding: str | None = None) -> Segments:
    """Read a segments file, whose format is detected from its content.

    Parameters
    ----------
    path : Path
        The segments file.
    recording : str
        The audio file's stem, which an RTTM file must name.
    encoding : str or None
        The text encoding, or None to detect it.

    Returns
    -------
    Segments
        The names and their intervals.
    """
    return open_segments(path, encoding)(recording)


def open_segments(path: Path, encoding: str | None) -> Callable[[str], Segments]:
    """Return `read_segments` as a function of ``recording``, so that a file for a whole corpus is parsed once.

    Parameters
    ----------
    path : Path
        The segments file.
    encoding : str or None
        The text encoding, or None to detect it.

    Returns
    -------
    Callable[[str], Segments]
        A function from an audio file's stem to its segments.
    """
    if not path.is_file():
        raise RecordingError("its segments file was not found", code=ReasonCode.SEGMENTS_NOT_FOUND)
    with _convert_errors(path):
        text = "" if path.suffix.lower() in readers.BINARY_SUFFIXES else readers.read_text(path, encoding)
        _reject_unsupported_format(text)
        if is_textgrid(text):
            segments = Segments(build_speaker_tiers(text), declares_speakers=False)
        elif is_rttm(text):
            return partial(_select_recording, path, RttmIndex(text))
        elif is_audacity(text):
            segments = Segments([parse_audacity(text)], declares_speakers=False)
        else:
            tiers, scrubbed_spans = read_transcript(path, encoding)
            segments = Segments(tiers, declares_speakers=True, scrubbed_spans=scrubbed_spans)
    return lambda _: segments


def _select_recording(path: Path, rttm_index: RttmIndex, recording: str) -> Segments:
    with _convert_errors(path):
        return Segments([group_by_speaker(rttm_index.get_turns(recording))], declares_speakers=True)


def _reject_unsupported_format(text: str) -> None:
    for format_name, signature in _UNSUPPORTED_FORMATS.items():
        if signature.match(text):
            raise InputError(
                f"the {format_name} format is not supported. "
                "Convert it to a table with the columns start_time, stop_time and speaker.",
                code=ErrorCode.UNSUPPORTED_FORMAT,
            )


@contextmanager
def _convert_errors(path: Path) -> Iterator[None]:
    """Raise a failure to read ``path`` as a `RecordingError`, so that it affects only the rows that use the file."""
    try:
        yield
    except (InputError, OSError) as error:
        raise RecordingError(
            f"its segments file cannot be read: {str(error).replace(str(path), path.name)}",
            code=ReasonCode.SEGMENTS_UNREADABLE,
        ) from error
