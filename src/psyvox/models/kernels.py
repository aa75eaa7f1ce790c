"""Kernels on standardized features. Inner products are divided by the feature count, so one grid suits any count."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from psyvox.models.base import Hyperparameters
from psyvox.utils.jit import kernel
from psyvox.utils.typing import FloatArray

KernelParameters = tuple[float | None, int | None]
"""``(gamma, degree)``. Both are None for a linear kernel, and ``degree`` is None for a Gaussian kernel."""

LINEAR_KERNEL: KernelParameters = (None, None)
_MAX_LANDMARK_COUNT = 500
_MIN_EIGENVALUE_RATIO = 1e-9


def get_kernel_parameters(hyperparameters: Hyperparameters) -> KernelParameters:
    """Return the parameters of a candidate's kernel.

    Parameters
    ----------
    hyperparameters : mapping
        One element of a grid.

    Returns
    -------
    tuple
        ``(gamma, degree)``, each None if absent.
    """
    return hyperparameters.get("gamma"), hyperparameters.get("degree")


class GramMatrixBuilder:
    """Compute Gram matrices of several kernels from one matrix product.

    Parameters
    ----------
    x : ndarray, shape (n_rows, n_features)
    reference_rows : ndarray, shape (n_reference_rows, n_features)
    """

    def __init__(self, x: FloatArray, reference_rows: FloatArray) -> None:
        self._inner_products = x @ reference_rows.T
        self._inner_products /= x.shape[1]
        self._row_mean_squares = (x**2).mean(axis=1)
        self._reference_mean_squares = (reference_rows**2).mean(axis=1)
        self._gram_buffer = np.empty_like(self._inner_products)

    def __call__(self, kernel_parameters: KernelParameters) -> FloatArray:
        """Compute one Gram matrix.

        Parameters
        ----------
        kernel_parameters : tuple
            ``(gamma, degree)``.

        Returns
        -------
        ndarray, shape (n_rows, n_reference_rows)
            An internal buffer, which the next call may overwrite.
        """
        gamma, degree = kernel_parameters
        if gamma is None:
            return self._inner_products
        gram = self._gram_buffer
        _fill_gram_matrix(
            gram, self._inner_products, self._row_mean_squares, self._reference_mean_squares, float(gamma), degree or 0
        )
        return gram if degree else np.exp(gram, out=gram)


@kernel
def _fill_gram_matrix(
    gram: FloatArray,
    inner_products: FloatArray,
    row_mean_squares: FloatArray,
    reference_mean_squares: FloatArray,
    gamma: float,
    degree: int,
) -> None:
    """Fill ``gram`` with a polynomial kernel or, if ``degree`` is 0, with the logarithm of a Gaussian kernel."""
    for i in range(len(gram)):
        gram_row = gram[i]
        row_products = inner_products[i]
        mean_square = row_mean_squares[i]
        for j in range(len(gram_row)):
            gram_row[j] = 1 if degree else gamma * (2 * row_products[j] - mean_square - reference_mean_squares[j])
        for _ in range(degree):
            for j in range(len(gram_row)):
                gram_row[j] *= gamma * row_products[j] + 1


@dataclass(frozen=True)
class KernelMap:
    """An explicit feature map of a kernel: exact up to 500 training rows, and a Nystrom approximation beyond.

    Attributes
    ----------
    kernel_parameters : tuple
        ``(gamma, degree)``.
    landmarks : ndarray, shape (n_landmarks, n_features)
        Evenly spaced training rows; empty for a linear kernel.
    basis : ndarray, shape (n_landmarks, n_components)
        Whitening transform of the landmarks' Gram matrix; empty for a linear kernel.
    """

    kernel_parameters: KernelParameters
    landmarks: FloatArray
    basis: FloatArray

    @classmethod
    def fit(cls, x: FloatArray, kernel_parameters: KernelParameters) -> Self:
        """Fit the feature map.

        Parameters
        ----------
        x : ndarray, shape (n_rows, n_features)
            Standardized training rows.
        kernel_parameters : tuple
            ``(gamma, degree)``.

        Returns
        -------
        KernelMap
        """
        if kernel_parameters == LINEAR_KERNEL:
            return cls(kernel_parameters, x[:0], x[:0])
        landmark_count = min(len(x), _MAX_LANDMARK_COUNT)
        landmarks = x[np.linspace(0, len(x) - 1, landmark_count).astype(int)]
        eigenvalues, eigenvectors = np.linalg.eigh(GramMatrixBuilder(landmarks, landmarks)(kernel_parameters))
        is_nonzero = eigenvalues > _MIN_EIGENVALUE_RATIO * eigenvalues[-1]
        return cls(kernel_parameters, landmarks, eigenvectors[:, is_nonzero] / np.sqrt(eigenvalues[is_nonzero]))

    def __call__(self, x: FloatArray) -> FloatArray:
        """Map rows to coordinates whose inner products are the kernel.

        Parameters
        ----------
        x : ndarray, shape (n_rows, n_features)

        Returns
        -------
        ndarray, shape (n_rows, n_components)
        """
        if self.kernel_parameters == LINEAR_KERNEL:
            return x / np.sqrt(x.shape[1])
        return GramMatrixBuilder(x, self.landmarks)(self.kernel_parameters) @ self.basis
