"""Mixed analysis of variance (ANOVA) with type III sums of squares. See docs/methods/anova.md."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations

import numpy as np
import pandas as pd
import scipy.linalg
import scipy.stats

from psyvox.errors import ErrorCode, InputError
from psyvox.utils.typing import FloatArray, IntArray

ANOVA_COLUMNS = (
    "effect", "ss", "df1", "ss_error", "df2", "F", "p", "pes", "ges",
    "gg_eps", "p_gg", "hf_eps", "p_hf", "mauchly_w", "mauchly_p",
)  # fmt: skip
MAX_CELL_COUNT = 2000

_RELATIVE_SS_TOLERANCE = 1e-24
_MIN_EIGENVALUE_RATIO = 1e-20


def mixed_anova(
    table: pd.DataFrame,
    value: str,
    *,
    speaker: str = "speaker",
    between: str | Iterable[str] | None = None,
    within: str | Iterable[str] | None = None,
) -> pd.DataFrame:
    """Test every main effect and interaction of a mixed design. The groups may differ in size.

    Parameters
    ----------
    table : pandas.DataFrame
        One row per observation. A speaker's observations in one cell are averaged, so that each speaker counts once.
    value : str
        Column of the dependent variable.
    speaker : str
        Column that identifies the speaker.
    between : str or iterable of str, optional
        Between-speaker factors: columns with one level per speaker, such as the diagnosis.
    within : str or iterable of str, optional
        Within-speaker factors, such as the task. Each speaker needs every combination of their levels.

    Returns
    -------
    pandas.DataFrame
        One row per ``effect``: the type III sums of squares ``ss`` and ``ss_error``, ``df1``, ``df2``, ``F``, ``p``,
        and partial (``pes``) and generalized (``ges``) eta squared. A within-speaker effect also has the
        Greenhouse-Geisser and Huynh-Feldt epsilons with the corrected ``p_gg`` and ``p_hf``, and Mauchly's test.
        Undefined values are NaN.

    Raises
    ------
    InputError
        If a column or a value is missing, or the design is incomplete.

    Examples
    --------
    >>> import pandas as pd
    >>> import psyvox
    >>> table = pd.DataFrame({
    ...     "speaker": [1, 1, 2, 2, 3, 3, 4, 4],
    ...     "label": ["case"] * 4 + ["control"] * 4,
    ...     "task": ["reading", "interview"] * 4,
    ...     "f0_hz": [110, 104, 118, 109, 131, 128, 125, 124],
    ... })
    >>> psyvox.mixed_anova(table, "f0_hz", between="label", within="task")["effect"].tolist()
    ['label', 'task', 'label:task']
    """
    between = _normalize_factor_names(between)
    within = _normalize_factor_names(within)
    cell_means, between_codes = _compute_cell_means(table, value, speaker, between, within)
    speaker_count = len(cell_means)
    between_shape = between_codes.max(axis=0) + 1
    between_terms = list(_generate_terms(between_shape))
    within_terms = list(_generate_terms(cell_means.shape[1:]))

    group_indices = np.ravel_multi_index(between_codes.T, between_shape) if between else np.zeros(speaker_count, int)
    group_sizes = np.bincount(group_indices)
    error_df = speaker_count - len(group_sizes)
    centered_means = cell_means.reshape(speaker_count, -1) - cell_means.mean()
    cell_count = centered_means.shape[1]
    group_means = pd.DataFrame(centered_means).groupby(group_indices).mean().to_numpy()
    ss_tolerance = _RELATIVE_SS_TOLERANCE * (centered_means**2).sum()

    effect_rows = []
    total_error_ss = 0.0
    for within_term, within_contrasts in within_terms:
        residuals = (centered_means - group_means[group_indices]) @ within_contrasts.T
        error_ss = _discard_roundoff((residuals**2).sum(), ss_tolerance)
        total_error_ss += error_ss
        sphericity = _compute_sphericity(residuals, error_df, cell_count) if within_term and error_ss else {}
        # The term with no factor of either kind is the grand mean, which is not tested.
        tested_terms = between_terms if within_term else between_terms[1:]
        for between_term, hypothesis_matrix in tested_terms:
            # Contrasts of the unweighted group means give type III sums of squares.
            contrast_estimates = hypothesis_matrix @ group_means @ within_contrasts.T
            contrast_covariance = hypothesis_matrix / group_sizes @ hypothesis_matrix.T
            effect_ss = (contrast_estimates * np.linalg.solve(contrast_covariance, contrast_estimates)).sum()
            factor_names = [between[index] for index in between_term] + [within[index] for index in within_term]
            effect_rows.append(
                {
                    "effect": ":".join(map(str, factor_names)),
                    "ss": _discard_roundoff(effect_ss, ss_tolerance),
                    "ss_error": error_ss,
                    "df1": len(hypothesis_matrix) * len(within_contrasts),
                    "df2": error_df * len(within_contrasts),
                    **sphericity,
                }
            )
    anova_table = pd.DataFrame(effect_rows, columns=ANOVA_COLUMNS)
    _fill_test_statistics(anova_table, total_error_ss)
    return anova_table


def _normalize_factor_names(factor_names: str | Iterable[str] | None) -> list[str]:
    if factor_names is None:
        return []
    return [factor_names] if isinstance(factor_names, str) else list(factor_names)


def _discard_roundoff(sum_of_squares: float, tolerance: float) -> float:
    return float(sum_of_squares) if sum_of_squares > tolerance else 0.0


def _fill_test_statistics(anova_table: pd.DataFrame, total_error_ss: float) -> None:
    """Set the F statistics, effect sizes and p-values of ``anova_table`` from its sums of squares."""
    effect_ss = anova_table["ss"]
    error_ss = anova_table["ss_error"]
    effect_df = anova_table["df1"]
    error_df = anova_table["df2"]
    anova_table["F"] = (effect_ss / effect_df / (error_ss / error_df)).where(error_ss > 0)
    anova_table["pes"] = effect_ss / (effect_ss + error_ss)
    anova_table["ges"] = effect_ss / (effect_ss + total_error_ss)
    epsilons = {"p": 1, "p_gg": anova_table["gg_eps"], "p_hf": anova_table["hf_eps"]}
    for column_name, epsilon in epsilons.items():
        anova_table[column_name] = scipy.stats.f.sf(anova_table["F"], effect_df * epsilon, error_df * epsilon)


def _generate_terms(level_counts: Sequence[int] | IntArray) -> Iterator[tuple[tuple[int, ...], FloatArray]]:
    """Yield each subset of factor indices, the empty one first, with its orthonormal cell contrasts as rows."""
    helmert_bases = [scipy.linalg.helmert(level_count, full=True) for level_count in level_counts]
    for interaction_order in range(len(helmert_bases) + 1):
        for term in combinations(range(len(helmert_bases)), interaction_order):
            contrasts: FloatArray = np.ones((1, 1))
            for factor_index, basis in enumerate(helmert_bases):
                contrasts = np.kron(contrasts, basis[1:] if factor_index in term else basis[:1])
            yield term, contrasts


def _compute_sphericity(residuals: FloatArray, error_df: int, cell_count: int) -> dict[str, float]:
    """Compute both epsilons and Mauchly's test from one term's ``residuals``, shape (n_speakers, n_contrasts)."""
    n_contrasts = residuals.shape[1]
    if n_contrasts == 1:
        return {"gg_eps": 1, "hf_eps": 1}
    eigenvalues = scipy.linalg.svdvals(residuals) ** 2
    gg_epsilon = eigenvalues.sum() ** 2 / (eigenvalues**2).sum() / n_contrasts
    # The Huynh-Feldt epsilon, with Lecoutre's correction for several groups.
    hf_numerator = (error_df + 1) * n_contrasts * gg_epsilon - 2
    hf_denominator = n_contrasts * max(error_df - n_contrasts * gg_epsilon, 1e-12)
    hf_epsilon = hf_numerator / hf_denominator
    epsilons = {"gg_eps": gg_epsilon, "hf_eps": min(max(hf_epsilon, gg_epsilon), 1)}
    if error_df < n_contrasts or eigenvalues.min() < _MIN_EIGENVALUE_RATIO * eigenvalues.max():
        return epsilons

    log_mauchly_w = np.log(eigenvalues / eigenvalues.mean()).sum()
    scaled_df = error_df - (2 * n_contrasts**2 + n_contrasts + 2) / (6 * n_contrasts)
    # Box's series to its second term. The textbook has 3 * n_contrasts where R has 3 * cell_count; this matches R.
    cubic_term = 2 * n_contrasts**3 + 6 * n_contrasts**2 + 3 * cell_count + 2
    series_numerator = (n_contrasts + 2) * (n_contrasts - 1) * (n_contrasts - 2) * cubic_term
    series_weight = series_numerator / (288 * (n_contrasts * scaled_df) ** 2)
    chi2_df = n_contrasts * (n_contrasts + 1) // 2 - 1
    first_term_p, second_term_p = scipy.stats.chi2.sf(-scaled_df * log_mauchly_w, chi2_df + np.array([0, 4]))
    mauchly_p = min(first_term_p + series_weight * (second_term_p - first_term_p), 1)
    return epsilons | {"mauchly_w": np.exp(log_mauchly_w), "mauchly_p": mauchly_p}


def _validate_columns(table: pd.DataFrame, value_column: str, speaker_column: str, factors: list[str]) -> FloatArray:
    """Check that each named column exists once and has no missing value. Return ``value_column`` as floats."""
    if not isinstance(table, pd.DataFrame):
        raise InputError(
            f"The table is a {type(table).__name__}. Give a pandas DataFrame.",
            code=ErrorCode.INVALID_PARAMETER,
            parameter="table",
        )
    column_names = [value_column, speaker_column, *factors]
    if not factors or len(set(column_names)) < len(column_names):
        raise InputError(
            "Name at least one factor, as `between` or `within`, and give each column one role.",
            code=ErrorCode.INVALID_PARAMETER,
            parameter="between",
        )
    for name in column_names:
        if list(table.columns).count(name) != 1:
            raise InputError(
                f"The table needs one column {name!r}; it has {', '.join(map(str, table.columns[:15]))}.",
                code=ErrorCode.MISSING_COLUMN,
                column=name,
            )
    values = pd.to_numeric(table[value_column], errors="coerce").to_numpy(float, na_value=np.nan)
    for name in column_names:
        is_invalid = ~np.isfinite(values) if name == value_column else table[name].isna()
        if is_invalid.any():
            row = int(np.argmax(is_invalid))
            raise InputError(
                f"The row at position {row} has {table[name].iloc[row]} for {name!r}. Correct it, or drop that row.",
                code=ErrorCode.INVALID_CELL,
                column=name,
            )
    return values


def _compute_cell_means(
    table: pd.DataFrame, value_column: str, speaker_column: str, between: list[str], within: list[str]
) -> tuple[FloatArray, IntArray]:
    """Validate the design, and average each speaker's observations in each cell.

    Return the means, shape (n_speakers, *within_shape), and the level codes of the ``between`` factors, shape
    (n_speakers, n_between_factors).
    """
    factors = [*between, *within]
    values = _validate_columns(table, value_column, speaker_column, factors)
    codes = {}
    levels = {}
    for name in [speaker_column, *factors]:
        codes[name], levels[name] = table[name].factorize()
    for name in factors:
        if len(levels[name]) < 2:
            raise InputError(
                f"The factor {name!r} has fewer than two levels. Leave it out.",
                code=ErrorCode.INVALID_DESIGN,
                column=name,
            )
    group_count = math.prod(len(levels[name]) for name in between)
    within_shape = [len(levels[name]) for name in within]
    cell_count = math.prod(within_shape)
    if max(group_count, cell_count) > MAX_CELL_COUNT:
        raise InputError(
            f"The factors have over {MAX_CELL_COUNT} combinations of levels. Is one of them a measurement?",
            code=ErrorCode.LIMIT_EXCEEDED,
        )

    speaker_ids = levels[speaker_column]
    coded_table = pd.DataFrame(codes | {value_column: values})
    factors_by_speaker = coded_table.groupby(speaker_column)[between]
    for name in between:
        level_counts = factors_by_speaker.nunique()[name]
        if level_counts.max() > 1:
            raise InputError(
                f"The speaker {speaker_ids[level_counts.idxmax()]} has several values of {name!r}. "
                "Leave that speaker out, or make it a within factor.",
                code=ErrorCode.INVALID_DESIGN,
                column=name,
            )
    cell_means = coded_table.groupby([speaker_column, *within])[value_column].mean()
    cell_counts = cell_means.groupby(level=0).size()
    if cell_counts.min() < cell_count:
        raise InputError(
            f"The speaker {speaker_ids[cell_counts.idxmin()]} has {cell_counts.min()} of the {cell_count} combinations "
            f"of {within}. Each speaker needs all of them, so leave out those who do not.",
            code=ErrorCode.INVALID_DESIGN,
        )
    between_codes = factors_by_speaker.first().to_numpy(int)
    speaker_count = len(between_codes)
    if len(np.unique(between_codes, axis=0)) < group_count or speaker_count <= group_count:
        raise InputError(
            f"Too few speakers: {speaker_count} for {group_count} groups. Every combination of the between factors "
            "needs one, and at least one needs two.",
            code=ErrorCode.TOO_FEW_SPEAKERS,
        )
    return cell_means.to_numpy().reshape(speaker_count, *within_shape), between_codes
