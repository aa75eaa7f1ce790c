"""Stratified speaker folds, and the nested splits for the bias correction."""

from collections.abc import Iterable
from itertools import combinations_with_replacement, product

import numpy as np

from psyvox.utils.typing import BoolArray, FloatArray, IntArray

FOLD_COUNT = 5
NESTED_FOLD_PAIRS = tuple(combinations_with_replacement(range(FOLD_COUNT), 2))
"""Pairs of folds to hold out together. Each is the outer fold of the other, so five folds need 15 fits, not 25."""


def assign_speaker_folds(
    y: BoolArray, speakers: IntArray, *, fold_count: int, repeat_count: int, rng: np.random.Generator
) -> IntArray:
    """Assign the speakers to stratified cross-validation folds.

    Speakers are shuffled, sorted by stratum (controls, both classes, cases) and assigned round-robin. Each class is
    contiguous in that order, so its speaker counts differ by at most 1 between folds.

    Parameters
    ----------
    y, speakers : ndarray, shape (n_rows,)
        Class and speaker index of each row.
    fold_count : int
        Number of folds.
    repeat_count : int
        Number of independent assignments.
    rng : numpy.random.Generator
        Source of the shuffles.

    Returns
    -------
    ndarray of int, shape (n_repeats, n_rows)
        Fold index of each row.
    """
    strata = np.sign(np.bincount(speakers, y)) - np.sign(np.bincount(speakers, ~y))
    speaker_count = len(strata)
    fold_indices = np.empty((repeat_count, speaker_count), np.int64)
    for repeat_folds in fold_indices:
        speaker_order = np.lexsort((rng.random(speaker_count), strata))
        repeat_folds[speaker_order] = np.arange(speaker_count) % fold_count
    return fold_indices[:, speakers]


def assemble_nested_scores(folds: IntArray, held_out_scores: Iterable[FloatArray], candidate_count: int) -> FloatArray:
    """Assemble the scores of the nested splits in one array.

    Parameters
    ----------
    folds : ndarray of int, shape (n_repeats, n_rows)
        Fold index of each row.
    held_out_scores : iterable of ndarray, shape (n_held_out_rows, n_candidates)
        Scores of the rows in each pair of folds in `NESTED_FOLD_PAIRS`, for each repeat.
        Each array is copied as it is yielded,
        so that the scores are never all in memory twice.
    candidate_count : int
        Number of candidates.

    Returns
    -------
    ndarray of float32, shape (n_repeats, n_folds, n_candidates, n_rows)
        Scores of the models that were trained without that fold and without the row's own fold.
    """
    repeat_count, row_count = folds.shape
    nested_scores = np.empty((repeat_count, FOLD_COUNT, candidate_count, row_count), np.float32)
    splits = product(range(repeat_count), NESTED_FOLD_PAIRS)
    for (repeat, fold_pair), split_scores in zip(splits, held_out_scores, strict=True):
        held_out_folds = folds[repeat, np.isin(folds[repeat], fold_pair)]
        for outer_fold, inner_fold in (fold_pair, fold_pair[::-1]):
            row_mask = folds[repeat] == inner_fold
            nested_scores[repeat, outer_fold][:, row_mask] = split_scores[held_out_folds == inner_fold].T
    return nested_scores
