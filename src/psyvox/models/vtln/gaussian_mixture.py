"""A Gaussian mixture of four cepstral coefficients with full covariances, fitted by EM on weighted frames.

One table of the VTLN paper needs thousands of fits. scikit-learn's mixture has no sample weights, and is far slower.
Frames are on the last axis, so that they are the SIMD lanes.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from psyvox.dsp.spectral.filterbank import CEPSTRAL_COEFFICIENT_COUNT
from psyvox.utils.jit import inline, kernel
from psyvox.utils.typing import FloatArray

_LOG_LIKELIHOOD_TOLERANCE = 1e-4
_MAX_ITERATIONS = 200
# Far below the variance of a real cepstral coefficient, and far above the rounding error of float32.
_COVARIANCE_REGULARIZATION = 1e-5 * np.eye(CEPSTRAL_COEFFICIENT_COUNT)
_BLOCK_FRAMES = 512
# The 15 pairwise products of (1, c1, c2, c3, c4) are the sufficient statistics: a log density is linear in them, and an
# EM iteration needs only their sums.
_PRODUCT_ROWS, _PRODUCT_COLUMNS = np.triu_indices(CEPSTRAL_COEFFICIENT_COUNT + 1)
_QUADRATIC_TERM_WEIGHTS = 1 - np.eye(CEPSTRAL_COEFFICIENT_COUNT) / 2


@dataclass(frozen=True)
class WeightedGaussianMixture:
    """The parameters of a Gaussian mixture.

    Attributes
    ----------
    weights : ndarray, shape (components,)
    means : ndarray, shape (components, 4)
    covariances : ndarray, shape (components, 4, 4)
    """

    weights: FloatArray
    means: FloatArray
    covariances: FloatArray

    @classmethod
    def fit(cls, cepstra: FloatArray, frame_weights: FloatArray, component_count: int) -> Self:
        """Fit a mixture by EM, initialised deterministically from equal partitions along the principal axis.

        Parameters
        ----------
        cepstra : ndarray, shape (4, frames)
            The training frames.
        frame_weights : ndarray, shape (frames,)
            Their weights, at any scale.
        component_count : int
            The number of Gaussians, at most 32.

        Returns
        -------
        WeightedGaussianMixture
        """
        cepstra = np.ascontiguousarray(cepstra[None], np.float32)
        frame_weights = (frame_weights / frame_weights.sum()).astype(np.float32)
        _, statistics = _run_e_step(cepstra, frame_weights, np.zeros((1, len(_PRODUCT_ROWS)), np.float32))
        single_gaussian = cls._from_statistics(statistics)
        if component_count == 1:
            return single_gaussian

        principal_axis = np.linalg.eigh(single_gaussian.covariances[0]).eigenvectors[:, -1].astype(np.float32)
        projections = principal_axis @ cepstra[0]
        partitions = [np.sort(indices) for indices in np.array_split(np.argsort(projections), component_count)]
        initial_statistics = [
            _run_e_step(cepstra.take(indices, axis=2), frame_weights[indices], single_gaussian._coefficients)[1]
            for indices in partitions
        ]
        mixture = cls._from_statistics(np.vstack(initial_statistics))
        previous_log_likelihood = -np.inf
        for _ in range(_MAX_ITERATIONS):
            frame_log_likelihoods, statistics = _run_e_step(cepstra, frame_weights, mixture._coefficients)
            mixture = cls._from_statistics(statistics)
            log_likelihood = float(frame_log_likelihoods[0] @ frame_weights)
            if log_likelihood - previous_log_likelihood < _LOG_LIKELIHOOD_TOLERANCE:
                break
            previous_log_likelihood = log_likelihood
        return mixture

    def score(self, cepstra: FloatArray, frame_counts: Sequence[int]) -> FloatArray:
        """Compute each sample's mean log-likelihood per frame.

        Parameters
        ----------
        cepstra : ndarray, shape (warps, 4, frames)
            The concatenated frames of the samples, under each of one or more warps.
        frame_counts : sequence of int
            The number of frames of each sample.

        Returns
        -------
        ndarray of float64, shape (warps, samples)
        """
        cepstra = np.ascontiguousarray(cepstra, np.float32)
        log_likelihoods, _ = _run_e_step(cepstra, np.empty(0, np.float32), self._coefficients)
        sample_starts = np.cumsum(frame_counts) - frame_counts
        return np.add.reduceat(log_likelihoods, sample_starts, axis=1).astype(np.float64) / frame_counts

    @classmethod
    def _from_statistics(cls, statistics: FloatArray) -> Self:
        """Run the M-step on sufficient statistics of shape ``(components, 15)``."""
        weights = statistics[:, 0] + 1e-30
        moments = np.empty((len(statistics), CEPSTRAL_COEFFICIENT_COUNT + 1, CEPSTRAL_COEFFICIENT_COUNT + 1))
        upper_triangle = statistics / weights[:, None]
        moments[:, _PRODUCT_ROWS, _PRODUCT_COLUMNS] = upper_triangle
        moments[:, _PRODUCT_COLUMNS, _PRODUCT_ROWS] = upper_triangle
        means = moments[:, 0, 1:]
        covariances = moments[:, 1:, 1:] - means[:, :, None] * means[:, None] + _COVARIANCE_REGULARIZATION
        return cls(weights, means, covariances)

    @cached_property
    def _coefficients(self) -> FloatArray:
        """The coefficients of the pairwise products in each weighted log density, shape ``(components, 15)``."""
        precisions = np.linalg.inv(self.covariances)
        linear_terms = (precisions @ self.means[:, :, None])[..., 0]
        determinants = np.linalg.det(2 * np.pi * self.covariances)
        log_normalizers = np.log(self.weights / np.sqrt(determinants))
        quadratic_form = np.empty((len(precisions), CEPSTRAL_COEFFICIENT_COUNT + 1, CEPSTRAL_COEFFICIENT_COUNT + 1))
        quadratic_form[:, 1:, 1:] = -precisions * _QUADRATIC_TERM_WEIGHTS
        quadratic_form[:, 0, 1:] = linear_terms
        quadratic_form[:, 0, 0] = log_normalizers - (linear_terms * self.means).sum(axis=1) / 2
        return np.ascontiguousarray(quadratic_form[:, _PRODUCT_ROWS, _PRODUCT_COLUMNS], np.float32)


@kernel
def _run_e_step(
    cepstra: FloatArray, frame_weights: FloatArray, coefficients: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return the ``(warps, frames)`` log-likelihoods and the ``(components, 15)`` sufficient statistics.

    The statistics are zero if ``frame_weights`` is empty.
    """
    log_likelihoods = np.empty((len(cepstra), cepstra.shape[2]), np.float32)
    statistics = np.zeros(coefficients.shape)
    densities = np.empty((len(coefficients), _BLOCK_FRAMES), np.float32)
    max_log_density = np.empty(_BLOCK_FRAMES, np.float32)
    normalizers = np.empty(_BLOCK_FRAMES, np.float32)
    for warp_index in range(len(cepstra)):
        for start in range(0, cepstra.shape[2], _BLOCK_FRAMES):
            c1 = cepstra[warp_index, 0, start:]
            c2 = cepstra[warp_index, 1, start:]
            c3 = cepstra[warp_index, 2, start:]
            c4 = cepstra[warp_index, 3, start:]
            block_weights = frame_weights[start : start + _BLOCK_FRAMES]
            block_log_likelihoods = log_likelihoods[warp_index, start : start + _BLOCK_FRAMES]
            max_log_density.fill(-1e30)
            normalizers.fill(0)
            for component in range(len(coefficients)):
                theta = coefficients[component]
                density = densities[component]
                for i in range(len(block_log_likelihoods)):
                    log_density = theta[0] + c1[i] * (
                        theta[1] + theta[5] * c1[i] + theta[6] * c2[i] + theta[7] * c3[i] + theta[8] * c4[i]
                    )
                    log_density += c2[i] * (theta[2] + theta[9] * c2[i] + theta[10] * c3[i] + theta[11] * c4[i])
                    c3_terms = c3[i] * (theta[3] + theta[12] * c3[i] + theta[13] * c4[i])
                    c4_terms = c4[i] * (theta[4] + theta[14] * c4[i])
                    log_density += c3_terms + c4_terms
                    updated_max = max(max_log_density[i], log_density)
                    density[i] = log_density
                    max_log_density[i] = updated_max
            for component in range(len(coefficients)):
                density = densities[component]
                for i in range(len(block_log_likelihoods)):
                    density[i] = _approximate_exp(density[i] - max_log_density[i])
                    normalizers[i] += density[i]
            for i in range(len(block_log_likelihoods)):
                block_log_likelihoods[i] = max_log_density[i] + _approximate_log(normalizers[i])
            for i in range(len(block_weights)):
                normalizers[i] = block_weights[i] / normalizers[i]
            for component in range(len(coefficients) if len(block_weights) else 0):
                _accumulate_statistics(
                    c1, c2, c3, c4, densities[component], normalizers[: len(block_weights)], statistics[component]
                )
    return log_likelihoods, statistics


@inline
def _accumulate_statistics(
    c1: FloatArray,
    c2: FloatArray,
    c3: FloatArray,
    c4: FloatArray,
    density: FloatArray,
    scales: FloatArray,
    statistics: FloatArray,
) -> None:
    """Add the pairwise products of (1, c1, c2, c3, c4), weighted by ``density * scales``, to ``statistics``."""
    weight_sum = sum_1 = sum_2 = sum_3 = sum_4 = np.float32(0)
    sum_11 = sum_12 = sum_13 = sum_14 = sum_22 = sum_23 = sum_24 = sum_33 = sum_34 = sum_44 = np.float32(0)
    for i in range(len(scales)):
        responsibility = density[i] * scales[i]
        weighted_c1 = responsibility * c1[i]
        weighted_c2 = responsibility * c2[i]
        weighted_c3 = responsibility * c3[i]
        weighted_c4 = responsibility * c4[i]
        weight_sum += responsibility
        sum_1 += weighted_c1
        sum_2 += weighted_c2
        sum_3 += weighted_c3
        sum_4 += weighted_c4
        sum_11 += weighted_c1 * c1[i]
        sum_12 += weighted_c1 * c2[i]
        sum_13 += weighted_c1 * c3[i]
        sum_14 += weighted_c1 * c4[i]
        sum_22 += weighted_c2 * c2[i]
        sum_23 += weighted_c2 * c3[i]
        sum_24 += weighted_c2 * c4[i]
        sum_33 += weighted_c3 * c3[i]
        sum_34 += weighted_c3 * c4[i]
        sum_44 += weighted_c4 * c4[i]
    block_sums = (
        weight_sum, sum_1, sum_2, sum_3, sum_4,
        sum_11, sum_12, sum_13, sum_14, sum_22, sum_23, sum_24, sum_33, sum_34, sum_44,
    )  # fmt: skip
    for i, block_sum in enumerate(block_sums):
        statistics[i] += block_sum


@inline
def _approximate_exp(x: np.float32) -> np.float32:
    """Return exp(x) for ``x <= 0``, within 1e-5. The library function would prevent vectorisation."""
    reduced_x = max(x, np.float32(-24)) * np.float32(1 / 32)
    exponential = np.float32(1)
    for degree in range(5, 0, -1):
        exponential = np.float32(1) + exponential * reduced_x * np.float32(1 / degree)
    for _ in range(5):
        exponential *= exponential
    return exponential


@inline
def _approximate_log(x: np.float32) -> np.float32:
    """Return log(x) for ``1 <= x <= 32``, within 1e-4, by the artanh series for the fourth root of ``x``."""
    fourth_root = np.sqrt(np.sqrt(x))
    y = (fourth_root - np.float32(1)) / (fourth_root + np.float32(1))
    series_sum = np.float32(0)
    for degree in range(9, 0, -2):
        series_sum = series_sum * y * y + np.float32(8 / degree)
    return y * series_sum
