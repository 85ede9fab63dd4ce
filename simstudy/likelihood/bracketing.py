"""This module finds the limits of profile intervals by a series of restricted fits.

It serves where Newton's method cannot solve for a limit: from a maximum on a bound, at a kink or at
infinity, under constraints, and among several peaks.
"""

import numpy as np
from numpy import ndarray

from simstudy.likelihood.functions import ParamFunction, delta_method
from simstudy.likelihood.newton import newton
from simstudy.likelihood.objective import Evaluation, objective_values
from simstudy.likelihood.optima import Optima, Status
from simstudy.likelihood.restricted import Restriction, next_start, stepped
from simstudy.likelihood.space import Bounds
from simstudy.likelihood.surface import RETREATS

MOST_STEPS = 120  # enough to double out to a limit, and then to halve a bracket to `NARROWEST`
EXTREME_ITERATIONS = 24  # for the function's own maximum or minimum, from a point that is near it
TOLERANCE = 1e-7  # of the root of the likelihood-ratio statistic at a limit
# A step that is this share of the distance covered, or of the first step, shows an end or a jump.
NARROWEST = 1e-9
LONGEST_STEP = 4.0  # on the log or logit scale
# A profile has levelled off if a step closes less than this share of its gap to the cut-off.
LEVELLED_OFF = 1e-3
LEAST_STEPS = 3  # before a profile can be said to have levelled off
LEVELLING_RATIO = 0.75  # a profile that levels off falls by at most this share of its last fall
NO_FALL = 1e-9  # a fall in the log-likelihood that is only rounding
POLE = 0.01  # a restricted fit that is still rising this far above the supremum has found a pole
SATURATED = 1e-6  # a value this near an end of its range, relatively, has few digits left to move
LEAST_SHRINK = 0.05  # a smaller factor of Anderson and Björck's is replaced by the Illinois ½


def start_depth(z: float) -> float:
    """Return how far below the supremum a search may start: halfway to the cut-off z² / 2."""
    return z * z / 4


class Bracketing:
    """A bracketing seeks one limit for each of some data sets `rows`, on its entry of `sides`.

    It steps outwards until the cut-off is passed, and then uses false position (Anderson and
    Björck). `z` is the normal quantile of the interval's level.

    A *place* is a distance from the start, on the function's working scale. A *gap* is z less the
    root of the likelihood-ratio statistic, so it is positive within the interval and nearly linear.
    Each bracket has an `inner` place within the interval, and an `outer` one once that is known.
    """

    def __init__(self, restriction: Restriction, z: float, rows: ndarray, sides: ndarray) -> None:
        self.restriction, self.z, self.rows, self.sides = restriction, z, rows, sides
        surface, (function,) = restriction.surface, restriction.functions
        self.theta = self._start(function)
        """These are the params at the inner place."""
        self.origin, gradient = function.derivatives(self.theta, 1)
        self.range = self._range(function)
        error = np.sqrt(delta_method(gradient[:, None], surface.covariance[rows])[:, 0, 0])
        without_error = np.where(self.range.bounded, 1.0, np.abs(self.origin).clip(1) / 4)
        self.step = np.where(error > 0, z * error / self.range.slopes(self.origin), without_error)
        self.first_step = np.minimum(self.step, 1)
        self.inner, self.outer = np.zeros(len(rows)), np.full(len(rows), np.nan)
        self.inner_gap, self.outer_gap = np.full(len(rows), z), np.full(len(rows), np.nan)
        self.was_inside = np.ones(len(rows), bool)
        self.drift = np.zeros(self.theta.shape)
        """This is how the params move on their working scales for each unit of place."""
        self.last_value, self.last_step = surface.supremum[rows], np.zeros(len(rows))
        self.last_fall, self.steps_inside = np.zeros(len(rows)), np.zeros(len(rows), int)
        self.found = np.full(len(rows), np.nan)

    def _start(self, function: ParamFunction) -> ndarray:
        """Return a point within each interval, if possible one where the function can still move.

        On the way to a limit at infinity, a probability soon rounds to an end of its range.
        """
        surface, depth = self.restriction.surface, start_depth(self.z)
        theta = surface.interior_start(depth)[self.rows]
        if function.position is not None or not surface.working.constraints.linear:
            return theta
        value, (low, high) = function(theta), function.range
        room = np.minimum(value - low, high - value)
        stuck = np.flatnonzero(~(room > SATURATED * np.abs(value)))
        for share in RETREATS:
            if not stuck.size:
                break
            rows = self.rows[stuck]
            points = theta[stuck] + share * (surface.start[rows] - theta[stuck])
            heights = objective_values(surface.objective, points, rows)
            is_inside = heights > surface.supremum[rows] - depth
            theta[stuck[is_inside]], stuck = points[is_inside], stuck[~is_inside]
        return theta

    def _range(self, function: ParamFunction) -> Bounds:
        """Return the ends of the function's range. An angle has half a turn on each side."""
        surface, j = self.restriction.surface, function.position
        if j in surface.problem.periods:
            half_turn = surface.problem.periods[j] / 2
            return Bounds(self.origin - half_turn, self.origin + half_turn)
        if j is not None:
            return Bounds(surface.bounds.lower[self.rows, j], surface.bounds.upper[self.rows, j])
        return Bounds(*(np.full(len(self.rows), end) for end in function.range))

    def _value_at(self, which: ndarray, places: ndarray) -> ndarray:
        return self.range[which].moved(self.origin[which], self.sides[which] * places)

    def limits(self) -> ndarray:
        """Return the limits, with NaN for each that was not found."""
        going = np.flatnonzero(self.range.contain(self.origin))
        for _ in range(MOST_STEPS):
            if not going.size:
                break
            going = going[~self._advance(going)]
        return self.found

    def _advance(self, going: ndarray) -> ndarray:
        """Try one more place for each of these limits, and return whether its search is over."""
        surface, rows = self.restriction.surface, self.rows[going]
        step = self._next_step(going)
        place = self.inner[going] + step
        value = self._value_at(going, place)
        bounds, near = surface.bounds[rows], self.theta[going]
        guess = stepped(bounds, near, self.drift[going] * step[:, None])
        fit = self.restriction.fit(rows, value[:, None], guess, near)
        gap = self.z - np.sqrt(2 * np.maximum(surface.supremum[rows] - fit.value, 0))
        # A fit that stops short is still proof of a point within the interval.
        is_inside = (gap > 0) & (fit.is_supremum | (fit.status == Status.NOT_CONVERGED))
        is_outside, has_failed = fit.is_supremum & ~is_inside, ~(fit.is_supremum | is_inside)

        ends = self.range[going]
        at_cut_off = fit.is_supremum & (np.abs(gap) < TOLERANCE)
        never_falls = is_inside & self._has_levelled_off(going, step, fit)
        at_end_of_range = never_falls | (~ends.contain(value) & ~is_outside)
        is_unreachable = (fit.status == Status.NO_START) & ~at_end_of_range
        extreme = np.full(len(going), np.nan)
        if not self.restriction.only_holds and is_unreachable.any():
            extreme[is_unreachable] = self._extreme_within(going[is_unreachable])
        is_narrowest = step <= NARROWEST * np.maximum(self.inner[going], self.first_step[going])
        at_jump = is_narrowest & (~has_failed | (fit.status == Status.NO_START))
        self.found[going] = np.select(
            [at_cut_off, at_end_of_range, at_jump],
            [value, ends.ends(self.sides[going]), value],
            extreme,
        )

        point = next_start(fit)
        drift = bounds.distance(near, point) / step[:, None]
        self.drift[going[~has_failed]] = drift[~has_failed]
        self._move_inner_end(going[is_inside], place[is_inside], gap[is_inside])
        self._move_outer_end(going[is_outside], place[is_outside], gap[is_outside])
        moved = going[is_inside]
        self.last_fall[moved] = np.abs(self.last_value[moved] - fit.value[is_inside])
        self.theta[moved], self.last_value[moved] = point[is_inside], fit.value[is_inside]
        self.last_step[moved] = step[is_inside]
        self.steps_inside[moved] += 1
        longer = np.where(np.isnan(self.outer[going]), 2 * step, 2 * self.step[going])
        self.step[going] = np.where(has_failed, step / 4, longer)
        return at_cut_off | at_end_of_range | is_narrowest | ~np.isnan(extreme)

    def _next_step(self, going: ndarray) -> ndarray:
        """Return how far beyond the inner place to try: by false position, or else outwards."""
        width, inner_gap = self.outer[going] - self.inner[going], self.inner_gap[going]
        secant = width * inner_gap / (inner_gap - self.outer_gap[going])
        longest = np.where(self.range[going].bounded, LONGEST_STEP, np.inf)
        return np.fmin(np.fmin(self.step[going], secant), longest)

    def _has_levelled_off(self, going: ndarray, step: ndarray, fit: Optima) -> ndarray:
        """Return whether a fit within the interval shows that the cut-off will never be reached."""
        cut_off = self.restriction.surface.supremum[self.rows[going]] - self.z**2 / 2
        fall, room = np.abs(self.last_value[going] - fit.value), fit.value - cut_off
        is_level = np.isnan(self.outer[going]) & (self.steps_inside[going] >= LEAST_STEPS)
        is_level &= (step >= self.last_step[going]) & (fall <= LEVELLED_OFF * room)
        is_level &= fall <= LEVELLING_RATIO * self.last_fall[going] + NO_FALL
        is_on_pole = (fit.status == Status.AT_INFINITY) & (room > self.z**2 / 2 + POLE)
        return is_level | is_on_pole

    def _extreme_within(self, which: ndarray) -> ndarray:
        """Return the function's own maximum or minimum where it is in the interval, and else NaN.

        An entropy's interval ends so if a fair die is plausible.
        """
        surface, (function,) = self.restriction.surface, self.restriction.functions
        rows, sides = self.rows[which], self.sides[which]

        def signed(theta: ndarray, at: ndarray, order: int) -> Evaluation:
            value, *slopes = ((each.T * sides[at]).T for each in function.derivatives(theta, order))
            return Evaluation.of(value, function.precision * np.abs(value), *slopes)

        setting = np.arange(len(rows)), surface.bounds[rows], surface.working.constraints
        found = newton(signed, self.theta[which], *setting, iterations=EXTREME_ITERATIONS)
        is_within = (
            objective_values(surface.objective, found.params, rows)
            >= surface.supremum[rows] - self.z**2 / 2
        )
        return np.where(
            is_within & (found.status == Status.MAXIMUM), function(found.params), np.nan
        )

    def _move_inner_end(self, which: ndarray, place: ndarray, gap: ndarray) -> None:
        shrink = _anderson_bjorck_factor(gap, self.inner_gap[which])
        self.outer_gap[which] *= np.where(self.was_inside[which], shrink, 1)
        self.inner[which], self.inner_gap[which], self.was_inside[which] = place, gap, True

    def _move_outer_end(self, which: ndarray, place: ndarray, gap: ndarray) -> None:
        shrink = _anderson_bjorck_factor(gap, self.outer_gap[which])
        self.inner_gap[which] *= np.where(self.was_inside[which], 1, shrink)
        self.outer[which], self.outer_gap[which], self.was_inside[which] = place, gap, False


def _anderson_bjorck_factor(gap: ndarray, last_gap: ndarray) -> ndarray:
    """Return what the gap at one end of a bracket is multiplied by when the other moves twice."""
    factor = 1 - gap / last_gap
    return np.where(factor > LEAST_SHRINK, factor, 0.5)
