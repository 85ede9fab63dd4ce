"""Follow each search to its end, and say what kind of point that is."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from tests.benchmarks.sweep.simplex import nelder_mead
from tests.benchmarks.sweep.surface import WALL


class Kind(IntEnum):
    PROPER = 0
    """A local maximum at finite params, perhaps on a bound, a kink or an edge of the support."""
    SHALLOW = 1
    """Seems a local maximum, but is too flat, too far out or too near a density of 0 to be sure."""
    LIMIT = 2
    """The likelihood rises to a finite height as some param goes to infinity."""
    POLE = 3
    """The likelihood rises without limit, since the density has a spike on an observation."""
    UNSETTLED = 4
    """The search was still moving when it was stopped, or the density is lost in rounding."""


class Candidates(NamedTuple):
    """Points of a `Surface`, each with its data set."""

    rows: np.ndarray
    points: np.ndarray
    heights: np.ndarray

    def only(self, chosen):
        return Candidates(*(each[chosen] for each in self))


def joined(parts):
    return Candidates(*map(np.concatenate, zip(*parts, strict=True)))


LEVEL = 1e-6  # heights that differ by less are the same
ROUNDS = 6
NEAR = 1.5  # nearer to the truth in every coordinate, a maximum needs no test for a ridge
FAR = 7.0  # a param a thousand times its true size is never trusted to be a maximum
HUGE = 9.0  # a shape of 8,000 is taken for infinite: the ridge gets too narrow to follow
PUSH = 0.3  # how far a point is moved along a possible ridge
CLEAR_DROP = 1e-4  # what a proper maximum loses by that push: about 0.001 for a factor of e
# The slope of a ridge at its wall, against the log of the coordinate, is below this on the way to a
# limit. It is 1 on the way to a pole that grows only as the log of the log of a param.
LEVEL_SLOPE = 0.5
STRIDE = 2.0  # how far a point that is on a ridge is moved in one round


def climb(surface, rows, points, steps, tolerance, iterations_per_param=80):
    """The candidates where simplex searches from `points` end, and which of them converged."""
    points, heights, converged = nelder_mead(
        lambda points, problems: surface.heights(points, rows[problems]),
        points,
        steps,
        surface.walls,
        tolerance,
        iterations_per_param * points.shape[1],
    )
    return Candidates(rows, points, heights), converged


def at_pole(surface, found):
    return surface.at_pole(surface.params(found.points, found.rows), found.rows)


def classify(surface, found, rng):
    """The candidates at the ends of their climbs, in any order, and the `Kind` of each."""
    ended, kinds = [], []

    def end(candidates, chosen, kind):
        ended.append(candidates.only(chosen))
        kinds.append(np.full(chosen.sum(), kind))

    for _ in range(ROUNDS):
        if not len(found.rows):
            break
        found, settled = _polish(surface, found, rng)
        pole = at_pole(surface, found)
        on_bound, at_infinity = _walls_reached(surface, found)
        pole |= at_infinity & surface.case.pole_at_infinity
        noisy = ~pole & _is_noisy(surface, found, rng)
        at_infinity &= ~pole & ~noisy
        limit = at_infinity.copy()
        limit[limit] = _levels_off(surface, found.only(limit), on_bound[limit])
        end(found, pole, Kind.POLE)
        end(found, noisy | (at_infinity & ~limit), Kind.UNSETTLED)
        end(found, limit, Kind.LIMIT)
        going = ~(pole | noisy | at_infinity)
        found, settled, on_bound = found.only(going), settled[going], on_bound[going]

        outward = np.where(on_bound, 0, found.points - surface.truth[found.rows])
        distance = abs(outward).max(1)
        drop, onward = _follow_ridge(surface, found, outward, distance > NEAR)
        maximum = settled & (drop > LEVEL)
        far = (np.where(surface.gaps, outward, abs(outward)) > FAR).any(1)
        clear = (drop > CLEAR_DROP) & ~far & ~_beside_zero(surface, found)
        end(found, maximum & clear, Kind.PROPER)
        end(found, maximum & ~clear, Kind.SHALLOW)
        # The walls of a location or scale are so distant that a level ridge is not followed there.
        outer = (np.where(surface.gaps, outward, abs(outward)) > HUGE) & (surface.walls[1] > WALL)
        strode = abs(onward.points - found.points).max(1) > STRIDE
        level = outer.any(1) & strode & (onward.heights - found.heights < CLEAR_DROP)
        end(onward, ~maximum & level, Kind.LIMIT)
        found = onward.only(~maximum & ~level)

    if len(found.rows):
        pole = at_pole(surface, found)
        end(found, pole, Kind.POLE)
        end(found, ~pole, Kind.UNSETTLED)
    return joined([found.only(slice(0)), *ended]), np.concatenate([np.zeros(0, int), *kinds])


def _polish(surface, found, rng):
    """Climb twice from fresh simplices. A point has settled if the second climb gains nothing."""
    for size in (0.05, 0.005):
        before = found.heights
        found = _try_walls(surface, found)
        steps = size * rng.choice([-1, 1], found.points.shape)
        steps[(found.points == surface.walls[0]) & surface.bounded[0]] = 0
        steps[(found.points == surface.walls[1]) & surface.bounded[1]] = 0
        found, converged = climb(surface, found.rows, found.points, steps, LEVEL / 30)
    found = _try_walls(surface, found)
    return found, converged & (found.heights - before < 10 * LEVEL)


def _try_walls(surface, found):
    """Move a coordinate to a wall that is level with it, or away from one if that is higher.

    The surface is flat near its walls, so a simplex would neither arrive nor leave by itself.
    """
    rows, points, heights = found.rows, found.points.copy(), found.heights.copy()

    def move(chosen, column, value, least_gain, most_gain):
        chosen = np.flatnonzero(chosen)
        trial = points[chosen]
        trial[:, column] = value
        gain = surface.heights(trial, rows[chosen]) - heights[chosen]
        taken = (gain > least_gain) & (gain < most_gain)
        points[chosen[taken]] = trial[taken]
        heights[chosen[taken]] += gain[taken]

    for column, walls in enumerate(surface.walls.T):
        for sign, wall in zip((-1, 1), walls, strict=True):
            # A wall that is much higher belongs to another peak, which must not hide this one.
            move(sign * points[:, column] > 3, column, wall, -LEVEL / 10, 0.01)
            for depth in (10, 7, 5, 3):
                move(sign * points[:, column] > depth + 1, column, sign * depth, LEVEL, np.inf)
    return Candidates(rows, points, heights)


def _walls_reached(surface, found):
    """Which coordinates are on a finite bound, and which candidates have gone to infinity.

    A param is on its bound only if the others need not move with it. Otherwise, as when a scale
    goes to 0 while a shape grows with its logarithm, the point is on a ridge to infinity.
    """
    on_bound = np.zeros(found.points.shape, bool)
    at_wall = abs(found.points) > surface.walls[1] - 0.5
    for column in range(found.points.shape[1]):
        side = (found.points[:, column] > 0).astype(int)
        chosen = np.flatnonzero(at_wall[:, column] & surface.bounded[side, column])
        for shift in (-1, 1):
            moved = found.points[chosen]
            moved[:, column] += shift
            change = surface.heights(moved, found.rows[chosen]) - found.heights[chosen]
            on_bound[chosen, column] |= abs(change) < 0.01
    huge = (abs(found.points) > HUGE) & (surface.walls[1] <= WALL)
    huge &= ~np.where(found.points > 0, surface.bounded[1], surface.bounded[0])
    return on_bound, (huge | (at_wall & ~on_bound)).any(1)


def _follow_ridge(surface, found, outward, tested):
    """Push the coordinate that is furthest from the truth further, and maximise over the others.

    Returns the height that this loses, and the candidates, moved well along where nothing is lost.
    """
    drop = np.full(len(found.rows), np.inf)
    onward = Candidates(found.rows, found.points.copy(), found.heights.copy())
    tested = np.flatnonzero(tested)
    start, outward = found.only(tested), outward[tested]
    distance = abs(outward).max(1, keepdims=True)
    steps = np.where(abs(outward) == distance, 0, 0.03) * (outward != 0)

    pushed = _profile(surface, start, PUSH * outward / distance, steps)
    drop[tested] = start.heights - pushed.heights
    rising = drop[tested] <= LEVEL
    direction = (pushed.points - start.points)[rising] / PUSH
    further = _profile(surface, pushed.only(rising), STRIDE * direction, steps[rising])
    for moved, chosen in ((pushed.only(rising), tested[rising]), (further, tested[rising])):
        taken = moved.heights > onward.heights[chosen] - LEVEL
        onward.points[chosen[taken]] = moved.points[taken]
        onward.heights[chosen[taken]] = moved.heights[taken]
    return drop, onward


def _levels_off(surface, found, on_bound):
    """Whether the ridge that led to a wall is nearly level there, as it is on the way to a limit.

    One that still rises steeply may lead to a pole, and one that falls was not climbed to its end.
    """
    outward = np.where(on_bound, 0, found.points - surface.truth[found.rows])
    nearness = np.where(on_bound, 0, abs(found.points) / surface.walls[1])
    leading = np.arange(outward.shape[1]) == nearness.argmax(1)[:, None]
    steps = np.where(leading | on_bound, 0, 0.03)
    back = _profile(surface, found, -PUSH * outward / abs(outward[leading])[:, None], steps)
    slope = (found.heights - back.heights) / PUSH * abs(found.points[leading])
    # Where the limit has a sharp edge, the step back can leave an observation beyond it.
    return np.isinf(slope) | ((slope > -LEVEL_SLOPE / 10) & (slope < LEVEL_SLOPE))


def _profile(surface, start, shift, steps):
    """Shift the points and climb in the coordinates that have steps, until that gains nothing."""
    points = np.clip(start.points + shift, *surface.walls)
    heights, moving = np.full(len(points), -np.inf), np.arange(len(points))
    for size in (1, -0.1, 0.3, -0.01, 1):
        rows = start.rows[moving]
        moved, _ = climb(surface, rows, points[moving], size * steps[moving], LEVEL / 10, 50)
        gain = moved.heights - heights[moving]
        points[moving], heights[moving] = moved.points, moved.heights
        moving = moving[gain > 10 * LEVEL]
    return Candidates(start.rows, points, heights)


def _is_noisy(surface, found, rng):
    """Whether rounding in the density moves the height by enough to matter."""
    noisy = np.zeros(len(found.rows), bool)
    for _ in range(3):
        jittered = found.points + 1e-12 * rng.standard_normal(found.points.shape)
        noisy |= ~(abs(surface.heights(jittered, found.rows) - found.heights) < 3e-4)
    return noisy


def _beside_zero(surface, found):
    """Whether a tiny step makes the likelihood 0. A simplex can stall against such a cliff."""
    identity = np.eye(found.points.shape[1])
    beside = [
        surface.heights(found.points + 1e-5 * step, found.rows) for step in (*identity, *-identity)
    ]
    return np.isneginf(beside).any(0)
