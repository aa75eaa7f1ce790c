"""Train a model: run a portable study, and export its selected model."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from psyvox.analysis.settings import AnalysisSettings
from psyvox.cohort.model_inputs import require_installed_versions, select_model_inputs
from psyvox.corpus.reader import Corpus, CorpusSource, read_corpus
from psyvox.extraction.corpus_features import measure_corpus
from psyvox.extraction.options import ExecutionOptions, define_job
from psyvox.features.provenance import Provenance, make_provenance, restrict_provenance
from psyvox.features.sets import ENCODER_SETS, find_column_sets, resolve_set_names
from psyvox.features.speech_encoder import load_encoder
from psyvox.io.tables.rating_scales import find_scale
from psyvox.models.exported_model import ExportedModel
from psyvox.utils.typing import FloatArray, IntArray
from psyvox.workflows.prediction.applicability import APPLICABILITY_SETS, ApplicabilityLimits, FeatureRange
from psyvox.workflows.prediction.model_card import build_model_card
from psyvox.workflows.prediction.model_file import TrainedModel
from psyvox.workflows.study.api import TrainingOptions, run_study
from psyvox.workflows.study.result import StudyResult

_STUDY_END_FRACTION = 0.9
"""The fraction of the job's progress at which the study ends."""


@define_job(TrainingOptions)
def train(corpus: CorpusSource, options: TrainingOptions) -> TrainedModel:
    """Select a model, refit it on all speakers outside any test set, and calibrate it.

    The model holds no path, speaker id or individual's features, so kernel machines and mixtures are not candidates.

    Parameters
    ----------
    corpus : path, DataFrame or Corpus
        A table with ``path``, ``speaker`` and the target; see `psyvox.read_corpus`.
    target, positive, scale, cutoff, regress
        The outcome, as in `psyvox.study`. More than two classes are pooled into controls and cases.
    test, split
        The test set, as in `psyvox.study`.
    features, encoder, columns
        The features, as in `psyvox.study`.
    confounds, speaker, missing_values, encoding, seed
        As in `psyvox.study`.
    pitch, air, bandwidth_hz, telephone
        The analysis settings, as in `psyvox.extract`. The model stores them.
    jobs, cache, scheduler, timeout_s
        As in `psyvox.extract`.
    progress : callable, optional
        Called with the stage's name, its completed count and its total count.
    on_progress : callable, optional
        Called with a `psyvox.ProgressEvent`, which also has the completed fraction of the whole job.

    Returns
    -------
    TrainedModel

    Raises
    ------
    InputError
        As `psyvox.study` does.

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> import psyvox
    >>> table = pd.DataFrame({"speaker": range(20), "label": [0, 1] * 10})
    >>> table["x"] = np.random.default_rng(0).normal(6 * table["label"])
    >>> psyvox.train(table, columns="x", jobs=1).user_columns
    ['x']
    """
    corpus = read_corpus(corpus, encoding=options.encoding)
    result = run_study(corpus, options.select_progress_range(0, _STUDY_END_FRACTION), portable=True)
    model = _build_model(result, corpus, options.select_progress_range(_STUDY_END_FRACTION, 1))
    model.log_warnings()
    return model


def _build_model(result: StudyResult, corpus: Corpus, execution_options: ExecutionOptions) -> TrainedModel:
    """Export the selected model of ``result``, which is a portable study of ``corpus``."""
    (pair,) = result.pairs
    training_table, speaker_indices = _sort_training_rows(result)
    feature_columns = result.feature_groups[pair.search_result.group_name]
    user_columns = [column for column in feature_columns if column in result.feature_groups.get("columns", [])]
    extracted_columns = [column for column in feature_columns if column not in user_columns]
    input_sets = set(find_column_sets(extracted_columns).values())
    feature_sets = resolve_set_names([*input_sets, *APPLICABILITY_SETS]) if input_sets else ()

    study_settings = result.analysis_settings or AnalysisSettings()
    encoder = None if input_sets.isdisjoint(ENCODER_SETS) else study_settings.encoder
    is_local_encoder = bool(encoder and Path(encoder).exists())
    acoustic_settings = replace(study_settings, encoder=None)
    provenance = _build_provenance(result, feature_sets, user_columns, acoustic_settings)
    require_installed_versions(provenance)

    acoustic_table = None
    applicability = None
    if feature_sets:
        acoustic_table = training_table
        if not set(APPLICABILITY_SETS) <= set(result.settings["features"]):
            training_corpus = replace(corpus, table=corpus.table.loc[training_table.index])
            measurements = measure_corpus(training_corpus, APPLICABILITY_SETS, acoustic_settings, execution_options)
            acoustic_table = measurements.table
        applicability = ApplicabilityLimits.fit(acoustic_table, speaker_indices)

    scorer = ExportedModel.from_model(pair.search_result.model)
    feature_range = FeatureRange.fit(select_model_inputs(training_table, feature_columns), speaker_indices)
    calibration = pair.search_result.calibration
    return TrainedModel(
        card=build_model_card(result, acoustic_table),
        feature_sets=feature_sets,
        analysis_settings=replace(study_settings, encoder=None if is_local_encoder else encoder),  # Store no path.
        encoder_fingerprint=load_encoder(encoder).fingerprint if encoder else "",
        provenance=provenance,
        user_columns=user_columns,
        feature_range=replace(feature_range, standardizer=scorer.standardizer),
        applicability=applicability,
        scorer=scorer,
        calibration_coefficients=np.r_[calibration.slopes, calibration.intercepts],
        rating_range=_get_rating_range(result.settings["scale"]) if pair.rating_column else None,
    )


def _sort_training_rows(result: StudyResult) -> tuple[pd.DataFrame, IntArray]:
    """Return the training rows and their speaker indices, in a canonical order.

    The order is independent of the table's, so that the rounding errors of sums over the rows are too.
    """
    dataset = result.dataset
    mean_scores = result.pairs[0].search_result.scores.mean(axis=0)
    sort_keys = dataset.cohort.row_identifiers.loc[dataset.model_inputs.index].assign(score=mean_scores)
    sort_keys = sort_keys.sort_index().sort_values(["speaker", "score", "path"])
    speaker_indices, _ = sort_keys["speaker"].factorize()
    return dataset.table.loc[sort_keys.index], speaker_indices


def _build_provenance(
    result: StudyResult, feature_sets: tuple[str, ...], user_columns: list[str], settings: AnalysisSettings
) -> Provenance:
    """Return the provenance of only those features that the model or its applicability limits read."""
    study_provenance = result.dataset.provenance
    set_versions = make_provenance(feature_sets, settings).set_versions | study_provenance.set_versions
    required_sets = [*feature_sets, *find_column_sets(user_columns).values()]
    provenance = restrict_provenance(replace(study_provenance, set_versions=set_versions), required_sets)
    if result.analysis_settings and not feature_sets:
        return replace(provenance, band=None)  # That band describes the audio, which this model does not read.
    return provenance


def _get_rating_range(scale_name: str | None) -> FloatArray:
    """Return the scale's minimum and maximum, or the range of float32 if there is no scale."""
    scale = find_scale(scale_name) if scale_name else None
    if scale:
        return np.array([scale.min_score, scale.max_score], np.float64)
    max_float32 = np.finfo(np.float32).max
    return np.array([-max_float32, max_float32], np.float64)
