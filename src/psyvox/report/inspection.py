"""Render one recording as a page with its tracks, an audio player and its measurements."""

import base64
from pathlib import Path

from psyvox.analysis.recording import Analysis
from psyvox.dsp.core.frames import SAMPLE_RATE_HZ
from psyvox.errors import ErrorCode, InputError
from psyvox.extraction.recording_features import measure_recording
from psyvox.extraction.track_export import track_table
from psyvox.features.sets import FEATURE_SETS, f0, formants, glottal, pdd, timing, voice_quality
from psyvox.io.audio.wav import encode_wav
from psyvox.report.figures.tracks import AXIS_LEFT_FRACTION, AXIS_RIGHT_FRACTION, render_track_segments
from psyvox.report.html import render_template
from psyvox.utils.outputs import OutputWriter
from psyvox.utils.typing import StrPath

PAGE_SUFFIXES = (".html", ".htm")
MAX_DISPLAY_DURATION_S = 300

_PLAYBACK_PEAK = 30000  # In 16-bit sample units.
_DISPLAYED_SET_NAMES = tuple(module.FEATURE_SET.name for module in (f0, timing, voice_quality, glottal, formants, pdd))


def write_inspection(analysis: Analysis, path: StrPath, *, overwrite: bool = False) -> None:
    """Write a page that plots and plays the first five minutes of a recording.

    The page embeds that audio and needs no network.

    Parameters
    ----------
    analysis : Analysis
        The return value of `psyvox.analyze`.
    path : str or path-like
        The file to write. Its suffix must be ``.html`` or ``.htm``.
    overwrite : bool
        Replace a file that is not an unedited inspection page.

    Examples
    --------
    >>> import tempfile
    >>> import numpy as np
    >>> import psyvox
    >>> samples = np.random.default_rng(0).standard_normal(16000)
    >>> analysis = psyvox.analyze(samples, sample_rate=16000)
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     psyvox.write_inspection(analysis, f"{directory}/visit.html")
    """
    page_path = Path(path)
    if page_path.suffix.lower() not in PAGE_SUFFIXES:
        raise InputError(
            f"The inspection page is an HTML file, but {path} does not end in .html. Change its suffix.",
            code=ErrorCode.INVALID_OUTPUT_PATH,
            parameter="path",
        )
    writer = OutputWriter(command="inspect", input_paths=analysis.input_paths, overwrite=overwrite)
    writer.check_paths([page_path])
    writer.write_outputs({page_path: render_inspection_page(analysis)})


def render_inspection_page(analysis: Analysis) -> bytes:
    """Render the inspection page of a recording.

    Parameters
    ----------
    analysis : Analysis
        The recording. At most `MAX_DISPLAY_DURATION_S` seconds are plotted and embedded; all of it is measured.

    Returns
    -------
    bytes
        The HTML page in UTF-8.
    """
    duration_s = len(analysis.samples) / SAMPLE_RATE_HZ
    measurement = measure_recording(analysis, _DISPLAYED_SET_NAMES)
    display_duration_s = min(duration_s, MAX_DISPLAY_DURATION_S)
    display_sample_count = round(display_duration_s * SAMPLE_RATE_HZ)
    wav_bytes = encode_wav(analysis.samples[:display_sample_count], peak=_PLAYBACK_PEAK)
    return render_template(
        "inspection.html",
        recording_name=analysis.input_paths[0].name if analysis.input_paths else "Samples",
        start_s=analysis.origin.start_s,
        duration_s=duration_s,
        display_duration_s=display_duration_s,
        audio_url=f"data:audio/wav;base64,{base64.b64encode(wav_bytes).decode()}",
        segments=render_track_segments(analysis, track_table(analysis), display_duration_s),
        axis_left_fraction=AXIS_LEFT_FRACTION,
        axis_right_fraction=AXIS_RIGHT_FRACTION,
        feature_values=measurement.values,
        failure_detail=measurement.failure.detail if measurement.failure else None,
        missing_value_reasons=measurement.missing,
        codec=measurement.codec,
        descriptions_by_set={set_name: FEATURE_SETS[set_name].features for set_name in measurement.set_names},
        pitch_tracker=analysis.settings.pitch,
        band_description=analysis.settings.band.description,
    )
