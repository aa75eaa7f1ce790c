"""The VTLN paper's Table 1: each speaker's warp factors relative to the other speakers, and the warped spectra."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from psyvox.analysis.voiced_frames import VoicedFrames
from psyvox.models.vtln.transformer import VTLN, WARP_FACTOR_GRIDS
from psyvox.parallel.ordered_map import map_in_order
from psyvox.utils.progress import ProgressCallback
from psyvox.utils.typing import FloatArray
from psyvox.workflows.replication.speaker_metadata import has_sex_for_most_speakers
from psyvox.workflows.replication.vtln_accuracy import (
    ESTIMATOR_LABELS,
    MISSING_SEX_NOTE,
    SEX_DEPENDENCE_LABELS,
    UNWARPED_METHOD,
)

_GROUP_COLUMNS = ["method", "dependence", "sex"]
_COUNT_COLUMNS = ["n_speakers", "n_without_factor", "n_at_grid_end"]
_MIN_SD_SPEAKER_COUNT = 2
_SPECTRUM_METHODS = (UNWARPED_METHOD, "F3", "likelihood")


def estimate_speaker_factors(
    samples: pd.DataFrame, *, voices: str, jobs: int | None, progress: ProgressCallback | None
) -> pd.DataFrame:
    """Estimate each speaker's warp factors from a fit on the other speakers, so independently of the speaker's label.

    Parameters
    ----------
    samples : pandas.DataFrame
        The ``speaker``, ``sex``, ``label`` and ``frames`` of each speaker in each of their classes.
    voices : {"paper", "all"}
        As in `VTLN`.
    jobs : int or None
        The number of processes.
    progress : ProgressCallback or None
        Called after each speaker.

    Returns
    -------
    pandas.DataFrame
        The columns ``speaker``, ``sex``, ``method``, ``dependence`` and ``factor`` (NaN if there is no estimate).
    """
    speaker_ids = list(samples["speaker"].unique())
    by_sex_values = (False, True) if has_sex_for_most_speakers(samples) else (False,)
    estimate_factors = partial(_estimate_held_out_factors, samples, voices, by_sex_values)
    speaker_results = map_in_order(estimate_factors, speaker_ids, jobs=jobs, stage="Table 1", progress=progress)
    return pd.DataFrame([row for factor_rows in speaker_results for row in factor_rows])


def summarize_factors(factors: pd.DataFrame, voices: str) -> pd.DataFrame:
    """Return the mean and SD of the warp factors by method, sex dependence and sex.

    Parameters
    ----------
    factors : pandas.DataFrame
        The result of `estimate_speaker_factors`.
    voices : {"paper", "all"}
        The grid on which the likelihood factors were searched.

    Returns
    -------
    pandas.DataFrame
        Table 1. It also counts the speakers without a factor, and those whose likelihood factor is a grid limit.
    """
    grid_limits = WARP_FACTOR_GRIDS[voices][[0, -1]]
    is_at_grid_limit = factors["factor"].isin(grid_limits).astype("Int64")
    flagged_factors = factors.assign(
        sex=factors["sex"].replace("", "not given"),
        is_at_grid_limit=is_at_grid_limit.where(factors["method"] == "likelihood"),
        is_missing=factors["factor"].isna(),
    )
    factor_groups = flagged_factors.groupby(_GROUP_COLUMNS)
    summary = factor_groups["factor"].agg(mean="mean", sd="std", n_speakers="count")
    summary["n_without_factor"] = factor_groups["is_missing"].sum()
    summary["n_at_grid_end"] = factor_groups["is_at_grid_limit"].sum(min_count=1)

    sexes = sorted(set(flagged_factors["sex"]))
    row_keys = [
        (method, dependence, sex)
        for dependence in SEX_DEPENDENCE_LABELS.values()
        for method in ESTIMATOR_LABELS.values()
        for sex in sexes
    ]
    summary = summary.reindex(row_keys).astype(dict.fromkeys(_COUNT_COLUMNS, "Int64"))
    has_too_few_speakers = summary["n_speakers"] < _MIN_SD_SPEAKER_COUNT  # NA in a row that was not estimated
    notes = has_too_few_speakers.map({True: "too few speakers have a factor", False: ""})
    return summary.assign(note=notes.fillna(MISSING_SEX_NOTE)).reset_index()


def compute_mean_spectra(samples: pd.DataFrame, factors: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Compute each speaker's mean filter outputs, unwarped and under two linear sex-independent warps.

    Parameters
    ----------
    samples : pandas.DataFrame
        The ``speaker``, ``sex`` and ``frames`` of each speaker in each of their classes.
    factors : pandas.DataFrame
        The result of `estimate_speaker_factors`. A missing factor is taken as 1.

    Returns
    -------
    dict of str to pandas.DataFrame
        By method, the levels in dB relative to the speaker's mean level: a row per (speaker, sex), a column per filter.
    """
    frames_by_speaker = {
        speaker_key: VoicedFrames.from_recordings(list(speaker_samples["frames"]))
        for speaker_key, speaker_samples in samples.groupby(["speaker", "sex"])
    }
    sex_independent_factors = factors[factors["dependence"] == SEX_DEPENDENCE_LABELS[False]]
    factor_matrix = sex_independent_factors.pivot(index="speaker", columns="method", values="factor")
    factor_matrix = factor_matrix.assign(**{UNWARPED_METHOD: 1}).fillna(1)

    spectra_by_method = {}
    for method in _SPECTRUM_METHODS:
        spectra_db = {
            (speaker_id, sex): _compute_centered_spectrum_db(frames, factor_matrix.loc[speaker_id, method])
            for (speaker_id, sex), frames in frames_by_speaker.items()
        }
        spectra_by_method[method] = pd.DataFrame(spectra_db).T
    return spectra_by_method


def _compute_centered_spectrum_db(frames: VoicedFrames, warp_factor: float) -> FloatArray:
    spectrum_db = frames.apply_warp(warp_factor).log_mel.mean(axis=0) * 20 / np.log(10)
    return spectrum_db - spectrum_db.mean()


def _estimate_held_out_factors(
    samples: pd.DataFrame, voices: str, by_sex_values: tuple[bool, ...], speaker_id: str
) -> list[dict[str, Any]]:
    """Return a row with the factor of ``speaker_id`` for each estimator and each of ``by_sex_values``."""
    is_held_out = samples["speaker"] == speaker_id
    speaker_samples = samples[is_held_out]
    training_samples = samples[~is_held_out]
    speaker_frames = VoicedFrames.from_recordings(list(speaker_samples["frames"]))
    factor_rows = []
    for by_sex in by_sex_values:
        for estimator_name, method in ESTIMATOR_LABELS.items():
            vtln = VTLN(estimator_name, by_sex=by_sex, voices=voices)
            vtln.fit(training_samples["frames"], training_samples["label"])
            factor_rows.append(
                {
                    "speaker": speaker_id,
                    "sex": speaker_samples["sex"].iloc[0],
                    "method": method,
                    "dependence": SEX_DEPENDENCE_LABELS[by_sex],
                    "factor": vtln.factors([speaker_frames])[0],
                }
            )
    return factor_rows
