"""These kernels evaluate and maximise Firth's objective, ℓ + ½·log det(information).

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

TOLERANCE = 1e-9  # a fit has converged once a step changes no η by more
MOST_STEPS = 500  # after half of them, a step as small as `ROUNDING` counts as convergence
LONGEST_STEP = 5.0  # in η, beyond which the weights say little about the objective
VALUE_ROUNDING = 1e-13  # a relative fall in the objective that is only rounding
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
def _gradient(
    z: ndarray,
    y: ndarray,
    poisson: bool,
    residuals: ndarray,
    weights: ndarray,
    factor: ndarray,
    whitened: ndarray,
    variances: ndarray,
    slopes: ndarray,
    gradient: ndarray,
) -> None:
    """Fill in the gradient, from what `_penalised_log_likelihood` left, which this overwrites.

    It also fills in the whitened observations, the variance h / w of each η, and the slopes w′.
    """
    p, n = z.shape
    invert_factor(factor)
    variances.fill(0.0)
    for j in range(p):
        predict(z[: j + 1], factor[j], whitened[j])
        for i in range(n):
            variances[i] += whitened[j, i] * whitened[j, i]
    for i in range(n):
        slopes[i] = weights[i] * (1.0 if poisson else 1 - 2 * (y[i] - residuals[i]))
        residuals[i] += variances[i] * slopes[i] / 2
    project(z, residuals, gradient)


@kernel
def _curvature(
    z: ndarray,
    poisson: bool,
    weights: ndarray,
    whitened: ndarray,
    variances: ndarray,
    slopes: ndarray,
    work: ndarray,
    curvature: ndarray,
) -> None:
    """Fill in minus the Hessian, on and below the diagonal, from what `_gradient` left."""
    for i in range(len(weights)):
        second_derivative = 1.0 if poisson else 1 - 6 * weights[i]
        work[i] = weights[i] * (1 - variances[i] * second_derivative / 2)
    gram(z, work, curvature)
    _add_coupling(z, whitened, slopes, curvature)


@kernel
def evaluate(
    designs: ndarray, ys: ndarray, offsets: ndarray, poisson: bool, rows: ndarray, points: ndarray
) -> ndarray:
    """Return the objective at each point, on the data set that `rows` gives it.

    Each row of the result has the value, the size of the terms that were added to make it, the
    gradient and the Hessian. It is NaN where the information is singular. With A = I⁻¹, the
    penalty's Hessian is ½·Σ w″·zᵀAz·zzᵀ − ½·tr(A·∂ⱼI·A·∂ₘI).
    """
    p, n = designs.shape[1:]
    found = np.full((len(rows), 2 + p + p * p), math.nan)
    eta, work = np.empty(n), np.empty(n)
    residuals, weights, slopes, variances = np.empty(n), np.empty(n), np.empty(n), np.empty(n)
    whitened, factor, curvature = np.empty((p, n)), np.empty((p, p)), np.empty((p, p))
    gradient = np.empty(p)
    for at, row in enumerate(rows):
        z, y = designs[row % len(designs)], ys[row]
        predict(z, points[at], eta)
        add(eta, 1.0, offsets[row % len(offsets)])
        value = _penalised_log_likelihood(z, eta, y, poisson, residuals, weights, factor)
        if not value > -math.inf:
            continue
        size = 0.0
        for i in range(n):
            size += abs(y[i] * eta[i]) + (weights[i] if poisson else max(eta[i], 1.0))
        found[at, 0], found[at, 1] = value, size
        _gradient(z, y, poisson, residuals, weights, factor, whitened, variances, slopes, gradient)
        _curvature(z, poisson, weights, whitened, variances, slopes, work, curvature)
        for j in range(p):
            found[at, 2 + j] = gradient[j]
            for m in range(p):
                found[at, 2 + p + j * p + m] = -curvature[max(j, m), min(j, m)]
    return found


@kernel
def fit(
    designs: ndarray,
    inverses: ndarray,
    ys: ndarray,
    offsets: ndarray,
    poisson: bool,
    rows: ndarray,
    starts: ndarray,
) -> tuple[ndarray, ndarray, ndarray, ndarray]:
    """Find the local maximum that is uphill of each start, on the data set that `rows` gives it.

    With no `starts`, each fit starts from least squares. The results are the coefficients, the
    inverse information there, the objective, and the largest product of an observation's leverage
    and the variance of its η. They are NaN without convergence.

    The first steps use the weights w·(1 + h), which bound the curvature and converge at a rate of
    about p/n. Where that is slow, as it is under separation, the exact curvature takes over.
    """
    p, n = designs.shape[1:]
    found, covs = np.full((len(rows), p), math.nan), np.full((len(rows), p, p), math.nan)
    values, penalties = np.full(len(rows), math.nan), np.full(len(rows), math.nan)
    eta, change, trial = np.empty(n), np.empty(n), np.empty(n)
    residuals, weights, slopes, variances = np.empty(n), np.empty(n), np.empty(n), np.empty(n)
    whitened, factor, curvature = np.empty((p, n)), np.empty((p, p)), np.empty((p, p))
    step = np.empty(p)
    for at, row in enumerate(rows):
        z, inverse, y = designs[row % len(designs)], inverses[row % len(inverses)], ys[row]
        offset = offsets[row % len(offsets)]
        if math.isnan(inverse[0, 0]):
            continue
        coefs = starts[at].copy() if len(starts) else begin(z, inverse, y, offset, poisson, trial)
        predict(z, coefs, eta)
        add(eta, 1.0, offset)
        objective = _penalised_log_likelihood(z, eta, y, poisson, residuals, weights, factor)
        reach = math.inf  # the largest change in an η that the last full step would make
        for count in range(MOST_STEPS if objective > -math.inf else 0):
            _gradient(z, y, poisson, residuals, weights, factor, whitened, variances, slopes, step)
            exact = count > p and reach > 100 * TOLERANCE
            if exact:
                _curvature(z, poisson, weights, whitened, variances, slopes, trial, curvature)
            if not exact or cholesky(curvature) < FLAT:
                for i in range(n):
                    trial[i] = weights[i] * (1.0 if poisson else 1 + variances[i] * weights[i])
                gram(z, trial, curvature)
                if cholesky(curvature) == 0:
                    break
            solve(curvature, step)
            predict(z, step, change)
            reach = largest(change)
            size, floor = (
                min(1.0, LONGEST_STEP / reach),
                objective - VALUE_ROUNDING * abs(objective),
            )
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
                copy(coefs, found[at])
                invert(factor, covs[at])
                for i in range(n):
                    trial[i] = weights[i] * variances[i] * variances[i]
                values[at], penalties[at] = objective, largest(trial)
                break
    return found, covs, values, penalties
