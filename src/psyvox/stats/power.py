"""Minimum detectable effects at 80% power. See docs/methods/inference.md."""

import numpy as np

from psyvox.stats.bootstrap import OUT_OF_BAG_RELATIVE_VARIANCE

# The effect, in standard errors, whose 95% confidence interval excludes chance with a probability of 80%.
_DETECTABLE_Z = 1.96 + 0.84
# A cross-validated metric has a larger standard error than one from a test set.
_CROSS_VALIDATION_INFLATION = np.sqrt(OUT_OF_BAG_RELATIVE_VARIANCE)


def compute_detectable_auc(case_count: int, control_count: int, *, is_cross_validated: bool) -> float:
    """Compute the minimum detectable AUC, with the standard error of Hanley and McNeil (1982).

    Parameters
    ----------
    case_count, control_count : int
        Number of speakers in each class.
    is_cross_validated : bool
        Whether the AUC is cross-validated.

    Returns
    -------
    float
        AUC, to a resolution of 0.001.
    """
    aucs = np.arange(501, 1001) / 1000
    case_term = (case_count - 1) * (aucs / (2 - aucs) - aucs**2)
    control_term = (control_count - 1) * (2 * aucs**2 / (1 + aucs) - aucs**2)
    variances = (aucs * (1 - aucs) + (case_term + control_term)) / (case_count * control_count)
    inflation_factor = _CROSS_VALIDATION_INFLATION if is_cross_validated else 1
    standard_errors = np.sqrt(variances) * inflation_factor
    is_detectable = aucs - 0.5 >= _DETECTABLE_Z * standard_errors
    return float(aucs[np.argmax(is_detectable)])


def compute_detectable_correlation(speaker_count: int, *, is_cross_validated: bool) -> float:
    """Compute the minimum correlation whose reduction in squared error is detectable.

    A calibrated prediction explains ``r**2`` of the variance, with a standard error of
    ``r * sqrt((4 - 2 * r**2) / speaker_count)``.

    Parameters
    ----------
    speaker_count : int
        Number of speakers.
    is_cross_validated : bool
        Whether the correlation is cross-validated.

    Returns
    -------
    float
        Correlation, at most 1.
    """
    inflation_factor = _CROSS_VALIDATION_INFLATION if is_cross_validated else 1
    squared_margin = (_DETECTABLE_Z * inflation_factor) ** 2 / speaker_count
    r_squared = min(4 * squared_margin / (1 + 2 * squared_margin), 1)
    return float(np.sqrt(r_squared))
