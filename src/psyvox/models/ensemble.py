"""An ensemble of one model on all features and one model per feature set."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, clone

from psyvox.models.pipeline import ModelPipeline
from psyvox.stats.outcome import Outcome
from psyvox.utils.typing import FloatArray, IntArray


class AveragingEnsemble(BaseEstimator):
    """Average the score of a model on all columns with the mean score of one model per feature set.

    Parameters
    ----------
    full_model : Model
        Unfitted model for all columns.
    subset_model : Model
        Unfitted model that is cloned for each feature set.
    column_counts : sequence of int
        Number of consecutive columns in each feature set.
    """

    def __init__(self, full_model: ModelPipeline, subset_model: ModelPipeline, column_counts: Sequence[int]) -> None:
        self.full_model = full_model
        self.subset_model = subset_model
        self.column_counts = column_counts

    def fit(self, x: FloatArray, y: Outcome, *, speakers: IntArray) -> Self:
        """Fit every model. The parameters are those of `Model.fit`."""
        self.full_model_ = clone(self.full_model).fit(x, y, speakers=speakers)
        self.subset_models_ = [
            clone(self.subset_model).fit(subset_x, y, speakers=speakers) for subset_x in self._split_columns(x)
        ]
        return self

    def decision_function(self, x: FloatArray) -> FloatArray:
        """Compute the ensemble's scores. The shapes are those of `Model.decision_function`."""
        subset_scores = [
            model.decision_function(subset_x)
            for model, subset_x in zip(self.subset_models_, self._split_columns(x), strict=True)
        ]
        return average_ensemble_scores(self.full_model_.decision_function(x), subset_scores)

    def _split_columns(self, x: FloatArray) -> list[FloatArray]:
        return np.split(x, np.cumsum(self.column_counts)[:-1], axis=1)


def average_ensemble_scores(full_scores: FloatArray, subset_scores: Sequence[FloatArray]) -> FloatArray:
    """Combine the scores of an ensemble's models.

    Parameters
    ----------
    full_scores : ndarray
        Scores of the model on all columns.
    subset_scores : sequence of ndarray
        Scores of each feature set's model, which broadcast with ``full_scores``.

    Returns
    -------
    ndarray
        Mean of ``full_scores`` and the mean of ``subset_scores``.
    """
    return (full_scores + sum(subset_scores) / len(subset_scores)) / 2
