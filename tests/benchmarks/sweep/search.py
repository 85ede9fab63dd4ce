"""The reference: what a search from many starts finds in the likelihood of each data set."""

from typing import NamedTuple

import numpy as np

from tests.benchmarks.sweep.classify import Candidates, Kind, at_pole, classify, climb, joined
from tests.benchmarks.sweep.surface import WIDE_VARIABLES

TOLERANCE = 0.001  # a fit may be this much lower than the reference

# The starts, besides the truth, by the number of params. Large samples have fewer stray peaks.
STARTS_SMALL_SAMPLE = {1: 4, 2: 6, 3: 10, 4: 12, 5: 12, 6: 12}
STARTS_LARGE_SAMPLE = {1: 2, 2: 4, 3: 6, 4: 6, 5: 6, 6: 6}
LARGE_SAMPLE = 100
FOLLOWED = 3  # the most candidates of one data set that are followed to their ends
KINK_STARTS = 8
WALK = (1.0, 1.3, 1.7, 2.2)  # the typical strides of a walk to an extreme shape
HOPELESS = 8.0  # a walk ends where the log-likelihood is this far below that of the truth


class Reference(NamedTuple):
    """For each data set and each `Kind`, the highest point found. A height of -inf means none."""

    heights: np.ndarray
    """Data sets × kinds."""
    points: np.ndarray
    """Data sets × kinds × coordinates of the `Surface`."""

    @classmethod
    def empty(cls, data_sets, coordinates):
        shape = data_sets, len(Kind)
        return cls(np.full(shape, -np.inf), np.full((*shape, coordinates), np.nan))

    @property
    def standard(self):
        """The height that a fit must reach. A pole does not count."""
        return self.heights[:, [Kind.PROPER, Kind.SHALLOW, Kind.LIMIT]].max(1)

    @property
    def classes(self):
        """What each data set has: a "proper" MLE; none, for a "limit" or "pole"; or "doubtful"."""
        proper, shallow, limit, pole, unsettled = self.heights.T
        maximum = np.maximum(proper, shallow)
        rival = np.maximum(shallow, unsettled)
        conditions = {
            "proper": (proper > limit + TOLERANCE) & (proper > rival - TOLERANCE),
            "limit": limit > maximum + TOLERANCE,
            "pole": np.isfinite(pole) & np.isneginf(maximum),
        }
        return np.select(list(conditions.values()), list(conditions), "doubtful")

    def including(self, found, kinds):
        """The reference, raised wherever a classified candidate is higher than its kind's best."""
        heights, points = self.heights.copy(), self.points.copy()
        for row, point, height, kind in zip(*found, kinds, strict=True):
            if height > heights[row, kind]:
                heights[row, kind], points[row, kind] = height, point
        return Reference(heights, points)


def search(surface, reference, rng):
    """The reference, raised by whatever one search from new starts finds."""
    starts = joined([_scattered_starts(surface, rng), *_extreme_starts(surface, rng)])
    reference = _explore(surface, reference, starts, 0.2, 0.25, rng)
    for _ in range(2 if surface.case.kinks else 0):
        starts = _kink_starts(surface, reference)
        reference = _explore(surface, reference, starts, 0.003, 0.002, rng)
    return reference


def _explore(surface, reference, found, step, resolution, rng):
    """Climb in stages, dropping the searches that meet another or a pole, and classify the rest."""
    for tolerance in (step / 20, 1e-4):
        steps = step * rng.choice([-1, 1], found.points.shape)
        found, _ = climb(surface, found.rows, found.points, steps, tolerance, 50)
        found = _distinct(found, resolution)
        pole = at_pole(surface, found)
        reference = reference.including(found.only(pole), np.full(pole.sum(), Kind.POLE))
        found, step = found.only(~pole), step / 3
    # Those that are left over matter only if all the higher ones turn out to be poles.
    followed = _rank(found) < FOLLOWED
    reference = reference.including(*classify(surface, found.only(followed), rng))
    rest = ~followed & (found.heights > reference.standard[found.rows])
    return reference.including(*classify(surface, found.only(rest), rng))


def _scattered_starts(surface, rng):
    """The truth, SciPy's fit, and points scattered ever more widely about the truth."""
    case, rows, truth = surface.case, surface.all_rows, surface.truth
    large = surface.data.shape[1] >= LARGE_SAMPLE
    count = (STARTS_LARGE_SAMPLE if large else STARTS_SMALL_SAMPLE)[truth.shape[1]]
    starts = [truth]
    if case.own_fit:
        fits = [case.own_fit(each) for each in surface.data]
        params = {name: np.array([[fit[name]] for fit in fits]) for name in fits[0]}
        starts.append(surface.points(params, rows))
    has_shapes = set(case.estimated) - {"loc", "scale"}
    for width in np.linspace(1, 3, count // 2):
        adapted = case.adapt_start and has_shapes
        # The quartiles of a start are slow to compute, so all data sets share its shapes.
        direction = rng.standard_normal(truth.shape[1] if adapted else truth.shape)
        if adapted:
            shapes = direction[: len(has_shapes)]
            direction /= np.sqrt(np.mean(shapes**2))
        for sign in (1, -1):
            points = np.clip(truth + sign * width * direction, *surface.walls)
            if adapted:
                first = {k: np.ravel(v)[0] for k, v in surface.params(points[:1], rows[:1]).items()}
                params = case.adapt_start(first, surface.data)
                points = surface.points(params, rows, least_distance=0.02)
            starts.append(np.where(np.isnan(points), truth, points))
    return _feasible(surface, np.tile(rows, len(starts)), np.vstack(starts))


def _extreme_starts(surface, rng):
    """Walk each shape far out in both directions, with the other params at their best.

    The highest point is often out there, behind a valley: a skew normal becomes a half-normal, or
    one component of a mixture takes a single observation. Scattered starts seldom find the way.
    """
    floor = surface.heights(surface.truth, surface.all_rows) - HOPELESS
    for column, name in enumerate(surface.case.ranges):
        if name in WIDE_VARIABLES or surface.gaps[column] or len(surface.gaps) == 1:
            continue
        axis = np.eye(len(surface.gaps))[column]
        rows = np.tile(surface.all_rows, 2)
        points, stride = surface.truth[rows], np.outer(np.repeat([-1, 1], len(rows) // 2), axis)
        for length in rng.uniform(0.8, 1.2) * np.array(WALK):
            # Carry on along the ridge, unless that has left an observation outside the support.
            ahead, aside = (
                np.clip(points + length * each, *surface.walls) for each in (stride, stride * axis)
            )
            better = surface.heights(ahead, rows) > surface.heights(aside, rows)
            start = np.where(better[:, None], ahead, aside)
            found, _ = climb(surface, rows, start, 0.2 * (1 - axis), 0.02, 25)
            hopeful = found.heights > floor[rows]
            stride = (found.points - points)[hopeful] / length
            rows, points, _ = found = found.only(hopeful)
        yield found


def _feasible(surface, rows, points):
    """The points, moved towards the truth until the likelihood is not absurdly small."""
    floor = surface.heights(surface.truth, surface.all_rows)[rows] - 20 * surface.data.shape[1]
    heights = surface.heights(points, rows)
    for _ in range(6):
        low = heights < floor
        points[low] = 0.6 * points[low] + 0.4 * surface.truth[rows[low]]
        heights[low] = surface.heights(points[low], rows[low])
    return Candidates(rows, points, heights).only(np.isfinite(heights))


def _kink_starts(surface, reference):
    """The best starts that put a kink of the best fit so far on an observation, or between two."""
    rows, data = surface.all_rows, np.sort(surface.data, axis=1)
    proper = reference.points[:, Kind.PROPER]
    params = surface.params(np.where(np.isnan(proper), surface.truth, proper), rows)
    places = np.hstack([data, (data[:, 1:] + data[:, :-1]) / 2])
    starts = []
    for move_kink in surface.case.kinks:
        trials = [surface.points(move_kink(params, place[:, None]), rows) for place in places.T]
        every = np.tile(rows, len(trials)), np.vstack(trials)
        found = Candidates(*every, surface.heights(every[1], every[0]))
        starts.append(found.only((_rank(found) < KINK_STARTS) & np.isfinite(found.heights)))
    return joined(starts)


def _rank(found):
    """Each candidate's place by height among those of its data set, from 0."""
    order = np.lexsort((-found.heights, found.rows))
    rows, rank = found.rows[order], np.empty(len(order), int)
    rank[order] = np.arange(len(order)) - np.searchsorted(rows, rows)
    return rank


def _distinct(found, resolution):
    """The candidates that are not within `resolution` of a higher one of the same data set."""
    places = np.clip(found.points, -7, 7)  # beyond this a coordinate is as good as at its wall
    rank, kept = _rank(found), np.isfinite(found.heights)
    for row in np.unique(found.rows):
        own = np.flatnonzero(found.rows == row)
        close = abs(places[own, None] - places[own]).max(2) < resolution
        kept[own] &= ~(close & (rank[own] < rank[own, None])).any(1)
    return found.only(kept)
