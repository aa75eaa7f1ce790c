"""Export the frame-level tracks of one recording as a table or a file."""

import io
from pathlib import Path

import numpy as np
import pandas as pd

from psyvox.analysis.recording import Analysis
from psyvox.dsp.core.frames import HOP_S
from psyvox.dsp.glottal.parameters import GLOTTAL_PARAMETER_NAMES
from psyvox.errors import ErrorCode, InputError, RecordingError
from psyvox.features.sets.pdd import get_pdd_band_means
from psyvox.io.tables.csv_writer import FORMAT_COLUMN, FORMAT_VERSION, serialize_csv
from psyvox.utils.outputs import OutputWriter
from psyvox.utils.typing import FloatArray, IntArray, StrPath

TRACK_FILE_SUFFIXES = (".csv", ".parquet")

_TRACK_COLUMNS = (
    "f0_hz", "voicing", "f1_hz", "f2_hz", "f3_hz", "f4_hz", "b1_hz", "b2_hz", "b3_hz", "b4_hz", "hnr_db", "cpps_db",
    "creak", "pause", "nucleus", "level_db", "pdd_all_rad", "pdd_low_rad", "pdd_mid_rad", "pdd_high_rad",
    *GLOTTAL_PARAMETER_NAMES,
)  # fmt: skip
_TIME_DECIMALS = 6


def track_table(analysis: Analysis) -> pd.DataFrame:
    """Return the tracks of a recording as a table with one row every 10 ms. docs/inspect.md defines the columns.

    Parameters
    ----------
    analysis : Analysis
        The result of `psyvox.analyze`.

    Returns
    -------
    DataFrame
        ``time_s``, from the start of the file, and one float32 column per track, with NaN where it is undefined.
        If no voice is detected, every track is NaN, and `Analysis.require_voice` raises the reason.

    Examples
    --------
    >>> import numpy as np
    >>> import psyvox
    >>> sawtooth = np.arange(16000) % 100
    >>> table = psyvox.track_table(psyvox.analyze(sawtooth, sample_rate=16000))
    >>> round(table["f0_hz"].median())
    160
    """
    times_s = analysis.pitch.times_s
    try:
        analysis.require_voice()
        columns = _compute_track_columns(analysis, times_s)
    except RecordingError:
        columns = {}
    table = pd.DataFrame(columns, index=range(len(times_s)), columns=list(_TRACK_COLUMNS), dtype=np.float32)
    table.insert(0, "time_s", (analysis.origin.start_s + times_s).round(_TIME_DECIMALS))
    return table


def write_tracks(analysis: Analysis, path: StrPath, *, overwrite: bool = False) -> None:
    """Write `track_table` to a CSV or Parquet file.

    Parameters
    ----------
    analysis : Analysis
        The result of `psyvox.analyze`.
    path : str or path
        The output file. Its suffix, ``.csv`` or ``.parquet``, selects the format.
    overwrite : bool, default False
        Replace an existing file even if it is not an unmodified table of tracks.

    Examples
    --------
    >>> import tempfile
    >>> import numpy as np
    >>> import psyvox
    >>> analysis = psyvox.analyze(np.arange(16000) % 100, sample_rate=16000)
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     psyvox.write_tracks(analysis, f"{directory}/tracks.csv")
    """
    output_path = Path(path)
    writer = OutputWriter(command="inspect", input_paths=analysis.input_paths, overwrite=overwrite)
    writer.check_paths([output_path])
    writer.write_outputs({output_path: serialize_tracks(analysis, output_path)})


def serialize_tracks(analysis: Analysis, path: Path) -> bytes:
    """Serialise `track_table` as CSV or Parquet.

    Parameters
    ----------
    analysis : Analysis
    path : Path
        The output file, whose suffix selects the format. It is not written.

    Returns
    -------
    bytes
    """
    suffix = path.suffix.lower()
    if suffix not in TRACK_FILE_SUFFIXES:
        raise InputError(
            f"Cannot write tracks to {path}: the suffix must be .csv or .parquet.",
            code=ErrorCode.INVALID_OUTPUT_PATH,
            parameter="path",
        )
    table = track_table(analysis)
    if suffix == ".csv":
        return serialize_csv(table)
    buffer = io.BytesIO()
    table.assign(**{FORMAT_COLUMN: FORMAT_VERSION}).to_parquet(buffer, index=False)
    return buffer.getvalue()


def _compute_track_columns(analysis: Analysis, times_s: FloatArray) -> dict[str, FloatArray]:
    """Return each track of a voiced recording, with one value for each of ``times_s``."""

    def scatter_values(
        frame_indices: IntArray, values: FloatArray | float, fill_values: FloatArray | float = np.nan
    ) -> FloatArray:
        column = np.zeros(len(times_s), np.float32) + fill_values
        column[frame_indices] = values
        return column

    def find_frames_within(intervals_s: FloatArray) -> IntArray:
        boundary_counts = np.searchsorted(intervals_s.ravel(), times_s, side="right")
        return np.flatnonzero(boundary_counts % 2)

    balance = analysis.balance
    # 0 within the speaker's turns, and NaN outside them.
    turn_baseline = scatter_values(find_frames_within(analysis.turns_s), 0)
    nucleus_indices = np.rint(analysis.nuclei_s / HOP_S).astype(int)
    columns = {
        "f0_hz": analysis.pitch.values,
        "voicing": analysis.voicing.values + turn_baseline,
        "hnr_db": analysis.hnr.values,
        "cpps_db": analysis.cpps.values,
        "creak": analysis.creak.values,
        "pause": scatter_values(find_frames_within(analysis.timing.pauses_s), 1, turn_baseline),
        "nucleus": scatter_values(nucleus_indices, 1, turn_baseline),
        "level_db": scatter_values(balance.frame_indices, balance.level_db - np.median(balance.level_db)),
    }
    for formant_number, frequencies_hz in enumerate(analysis.formants.values.T, 1):
        columns[f"f{formant_number}_hz"] = frequencies_hz
    for formant_number, bandwidths_hz in enumerate(analysis.formant_bandwidths.values.T, 1):
        columns[f"b{formant_number}_hz"] = bandwidths_hz
    for band_name, pdd_rad in get_pdd_band_means(analysis).items():
        columns[f"pdd_{band_name}_rad"] = scatter_values(analysis.compressed_pdd.frame_indices, pdd_rad)
    columns.update(zip(GLOTTAL_PARAMETER_NAMES, analysis.glottal.values.T, strict=True))
    return columns
