"""Extract the voiced frames of each recording in a corpus, as the input of `VTLN` and `GMMClassifier`."""

from dataclasses import dataclass

import pandas as pd

from psyvox.analysis.settings import DEFAULT_PITCH_TRACKER, AnalysisSettings
from psyvox.analysis.voiced_frames import FRAME_ARRAY_NAMES, VoicedFrames
from psyvox.corpus.reader import CorpusSource, read_corpus
from psyvox.corpus.speakers import read_sexes, read_speakers
from psyvox.dsp.core.frames import NYQUIST_HZ
from psyvox.extraction.corpus_features import CorpusMeasurements, measure_corpus
from psyvox.extraction.feature_table import join_feature_columns
from psyvox.extraction.options import ExecutionOptions, define_job
from psyvox.features.sets import FEATURE_SETS
from psyvox.io.tables.column_names import get_column_role

FRAME_SETS = tuple(name for name, feature_set in FEATURE_SETS.items() if feature_set.has_voiced_frames)
"""The feature sets whose frames make up a `VoicedFrames`."""


@dataclass(frozen=True, kw_only=True)
class FrameExtractionOptions(ExecutionOptions):
    """The keyword parameters of `psyvox.extract_frames`, which documents each."""

    pitch: str = DEFAULT_PITCH_TRACKER
    bandwidth_hz: float = NYQUIST_HZ
    telephone: bool = False
    encoding: str | None = None


@define_job(FrameExtractionOptions)
def extract_frames(corpus: CorpusSource, options: FrameExtractionOptions) -> pd.DataFrame:
    """Extract the voiced frames of every recording, with the front end of docs/methods/vtln.md.

    Parameters
    ----------
    corpus : path, iterable of paths or DataFrame
        A table, a directory or audio files. See `read_corpus`.
    pitch : {"viterbi", "srh"}, default "viterbi"
        The pitch tracker.
    bandwidth_hz : float, default 8000
        The upper edge of the analysis band.
    telephone : bool, default False
        Analyse only the telephone band, 400 to 3000 Hz, regardless of ``bandwidth_hz``.
    encoding : str, optional
        The text encoding of the table, if it cannot be detected.
    jobs : int, optional
        The number of worker processes; one per core by default. It does not change the result.
    cache : bool, default True
        Reuse cached measurements of the same audio, and cache the new ones.
    scheduler : str or distributed.Client, optional
        The address or client of a dask.distributed cluster to use instead of local workers.
    timeout_s : float, optional
        The time limit for one recording. The default is 60 s plus 50 s per megabyte, up to an hour.
    progress : callable, optional
        Called as ``progress(stage, completed_count, total_count)``.
    on_progress : callable, optional
        Called with a `ProgressEvent`, which also has the completed fraction of the whole job.

    Returns
    -------
    DataFrame
        One row per recording, with the input columns as text, ``status``, ``status_code`` and ``frames``. ``frames``
        is a `VoicedFrames`, with the speaker and sex if the table has them, or None if the status is not ``ok``.

    Examples
    --------
    >>> import tempfile
    >>> import psyvox
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     table = psyvox.extract_frames(psyvox.write_demo_corpus(directory, speakers=3))
    >>> table["frames"][0].speaker == table["speaker"][0]
    True
    """
    settings = AnalysisSettings(pitch=options.pitch, bandwidth_hz=options.bandwidth_hz, telephone=options.telephone)
    loaded_corpus = read_corpus(corpus, encoding=options.encoding)
    rows = loaded_corpus.table.index
    has_speaker_column = "speaker" in map(get_column_role, loaded_corpus.table)
    speaker_ids = read_speakers(loaded_corpus) if has_speaker_column else pd.Series("", rows)
    sexes = read_sexes(loaded_corpus, speaker_ids)
    measurements = measure_corpus(loaded_corpus, FRAME_SETS, settings, options, frame_sets=FRAME_SETS)
    frames = [build_voiced_frames(measurements, row, speaker=speaker_ids[row], sex=sexes[row]) for row in rows]
    new_columns = measurements.table[["status", "status_code"]].assign(frames=frames)
    return join_feature_columns(loaded_corpus.table, new_columns).reset_index(drop=True)


def build_voiced_frames(
    measurements: CorpusMeasurements, row: int, *, speaker: str = "", sex: str = ""
) -> VoicedFrames | None:
    """Build the voiced frames of one row.

    Parameters
    ----------
    measurements : Measured
        Measurements that include the frames of `FRAME_SETS`.
    row : int
        The row number.
    speaker, sex : str
        The labels of the result, or ``""`` if unknown.

    Returns
    -------
    VoicedFrames or None
        None if the row has no such frames.
    """
    row_frames = measurements.frames.get(row, {})
    (set_name,) = FRAME_SETS
    frame_keys = {name: f"{set_name}.{name}" for name in FRAME_ARRAY_NAMES}
    if not all(key in row_frames for key in frame_keys.values()):
        return None
    arrays = {name: row_frames[key] for name, key in frame_keys.items()}
    return VoicedFrames(
        **arrays,
        max_frequency_hz=measurements.settings.band.cepstral_max_frequency_hz,
        speaker=speaker or None,
        sex=sex or None,
    )
