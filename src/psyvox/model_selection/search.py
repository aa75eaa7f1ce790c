"""Search hyperparameters and feature groups in repeated speaker-wise cross-validation. See docs/methods/search.md."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from psyvox.model_selection.bias_correction import compute_selection_scores, extract_out_of_fold_scores
from psyvox.model_selection.cross_validation import (
    FOLD_COUNT,
    NESTED_FOLD_PAIRS,
    assemble_nested_scores,
    assign_speaker_folds,
)
from psyvox.model_selection.feature_groups import ALL_SETS_GROUP, ENSEMBLE_GROUP
from psyvox.model_selection.outcomes import StudyOutcome
from psyvox.model_selection.selection_rules import GroupMeanSelectionRule, compute_expected_null_auc_gain
from psyvox.models import ridge
from psyvox.models.base import Hyperparameters, ModelFamily, Samples
from psyvox.models.classifiers import CLASSIFIER_GRIDS
from psyvox.models.classifiers.forest import RandomForests
from psyvox.models.ensemble import AveragingEnsemble, average_ensemble_scores
from psyvox.models.exported_model import is_exportable
from psyvox.models.pipeline import ModelPipeline, is_frame_input
from psyvox.models.vtln import family
from psyvox.parallel.ordered_map import map_in_order
from psyvox.parallel.workers import count_workers
from psyvox.stats.bootstrap import BootstrapScores
from psyvox.stats.calibration import Calibration, compute_decision_thresholds, compute_shrinkage_factor
from psyvox.stats.estimate import Estimate
from psyvox.stats.metrics import HeldOutPredictions
from psyvox.stats.outcome import Outcome, is_rating
from psyvox.utils.jit import compile_before_workers
from psyvox.utils.progress import ProgressCallback, ProgressTracker
from psyvox.utils.typing import BoolArray, FloatArray, IntArray

REPEAT_COUNT = 3
"""Number of repeats of the cross-validation."""

_MODEL_SEED_LIMIT = 2**31
_CORRECTION_STAGE = "Correcting for selection bias"
_CORRECTION_STEP_COUNT = 3

# The start and end of each stage, as fractions of the progress of one search.
_FITTING_PROGRESS_RANGE = (0, 0.9)
_CORRECTION_PROGRESS_RANGE = (0.9, 1)

type _ParameterGrids = Mapping[type[ModelFamily], Sequence[Hyperparameters]]


@dataclass(frozen=True)
class Candidate:
    """One model family with one set of hyperparameters, on one feature group."""

    group_name: str
    family_class: type[ModelFamily]
    hyperparameters: Hyperparameters

    def build_model(self, seed: int) -> ModelPipeline:
        """Return an unfitted pipeline for this candidate."""
        return ModelPipeline({self.family_class: [self.hyperparameters]}, seed)


@dataclass(frozen=True)
class SearchResult:
    """The result of a model search.

    Attributes
    ----------
    estimate : Estimate
        The AUC, or the MAE for a rating, corrected for selection bias.
    is_significant : bool
        Whether ``estimate`` is significantly better than chance.
    candidates : pandas.DataFrame
        ``features``, ``classifier``, ``parameters`` and uncorrected ``auc`` or ``correlation`` of each candidate. The
        selected candidate is the first row.
    scores, folds : ndarray, shape (n_repeats, n_rows)
        Out-of-fold scores of the selected candidate, and fold index of each row.
    model : ModelPipeline or AveragingEnsemble
        The selected candidate, refitted on all rows.
    calibration : Calibration
        Maps its scores to probabilities or ratings.
    threshold : float
        Score above which a row is classified as a case. Infinite for a rating.
    """

    estimate: Estimate
    is_significant: bool
    candidates: pd.DataFrame
    scores: FloatArray
    folds: IntArray
    model: ModelPipeline | AveragingEnsemble
    calibration: Calibration
    threshold: float

    @property
    def group_name(self) -> str:
        """The name of the feature group that is the input of ``model``."""
        group_name: str = self.candidates["features"][0]
        return ALL_SETS_GROUP if group_name == ENSEMBLE_GROUP else group_name


def search_models(
    group_samples: Mapping[str, Samples],
    outcome: StudyOutcome,
    speakers: IntArray,
    *,
    seed: int,
    portable: bool = False,
    ensemble_group_names: Sequence[str] = (),
    penalized_group_names: Collection[str] = (),
    comparison_count: int = 1,
    jobs: int | None,
    progress: ProgressTracker | None = None,
) -> tuple[SearchResult, BootstrapScores, HeldOutPredictions]:
    """Select the best candidate, and estimate its performance with a correction for selection bias.

    Parameters
    ----------
    group_samples : mapping of str to Samples
        Model input of each feature group, with one sample per row.
    outcome : BinaryOutcome or RatingOutcome
        Outcome of each row. Each of its strata needs at least `FOLD_COUNT` speakers.
    speakers : ndarray of int, shape (n_rows,)
        Speaker index of each row.
    seed : int
        Seed of the folds, models and bootstrap resamples.
    portable : bool
        Whether to search only the models that a model file can store.
    ensemble_group_names, penalized_group_names : collection of str
        As the attributes of `FeatureGroups`.
    comparison_count : int
        Number of simultaneous tests, as in `BootstrapSelection.estimate_corrected_auc`.
    jobs : int or None
        Number of worker processes.
    progress : ProgressTracker, optional
        Receives the progress of the search.

    Returns
    -------
    result : SearchResult
        The selected model and its bias-corrected performance.
    bootstrap_scores : BootstrapScores
        Held-out scores of the candidates that the bootstrap resamples selected.
    predictions : HeldOutPredictions
        Calibrated values and decisions for those scores.
    """
    tracker = progress or ProgressTracker()
    fold_rng, model_rng, bootstrap_rng = np.random.default_rng(seed).spawn(3)
    folds = assign_speaker_folds(
        outcome.strata, speakers, fold_count=FOLD_COUNT, repeat_count=REPEAT_COUNT, rng=fold_rng
    )
    model_seed = int(model_rng.integers(_MODEL_SEED_LIMIT))
    y = outcome.values
    candidates = _list_candidates(group_samples, y, portable)
    nested_scores = compute_nested_scores(
        list(group_samples.values()),
        y,
        speakers,
        folds,
        seed=model_seed,
        portable=portable,
        jobs=jobs,
        progress=tracker.select_range(*_FITTING_PROGRESS_RANGE),
    )

    correction_tracker = tracker.select_range(*_CORRECTION_PROGRESS_RANGE)
    correction_tracker(_CORRECTION_STAGE, 0, _CORRECTION_STEP_COUNT)
    if ensemble_group_names:
        candidates, nested_scores = _prepend_ensemble_candidates(candidates, nested_scores, ensemble_group_names)
    selection_rule = _build_selection_rule(candidates, penalized_group_names, outcome.strata, speakers)
    with threadpool_limits(1):
        selection = outcome.run_bootstrap_selection(
            nested_scores, folds, speakers, rule=selection_rule, rng=bootstrap_rng
        )
        correction_tracker(_CORRECTION_STAGE, 1, _CORRECTION_STEP_COUNT)

        bootstrap_scores = BootstrapScores.from_scores(
            selection.collect_held_out_scores(), y, speakers, bootstrap_rng, is_cross_validated=True
        )
        predictions = selection.compute_predictions()
        estimate, is_significant = outcome.evaluate_search(
            selection, bootstrap_scores, predictions, comparison_count=comparison_count
        )
        correction_tracker(_CORRECTION_STAGE, 2, _CORRECTION_STEP_COUNT)

        out_of_fold_scores = extract_out_of_fold_scores(nested_scores, folds)
        selection_scores = _compute_mean_selection_scores(out_of_fold_scores, y, speakers)
        selected_index = int(selection_rule(selection_scores))
        model = _fit_final_model(
            candidates, selected_index, group_samples, ensemble_group_names, y, speakers, seed=model_seed
        )
        correction_tracker(_CORRECTION_STAGE, _CORRECTION_STEP_COUNT, _CORRECTION_STEP_COUNT)

        uncorrected_metrics = outcome.convert_selection_scores(selection_scores)
        candidate_table = _rank_candidates(candidates, uncorrected_metrics, selected_index, outcome.selection_metric)
        selected_scores = out_of_fold_scores[:, selected_index].astype(np.float64)
        calibration, threshold = _fit_calibration(
            selected_scores, uncorrected_metrics[selected_index], bootstrap_scores
        )
    result = SearchResult(
        estimate, is_significant, candidate_table, selected_scores, folds, model, calibration, threshold
    )
    return result, bootstrap_scores, predictions


def compute_nested_scores(
    group_samples: Sequence[Samples],
    y: Outcome,
    speakers: IntArray,
    folds: IntArray,
    *,
    seed: int,
    portable: bool = False,
    jobs: int | None,
    progress: ProgressCallback | None = None,
) -> FloatArray:
    """Fit every candidate without each fold and each pair of folds, and score the held-out rows.

    Parameters
    ----------
    group_samples : sequence of Samples
        Model input of each feature group.
    y, speakers : ndarray, shape (n_rows,)
        Outcome and speaker index of each row.
    folds : ndarray of int, shape (n_repeats, n_rows)
        Fold index of each row.
    seed : int
        Model seed of the first split. It increases by 1 with each split.
    portable : bool
        Whether to fit only the models that a model file can store.
    jobs : int or None
        Number of worker processes.
    progress : callable, optional
        Receives the number of completed splits.

    Returns
    -------
    ndarray of float32, shape (n_repeats, n_folds, n_candidates, n_rows)
        See `assemble_nested_scores`.
    """
    tasks = [
        (np.isin(repeat_folds, fold_pair), seed + split_index)
        for split_index, (repeat_folds, fold_pair) in enumerate(product(folds, NESTED_FOLD_PAIRS))
    ]
    score_split = partial(_score_split, group_samples, y, speakers, portable)
    group_grids = [_select_parameter_grids(x, y, portable) for x in group_samples]
    if count_workers(jobs, len(tasks)) > 1:
        compilation_key = repr({family_class: 0 for grids in group_grids for family_class in grids})
        compile_before_workers(compilation_key, partial(score_split, tasks[0]))
    split_scores = map_in_order(score_split, tasks, jobs=jobs, stage="Searching", progress=progress)
    candidate_count = sum(len(grid) for grids in group_grids for grid in grids.values())
    return assemble_nested_scores(folds, split_scores, candidate_count)


def _select_parameter_grids(x: Samples, y: Outcome, portable: bool) -> _ParameterGrids:
    if is_frame_input(x):
        return {family.VTLNMixtureFamily: family.VTLN_PARAMETER_GRID}
    grids: _ParameterGrids = CLASSIFIER_GRIDS
    if is_rating(y):
        grids = {ridge.KernelRidge: ridge.GRID, RandomForests: CLASSIFIER_GRIDS[RandomForests]}
    eligible_grids = {
        family_class: [parameters for parameters in grid if not portable or is_exportable(family_class, parameters)]
        for family_class, grid in grids.items()
    }
    return {family_class: grid for family_class, grid in eligible_grids.items() if grid}


def _list_candidates(group_samples: Mapping[str, Samples], y: Outcome, portable: bool) -> list[Candidate]:
    """Return the candidates in the order of the scores from `compute_nested_scores`."""
    return [
        Candidate(group_name, family_class, hyperparameters)
        for group_name, x in group_samples.items()
        for family_class, grid in _select_parameter_grids(x, y, portable).items()
        for hyperparameters in grid
    ]


def _score_split(
    group_samples: Sequence[Samples], y: Outcome, speakers: IntArray, portable: bool, task: tuple[BoolArray, int]
) -> FloatArray:
    """Return the scores of one split's held-out rows, shape (n_held_out_rows, n_candidates)."""
    test_mask, seed = task
    train_mask = ~test_mask
    group_scores = []
    for x in group_samples:
        model = ModelPipeline(_select_parameter_grids(x, y, portable), seed)
        model.fit(x[train_mask], y[train_mask], speakers=speakers[train_mask])
        group_scores.append(model.decision_function(x[test_mask]))
    return np.hstack(group_scores)


def _prepend_ensemble_candidates(
    candidates: list[Candidate], nested_scores: FloatArray, group_names: Sequence[str]
) -> tuple[list[Candidate], FloatArray]:
    """Prepend one candidate per hyperparameter set that averages its models of ``group_names`` with a forest.

    Their scores are computed from ``nested_scores``, so no further model is fitted.
    """
    forest_index = _find_ensemble_forest_index(candidates)
    group_slices = [_find_group_slice(candidates, group_name) for group_name in group_names]
    group_scores = [nested_scores[:, :, group_slice] for group_slice in group_slices]
    ensemble_scores = average_ensemble_scores(nested_scores[:, :, [forest_index]], group_scores)
    ensemble_candidates = [replace(candidate, group_name=ENSEMBLE_GROUP) for candidate in candidates[group_slices[0]]]
    return ensemble_candidates + candidates, np.concatenate([ensemble_scores, nested_scores], axis=2)


def _find_ensemble_forest_index(candidates: Sequence[Candidate]) -> int:
    """Return the index of the middle one of the random forests on `ALL_SETS_GROUP`."""
    forest_indices = [
        index
        for index, candidate in enumerate(candidates)
        if candidate.group_name == ALL_SETS_GROUP and candidate.family_class is RandomForests
    ]
    return forest_indices[len(forest_indices) // 2]


def _find_group_slice(candidates: Sequence[Candidate], group_name: str) -> slice:
    indices = [index for index, candidate in enumerate(candidates) if candidate.group_name == group_name]
    return slice(indices[0], indices[-1] + 1)


def _build_selection_rule(
    candidates: Sequence[Candidate], penalized_group_names: Collection[str], strata: BoolArray, speakers: IntArray
) -> GroupMeanSelectionRule:
    """Return a rule that penalizes each of ``penalized_group_names`` by the selection bias expected among them."""
    group_sizes = Counter(candidate.group_name for candidate in candidates)
    penalized_count = sum(group_name in penalized_group_names for group_name in group_sizes)
    auc_margin = compute_expected_null_auc_gain(max(penalized_count, 1), strata, speakers)
    auc_margins = [auc_margin if group_name in penalized_group_names else 0.0 for group_name in group_sizes]
    return GroupMeanSelectionRule(list(group_sizes.values()), auc_margins)


def _compute_mean_selection_scores(out_of_fold_scores: FloatArray, y: Outcome, speakers: IntArray) -> FloatArray:
    """Return each candidate's selection score on all speakers, averaged over the repeats."""
    draw_counts = np.ones((speakers.max() + 1, 1), np.float32)
    repeat_scores = [compute_selection_scores(scores, y, speakers, draw_counts)[:, 0] for scores in out_of_fold_scores]
    return np.mean(repeat_scores, axis=0).round(10)


def _fit_final_model(
    candidates: Sequence[Candidate],
    selected_index: int,
    group_samples: Mapping[str, Samples],
    ensemble_group_names: Sequence[str],
    y: Outcome,
    speakers: IntArray,
    *,
    seed: int,
) -> ModelPipeline | AveragingEnsemble:
    """Fit the candidate at ``selected_index`` on all rows."""
    candidate = candidates[selected_index]
    model: ModelPipeline | AveragingEnsemble
    if candidate.group_name == ENSEMBLE_GROUP:
        forest_candidate = candidates[_find_ensemble_forest_index(candidates)]
        column_counts = [group_samples[group_name].shape[1] for group_name in ensemble_group_names]
        model = AveragingEnsemble(forest_candidate.build_model(seed), candidate.build_model(seed), column_counts)
        x = group_samples[ALL_SETS_GROUP]
    else:
        model = candidate.build_model(seed)
        x = group_samples[candidate.group_name]
    model.fit(x, y, speakers=speakers)
    return model


def _rank_candidates(
    candidates: Sequence[Candidate], uncorrected_metrics: FloatArray, selected_index: int, metric_name: str
) -> pd.DataFrame:
    """Return one row per candidate: the selected one first, then in descending order of the metric."""
    rows = []
    for candidate in candidates:
        hyperparameters = dict(candidate.hyperparameters)
        classifier_name = hyperparameters.pop("classifier")
        rows.append((candidate.group_name, classifier_name, hyperparameters))
    table = pd.DataFrame(rows, columns=["features", "classifier", "parameters"])
    table[metric_name] = uncorrected_metrics
    row_order = np.lexsort([-uncorrected_metrics, table.index != selected_index])
    return table.iloc[row_order].reset_index(drop=True)


def _fit_calibration(
    scores: FloatArray, uncorrected_metric: float, bootstrap_scores: BootstrapScores
) -> tuple[Calibration, float]:
    """Fit the calibration and decision threshold to the selected candidate's ``scores``, shape (n_repeats, n_rows).

    Selection makes these scores optimistic, so the slope is shrunk to match the bias-corrected estimate.
    """
    is_regression = is_rating(bootstrap_scores.y)
    corrected_estimate = bootstrap_scores.estimate_discrimination()
    corrected_metric = corrected_estimate.value if corrected_estimate else 0
    shrinkage_factor = compute_shrinkage_factor(corrected_metric, uncorrected_metric, is_regression=is_regression)
    repeat_count = len(scores)
    pooled_scores = scores.reshape(1, -1)
    pooled_y = np.tile(bootstrap_scores.y, repeat_count)
    pooled_weights = np.tile(bootstrap_scores.weights[0] / repeat_count, repeat_count)
    calibration = Calibration.fit(pooled_scores, pooled_y, pooled_weights, shrinkage_factor=shrinkage_factor)
    if is_regression:
        return calibration, np.inf
    return calibration, float(compute_decision_thresholds(pooled_scores, pooled_y, pooled_weights)[0])
