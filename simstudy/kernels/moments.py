"""Moments of each row."""

import numpy as np
from numpy import ndarray

from simstudy.kernels.compiler import REORDERED, kernel


@kernel(fastmath=REORDERED)
def mean_and_squares(x: ndarray) -> tuple[ndarray, ndarray]:
    """Each row's mean, and its sum of squared deviations by the corrected two-pass formula."""
    rows, n = x.shape
    means, squares = np.empty(rows), np.empty(rows)
    for row in range(rows):
        total = 0.0
        for i in range(n):
            total += x[row, i]
        mean = total / n
        drift, square = 0.0, 0.0
        for i in range(n):
            deviation = x[row, i] - mean
            drift += deviation
            square += deviation * deviation
        square -= drift * drift / n
        means[row], squares[row] = mean, 0.0 if square < 0 else square
    return means, squares
