"""From a density and a block of data sets to the highest maximum of each likelihood."""

from collections.abc import Sequence

import numpy as np
from numpy import ndarray

from simstudy.likelihood import kinks, starts
from simstudy.likelihood.ground import ground
from simstudy.likelihood.newton import ROUNDS, Outcome, Peak, climb
from simstudy.likelihood.objective import Objective, Sample
from simstudy.likelihood.problem import Problem
from simstudy.likelihood.program import summed
from simstudy.likelihood.simplex import search


class Fit:
    """One problem on one sample of data sets. `peak` is the best that was found for each.

    `given` holds starts, rows × params each, with NaN where the data have to suggest one.
    """

    def __init__(
        self,
        problem: Problem,
        sample: Sample,
        given: Sequence[ndarray] = (),
        likelihood: Objective | None = None,
    ) -> None:
        self.problem, self.density, self.sample = problem, problem.density, sample
        self.objective = problem.objective(sample, likelihood)
        self.box, self.sketch = problem.box(sample), starts.Sketch(sample)
        every, blank = np.arange(len(sample.x)), np.full(self.box.lower.shape, np.nan)
        complete = [start for start in given if self.box.holds(start).all(1).any()]
        found = complete or self.suggested(every, given[0] if given else blank)
        self.peak = self.ascend(every, self.mended(found[0]))
        # Densities of many params, or of unknown form, often have more than one hill.
        if complete or problem.rough or len(self.density.space.free) > 2:
            self.improve([(every, self.mended(start)) for start in found[1:]])
        if (rows := np.flatnonzero(self.peak.outcome > Outcome.LIMIT)).size:
            for start in self.suggested(rows, blank[rows]):
                again = self.peak.outcome[rows] > Outcome.LIMIT
                self.improve([(rows[again], start[again])])
        for shift in self.density.locations:
            self.scan(shift)

    def mended(self, start: ndarray) -> ndarray:
        if self.box.holds(start).all():
            return start
        return self.box.inside(start, self.sketch.spread[:, None])

    def suggested(self, rows: ndarray, given: ndarray) -> list[ndarray]:
        sketch = starts.Sketch(self.sample[rows])
        few, edges = (
            sketch.sample,
            self.density.kinked or bool(self.problem.support_slopes[0].any()),
        )
        if few.x.shape[1] > 2 * starts.SKETCH and not edges:
            few = Sample(sketch.few)
        objective = self.problem.objective(few)
        return starts.ranked(
            objective, sketch, self.box[rows], self.density.locations, given, edges
        )

    def units(self, rows: ndarray, theta: ndarray) -> ndarray:
        """A modest step in each param, on the scale of `Box.moved` within the declared bounds."""
        units = np.abs(theta).clip(1)
        units[:, self.density.locations] = self.sketch.spread[rows, None]
        return np.where(self.density.space.box(1).bounded, 1, units) / 4

    def ascend(self, rows: ndarray, start: ndarray) -> Peak:
        density, peak = self.density, self.by_derivatives(rows, start)
        unsure = peak.outcome > (Outcome.CORNER if density.kinked else Outcome.LIMIT)
        if self.problem.rough and (at := np.flatnonzero(unsure)).size:
            found = self.by_search(rows[at], start[at])
            # Where Newton's method runs off to infinity, a search only stalls on the way.
            peak.replace(at, found, density.kinked | (peak.outcome[at] != Outcome.UNBOUNDED))
        rounded = peak.noise > 1e-3 + 1e-6 * (np.abs(peak.value) + self.sample.counts[rows])
        peak.outcome[rounded], peak.heading[rounded] = Outcome.ROUNDED, 0
        return peak

    def by_derivatives(self, rows: ndarray, start: ndarray) -> Peak:
        density, constraints, box = self.density, self.problem.constraints, self.box[rows]
        if self.problem.bisectable:
            x, (shift,) = self.sketch.ordered[rows], density.locations
            peak = kinks.summit(self.objective, start, box, constraints, rows, shift, x)
        else:
            rounds = 15 if density.kinked else 60 if density.opaque else ROUNDS
            peak = climb(self.objective, start, box, constraints, rows, rounds)
        top = np.flatnonzero(peak.outcome == Outcome.MAXIMUM)
        # Curvature that is all rounding passes for real once it is scaled to 1.
        errors = np.sqrt(peak.inverse[top].diagonal(0, 1, 2)) / box[top].slopes(peak.theta[top])[0]
        vast = (errors > 1e5) & box.bounded[top]
        for j in density.locations * (start.shape[1] > 1):
            vast[:, j] |= errors[:, j] > 1e5 * np.ptp(self.sample.x, axis=1)[rows[top]].clip(1e-300)
        peak.outcome[top[vast.any(1)]] = Outcome.FLAT
        if density.opaque and top.size:
            kink, ridge = ground(self.problem, self.sample[rows[top]], peak.theta[top])
            peak.outcome[top[kink]], peak.outcome[top[ridge]] = Outcome.STUCK, Outcome.FLAT
        return peak

    def by_search(self, rows: ndarray, start: ndarray) -> Peak:
        units, declared = self.units(rows, start), self.density.space.box(rows.size)
        peak = search(self.objective, start, declared, self.problem.constraints, rows, units)
        at = np.flatnonzero(peak.outcome == Outcome.CORNER)
        if at.size and (self.density.opaque or self.problem.polygonal):
            ridge = ground(self.problem, self.sample[rows[at]], peak.theta[at])[1]
            peak.outcome[at[ridge]] = Outcome.FLAT
        return peak

    def improve(self, attempts: list[tuple[ndarray, ndarray]], unique: bool = False) -> None:
        """Climb again from each pair of rows and starts, all at once so as to share the turns."""
        if not any(rows.size for rows, _ in attempts):
            return
        peaks, first = self.ascend(*map(np.concatenate, zip(*attempts, strict=True))), 0
        for rows, _ in attempts:
            going = np.flatnonzero((self.peak.outcome[rows] <= Outcome.LIMIT) | (not unique))
            self.keep_higher(rows[going], peaks[first + going], unique)
            first += rows.size

    def keep_higher(self, rows: ndarray, new: Peak, unique: bool) -> None:
        """A true maximum beats a spike that has no top.

        If the maximum should be `unique`, two of the same height leave no estimate.
        """
        old = self.peak
        rank, old_rank = (o.clip(Outcome.FLAT) for o in (new.outcome, old.outcome[rows]))
        tie = 1e-9 * (1 + 1e-3 * np.abs(new.value))
        # A ridge is told less precisely, and one point of it does not make it a maximum.
        ridge = (old.outcome[rows] == Outcome.FLAT) * 1.0 - (new.outcome == Outcome.FLAT)
        higher = new.value > old.value[rows] + tie + 1e-4 * ridge
        apart = (new.theta - old.theta[rows]) ** 2 > 1e-4 * new.inverse.diagonal(0, 1, 2)
        twins = apart.any(1) & (np.abs(new.value - old.value[rows]) < tie)
        twins &= unique & (new.outcome + old.outcome[rows] == Outcome.MAXIMUM)
        old.outcome[rows[twins]] = Outcome.FLAT
        old.replace(rows, new, (rank < old_rank) | ((rank == old_rank) & higher))

    def scan(self, shift: int) -> None:
        """Look along a location for other hills, which tails as heavy as the Cauchy's can raise.

        Each observation makes a bump. Where few of them overlap at the top, the likelihood is
        rugged and every one is looked at; where many do, a few quantiles are.
        """
        rows = np.flatnonzero(self.peak.outcome <= Outcome.LIMIT)
        if self.problem.bisectable and self.problem.log_prior and len(self.box.lower.T) > 1:
            self.try_neighbours(rows, shift)
        if not rows.size or self.density.kinked:
            return
        part, theta = self.sample[rows], self.peak.theta[rows]
        curvature = self.density.curvature(part.x, theta, shift)
        convex = (curvature > 1e-3 * np.abs(curvature).mean(1, keepdims=True)).any(1)
        rugged = summed(1.0 * (curvature < 0), part.weights) < 16
        n, unique = part.x.shape[1], len(self.density.locations) == 1 and not self.density.opaque
        for chosen, count in ((convex & rugged, min(n, 512)), (convex & ~rugged, 5)):
            if not (at := rows[chosen]).size:
                continue
            places = starts.Sketch(self.sample[at]).quantiles(count)
            if count == n <= 64:
                places = np.hstack([places, places[:, 1:] / 2 + places[:, :-1] / 2])
            tops, near = self.peak.theta[at], 0.5 * (count == n and theta.shape[1] == 1)
            hills = starts.other_hills(self.objective, tops, at, shift, places, near)
            self.improve([(at[within], start) for within, start in hills], unique)

    def try_neighbours(self, rows: ndarray, shift: int) -> None:
        """Under a prior, a polygon whose scale is free can peak at several nearby observations."""
        x, theta = self.sketch.ordered[rows], self.peak.theta[rows]
        if (n := x.shape[1]) > 200:  # their heights then differ by next to nothing
            return
        first = ((x < theta[:, [shift]]).sum(1) - 4).clip(0, max(n - 9, 0))
        points = np.tile(theta, (min(n, 9), 1, 1))
        points[..., shift] = x[np.arange(len(x)), first + np.arange(len(points))[:, None]]
        self.improve([(rows, start) for start in points])
