"""This kernel finds the MLE of a Weibull distribution, from the logs of the observations."""

import math

import numpy as np
from numpy import ndarray

from simstudy.kernels.compiler import REORDERED, kernel
from simstudy.kernels.elementary import exp

MOST_STEPS = 200  # of Halley's method, or of bisection where that leaves the bracket
TOLERANCE = 1e-4  # a last step, as a share of the shape


@kernel(fastmath=REORDERED)
def maximum(logs: ndarray, means: ndarray, squares: ndarray) -> ndarray:
    """Return the MLE of each row, and two moments for its standard errors, 4 × rows.

    They are the shape k, the log of the scale, and the mean and the variance of k·log(x / scale)
    under the weights xᵏ.

    With y = log x less its mean, the shape k solves k·Σ y·eᵏʸ / Σ eᵏʸ = 1. The left side rises with
    k, so Halley's method is kept inside a bracket. `means` and `squares` are the logs' moments.
    """
    rows, n = logs.shape
    found = np.full((4, rows), np.nan)
    for row in range(rows):
        y, mean = logs[row], means[row]
        if not 0 < squares[row] < np.inf:
            continue
        top = y[0]
        for i in range(n):
            top = max(top, y[i])
        low, high = 1 / (top - mean), np.inf
        k = max(math.pi / math.sqrt(6 * squares[row] / n), low)
        for _ in range(MOST_STEPS):
            total, first, second, third = 0.0, 0.0, 0.0, 0.0
            for i in range(n):
                d = y[i] - top
                weight = exp(k * d)
                total += weight
                first += weight * d
                second += weight * d * d
                third += weight * d * d * d
            first, second, third = first / total, second / total, third / total
            variance = second - first * first
            skew = third - first * (3 * variance + first * first)
            excess, slope = first + (top - mean) - 1 / k, variance + 1 / (k * k)
            step = -excess / slope
            step /= max(1 + step * (skew - 2 / (k * k * k)) / (2 * slope), 0.5)  # Halley's
            if abs(step) < TOLERANCE * k:  # the error that is left is of the order of its cube
                k += step
                level = math.log(total / n) + step * (first + step * variance / 2)
                first += step * (variance + step * skew / 2)
                found[0, row], found[1, row] = k, top + level / k
                found[2, row], found[3, row] = k * first - level, k * k * (variance + step * skew)
                break
            low, high = (k, high) if excess < 0 else (low, k)
            k = k + step if low < k + step < high else min(math.sqrt(low * high), 2 * low)
    return found
