"""The profile log-likelihood of a function of the params, and the interval that it gives.

The interval holds the values around the estimate that the likelihood-ratio test accepts. It ends at
the edge of the function's range, which may be infinite, if the profile never falls far enough.
"""

from collections.abc import Sequence
from statistics import NormalDist

import numpy as np
from numpy import ndarray

from simstudy import kernels
from simstudy.likelihood.functions import ParamFunction, delta_method
from simstudy.likelihood.newton import newton
from simstudy.likelihood.objective import Evaluation, objective_values
from simstudy.likelihood.optima import Optima, Status
from simstudy.likelihood.restricted import Restriction, inner_point, predicted
from simstudy.likelihood.space import Bounds
from simstudy.likelihood.surface import RETREATS, Surface

DIRECT_STEPS = 12  # after which a limit is sought by bracketing instead
BRACKETING_STEPS = 120
TOLERANCE = 1e-7  # of the root of the likelihood-ratio statistic at a limit
# A step that is this share of the distance covered, or of the first step, shows an end or a jump.
NARROWEST = 1e-9
LONGEST_STEP = 4.0  # on the log or logit scale
# A profile has levelled off if a step closes less than this share of its gap to the cut-off.
LEVELLED_OFF = 1e-3
LEAST_STEPS = 3  # before a profile can be said to have levelled off
POLE = 0.01  # a restricted fit that is still rising this far above the supremum has found a pole
LEVELLING_RATIO = 0.75  # a profile that levels off falls by at most this share of its last fall
SATURATED = 1e-6  # a value this near an end of its range, relatively, has few digits left to move
LEAST_SHRINK = 0.05  # a smaller factor of Anderson and Björck's is replaced by the Illinois ½


def profile_log_likelihood(
    surface: Surface, functions: Sequence[ParamFunction], values: ndarray, row: int = 0
) -> ndarray:
    """Return one data set's profile less its supremum, at `values`, which are points × functions.

    It is −∞ at values that the data rule out, and NaN where the restricted fit fails.
    """
    found = Restriction(surface, functions).reach(np.full(len(values), row), values)
    return found.value - surface.supremum[row]


def profile_interval(
    surface: Surface, function: ParamFunction, level: float
) -> tuple[ndarray, ndarray]:
    """Return each data set's lower and upper limit, or NaN where a fit on the way failed."""
    z = NormalDist().inv_cdf(0.5 + level / 2)
    if composition := function.composition:
        # The interval is invariant. A linear predictor has limits even where the probability that
        # it gives has rounded to 1.
        outer, inner = composition
        inside = inner(surface.working.coordinates.to_model(surface.interior_start(z * z / 4)))
        return outer.image(*profile_interval(surface, inner, level), inside)
    restriction = Restriction(surface, [function])
    limits = np.array([_solved_directly(restriction, z, side) for side in (-1, 1)])
    sides, rows = np.nonzero(np.isnan(limits) & ~np.isnan(surface.supremum))
    if rows.size:
        limits[sides, rows] = _Bracketing(restriction, z, rows, 2 * sides - 1).limits()
    return limits[0], limits[1]


def _solved_directly(restriction: Restriction, z: float, side: int) -> ndarray:
    """Return the limits on one side that Newton's method finds from a plain peak; else NaN."""
    surface, (function,), kernel = restriction.surface, restriction.functions, kernels.profile
    limits, k = np.full(len(surface.supremum), np.nan), restriction.k
    if surface.working.constraints or surface.has_several_peaks or surface.problem.periods:
        return limits
    rows = np.flatnonzero(surface.is_plain)
    theta, evaluations = surface.peak.take(rows, 0), surface.at_peak.packed.take(rows, 0)
    multipliers, cuts = np.zeros(len(rows)), surface.supremum - z * z / 2
    gradients, hessians = np.eye(k)[[function.position or 0]], np.zeros((1, k, k))
    ends, workspace = np.full(surface.peak.shape, np.nan), (np.empty((5, k)), np.empty((2, k, k)))
    for _ in range(DIRECT_STEPS if rows.size else 0):
        if function.position is None:
            gradients, hessians = map(np.ascontiguousarray, function.derivatives(theta, 2)[1:])
        states, bounds = np.empty(len(rows), np.int8), surface.bounds
        kernel.step(
            theta,
            rows,
            bounds.lower,
            bounds.upper,
            evaluations,
            gradients,
            hessians,
            cuts,
            float(side),
            multipliers,
            states,
            *workspace,
        )
        if states.any():
            arrived, going = (np.flatnonzero(states == s) for s in (kernel.ARRIVED, kernel.GOING))
            ends[rows[arrived]] = theta.take(arrived, 0)
            rows, theta, multipliers = rows[going], theta.take(going, 0), multipliers[going]
        if not rows.size:
            break
        evaluations = surface.objective(theta, rows, 2).packed
    limits = function(ends)
    limits = np.where(side * (limits - function(surface.peak)) > 0, limits, np.nan)
    if surface.rival_starts:  # where another peak is above the cut-off, the interval goes on
        rows = np.flatnonzero(~np.isnan(limits))
        fits = Optima.unreached(ends[rows])
        fits.value[:], fits.status[:] = cuts[rows], Status.MAXIMUM
        limits[rows[restriction.move_to_rival_peaks(rows, limits[rows, None], fits)]] = np.nan
    return limits


class _Bracketing:
    """This finds confidence limits by restricted fits, where Newton's method has failed.

    It steps outwards until the cut-off is passed, and then uses false position (Anderson and
    Björck).

    Places are distances from the start on the function's working scale. A gap is z less the root of
    the likelihood-ratio statistic, so it is positive within the interval and nearly linear.
    """

    def __init__(self, restriction: Restriction, z: float, rows: ndarray, sides: ndarray) -> None:
        self.restriction, self.z, self.rows, self.sides = restriction, z, rows, sides
        surface, (function,) = restriction.surface, restriction.functions
        self.theta = self._start(function)
        self.origin, gradient = function.derivatives(self.theta, 1)
        self.range = self._range(function)
        error = np.sqrt(delta_method(gradient[:, None], surface.covariance[rows])[:, 0, 0])
        usual = np.where(self.range.bounded, 1.0, np.abs(self.origin).clip(1) / 4)
        self.step = np.where(error > 0, z * error / self.range.slopes(self.origin), usual)
        self.first_step = np.minimum(self.step, 1)
        self.inner, self.outer = np.zeros(len(rows)), np.full(len(rows), np.nan)
        self.inner_gap, self.outer_gap = np.full(len(rows), z), np.full(len(rows), np.nan)
        self.was_inside = np.ones(len(rows), bool)
        self.drift = np.zeros(self.theta.shape)
        """This is how the params move on their working scales for each unit of place."""
        self.last_value, self.last_step = surface.supremum[rows], np.zeros(len(rows))
        self.last_fall, self.successes = np.zeros(len(rows)), np.zeros(len(rows), int)
        self.found = np.full(len(rows), np.nan)

    def _start(self, function: ParamFunction) -> ndarray:
        """Return a point within each interval, if possible one where the function can still move.

        On the way to a limit at infinity, a probability soon rounds to an end of its range.
        """
        surface, depth = self.restriction.surface, self.z**2 / 4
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
        going = np.flatnonzero(self.range.contain(self.origin))
        for _ in range(BRACKETING_STEPS):
            if not going.size:
                break
            going = going[~self._advance(going)]
        return self.found

    def _advance(self, going: ndarray) -> ndarray:
        """Try one more place for each of these limits. Returns whether its search is over."""
        surface, rows, ends = self.restriction.surface, self.rows[going], self.range[going]
        inner, inner_gap = self.inner[going], self.inner_gap[going]
        is_bracketed = ~np.isnan(self.outer[going])
        secant = (self.outer[going] - inner) * inner_gap / (inner_gap - self.outer_gap[going])
        step = np.fmin(
            np.fmin(self.step[going], secant), np.where(ends.bounded, LONGEST_STEP, np.inf)
        )
        value = self._value_at(going, inner + step)
        bounds, near = surface.bounds[rows], self.theta[going]
        guess = predicted(bounds, near, self.drift[going] * step[:, None])
        fit = self.restriction.fit(rows, value[:, None], guess, near)
        gap = self.z - np.sqrt(2 * np.maximum(surface.supremum[rows] - fit.value, 0))
        # An ascent that stops short is still proof of a point within the interval.
        is_inside = (gap > 0) & (fit.is_supremum | (fit.status == Status.NOT_CONVERGED))
        is_outside, is_lost = fit.is_supremum & ~is_inside, ~(fit.is_supremum | is_inside)

        fall = np.abs(self.last_value[going] - fit.value)
        room = fit.value - (surface.supremum[rows] - self.z**2 / 2)
        is_level = is_inside & ~is_bracketed & (self.successes[going] >= LEAST_STEPS)
        is_level &= (step >= self.last_step[going]) & (fall <= LEVELLED_OFF * room)
        is_level &= fall <= LEVELLING_RATIO * self.last_fall[going] + 1e-9
        is_level |= is_inside & (fit.status == Status.AT_INFINITY) & (room > self.z**2 / 2 + POLE)
        at_end = is_level | (~ends.contain(value) & ~is_outside)
        is_unreachable = (fit.status == Status.NO_START) & ~at_end
        extreme = np.full(len(going), np.nan)
        if not self.restriction.only_holds and is_unreachable.any():
            extreme[is_unreachable] = self._extreme_within(going[is_unreachable])
        at_cut = fit.is_supremum & (np.abs(gap) < TOLERANCE)
        is_shut = step <= NARROWEST * np.maximum(inner, self.first_step[going])
        is_edge = is_shut & (~is_lost | (fit.status == Status.NO_START))
        self.found[going] = np.select(
            [at_cut, at_end, is_edge], [value, ends.ends(self.sides[going]), value], extreme
        )

        point = inner_point(fit)
        drift = bounds.distance(near, point) / step[:, None]
        self.drift[going[~is_lost]] = drift[~is_lost]
        self._narrow(going, is_inside, is_outside, inner + step, gap)
        moved = going[is_inside]
        self.theta[moved], self.last_value[moved] = point[is_inside], fit.value[is_inside]
        self.last_fall[moved], self.last_step[moved] = fall[is_inside], step[is_inside]
        self.successes[moved] += 1
        longer = np.where(np.isnan(self.outer[going]), 2 * step, 2 * self.step[going])
        self.step[going] = np.where(is_lost, step / 4, longer)
        return at_cut | at_end | is_shut | ~np.isnan(extreme)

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
        found = newton(signed, self.theta[which], *setting, iterations=DIRECT_STEPS * 2)
        is_within = (
            objective_values(surface.objective, found.params, rows)
            >= surface.supremum[rows] - self.z**2 / 2
        )
        return np.where(
            is_within & (found.status == Status.MAXIMUM), function(found.params), np.nan
        )

    def _narrow(
        self, going: ndarray, is_inside: ndarray, is_outside: ndarray, places: ndarray, gap: ndarray
    ) -> None:
        """Move one end of each bracket. If the same end moves twice, the other's gap is shrunk."""
        ends = (self.inner, self.inner_gap), (self.outer, self.outer_gap)
        for mask, inside in ((is_inside, True), (is_outside, False)):
            (own_places, own_gaps), (_, other_gaps) = ends if inside else ends[::-1]
            which = going[mask]
            shrink = 1 - gap[mask] / own_gaps[which]
            is_repeat = self.was_inside[which] == inside
            other_gaps[which] *= np.where(
                is_repeat, np.where(shrink > LEAST_SHRINK, shrink, 0.5), 1
            )
            own_places[which], own_gaps[which] = places[mask], gap[mask]
            self.was_inside[which] = inside
