"""One data set's log-likelihood on a grid of one or two params that holds its whole peak."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy import ndarray

DEPTH = 7.0
"""The grid reaches where the log-likelihood is this far below its maximum, if that is near."""
FLOOR = -30.0
"""It stands for all lower values, and for params that the data rule out."""
POINTS = {1: (25, 161), 2: (13, 41)}
"""By the number of params: the points along each while the peak is sought, and in the end."""
FIRST_REACH, MOST_DOUBLINGS, MOST_ROUNDS = 4.0, 4, 10
CROWDING = 2.0  # the points lie cosh(2) times as close at the centre as at the ends
INSET = 1e-9  # the share of the grid's width that it keeps from a bound, where formulas fail


def peak_grid(
    log_likelihood: Callable[[ndarray], ndarray],
    centre: ndarray,
    units: ndarray,
    bounds: tuple[ndarray, ndarray],
) -> tuple[list[ndarray], ndarray]:
    """Return the values along each param, and the log-likelihood at every combination of them.

    `log_likelihood` takes points × params, and is 0 at its maximum. The grid has the `centre` among
    its points, and starts from a few `units` around it.
    """
    coarse, fine = POINTS[len(centre)]
    room = np.array([centre - bounds[0], bounds[1] - centre])
    reach = np.minimum(FIRST_REACH * units, room)  # below and above the centre, for each param
    furthest = np.minimum(2**MOST_DOUBLINGS * FIRST_REACH * units, room)

    def evaluated(count: int) -> tuple[list[ndarray], ndarray]:
        axes = [_axis(c, *sides, count) for c, sides in zip(centre, reach.T, strict=True)]
        points = np.stack(np.meshgrid(*axes, indexing="ij"), -1)
        heights = log_likelihood(points.reshape(-1, len(axes))).reshape(points.shape[:-1])
        return axes, np.fmax(heights, FLOOR)

    for _ in range(MOST_ROUNDS):
        axes, heights = evaluated(coarse)
        needed = np.transpose([_needed_reach(axes, heights, centre, j) for j in range(len(axes))])
        before, reach = reach, np.minimum(needed, furthest)
        if (reach <= before).all() and (2 * reach.sum(0) >= before.sum(0)).all():
            break
    return evaluated(fine)


def _axis(centre: float, below: float, above: float, count: int) -> ndarray:
    steps = np.sinh(np.linspace(0, CROWDING, count // 2 + 1)) / np.sinh(CROWDING) * (1 - INSET)
    return np.unique([centre - below * steps, centre + above * steps])


def _needed_reach(
    axes: Sequence[ndarray], heights: ndarray, centre: ndarray, param: int
) -> tuple[float, float]:
    """Return the reach that each side needs: one point past the peak, or twice as far as now."""
    along = heights if heights.ndim == 1 else heights.max(1 - param)
    distances = axes[param] - centre[param]
    inside = np.flatnonzero((along > -DEPTH) | (distances == 0))
    first, last = inside[0], inside[-1]
    below = -distances[first - 1] if first > 0 else -2 * distances[0]
    above = distances[last + 1] if last + 1 < len(along) else 2 * distances[-1]
    return below, above
