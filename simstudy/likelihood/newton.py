"""Newton's method for many maxima at once, within bounds and along equality constraints."""

from dataclasses import dataclass, fields
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from simstudy.likelihood.constraints import Constraints, pseudoinverse, tangent
from simstudy.likelihood.objective import Objective, Point
from simstudy.likelihood.space import Box

SETTLED = 1e-11  # the square of a step in standard errors; the error after it is about this
LEAVING = 1e-9  # what is left to gain when a param that is still on the move is given up
ROUNDS = 300


class Outcome(IntEnum):
    MAXIMUM = 0  # a stationary point whose second derivatives show it to be a maximum
    CORNER = 1  # a maximum that has no second derivatives
    LIMIT = 2  # the objective levels off as some params go to a bound or to infinity
    FLAT = 3
    UNBOUNDED = 4
    STUCK = 5
    ROUNDED = 6  # the objective's terms cancel, and what is left is rounding
    NOWHERE = 7  # not finite at the start


@dataclass
class Peak:
    """Where each row's climb ended. `heading` is ±1 for a param on its way to an end, else 0.

    `inverse` is the inverse of minus the Hessian along the constraints, in the params' own units.
    """

    theta: ndarray
    value: ndarray
    noise: ndarray
    outcome: ndarray
    heading: ndarray
    inverse: ndarray

    def replace(self, rows: ndarray, other: "Peak", chosen: ndarray) -> None:
        """Take the `chosen` rows of `other`, whose rows stand for these `rows`."""
        for each in fields(self):
            getattr(self, each.name)[rows[chosen]] = getattr(other, each.name)[chosen]


class _Direction(NamedTuple):
    step: ndarray
    gain: ndarray  # twice the rise that the quadratic model expects
    least: ndarray  # the least curvature, with the diagonal scaled to 1; 0 if it may be 0
    scale: ndarray
    inverse: ndarray


def climb(
    objective: Objective,
    start: ndarray,
    box: Box,
    constraints: Constraints,
    rows: ndarray,
    rounds: int = ROUNDS,
    unit: float = 1.0,
) -> Peak:
    """From a `start` for each of the objective's `rows`. Tolerances are multiples of `unit`.

    Every row keeps its own step and stops by its own rule. A step that does not raise the
    objective is cut back, and curvature of the wrong sign is reversed, so that each step goes up.
    """
    count, k = start.shape
    scale = np.where(box.bounded, 1.0, np.abs(start).clip(1))
    trial = start = constraints.restored(start, box, scale)
    nowhere = np.full(count, Outcome.NOWHERE)
    peak = Peak(
        start.copy(),
        np.full(count, -np.inf),
        np.zeros(count),
        nowhere,
        0 * scale,
        np.full((count, k, k), np.nan),
    )
    step, first_scale, moving = np.zeros((count, k)), 0 * scale, np.zeros((count, k), bool)
    gain, noise, length, calm, run, least = np.zeros((6, count))
    radius, active = np.full(count, 2.0), np.arange(count)
    for turn in range(rounds):
        point = objective(trial, rows[active], 2)
        rise = point.value - peak.value[active] + np.minimum(point.noise, noise[active])
        finite = np.isfinite(point.value + point.gradient.sum(1) + point.hessian.sum((1, 2)))
        good = finite & (rise >= 1e-4 * (length * gain)[active]) & box[active].holds(trial).all(1)
        worse, at = active[~good], active[good]
        length[worse] /= np.where(finite[~good], 4, 16)
        radius[worse] = 2.0
        worse = worse[length[worse] ** 2 * gain[worse] > 1e-16 * unit]

        point, theta, within = Point(*(field[good] for field in point)), trial[good], box[at]
        # The params themselves are rounded too, which matters for data far from 0.
        grain = 1e-15 * np.abs(theta)
        grain *= np.abs(point.gradient) + grain * np.abs(point.hessian.diagonal(0, 1, 2))
        noise[at] = point.noise + grain.sum(1)
        found = _direction(point, theta, within, constraints, scale[at], SETTLED * unit + noise[at])
        size = np.abs(found.step)
        if turn == 0:
            first_scale[at] = found.scale
        far = np.maximum(1e-2 * np.abs(theta - start[at]), 1e-3 * first_scale[at])
        # Near a maximum each step is far shorter than the last; on the way to a limit it is not.
        moving[at] = (size > np.where(within.bounded, 0.05, far)) & (found.step * step[at] > 0)
        moving[at] &= size > 0.5 * np.abs(step[at])
        peak.theta[at], peak.value[at], peak.inverse[at] = theta, point.value, found.inverse
        run[at], peak.noise[at] = moving[at].any(1) * (run[at] + 1), point.noise
        step[at], gain[at], scale[at] = found.step, found.gain, found.scale

        least[at] = found.least
        concave = found.least >= 0
        settled = concave & (found.gain < SETTLED * unit + noise[at])
        leaving = concave & (found.gain < LEAVING * unit + noise[at]) & (run[at] >= 4)
        calm[at] += settled & (run[at] < 2)
        # Along a ridge, curvature can only be told from 0 once the gradient is down to rounding.
        plain = (found.least > 1e-3) & ((size * within.bounded).max(1) < 0.05)
        done = settled & (plain | (calm[at] >= 3))
        peak.outcome[at] = np.select(
            [leaving, done & (found.least > 0), done],
            [Outcome.LIMIT, Outcome.MAXIMUM, Outcome.FLAT],
            Outcome.STUCK,
        )
        reach = np.where(within.bounded, 1, np.maximum(np.abs(theta).clip(1), first_scale[at]))
        length[at] = np.minimum(radius[at] / (size / reach).max(1), 1)
        radius[at] = np.minimum(radius[at] * np.where(length[at] < 1, 2, 1), 16)
        active = np.sort(np.concatenate([worse, at[peak.outcome[at] == Outcome.STUCK]]))
        if not active.size:
            break
        trial = box[active].moved(peak.theta[active], length[active, None] * step[active])
        trial = constraints.restored(trial, box[active], scale[active])

    if (at := np.flatnonzero(peak.outcome == Outcome.MAXIMUM)).size:
        last = box[at].moved(peak.theta[at], step[at])
        peak.theta[at] = constraints.restored(last, box[at], scale[at])
    travel = box.distance(start, peak.theta)
    gone = np.abs(travel) > np.where(box.bounded, 20, 1e9 * first_scale)
    stuck = peak.outcome == Outcome.STUCK
    peak.outcome[stuck & (least == 0) & (gain < 1e-3 * unit)] = Outcome.FLAT
    peak.outcome[(stuck | (peak.outcome == Outcome.FLAT)) & gone.any(1)] = Outcome.UNBOUNDED
    peak.outcome[stuck & (gain < 1e-4 * unit) & (run >= 4)] = Outcome.LIMIT
    peak.heading = np.sign(step) * moving * (peak.outcome == Outcome.LIMIT)[:, None]
    peak.heading += np.sign(travel) * gone * (peak.outcome == Outcome.UNBOUNDED)[:, None]
    return peak


def _direction(
    point: Point,
    theta: ndarray,
    box: Box,
    constraints: Constraints,
    scale: ndarray,
    tolerance: ndarray,
) -> _Direction:
    """Newton's step for the Lagrangian, on the scale of `Box.moved`."""
    (slope, bend), diagonal = box.slopes(theta), np.arange(theta.shape[1])
    gradient, hessian = point.gradient, point.hessian
    if constraints:
        _, _, normals, bends = constraints(theta)
        pulls = multipliers(gradient, normals, slope * scale)
        gradient = gradient - np.einsum("rc,rck->rk", pulls, normals)
        hessian = hessian - np.einsum("rc,rckl->rkl", pulls, bends)
    gradient = gradient * slope
    curvature = -hessian * slope[:, :, None] * slope[:, None]
    curvature[:, diagonal, diagonal] -= gradient * bend
    own = np.maximum(np.abs(curvature[:, diagonal, diagonal]), np.abs(gradient) * box.bounded / 1e3)
    scale = np.where(own > 0, 1 / np.sqrt(own), scale)
    curvature = curvature * scale[:, :, None] * scale[:, None]
    gradient *= scale
    if constraints:
        along = tangent(normals * (slope * scale)[:, None])
        curvature = along @ curvature @ along + np.eye(diagonal.size) - along
    inverse, least, downhill = _reversed_inverse(curvature)
    if constraints:
        inverse = along @ inverse @ along
    step = np.einsum("rkl,rl->rk", inverse, gradient)
    gain = np.einsum("rk,rk->r", step, gradient)
    # Beside a curved ridge, the curvature along it is of the order of the gradient.
    doubt = np.minimum(10 * np.abs(gradient).max(1), 1e-3) + np.where(least < 0, 1e-8, 1e-11)
    least = np.where(np.abs(least) < doubt, 0.0, least)
    if (saddle := (least < 0) & (gain < 1e3 * tolerance)).any():
        side = np.einsum("rk,rk->r", downhill, gradient)[saddle, None]
        step[saddle] += np.copysign(1, side) * downhill[saddle]
        gain[saddle] -= least[saddle] * 1e-6
    unit = slope * scale
    return _Direction(step * scale, gain, least, scale, inverse * unit[:, :, None] * unit[:, None])


def multipliers(gradient: ndarray, normals: ndarray, unit: ndarray) -> ndarray:
    """The λ that comes closest to ∇f = Σ λ·∇c, with each param measured in its `unit`."""
    return np.einsum("rk,rkc->rc", gradient * unit, pseudoinverse(normals * unit[:, None]))


def _reversed_inverse(matrices: ndarray) -> tuple[ndarray, ndarray, ndarray]:
    """Each inverse, with negative eigenvalues made positive; about the least; and its vector.

    Elimination over all the rows at once is many times as fast as LAPACK on each, and serves
    wherever the pivots are safely positive.
    """
    inverse = np.moveaxis(matrices, 0, -1).copy()
    least, vectors = np.full(len(matrices), np.inf), np.zeros(matrices.shape[:2])
    for j in range(len(inverse)):
        pivot, column = inverse[j, j].copy(), inverse[:, j].copy()
        least, ratios = np.minimum(least, pivot), column / pivot
        inverse -= ratios[:, None] * column
        inverse[j], inverse[:, j], inverse[j, j] = ratios, ratios, -1 / pivot
    inverse = -np.moveaxis(inverse, -1, 0)
    if (doubtful := ~(least > 1e-9)).any():
        values, axes = np.linalg.eigh(np.nan_to_num(matrices[doubtful], posinf=0, neginf=0))
        inverse[doubtful] = (axes / np.abs(values).clip(1e-14)[:, None]) @ axes.mT
        least[doubtful], vectors[doubtful] = values[:, 0], axes[:, :, 0]
    return inverse, least, vectors
