"""These kernels give the moments and the extremes of each row of a matrix."""

from collections import Counter
from collections.abc import Sized

import numpy as np
from numpy import ndarray

from simstudy.kernels.compiler import REORDERED, kernel

SHORT_ROW = 12
"""A row of up to this many numbers is too short for vector lanes along it to pay."""
MANY_ROWS = 2**18
"""Once a process has met this many short rows of one length, a loop for that length repays loading.

It is three times as fast as the loop for any length, and gives the same bits.
"""

_rows_met = Counter[int]()


def mean_and_squares(x: ndarray) -> tuple[ndarray, ndarray]:
    """Return each row's mean and its sum of squared deviations, for a contiguous matrix.

    A row gives the same bits whatever other rows there are.
    """
    if (n := x.shape[1]) > SHORT_ROW:
        return _of_long_rows(x)
    _rows_met[n] += len(x)
    return _of_short_rows(x, (0.0,) * n if n and _rows_met[n] > MANY_ROWS else np.empty(n))


@kernel(fastmath=REORDERED)
def _of_long_rows(x: ndarray) -> tuple[ndarray, ndarray]:
    return _two_passes(x, x.shape[1])


@kernel
def _of_short_rows(x: ndarray, one_row: Sized) -> tuple[ndarray, ndarray]:
    """Return the moments of rows as long as `one_row`, with each sum taken in order.

    If that is a tuple, the compiler knows its length, and so can put rows in vector lanes.
    """
    return _two_passes(x, len(one_row))


@kernel(inline="always")
def _two_passes(x: ndarray, n: int) -> tuple[ndarray, ndarray]:
    """Return the means and the sums of squares by the corrected two-pass formula."""
    flat, means, squares = x.reshape(-1), np.empty(len(x)), np.empty(len(x))
    for row in range(len(x)):
        total = 0.0
        for i in range(n):
            total += flat[np.uint64(row * n + i)]
        mean = total / n
        drift, square = 0.0, 0.0
        for i in range(n):
            deviation = flat[np.uint64(row * n + i)] - mean
            drift += deviation
            square += deviation * deviation
        square -= drift * drift / n
        means[row], squares[row] = mean, 0.0 if square < 0 else square
    return means, squares


@kernel
def extremes(x: ndarray) -> tuple[ndarray, ndarray]:
    """Return each row's least and largest number, or NaN. NumPy is slow on short rows."""
    least, most = x[:, 0].copy(), x[:, 0].copy()
    for row in range(len(x)):
        low, high, unknown = least[row], most[row], False
        for i in range(x.shape[1]):
            low, high = min(low, x[row, i]), max(high, x[row, i])
            unknown |= x[row, i] != x[row, i]
        least[row], most[row] = (np.nan, np.nan) if unknown else (low, high)
    return least, most
