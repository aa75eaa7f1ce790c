"""Bootstrap bias correction of a model search (Tsamardinos, Greasidou and Borboudakis 2018), resampling speakers.

The published method selects a candidate by the out-of-fold scores of the in-bag speakers. Those scores come from models
that were trained on the labels of the out-of-bag speakers, so the errors of both sets are correlated and some selection
bias remains. Here the selection for each fold uses only models trained without that fold. See docs/methods/search.md.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from psyvox.model_selection.selection_rules import select_highest_auc
from psyvox.stats.auc import compute_resampled_auc
from psyvox.stats.bootstrap import BOOTSTRAP_COUNT, BootstrapScores
from psyvox.stats.calibration import Calibration, compute_decision_thresholds
from psyvox.stats.estimate import Estimate
from psyvox.stats.metrics import HeldOutPredictions
from psyvox.stats.outcome import Outcome, compute_speaker_weights, is_rating
from psyvox.utils.typing import BoolArray, FloatArray, IntArray

SelectionRule = Callable[[FloatArray], IntArray]
"""Maps selection scores, shape (n_candidates, ...), to the index of the selected candidate along the first axis."""


def extract_out_of_fold_scores(nested_scores: FloatArray, folds: IntArray) -> FloatArray:
    """Extract the scores of the models that were trained without only the row's own fold.

    Parameters
    ----------
    nested_scores : ndarray, shape (n_repeats, n_folds, n_candidates, n_rows)
        Scores from nested cross-validation.
    folds : ndarray of int, shape (n_repeats, n_rows)
        Fold index of each row.

    Returns
    -------
    ndarray, shape (n_repeats, n_candidates, n_rows)
    """
    return np.take_along_axis(nested_scores, folds[:, None, None, :], axis=1)[:, 0]


def compute_selection_scores(scores: FloatArray, y: Outcome, speakers: IntArray, draw_counts: FloatArray) -> FloatArray:
    """Compute the selection score of each candidate in each resample.

    Parameters
    ----------
    scores : ndarray, shape (n_candidates, n_rows)
        Held-out scores.
    y, speakers : ndarray, shape (n_rows,)
        Outcome and speaker index of each row.
    draw_counts : ndarray, shape (n_speakers, n_resamples)
        Multiplicity of each speaker in each resample.

    Returns
    -------
    ndarray, shape (n_candidates, n_resamples)
        The AUC for classes, or ``(1 + correlation) / 2`` for a rating.
    """
    if not is_rating(y):
        return np.array([compute_resampled_auc(row_scores, y, speakers, draw_counts) for row_scores in scores])
    weights = draw_counts[speakers] * compute_speaker_weights(speakers)[:, None]
    weights = weights / weights.sum(axis=0)
    scores = scores.astype(np.float64)
    y = y - y.mean()
    score_means = scores @ weights
    rating_means = y @ weights
    variance_products = (scores**2 @ weights - score_means**2) * (y**2 @ weights - rating_means**2)
    covariances = (scores * y) @ weights - score_means * rating_means
    correlations = covariances / np.sqrt(variance_products.clip(1e-12))
    return (0.5 + correlations / 2).round(12)


@dataclass(frozen=True)
class BootstrapSelection:
    """The candidate that each bootstrap resample selects for each fold, from its in-bag speakers in the other folds.

    Attributes
    ----------
    nested_scores : ndarray, shape (n_repeats, n_folds, n_candidates, n_rows)
        Scores of the model that was trained without that fold and without the row's own fold.
    folds : ndarray of int, shape (n_repeats, n_rows)
        Fold index of each row.
    y, speakers : ndarray, shape (n_rows,)
        Outcome and speaker index of each row.
    draw_counts : ndarray, shape (n_speakers, n_resamples)
        Multiplicity of each speaker in each resample.
    selected_candidates : ndarray of int, shape (n_repeats, n_folds, n_resamples)
        Candidate indices.
    selection_rule : callable
        The rule that also selects the final model.
    """

    nested_scores: FloatArray
    folds: IntArray
    y: Outcome
    speakers: IntArray
    draw_counts: FloatArray
    selected_candidates: IntArray
    selection_rule: SelectionRule

    @classmethod
    def from_nested_scores(
        cls,
        nested_scores: FloatArray,
        folds: IntArray,
        y: BoolArray,
        speakers: IntArray,
        *,
        rng: np.random.Generator,
        selection_rule: SelectionRule = select_highest_auc,
        ratings: FloatArray | None = None,
    ) -> Self:
        """Draw the bootstrap resamples, and select a candidate for each fold in each.

        Parameters
        ----------
        nested_scores, folds, speakers : ndarray
            As the attributes of the same names.
        y : ndarray of bool, shape (n_rows,)
            Classes. Each must occur in at least three folds.
        rng : numpy.random.Generator
            Source of the resamples.
        selection_rule : callable
            Selection rule.
        ratings : ndarray, shape (n_rows,), optional
            Outcome to predict instead of ``y``.

        Returns
        -------
        Picks
        """
        draw_counts = _draw_bootstrap_counts(folds, y, speakers, rng)
        outcome = y if ratings is None else ratings
        selected_candidates = np.empty((*nested_scores.shape[:2], BOOTSTRAP_COUNT), np.int64)
        for repeat, fold in np.ndindex(nested_scores.shape[:2]):
            train_mask = folds[repeat] != fold
            train_scores = nested_scores[repeat, fold][:, train_mask]
            selection_scores = compute_selection_scores(
                train_scores, outcome[train_mask], speakers[train_mask], draw_counts
            )
            selected_candidates[repeat, fold] = selection_rule(selection_scores)
        return cls(nested_scores, folds, outcome, speakers, draw_counts, selected_candidates, selection_rule)

    def estimate_corrected_auc(self, *, comparison_count: int = 1) -> tuple[Estimate, bool]:
        """Estimate the AUC of the selected candidate on new speakers.

        The selections of each resample are evaluated on its out-of-bag speakers.

        Parameters
        ----------
        comparison_count : int
            Number of simultaneous tests, which divide the one-sided 2.5% error rate between them.

        Returns
        -------
        estimate : Estimate
            Bias-corrected AUC with its 95% confidence interval.
        is_significant : bool
            Whether the AUC is significantly above 0.5.
        """
        out_of_bag_weights = (self.draw_counts == 0).T[:, self.speakers] * compute_speaker_weights(self.speakers)
        single_stratum = np.zeros(len(self.y), np.int64)
        nested_aucs = BootstrapScores(
            self.collect_held_out_scores(), self.y, self.speakers, out_of_bag_weights
        ).compute_aucs(single_stratum)
        # Nested selection has fewer speakers than the final selection, so its upper bound alone would be too low.
        upper_bound = np.percentile([nested_aucs, self.compute_unnested_aucs()], 97.5, axis=1).max()
        lower_bound = np.percentile(nested_aucs, 2.5)
        estimate = Estimate("auc", float(nested_aucs.mean()), float(lower_bound), float(upper_bound))
        is_significant = bool(np.percentile(nested_aucs, 2.5 / comparison_count) > 0.5)
        return estimate, is_significant

    def compute_unnested_aucs(self) -> FloatArray:
        """Compute the out-of-bag AUC by the published method, shape (n_resamples,)."""
        out_of_fold_scores = extract_out_of_fold_scores(self.nested_scores, self.folds)

        def average_over_repeats(draw_counts: FloatArray) -> FloatArray:
            repeat_aucs = [
                compute_selection_scores(scores, self.y, self.speakers, draw_counts) for scores in out_of_fold_scores
            ]
            return np.mean(repeat_aucs, axis=0)

        in_bag_aucs = average_over_repeats(self.draw_counts)
        out_of_bag_aucs = average_over_repeats((self.draw_counts == 0).astype(self.draw_counts.dtype))
        return out_of_bag_aucs[self.selection_rule(in_bag_aucs), np.arange(BOOTSTRAP_COUNT)]

    def collect_held_out_scores(self) -> FloatArray:
        """Collect the score of each row from the candidate that was selected for its fold.

        Returns
        -------
        ndarray, shape (n_repeats, n_resamples, n_rows)
        """
        held_out_scores = np.empty((len(self.folds), BOOTSTRAP_COUNT, len(self.y)), self.nested_scores.dtype)
        for repeat, test_mask, candidate_scores, candidate_indices in self._iterate_folds():
            held_out_scores[repeat][:, test_mask] = candidate_scores[:, test_mask][candidate_indices]
        return held_out_scores

    def compute_predictions(self) -> HeldOutPredictions:
        """Convert the held-out scores to predictions, with calibrations and thresholds fitted on the other folds.

        Returns
        -------
        Predicted
            Arrays that broadcast to shape (n_repeats, n_resamples, n_rows).
        """
        repeat_count, row_count = self.folds.shape
        shape = (repeat_count, BOOTSTRAP_COUNT, row_count)
        weights = compute_speaker_weights(self.speakers)
        values = np.empty(shape, np.float32)
        decisions = np.zeros(shape, bool)
        baseline = np.empty((repeat_count, 1, row_count))
        for repeat, test_mask, candidate_scores, candidate_indices in self._iterate_folds():
            test_scores = candidate_scores[:, test_mask]
            train_scores = candidate_scores[:, ~test_mask].astype(np.float64)
            train_y = self.y[~test_mask]
            train_weights = weights[~test_mask]
            calibration = Calibration.fit(train_scores, train_y, train_weights)
            values[repeat][:, test_mask] = calibration(test_scores)[candidate_indices]
            baseline[repeat][:, test_mask] = np.average(train_y, weights=train_weights)
            if not is_rating(self.y):
                decision_thresholds = compute_decision_thresholds(train_scores, train_y, train_weights)
                decisions[repeat][:, test_mask] = (test_scores > decision_thresholds[:, None])[candidate_indices]
        return HeldOutPredictions(values, decisions, baseline)

    def _iterate_folds(self) -> Iterator[tuple[int, BoolArray, FloatArray, IntArray]]:
        """Yield the repeat, the fold's mask, the selected candidates' scores, and each resample's index into those."""
        for repeat, fold in np.ndindex(self.selected_candidates.shape[:2]):
            unique_candidates, inverse_indices = np.unique(self.selected_candidates[repeat, fold], return_inverse=True)
            test_mask = self.folds[repeat] == fold
            yield repeat, test_mask, self.nested_scores[repeat, fold, unique_candidates], inverse_indices


def _draw_bootstrap_counts(folds: IntArray, y: BoolArray, speakers: IntArray, rng: np.random.Generator) -> FloatArray:
    """Draw the multiplicity of each speaker, shape (n_speakers, n_resamples).

    A resample is rejected unless both classes are out of bag, and both are in bag outside every fold.
    """

    def count_rows_by_class(row_mask: BoolArray) -> list[FloatArray]:
        return [np.bincount(speakers, row_mask & class_mask) for class_mask in (y, ~y)]

    class_row_counts = np.array(count_rows_by_class(np.ones_like(y)))
    train_masks = [repeat_folds != fold for repeat_folds in folds for fold in np.unique(repeat_folds)]
    train_row_counts = np.vstack([count_rows_by_class(train_mask) for train_mask in train_masks])
    if np.count_nonzero(train_row_counts, axis=1).min() < 2:
        raise ValueError("The bootstrap needs two speakers of each class outside every fold.")
    speaker_count = class_row_counts.shape[1]
    accepted_counts = np.empty((speaker_count, 0))
    while accepted_counts.shape[1] < BOOTSTRAP_COUNT:
        draw_counts = rng.multinomial(speaker_count, np.full(speaker_count, 1 / speaker_count), BOOTSTRAP_COUNT).T
        has_in_bag_classes = (train_row_counts @ draw_counts).all(axis=0)
        has_out_of_bag_classes = (class_row_counts @ (draw_counts == 0)).all(axis=0)
        accepted_counts = np.hstack([accepted_counts, draw_counts[:, has_in_bag_classes & has_out_of_bag_classes]])
    return np.ascontiguousarray(accepted_counts[:, :BOOTSTRAP_COUNT], np.float32)
