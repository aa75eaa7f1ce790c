"""Run a study: test whether voice features classify the groups or predict a rating."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import combinations

import pandas as pd

from psyvox.analysis.settings import DEFAULT_PITCH_TRACKER, AnalysisSettings
from psyvox.cohort import train_test_split
from psyvox.cohort.covariates import resolve_confound_columns
from psyvox.cohort.dataset import Dataset, build_datasets
from psyvox.cohort.inclusion import Cohort, describe_insufficient_sample_size
from psyvox.cohort.participant_flow import compute_participant_flow
from psyvox.corpus.reader import CorpusSource, read_corpus
from psyvox.corpus.speakers import read_speakers
from psyvox.corpus.target import ClassificationTarget, read_target
from psyvox.dsp.core.frames import NYQUIST_HZ
from psyvox.errors import ErrorCode, InputError
from psyvox.evaluation.comparison import Comparison, run_comparison
from psyvox.extraction.api import resolve_feature_sets
from psyvox.extraction.feature_table import join_feature_columns
from psyvox.extraction.options import ExecutionOptions, define_job
from psyvox.features.sets import ENCODER_SETS
from psyvox.model_selection.feature_groups import FeatureGroups
from psyvox.model_selection.permutation_tests import PERMUTATION_COUNT
from psyvox.model_selection.precompile import precompile_in_background
from psyvox.model_selection.search import REPEAT_COUNT
from psyvox.schemas.results import SettingsRecord
from psyvox.schemas.study import TestCohortRecord
from psyvox.utils.typing import StrPath
from psyvox.workflows.base_result import ResultFields
from psyvox.workflows.options import SeededOptions, TargetOptions
from psyvox.workflows.provenance import build_result_fields
from psyvox.workflows.study.result import StudyResult

# The fractions of a study's progress at which its stages end.
_EXTRACTION_END_FRACTION = 0.35
_COMPARISON_END_FRACTION = 0.99

_PARTITION_NAMES = (train_test_split.TRAINING_PARTITION, train_test_split.TEST_PARTITION)


@dataclass(frozen=True, kw_only=True)
class TrainingOptions(SeededOptions, TargetOptions):
    """The keywords of `psyvox.train`, which documents each."""

    regress: bool = False
    test: CorpusSource | None = None
    split: str | None = None
    confounds: str | Iterable[str] | None = None
    features: str | Iterable[str] | None = None
    encoder: StrPath | None = None
    columns: str | Iterable[str] | None = None
    pitch: str = DEFAULT_PITCH_TRACKER
    air: bool = False
    bandwidth_hz: float = NYQUIST_HZ
    telephone: bool = False


@dataclass(frozen=True, kw_only=True)
class StudyOptions(TrainingOptions):
    """The keywords of `psyvox.study`, which documents each."""

    portable: bool = False


@define_job(StudyOptions)
def study(corpus: CorpusSource, options: StudyOptions) -> StudyResult:
    """Extract features, select a model by cross-validation over speakers, and audit its bias-corrected metrics.

    Parameters
    ----------
    corpus : path, DataFrame or Corpus
        A table with ``path``, ``speaker`` and the target; see `psyvox.read_corpus`.
    target : str, default "label"
        The column that holds a label or a rating. Three or more classes are compared in pairs.
    positive : object, optional
        The label of the cases, where it cannot be inferred.
    scale : str, optional
        The name of the target's rating scale, such as ``"phq-9"``.
    cutoff : float, optional
        The minimum rating of a case.
    regress : bool, default False
        Predict the rating itself instead of the class.
    test : path, DataFrame or Corpus, optional
        A second corpus with the same columns, on which the final model is evaluated once.
    split : str, optional
        Instead of ``test``, the column that holds ``train``, ``dev`` or ``test``. By default ``split``, if it exists.
    confounds : str or iterable of str, optional
        Columns to audit in addition to sex, age, site, task, device and the properties of the audio files.
    features : str or iterable of str, optional
        The feature sets to extract. By default all except ``embedding``, or none if ``columns`` is set.
    encoder : str or path, optional
        A Hugging Face speech model, which adds the set ``embedding``. Each of its layers is a candidate.
    columns : str or iterable of str, optional
        Names or globs of numeric columns of the table to use as features, such as another tool's.
    speaker : str, optional
        The column of speaker ids, where its name is not a recognized one.
    portable : bool, default False
        Search as `psyvox.train` does: two classes, and only the models that a model file can store.
    missing_values : number, str or iterable, optional
        Missing-value codes, such as ``-99`` or ``"age=99"``; see `psyvox.read_corpus`.
    encoding : str, optional
        The table's code page; see `psyvox.read_corpus`.
    seed : int, default 0
        Seed of the folds, the random forests, the bootstrap and the permutations. Equal seeds give equal results.
    pitch, air, bandwidth_hz, telephone
        The analysis settings, as in `psyvox.extract`. The band is reduced to that which all recordings cover.
    jobs, cache, scheduler, timeout_s
        As in `psyvox.extract`. A cluster only extracts features; the model search runs locally.
    progress : callable, optional
        Called with the stage's name, its completed count and its total count.
    on_progress : callable, optional
        Called with a `psyvox.ProgressEvent`, which also has the completed fraction of the whole job.

    Returns
    -------
    StudyResult

    Raises
    ------
    InputError
        If the corpus or an option is invalid, or a class has too few speakers.

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> import psyvox
    >>> table = pd.DataFrame({"speaker": range(20), "label": [0, 1] * 10})
    >>> table["x"] = np.random.default_rng(0).normal(6 * table["label"])
    >>> psyvox.study(table, columns="x", jobs=1).n_speakers
    20
    """
    return run_study(corpus, options, portable=options.portable)


def run_study(corpus: CorpusSource, options: TrainingOptions, *, portable: bool) -> StudyResult:
    """Run `study` with an options object.

    Parameters
    ----------
    corpus : CorpusSource
    options : TrainingOptions
    portable : bool
        Whether to pool the classes into two and search only the models that a model file can store.

    Returns
    -------
    StudyResult
    """
    feature_sets, analysis_settings = _resolve_features(options)
    column_patterns = _normalize_column_patterns(options.columns)
    cohorts, confound_columns = _build_cohorts(corpus, options, portable=portable)
    training_cohort = cohorts[0]
    training_cohort.exclude_small_classes()  # Before extraction, so that they cannot reduce the common bandwidth.

    extraction_end_fraction = _EXTRACTION_END_FRACTION if feature_sets else 0
    extraction_options = options.select_progress_range(0, extraction_end_fraction)
    with precompile_in_background(options.jobs if feature_sets else 1):
        datasets, feature_groups, unused_features = build_datasets(
            cohorts, feature_sets, column_patterns, analysis_settings, extraction_options, confounds=confound_columns
        )
    _require_enough_cases(training_cohort)
    pairs = _compare_class_pairs(
        datasets,
        feature_groups,
        options.select_progress_range(extraction_end_fraction, _COMPARISON_END_FRACTION),
        confound_columns=confound_columns,
        portable=portable,
        seed=options.seed,
    )

    study_settings: SettingsRecord = {
        "repeats": REPEAT_COUNT,
        "shuffles": PERMUTATION_COUNT,
        "regress": options.regress,
        "features": list(feature_sets),
        "columns": column_patterns,
        "encoding": options.encoding,
        "confounds": confound_columns,
        "portable": portable,
        "seed": options.seed,
    }
    training_cohort.notices += train_test_split.make_overlap_notices(training_cohort)
    training_dataset, *test_datasets = datasets
    has_test_corpus = options.test is not None
    result_fields = _build_dataset_fields(training_dataset, study_settings)
    test_set = None
    if test_datasets:
        test_fields = _build_dataset_fields(test_datasets[0], study_settings)
        _merge_test_fields(result_fields, test_fields, has_test_corpus=has_test_corpus)
        test_set = _describe_test_set(test_fields, training_cohort)
    used_columns = [*confound_columns, *training_dataset.model_inputs, *unused_features]
    if options.split:
        used_columns.append(options.split)
    result = StudyResult(
        pairs=pairs,
        dataset=replace(training_dataset, extraction=None),  # The frames would dominate the result's memory use.
        features=_concatenate_feature_tables(datasets, has_test_corpus=has_test_corpus),
        feature_groups=feature_groups.columns,
        unused_features=unused_features,
        unaudited=training_dataset.find_unaudited_columns(used_columns),
        flow=[
            compute_participant_flow(cohort, partition)
            for cohort, partition in zip(cohorts, _PARTITION_NAMES, strict=False)
        ],
        test_set=test_set,
        **result_fields,
    )
    result.log_warnings()
    return result


def _resolve_features(options: TrainingOptions) -> tuple[tuple[str, ...], AnalysisSettings]:
    """Return the feature sets to extract and their analysis settings. ``columns`` disables the default sets."""
    analysis_settings = AnalysisSettings(
        pitch=options.pitch, air=options.air, bandwidth_hz=options.bandwidth_hz, telephone=options.telephone
    )
    if options.columns is None or options.features is not None:
        return resolve_feature_sets(options.features, options.encoder, analysis_settings)
    if options.encoder is not None:
        return resolve_feature_sets(ENCODER_SETS, options.encoder, analysis_settings)
    return (), analysis_settings


def _normalize_column_patterns(columns: str | Iterable[str] | None) -> list[str] | None:
    if columns is None:
        return None
    if isinstance(columns, str):
        return [columns]
    return [str(pattern) for pattern in columns]


def _build_cohorts(source: CorpusSource, options: TrainingOptions, *, portable: bool) -> tuple[list[Cohort], list[str]]:
    """Return the training cohort followed by any test cohort, and the columns that ``options.confounds`` names."""
    corpus = read_corpus(source, encoding=options.encoding, missing_values=options.missing_values)
    speaker_ids = read_speakers(corpus, options.speaker)
    target = read_target(
        corpus,
        options.target,
        positive=options.positive,
        scale=options.scale,
        cutoff=options.cutoff,
        regress=options.regress,
    )
    target.require_direction()
    confound_columns = resolve_confound_columns(
        corpus, options.confounds, reserved_columns=[speaker_ids.name, target.column]
    )
    cohorts = train_test_split.build_cohorts(
        corpus, speaker_ids, target, test=options.test, split=options.split, speaker=options.speaker
    )
    if portable and isinstance(target, ClassificationTarget) and len(target.classes) > 2:
        _pool_classes(cohorts, target)
    return cohorts, confound_columns


def _pool_classes(cohorts: list[Cohort], target: ClassificationTarget) -> None:
    """Merge the classes of each cohort into one control class and one case class, named as in training."""
    training_cohort = cohorts[0]
    control_classes, case_classes = target.partition_classes()
    for cohort in cohorts:
        cohort.exclude_unused_classes(control_classes, case_classes)
        reference_target = None if cohort is training_cohort else training_cohort.target
        cohort.pool_classes(control_classes, case_classes, reference_target=reference_target)


def _require_enough_cases(training_cohort: Cohort) -> None:
    """Raise `InputError` if the positive class has too few speakers after the exclusions."""
    case_class = training_cohort.target.positive
    if not case_class:
        return
    if shortfall_text := describe_insufficient_sample_size(
        {case_class: training_cohort.count_group_speakers()[case_class]}
    ):
        raise InputError(
            f"The positive class has {shortfall_text}. Add speakers, or omit `positive` to compare the other classes.",
            code=ErrorCode.TOO_FEW_SPEAKERS,
            parameter="positive",
            column=training_cohort.target.column,
        )


def _compare_class_pairs(
    datasets: list[Dataset],
    feature_groups: FeatureGroups,
    execution_options: ExecutionOptions,
    *,
    confound_columns: list[str],
    portable: bool,
    seed: int,
) -> list[Comparison]:
    """Select and evaluate a model for each pair of training classes."""
    class_pairs = list(combinations(datasets[0].cohort.get_rows_by_group(), 2))
    trackers = execution_options.tracker.split_range(len(class_pairs))
    return [
        run_comparison(
            control_class,
            case_class,
            datasets,
            feature_groups,
            confounds=confound_columns,
            portable=portable,
            comparison_count=len(class_pairs),
            seed=seed,
            execution_options=replace(execution_options, progress=tracker),
        )
        for (control_class, case_class), tracker in zip(class_pairs, trackers, strict=True)
    ]


def _build_dataset_fields(dataset: Dataset, study_settings: SettingsRecord) -> ResultFields:
    incomplete_mask = dataset.model_inputs.isna().any(axis=1)
    return build_result_fields(
        dataset.cohort, dataset.extraction, incomplete_mask=incomplete_mask, has_confound_audit=True, **study_settings
    )


def _merge_test_fields(result_fields: ResultFields, test_fields: ResultFields, *, has_test_corpus: bool) -> None:
    """Add the test set's notices, input files and source to ``result_fields``, in place."""
    if has_test_corpus:
        test_notices = test_fields["notices"] + test_fields["corpus_notices"]
        test_source = test_fields["settings"]["table"] or "another corpus"
    else:
        test_notices = test_fields["notices"]
        test_source = "a column"
    result_fields["notices"] += [notice.add_prefix("Test set: ") for notice in test_notices]
    result_fields["inputs"] += test_fields["inputs"]
    result_fields["settings"]["test"] = test_source


def _describe_test_set(test_fields: ResultFields, training_cohort: Cohort) -> TestCohortRecord:
    return {
        "n_speakers": test_fields["n_speakers"],
        "n_recordings": test_fields["n_recordings"],
        "groups": test_fields["groups"],
        "excluded": test_fields["excluded"],
        "dropped_speakers": train_test_split.get_overlapping_speakers(training_cohort),
    }


def _concatenate_feature_tables(datasets: list[Dataset], *, has_test_corpus: bool) -> pd.DataFrame:
    """Return the rows of all datasets: in table order for one corpus, and with a ``split`` column for two."""
    tables = [dataset.table for dataset in datasets]
    if not has_test_corpus:
        return pd.concat(tables).sort_index().reset_index(drop=True)
    labeled_tables = [
        join_feature_columns(table, pd.DataFrame({"split": partition}, table.index))
        for table, partition in zip(tables, _PARTITION_NAMES, strict=True)
    ]
    return pd.concat(labeled_tables, ignore_index=True)
