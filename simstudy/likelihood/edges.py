"""These searches hold the ends of the support on the extreme observations, or well clear of them.

A free search approaches an observation ever more slowly, and may fall into a pole there on its way
to a peak that lies further out.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy import ndarray

from simstudy.likelihood.constraints import Constraints
from simstudy.likelihood.newton import newton
from simstudy.likelihood.objective import Objective, objective_values
from simstudy.likelihood.optima import Optima, Status
from simstudy.likelihood.space import Bounds

ITERATIONS = 100
STEP_INSIDE = 1e-6  # of the data's range, over which the likelihood must fall
FLOATS_BESIDE, POLE_DROP = 1000, 0.02  # only a pole loses so much log-likelihood over so few floats


@dataclass(frozen=True)
class EdgeSearch:
    """An edge search looks in the data sets `rows` for maxima near the ends of a moving support.

    `ranges` has each data set's largest observation less its least.

    `edges` has the positions of the coordinates that are the lower and the upper end, or None.
    """

    objective: Objective
    constraints: Constraints
    edges: list[int | None]
    rows: ndarray
    bounds: Bounds
    ranges: ndarray

    def directions(self) -> Iterator[ndarray]:
        """Yield a direction for each subset of the ends, with the whole set last.

        It is ±1 for an end in the subset, pointing to the data, and 0 for every other param.
        """
        signs = {j: way for j, way in zip(self.edges, (1, -1), strict=True) if j is not None}
        for count in range(1, len(signs) + 1):
            for chosen in combinations(signs, count):
                direction = np.zeros(self.bounds.lower.shape, np.int8)
                direction[:, chosen] = [signs[j] for j in chosen]
                yield direction

    def peaks_on_observations(self, start: ndarray, direction: ndarray) -> tuple[ndarray, Optima]:
        """Return the data sets that have a maximum with these ends on the data, and the maxima."""
        held, ends = direction != 0, self.bounds.ends(direction)
        found = self.maximize_locally(
            np.where(held, np.nextafter(ends, -direction * np.inf), start), held
        )
        # The formula need not be a number on the bound of another param.
        peak = np.where(found.direction == 0, found.params, found.plateau_start)
        peak_value, is_peak = self.objective_values(peak), found.is_estimate
        is_peak &= self.objective_values(np.where(held, ends, peak)) < np.inf
        for j in np.flatnonzero(held[0]):
            beside, inside = peak.copy(), peak.copy()
            beside[:, j] += FLOATS_BESIDE * (peak[:, j] - ends[:, j])
            inside[:, j] -= direction[:, j] * STEP_INSIDE * self.ranges
            # Far from 0, the step inside can be less than the gap between two floats.
            falls = (self.objective_values(inside) < peak_value) | (inside[:, j] == peak[:, j])
            is_peak &= (self.objective_values(beside) > peak_value - POLE_DROP) & falls
        found.params, found.direction = (
            np.where(held, ends, found.params),
            found.direction + direction,
        )
        found.status[:] = Status.ON_BOUND
        return self.rows[is_peak], found[is_peak]

    def clear_of_observations(self, distance: float) -> ndarray:
        """Return points with every end `distance` ranges from the data, and NaN elsewhere."""
        *_, direction = self.directions()
        points = self.bounds.ends(direction) - direction * distance * self.ranges[:, None]
        return np.where(direction != 0, points, np.nan)

    def maximize_locally(self, start: ndarray, held: ndarray) -> Optima:
        setting = (self.objective, start, self.rows, self.bounds, self.constraints)
        return newton(*setting, held, ITERATIONS)

    def objective_values(self, points: ndarray) -> ndarray:
        return objective_values(self.objective, points, self.rows)
