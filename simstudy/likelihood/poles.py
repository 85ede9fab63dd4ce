"""This module tests for a pole, where the density is infinite at an observation."""

import numpy as np
from numpy import ndarray

from simstudy.likelihood.objective import Objective
from simstudy.likelihood.space import Bounds

SHORTEST_STEP = 1e-10  # as a share of a param's unit
STEP_SIZES = np.array([1, 1e2, 1e4, 1e6, 1e8])  # a search may have stopped at any of the shorter
LEAST_DROP = 0.01  # in log-likelihood
ALIKE = 0.25  # the relative difference within which two drops are the same


def is_on_pole(
    objective: Objective, theta: ndarray, rows: ndarray, bounds: Bounds, units: ndarray
) -> ndarray:
    """Return whether each point is at a pole of the objective.

    Beside a pole, each hundredfold step away loses the same amount; beside a peak, ever more.

    `units` are the params' natural sizes on their working scales.
    """
    count, k = theta.shape
    resolution = 16 * np.spacing(np.abs(theta)) / bounds.slopes(theta)
    shortest = np.maximum(SHORTEST_STEP * units, resolution)
    sides = np.vstack([np.eye(k), -np.eye(k)])

    def values_along(at: ndarray, steps: ndarray) -> ndarray:
        """Return the objective after `steps`, which are any number × points `at` × params."""
        points = bounds[at].moved(theta[at], steps)
        found = objective(points.reshape(-1, k), np.tile(rows[at], len(steps)), 0)
        return found.value.reshape(steps.shape[:2])

    # A side on which the objective is level as far as the last drop begins needs no closer look.
    far = values_along(np.arange(count), STEP_SIZES[-2] * sides[:, None] * shortest)
    side, at = np.nonzero(~(np.abs(far - objective(theta, rows, 0).value) < LEAST_DROP / 2))
    found = np.zeros(count, bool)
    if at.size:
        values = values_along(at, STEP_SIZES[:, None, None] * sides[side] * shortest[at])
        drops = -np.diff(values, axis=0)
        is_alike = np.abs(drops[1:] / drops[:-1] - 1) < ALIKE
        found[at[((drops[:-1] > LEAST_DROP) & is_alike).any(0)]] = True
    return found
