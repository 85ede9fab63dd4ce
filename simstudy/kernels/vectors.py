"""This kernel centres data sets of vectors, rows × n × d. NumPy is slow at that for a small d."""

import numpy as np
from numpy import ndarray

from simstudy.kernels.compiler import REORDERED, kernel


@kernel(fastmath=REORDERED)
def centre(x: ndarray) -> tuple[ndarray, ndarray]:
    """Return the means, rows × d, and the deviations from them, rows × d × n."""
    rows, n, d = x.shape
    means, deviations = np.empty((rows, d)), np.empty((rows, d, n))
    for row in range(rows):
        for j in range(d):
            first, column, total = x[row, 0, j], deviations[row, j], 0.0
            for i in range(n):  # measured from the first, so that a large mean costs no digits
                column[i] = x[row, i, j] - first
            for i in range(n):
                total += column[i]
            for i in range(n):
                column[i] -= total / n
            means[row, j] = first + total / n
    return means, deviations
