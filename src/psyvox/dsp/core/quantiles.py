"""Medians and quantiles over one recording's frames. On arrays this small, call overhead dominates NumPy's versions."""

import numpy as np
import scipy

from psyvox.utils.typing import FloatArray


def compute_sorted_quantile(sorted_values: FloatArray, probability: float) -> float:
    """Compute a quantile of sorted values by linear interpolation, NumPy's default method.

    Parameters
    ----------
    sorted_values : ndarray of shape (n,)
        At least one finite value, in increasing order.
    probability : float
        Quantile level, from 0 to 1.

    Returns
    -------
    float
        The quantile.
    """
    whole_part, fraction = divmod(probability * (len(sorted_values) - 1), 1)
    lower_index = int(whole_part)
    upper_index = lower_index + 1 if fraction > 0 else lower_index
    return float(sorted_values[lower_index]) * (1 - fraction) + float(sorted_values[upper_index]) * fraction


def compute_median(values: FloatArray) -> float:
    """Compute the median.

    Parameters
    ----------
    values : ndarray of shape (n,)
        At least one finite value, in any order.

    Returns
    -------
    float
        The median.
    """
    return compute_sorted_quantile(np.sort(values), 0.5)


def compute_running_median(values: FloatArray, window_length: int, *, pad_value: float | None = None) -> FloatArray:
    """Compute a centred running median.

    Parameters
    ----------
    values : ndarray of shape (n,)
        Values to filter.
    window_length : int
        Number of values in each window; odd.
    pad_value : float, optional
        Constant that pads both ends. By default the values are mirrored.

    Returns
    -------
    ndarray of shape (n,)
        The median of the window around each value.
    """
    half_window = window_length // 2
    # SciPy is tens of times slower on an input shorter than half a window, so such an input is padded first.
    pad_length = half_window if len(values) <= half_window else 0
    if pad_length:
        if pad_value is None:
            values = np.pad(values, pad_length, "symmetric")
        else:
            padding = np.full(pad_length, pad_value, values.dtype)
            values = np.concatenate([padding, values, padding])
    boundary_mode = "reflect" if pad_value is None else "constant"
    medians = scipy.ndimage.median_filter(values, window_length, mode=boundary_mode, cval=pad_value or 0)
    return medians[pad_length : len(medians) - pad_length]
