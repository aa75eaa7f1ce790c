"""Measure every recording of a corpus, and collect the measurements into tables."""

from collections.abc import Container, Generator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import repeat

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from psyvox.analysis.settings import AnalysisSettings
from psyvox.corpus.missing_files import add_missing_file_hints
from psyvox.corpus.reader import Corpus
from psyvox.dsp.quality.noise_spectrum import NOISE_BANDS_HZ
from psyvox.extraction.execution import measure_requests
from psyvox.extraction.feature_table import make_status_columns
from psyvox.extraction.options import ExecutionOptions
from psyvox.extraction.recording_features import Measurement, MeasurementRequest
from psyvox.features.audio_quality import AUDIO_COLUMNS, CODEC_COLUMN
from psyvox.features.base import FrameArrays, Requirement
from psyvox.features.provenance import PROVENANCE_COLUMN, format_provenance, make_provenance
from psyvox.features.sets import list_set_columns, select_requiring_sets
from psyvox.features.speech_encoder import load_encoder
from psyvox.io.selection import Selection
from psyvox.reasons import Reason, ReasonCode
from psyvox.utils.typing import FloatArray

# The fraction of the progress range for the acoustic sets, when an encoder runs after them.
_ACOUSTIC_SETS_FRACTION = 0.2


@dataclass(frozen=True)
class CorpusMeasurements:
    """The measurements of a corpus, indexed by the row numbers of its table.

    Attributes
    ----------
    table : DataFrame
        The status columns, the ``audio.*`` columns and the features.
    failures : Series
        Each row's `Reason` for having no feature, or None.
    missing_columns : dict
        Each row's missing columns, by reason.
    audio_metrics : DataFrame
        The ``audio.*`` columns. Unlike ``table``, it has values for recordings in which no voice was detected.
    audio_digests : Series of str
        Equal for identical audio; ``""`` if no voice was detected.
    fingerprints : Series of list of float
        The audio fingerprints, which are nearly equal for a converted copy.
    pause_spectra : DataFrame, shape (n_rows, n_bands)
        The level of each band in the pauses, or NaN if it could not be measured.
    frames : dict
        Each row's requested frame arrays, such as ``f0.hz``. A row has no arrays of a set that it is missing.
    settings : Settings
        The analysis settings that were used.
    """

    table: pd.DataFrame
    failures: pd.Series
    missing_columns: dict[int, dict[Reason, list[str]]]
    audio_metrics: pd.DataFrame
    audio_digests: pd.Series
    fingerprints: pd.Series
    pause_spectra: pd.DataFrame
    frames: dict[int, FrameArrays]
    settings: AnalysisSettings


class MeasurementCollector:
    """Collect a corpus's measurements in any order, and hold their values in one array.

    Parameters
    ----------
    corpus, set_names, settings
        As in `measure_corpus`.
    """

    def __init__(self, corpus: Corpus, set_names: tuple[str, ...], settings: AnalysisSettings) -> None:
        self._corpus = corpus
        self._set_names = set_names
        self._settings = settings
        self._columns = [*AUDIO_COLUMNS, *list_set_columns(*set_names, settings=settings)]
        self._values = np.empty((len(corpus.table), len(self._columns)))
        self._pause_spectra = np.empty((len(corpus.table), len(NOISE_BANDS_HZ)))
        self._summaries: dict[int, Measurement] = {}

    def add_measurement(self, index: int, measurement: Measurement) -> None:
        """Store the measurement of the row at position ``index``."""
        self._values[index] = list(map(measurement.values.get, self._columns, repeat(np.nan)))
        self._pause_spectra[index] = measurement.pause_spectrum or np.nan
        self._summaries[index] = replace(measurement, failure=measurement.status, values={}, pause_spectrum=[])

    def build_tables(self) -> CorpusMeasurements:
        """Return the tables. Call this once, after every row has a measurement."""
        rows = self._corpus.table.index
        summaries = [self._summaries[index] for index in range(len(rows))]
        failures = pd.Series([summary.failure for summary in summaries], rows, object)
        failures = add_missing_file_hints(self._corpus, failures)
        audio_digests = pd.Series([summary.audio_digest for summary in summaries], rows, "str")
        codecs = np.array([summary.codec or None for summary in summaries], object)

        audio_values = self._values[:, : len(AUDIO_COLUMNS)]
        audio_metrics = _build_table(audio_values.copy(), codecs, rows, AUDIO_COLUMNS)
        is_unvoiced = (audio_digests == "").to_numpy()
        audio_values[is_unvoiced] = np.nan
        voiced_codecs = codecs.copy()
        voiced_codecs[is_unvoiced] = None
        table = _build_table(self._values, voiced_codecs, rows, self._columns)

        status_columns = make_status_columns(failures)
        status_columns["missing"] = pd.array([summary.missing for summary in summaries], "str")
        provenance_cell = format_provenance(make_provenance(self._set_names, self._settings))
        status_columns[PROVENANCE_COLUMN] = pd.array([provenance_cell] * len(rows), "str")
        for column_index, (column, cells) in enumerate(status_columns.items()):
            table.insert(column_index, column, cells)
        return CorpusMeasurements(
            table=table,
            failures=failures,
            missing_columns={row: summary.missing_columns for row, summary in zip(rows, summaries, strict=True)},
            audio_metrics=audio_metrics,
            audio_digests=audio_digests,
            fingerprints=pd.Series([summary.fingerprint for summary in summaries], rows, object),
            pause_spectra=pd.DataFrame(self._pause_spectra, rows),
            frames={row: summary.frames for row, summary in zip(rows, summaries, strict=True)},
            settings=self._settings,
        )


def measure_corpus(
    corpus: Corpus,
    set_names: tuple[str, ...],
    settings: AnalysisSettings,
    execution_options: ExecutionOptions,
    *,
    frame_sets: tuple[str, ...] = (),
) -> CorpusMeasurements:
    """Measure feature sets for every row of a corpus.

    Parameters
    ----------
    corpus : Corpus
    set_names : tuple of str
        The feature sets to measure. The ``audio.*`` columns are always measured.
    settings : Settings
    execution_options : ExecutionOptions
    frame_sets : tuple of str
        The subset of ``set_names`` whose frames are returned.

    Returns
    -------
    Measured
    """
    collector = MeasurementCollector(corpus, set_names, settings)
    measurements = stream_measurements(corpus, set_names, settings, execution_options, frame_sets=frame_sets)
    with closing(measurements):
        for index, measurement in measurements:
            collector.add_measurement(index, measurement)
    return collector.build_tables()


def stream_measurements(
    corpus: Corpus,
    set_names: tuple[str, ...],
    settings: AnalysisSettings,
    execution_options: ExecutionOptions,
    *,
    frame_sets: tuple[str, ...],
    skip_if_narrow_rows: Container[int] = (),
) -> Generator[tuple[int, Measurement]]:
    """Yield each row's measurement, in any order. Closing the generator cancels the remaining work.

    Parameters
    ----------
    corpus, set_names, settings, execution_options, frame_sets
        As in `measure_corpus`.
    skip_if_narrow_rows : container of int
        The row numbers that are requested with `MeasurementRequest.skip_if_narrow`.

    Yields
    ------
    index : int
        The position of the row in the corpus's table.
    measurement : Measurement
    """
    requests = {}
    sources = zip(corpus.table.index, corpus.resolve_audio_paths(), corpus.parse_selections(), strict=True)
    for index, (row, path, selection) in enumerate(sources):
        if path is None:
            yield index, Measurement(Reason.from_code(ReasonCode.NO_PATH))
        elif isinstance(selection, Selection):
            skip_if_narrow = row in skip_if_narrow_rows
            requests[index] = MeasurementRequest(path, selection, set_names, settings, skip_if_narrow=skip_if_narrow)
        else:
            yield index, Measurement(failure=selection)
    if settings.encoder is None:
        yield from measure_requests(requests, execution_options, frame_sets=frame_sets)
    else:
        encoder_revision = load_encoder(settings.encoder).revision
        yield from _measure_with_encoder(requests, set_names, encoder_revision, execution_options, frame_sets)


def _build_table(values: FloatArray, codecs: ArrayLike, rows: pd.Index, columns: Sequence[str]) -> pd.DataFrame:
    table = pd.DataFrame(values, rows, columns)
    table[CODEC_COLUMN] = pd.array(codecs, "str")
    return table


def _measure_with_encoder(
    requests: dict[int, MeasurementRequest],
    set_names: tuple[str, ...],
    encoder_revision: str,
    execution_options: ExecutionOptions,
    frame_sets: tuple[str, ...],
) -> Generator[tuple[int, Measurement]]:
    """Measure and cache the encoder sets separately, so that a change of encoder does not invalidate the other sets."""
    encoder_sets = select_requiring_sets(set_names, Requirement.ENCODER)
    acoustic_sets = tuple(name for name in set_names if name not in encoder_sets)
    acoustic_requests = {
        index: replace(request, set_names=acoustic_sets, settings=replace(request.settings, encoder=None))
        for index, request in requests.items()
    }
    acoustic_options = execution_options.select_progress_range(0, _ACOUSTIC_SETS_FRACTION)
    acoustic_measurements = dict(measure_requests(acoustic_requests, acoustic_options, frame_sets=frame_sets))

    encoder_requests = {
        index: replace(requests[index], set_names=encoder_sets, encoder_revision=encoder_revision)
        for index, measurement in acoustic_measurements.items()
        if not measurement.failure
    }
    encoder_options = execution_options.select_progress_range(_ACOUSTIC_SETS_FRACTION, 1)
    for index, encoder_measurement in measure_requests(encoder_requests, encoder_options, frame_sets=()):
        if encoder_measurement.failure:
            for set_name in encoder_sets:
                encoder_measurement.add_values(set_name, encoder_measurement.failure)
        yield index, acoustic_measurements.pop(index) | encoder_measurement
    yield from acoustic_measurements.items()
