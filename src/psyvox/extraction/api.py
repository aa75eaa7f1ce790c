"""Extract a feature table from a corpus."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, replace

import pandas as pd

from psyvox.analysis.settings import DEFAULT_PITCH_TRACKER, AnalysisSettings
from psyvox.corpus.reader import Corpus, CorpusSource, read_corpus
from psyvox.dsp.core.frames import NYQUIST_HZ
from psyvox.extraction.corpus_features import CorpusMeasurements, measure_corpus
from psyvox.extraction.extraction_log import log_extraction_warnings
from psyvox.extraction.feature_table import join_feature_columns
from psyvox.extraction.options import ExecutionOptions, define_job
from psyvox.features.sets import ENCODER_SETS, resolve_set_names
from psyvox.features.speech_encoder import DEFAULT_ENCODER, load_encoder
from psyvox.utils.typing import StrPath


@dataclass(frozen=True, kw_only=True)
class ExtractionOptions(ExecutionOptions):
    """The keyword parameters of `psyvox.extract`, which documents each."""

    features: str | Iterable[str] | None = None
    encoder: StrPath | None = None
    pitch: str = DEFAULT_PITCH_TRACKER
    air: bool = False
    bandwidth_hz: float = NYQUIST_HZ
    telephone: bool = False
    encoding: str | None = None


@define_job(ExtractionOptions)
def extract(corpus: CorpusSource, options: ExtractionOptions) -> pd.DataFrame:
    """Extract the features of every recording in a corpus.

    Parameters
    ----------
    corpus : path, iterable of paths or DataFrame
        A table, a directory or audio files. See `read_corpus`.
    features : str or iterable of str, optional
        The names of the feature sets. The default is all except ``embedding``.
    encoder : str or path, optional
        The name or directory of a Hugging Face speech model. It adds the ``embedding`` set.
    pitch : {"viterbi", "srh"}, default "viterbi"
        The pitch tracker.
    air : bool, default False
        Refine f0 by adaptive iterative refinement before fitting the harmonics. It changes PDD, not the pitch track.
    bandwidth_hz : float, default 8000
        The upper edge of the analysis band.
    telephone : bool, default False
        Analyse only the telephone band, 400 to 3000 Hz, regardless of ``bandwidth_hz``.
    encoding : str, optional
        The text encoding of the table, if it cannot be detected.
    jobs : int, optional
        The number of worker processes; one per core by default. It does not change the result. A recording that
        crashes or hangs its worker fails only its own row, except with 1, which measures in the calling process.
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
        One row per recording, in corpus order. The columns are the input columns as text, ``status`` and
        ``status_code`` (``ok`` or the reason for failure), ``missing`` (the reason for each missing value in an ``ok``
        row), ``psyvox_analysis`` (the settings and each set's version), the ``audio.*`` metrics, and the features.
        A value that could not be measured is NaN.

    Examples
    --------
    >>> import tempfile
    >>> import psyvox
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     table_path = psyvox.write_demo_corpus(directory, speakers=3)
    ...     table = psyvox.extract(table_path, features="f0")
    >>> table[["status", "f0.mean_hz"]].shape
    (6, 2)
    """
    loaded_corpus = read_corpus(corpus, encoding=options.encoding)
    measurements = extract_without_logging(loaded_corpus, options)
    log_extraction_warnings(loaded_corpus, measurements)
    return join_feature_columns(loaded_corpus.table, measurements.table).reset_index(drop=True)


def extract_without_logging(corpus: Corpus, options: ExtractionOptions) -> CorpusMeasurements:
    """Measure a corpus as `extract` does, without logging its warnings.

    Parameters
    ----------
    corpus : Corpus
    options : ExtractionOptions

    Returns
    -------
    Measured
    """
    settings = AnalysisSettings(
        pitch=options.pitch, air=options.air, bandwidth_hz=options.bandwidth_hz, telephone=options.telephone
    )
    set_names, settings = resolve_feature_sets(options.features, options.encoder, settings)
    return measure_corpus(corpus, set_names, settings, options)


def resolve_feature_sets(
    features: str | Iterable[str] | None, encoder: StrPath | None, settings: AnalysisSettings
) -> tuple[tuple[str, ...], AnalysisSettings]:
    """Resolve the requested feature sets and their encoder. An invalid set or encoder raises before any work starts.

    Parameters
    ----------
    features, encoder
        As in `extract`.
    settings : Settings

    Returns
    -------
    set_names : tuple of str
        The requested sets, with the encoder sets if ``encoder`` is not None.
    settings : Settings
        ``settings``, with the encoder's name if a set requires one.
    """
    set_names = resolve_set_names(features)
    has_encoder_set = not set(set_names).isdisjoint(ENCODER_SETS)
    if encoder is None and not has_encoder_set:
        return set_names, settings
    encoder_name = DEFAULT_ENCODER if encoder is None else os.fspath(encoder)
    load_encoder(encoder_name)
    if not has_encoder_set:
        set_names = resolve_set_names([*set_names, *ENCODER_SETS])
    return set_names, replace(settings, encoder=encoder_name)
