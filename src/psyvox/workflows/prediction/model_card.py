"""Build a trained model's card, which holds only aggregates over several speakers."""

from typing import cast

import numpy as np
import pandas as pd

from psyvox.evaluation.serialization import serialize_estimate, serialize_metrics
from psyvox.schemas.model_file import CardGroupRecord, ModelCard
from psyvox.schemas.results import GroupRecord, SettingsRecord
from psyvox.stats.bootstrap import MIN_METRIC_SPEAKERS_PER_CLASS
from psyvox.workflows.study.result import StudyResult

_PURPOSE = "For research on groups. A score is no diagnosis, and must not guide the care of any one person."
_SETTING_KEYS = frozenset(
    {"target", "scale", "cutoff", "regress", "features", "folds", "repeats", "bootstraps", "shuffles", "seed"}
)
_AUDIO_COLUMNS = ["audio.speech_s", "audio.snr_db", "audio.speech_dbfs", "audio.bandwidth_hz", "audio.sample_rate_hz"]
_CATEGORICAL_COLUMNS = ("sex", "task", "audio.codec")
_QUARTILE_PROBABILITIES = [0.25, 0.5, 0.75]


def build_model_card(result: StudyResult, acoustic_table: pd.DataFrame | None) -> ModelCard:
    """Build the card of the model that a study selected.

    Parameters
    ----------
    result : StudyResult
        A portable study, which has one pair.
    acoustic_table : DataFrame or None
        The ``audio.*`` columns of the training recordings; None if the model reads no audio.

    Returns
    -------
    ModelCard
    """
    (pair,) = result.pairs
    search = pair.search_result
    selected_candidate = search.candidates.iloc[0]
    if pair.rating_column:
        score_description = f"the predicted \u201c{pair.rating_column}\u201d"
        threshold = None
    else:
        score_description = f"the chance of \u201c{pair.case}\u201d among speakers like those in training"
        threshold = float(search.calibration(np.array([[search.threshold]]))[0, 0])
    card_settings = {key: value for key, value in result.settings.items() if key in _SETTING_KEYS}
    card: ModelCard = {
        "summary": result.summary,
        "purpose": _PURPOSE,
        "score": score_description,
        "estimate": serialize_estimate(result.estimate),
        "evidence": result.evidence,
        "p_value": result.p_value,
        "figures": serialize_metrics(pair.evaluation.metrics),
        "threshold": threshold,
        "confounds": [confound for confound in result.confounds if confound["flagged"]],
        "test": None,
        "n_speakers": result.n_speakers,
        "n_recordings": result.n_recordings,
        "synthetic": result.synthetic,
        "groups": [_summarize_group(group) for group in result.groups],
        "recordings": {} if acoustic_table is None else _compute_audio_quartiles(acoustic_table),
        "model": {
            "features": selected_candidate["features"],
            "classifier": selected_candidate["classifier"],
            "parameters": selected_candidate["parameters"],
        },
        "settings": cast("SettingsRecord", card_settings),
        "versions": result.versions,
    }
    if test_record := result.test:
        card["test"] = {
            "estimate": test_record["estimate"],
            "evidence": test_record["evidence"],
            "n_speakers": test_record["n_speakers"],
            "n_recordings": test_record["n_recordings"],
        }
    return card


def _compute_audio_quartiles(acoustic_table: pd.DataFrame) -> dict[str, list[float]]:
    quartiles = acoustic_table[_AUDIO_COLUMNS].quantile(_QUARTILE_PROBABILITIES).dropna(axis=1).round(1)
    return {column: values.tolist() for column, values in quartiles.items()}


def _summarize_group(group: GroupRecord) -> CardGroupRecord:
    """Return a class's size, age quartiles and category counts, without the categories that could identify someone."""
    category_counts = {
        column: _drop_small_counts(group["counts"][column])
        for column in _CATEGORICAL_COLUMNS
        if column in group["counts"]
    }
    return {
        "name": group["name"],
        "n_speakers": group["n_speakers"],
        "n_recordings": group["n_recordings"],
        "counts": category_counts,
        "age": group["quartiles"].get("age"),
    }


def _drop_small_counts(counts: dict[str, int]) -> dict[str, int]:
    return {category: count for category, count in counts.items() if count >= MIN_METRIC_SPEAKERS_PER_CLASS}
