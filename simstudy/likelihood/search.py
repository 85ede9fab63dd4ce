"""This module searches for the highest peak of each data set's likelihood, from the data alone."""

from collections.abc import Sequence
from functools import cache, partial

import numpy as np
from numpy import ndarray

from simstudy.likelihood.barrier import maximize_with_barrier
from simstudy.likelihood.edges import EdgeSearch
from simstudy.likelihood.effort import BROAD, QUICK, Effort
from simstudy.likelihood.further_starts import AroundBest, Starts
from simstudy.likelihood.kinks import kink_searches
from simstudy.likelihood.nelder_mead import nelder_mead
from simstudy.likelihood.newton import ITERATIONS, newton
from simstudy.likelihood.objective import NEGLIGIBLE, Objective
from simstudy.likelihood.observations import Observations
from simstudy.likelihood.optima import Optima, Status
from simstudy.likelihood.poles import is_on_pole
from simstudy.likelihood.prior_modes import starts_at_prior_modes
from simstudy.likelihood.problem import Problem
from simstudy.likelihood.real_line import RealLine
from simstudy.likelihood.smoothing import maximize_smoothed
from simstudy.likelihood.start_table import StartTable
from simstudy.likelihood.starts import Sketch, ranked_starts

WIDE_PEAK = 1.0  # a standard error on the log or logit scale, beyond which other peaks are common
WIDE_PEAK_OF_TWO = 2.0  # `WIDE_PEAK` with one or two params, whose likelihoods have fewer peaks
# These distances of the support's ends from the data are tried, in units of the data's range.
CLEAR_OF_DATA = (0.3, 3.0, 15.0)
ITERATIONS_AMONG_KINKS = 40  # after which a smooth local search is only bouncing on one
TIE = 1e-9  # the difference in log-likelihood within which two peaks are equally high
RELATIVE_TIE = 1e-12  # added to `TIE`, as a share of the log-likelihood, for its rounding
APART = 0.01  # in standard errors, from which two points are two peaks
SAME_PLACE = 1e-3  # the relative difference within which two local searches have ended together
BESIDE_BOUND = 0.01  # `SAME_PLACE` as a distance, for a param that is on its bound
SHORT_OF_PEAK = 0.05  # `SAME_PLACE` for a search that has levelled off below a peak
RIDGE_TIE = 1e-6  # `TIE` for a ridge or a limit, whose height is known less well
# Numerical derivatives stop a search further short of a limit, by up to so many times their noise.
BLUR_IN_NOISES, MOST_BLUR = 30, NEGLIGIBLE / 10
STOPPED_BY_POLES = (
    Status.AT_INFINITY,
    Status.NOT_UNIQUE,
    Status.NOT_CONVERGED,
    Status.LOST_IN_ROUNDING,
)


class Search:
    """A search runs local searches from many starts, and keeps each data set's highest peak.

    `best` has the highest peak so far, in working coordinates.

    A finite peak beats a pole, and a limit at infinity competes with the peaks by its height.
    `likelihood` stands in for the density's own log-likelihood.
    """

    def __init__(
        self, problem: Problem, observations: Observations, likelihood: Objective | None = None
    ) -> None:
        self.problem, self.working, self.observations = problem, problem.working, observations
        self.objective = self.working.objective(observations, likelihood)
        self.has_stand_in = likelihood is not None
        self.bounds = self.working.bounds(observations)
        self.every = np.arange(observations.rows)
        self.best: Optima
        self.unresolved = Optima.unreached(self.bounds.lower)
        """This is the highest of each data set's local searches that did not converge."""
        self.has_equal_peak = np.zeros(observations.rows, bool)
        """This marks data sets in which another distribution is as likely as the best."""

    def run(self, effort: Effort, given: Sequence[ndarray] = ()) -> Optima:
        """Search with this `effort`, and return the highest peaks.

        `given` are starts in the model's params, with NaN where the data have to suggest one.

        A `QUICK` search is broadened in the data sets whose first peak is not plain and narrow.
        """
        starts = [self.completed(self.working.coordinates.from_model(each)) for each in given]
        first = starts[0] if starts else self.first_start()
        if regression := self.problem.median_regression:
            self.best = regression.maximum(self.observations, self.objective, first, self.bounds)
            return self.best
        self.best = self.maximize_locally(self.every, first, near_peaks=True)
        self.note_unresolved(self.every, self.best)
        self.improve([(self.every, each) for each in starts[1:]])
        self.search_kinks(self.every, first, effort)
        self.search_boundary(first)
        rows = self.every if effort > QUICK else np.flatnonzero(self.may_have_higher_peak())
        if self.problem.is_unimodal:
            rows = np.flatnonzero(self.best.status > Status.AT_INFINITY)
        if rows.size:
            self.broaden(rows, max(effort, BROAD), first[rows], searched=effort)
        return self.best

    def broaden(self, rows: ndarray, effort: Effort, first: ndarray, searched: Effort) -> None:
        """Search the data sets `rows` again, from every kind of start that `effort` asks for."""
        part, bounds = self.observations[rows], self.bounds[rows]
        counts = effort.combinations, effort.best_starts, effort.extreme_starts
        self.improve([(rows, each) for each in ranked_starts(self.working, part, bounds, *counts)])
        self.search_edges(rows, first)
        self.search_prior_modes(rows, first)
        around = AroundBest(self.problem, self.observations, self.objective, self.bounds, self.best)
        self.improve([*around.along_profiles(rows, effort), *around.along_locations(rows, effort)])
        restart = np.where(self.best.is_estimate[rows, None], self.best.params[rows], first)
        changed = (effort > searched) | (self.best.status[rows] != Status.KINK)
        self.search_kinks(rows[changed], restart[changed], effort)
        if self.working.coordinates.has_other_kinks:
            self.search_without_derivatives(rows)

    def may_have_higher_peak(self) -> ndarray:
        """Return whether each data set's first peak is of a kind that often has a higher rival."""
        best, coordinates = self.best, self.working.coordinates
        is_suspect = ~best.is_estimate
        if len(self.problem.names) > 2:
            is_suspect |= (best.status != Status.MAXIMUM) | bool(coordinates.kinks)
        for j in np.flatnonzero(self.bounds[self.every[:1]].bounded[0]):
            theta = best.params[:, j]
            nearness = 1 / (theta - self.bounds.lower[:, j]) + 1 / (self.bounds.upper[:, j] - theta)
            widest = WIDE_PEAK if len(self.problem.names) > 2 else WIDE_PEAK_OF_TWO
            is_wide = best.covariance[:, j, j] * nearness * nearness > widest**2
            is_suspect |= is_wide & (best.direction[:, j] == 0)
        return is_suspect | coordinates.has_other_kinks | self.problem.peaks_at_each_observation

    def first_start(self) -> ndarray:
        """Return a start for each data set, from the table of starts if the problem has one."""
        table = _start_table(self.problem)
        if table is None or self.observations.weights is not None:
            return self.completed(np.full(self.bounds.lower.shape, np.nan))
        return self.completed(table(self.observations.outcome))

    def completed(self, start: ndarray) -> ndarray:
        """Return the start within the bounds, with the best candidates in place of its NaNs."""
        if not (rows := np.flatnonzero(~self.bounds.contain(start).all(1))).size:
            return start
        start, bounds = start.copy(), self.bounds[rows]
        inside = bounds.inside(start[rows], Sketch(self.observations[rows]).spread[:, None] / 8)
        start[rows] = np.where(np.isfinite(start[rows]), inside, np.nan)
        if (rows := np.flatnonzero(np.isnan(start).any(1))).size:
            part, bounds = self.observations[rows], self.bounds[rows]
            found = ranked_starts(
                self.working, part, bounds, QUICK.combinations, 1, given=start[rows]
            )
            start[rows] = found[0]
        return start

    def maximize_locally(self, rows: ndarray, start: ndarray, near_peaks: bool = False) -> Optima:
        """Run Newton's method from each start, and mark the local searches that ended at a pole."""
        has_kinks = self.problem.has_kinks
        iterations = ITERATIONS_AMONG_KINKS if has_kinks else ITERATIONS
        bounds = self.bounds if rows is self.every else self.bounds[rows]
        setting = (self.objective, start, rows, bounds, self.working.constraints)
        found = newton(*setting, iterations=iterations, near_peaks=near_peaks and not has_kinks)
        if any(kink.is_threshold for kink in self.working.coordinates.kinks):
            # With no curvature in the threshold, a peak can look like the way to a limit.
            found.status[found.status == Status.AT_INFINITY] = Status.NOT_CONVERGED
        if has_kinks:  # between two kinks, a level top looks like a ridge
            found.status[found.status == Status.NOT_UNIQUE] = Status.NOT_CONVERGED
        elif (at := np.flatnonzero(np.isin(found.status, STOPPED_BY_POLES))).size:
            theta, own = found.params[at], bounds[at]
            units = np.where(own.bounded, 1.0, np.abs(theta))
            at = at[is_on_pole(self.objective, theta, rows[at], own, units)]
            found.status[at], found.direction[at] = Status.UNBOUNDED, 0
        return found

    def improve(self, starts: Sequence[Starts]) -> None:
        """Maximise from each pair of rows and starts, all at once, and keep the highest peaks."""
        if any(rows.size for rows, _ in starts):
            rows, points = map(np.concatenate, zip(*starts, strict=True))
            self.keep_highest(rows, self.maximize_locally(rows, points))

    def keep_highest(self, rows: ndarray, found: Optima) -> None:
        """Replace the best peak of each data set by any of those `found` that is better."""
        self.note_unresolved(rows, found)
        for challengers in _rounds(rows):
            own = rows[challengers]
            new, old = found[challengers], self.best[own]
            rank, old_rank = (each.status.clip(Status.NOT_UNIQUE) for each in (new, old))
            margin = TIE + RELATIVE_TIE * np.abs(new.value)
            # One point of a ridge, or of the way to a limit, does not make it a maximum.
            noise = self.working.density.derivative_noise * np.abs(new.value)
            blur = np.fmin(BLUR_IN_NOISES * noise, MOST_BLUR)
            bonus = (RIDGE_TIE + blur) * np.subtract(old.is_estimate, new.is_estimate, dtype=float)
            bonus[_is_approach(new, old) | _is_approach(old, new)] *= -1
            # A search that starts far along that way does not see every param leave.
            bonus += blur * np.sign(_leaving_count(new) - _leaving_count(old)) * (bonus == 0)
            higher = new.value + bonus > old.value + margin
            wins = (rank < old_rank) | ((rank == old_rank) & higher)
            self.best[own[wins]] = new[wins]
            self.has_equal_peak[own[wins]] = False
            both_peaks = (new.status == Status.MAXIMUM) & (old.status == Status.MAXIMUM)
            apart = (new.params - old.params) ** 2 > APART**2 * old.covariance.diagonal(0, 1, 2)
            tied = both_peaks & apart.any(1) & (np.abs(new.value - old.value) < margin)
            if tied.any():
                differ = ~self.same_distribution(own[tied], new.params[tied], old.params[tied])
                self.has_equal_peak[own[tied][differ]] = True

    def note_unresolved(self, rows: ndarray, found: Optima) -> None:
        """Record each data set's highest local search that did not converge."""
        stalled = np.flatnonzero(found.status == Status.NOT_CONVERGED)
        for some in _rounds(rows[stalled]):
            at = stalled[some]
            at = at[found.value[at] > self.unresolved.value[rows[at]]]
            self.unresolved[rows[at]] = found[at]

    def same_distribution(self, rows: ndarray, one: ndarray, other: ndarray) -> ndarray:
        """Return whether two points give every observation one density, as mirrored labels do."""
        part, density = self.observations[rows], self.working.density
        first, second = (density.pointwise(part, each, 0)[0] for each in (one, other))
        return ~(np.abs(first - second) > NEGLIGIBLE).any(1)

    def search_boundary(self, first: ndarray) -> None:
        """Search by a barrier, where a local search may have stalled against an inequality."""
        density = self.working.density
        if not (density.inequalities and (rows := np.flatnonzero(~self.best.is_supremum)).size):
            return
        bounds, constraints = self.bounds[rows], self.working.constraints
        local_search = partial(newton, rows=rows, bounds=bounds, constraints=constraints)
        setting = density, self.observations, self.objective, local_search
        found = maximize_with_barrier(*setting, first[rows], rows)
        at = np.flatnonzero(found.is_estimate)
        self.keep_highest(rows[at], found[at])

    def search_edges(self, rows: ndarray, first: ndarray) -> None:
        """Search near the ends of a moving support, in the data sets that have no estimate yet."""
        edges, lacking = self.working.coordinates.edges, ~self.best.is_estimate[rows]
        if edges == [None, None] or self.problem.has_kinks or not lacking.any():
            return
        rows, first = rows[lacking], first[lacking]
        ranges = np.ptp(self.observations.extremes, axis=0)[rows]
        setting = (self.objective, self.working.constraints, edges, rows, self.bounds[rows])
        search = EdgeSearch(*setting, ranges)
        start = np.where(self.best.is_supremum[rows, None], self.best.plateau_start[rows], first)
        for direction in search.directions():
            self.keep_highest(*search.peaks_on_observations(start, direction))
        starts = []
        for distance in CLEAR_OF_DATA:
            given = search.clear_of_observations(distance)
            part, bounds = self.observations[rows], self.bounds[rows]
            start = ranked_starts(self.working, part, bounds, QUICK.combinations, 1, given=given)[0]
            there = search.maximize_locally(start, ~np.isnan(given))
            starts.append((rows[there.is_estimate], there.params[there.is_estimate]))
        self.improve(starts)

    def search_prior_modes(self, rows: ndarray, first: ndarray) -> None:
        """Search from each mode of the prior, which may be too narrow for other starts to feel."""
        if not self.problem.log_prior:
            return
        coordinates, sizes = self.working.coordinates, self.observations.counts[rows]
        best = np.where(self.best.status[rows, None] <= Status.KINK, self.best.params[rows], first)
        starts, bounds = [], self.bounds[rows]
        for each in starts_at_prior_modes(self.problem, coordinates.to_model(best), sizes):
            start = coordinates.from_model(each)
            is_possible = bounds.contain(start).all(1)
            starts.append((rows[is_possible], start[is_possible]))
        self.improve(starts)

    def search_kinks(self, rows: ndarray, start: ndarray, effort: Effort) -> None:
        """Search along each kink in turn."""
        if not self.working.coordinates.kinks:
            return
        setting = (self.working, self.observations[rows], self.objective, self.working.constraints)
        for search in kink_searches(*setting, rows, self.bounds[rows], effort.beam):
            at, found = search.peaks(start)
            found.on_edge |= self.best.on_edge[rows[at]] & search.held[at]
            self.keep_highest(rows[at], found)
            start = np.where(self.best.is_estimate[rows, None], self.best.params[rows], start)

    def search_without_derivatives(self, rows: ndarray) -> None:
        """Finish the local searches that stalled above the best peak, as they do on a kink.

        Smoothing the kinks finishes most of them, and Nelder and Mead's method the rest.
        """
        higher = self.unresolved.value[rows] > self.best.value[rows]
        rows = rows[
            (higher | ~self.best.is_supremum[rows]) & (self.unresolved.value[rows] > -np.inf)
        ]
        if rows.size and not self.has_stand_in:
            setting = (self.working, self.observations[rows], self.objective)
            start, bounds = self.unresolved.params[rows], self.bounds[rows]
            found = maximize_smoothed(*setting, start, rows, bounds)
            self.keep_highest(rows, found)
            rows = rows[found.value < self.unresolved.value[rows] - NEGLIGIBLE]
        if rows.size:
            start, bounds = self.unresolved.params[rows], self.bounds[rows]
            units = np.abs(start).clip(1)
            units[:, [*self.working.locations]] = Sketch(self.observations[rows]).spread[:, None]
            units = np.where(bounds.bounded, 1, units) / 4
            found = nelder_mead(
                self.objective, start, rows, bounds, self.working.constraints, units
            )
            self.keep_highest(rows, found)


def _is_approach(found: Optima, peak: Optima) -> ndarray:
    """Return whether a local search was only on its way to a peak.

    It has no curvature beside a peak on a bound. Just short of a very flat peak, it can seem to be
    on its way to a limit.
    """
    gaps, sizes = np.abs(found.params - peak.params), np.abs(peak.params)
    slack = np.where(peak.direction == 0, SAME_PLACE * sizes, BESIDE_BOUND)
    is_beside_bound = (peak.status == Status.ON_BOUND) & (gaps <= slack).all(1)
    is_short = (peak.status == Status.MAXIMUM) & (found.status == Status.AT_INFINITY)
    is_short &= (gaps <= SHORT_OF_PEAK * sizes).all(1) & (found.value < peak.value)
    return is_beside_bound | is_short


def _leaving_count(found: Optima) -> ndarray:
    """Return how many params each local search has seen going to a limit at infinity."""
    return np.count_nonzero(found.direction, axis=1) * (found.status == Status.AT_INFINITY)


def _rounds(rows: ndarray) -> list[ndarray]:
    """Return positions in `rows`: the first of each data set, then the second, and so on."""
    order = np.argsort(rows, kind="stable")
    turns = np.arange(len(rows)) - np.searchsorted(rows[order], rows[order])
    return [order[turns == turn] for turn in range(turns.max(initial=-1) + 1)]


@cache
def _start_table(problem: Problem) -> StartTable | None:
    """Return the problem's table of starts, or None if it cannot have one.

    It needs single continuous numbers whose support is the same for all params.
    """
    density = problem.density
    likelihood = density.likelihood
    if likelihood.discrete or likelihood.circular or problem.periods or len(likelihood.columns) > 1:
        return None
    if density.has_moving_support or density.formula is None or problem.has_kinks:
        return None
    return StartTable(partial(_plain_maxima, problem), RealLine(*density.fixed_support))


def _plain_maxima(problem: Problem, observations: Observations) -> ndarray:
    """Return the params of each data set's quick fit, or NaN where it is no plain maximum."""
    search = Search(problem, observations)
    best = search.run(QUICK, [np.full(search.bounds.lower.shape, np.nan)])
    return np.where((best.status == Status.MAXIMUM)[:, None], best.params, np.nan)
