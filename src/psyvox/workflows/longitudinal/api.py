"""Compare each speaker's repeated visits with their baseline. See docs/follow.md."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from psyvox.analysis.settings import DEFAULT_PITCH_TRACKER, AnalysisSettings
from psyvox.cohort.inclusion import LongitudinalCohort, extract_cohort_features
from psyvox.cohort.user_features import read_user_features
from psyvox.corpus.labels import normalize_categories
from psyvox.corpus.ratings import read_ratings
from psyvox.corpus.reader import CorpusSource, read_corpus
from psyvox.corpus.speakers import read_speakers
from psyvox.corpus.visits import read_visit_times
from psyvox.dsp.core.frames import NYQUIST_HZ
from psyvox.errors import ErrorCode, InputError
from psyvox.extraction.corpus_features import CorpusMeasurements
from psyvox.extraction.feature_table import join_feature_columns
from psyvox.extraction.options import ExecutionOptions, define_job
from psyvox.features.sets import ENCODER_SETS, FEATURE_SETS, list_set_columns, resolve_set_names
from psyvox.io.tables.rating_scales import Scale
from psyvox.notices import Notice, NoticeCode, Subject, format_rows
from psyvox.reasons import Reason, ReasonCode
from psyvox.utils.typing import StrPath
from psyvox.workflows.base_result import ResultFields
from psyvox.workflows.longitudinal.device_changes import read_device_properties
from psyvox.workflows.longitudinal.result import FollowResult
from psyvox.workflows.longitudinal.trajectories import SCORE_COLUMN, compute_trajectories
from psyvox.workflows.options import TableOptions
from psyvox.workflows.prediction.model_file import TrainedModel
from psyvox.workflows.prediction.scoring import compute_model_scores, resolve_model
from psyvox.workflows.provenance import build_result_fields

_DEFAULT_SET_NAMES = tuple(name for name, feature_set in FEATURE_SETS.items() if feature_set.is_longitudinal)
# A rating is stable if it changes by at most this fraction of its scale's range or, without a scale, this many SDs.
_STABLE_RANGE_FRACTION = 0.1
_STABLE_CHANGE_SD = 0.5
# The job's overall progress when a model starts scoring, and when the comparison of visits starts.
_SCORING_START_FRACTION = 0.6
_COMPARISON_START_FRACTION = 0.9
_COMPARISON_STAGE = "Comparing visits"


@dataclass(frozen=True, kw_only=True)
class FollowOptions(ExecutionOptions, TableOptions):
    """The keywords of `psyvox.follow`."""

    model: TrainedModel | StrPath | None = None
    target: str | None = None
    scale: str | None = None
    time: str | None = None
    speaker: str | None = None
    features: str | Iterable[str] | None = None
    columns: str | Iterable[str] | None = None
    encoder: StrPath | None = None
    pitch: str = DEFAULT_PITCH_TRACKER
    bandwidth_hz: float = NYQUIST_HZ
    telephone: bool = False


@define_job(FollowOptions)
def follow(corpus: CorpusSource, options: FollowOptions) -> FollowResult:
    """Compare each speaker's later visits with their first, separately for each task.

    Parameters
    ----------
    corpus : path or pandas.DataFrame
        A table with ``path``, ``speaker``, and ``date`` or ``visit``.
    model : TrainedModel or path, optional
        A model whose score is followed as an additional measure.
    encoder : str or path, optional
        The speech encoder of ``model``, as in `psyvox.predict`.
    target : str, optional
        The column of a rating. By default, the column that is named after a known scale.
    scale : str, optional
        The name of the rating's scale.
    time : str, optional
        The column of dates or numbered visits, if its name is not a recognized one.
    features : str or iterable of str, optional
        The feature sets. By default, those whose features are individually interpretable, or none if ``columns`` is
        set.
    columns : str or iterable of str, optional
        Names or globs of the table's numeric columns to follow.
    speaker, pitch, bandwidth_hz, telephone, encoding, missing_values
        As in `psyvox.study`.
    jobs, cache, scheduler, timeout_s, progress, on_progress
        As in `psyvox.extract`. None of them changes the result.

    Returns
    -------
    FollowResult
        The visits, their changes from baseline, and each measure's reliability and relation to the rating.

    Raises
    ------
    InputError
        If the table is invalid or ambiguous, ``features`` includes an embedding, or no speaker has two visits.

    Examples
    --------
    >>> import pandas as pd
    >>> import psyvox
    >>> table = pd.DataFrame({"speaker": ["a", "a", "b", "b"], "visit": [1, 2, 1, 2], "rate": [3.5, 4.0, 5.0, 4.75]})
    >>> psyvox.follow(table, columns="rate").changes["change"].tolist()
    [0.5, -0.25]
    """
    settings = AnalysisSettings(pitch=options.pitch, bandwidth_hz=options.bandwidth_hz, telephone=options.telephone)
    set_names = _resolve_set_names(options)
    input_corpus = read_corpus(corpus, encoding=options.encoding, missing_values=options.missing_values)
    model = None if options.model is None else resolve_model(options.model)
    speaker_ids = read_speakers(input_corpus, options.speaker)
    visit_labels, visit_times = read_visit_times(input_corpus, options.time)
    ratings, scale, rating_notices = read_ratings(input_corpus, options.target, options.scale)
    rating_column = None if ratings is None else ratings.name
    tasks = normalize_categories(input_corpus.table.get("task", pd.Series("", speaker_ids.index)))
    metadata = pd.DataFrame(
        {"speaker": speaker_ids, "task": tasks, "time": visit_times, "visit": visit_labels, "rating": ratings}
    ).astype({"rating": float})

    cohort = LongitudinalCohort(input_corpus, speaker_ids, visit_labels)
    cohort.notices += [notice for notice in rating_notices if notice not in cohort.notices]
    _exclude_single_visits(cohort, tasks)

    measure_values = _read_user_columns(cohort, options.columns, set_names, rating_column)
    covariate_table = input_corpus.table
    measurements = None
    if set_names:
        extraction_end_fraction = _SCORING_START_FRACTION if model else _COMPARISON_START_FRACTION
        extraction_options = options.select_progress_range(0, extraction_end_fraction)
        (measurements,) = extract_cohort_features([cohort], set_names, settings, extraction_options, frame_set_names=())
        measure_values = measure_values.join(measurements.table[list_set_columns(*set_names)])
        covariate_table = join_feature_columns(covariate_table, measurements.table)
    _exclude_single_visits(cohort, tasks)
    rows = cohort.sort_included_rows(measure_values)
    if model:
        scores = _compute_model_scores(model, cohort, rows, options)
        measure_values = pd.concat([scores, measure_values.drop(columns=SCORE_COLUMN, errors="ignore")], axis=1)

    options.tracker.select_range(_COMPARISON_START_FRACTION, 1)(_COMPARISON_STAGE, 0, 1)
    trajectories = compute_trajectories(
        metadata.loc[rows],
        measure_values.loc[rows].dropna(axis=1, how="all"),
        read_device_properties(covariate_table.loc[rows], speaker_ids[rows], input_corpus.missing_values),
        rating_tolerance=_compute_rating_tolerance(metadata["rating"], scale),
    )
    options.tracker(_COMPARISON_STAGE, 1, 1)

    result = FollowResult(
        visits=trajectories.visits,
        changes=trajectories.changes,
        measures=trajectories.measures,
        model=model.card if model else None,
        **_build_common_fields(cohort, measurements, options, set_names, rating_column, scale),
    )
    result.log_warnings()
    return result


def _resolve_set_names(options: FollowOptions) -> tuple[str, ...]:
    """Return the feature sets to extract. Raise `InputError` if one of them is an embedding."""
    if options.features is not None:
        set_names = resolve_set_names(options.features)
    elif options.columns is None:
        set_names = _DEFAULT_SET_NAMES
    else:
        set_names = ()
    if not set(set_names).isdisjoint(ENCODER_SETS):
        raise InputError(
            "`features` includes an embedding, whose dimensions are not individually interpretable. "
            "Train a model on it, and set `model`.",
            code=ErrorCode.INVALID_PARAMETER,
            parameter="features",
        )
    return set_names


def _exclude_single_visits(cohort: LongitudinalCohort, tasks: pd.Series) -> None:
    """Exclude the rows whose speaker has one visit with that task. Raise `InputError` if no row would remain."""
    rows = cohort.included_rows
    visit_counts = cohort.visits[rows].groupby([cohort.speakers[rows], tasks[rows]]).transform("nunique")
    if not (visit_counts > 1).any():
        message = (
            f"No speaker has usable recordings of the same task at two values of {cohort.label_column!r}, "
            "so there are no visits to compare."
        )
        most_common_details = cohort.exclusion_details.mode()
        if len(most_common_details):
            message += f" The most common reason for excluding a row: {most_common_details.iloc[0]}."
        raise InputError(message, code=ErrorCode.NO_REPEATED_VISITS, column=cohort.label_column)
    is_single_visit = (visit_counts == 1).reindex(tasks.index, fill_value=False)
    cohort.exclude_rows(is_single_visit, Reason.from_code(ReasonCode.SINGLE_VISIT))


def _read_user_columns(
    cohort: LongitudinalCohort,
    patterns: str | Iterable[str] | None,
    set_names: tuple[str, ...],
    rating_column: str | None,
) -> pd.DataFrame:
    """Return the table's numeric columns that match ``patterns``, except the rating and those of ``set_names``."""
    if patterns is None:
        return pd.DataFrame(index=cohort.speakers.index)
    if isinstance(patterns, str):
        patterns = [patterns]
    reserved_columns = list_set_columns(*set_names)
    if rating_column is not None:
        reserved_columns.append(rating_column)
    return read_user_features(cohort.corpus, patterns, cohort, reserved_columns=reserved_columns)


def _compute_model_scores(
    model: TrainedModel, cohort: LongitudinalCohort, rows: pd.Index, options: FollowOptions
) -> pd.Series:
    """Return the score of ``model`` for ``rows``, and add a notice to ``cohort`` for those that get none."""
    included_corpus = replace(cohort.corpus, table=cohort.corpus.table.loc[rows])
    scoring_options = options.select_progress_range(_SCORING_START_FRACTION, _COMPARISON_START_FRACTION)
    predictions = compute_model_scores(model, included_corpus, scoring_options, encoder=options.encoder)
    cohort.notices += _build_abstention_notices(predictions["reason"], cohort.row_identifiers["path"])
    return predictions["score"].rename(SCORE_COLUMN)


def _build_abstention_notices(reasons: pd.Series, paths: pd.Series) -> list[Notice]:
    """Return a notice for each reason code for which the model gave no score."""
    reason_labels = reasons.dropna().map(lambda reason: reason.code.label)
    notices = []
    for reason_label, rows in reason_labels.index.groupby(reason_labels).items():
        message = f"The model gave no score ({len(rows)}), {reason_label}: {format_rows(sorted(rows))}."
        subjects = tuple(Subject(row, paths[row]) for row in rows)
        notices.append(Notice(NoticeCode.NO_MODEL_SCORE, message, subjects))
    return notices


def _compute_rating_tolerance(ratings: pd.Series, scale: Scale | None) -> float:
    """Return the maximum change of a rating that counts as stable."""
    if scale:
        return _STABLE_RANGE_FRACTION * (scale.max_score - scale.min_score)
    return float(_STABLE_CHANGE_SD * ratings.std())


def _build_common_fields(
    cohort: LongitudinalCohort,
    measurements: CorpusMeasurements | None,
    options: FollowOptions,
    set_names: tuple[str, ...],
    rating_column: str | None,
    scale: Scale | None,
) -> ResultFields:
    """Return the fields of `Result`, with this job's settings, and with the model file among the inputs."""
    common_fields = build_result_fields(cohort, measurements, has_confound_audit=True)
    stored_settings = common_fields["settings"]
    del stored_settings["folds"], stored_settings["bootstraps"]
    stored_settings.pop("air", None)
    stored_settings["time"] = cohort.visits.name
    stored_settings["target"] = rating_column
    stored_settings["scale"] = scale.name if scale else None
    stored_settings["features"] = list(set_names)
    stored_settings["encoding"] = options.encoding
    if options.model is not None and not isinstance(options.model, TrainedModel):
        common_fields["inputs"].append(Path(options.model))
    return common_fields
