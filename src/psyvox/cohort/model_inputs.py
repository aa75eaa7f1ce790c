"""Convert a feature table to a model's input, with the checks that `predict` and `StudyResult.score` share."""

import numpy as np
import pandas as pd

from psyvox.analysis.frequency_band import FrequencyBand
from psyvox.errors import ErrorCode, InputError
from psyvox.features.provenance import Provenance, describe_conflict, read_provenance
from psyvox.features.sets import FEATURE_SETS, find_column_sets

VOICED_COLUMN = "audio.voiced_s"
ANALYZED_BANDWIDTH_COLUMN = "audio.analysed_hz"
RECORDED_BANDWIDTH_COLUMN = "audio.bandwidth_hz"

_DURATION_SCALED_COLUMNS = frozenset(
    f"{name}.{feature}"
    for name, feature_set in FEATURE_SETS.items()
    for feature in feature_set.duration_scaled_features
)


def select_model_inputs(table: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    """Return ``columns`` as floats, with each set's ``duration_scaled_features`` scaled by the voiced time.

    Parameters
    ----------
    table : DataFrame
        A feature table.
    columns : list of str
        The columns that the model reads.

    Returns
    -------
    DataFrame of shape (n_rows, len(columns))
        Duration-scaled features are multiplied by the square root of the voiced time in seconds.

    Raises
    ------
    InputError
        If a required column is missing.
    """
    is_scaled = np.array([column in _DURATION_SCALED_COLUMNS for column in columns], bool)
    required_columns = [*columns, VOICED_COLUMN] if is_scaled.any() else columns
    for column in required_columns:
        if column not in table:
            raise InputError(
                f"The table has no column {column!r}, which the model requires. Add it, or extract the table again.",
                code=ErrorCode.MISSING_COLUMN,
                column=column,
            )
    inputs = table[columns].astype(float)
    if not is_scaled.any():
        return inputs
    voiced_s = pd.to_numeric(table[VOICED_COLUMN], errors="coerce").to_numpy(float)
    return inputs * np.where(is_scaled, np.sqrt(voiced_s)[:, None], 1)


def prepare_model_inputs(table: pd.DataFrame, columns: list[str], training_provenance: Provenance) -> pd.DataFrame:
    """Return the input of a fitted model for new rows.

    Parameters
    ----------
    table : DataFrame
        The new rows.
    columns : list of str
        The columns that the model reads.
    training_provenance : Provenance
        The provenance of the features on which the model was fitted.

    Returns
    -------
    DataFrame
        As `select_model_inputs`. The row of a recording that does not cover the training band is NaN.

    Raises
    ------
    InputError
        If a column is missing, or the table was extracted with other settings or set versions.
    """
    inputs = select_model_inputs(table, columns)
    if conflict := describe_conflict(training_provenance, read_provenance(table, columns)):
        raise InputError(
            f"The model's training features and this table differ in {conflict}. Extract the table again with the "
            "model's settings, or fit the model again on features that were extracted like this table's.",
            code=ErrorCode.INCOMPATIBLE_FEATURES,
        )
    band = training_provenance.band
    if band is None or not find_column_sets(columns):
        return inputs
    _require_band(table, band)
    if RECORDED_BANDWIDTH_COLUMN not in table:
        return inputs
    recorded_hz = pd.to_numeric(table[RECORDED_BANDWIDTH_COLUMN], errors="coerce")
    is_narrow = recorded_hz < band.min_recording_hz
    return inputs.mask(is_narrow, axis=0) if is_narrow.any() else inputs


def require_installed_versions(provenance: Provenance) -> None:
    """Raise `InputError` if a model was fitted on another version of a feature set than the installed one.

    Parameters
    ----------
    provenance : Provenance
        The provenance of the features on which the model was fitted.
    """
    for name, version in provenance.set_versions.items():
        installed_version = FEATURE_SETS[name].version
        if version != installed_version:
            raise InputError(
                f"The model was trained on version {version} of the feature set {name!r}, and this psyvox computes "
                f"version {installed_version}. Retrain it with psyvox train on the recordings or on a newly extracted "
                "table, or install the psyvox release that extracted its features.",
                code=ErrorCode.INCOMPATIBLE_FEATURES,
            )


def _require_band(table: pd.DataFrame, band: FrequencyBand) -> None:
    """Raise `InputError` if a row of ``table`` was analyzed up to another frequency than ``band.high_hz``."""
    if ANALYZED_BANDWIDTH_COLUMN not in table:
        return
    analyzed_hz = pd.to_numeric(table[ANALYZED_BANDWIDTH_COLUMN], errors="coerce").dropna()
    is_mismatch = analyzed_hz != band.high_hz
    if is_mismatch.any():
        remedy = "`telephone`" if band.is_telephone else f"`bandwidth_hz` {band.high_hz:g}"
        raise InputError(
            f"The model's training features were analysed {band.description}, but this table has rows analysed up to "
            f"{analyzed_hz[is_mismatch].iloc[0]:g} Hz. Extract it again with {remedy}.",
            code=ErrorCode.INCOMPATIBLE_FEATURES,
            column=ANALYZED_BANDWIDTH_COLUMN,
        )
