"""This kernel takes the sums of squares of data that come in groups of one size."""

import numpy as np
from numpy import ndarray

from simstudy.kernels.compiler import REORDERED, kernel


@kernel(fastmath=REORDERED)
def within_squares(x: ndarray) -> ndarray:
    """Return each row's within-group sum of squares, for x as rows × groups × members."""
    rows, groups, members = x.shape
    squares = np.empty(rows)
    for row in range(rows):
        square = 0.0
        if members == 2:  # pairs are the usual case, and a loop over one member is not vectorised
            flat = x[row].ravel()
            for group in range(groups):
                square += (flat[2 * group + 1] - flat[2 * group]) ** 2 / 2
            squares[row] = square
            continue
        for group in range(groups):
            total = 0.0
            for j in range(1, members):  # from the first member, so that large means lose nothing
                deviation = x[row, group, j] - x[row, group, 0]
                total += deviation
                square += deviation * deviation
            square -= total * total * (1 / members)
        squares[row] = square
    return squares
