"""A running median of 13 rows as a min/max network, which vectorises across the columns."""

import numpy as np
from numpy.typing import NDArray

from psyvox.utils.jit import inline, kernel

WINDOW_LENGTH = 13
ROWS_PER_GROUP = 4
"""Four output rows are computed together, because their windows have ten input rows in common."""
COLUMN_COUNT = 256

Int16 = np.int16


@inline
def _sort_two_values(x0: Int16, x1: Int16) -> tuple[Int16, Int16]:
    return min(x0, x1), max(x0, x1)


@inline
def _sort_five_values(
    x0: Int16, x1: Int16, x2: Int16, x3: Int16, x4: Int16
) -> tuple[Int16, Int16, Int16, Int16, Int16]:
    """Sort the first four values with a sorting network, and insert the fifth."""
    x0, x1 = _sort_two_values(x0, x1)
    x2, x3 = _sort_two_values(x2, x3)
    x0, x2 = _sort_two_values(x0, x2)
    x1, x3 = _sort_two_values(x1, x3)
    x1, x2 = _sort_two_values(x1, x2)
    return min(x0, x4), _clamp_value(x4, x0, x1), _clamp_value(x4, x1, x2), _clamp_value(x4, x2, x3), max(x3, x4)


@inline
def _clamp_value(value: Int16, lower_bound: Int16, upper_bound: Int16) -> Int16:
    return min(max(value, lower_bound), upper_bound)


@inline
def _select_middle_of_ten(x: tuple[Int16, ...], y: tuple[Int16, ...]) -> tuple[Int16, Int16, Int16, Int16]:
    """Return ranks 3 to 6, counted from 0, of the union of two sorted 5-tuples.

    Rank r is the minimum, over all prefixes of ``x`` and ``y`` with r + 1 values in total, of their maximum.
    """
    return (
        min(x[3], max(x[2], y[0]), max(x[1], y[1]), max(x[0], y[2]), y[3]),
        min(x[4], max(x[3], y[0]), max(x[2], y[1]), max(x[1], y[2]), max(x[0], y[3]), y[4]),
        min(max(x[4], y[0]), max(x[3], y[1]), max(x[2], y[2]), max(x[1], y[3]), max(x[0], y[4])),
        min(max(x[4], y[1]), max(x[3], y[2]), max(x[2], y[3]), max(x[1], y[4])),
    )


@inline
def _select_middle_of_twelve(middle_values: tuple[Int16, ...], x0: Int16, x1: Int16) -> tuple[Int16, Int16]:
    """Return ranks 5 and 6 of twelve values: ``x0``, ``x1``, and ten whose ranks 3 to 6 are ``middle_values``."""
    x0, x1 = _sort_two_values(x0, x1)
    return (
        min(middle_values[2], max(middle_values[1], x0), max(middle_values[0], x1)),
        min(middle_values[3], max(middle_values[2], x0), max(middle_values[1], x1)),
    )


@kernel
def apply_median_network(rows: NDArray[Int16], medians: NDArray[Int16]) -> None:
    """Compute the running median of 13 rows in each column.

    Both arrays are flat, with 256 values per row, so that the stride is a compile-time constant.

    Parameters
    ----------
    rows : ndarray of shape ((n_rows + 12) * 256,), int16
        Input rows.
    medians : ndarray of shape (n_rows * 256,), int16
        Output: row ``i`` is the median of input rows ``i`` to ``i + 12``. ``n_rows`` must be a multiple of four.
    """
    stride = COLUMN_COUNT
    for group_start in range(0, len(medians), ROWS_PER_GROUP * stride):
        x = rows[group_start:]
        y = medians[group_start:]
        # Each pair of outputs is computed before it is stored, because the compiler assumes that y may alias x.
        for i in range(stride):
            first_sorted_values = _sort_five_values(
                x[i + 3 * stride], x[i + 4 * stride], x[i + 5 * stride], x[i + 6 * stride], x[i + 7 * stride]
            )
            second_sorted_values = _sort_five_values(
                x[i + 8 * stride], x[i + 9 * stride], x[i + 10 * stride], x[i + 11 * stride], x[i + 12 * stride]
            )
            middle_values = _select_middle_of_ten(first_sorted_values, second_sorted_values)

            rank_5, rank_6 = _select_middle_of_twelve(middle_values, x[i + stride], x[i + 2 * stride])
            median_0 = _clamp_value(x[i], rank_5, rank_6)
            median_1 = _clamp_value(x[i + 13 * stride], rank_5, rank_6)
            y[i] = median_0
            y[i + stride] = median_1

            rank_5, rank_6 = _select_middle_of_twelve(middle_values, x[i + 13 * stride], x[i + 14 * stride])
            median_2 = _clamp_value(x[i + 2 * stride], rank_5, rank_6)
            median_3 = _clamp_value(x[i + 15 * stride], rank_5, rank_6)
            y[i + 2 * stride] = median_2
            y[i + 3 * stride] = median_3
