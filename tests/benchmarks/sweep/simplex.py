"""Nelder and Mead's simplex search, on many problems at once."""

import numpy as np


def nelder_mead(objective, start, steps, walls, tolerance, iterations):
    """Maximise from each row of `start`. Returns the points, heights and which ones converged.

    `objective(points, problems)` gives a height for each point, where `problems` are the rows of
    `start` that the points belong to. `steps` are the edges of the first simplex; a step of 0 holds
    that coordinate fixed. Points are clipped to `walls`, a lower and an upper corner. A search has
    converged when the heights of its simplex differ by less than `tolerance`.
    """
    count, dimension = start.shape
    steps = np.broadcast_to(steps, start.shape)
    steps = np.where((start + steps < walls[0]) | (start + steps > walls[1]), -steps, steps)
    simplex = start[:, None] + steps[:, None] * np.eye(dimension + 1, dimension, k=-1)
    problems = np.arange(count)
    heights = _at_vertices(objective, simplex, problems)
    best, best_height, converged = start.copy(), np.empty(count), np.zeros(count, bool)

    for iteration in range(iterations + 1):
        order = np.argsort(-heights, axis=1, kind="stable")
        each = np.arange(len(problems))[:, None]
        simplex, heights = simplex[each, order], heights[each, order]
        level = heights[:, 0] - heights[:, -1] < tolerance
        collapsed = abs(simplex[:, 0] - simplex[:, -1]).max(1) < 1e-14
        done = level | collapsed | np.isneginf(heights[:, 0]) | (iteration == iterations)
        if done.any():
            ended = problems[done]
            best[ended], best_height[ended] = simplex[done, 0], heights[done, 0]
            converged[ended] = level[done]
            simplex, heights, problems = simplex[~done], heights[~done], problems[~done]
        if not len(problems):
            break
        _step(objective, simplex, heights, problems, walls)
    return best, best_height, converged


def _at_vertices(objective, simplex, problems):
    count, vertices, dimension = simplex.shape
    heights = objective(simplex.reshape(-1, dimension), np.repeat(problems, vertices))
    return heights.reshape(count, vertices)


def _step(objective, simplex, heights, problems, walls):
    """Replace the lowest vertex of each sorted simplex, or shrink the simplex, in place."""
    centre = simplex[:, :-1].mean(1)
    away = centre - simplex[:, -1]
    point = np.clip(centre + away, *walls)
    height = objective(point, problems)

    expand = height > heights[:, 0]
    contract = height <= heights[:, -2]
    shrink = np.zeros(len(problems), bool)
    if (again := np.flatnonzero(expand | contract)).size:
        factor = np.where(expand, 2.0, np.where(height > heights[:, -1], 0.5, -0.5))[again]
        second = np.clip(centre[again] + factor[:, None] * away[again], *walls)
        second_height = objective(second, problems[again])
        better = second_height > np.maximum(height, heights[:, -1])[again]
        point[again[better]], height[again[better]] = second[better], second_height[better]
        shrink[again] = contract[again] & ~better
    simplex[~shrink, -1], heights[~shrink, -1] = point[~shrink], height[~shrink]
    if shrink.any():
        simplex[shrink, 1:] = (simplex[shrink, 1:] + simplex[shrink, :1]) / 2
        heights[shrink, 1:] = _at_vertices(objective, simplex[shrink, 1:], problems[shrink])
