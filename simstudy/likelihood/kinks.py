"""The maximum of a likelihood that is a polygon in its location, as the Laplace distribution's is.

It has a kink at each observation. Bisection over those finds where the slope changes sign.
"""

import numpy as np
from numpy import ndarray

from simstudy.likelihood.constraints import Constraints
from simstudy.likelihood.newton import Outcome, Peak, climb
from simstudy.likelihood.objective import Objective, Point
from simstudy.likelihood.space import Box

TURNS = 6


def summit(
    objective: Objective,
    start: ndarray,
    box: Box,
    free: Constraints,
    rows: ndarray,
    shift: int,
    x: ndarray,
) -> Peak:
    """Turn by turn, the best location and the best of the other params, until the slopes agree.

    `x` holds each row's observations in rising order. A level top gives its midpoint. Rows that
    do not settle stay at `NOWHERE`.
    """
    theta, at, peak = start.copy(), np.arange(len(start)), Peak.unreached(start)
    if theta.shape[1] > 1:
        theta = _Line(objective, theta, rows, shift).across(box, free)[0]
    for _ in range(TURNS):
        line = _Line(objective, theta[at], rows[at], shift)
        theta[at, shift], smooth = line.top(x[at])
        if (inner := at[smooth]).size:
            found = climb(objective, theta[inner], box[inner], free, rows[inner], 15)
            peak.replace(inner, found, found.outcome == Outcome.MAXIMUM)
        at = at[peak.outcome[at] != Outcome.MAXIMUM]
        settled = box[at].holds(theta[at]).all(1)
        if theta.shape[1] > 1 and at.size:
            line = _Line(objective, theta[at], rows[at], shift)
            theta[at], level = line.across(box[at], free)
            settled &= level
        if not at.size:
            break
        line, place = _Line(objective, theta[at], rows[at], shift), theta[at, shift]
        left, right = (line.slope(np.nextafter(place, side)) for side in (-np.inf, np.inf))
        settled &= (left >= 0) & (right <= 0)
        if (done := at[settled]).size:
            peak.theta[done], peak.outcome[done] = theta[done], Outcome.CORNER
            peak.value[done], peak.noise[done] = objective(theta[done], rows[done], 0)[:2]
        if not (at := at[~settled]).size:
            break
    return peak


class _Line:
    """The objective along the location, through a point in each row."""

    def __init__(self, objective: Objective, theta: ndarray, rows: ndarray, shift: int) -> None:
        self.objective, self.theta, self.rows, self.shift = objective, theta, rows, shift

    def slope(self, place: ndarray) -> ndarray:
        point = self.theta.copy()
        point[:, self.shift] = place
        return self.objective(point, self.rows, 2).gradient[:, self.shift]

    def top(self, x: ndarray) -> tuple[ndarray, ndarray]:
        """The highest place, and whether it is a smooth top between two observations."""
        every, last = np.arange(len(x)), x.shape[1] - 1
        low, high = np.zeros(len(x), int), np.full(len(x), last)
        while (low < high).any():
            middle = (low + high) // 2
            rising = self.slope(np.nextafter(x[every, middle], np.inf)) > 0
            low, high = (
                np.where(rising, np.minimum(middle + 1, high), low),
                np.where(rising, high, middle),
            )
        before, here = x[every, (low - 1).clip(0)], x[every, low]
        after = x[every, (x <= here[:, None]).sum(1).clip(max=last)]
        left, right = (self.slope(np.nextafter(here, side)) for side in (-np.inf, np.inf))
        smooth = (left < 0) | (right > 0)
        return here / 2 + np.select([left < 0, right == 0], [before, after], here) / 2, smooth

    def across(self, box: Box, free: Constraints) -> tuple[ndarray, ndarray]:
        """The best of the other params at this location, and whether that is a true maximum."""
        rest, theta = np.delete(np.arange(self.theta.shape[1]), self.shift), self.theta.copy()

        def held(others: ndarray, at: ndarray, order: int) -> Point:
            point = self.theta[at]
            point[:, rest] = others
            value, noise, gradient, hessian = self.objective(point, self.rows[at], order)
            return Point(value, noise, gradient[:, rest], hessian[:, rest][:, :, rest])

        within = Box(box.lower[:, rest], box.upper[:, rest])
        found = climb(held, theta[:, rest], within, free, np.arange(len(theta)), 30)
        theta[:, rest] = found.theta
        return theta, found.outcome == Outcome.MAXIMUM
