"""A point estimate with its confidence interval."""

from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Self

import numpy as np


@dataclass(frozen=True)
class Estimate:
    """A point estimate and its 95% confidence interval.

    Attributes
    ----------
    metric : str
        Name of the metric, such as ``"auc"``.
    value : float
        Point estimate.
    low, high : float
        Lower and upper confidence bound.
    """

    metric: str
    value: float
    low: float
    high: float

    def widen_to_wilson_interval(self, trial_count: float) -> Self:
        """Widen the interval to contain the Wilson interval of ``value`` as a proportion.

        A bootstrap interval has zero width if the few observations are all equal.

        Parameters
        ----------
        trial_count : float
            Effective number of trials.

        Returns
        -------
        Estimate
        """
        proportion = min(max(self.value, 0), 1)
        lower_bound, upper_bound = compute_wilson_interval(proportion, trial_count)
        return replace(self, low=min(self.low, lower_bound), high=max(self.high, upper_bound))

    def __str__(self) -> str:
        return f"{self.value:z.2f} (95% interval {self.low:z.2f} to {self.high:z.2f})"


def compute_wilson_interval(proportion: float, trial_count: float, *, comparison_count: int = 1) -> tuple[float, float]:
    """Compute the 95% Wilson interval of a binomial proportion.

    Parameters
    ----------
    proportion : float
        Observed proportion, from 0 to 1.
    trial_count : float
        Effective number of trials.
    comparison_count : int
        Number of comparisons in the Bonferroni correction.

    Returns
    -------
    tuple of float
        Lower and upper bound.
    """
    critical_z = NormalDist().inv_cdf(1 - 0.025 / comparison_count)
    center = trial_count * proportion + critical_z**2 / 2
    half_width = critical_z * np.sqrt(trial_count * proportion * (1 - proportion) + critical_z**2 / 4)
    bounds = np.array([center - half_width, center + half_width]) / (trial_count + critical_z**2)
    lower_bound, upper_bound = bounds.round(12).clip(0, 1).tolist()
    return lower_bound, upper_bound
