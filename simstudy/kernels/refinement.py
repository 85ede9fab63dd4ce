"""This kernel takes one plain Newton step for `likelihood.refinement`."""

from numpy import ndarray

from simstudy.kernels.compiler import kernel
from simstudy.kernels.symmetric import invert_definite
from simstudy.kernels.working_scale import grown, is_bounded, scale_derivatives, without_allocation

LONGEST_STEP = 1.0  # on the log or logit scale
GIVEN_UP = -1.0  # in place of a decrement

# The matrices of `work`, each params × params. The last three use only their first row.
CURVATURE, INVERSE, SPARE, GRADIENT, SLOPES, STEP = range(6)
WORK_MATRICES = 6


@without_allocation
def _newton_step(
    k: int, found: ndarray, lower: ndarray, upper: ndarray, held: ndarray, work: ndarray
) -> float:
    """Put Newton's step on the working scales in `work`, and return its squared decrement.

    `found` has the point, the gradient and the Hessian. The result is `GIVEN_UP` if the point is
    out of bounds, or if the objective is not concave there.
    """
    curvature, inverse = work[CURVATURE, :k, :k], work[INVERSE, :k, :k]
    gradient, slopes, step = work[GRADIENT, 0], work[SLOPES, 0], work[STEP, 0]
    is_inside = True
    for i in range(k):
        slopes[i], gradient[i], curvature[i, i] = 0.0, 0.0, 1.0
        if not held[i]:
            is_inside &= lower[i] < found[i] < upper[i]
            slope, second_over_first = scale_derivatives(found[i], lower[i], upper[i])
            slopes[i], gradient[i] = slope, found[k + i] * slope
            second = found[2 * k + i * k + i] * slope * slope
            # The scale's own curvature is left out where it would make the objective less concave.
            curvature[i, i] = -second - min(gradient[i] * second_over_first, 0.0)
        for j in range(i):
            mixed = -found[2 * k + i * k + j] * slopes[i] * slopes[j]
            curvature[i, j] = curvature[j, i] = 0.0 if held[i] or held[j] else mixed
    if not (is_inside and invert_definite(curvature, inverse, work[SPARE]) > 0):
        return GIVEN_UP
    decrement = 0.0
    for i in range(k):
        total = 0.0
        for j in range(k):
            total += inverse[i, j] * gradient[j]
        step[i] = total
        decrement += total * gradient[i]
    return decrement


@without_allocation
def _advance(
    k: int,
    active: ndarray,
    trials: ndarray,
    evaluations: ndarray,
    lower: ndarray,
    upper: ndarray,
    held: ndarray,
    decrements: ndarray,
    refined: ndarray,
    work: ndarray,
    tolerance: float,
) -> int:
    step = work[STEP, 0]
    for at in range(len(active)):
        position, found = active[at], evaluations[at]
        low, high = lower[position], upper[position]
        decrement = _newton_step(k, found, low, high, held[position], work)
        if not 0 <= decrement < decrements[position]:
            decrements[position] = GIVEN_UP
            continue
        decrements[position], longest = decrement, LONGEST_STEP
        for i in range(k):
            if is_bounded(low[i], high[i]):
                longest = max(longest, abs(step[i]))
        share = LONGEST_STEP / longest
        if share < 1 and decrement < tolerance:  # a long way on a plateau
            decrements[position] = GIVEN_UP
        for i in range(k):
            taken = share * step[i]
            if taken != 0 and is_bounded(low[i], high[i]):
                growth = taken / (1 - taken / 2)  # Padé's exp(s) − 1, which is as good for a step
                trials[at, i] = grown(found[i], low[i], high[i], growth)
            else:
                trials[at, i] = found[i] + taken
    going_on = 0
    for at in range(len(active)):
        position = active[at]
        if decrements[position] >= tolerance:
            active[going_on] = position
            for i in range(k):
                trials[going_on, i] = trials[at, i]
            going_on += 1
        elif decrements[position] >= 0:
            for i in range(k):
                refined[position, i] = trials[at, i]
    return going_on


@kernel(_nrt=False)
def advance(
    active: ndarray,
    trials: ndarray,
    evaluations: ndarray,
    lower: ndarray,
    upper: ndarray,
    held: ndarray,
    decrements: ndarray,
    refined: ndarray,
    work: ndarray,
    tolerance: float,
) -> int:
    """Take a step from each of the `active` points, and return how many go on.

    `trials` and `evaluations` have a row for each active point, and the other arrays one for each
    start. Those that go on are moved to the front of `active`, and their next points to the front
    of `trials`. A point whose squared Newton decrement is below the `tolerance` has arrived, and is
    put in `refined`. One whose decrement has not fallen since the last step is given up.
    """
    arrays = (active, trials, evaluations, lower, upper, held, decrements, refined, work)
    k = trials.shape[1]
    if k == 2:  # the usual case, whose loops the compiler then unrolls
        return _advance(2, *arrays, tolerance)
    return _advance(k, *arrays, tolerance)
