"""Replicate the PDD paper's experiment. See docs/papers/pdd.md."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import pandas as pd

from psyvox.analysis.settings import AnalysisSettings
from psyvox.cohort.inclusion import Cohort, extract_cohort_features
from psyvox.corpus.labels import normalize_categories
from psyvox.corpus.reader import Corpus, CorpusSource, read_corpus
from psyvox.corpus.speakers import read_speakers
from psyvox.corpus.target import read_target
from psyvox.dsp.core.frames import NYQUIST_HZ
from psyvox.errors import ErrorCode, InputError
from psyvox.extraction.corpus_features import CorpusMeasurements
from psyvox.extraction.options import define_job
from psyvox.features.sets import f0, pdd, pdd_dct
from psyvox.model_selection.search import REPEAT_COUNT
from psyvox.notices import Notice, NoticeCode
from psyvox.reasons import Reason, ReasonCode
from psyvox.schemas.replication import AnovaExclusionRecord, PddResults
from psyvox.workflows.base_result import Result, serialize_table_rows
from psyvox.workflows.options import SeededOptions, TargetOptions
from psyvox.workflows.provenance import build_result_fields
from psyvox.workflows.replication import published_results
from psyvox.workflows.replication.pdd_anova import run_anovas
from psyvox.workflows.replication.pdd_auc_table import (
    ALL_SPEAKERS,
    ALL_TASKS,
    COLUMNS_BY_FEATURE_GROUP,
    compute_auc_table,
    has_both_sexes,
    has_several_tasks,
)
from psyvox.workflows.replication.pdd_examples import PddExample, select_examples
from psyvox.workflows.replication.speaker_metadata import read_speaker_metadata

MAX_TASK_COUNT = 40
_MIN_CLASS_SPEAKER_COUNT = 2
_CHANCE_AUC = 0.5
_FEATURE_SET_NAMES = (f0.FEATURE_SET.name, pdd.FEATURE_SET.name, pdd_dct.FEATURE_SET.name)
# The job's overall progress at the end of each stage.
_EXTRACTION_END_FRACTION = 0.3
_SEARCH_END_FRACTION = 0.99


@dataclass(frozen=True, kw_only=True, repr=False)
class PddReplication(Result):
    """The result of `psyvox.replicate_pdd`. It also has the attributes of every `Result`.

    Attributes
    ----------
    table1 : pandas.DataFrame
        The bias-corrected AUC of each feature set, task and sex.
    anova : pandas.DataFrame
        A row per speaker group, measure and effect.
    measures : pandas.DataFrame
        The speakers' pooled measures, on which the effects were tested.
    anova_excluded : list of dict
        The ``speaker``, ``reason`` and ``code`` of each speaker who is in Table 1 but not in the ANOVA.
    examples : list of Example
        The excerpts of Figure 1, the control's first.

    Examples
    --------
    >>> import psyvox
    >>> table_path = psyvox.write_demo_corpus("psyvox-demo", speakers=12)
    >>> result = psyvox.replicate_pdd(table_path, jobs=1)
    >>> [example.label for example in result.examples]
    ['control', 'mild or strong']
    """

    job = "replicate pdd"
    schema = PddResults
    tables = ("table1", "anova", "measures", "details")

    table1: pd.DataFrame
    anova: pd.DataFrame
    measures: pd.DataFrame
    anova_excluded: list[AnovaExclusionRecord]
    examples: list[PddExample]

    def _format_finding(self) -> str:
        # These cells are prespecified, so they need no correction for selection.
        is_overall = (self.table1["task"] == ALL_TASKS) & (self.table1["speakers"] == ALL_SPEAKERS)
        overall_cells = self.table1[is_overall]
        if note := overall_cells["note"].iloc[0]:
            return f"the PDD paper's classifiers cannot be run, with {note}."
        control_name, case_name = (group["name"] for group in self.groups)
        auc_texts = [f"{auc:.2f}" for auc in overall_cells["auc"]]
        above_chance_count = int((overall_cells["low"] > _CHANCE_AUC).sum())
        sex_clause = ", each with sex," if self.settings["sex_as_feature"] else ""
        verb = "lie" if above_chance_count > 1 else "lies"
        return (
            f"the PDD paper's three feature sets{sex_clause} score corrected AUCs of "
            f"{', '.join(auc_texts[:-1])} and {auc_texts[-1]} for \u201c{case_name}\u201d against "
            f"\u201c{control_name}\u201d, and {above_chance_count or 'none'} of their 95% intervals {verb} above "
            "chance (0.5)."
        )

    def _list_details(self) -> list[dict[str, Any]]:
        anova_details = [{"kind": "excluded_from_anova"} | exclusion for exclusion in self.anova_excluded]
        return [*super()._list_details(), *anova_details]

    def _serialize(self) -> PddResults:
        return {
            **self._serialize_common_keys(),
            "table1": serialize_table_rows(self.table1),
            "anova": serialize_table_rows(self.anova),
            "anova_excluded": self.anova_excluded,
            "published": published_results.PDD_RESULTS,
        }


@dataclass(frozen=True, kw_only=True)
class PddOptions(SeededOptions, TargetOptions):
    """The keywords of `psyvox.replicate_pdd`."""

    air: bool = False
    bandwidth_hz: float = NYQUIST_HZ


@define_job(PddOptions)
def replicate_pdd(corpus: CorpusSource, options: PddOptions) -> PddReplication:
    """Run the PDD paper's experiment: its model searches and its analyses of variance.

    Parameters
    ----------
    corpus : path or pandas.DataFrame
        A table with ``path``, ``speaker`` and the target. The full Table 1 also needs ``sex`` and ``task``.
    target : str, default "label"
        The column that holds a label or a score.
    positive : object, optional
        The class of the cases. Without it, three or more classes are split by their conventional names.
    scale : str, optional
        For a score, the name of its rating scale.
    cutoff : float, optional
        For a score, the minimum score of a case.
    speaker : str, optional
        The column of speaker ids, if its name is not a recognized one. Each id must be one person.
    seed : int, default 0
        The seed of the folds, the forests and the bootstrap.
    air, bandwidth_hz, encoding, missing_values
        As in `psyvox.study`.
    jobs, cache, scheduler, timeout_s, progress, on_progress
        As in `psyvox.extract`. None of them changes the result.

    Returns
    -------
    PddReplication
        Table 1, the analyses of variance, and the excerpts of Figure 1.

    Raises
    ------
    InputError
        If the table is invalid or ambiguous, has too few speakers, or has more than 40 tasks.

    Examples
    --------
    >>> import psyvox
    >>> table_path = psyvox.write_demo_corpus("psyvox-demo", speakers=12)
    >>> result = psyvox.replicate_pdd(table_path, positive="strong", jobs=1)
    >>> list(result.table1["task"].unique())
    ['interview', 'reading', 'all tasks']
    """
    input_corpus = read_corpus(corpus, encoding=options.encoding, missing_values=options.missing_values)
    speaker_ids = read_speakers(input_corpus, options.speaker)
    target = read_target(
        input_corpus, options.target, positive=options.positive, scale=options.scale, cutoff=options.cutoff
    )
    cohort = Cohort(input_corpus, speaker_ids, target, min_speaker_count=_MIN_CLASS_SPEAKER_COUNT)
    control_classes, case_classes = target.partition_classes()
    cohort.exclude_unused_classes(control_classes, case_classes)
    metadata = read_speaker_metadata(cohort).assign(task=_read_tasks(input_corpus))

    measurements = _extract_complete_features(cohort, options)
    binary_target = cohort.pool_classes(control_classes, case_classes)
    classes = binary_target.classes
    metadata = metadata.assign(label=binary_target.labels).loc[cohort.sort_included_rows(measurements.audio_digests)]

    anova_results = run_anovas(metadata, measurements.frames, classes)
    cohort.notices += [*_collect_design_notices(metadata), *anova_results.notices]
    examples = select_examples(input_corpus, metadata, measurements, classes)
    search_tracker = options.tracker.select_range(_EXTRACTION_END_FRACTION, _SEARCH_END_FRACTION)
    auc_table = compute_auc_table(
        metadata, measurements.table, classes, seed=options.seed, jobs=options.jobs, progress=search_tracker
    )

    common_fields = build_result_fields(
        cohort,
        measurements,
        sex_as_feature=has_both_sexes(metadata),
        encoding=options.encoding,
        repeats=REPEAT_COUNT,
        seed=options.seed,
    )
    result = PddReplication(
        examples=examples,
        table1=auc_table,
        anova=anova_results.effects,
        measures=anova_results.measures,
        anova_excluded=anova_results.exclusions,
        **common_fields,
    )
    result.log_warnings()
    return result


def _read_tasks(corpus: Corpus) -> pd.Series:
    """Return the task of each row, or ``""``. A task named `ALL_TASKS` is quoted, since that name is reserved."""
    tasks = normalize_categories(corpus.table.get("task", pd.Series("", corpus.table.index)))
    if tasks.nunique() > MAX_TASK_COUNT:
        raise InputError(
            f"The column 'task' has {tasks.nunique()} distinct values, over the limit of {MAX_TASK_COUNT}. "
            "Use task categories, such as reading and interview, or rename the column.",
            code=ErrorCode.LIMIT_EXCEEDED,
            column="task",
        )
    return tasks.replace(ALL_TASKS, f"\u201c{ALL_TASKS}\u201d")


def _extract_complete_features(cohort: Cohort, options: PddOptions) -> CorpusMeasurements:
    """Extract the paper's features and frames, and exclude from ``cohort`` the rows that lack a Table 1 feature."""
    settings = AnalysisSettings(pitch="srh", air=options.air, bandwidth_hz=options.bandwidth_hz)
    extraction_options = options.select_progress_range(0, _EXTRACTION_END_FRACTION)
    (measurements,) = extract_cohort_features(
        [cohort], _FEATURE_SET_NAMES, settings, extraction_options, frame_set_names=_FEATURE_SET_NAMES
    )
    required_columns = [column for columns in COLUMNS_BY_FEATURE_GROUP.values() for column in columns]
    is_incomplete = measurements.table[required_columns].isna().any(axis=1)
    reasons = measurements.table["missing"].map(partial(Reason, ReasonCode.INCOMPLETE_FEATURES))
    cohort.exclude_rows(is_incomplete, reasons)
    return measurements


def _collect_design_notices(metadata: pd.DataFrame) -> list[Notice]:
    """Return a notice for each part of the paper's design that missing tasks or sexes in ``metadata`` affect."""
    notices = []
    if not has_several_tasks(metadata):
        message = (
            "The table names fewer than two tasks, so the cells by task and the ANOVA's task factor were left out."
        )
        notices.append(Notice(NoticeCode.TOO_FEW_TASKS, message))
    missing_sex_count = metadata.loc[metadata["sex"] == "", "speaker"].nunique()
    if not any(metadata["sex"]):
        message = (
            "Half or more of the speakers have no sex (F or M), so the cells by sex were left out and the ANOVA is of "
            "everyone."
        )
        notices.append(Notice(NoticeCode.SEX_MOSTLY_MISSING, message))
    elif missing_sex_count:
        message = f"Speakers with no sex (F or M): {missing_sex_count}. They are only in the cells for everyone."
        notices.append(Notice(NoticeCode.SEX_PARTLY_MISSING, message))
    return notices
