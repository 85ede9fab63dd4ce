"""Firth's estimate: the maximum of the log-likelihood + ½·log det(information).

The shapes are those of `glm.py`. With weights w, their derivatives w′ and w″ in η, and leverages
h, the gradient is z·(y − E[y] + h·w′/2w).
"""

import math

import numpy as np
from numpy import ndarray

from simstudy.kernels.compiler import REORDERED, kernel
from simstudy.kernels.design import gram, predict, project
from simstudy.kernels.glm import FLAT, begin, log_likelihood, respond
from simstudy.kernels.linalg import cholesky, invert, invert_factor, solve
from simstudy.kernels.steps import add, copy, largest, move

TOLERANCE, MOST_STEPS, LONGEST_STEP = 1e-9, 500, 5.0
ROUNDING = 1e-5  # a change in η that rounding can hide or cause, where weights differ vastly


@kernel
def _penalised_log_likelihood(
    z: ndarray,
    eta: ndarray,
    y: ndarray,
    poisson: bool,
    residuals: ndarray,
    weights: ndarray,
    factor: ndarray,
) -> float:
    """Return the penalised log-likelihood.

    It also fills in the residuals, the weights and the information's Cholesky factor.
    """
    respond(eta, y, poisson, residuals, weights)
    gram(z, weights, factor)
    if cholesky(factor) < FLAT:
        return -math.inf
    total = log_likelihood(eta, y, poisson)
    for j in range(len(factor)):
        total += math.log(factor[j, j])
    return total


@kernel(fastmath=REORDERED)
def _add_coupling(z: ndarray, whitened: ndarray, slopes: ndarray, curvature: ndarray) -> None:
    """Add ½·Σᵢₘ w′ᵢ w′ₘ (uᵢ·uₘ)² zᵢ zₘ', for whitened observations u, in n·p³ operations."""
    p, n = z.shape
    changes, weights = np.empty((p, p, p)), np.empty(n)
    for j in range(p):
        for i in range(n):
            weights[i] = slopes[i] * z[j, i]
        gram(whitened, weights, changes[j])
        for m in range(j + 1):
            total = 0.0
            for a in range(p):
                for b in range(p):
                    total += changes[j, a, b] * changes[m, a, b]
            curvature[j, m] += total / 2


@kernel
def fit(
    designs: ndarray, inverses: ndarray, ys: ndarray, offsets: ndarray, poisson: bool
) -> tuple[ndarray, ndarray]:
    """Return the coefficients and the inverse information there, or NaN without convergence.

    The first steps use the weights w·(1 + h), which bound the curvature and converge at a rate of
    about p/n. Where that is slow, as it is under separation, the exact curvature takes over.
    """
    (rows, n), p = ys.shape, designs.shape[1]
    found, covs = np.full((rows, p), math.nan), np.full((rows, p, p), math.nan)
    eta, change, trial = np.empty(n), np.empty(n), np.empty(n)
    residuals, weights, slopes, spreads = np.empty(n), np.empty(n), np.empty(n), np.empty(n)
    whitened, factor, curvature = np.empty((p, n)), np.empty((p, p)), np.empty((p, p))
    step = np.empty(p)
    for row in range(rows):
        z, inverse, y = designs[row % len(designs)], inverses[row % len(inverses)], ys[row]
        offset = offsets[row % len(offsets)]
        if math.isnan(inverse[0, 0]):
            continue
        coefs = begin(z, inverse, y, offset, poisson, trial)
        predict(z, coefs, eta)
        add(eta, 1.0, offset)
        objective, before = (
            _penalised_log_likelihood(z, eta, y, poisson, residuals, weights, factor),
            math.inf,
        )
        for count in range(MOST_STEPS if objective > -math.inf else 0):
            invert_factor(factor)
            spreads.fill(0.0)  # h / w
            for j in range(p):
                predict(z[: j + 1], factor[j], whitened[j])
                for i in range(n):
                    spreads[i] += whitened[j, i] * whitened[j, i]
            for i in range(n):
                slopes[i] = weights[i] * (1.0 if poisson else 1 - 2 * (y[i] - residuals[i]))
                residuals[i] += spreads[i] * slopes[i] / 2
            project(z, residuals, step)
            exact = count > p and before > 100 * TOLERANCE
            if exact:
                for i in range(n):
                    second_derivative = 1.0 if poisson else 1 - 6 * weights[i]
                    trial[i] = weights[i] * (1 - spreads[i] * second_derivative / 2)
                gram(z, trial, curvature)
                _add_coupling(z, whitened, slopes, curvature)
            if not exact or cholesky(curvature) < FLAT:
                for i in range(n):
                    trial[i] = weights[i] * (1.0 if poisson else 1 + spreads[i] * weights[i])
                gram(z, trial, curvature)
                if cholesky(curvature) == 0:
                    break
            solve(curvature, step)
            predict(z, step, change)
            before = reach = largest(change)
            size, floor = min(1.0, LONGEST_STEP / reach), objective - 1e-13 * abs(objective)
            while True:
                move(eta, size, change, trial)
                objective = _penalised_log_likelihood(
                    z, trial, y, poisson, residuals, weights, factor
                )
                if objective >= floor or not size * reach > ROUNDING:
                    break
                size /= 2
            if not objective > -math.inf:
                break
            add(eta, size, change)
            add(coefs, size, step)
            if reach < (TOLERANCE if count < MOST_STEPS / 2 else ROUNDING):
                copy(coefs, found[row])
                invert(factor, covs[row])
                break
    return found, covs
