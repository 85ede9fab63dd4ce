"""Newton's method for many maxima at once, within bounds and along equality constraints."""

import math

import numpy as np
from numpy import ndarray

from simstudy import kernels
from simstudy.likelihood.constraints import Constraints, multipliers
from simstudy.likelihood.objective import CompiledObjective, Evaluation, Objective, objective_values
from simstudy.likelihood.optima import Optima, Status
from simstudy.likelihood.space import Bounds

ITERATIONS = 400
DRIFT = 1.0  # on the log or logit scale: a param that goes so far on a plateau is leaving
DRIFT_IN_ERRORS = 4.0  # `DRIFT` for a param without bounds, in its standard errors
UNSETTLED = 20.0  # a param whose error is so many times its drift has not been seen to stop
# On the log or logit scale: an ascent that goes so far and still gains has no maximum.
RUNAWAY = 8.0
RUNAWAY_FACTOR = 1e6  # `RUNAWAY` for a param without bounds, as a multiple of its start
VAST_ERROR = 1e3  # on the log or logit scale: curvature that gives such an error is rounding
# Curvature on the log or logit scale is rounding if it is less than the noise in the value divided
# by this.
NOISE_SHARE = 0.1
NEGLIGIBLE = 1e-3  # a difference in log-likelihood that no inference would notice
ROUGH_GAIN = 4e-5  # the square of a last rough step, after which one exact evaluation will do
ROUGH_ITERATIONS = 10
VAST_GROWTH = 1e3  # a param without bounds is allowed this many times `VAST_ERROR` plateau scales
RELATIVE_NOISE = 1e-6  # the share of a large objective that may be rounding


def newton(
    objective: Objective,
    start: ndarray,
    rows: ndarray,
    bounds: Bounds,
    constraints: Constraints,
    held: ndarray | bool = False,
    iterations: int = ITERATIONS,
    unit: float = 1.0,
    near_peaks: bool = False,
) -> Optima:
    """Maximise by Newton's method from each `start`, on the data set that `rows` gives it.

    Params that are `held`, a mask like `start`, keep their values. Every ascent has its own step
    and stops by its own rule, so none depends on the others. A step that does not raise the
    objective is cut back. Tolerances are multiples of `unit`.

    If most starts are `near_peaks`, it saves time to take the first steps in single precision. The
    last are always taken in full precision.
    """
    kernel, (count, k) = kernels.newton, start.shape
    attempts, coordinates = np.zeros(count, kernel.ATTEMPT), np.zeros((count, k), kernel.COORDINATE)
    coordinates["lower"], coordinates["upper"] = bounds.lower, bounds.upper
    coordinates["held"] = held
    covariances = np.empty((count, k, k))
    spare = np.zeros(1, kernel.ATTEMPT), np.zeros(k, kernel.COORDINATE)
    state = (attempts, coordinates, covariances, np.empty((6, k, k)), spare)

    def restored(theta: ndarray, which: ndarray) -> ndarray:
        own = coordinates[which]
        return constraints.restored(theta, bounds[which], np.where(own["held"], 0, own["scale"]))

    trials = np.array(start, float, order="C")
    if near_peaks and not constraints and isinstance(objective, CompiledObjective):
        _approach_in_single_precision(objective, trials, rows, state, unit)
    kernel.begin(trials, *state[:3])
    active = np.arange(count)
    for _ in range(iterations if count else 0):
        if constraints:
            trials = restored(trials, active)
        found, normals = objective(trials, rows[active], 2), np.empty((len(active), 0, k))
        if constraints:
            normals = _make_lagrangian(found, constraints, trials, coordinates[active])
        going_on = kernel.advance(active, trials, found.packed, normals, *state, float(unit), 0.0)
        active, trials = active[:going_on], trials[:going_on]
        if not going_on:
            break

    optima = Optima(
        coordinates["best"].copy(),
        attempts["value"].copy(),
        np.zeros(count, np.int8),
        np.zeros((count, k), np.int8),
        np.zeros((count, k), bool),
        covariances,
        coordinates["plateau_start"].copy(),
    )
    converged = attempts["state"] == kernel.CONVERGED
    if constraints and (which := np.flatnonzero(converged)).size:
        optima.params[which] = restored(optima.params[which], which)
    needs_classifying = ~converged | (attempts["noise"] > NEGLIGIBLE * unit)
    for own, is_bounded in zip(coordinates.T, bounds.bounded.T, strict=True):
        needs_classifying |= own["scale"] > VAST_ERROR / math.sqrt(unit) * own["plateau_scale"]
        blur = attempts["noise"] * own["scale"] ** 2
        needs_classifying |= is_bounded & (blur > NOISE_SHARE * kernel.WELL_CONDITIONED)
    needs_classifying |= attempts["least_curvature"] < kernel.WELL_CONDITIONED
    if (which := np.flatnonzero(needs_classifying)).size:
        some = optima[which]
        _classify_optima(
            some, attempts[which], coordinates[which], start[which], bounds[which], unit
        )
        settle_on_bounds(some, objective, rows[which], bounds[which], unit)
        optima[which] = some
    return optima


def _approach_in_single_precision(
    objective: CompiledObjective,
    start: ndarray,
    rows: ndarray,
    state: tuple[ndarray, ndarray, ndarray, ndarray, tuple[ndarray, ndarray]],
    unit: float,
) -> None:
    """Move each start to its peak in single precision, if a few plain steps lead there."""
    if not objective.sums.is_costly:
        return
    kernel, (count, k) = kernels.newton, start.shape
    kernel.begin(start, *state[:3])
    active, trials = np.arange(count), start.copy()
    for _ in range(ROUGH_ITERATIONS):
        found, normals = objective.roughly(trials, rows[active]), np.empty((len(active), 0, k))
        tolerances = float(unit), ROUGH_GAIN * unit
        going_on = kernel.advance(active, trials, found.packed, normals, *state, *tolerances)
        active, trials = active[:going_on], trials[:going_on]
        if not going_on:
            break
    kernel.take_converged(start, *state[:2])


def _make_lagrangian(
    found: Evaluation, constraints: Constraints, theta: ndarray, coordinates: ndarray
) -> ndarray:
    """Subtract the constraints' derivatives, times their multipliers. Returns their gradients."""
    values = constraints(theta, hessian=not constraints.linear)
    slopes = Bounds(coordinates["lower"], coordinates["upper"]).slopes(theta)
    units = np.where(coordinates["held"], 0, slopes * coordinates["scale"])
    weights = multipliers(found.gradient, values.gradient, units)
    found.noise[:] += np.einsum("rc,rc->r", np.abs(weights), values.noise)
    found.gradient[:] -= np.einsum("rc,rck->rk", weights, values.gradient)
    if values.hessian is not None:
        found.hessian[:] -= np.einsum("rc,rckl->rkl", weights, values.hessian)
    return np.ascontiguousarray(np.nan_to_num(values.gradient, posinf=0, neginf=0))


def _classify_optima(
    optima: Optima,
    attempts: ndarray,
    coordinates: ndarray,
    start: ndarray,
    bounds: Bounds,
    unit: float,
) -> None:
    """Set the status and the direction of the ascents that did not end at a plain maximum.

    On the way to a limit, params travel far while there is next to nothing to gain. On the way to
    a pole they travel far and keep gaining. On a ridge they do not travel.
    """
    kernel = kernels.newton
    state, gain, bounded = attempts["state"], attempts["gain"], bounds.bounded
    drift = bounds.distance(coordinates["plateau_start"], optima.params)
    far = np.where(bounded, DRIFT, DRIFT_IN_ERRORS * coordinates["plateau_scale"])
    leaving = np.abs(drift) > far
    # Where rounding has not yet taken over, the last step shows who has stopped on the way.
    still_going = coordinates["moving"] & (np.sign(coordinates["step"]) * drift > far / 4)
    is_exact = (state == kernel.LEVELLED_OFF) & (attempts["least_curvature"] > 0)
    errors = np.sqrt(unit * optima.covariance.diagonal(0, 1, 2)) / bounds.slopes(optima.params)
    still_going |= leaving & still_going.any(1)[:, None] & (errors > UNSETTLED * np.abs(drift))
    leaving = np.where((is_exact & still_going.any(1))[:, None], still_going, leaving)
    travel = bounds.distance(start, optima.params)
    runaway = np.abs(travel) > np.where(bounded, RUNAWAY, RUNAWAY_FACTOR * np.abs(start).clip(1))
    vast = errors > VAST_ERROR * np.where(bounded, 1, VAST_GROWTH * coordinates["plateau_scale"])
    vast |= bounded & (attempts["noise"][:, None] * errors**2 / unit > NOISE_SHARE)
    is_level = gain < kernel.PLATEAU_GAIN * unit
    is_noisy = attempts["noise"] > NEGLIGIBLE * unit + RELATIVE_NOISE * np.abs(optima.value)

    rules = {
        Status.NO_START: optima.value == -np.inf,
        Status.MAXIMUM: (state == kernel.CONVERGED) & ~vast.any(1) & ~is_noisy,
        Status.AT_INFINITY: leaving.any(1) & (attempts["noise"] < 10 * NEGLIGIBLE * unit),
        Status.UNBOUNDED: runaway.any(1) & ~is_level,
        Status.LOST_IN_ROUNDING: is_noisy,
        Status.NOT_UNIQUE: (gain < NEGLIGIBLE * unit)
        & ((attempts["least_curvature"] == 0) | vast.any(1)),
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
