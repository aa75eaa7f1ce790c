"""Draw a recording's tracks, in segments of up to ten seconds. The panels of a segment share one time axis."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.image import AxesImage
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from psyvox.analysis.recording import Analysis
from psyvox.dsp.core.frames import (
    HOP_S,
    HOP_SAMPLES,
    NYQUIST_HZ,
    SAMPLE_RATE_HZ,
    convert_power_to_db,
    extract_padded_segment,
    find_runs,
)
from psyvox.report.figures.rendering import BLUE, GRAY, ORANGE, render_figure
from psyvox.utils.typing import FloatArray, IntArray

AXIS_LEFT_FRACTION = 0.06
"""The start of the time axis, as a fraction of the image width."""
AXIS_RIGHT_FRACTION = 0.94
"""The end of the time axis, as a fraction of the image width."""

_GRID_OPTIONS = {
    "left": AXIS_LEFT_FRACTION,
    "right": AXIS_RIGHT_FRACTION,
    "top": 0.93,
    "bottom": 0.075,
    "hspace": 0.12,
    "height_ratios": (3, 7, 4, 3),
}
_MAX_SEGMENT_DURATION_S = 10
_MAX_PIXEL_COLUMN_COUNT = 1600
_SPECTROGRAM_WINDOW = np.hanning(96)
_FFT_SIZE = 256
_DYNAMIC_RANGE_DB = 55
_COLOR_LIMIT_PERCENTILE = 99.8
_MIN_COLOR_LIMIT_DB = -30
_MAX_FREQUENCY_KHZ = 5.5
_FORMANT_COUNT = 4
_MAX_PDD_RAD = 1.5
_F0_LIMIT_QUANTILE = 0.995
_F0_HEADROOM_FACTOR = 1.2
_DEFAULT_F0_HZ = 200
_PAUSE_COLOR = "#dbe9f6"
_EXCLUDED_COLOR = "#d4d4d8"
_CREAK_COLOR = "#8e44ad"
_UNDEFINED_COLOR = "#f7f5ee"


@dataclass(frozen=True)
class _PlotContext:
    """The data and axis scales that all segments share, which makes them comparable."""

    analysis: Analysis
    tracks: pd.DataFrame
    pdd_rad: FloatArray
    segment_duration_s: float
    peak_amplitude: float
    max_f0_hz: float


def render_track_segments(analysis: Analysis, tracks: pd.DataFrame, duration_s: float) -> list[dict[str, Any]]:
    """Render the start of a recording as consecutive segments of equal duration.

    Parameters
    ----------
    analysis : Analysis
        The recording.
    tracks : DataFrame
        Its `psyvox.track_table`, with a row per frame.
    duration_s : float
        The duration to render, in seconds.

    Returns
    -------
    list of dict
        Each segment's PNG ``image``, ``start_s`` and ``duration_s``. Times are relative to the first analyzed sample,
        as in the audio player.
    """
    frame_count = int(duration_s / HOP_S) + 1
    tracks = tracks[:frame_count]
    segment_count = max(np.ceil(duration_s / _MAX_SEGMENT_DURATION_S), 1)
    segment_duration_s = duration_s / segment_count
    peak_amplitude = float(np.abs(analysis.samples[: frame_count * HOP_SAMPLES]).max()) or 1
    high_f0_hz = np.nan_to_num(tracks["f0_hz"].quantile(_F0_LIMIT_QUANTILE), nan=_DEFAULT_F0_HZ)
    max_f0_hz = np.ceil(high_f0_hz * _F0_HEADROOM_FACTOR / 100) * 100
    pdd_rad = analysis.compute_leading_pdd(frame_count)
    context = _PlotContext(analysis, tracks, pdd_rad, segment_duration_s, peak_amplitude, max_f0_hz)

    segments = []
    for start_s in (np.arange(segment_count) * segment_duration_s).tolist():
        image = render_figure(
            _draw_segment, (11, 6), context, start_s, is_raster=True, nrows=4, sharex=True, gridspec_kw=_GRID_OPTIONS
        )
        segments.append({"image": image, "start_s": start_s, "duration_s": segment_duration_s})
    return segments


def _draw_segment(panels: NDArray[Any], context: _PlotContext, start_s: float) -> None:
    waveform_axes, spectrogram_axes, pdd_axes, quality_axes = panels
    analysis = context.analysis
    duration_s = context.segment_duration_s
    frame_slice = slice(int(start_s / HOP_S), int((start_s + duration_s) / HOP_S) + 2)
    tracks = context.tracks[frame_slice]
    time_range_s = analysis.origin.start_s + start_s + np.array([0, duration_s])

    start_sample = round(start_s * SAMPLE_RATE_HZ)
    sample_count = round(duration_s * SAMPLE_RATE_HZ)
    padding = len(_SPECTROGRAM_WINDOW) // 2
    padded_samples = extract_padded_segment(
        analysis.samples, start_sample - padding, start_sample + sample_count + padding
    )
    padded_samples = padded_samples / context.peak_amplitude
    column_count = min(_MAX_PIXEL_COLUMN_COUNT, sample_count)
    column_starts = np.linspace(0, sample_count, column_count, endpoint=False).astype(int)

    samples = padded_samples[padding : padding + sample_count]
    _draw_waveform(waveform_axes, samples, column_starts, time_range_s, tracks, analysis)
    frames = sliding_window_view(padded_samples, len(_SPECTROGRAM_WINDOW))[column_starts]
    _draw_spectrogram(spectrogram_axes, frames, time_range_s, tracks)
    _draw_pitch(spectrogram_axes.twinx(), tracks, context.max_f0_hz)
    _draw_pdd(pdd_axes, context.pdd_rad[frame_slice], tracks)
    _draw_voice_quality(quality_axes, time_range_s, tracks)
    quality_axes.figure.legend(loc="upper center", ncols=8, markerscale=2, columnspacing=1.4, handletextpad=0.4)


def _draw_waveform(
    axes: Axes,
    samples: FloatArray,
    column_starts: IntArray,
    time_range_s: FloatArray,
    tracks: pd.DataFrame,
    analysis: Analysis,
) -> None:
    """Draw the envelope of ``samples`` per pixel column, the excluded intervals, pauses and syllable nuclei."""
    column_minima = np.minimum.reduceat(samples, column_starts)
    column_maxima = np.maximum.reduceat(samples, column_starts)
    column_times_s = time_range_s[0] + column_starts / SAMPLE_RATE_HZ
    axes.fill_between(column_times_s, column_minima, column_maxima, color="#333", linewidth=0.3, zorder=2)

    boundaries_s = np.r_[0, analysis.turns_s.ravel(), len(analysis.samples) / SAMPLE_RATE_HZ]
    gaps_s = analysis.origin.start_s + boundaries_s.reshape(-1, 2)
    gaps_s = gaps_s[gaps_s[:, 0] < gaps_s[:, 1]]
    if len(gaps_s):
        bars_s = np.c_[gaps_s[:, 0], np.diff(gaps_s)]
        axes.broken_barh(bars_s.tolist(), (-2, 4), color=_EXCLUDED_COLOR, label="Left out")

    _shade_flagged_frames(axes, tracks, "pause", color=_PAUSE_COLOR, label="Pause")
    nuclei_s = tracks["time_s"][tracks["nucleus"] == 1]
    axes.plot(nuclei_s, np.full(len(nuclei_s), 1.12), "v", color=GRAY, markersize=3, label="Syllable")
    axes.set(ylim=(-1.05, 1.25), yticks=[], ylabel="Waveform")


def _draw_spectrogram(axes: Axes, frames: FloatArray, time_range_s: FloatArray, tracks: pd.DataFrame) -> None:
    """Draw a wide-band spectrogram and the formants. Pre-emphasis of 6 dB per octave shows the higher formants."""
    windowed_frames = np.diff(frames, prepend=frames[:, :1]) * _SPECTROGRAM_WINDOW
    level_db = convert_power_to_db(np.abs(np.fft.rfft(windowed_frames, _FFT_SIZE)) ** 2)
    max_level_db = max(float(np.percentile(level_db, _COLOR_LIMIT_PERCENTILE)), _MIN_COLOR_LIMIT_DB)
    _draw_heatmap(axes, level_db, time_range_s, cmap="Greys", vmin=max_level_db - _DYNAMIC_RANGE_DB, vmax=max_level_db)
    for formant_number in range(1, _FORMANT_COUNT + 1):
        legend_label = "Formants" if formant_number == 1 else None
        formant_khz = tracks[f"f{formant_number}_hz"] / 1000
        axes.plot(tracks["time_s"], formant_khz, ".", color=ORANGE, markersize=2.5, label=legend_label)
    axes.set(ylim=(0, _MAX_FREQUENCY_KHZ), ylabel="Spectrogram, kHz")


def _draw_pitch(axes: Axes, tracks: pd.DataFrame, max_f0_hz: float) -> None:
    axes.plot(tracks["time_s"], tracks["f0_hz"], color="white", linewidth=4)
    axes.plot(tracks["time_s"], tracks["f0_hz"], color=BLUE, linewidth=2, label="Pitch")
    axes.set_ylabel("Pitch, Hz", color=BLUE)
    axes.tick_params(colors=BLUE)
    axes.set_ylim(0, max_f0_hz)


def _draw_pdd(axes: Axes, pdd_rad: FloatArray, tracks: pd.DataFrame) -> None:
    time_range_s = tracks["time_s"].to_numpy()[[0, -1]] + [-HOP_S / 2, HOP_S / 2]
    image = _draw_heatmap(axes, pdd_rad, time_range_s, cmap="viridis", vmin=0, vmax=_MAX_PDD_RAD)
    axes.set(ylabel="PDD, kHz", facecolor=_UNDEFINED_COLOR)
    axes.figure.colorbar(image, axes.inset_axes((1.006, 0, 0.01, 1)), ticks=[0, 1], label="rad")


def _draw_voice_quality(axes: Axes, time_range_s: FloatArray, tracks: pd.DataFrame) -> None:
    axes.plot(tracks["time_s"], tracks["hnr_db"], color="#2a7f62", linewidth=1, label="HNR")
    axes.plot(tracks["time_s"], tracks["cpps_db"], color="#111", linewidth=1, label="CPPS")
    _shade_flagged_frames(axes, tracks, "creak", color=_CREAK_COLOR, alpha=0.3, label="Creak")
    axes.set(xlim=time_range_s, ylim=(-5, 40), yticks=[0, 15, 30], ylabel="Quality, dB", xlabel="Time, s")
    axes.ticklabel_format(axis="x", useOffset=False)


def _draw_heatmap(axes: Axes, values: FloatArray, time_range_s: FloatArray, **style: Any) -> AxesImage:
    """Draw ``values``, of shape (frames, bins), from 0 Hz to the Nyquist frequency."""
    extent = (time_range_s[0], time_range_s[1], 0, NYQUIST_HZ / 1000)
    return axes.imshow(values.T, origin="lower", aspect="auto", extent=extent, interpolation="nearest", **style)


def _shade_flagged_frames(axes: Axes, tracks: pd.DataFrame, column: str, **style: Any) -> None:
    """Shade the runs of frames in which ``tracks[column]`` is 1."""
    starts, stops = find_runs(tracks[column].to_numpy() == 1).T
    bars_s = np.c_[tracks["time_s"].to_numpy()[starts] - HOP_S / 2, (stops - starts) * HOP_S]
    axes.broken_barh(bars_s.tolist(), (0, 1), transform=axes.get_xaxis_transform(), linewidth=0, **style)
