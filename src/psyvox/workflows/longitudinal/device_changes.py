"""Detect changes of the recording setup between visits."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from psyvox.cohort.covariate_specs import CovariateRole, select_covariate_specs
from psyvox.cohort.covariates import read_covariates, select_covariate_columns


def read_device_properties(
    table: pd.DataFrame, speaker_ids: pd.Series, missing_values: Sequence[str] = ()
) -> pd.DataFrame:
    """Return the covariates that describe each recording's setup, such as its device and sample rate.

    Parameters
    ----------
    table : pandas.DataFrame
        The corpus's columns, and the ``audio.*`` columns if the audio was measured.
    speaker_ids : pandas.Series
        The speaker of each row.
    missing_values : sequence of str
        The corpus's missing-value rules.

    Returns
    -------
    pandas.DataFrame
        A column per property, NaN where unknown. A property with a threshold on the log scale is log-transformed.
    """
    covariate_table = select_covariate_columns(table, missing_values)
    covariates = read_covariates(covariate_table, speaker_ids, target_column="", pause_features=None)
    values_by_name = {covariate.name: covariate.values.iloc[:, 0] for covariate in covariates}
    specs = [spec for spec in select_covariate_specs(CovariateRole.DEVICE) if spec.name in values_by_name]
    properties = pd.DataFrame({spec.name: values_by_name[spec.name] for spec in specs}, covariate_table.index)
    log_properties = {spec.name: np.log(properties[spec.name]) for spec in specs if spec.has_log_threshold}
    return properties.mask(properties == "").assign(**log_properties)


def find_device_changes(properties: pd.DataFrame, reference_properties: pd.DataFrame) -> pd.Series:
    """Return the names of the properties that differ from the reference, row by row.

    Parameters
    ----------
    properties, reference_properties : pandas.DataFrame
        Tables from `read_device_properties` with the same index and columns. An unknown value never differs.

    Returns
    -------
    pandas.Series
        The comma-separated names, or ``""``.
    """
    is_changed = properties.ne(reference_properties) & properties.notna() & reference_properties.notna()
    for spec in select_covariate_specs(CovariateRole.DEVICE):
        if spec.change_threshold is not None and spec.name in properties:
            differences = properties[spec.name] - reference_properties[spec.name]
            is_changed[spec.name] = differences.abs() > spec.change_threshold
    changed_names = [", ".join(properties.columns[column_mask]) for column_mask in is_changed.to_numpy(bool)]
    return pd.Series(changed_names, properties.index, object)
