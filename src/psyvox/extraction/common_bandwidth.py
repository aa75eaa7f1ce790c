"""Extract features at the bandwidth that all recordings have in common. See docs/methods/bandwidth.md."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace

import pandas as pd

from psyvox.analysis.settings import AnalysisSettings
from psyvox.corpus.reader import Corpus
from psyvox.extraction.corpus_features import (
    CorpusMeasurements,
    MeasurementCollector,
    measure_corpus,
    stream_measurements,
)
from psyvox.extraction.options import ExecutionOptions
from psyvox.extraction.quality_warnings import has_telephone_recordings
from psyvox.features.sets import ENCODER_SETS

# The fraction of the progress range at which the probe stage ends, by what it measures.
_FULL_PROBE_FRACTION = 0.8
_PROBE_WITHOUT_ENCODER_FRACTION = 0.2
_BANDWIDTH_PROBE_FRACTION = 0.3


def extract_at_common_bandwidth(
    corpus_subsets: Sequence[tuple[Corpus, pd.Index]],
    set_names: tuple[str, ...],
    settings: AnalysisSettings,
    execution_options: ExecutionOptions,
    *,
    frame_sets: tuple[str, ...] = (),
) -> list[CorpusMeasurements]:
    """Measure each corpus in the band that the included rows of all corpora have in common.

    Otherwise a telephone channel would affect the features, or which of them are missing, and confound the outcome.

    The first stage probes each recording's bandwidth, and the second extracts the features at the common one. The
    probe also measures the sets until it finds a narrowband recording, so the second stage is usually not needed.

    Parameters
    ----------
    corpus_subsets : sequence of (Corpus, Index)
        Each corpus, and the row numbers that determine the band. Its other rows are measured too.
    set_names, settings, execution_options
        As in `measure_corpus`. The band of ``settings`` is the widest that is used.
    frame_sets : tuple of str
        The sets whose frames are returned.

    Returns
    -------
    list of Measured
        One for each corpus. Their ``settings`` have the common band.
    """
    probe_sets = tuple(name for name in set_names if name not in ENCODER_SETS)  # An encoder is too slow to run twice.
    probe_settings = replace(settings, encoder=None)
    probe_fraction = _FULL_PROBE_FRACTION if probe_sets == set_names else _PROBE_WITHOUT_ENCODER_FRACTION
    probe_options = execution_options.select_progress_range(0, probe_fraction)
    probe_results = _measure_until_narrowband(corpus_subsets, probe_sets, probe_settings, probe_options, frame_sets)
    if probe_results is None:
        probe_sets = ()
        probe_options = execution_options.select_progress_range(0, _BANDWIDTH_PROBE_FRACTION)
        probe_results = _measure_corpora(corpus_subsets, probe_sets, probe_settings, probe_options, frame_sets=())

    probe_table = pd.concat(
        [measurements.table.loc[rows] for measurements, (_, rows) in zip(probe_results, corpus_subsets, strict=True)]
    )
    min_bandwidth_hz = min(settings.band.high_hz, probe_table["audio.bandwidth_hz"].min())
    is_telephone = settings.band.is_telephone or has_telephone_recordings(probe_table)
    common_settings = replace(settings, bandwidth_hz=min_bandwidth_hz, telephone=is_telephone)
    if set_names == probe_sets and common_settings == probe_settings:
        return probe_results
    final_options = execution_options.select_progress_range(_BANDWIDTH_PROBE_FRACTION, 1)
    return _measure_corpora(corpus_subsets, set_names, common_settings, final_options, frame_sets)


def _measure_corpora(
    corpus_subsets: Sequence[tuple[Corpus, pd.Index]],
    set_names: tuple[str, ...],
    settings: AnalysisSettings,
    execution_options: ExecutionOptions,
    frame_sets: tuple[str, ...],
) -> list[CorpusMeasurements]:
    trackers = execution_options.tracker.split_range(len(corpus_subsets))
    return [
        measure_corpus(corpus, set_names, settings, replace(execution_options, progress=tracker), frame_sets=frame_sets)
        for (corpus, _), tracker in zip(corpus_subsets, trackers, strict=True)
    ]


def _measure_until_narrowband(
    corpus_subsets: Sequence[tuple[Corpus, pd.Index]],
    set_names: tuple[str, ...],
    settings: AnalysisSettings,
    execution_options: ExecutionOptions,
    frame_sets: tuple[str, ...],
) -> list[CorpusMeasurements] | None:
    """Return each corpus's measurements, or None as soon as an included row is narrower than ``settings.band``."""
    results = []
    trackers = execution_options.tracker.split_range(len(corpus_subsets))
    for (corpus, included_rows), tracker in zip(corpus_subsets, trackers, strict=True):
        collector = MeasurementCollector(corpus, set_names, settings)
        corpus_options = replace(execution_options, progress=tracker)
        measurements = stream_measurements(
            corpus, set_names, settings, corpus_options, frame_sets=frame_sets, skip_if_narrow_rows=included_rows
        )
        with closing(measurements):
            for index, measurement in measurements:
                if measurement.is_narrower_than(settings.band) and corpus.table.index[index] in included_rows:
                    return None
                collector.add_measurement(index, measurement)
        results.append(collector.build_tables())
    return results
