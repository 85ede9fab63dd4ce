"""Cox's partial likelihood, with Efron's treatment of ties.

Observations are arranged from the latest time to the earliest, and within a time the events come
last. A risk set is then the observations before some position, and its sums are running totals.
The k-th of m tied events has (1 − k/m) of the total after them all, and k/m of that before them.
"""

import math

import numpy as np
from numpy import ndarray

from simstudy.kernels.compiler import REORDERED, kernel
from simstudy.kernels.design import gram, predict
from simstudy.kernels.elementary import bits_of, exp, from_bits, log
from simstudy.kernels.linalg import cholesky, solve
from simstudy.kernels.steps import copy, largest, move

CONVERGED, UNFINISHED, SINGULAR, NO_EVENTS = range(4)
TOLERANCE = 1e-7  # the change in the linear predictor that a last step may make
FLAT = 1e-11  # the share of a covariate's spread within the risk sets that is only rounding
MOST_HALVINGS = 60
OWN, BEFORE_TIES, AFTER_TIES = range(3)  # the rows of `ends`, which `_risk_sets` describes
# Beyond any of these, two groups are left to the general method, which cuts its steps back.
PLAIN_STEPS, LONGEST_PLAIN_STEP, LEAST_INFORMATION = 10, 3.0, 0.1
LARGEST_EXPONENT = 300.0  # linear predictors are shifted down to this, so that their exp is finite
ROUNDING = 1e-12  # the share by which an accepted step may lower the log-likelihood


@kernel
def tagged(times: ndarray, mask: int) -> ndarray:
    """Return the times, with the position of each in its last bits, so that sorting carries it
    along.
    """
    keys = np.empty(times.shape)
    for row in range(len(times)):
        for i in range(times.shape[1]):
            keys[row, i] = from_bits((bits_of(times[row, i]) & ~mask) | i)
    return keys


@kernel
def _latest_first(
    times: ndarray, observed: ndarray, rising: ndarray, mask: int, order: ndarray
) -> None:
    """Fill `order` with the positions from the latest time to the earliest, events last.

    It starts from the `rising` order, which may be wrong where times are all but equal.
    """
    n = len(times)
    for k in range(n):
        order[k] = rising[n - 1 - k] & mask
    first = 0
    while first < n:
        time, end = times[order[first]], first + 1
        while end < n and times[order[end]] == time:
            end += 1
        if end < n and times[order[end]] > time:
            late = end
            while late > 0 and times[order[late - 1]] < times[order[late]]:
                order[late - 1], order[late] = order[late], order[late - 1]
                late -= 1
            first = late
            while first > 0 and times[order[first - 1]] == times[order[late]]:
                first -= 1
            continue
        censored = first
        for k in range(first, end if end > first + 1 else first):
            if observed[order[k]] == 0:
                order[censored], order[k] = order[k], order[censored]
                censored += 1
        first = end


@kernel
def _risk_sets(
    times: ndarray, observed: ndarray, order: ndarray, ends: ndarray, shares: ndarray
) -> int:
    """Describe each event's risk set, and return the number of events.

    `ends` gets each event's own position, and the positions before and after the events at its
    time. `shares` gets the k/m of Efron's rule.
    """
    events = 0
    for k in range(len(order)):
        ends[OWN, events], ends[BEFORE_TIES, events], ends[AFTER_TIES, events] = k, k, k + 1
        shares[events] = 0.0
        events += observed[order[k]] != 0
    first = 0
    for e in range(1, events + 1):
        if e == events or times[order[ends[OWN, e]]] != times[order[ends[OWN, first]]]:
            for tied in range(first, e if e > first + 1 else first):
                ends[BEFORE_TIES, tied] = ends[OWN, first]
                ends[AFTER_TIES, tied] = ends[OWN, e - 1] + 1
                shares[tied] = (tied - first) / (e - first)
            first = e
    return events


@kernel(fastmath=REORDERED)
def _centred(x: ndarray, order: ndarray, out: ndarray) -> None:
    for j in range(len(x)):
        mean = 0.0
        for i in range(len(order)):
            mean += x[j, i]
        mean /= len(order)
        for k in range(len(order)):
            out[j, k] = x[j, order[k]] - mean


@kernel(fastmath=REORDERED)
def _dot(a: ndarray, b: ndarray, count: int | np.int64) -> float:
    total = 0.0
    for i in range(count):
        total += a[i] * b[i]
    return total


@kernel(fastmath=REORDERED)
def _sum_of_logs(values: ndarray, count: int) -> float:
    total = 0.0
    for i in range(count):
        total += log(values[i])
    return total


@kernel(fastmath={"contract"})
def _evaluate(
    z: ndarray,
    coefs: ndarray,
    ends: ndarray,
    shares: ndarray,
    events: int,
    work: ndarray,
    means: ndarray,
    score: ndarray,
    information: ndarray,
    squares: ndarray,
) -> float:
    """Return the log partial likelihood, and fill in the score and the information.

    `squares` gets the diagonal of the information before the risk sets' means are taken off.
    """
    p, n = z.shape
    weights, totals, sums, inverses, ones = work[0, :n], work[1], work[2], work[3], work[4]
    predict(z, coefs, weights)
    shift = max(largest(weights) - LARGEST_EXPONENT, 0.0)
    for i in range(n):
        weights[i] = exp(weights[i] - shift)
    start = np.int64(ends[BEFORE_TIES, 0])  # those before it are in every risk set
    log_likelihood = -events * shift
    for j in range(p):
        x = z[j]
        totals[start] = total = _dot(weights, ones, start)
        sums[start] = weighted = _dot(weights, x, start)
        for i in range(np.uint64(start), np.uint64(n)):
            total += weights[i]
            weighted += weights[i] * x[i]
            totals[i + np.uint64(1)], sums[i + np.uint64(1)] = total, weighted
        own = 0.0
        for e in range(events):
            before, after, share = ends[BEFORE_TIES, e], ends[AFTER_TIES, e], shares[e]
            inverses[e] = 1 / (totals[after] + share * (totals[before] - totals[after]))
            means[j, e] = (sums[after] + share * (sums[before] - sums[after])) * inverses[e]
            own += x[ends[OWN, e]]
        score[j] = own - _dot(means[j], ones, events)
        log_likelihood += coefs[j] * own
    # Each observation's weight is multiplied by the hazard that it was at risk of.
    totals[start:] = 0.0
    for e in range(events):
        totals[ends[AFTER_TIES, e]] += (1 - shares[e]) * inverses[e]
        totals[ends[BEFORE_TIES, e]] += shares[e] * inverses[e]
    hazard = 0.0
    for back in range(n - start):
        hazard += totals[np.uint64(n - back)]
        weights[np.uint64(n - back - 1)] *= hazard
    hazard += totals[start]
    for i in range(start):
        weights[i] *= hazard
    if p == 1:
        for i in range(n):
            weights[i] *= z[0, i]
        information[0, 0] = _dot(weights, z[0], n)
    else:
        gram(z, weights, information)
    for j in range(p):
        squares[j] = information[j, j]
        for m in range(j + 1):
            information[j, m] -= _dot(means[j], means[m], events)
            information[m, j] = information[j, m]
    return log_likelihood + _sum_of_logs(inverses, events)


@kernel
def _count_two_groups(
    x: ndarray, order: ndarray, ends: ndarray, shares: ndarray, events: int, work: ndarray
) -> float:
    """Return the number of events among the 1s if `x` is only 0 or 1, and else NaN.

    The first two rows of `work` get the numbers of 1s and of 0s at risk of each event.
    """
    ones_at_risk, zeros_at_risk, ones_before = work[0], work[1], work[2]
    others, total, own = 0, 0.0, 0.0
    for i in range(len(x)):
        others += (x[i] != 0) & (x[i] != 1)
    if others:
        return np.nan
    ones_before[0] = 0.0
    for k in range(len(order)):
        total += x[order[k]]
        ones_before[np.uint64(k + 1)] = total
    for e in range(events):
        before, after, share = ends[BEFORE_TIES, e], ends[AFTER_TIES, e], shares[e]
        ones = ones_before[after] + share * (ones_before[before] - ones_before[after])
        everyone = np.int64(after) + share * (np.int64(before) - np.int64(after))
        ones_at_risk[e], zeros_at_risk[e] = ones, max(everyone - ones, 0.0)
        own += x[order[ends[OWN, e]]]
    return own


@kernel(fastmath=REORDERED)
def _two_group_slopes(coef: float, events: int, work: ndarray) -> tuple[float, float]:
    """Return the expected events among the 1s, and the information."""
    ones_at_risk, zeros_at_risk, ratio = work[0], work[1], math.exp(coef)
    expected = information = 0.0
    for e in range(events):
        inverse = 1 / (ones_at_risk[e] * ratio + zeros_at_risk[e])
        chance = ones_at_risk[e] * ratio * inverse
        expected += chance
        information += chance * zeros_at_risk[e] * inverse
    return expected, information


@kernel(fastmath=REORDERED)
def _maximise_two_groups(
    own: float, events: int, work: ndarray
) -> tuple[float, float, float, float, float]:
    """Return the coefficient of a single 0/1 covariate, or NaN if a few steps do not find it.

    With it come the log partial likelihood, the score, the information, and that at 0. A risk set
    is just two counts here, which makes this, the two-arm trial, three times as fast.
    """
    coef, first = 0.0, 0.0
    for taken in range(PLAIN_STEPS):
        expected, information = _two_group_slopes(coef, events, work)
        first, step = first if taken else information, (own - expected) / information
        if not (information > LEAST_INFORMATION and abs(step) < LONGEST_PLAIN_STEP):
            break
        coef += step
        if abs(step) < TOLERANCE:
            log_likelihood, ratio = coef * own, math.exp(coef)
            ones_at_risk, zeros_at_risk = work[0], work[1]
            for e in range(events):
                log_likelihood -= log(ones_at_risk[e] * ratio + zeros_at_risk[e])
            return coef, log_likelihood, own - expected, information, first
    return np.nan, 0.0, 0.0, 0.0, 0.0


@kernel
def _newton_step(
    score: ndarray,
    information: ndarray,
    squares: ndarray,
    free: ndarray,
    factor: ndarray,
    step: ndarray,
) -> bool:
    """Fill in Newton's `step`, which is 0 for a coefficient that is held.

    Returns False if the information is singular.
    """
    for j in range(len(score)):
        if free[j] and not information[j, j] > FLAT * squares[j]:
            return False
        step[j] = score[j] if free[j] else 0.0
        for m in range(j + 1):
            factor[j, m] = information[j, m] if free[j] and free[m] else 1.0 * (j == m)
    if cholesky(factor) < FLAT:
        return False
    solve(factor, step)
    return True


@kernel
def maximise(
    xs: ndarray,
    times: ndarray,
    observed: ndarray,
    rising: ndarray,
    mask: int,
    starts: ndarray,
    free: ndarray,
    most_steps: int,
) -> tuple[ndarray, ndarray, ndarray, ndarray, ndarray, ndarray]:
    """Run Newton's method from `starts`, over the coefficients that are `free`.

    `xs` is rows × p × n. `rising & mask` are the positions in order of time. It returns the
    coefficients, the log partial likelihood, the score and the information there, the diagonal of
    the information at the start, and the status.
    """
    rows, p, n = xs.shape
    coefs, log_likelihoods, status = starts.copy(), np.zeros(rows), np.full(rows, UNFINISHED)
    scores, informations, first = np.zeros((rows, p)), np.zeros((rows, p, p)), np.zeros((rows, p))
    order, ends, shares = np.empty(n, np.uint64), np.empty((3, n + 1), np.uint64), np.empty(n + 1)
    z, means, work = np.empty((p, n)), np.empty((p, n)), np.ones((5, n + 1))
    squares, step, trial, reach = np.empty(p), np.empty(p), np.empty(p), np.empty(p)
    factor = np.empty((p, p))
    for row in range(rows):
        _latest_first(times[row], observed[row], rising[row], mask, order)
        events = _risk_sets(times[row], observed[row], order, ends, shares)
        if events == 0:
            status[row] = NO_EVENTS
            continue
        if p == 1 and free[0] and starts[row, 0] == 0:
            own = _count_two_groups(xs[row, 0], order, ends, shares, events, work)
            if not math.isnan(own):
                found = _maximise_two_groups(own, events, work)
                if not math.isnan(found[0]):
                    coefs[row, 0], log_likelihoods[row], scores[row, 0] = found[:3]
                    informations[row, 0, 0], first[row, 0] = found[3:]
                    status[row] = CONVERGED
                    continue
        _centred(xs[row], order, z)
        here, score, information = coefs[row], scores[row], informations[row]
        log_likelihood = _evaluate(
            z, here, ends, shares, events, work, means, score, information, squares
        )
        for j in range(p):
            reach[j], first[row, j] = largest(z[j]), information[j, j]
        for taken in range(most_steps):
            if not _newton_step(score, information, squares, free, factor, step):
                status[row] = UNFINISHED if taken else SINGULAR
                break
            change = 0.0
            for j in range(p):
                change += abs(step[j]) * reach[j]
            if change < TOLERANCE:
                move(here, 1.0, step, trial)
                copy(trial, here)
                status[row] = CONVERGED
                break
            size, least = 1.0, log_likelihood - ROUNDING * (abs(log_likelihood) + 1)
            for _ in range(MOST_HALVINGS):
                move(here, size, step, trial)
                log_likelihood = _evaluate(
                    z, trial, ends, shares, events, work, means, score, information, squares
                )
                if math.isfinite(log_likelihood) and log_likelihood >= least:
                    break
                size /= 2
            copy(trial, here)
        log_likelihoods[row] = log_likelihood
    return coefs, log_likelihoods, scores, informations, first, status


@kernel
def differences(
    xs: ndarray, times: ndarray, observed: ndarray, rising: ndarray, mask: int
) -> tuple[ndarray, ndarray]:
    """Return the differences of covariates that show whether the likelihood is monotone.

    It rises for ever along d if each event has the largest x·d of its risk set. That holds if d has
    a product of at most 0 with each of these differences, rows × p × n, and of exactly 0 with those
    that are marked as tied. Each is between an observation and an event at the nearest earlier
    time, or at its own.
    """
    rows, p, n = xs.shape
    found, tied, order = np.zeros((rows, p, n)), np.zeros((rows, n)), np.empty(n, np.uint64)
    for row in range(rows):
        _latest_first(times[row], observed[row], rising[row], mask, order)
        event = np.int64(-1)
        for k in range(n - 1, -1, -1):
            i = np.int64(order[k])
            if event >= 0:
                for j in range(p):
                    found[row, j, k] = xs[row, j, i] - xs[row, j, event]
                tied[row, k] = observed[row, i] != 0 and times[row, i] == times[row, event]
            if observed[row, i] != 0:
                event = i
    return found, tied
