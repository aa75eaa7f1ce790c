"""The PDD paper's section 4: its exclusion rules, each speaker's pooled measures, and their analyses of variance."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from psyvox.cohort.inclusion import count_speakers_by_class, describe_insufficient_sample_size
from psyvox.features.base import FrameArrays
from psyvox.features.sets import f0, pdd
from psyvox.notices import Notice, NoticeCode
from psyvox.reasons import Reason, ReasonCode
from psyvox.schemas.replication import AnovaExclusionRecord
from psyvox.stats.anova import ANOVA_COLUMNS, mixed_anova
from psyvox.stats.effect_sizes import compute_q_values
from psyvox.utils.typing import FloatArray
from psyvox.workflows.replication.pdd_auc_table import ALL_SPEAKERS, ALL_TASKS, SEX_CODES_BY_GROUP, has_several_tasks

ANOVA_BANDS = ("low", "mid", "high")
OCTAVE_ERROR_THRESHOLD_OCTAVES = 0.75
MAX_OCTAVE_ERROR_FRACTION = 0.2
_MIN_CLASS_SPEAKER_COUNT = 3
_F0_FRAMES_KEY = f0.FEATURE_SET.get_column("hz")
_POOLING_COLUMNS = ["speaker", "sex", "label", "task"]


@dataclass(frozen=True)
class AnovaResults:
    """The result of `run_anovas`.

    Attributes
    ----------
    effects : pandas.DataFrame
        A row per speaker group, measure and effect.
    measures : pandas.DataFrame
        A row per speaker, task, measure and band, including the excluded speakers.
    exclusions : list of AnovaExclusionRecord
        The excluded speakers.
    notices : list of Notice
        The deviations from the paper's design.
    """

    effects: pd.DataFrame
    measures: pd.DataFrame
    exclusions: list[AnovaExclusionRecord]
    notices: list[Notice]


def run_anovas(metadata: pd.DataFrame, frames: Mapping[int, FrameArrays], classes: tuple[str, ...]) -> AnovaResults:
    """Run a mixed ANOVA for each measure and sex, with class between speakers, and task and band within speakers.

    Parameters
    ----------
    metadata : pandas.DataFrame
        The ``speaker``, ``sex``, ``task`` and ``label`` of each recording, by row number.
    frames : mapping of int to Frames
        The frames of the f0 and PDD feature sets, by row number.
    classes : tuple of str
        The labels of the controls and the cases.

    Returns
    -------
    AnovaResults
    """
    split_by_sex = any(metadata["sex"])
    common_tasks = _find_common_tasks(metadata)
    reasons_by_speaker = {
        speaker_id: reason
        for speaker_id, recordings in metadata.groupby("speaker")
        if (reason := _find_exclusion_reason(recordings, frames, common_tasks, requires_sex=split_by_sex))
    }
    task_recordings, notices = _select_task_recordings(metadata, common_tasks)

    bands = [band for band in ANOVA_BANDS if _has_band(task_recordings, frames, band)]
    if "high" not in bands:
        message = "The recordings do not reach across the high band, so the ANOVA has the low and mid bands only."
        notices.append(Notice(NoticeCode.ANOVA_HIGH_BAND_OMITTED, message))

    measures = _compute_pooled_measures(task_recordings, frames, bands)
    details_by_speaker = dict.fromkeys(metadata["speaker"], "")
    details_by_speaker |= {speaker_id: reason.detail for speaker_id, reason in reasons_by_speaker.items()}
    measures["excluded"] = measures["speaker"].map(details_by_speaker)
    effects = _compute_effect_table(measures, classes, split_by_sex=split_by_sex)

    exclusions: list[AnovaExclusionRecord] = [
        {"speaker": speaker_id, "reason": reason.detail, "code": reason.code.value}
        for speaker_id, reason in reasons_by_speaker.items()
    ]
    if exclusions:
        notices.append(_build_exclusion_notice(list(reasons_by_speaker.values()), len(details_by_speaker)))
    return AnovaResults(effects, measures, exclusions, notices)


def _find_common_tasks(metadata: pd.DataFrame) -> set[str]:
    """Return the tasks that most speakers have, if there are several and at least half have them all; else none."""
    recording_counts = pd.crosstab(metadata["speaker"], metadata["task"]).drop(columns="", errors="ignore")
    has_task = recording_counts > 0
    has_common_task = has_task.loc[:, has_task.mean() > 0.5]
    if has_common_task.shape[1] > 1 and has_common_task.all(axis=1).mean() >= 0.5:
        return set(has_common_task.columns)
    return set()


def _find_exclusion_reason(
    recordings: pd.DataFrame, frames: Mapping[int, FrameArrays], required_tasks: set[str], *, requires_sex: bool
) -> Reason | None:
    """Return the first reason to exclude the speaker of ``recordings`` from the ANOVA, or None."""
    if recordings["label"].nunique() > 1:
        return Reason.from_code(ReasonCode.SPEAKER_IN_BOTH_CLASSES)
    error_fraction = _compute_octave_error_fraction(_concatenate_frames(recordings, frames, _F0_FRAMES_KEY))
    if error_fraction > MAX_OCTAVE_ERROR_FRACTION:
        return Reason(
            ReasonCode.PITCH_OCTAVE_ERRORS,
            f"pitch looks halved or doubled: {error_fraction:.0%} of it is over {OCTAVE_ERROR_THRESHOLD_OCTAVES} "
            "octaves from its median",
        )
    if requires_sex and not any(recordings["sex"]):
        return Reason.from_code(ReasonCode.NO_SEX)
    if missing_tasks := required_tasks - set(recordings["task"]):
        return Reason(ReasonCode.MISSING_TASK, f"no recording of the task {min(missing_tasks)!r}")
    return None


def _compute_octave_error_fraction(f0_hz: FloatArray) -> float:
    """Return the fraction of ``f0_hz`` that is nearer to half or twice its median than intonation usually is."""
    deviations_octaves = np.abs(np.log2(f0_hz / np.median(f0_hz)))
    return float(np.mean(deviations_octaves > OCTAVE_ERROR_THRESHOLD_OCTAVES))


def _select_task_recordings(metadata: pd.DataFrame, common_tasks: set[str]) -> tuple[pd.DataFrame, list[Notice]]:
    """Return the recordings of ``common_tasks`` or, if that is empty, all recordings as one task; and the notices."""
    notices = []
    if not common_tasks:
        if has_several_tasks(metadata):
            message = "Few speakers share their tasks, so the ANOVA pools each speaker's, and has no task factor."
            notices.append(Notice(NoticeCode.ANOVA_TASKS_POOLED, message))
        return metadata.assign(task=ALL_TASKS), notices
    has_common_task = metadata["task"].isin(common_tasks)
    if excluded_count := (~has_common_task).sum():
        message = (
            f"Recordings with no task, or one that most speakers lack: {excluded_count}. They are not in the ANOVA."
        )
        notices.append(Notice(NoticeCode.ANOVA_RECORDINGS_EXCLUDED, message))
    return metadata[has_common_task], notices


def _has_band(recordings: pd.DataFrame, frames: Mapping[int, FrameArrays], band: str) -> bool:
    """Return whether all ``recordings`` have PDD frames in ``band``."""
    frames_key = pdd.FEATURE_SET.get_column(band)
    return all(frames_key in frames[row] for row in recordings.index)


def _concatenate_frames(recordings: pd.DataFrame, frames: Mapping[int, FrameArrays], frames_key: str) -> FloatArray:
    return np.concatenate([frames[row][frames_key] for row in recordings.index])


def _compute_pooled_measures(
    metadata: pd.DataFrame, frames: Mapping[int, FrameArrays], bands: list[str]
) -> pd.DataFrame:
    """Return the f0 and PDD statistics of each speaker and task, over the frames of all their recordings."""
    measure_rows = []
    for group_key, recordings in metadata.groupby(_POOLING_COLUMNS):
        f0_hz = _concatenate_frames(recordings, frames, _F0_FRAMES_KEY)
        for statistic, value in f0.compute_f0_statistics(f0_hz).items():
            measure_rows.append((*group_key, f0.FEATURE_SET.get_column(statistic), "", value))
        for band in bands:
            band_means_rad = _concatenate_frames(recordings, frames, pdd.FEATURE_SET.get_column(band))
            for statistic, value in pdd.compute_pdd_statistics(band_means_rad).items():
                measure_rows.append((*group_key, pdd.FEATURE_SET.get_column(statistic), band, value))
    return pd.DataFrame(measure_rows, columns=[*_POOLING_COLUMNS, "measure", "band", "value"])


def _compute_effect_table(measures: pd.DataFrame, classes: tuple[str, ...], *, split_by_sex: bool) -> pd.DataFrame:
    """Return the effects of each speaker group and measure, with FDR-adjusted p-values for those of ``status``."""
    included_measures = measures[measures["excluded"] == ""]
    if split_by_sex:
        measures_by_group = {
            speaker_group: included_measures[included_measures["sex"] == sex]
            for speaker_group, sex in SEX_CODES_BY_GROUP.items()
        }
    else:
        measures_by_group = {ALL_SPEAKERS: included_measures}

    anova_tables = []
    for speaker_group, group_measures in measures_by_group.items():
        for measure in measures["measure"].unique():
            anova_table = _run_anova(group_measures[group_measures["measure"] == measure], classes)
            anova_tables.append(anova_table.assign(speakers=speaker_group, measure=measure))
    effects = pd.concat(anova_tables, ignore_index=True)
    effects = effects.reindex(columns=["speakers", "measure", "n_speakers", *ANOVA_COLUMNS, "note"])

    p_values = effects["p_gg"].fillna(effects["p"])
    status_p_values = p_values.where(effects["effect"].str.startswith("status"))
    effects.insert(len(effects.columns) - 1, "p_fdr", compute_q_values(status_p_values))
    return effects


def _run_anova(observations: pd.DataFrame, classes: tuple[str, ...]) -> pd.DataFrame:
    """Return the effects for one measure, or one row with a ``note`` if a class has too few speakers."""
    note = describe_insufficient_sample_size(count_speakers_by_class(observations, classes), _MIN_CLASS_SPEAKER_COUNT)
    if note:
        effects = pd.DataFrame({"effect": ["status"]})
    else:
        within_factors = [factor for factor in ("task", "band") if observations[factor].nunique() > 1]
        anova_input = observations.rename(columns={"label": "status"})
        effects = mixed_anova(anova_input, "value", between="status", within=within_factors)
    return effects.assign(n_speakers=observations["speaker"].nunique(), note=note)


def _build_exclusion_notice(reasons: list[Reason], speaker_count: int) -> Notice:
    label_counts = Counter(reason.code.label for reason in reasons)
    most_common_label, _ = label_counts.most_common(1)[0]
    return Notice(
        NoticeCode.ANOVA_SPEAKERS_EXCLUDED,
        f"Speakers left out of the ANOVA: {len(reasons)} of {speaker_count}. "
        f"The commonest reason: {most_common_label}.",
    )
