"""This kernel finds the MLE of a Cauchy distribution's location and scale."""

import math

import numpy as np
from numpy import ndarray

from simstudy.kernels.compiler import REORDERED, kernel

MOST_STEPS = 1000  # of Newton's method, which usually needs fewer than ten
LARGEST_Z = 1e100  # standardised observations are clipped here, so that their squares are finite
TOLERANCE = 1e-6  # the length of a last step, in scales; it leaves an error of about its square


@kernel(fastmath=REORDERED)
def maximum(ordered: ndarray) -> ndarray:
    """Return loc, scale and their standard errors, 4 × rows, from sorted rows.

    A row gives NaN if half of its observations are equal.

    Take loc + i·scale as a point of the hyperbolic half-plane. Each observation's score is then a
    unit vector u, with the parts "across" for the location and "up" for the scale. The information
    Σ(I − uuᵀ) is always positive definite. So Newton's steps along geodesics, shortened while they
    are long, reach the one maximum from any start.
    """
    rows, n = ordered.shape
    found, deviations, half = np.full((4, rows), np.nan), np.empty(n), (n - 1) // 2
    for row in range(rows):
        x, ties = ordered[row], 0
        upper = x[half:]
        for i in range(upper.size):
            ties += x[i] == upper[i]
        centre, shift, scale = x[half], 0.0, x[n - 1 - n // 4] / 2 - x[n // 4] / 2
        for i in range(n):  # apart, or reordering would round the shift to the centre's precision
            deviations[i] = x[i] - centre
        for _ in range(0 if ties else MOST_STEPS):
            across = up = across_up = across_across = 0.0
            for i in range(n):
                z = min(max((deviations[i] - shift) * (1 / scale), -LARGEST_Z), LARGEST_Z)
                weight = 2 / (1 + z * z)
                across += z * weight
                up += 1 - weight
                across_up += z * weight * (1 - weight)
                across_across += z * weight * z * weight
            determinant = (n - across_across) * across_across - across_up * across_up
            a = (across_across * across + across_up * up) / determinant
            b = (across_up * across + (n - across_across) * up) / determinant
            length = math.sqrt(a * a + b * b)
            if length < TOLERANCE:
                found[0, row], found[1, row] = centre + (shift + scale * a), scale * (1 + b)
                found[2, row] = scale * math.sqrt(across_across / determinant)
                found[3, row] = scale * math.sqrt((n - across_across) / determinant)
                break
            t = length / (2 + 2 * length)  # tanh of half the distance that is moved
            a, b = a * t / length, b * t / length
            below = a * a + (1 - b) * (1 - b)
            shift, scale = shift + scale * 2 * a / below, scale * (1 - t * t) / below
    return found
