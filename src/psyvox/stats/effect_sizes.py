"""Effect sizes of single features, from one value per speaker. See docs/methods/inference.md."""

import numpy as np
import pandas as pd
import scipy

from psyvox.stats.outcome import Outcome, is_rating
from psyvox.utils.typing import BoolArray, FloatArray, IntArray

FALSE_DISCOVERY_RATE = 0.05
_MIN_RESIDUAL_DF = 4
_MIN_RELATIVE_RESIDUAL_SD = 1e-10
_COLLINEARITY_TOLERANCE = 1e-6
_EFFECT_COLUMNS = ("effect", "low", "high", "p")


def is_paired(y: Outcome, speakers: IntArray) -> bool:
    """Return whether the design calls for a paired comparison.

    Parameters
    ----------
    y, speakers : ndarray, shape (n_rows,)
        Outcome and speaker index of each row.

    Returns
    -------
    bool
        True if more than half of the speakers occur in both classes.
    """
    if is_rating(y):
        return False
    has_both_classes = pd.Series(y).groupby(speakers).nunique() == 2
    return bool(has_both_classes.mean() > 0.5)


def compute_feature_effects(x: pd.DataFrame, y: Outcome, speakers: IntArray, covariates: FloatArray) -> pd.DataFrame:
    """Estimate and test the covariate-adjusted effect size of each feature.

    The effect is in residual SDs between speakers: Hedges' g for classes, and the change per SD of a rating. The
    p-value comes from the same model on normal scores, which stays calibrated in the far tail for any distribution.

    Parameters
    ----------
    x : pandas.DataFrame, shape (n_rows, n_features)
        Feature values; NaN where missing.
    y, speakers : ndarray, shape (n_rows,)
        Outcome and speaker index of each row.
    covariates : ndarray, shape (n_rows, n_covariates)
        Variables to adjust for in an unpaired design.

    Returns
    -------
    pandas.DataFrame
        One row per ``feature``: ``effect`` with its 95% bounds ``low`` and ``high``, ``p``, ``q``, ``differs``,
        ``n_speakers`` and ``note``.
    """
    if is_paired(y, speakers):
        case_means = x[y].groupby(speakers[y]).mean()
        control_means = x[~y].groupby(speakers[~y]).mean()
        speaker_values = case_means - control_means
        pooled_sds = np.sqrt((case_means.var() + control_means.var()) / 2).to_numpy()
        design: FloatArray = np.ones((len(speaker_values), 1))
    else:
        row_mask = np.ones(len(y), bool) if is_rating(y) else _select_one_class_per_speaker(y, speakers)
        speaker_values = x[row_mask].groupby(speakers[row_mask]).mean()
        pooled_sds = None
        design = _build_speaker_design(y[row_mask], speakers[row_mask], covariates[row_mask])

    statistics = np.full((x.shape[1], len(_EFFECT_COLUMNS)), np.nan)
    notes = np.full(x.shape[1], "", object)
    is_observed = speaker_values.notna().to_numpy()
    responses = speaker_values.to_numpy(np.float64)
    # Features with the same pattern of missing values share one design matrix.
    missingness_patterns, pattern_indices = np.unique(is_observed, axis=1, return_inverse=True)
    for pattern_index, speaker_mask in enumerate(missingness_patterns.T):
        feature_mask = pattern_indices.ravel() == pattern_index
        pattern_sds = None if pooled_sds is None else pooled_sds[feature_mask]
        test_result = _test_effects(responses[speaker_mask][:, feature_mask], design[speaker_mask], pattern_sds)
        if isinstance(test_result, str):
            notes[feature_mask] = test_result
        else:
            statistics[feature_mask] = test_result
    effect_table = add_q_values(pd.DataFrame(statistics, x.columns, _EFFECT_COLUMNS))
    is_constant = effect_table["p"].isna().to_numpy() & (notes == "")
    notes[is_constant] = "it does not vary between like speakers"
    return effect_table.assign(n_speakers=is_observed.sum(axis=0), note=notes).reset_index(names="feature")


def add_q_values(table: pd.DataFrame) -> pd.DataFrame:
    """Add q-values and their significance to a table of tests.

    Parameters
    ----------
    table : pandas.DataFrame
        One row per test, with a column ``p``.

    Returns
    -------
    pandas.DataFrame
        A copy with the columns ``q`` and ``differs``, which is ``q < FALSE_DISCOVERY_RATE``.
    """
    adjusted_p_values = compute_q_values(table["p"])
    return table.assign(q=adjusted_p_values, differs=adjusted_p_values < FALSE_DISCOVERY_RATE)


def compute_q_values(p_values: pd.Series) -> pd.Series:
    """Adjust p-values for the false discovery rate (Benjamini and Hochberg 1995).

    Parameters
    ----------
    p_values : pandas.Series
        NaN values do not count as tests.

    Returns
    -------
    pandas.Series
        The q-values, with the same index; NaN where the p-value is NaN.
    """
    valid_p_values = p_values.dropna()
    adjusted_p_values = scipy.stats.false_discovery_control(valid_p_values) if len(valid_p_values) else []
    return pd.Series(adjusted_p_values, valid_p_values.index, float).reindex(p_values.index)


def _select_one_class_per_speaker(y: BoolArray, speakers: IntArray) -> BoolArray:
    """Return a row mask that retains only the minority class of each speaker who occurs in both classes."""
    is_case_speaker = np.bincount(speakers, y) > 0
    is_control_speaker = np.bincount(speakers, ~y) > 0
    has_both_classes = (is_case_speaker & is_control_speaker)[speakers]
    minority_class = is_case_speaker.sum() <= is_control_speaker.sum()
    return ~has_both_classes | (y == minority_class)


def _build_speaker_design(y: Outcome, speakers: IntArray, covariates: FloatArray) -> FloatArray:
    """Return the speaker means of the outcome, an intercept and ``covariates``. A rating is scaled to an SD of 1."""
    row_design = pd.DataFrame(np.c_[y, np.ones(len(y)), covariates])
    design = row_design.groupby(speakers).mean().to_numpy(copy=True)
    if is_rating(y):
        design[:, 0] /= design[:, 0].std(ddof=1) or 1
    return design


def _test_effects(responses: FloatArray, design: FloatArray, pooled_sds: FloatArray | None) -> FloatArray | str:
    """Test the first column of ``design`` for each column of ``responses``.

    Return `_EFFECT_COLUMNS` for each feature, or the reason why no test is possible. ``pooled_sds`` is None unless the
    responses are paired differences.
    """
    speaker_count = len(responses)
    residual_df = speaker_count - np.linalg.matrix_rank(design) if speaker_count > _MIN_RESIDUAL_DF else 0
    if residual_df < _MIN_RESIDUAL_DF:
        return "too few speakers have it"
    pseudoinverse = np.linalg.pinv(design)
    if abs(pseudoinverse[0] @ design[:, 0] - 1) > _COLLINEARITY_TOLERANCE:
        return "among the speakers who have it, the outcome does not vary apart from sex and age"

    def fit_least_squares(targets: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the slope and the residual SD of each column. The SD is NaN for an exact fit."""
        residual_ss = ((targets - design @ (pseudoinverse @ targets)) ** 2).sum(axis=0)
        residual_sds = np.sqrt(residual_ss / residual_df)
        has_variance = residual_sds > _MIN_RELATIVE_RESIDUAL_SD * np.abs(targets).max(axis=0)
        return pseudoinverse[0] @ targets, np.where(has_variance, residual_sds, np.nan)

    slopes, residual_sds = fit_least_squares(responses)
    unit_standard_error = np.linalg.norm(pseudoinverse[0])
    effect_scales = residual_sds if pooled_sds is None else np.where(pooled_sds > 0, pooled_sds, np.nan)
    hedges_correction = 1 - 3 / (4 * residual_df - 1)
    effects = slopes / effect_scales * hedges_correction
    effect_variances = (unit_standard_error * residual_sds / effect_scales) ** 2 + effects**2 / (2 * residual_df)
    half_widths = scipy.stats.t.isf(0.025, residual_df) * np.sqrt(effect_variances)

    rank_slopes, rank_sds = fit_least_squares(_compute_normal_scores(responses, is_signed=pooled_sds is not None))
    p_values = 2 * scipy.stats.t.sf(np.abs(rank_slopes) / (unit_standard_error * rank_sds), residual_df)
    return np.c_[effects, effects - half_widths, effects + half_widths, np.where(np.isnan(effects), np.nan, p_values)]


def _compute_normal_scores(values: FloatArray, *, is_signed: bool) -> FloatArray:
    """Return the normal quantiles of each column's ranks, or of its signed ranks if ``is_signed``."""
    quantiles = scipy.stats.rankdata(np.abs(values) if is_signed else values, axis=0) / (len(values) + 1)
    if is_signed:
        return np.sign(values) * scipy.special.ndtri((1 + quantiles) / 2)
    return scipy.special.ndtri(quantiles)
