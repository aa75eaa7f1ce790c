"""Read and encode covariates: the variables other than the features and the target. See docs/methods/confounds.md."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from psyvox.analysis.frequency_band import MIN_BAND_COVERAGE_FRACTION
from psyvox.cohort.covariate_specs import CovariateKind, CovariateRole, CovariateSpec, resolve_audited_specs
from psyvox.corpus.labels import normalize_categories
from psyvox.corpus.missing_data.codes import clear_table_missing_codes, find_missing_codes, require_unambiguous
from psyvox.corpus.reader import Corpus
from psyvox.errors import ErrorCode, InputError
from psyvox.io.tables.cell_parsing import is_numeric, parse_number
from psyvox.io.tables.dates import convert_to_iso_dates, is_iso_date, parse_date_ordinal
from psyvox.utils.typing import FloatArray, IntArray

PAUSES_COLUMN = "pauses"
"""The ``column`` of the covariate that holds the acoustic features of the pauses."""

_MAX_CATEGORY_CODE_COUNT = 12
_MAX_LEVEL_COUNT = 200
# Missingness is tested only if at least this many rows are observed, and this many are missing.
_MIN_MISSINGNESS_ROW_COUNT = 3
_STRATUM_WIDTH_SD = 0.4
_NORMAL_IQR_SD = 1.35
_DATE_FRACTION_THRESHOLD = 0.5
_MIN_DURATION_S = 0.01


@dataclass(frozen=True)
class Covariate:
    """The values of one covariate for each row.

    Attributes
    ----------
    column : str
        The column name in the table, or `PAUSES_COLUMN`.
    name : str
        The display name.
    values : DataFrame of shape (n_rows, n_columns)
        Strings with ``""`` for a missing value, or floats with NaN. Only the pause features have several columns.
    kind : CovariateKind
        The data type declared in its `CovariateSpec`.
    roles : Role
        The roles declared in its `CovariateSpec`.
    """

    column: str
    name: str
    values: pd.DataFrame
    kind: CovariateKind = CovariateKind.NUMBER
    roles: CovariateRole = CovariateRole.NONE

    def select_rows(self, rows: pd.Index) -> Self:
        """Return a copy that is restricted to ``rows``.

        Parameters
        ----------
        rows : Index
            The row labels to select.

        Returns
        -------
        Covariate
            The copy, in the order of ``rows``.
        """
        return replace(self, values=self.values.loc[rows])

    @property
    def is_categorical(self) -> bool:
        """Whether the values are unordered levels."""
        return not pd.api.types.is_float_dtype(self.values.iloc[:, 0])

    @property
    def observed_mask(self) -> pd.Series:
        """A mask of the rows whose value is not missing."""
        return (self.values.notna() & self.values.ne("")).any(axis=1)

    @property
    def has_variation(self) -> bool:
        """Whether there are at least two distinct non-missing values."""
        return bool(self.values[self.observed_mask].nunique().max() > 1)

    def derive_alternative_encodings(self) -> list[Self]:
        """Return the alternative encodings under which the column may be associated with the target.

        Returns
        -------
        list of Covariate
            Where they apply: a missingness indicator, the absolute deviation from the median, and integers as
            category codes. Empty for a covariate that was measured from the audio.
        """
        if self.column == PAUSES_COLUMN or self.column.startswith("audio."):
            return []
        column_values = self.values.iloc[:, 0]
        is_observed = self.observed_mask
        encodings = []
        if _MIN_MISSINGNESS_ROW_COUNT <= is_observed.sum() <= len(is_observed) - _MIN_MISSINGNESS_ROW_COUNT:
            missingness = is_observed.map({True: "known", False: "not known"}).astype(object)
            encodings.append(replace(self, name=f"whether {self.name} is known", values=missingness.to_frame()))
        if self.is_categorical:
            return encodings
        absolute_deviations = (column_values - column_values.median()).abs()
        encodings.append(replace(self, values=absolute_deviations.to_frame()))
        if self.kind is not CovariateKind.NUMBER and self.column != "date" and not _has_fractions(column_values):
            category_codes = column_values.map(str).where(is_observed, "").astype(object)
            encodings.append(replace(self, values=category_codes.to_frame()))
        return encodings

    def encode_levels(self) -> tuple[IntArray, list[str]]:
        """Encode a categorical covariate as integers.

        Returns
        -------
        level_indices : ndarray of int, shape (n_rows,)
            Indices into ``level_names``; -1 if the value is missing or not among the 200 most frequent levels.
        level_names : list of str
            The levels, sorted.
        """
        column_values = self.values.iloc[:, 0]
        level_counts = column_values[self.observed_mask].sort_values().value_counts()
        level_names = sorted(level_counts.index[:_MAX_LEVEL_COUNT])
        return pd.Index(level_names).get_indexer(column_values), level_names

    def build_design_matrix(self) -> FloatArray:
        """Return the design matrix for a regression on this covariate.

        Returns
        -------
        ndarray of float, shape (n_rows, n_columns)
            One indicator for each level, or centered percentile ranks with 0 for a missing value.
        """
        if self.is_categorical:
            level_indices, level_names = self.encode_levels()
            return np.equal.outer(level_indices, range(len(level_names))).astype(np.float64)
        ranks = self.values.rank(pct=True)
        return (ranks - ranks.mean()).fillna(0).to_numpy()


def assign_strata(values: FloatArray) -> IntArray:
    """Bin continuous values into strata that are 0.4 standard deviations wide.

    The bins have a fixed width because a quantile bin could span the gap between two separated groups.

    Parameters
    ----------
    values : ndarray of float, shape (n_rows,)
        The values, with NaN where missing.

    Returns
    -------
    ndarray of int, shape (n_rows,)
        The stratum index of each value; -1 for NaN.
    """
    finite_values = values[np.isfinite(values)]
    lower_quartile, median, upper_quartile = np.percentile(finite_values, [25, 50, 75])
    robust_sd = (upper_quartile - lower_quartile) / _NORMAL_IQR_SD
    stratum_width = _STRATUM_WIDTH_SD * min(finite_values.std(), robust_sd or np.inf)
    bin_numbers = np.round((values - median) / (stratum_width or 1))
    return pd.factorize(bin_numbers, sort=True)[0]


def resolve_confound_columns(
    corpus: Corpus, confounds: str | Iterable[str] | None, *, reserved_columns: Iterable[str]
) -> list[str]:
    """Resolve the user's ``confounds`` to column names of the corpus table.

    Parameters
    ----------
    corpus : Corpus
        The corpus.
    confounds : str, iterable of str or None
        Column names. An item that is not itself a column name is split at commas.
    reserved_columns : iterable of str
        The target and speaker columns, which cannot be confounds.

    Returns
    -------
    list of str
        The names as they appear in ``corpus.table``.

    Raises
    ------
    InputError
        If a column does not exist or is reserved, or any audited column has an ambiguous missing-value code.
    """
    confound_columns = [
        corpus.get_column(name, remedy="Set `confounds` to a column name.").name
        for name in _split_confound_names(confounds, corpus.table)
    ]
    reserved_columns = list(reserved_columns)
    if conflicting_columns := set(confound_columns) & {*reserved_columns, "path"}:
        column = min(conflicting_columns)
        raise InputError(
            f"`confounds` includes {column!r}, which is the target, speaker or path column. Specify another column.",
            code=ErrorCode.INVALID_PARAMETER,
            parameter="confounds",
            column=column,
        )
    require_unambiguous_covariates(corpus, confound_columns, reserved_columns=reserved_columns)
    return confound_columns


def _split_confound_names(confounds: str | Iterable[str] | None, table: pd.DataFrame) -> list[str]:
    """Return the non-empty names in ``confounds``, splitting at commas any item that is not a column of ``table``."""
    if confounds is None:
        return []
    arguments = [confounds] if isinstance(confounds, str) else map(str, confounds)
    names: list[str] = []
    for argument in arguments:
        tokens = [argument] if argument in table else argument.split(",")
        names.extend(token.strip() for token in tokens)
    return [name for name in names if name]


def require_unambiguous_covariates(
    corpus: Corpus, confound_columns: Iterable[str], *, reserved_columns: Iterable[str]
) -> None:
    """Raise `InputError` if an audited column has an ambiguous missing-value code.

    Parameters
    ----------
    corpus : Corpus
        The corpus.
    confound_columns : iterable of str
        The columns to check in addition to the built-in covariates.
    reserved_columns : iterable of str
        The columns to skip.
    """
    specs = resolve_audited_specs(corpus.table, confound_columns)
    columns = corpus.table.columns.intersection(list(specs))
    for column in columns.difference(list(reserved_columns), sort=False):
        require_unambiguous(find_missing_codes(corpus.table[column], corpus.missing_values))


def select_covariate_columns(
    table: pd.DataFrame, missing_values: Sequence[str], confound_columns: Iterable[str] = ()
) -> pd.DataFrame:
    """Return the input of `read_covariates`: the covariate columns with their missing-value codes cleared.

    Parameters
    ----------
    table : DataFrame
        A corpus or feature table.
    missing_values : sequence of str
        The missing-value rules of the corpus.
    confound_columns : iterable of str
        The columns to select in addition to the built-in covariates.

    Returns
    -------
    DataFrame
        The covariate columns, with the index of ``table``.
    """
    return clear_table_missing_codes(table, resolve_audited_specs(table, confound_columns), missing_values)


def list_audited_columns(table: pd.DataFrame) -> list[str]:
    """Return the columns that are audited by default.

    Parameters
    ----------
    table : DataFrame
        The table whose site and device columns are resolved.

    Returns
    -------
    list of str
        The column names, including built-in covariates that ``table`` lacks.
    """
    return list(resolve_audited_specs(table))


def read_covariates(
    table: pd.DataFrame,
    speakers: pd.Series,
    *,
    target_column: str,
    confound_columns: Iterable[str] = (),
    pause_features: pd.DataFrame | None,
) -> list[Covariate]:
    """Parse the audited columns of ``table``. A speaker's sex is required in only one of their rows.

    Parameters
    ----------
    table : DataFrame
        The output of `select_covariate_columns`.
    speakers : Series of str
        The speaker id of each row.
    target_column : str
        The target column, which is never a covariate.
    confound_columns : iterable of str
        The columns to read in addition to the built-in covariates.
    pause_features : DataFrame or None
        The acoustic features of each row's pauses, which form the last covariate.

    Returns
    -------
    list of Covariate
        In the order of `resolve_audited_specs`.
    """
    covariates = []
    for column, spec in resolve_audited_specs(table, confound_columns).items():
        if column != target_column and column in table:
            values = _parse_covariate_values(table[column], spec, speakers)
            covariates.append(Covariate(column, spec.name, values.to_frame(), spec.kind, spec.roles))
    if pause_features is not None:
        covariates.append(Covariate(PAUSES_COLUMN, "the sound of the pauses", pause_features))
    return covariates


def _parse_covariate_values(cells: pd.Series, spec: CovariateSpec, speakers: pd.Series) -> pd.Series:
    """Return ``cells`` as day ordinals, floats or levels. Only a column of text is parsed."""
    if pd.api.types.is_any_real_numeric_dtype(cells):
        values = cells.astype(np.float64)
    else:
        cell_texts = _format_cells(cells)
        dates = convert_to_iso_dates(cell_texts)
        is_date = dates.map(is_iso_date)
        if is_date.mean() > _DATE_FRACTION_THRESHOLD:
            day_ordinals = dates[is_date].map(parse_date_ordinal)
            return day_ordinals.reindex(cell_texts.index).astype(np.float64)
        if spec.kind is CovariateKind.CATEGORY or not is_numeric(cell_texts):
            return _parse_levels(cell_texts, speakers)
        values = cell_texts.map(parse_number).astype(np.float64)
    values = values.replace([np.inf, -np.inf], np.nan)
    if not _is_continuous(values, spec.kind):
        return _parse_levels(_format_cells(cells), speakers)
    if spec.column == "audio.bandwidth_hz":
        # The measured bandwidth varies slightly with the voice, so values near the maximum are set equal to it.
        return values.mask(values >= MIN_BAND_COVERAGE_FRACTION * values.max(), values.max())
    if spec.column == "audio.duration_s":
        return np.log(values.clip(lower=_MIN_DURATION_S))
    return values


def _is_continuous(values: pd.Series, kind: CovariateKind) -> bool:
    if kind is CovariateKind.INFERRED:
        return values.nunique() > _MAX_CATEGORY_CODE_COUNT or _has_fractions(values)
    return kind is CovariateKind.NUMBER


def _has_fractions(values: pd.Series) -> bool:
    return bool((values % 1 > 0).any())


def _format_cells(cells: pd.Series) -> pd.Series:
    """Return ``cells`` as strings, with ``""`` for NaN and no ``.0`` after an integer."""
    return cells.map(lambda cell: "" if pd.isna(cell) else str(cell).removesuffix(".0")).astype(object)


def _parse_levels(cell_texts: pd.Series, speakers: pd.Series) -> pd.Series:
    """Return normalized levels. A missing sex is filled with the speaker's first non-missing value."""
    levels = normalize_categories(cell_texts)
    if cell_texts.name == "sex":
        is_missing = levels == ""
        speaker_levels = levels.mask(is_missing).groupby(speakers).transform("first").fillna("")
        levels = levels.mask(is_missing, speaker_levels)
    return levels.astype(object)
