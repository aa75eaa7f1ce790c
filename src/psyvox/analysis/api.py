"""Construction of an `Analysis` from a file or an array of samples."""

import os
from collections.abc import Iterable
from pathlib import Path

from numpy.typing import ArrayLike

from psyvox.analysis.recording import Analysis
from psyvox.analysis.settings import DEFAULT_PITCH_TRACKER, AnalysisSettings
from psyvox.dsp.core.frames import NYQUIST_HZ
from psyvox.errors import ErrorCode, InputError, RecordingError
from psyvox.io.audio.loading import prepare_audio_array, read_audio
from psyvox.io.intervals import Spans, merge_intervals
from psyvox.io.selection import Selection
from psyvox.utils.typing import StrPath
lazy from psyvox.io.annotations.segments import read_segments  # it needs pandas, and nothing else here does


def analyze(
    source: StrPath | ArrayLike,
    *,
    sample_rate: float | None = None,
    pitch: str = DEFAULT_PITCH_TRACKER,
    air: bool = False,
    bandwidth_hz: float = NYQUIST_HZ,
    telephone: bool = False,
    start_s: float = 0,
    end_s: float | None = None,
    channel: int | None = None,
    audio_track: int | None = None,
    segments: StrPath | Iterable[tuple[float, float]] | None = None,
    speaker: str | None = None,
) -> Analysis:
    """Open one recording for analysis. Each track is computed on first access.

    Parameters
    ----------
    source : path or array-like
        An audio or video file, or samples of shape ``(n_samples,)`` or ``(n_samples, n_channels)``.
    sample_rate : float, optional
        In Hz. Required for an array, and not allowed for a file.
    pitch : {"viterbi", "srh"}
        The pitch tracker.
    air : bool
        Whether to refine f0 by adaptive iterative refinement before PDD is computed.
    bandwidth_hz : float
        The upper edge of the analysed band, from 3000 to 8000.
    telephone : bool
        Whether to analyse only 400 to 3000 Hz, regardless of ``bandwidth_hz``.
    start_s, end_s : float, optional
        The interval to analyse. The tracks' times are relative to ``start_s``.
    channel : int, optional
        The 1-based channel to analyse. By default the channels are mixed.
    audio_track : int, optional
        The 1-based audio track to analyse. Required if the file has several.
    segments : path or iterable of (float, float), optional
        A speaker annotation file, or the start and end in seconds of each turn to analyse. The tracks are NaN outside
        the turns.
    speaker : str, optional
        The speaker whose turns are selected from the ``segments`` file. By default the participant.

    Returns
    -------
    Analysis

    Raises
    ------
    InputError
        If a parameter is invalid, or conflicts with another.
    RecordingError
        If no audio can be read. Silence is not an error: its tracks are NaN.

    Examples
    --------
    >>> import psyvox as pv
    >>> from psyvox.dsp.synthesis import Voice, vowel
    >>> analysis = pv.analyze(vowel(Voice(f0_hz=120), 1.0), sample_rate=16000)
    >>> round(float(analysis.pitch.values[50]))
    120
    """
    settings = AnalysisSettings(pitch=pitch, air=air, bandwidth_hz=bandwidth_hz, telephone=telephone)
    if speaker and not isinstance(segments, str | os.PathLike):
        raise InputError(
            "`speaker` selects turns from a segments file. Set `segments` to a file, or omit `speaker`.",
            code=ErrorCode.CONFLICTING_PARAMETERS,
            parameter="speaker",
        )
    input_paths = tuple(Path(path) for path in (source, segments) if isinstance(path, str | os.PathLike))
    pre_turn_gaps: Spans = ()
    if isinstance(segments, str | os.PathLike):
        recording_name = Path(source).stem if isinstance(source, str | os.PathLike) else ""
        annotation = read_segments(Path(segments), recording=recording_name)
        segments, pre_turn_gaps = annotation.select_turns(speaker or "", is_exact_name=bool(speaker))
    turns = None if segments is None else merge_intervals(segments)
    selection = Selection(
        start_s=start_s, end_s=end_s, channel=channel, audio_track=audio_track, turns=turns, pre_turn_gaps=pre_turn_gaps
    )
    if not isinstance(source, str | os.PathLike):
        if sample_rate is None:
            raise InputError(
                "An array of samples requires `sample_rate`, as in analyze(samples, sample_rate=16000).",
                code=ErrorCode.INVALID_PARAMETER,
                parameter="sample_rate",
            )
        return Analysis(prepare_audio_array(source, sample_rate, selection), settings, input_paths)
    if sample_rate is not None:
        raise InputError(
            f"`sample_rate` is {sample_rate}, but a file's sample rate is read from the file. Omit `sample_rate`.",
            code=ErrorCode.INVALID_PARAMETER,
            parameter="sample_rate",
        )
    try:
        return Analysis(read_audio(Path(source), selection), settings, input_paths)
    except RecordingError as error:
        raise error.add_context(prefix=f"{source}: ") from error
