"""The arrays that a model search predicts, with the statistics that depend on their kind."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd

from psyvox.corpus.target import RegressionTarget, Target
from psyvox.model_selection.bias_correction import BootstrapSelection
from psyvox.model_selection.selection_rules import GroupMeanSelectionRule
from psyvox.stats.bootstrap import BootstrapScores
from psyvox.stats.estimate import Estimate
from psyvox.stats.metrics import HeldOutPredictions, evaluate_regression
from psyvox.utils.typing import BoolArray, FloatArray, IntArray

_CHANCE_AUC = 0.5
_ONE_SIDED_ALPHA_PERCENT = 2.5


@dataclass(frozen=True)
class BinaryOutcome:
    """The outcome of a classification.

    Attributes
    ----------
    values : ndarray of bool, shape (n_rows,)
        True for a case.
    """

    values: BoolArray
    selection_metric: ClassVar[str] = "auc"

    @property
    def strata(self) -> BoolArray:
        """The two strata that the folds and the bootstrap balance."""
        return self.values

    def run_bootstrap_selection(
        self,
        nested_scores: FloatArray,
        folds: IntArray,
        speakers: IntArray,
        *,
        rule: GroupMeanSelectionRule,
        rng: np.random.Generator,
    ) -> BootstrapSelection:
        """Repeat the selection of a model by ``rule`` in bootstrap resamples of the speakers."""
        return BootstrapSelection.from_nested_scores(
            nested_scores, folds, self.values, speakers, rng=rng, selection_rule=rule
        )

    def convert_selection_scores(self, selection_scores: FloatArray) -> FloatArray:
        """Return ``selection_scores``, which are AUCs already."""
        return selection_scores

    def evaluate_search(
        self,
        selection: BootstrapSelection,
        _bootstrap_scores: BootstrapScores,
        _predictions: HeldOutPredictions,
        *,
        comparison_count: int,
    ) -> tuple[Estimate, bool]:
        """Return the bias-corrected AUC, and whether it exceeds chance, adjusted for ``comparison_count`` tests."""
        return selection.estimate_corrected_auc(comparison_count=comparison_count)

    def evaluate_test_set(
        self,
        discrimination: Estimate,
        bootstrap_scores: BootstrapScores,
        _predictions: HeldOutPredictions,
        *,
        comparison_count: int,
    ) -> tuple[Estimate, bool]:
        """Return the AUC ``discrimination``, and whether it exceeds chance, adjusted for ``comparison_count`` tests."""
        single_stratum = np.zeros(len(self.values), np.int64)
        bootstrap_aucs = bootstrap_scores.compute_aucs(single_stratum)
        lower_bound = float(np.percentile(bootstrap_aucs, _ONE_SIDED_ALPHA_PERCENT / comparison_count))
        return discrimination, min(discrimination.low, lower_bound) > _CHANCE_AUC

    def get_plot_keys(self, speakers: IntArray) -> list[IntArray | BoolArray]:
        """Return the keys that average the rows to one point per speaker and class."""
        return [speakers, self.values]

    def build_prediction_columns(self, labels: pd.Series, calibrated_scores: FloatArray) -> dict[str, object]:
        """Return the observed and predicted columns of the table of predictions."""
        return {"label": labels, "is_case": self.values.astype(int), "probability": calibrated_scores}


@dataclass(frozen=True)
class RatingOutcome:
    """The outcome of a regression.

    Attributes
    ----------
    values : ndarray, shape (n_rows,)
        Rating of each row.
    strata : ndarray of bool, shape (n_rows,)
        True in the upper half of the ratings. The folds and the bootstrap resamples are stratified by it.
    """

    values: FloatArray
    strata: BoolArray
    selection_metric: ClassVar[str] = "correlation"

    def run_bootstrap_selection(
        self,
        nested_scores: FloatArray,
        folds: IntArray,
        speakers: IntArray,
        *,
        rule: GroupMeanSelectionRule,
        rng: np.random.Generator,
    ) -> BootstrapSelection:
        """Repeat the selection of a model by ``rule`` in bootstrap resamples of the speakers."""
        return BootstrapSelection.from_nested_scores(
            nested_scores, folds, self.strata, speakers, rng=rng, selection_rule=rule, ratings=self.values
        )

    def convert_selection_scores(self, selection_scores: FloatArray) -> FloatArray:
        """Return the correlations that ``selection_scores`` represent on a scale from 0 to 1."""
        return 2 * selection_scores - 1

    def evaluate_search(
        self,
        _selection: BootstrapSelection,
        bootstrap_scores: BootstrapScores,
        predictions: HeldOutPredictions,
        *,
        comparison_count: int,
    ) -> tuple[Estimate, bool]:
        """Return the bias-corrected MAE, and whether the model outperforms the mean rating."""
        del comparison_count  # a rating has a single comparison
        return evaluate_regression(bootstrap_scores, predictions)

    def evaluate_test_set(
        self,
        _discrimination: Estimate,
        bootstrap_scores: BootstrapScores,
        predictions: HeldOutPredictions,
        *,
        comparison_count: int,
    ) -> tuple[Estimate, bool]:
        """Return the MAE, and whether the model outperforms the mean training rating."""
        del comparison_count  # a rating has a single comparison
        return evaluate_regression(bootstrap_scores, predictions)

    def get_plot_keys(self, speakers: IntArray) -> list[IntArray | BoolArray]:
        """Return the keys that average the rows to one point per speaker, with two levels as for a `BinaryOutcome`."""
        return [speakers, speakers]

    def build_prediction_columns(self, _labels: pd.Series, calibrated_scores: FloatArray) -> dict[str, object]:
        """Return the observed and predicted columns of the table of predictions."""
        return {"rating": self.values, "predicted": calibrated_scores}


type StudyOutcome = BinaryOutcome | RatingOutcome


def build_outcome(target: Target, rows: pd.Index, case: str) -> StudyOutcome:
    """Build the outcome of a subset of rows.

    Parameters
    ----------
    target : Target
        Labels or ratings of the corpus.
    rows : pandas.Index
        Rows to include.
    case : str
        Name of the class of the cases, or of the upper stratum of a rating.

    Returns
    -------
    BinaryOutcome or RatingOutcome
    """
    is_case = (target.labels[rows] == case).to_numpy()
    if isinstance(target, RegressionTarget):
        return RatingOutcome(target.ratings[rows].to_numpy(), strata=is_case)
    return BinaryOutcome(is_case)
