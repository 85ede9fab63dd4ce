"""This module finds the modes of a prior, from which a search for a posterior mode also starts.

A spike in the prior raises a peak that no start taken from the data is likely to lead to.
"""

import math
from functools import lru_cache
from itertools import product

import numpy as np
from numpy import ndarray

from simstudy.formula.equations import AnySign, solved
from simstudy.formula.interpreter import interpret
from simstudy.formula.terms import ZERO, ordered, param
from simstudy.likelihood.problem import SAMPLE_SIZE, Problem

# The prior is scanned at these steps on a param's working scale, or at their sinh if that is the
# param itself.
SCAN = np.linspace(-20, 20, 8001)
MOST_MODES = 8  # of each param
MOST_COMBINATIONS = 64  # beyond which the params go to their modes one at a time, or all together
RISE = 1e-9  # of the log-prior, below which a bump in the scan is rounding


def starts_at_prior_modes(problem: Problem, theta: ndarray, sizes: ndarray) -> list[ndarray]:
    """Return copies of `theta` in which some params are at modes of the prior.

    `theta` has the model's params for data sets of these `sizes`, on which a prior may depend.
    A row is NaN in the starts that are meant for another size.
    """
    starts = []
    for n in np.unique(sizes).tolist():
        own = np.where(sizes[:, None] == n, theta, np.nan)
        for modes in _combinations(problem, n):
            starts.append(np.where(np.isnan(modes) | np.isnan(own), own, modes))
    return starts


@lru_cache(maxsize=64)
@np.errstate(all="ignore")
def _combinations(problem: Problem, n: float) -> ndarray:
    """Return ways to put params at their modes, ways × params, with NaN for those that stay."""
    modes = [_modes(problem, j, n) for j in range(len(problem.names))]
    if math.prod(len(each) + 1 for each in modes) <= MOST_COMBINATIONS:
        return np.array(list(product(*([np.nan, *each] for each in modes))))[1:]
    positions = np.arange(len(modes))
    alone = [np.where(positions == j, mode, np.nan) for j in positions for mode in modes[j]]
    return np.array([*alone, [each[0] if each else np.nan for each in modes]])


def _modes(problem: Problem, j: int, n: float) -> list[float]:
    """Return the values of the param j at which the prior peaks, given ordinary values of the rest.

    A spike can be narrower than any scan, so the values tried include those at which a difference
    in the formula is 0, as in (mu − 2)².
    """
    prior, space, name = problem.log_prior, problem.density.space, problem.names[j]
    if prior is None or name not in prior.params:
        return []
    bounds = space.bounds()
    ordinary = bounds.inside(np.zeros(bounds.lower.shape), 1.0)
    scan = bounds.moved(ordinary, SCAN[:, None])[:, j] if bounds.bounded[0, j] else np.sinh(SCAN)
    sums = [t for t in ordered([prior]) if t.op in ("+", "-") and name in t.params]
    roots = [solved(each, ZERO, param(name), AnySign({})) for each in sums]
    known = {SAMPLE_SIZE: np.float64(n)}
    centres = interpret(list(filter(None, roots)), space.leaves(ordinary) | known)
    places = np.unique(np.concatenate([scan, *map(np.ravel, centres)]))
    places = places[(places > space.lower[j]) & (places < space.upper[j])]
    points = ordinary.repeat(len(places), 0)
    points[:, j] = places
    (heights,) = interpret([problem.stable_log_prior], space.leaves(points) | known)
    heights = np.broadcast_to(np.where(np.isnan(heights), -np.inf, heights), (len(places), 1))[:, 0]
    before, here, after = heights[:-2], heights[1:-1], heights[2:]
    is_top = (here > before) & (here >= after) & (here > np.minimum(before, after) + RISE)
    tops = np.flatnonzero(is_top & np.isfinite(here))
    return places[1:-1][tops[np.argsort(-here[tops], kind="stable")[:MOST_MODES]]].tolist()
