"""This module binds the likelihood fitter to a cell, as `mle`, `map` or `cox_snell`."""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from numpy import ndarray

from simstudy.core.model import Block, Cell, Estimate, Estimator, Theory
from simstudy.core.streams import Stream
from simstudy.distributions.numerical.rounding import RoundingAtEnds
from simstudy.errors import Invalid
from simstudy.likelihood import theory
from simstudy.likelihood.audit import AuditedFitter
from simstudy.likelihood.covariance import covariance_of
from simstudy.likelihood.cox_snell import corrected, first_order_bias
from simstudy.likelihood.effort import QUICK
from simstudy.likelihood.fitter import Fitter, observations_of, problem_of
from simstudy.likelihood.information import MOST_FOR_BIAS, has_first_order_bias
from simstudy.likelihood.maximum import sandwich_errors, sandwich_middle
from simstudy.likelihood.normalisation import check_beside_truth
from simstudy.likelihood.objective import Objective
from simstudy.likelihood.problem import Problem
from simstudy.likelihood.result import FitResult
from simstudy.likelihood.surface import Surface

Options = Mapping[str, Any]
T = TypeVar("T")
_AUDITED = WeakValueDictionary[Any, AuditedFitter]()
"""These are the fitters in use. Entries that differ only in their tests share one audit."""
StandardErrors = Callable[[Block, FitResult], ndarray | None]


@dataclass(frozen=True)
class LikelihoodFit:
    """This is the `fit` of an estimator whose estimates come from a `FitResult`.

    Its tests and intervals are made from it too. Entries that have the same `result` share one fit
    of each block.
    """

    result: Callable[[Block], FitResult]
    standard_errors: StandardErrors = lambda block, fit: fit.standard_errors
    _: KW_ONLY
    own_fitter: Fitter | None = None
    """This is the fitter behind a `result` that is not an `AuditedFitter`."""
    is_sandwich: bool = False
    cell: Cell | None = None
    """This is a cell of the fitted model, if that is not the model that made the data."""
    prepared: Callable[[Block], Block] | None = None
    """This function puts a block in the form that the fitter takes, if that differs."""
    penalised: Callable[[Block], Objective] | None = None
    """This function gives the objective that is maximised in place of the log-likelihood."""
    expected_information: Callable[[Block, ndarray], ndarray] | None = None
    """This gives the information at a row of params for each data set, if that has a formula."""
    rival_starts: Callable[[Block, ndarray, ndarray, ndarray], tuple[ndarray, ndarray]] | None = (
        None
    )
    """Given a block, this is the `surface.RivalStarts` of an objective with several peaks."""
    kernel_start: tuple[float, ...] | None = None
    """This is where a tuned kernel starts, if the entry says."""

    def __call__(self, block: Block, rng: Stream) -> Estimate:
        fit = self.fit_result(block)
        return fit.estimate(self.standard_errors(self._own(block), fit))

    def itself(self) -> "LikelihoodFit":
        return self

    @property
    def fitter(self) -> Fitter:
        if isinstance(self.result, AuditedFitter):
            return self.result.fitter
        assert self.own_fitter
        return self.own_fitter

    @property
    def problem(self) -> Problem:
        return self.fitter.problem

    def _own(self, block: Block) -> Block:
        return self._shared(block, "data", self.prepared) if self.prepared else block

    def _shared(self, block: Block, what: str, compute: Callable[[Block], T]) -> T:
        """Return `compute(block)`, which is computed once for all the entries with this fitter."""
        fitter = self.fitter
        start = sorted((name, each.text) for name, each in (fitter.start or {}).items())
        route = fitter.guided, bool(fitter.closed_form), bool(self.penalised), *start
        route += self.kernel_start, self.cell is None
        if (key := (what, fitter.problem, *route)) not in block.cache:
            block.cache[key] = compute(block)
        return block.cache[key]

    def fit_result(self, block: Block) -> FitResult:
        return self._shared(self._own(block), "fit", self.result)

    def log_likelihood(self, block: Block) -> ndarray:
        """Return each data set's maximised log-likelihood, without any penalty.

        Where the maximum is at infinity, it is the limit.
        """
        if self.penalised:
            return self.fit_result(block).log_likelihood
        return self.surface(block).supremum

    def covariance(self, block: Block) -> ndarray:
        """Return the covariance of the estimates, rows × params × params."""
        fit, own = self.fit_result(block), self._own(block)
        found = self._shared(own, "covariance", lambda _: covariance_of(fit, self.problem))
        if not self.is_sandwich:
            return found
        observations = observations_of(self.fitter.model, own)
        return found @ sandwich_middle(fit, self.problem, observations) @ found

    def surface(self, block: Block) -> Surface:
        """Return the log-likelihood around its maximum, from which tests and profiles start."""
        fit = self.fit_result(block)

        def made(own: Block) -> Surface:
            penalised = self.penalised(own) if self.penalised else None
            information = self.expected_information and partial(self.expected_information, own)
            rivals = self.rival_starts and partial(self.rival_starts, own)
            several_peaks = self._has_several_peaks
            return Surface(self.fitter, own, fit, penalised, several_peaks, information, rivals)

        return self._shared(self._own(block), "surface", made)

    @property
    def _has_several_peaks(self) -> bool:
        """Return whether the fit looks for several peaks that are not mirror images."""
        if self.problem.is_unimodal or not isinstance(self.result, AuditedFitter):
            return False
        findings = self.result.findings
        return findings.effort > QUICK and not findings.symmetries


def fitter_of(cell: Cell, options: Options) -> Fitter:
    """Return the fitter that an entry's options ask for.

    The model's closed form is used unless an option asks for another problem or a search.
    """
    changes = [options.get(name) for name in ("fixed", "constraints", "log_prior")]
    problem = problem_of(cell.model, cell.params, *changes)
    if options.get("se") == "sandwich" and problem.lacks_curvature:
        message = "a sandwich needs second derivatives, and this log-density has a kink instead"
        raise Invalid(message, ("se",))
    guided, start = not options.get("numerical"), options.get("start")
    is_plain = guided and not start and not any(changes)
    closed_form = problem.density.likelihood.closed_form if is_plain else None
    return Fitter(cell.model, problem, start, guided, closed_form)


def audited_fitter(cell: Cell, options: Options) -> AuditedFitter:
    """Return the fitter of the cell's own model.

    Raises `Invalid` if its estimates would mean nothing.
    """
    fitter = fitter_of(cell, options)
    key = id(cell), fitter.problem, fitter.guided, bool(fitter.closed_form), repr(fitter.start)
    if known := _AUDITED.get(key):
        return known
    truth = fitter.problem.density.space.point(cell.params)
    if cell.has_truth and not fitter.likelihood.normalised:
        check_beside_truth(fitter.problem, cell.params)
        if not fitter.likelihood.discrete:
            real = problem_of(cell.model, cell.params).density
            every = real.space.point(cell.params)
            low, high = real.support(every)[0]
            RoundingAtEnds(partial(real.at, theta=every), (low, high)).check_fit(cell.n)
    return _AUDITED.setdefault(key, AuditedFitter(fitter, cell, truth))


def standard_errors_of(fitter: Fitter, kind: str) -> StandardErrors:
    """Return the function that gives standard errors of this `kind`, which is the option `se`."""

    def sandwich(block: Block, fit: FitResult) -> ndarray:
        return sandwich_errors(fit, fitter.problem, observations_of(fitter.model, block))

    return sandwich if kind == "sandwich" else lambda block, fit: fit.standard_errors


def likelihood_fit(cell: Cell, options: Options) -> LikelihoodFit:
    """Return the MLE of the cell's own model."""
    audited, kind = audited_fitter(cell, options), options.get("se", "model")
    errors = standard_errors_of(audited.fitter, kind)
    return LikelihoodFit(audited, errors, is_sandwich=kind == "sandwich")


def mle(cell: Cell, options: Options) -> Estimator:
    """Bind the MLE of the cell's own model, with Wald standard errors."""
    fit = likelihood_fit(cell, options)
    assert isinstance(fit.result, AuditedFitter)
    limits = partial(theory.theory, cell, fit.problem)
    names, searches = fit.problem.names, fit.fitter.searches
    return Estimator(names, fit, ("se",), limits, rowwise=searches, audit=fit.result.audit)


def posterior_mode(cell: Cell, options: Options) -> Estimator:
    """Bind the maximum of the log-likelihood plus the entry's `log_prior`."""
    audited = audited_fitter(cell, options)
    problem, fit = audited.fitter.problem, LikelihoodFit(audited, lambda block, fit: None)

    def bound_alone() -> Theory:
        return replace(theory.theory(cell, problem), asymptotic={})

    return Estimator(problem.names, fit, (), bound_alone, rowwise=True, audit=audited.audit)


def cox_snell(cell: Cell, options: Options) -> Estimator:
    """Bind the MLE less its estimated first-order bias. Raises `Invalid` if it has no formula."""
    audited = audited_fitter(cell, options)
    problem = audited.fitter.problem
    if not has_first_order_bias(problem) or problem.density.has_moving_support:
        raise Invalid(
            "cox_snell does not apply here: it needs a smooth log-density, a support that no param "
            f"moves, linear constraints and at most {MOST_FOR_BIAS} params"
        )

    def fit(block: Block, rng: Stream) -> Estimate:
        found = audited(block)
        return corrected(
            found, first_order_bias(problem, found, observations_of(cell.model, block))
        )

    limits = partial(theory.theory, cell, problem, corrected=True)
    return Estimator(problem.names, fit, (), limits, rowwise=True, audit=audited.audit)
