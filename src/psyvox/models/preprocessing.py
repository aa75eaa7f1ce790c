"""Median imputation and standardization, with statistics from the training rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from psyvox.utils.typing import FloatArray

DEFAULT_CLIP_SD = 5
_MIN_RELATIVE_SD = 1e-10


def compute_column_medians(x: FloatArray) -> FloatArray:
    """Compute the median of each column, ignoring NaN.

    Parameters
    ----------
    x : ndarray, shape (n_rows, n_columns)

    Returns
    -------
    ndarray of float64, shape (n_columns,)
        NaN for a column with no value.
    """
    if not len(x):
        return np.full(x.shape[1], np.nan)
    sorted_columns = np.sort(x.T)
    finite_counts = np.isfinite(x).sum(axis=0)
    middle_indices = [(finite_counts - 1) // 2, finite_counts // 2]
    return sorted_columns[range(x.shape[1]), middle_indices].mean(axis=0, dtype=np.float64)


@dataclass(frozen=True)
class Standardizer:
    """The imputation and scaling of each feature, as arrays that a model file can store.

    Attributes
    ----------
    medians, means, scales : ndarray, shape (n_features,)
        Imputed value, mean and SD of each feature. A constant feature has a scale of 1.
    """

    medians: FloatArray
    means: FloatArray
    scales: FloatArray

    @classmethod
    def fit(cls, x: FloatArray, weights: FloatArray) -> Self:
        """Compute the statistics of the training rows.

        Parameters
        ----------
        x : ndarray, shape (n_rows, n_features)
            Raw features; NaN where missing. A column with no value is imputed with 0.
        weights : ndarray, shape (n_rows,)
            Row weights for the means and SDs.

        Returns
        -------
        Standardiser
        """
        medians = np.nan_to_num(compute_column_medians(x))
        imputed_x = np.where(np.isnan(x), medians, x)
        means = np.average(imputed_x, axis=0, weights=weights)
        standard_deviations = np.sqrt(np.average((imputed_x - means) ** 2, axis=0, weights=weights))
        scales = np.where(standard_deviations > _MIN_RELATIVE_SD * np.abs(means), standard_deviations, 1)
        # Round to 0.001 SD. Otherwise a model file would disclose one participant's exact value of each feature.
        rounded_medians = means + scales * ((medians - means) / scales).round(3)
        return cls(rounded_medians, means, scales)

    def __call__(self, x: FloatArray, *, clip_sd: float = DEFAULT_CLIP_SD) -> FloatArray:
        """Impute missing values, and convert the features to clipped z-scores.

        Parameters
        ----------
        x : ndarray, shape (n_rows, n_features)
            Raw features; NaN where missing.
        clip_sd : float
            Maximum absolute z-score. Without clipping, one outlier would dominate a polynomial kernel.

        Returns
        -------
        ndarray, shape (n_rows, n_features)
        """
        z_scores = (np.where(np.isnan(x), self.medians, x) - self.means) / self.scales
        return z_scores.clip(-clip_sd, clip_sd)
