"""Derivatives by central differences, for a log-density that is known only by its values."""

from collections.abc import Callable
from itertools import combinations

import numpy as np
from numpy import ndarray

from simstudy.likelihood.objective import tensors

STEP = 1e-4  # in units over which one observation's log-density has a second difference of 1
TRIES = 4  # how often a step may be shortened

Values = Callable[[ndarray, ndarray], ndarray]
"""Such a function maps (x, theta) to the log-density, data sets × observations."""

TOO_LONG = 1000  # a second difference of so many times STEP² shows that its step was too long


def central_differences(
    values: Values, x: ndarray, theta: ndarray, units: ndarray, order: int
) -> list[ndarray]:
    """Return the log-density and its derivatives up to `order`.

    `units` has a guess at each param's size, from which the first steps are chosen.
    """
    centre, k = values(x, theta), theta.shape[1]
    x, steps = np.broadcast_to(x, centre.shape), STEP * units
    found: dict[tuple[int, ...], ndarray] = {(): centre}
    second_differences = []
    for j in range(k):
        first, second = _along_one_param(values, x, theta, centre, steps, j, TRIES)
        found[(j,)] = first / (2 * steps[:, [j]])
        second_differences.append(second)
    if order > 1:
        for j, second in enumerate(second_differences):
            found[j, j] = second / steps[:, [j]] / steps[:, [j]]
        for i, j in combinations(range(k), 2):
            shift = steps * np.isin(np.arange(k), (i, j))
            diagonal = values(x, theta + shift) + values(x, theta - shift) - 2 * centre
            mixed = diagonal - second_differences[i] - second_differences[j]
            found[i, j] = mixed / (2 * steps[:, [i]]) / steps[:, [j]]
    return tensors(found, centre.shape, k)


def _along_one_param(
    values: Values, x: ndarray, theta: ndarray, centre: ndarray, steps: ndarray, j: int, tries: int
) -> tuple[ndarray, ndarray]:
    """Return the first and second differences by the param j.

    Entries of `steps` that are too long are shortened in place.
    """
    # A step that theta can take exactly adds no rounding.
    step = np.maximum(steps[:, j], 4 * np.spacing(np.abs(theta[:, j])))
    steps[:, j] = (theta[:, j] + step) - theta[:, j]
    shift = steps * (np.arange(theta.shape[1]) == j)
    up, down = values(x, theta + shift), values(x, theta - shift)
    first, second = up - down, up + down - 2 * centre
    sizes = np.where(np.isfinite(centre), np.abs(second), 0)
    largest = np.nan_to_num(sizes, nan=np.inf, posinf=np.inf).max(1)
    if tries > 1 and (rows := np.flatnonzero(largest > TOO_LONG * STEP**2)).size:
        shorter = steps[rows]
        shorter[:, j] *= (3 * STEP / np.sqrt(largest[rows])).clip(1e-2)
        again = _along_one_param(values, x[rows], theta[rows], centre[rows], shorter, j, tries - 1)
        first[rows], second[rows] = again
        steps[rows] = shorter
    return first, second
