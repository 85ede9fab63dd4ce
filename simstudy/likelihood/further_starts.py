"""This module looks around the best peak so far, for starts that may lead to a higher one."""

from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy import ndarray

from simstudy.likelihood.effort import Effort
from simstudy.likelihood.newton import newton
from simstudy.likelihood.objective import Objective, objective_values
from simstudy.likelihood.observations import Observations
from simstudy.likelihood.optima import Optima, Status
from simstudy.likelihood.problem import Problem
from simstudy.likelihood.space import Bounds
from simstudy.likelihood.starts import MOST_VARIED, Sketch, values_of

PROFILE_ITERATIONS = 20  # a point on a profile is only a start, and need not be exact
HOPELESS = 4.0  # how far below the best a rising profile gives no start; at twice this it is left
NEARLY_AS_HIGH = 0.5  # a difference in log-likelihood

Starts = tuple[ndarray, ndarray]
"""These are the positions of some data sets, and a start for each."""


@dataclass(frozen=True)
class AroundBest:
    """This is a search's state: its data sets, and the `best` peak of each so far."""

    problem: Problem
    observations: Observations
    objective: Objective
    bounds: Bounds
    best: Optima

    def along_profiles(self, rows: ndarray, effort: Effort) -> list[Starts]:
        """Return starts where a profile likelihood rises again on its way out from the best peak.

        Each param but the locations is held ever further out on both sides, while the others are
        refitted. That follows a ridge to another peak, or to a limit at infinity.
        """
        best, working, k = self.best, self.problem.working, len(self.problem.names)
        rows = rows[best.status[rows] <= Status.AT_INFINITY]
        varied = [j for j in range(k) if j not in working.locations]
        if not (varied and rows.size) or self.problem.lacks_curvature:
            return []
        # From here on there is a row for each data set, held param and side.
        paths = list(product(varied[:MOST_VARIED], (-1, 1)))
        ways = np.array([side * np.eye(k)[j] for j, side in paths]).repeat(len(rows), 0)
        rows = np.tile(rows, len(paths))
        is_inside = (best.status[rows] == Status.MAXIMUM)[:, None]
        theta = np.where(is_inside, best.params[rows], best.plateau_start[rows])
        last_value, trend, found = best.value[rows], np.zeros(theta.shape), []
        for distance in effort.profile_steps:
            bounds, held = self.bounds[rows], ways != 0
            start = self._further_out(rows, theta, distance * ways, distance * trend)
            there = newton(
                self.objective, start, rows, bounds, working.constraints, held, PROFILE_ITERATIONS
            )
            rises = (there.value > last_value) & (there.value > best.value[rows] - HOPELESS)
            previous, theta = theta, np.where(there.direction == 0, there.params, start)
            trend = bounds.distance(previous, theta) / distance
            found.append((rows[rises], theta[rises]))
            kept = there.value > best.value[rows] - 2 * HOPELESS
            rows, theta, ways = rows[kept], theta[kept], ways[kept]
            last_value, trend = there.value[kept], trend[kept]
        return found

    def _further_out(
        self, rows: ndarray, theta: ndarray, steps: ndarray, trend: ndarray
    ) -> ndarray:
        """Return the start of a profile's next point, where the held param has taken its step.

        The others stay where they are, or go on as they were going if that is better.
        """
        bounds, held = self.bounds[rows], steps != 0
        outward = np.sinh(np.arcsinh(theta) + steps)  # for a param without bounds
        outward = np.where(bounds.bounded, bounds.moved(theta, steps), outward)
        staying = np.where(held, outward, theta)
        if not trend.any():
            return staying
        going = np.where(held, outward, bounds.moved(theta, trend))
        if_staying, if_going = (objective_values(self.objective, p, rows) for p in (staying, going))
        return np.where((if_going > if_staying)[:, None], going, staying)

    def along_locations(self, rows: ndarray, effort: Effort) -> list[Starts]:
        """Return starts along each location, at order statistics that beat their neighbours.

        Each observation raises a bump in the likelihood if the tails are as heavy as the Cauchy's.
        """
        working, rows, found = self.problem.working, rows[self.best.is_estimate[rows]], []
        kinked = [kink.position for kink in working.coordinates.kinks]
        for j, term in working.locations.items():
            if j in kinked or not rows.size:
                continue
            data = Observations.of(values_of(term, working, self.observations[rows]))
            places = Sketch(data).order_statistics(effort.places)
            if 2 * places.shape[1] <= effort.places:
                places = np.hstack([places, places[:, 1:] / 2 + places[:, :-1] / 2])
            theta = self.best.params[rows]
            places = np.sort(np.column_stack([places, theta[:, j]]), axis=1)
            points = np.repeat(theta[:, None], places.shape[1], 1)
            points[..., j] = places
            flat_points, flat_rows = (
                points.reshape(-1, theta.shape[1]),
                rows.repeat(places.shape[1]),
            )
            values = objective_values(self.objective, flat_points, flat_rows).reshape(places.shape)
            padded = np.pad(values, ((0, 0), (1, 1)), constant_values=-np.inf)
            is_top = (values > padded[:, :-2]) & (values >= padded[:, 2:])
            if self.problem.peaks_at_each_observation:
                # A peak can hide between two places that are nearly as high as the best.
                is_top |= values > self.best.value[rows, None] - NEARLY_AS_HIGH
            is_top &= places != theta[:, [j]]
            highest_first = np.argsort(np.where(is_top, -values, np.inf), 1, kind="stable")
            for top in highest_first.T[: 2 * effort.beam]:
                at = np.flatnonzero(is_top[np.arange(len(rows)), top])
                found.append((rows[at], points[at, top[at]]))
        return found
