"""The PDD paper's Table 1: a model search for each feature group, task and sex."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from psyvox.cohort.inclusion import count_speakers_by_class, describe_insufficient_sample_size
from psyvox.features.sets import f0, pdd, pdd_dct
from psyvox.model_selection.outcomes import BinaryOutcome
from psyvox.model_selection.search import search_models
from psyvox.parallel.ordered_map import map_in_order
from psyvox.utils.progress import ProgressCallback

_F0_COLUMNS = [f0.FEATURE_SET.get_column(feature) for feature in f0.PDD_PAPER_F0_FEATURES]
_PDD_STATISTIC_COLUMNS = [pdd.FEATURE_SET.get_column(f"{statistic}.all") for statistic in pdd.PDD_STATISTICS]
_COMPRESSED_PDD_COLUMNS = pdd_dct.FEATURE_SET.list_columns()
COLUMNS_BY_FEATURE_GROUP = {
    "compressed PDD": _COMPRESSED_PDD_COLUMNS,
    "compressed PDD + f0 statistics": [*_COMPRESSED_PDD_COLUMNS, *_F0_COLUMNS],
    "PDD statistics + f0 statistics": [*_PDD_STATISTIC_COLUMNS, *_F0_COLUMNS],
}
SEX_CODES_BY_GROUP = {"men": "M", "women": "F"}
ALL_TASKS = "all tasks"
ALL_SPEAKERS = "everyone"
_TABLE_COLUMNS = [
    "features",
    "task",
    "speakers",
    "auc",
    "low",
    "high",
    "classifier",
    "n_speakers",
    "n_recordings",
    "note",
]


@dataclass(frozen=True)
class _CellDataset:
    """The recordings of one cell of the table, and their features."""

    metadata: pd.DataFrame
    features: pd.DataFrame


def compute_auc_table(
    metadata: pd.DataFrame,
    features: pd.DataFrame,
    classes: tuple[str, ...],
    *,
    seed: int,
    jobs: int | None,
    progress: ProgressCallback | None,
) -> pd.DataFrame:
    """Compute the bias-corrected AUC of each task, speaker group and feature group.

    Parameters
    ----------
    metadata : pandas.DataFrame
        The ``speaker``, ``sex``, ``task`` and ``label`` of each recording, by row number.
    features : pandas.DataFrame
        The columns of `COLUMNS_BY_FEATURE_GROUP`, by row number.
    classes : tuple of str
        The labels of the controls and the cases.
    seed : int
        The seed of each cell's model search.
    jobs : int or None
        The number of processes.
    progress : ProgressCallback or None
        Called after each cell.

    Returns
    -------
    pandas.DataFrame
        A row per cell. A cell that cannot be computed has a ``note`` and no AUC.
    """
    table_rows = []
    computable_rows = []
    datasets = []
    for task, task_recordings in _split_by_task(metadata):
        for speaker_group in (ALL_SPEAKERS, *SEX_CODES_BY_GROUP):
            recordings = _select_speaker_group(task_recordings, speaker_group)
            if speaker_group != ALL_SPEAKERS and not any(metadata["sex"]):
                note = "left out: it needs the speakers' sex"
            else:
                note = describe_insufficient_sample_size(count_speakers_by_class(recordings, classes))
            for feature_group, columns in COLUMNS_BY_FEATURE_GROUP.items():
                table_row = {
                    "features": feature_group,
                    "task": task,
                    "speakers": speaker_group,
                    "n_speakers": recordings["speaker"].nunique(),
                    "n_recordings": len(recordings),
                    "note": note,
                }
                table_rows.append(table_row)
                if not note:
                    cell_features = _add_sex_feature(features.loc[recordings.index, columns], recordings)
                    datasets.append(_CellDataset(recordings, cell_features))
                    computable_rows.append(table_row)

    evaluate_cell = partial(_evaluate_cell, case_label=classes[-1], seed=seed)
    cell_results = map_in_order(evaluate_cell, datasets, jobs=jobs, stage="Table 1", progress=progress)
    for table_row, cell_result in zip(computable_rows, cell_results, strict=True):
        table_row.update(cell_result)
    return pd.DataFrame(table_rows, columns=_TABLE_COLUMNS)


def has_several_tasks(metadata: pd.DataFrame) -> bool:
    """Return whether the recordings can be split by task.

    Parameters
    ----------
    metadata : pandas.DataFrame
        The ``task`` of each recording, ``""`` where missing.

    Returns
    -------
    bool
    """
    return len(set(metadata["task"]) - {""}) > 1


def has_both_sexes(metadata: pd.DataFrame) -> bool:
    """Return whether both F and M occur, so that sex can be a feature.

    Parameters
    ----------
    metadata : pandas.DataFrame
        The ``sex`` of each recording.

    Returns
    -------
    bool
    """
    return set(SEX_CODES_BY_GROUP.values()) <= set(metadata["sex"])


def _split_by_task(metadata: pd.DataFrame) -> list[tuple[str, pd.DataFrame]]:
    """Return each task with its recordings if there are several tasks, followed by `ALL_TASKS` with all recordings."""
    task_subsets = []
    if has_several_tasks(metadata):
        task_subsets = [(task, recordings) for task, recordings in metadata.groupby("task") if task]
    return [*task_subsets, (ALL_TASKS, metadata)]


def _select_speaker_group(metadata: pd.DataFrame, speaker_group: str) -> pd.DataFrame:
    if speaker_group == ALL_SPEAKERS:
        return metadata
    return metadata[metadata["sex"] == SEX_CODES_BY_GROUP[speaker_group]]


def _add_sex_feature(features: pd.DataFrame, metadata: pd.DataFrame) -> pd.DataFrame:
    """Return ``features`` with the column ``sex`` (1 for F, 0 for M) if both occur in ``metadata``."""
    if not has_both_sexes(metadata):
        return features
    return features.assign(sex=metadata["sex"].map({"F": 1.0, "M": 0.0}))


def _evaluate_cell(dataset: _CellDataset, *, case_label: str, seed: int) -> dict[str, Any]:
    """Run the model search on ``dataset``. Return its AUC, the confidence limits and the selected classifier."""
    is_case = (dataset.metadata["label"] == case_label).to_numpy()
    _, speaker_indices = np.unique(dataset.metadata["speaker"], return_inverse=True)
    feature_matrix = dataset.features.to_numpy(np.float64)
    search_result = search_models({"": feature_matrix}, BinaryOutcome(is_case), speaker_indices, seed=seed, jobs=1)[0]
    estimate = search_result.estimate
    return {
        "auc": estimate.value,
        "low": estimate.low,
        "high": estimate.high,
        "classifier": search_result.candidates["classifier"][0],
    }
