"""Held-out scores with bootstrap weights of the speakers, which give a confidence interval for any metric."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from psyvox.stats.auc import compute_stratified_auc
from psyvox.stats.estimate import Estimate
from psyvox.stats.outcome import Outcome, compute_speaker_weights, is_rating
from psyvox.utils.typing import BoolArray, FloatArray, IntArray

BOOTSTRAP_COUNT = 1000
MIN_METRIC_SPEAKERS_PER_CLASS = 3
"""Minimum number of speakers per class for any metric. A rating needs twice as many in total."""
OUT_OF_BAG_RELATIVE_VARIANCE = np.e - 1
"""Variance of a bootstrap's out-of-bag indicator, divided by the square of its mean."""

_MIN_SPEAKER_WEIGHT = 1e-9
_MAX_CORRELATION = 0.999


@dataclass(frozen=True)
class BootstrapScores:
    """Scores that do not depend on the row's own outcome, with bootstrap weights.

    Each resample gives every speaker a random weight, as in Rubin's (1981) Bayesian bootstrap, so that a small subgroup
    is never empty. Folds share training speakers, so a cross-validated metric has more variance than one from a test
    set. Its weights therefore have the relative variance of the out-of-bag indicator, as in the bias-corrected AUC.

    Attributes
    ----------
    scores : ndarray, shape (n_repeats, n_resamples, n_rows)
        The shape is (1, 1, n_rows) if all resamples use the same model.
    y, speakers : ndarray, shape (n_rows,)
        Outcome and speaker index of each row.
    weights : ndarray, shape (n_resamples, n_rows)
        Row weights. In resample 0 every speaker has a total weight of 1.
    """

    scores: FloatArray
    y: Outcome
    speakers: IntArray
    weights: FloatArray

    @classmethod
    def from_scores(
        cls, scores: FloatArray, y: Outcome, speakers: IntArray, rng: np.random.Generator, *, is_cross_validated: bool
    ) -> Self:
        """Draw the bootstrap weights.

        Parameters
        ----------
        scores : ndarray, shape (n_repeats, n_resamples, n_rows) or (n_rows,)
            Held-out scores.
        y, speakers : ndarray, shape (n_rows,)
            Outcome and speaker index of each row.
        rng : numpy.random.Generator
            Source of the weights.
        is_cross_validated : bool
            Whether the scores are from cross-validation.

        Returns
        -------
        Scored
        """
        variance = OUT_OF_BAG_RELATIVE_VARIANCE if is_cross_validated else 1
        gamma_weights = rng.gamma(1 / variance, variance, (BOOTSTRAP_COUNT, speakers.max() + 1)) + _MIN_SPEAKER_WEIGHT
        gamma_weights[0] = 1
        row_weights = gamma_weights[:, speakers] * compute_speaker_weights(speakers)
        return cls(np.array(scores, ndmin=3, copy=None), y, speakers, row_weights)

    @property
    def chance_level(self) -> float:
        """The correlation (0) or AUC (0.5) of uninformative scores."""
        return 0 if is_rating(self.y) else 0.5

    def compute_mean(
        self, values: FloatArray | BoolArray, row_mask: FloatArray | BoolArray | bool = True
    ) -> FloatArray:
        """Compute the weighted mean over rows and repeats in each resample.

        Parameters
        ----------
        values : ndarray, shape (..., n_rows)
            Values that broadcast with the scores.
        row_mask : ndarray or bool
            Elements to include; it broadcasts to the shape of ``values``.

        Returns
        -------
        ndarray, shape (n_resamples,)
            NaN where no element is included.
        """
        weighted_sums = self._compute_weighted_sum(values * row_mask)
        total_weights = self._compute_weighted_sum(np.broadcast_to(row_mask, np.shape(values)))
        return np.divide(weighted_sums, total_weights, out=np.full(BOOTSTRAP_COUNT, np.nan), where=total_weights > 0)

    def summarize_resamples(self, metric: str, resampled_values: FloatArray) -> Estimate | None:
        """Reduce a metric's resampled values to a point estimate and a percentile interval.

        Parameters
        ----------
        metric : str
            Name of the metric.
        resampled_values : ndarray, shape (n_resamples,)
            NaN where the metric is undefined.

        Returns
        -------
        Estimate or None
            None if more than half of the values are NaN.
        """
        if np.isnan(resampled_values).mean() > 0.5:
            return None
        lower_bound, upper_bound = np.nanpercentile(resampled_values, [2.5, 97.5]).tolist()
        has_fixed_model = self.scores.shape[1] == 1
        point_estimate = float(resampled_values[0] if has_fixed_model else np.nanmean(resampled_values))
        return Estimate(metric, point_estimate, min(lower_bound, point_estimate), max(upper_bound, point_estimate))

    def estimate_discrimination(self, strata: IntArray | None = None) -> Estimate | None:
        """Estimate the AUC, or the correlation with a rating, within strata.

        Parameters
        ----------
        strata : ndarray of int, shape (n_rows,), optional
            Stratum index of each row; -1 excludes the row. By default all rows form one stratum.

        Returns
        -------
        Estimate or None
            None if too few speakers can be compared.
        """
        if strata is None:
            strata = np.zeros(len(self.y), np.int64)
        if is_rating(self.y):
            return self._estimate_correlation(strata)
        case_counts = self._count_speakers_by_stratum(strata, self.y)
        control_counts = self._count_speakers_by_stratum(strata, ~self.y)
        if np.minimum(case_counts, control_counts).sum() < MIN_METRIC_SPEAKERS_PER_CLASS:
            return None
        estimate = self.summarize_resamples("auc", self.compute_aucs(strata))
        if estimate is None:
            return None
        # The number of binomial trials whose variance equals the null variance of the Mann-Whitney statistic.
        pair_count = case_counts @ control_counts
        trial_count = 3 * pair_count**2 / (case_counts * control_counts @ (case_counts + control_counts + 1))
        return estimate.widen_to_wilson_interval(float(trial_count))

    def compute_aucs(self, strata: IntArray) -> FloatArray:
        """Compute the AUC within strata in each resample, averaged over the repeats.

        Parameters
        ----------
        strata : ndarray of int, shape (n_rows,)
            Stratum index of each row; -1 excludes the row.

        Returns
        -------
        ndarray, shape (n_resamples,)
        """
        repeat_aucs = [
            compute_stratified_auc(repeat_scores, sort_orders, self.y, strata, self.weights)
            for repeat_scores, sort_orders in zip(self.scores, self._sort_orders, strict=True)
        ]
        return np.mean(repeat_aucs, axis=0)

    def count_speakers(self, row_mask: BoolArray | None = None) -> int:
        """Count the distinct speakers.

        Parameters
        ----------
        row_mask : ndarray of bool, shape (n_rows,), optional
            Rows to include; all by default.

        Returns
        -------
        int
        """
        return len(np.unique(self.speakers if row_mask is None else self.speakers[row_mask]))

    @cached_property
    def _sort_orders(self) -> list[IntArray]:
        return [np.argsort(repeat_scores, axis=1) for repeat_scores in self.scores]

    def _compute_weighted_sum(self, values: FloatArray | BoolArray) -> FloatArray:
        return np.einsum("...r,...r->...", np.array(values, ndmin=3, copy=None), self.weights).mean(axis=0)

    def _count_speakers_by_stratum(self, strata: IntArray, row_mask: BoolArray) -> FloatArray:
        stratum_speaker_pairs = np.unique(np.c_[strata, self.speakers][row_mask & (strata >= 0)], axis=0)
        return np.bincount(stratum_speaker_pairs[:, 0], minlength=max(strata.max() + 1, 1)).astype(np.float64)

    def _estimate_correlation(self, strata: IntArray) -> Estimate | None:
        """Estimate the pooled within-stratum correlation. Its interval contains the Fisher z interval."""
        speaker_counts = self._count_speakers_by_stratum(strata, strata >= 0)
        informative_strata = [
            stratum for stratum in np.flatnonzero(speaker_counts > 1) if np.ptp(self.y[strata == stratum]) > 0
        ]
        degrees_of_freedom = (speaker_counts[informative_strata] - 1).sum()
        if degrees_of_freedom < 2 * MIN_METRIC_SPEAKERS_PER_CLASS - 1:
            return None
        moments = np.zeros((3, len(self.scores), BOOTSTRAP_COUNT))
        for stratum in informative_strata:
            stratum_mask = strata == stratum
            weights = self.weights[:, stratum_mask]
            scores = _subtract_weighted_mean(self.scores[..., stratum_mask], weights)
            ratings = _subtract_weighted_mean(self.y[None, None, stratum_mask], weights)
            for moment, product in zip(moments, (scores * ratings, scores**2, ratings**2), strict=True):
                moment += (product * weights).sum(axis=-1)
        cross_products, score_ss, rating_ss = moments
        correlations = (cross_products / np.sqrt(score_ss * rating_ss + 1e-18)).mean(axis=0)
        estimate = self.summarize_resamples("correlation", correlations)
        assert estimate is not None
        fisher_z = np.arctanh(np.clip(estimate.value, -_MAX_CORRELATION, _MAX_CORRELATION))
        fisher_bounds = np.tanh(fisher_z + np.array([-1.96, 1.96]) / np.sqrt(degrees_of_freedom))
        lower_bound = min(estimate.low, float(fisher_bounds[0]))
        upper_bound = max(estimate.high, float(fisher_bounds[1]))
        return Estimate(estimate.metric, estimate.value, lower_bound, upper_bound)


def _subtract_weighted_mean(values: FloatArray, weights: FloatArray) -> FloatArray:
    return values - (values * weights).sum(axis=-1, keepdims=True) / weights.sum(axis=-1, keepdims=True)
