"""Score new recordings with a trained model, or give the reason for abstaining."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from psyvox.analysis.settings import AnalysisSettings
from psyvox.cohort.model_inputs import (
    ANALYZED_BANDWIDTH_COLUMN,
    RECORDED_BANDWIDTH_COLUMN,
    VOICED_COLUMN,
    prepare_model_inputs,
    require_installed_versions,
    select_model_inputs,
)
from psyvox.corpus.reader import Corpus, CorpusSource, read_corpus
from psyvox.errors import ErrorCode, InputError
from psyvox.extraction.api import resolve_feature_sets
from psyvox.extraction.corpus_features import measure_corpus
from psyvox.extraction.feature_table import join_feature_columns, make_status_columns
from psyvox.extraction.options import ExecutionOptions, define_model_job
from psyvox.features.provenance import PROVENANCE_COLUMN
from psyvox.features.sets import ENCODER_SETS
from psyvox.features.speech_encoder import load_encoder
from psyvox.notices import NoticeCode
from psyvox.reasons import Reason
from psyvox.stats.calibration import Calibration
from psyvox.utils.log import log_notices, log_reasons
from psyvox.utils.typing import FloatArray, StrPath
from psyvox.workflows.feature_codes import parse_feature_columns
from psyvox.workflows.options import TableOptions
from psyvox.workflows.prediction.missing_codes import collect_prediction_notes, find_user_column_codes
from psyvox.workflows.prediction.model_file import TrainedModel, load_model

_SCORE_DECIMAL_COUNT = 10


@dataclass(frozen=True, kw_only=True)
class PredictionOptions(ExecutionOptions, TableOptions):
    """The keywords of `psyvox.predict`, which documents each."""

    encoder: StrPath | None = None


@define_model_job(PredictionOptions)
def predict(model: TrainedModel | StrPath, corpus: CorpusSource, options: PredictionOptions) -> pd.DataFrame:
    """Score each recording independently of the others. The score is for research, and is not a diagnosis.

    Parameters
    ----------
    model : TrainedModel or path
        A model from `psyvox.train`, or its file.
    corpus : path, iterable of paths, DataFrame or Corpus
        The recordings; see `psyvox.read_corpus`.
    encoder : str or path, optional
        The directory of the speech encoder, if the model was trained with an encoder from a directory.
    missing_values : number, str or iterable, optional
        Missing-value codes in the feature columns that the model reads from the table; see `psyvox.read_corpus`.
    encoding : str, optional
        The table's code page; see `psyvox.read_corpus`.
    jobs, cache, scheduler, timeout_s
        As in `psyvox.extract`.
    progress : callable, optional
        Called with the stage's name, its completed count and its total count.
    on_progress : callable, optional
        Called with a `psyvox.ProgressEvent`, which also has the completed fraction of the whole job.

    Returns
    -------
    DataFrame
        One row per recording: the corpus's columns, ``score``, ``status`` and ``status_code``. The score is the
        probability of being a case in the training population, or a predicted rating. It is NaN unless the status is
        ``ok``.

    Raises
    ------
    InputError
        If the model file is invalid, or the corpus lacks a column or has features that are incompatible with the model.

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> import psyvox
    >>> table = pd.DataFrame({"speaker": range(20), "label": [0, 1] * 10})
    >>> table["x"] = np.random.default_rng(0).normal(6 * table["label"])
    >>> model = psyvox.train(table, columns="x", jobs=1)
    >>> psyvox.predict(model, pd.DataFrame({"speaker": [20, 21], "x": [0.5, 6.5]}))["status"].tolist()
    ['ok', 'ok']
    """
    model = resolve_model(model)
    corpus = read_corpus(corpus, encoding=options.encoding, missing_values=options.missing_values)
    scores = compute_model_scores(model, corpus, options, encoder=options.encoder)
    log_notices(collect_prediction_notes(model, corpus))
    _log_abstentions(corpus, scores["reason"])
    model.log_warnings()
    metadata_table = corpus.table.drop(columns=model.user_columns, errors="ignore")
    score_table = scores[["score"]].assign(**make_status_columns(scores["reason"]))
    table = join_feature_columns(metadata_table, score_table)
    column_order = ["path", *table.columns.drop("path", errors="ignore")]
    return table.reindex(columns=column_order).reset_index(drop=True)


def resolve_model(model: TrainedModel | StrPath) -> TrainedModel:
    """Load a model if it is a path, and check the versions of its feature sets.

    Parameters
    ----------
    model : TrainedModel or path

    Returns
    -------
    TrainedModel

    Raises
    ------
    InputError
        If the file is invalid, or the model was fitted on other versions of its feature sets than the installed ones.
    """
    trained_model = model if isinstance(model, TrainedModel) else load_model(model)
    require_installed_versions(trained_model.provenance)
    return trained_model


def compute_model_scores(
    model: TrainedModel, corpus: Corpus, execution_options: ExecutionOptions, *, encoder: StrPath | None
) -> pd.DataFrame:
    """Compute the calibrated score of each row of a corpus.

    Parameters
    ----------
    model : TrainedModel
    corpus : Corpus
    execution_options : ExecutionOptions
    encoder : path or None
        As in `predict`.

    Returns
    -------
    DataFrame
        Indexed by row number: ``score``, and ``reason``, which is a `Reason` where the score is NaN and otherwise None.
    """
    user_table = _read_user_columns(model, corpus)
    if model.applicability:
        settings = _resolve_analysis_settings(model, encoder)
        measurements = measure_corpus(corpus, model.feature_sets, settings, execution_options)
        # Raises if a corrupt model file names columns that were not extracted.
        select_model_inputs(measurements.table, model.applicability.acoustic_range.columns)
        applicability_reasons = model.applicability.check_rows(measurements.table, model.analysis_settings.band)
        reasons = _fill_reasons(measurements.failures, applicability_reasons)
        x = _join_model_inputs(model, measurements.table, user_table)
    else:
        reasons = pd.Series([None] * len(user_table), user_table.index, dtype=object)
        x = prepare_model_inputs(user_table, model.feature_range.columns, model.provenance)
    reasons = _fill_reasons(reasons, model.feature_range.check_rows(x))
    scores = _compute_calibrated_scores(model, x.to_numpy()).round(_SCORE_DECIMAL_COUNT)
    return pd.DataFrame({"score": np.where(reasons.isna(), scores, np.nan), "reason": reasons})


def _log_abstentions(corpus: Corpus, reasons: pd.Series) -> None:
    row_labels = corpus.table.get("path", "row " + corpus.table.index.to_series().astype(str))
    labeled_reasons = ((row_labels[row], reason.detail) for row, reason in reasons.dropna().items())
    log_reasons(NoticeCode.NO_MODEL_SCORE, "No score", labeled_reasons)


def _read_user_columns(model: TrainedModel, corpus: Corpus) -> pd.DataFrame:
    """Return ``model.user_columns`` as numbers, with the columns that record how they were extracted."""
    columns = list(model.user_columns)
    if not model.feature_sets:
        columns.append(VOICED_COLUMN)
        if model.provenance.band:
            columns += [ANALYZED_BANDWIDTH_COLUMN, RECORDED_BANDWIDTH_COLUMN]
    user_table = parse_feature_columns(corpus.table, columns, find_user_column_codes(model, corpus))
    if PROVENANCE_COLUMN in corpus.table:
        user_table[PROVENANCE_COLUMN] = corpus.table[PROVENANCE_COLUMN]
    return user_table


def _join_model_inputs(model: TrainedModel, extracted_table: pd.DataFrame, user_table: pd.DataFrame) -> pd.DataFrame:
    """Return the extracted features and the user's features, in the model's column order."""
    feature_columns = model.feature_range.columns
    extracted_columns = [column for column in feature_columns if column not in model.user_columns]
    extracted_inputs = prepare_model_inputs(extracted_table, extracted_columns, model.provenance)
    user_table = user_table.assign(**{VOICED_COLUMN: extracted_table[VOICED_COLUMN]})
    user_inputs = prepare_model_inputs(user_table, model.user_columns, model.provenance)
    return pd.concat([extracted_inputs, user_inputs], axis=1)[feature_columns]


def _compute_calibrated_scores(model: TrainedModel, x: FloatArray) -> FloatArray:
    """Compute the case probability of each row, or its predicted rating within ``model.rating_range``."""
    is_regression = model.rating_range is not None
    calibration = Calibration(model.calibration_coefficients[:1], model.calibration_coefficients[1:], is_regression)
    raw_scores = model.scorer(x)
    scores: FloatArray = calibration(raw_scores[None])[0]
    if model.rating_range is None:
        return scores
    min_rating, max_rating = model.rating_range
    return scores.clip(min_rating, max_rating)


def _fill_reasons(reasons: pd.Series, fallback_reasons: list[Reason | None]) -> pd.Series:
    return reasons.where(reasons.notna(), pd.Series(fallback_reasons, reasons.index, object))


def _resolve_analysis_settings(model: TrainedModel, encoder: StrPath | None) -> AnalysisSettings:
    """Return the model's analysis settings, with an encoder whose weights match those used in training."""
    if set(model.feature_sets).isdisjoint(ENCODER_SETS):
        return replace(model.analysis_settings, encoder=None)
    encoder = encoder or model.analysis_settings.encoder
    if encoder is None:
        raise InputError(
            "This model was trained with a speech encoder from a local directory. Set `encoder` to that directory.",
            code=ErrorCode.INVALID_ENCODER,
            parameter="encoder",
        )
    _, settings = resolve_feature_sets(model.feature_sets, encoder, model.analysis_settings)
    if load_encoder(str(settings.encoder)).fingerprint != model.encoder_fingerprint:
        raise InputError(
            f"The speech encoder {encoder} is not the one that this model was trained with. Set `encoder` to that one.",
            code=ErrorCode.INVALID_ENCODER,
            parameter="encoder",
        )
    return settings
