"""Newton's method finds many local maxima at once, within bounds and along equality constraints."""

import math

import numpy as np
from numpy import ndarray

from simstudy import kernels
from simstudy.likelihood.classification import (
    NOISE_SHARE,
    VAST_ERROR,
    classify_optima,
    settle_on_bounds,
)
from simstudy.likelihood.constraints import Constraints, multipliers
from simstudy.likelihood.objective import NEGLIGIBLE, Evaluation, Objective
from simstudy.likelihood.optima import Optima
from simstudy.likelihood.refinement import refined_starts
from simstudy.likelihood.space import Bounds

ITERATIONS = 400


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

    Params that are `held`, a mask like `start`, keep their values. Every local search has its own
    step and stops by its own rule, so none depends on the others. A step that does not raise the
    objective is cut back. Tolerances are multiples of `unit`.

    If most starts are `near_peaks`, it saves time to refine them first.
    """
    kernel, (count, k) = kernels.newton, start.shape
    trials, is_held = np.array(start, float, order="C"), np.full(start.shape, held, bool)
    # The kernels need bounds for every start, and do not check that they have them.
    bounds = Bounds(np.full(start.shape, bounds.lower), np.full(start.shape, bounds.upper))
    if near_peaks and not constraints:
        trials = refined_starts(objective, trials, rows, bounds, is_held)
    searches, coordinates = np.empty(count, kernel.SEARCH), np.empty((count, k), kernel.COORDINATE)
    covariances, work = np.empty((count, k, k)), np.empty((kernel.WORK_MATRICES, k, k))
    spare = np.zeros(1, kernel.SEARCH), np.zeros(k, kernel.COORDINATE)
    kernel.begin(trials, bounds.lower, bounds.upper, is_held, searches, coordinates, covariances)
    state = (searches, coordinates, covariances, work, spare)

    def on_constraints(theta: ndarray, which: ndarray) -> ndarray:
        own = coordinates[which]
        return constraints.restored(theta, bounds[which], np.where(own["held"], 0, own["scale"]))

    active, normals, is_constrained = np.arange(count), np.empty((count, 0, k)), bool(constraints)
    for _ in range(iterations if count else 0):
        if is_constrained:
            trials = on_constraints(trials, active)
        found = objective(trials, rows[active], 2)
        if is_constrained:
            normals = _make_lagrangian(found, constraints, trials, coordinates[active])
        going_on = kernel.advance(active, trials, found.packed, normals, *state, float(unit))
        active, trials = active[:going_on], trials[:going_on]
        if not going_on:
            break

    optima = Optima(
        params=np.empty((count, k)),
        value=searches["value"].copy(),
        status=np.zeros(count, np.int8),
        direction=np.zeros((count, k), np.int8),
        on_edge=np.zeros((count, k), bool),
        covariance=covariances,
        plateau_start=np.empty((count, k)),
    )
    is_plain = np.empty(count, bool)
    limits = NEGLIGIBLE * unit, VAST_ERROR / math.sqrt(unit), NOISE_SHARE * kernel.WELL_CONDITIONED
    kernel.finish(searches, coordinates, optima.params, optima.plateau_start, is_plain, *limits)
    if is_constrained and (which := np.flatnonzero(searches["state"] == kernel.CONVERGED)).size:
        optima.params[which] = on_constraints(optima.params[which], which)
    if (which := np.flatnonzero(~is_plain)).size:
        some, own = optima[which], bounds[which]
        classify_optima(some, searches[which], coordinates[which], start[which], own, unit)
        settle_on_bounds(some, objective, rows[which], own, unit)
        optima[which] = some
    return optima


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
