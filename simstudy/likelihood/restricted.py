"""This module maximises a likelihood while some functions of the params have given values.

Those values may differ by data set. Tests and profiles are both made of such restricted fits, which
is why they agree.
"""

from collections.abc import Sequence

import numpy as np
from numpy import ndarray

from simstudy.likelihood.barrier import maximize_with_barrier
from simstudy.likelihood.effort import BROAD
from simstudy.likelihood.function_constraints import FunctionConstraints
from simstudy.likelihood.functions import ParamFunction
from simstudy.likelihood.kinks import kink_searches
from simstudy.likelihood.newton import newton
from simstudy.likelihood.objective import NEGLIGIBLE, Evaluation, Objective
from simstudy.likelihood.optima import Optima, Status
from simstudy.likelihood.search import ITERATIONS_AMONG_KINKS
from simstudy.likelihood.space import Bounds
from simstudy.likelihood.starts import ranked_starts
from simstudy.likelihood.surface import Surface

ITERATIONS = 150  # of one local search
MOST_STAGES = 60  # on the way to a restriction that cannot be reached at once
SHORTEST_STAGE = 1e-4  # as a share of the remaining way; after a shorter one, it is given up
FIRST_RETREAT = 0.9  # the share of the way that is tried first when the whole of it has failed
ARRIVED = 1e-8  # the share of the way that may remain, where the formula fails at its very end
LONGEST_STEP = 2.0  # on the log or logit scale
JITTER = 0.05  # on the working scale; it takes a start off a point at which a function has no slope
KINK_BEAM = 2  # how many of the best observations along a kink are looked into
WINNING_MARGIN = 1e-7  # the difference in log-likelihood by which another peak must win


class Restriction:
    """A restriction fits a surface's data sets with each of some `functions` at a given value.

    A function that is a coordinate is held. Any other becomes a constraint.
    """

    def __init__(self, surface: Surface, functions: Sequence[ParamFunction]) -> None:
        self.surface, working = surface, surface.working
        self.functions = [each.in_coordinates(working.coordinates) for each in functions]
        self.k = k = len(working.density.space.free)
        self.columns: list[int] = []
        """These are the columns of a point that hold the functions' values.

        A point has a column for each param, and then one for each function that is a constraint.
        """
        others: list[ParamFunction] = []
        for each in self.functions:
            if each.position is None or each.position in self.columns:
                self.columns.append(k + len(others))
                others.append(each)
            else:
                self.columns.append(each.position)
        self.held = np.isin(np.arange(k + len(others)), self.columns)
        self.constraints = working.constraints
        if others:
            self.constraints = FunctionConstraints(
                working.density.space, working.constraints.terms, tuple(others)
            )

    @property
    def only_holds(self) -> bool:
        """Return whether every function is a coordinate."""
        return len(self.held) == self.k

    def values(self, theta: ndarray) -> ndarray:
        """Return the functions' values, points × functions."""
        return np.column_stack([each(theta) for each in self.functions])

    def reach(self, rows: ndarray, wanted: ndarray) -> Optima:
        """Return the fits at the `wanted` values, which are data sets × functions.

        Where a fit cannot be made at once, the values move there from the supremum in stages.
        The value is −∞ where the data rule the restriction out, and NaN where the fit failed.
        """
        theta = self.surface.interior_start().take(rows, 0)
        here = self.values(theta)
        whole_way, share = np.abs(wanted - here), np.ones(len(rows))
        result = Optima.unreached(theta)
        result.value[np.isnan(self.surface.supremum[rows])] = np.nan
        is_possible = self._is_within_bounds(rows, wanted)
        going = np.flatnonzero(is_possible & ~np.isnan(result.value))
        for stage in range(MOST_STAGES):
            if not going.size:
                break
            is_last, at = share[going] == 1, rows[going]
            aim, near = wanted.take(going, 0), theta.take(going, 0)
            short = going[~is_last]
            aim[~is_last] += (1 - share[short, None]) * (here[short] - wanted[short])
            guess = self._quadratic_guess(at, aim, near) if stage == 0 else near
            found = self.fit(at, aim, guess, near)
            if stage == 0 and len(going) == len(rows) and found.is_supremum.all():
                return found
            arrived = found.is_supremum & (
                is_last | (np.abs(wanted[going] - aim) <= ARRIVED * whole_way[going]).all(1)
            )
            result[going[arrived]] = found[arrived]
            reached = going[found.is_supremum]
            theta[reached] = next_start(found)[found.is_supremum]
            here[reached] = aim[found.is_supremum]
            shorter = np.where(is_last, FIRST_RETREAT, share[going] / 4)
            share[going] = np.where(found.is_supremum, np.minimum(4 * share[going], 1), shorter)
            is_over = (share[going] < SHORTEST_STAGE) | (stage == MOST_STAGES - 1)
            failed = is_over & ~found.is_supremum & (found.status != Status.NO_START)
            result.value[going[failed]] = np.nan
            going = going[~(arrived | is_over)]
        return result

    def fit(self, rows: ndarray, values: ndarray, guess: ndarray, near: ndarray) -> Optima:
        """Return the restricted fits from a `guess`.

        `near` is a fit at nearby values, from which one that fails is tried again. Other peaks are
        sought where the surface may have them.
        """
        found = self._maximize(rows, values, guess)
        if not found.is_supremum.all():
            self._retry(rows, values, found, guess, near)
        # Such a fit is on its way to a pole of the density. No test rejects there.
        found.status[~found.is_supremum & self._exceeds_supremum(found, rows)] = Status.AT_INFINITY
        # Far out, the likelihood is too level to show that a higher peak has arisen further in.
        is_lower = found.value < self.surface.supremum[rows] - NEGLIGIBLE
        at = np.flatnonzero(found.is_supremum & ~found.is_estimate & is_lower)
        self._try_starts(rows, values, found, at, self.surface.start[rows[at]])
        if self.surface.has_several_peaks and not self.held[: self.k].all():
            self._try_starts(rows, values, found, *self._usual_starts(rows, values))
        self.move_to_rival_peaks(rows, values, found)
        return found

    def move_to_rival_peaks(self, rows: ndarray, values: ndarray, best: Optima) -> ndarray:
        """Replace each fit of `best` by any higher peak that the model's `rival_starts` lead to.

        Returns whether each was replaced. A peak that wins is challenged in its turn.
        """
        has_moved, propose = np.zeros(len(rows), bool), self.surface.rival_starts
        if propose is None or self.held[: self.k].all():
            return has_moved
        challenged = np.flatnonzero(best.is_estimate)
        while challenged.size:
            theta = best.params[challenged]
            normals = np.stack([each.derivatives(theta, 1)[1] for each in self.functions], 1)
            at, starts = propose(theta, rows[challenged], normals)
            challenged = self._try_starts(rows, values, best, challenged[at], starts)
            has_moved[challenged] = True
        return has_moved

    def _retry(
        self, rows: ndarray, values: ndarray, found: Optima, guess: ndarray, near: ndarray
    ) -> None:
        """Refit the failures from `near`, from beside that, and from an ordinary point."""
        bounds = self.surface.bounds[rows]
        steps = JITTER * np.where(bounds.bounded, 1, np.abs(near).clip(JITTER))
        steps *= np.cos(np.arange(self.k))  # unequal, to break any symmetry
        tried = guess
        for start in (near, bounds.moved(near, steps), self.surface.start[rows]):
            failed = ~(found.is_supremum | self._exceeds_supremum(found, rows))
            if (again := np.flatnonzero(failed & (start != tried).any(1))).size:
                other = self._maximize(rows[again], values[again], start[again])
                better = other.status < found.status[again]
                found[again[better]] = other[better]
            tried = near

    def _exceeds_supremum(self, found: Optima, rows: ndarray) -> ndarray:
        is_precise = found.status != Status.LOST_IN_ROUNDING
        return is_precise & (found.value > self.surface.supremum[rows] + NEGLIGIBLE)

    def _is_within_bounds(self, rows: ndarray, values: ndarray) -> ndarray:
        within, bounds = np.ones(len(rows), bool), self.surface.bounds
        for at, j in enumerate(self.columns):
            if j < self.k:
                within &= values[:, at] >= bounds.lower[rows, j]
                within &= values[:, at] <= bounds.upper[rows, j]
        return within

    def _quadratic_guess(self, rows: ndarray, values: ndarray, start: ndarray) -> ndarray:
        """Return the fit of a log-likelihood that is quadratic on the working scales."""
        surface = self.surface
        if len(self.functions) > 1 or not self.only_holds or self.k == 1:
            return start
        (j,), bounds = self.columns, surface.bounds[rows]
        slopes = bounds.slopes(start)
        regression = surface.covariance[rows, :, j] / slopes
        own = Bounds(bounds.lower[:, j], bounds.upper[:, j]).distance(start[:, j], values[:, 0])
        return stepped(bounds, start, regression * (own / regression[:, j])[:, None])

    def _usual_starts(self, rows: ndarray, values: ndarray) -> tuple[ndarray, ndarray]:
        """Return the starts of a broad search, after the position in `rows` of each."""
        surface, given = self.surface, np.full((len(rows), len(self.held)), np.nan)
        given[:, self.columns] = values
        starts = ranked_starts(
            surface.working,
            surface.observations[rows],
            surface.bounds[rows],
            *(BROAD.combinations, BROAD.best_starts, BROAD.extreme_starts),
            given=given[:, : self.k],
        )
        return np.tile(np.arange(len(rows)), len(starts)), np.vstack([*starts])

    def _try_starts(
        self, rows: ndarray, values: ndarray, best: Optima, at: ndarray, starts: ndarray
    ) -> ndarray:
        """Maximise from starts for the positions `at`, and keep in `best` the peaks that beat it.

        Returns the positions at which one did.
        """
        if not at.size:
            return at
        at, found = _highest(at, self._maximize(rows[at], values[at], starts))
        wins = ~best.is_supremum[at] | (found.value > best.value[at] + WINNING_MARGIN)
        best[at[wins]] = found[wins]
        return at[wins]

    def _maximize(self, rows: ndarray, values: ndarray, start: ndarray) -> Optima:
        """Maximise from each `start` with the functions at `values`."""
        bounds, extra = self.surface.bounds[rows], len(self.held) - self.k
        points = np.array(start)
        if extra:
            widths = (0, 0), (0, extra)
            points = np.pad(start, widths)
            lower = np.pad(bounds.lower, widths, constant_values=-np.inf)
            bounds = Bounds(lower, np.pad(bounds.upper, widths, constant_values=np.inf))
        points[:, self.columns] = values
        kinks = [k for k in self.surface.working.coordinates.kinks if not self.held[k.position]]
        if kinks:
            found = self._maximize_piecewise(rows, points, bounds)
        else:
            found = self._maximize_smooth(rows, points, bounds)
            self._retry_with_barrier(rows, points, bounds, found)
        if not extra:
            return found
        own = np.s_[:, : self.k]
        return Optima(
            found.params[own],
            found.value,
            found.status,
            found.direction[own],
            found.on_edge[own],
            found.covariance[:, : self.k, : self.k],
            found.plateau_start[own],
        )

    def _maximize_smooth(self, rows: ndarray, start: ndarray, bounds: Bounds) -> Optima:
        """Maximise by Newton's method.

        A search that runs into rounding is made again, and stopped short of it.
        """
        surface, setting = self.surface, (self.constraints, self.held[None], ITERATIONS)
        if not self.only_holds:
            return newton(self._objective, start, rows, bounds, *setting)
        found = newton(surface.objective, start, rows, bounds, *setting, near_peaks=True)
        again = np.flatnonzero((found.status != Status.MAXIMUM) & (found.value > -np.inf))
        if again.size:
            noise = surface.objective(found.params[again], rows[again], 0).noise
            again = again[~(noise <= surface.tolerable_noise[rows[again]])]
        if again.size:
            found[again] = newton(
                self._objective, start[again], rows[again], bounds[again], *setting
            )
        return found

    def _retry_with_barrier(
        self, rows: ndarray, start: ndarray, bounds: Bounds, found: Optima
    ) -> None:
        """Replace the fits `found` that began beyond an inequality, or stalled against one."""
        density = self.surface.working.density
        if not (density.inequalities and (at := np.flatnonzero(~found.is_supremum)).size):
            return

        def local_search(objective: Objective, theta: ndarray) -> Optima:
            return newton(objective, theta, rows[at], bounds[at], self.constraints, self.held[None])

        setting = density, self.surface.observations, self._objective, local_search
        again = maximize_with_barrier(*setting, start[at], rows[at])
        found[at[again.is_estimate]] = again[np.flatnonzero(again.is_estimate)]

    def _maximize_piecewise(self, rows: ndarray, start: ndarray, bounds: Bounds) -> Optima:
        """Return the highest point at the best observations, or in the gaps beside them."""
        surface, best = self.surface, Optima.unreached(start)
        setting = (surface.working, surface.observations[rows], self._objective, self.constraints)
        for search in kink_searches(*setting, rows, bounds, KINK_BEAM, self.held):
            at, _, found = search.profile(start)
            gaps, midpoints = at[1::2], next_start(found)[1::2]
            released = newton(
                *(self._objective, midpoints, rows[gaps], bounds[gaps], self.constraints),
                *(search.held[gaps], ITERATIONS_AMONG_KINKS),
            )
            # A search that bounces on a kink has still found a point that meets the restriction.
            released.status[released.status == Status.NOT_CONVERGED] = Status.KINK
            found.status[found.status == Status.MAXIMUM] = Status.KINK
            at, found = _highest(np.concatenate([at, gaps]), Optima.joined([found, released]))
            wins = found.value > best.value[at]
            best[at[wins]] = found[wins]
            start = np.where(best.is_supremum[:, None], next_start(best), start)
        return best

    def _objective(self, theta: ndarray, rows: ndarray, order: int) -> Evaluation:
        """Evaluate the surface's objective, which ignores any further columns of the points."""
        if not (extra := theta.shape[1] - self.k):
            return self.surface.precise_objective(theta, rows, order)
        found = self.surface.precise_objective(theta[:, : self.k], rows, order)
        if order == 0:
            return found
        gradient = np.pad(found.gradient, ((0, 0), (0, extra)))
        hessian = np.pad(found.hessian, ((0, 0), (0, extra), (0, extra)))
        return Evaluation.of(found.value, found.noise, gradient, hessian)


def _highest(at: ndarray, found: Optima) -> tuple[ndarray, Optima]:
    """Return each distinct position in `at` that has a supremum among `found`, and its highest."""
    usable = np.flatnonzero(found.is_supremum)
    descending = usable[np.argsort(found.value[usable], kind="stable")[::-1]]
    positions, first = np.unique(at[descending], return_index=True)
    return positions, found[descending[first]]


def next_start(found: Optima) -> ndarray:
    """Return where the next fit may start: the params, unless they are on a bound or far out."""
    return np.where(found.direction.any(1, keepdims=True), found.plateau_start, found.params)


def stepped(bounds: Bounds, theta: ndarray, steps: ndarray) -> ndarray:
    """Return the points after steps on the working scale, as far as those can be trusted."""
    steps = np.nan_to_num(steps, posinf=0, neginf=0)
    shortened = steps.clip(-LONGEST_STEP, LONGEST_STEP)
    return bounds.moved(theta, np.where(bounds.bounded, shortened, steps))
