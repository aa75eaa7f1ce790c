"""Feature extraction as a scikit-learn transformer."""

import os
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags

from psyvox.analysis.settings import DEFAULT_PITCH_TRACKER, AnalysisSettings
from psyvox.corpus.reader import read_corpus
from psyvox.dsp.core.frames import NYQUIST_HZ
from psyvox.errors import ErrorCode, InputError, RecordingError, format_truncated_list
from psyvox.extraction.api import ExtractionOptions, extract_without_logging, resolve_feature_sets
from psyvox.features.sets import list_set_columns
from psyvox.reasons import OK, ReasonCode
from psyvox.utils.typing import FloatArray, StrPath

_POSITION_COLUMN = "psyvox_position"


class FeatureExtractor(TransformerMixin, BaseEstimator):
    """Transform each recording into a row of features. It is stateless, so it cannot leak data between folds.

    A value that could not be measured is NaN, so follow it with an imputer. Split by speaker, as with ``GroupKFold``.

    Parameters
    ----------
    features, encoder, pitch, air, bandwidth_hz, telephone, jobs, cache
        As in `psyvox.extract`. Unlike `psyvox.study`, this does not reduce the band to the narrowest recording's.
    unusable : {"raise", "nan"}, default "raise"
        For a recording with no features, raise a `RecordingError` with the reason, or return a row of NaN.

    Examples
    --------
    >>> import tempfile
    >>> from pathlib import Path
    >>> import psyvox
    >>> extractor = psyvox.FeatureExtractor("f0")
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     table_path = psyvox.write_demo_corpus(directory, speakers=3)
    ...     X = extractor.fit_transform(sorted(Path(directory).rglob("*.wav")))
    >>> X.shape == (6, len(extractor.get_feature_names_out()))
    True
    """

    def __init__(
        self,
        features: str | Sequence[str] | None = None,
        *,
        encoder: StrPath | None = None,
        pitch: str = DEFAULT_PITCH_TRACKER,
        air: bool = False,
        bandwidth_hz: float = NYQUIST_HZ,
        telephone: bool = False,
        jobs: int | None = None,
        cache: bool = True,
        unusable: str = "raise",
    ) -> None:
        self.features = features
        self.encoder = encoder
        self.pitch = pitch
        self.air = air
        self.bandwidth_hz = bandwidth_hz
        self.telephone = telephone
        self.jobs = jobs
        self.cache = cache
        self.unusable = unusable

    def fit(self, X: object, y: object = None) -> Self:
        """Validate the parameters and return the extractor. ``X`` and ``y`` are ignored."""
        self.get_feature_names_out()
        return self

    def transform(self, X: Iterable[StrPath] | pd.DataFrame) -> FloatArray:
        """Extract the features of each recording.

        Parameters
        ----------
        X : iterable of paths, or DataFrame
            The audio files. A DataFrame has the column ``path``, and may have selection columns such as ``start_s``.

        Returns
        -------
        ndarray of float64, shape (n_recordings, n_features)
        """
        feature_names = self.get_feature_names_out()
        parameters = self.get_params()
        del parameters["unusable"]
        corpus = read_corpus(_build_corpus_table(X))
        # Cross-validation would log the same warnings in every fold.
        measurements = extract_without_logging(corpus, ExtractionOptions(**parameters))
        table = measurements.table.assign(path=corpus.table["path"])
        failed_rows = table[table["status_code"] != OK]
        if len(failed_rows) and self.unusable == "raise":
            failures_text = format_truncated_list(failed_rows["path"] + " (" + failed_rows["status"] + ")")
            raise RecordingError(
                f"Cannot measure {failures_text}. Exclude these recordings, or set `unusable` to 'nan'.",
                code=ReasonCode(failed_rows["status_code"].iloc[0]),
            )
        return table[feature_names].to_numpy(np.float64)

    def get_feature_names_out(self, input_features: object = None) -> Any:
        """Return the feature names of `psyvox.extract` as an object array. ``input_features`` is ignored."""
        if self.unusable not in ("raise", "nan"):
            raise InputError(
                f"`unusable` must be 'raise' or 'nan'; got {self.unusable!r}.",
                code=ErrorCode.INVALID_PARAMETER,
                parameter="unusable",
            )
        settings = AnalysisSettings(pitch=self.pitch, air=self.air, bandwidth_hz=self.bandwidth_hz)
        set_names, settings = resolve_feature_sets(self.features, self.encoder, settings)
        return np.array(list_set_columns(*set_names, settings=settings), object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        tags.input_tags.string = True
        tags.input_tags.one_d_array = True
        return tags


def _build_corpus_table(recordings: Iterable[StrPath] | pd.DataFrame) -> pd.DataFrame:
    """Return a table with one row per recording. A position column preserves rows whose path is repeated or empty."""
    if isinstance(recordings, pd.DataFrame) and (recordings.shape[1] > 1 or "path" in recordings):
        return recordings.assign(**{_POSITION_COLUMN: range(len(recordings))})
    paths = np.asarray(list(recordings) if isinstance(recordings, Iterator) else recordings, object)
    is_single_column = paths.ndim > 0 and paths.size == len(paths)
    if not is_single_column or not all(map(_is_path, paths.flat)):
        raise InputError(
            "`X` must be a sequence of audio file paths, or a DataFrame with the column 'path'.",
            code=ErrorCode.INVALID_PARAMETER,
            parameter="X",
        )
    return pd.DataFrame({"path": list(map(os.fspath, paths.flat)), _POSITION_COLUMN: range(len(paths))})


def _is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)
