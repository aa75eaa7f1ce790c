"""Cohorts: the included rows of a corpus, and the reason for each exclusion."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from itertools import product
from typing import override

import pandas as pd

from psyvox.analysis.settings import AnalysisSettings
from psyvox.corpus.labels import is_probable_misspelling
from psyvox.corpus.reader import Corpus
from psyvox.corpus.target import ClassificationTarget, Target
from psyvox.corpus.validation import collect_corpus_warnings, find_unlisted_recordings, make_unlisted_notices
from psyvox.errors import ErrorCode, InputError, format_truncated_list
from psyvox.extraction.common_bandwidth import extract_at_common_bandwidth
from psyvox.extraction.corpus_features import CorpusMeasurements
from psyvox.extraction.duplicates import make_converted_copy_notices
from psyvox.extraction.options import ExecutionOptions
from psyvox.extraction.quality_warnings import make_quality_notices
from psyvox.model_selection.cross_validation import FOLD_COUNT
from psyvox.notices import Notice, NoticeCode
from psyvox.reasons import Reason, ReasonCode
from psyvox.schemas.results import ExclusionRecord
from psyvox.utils.categories import is_shareable_category

MIN_SPEAKERS_PER_CLASS = FOLD_COUNT
MAX_RECORDING_COUNT = 20_000
_MAX_REPORTED_REASON_COUNT = 3


class BaseCohort(ABC):
    """The rows of a corpus, with the first exclusion reason that applies to each.

    Parameters
    ----------
    corpus : Corpus
        The recordings.
    speakers : Series of str
        The speaker id of each row.
    label_column : str
        The source column of `labels`. A row with no label is excluded.
    initial_notices : list of Notice
        The warnings about the corpus.

    Attributes
    ----------
    notices : list of Notice
        The warnings for the report. Later steps append to it.
    row_identifiers : DataFrame
        The ``path`` and ``speaker`` of each row.
    exclusion_reasons : Series of Reason or None
        The reason of each excluded row, and None for each included row.
    """

    def __init__(self, corpus: Corpus, speakers: pd.Series, label_column: str, initial_notices: list[Notice]) -> None:
        if speakers.name == label_column:
            raise InputError(
                f"The column {label_column!r} is both the target and the speaker id. Rename it, e.g. to 'label'.",
                code=ErrorCode.CONFLICTING_PARAMETERS,
                parameter="target",
                column=label_column,
            )
        self.corpus = corpus
        self.speakers = speakers
        self.label_column = label_column
        self.notices = initial_notices
        self.row_identifiers = pd.DataFrame({"path": corpus.table.get("path", ""), "speaker": speakers})
        self.exclusion_reasons = pd.Series([None] * len(speakers), speakers.index, dtype=object)
        self.exclude_rows(speakers == "", Reason.from_code(ReasonCode.NO_SPEAKER))
        self.exclude_rows(self.labels == "", Reason(ReasonCode.NO_TARGET, f"the row has no value of {label_column!r}"))

    @property
    @abstractmethod
    def labels(self) -> pd.Series:
        """The group or visit of each row, or ``""``. Duplicates of a recording must have the same label."""

    def get_target_settings(self) -> dict[str, object]:
        """Return the settings of a result that describe its target.

        Returns
        -------
        dict
            ``target``, ``positive``, ``scale`` and ``cutoff``; all None if the cohort has no target.
        """
        return dict.fromkeys(("target", "positive", "scale", "cutoff"))

    @property
    def included_rows(self) -> pd.Index:
        """The labels of the included rows."""
        return self.exclusion_reasons.index[self.exclusion_reasons.isna()]

    @property
    def exclusion_details(self) -> pd.Series:
        """The detail of each excluded row's reason."""
        return self.exclusion_reasons.dropna().map(lambda reason: reason.detail)

    @property
    def exclusion_records(self) -> list[ExclusionRecord]:
        """A record of each excluded row."""
        exclusions = self.row_identifiers.assign(reason=self.exclusion_reasons).dropna(subset="reason")
        return [
            {"row": row, "path": path, "speaker": speaker_id, "reason": reason.detail, "code": reason.code.value}
            for row, path, speaker_id, reason in exclusions.itertuples(name=None)
        ]

    def sort_included_rows(self, content: pd.DataFrame | pd.Series) -> pd.Index:
        """Return the included rows in a canonical order, so that results do not depend on the table's row order.

        Parameters
        ----------
        content : DataFrame or Series
            Values that distinguish the rows of one speaker, such as features or audio digests.

        Returns
        -------
        Index
            Row labels, sorted by speaker id, hash of ``content``, label and path.
        """
        sort_keys = self.row_identifiers.assign(
            content=pd.util.hash_pandas_object(content, index=False), label=self.labels
        )
        return sort_keys.loc[self.included_rows].sort_values(["speaker", "content", "label", "path"]).index

    def exclude_rows(self, row_mask: pd.Series, reason: Reason | pd.Series) -> None:
        """Exclude the rows in ``row_mask``. A row that is already excluded retains its reason.

        Parameters
        ----------
        row_mask : Series of bool
            True for each row to exclude.
        reason : Reason or Series of Reason
            One reason for all rows, or one for each row.
        """
        self.exclusion_reasons = self.exclusion_reasons.mask(row_mask & self.exclusion_reasons.isna(), reason)

    def exclude_duplicates(
        self, content: pd.DataFrame | pd.Series, *, description: str, excludes_consistent_duplicates: bool
    ) -> None:
        """Exclude rows with equal ``content``. If they differ in speaker id or label, all of them are excluded.

        Parameters
        ----------
        content : DataFrame or Series
            The values to compare, indexed by row.
        description : str
            The start of each reason's detail, such as ``"the same audio"``.
        excludes_consistent_duplicates : bool
            Whether to retain only the first of several duplicates that have the same speaker id and label.
        """
        rows = self.included_rows.intersection(content.index)
        content_hashes = pd.util.hash_pandas_object(content.loc[rows], index=False)
        for duplicate_rows in rows.groupby(content_hashes).values():
            if len(duplicate_rows) == 1:
                continue
            if self.speakers[duplicate_rows].nunique() > 1 or self.labels[duplicate_rows].nunique() > 1:
                detail = (
                    f"{description} under different speakers or groups, in rows {format_truncated_list(duplicate_rows)}"
                )
                self.exclusion_reasons[duplicate_rows] = Reason(ReasonCode.CONFLICTING_DUPLICATE, detail)
            elif excludes_consistent_duplicates:
                detail = f"{description} as row {duplicate_rows[0]}"
                self.exclusion_reasons[duplicate_rows[1:]] = Reason(ReasonCode.DUPLICATE, detail)

    def exclude_unusable_recordings(self, extraction: CorpusMeasurements) -> None:
        """Exclude failed and duplicate recordings, and then validate the sample size.

        Parameters
        ----------
        extraction : Measured
            The extraction result of this cohort's corpus.
        """
        self.exclude_rows(extraction.failures.notna(), extraction.failures)
        self.exclude_duplicates(
            extraction.audio_digests, description="the same audio", excludes_consistent_duplicates=True
        )
        self.validate_sample_size()

    def validate_sample_size(self) -> None:
        """Raise `InputError` if more than `MAX_RECORDING_COUNT` rows are included."""
        recording_count = len(self.included_rows)
        if recording_count > MAX_RECORDING_COUNT:
            raise InputError(
                f"{recording_count} recordings are over the limit of {MAX_RECORDING_COUNT}. "
                "Reduce the number of recordings per speaker.",
                code=ErrorCode.LIMIT_EXCEEDED,
            )


class LongitudinalCohort(BaseCohort):
    """A cohort with no target, whose rows are labeled by visit.

    Parameters
    ----------
    corpus : Corpus
        The recordings.
    speakers : Series of str
        The speaker id of each row.
    visits : Series of str
        The visit of each row, or ``""`` to exclude it.
    """

    def __init__(self, corpus: Corpus, speakers: pd.Series, visits: pd.Series) -> None:
        self.visits = visits
        corpus_notices = collect_corpus_warnings(corpus, None, skipped_columns=[speakers.name])
        super().__init__(corpus, speakers, visits.name, corpus_notices)
        self.validate_sample_size()

    @property
    @override
    def labels(self) -> pd.Series:
        return self.visits


class Cohort(BaseCohort):
    """A cohort with a target, whose rows are labeled by class or by stratum.

    Parameters
    ----------
    corpus : Corpus
        The recordings.
    speakers : Series of str
        The speaker id of each row.
    target : Target
        The class or rating of each row.
    min_speaker_count : int
        The minimum number of speakers that at least two groups must each have.
    """

    def __init__(
        self, corpus: Corpus, speakers: pd.Series, target: Target, *, min_speaker_count: int = MIN_SPEAKERS_PER_CLASS
    ) -> None:
        self.target = target
        self._min_speaker_count = min_speaker_count
        self._excluded_class_sizes: dict[str, int] = {}
        corpus_notices = collect_corpus_warnings(corpus, target, skipped_columns=[speakers.name])
        super().__init__(corpus, speakers, target.column, corpus_notices)
        self._validate_class_spellings()
        self.validate_sample_size()

    @property
    @override
    def labels(self) -> pd.Series:
        return self.target.labels

    @override
    def get_target_settings(self) -> dict[str, object]:
        target = self.target
        return {"target": target.column, "positive": target.positive, "scale": target.scale, "cutoff": target.cutoff}

    def get_rows_by_group(self) -> dict[str, pd.Index]:
        """Return the included rows of each group.

        Returns
        -------
        dict of str to Index
            Row labels by group name, controls first. Empty groups are omitted.
        """
        labels = self.target.labels[self.included_rows]
        rows_by_group = {group_name: labels.index[labels == group_name] for group_name in self.target.group_names}
        return {group_name: rows for group_name, rows in rows_by_group.items() if len(rows)}

    def exclude_small_classes(self) -> None:
        """Exclude the classes with fewer than `MIN_SPEAKERS_PER_CLASS` speakers, provided that two classes remain.

        Such classes cannot be compared, and excluding them prevents them from affecting the other comparisons.
        """
        self.validate_sample_size()
        small_class_sizes = {
            class_name: speaker_count
            for class_name, speaker_count in self.count_group_speakers().items()
            if speaker_count < MIN_SPEAKERS_PER_CLASS
        }
        if len(self.target.group_names) - len(small_class_sizes) < 2:
            return
        for class_name, speaker_count in small_class_sizes.items():
            if class_name not in self._excluded_class_sizes:
                subject = f"The class \u201c{class_name}\u201d"
                if not is_shareable_category(class_name, speaker_count):
                    subject = f"The class in row {self.target.labels.eq(class_name).idxmax()}"
                message = (
                    f"{subject} was left out: {speaker_count} of its speakers can be used, "
                    f"and {MIN_SPEAKERS_PER_CLASS} are needed."
                )
                self.notices.append(Notice(NoticeCode.CLASS_TOO_SMALL, message))
        self._excluded_class_sizes = small_class_sizes
        reason = Reason(ReasonCode.CLASS_TOO_SMALL, f"its class has fewer than {MIN_SPEAKERS_PER_CLASS} speakers")
        self.exclude_rows(self.target.labels.isin(small_class_sizes), reason)

    def exclude_unused_classes(self, control_classes: list[str], case_classes: list[str]) -> None:
        """Exclude every class that is neither a control class nor a case class, and add a notice for it.

        Parameters
        ----------
        control_classes, case_classes : list of str
            The names of the classes to retain.
        """
        reason = Reason(ReasonCode.CLASS_UNUSED, "its class is neither the cases' nor the controls'")
        for class_name in self.target.group_names:
            if class_name not in (*control_classes, *case_classes):
                self.exclude_rows(self.target.labels == class_name, reason)
                message = f"The class \u201c{class_name}\u201d was left out: it is not taken for cases or controls."
                self.notices.append(Notice(NoticeCode.CLASS_UNUSED, message))

    def pool_classes(
        self, control_classes: list[str], case_classes: list[str], *, reference_target: Target | None = None
    ) -> ClassificationTarget:
        """Replace the target with a binary one that pools the control classes and the case classes.

        Parameters
        ----------
        control_classes, case_classes : list of str
            The names of the classes to pool.
        reference_target : Target or None
            A target whose class names are reused. By default, the names derive from the classes with included rows.

        Returns
        -------
        ClassificationTarget
            The new target.
        """
        if not isinstance(self.target, ClassificationTarget):
            raise TypeError(f"Only classes can be pooled, and the target {self.target.column!r} is a rating.")
        rows_by_class = self.get_rows_by_group()
        control_classes = [name for name in control_classes if name in rows_by_class] or control_classes
        case_classes = [name for name in case_classes if name in rows_by_class] or case_classes
        self.target = self.target.pool_classes(
            control_classes, case_classes, names=reference_target.group_names if reference_target else None
        )
        self.validate_sample_size()
        has_merged_classes = len(control_classes) > 1 or len(case_classes) > 1
        if has_merged_classes and not reference_target:
            control_name, case_name = self.target.classes
            message = f"This needs two groups, so \u201c{case_name}\u201d is set against \u201c{control_name}\u201d."
            self.notices.append(Notice(NoticeCode.CLASSES_POOLED, message))
        return self.target

    def count_group_speakers(self) -> dict[str, int]:
        """Count the included speakers of each group.

        Returns
        -------
        dict of str to int
            Speaker counts by group name. A class that was excluded as too small has its count before the exclusion.
        """
        labeled_rows = self.row_identifiers.assign(label=self.target.labels).loc[self.included_rows]
        return count_speakers_by_class(labeled_rows, self.target.group_names) | self._excluded_class_sizes

    @override
    def validate_sample_size(self) -> None:
        """Raise `InputError` if there are too many recordings, or too few speakers to split."""
        super().validate_sample_size()
        group_sizes = self.count_group_speakers()
        speaker_count = self.speakers[self.included_rows].nunique()
        is_stratified = self._min_speaker_count >= MIN_SPEAKERS_PER_CLASS  # A test set has no folds to stratify.
        usable_count = self.target.count_usable_speakers(group_sizes, speaker_count, is_stratified=is_stratified)
        if usable_count < self._min_speaker_count:
            raise InputError(self._format_sample_size_error(group_sizes), code=ErrorCode.TOO_FEW_SPEAKERS)

    def _format_sample_size_error(self, group_sizes: dict[str, int]) -> str:
        """Return a message with ``group_sizes``, the most frequent exclusion reasons and a remedy."""
        size_summary = self.target.format_group_sizes(group_sizes)
        remedy = "Add speakers" if self.target.cutoff is None else "Add speakers, or choose another `cutoff`"
        if detail_counts := Counter(self.exclusion_details):
            frequent_details = detail_counts.most_common(_MAX_REPORTED_REASON_COUNT)
            reason_summary = "; ".join(f"{detail} ({row_count})" for detail, row_count in frequent_details)
            size_summary += (
                f", after excluding {detail_counts.total()} of {len(self.exclusion_reasons)} rows: {reason_summary}"
            )
            remedy = f"Correct those rows or {remedy.lower()}"
        if any(reason.code is ReasonCode.FILE_NOT_FOUND for reason in self.exclusion_reasons.dropna()):
            remedy += f". Paths are relative to {self.corpus.root}"
        return f"Too few speakers: {size_summary}. Each group requires at least {self._min_speaker_count}. {remedy}."

    def _validate_class_spellings(self) -> None:
        """Raise `InputError` if, among three or more classes, a small one is probably a misspelling of a larger."""
        if not isinstance(self.target, ClassificationTarget):
            return
        class_sizes = self.count_group_speakers()
        if len(class_sizes) <= 2:
            return
        for class_name, reference_name in product(class_sizes, repeat=2):
            is_small = class_sizes[class_name] < min(class_sizes[reference_name], MIN_SPEAKERS_PER_CLASS)
            if is_small and is_probable_misspelling(class_name, reference_name):
                raise InputError(
                    f"In the column {self.target.column!r}, {self.target.describe_class(class_name)} is probably a "
                    f"misspelling of {reference_name!r}. Correct it, or clear the cell to exclude the row.",
                    code=ErrorCode.INCONSISTENT_LABELS,
                    row=int((self.target.labels == class_name).idxmax()),
                    column=self.target.column,
                )


def extract_cohort_features(
    cohorts: Sequence[BaseCohort],
    set_names: tuple[str, ...],
    settings: AnalysisSettings,
    execution_options: ExecutionOptions,
    *,
    frame_set_names: tuple[str, ...],
) -> list[CorpusMeasurements]:
    """Extract the features of all cohorts at a common bandwidth, and exclude failed and duplicate recordings.

    Parameters
    ----------
    cohorts : sequence of BaseCohort
        The training cohort, followed by any test cohort. Their exclusions and notices are updated in place.
    set_names : tuple of str
        The feature sets to extract.
    settings : Settings
        The analysis settings.
    execution_options : ExecutionOptions
        The options for workers, caching and progress.
    frame_set_names : tuple of str
        The feature sets whose frame-level arrays are retained.

    Returns
    -------
    list of Measured
        One extraction result for each cohort.
    """
    selections = [(cohort.corpus, cohort.included_rows) for cohort in cohorts]
    extractions = extract_at_common_bandwidth(
        selections, set_names, settings, execution_options, frame_sets=frame_set_names
    )
    signature_tables = []
    for cohort, extraction in zip(cohorts, extractions, strict=True):
        cohort.exclude_unusable_recordings(extraction)
        cohort.notices += make_quality_notices(
            extraction.table.loc[cohort.included_rows], cohort.row_identifiers["path"]
        )
        signature_table = cohort.row_identifiers.assign(
            signature=extraction.fingerprints, digest=extraction.audio_digests
        )
        signature_tables.append(signature_table.loc[cohort.included_rows])
    test_tables = [table.rename("{} of the test set".format) for table in signature_tables[1:]]
    recordings = pd.concat([signature_tables[0], *test_tables])
    training_cohort = cohorts[0]
    training_cohort.notices += make_converted_copy_notices(
        recordings["signature"], recordings["digest"], recordings["path"], recordings["speaker"]
    )
    unlisted_files = find_unlisted_recordings(*(cohort.corpus for cohort in cohorts))
    training_cohort.notices += make_unlisted_notices(unlisted_files)
    return extractions


def count_speakers_by_class(table: pd.DataFrame, class_names: tuple[str, ...]) -> dict[str, int]:
    """Count the distinct speakers of each class.

    Parameters
    ----------
    table : DataFrame
        Rows with the columns ``speaker`` and ``label``.
    class_names : tuple of str
        The labels to count.

    Returns
    -------
    dict of str to int
        Speaker counts by class name.
    """
    return {class_name: table.loc[table["label"] == class_name, "speaker"].nunique() for class_name in class_names}


def describe_insufficient_sample_size(
    class_sizes: dict[str, int], min_speaker_count: int = MIN_SPEAKERS_PER_CLASS
) -> str:
    """Return the note for a result table's cell if one of its classes has too few speakers.

    Parameters
    ----------
    class_sizes : dict of str to int
        Speaker counts by class name.
    min_speaker_count : int
        The number of speakers that each class requires.

    Returns
    -------
    str
        The note, or ``""`` if every class is large enough.
    """
    if min(class_sizes.values()) >= min_speaker_count:
        return ""
    size_summary = " and ".join(f"{speaker_count} in {class_name}" for class_name, speaker_count in class_sizes.items())
    return f"too few speakers: {size_summary}, and each needs {min_speaker_count}"
