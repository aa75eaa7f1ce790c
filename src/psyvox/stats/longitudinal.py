"""Longitudinal statistics: reliable change, and within-speaker correlation with a rating. See docs/follow.md."""

import numpy as np
import pandas as pd
import scipy

MIN_RETEST_PAIR_COUNT = 5
MIN_CORRELATION_SPEAKER_COUNT = 5

_CLIP_SD = 3.5
_ONE_SD_QUANTILE = 0.68  # of the absolute value of a normal variable
_DF_PER_PAIR = 2 / 3  # consecutive differences are negatively correlated
_MIN_RATING_DEVIATION = 1e-9
_MAX_CORRELATION = 0.999999


def compute_reliable_change_limits(differences: pd.DataFrame) -> pd.DataFrame:
    """Compute each feature's threshold of reliable change (Jacobson and Truax 1991).

    A shift that is common to all pairs is not counted as noise. Outlying differences are clipped, so that true changes
    do not mask each other.

    Parameters
    ----------
    differences : pandas.DataFrame, shape (n_pairs, n_features)
        Differences between visits; NaN where missing.

    Returns
    -------
    pandas.DataFrame
        One row per feature: ``n_pairs``, and the ``noise_limit`` that bounds 95% of the absolute differences.
    """
    centered_differences = differences - differences.median()
    pair_counts = differences.count()
    clip_limits = _CLIP_SD * centered_differences.abs().quantile(_ONE_SD_QUANTILE)
    positive_limits = clip_limits.where(clip_limits > 0)
    clipped_sds = centered_differences.clip(-positive_limits, positive_limits, axis=1).std()
    degrees_of_freedom = (_DF_PER_PAIR * (pair_counts - 1)).clip(lower=1)
    noise_limits = clipped_sds * scipy.stats.t.isf(0.025, degrees_of_freedom)
    # For a count of rare events, the smallest nonzero difference is within the noise.
    min_nonzero_differences = differences.abs().where(differences != 0).min()
    noise_limits = np.fmax(noise_limits, min_nonzero_differences.where(clip_limits == 0))
    is_estimable = (pair_counts >= MIN_RETEST_PAIR_COUNT) & (clipped_sds > 0)
    return pd.DataFrame({"n_pairs": pair_counts, "noise_limit": noise_limits.where(is_estimable)})


def compute_within_speaker_correlations(
    x: pd.DataFrame, ratings: pd.Series, series_ids: pd.Series, speakers: pd.Series
) -> pd.DataFrame:
    """Compute each feature's repeated-measures correlation with the ratings (Bland and Altman 1995).

    Values are centered within each series, and every speaker has equal weight. The confidence interval is a jackknife
    over speakers, which remains valid when visits are dependent and when the speakers' slopes differ.

    Parameters
    ----------
    x : pandas.DataFrame, shape (n_visits, n_features)
        Feature values; NaN where missing.
    ratings, series_ids, speakers : pandas.Series, shape (n_visits,)
        Rating, series and speaker of each visit.

    Returns
    -------
    pandas.DataFrame
        One row per feature: ``correlation``, its 95% bounds ``low`` and ``high``, ``p`` and ``n_speakers``.
    """
    x = x.where(ratings.notna(), axis=0)
    y = x.notna().mul(ratings, axis=0).where(x.notna())
    x = x - x.groupby(series_ids).transform("mean")
    y = y - y.groupby(series_ids).transform("mean")
    has_rating_change = (y.abs() > _MIN_RATING_DEVIATION).groupby(series_ids).transform("any")
    y = y.where(has_rating_change)
    speaker_moments = [product.where(y.notna()).groupby(speakers).mean() for product in (x * y, x**2, y**2)]
    covariances, x_variances, y_variances = speaker_moments
    speaker_counts = covariances.count()

    fisher_z = _compute_fisher_z(*(moment.sum() for moment in speaker_moments))
    jackknife_z = _compute_fisher_z(*(moment.sum() - moment for moment in speaker_moments))
    standard_errors = np.sqrt(jackknife_z.var(ddof=0) * (speaker_counts - 1)).clip(lower=1e-9)
    standard_errors = standard_errors.where(speaker_counts >= MIN_CORRELATION_SPEAKER_COUNT)
    degrees_of_freedom = (speaker_counts - 1).clip(lower=1)
    # The jackknife is anticonservative for heavy tails; a t-test of a per-speaker statistic is not. That statistic is
    # the geometric mean of covariance and correlation, so that the speakers with the largest changes do not dominate.
    speaker_statistics = covariances / (x_variances * y_variances + 1e-300) ** 0.25
    speaker_t = speaker_statistics.mean().abs() / speaker_statistics.sem().clip(lower=1e-300)
    t_statistics = np.minimum(fisher_z.abs() / standard_errors, speaker_t)
    p_values = 2 * scipy.stats.t.sf(t_statistics, degrees_of_freedom)
    half_widths = standard_errors * scipy.stats.t.isf(0.025, degrees_of_freedom)
    z_table = pd.DataFrame({"correlation": fisher_z, "low": fisher_z - half_widths, "high": fisher_z + half_widths})
    return np.tanh(z_table).assign(p=p_values, n_speakers=speaker_counts)


def _compute_fisher_z(covariances: pd.DataFrame, x_variances: pd.DataFrame, y_variances: pd.DataFrame) -> pd.DataFrame:
    """Compute the Fisher transform of the correlations; NaN where a variance is zero."""
    variance_products = x_variances * y_variances
    correlations = covariances / np.sqrt(variance_products.where(variance_products > 1e-30))
    return np.arctanh(correlations.clip(-_MAX_CORRELATION, _MAX_CORRELATION))
