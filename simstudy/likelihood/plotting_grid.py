"""This module evaluates one data set's log-likelihood on a grid that holds its whole peak."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy import ndarray

from simstudy.formula.terms import param
from simstudy.likelihood.functions import SymbolicFunction
from simstudy.likelihood.problem import Problem
from simstudy.likelihood.profile import profile_log_likelihood
from simstudy.likelihood.surface import Surface

DEPTH = 7.0
"""The grid reaches where the log-likelihood is this far below its maximum, if that is near."""
FLOOR = -30.0
"""This log-likelihood stands for all lower values, and for params that the data rule out."""
POINTS = {1: (25, 161), 2: (13, 51)}
"""By the number of params, these are the points along each axis of the coarse and final grid."""
FIRST_REACH = 4.0  # in units such as standard errors; a normal likelihood is past `DEPTH` there
MOST_DOUBLINGS = 4  # of the reach, after which a likelihood that levels off is cut short
MOST_ROUNDS = 10  # of coarse grids, in which the reach is fitted to the peak
INSET = 1e-9  # the share of the grid's width that it keeps from a bound, where formulas fail


def profile_at(surface: Surface, names: Sequence[str], points: ndarray) -> ndarray:
    """Return the first data set's profile in some params, less its supremum, at points × params."""
    space = surface.problem.density.space
    functions = [SymbolicFunction(space, param(name)) for name in names]
    log_ratios = np.full(len(points), -np.inf)
    possible = _can_meet_constraints(surface.problem, names, points)
    log_ratios[possible] = profile_log_likelihood(surface, functions, points[possible])
    return log_ratios


def _can_meet_constraints(problem: Problem, names: Sequence[str], points: ndarray) -> ndarray:
    """Return False where the other params' bounds leave a linear constraint no solution.

    A search would take hundreds of steps to find that out, as for two probabilities over 1 in all.
    """
    space, constraints = problem.density.space, problem.constraints
    if not (constraints and constraints.linear):
        return np.ones(len(points), bool)
    is_other = ~np.isin(space.free, names)
    at_zero = constraints(np.zeros((1, len(space.free))))
    slopes = at_zero.gradient[0]
    values = at_zero.value + points @ slopes[:, [space.free.index(name) for name in names]].T
    ends = np.array([space.lower, space.upper])[:, None, is_other]
    parts = np.where(slopes[:, is_other] == 0, 0.0, slopes[:, is_other] * ends)
    least, most = parts.min(0).sum(1), parts.max(0).sum(1)
    return ((values + least <= at_zero.noise) & (values + most >= -at_zero.noise)).all(1)


def peak_grid(
    log_likelihood: Callable[[ndarray], ndarray],
    centre: ndarray,
    units: ndarray,
    bounds: tuple[ndarray, ndarray],
) -> tuple[list[ndarray], ndarray]:
    """Return the values along each param, and the log-likelihood at every combination of them.

    `log_likelihood` takes points × params, and is 0 at its maximum and NaN where it is not known.
    The grid has the `centre` among its points, and starts from a few `units` around it.
    """
    coarse, fine = POINTS[len(centre)]
    room = np.array([centre - bounds[0], bounds[1] - centre])
    reach = np.minimum(FIRST_REACH * units, room)  # below and above the centre, for each param
    furthest = np.minimum(2**MOST_DOUBLINGS * FIRST_REACH * units, room)

    def evaluated(count: int) -> tuple[list[ndarray], ndarray]:
        axes = [_axis(centre[j], units[j], reach[:, j], count) for j in range(len(centre))]
        points = np.stack(np.meshgrid(*axes, indexing="ij"), -1)
        log_ratios = log_likelihood(points.reshape(-1, len(axes))).reshape(points.shape[:-1])
        return axes, np.maximum(log_ratios, FLOOR)

    for _ in range(MOST_ROUNDS):
        axes, log_ratios = evaluated(coarse)
        needed = np.transpose(
            [_needed_reach(axes, log_ratios, centre, j) for j in range(len(axes))]
        )
        before, reach = reach, np.minimum(needed, furthest)
        if (reach <= before).all() and (2 * reach.sum(0) >= before.sum(0)).all():
            break
    return evaluated(fine)


def _axis(centre: float, unit: float, reach: ndarray, count: int) -> ndarray:
    """Return the grid's values along one param.

    They lie evenly within a unit of the centre, and ever further apart beyond.
    """
    ends = np.arcsinh(reach * (1 - INSET) / unit)
    below, above = unit * np.sinh(np.linspace(0, ends, count // 2 + 1).T)
    return np.unique([centre - below, centre + above])


def _needed_reach(
    axes: Sequence[ndarray], log_ratios: ndarray, centre: ndarray, side: int
) -> tuple[float, float]:
    """Return the reach that each side needs: one point past the peak, or twice as far as now."""
    along = log_ratios if log_ratios.ndim == 1 else np.fmax.reduce(log_ratios, 1 - side)
    distances = axes[side] - centre[side]
    inside = np.flatnonzero((along > -DEPTH) | (distances == 0))
    first, last = inside[0], inside[-1]
    below = -distances[first - 1] if first > 0 else -2 * distances[0]
    above = distances[last + 1] if last + 1 < len(along) else 2 * distances[-1]
    return below, above
