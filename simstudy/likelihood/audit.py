"""The audit that checks, before a run, whether the fitter's search finds the highest peak.

A fit never sees the true params, but the audit does. It draws some data sets in the cell, and fits
them both as the run would and by a local search from the true params. If that, or a harder
search, finds a higher peak, the run searches harder, still from the data alone.
"""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from numpy import ndarray

from simstudy.caching import cached_property
from simstudy.core.model import Audit, Block, Cell
from simstudy.core.streams import Stream
from simstudy.errors import Invalid, listed
from simstudy.likelihood.effort import BROAD, EFFORTS, QUICK, THOROUGH, Effort
from simstudy.likelihood.fitter import Fitter, observations_of
from simstudy.likelihood.identification import require_identified
from simstudy.likelihood.maximum import result_of
from simstudy.likelihood.normalisation import check_where_fits_go
from simstudy.likelihood.objective import NEGLIGIBLE
from simstudy.likelihood.observations import Observations
from simstudy.likelihood.optima import Optima, Status
from simstudy.likelihood.result import FitResult
from simstudy.likelihood.search import Search
from simstudy.likelihood.symmetry import Symmetries, symmetries_of
from simstudy.likelihood.tables import TableLikelihood

MOST_DATA_SETS, LEAST_DATA_SETS = 256, 2
OBSERVATIONS = 2**16  # in all the data sets together, which bounds the audit's time
POOLED_ROWS = 2**14
SLOWNESS = 16  # how many times slower an uncompiled density is, for each entry of its Hessian
# The share of data sets whose top may be so flat that two distant points on it have the same
# density, in a model that is identified.
TOLERATED_TIES = 0.02
# The distance within which two fits are the same, in a param's standard errors as they would be if
# all else were known. Its own error can be 0 along a curved constraint, and two searches that end
# at one peak still differ by rounding.
SAME_POINT = 1e-3
TOLERATED_MISSES = 0.01  # the share of fits at a lower peak beyond which no verdict is given
SAME_LOG_DENSITY = 1e-6  # the difference within which two fits give an observation one density


@dataclass(frozen=True)
class SearchAudit:
    """An audit's result holds the effort that a cell needs and the symmetries of its likelihood.

    `unreliable_reason` is empty unless even the hardest search misses the highest peak too often.
    """

    effort: Effort
    symmetries: Symmetries | None = None
    unreliable_reason: str = ""


@dataclass(frozen=True)
class AuditedFitter:
    """This fitter searches with the effort that the audit found its cell to need.

    `truth` is one row of params, or None where no params of this likelihood are true.
    """

    fitter: Fitter
    cell: Cell
    truth: ndarray | None

    def __call__(self, block: Block) -> FitResult:
        found = self.fitter(block, self.findings.effort)
        found.is_real = not (self.cell.has_truth or self.cell.drawn) and block.rows == 1
        if found.is_real and not self.fitter.likelihood.normalised:
            observations = observations_of(self.fitter.model, block)
            check_where_fits_go(self.fitter.problem, found, observations, None)
        symmetries = self.findings.symmetries
        return symmetries.nearest(found) if symmetries else found

    def audit(self) -> Audit:
        symmetries = self.findings.symmetries
        remark = symmetries.remark(self.fitter.problem.names) if symmetries else ""
        return Audit(remark, self.findings.unreliable_reason)

    @cached_property
    @np.errstate(all="ignore")
    def findings(self) -> SearchAudit:
        """Audit the cell.

        The result depends on the cell alone, so not on the seed or on the number of replications.
        Raises `Invalid` if the params are not identified.
        """
        fitter, problem = self.fitter, self.fitter.problem
        if not self.cell.has_truth:
            return SearchAudit(THOROUGH)
        if self.truth is None:
            return SearchAudit(BROAD)
        if isinstance(fitter.likelihood, TableLikelihood):
            require_identified(problem, self.truth, self.pooled_rows)
        needs_search = not (fitter.closed_form or problem.is_unimodal)
        if not needs_search and (len(fitter.likelihood.columns) > 1 or not problem.periods):
            return SearchAudit(QUICK)
        block = self.cell.draw(Stream("audit"), self.data_sets if needs_search else 1)
        observations = observations_of(fitter.model, block)
        is_table = isinstance(fitter.likelihood, TableLikelihood)
        sample = self.pooled_rows if is_table else observations[:1]
        symmetries = symmetries_of(problem, self.truth, sample)
        if not needs_search:
            return SearchAudit(QUICK, symmetries)

        from_truth = self.maxima_from_truth(observations)
        effort, search = self.least_sufficient_effort(
            observations, fitter.starts(block), from_truth
        )
        missed = _is_beaten(search.best, from_truth)
        fits = symmetries.nearest(result_of(search, start_breaks_ties=bool(fitter.start)))
        if not fitter.likelihood.normalised:
            check_where_fits_go(problem, fits, observations, self.truth)
        self.check_identified(observations, fits, from_truth, symmetries)
        if missed.mean() <= TOLERATED_MISSES:
            return SearchAudit(effort, symmetries)
        reason = (
            f"in {missed.sum()} of {block.rows} trial data sets the fit missed a higher peak of "
            "the likelihood, so these are not all maximum-likelihood estimates; give a `start`"
        )
        return SearchAudit(effort, symmetries, reason)

    @cached_property
    def pooled_rows(self) -> Observations:
        """Return the rows of many tables as one data set, enough to show even a rare covariate."""
        block = self.cell.draw(Stream("pooled rows"), -(-POOLED_ROWS // self.cell.n))
        columns = observations_of(self.fitter.model, block).columns
        step = max(self.cell.n // (8 * POOLED_ROWS), 1)
        return Observations(
            {name: each.reshape(1, -1)[:, ::step] for name, each in columns.items()}
        )

    @property
    def data_sets(self) -> int:
        """Return how many data sets the audit draws."""
        cost = self.cell.model.execution.size(self.cell.params, self.cell.n)
        if self.fitter.problem.density.formula is None:
            k = len(self.fitter.problem.names)
            cost *= SLOWNESS * k * (k + 1) // 2
        return min(max(OBSERVATIONS // cost, LEAST_DATA_SETS), MOST_DATA_SETS)

    def maxima_from_truth(self, observations: Observations) -> Optima:
        """Return the local maximum that lies uphill of the true params in each data set."""
        assert self.truth is not None
        search = Search(self.fitter.problem, observations)
        truths = search.working.coordinates.from_model(self.truth).repeat(observations.rows, 0)
        return search.maximize_locally(search.every, search.completed(truths))

    def least_sufficient_effort(
        self, observations: Observations, starts: list[ndarray], from_truth: Optima
    ) -> tuple[Effort, Search]:
        """Return the least effort that is enough, and the search that was made with it.

        An effort is enough if neither the next one nor a local search from the truth finds a higher
        peak.
        """

        def searched(effort: Effort) -> Search:
            search = Search(self.fitter.problem, observations)
            search.run(effort, starts)
            return search

        search = searched(QUICK)
        for effort, harder in pairwise(EFFORTS):
            rival = searched(harder)
            if not any(_is_beaten(search.best, each).any() for each in (from_truth, rival.best)):
                return effort, search
            search = rival
        return THOROUGH, search

    def check_identified(
        self,
        observations: Observations,
        fits: FitResult,
        from_truth: Optima,
        symmetries: Symmetries,
    ) -> None:
        """Refuse a model that has equal peaks which no known symmetry leads between."""
        problem = self.fitter.problem
        uphill_of_truth = replace(
            fits, params=problem.working.coordinates.to_model(from_truth.params)
        )
        other = symmetries.nearest(uphill_of_truth).params
        assert fits.standard_errors is not None
        least_gap = np.maximum(fits.standard_errors, SAME_POINT * symmetries.units)
        is_apart = (np.abs(other - fits.params) > least_gap).any(1)
        rows = np.flatnonzero(is_apart & (fits.status + from_truth.status == Status.MAXIMUM))
        if not rows.size:
            return
        points = fits.params[rows], other[rows], (fits.params[rows] + other[rows]) / 2
        one, two, between = (problem.density.pointwise(observations[rows], p, 0)[0] for p in points)
        # Points on the plateau towards a limit agree too, but have no valley between them.
        has_valley = ~(np.abs(one - between) < 10 * SAME_LOG_DENSITY).all(1)
        same = rows[(np.abs(one - two) < SAME_LOG_DENSITY).all(1) & has_valley]
        if same.size > TOLERATED_TIES * observations.rows:
            first, second = (
                listed(
                    (f"{name} = {v:.3g}" for name, v in zip(problem.names, each, strict=True)), 8
                )
                for each in (fits.params[same[0]], other[same[0]])
            )
            raise Invalid(
                f"the params are not identified: {first} gives the same distribution as {second}; "
                "give `bounds` that leave only one of them"
            )


def _is_beaten(found: Optima, rival: Optima) -> ndarray:
    """Return, for each data set, whether `rival` is a better maximum than `found`."""
    higher = rival.is_supremum & (rival.value > found.value + NEGLIGIBLE)
    return higher | (rival.is_estimate & ~found.is_supremum)
