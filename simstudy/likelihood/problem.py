"""What a fit maximises, and what is known of its shape before any data are seen."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy import ndarray

from simstudy.likelihood.constraints import Constraints
from simstudy.likelihood.densities import Density
from simstudy.likelihood.objective import Objective, Point, Sample, Summed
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

    @cached_property
    def polygonal(self) -> bool:
        """Whether all the curvature in a location lies in kinks, as the Laplace's does."""
        density = self.density
        if not density.kinked:
            return False
        theta = density.space.box(1).inside(np.ones((1, len(density.space.free))), 1.0)
        x = np.linspace(-3, 3, 600)[None]
        with np.errstate(all="ignore"):
            return any(not density.curvature(x, theta, j).any() for j in density.locations)

    @cached_property
    def bisectable(self) -> bool:
        """Whether it is such a polygon in one location, with one top even under the prior."""
        density, places = self.density, np.sinh(np.linspace(-20, 20, 2000))
        if not self.polygonal or len(density.locations) > 1:
            return False
        if self.constraints or self.support_slopes[0].any():
            return False
        box, (shift,) = density.space.box(len(places)), density.locations
        theta = box.inside(np.ones(box.lower.shape), 1.0)
        theta[:, shift] = places
        with np.errstate(all="ignore"):
            objective = self.objective(Sample(np.zeros((len(places), 1))))
            slopes = objective(theta, np.arange(len(places)), 2).gradient[:, shift]
        return bool((np.diff(slopes) <= 0).all())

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
