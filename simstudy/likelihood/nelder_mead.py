"""Nelder and Mead's method finds many maxima at once, where kinks stop Newton's method."""

import numpy as np
from numpy import ndarray

from simstudy.likelihood.classification import settle_on_bounds
from simstudy.likelihood.constraints import Constraints
from simstudy.likelihood.objective import Objective, objective_values
from simstudy.likelihood.optima import Optima, Status
from simstudy.likelihood.poles import is_on_pole
from simstudy.likelihood.space import Bounds

# A simplex can collapse short of the top, so it is rebuilt with sides of each of these sizes.
SIDES = (1, -1e-2, 1e-4, -0.3, 1e-3, -1e-5, 0.1, -1e-3, 1e-6, -1e-1, 1e-2, -1e-4, 1e-5, -1e-6)
FAR = 15.0  # on the log or logit scale: a param that has gone so far is on its way to a limit
MOVES_PER_PARAM = 300
LEAST_RISE = 1e-9  # in log-likelihood; a simplex that rises less has found nothing new
NOISE_MARGIN = 10  # an objective's `noise` is a bound with at least this margin
FAR_IN_UNITS = 1e9  # `FAR` for a param without bounds, in the lengths of its first side
COLLAPSED = 1e-13  # the width, in first sides, at which rounding stops a simplex


def nelder_mead(
    objective: Objective,
    start: ndarray,
    rows: ndarray,
    bounds: Bounds,
    constraints: Constraints,
    units: ndarray,
) -> Optima:
    """Search from each start until two new simplices in a row find nothing higher.

    `units` are the lengths of the first sides, on the params' working scales.
    """
    found = Optima.unreached(constraints.restored(start, bounds, units))
    theta, value, idle = found.params, found.value, np.zeros(len(start), int)
    value[:] = objective_values(objective, theta, rows)
    found.status[np.isfinite(value)] = Status.NOT_CONVERGED
    for size in SIDES:
        if not (at := np.flatnonzero(np.isfinite(value) & (idle < 2))).size:
            break
        sides = units[at] * size
        top, top_value, noise = _run_simplex(
            objective, theta[at], rows[at], bounds[at], constraints, sides
        )
        gained = top_value > value[at] + noise
        idle[at] = np.where(top_value > value[at] + noise + LEAST_RISE, 0, idle[at] + 1)
        theta[at[gained]], value[at[gained]] = top[gained], top_value[gained]
    found.status[idle > 0] = Status.KINK
    travel = bounds.distance(start, theta)
    is_far = ~(np.abs(travel) < np.where(bounds.bounded, FAR, FAR_IN_UNITS * units))
    is_far &= np.isfinite(value)[:, None]
    found.status[is_far.any(1)] = Status.AT_INFINITY
    found.direction[is_far] = np.sign(np.nan_to_num(travel))[is_far]
    if (at := np.flatnonzero(found.is_supremum)).size:
        on_pole = is_on_pole(objective, theta[at], rows[at], bounds[at], units[at])
        found.status[at[on_pole]] = Status.UNBOUNDED
    settle_on_bounds(found, objective, rows, bounds)
    return found


def _run_simplex(
    objective: Objective,
    centre: ndarray,
    rows: ndarray,
    bounds: Bounds,
    constraints: Constraints,
    sides: ndarray,
) -> tuple[ndarray, ndarray, ndarray]:
    """Move each simplex until its vertices are level.

    Returns the best vertex, its value, and the rounding error of that value.
    """
    count, k = centre.shape

    def place(steps: ndarray, at: ndarray) -> ndarray:
        theta = bounds[at].moved(centre[at], steps * sides[at])
        return constraints.restored(theta, bounds[at], np.abs(sides[at]))

    def value_at(steps: ndarray, at: ndarray) -> ndarray:
        if not at.size:
            return np.empty(0)
        theta = place(steps, at)
        value = objective(theta, rows[at], 0).value
        return np.where(np.isfinite(value) & bounds[at].contain(theta).all(1), value, -np.inf)

    at, noise = (
        np.arange(count),
        objective(centre, rows, 0).noise.clip(max=LEAST_RISE) / NOISE_MARGIN,
    )
    vertices = np.tile(np.eye(k + 1, k, -1), (count, 1, 1))
    values = np.column_stack([value_at(vertices[:, j], at) for j in range(k + 1)])
    for _ in range(MOVES_PER_PARAM * k):
        order = np.argsort(-values[at], axis=1, kind="stable")
        points, levels = vertices[at[:, None], order], values[at[:, None], order]
        vertices[at], values[at] = points, levels
        width = np.abs(points - points[:, :1]).max((1, 2))
        going = (levels[:, 0] - levels[:, -1] > noise[at]) & (width > COLLAPSED)
        at, points, levels = at[going], points[going], levels[going]
        if not at.size:
            break
        # The worst vertex is reflected, and then expanded (2) or contracted out or in (±½).
        middle = points[:, :-1].mean(1)
        outward = middle - points[:, -1]
        reach, best = np.ones(at.size), value_at(middle + outward, at)
        second = np.select(
            [best > levels[:, 0], best > levels[:, -2], best > levels[:, -1]], [2, 0, 0.5], -0.5
        )
        again = np.flatnonzero(second)
        other = value_at(middle[again] + second[again, None] * outward[again], at[again])
        better = other > best[again]
        reach[again[better]], best[again[better]] = second[again[better]], other[better]
        moved = (best > levels[:, -1]) & ((second != 0.5) | (reach == 0.5))
        vertices[at[moved], -1] = (middle + reach[:, None] * outward)[moved]
        values[at[moved], -1] = best[moved]
        shrunk = at[~moved]
        vertices[shrunk] = (vertices[shrunk] + vertices[shrunk, :1]) / 2
        for j in range(1, k + 1):
            values[shrunk, j] = value_at(vertices[shrunk, j], shrunk)
    every, top = np.arange(count), values.argmax(1)
    return place(vertices[every, top], every), values[every, top], noise
