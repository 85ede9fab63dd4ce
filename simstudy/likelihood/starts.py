"""This module finds starts from each data set alone, for a density that proposes none.

Each param has a few candidate values, which are what a location, a scale, a rate or a shape might
be for these data. Combinations of them are ranked by their likelihood on a sketch of the data.
"""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy import ndarray

from simstudy.caching import cached_property
from simstudy.formula.interpreter import interpret
from simstudy.formula.terms import Term, column
from simstudy.likelihood.objective import objective_values
from simstudy.likelihood.observations import Observations
from simstudy.likelihood.problem import WorkingProblem
from simstudy.likelihood.space import Bounds

SKETCH_SIZE = 24  # order statistics, which is enough to tell a poor start from a fair one
POINTS_AT_ONCE = 2**16
MOST_VARIED = 6  # params that are each given starts of their own


@dataclass(frozen=True)
class Sketch:
    """A sketch is a few order statistics of each data set's outcome, and the sizes they suggest."""

    observations: Observations

    @cached_property
    def ordered(self) -> ndarray:
        return np.sort(self.observations.outcome, axis=1)

    def order_statistics(self, count: int) -> ndarray:
        """Return at most `count` order statistics, at even ranks from the least to the largest."""
        weights, sizes = self.observations.weights, self.observations.counts
        levels = np.linspace(0, 1, min(count, math.ceil(sizes.max())))
        if weights is None:
            return self.ordered[:, np.rint(levels * (self.ordered.shape[1] - 1)).astype(int)]
        cumulative = weights.cumsum(1)
        ranks = 0.5 + levels * (sizes[:, None] - 1)
        places = np.column_stack([(cumulative < rank[:, None]).sum(1) for rank in ranks.T])
        return np.take_along_axis(
            self.observations.outcome, places.clip(max=weights.shape[1] - 1), 1
        )

    @cached_property
    def few(self) -> ndarray:
        return self.order_statistics(SKETCH_SIZE)

    def quantile(self, probability: float) -> ndarray:
        """Return an interpolated quantile, which is rarely an observation or a kink."""
        place = probability * (self.few.shape[1] - 1)
        share = place % 1
        return self.few[:, int(place)] * (1 - share) + self.few[:, math.ceil(place)] * share

    @cached_property
    def range(self) -> ndarray:
        return _first_positive(self.few[:, -1] - self.few[:, 0], np.abs(self.few[:, 0]))

    @cached_property
    def spread(self) -> ndarray:
        return _first_positive(self.quantile(0.7) - self.quantile(0.3), self.range)

    @cached_property
    def size(self) -> ndarray:
        return _first_positive(np.abs(self.quantile(0.5)), self.spread)

    def of_term(self, term: Term, problem: WorkingProblem) -> "Sketch":
        """Return the sketch of a term in the data, such as log x."""
        if term is column([*self.observations.columns][-1]):
            return self
        return Sketch(Observations.of(values_of(term, problem, self.thinned)))

    @cached_property
    def thinned(self) -> Observations:
        """Return the sketch as a data set. A table of several columns is kept whole."""
        if len(self.observations.columns) > 1:
            return self.observations
        return Observations(dict.fromkeys(self.observations.columns, self.few))


def values_of(term: Term, problem: WorkingProblem, observations: Observations) -> ndarray:
    """Return the values of a term that has no free param, data sets × observations."""
    space = problem.density.space
    known = space.leaves(np.zeros((1, len(space.free))))
    return interpret([term], known | observations.leaves)[0]


def _first_positive(first: ndarray, second: ndarray) -> ndarray:
    return np.where(first > 0, first, np.where(second > 0, second, 1.0))


def _candidates(problem: WorkingProblem, sketch: Sketch, bounds: Bounds, j: int) -> ndarray:
    """Return values to try for the coordinate j, candidates × data sets, likelier ones first.

    The numbers only have to cover each kind of param widely. They avoid round values such as a
    shape of 1 or the median itself, where a formula is often singular or symmetric.
    """
    space, lower, upper = problem.density.space, bounds.lower[:, j], bounds.upper[:, j]
    one, spread, size = np.ones(len(lower)), sketch.spread, sketch.size
    if j in problem.coordinates.edges:
        gaps = np.array([spread / 8, spread, 4 * spread, spread / 100, 30 * spread])
        gaps = np.minimum(gaps, (upper - lower) * np.array([[0.1], [0.5], [0.8], [0.01], [0.97]]))
        return upper - gaps if j == problem.coordinates.edges[0] else lower + gaps
    if j in problem.locations:
        shifted = sketch.of_term(problem.locations[j], problem)
        found = [shifted.quantile(p) for p in (0.49, 0.21, 0.79, 0.03, 0.97)]
        found += [found[3] - shifted.spread, found[4] + shifted.spread]
    elif math.isfinite(space.lower[j]) and math.isfinite(space.upper[j]):
        found = [lower + (upper - lower) * share for share in (0.48, 0.15, 0.85, 0.02, 0.98)]
    elif math.isfinite(space.lower[j]) or math.isfinite(space.upper[j]):
        sizes = [1.1 * one, spread, 1 / size, size, 4 * one, one / 4, 4 * spread, spread * spread]
        sizes += [30 * one, spread / 5]
        found = [lower + each if math.isfinite(space.lower[j]) else upper - each for each in sizes]
    else:
        found = [0.1 * one, sketch.quantile(0.5), np.log(size), 1.1 * one, -one / 2, spread]
        found += [
            1 / size,
            -3 * one,
            4 * one,
            sketch.quantile(0) - spread,
            sketch.quantile(1) + spread,
        ]
    return Bounds(lower, upper).inside(np.array(found), spread)


@cache
def _combinations(counts: tuple[int, ...], most: int) -> ndarray:
    """Return at most `most` ways to choose a candidate for each param.

    They are all the ways, or else a fixed scatter that favours the first candidates.
    """
    if math.prod(counts) <= most:
        return np.array(list(np.ndindex(*counts)))
    scatter = np.random.default_rng(0).random((most, len(counts))) ** 1.5
    return np.unique((np.vstack([0 * scatter[0], scatter]) * counts).astype(int), axis=0)


def ranked_starts(
    problem: WorkingProblem,
    observations: Observations,
    bounds: Bounds,
    tried: int,
    best: int,
    extremes: int = 0,
    given: ndarray | None = None,
) -> ndarray:
    """Return starts, as starts × data sets × params, from `tried` combinations of candidates.

    They are the `best` few, and then, so that they differ, the best that have a param at each of
    its `extremes` least and largest candidates. Entries of `given` that are not NaN are kept.
    """
    rows, k = bounds.lower.shape
    sketch, every = Sketch(observations), np.arange(rows)
    candidates = [_candidates(problem, sketch, bounds, j) for j in range(k)]
    if given is not None:
        candidates = [np.where(np.isnan(g), c, g) for g, c in zip(given.T, candidates, strict=True)]
    choices = _combinations(tuple(map(len, candidates)), tried)
    objective, step = problem.objective(sketch.thinned), max(POINTS_AT_ONCE // rows, 1)
    values = np.empty((len(choices), rows))
    for first in range(0, len(choices), step):
        some = choices[first : first + step]
        points = np.stack([candidates[j][some[:, j]] for j in range(k)], -1).reshape(-1, k)
        found = objective_values(objective, points, np.tile(every, len(some)))
        values[first : first + step] = found.reshape(len(some), rows)
    values = np.where(np.isfinite(values), values, -np.finfo(float).max)

    def take_best(allowed: ndarray | bool) -> ndarray:
        top = np.where(allowed, values, -np.inf).argmax(0)
        values[top, every] = -np.inf
        return np.column_stack([candidates[j][choices[top, j], every] for j in range(k)])

    starts = [take_best(True) for _ in range(min(best, len(choices)))]
    for j in range(min(k, MOST_VARIED) if extremes else 0):
        by_size = np.argsort(candidates[j], axis=0, kind="stable")
        for rank in {*range(extremes), *range(len(by_size) - extremes, len(by_size))}:
            starts.append(take_best(choices[:, [j]] == by_size[rank]))
    return np.array(starts)
