"""Central differences give the derivatives of a log-density that is known only by its values."""

from collections.abc import Callable
from itertools import combinations

import numpy as np
from numpy import ndarray

from simstudy.likelihood.objective import tensors
from simstudy.likelihood.observations import CHUNK

STEP = 1e-4  # in units over which one observation's log-density has a second difference of 1
TRIES = 4  # how often a step may be changed
TOO_LONG = 1000  # a second difference of so many times STEP² shows that its step was too long
TOO_SHORT = 1e-3  # and one of so many times STEP² is so small that rounding would blur it
MOST_GROWTH = 300  # of a step, which is then 3% of a bounded param's distance from its bound

LogDensityOfParams = Callable[[ndarray, ndarray], ndarray]
"""Such a function maps (x, theta) to the log-density, data sets × observations."""


def central_differences(
    log_density: LogDensityOfParams, x: ndarray, theta: ndarray, units: ndarray, order: int
) -> list[ndarray]:
    """Return the log-density and its derivatives up to `order`.

    `units` has a guess at each param's size, from which the first steps are chosen.
    """
    centre, k = log_density(x, theta), theta.shape[1]
    count, axes = len(centre), np.eye(k)
    x, theta = np.broadcast_to(x, centre.shape), np.broadcast_to(theta, (count, k))

    def differences(rows: ndarray, shifts: ndarray) -> tuple[ndarray, ndarray]:
        """Return the first and second differences. Few data sets cost only one call in all."""
        both, points = np.tile(rows, 2), np.vstack([theta[rows] + shifts, theta[rows] - shifts])
        size = max(CHUNK // x.shape[1], 1)
        parts = [slice(first, first + size) for first in range(0, len(both), size)]
        up, down = np.split(np.vstack([log_density(x[both[p]], points[p]) for p in parts]), 2)
        return up - down, up + down - 2 * centre[rows]

    steps = STEP * units * np.ones((count, k))
    first, second = np.empty((2, k, *centre.shape))
    by, rows = np.indices((k, count)).reshape(2, -1)
    for tries_left in reversed(range(TRIES)):
        at = theta[rows, by]  # a step that theta can take exactly adds no rounding
        steps[rows, by] = (at + np.maximum(steps[rows, by], 4 * np.spacing(np.abs(at)))) - at
        first[by, rows], second[by, rows] = differences(rows, steps[rows] * axes[by])
        sizes = np.where(np.isfinite(centre[rows]), np.abs(second[by, rows]), 0).max(1)
        largest = np.where(np.isnan(sizes), np.inf, sizes)
        is_too_long = largest > TOO_LONG * STEP**2
        is_too_short = (largest < TOO_SHORT * STEP**2) & (tries_left == TRIES - 1)
        if not (tries_left and (again := is_too_long | is_too_short).any()):
            break
        # Rounding and truncation balance at a step that goes as the curvature to the power −1/4.
        shrinkage = STEP / np.sqrt(largest.clip(STEP**2 / MOST_GROWTH**4))
        factors = np.where(is_too_long, (3 * shrinkage).clip(1e-2), np.sqrt(shrinkage))
        by, rows = by[again], rows[again]
        steps[rows, by] *= factors[again]

    lengths = steps.T[:, :, None]
    found: dict[tuple[int, ...], ndarray] = {(): centre}
    found |= {(j,): first[j] / (2 * lengths[j]) for j in range(k)}
    if order > 1:
        found |= {(j, j): second[j] / lengths[j] / lengths[j] for j in range(k)}
    if order > 1 and (pairs := list(combinations(range(k), 2))):
        shifts = np.vstack([steps * (axes[i] + axes[j]) for i, j in pairs])
        _, diagonals = differences(np.tile(np.arange(count), len(pairs)), shifts)
        for (i, j), diagonal in zip(pairs, np.split(diagonals, len(pairs)), strict=True):
            found[i, j] = (diagonal - second[i] - second[j]) / (2 * lengths[i]) / lengths[j]
    return tensors(found, centre.shape, k)
