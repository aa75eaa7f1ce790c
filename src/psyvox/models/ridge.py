"""Ridge regression with linear, polynomial and Gaussian kernels. All costs share one eigendecomposition."""

from itertools import groupby
from typing import Self

import numpy as np

from psyvox.models.base import Hyperparameters, ModelFamily
from psyvox.models.kernels import KernelMap, get_kernel_parameters
from psyvox.stats.outcome import Outcome
from psyvox.utils.typing import FloatArray, IntArray

_MIN_EIGENVALUE_RATIO = 1e-10
_MIN_EIGENVALUE = 1e-18
_COSTS = (0.1, 0.3, 1, 3, 10)
GRID: tuple[Hyperparameters, ...] = (
    *({"classifier": "ridge regression", "cost": cost} for cost in (0.01, 0.03, *_COSTS, 30, 100)),
    *({"classifier": "polynomial ridge", "degree": 2, "gamma": 0.5, "cost": cost} for cost in _COSTS),
    *({"classifier": "Gaussian ridge", "gamma": gamma, "cost": cost} for gamma in (0.1, 0.5) for cost in _COSTS),
)


class KernelRidge(ModelFamily):
    """Kernel ridge regression. ``cost`` weights the squared error, summed over speakers, relative to the penalty."""

    def fit(self, x: FloatArray, y: Outcome, *, sample_weight: FloatArray, speakers: IntArray) -> Self:
        """Fit every candidate; see `ModelFamily.fit`."""
        self.kernel_models_ = []
        for kernel_parameters, kernel_grid in groupby(self.parameter_grid, get_kernel_parameters):
            kernel_map = KernelMap.fit(x, kernel_parameters)
            costs = np.array([hyperparameters["cost"] for hyperparameters in kernel_grid])
            coefficients = solve_ridge_regression(kernel_map(x), y[:, None], sample_weight, costs)
            self.kernel_models_.append((kernel_map, coefficients))
        return self

    def decision_function(self, x: FloatArray) -> FloatArray:
        """Compute the predictions without their intercept, shape (n_rows, n_candidates)."""
        return np.hstack([kernel_map(x) @ coefficients for kernel_map, coefficients in self.kernel_models_])


def solve_ridge_regression(x: FloatArray, y: FloatArray, weights: FloatArray, costs: FloatArray) -> FloatArray:
    """Solve weighted ridge regression for several costs, or for several targets.

    Parameters
    ----------
    x : ndarray, shape (n_rows, n_features)
        Predictors.
    y : ndarray, shape (n_rows, n_solutions) or (n_rows, 1)
        Targets.
    weights : ndarray, shape (n_rows,)
        Row weights.
    costs : ndarray, shape (n_solutions,) or (1,)
        Inverse regularization strengths.

    Returns
    -------
    ndarray, shape (n_features, n_solutions)
        Coefficients, without the intercept.
    """
    centered_x = center_and_weight_rows(x, weights)
    axes, eigenvalues = compute_principal_axes(centered_x)
    projected_y = axes.T @ center_and_weight_rows(y, weights)
    dual_coefficients = axes @ (projected_y / (eigenvalues[:, None] + 1 / costs))
    return centered_x.T @ dual_coefficients


def center_and_weight_rows(x: FloatArray, weights: FloatArray) -> FloatArray:
    """Subtract the weighted column means, and multiply each row by the square root of its weight.

    Parameters
    ----------
    x : ndarray, shape (n_rows, n_columns)
    weights : ndarray, shape (n_rows,)

    Returns
    -------
    ndarray, shape (n_rows, n_columns)
        Columns whose inner products are the weighted sums of products of ``x`` about its means.
    """
    return (x - np.average(x, axis=0, weights=weights)) * np.sqrt(weights)[:, None]


def compute_principal_axes(x: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Compute the left singular vectors of ``x`` from the smaller of its two Gram matrices.

    Parameters
    ----------
    x : ndarray, shape (n_rows, n_columns)

    Returns
    -------
    axes : ndarray, shape (n_rows, rank)
        Orthonormal basis of the column space.
    eigenvalues : ndarray, shape (rank,)
        Sum of squares along each axis.
    """
    is_wide = x.shape[1] > len(x)
    eigenvalues, eigenvectors = np.linalg.eigh(x @ x.T if is_wide else x.T @ x)
    is_nonzero = eigenvalues > max(_MIN_EIGENVALUE_RATIO * eigenvalues[-1], _MIN_EIGENVALUE)
    eigenvalues = eigenvalues[is_nonzero]
    if is_wide:
        return eigenvectors[:, is_nonzero], eigenvalues
    return x @ (eigenvectors[:, is_nonzero] / np.sqrt(eigenvalues)), eigenvalues
