"""Newton's method for many maxima at once, within bounds and along equality constraints."""

from dataclasses import dataclass, fields
from enum import IntEnum

import numpy as np
from numpy import ndarray

from simstudy import kernels
from simstudy.likelihood.constraints import Constraints, pseudoinverse
from simstudy.likelihood.objective import Objective
from simstudy.likelihood.space import Box

ROUNDS = 300


class Outcome(IntEnum):
    MAXIMUM = 0  # a stationary point whose second derivatives show it to be a maximum
    CORNER = 1  # a maximum that has no second derivatives
    LIMIT = 2  # the objective levels off as some params go to a bound or to infinity
    FLAT = 3
    UNBOUNDED = 4
    POLE = 5  # the objective is infinite at a point, and only rounding stopped the search there
    STUCK = 6
    ROUNDED = 7  # the objective's terms cancel, and what is left is rounding
    NOWHERE = 8  # not finite at the start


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

    @classmethod
    def unreached(cls, start: ndarray) -> "Peak":
        count, k = start.shape
        return cls(
            start.copy(),
            np.full(count, -np.inf),
            np.zeros(count),
            np.full(count, Outcome.NOWHERE, np.int64),
            np.zeros((count, k)),
            np.full((count, k, k), np.nan),
        )

    def __getitem__(self, rows: slice | ndarray) -> "Peak":
        return Peak(*(getattr(self, each.name)[rows] for each in fields(self)))

    def replace(self, rows: ndarray, other: "Peak", chosen: ndarray) -> None:
        """Take the `chosen` rows of `other`, whose rows stand for these `rows`."""
        for each in fields(self):
            getattr(self, each.name)[rows[chosen]] = getattr(other, each.name)[chosen]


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
    by_param, by_row, active = np.zeros((5, count, k)), np.zeros((count, 7)), np.arange(count)
    origin, step, scale, first_scale, moving = by_param
    gain, _, length, _, run, least, radius = by_row.T  # with the noise, and the calm turns
    scale[:], radius[:] = np.where(box.bounded, 1.0, np.abs(start).clip(1)), 2.0
    origin[:] = trial = start = constraints.restored(start, box, scale)
    peak = Peak.unreached(origin)
    within, tops = box, (peak.theta, peak.value, peak.noise, peak.outcome, peak.inverse)
    for _ in range(rounds):
        value, noise, gradient, hessian = objective(trial, rows[active], 2)
        slope, bend = within.slopes(trial)
        point = _dense(value, noise, gradient.T, hessian.transpose(1, 2, 0))
        lagrangian = (*point[2:], np.empty((len(trial), 0, k)))
        if constraints:
            _, _, normals, bends = constraints(trial)
            pulls = multipliers(gradient, normals, slope * scale[active])
            lagrangian = _dense(
                gradient.T - np.einsum("rc,rck->kr", pulls, normals),
                point[3] - np.einsum("rc,rckl->klr", pulls, bends),
                np.nan_to_num(normals, posinf=0, neginf=0),
            )
        place = _dense(trial, within.holds(trial), within.bounded, slope, bend)
        active = kernels.newton.advance(
            active, place, point, lagrangian, tops, by_param, by_row, float(unit)
        )
        if not active.size:
            break
        within, ahead = box[active], (step.take(active, 0).T * length[active]).T
        trial = within.moved(peak.theta.take(active, 0), ahead)
        if constraints:
            trial = constraints.restored(trial, within, scale[active])

    if (at := np.flatnonzero(peak.outcome == Outcome.MAXIMUM)).size:
        within = box[at]
        last = within.moved(peak.theta.take(at, 0), step.take(at, 0))
        peak.theta[at] = constraints.restored(last, within, scale.take(at, 0))
    if at.size == count:
        return peak
    travel = box.distance(start, peak.theta)
    gone = np.abs(travel) > np.where(box.bounded, 20, 1e9 * first_scale)
    stuck = peak.outcome == Outcome.STUCK
    peak.outcome[stuck & (least == 0) & (gain < 1e-3 * unit)] = Outcome.FLAT
    peak.outcome[(stuck | (peak.outcome == Outcome.FLAT)) & gone.any(1)] = Outcome.UNBOUNDED
    peak.outcome[stuck & (gain < 1e-4 * unit) & (run >= 4)] = Outcome.LIMIT
    peak.heading = np.sign(step) * moving * (peak.outcome == Outcome.LIMIT)[:, None]
    peak.heading += np.sign(travel) * gone * (peak.outcome == Outcome.UNBOUNDED)[:, None]
    return peak


def _dense(*arrays: ndarray) -> tuple[ndarray, ...]:
    """In one layout, so that the kernel is compiled once."""
    return tuple(a if a.flags.carray else np.array(a, order="C") for a in arrays)


def multipliers(gradient: ndarray, normals: ndarray, unit: ndarray) -> ndarray:
    """The λ that comes closest to ∇f = Σ λ·∇c, with each param measured in its `unit`."""
    return np.einsum("rk,rkc->rc", gradient * unit, pseudoinverse(normals * unit[:, None]))
