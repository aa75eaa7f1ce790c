"""Run the model search, permutation test and confound audit for one pair of classes, or for a rating."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from psyvox.cohort.covariate_specs import CovariateRole
from psyvox.cohort.covariates import Covariate
from psyvox.cohort.dataset import Dataset
from psyvox.cohort.train_test_split import TEST_PARTITION, TRAINING_PARTITION
from psyvox.corpus.target import format_pair_name
from psyvox.evaluation.performance import Evaluation, evaluate_scores
from psyvox.extraction.options import ExecutionOptions
from psyvox.model_selection.feature_groups import FRAME_GROUP, FeatureGroups
from psyvox.model_selection.outcomes import RatingOutcome, StudyOutcome, build_outcome
from psyvox.model_selection.permutation_tests import PermutedOutcomes, compute_search_p_value
from psyvox.model_selection.search import SearchResult, search_models
from psyvox.models.base import Samples
from psyvox.stats.bootstrap import BootstrapScores
from psyvox.stats.effect_sizes import compute_feature_effects, is_paired
from psyvox.stats.estimate import Estimate
from psyvox.stats.metrics import HeldOutPredictions
from psyvox.utils.typing import FloatArray, IntArray

_PLOTTED_FEATURE_COUNT = 6
# Effects are adjusted for a covariate only if more than this fraction of the rows in each stratum has a value of it.
_MIN_OBSERVED_FRACTION = 0.5

# The start and end of each stage, as fractions of the progress of one comparison.
_SEARCH_PROGRESS_RANGE = (0, 0.8)
_PERMUTATION_PROGRESS_RANGE = (0.8, 0.85)
_AUDIT_PROGRESS_RANGE = (0.85, 0.94)
_TEST_SET_PROGRESS_RANGE = (0.94, 0.97)
_EFFECTS_PROGRESS_RANGE = (0.97, 1)


@dataclass(frozen=True)
class Comparison:
    """The result of comparing two classes, or of predicting a rating.

    Attributes
    ----------
    control, case : str
        Names of the two classes, or of the lower and upper stratum of a rating.
    rating_column : str or None
        Column of the rating. None for a classification.
    search_result : SearchResult
        Result of the model search.
    evaluation : Evaluation
        Evaluation of the cross-validated scores.
    test_evaluation : Evaluation or None
        Evaluation on the test set. None unless there is one with both classes.
    permutation_p_value : Estimate
        Permutation p-value of the search.
    feature_effects : pandas.DataFrame
        Association of each feature with the outcome, in ascending order of p-value.
    adjustment_names : list of str
        Names of the covariates that the feature effects are adjusted for.
    plot_table : pandas.DataFrame
        Mean ``outcome`` and means of the features with the lowest p-values, for each speaker and class.
    predictions : pandas.DataFrame
        One row per recording, with the score of the selected model.
    """

    control: str
    case: str
    rating_column: str | None
    search_result: SearchResult
    evaluation: Evaluation
    test_evaluation: Evaluation | None
    permutation_p_value: Estimate
    feature_effects: pd.DataFrame
    adjustment_names: list[str]
    plot_table: pd.DataFrame
    predictions: pd.DataFrame

    @property
    def name(self) -> str:
        """The value of the ``pair`` column in the result tables."""
        return self.rating_column or format_pair_name(self.control, self.case)


@dataclass(frozen=True)
class _DatasetSubset:
    """The rows of a training or test dataset that belong to the two compared classes."""

    dataset: Dataset
    row_index: pd.Index
    outcome: StudyOutcome
    speakers: IntArray
    covariates: list[Covariate]

    def select_samples(self, group_name: str, groups: FeatureGroups, training_row_count: int) -> Samples:
        """Return the model input of these rows for one feature group."""
        return self.dataset.select_samples(
            group_name, groups, self.row_index, training_recording_count=training_row_count
        )


def run_comparison(
    control: str,
    case: str,
    datasets: Sequence[Dataset],
    groups: FeatureGroups,
    *,
    confounds: Sequence[str],
    portable: bool,
    comparison_count: int,
    seed: int,
    execution_options: ExecutionOptions,
) -> Comparison:
    """Select and evaluate a model on the training dataset, then evaluate it once on any test dataset.

    Parameters
    ----------
    control, case : str
        Names of the two classes, or of the lower and upper stratum of a rating.
    datasets : sequence of Dataset
        The training dataset, optionally followed by a test dataset.
    groups : FeatureGroups
        Feature groups to search. The first is also the input of the confound audit.
    confounds : sequence of str
        Columns to audit in addition to the default covariates.
    portable : bool
        Whether to search only the models that a model file can store.
    comparison_count : int
        Number of class pairs in the study, for the multiple-comparison correction.
    seed : int
        Seed of the folds, models, bootstrap resamples and permutations.
    execution_options : ExecutionOptions
        Number of workers and progress tracker.

    Returns
    -------
    Comparison
    """
    tracker = execution_options.tracker
    training_subset, *test_subsets = (_select_subset(dataset, control, case, confounds) for dataset in datasets)
    outcome = training_subset.outcome
    rating_column = datasets[0].cohort.target.column if isinstance(outcome, RatingOutcome) else None
    training_row_count = len(datasets[0].model_inputs)
    group_names = list(groups.columns)
    if groups.has_frame_sets and rating_column is None and not portable:
        group_names.append(FRAME_GROUP)
    group_samples = {name: training_subset.select_samples(name, groups, training_row_count) for name in group_names}
    audit_group_name = group_names[0]

    search_result, bootstrap_scores, held_out_predictions = search_models(
        group_samples,
        outcome,
        training_subset.speakers,
        seed=seed,
        portable=portable,
        ensemble_group_names=groups.ensemble_group_names,
        penalized_group_names=groups.penalized_group_names,
        comparison_count=comparison_count,
        jobs=execution_options.jobs,
        progress=tracker.select_range(*_SEARCH_PROGRESS_RANGE),
    )
    prediction_tables = [_build_training_predictions(training_subset, search_result)]

    rng = np.random.default_rng([seed, 1])
    test_evaluation = None
    with threadpool_limits(1):
        permutations = PermutedOutcomes.from_outcome(outcome.values, training_subset.speakers, rng)
        permutation_tracker = tracker.select_range(*_PERMUTATION_PROGRESS_RANGE)
        tracked_names = permutation_tracker.track_items("Permutation test", list(groups.columns))
        p_value = compute_search_p_value((group_samples[name] for name in tracked_names), permutations)

        with tracker.select_range(*_AUDIT_PROGRESS_RANGE).track_step("Auditing confounds"):
            evaluation = evaluate_scores(
                bootstrap_scores,
                held_out_predictions,
                group_samples[audit_group_name],
                training_subset.covariates,
                permutations,
                estimate=search_result.estimate,
                is_significant=search_result.is_significant,
                comparison_count=comparison_count,
                rng=rng,
            )

        for test_subset in test_subsets:
            if test_subset.row_index.empty:
                continue
            test_scores = search_result.model.decision_function(
                test_subset.select_samples(search_result.group_name, groups, training_row_count)
            )
            test_x = test_subset.select_samples(audit_group_name, groups, training_row_count)
            training_mean = float(np.average(outcome.values, weights=bootstrap_scores.weights[0]))
            with tracker.select_range(*_TEST_SET_PROGRESS_RANGE).track_step("Evaluating the test set"):
                test_evaluation = _evaluate_test_set(
                    test_scores.T, test_subset, test_x, search_result, training_mean, comparison_count, rng
                )
            prediction_tables.append(_build_test_predictions(test_subset, test_scores[:, 0], search_result))

        with tracker.select_range(*_EFFECTS_PROGRESS_RANGE).track_step("Estimating feature effects"):
            feature_effects, adjustment_names = _estimate_feature_effects(training_subset)

    return Comparison(
        control,
        case,
        rating_column,
        search_result,
        evaluation,
        test_evaluation,
        p_value,
        feature_effects,
        adjustment_names,
        _build_plot_table(training_subset, feature_effects),
        pd.concat(prediction_tables, ignore_index=True),
    )


def _select_subset(dataset: Dataset, control: str, case: str, confounds: Sequence[str]) -> _DatasetSubset:
    target = dataset.cohort.target
    is_compared = target.labels[dataset.model_inputs.index].isin([control, case])
    row_index = dataset.model_inputs.index[is_compared]
    outcome = build_outcome(target, row_index, case)
    _, speakers = np.unique(dataset.cohort.speakers[row_index], return_inverse=True)
    covariates = [covariate.select_rows(row_index) for covariate in dataset.collect_covariates(confounds)]
    return _DatasetSubset(dataset, row_index, outcome, speakers, covariates)


def _evaluate_test_set(
    scores: FloatArray,
    subset: _DatasetSubset,
    x: FloatArray,
    search_result: SearchResult,
    training_mean: float,
    comparison_count: int,
    rng: np.random.Generator,
) -> Evaluation | None:
    """Evaluate ``scores``, shape (1, n_rows), with the calibration and threshold that were fixed in training.

    ``training_mean`` is the mean training outcome. Return None if the test set has too few speakers for an estimate.
    """
    y = subset.outcome.values
    bootstrap_scores = BootstrapScores.from_scores(scores, y, subset.speakers, rng, is_cross_validated=False)
    calibrated_scores = search_result.calibration(scores)[None]
    decisions = scores[None] > search_result.threshold
    predictions = HeldOutPredictions(calibrated_scores, decisions, np.full((1, 1, 1), training_mean))
    discrimination = bootstrap_scores.estimate_discrimination()
    if discrimination is None:
        return None
    estimate, is_significant = subset.outcome.evaluate_test_set(
        discrimination, bootstrap_scores, predictions, comparison_count=comparison_count
    )
    permutations = PermutedOutcomes.from_outcome(y, subset.speakers, rng)
    return evaluate_scores(
        bootstrap_scores,
        predictions,
        x,
        subset.covariates,
        permutations,
        estimate=estimate,
        is_significant=is_significant,
        comparison_count=comparison_count,
        rng=rng,
    )


def _estimate_feature_effects(subset: _DatasetSubset) -> tuple[pd.DataFrame, list[str]]:
    """Return the feature effects in ascending order of p-value, and the names of the adjustment covariates.

    A paired design compares rows within each speaker, so it needs no covariate adjustment.
    """
    x = subset.dataset.model_inputs.loc[subset.row_index]
    y = subset.outcome.values
    if is_paired(y, subset.speakers):
        covariates = []
        adjustment_names = ["speaker"]
    else:
        covariates = [covariate for covariate in subset.covariates if _is_adjustable(covariate, subset.outcome)]
        adjustment_names = [covariate.name for covariate in covariates]
    design_blocks = [
        covariate.build_design_matrix()
        if covariate.is_categorical
        else covariate.values.fillna(covariate.values.mean())
        for covariate in covariates
    ]
    design_matrix = np.hstack([np.empty((len(x), 0)), *design_blocks])
    feature_effects = compute_feature_effects(x, y, subset.speakers, design_matrix)
    return feature_effects.sort_values("p", kind="stable", ignore_index=True), adjustment_names


def _is_adjustable(covariate: Covariate, outcome: StudyOutcome) -> bool:
    if CovariateRole.EFFECT_ADJUSTMENT not in covariate.roles or not covariate.has_variation:
        return False
    observed_fractions = covariate.observed_mask.groupby(outcome.strata).mean()
    return bool(observed_fractions.min() > _MIN_OBSERVED_FRACTION)


def _build_plot_table(subset: _DatasetSubset, feature_effects: pd.DataFrame) -> pd.DataFrame:
    """Return the means of the outcome and of the first features in ``feature_effects``, by speaker and class."""
    feature_names = feature_effects["feature"][:_PLOTTED_FEATURE_COUNT]
    table = subset.dataset.model_inputs.loc[subset.row_index, feature_names]
    table = table.set_index(subset.outcome.values.astype(float)).rename_axis("outcome")
    table = table.reset_index(allow_duplicates=True)  # A feature may also be named "outcome".
    return table.groupby(subset.outcome.get_plot_keys(subset.speakers)).mean()


def _build_training_predictions(subset: _DatasetSubset, search_result: SearchResult) -> pd.DataFrame:
    """Return the mean out-of-fold score of each row, with its score and 1-based fold in each repeat."""
    table = _build_prediction_table(subset, search_result.scores.mean(axis=0), search_result, TRAINING_PARTITION)
    score_columns = {f"score_{repeat}": scores for repeat, scores in enumerate(search_result.scores, 1)}
    fold_columns = {f"fold_{repeat}": pd.array(folds + 1) for repeat, folds in enumerate(search_result.folds, 1)}
    return table.assign(**score_columns, **fold_columns).sort_index().reset_index(names="row")


def _build_test_predictions(subset: _DatasetSubset, scores: FloatArray, search_result: SearchResult) -> pd.DataFrame:
    return _build_prediction_table(subset, scores, search_result, TEST_PARTITION).sort_index().reset_index(names="row")


def _build_prediction_table(
    subset: _DatasetSubset, scores: FloatArray, search_result: SearchResult, split_name: str
) -> pd.DataFrame:
    """Return the columns that training and test predictions share, in the order of ``subset.row_index``."""
    cohort = subset.dataset.cohort
    calibrated_scores = search_result.calibration(scores[None])[0]
    outcome_columns = subset.outcome.build_prediction_columns(cohort.labels, calibrated_scores)
    table = cohort.row_identifiers.loc[subset.row_index].assign(split=split_name, **outcome_columns)
    table["score"] = scores
    return table
