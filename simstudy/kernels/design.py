"""These kernels take products with a design `z`, which has a row of n for each coefficient."""

import numpy as np
from numpy import ndarray

from simstudy.kernels.compiler import REORDERED, kernel

STRETCH = 1024  # observations at a time, so that a long design is read from memory only once


@kernel(fastmath=REORDERED)
def gram(z: ndarray, weights: ndarray, out: ndarray) -> None:
    """Fill `out` with z·diag(weights)·z'.

    Tiles of 3 × 3 sums stay in registers; BLAS takes 9 times as long with 6 coefficients, and 1.7
    times with 100.
    """
    p, n = z.shape
    for a in range(p):
        for b in range(p):
            out[a, b] = 0.0
    for first in range(0, n, STRETCH):
        begin, end = np.uint64(first), np.uint64(min(first + STRETCH, n))
        for a in range(0, p, 3):
            a1, a2 = min(a + 1, p - 1), min(a + 2, p - 1)
            for b in range(0, a + 1, 3):
                b1, b2 = min(b + 1, p - 1), min(b + 2, p - 1)
                s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = s8 = 0.0
                for i in range(begin, end):
                    u0, u1, u2 = z[a, i] * weights[i], z[a1, i] * weights[i], z[a2, i] * weights[i]
                    v0, v1, v2 = z[b, i], z[b1, i], z[b2, i]
                    s0, s1, s2 = s0 + u0 * v0, s1 + u0 * v1, s2 + u0 * v2
                    s3, s4, s5 = s3 + u1 * v0, s4 + u1 * v1, s5 + u1 * v2
                    s6, s7, s8 = s6 + u2 * v0, s7 + u2 * v1, s8 + u2 * v2
                sums = (s0, s1, s2, s3, s4, s5, s6, s7, s8)
                for u in range(min(3, p - a)):
                    for v in range(min(3, p - b)):
                        out[a + u, b + v] += sums[3 * u + v]
    for a in range(p):
        for b in range(a):
            out[b, a] = out[a, b]


@kernel(fastmath=REORDERED)
def project(z: ndarray, values: ndarray, out: ndarray) -> None:
    """Fill `out` with z·values."""
    p, n = z.shape
    for a in range(0, p, 3):
        a1, a2 = min(a + 1, p - 1), min(a + 2, p - 1)
        s0 = s1 = s2 = 0.0
        for i in range(n):
            s0, s1, s2 = (
                s0 + z[a, i] * values[i],
                s1 + z[a1, i] * values[i],
                s2 + z[a2, i] * values[i],
            )
        out[a2], out[a1], out[a] = s2, s1, s0


@kernel(fastmath={"contract"})
def predict(z: ndarray, coefs: ndarray, out: ndarray) -> None:
    """Fill `out` with z'·coefs."""
    p, n = z.shape
    for i in range(n):
        out[i] = 0.0
    for a in range(0, p, 3):
        a1, a2 = min(a + 1, p - 1), min(a + 2, p - 1)
        c0, c1, c2 = coefs[a], coefs[a1] * (a + 1 < p), coefs[a2] * (a + 2 < p)
        for i in range(n):
            out[i] += c0 * z[a, i] + c1 * z[a1, i] + c2 * z[a2, i]


@kernel
def predictions(designs: ndarray, coefs: ndarray, constant: float) -> ndarray:
    """Return constant + z'·coefs for each of rows × p × n designs."""
    out = np.empty((len(designs), designs.shape[2]))
    for row in range(len(designs)):
        predict(designs[row], coefs, out[row])
        for i in range(out.shape[1]):
            out[row, i] += constant
    return out


@kernel
def grams(designs: ndarray) -> ndarray:
    """Return z·z' for each of rows × p × n designs."""
    rows, p, n = designs.shape
    out, ones = np.empty((rows, p, p)), np.ones(n)
    for row in range(rows):
        gram(designs[row], ones, out[row])
    return out


@kernel(fastmath=REORDERED)
def least_squares(designs: ndarray, inverses: ndarray, residuals: ndarray) -> ndarray:
    """Return the least-squares coefficients, where `inverses` holds (zz')⁻¹.

    `residuals` comes in as the responses, and is overwritten. The residuals are fitted once more,
    which wins back the digits that the normal equations lose.
    """
    (rows, n), p = residuals.shape, designs.shape[1]
    coefs, sums, step, fitted = np.zeros((rows, p)), np.empty(p), np.empty(p), np.empty(n)
    for row in range(rows):
        z, inverse, left = designs[row % len(designs)], inverses[row % len(designs)], residuals[row]
        for _ in range(2):
            project(z, left, sums)
            predict(inverse, sums, step)
            predict(z, step, fitted)
            for i in range(n):
                left[i] -= fitted[i]
            for j in range(p):
                coefs[row, j] += step[j]
    return coefs
