"""The likelihood fitter, bound to a cell as `mle`, `map` or `cox_snell`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from numpy import ndarray

from simstudy.distributions.numerical.rounding import Ends
from simstudy.errors import Invalid
from simstudy.likelihood import theory
from simstudy.likelihood.audit import AuditedFitter
from simstudy.likelihood.cox_snell import corrected, first_order_bias
from simstudy.likelihood.fitter import Fitter, observations_of, problem_of
from simstudy.likelihood.information import MOST_FOR_BIAS, has_first_order_bias
from simstudy.likelihood.maximum import sandwich_errors
from simstudy.likelihood.normalisation import check_beside_truth
from simstudy.likelihood.result import FitResult
from simstudy.model import Block, Cell, Estimate, Estimator, Theory
from simstudy.streams import Stream

Options = Mapping[str, Any]
StandardErrors = Callable[[Block, FitResult], ndarray | None]


@dataclass(frozen=True)
class LikelihoodFit:
    """The `fit` of an estimator whose estimates are those of a `FitResult`."""

    result: Callable[[Block], FitResult]
    standard_errors: StandardErrors = lambda block, fit: fit.standard_errors

    def __call__(self, block: Block, rng: Stream) -> Estimate:
        fit = self.result(block)
        return fit.estimate(self.standard_errors(block, fit))


def fitter_of(cell: Cell, options: Options) -> Fitter:
    """The model's closed form is used unless an option asks for another problem, or for a search."""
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
    """The fitter of the cell's own model. Raises `Invalid` if its estimates would mean nothing."""
    fitter = fitter_of(cell, options)
    truth = fitter.problem.density.space.point(cell.params)
    if cell.has_truth and not fitter.likelihood.normalised:
        check_beside_truth(fitter.problem, cell.params)
        if not fitter.likelihood.discrete:
            real = problem_of(cell.model, cell.params).density
            every = real.space.point(cell.params)
            low, high = real.support(every)[0]
            Ends(partial(real.at, theta=every), (low, high)).check_fit(cell.n)
    return AuditedFitter(fitter, cell, truth)


def standard_errors_of(fitter: Fitter, kind: str) -> StandardErrors:
    """`kind` is the option `se`."""

    def sandwich(block: Block, fit: FitResult) -> ndarray:
        return sandwich_errors(fit, fitter.problem, observations_of(fitter.model, block))

    return sandwich if kind == "sandwich" else lambda block, fit: fit.standard_errors


def mle(cell: Cell, options: Options) -> Estimator:
    audited = audited_fitter(cell, options)
    problem, errors = audited.fitter.problem, standard_errors_of(audited.fitter, options["se"])
    limits = partial(theory.theory, cell, problem)
    fit = LikelihoodFit(audited, errors)
    return Estimator(problem.names, fit, ("se",), limits, audit=audited.audit)


def posterior_mode(cell: Cell, options: Options) -> Estimator:
    audited = audited_fitter(cell, options)
    problem, fit = audited.fitter.problem, LikelihoodFit(audited, lambda block, fit: None)

    def bound_alone() -> Theory:
        return Theory(bound=theory.theory(cell, problem).bound)

    return Estimator(problem.names, fit, (), bound_alone, audit=audited.audit)


def cox_snell(cell: Cell, options: Options) -> Estimator:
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
    return Estimator(problem.names, fit, (), limits, audit=audited.audit)
