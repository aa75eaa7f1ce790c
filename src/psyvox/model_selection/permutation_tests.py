"""Tests that permute the outcome across speakers. See docs/methods/inference.md."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Self

import numpy as np
import pandas as pd
import scipy

from psyvox.models.kernels import KernelMap, get_kernel_parameters
from psyvox.models.preprocessing import Standardizer
from psyvox.models.ridge import GRID, center_and_weight_rows, compute_principal_axes
from psyvox.stats.estimate import Estimate, compute_wilson_interval
from psyvox.stats.outcome import Outcome, compute_speaker_weights
from psyvox.utils.typing import FloatArray, IntArray

PERMUTATION_COUNT = 1999
_TIE_TOLERANCE = 1e-9


@dataclass(frozen=True)
class PermutedOutcomes:
    """The observed outcome and its permutations, per cell.

    A speaker with a constant outcome is one cell. Any other speaker is two: the rows above the speaker's mean outcome,
    and the remaining rows. Speaker means are permuted across all speakers. The differences between two cells are
    permuted across the speakers who have two, with a random sign.

    Attributes
    ----------
    cell_indices : ndarray of int, shape (n_rows,)
        Cell of each row.
    cell_weights : ndarray, shape (n_cells,)
        Weights that sum to 1 for each speaker.
    cell_pairs : ndarray of int, shape (n_two_cell_speakers, 2)
        Cells of each speaker who has two.
    outcomes : ndarray, shape (n_cells, 1 + n_permutations)
        Outcomes after `center_and_weight_rows`. Column 0 is the observed outcome.
    """

    cell_indices: IntArray
    cell_weights: FloatArray
    cell_pairs: IntArray
    outcomes: FloatArray

    @classmethod
    def from_outcome(cls, y: Outcome, speakers: IntArray, rng: np.random.Generator) -> Self:
        """Draw `PERMUTATION_COUNT` permutations of the outcome.

        Parameters
        ----------
        y, speakers : ndarray, shape (n_rows,)
            Outcome and speaker index of each row.
        rng : numpy.random.Generator
            Source of the permutations.

        Returns
        -------
        PermutedOutcomes
        """
        is_above_mean = y > pd.Series(y).groupby(speakers).transform("mean").to_numpy() + _TIE_TOLERANCE
        cell_keys, cell_indices = np.unique(2 * speakers + is_above_mean, return_inverse=True)
        cell_speakers = np.unique(cell_keys // 2, return_inverse=True)[1]
        observed_outcomes = np.bincount(cell_indices, y) / np.bincount(cell_indices)
        cell_weights = compute_speaker_weights(cell_speakers)
        speaker_means = np.bincount(cell_speakers, cell_weights * observed_outcomes)
        cell_pairs = np.flatnonzero(cell_weights < 1).reshape(-1, 2)

        outcomes = rng.permuted(np.tile(speaker_means, (1 + PERMUTATION_COUNT, 1)), axis=1)[:, cell_speakers]
        half_differences = np.diff(observed_outcomes[cell_pairs])[:, 0] / 2
        cell_offsets = rng.permuted(np.tile(half_differences, (1 + PERMUTATION_COUNT, 1)), axis=1)
        cell_offsets *= rng.choice([-1, 1], cell_offsets.shape)
        outcomes[:, cell_pairs] += cell_offsets[..., None] * [-1, 1]
        outcomes[0] = observed_outcomes
        return cls(cell_indices, cell_weights, cell_pairs, center_and_weight_rows(outcomes.T, cell_weights))

    def compute_cell_axes(self, x: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return `compute_principal_axes` of the weighted cell means of ``x``, shape (n_rows, n_columns)."""
        cell_means = pd.DataFrame(x).groupby(self.cell_indices).mean().to_numpy()
        return compute_principal_axes(center_and_weight_rows(cell_means, self.cell_weights))


def compute_search_p_value(feature_groups: Iterable[FloatArray], permutations: PermutedOutcomes) -> Estimate:
    """Compute the permutation p-value of the best candidate in a kernel ridge search.

    Each permutation refits every kernel and cost on every feature group. For ridge regression that is one matrix
    product, whereas the classifiers would take hours. A candidate's statistic is the inner product of the outcome with
    the part of the fitted values that comes from other speakers, standardized over the permutations.

    Parameters
    ----------
    feature_groups : iterable of ndarray, shape (n_rows, n_features)
        Feature values; NaN where missing.
    permutations : PermutedOutcomes
        Observed and permuted outcomes.

    Returns
    -------
    Estimate
        The p-value with its Monte Carlo confidence interval.
    """
    y = permutations.outcomes
    first_cells, second_cells = permutations.cell_pairs.T
    max_statistics = np.full(1 + PERMUTATION_COUNT, -np.inf)
    squared_outcomes = y**2
    pair_products = 2 * y[first_cells] * y[second_cells]
    for x in feature_groups:
        standardized_x = Standardizer.fit(x, np.ones(len(x)))(x)
        for kernel_parameters, kernel_grid in groupby(GRID, get_kernel_parameters):
            axes, eigenvalues = permutations.compute_cell_axes(
                KernelMap.fit(standardized_x, kernel_parameters)(standardized_x)
            )
            shrinkage = np.array([eigenvalues / (eigenvalues + 1 / parameters["cost"]) for parameters in kernel_grid])
            same_speaker_terms = shrinkage @ (axes**2).T @ squared_outcomes
            same_speaker_terms += shrinkage @ (axes[first_cells] * axes[second_cells]).T @ pair_products
            statistics = shrinkage @ (axes.T @ y) ** 2 - same_speaker_terms
            null_means = statistics.mean(axis=1, keepdims=True)
            null_sds = statistics.std(axis=1, keepdims=True)
            z_scores = (statistics - null_means) / (null_sds + 1e-12)
            max_statistics = np.maximum(max_statistics, z_scores.max(axis=0))
    p_value = float(np.mean(max_statistics >= max_statistics[0] - _TIE_TOLERANCE))
    return Estimate("p", p_value, *compute_wilson_interval(p_value, PERMUTATION_COUNT))


def compute_association_p_values(
    designs: Sequence[FloatArray], permutations: PermutedOutcomes, hypothesis_weights: FloatArray | float = 1
) -> FloatArray:
    """Test each design matrix for association with the outcome, controlling the family-wise error rate.

    This is the min-p method of Westfall and Young (1993), so redundant designs incur no extra penalty.

    Parameters
    ----------
    designs : sequence of ndarray, shape (n_rows, n_columns)
        One design matrix per hypothesis.
    permutations : PermutedOutcomes
        Observed and permuted outcomes.
    hypothesis_weights : ndarray of shape (n_designs,), or float
        Relative fraction of the error rate for each design. The weights must not depend on the outcome.

    Returns
    -------
    ndarray, shape (n_designs,)
        Adjusted p-values.
    """
    y = permutations.outcomes
    nominal_p_values = []
    for axes, _ in map(permutations.compute_cell_axes, designs):
        r_squared = ((axes.T @ y) ** 2).sum(axis=0) / (y[:, 0] @ y[:, 0])
        unexplained_fraction = (1 - r_squared).round(9).clip(0, 1)
        rank = axes.shape[1]
        residual_df = len(y) - 1 - rank
        if rank and residual_df:
            nominal_p_values.append(scipy.special.betainc(residual_df / 2, rank / 2, unexplained_fraction))
        else:
            nominal_p_values.append(np.ones_like(y[0]))
    weighted_p_values = np.array(nominal_p_values) / np.reshape(hypothesis_weights, (-1, 1))
    return np.mean(weighted_p_values.min(axis=0) <= weighted_p_values[:, :1], axis=1)
