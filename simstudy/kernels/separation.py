"""These kernels decide whether a logistic or Poisson likelihood rises for ever in some direction.

Let aᵢ be an observation's covariates, negated if y = 0. A positive count enters with both signs.
The data are separated if some d has aᵢ·d ≥ 0 for every i and > 0 for one. By Stiemke's lemma, they
are not exactly when Σ λᵢ aᵢ = 0 for some λ > 0, which is a linear program.
"""

import math

import numpy as np
from numpy import ndarray

from simstudy.kernels.compiler import REORDERED, kernel

GOLDEN = (math.sqrt(5) - 1) / 2
FEASIBLE = 1e-7  # the sum of the artificial variables below which they count as 0
LEAST_PIVOTS, PIVOTS_PER_COEFFICIENT = 1000, 100  # a limit far beyond what any problem needs


@kernel(fastmath=REORDERED)
def _tableau(z: ndarray, y: ndarray, poisson: bool) -> ndarray:
    """Return the simplex tableau of Σ μᵢ aᵢ = −Σ cᵢ aᵢ, where λ = c + μ.

    It is free of units, and its last column is the right side, which is made non-negative.

    The floors c are irrational, so that tied data do not make the simplex method cycle.
    """
    p, n = z.shape
    last = 2 * n if poisson else n
    table = np.zeros((p, last + 1))
    for j in range(p):
        size, total = 0.0, 0.0
        for i in range(n):
            size = max(size, abs(z[j, i]))
        for i in range(n):
            table[j, i] = (z[j, i] if y[i] > 0 else -z[j, i]) / size
            if poisson:
                table[j, n + i] = -z[j, i] / size
        for i in range(last):
            total += table[j, i] * (1 + (i * i * GOLDEN) % 1)
        table[j, last] = abs(total)
        for i in range(last if total > 0 else 0):
            table[j, i] = -table[j, i]
    return table


@kernel(fastmath=REORDERED)
def _infeasible(table: ndarray, tie: float) -> bool:
    """Return whether the tableau has no solution, by the first phase of the simplex method.

    That phase pivots until no artificial variable is left.
    """
    p, last = table.shape[0], table.shape[1] - 1
    artificial, gains = np.ones(p, np.bool_), np.empty(last + 1)
    for _ in range(LEAST_PIVOTS + PIVOTS_PER_COEFFICIENT * p):
        gains.fill(0.0)
        for j in range(p):
            for i in range(last + 1 if artificial[j] else 0):
                gains[i] += table[j, i]
        entering, leaving, least = 0, -1, math.inf
        for i in range(last):
            entering = i if gains[i] > gains[entering] else entering
        if gains[last] < FEASIBLE or gains[entering] < tie:
            break
        for j in range(p):
            if table[j, entering] > tie / p and table[j, last] < least * table[j, entering]:
                leaving, least = j, table[j, last] / table[j, entering]
        artificial[leaving], pivot = False, table[leaving, entering]
        for i in range(last + 1):
            gains[i] = table[leaving, i] / pivot
        for j in range(p):
            weight = table[j, entering]
            for i in range(last + 1):
                table[j, i] -= weight * gains[i]
        for i in range(last + 1):
            table[leaving, i] = gains[i]
    return gains[last] >= FEASIBLE


@kernel
def separated(designs: ndarray, ys: ndarray, poisson: bool, ties: ndarray) -> ndarray:
    """Return whether each data set is separated.

    `designs` is rows × p × n and of full rank, or has one design for all rows. `ys` is rows × n.

    Classes that overlap by less than a design's `tie`, as a share of its size, only touch.
    """
    verdicts = np.empty(len(ys), np.bool_)
    for row in range(len(ys)):
        at = row % len(designs)
        verdicts[row] = _infeasible(_tableau(designs[at], ys[row], poisson), ties[at])
    return verdicts
