"""This kernel steps towards a limit of a profile interval (Venzon and Moolgavkar, 1988).

At the limit the log-likelihood is at the cut-off, and its gradient is a multiple of the target's.
The step solves both equations for a quadratic model on the params' working scales.
"""

import math

import numpy as np
from numpy import ndarray

from simstudy.kernels.compiler import kernel
from simstudy.kernels.elementary import exp

GOING, ARRIVED, FAILED = 0, 1, 2
ARRIVED_STEP = 1e-8  # the square of a step in standard errors; the error after it is about this
ARRIVED_LENGTH = 1e-2  # on the log or logit scale; a longer step is not the last, however flat
VECTORS, MATRICES = 5, 2  # how many of each the workspace holds
LONGEST_STEP = 2.0  # on the log or logit scale
STIFFNESS = 1e3  # curvature added along the target, so that only that across it must be positive

without_allocation = kernel(_nrt=False, forceinline=True)


@without_allocation
def _factorise(a: ndarray) -> bool:
    """Overwrite `a` with L and 1 / D, where a = L·D·Lᵀ. Return whether it succeeded."""
    for j in range(len(a)):
        for i in range(j, len(a)):
            for m in range(j):
                a[i, j] -= a[i, m] * a[m, j]
        if not 0 < a[j, j] < math.inf:
            return False
        a[j, j] = 1 / a[j, j]
        for i in range(j + 1, len(a)):
            a[j, i], a[i, j] = a[i, j], a[i, j] * a[j, j]
    return True


@without_allocation
def _solve(factor: ndarray, right: ndarray, out: ndarray) -> None:
    """Fill `out` with a⁻¹·right, where `factor` is what `_factorise` made of a."""
    for i in range(len(out)):
        out[i] = right[i]
        for m in range(i):
            out[i] -= factor[i, m] * out[m]
    for i in range(len(out) - 1, -1, -1):
        out[i] *= factor[i, i]
        for m in range(i + 1, len(out)):
            out[i] -= factor[m, i] * out[m]


@without_allocation
def _dot(a: ndarray, b: ndarray) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@without_allocation
def _quadratic(a: ndarray, matrix: ndarray, b: ndarray) -> float:
    total = 0.0
    for i in range(len(a)):
        for j in range(len(a)):
            total += a[i] * matrix[i, j] * b[j]
    return total


@kernel(_nrt=False)
def step(
    theta: ndarray,
    rows: ndarray,
    lower: ndarray,
    upper: ndarray,
    evaluations: ndarray,
    gradients: ndarray,
    hessians: ndarray,
    cut_offs: ndarray,
    side: float,
    multipliers: ndarray,
    states: ndarray,
    vectors: ndarray,
    matrices: ndarray,
) -> None:
    """Move each point of `theta`, and update its Lagrange multiplier and its state.

    `lower`, `upper` and `cut_offs` have a row for each data set, which `rows` gives. `evaluations`
    are the log-likelihood's. `gradients` and `hessians` are the target's, with one row if they are
    the same at all points. `side` is −1 for lower limits and 1 for upper ones. `vectors` and
    `matrices` are workspace, with `VECTORS` and `MATRICES` rows.
    """
    k = theta.shape[1]
    slopes = vectors[0]  # of each param by its working scale
    score, normal = vectors[1], vectors[2]  # the gradients of the log-likelihood and the target
    across, along = vectors[3], vectors[4]
    hessian, curvature = matrices[0], matrices[1]
    for at in range(len(theta)):
        row, own, states[at] = rows[at], at if len(gradients) > 1 else 0, FAILED
        multiplier, spread = multipliers[at], 0.0
        for i in range(k):
            below, above = 1 / (theta[at, i] - lower[row, i]), 1 / (upper[row, i] - theta[at, i])
            slopes[i] = 1 / (below + above) if below + above > 0 else 1.0
            score[i], normal[i] = evaluations[at, 2 + i] * slopes[i], gradients[own, i] * slopes[i]
            for j in range(i + 1):
                units = slopes[i] * slopes[j]
                hessian[i, j] = hessian[j, i] = evaluations[at, 2 + k + i * k + j] * units
                curvature[i, j] = multiplier * hessians[own, i, j] * units - hessian[i, j]
            second_over_first = (below - above) * slopes[i]
            hessian[i, i] += score[i] * second_over_first
            curvature[i, i] += (multiplier * normal[i] - score[i]) * second_over_first
            spread += normal[i] * normal[i] / abs(curvature[i, i])
        for i in range(k):
            for j in range(i + 1):
                curvature[i, j] += STIFFNESS / spread * normal[i] * normal[j]
        if not _factorise(curvature):
            continue
        # `across` maximises with the target held, and `along` raises the target by 1.
        _solve(curvature, score, across)
        _solve(curvature, normal, along)
        size, drift = 1 / _dot(normal, along), _dot(normal, across)
        for i in range(k):
            along[i] *= size
            across[i] -= drift * along[i]
        decrement = _dot(score, across)
        # The model is a quadratic in the target's step, which is solved for the cut-off.
        excess = (
            evaluations[at, 0] - cut_offs[row] + decrement + _quadratic(across, hessian, across) / 2
        )
        slope = _dot(score, along) + _quadratic(across, hessian, along)
        square = slope * slope - 2 * excess * _quadratic(along, hessian, along)
        final_slope = -side * math.sqrt(square) if square > 0 else slope
        length, longest = -2 * excess / (final_slope + slope), 0.0
        if not (side * final_slope < 0 and math.isfinite(length)):
            continue
        for i in range(k):
            across[i] += length * along[i]
            if lower[row, i] > -np.inf or upper[row, i] < np.inf:
                longest = max(longest, abs(across[i]))
        share = LONGEST_STEP / max(longest, LONGEST_STEP)
        for i in range(k):
            below, above = 1 / (theta[at, i] - lower[row, i]), 1 / (upper[row, i] - theta[at, i])
            change = share * across[i]
            if below + above > 0:
                growth = exp(change) - 1
                change = growth / (below + (1 + growth) * above)
            theta[at, i] += change
        multipliers[at] = final_slope
        is_short = (
            abs(decrement) + (length * final_slope) ** 2 < ARRIVED_STEP and longest < ARRIVED_LENGTH
        )
        states[at] = ARRIVED if is_short else GOING
