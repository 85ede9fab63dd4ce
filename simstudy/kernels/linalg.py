"""These kernels factor and invert small positive definite matrices, where LAPACK is slow.

A factor is the lower triangle of its array; the entries above the diagonal are never read.
"""

import math

import numpy as np
from numpy import ndarray

from simstudy.kernels.compiler import REORDERED, kernel

TILE = 32  # matrices that are inverted side by side
LARGEST_IN_LANES = 12  # rows of a matrix, beyond which a tile outgrows the fastest cache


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


@kernel(fastmath={"contract"})
def _sweep(tile: ndarray, column: ndarray, reciprocals: ndarray) -> None:
    """Overwrite p × p × `TILE` matrices with minus their inverses, by the sweep operator.

    A matrix whose pivot is not positive becomes all NaN. The other two arrays are for scratch.
    """
    p = len(tile)
    for m in range(p):
        for lane in range(tile.shape[-1]):
            pivot = tile[m, m, lane]
            reciprocals[lane] = 1 / pivot if (pivot > 0) & (pivot < math.inf) else math.nan
        for i in range(p):
            source = tile[max(i, m), min(i, m)]
            for lane in range(tile.shape[-1]):
                column[i, lane] = source[lane]
        for i in range(p):
            for j in range(i + 1):
                entry = tile[i, j]
                if i == m and j == m:
                    for lane in range(tile.shape[-1]):
                        entry[lane] = -reciprocals[lane]
                elif m in (i, j):
                    for lane in range(tile.shape[-1]):
                        entry[lane] *= reciprocals[lane]
                else:
                    for lane in range(tile.shape[-1]):
                        entry[lane] -= column[i, lane] * reciprocals[lane] * column[j, lane]


@kernel(fastmath=False)
def _small_inverses(matrices: ndarray) -> ndarray:
    """Return the `inverses` of small matrices, which are worked on side by side in vector lanes."""
    rows, p, _ = matrices.shape
    out, tile = np.empty(matrices.shape), np.ones((p, p, TILE))
    column, reciprocals = np.empty((p, TILE)), np.empty(TILE)
    for first in range(0, rows, TILE):
        given, found = matrices[first : first + TILE], out[first : first + TILE]
        for i in range(p):
            for j in range(i + 1):
                for lane in range(len(given)):
                    tile[i, j, lane] = given[lane, i, j]
        _sweep(tile, column, reciprocals)
        for i in range(p):
            for j in range(i + 1):
                for lane in range(len(given)):
                    found[lane, i, j] = found[lane, j, i] = -tile[i, j, lane]
    return out


@kernel
def inverses(matrices: ndarray) -> ndarray:
    """Invert each of rows × p × p matrices. One that is not positive definite gives NaN."""
    if matrices.shape[1] <= LARGEST_IN_LANES:
        return _small_inverses(matrices)
    factors, out = matrices.copy(), np.empty(matrices.shape)
    for row in range(len(factors)):
        if cholesky(factors[row]) > 0:
            invert(factors[row], out[row])
        else:
            out[row].fill(math.nan)
    return out
