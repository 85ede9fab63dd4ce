"""This module holds the log-likelihood and its supremum, from which tests and profiles set out.

The supremum need not be attained. Under separation it is a limit at infinity, and the likelihood
ratio exists all the same.
"""

from collections.abc import Callable

import numpy as np
from numpy import ndarray

from simstudy import kernels
from simstudy.caching import cached_property
from simstudy.core.model import Block
from simstudy.likelihood.fitter import Fitter, observations_of
from simstudy.likelihood.newton import newton
from simstudy.likelihood.objective import Evaluation, Objective, objective_values
from simstudy.likelihood.optima import Status
from simstudy.likelihood.result import FitResult
from simstudy.likelihood.search import Search

# How far a point lies from a supremum on a bound or at infinity, as a share of the way to a point
# well inside. The first that is nearly as high as the supremum is taken.
RETREATS = (1.0, 0.9, 0.75, 0.5, 0.25, 1 / 16, 1 / 256, 1e-4, 1e-6, 1e-9)
NEARLY_AS_HIGH = 0.1  # a difference in log-likelihood
TOLERABLE_NOISE = 1e-4  # the bound on a log-likelihood's rounding, which has a wide margin
NOISE_GROWTH = 1e3  # the bound may also be this many times the rounding at an ordinary point

RivalStarts = Callable[[ndarray, ndarray, ndarray], tuple[ndarray, ndarray]]
"""This kind of function proposes starts that may lead to higher peaks than some restricted maxima.

It takes the maxima, the rows of their data sets, and the gradients of the restricted functions,
points × functions × params. It returns the position of the maximum that each start rivals, and the
starts. A maximum may have any number of them.
"""


class Surface:
    """A surface is the log-likelihood of some data sets, with the supremum of each.

    Points are in the problem's working coordinates, and have a row for each data set.

    `penalised` stands in for the log-likelihood, as Firth's does. With `has_several_peaks`,
    restricted fits look for other peaks than the nearest, from the fitter's usual starts. A model
    that knows where its other peaks lie gives `rival_starts` instead.
    """

    def __init__(
        self,
        fitter: Fitter,
        block: Block,
        fit: FitResult,
        penalised: Objective | None = None,
        has_several_peaks: bool = False,
        expected_information: Callable[[ndarray], ndarray] | None = None,
        rival_starts: RivalStarts | None = None,
    ) -> None:
        self.problem, self.working = fitter.problem, fitter.problem.working
        self.observations = observations_of(fitter.model, block)
        self.search = search = Search(self.problem, self.observations, penalised)
        self.objective, self.bounds, self.every = search.objective, search.bounds, search.every
        self.has_several_peaks, self.rival_starts = has_several_peaks, rival_starts
        self.expected_information = expected_information
        """This gives each data set's information at a point, if the model has a formula for it."""

        self.peak = np.array(self.working.coordinates.from_model(fit.params), order="C")
        self.at_peak = self.objective(self.peak, self.every, 2)
        self.supremum = np.where(fit.status <= Status.AT_INFINITY, self.at_peak.value, np.nan)
        """This is each data set's supremum, or NaN where there is none."""
        self.tolerable_noise = np.fmax(TOLERABLE_NOISE, NOISE_GROWTH * self.at_peak.noise)
        is_inside = (
            fit.has_estimate & self.bounds.contain(self.peak).all(1) & np.isfinite(self.supremum)
        )
        self.is_plain = is_inside & (fit.status == Status.MAXIMUM) & (not self.problem.has_kinks)
        """This says whether the peak is a stationary point within the bounds."""
        self._elsewhere = np.flatnonzero(~is_inside)
        self._inner = self.peak[self._elsewhere]
        self.start = self.peak.copy()
        """This is an ordinary point: the peak, or else where the search for the peak began."""
        if self._elsewhere.size:
            self._approach_supremum(fitter, block, fit)

    def _approach_supremum(self, fitter: Fitter, block: Block, fit: FitResult) -> None:
        """Maximise again in the data sets whose peak is not within the bounds.

        The search passes a point within the bounds, and finds a limit that a tuned kernel does not.
        """
        rows, starts = self._elsewhere, fitter.starts(block)
        start = np.full(self.peak.shape, np.nan)
        if starts:
            start = self.working.coordinates.from_model(starts[0])
        self.start[rows] = start = self.search.completed(start)[rows]
        noise = self.objective(start, rows, 2).noise
        self.tolerable_noise[rows] = np.fmax(TOLERABLE_NOISE, NOISE_GROWTH * noise)
        self.supremum[self.at_peak.noise > self.tolerable_noise] = np.nan
        constraints = self.working.constraints
        found = newton(self.precise_objective, start, rows, self.bounds[rows], constraints)
        self._inner = found.plateau_start
        is_possible = np.ones(block.rows, bool)
        for mask in fitter.impossible(block).values():
            is_possible &= ~mask
        lacks_supremum = (fit.status <= Status.AT_INFINITY) | (fit.status == Status.UNDEFINED)
        lacks_supremum &= ~np.isfinite(self.supremum) & is_possible
        taken = lacks_supremum[rows] & found.is_supremum
        self.supremum[~np.isfinite(self.supremum)] = np.nan
        self.supremum[rows[taken]], self.peak[rows[taken]] = found.value[taken], found.params[taken]

    def precise_objective(self, theta: ndarray, rows: ndarray, order: int) -> Evaluation:
        """Return the objective, but NaN where rounding swamps it, as it can far out."""
        found = self.objective(theta, rows, order)
        found.value[found.noise > self.tolerable_noise[rows]] = np.nan
        return found

    def interior_start(self, depth: float = NEARLY_AS_HIGH) -> ndarray:
        """Return a point strictly within the bounds, less than `depth` below the supremum."""
        points, rows, inner = self.peak.copy(), self._elsewhere, self._inner
        for share in RETREATS:
            if not rows.size:
                break
            peak = self.peak[rows]
            points[rows] = self._between(rows, peak, inner, share) if share < 1 else inner
            found = objective_values(self.objective, points[rows], rows)
            too_low = found < self.supremum[rows] - min(depth, NEARLY_AS_HIGH)
            rows, inner = rows[too_low], inner[too_low]
        return points

    def _between(self, rows: ndarray, peak: ndarray, inner: ndarray, share: float) -> ndarray:
        """Return the points that lie this share of the way from the peaks to the `inner` points.

        The way is measured on the working scales where it can be. Otherwise a tenth of the way to
        a shape of 10¹⁰ would still be so far out that no fit could come back.
        """
        straight = peak + share * (inner - peak)
        if self.working.constraints:
            return straight
        bounds = self.bounds[rows]
        way = bounds.distance(inner, peak)
        is_finite = np.isfinite(way).all(1, keepdims=True)
        return np.where(is_finite, bounds.moved(inner, (1 - share) * way), straight)

    @cached_property
    def covariance(self) -> ndarray:
        """Return the inverse of the observed information, or NaN if the peak is not plain.

        It ignores any constraints.
        """
        found = kernels.linalg.inverses(np.ascontiguousarray(-self.at_peak.hessian))
        found[~self.is_plain] = np.nan
        return found
