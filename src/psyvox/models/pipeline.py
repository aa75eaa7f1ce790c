"""The pipeline from raw features to scores on a common scale. Every step is fitted on the training rows only."""

from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np
import sklearn
from sklearn.base import BaseEstimator

from psyvox.models.base import Hyperparameters, ModelFamily, Samples
from psyvox.models.preprocessing import Standardizer
from psyvox.stats.outcome import Outcome, compute_speaker_weights, is_rating
from psyvox.utils.typing import FloatArray, IntArray

_MIN_SCORE_SD = 1e-9


def is_frame_input(x: Samples) -> bool:
    """Return whether the samples are voiced frames.

    Parameters
    ----------
    x : ndarray, shape (n_rows,) or (n_rows, n_features)

    Returns
    -------
    bool
        False for a feature matrix.
    """
    return x.ndim == 1


class ModelPipeline(BaseEstimator):
    """Impute, standardize, and fit every candidate of every family.

    Scores from different folds are pooled, so each candidate's scores are centered on the midpoint of the training
    classes and divided by their SD. This cancels a fold's intercept, which is biased against the held-out class.

    Parameters
    ----------
    parameter_grids : mapping of type to sequence of mapping
        Hyperparameters of the candidates of each family.
    seed : int
        Seed of the families.
    """

    def __init__(self, parameter_grids: Mapping[type[ModelFamily], Sequence[Hyperparameters]], seed: int = 0) -> None:
        self.parameter_grids = parameter_grids
        self.seed = seed

    def fit(self, x: Samples, y: Outcome, *, speakers: IntArray) -> Self:
        """Fit the preprocessing, the candidates and the score scaling.

        Parameters
        ----------
        x : ndarray, shape (n_rows, n_features) or (n_rows,)
            Raw features, NaN where missing; or voiced frames.
        y, speakers : ndarray, shape (n_rows,)
            Outcome and speaker index of each row.

        Returns
        -------
        self
        """
        weights = compute_speaker_weights(speakers)
        if is_rating(y):
            balanced_weights = weights
            y = (y - y.min()) / (np.ptp(y) or 1)  # the random forest needs targets from 0 to 1
        else:
            class_totals = np.where(y, weights[y].sum(), weights[~y].sum())
            balanced_weights = weights * weights.sum() / 2 / class_totals
        if not is_frame_input(x):
            self.standardizer_ = Standardizer.fit(x, weights)
        standardized_x = self._standardize_features(x)
        with sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
            self.families_ = [
                family_class(grid, self.seed).fit(standardized_x, y, sample_weight=balanced_weights, speakers=speakers)
                for family_class, grid in self.parameter_grids.items()
            ]
        scores = np.hstack([family.score_training_rows(standardized_x) for family in self.families_])
        self.score_means_ = np.average(scores, axis=0, weights=balanced_weights)
        score_sds = np.sqrt(np.average((scores - self.score_means_) ** 2, axis=0, weights=balanced_weights))
        self.score_gains_ = np.divide(1, score_sds, out=np.zeros_like(score_sds), where=score_sds > _MIN_SCORE_SD)
        return self

    def decision_function(self, x: Samples) -> FloatArray:
        """Compute the standardized scores of every candidate.

        Parameters
        ----------
        x : ndarray
            Samples, as in `fit`.

        Returns
        -------
        ndarray, shape (n_rows, n_candidates)
            A higher score indicates a case.
        """
        standardized_x = self._standardize_features(x)
        scores = np.hstack([family.decision_function(standardized_x) for family in self.families_])
        return (scores - self.score_means_) * self.score_gains_

    def _standardize_features(self, x: Samples) -> Samples:
        return x if is_frame_input(x) else self.standardizer_(x)
