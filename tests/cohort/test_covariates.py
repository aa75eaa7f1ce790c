import numpy as np
import pandas as pd
import pytest

from psyvox.cohort.covariates import assign_strata, read_covariates


@pytest.mark.parametrize(
    ("column", "cells", "expected_values"),
    [
        ("age", [30, 41, np.nan], [30, 41, np.nan]),
        ("dose", [0.5, 2, np.inf], [0.5, 2, np.nan]),
        ("dose", [1, 2, np.nan], ["1", "2", ""]),
        ("audio.sample_rate_hz", [8000, 44100, np.nan], ["8000", "44100", ""]),
    ],
)
def test_read_covariates_parses_numeric_and_text_columns_equally(column, cells, expected_values):
    numeric_table = pd.DataFrame({column: cells})
    speaker_ids = pd.Series(list("abc"))
    for table in (numeric_table, numeric_table.map(str)):
        (covariate,) = read_covariates(
            table, speaker_ids, target_column="", confound_columns=[column], pause_features=None
        )
        np.testing.assert_equal(list(covariate.values[column]), expected_values)


def test_assign_strata_separates_distant_groups():
    group_means = np.repeat([4, 14], [21, 30])
    values = np.append(np.random.default_rng(0).normal(group_means, 0.5), np.nan)
    strata = assign_strata(values)
    assert set(strata[:21]).isdisjoint(strata[21:])
    assert strata[-1] == -1
