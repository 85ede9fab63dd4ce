"""Nelder and Mead's search for many maxima at once, where kinks stop Newton's method."""

import numpy as np
from numpy import ndarray

from simstudy.likelihood.constraints import Constraints
from simstudy.likelihood.newton import Outcome, Peak
from simstudy.likelihood.objective import Objective
from simstudy.likelihood.space import Box

SIDES = (1, -1e-2, 1e-4, -0.3, 1e-3, -1e-5, 0.1, -1e-3, 1e-6, -1e-1, 1e-2, -1e-4, 1e-5, -1e-6)


def search(
    objective: Objective,
    start: ndarray,
    box: Box,
    constraints: Constraints,
    rows: ndarray,
    units: ndarray,
) -> Peak:
    """A simplex can collapse short of the top, so it is rebuilt until that twice gains nothing.

    `units` are the lengths of its first sides, on the scale of `Box.moved`.
    """
    theta = constraints.restored(start, box, units).copy()
    value = np.nan_to_num(objective(theta, rows, 0).value, nan=-np.inf, neginf=-np.inf)
    outcome = np.where(np.isfinite(value), Outcome.STUCK, Outcome.NOWHERE)
    idle = np.zeros(len(theta))
    for size in SIDES:
        if not (at := np.flatnonzero(outcome == Outcome.STUCK)).size:
            break
        sides = units[at] * size
        found, height, noise = _shrink(objective, theta[at], box[at], constraints, rows[at], sides)
        gained = height > value[at] + noise
        idle[at] = ~(height > value[at] + noise + 1e-9) * (idle[at] + 1)
        outcome[idle >= 2] = Outcome.CORNER
        theta[at[gained]], value[at[gained]] = found[gained], height[gained]
    outcome[idle > 0] = Outcome.CORNER
    travel = box.distance(start, theta)
    gone = ~(np.abs(travel) < np.where(box.bounded, 15, 1e9 * units))
    outcome[gone.any(1) & np.isfinite(value)] = Outcome.LIMIT
    if (at := np.flatnonzero((outcome == Outcome.CORNER) | (outcome == Outcome.LIMIT))).size:
        poles = at[_on_pole(objective, theta[at], box[at], rows[at], units[at])]
        outcome[poles], gone[poles] = Outcome.POLE, False
    inverse = np.full((*theta.shape, theta.shape[1]), np.nan)
    return Peak(
        theta,
        value,
        objective(theta, rows, 0).noise,
        outcome,
        np.nan_to_num(np.sign(travel)) * gone,
        inverse,
    )


def _on_pole(
    objective: Objective, theta: ndarray, box: Box, rows: ndarray, units: ndarray
) -> ndarray:
    """Beside a pole, each hundredfold step away loses the same; beside a peak, ever more."""
    least = np.maximum(1e-10 * units, 16 * np.spacing(np.abs(theta)) / box.slopes(theta)[0])
    found = np.zeros(len(theta), bool)
    for side in np.vstack([np.eye(theta.shape[1]), -np.eye(theta.shape[1])]):
        near, middle, far = (
            objective(box.moved(theta, side * least * size), rows, 0).value
            for size in (1, 1e2, 1e4)
        )
        found |= (near - middle > 0.01) & (np.abs((middle - far) / (near - middle) - 1) < 0.25)
    return found


def _shrink(
    objective: Objective,
    centre: ndarray,
    box: Box,
    constraints: Constraints,
    rows: ndarray,
    sides: ndarray,
) -> tuple[ndarray, ndarray, ndarray]:
    """The best vertex once all are level, its value, and the rounding in that."""
    count, k = centre.shape

    def place(steps: ndarray, at: ndarray) -> ndarray:
        theta = box[at].moved(centre[at], steps * sides[at])
        return constraints.restored(theta, box[at], np.abs(sides[at]))

    def height(steps: ndarray, at: ndarray) -> ndarray:
        if not at.size:
            return np.empty(0)
        theta = place(steps, at)
        value = objective(theta, rows[at], 0).value
        return np.where(np.isfinite(value) & box[at].holds(theta).all(1), value, -np.inf)

    at, noise = np.arange(count), objective(centre, rows, 0).noise.clip(max=1e-9) / 10
    vertices = np.tile(np.eye(k + 1, k, -1), (count, 1, 1))
    heights = np.column_stack([height(vertices[:, j], at) for j in range(k + 1)])
    for _ in range(300 * k):
        order = np.argsort(-heights[at], axis=1, kind="stable")
        points, levels = vertices[at[:, None], order], heights[at[:, None], order]
        vertices[at], heights[at] = points, levels
        width = np.abs(points - points[:, :1]).max((1, 2))
        going = (levels[:, 0] - levels[:, -1] > noise[at]) & (width > 1e-13)
        at, points, levels = at[going], points[going], levels[going]
        if not at.size:
            break
        middle = points[:, :-1].mean(1)
        outward = middle - points[:, -1]
        reach, best = np.ones(at.size), height(middle + outward, at)
        second = np.select(
            [best > levels[:, 0], best > levels[:, -2], best > levels[:, -1]], [2, 0, 0.5], -0.5
        )
        again = np.flatnonzero(second)
        other = height(middle[again] + second[again, None] * outward[again], at[again])
        better = other > best[again]
        reach[again[better]], best[again[better]] = second[again[better]], other[better]
        moved = (best > levels[:, -1]) & ((second != 0.5) | (reach == 0.5))
        vertices[at[moved], -1] = (middle + reach[:, None] * outward)[moved]
        heights[at[moved], -1] = best[moved]
        lost = at[~moved]
        vertices[lost] = (vertices[lost] + vertices[lost, :1]) / 2
        for j in range(1, k + 1):
            heights[lost, j] = height(vertices[lost, j], lost)
    every, top = np.arange(count), heights.argmax(1)
    return place(vertices[every, top], every), heights[every, top], noise
