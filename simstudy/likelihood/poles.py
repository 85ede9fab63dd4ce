"""The test for a pole, where the density is infinite at an observation and has no maximum."""

import numpy as np
from numpy import ndarray

from simstudy.likelihood.objective import Objective
from simstudy.likelihood.space import Bounds

SHORTEST_STEP = 1e-10  # as a share of a param's unit
STEP_SIZES = (
    1,
    1e2,
    1e4,
    1e6,
    1e8,
)  # a local search may have stopped at any of the shorter distances
LEAST_DROP = 0.01  # in log-likelihood
ALIKE = 0.25  # the relative difference within which two drops are the same


def is_on_pole(
    objective: Objective, theta: ndarray, rows: ndarray, bounds: Bounds, units: ndarray
) -> ndarray:
    """Return whether each point is at a pole of the objective.

    Beside a pole, each hundredfold step away loses the same amount; beside a peak, ever more.

    `units` are the params' natural sizes on their working scales.
    """
    resolution = 16 * np.spacing(np.abs(theta)) / bounds.slopes(theta)
    shortest, found = np.maximum(SHORTEST_STEP * units, resolution), np.zeros(len(theta), bool)
    for side in np.vstack([np.eye(theta.shape[1]), -np.eye(theta.shape[1])]):
        points = (bounds.moved(theta, side * shortest * size) for size in STEP_SIZES)
        drops = -np.diff([objective(each, rows, 0).value for each in points], axis=0)
        is_alike = np.abs(drops[1:] / drops[:-1] - 1) < ALIKE
        found |= ((drops[:-1] > LEAST_DROP) & is_alike).any(0)
    return found
