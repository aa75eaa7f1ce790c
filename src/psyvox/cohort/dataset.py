"""Build the training and test datasets of a study from its cohorts."""

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from itertools import compress

import pandas as pd

from psyvox.analysis.settings import AnalysisSettings
from psyvox.cohort.covariates import (
    Covariate,
    list_audited_columns,
    read_covariates,
    require_unambiguous_covariates,
    select_covariate_columns,
)
from psyvox.cohort.inclusion import Cohort, extract_cohort_features
from psyvox.cohort.model_inputs import select_model_inputs
from psyvox.cohort.train_test_split import exclude_overlapping_content, prefix_test_set_errors
from psyvox.cohort.user_features import (
    STATUS_COLUMNS,
    read_column_provenance,
    read_user_features,
    select_identifiable_rows,
)
from psyvox.errors import ErrorCode, InputError
from psyvox.extraction.corpus_features import CorpusMeasurements
from psyvox.extraction.feature_table import is_feature_table, join_feature_columns
from psyvox.extraction.options import ExecutionOptions
from psyvox.extraction.voiced_frames import FRAME_SETS, build_voiced_frames
from psyvox.features.provenance import (
    PROVENANCE_COLUMN,
    Provenance,
    format_provenance,
    make_provenance,
    merge_provenance,
)
from psyvox.features.sets import DEFAULT_SETS, FEATURE_SETS, list_set_columns
from psyvox.io.tables.column_names import COLUMN_SYNONYMS, normalize_name
from psyvox.io.tables.csv_writer import FORMAT_COLUMN
from psyvox.model_selection.feature_groups import FRAME_GROUP, FeatureGroups, build_feature_groups
from psyvox.models.base import Samples
from psyvox.models.vtln.training_data import compute_frame_limit
from psyvox.reasons import Reason, ReasonCode

# Model selection fits about 700 Gaussian mixtures. Frames overlap by two thirds, so subsampling loses little.
_MAX_SEARCH_FRAME_COUNT = 30_000
_MIN_OBSERVED_FRACTION = 0.95
_BUILTIN_COLUMN_PREFIXES = {"audio", *FEATURE_SETS}
_USER_FEATURE_GROUP = "columns"


@dataclass(frozen=True)
class Dataset:
    """The data of one partition of a study: training or test.

    Attributes
    ----------
    cohort : Cohort
        The included and excluded rows.
    extraction : Measured or None
        The extraction result, or None if no audio was analyzed.
    table : DataFrame
        All rows of the corpus, joined with the extracted columns.
    model_inputs : DataFrame of shape (n_included_rows, n_features)
        The model inputs, in an order that is independent of the row order of the table.
    provenance : Provenance
        How the features were computed, including those that were read from the table.
    """

    cohort: Cohort
    extraction: CorpusMeasurements | None
    table: pd.DataFrame
    model_inputs: pd.DataFrame
    provenance: Provenance

    def select_samples(
        self, group_name: str, groups: FeatureGroups, rows: pd.Index, *, training_recording_count: int
    ) -> Samples:
        """Return the input of a model for one feature group.

        Frames carry no speaker id, so each recording has its own warp factor and is scored independently.

        Parameters
        ----------
        group_name : str
            A key of ``groups.columns``, or `FRAME_GROUP`.
        groups : Groups
            The feature groups.
        rows : Index
            The row labels to select.
        training_recording_count : int
            The number of training recordings, which determines the frame limit per recording.

        Returns
        -------
        ndarray
            Floats of shape (n_rows, n_features), or for `FRAME_GROUP` the subsampled `VoicedFrames` of each row.
        """
        if group_name != FRAME_GROUP or self.extraction is None:
            return self.model_inputs.loc[rows, groups.columns[group_name]].to_numpy(float)
        max_frame_count = compute_frame_limit(_MAX_SEARCH_FRAME_COUNT, training_recording_count)
        subsampled_frames = []
        for row in rows:
            frames = build_voiced_frames(self.extraction, row)
            subsampled_frames.append(frames.subsample_frames(max_frame_count) if frames else frames)
        return pd.Series(subsampled_frames).to_numpy()

    def collect_covariates(self, confound_columns: Sequence[str]) -> list[Covariate]:
        """Read the covariates of the included rows.

        Parameters
        ----------
        confound_columns : sequence of str
            The columns to read in addition to the built-in covariates.

        Returns
        -------
        list of Covariate
            With the row order of the model inputs.
        """
        rows = self.model_inputs.index
        pause_features = self.extraction.pause_spectra.loc[rows] if self.extraction else None
        table = select_covariate_columns(self.table, self.cohort.corpus.missing_values, confound_columns)
        return read_covariates(
            table.loc[rows],
            self.cohort.speakers[rows],
            target_column=self.cohort.target.column,
            confound_columns=confound_columns,
            pause_features=pause_features,
        )

    def find_unaudited_columns(self, used_columns: Iterable[str]) -> list[str]:
        """Return the non-constant columns of the corpus table that have no role in the study.

        Parameters
        ----------
        used_columns : iterable of str
            The columns that were specified as features, confounds or the split.

        Returns
        -------
        list of str
            The names as they are spelled in the header of the table.
        """
        corpus = self.cohort.corpus
        table = corpus.table
        assigned_columns = {*used_columns, PROVENANCE_COLUMN, self.cohort.target.column, self.cohort.speakers.name}
        assigned_columns.update(list_audited_columns(table))
        assigned_columns.update(COLUMN_SYNONYMS.keys() - {"label", "date"})
        assigned_columns.update(column for column in table if normalize_name(column) == "split")
        if is_feature_table(table):
            assigned_columns.update(STATUS_COLUMNS)
            assigned_columns.update(column for column in table if column.partition(".")[0] in _BUILTIN_COLUMN_PREFIXES)
        unassigned_columns = [column for column in table if column not in assigned_columns]
        unassigned_table = table.loc[self.model_inputs.index, unassigned_columns]
        return [
            corpus.original_column_names.get(column, column)
            for column in unassigned_table
            if unassigned_table[column].nunique() > 1
        ]


def build_datasets(
    cohorts: Sequence[Cohort],
    set_names: tuple[str, ...],
    column_patterns: list[str] | None,
    settings: AnalysisSettings,
    execution_options: ExecutionOptions,
    *,
    confounds: Sequence[str],
) -> tuple[list[Dataset], FeatureGroups, list[str]]:
    """Extract or read the features of each cohort, and select those that are usable.

    Parameters
    ----------
    cohorts : sequence of Cohort
        The training cohort, followed by any test cohort. Rows are excluded from them in place.
    set_names : tuple of str
        The feature sets to extract from the audio.
    column_patterns : list of str or None
        Names or glob patterns of the feature columns to read from the table.
    settings : Settings
        The analysis settings.
    execution_options : ExecutionOptions
        The options for workers, caching and progress.
    confounds : sequence of str
        The confound columns, which no wildcard in ``column_patterns`` matches.

    Returns
    -------
    datasets : list of Material
        One for each cohort.
    groups : Groups
        The candidate feature groups.
    unused_columns : list of str
        The features that are constant or too often missing in the training rows.
    """
    training_cohort, *test_cohorts = cohorts
    for cohort in cohorts:
        reserved_columns = [cohort.speakers.name, cohort.target.column]
        with _select_error_context(cohort, training_cohort):
            require_unambiguous_covariates(cohort.corpus, confounds, reserved_columns=reserved_columns)

    columns_by_group = {set_name: list_set_columns(set_name, settings=settings) for set_name in set_names}
    user_tables = []
    if column_patterns is not None:
        reserved_columns = [
            *list_set_columns(*set_names, settings=settings),
            *set(confounds).difference(column_patterns),
        ]
        user_tables = _read_user_tables(cohorts, column_patterns, reserved_columns)
        columns_by_group[_USER_FEATURE_GROUP] = list(user_tables[0].columns)

    extractions = []
    if set_names:
        extractions = extract_cohort_features(
            cohorts, set_names, settings, execution_options, frame_set_names=FRAME_SETS
        )
    for test_extraction in extractions[1:]:
        training_digests = extractions[0].audio_digests[training_cohort.included_rows]
        exclude_overlapping_content(
            training_cohort, training_digests.to_frame(), test_extraction.audio_digests.to_frame()
        )
    training_cohort.exclude_small_classes()
    for test_cohort in test_cohorts:
        is_trained_class = test_cohort.target.labels.isin(training_cohort.get_rows_by_group())
        reason = Reason(ReasonCode.CLASS_UNUSED, "its class is not among those that were trained on")
        test_cohort.exclude_rows(~is_trained_class, reason)

    extraction_provenance = make_provenance(set_names, extractions[0].settings) if extractions else None
    provenance = _merge_table_provenance(extraction_provenance, cohorts, user_tables)
    feature_columns = [column for group_columns in columns_by_group.values() for column in group_columns]
    datasets = []
    for index, cohort in enumerate(cohorts):
        extraction = extractions[index] if extractions else None
        user_table = user_tables[index] if user_tables else None
        datasets.append(_build_dataset(cohort, extraction, user_table, feature_columns, provenance))

    is_usable = _compute_usable_feature_mask(datasets[0], columns_by_group.get(_USER_FEATURE_GROUP, []))
    usable_columns_by_group = {
        group_name: list(compress(group_columns, is_usable[group_columns]))
        for group_name, group_columns in columns_by_group.items()
    }
    groups = build_feature_groups(usable_columns_by_group)
    if not groups.columns:
        raise InputError(
            "Every feature is constant or too often missing in the training rows, so no model can be fitted.",
            code=ErrorCode.NO_USABLE_FEATURES,
        )
    datasets = [replace(dataset, model_inputs=dataset.model_inputs.loc[:, is_usable]) for dataset in datasets]
    return datasets, groups, list(is_usable.index[~is_usable])


def _select_error_context(cohort: Cohort, training_cohort: Cohort) -> AbstractContextManager[None]:
    """Return a context that attributes errors to the test set, unless ``cohort`` is ``training_cohort``."""
    return nullcontext() if cohort is training_cohort else prefix_test_set_errors()


def _read_user_tables(
    cohorts: Sequence[Cohort], column_patterns: list[str], reserved_columns: list[str]
) -> list[pd.DataFrame]:
    """Return each cohort's user features, and exclude training speakers whose values recur in a test cohort."""
    training_cohort, *test_cohorts = cohorts
    training_table = read_user_features(
        training_cohort.corpus, column_patterns, training_cohort, reserved_columns=reserved_columns
    )
    user_columns = list(training_table.columns)
    user_tables = [training_table]
    for test_cohort in test_cohorts:
        with prefix_test_set_errors():
            test_table = read_user_features(test_cohort.corpus, user_columns, test_cohort, reserved_columns=())[
                user_columns
            ]
        user_tables.append(test_table)
        exclude_overlapping_content(training_cohort, select_identifiable_rows(training_table), test_table)
    return user_tables


def _merge_table_provenance(
    provenance: Provenance | None, cohorts: Sequence[Cohort], user_tables: list[pd.DataFrame]
) -> Provenance:
    """Return ``provenance`` merged with the provenance of each cohort's user features."""
    for cohort, user_table in zip(cohorts, user_tables, strict=False):
        table_provenance = read_column_provenance(
            cohort.corpus.table.loc[cohort.included_rows], list(user_table.columns)
        )
        with _select_error_context(cohort, cohorts[0]):
            provenance = merge_provenance(provenance, table_provenance) if provenance else table_provenance
    return provenance or Provenance()


def _build_dataset(
    cohort: Cohort,
    extraction: CorpusMeasurements | None,
    user_table: pd.DataFrame | None,
    feature_columns: list[str],
    provenance: Provenance,
) -> Dataset:
    """Join the corpus table with the extracted and user features, and select the model inputs."""
    table = cohort.corpus.table
    if extraction is not None:
        table = join_feature_columns(table, extraction.table)
    if user_table is not None:
        table = pd.DataFrame(dict(table.items()) | dict(user_table.items()))
    sorted_rows = cohort.sort_included_rows(table[feature_columns])
    model_inputs = select_model_inputs(table.loc[sorted_rows], feature_columns)
    table = table.drop(columns=FORMAT_COLUMN, errors="ignore")
    if extraction is not None and user_table is not None:
        table[PROVENANCE_COLUMN] = format_provenance(provenance)
    return Dataset(cohort, extraction, table, model_inputs, provenance)


def _compute_usable_feature_mask(training_dataset: Dataset, user_columns: list[str]) -> pd.Series:
    """Return a mask of the features that vary and, unless they are external, are rarely missing.

    If a feature is often missing, such as one that requires a long recording, a model could learn its missingness.
    """
    model_inputs = training_dataset.model_inputs
    builtin_columns = list_set_columns(*DEFAULT_SETS) if is_feature_table(training_dataset.cohort.corpus.table) else []
    is_external = model_inputs.columns.isin(user_columns) & ~model_inputs.columns.isin(builtin_columns)
    has_variance = model_inputs.max() > model_inputs.min()
    is_mostly_observed = model_inputs.notna().mean() >= _MIN_OBSERVED_FRACTION
    return has_variance & (is_mostly_observed | is_external)
