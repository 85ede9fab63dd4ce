"""These kernels fit logistic and Poisson regressions, by Newton's method or gradient ascent.

`designs` is rows × p × n and `ys` rows × n. Any other input with a first axis has either that
many rows or one for all. η is the linear predictor, offset included.
"""

import math

import numpy as np
from numpy import ndarray

from simstudy.kernels.compiler import REORDERED, kernel
from simstudy.kernels.design import gram, predict, project
from simstudy.kernels.elementary import exp, log_of_normal
from simstudy.kernels.linalg import cholesky, invert, solve
from simstudy.kernels.steps import add, copy, largest, move

UNFINISHED, CONVERGED, SEPARATED = 0, 1, 2
TOLERANCE = 1e-6  # on the change in η; it leaves about its square in η, and half of it in an se
FLAT = 1e-13  # a pivot below this is rounding, and so is the step that it would give
SAFE_STEP = 1.75  # a step that moves no η by more is sure to rise; see `newton`
DAMPING = 1e-8  # the share of its diagonal that is added to a curvature that is singular
STALLED_STEP = 1e-4  # below it, steps in η that stop shrinking are only rounding
LEAST_MARGIN = 1e-6  # in η, for an observation to count as rightly classified
LEAST_MOVE = 1e-14  # a step of gradient ascent below this share of the coefficients is rounding
LEAST_FALL = 1e-9  # the share by which a log-likelihood must fall for it to be more than rounding


@kernel(fastmath={"contract"})
def respond(eta: ndarray, y: ndarray, poisson: bool, residuals: ndarray, weights: ndarray) -> None:
    """Fill in y − E[y] and var(y). A probability near 1 is never subtracted from 1."""
    if poisson:
        for i in range(len(y)):
            weights[i] = mean = exp(eta[i])
            residuals[i] = y[i] - mean
    else:
        for i in range(len(y)):
            weights[i] = exp(-abs(eta[i]))
        for i in range(len(y)):
            large = 1 / (1 + weights[i])
            small = weights[i] * large
            weights[i] = small * large
            residuals[i] = y[i] - 1 + small if eta[i] > 0 else y[i] - small


@kernel(fastmath=REORDERED)
def log_likelihood(eta: ndarray, y: ndarray, poisson: bool) -> float:
    """Return the log-likelihood, without the terms log(y!) that no coefficient changes."""
    total = 0.0
    if poisson:
        for i in range(len(y)):
            total += y[i] * eta[i] - exp(eta[i])
    else:
        for i in range(len(y)):
            total += y[i] * eta[i] - max(eta[i], 0.0) - log_of_normal(1 + exp(-abs(eta[i])))
    return total


@kernel(fastmath=REORDERED)
def begin(
    z: ndarray, inverse: ndarray, y: ndarray, offset: ndarray, poisson: bool, work: ndarray
) -> ndarray:
    """Return starting coefficients by least squares, where `inverse` is (zz')⁻¹.

    Counts fit log(y + ½). Labels take the linear discriminant, held to twice Newton's first step
    from 0, which keeps its likelihood above that of 0.
    """
    p, n = z.shape
    if poisson:
        for i in range(n):
            work[i] = log_of_normal(y[i] + 0.5) - offset[i]
    else:
        for i in range(n):
            work[i] = 4 * y[i] - 2 - offset[i]
    sums, coefs, explained = np.empty(p), np.empty(p), 0.0
    project(z, work, sums)
    predict(inverse, sums, coefs)
    if not poisson and largest(offset) == 0:
        for j in range(p):
            explained += sums[j] * coefs[j] / (4 * n)
        add(coefs, 1 / max(1 - explained, 0.5) - 1, coefs)
    return coefs


@kernel
def _log_prior(coefs: ndarray, precision: ndarray, linear_term: ndarray) -> float:
    """Return linear_term·β − β'·precision·β / 2, the log of a normal prior up to a constant."""
    total = 0.0
    for j in range(len(coefs)):
        total += linear_term[j] * coefs[j]
        for m in range(len(coefs)):
            total -= coefs[j] * precision[j, m] * coefs[m] / 2
    return total


@kernel
def _classifies_all(eta: ndarray, offset: ndarray, y: ndarray) -> bool:
    """Return whether the predictor has the sign of every label, which proves separation."""
    right = 0
    for i in range(len(y)):
        right += (2 * y[i] - 1) * (eta[i] - offset[i]) > LEAST_MARGIN
    return right == len(y)


@kernel
def newton(
    designs: ndarray,
    inverses: ndarray,
    ys: ndarray,
    offsets: ndarray,
    poisson: bool,
    precisions: ndarray,
    linear_terms: ndarray,
    starts: ndarray,
    most_steps: int,
) -> tuple[ndarray, ndarray, ndarray]:
    """Maximise the log-likelihood + linear_term·β − β'·precision·β / 2.

    Returns the coefficients, the inverse of the curvature where they converged, and each status.
    A row of `starts` is used if it beats `begin`. A row whose inverse is NaN is left unfinished.

    For both families |∂³ℓ/∂η³| ≤ |∂²ℓ/∂η²|, so a step that moves no η by more than 1.79 is sure
    to rise, and the likelihood itself is needed only for longer ones.
    """
    (rows, n), p = ys.shape, designs.shape[1]
    found, covs = np.full((rows, p), math.nan), np.full((rows, p, p), math.nan)
    statuses = np.zeros(rows, np.int8)
    eta, change, trial, weights = np.empty(n), np.empty(n), np.empty(n), np.empty(n)
    step, proposal, curvature = np.empty(p), np.empty(p), np.empty((p, p))
    for row in range(rows):
        z, inverse, y = designs[row % len(designs)], inverses[row % len(inverses)], ys[row]
        precision = precisions[row % len(precisions)]
        linear_term = linear_terms[row % len(linear_terms)]
        offset, start = offsets[row % len(offsets)], starts[row % len(starts)]
        if math.isnan(inverse[0, 0]):
            continue
        coefs = begin(z, inverse, y, offset, poisson, trial)
        predict(z, coefs, eta)
        add(eta, 1.0, offset)
        if not math.isnan(start[0]):
            predict(z, start, trial)
            add(trial, 1.0, offset)
            objective = log_likelihood(eta, y, poisson) + _log_prior(coefs, precision, linear_term)
            prior = _log_prior(start, precision, linear_term)
            if log_likelihood(trial, y, poisson) + prior > objective:
                copy(start, coefs)
                copy(trial, eta)
        last_reach, damping = math.inf, 0.0
        for _ in range(most_steps):
            respond(eta, y, poisson, trial, weights)
            gram(z, weights, curvature)
            project(z, trial, step)
            for j in range(p):
                step[j] += linear_term[j]
                for m in range(p):
                    step[j] -= precision[j, m] * coefs[m]
                    curvature[j, m] += precision[j, m]
                curvature[j, j] += damping * (curvature[j, j] + 1 / inverse[j, j])
            if cholesky(curvature) < FLAT:
                damping = DAMPING
                continue
            solve(curvature, step)
            predict(z, step, change)
            reach, size = largest(change), 1.0  # the reach is the most that any η would move
            # Where steps this short stop shrinking, rounding allows no better.
            if not damping and (reach < TOLERANCE or last_reach / 2 < reach < STALLED_STEP):
                add(coefs, 1.0, step)
                invert(curvature, covs[row])
                statuses[row] = CONVERGED
                break
            if not reach < math.inf:
                break
            if reach > SAFE_STEP:
                if not poisson and precision[-1, -1] == 0 and _classifies_all(eta, offset, y):
                    statuses[row] = SEPARATED
                    break
                prior = _log_prior(coefs, precision, linear_term)
                objective = log_likelihood(eta, y, poisson) + prior
                while size * reach > SAFE_STEP:
                    move(eta, size, change, trial)
                    move(coefs, size, step, proposal)
                    prior = _log_prior(proposal, precision, linear_term)
                    if log_likelihood(trial, y, poisson) + prior > objective:
                        break
                    size /= 2
            add(eta, size, change)
            add(coefs, size, step)
            last_reach, damping = math.inf if damping else reach, 0.0
        copy(coefs, found[row])
    return found, covs, statuses


@kernel
def gradient_ascent(
    designs: ndarray,
    ys: ndarray,
    offsets: ndarray,
    poisson: bool,
    start: ndarray,
    steps: int,
    step_size: float,
    wanted: ndarray,
) -> tuple[ndarray, ndarray]:
    """Repeat β ← β + step_size · ∇ℓ/n in the `wanted` rows.

    Returns the coefficients, and whether each row's likelihood ended below its start.

    A `step_size` of NaN is found as it goes: halved until the step stops short of the highest point
    on its line, which makes it rise, and then lengthened by half.
    """
    (rows, n), p = ys.shape, designs.shape[1]
    found, fell = np.full((rows, p), math.nan), np.zeros(rows, np.bool_)
    eta, residuals, weights = np.empty(n), np.empty(n), np.empty(n)
    slope, next_slope, proposal = np.empty(p), np.empty(p), np.empty(p)
    adaptive = math.isnan(step_size)
    for row in range(rows):
        if not wanted[row]:
            continue
        z, y, offset = designs[row % len(designs)], ys[row], offsets[row % len(offsets)]
        coefs, size, taken, objective = found[row], 1.0 if adaptive else step_size, -1, 0.0
        copy(start, proposal)
        while taken < steps and size > 0:
            predict(z, proposal, eta)
            add(eta, 1.0, offset)
            respond(eta, y, poisson, residuals, weights)
            project(z, residuals, next_slope)
            agreement, moved = 0.0, taken < 0
            if taken < 0:
                objective = log_likelihood(eta, y, poisson)
            else:
                for j in range(p):
                    agreement += slope[j] * next_slope[j]
                    moved |= abs(proposal[j] - coefs[j]) > LEAST_MOVE * largest(coefs)
            if not moved:
                break
            if adaptive and not 0 <= agreement < math.inf:
                size /= 2
            else:
                copy(proposal, coefs)
                slope, next_slope = next_slope, slope
                taken, size = taken + 1, size * 1.5 if adaptive else size
            move(coefs, size / n, slope, proposal)
        fell[row] = not log_likelihood(eta, y, poisson) >= objective - LEAST_FALL * abs(objective)
    return found, fell
