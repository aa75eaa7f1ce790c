"""Build the fields of a result that describe its sample and its settings."""

from typing import Unpack, cast

import pandas as pd

from psyvox.analysis.settings import serialize_settings
from psyvox.cohort.descriptive_statistics import describe_groups
from psyvox.cohort.inclusion import BaseCohort, Cohort
from psyvox.evaluation.group_imbalance import collect_imbalance_notices
from psyvox.extraction.corpus_features import CorpusMeasurements
from psyvox.extraction.feature_table import join_feature_columns
from psyvox.model_selection.cross_validation import FOLD_COUNT
from psyvox.schemas.results import SettingsRecord
from psyvox.stats.bootstrap import BOOTSTRAP_COUNT
from psyvox.workflows.base_result import ResultFields
from psyvox.workflows.demo import is_synthetic


def build_result_fields(
    cohort: BaseCohort,
    measurements: CorpusMeasurements | None,
    *,
    incomplete_mask: pd.Series | None = None,
    has_confound_audit: bool = False,
    **job_settings: Unpack[SettingsRecord],
) -> ResultFields:
    """Build the constructor arguments that every `Result` takes.

    Parameters
    ----------
    cohort : BaseCohort
        The included and excluded rows.
    measurements : Measured or None
        The extracted features; None if the job read no audio.
    incomplete_mask : Series of bool, optional
        True for each row that lacks at least one feature.
    has_confound_audit : bool
        Whether the job audits confounds itself. If not, notices report the imbalances between the groups.
    **job_settings
        Job-specific keys of ``settings`` in ``results.json``.

    Returns
    -------
    ResultFields
    """
    corpus = cohort.corpus
    table = join_feature_columns(corpus.table, measurements.table) if measurements else corpus.table
    notices = list(cohort.notices)
    if isinstance(cohort, Cohort) and not has_confound_audit:
        pauses = measurements.pause_spectra if measurements else None
        notices += collect_imbalance_notices(cohort, table, pauses)
    if incomplete_mask is None:
        incomplete_mask = pd.Series(False, table.index)
    return {
        "n_speakers": cohort.speakers[cohort.included_rows].nunique(),
        "n_recordings": len(cohort.included_rows),
        "groups": describe_groups(cohort, table, incomplete_mask),
        "excluded": cohort.exclusion_records,
        "notices": notices,
        "corpus_notices": list(corpus.notices),
        "settings": _build_settings_record(cohort, measurements, job_settings),
        "analysis_settings": measurements.settings if measurements else None,
        "synthetic": is_synthetic(corpus),
        "inputs": corpus.list_input_files(),
    }


def _build_settings_record(
    cohort: BaseCohort, measurements: CorpusMeasurements | None, job_settings: SettingsRecord
) -> SettingsRecord:
    corpus = cohort.corpus
    settings: SettingsRecord = {
        "table": corpus.source.name if corpus.source else None,
        "layout": corpus.layout,
        "missing_values": list(corpus.missing_values),
        "speaker": cohort.speakers.name,
    }
    settings.update(cast("SettingsRecord", cohort.get_target_settings()))
    if measurements:
        settings.update(cast("SettingsRecord", serialize_settings(measurements.settings)))
    settings.update({"folds": FOLD_COUNT, "bootstraps": BOOTSTRAP_COUNT})
    settings.update(job_settings)
    return settings
