"""Linear, polynomial and Gaussian support vector machines (SVMs). All kernels and costs share one matrix product."""

from collections.abc import Iterator
from itertools import groupby
from typing import Self

import numpy as np

from psyvox.models.base import Hyperparameters, ModelFamily
from psyvox.models.kernels import GramMatrixBuilder, get_kernel_parameters
from psyvox.utils.jit import inline, kernel
from psyvox.utils.typing import BoolArray, FloatArray, IntArray

_KKT_TOLERANCE = 1e-3
_MAX_OUTER_ITERATIONS = 10_000
# The active set is rebuilt at this fraction of its initial KKT gap, because other coefficients then violate more.
_GAP_REDUCTION_FACTOR = 0.1
_MIN_CURVATURE = 1e-12
_ERROR_SENTINEL = 1e300  # fast math does not allow infinity
_KERNEL_CACHE_SIZE = 1 << 18  # elements
_INDEX_BITMASK = (1 << 16) - 1  # exceeds the row count of any study
_COSTS = (0.03, 0.1, 0.3, 1, 3, 10, 30, 100)
GRID: tuple[Hyperparameters, ...] = (
    *({"classifier": "linear SVM", "cost": cost} for cost in (0.01, *_COSTS)),
    *(
        {"classifier": "polynomial SVM", "degree": degree, "gamma": gamma, "cost": cost}
        for degree in (2, 3)
        for gamma in (0.25, 1)
        for cost in _COSTS[:6]
    ),
    *(
        {"classifier": "Gaussian SVM", "gamma": gamma, "cost": cost}
        for gamma in (0.03, 0.1, 0.3, 1, 2)
        for cost in _COSTS
    ),
)


class SupportVectorMachines(ModelFamily):
    """Support vector classifiers. Each candidate has a ``cost``; ``gamma`` and ``degree`` select its kernel."""

    def fit(self, x: FloatArray, y: BoolArray, *, sample_weight: FloatArray, speakers: IntArray) -> Self:
        """Fit every candidate, warm-starting each cost from the previous one; see `ModelFamily.fit`."""
        self.training_rows_ = x
        self.dual_coef_ = np.zeros((len(x), len(self.parameter_grid)))
        self.intercept_ = np.zeros(len(self.parameter_grid))
        self.training_scores_ = np.zeros_like(self.dual_coef_)
        kernel_cache = np.empty(_KERNEL_CACHE_SIZE)
        signed_weights = np.where(y, sample_weight, -sample_weight)
        for gram, candidate_indices in self._iterate_gram_matrices(x):
            bound_fractions = np.zeros(len(x))
            kernel_sums = np.zeros(len(x))
            previous_cost = 0
            for candidate_index in candidate_indices:
                cost = self.parameter_grid[candidate_index]["cost"]
                bounds = cost * signed_weights
                # If no coefficient is at its bound, a higher cost has the same solution.
                warm_start_scale = min(previous_cost / cost, 1) if bound_fractions.max() < 1 else 1
                coefficients = bounds * bound_fractions * warm_start_scale
                kernel_sums = kernel_sums * (warm_start_scale * cost / (previous_cost or 1))
                intercept = _solve_dual_problem(gram, bounds, coefficients, kernel_sums, kernel_cache)
                self.intercept_[candidate_index] = intercept
                self.dual_coef_[:, candidate_index] = coefficients
                self.training_scores_[:, candidate_index] = kernel_sums + intercept
                bound_fractions = coefficients / bounds
                previous_cost = cost
        return self

    def decision_function(self, x: FloatArray) -> FloatArray:
        """Compute the decision values, shape (n_rows, n_candidates)."""
        kernel_sums = [
            gram @ self.dual_coef_[:, candidate_indices] for gram, candidate_indices in self._iterate_gram_matrices(x)
        ]
        return np.hstack(kernel_sums) + self.intercept_

    def score_training_rows(self, x: FloatArray) -> FloatArray:
        """Return the decision values that `fit` cached."""
        return self.training_scores_

    def _iterate_gram_matrices(self, x: FloatArray) -> Iterator[tuple[FloatArray, list[int]]]:
        """Yield each Gram matrix between ``x`` and the training rows, and the indices of the candidates that use it."""
        build_gram_matrix = GramMatrixBuilder(x, self.training_rows_)
        candidate_kernels = [get_kernel_parameters(hyperparameters) for hyperparameters in self.parameter_grid]
        for kernel_parameters, candidate_indices in groupby(
            range(len(self.parameter_grid)), candidate_kernels.__getitem__
        ):
            yield build_gram_matrix(kernel_parameters), list(candidate_indices)


@kernel
def _solve_dual_problem(
    gram: FloatArray, bounds: FloatArray, coefficients: FloatArray, kernel_sums: FloatArray, kernel_cache: FloatArray
) -> float:
    """Optimize the signed dual ``coefficients`` in place, each between 0 and its bound. Return the intercept.

    This is sequential minimal optimization with the working set selection of Fan, Chen and Lin (2005). scikit-learn's
    solver cannot warm-start from another cost, and on small folds it spends most of its time validating its input.
    ``kernel_sums`` must equal ``gram @ coefficients``, and is updated in place.
    """
    row_count = len(bounds)
    active_rows = np.empty(row_count, np.uint32)
    cache_offsets = np.empty(row_count, np.int64)
    workspace = np.empty((5, row_count))
    errors = workspace[0]
    lower_bounds = workspace[1]
    upper_bounds = workspace[2]
    active_coefficients = workspace[3]
    gram_diagonal = workspace[4]
    for _ in range(_MAX_OUTER_ITERATIONS):
        max_error = -_ERROR_SENTINEL  # over the coefficients that can increase
        min_error = _ERROR_SENTINEL  # over the coefficients that can decrease
        active_count = 0
        for row in range(row_count):
            errors[row] = (1 if bounds[row] > 0 else -1) - kernel_sums[row]
            max_error = max(max_error, errors[row] if coefficients[row] < max(bounds[row], 0) else -_ERROR_SENTINEL)
            min_error = min(min_error, errors[row] if coefficients[row] > min(bounds[row], 0) else _ERROR_SENTINEL)
        if max_error - min_error < _KKT_TOLERANCE:
            break
        # Shrinking: most coefficients stay at a bound, so only those that can change enter the active set.
        for row in range(row_count):
            active_rows[active_count] = row
            errors[active_count] = errors[row]
            active_coefficients[active_count] = coefficients[row]
            bound = bounds[row]
            lower_bounds[active_count] = min(bound, 0)
            upper_bounds[active_count] = max(bound, 0)
            can_increase = active_coefficients[active_count] < upper_bounds[active_count]
            can_decrease = active_coefficients[active_count] > lower_bounds[active_count]
            error = errors[active_count]
            active_count += (can_increase & (error >= min_error)) | (can_decrease & (error <= max_error))
        for i in range(active_count):
            gram_diagonal[i] = gram[active_rows[i], active_rows[i]]
            cache_offsets[i] = -1
        target_gap = max(_KKT_TOLERANCE / 2, _GAP_REDUCTION_FACTOR * (max_error - min_error))
        _optimize_active_set(
            gram, active_rows[:active_count], workspace, cache_offsets, kernel_cache, min_error, target_gap
        )
        for i in range(active_count):
            coefficient_change = active_coefficients[i] - coefficients[active_rows[i]]
            gram_row = gram[active_rows[i]]
            coefficients[active_rows[i]] = active_coefficients[i]
            for row in range(row_count if coefficient_change else 0):
                kernel_sums[row] += coefficient_change * gram_row[row]
    # The intercept is the mean error of the free support vectors.
    error_sum = 0.0
    free_count = 0.0
    for row in range(row_count):
        if coefficients[row] != 0 and coefficients[row] != bounds[row]:
            error_sum = error_sum + (1 if bounds[row] > 0 else -1) - kernel_sums[row]
            free_count += 1
    return error_sum / free_count if free_count else (max_error + min_error) / 2


@inline
def _optimize_active_set(
    gram: FloatArray,
    active_rows: IntArray,
    workspace: FloatArray,
    cache_offsets: IntArray,
    kernel_cache: FloatArray,
    min_error: float,
    target_gap: float,
) -> None:
    """Update pairs of active coefficients until no feasible pair's errors differ by ``target_gap`` or more."""
    errors = workspace[0]
    lower_bounds = workspace[1]
    upper_bounds = workspace[2]
    coefficients = workspace[3]
    gram_diagonal = workspace[4]
    active_count = len(active_rows)
    cache_usage = 0
    best_key = 0
    for i in range(active_count):
        violation = errors[i] - min_error if coefficients[i] < upper_bounds[i] else 0.0
        best_key = max(best_key, _pack_sort_key(violation, i))
    for _ in range(2 * active_count + 100):
        if best_key <= _INDEX_BITMASK:
            break
        if cache_usage + 2 * active_count > len(kernel_cache):
            cache_usage = 0
            for i in range(active_count):
                cache_offsets[i] = -1

        # The coefficient at up_index increases, and the one at down_index decreases by the same step.
        up_index = best_key & _INDEX_BITMASK
        best_key = 0
        violation_count = 0
        cache_usage = _cache_gram_row(gram, active_rows, up_index, cache_offsets, kernel_cache, cache_usage)
        up_gram_row = kernel_cache[cache_offsets[up_index] :]
        up_error = errors[up_index]
        up_diagonal = gram_diagonal[up_index]
        for i in range(active_count):
            error_gap = max(up_error - errors[i], 0.0) if coefficients[i] > lower_bounds[i] else 0.0
            gain = error_gap * error_gap / max(up_diagonal + gram_diagonal[i] - 2 * up_gram_row[i], _MIN_CURVATURE)
            best_key = max(best_key, _pack_sort_key(gain, i))
            violation_count += error_gap >= target_gap
        if not violation_count:
            break

        down_index = best_key & _INDEX_BITMASK
        best_key = 0
        max_increase = upper_bounds[up_index] - coefficients[up_index]
        max_decrease = coefficients[down_index] - lower_bounds[down_index]
        pair_gap = up_error - errors[down_index]
        curvature = max(up_diagonal + gram_diagonal[down_index] - 2 * up_gram_row[down_index], _MIN_CURVATURE)
        step = min(pair_gap / curvature, max_increase, max_decrease)
        coefficients[up_index] = upper_bounds[up_index] if step == max_increase else coefficients[up_index] + step
        coefficients[down_index] = lower_bounds[down_index] if step == max_decrease else coefficients[down_index] - step
        cache_usage = _cache_gram_row(gram, active_rows, down_index, cache_offsets, kernel_cache, cache_usage)
        down_gram_row = kernel_cache[cache_offsets[down_index] :]
        for i in range(active_count):
            errors[i] -= step * (up_gram_row[i] - down_gram_row[i])
            violation = errors[i] - min_error if coefficients[i] < upper_bounds[i] else 0.0
            best_key = max(best_key, _pack_sort_key(violation, i))


@inline
def _pack_sort_key(priority: float, index: int) -> int:
    """Return an integer that sorts as a positive ``priority`` does, with ``index`` in its low bits.

    A maximum of these keys vectorizes; an argmax does not.
    """
    return np.float64(priority).view(np.int64) & ~_INDEX_BITMASK | index  # type: ignore[return-value]


@inline
def _cache_gram_row(
    gram: FloatArray,
    active_rows: IntArray,
    index: int,
    cache_offsets: IntArray,
    kernel_cache: FloatArray,
    cache_usage: int,
) -> int:
    """Copy ``gram[active_rows[index], active_rows]`` into ``kernel_cache`` unless ``cache_offsets[index] >= 0``.

    Return the number of cache elements in use.
    """
    if cache_offsets[index] >= 0:
        return cache_usage
    gram_row = gram[active_rows[index]]
    cached_row = kernel_cache[cache_usage:]
    cache_offsets[index] = cache_usage
    for i in range(len(active_rows)):
        cached_row[i] = gram_row[active_rows[i]]
    return cache_usage + len(active_rows)


FAMILY = SupportVectorMachines
