"""The base class and the types of a family of classifiers or regressors."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, Self

from numpy.typing import NDArray
from sklearn.base import BaseEstimator

from psyvox.stats.outcome import Outcome
from psyvox.utils.typing import FloatArray, IntArray

Samples = NDArray[Any]
"""Floats of shape (n_rows, n_features), NaN where missing; or `VoicedFrames` of shape (n_rows,), None where missing."""


Hyperparameters = Mapping[str, Any]
"""One candidate's hyperparameters. ``classifier`` is the name in the report; the family defines the other keys."""


class ModelFamily(BaseEstimator, ABC):
    """An estimator that fits several candidates at once, so that they share computation.

    Each module in ``classifiers`` defines one as ``FAMILY``, and its hyperparameters as ``GRID``. The grid starts with
    the simplest candidate, because ties go to the lower index.

    Parameters
    ----------
    parameter_grid : sequence of mapping
        Hyperparameters of each candidate.
    seed : int
        Seed of any random draws.
    """

    def __init__(self, parameter_grid: Sequence[Hyperparameters], seed: int = 0) -> None:
        self.parameter_grid = parameter_grid
        self.seed = seed

    @abstractmethod
    def fit(self, x: Samples, y: Outcome, *, sample_weight: FloatArray, speakers: IntArray) -> Self:
        """Fit every candidate.

        Parameters
        ----------
        x : ndarray, shape (n_rows, n_features) or (n_rows,)
            Standardized features, or voiced frames.
        y : ndarray, shape (n_rows,)
            Outcome of each row.
        sample_weight : ndarray, shape (n_rows,)
            Weights in units of speakers, with equal totals for both classes.
        speakers : ndarray of int, shape (n_rows,)
            Speaker index of each row.

        Returns
        -------
        self
        """

    @abstractmethod
    def decision_function(self, x: Samples) -> FloatArray:
        """Compute the scores of every candidate.

        Parameters
        ----------
        x : ndarray
            Samples, as in `fit`.

        Returns
        -------
        ndarray, shape (n_rows, n_candidates)
            A higher score indicates a case.
        """

    def score_training_rows(self, x: Samples) -> FloatArray:
        """Return `decision_function` of the training samples ``x``. A subclass may return scores cached by `fit`."""
        return self.decision_function(x)
