"""Distinguish conventional missing-value codes from a column's genuine numbers. See docs/missing-values.md."""

from dataclasses import dataclass
from enum import Enum, auto

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

_REPEATED_NINES = frozenset(float("9" * digit_count) for digit_count in range(2, 10))
_LONG_CODES = _REPEATED_NINES | {-code for code in _REPEATED_NINES} | {999.9, 999.99, -99.9, -99.99, -999.9, -999.99}
PRIMARY_CODES = _LONG_CODES | {9.0, -9.0, -1.0}
"""The common codes for "missing"."""
_RELATED_CODES = frozenset(
    {float(digit * digit_count) for digit in "78" for digit_count in range(1, 7)}
    | {float(digit * digit_count) for digit in "56" for digit_count in range(3, 7)}
    | {code - offset for code in _REPEATED_NINES for offset in (1, 2, 3)}
    | {32767.0, 32768.0, 65535.0, 2147483647.0, 2147483648.0}  # the limits of integer types
)
CONVENTIONAL_CODES = PRIMARY_CODES | _RELATED_CODES | {-code for code in _RELATED_CODES} | {99.9, 99.99, -66.0}
"""`PRIMARY_CODES`, and the codes for reasons such as "refused" or "not applicable", which need stronger evidence."""

_MIN_REFERENCE_COUNT = 10
# Distances beyond the other values, as multiples of the distance from their median to their extreme on that side.
_FAR_GAP_RATIO = 3
_SEPARATE_GAP_RATIO = 1
_SEPARATE_NEGATIVE_GAP_RATIO = 0.75
_SUSPECT_GAP_RATIO = 0.25
_MAX_INTEGER_FRACTION = 0.25
_MIN_CEILING_FRACTION = 0.05
_MIN_SCORE_LEVEL_COUNT = 5
_MIN_LEVEL_FREQUENCY_RATIO = 0.25
_NEIGHBOR_COUNT = 10
_MAX_COMPANION_COUNT = 3
_MIN_COMPANION_TO_CODE_RATIO = 0.5


class Verdict(Enum):
    """The classification of a value: genuine, ambiguous, detected as missing, or declared as missing."""

    GENUINE = auto()
    AMBIGUOUS = auto()
    MISSING = auto()
    DECLARED = auto()


def is_long_code(value: float) -> bool:
    """Return whether ``value`` is 99, -99, 999 or a longer run of nines.

    Parameters
    ----------
    value : float
        A number from a column.

    Returns
    -------
    bool
        True also for a decimal form such as 999.9.
    """
    return value in _LONG_CODES


def select_candidates(values: ArrayLike) -> list[float]:
    """Return the distinct ``values`` that are in `CONVENTIONAL_CODES`.

    Parameters
    ----------
    values : ArrayLike
        Numbers, shape (n,).

    Returns
    -------
    list[float]
        The codes in ascending order of magnitude.
    """
    array = np.asarray(values, float)
    return sorted(np.unique(array[np.isin(array, list(CONVENTIONAL_CODES))]).tolist(), key=abs)


def classify_codes(counts: pd.Series) -> dict[float, Verdict]:
    """Classify the elements of `CONVENTIONAL_CODES` that occur in a column.

    Parameters
    ----------
    counts : pd.Series
        The number of cells that hold each finite value of the column, indexed by value in ascending order.

    Returns
    -------
    dict[float, Verdict]
        The verdict on each code that is not genuine, and on each unconventional value that is far out beside one.
    """
    companions = _find_companions(counts)
    counts = counts.drop(companions)
    values = counts.index.to_numpy(float)
    cell_counts = counts.to_numpy()
    candidates = select_candidates(values)
    non_code_values = values[~np.isin(values, candidates)]
    min_value = non_code_values.min(initial=np.inf)
    max_value = non_code_values.max(initial=-np.inf)
    # Only a long code can be recognized between other values, by its frequency.
    candidates = [code for code in candidates if is_long_code(code) or not min_value < code < max_value]
    is_reference = ~np.isin(values, candidates)
    verdicts = dict.fromkeys(companions, Verdict.AMBIGUOUS)
    # From zero outwards, so that a genuine 97 and 98 are in the reference for 99.
    for code in candidates:
        index = np.searchsorted(values, code)
        verdict = _classify_code(code, cell_counts[index], values[is_reference], cell_counts[is_reference])
        if verdict is Verdict.GENUINE:
            is_reference[index] = True
        else:
            verdicts[code] = verdict
    return verdicts


def _find_companions(counts: pd.Series) -> list[float]:
    """Return the few values that are as far out as a long code, such as -900 beside -999, and would mask it."""
    values = counts.index.to_numpy(float)
    cell_counts = counts.to_numpy()
    candidates = select_candidates(values)
    is_candidate = np.isin(values, candidates)
    companions: set[float] = set()
    for code in filter(is_long_code, candidates):
        is_companion = ~is_candidate & (values / code >= _MIN_COMPANION_TO_CODE_RATIO)
        is_reference = ~is_candidate & ~is_companion
        if not 0 < is_companion.sum() <= _MAX_COMPANION_COUNT or is_reference.sum() < 2:
            continue
        if cell_counts[is_reference].sum() < _MIN_REFERENCE_COUNT:
            continue
        nearest_companion = min(values[is_companion], key=abs)
        evidence = _collect_evidence(nearest_companion, 1, values[is_reference], cell_counts[is_reference])
        if evidence.gap_ratio > _FAR_GAP_RATIO:
            companions.update(values[is_companion].tolist())
    return sorted(companions)


@dataclass(frozen=True)
class _Evidence:
    """How a candidate code compares with the reference, which is the column's other values.

    Attributes
    ----------
    gap_ratio : float
        Its distance beyond the reference, over the distance from the reference's median to that extreme.
    gap_steps : float
        That distance over the reference's resolution. Both are 0 or less inside the reference's range.
    frequency_ratio : float
        Its cell count over the largest cell count among the nearest reference values.
    is_continuous : bool
        Few reference values are integers, so an exact integer is unlikely by chance.
    has_ceiling : bool
        The reference is binary or its maximum is common, as with a rating item but not with a count.
    """

    gap_ratio: float
    gap_steps: float
    frequency_ratio: float
    is_continuous: bool
    has_ceiling: bool


def _compute_median(values: NDArray[np.float64], counts: NDArray[np.int64]) -> float:
    """Return the median of ascending ``values``, each repeated ``counts`` times."""
    cumulative_counts = counts.cumsum()
    total_count = cumulative_counts[-1]
    lower_index, upper_index = cumulative_counts.searchsorted([(total_count - 1) // 2, total_count // 2], side="right")
    return float((values[lower_index] + values[upper_index]) / 2)


def _collect_evidence(
    code: float, cell_count: int, values: NDArray[np.float64], counts: NDArray[np.int64]
) -> _Evidence:
    median = _compute_median(values, counts)
    extreme = values[-1] if code > median else values[0]
    gap = code - extreme if code > median else extreme - code
    resolution = np.diff(values).min()
    neighbor_indices = np.argsort(np.abs(values - code))[:_NEIGHBOR_COUNT]
    return _Evidence(
        gap_ratio=gap / max(abs(extreme - median), resolution),
        gap_steps=gap / resolution,
        frequency_ratio=cell_count / counts[neighbor_indices].max(),
        is_continuous=np.mean(values % 1 == 0) <= _MAX_INTEGER_FRACTION,
        has_ceiling=len(values) == 2 or counts[-1] >= max(2, _MIN_CEILING_FRACTION * counts.sum()),
    )


def _classify_code(
    code: float, cell_count: int, reference_values: NDArray[np.float64], reference_counts: NDArray[np.int64]
) -> Verdict:
    if len(reference_values) < 2:
        return _classify_without_spread(code, reference_values)
    evidence = _collect_evidence(code, cell_count, reference_values, reference_counts)
    if reference_counts.sum() < _MIN_REFERENCE_COUNT:
        # A few values underestimate the spread, so the code must also far exceed them in magnitude.
        is_far = evidence.gap_ratio > _FAR_GAP_RATIO and abs(code) > _FAR_GAP_RATIO * np.abs(reference_values).max()
        return Verdict.MISSING if is_far else Verdict.GENUINE
    if code < 0 <= reference_values[0]:
        return _classify_sole_negative(code, evidence, level_count=len(reference_counts))
    if abs(code) < 10:
        return _classify_single_digit(code, evidence)
    return _classify_multiple_digits(code, evidence)


def _classify_without_spread(code: float, reference_values: NDArray[np.float64]) -> Verdict:
    """Classify a code in a column that has at most one other value."""
    if not is_long_code(code) or code == 99:
        return Verdict.GENUINE
    if reference_values.size == 0:
        return Verdict.MISSING
    return Verdict.AMBIGUOUS if abs(code) > _FAR_GAP_RATIO * abs(reference_values[0]) else Verdict.GENUINE


def _classify_sole_negative(code: float, evidence: _Evidence, *, level_count: int) -> Verdict:
    """Classify a negative code in a column whose other values are all 0 or more."""
    is_detached = evidence.gap_steps > 4
    is_separate = is_detached and evidence.gap_ratio > _SEPARATE_NEGATIVE_GAP_RATIO
    if is_separate or (evidence.is_continuous and evidence.frequency_ratio > 1):
        return Verdict.MISSING
    if code not in PRIMARY_CODES and not is_detached:
        return Verdict.GENUINE
    has_few_levels = level_count < _MIN_SCORE_LEVEL_COUNT and evidence.gap_steps <= 1  # such as -1, 0 and 1
    is_signed_rating = has_few_levels and evidence.frequency_ratio >= _MIN_LEVEL_FREQUENCY_RATIO
    return Verdict.GENUINE if is_signed_rating else Verdict.AMBIGUOUS


def _classify_single_digit(code: float, evidence: _Evidence) -> Verdict:
    if not evidence.is_continuous and (evidence.gap_steps < 3 or not evidence.has_ceiling):
        return Verdict.GENUINE
    if evidence.gap_ratio > _FAR_GAP_RATIO:
        return Verdict.MISSING
    return Verdict.AMBIGUOUS if evidence.gap_ratio > _SEPARATE_GAP_RATIO else Verdict.GENUINE


def _classify_multiple_digits(code: float, evidence: _Evidence) -> Verdict:
    if evidence.gap_ratio > (_SEPARATE_GAP_RATIO if evidence.is_continuous else _FAR_GAP_RATIO):
        return Verdict.MISSING
    is_detached = evidence.gap_steps > 2
    if not is_long_code(code):
        is_suspect = is_detached and evidence.gap_ratio > _SEPARATE_GAP_RATIO
    elif is_detached:
        is_suspect = evidence.gap_ratio > _SUSPECT_GAP_RATIO or evidence.frequency_ratio >= 2
    else:
        is_ceiling = evidence.gap_steps > 0  # such as percentiles that stop at 99
        is_suspect = evidence.frequency_ratio >= 3 and not is_ceiling
    return Verdict.AMBIGUOUS if is_suspect else Verdict.GENUINE
