"""Ridge logistic regression along a regularization path, with each fit warm-started from the previous one."""

from typing import Self

import numpy as np

from psyvox.models.base import ModelFamily
from psyvox.utils.jit import inline, kernel
from psyvox.utils.typing import BoolArray, FloatArray, IntArray

_GRADIENT_TOLERANCE = 1e-5
_MAX_NEWTON_ITERATIONS = 100
_MAX_MARGIN = 100  # prevents overflow in exp
_RESIDUAL_SS_TOLERANCE = 1e-3  # of conjugate gradients, relative to the initial residual

GRID = tuple(
    {"classifier": "ridge logistic regression", "cost": float(f"{cost:.2g}")} for cost in np.logspace(-2, 3, 16)
)


class RidgeLogistic(ModelFamily):
    """Ridge logistic regression. The penalty is ``n_features / cost``, so that one grid suits any feature count."""

    def fit(self, x: FloatArray, y: BoolArray, *, sample_weight: FloatArray, speakers: IntArray) -> Self:
        """Fit every candidate; see `ModelFamily.fit`."""
        row_count, feature_count = x.shape
        # The coefficients lie in the row space, so a wide matrix is fitted in a basis of that space.
        basis = np.linalg.qr(x.T)[0] if feature_count > row_count else np.eye(feature_count)
        class_signs = np.where(y, 1, -1)
        signed_design = np.ascontiguousarray(np.c_[x @ basis, np.ones(row_count)] * class_signs[:, None])
        total_weight = sample_weight.sum()
        penalties = np.array([feature_count / hyperparameters["cost"] for hyperparameters in self.parameter_grid])
        coefficient_path = _solve_path(signed_design, sample_weight / total_weight, penalties / total_weight)
        self.coef_ = coefficient_path[:, :-1] @ basis.T
        self.intercept_ = coefficient_path[:, -1]
        return self

    def decision_function(self, x: FloatArray) -> FloatArray:
        """Compute the log odds of a case, shape (n_rows, n_candidates)."""
        return x @ self.coef_.T + self.intercept_


@kernel
def _solve_path(signed_design: FloatArray, weights: FloatArray, penalties: FloatArray) -> FloatArray:
    """Return the coefficients for each penalty, by Newton's method. The last column is the unpenalized intercept.

    Explicit loops compile several times as fast as array expressions.
    """
    row_count, column_count = signed_design.shape
    coefficient_path = np.empty((len(penalties), column_count))
    column_workspace = np.zeros((6, column_count))
    row_workspace = np.zeros((3, row_count))
    coefficients = column_workspace[0]
    column_penalties = column_workspace[1]
    newton_step = column_workspace[2]
    negative_gradient = column_workspace[3]
    margins = row_workspace[0]
    curvatures = row_workspace[1]
    row_buffer = row_workspace[2]
    for penalty_index in range(len(penalties)):
        for j in range(column_count - 1):
            column_penalties[j] = penalties[penalty_index]
        for _ in range(_MAX_NEWTON_ITERATIONS):
            for row in range(row_count):
                error_probability = 1 / (1 + np.exp(min(margins[row], _MAX_MARGIN)))
                weighted_error = weights[row] * error_probability
                curvature = weights[row] * error_probability * (1 - error_probability)
                row_buffer[row] = weighted_error
                curvatures[row] = curvature
            np.dot(row_buffer, signed_design, negative_gradient)
            for j in range(column_count):
                negative_gradient[j] -= column_penalties[j] * coefficients[j]
            if _compute_max_norm(negative_gradient) < _GRADIENT_TOLERANCE:
                break
            _solve_newton_step(signed_design, curvatures, column_workspace, row_buffer)
            # The curvature changes by a factor of at most exp(margin change), so this step always reduces the loss.
            max_margin_change = _compute_max_norm(np.dot(signed_design, newton_step, row_buffer))
            step_size = np.log1p(max_margin_change) / max_margin_change if max_margin_change > 1 else 1.0
            _add_scaled_vector(coefficients, step_size, newton_step)
            _add_scaled_vector(margins, step_size, row_buffer)
        for j in range(column_count):
            coefficient_path[penalty_index, j] = coefficients[j]
    return coefficient_path


@inline
def _solve_newton_step(
    signed_design: FloatArray, curvatures: FloatArray, column_workspace: FloatArray, row_buffer: FloatArray
) -> None:
    """Approximate the Newton step by conjugate gradients, which needs no explicit Hessian.

    The step is written to ``column_workspace[2]``. The negative gradient in ``column_workspace[3]`` is overwritten.
    """
    column_penalties = column_workspace[1]
    newton_step = column_workspace[2]
    residual = column_workspace[3]
    direction = column_workspace[4]
    hessian_product = column_workspace[5]
    for j in range(len(newton_step)):
        initial_direction = residual[j]
        newton_step[j] = 0
        direction[j] = initial_direction
    residual_ss = initial_residual_ss = _compute_dot_product(residual, residual)
    for _ in range(2 * len(newton_step)):
        np.dot(signed_design, direction, row_buffer)
        for row in range(len(row_buffer)):
            row_buffer[row] *= curvatures[row]
        np.dot(row_buffer, signed_design, hessian_product)
        for j in range(len(newton_step)):
            hessian_product[j] += column_penalties[j] * direction[j]
        step_size = residual_ss / _compute_dot_product(direction, hessian_product)
        _add_scaled_vector(newton_step, step_size, direction)
        _add_scaled_vector(residual, -step_size, hessian_product)
        previous_residual_ss = residual_ss
        residual_ss = _compute_dot_product(residual, residual)
        if residual_ss < _RESIDUAL_SS_TOLERANCE * initial_residual_ss:
            break
        for j in range(len(newton_step)):
            direction[j] = residual[j] + residual_ss / previous_residual_ss * direction[j]


@inline
def _add_scaled_vector(accumulator: FloatArray, scale: float, vector: FloatArray) -> None:
    for i in range(len(accumulator)):
        accumulator[i] += scale * vector[i]


@inline
def _compute_dot_product(x: FloatArray, y: FloatArray) -> float:
    dot_product = 0.0
    for i in range(len(x)):
        dot_product += x[i] * y[i]
    return dot_product


@inline
def _compute_max_norm(vector: FloatArray) -> float:
    max_norm = 0.0
    for element in vector:
        max_norm = max(max_norm, abs(element))
    return max_norm


FAMILY = RidgeLogistic
