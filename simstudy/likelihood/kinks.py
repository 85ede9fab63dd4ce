"""This module finds the peaks of a likelihood that breaks where a param meets an observation.

The Laplace's location is such a param, and so is the mode of a triangle. The likelihood can peak at
an observation, or in a gap between two. A profile is found by holding the param at observations
and at midpoints of gaps, first on a coarse grid, and then ever more finely beside the best.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy import ndarray

from simstudy.likelihood.constraints import Constraints
from simstudy.likelihood.coordinates import Kink
from simstudy.likelihood.newton import newton
from simstudy.likelihood.objective import NEGLIGIBLE, Objective, objective_values
from simstudy.likelihood.observations import Observations, tallied
from simstudy.likelihood.optima import Optima, Status
from simstudy.likelihood.problem import WorkingProblem
from simstudy.likelihood.space import Bounds
from simstudy.likelihood.starts import values_of

ITERATIONS = 50  # for each local search, which starts close to its end
CUSP_RISE = 0.01  # the most that the log-likelihood gains over the last float before a cusp
NUDGE = 1e-4  # the share of a gap over which the slope beside a point is taken


@dataclass
class KinkSearch:
    """A search along one kink, in the data sets `rows`, holds the kink's param at its `data`.

    `held` marks params that sit at other kinks, and `beam` is how many places are looked into.
    """

    objective: Objective
    constraints: Constraints
    kink: Kink
    rows: ndarray
    bounds: Bounds
    data: ndarray
    held: ndarray
    beam: int
    sample_size: int

    def __post_init__(self) -> None:
        distinct = tallied(self.data)
        assert distinct.weights is not None
        self.places = distinct.outcome
        self.last = (distinct.weights > 0).sum(1) - 1

    def peaks(self, start: ndarray) -> tuple[ndarray, Optima]:
        """Return the positions in `rows` of the local maxima that were found, and the maxima.

        Midpoints come first, so that a level top is represented by its middle.
        """
        at, index, profile = self.profile(start)
        order = np.argsort(np.arange(len(at)) % 2 == 0, kind="stable")
        at, index, profile, is_midpoint = at[order], index[order], profile[order], order % 2 == 1
        j, place = self.kink.position, profile.params[:, self.kink.position]
        before = self.place(at, np.where(is_midpoint, index, index - 1))
        after = self.place(at, index + 1)
        here = self.objective(profile.params, self.rows[at], 2)
        sides = []
        for neighbour, side in ((before, -1), (after, 1)):
            gap = np.where(neighbour == place, after - before, np.abs(neighbour - place))
            nudged = profile.params.copy()
            nudged[:, j] += side * np.maximum(NUDGE * gap, 2 * np.spacing(np.abs(place)))
            allowed = self.bounds[at].contain(nudged)[:, j]
            sides.append(
                np.where(allowed, objective_values(self.objective, nudged, self.rows[at]), -np.inf)
            )
        is_peak = np.maximum(*sides) <= np.fmax(here.value + here.noise, profile.value)
        profile.status[is_peak & (profile.status == Status.MAXIMUM)] = Status.KINK
        if self.kink.can_jump:
            lowest = np.min([self.beside(profile.params, at, way) for way in (-np.inf, np.inf)], 0)
            profile.on_edge[:, j] = self.kink.is_threshold | (lowest < profile.value - NEGLIGIBLE)

        # A midpoint that is on a slope may have a smooth peak beside it, within its gap.
        is_curved = is_midpoint & ~is_peak & (here.hessian[:, j, j] < 0) & (before < after)
        inner = np.flatnonzero(is_curved)
        gaps = self.bounds[at[inner]]
        gaps.lower[:, j] = np.maximum(gaps.lower[:, j], before[inner])
        gaps.upper[:, j] = np.minimum(gaps.upper[:, j], after[inner])
        released = self.maximize_locally(
            at[inner], profile.params[inner], gaps, self.held[at[inner]]
        )
        is_smooth = (released.direction[:, j] == 0) & released.is_supremum
        found = Optima.joined([profile[is_peak], released[is_smooth]])
        return np.concatenate([at[is_peak], at[inner[is_smooth]]]), found

    def profile(self, start: ndarray) -> tuple[ndarray, ndarray, Optima]:
        """Return the profile likelihood at the best observations and in the gaps beside them.

        The fits come in pairs, an observation and the midpoint after it. Before them come their
        positions in `rows`, and among the distinct observations.
        """
        every = np.arange(len(self.rows))[:, None]
        size, grid = self.sample_size, 4 + 4 * self.beam
        stride = 1 << max((size - 1) // grid, 0).bit_length() if size > 2 * grid else 1
        new: ndarray = np.tile(np.arange(0, size + stride - 1, stride), (len(every), 1))
        parents = np.repeat(start[:, None], new.shape[1], 1)
        indices, slots = np.empty((len(every), 0), int), np.empty((len(every), 0), int)
        fits = Optima.unreached(start[[0, 0]])  # slot 0, for places that are left out
        while True:
            new = new.clip(0, self.last[:, None])
            indices = np.hstack([indices, new])
            earlier = np.tri(indices.shape[1], k=-1, dtype=bool)[-new.shape[1] :]
            fresh = ~((new[:, :, None] == indices[:, None]) & earlier).any(2)
            new_slots = np.zeros(new.shape, int)
            new_slots[fresh] = len(fits.value) // 2 + np.arange(fresh.sum())
            slots = np.hstack([slots, new_slots])
            held_fits = self.maximize_held(np.nonzero(fresh)[0], new[fresh], parents[fresh])
            fits = Optima.joined([fits, held_fits])
            values = np.where(fits.is_supremum, fits.value, -np.inf).reshape(-1, 2)
            top = np.argsort(-values.max(1)[slots], axis=1, kind="stable")[:, : self.beam]
            if stride == 0:
                break
            stride //= 2  # and at 0, one more turn adds the gap before each of the best
            offsets = [-stride, stride] if stride else [-1]
            new = (indices[every, top][..., None] + offsets).reshape(len(every), -1)
            winners = 2 * slots[every, top] + values.argmax(1)[slots[every, top]]
            tops = fits.params[winners]
            parents = np.where(fits.is_estimate[winners][..., None], tops, start[:, None])
            parents = np.repeat(parents, len(offsets), 1)
        best = indices[every, top]
        wanted = (indices[..., None] == np.hstack([best, best - 1])[:, None]).any(2) & (slots > 0)
        pairs = (2 * slots[wanted][:, None] + [0, 1]).ravel()
        return np.nonzero(wanted)[0].repeat(2), indices[wanted].repeat(2), fits[pairs]

    def maximize_held(self, at: ndarray, index: ndarray, start: ndarray) -> Optima:
        """Maximise with the kink held at each indexed observation, and at the midpoint after it."""
        j, observation, following = (
            self.kink.position,
            self.place(at, index),
            self.place(at, index + 1),
        )
        at, start = at.repeat(2), start.repeat(2, 0)
        start[0::2, j], start[1::2, j] = observation, observation / 2 + following / 2
        start[1::2, j][observation == following] = np.nan
        if self.kink.can_jump:  # the observation itself may be on the lower side
            points, own = start[0::2], at[0::2]
            value = objective_values(self.objective, points, self.rows[own])
            for way in (-np.inf, np.inf):
                higher = self.beside(points, own, way) > value + NEGLIGIBLE
                points[higher, j] = np.nextafter(observation[higher], way)
        bounds, held = self.bounds[at], self.held[at]
        start[(start[:, j] < bounds.lower[:, j]) | (start[:, j] > bounds.upper[:, j])] = np.nan
        held[:, j] = True
        found = self.maximize_locally(at, start, bounds, held)
        # On a cusp, such as that of |x − loc|^shape, the derivatives hold 0 · log 0.
        if (on := np.flatnonzero((found.status == Status.NO_START) & ~np.isnan(start[:, j]))).size:
            cusps = start[on, j]
            start[on, j] = np.nextafter(cusps, np.inf)
            beside = self.maximize_locally(at[on], start[on], bounds[on], held[on])
            beside.params[:, j] = cusps
            # At a pole or a zero of the density, the value there is far from the one beside it.
            jump = objective_values(self.objective, beside.params, self.rows[at[on]]) - beside.value
            is_cusp = np.abs(jump) < CUSP_RISE
            found[on[is_cusp]] = beside[is_cusp]
        found.status[np.isnan(start[:, j])] = Status.NO_START
        return found

    def maximize_locally(
        self, at: ndarray, start: ndarray, bounds: Bounds, held: ndarray
    ) -> Optima:
        rows = self.rows[at]
        return newton(self.objective, start, rows, bounds, self.constraints, held, ITERATIONS)

    def place(self, at: ndarray, index: ndarray) -> ndarray:
        """Return the distinct observation of each `index` in the data sets `at`."""
        return self.places[at, index.clip(0, self.last[at])]

    def beside(self, points: ndarray, at: ndarray, way: float) -> ndarray:
        """Return the objective with the kink's param moved to the next float."""
        moved = points.copy()
        moved[:, self.kink.position] = np.nextafter(moved[:, self.kink.position], way)
        return objective_values(self.objective, moved, self.rows[at])


def kink_searches(
    working: WorkingProblem,
    observations: Observations,
    objective: Objective,
    constraints: Constraints,
    rows: ndarray,
    bounds: Bounds,
    beam: int,
    held: ndarray | bool = False,
) -> Iterator[KinkSearch]:
    """Yield a search along each kink in turn.

    `observations` and `bounds` are those of the data sets `rows`. Params that are `held` keep their
    values throughout, and their kinks are skipped. While one kink is searched the others are held
    too, so where there are several, each has two turns.
    """
    if not rows.size:
        return
    held = np.broadcast_to(held, bounds.lower.shape)
    kinks = [kink for kink in working.coordinates.kinks if not held[0, kink.position]]
    size = max(round(observations.counts.max()), observations.width)
    for kink in kinks if len(kinks) < 2 else kinks * 2:
        others = held.copy()
        others[:, [other.position for other in kinks if other is not kink]] = True
        data = values_of(kink.data, working, observations)
        yield KinkSearch(objective, constraints, kink, rows, bounds, data, others, beam, size)
