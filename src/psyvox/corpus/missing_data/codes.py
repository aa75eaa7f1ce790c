"""Find the missing-value codes in a table's columns, and blank them for analysis. See docs/missing-values.md."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from psyvox.corpus.missing_data.code_detection import (
    CONVENTIONAL_CODES,
    PRIMARY_CODES,
    Verdict,
    classify_codes,
    is_long_code,
    select_candidates,
)
from psyvox.corpus.missing_data.rules import normalize_cell, resolve_rules
from psyvox.errors import ErrorCode, InputError, format_truncated_list
from psyvox.io.tables.cell_parsing import MISSING_TEXTS, parse_number
from psyvox.io.tables.column_names import fold_case, get_column_role, normalize_name
from psyvox.io.tables.rating_scales import Scale, find_column_scales, remove_time_point

_ANALYZED_ROLES = (None, "label", "sex", "age", "site", "task", "date")
_NOMINAL_NAME = re.compile(
    r"(recording|study)?(site|centre|center|clinic|hospital|device|microphone|mic|recorder|task)"
    r"(id|name|code|type|model)?"
)
_TIME_NAME = re.compile(r"visit|session|timepoint|day|week|month")
_IDENTIFIER_NAME = re.compile(r"(.*[\W_])?(?i:[psu]?id|index|row|no|number)|.*[a-z]I[Dd]")
_SIGNED_NAME = re.compile(r"(?<![a-z])(change|delta|diff|difference)(?![a-z])")
_MAX_CATEGORY_COUNT = 12
_MAX_AGE_YEARS = 120
_ELDERLY_AGE_YEARS = 75
_MIN_SPEAKING_AGE_YEARS = 3
_MIN_PLAUSIBLE_AGE_FRACTION = 0.8


@dataclass(frozen=True)
class MissingCode:
    """A value of a column that is, or may be, a code for "missing".

    Attributes
    ----------
    column : str
        The column's name.
    value : float | str
        The number, or the case-folded text.
    rows : tuple[int, ...]
        The numbers of the rows that hold it.
    verdict : Verdict
        Its classification.
    reason : str
        Why it is suspect, as the predicate of a sentence about ``value``.
    """

    column: str
    value: float | str
    rows: tuple[int, ...]
    verdict: Verdict
    reason: str

    @property
    def value_text(self) -> str:
        """The value as a ``missing_values`` rule spells it."""
        return str(self.value).removesuffix(".0")

    def restrict_to(self, rows: pd.Index) -> Self:
        """Return this code with only those of its rows that are in ``rows``."""
        return replace(self, rows=tuple(row for row in self.rows if row in rows))

    def format_ambiguity_message(self) -> str:
        """Return the message for an ambiguous value, with both remedies."""
        further_rows_text = f" It is also in row {format_truncated_list(self.rows[1:])}." if len(self.rows) > 1 else ""
        return (
            f"Row {self.rows[0]}, column {self.column!r}: {self.value_text} {self.reason}.{further_rows_text} "
            f"Correct it, or set `missing_values` to '{self.column}={self.value_text}' if it means missing, or to "
            f"'{self.column}!={self.value_text}' if it is genuine."
        )


def find_missing_codes(
    cells: pd.Series, missing_values: Sequence[str], *, scale: Scale | None = None, is_label: bool = False
) -> list[MissingCode]:
    """Return the declared, detected and ambiguous codes in a column of text.

    Parameters
    ----------
    cells : pd.Series
        The column, under its name in the corpus's table.
    missing_values : Sequence[str]
        The corpus's rules.
    scale : Scale | None
        The scale of its scores. By default, the scale that the column is named after, if any.
    is_label : bool
        Whether the column holds classes, so that its name implies no scale.

    Returns
    -------
    list[MissingCode]
        The codes, in order of their first row.
    """
    column = str(cells.name)
    is_analyzed = get_column_role(column) in _ANALYZED_ROLES and not column.startswith("audio.")
    declared_values = resolve_rules(missing_values, column, include_global=is_analyzed)
    scales = [] if is_label else find_column_scales(remove_time_point(column))
    if scale:
        scales = [scale]
    if not (scales or column == "age" or _has_code_spellings(cells, declared_values)):
        return []
    values = _parse_numbers(cells)
    words = cells[np.isnan(values)].map(fold_case).astype(object)
    findings: _Findings = {
        value: (Verdict.DECLARED, "is declared in missing_values")
        for value in declared_values
        if declared_values[value]
    }
    if is_analyzed:
        distinct_values, cell_counts = np.unique(values[~np.isnan(values)], return_counts=True)
        counts = pd.Series(cell_counts, distinct_values)[~np.isin(distinct_values, _select_numbers(findings))]
        word_count = sum(word not in MISSING_TEXTS and word not in findings for word in words)
        detected_findings = _detect_codes(column, counts, word_count, scales, is_explicit_scale=scale is not None)
        findings |= {value: finding for value, finding in detected_findings.items() if value not in declared_values}
    codes = []
    for value, (verdict, reason) in findings.items():
        rows = words.index[words == value] if isinstance(value, str) else cells.index[values == value]
        if len(rows):
            codes.append(MissingCode(column, value, tuple(rows.tolist()), verdict, reason))
    return sorted(codes, key=lambda code: code.rows[0])


def find_code_candidates(cells: pd.Series, missing_values: Sequence[str]) -> dict[float, tuple[int, ...]]:
    """Locate the conventional codes in a column, genuine or not, that no rule covers.

    Parameters
    ----------
    cells : pd.Series
        A column of text.
    missing_values : Sequence[str]
        The corpus's rules.

    Returns
    -------
    dict[float, tuple[int, ...]]
        The row numbers of each code.
    """
    if not _has_code_spellings(cells, ()):
        return {}
    declared_values = resolve_rules(missing_values, str(cells.name), include_global=True)
    values = _parse_numbers(cells)
    candidates = [code for code in select_candidates(values) if code not in declared_values]
    return {code: tuple(cells.index[values == code].tolist()) for code in candidates}


def require_unambiguous(codes: Iterable[MissingCode]) -> None:
    """Raise `InputError` for the first code that could also be a genuine value.

    Parameters
    ----------
    codes : Iterable[MissingCode]
        Codes from `find_missing_codes`.
    """
    for code in codes:
        if code.verdict is Verdict.AMBIGUOUS:
            raise InputError(
                code.format_ambiguity_message(),
                code=ErrorCode.AMBIGUOUS_MISSING_CODE,
                parameter="missing_values",
                row=code.rows[0],
                column=code.column,
            )


def clear_missing_codes(cells: pd.Series, codes: Iterable[MissingCode]) -> pd.Series:
    """Clear the cells that hold missing-value codes.

    Parameters
    ----------
    cells : pd.Series
        A column of text.
    codes : Iterable[MissingCode]
        Its codes, from `find_missing_codes`.

    Returns
    -------
    pd.Series
        ``cells`` with ``""`` in the rows of ``codes``.
    """
    rows = [row for code in codes for row in code.rows]
    return cells.mask(cells.index.isin(rows), "") if rows else cells


def read_cells(cells: pd.Series, missing_values: Sequence[str]) -> pd.Series:
    """Find and clear a column's missing-value codes.

    Parameters
    ----------
    cells : pd.Series
        A column of text.
    missing_values : Sequence[str]
        The corpus's rules.

    Returns
    -------
    pd.Series
        ``cells`` with ``""`` for its codes.

    Raises
    ------
    InputError
        If a code is ambiguous.
    """
    codes = find_missing_codes(cells, missing_values)
    require_unambiguous(codes)
    return clear_missing_codes(cells, codes)


def clear_table_missing_codes(
    table: pd.DataFrame, columns: Iterable[str], missing_values: Sequence[str]
) -> pd.DataFrame:
    """Clear the missing-value codes in several columns, ambiguous codes included.

    Parameters
    ----------
    table : pd.DataFrame
        A corpus's table. Columns that hold measurements instead of the user's text are returned unchanged.
    columns : Iterable[str]
        The column names. Those that ``table`` lacks are ignored.
    missing_values : Sequence[str]
        The corpus's rules.

    Returns
    -------
    pd.DataFrame
        Only those columns, with ``""`` for their codes.
    """
    selected_table = table.filter(list(dict.fromkeys(columns)))
    for name, cells in selected_table.items():
        if pd.api.types.is_string_dtype(cells):
            selected_table[name] = clear_missing_codes(cells, find_missing_codes(cells, missing_values))
    return selected_table


def _parse_numbers(cells: pd.Series) -> NDArray[np.float64]:
    """Return each cell's finite number, or NaN."""
    # An integer column has few distinct texts, so each is parsed only once.
    indices, texts = pd.factorize(cells.to_numpy(object))
    try:
        values = np.where(texts == "", np.nan, texts).astype(np.float64)
    except ValueError:
        values = np.array([parse_number(text) for text in texts], np.float64)
    finite_values = np.where(np.isfinite(values), values, np.nan)
    return np.append(finite_values, np.nan)[indices]  # pd.factorize gives a null cell the index -1


def _select_numbers(values: Iterable[float | str]) -> list[float]:
    return [value for value in values if isinstance(value, float)]


def _has_code_spellings(cells: pd.Series, declared_values: Iterable[float | str]) -> bool:
    """Search the text for codes, which is much faster than parsing every column of a wide table."""
    texts = cells.tolist()
    if not _enumerate_spellings(CONVENTIONAL_CODES).isdisjoint(texts):
        return True
    declared_numbers = frozenset(_select_numbers(declared_values))
    if declared_numbers and not _enumerate_spellings(declared_numbers).isdisjoint(texts):
        return True
    return any(value in fold_case("\n".join(texts)) for value in declared_values if isinstance(value, str))


@cache
def _enumerate_spellings(values: frozenset[float]) -> frozenset[str]:
    """Return the ways in which people and programs write these numbers."""
    formats = [f"{sign}.{precision}{notation}" for sign in ("", "+") for precision in range(19) for notation in "feE"]
    spellings = {format(value, specification) for value in values for specification in formats}
    spellings |= {f"{text}." for text in spellings if "." not in text}
    spellings |= {text.replace(".", ",") for text in spellings}
    spellings |= {text.replace("-", "\u2212") for text in spellings}
    return frozenset(text for text in spellings if normalize_cell(text) in values)


type _Findings = dict[float | str, tuple[Verdict, str]]


def _detect_codes(
    column: str, counts: pd.Series, word_count: int, scales: Sequence[Scale], *, is_explicit_scale: bool
) -> _Findings:
    """Classify a column's numbers. ``counts`` has the cell count of each, and ``word_count`` that of other text."""
    if counts.empty:
        return {}
    is_nominal = bool(_NOMINAL_NAME.fullmatch(normalize_name(column)))
    non_code_values = counts.index[~np.isin(counts.index, list(CONVENTIONAL_CODES))]
    has_text = counts.sum() <= word_count and non_code_values.empty
    is_sex_coded = column == "sex" and len(non_code_values) >= 2
    if has_text or is_sex_coded:
        codes = [code for code in select_candidates(counts.index) if code in PRIMARY_CODES or abs(code) > 10]
        codes = [code for code in codes if not is_nominal or code < 0 or is_long_code(code)]
        return dict.fromkeys(codes, (Verdict.MISSING, "is none of the column's categories"))
    if _IDENTIFIER_NAME.fullmatch(column) and not scales and not is_nominal and _is_identifier(counts):
        return {}

    verdicts = classify_codes(counts)
    if scales and (is_explicit_scale or _is_in_scale_range(non_code_values, scales)):
        return _apply_scale_range(counts.index, verdicts, scales)
    if column == "age" and _is_in_years(counts[non_code_values]):
        return _apply_age_range(counts.index, verdicts)
    if is_nominal:
        verdicts = {code: verdict for code, verdict in verdicts.items() if code < 0 or code > 9}
    if _TIME_NAME.fullmatch(normalize_name(column)) or _SIGNED_NAME.search(fold_case(column)):
        verdicts = {code: verdict for code, verdict in verdicts.items() if abs(code) > 9}
    return {code: _explain_verdict(verdict) for code, verdict in verdicts.items()}


def _explain_verdict(verdict: Verdict) -> tuple[Verdict, str]:
    if verdict is Verdict.MISSING:
        return verdict, "is far outside the column's other values"
    return verdict, "may be a missing-value code, and stands out from the column's other values"


def _is_identifier(counts: pd.Series) -> bool:
    """Return whether the values could number rows or people, which a few categories or a fractional index do not."""
    return len(counts) > _MAX_CATEGORY_COUNT and bool((counts.index % 1 == 0).all())


def _is_in_scale_range(values: pd.Index, scales: Sequence[Scale]) -> bool:
    """Return False for a bare ``SDS`` mostly below Zung's range: Sheehan's Disability Scale has the same initials."""
    return len(scales) == 1 or values.empty or values.to_series().median() >= min(scale.min_score for scale in scales)


def _is_in_years(counts: pd.Series) -> bool:
    """Return False for ages in another unit, and for centered ages."""
    is_plausible = (counts.index >= 0) & (counts.index <= _MAX_AGE_YEARS)
    return bool(counts[is_plausible].sum() >= _MIN_PLAUSIBLE_AGE_FRACTION * counts.sum())


def _apply_range(
    values: pd.Index, verdicts: dict[float, Verdict], min_value: float, max_value: float, quantity: str
) -> _Findings:
    """Classify by range: outside it a code is missing and any other value ambiguous; inside it none is missing."""
    findings: _Findings = {
        code: _explain_verdict(Verdict.AMBIGUOUS)
        for code, verdict in verdicts.items()
        if is_long_code(code) or (code > 9 and verdict is Verdict.MISSING)
    }
    reason = f"is outside the range of {quantity}, {min_value:g} to {max_value:g}"
    for value in values[(values < min_value) | (values > max_value)]:
        findings[value] = (Verdict.MISSING if value in CONVENTIONAL_CODES else Verdict.AMBIGUOUS, reason)
    return findings


def _apply_scale_range(values: pd.Index, verdicts: dict[float, Verdict], scales: Sequence[Scale]) -> _Findings:
    min_score = min(scale.min_score for scale in scales)
    max_score = max(scale.max_score for scale in scales)
    return _apply_range(values, verdicts, min_score, max_score, " or ".join(scale.name for scale in scales))


def _apply_age_range(values: pd.Index, verdicts: dict[float, Verdict]) -> _Findings:
    findings = _apply_range(values, verdicts, 0, _MAX_AGE_YEARS, "ages in years")
    genuine_ages = values.difference([0, 99, *findings])
    if 99 in values:
        is_far = genuine_ages.max() < _ELDERLY_AGE_YEARS
        ambiguous_finding = (Verdict.AMBIGUOUS, "could be an age or a missing-value code")
        findings[99.0] = _explain_verdict(Verdict.MISSING) if is_far else ambiguous_finding
    if 0 in values and len(genuine_ages) > _MAX_CATEGORY_COUNT and genuine_ages.min() > _MIN_SPEAKING_AGE_YEARS:
        findings[0.0] = _explain_verdict(Verdict.MISSING)
    return findings
