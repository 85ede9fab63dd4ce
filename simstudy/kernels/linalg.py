"""Dense linear algebra on small positive definite matrices, where LAPACK's overhead would dominate.

A factor is the lower triangle of its array; the entries above the diagonal are never read.
"""

import math

import numpy as np
from numpy import ndarray

from simstudy.kernels.compiler import REORDERED, kernel


@kernel(fastmath=REORDERED)
def cholesky(a: ndarray) -> float:
    """Overwrite the lower triangle of `a` with L, where a = LL'.

    Returns the least L[j, j]² / a[j, j], which does not depend on units: 1 for a diagonal matrix,
    near 0 for one that is nearly singular, and 0, with L unfinished, if it is not positive
    definite.
    """
    least = 1.0
    for j in range(len(a)):
        pivot = a[j, j]
        for m in range(j):
            pivot -= a[j, m] * a[j, m]
        if not 0 < pivot < math.inf:
            return 0.0
        least = min(least, pivot / a[j, j])
        a[j, j] = math.sqrt(pivot)
        scale = 1 / a[j, j]
        for i in range(j + 1, len(a)):
            total = a[np.uint64(i), j]
            for m in range(j):
                total -= a[np.uint64(i), m] * a[j, m]
            a[np.uint64(i), j] = total * scale
    return least


@kernel(fastmath=REORDERED)
def forward(factor: ndarray, b: ndarray) -> None:
    """Overwrite the vector `b` with L⁻¹b."""
    for i in range(len(b)):
        total = b[i]
        for m in range(i):
            total -= factor[i, m] * b[m]
        b[i] = total / factor[i, i]


@kernel(fastmath=REORDERED)
def solve(factor: ndarray, b: ndarray) -> None:
    """Overwrite the vector `b` with (LL')⁻¹b."""
    forward(factor, b)
    for i in range(len(b) - 1, -1, -1):
        b[i] = value = b[i] / factor[i, i]
        for m in range(i):
            b[m] -= factor[i, m] * value


@kernel(fastmath=REORDERED)
def invert_factor(factor: ndarray) -> None:
    """Overwrite L with L⁻¹, with zeros above the diagonal."""
    for i in range(len(factor)):
        scale = 1 / factor[i, i]
        for m in range(i):
            weight, factor[i, m] = factor[i, m] * scale, 0.0
            for j in range(m + 1):
                factor[i, j] -= weight * factor[m, j]
        factor[i, i] = scale
        for m in range(i):
            factor[m, i] = 0.0


@kernel(fastmath=REORDERED)
def invert(factor: ndarray, out: ndarray) -> None:
    """Fill `out` with (LL')⁻¹. This leaves L⁻¹ in `factor`."""
    invert_factor(factor)
    for i in range(len(factor)):
        for j in range(i + 1):
            out[i, j] = 0.0
        for m in range(i, len(factor)):
            weight = factor[m, i]
            for j in range(i + 1):
                out[i, j] += weight * factor[m, j]
        for j in range(i):
            out[j, i] = out[i, j]


@kernel
def inverses(matrices: ndarray) -> ndarray:
    """Invert each of rows × p × p matrices. One that is not positive definite gives NaN."""
    factors, out = matrices.copy(), np.empty(matrices.shape)
    for row in range(len(factors)):
        if cholesky(factors[row]) > 0:
            invert(factors[row], out[row])
        else:
            out[row].fill(math.nan)
    return out
