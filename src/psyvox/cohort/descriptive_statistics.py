"""Descriptive statistics of each group of a cohort."""

from contextlib import suppress

import pandas as pd

from psyvox.cohort.covariate_specs import CovariateRole, select_description_specs
from psyvox.cohort.inclusion import BaseCohort, Cohort
from psyvox.corpus.labels import normalize_categories
from psyvox.corpus.missing_data.codes import clear_missing_codes, clear_table_missing_codes
from psyvox.corpus.target import Target
from psyvox.errors import InputError
from psyvox.io.tables.cell_parsing import has_value, parse_numeric_column
from psyvox.schemas.results import GroupRecord

_CATEGORICAL_SPECS = select_description_specs(CovariateRole.LEVEL_COUNTS)
_CATEGORICAL_COLUMNS = [spec.column for spec in _CATEGORICAL_SPECS]
_NORMALIZED_COLUMNS = [spec.column for spec in _CATEGORICAL_SPECS if spec.merges_spellings]
_NUMERIC_COLUMNS = [spec.column for spec in select_description_specs(CovariateRole.QUARTILES)]
_MAX_LEVEL_COUNT = 40


def describe_groups(cohort: BaseCohort, table: pd.DataFrame, is_incomplete: pd.Series) -> list[GroupRecord]:
    """Compute the sample size, level counts and quartiles of each group.

    Parameters
    ----------
    cohort : BaseCohort
        The cohort after all exclusions.
    table : DataFrame
        The corpus table, joined with any extracted columns.
    is_incomplete : Series of bool
        A mask of the rows in which a feature is missing.

    Returns
    -------
    list of GroupRecord
        One record for each group, controls first. Empty if the cohort has no target.
    """
    if not isinstance(cohort, Cohort):
        return []
    target = cohort.target
    target_cells = table.get(target.column)
    table = clear_table_missing_codes(table, [*_NUMERIC_COLUMNS, *_CATEGORICAL_COLUMNS], cohort.corpus.missing_values)
    if target_cells is not None:
        table[target.column] = clear_missing_codes(target_cells, target.missing_codes or ())
    numeric_table = _parse_numeric_columns(table, target)
    categorical_table = _parse_categorical_columns(table, numeric_table.columns)

    records: list[GroupRecord] = []
    for group_name, rows in cohort.get_rows_by_group().items():
        speaker_ids = cohort.speakers[rows]
        speaker_means = numeric_table.loc[rows].groupby(speaker_ids).mean().dropna(axis=1, how="all")
        level_counts = {
            column: speaker_ids.groupby(levels).nunique().to_dict() for column, levels in categorical_table.items()
        }
        records.append(
            {
                "name": group_name,
                "n_speakers": speaker_ids.nunique(),
                "n_recordings": len(rows),
                "n_imputed": int(is_incomplete[rows].sum()),
                "counts": level_counts,
                "quartiles": speaker_means.quantile([0.25, 0.5, 0.75]).to_dict("list"),
            }
        )
    return records


def _parse_numeric_columns(table: pd.DataFrame, target: Target) -> pd.DataFrame:
    """Return the numeric covariates of ``table``, and the target if it is a score."""
    columns = list(_NUMERIC_COLUMNS)
    if target.is_score and target.column not in columns:
        columns.append(target.column)
    numeric_table = pd.DataFrame(index=table.index)
    for column, cells in table.filter(columns).items():
        # A non-numeric column, such as age bands, is treated as categorical instead.
        with suppress(InputError):
            numeric_table[column] = parse_numeric_column(cells, cells.to_frame())
    return numeric_table


def _parse_categorical_columns(table: pd.DataFrame, numeric_columns: pd.Index) -> pd.DataFrame:
    """Return the categorical covariates that are not in ``numeric_columns`` and have at most 40 levels."""
    levels = table.filter(_CATEGORICAL_COLUMNS).drop(columns=numeric_columns, errors="ignore")
    levels = levels.map(lambda cell: str(cell) if has_value(str(cell)) else "")
    normalized_levels = {column: normalize_categories(levels[column]) for column in levels.filter(_NORMALIZED_COLUMNS)}
    levels = levels.assign(**normalized_levels)
    return levels.loc[:, levels.nunique() <= _MAX_LEVEL_COUNT]
