"""These kernels invert and project the small symmetric matrices of Newton's method, in place."""

import math

import numpy as np
from numpy import ndarray

from simstudy.kernels.compiler import kernel

LEAST_EIGENVALUE = 1e-14  # of a matrix with a unit diagonal; anything smaller is rounding
MOST_SWEEPS = 30
REPEATED = 1e-20  # a normal with less than this share of its squared length left adds nothing
DIAGONAL = 1e-17  # an entry below this share of its diagonal entries is already 0


@kernel(_nrt=False)
def project_both_sides(projection: ndarray, matrix: ndarray, spare: ndarray) -> None:
    """Overwrite `matrix` with projection·matrix·projection."""
    k = len(matrix)
    for turn in range(2):
        source, out = (spare, matrix) if turn else (matrix, spare)
        for i in range(k):
            for j in range(k):
                total = 0.0
                for m in range(k):
                    total += projection[i, m] * source[m, j]
                out[j, i] = total


@kernel(_nrt=False)
def tangent_projection(normals: ndarray, units: ndarray, out: ndarray, spare: ndarray) -> None:
    """Fill `out` with the projection orthogonal to every normal times `units`."""
    k = len(out)
    for i in range(k):
        for j in range(k):
            out[i, j] = i == j
    for c in range(len(normals)):
        whole = remaining = 0.0
        for i in range(k):
            total = 0.0
            for j in range(k):
                total += out[i, j] * normals[c, j] * units[j]
            spare[0, i], remaining = total, remaining + total * total
            whole += (normals[c, i] * units[i]) ** 2
        if remaining > REPEATED * whole:  # else it repeats the earlier normals
            for i in range(k):
                for j in range(k):
                    out[i, j] -= spare[0, i] * spare[0, j] / remaining


@kernel(_nrt=False, forceinline=True)
def invert_definite(matrix: ndarray, inverse: ndarray, spare: ndarray) -> float:
    """Fill in the `inverse` by the sweep operator, and return the least pivot.

    The inverse is valid only if that pivot is positive.
    """
    k, least = len(matrix), np.inf
    if k == 2:  # the usual case, in a third of the time
        determinant = matrix[0, 0] * matrix[1, 1] - matrix[0, 1] * matrix[0, 1]
        inverse[0, 0], inverse[1, 1] = matrix[1, 1] / determinant, matrix[0, 0] / determinant
        inverse[0, 1] = inverse[1, 0] = -matrix[0, 1] / determinant
        return min(matrix[0, 0], determinant / matrix[0, 0]) if matrix[0, 0] > 0 else -np.inf
    for i in range(k):
        for j in range(k):
            inverse[i, j] = -matrix[i, j]
    for m in range(k):
        pivot = -inverse[m, m]
        least = min(least, pivot) if pivot == pivot else -np.inf
        reciprocal = 1 / pivot
        for i in range(k):
            spare[0, i] = inverse[i, m]
        for i in range(k):
            for j in range(k):
                inverse[i, j] += spare[0, i] * reciprocal * spare[0, j]
        for i in range(k):
            inverse[i, m] = inverse[m, i] = spare[0, i] * reciprocal
        inverse[m, m] = reciprocal
    return least


@kernel(_nrt=False)
def invert_with_positive_eigenvalues(a: ndarray, inverse: ndarray, axes: ndarray) -> int:
    """Invert `a` with its negative eigenvalues made positive, by Jacobi's rotations.

    They leave the eigenvalues on the diagonal of `a`, and the eigenvectors in the columns of
    `axes`. Returns the position of the least.
    """
    k, least = len(a), 0
    for i in range(k):
        for j in range(k):
            a[i, j], axes[i, j] = a[i, j] if math.isfinite(a[i, j]) else 0.0, i == j
    for _ in range(MOST_SWEEPS):
        rotated = False
        for p in range(k):
            for q in range(p):
                if not abs(a[p, q]) > DIAGONAL * (abs(a[p, p]) + abs(a[q, q])):
                    continue
                rotated, ratio = True, (a[q, q] - a[p, p]) / (2 * a[p, q])
                t = math.copysign(1, ratio) / (abs(ratio) + math.sqrt(1 + ratio * ratio))
                c = 1 / math.sqrt(1 + t * t)
                for i in range(k):
                    a[i, p], a[i, q] = c * (a[i, p] - t * a[i, q]), c * (a[i, q] + t * a[i, p])
                    u, v = axes[i, p], axes[i, q]
                    axes[i, p], axes[i, q] = c * (u - t * v), c * (v + t * u)
                for i in range(k):
                    a[p, i], a[q, i] = c * (a[p, i] - t * a[q, i]), c * (a[q, i] + t * a[p, i])
                a[p, q] = a[q, p] = 0.0
        if not rotated:
            break
    for i in range(k):
        least = i if a[i, i] < a[least, least] else least
        for j in range(k):
            total = 0.0
            for m in range(k):
                total += axes[i, m] * axes[j, m] / max(abs(a[m, m]), LEAST_EIGENVALUE)
            inverse[i, j] = total
    return least
