"""From a density and a block of data sets to the highest maximum of each likelihood."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy import ndarray

from simstudy.likelihood import starts
from simstudy.likelihood.constraints import Constraints
from simstudy.likelihood.densities import Density
from simstudy.likelihood.newton import ROUNDS, Outcome, Peak, climb
from simstudy.likelihood.objective import Objective, Point, Sample, Summed
from simstudy.likelihood.program import summed
from simstudy.likelihood.simplex import search
from simstudy.likelihood.space import Box
from simstudy.likelihood.terms import Term, named, single, variables


@dataclass(frozen=True)
class Problem:
    """What is maximised: a log-likelihood, plus any `log_prior`, along the constraints."""

    density: Density
    constraints: Constraints
    log_prior: str | None = None

    def prior(self) -> Term | None:
        known = {"n": named("n"), **variables(self.density.space.shapes)}
        return single(self.log_prior, known) if self.log_prior else None

    def objective(self, sample: Sample, likelihood: Objective | None = None) -> Objective:
        likelihood = likelihood or self.density.objective(sample)
        if (prior := self.prior()) is None:
            return likelihood
        space = self.density.space
        known = (("n", float(sample.counts.max())), *space.known)
        penalty = Summed([prior], replace(space, known=known))

        def posterior(theta: ndarray, rows: ndarray, order: int) -> Point:
            pairs = zip(likelihood(theta, rows, order), penalty(theta, rows, order), strict=True)
            return Point(*[a + b for a, b in pairs if a is not None])

        return posterior

    @cached_property
    def support_slopes(self) -> tuple[ndarray, ndarray, ndarray]:
        """Whether each free param moves each end of the support (params × 2); and, for an end that
        is a straight line in one param alone, its slope (else NaN) and its intercept."""
        space = self.density.space
        k, box = len(space.free), space.box(1)
        wide = np.minimum(1, (box.upper - box.lower) / 4)
        probes = [box.inside(np.full((1, k), np.nan), wide * size) for size in (1, 0.5, 1.75)]
        probes = [p + ~box.bounded * at for p, at in zip(probes, (1, -0.5, 2.25), strict=True)]
        with np.errstate(all="ignore"):
            ends = [self.density.support(np.vstack([p, p + np.eye(k) * wide / 4])) for p in probes]
            slopes = np.array([(each[1:] - each[0]) / (wide.T / 4) for each in ends])
            jumps = np.array([each[0] != ends[0][0] for each in ends]).any(0)
            moves = (np.nan_to_num(slopes) != 0).any(0)
            moves |= jumps & ~moves.any(0)
            straight = np.isclose(slopes, slopes[0]).all((0, 1)) & (moves.sum(0) == 1)
            slope = np.where(moves & straight, slopes[0], np.nan)
            return moves, slope, ends[0][0] - slope * probes[0].T

    @property
    def rough(self) -> bool:
        """Whether a maximum may lie where there are no derivatives to find it by."""
        moves, slope, _ = self.support_slopes
        return self.density.kinked or self.density.opaque or bool((moves & np.isnan(slope)).any())

    def box(self, sample: Sample) -> Box:
        """The params' bounds, drawn in to where an end of the support meets an observation."""
        box, (_, slope, intercept) = self.density.space.box(len(sample.x)), self.support_slopes
        for j, end in zip(*np.nonzero(np.isfinite(slope)), strict=True):
            extreme = sample.x.max(1) if end else sample.x.min(1)
            limit = (extreme - intercept[j, end]) / slope[j, end]
            if (slope[j, end] > 0) == bool(end):
                box.lower[:, j] = np.maximum(box.lower[:, j], limit)
            else:
                box.upper[:, j] = np.minimum(box.upper[:, j], limit)
        return box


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
        for start in (
            found[1:] if complete or problem.rough or len(self.density.space.free) > 2 else ()
        ):
            self.improve(every, self.mended(start))
        if (rows := np.flatnonzero(self.peak.outcome > Outcome.LIMIT)).size:
            for start in self.suggested(rows, blank[rows]):
                again = self.peak.outcome[rows] > Outcome.LIMIT
                self.improve(rows[again], start[again])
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
        density, constraints, box = self.density, self.problem.constraints, self.box[rows]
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
            peak.outcome[top[self.on_kink(rows[top], peak.theta[top])]] = Outcome.STUCK
        unsure = peak.outcome > (Outcome.MAXIMUM if density.kinked else Outcome.LIMIT)
        if self.problem.rough and (at := np.flatnonzero(unsure)).size:
            units, declared = self.units(rows[at], start[at]), density.space.box(at.size)
            found = search(self.objective, start[at], declared, constraints, rows[at], units)
            # Where Newton's method runs off to infinity, a search only stalls on the way.
            peak.replace(at, found, density.kinked | (peak.outcome[at] != Outcome.UNBOUNDED))
        rounded = peak.noise > 1e-3 + 1e-6 * (np.abs(peak.value) + self.sample.counts[rows])
        peak.outcome[rounded], peak.heading[rounded] = Outcome.ROUNDED, 0
        return peak

    def on_kink(self, rows: ndarray, theta: ndarray) -> ndarray:
        """Differences across a kink dwarf the scores; between two kinks they are next to 0."""
        _, scores, bends = self.density.pointwise(self.sample.x[rows], theta, 2)
        ratios = np.abs(bends.diagonal(0, 2, 3)).max(1) / (scores * scores).max(1)
        return ((ratios > 300) | (ratios < 1e-4)).any(1)

    def improve(self, rows: ndarray, start: ndarray, unique: bool = False) -> None:
        """Climb again, and keep the higher. A true maximum beats a spike that has no top.

        If the maximum should be `unique`, two of the same height leave no estimate.
        """
        if rows.size:
            new, old = self.ascend(rows, start), self.peak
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
            for within, start in starts.other_hills(self.objective, tops, at, shift, places, near):
                going = self.peak.outcome[at[within]] <= Outcome.LIMIT
                self.improve(at[within][going], start[going], unique)
