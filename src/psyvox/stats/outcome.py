"""The outcome that a model predicts, and the weights of its rows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from psyvox.utils.typing import FloatArray, IntArray

Outcome = NDArray[Any]
"""Booleans (True for a case) or ratings, shape (n_rows,)."""


def is_rating(y: Outcome) -> bool:
    """Return whether the outcome is a regression target.

    Parameters
    ----------
    y : ndarray, shape (n_rows,)

    Returns
    -------
    bool
        True for severity ratings, and False for boolean classes.
    """
    return y.dtype != bool


def compute_speaker_weights(speakers: IntArray) -> FloatArray:
    """Compute row weights that sum to 1 for every speaker.

    Parameters
    ----------
    speakers : ndarray of int, shape (n_rows,)
        Speaker index of each row.

    Returns
    -------
    ndarray, shape (n_rows,)
    """
    return 1 / np.bincount(speakers)[speakers]
