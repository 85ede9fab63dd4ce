"""The log-likelihoods of many data sets, in coordinates that have no constraints."""

import numpy as np
from scipy.special import expit

# A coordinate is the log of the distance to a bound, a logit between two, or an asinh without any.
# It stops at a wall, since SciPy's densities are lost in rounding at more extreme shapes.
WALL = 12.0
# A location or scale has to go further, to follow a shape that goes to its wall.
WIDE_WALL = 25.0
WIDE_VARIABLES = ("loc", "scale")

# A density has a pole at an observation if, a short way off on both sides, its log is lower by
# more than this: (distance in interquartile ranges, drop). The first finds weak poles that the
# search has reached, and the second finds narrow spikes that it is still sharpening.
POLE_DROPS = ((1e-8, 0.003), (1e-4, 1.0))

CHUNK = 2**14  # the observations in one call of the density, which then stays in the cache


class Surface:
    """Methods take `points`, a coordinate in each column, and the data set (`rows`) of each."""

    def __init__(self, case, data):
        self.case, self.data = case, data
        self.known = {k: v for k, v in case.params.items() if k not in case.estimated}
        self.extremes = {"min": data.min(1, keepdims=True), "max": data.max(1, keepdims=True)}
        self.spread = np.subtract(*np.quantile(data, [0.75, 0.25], axis=1, keepdims=True))
        self.values, self.counts = _tabulate(data) if case.discrete else (data, None)

        walls, bounded, gaps = [], [], []
        for name, ends in case.ranges.items():
            gaps.append("min" in ends or "max" in ends)
            usual_wall = WIDE_WALL if gaps[-1] or name in WIDE_VARIABLES else WALL
            walls.append(case.walls.get(name, usual_wall))
            finite = [not _is_infinite(end) for end in ends]
            bounded.append([any(finite), all(finite)])
        self.walls = np.outer([-1, 1], walls)
        # Whether the lower and the upper wall of each coordinate stands for a finite bound.
        self.bounded = np.array(bounded).T
        # Whether each coordinate measures the gap between the data and an end of the support.
        self.gaps = np.array(gaps)
        self.all_rows = np.arange(len(data))
        self.truth = self.points(case.params, self.all_rows)

    def _ends(self, name, variables, rows):
        ends = []
        for end in self.case.ranges[name]:
            if isinstance(end, str):
                ends.append(self.extremes[end][rows])
            elif callable(end):
                ends.append(end(variables))
            else:
                ends.append(None if _is_infinite(end) else end)
        return ends

    def params(self, points, rows):
        variables = dict(self.known)
        for name, column in zip(self.case.ranges, points.T[:, :, None], strict=True):
            low, high = self._ends(name, variables, rows)
            if low is None and high is None:
                variables[name] = np.sinh(column)
            elif high is None:
                variables[name] = low + np.exp(column)
            elif low is None:
                variables[name] = high - np.exp(column)
            else:
                variables[name] = low + (high - low) * expit(column)
        return self.case.to_params(variables)

    def points(self, params, rows, least_distance=1e-300):
        """The inverse of `params`. A variable out of its range is put `least_distance` inside."""
        variables, columns = self.case.to_variables({**self.known, **params}), []
        for name in self.case.ranges:
            low, high = self._ends(name, variables, rows)
            value = variables[name] + np.zeros((len(rows), 1))
            logs = []
            if low is not None:
                logs.append(np.log(np.maximum(value - low, least_distance)))
            if high is not None:
                logs.append(np.log(np.maximum(high - value, least_distance)))
            if len(logs) == 2:
                columns.append(logs[0] - logs[1])
            else:
                columns.append(logs[0] if logs else np.arcsinh(value))
        return np.clip(np.hstack(columns), *self.walls)

    def log_densities(self, x, params):
        """The log-density at `x`, with -inf wherever it is not finite or SciPy gives up."""
        try:
            found = self.case.log_density(x, params)
        except (ArithmeticError, SystemError):  # the second is how Boost's overflows can arrive
            if len(x) == 1:
                return np.full(x.shape, -np.inf)
            halves = slice(len(x) // 2), slice(len(x) // 2, None)
            return np.vstack([self.log_densities(x[half], _cut(params, half)) for half in halves])
        return np.where(np.isfinite(found), found, -np.inf)

    def heights(self, points, rows):
        params, heights = self.params(points, rows), np.empty(len(rows))
        size = max(1, CHUNK // self.values.shape[1])
        for first in range(0, len(rows), size):
            part = slice(first, first + size)
            terms = self.log_densities(self.values[rows[part]], _cut(params, part))
            if self.counts is not None:
                terms = terms * self.counts[rows[part]]
            heights[part] = terms.sum(1)
        return np.where(np.isfinite(heights), heights, -np.inf)

    def at_pole(self, params, rows):
        """Whether the density has a spike on an observation."""
        spiked = np.zeros(len(rows), bool)
        if self.case.discrete or not len(rows):
            return spiked
        x = self.data[rows]
        here = self.log_densities(x, params)
        for distance, drop in POLE_DROPS:
            shift = distance * self.spread[rows]
            beside = np.maximum(*(self.log_densities(x + s, params) for s in (shift, -shift)))
            spiked |= (here - beside > drop).any(1)
        return spiked


def _is_infinite(end):
    return isinstance(end, float) and np.isinf(end)


def _cut(params, part):
    return {name: value[part] if np.ndim(value) else value for name, value in params.items()}


def _tabulate(data):
    """The distinct values of each data set and their counts, padded with counts of 0."""
    tables = [np.unique(row, return_counts=True) for row in data]
    width = max(len(values) for values, _ in tables)
    values = [np.pad(values, (0, width - len(values)), "edge") for values, _ in tables]
    counts = [np.pad(counts, (0, width - len(counts))) for _, counts in tables]
    return np.array(values), np.array(counts)
