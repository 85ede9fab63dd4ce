"""Starting points that come from each data set alone, for a density that proposes none."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
from numpy import ndarray

from simstudy.likelihood.objective import Objective, Sample
from simstudy.likelihood.space import Box

SKETCH, MOST_TRIED = 24, 96


@dataclass(frozen=True)
class Sketch:
    """A few quantiles of each data set, with the sizes that its params are likely to have."""

    sample: Sample

    def quantiles(self, count: int) -> ndarray:
        """At evenly spaced probabilities. Weighted observations are in rising order."""
        x, weights, levels = self.sample.x, self.sample.weights, (np.arange(count) + 0.5) / count
        if weights is None:
            return self.ordered[:, (levels * x.shape[1]).astype(int)]
        shares = weights.cumsum(1) / self.sample.counts[:, None]
        places = np.column_stack([(shares <= level).sum(1) for level in levels])
        return np.take_along_axis(x, places.clip(max=x.shape[1] - 1), 1)

    @cached_property
    def ordered(self) -> ndarray:
        return np.sort(self.sample.x, axis=1)

    @cached_property
    def few(self) -> ndarray:
        return self.quantiles(min(SKETCH, math.ceil(self.sample.counts.max().clip(2) / 2) * 2))

    def level(self, probability: float) -> ndarray:
        """An interpolated quantile, which is rarely an observation and so rarely on a kink."""
        place = probability * (self.few.shape[1] - 1)
        below, share = int(place), place % 1
        return self.few[:, below] * (1 - share) + self.few[:, below + (share > 0)] * share

    @cached_property
    def spread(self) -> ndarray:
        return _first_positive(self.level(0.7) - self.level(0.3), np.ptp(self.sample.x, axis=1))

    @cached_property
    def size(self) -> ndarray:
        return _first_positive(np.abs(self.level(0.5)), self.spread)


def _first_positive(first: ndarray, second: ndarray) -> ndarray:
    return np.where(first > 0, first, np.where(second > 0, second, 1.0))


def _candidates(sketch: Sketch, lower: ndarray, upper: ndarray, shifts: bool) -> list[ndarray]:
    """Values for one param: what a location, a scale, a rate or a shape might be."""
    one, spread, size = np.ones(len(lower)), sketch.spread, sketch.size
    places = [sketch.level(p) for p in ((0.5, 0.2, 0.8) if shifts else (0.5,))]
    if np.isfinite(lower[0]) and np.isfinite(upper[0]):
        return [lower + (upper - lower) * p for p in (0.5, 0.1, 0.9)] + places * shifts
    if not (np.isfinite(lower[0]) or np.isfinite(upper[0])):
        return [*places, 0 * one] + [np.log(size), one, -one / 2, spread, 1 / size] * (not shifts)
    gaps = [one, spread, 1 / size, size, 4 * one, one / 4, spread * spread]
    gaps = [spread, 4 * spread, spread / 8] if shifts else gaps
    found = [lower + gap if np.isfinite(lower[0]) else upper - gap for gap in gaps]
    return places * shifts + found


def ranked(
    objective: Objective, sketch: Sketch, box: Box, shifts: list[int], given: ndarray, edges: bool
) -> list[ndarray]:
    """The best three of many combinations of candidates. `given` is NaN where it is open.

    With `edges`, a param may be an end of the support, so values beyond the data are tried too.
    """
    (rows, k), beyond = given.shape, []
    if edges:
        least, most = sketch.ordered[:, 0], sketch.ordered[:, -1]
        beyond = [most + (most - least), least - np.minimum(most - least, np.abs(least) / 2)]
        beyond += [2 * (most - least + sketch.spread)]
    options = [
        [given[:, j]]
        if np.isfinite(given[:, j]).all()
        else _candidates(sketch, box.lower[:, j], box.upper[:, j], j in shifts) + beyond
        for j in range(k)
    ]
    counts = [len(each) for each in options]
    if math.prod(counts) <= MOST_TRIED:
        choices = np.array(list(product(*map(range, counts))))
    else:  # a fixed scatter, which favours the likelier candidates at the front
        choices = (np.random.default_rng(0).random((MOST_TRIED, k)) ** 1.5 * counts).astype(int)
        choices[0] = 0
    tables = [
        Box(box.lower[:, j], box.upper[:, j]).inside(
            np.where(np.isfinite(given[:, j]), given[:, j], np.array(options[j])), sketch.spread
        )
        for j in range(k)
    ]
    every, heights, best = np.arange(rows), np.empty((rows, len(choices))), []
    for at, choice in enumerate(choices):
        point = np.array([table[c] for table, c in zip(tables, choice, strict=True)])
        heights[:, at] = objective(point.T, every, 0).value
    heights[~np.isfinite(heights)] = -np.inf
    for _ in range(min(len(choices), 3)):
        top = heights.argmax(1)
        heights[every, top] = -np.inf
        best.append(np.column_stack([tables[j][choices[top, j], every] for j in range(k)]))
    return best


def other_hills(
    objective: Objective, theta: ndarray, rows: ndarray, shift: int, places: ndarray, near: float
) -> list[tuple[ndarray, ndarray]]:
    """Along one location, the best few `places` that are higher than their neighbours.

    The point `theta` takes part as a neighbour, so its own hill is left out. A hill can hide
    between places, so any that is less than `near` below theta counts too. Gives pairs of
    positions in `rows` and their new starts.
    """
    places = np.sort(np.column_stack([places, theta[:, shift]]), axis=1)
    heights, point = np.full((len(rows), places.shape[1] + 2), -np.inf), theta.copy()
    for column, place in enumerate(places.T, 1):
        point[:, shift] = place
        heights[:, column] = objective(point, rows, 0).value
    inner = heights[:, 1:-1]
    own = places == theta[:, [shift]]
    tops = inner > np.where(own, inner, -np.inf).max(1, keepdims=True) - near
    tops = (tops | ((inner > heights[:, :-2]) & (inner >= heights[:, 2:]))) & ~own
    found = []
    for best in np.argsort(np.where(tops, -inner, np.inf), axis=1)[:, :6].T:
        if (at := np.flatnonzero(tops[np.arange(len(rows)), best])).size:
            start = theta[at]
            start[:, shift] = places[at, best[at]]
            found.append((at, start))
    return found
