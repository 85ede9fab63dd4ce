"""These kernels evaluate and maximise Cox's partial likelihood, over the sets of `risk_sets.py`.

`xs` has the covariates, as data sets × p × n, and `rows` are the data sets to fit.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from simstudy.kernels.compiler import REORDERED, kernel
from simstudy.kernels.design import gram, predict
from simstudy.kernels.elementary import exp, log
from simstudy.kernels.linalg import cholesky, solve
from simstudy.kernels.risk_sets import (
    RiskSets,
    comparisons,
    sum_at_risk,
    sum_over_events,
    table_for,
)
from simstudy.kernels.steps import add, copy, largest, move

CONVERGED, UNFINISHED, SINGULAR, NO_EVENTS = range(4)
TOLERANCE = 1e-7  # the change in the linear predictor that a last step may make
FLAT = 1e-11  # the share of a covariate's spread within the risk sets that is only rounding
MOST_HALVINGS = 60
# Beyond any of these, two groups are left to the general method, which cuts its steps back.
PLAIN_STEPS, LONGEST_PLAIN_STEP, LEAST_INFORMATION = 10, 3.0, 0.1
LARGEST_EXPONENT = 300.0  # linear predictors are shifted down to this, so that their exp is finite
ROUNDING = 1e-12  # the share by which an accepted step may lower the log-likelihood


class PartialFit(NamedTuple):
    """This holds where Newton's method ended in each data set."""

    coefs: ndarray
    log_likelihood: ndarray
    score: ndarray
    information: ndarray
    information_at_start: ndarray
    """Only its diagonal is kept."""
    status: ndarray


class CoxWorkspace(NamedTuple):
    """These arrays are used afresh for each data set."""

    z: ndarray
    """These are the covariates less their means, in the order of the risk sets."""
    weights: ndarray
    """This is each observation's hazard ratio, exp(z·β)."""
    products: ndarray
    hazards: ndarray
    """This is the baseline hazard at each event: 1 over the total weight at risk."""
    means: ndarray
    """This is each covariate's weighted mean over each risk set."""
    squares: ndarray
    """This is the diagonal of the information before the risk sets' means are taken off."""
    table: ndarray
    """This is the scratch space of the sums over risk sets."""


@kernel(fastmath=REORDERED, _nrt=False)
def _centre(x: ndarray, order: ndarray, out: ndarray) -> None:
    """Fill `out` with each covariate less its mean, in this `order`."""
    for j in range(len(x)):
        mean = 0.0
        for i in range(len(order)):
            mean += x[j, i]
        mean /= len(order)
        for k in range(len(order)):
            out[j, k] = x[j, order[k]] - mean


@kernel(fastmath=REORDERED, _nrt=False)
def _evaluate(
    sets: RiskSets,
    row: int,
    coefs: ndarray,
    work: CoxWorkspace,
    score: ndarray,
    information: ndarray,
) -> float:
    """Return the log partial likelihood, and fill in the score and the information."""
    z, weights, products, hazards, means, squares, table = work
    (p, n), events = z.shape, sets.events[row, : sets.counts[row]]
    predict(z, coefs, weights)
    shift = max(largest(weights) - LARGEST_EXPONENT, 0.0)
    for k in range(n):
        weights[k] = exp(weights[k] - shift)
    sum_at_risk(sets, row, weights, hazards, table)
    log_likelihood = -len(events) * shift
    for e in range(len(events)):
        log_likelihood -= log(hazards[e])
        hazards[e] = 1 / hazards[e]
    for j in range(p):
        x, mean = z[j], means[j]
        for k in range(n):
            products[k] = weights[k] * x[k]
        sum_at_risk(sets, row, products, mean, table)
        observed = expected = 0.0
        for e in range(len(events)):
            mean[e] *= hazards[e]
            expected += mean[e]
        for e in range(len(events)):
            observed += x[events[e]]
        score[j] = observed - expected
        log_likelihood += coefs[j] * observed
    sum_over_events(sets, row, hazards, products, table)
    for k in range(n):
        products[k] *= weights[k]
    gram(z, products, information)
    for j in range(p):
        squares[j] = information[j, j]
        for m in range(j + 1):
            of_means = 0.0
            for e in range(len(events)):
                of_means += means[j, e] * means[m, e]
            information[j, m] = information[m, j] = information[j, m] - of_means
    return log_likelihood


@kernel(_nrt=False)
def _newton_step(
    score: ndarray, information: ndarray, squares: ndarray, factor: ndarray, step: ndarray
) -> bool:
    """Fill in Newton's `step`, or return False if the information is singular."""
    for j in range(len(score)):
        copy(information[j], factor[j])
    if cholesky(factor) == 0:
        return False
    for j in range(len(score)):
        if not factor[j, j] * factor[j, j] > FLAT * squares[j]:
            return False
    copy(score, step)
    solve(factor, step)
    return True


@kernel
def maximise(
    xs: ndarray, sets: RiskSets, rows: ndarray, starts: ndarray, most_steps: int
) -> PartialFit:
    """Run Newton's method from the `starts`. With no steps, this only evaluates them."""
    count, (_, p, n) = len(rows), xs.shape
    fit = PartialFit(
        coefs=starts.copy(),
        log_likelihood=np.zeros(count),
        score=np.zeros((count, p)),
        information=np.zeros((count, p, p)),
        information_at_start=np.zeros((count, p)),
        status=np.full(count, UNFINISHED),
    )
    work = CoxWorkspace(
        z=np.empty((p, n)),
        weights=np.empty(n),
        products=np.empty(n),
        hazards=np.empty(n + 1),
        means=np.empty((p, n + 1)),
        squares=np.empty(p),
        table=table_for(sets),
    )
    step, trial, reach, factor = np.empty(p), np.empty(p), np.empty(p), np.empty((p, p))
    for at, row in enumerate(rows):
        if sets.counts[row] == 0:
            fit.status[at] = NO_EVENTS
            continue
        _centre(xs[row], sets.order[row], work.z)
        coefs, score, information = fit.coefs[at], fit.score[at], fit.information[at]
        log_likelihood = _evaluate(sets, row, coefs, work, score, information)
        for j in range(p):
            reach[j], fit.information_at_start[at, j] = largest(work.z[j]), information[j, j]
        for taken in range(most_steps):
            if not _newton_step(score, information, work.squares, factor, step):
                fit.status[at] = UNFINISHED if taken else SINGULAR
                break
            change = 0.0
            for j in range(p):
                change += abs(step[j]) * reach[j]
            if change < TOLERANCE:
                add(coefs, 1.0, step)
                fit.status[at] = CONVERGED
                break
            size, least = 1.0, log_likelihood - ROUNDING * (abs(log_likelihood) + 1)
            for _ in range(MOST_HALVINGS):
                move(coefs, size, step, trial)
                log_likelihood = _evaluate(sets, row, trial, work, score, information)
                if math.isfinite(log_likelihood) and log_likelihood >= least:
                    break
                size /= 2
            copy(trial, coefs)
        fit.log_likelihood[at] = log_likelihood
    return fit


@kernel(fastmath=REORDERED, _nrt=False)
def _maximise_two_groups(observed: float, ones: ndarray, everyone: ndarray) -> tuple[float, float]:
    """Return the log hazard ratio and its information, or NaN if a few steps do not find it.

    `ones` and `everyone` count those at risk of each event, and `observed` the events among the 1s.
    """
    coef = 0.0
    for _ in range(PLAIN_STEPS):
        ratio, expected, information = math.exp(coef), 0.0, 0.0
        for e in range(len(ones)):
            chance = ones[e] * ratio / (ones[e] * ratio + (everyone[e] - ones[e]))
            expected += chance
            information += chance * (1 - chance)
        step = (observed - expected) / information
        if not (information > LEAST_INFORMATION and abs(step) < LONGEST_PLAIN_STEP):
            break
        coef += step
        if abs(step) < TOLERANCE:
            return coef, information
    return np.nan, np.nan


@kernel(fastmath=REORDERED)
def maximise_two_groups(xs: ndarray, sets: RiskSets) -> tuple[ndarray, ndarray]:
    """Return the coefficients and the information where the only covariate is 0 or 1.

    A risk set is then two counts, which are found once and for all. Every other data set gets NaN,
    and so does one that needs the safeguards of `maximise`.
    """
    rows, p, n = xs.shape
    coefs, information = np.full((rows, p), np.nan), np.full((rows, p, p), np.nan)
    group, unit, table = np.empty(n), np.ones(n), table_for(sets)
    ones, everyone = np.empty(n + 1), np.empty(n + 1)
    for row in range(rows if p == 1 else 0):
        x, order, count, others = xs[row, 0], sets.order[row], sets.counts[row], 0
        for i in range(n):
            others += (x[i] != 0) & (x[i] != 1)
        if others or count == 0:
            continue
        for k in range(n):
            group[k] = x[order[k]]
        observed = 0.0
        for e in range(count):
            observed += group[sets.events[row, e]]
        sum_at_risk(sets, row, group, ones, table)
        sum_at_risk(sets, row, unit, everyone, table)
        found = _maximise_two_groups(observed, ones[:count], everyone[:count])
        coefs[row, 0], information[row, 0, 0] = found
    return coefs, information


@kernel
def differences(xs: ndarray, sets: RiskSets, rows: ndarray) -> tuple[ndarray, ndarray]:
    """Return the differences of covariates that show whether the likelihood is monotone.

    It rises for ever along d if each event has the largest x·d of its risk set. That holds if d has
    a product of at most 0 with each of these differences, rows × p × pairs, and of exactly 0 with
    those that the second array marks as tied. A row with fewer pairs is filled up with zeros.
    """
    _, p, width = xs.shape
    for row in rows:
        width = max(width, len(comparisons(sets, row)))
    found, tied = np.zeros((len(rows), p, width)), np.zeros((len(rows), width))
    for at, row in enumerate(rows):
        for pair, (other, event, is_tie) in enumerate(comparisons(sets, row)):
            for j in range(p):
                found[at, j, pair] = xs[row, j, other] - xs[row, j, event]
            tied[at, pair] = is_tie
    return found, tied
