"""Where Newton's method has not ended at a plain maximum, this module says what it has found.

A *plateau* is the last stretch of a local search, on which the objective has all but stopped
rising. What the params do there tells a limit at infinity from a ridge or a pole.
"""

import numpy as np
from numpy import ndarray

from simstudy import kernels
from simstudy.likelihood.objective import NEGLIGIBLE, Objective, objective_values
from simstudy.likelihood.optima import Optima, Status
from simstudy.likelihood.space import Bounds

DRIFT = 1.0  # on the log or logit scale: a param that goes so far on a plateau is leaving
DRIFT_IN_ERRORS = 4.0  # `DRIFT` for a param without bounds, in its standard errors
# A param has not been seen to stop if its error is so many times `DRIFT`, or, if it has no bounds,
# so many times its own drift.
UNSETTLED = 20.0
# On the log or logit scale: a search that goes so far and still rises has no maximum.
RUNAWAY = 8.0
RUNAWAY_FACTOR = 1e6  # `RUNAWAY` for a param without bounds, as a multiple of its start
VAST_ERROR = 1e3  # on the log or logit scale: curvature that gives such an error is rounding
VAST_GROWTH = 1e3  # a param without bounds is allowed this many times `VAST_ERROR` plateau scales
# Curvature on the log or logit scale is rounding if it is less than the noise in the value divided
# by this.
NOISE_SHARE = 0.1
RELATIVE_NOISE = 1e-6  # the share of a large objective that may be rounding


def classify_optima(
    optima: Optima,
    searches: ndarray,
    coordinates: ndarray,
    start: ndarray,
    bounds: Bounds,
    unit: float,
) -> None:
    """Set the status and the direction of the local searches that did not end at a plain maximum.

    On the way to a limit, params travel far while the objective hardly rises. On the way to
    a pole they travel far and it keeps rising. On a ridge they do not travel.
    """
    kernel = kernels.newton
    state, decrement, bounded = searches["state"], searches["decrement"], bounds.bounded
    drift = bounds.distance(coordinates["plateau_start"], optima.params)
    far = np.where(bounded, DRIFT, DRIFT_IN_ERRORS * coordinates["plateau_scale"])
    leaving = np.abs(drift) > far
    # Where rounding has not yet taken over, the last step shows who has stopped on the way.
    still_going = coordinates["moving"] & (np.sign(coordinates["step"]) * drift > far / 4)
    is_exact = (state == kernel.LEVELLED_OFF) & (searches["least_curvature"] > 0)
    errors = np.sqrt(unit * optima.covariance.diagonal(0, 1, 2)) / bounds.slopes(optima.params)
    is_unsettled = errors > UNSETTLED * np.where(bounded, DRIFT, np.abs(drift))
    still_going |= leaving & still_going.any(1)[:, None] & is_unsettled
    leaving = np.where((is_exact & still_going.any(1))[:, None], still_going, leaving)
    travel = bounds.distance(start, optima.params)
    runaway = np.abs(travel) > np.where(bounded, RUNAWAY, RUNAWAY_FACTOR * np.abs(start).clip(1))
    vast = errors > VAST_ERROR * np.where(bounded, 1, VAST_GROWTH * coordinates["plateau_scale"])
    vast |= bounded & (searches["noise"][:, None] * errors**2 / unit > NOISE_SHARE)
    is_level = decrement < kernel.PLATEAU_DECREMENT * unit
    is_noisy = searches["noise"] > NEGLIGIBLE * unit + RELATIVE_NOISE * np.abs(optima.value)

    rules = {
        Status.NO_START: optima.value == -np.inf,
        Status.MAXIMUM: (state == kernel.CONVERGED) & ~vast.any(1) & ~is_noisy,
        Status.AT_INFINITY: leaving.any(1) & (searches["noise"] < 10 * NEGLIGIBLE * unit),
        Status.UNBOUNDED: runaway.any(1) & ~is_level,
        Status.LOST_IN_ROUNDING: is_noisy,
        Status.NOT_UNIQUE: (decrement < NEGLIGIBLE * unit)
        & ((searches["least_curvature"] == 0) | vast.any(1)),
    }
    optima.status[:] = np.select(list(rules.values()), list(rules), Status.NOT_CONVERGED)
    is_limit, is_unbounded = (
        optima.status == each for each in (Status.AT_INFINITY, Status.UNBOUNDED)
    )
    optima.direction[is_limit] = np.sign(drift * leaving)[is_limit]
    optima.direction[is_unbounded] = np.sign(travel * runaway)[is_unbounded]


def settle_on_bounds(
    optima: Optima, objective: Objective, rows: ndarray, bounds: Bounds, unit: float = 1.0
) -> None:
    """Turn each limit that lies on finite bounds into an estimate on those bounds, in place.

    A limit at which the density degenerates is marked as unbounded instead.

    Where one param alone reaches a bound at which the formula is not a number, as 1 / xi is not at
    0, the limit stands for the value.
    """
    leaving, ends = optima.direction != 0, bounds.ends(optima.direction)
    finite = (optima.status == Status.AT_INFINITY) & ~(leaving & np.isinf(ends)).any(1)
    if not (which := np.flatnonzero(finite)).size:
        return
    theta = np.where(leaving, ends, optima.params)[which]
    value = objective_values(objective, theta, rows[which])
    attained = np.abs(value - optima.value[which]) < NEGLIGIBLE * unit
    alone = (leaving[which].sum(1) == 1) & (value == -np.inf)
    optima.status[which[value == np.inf]] = Status.UNBOUNDED
    which, theta = which[attained | alone], theta[attained | alone]
    optima.status[which], optima.params[which] = Status.ON_BOUND, theta
