"""A regression's likelihood given its covariates, as the general fitter takes it.

The regressions' own kernels stand in for the search, as closed forms do, unless there are
`constraints`. Either way the fit is a `FitResult`.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from simstudy.errors import Invalid
from simstudy.estimators.regression.design import SINGULAR, Terms, conditioned
from simstudy.formula import Formula
from simstudy.likelihood.fitter import Fitter, problem_of
from simstudy.likelihood.optima import Status
from simstudy.likelihood.result import FitResult
from simstudy.likelihood.search import QUICK
from simstudy.model import Block, Cell, Estimate, Likelihood, Start

Equations = Sequence[Formula] | None


@dataclass(frozen=True)
class ResponseDensity:
    """The log-density of y, with `{eta}` where the linear predictor goes.

    `start` gives the params other than the coefs, which start at 0.
    """

    log_density: str
    support: tuple[float, float]
    discrete: bool
    start: Start

    def fitter(
        self,
        cell: Cell,
        terms: Terms,
        constraints: Equations,
        kernel: Callable[[Block], Estimate],
        sigma: float | None = None,
    ) -> Fitter:
        """`kernel` is the fit without constraints, and `sigma` that of normal noise, if known."""
        eta = "(intercept + sum(coefs * x))" if terms.intercept else "sum(coefs * x)"
        likelihood = Likelihood(
            self.log_density.format(eta=eta),
            self.support,
            self.discrete,
            lambda block: {"coefs": np.zeros((1, terms.covariates)), **self.start(block)},
            columns=(("x", (terms.covariates,)), ("y", ())),
            unimodal=True,
        )
        model, fixed = replace(cell.model, likelihood=likelihood), dict(terms.fixed)
        shapes = {**cell.params, "sigma": 1.0}
        problem = problem_of(
            model, shapes, fixed | ({"sigma": sigma} if sigma else {}), constraints
        )
        return Fitter(model, problem, closed_form=None if constraints else kernel)


def fit_result(fitter: Fitter, terms: Terms) -> Callable[[Block], FitResult]:
    return (
        partial(fitter, effort=QUICK) if fitter.closed_form else partial(_searched, fitter, terms)
    )


def _searched(fitter: Fitter, terms: Terms, block: Block) -> FitResult:
    """Constraints can identify the coefs of a singular design, so only a failure is blamed on it."""
    found = fitter(block, QUICK)
    singular = conditioned(block, terms, False).singular & ~found.has_estimate
    found.status[singular] = Status.UNDEFINED
    return replace(found, failures={SINGULAR: singular})


def require_linear_constraints_on_coefs(fitter: Fitter) -> None:
    """The formulas for a regression's first-order bias need that."""
    constraints = fitter.problem.constraints
    if not constraints.linear or any("sigma" in term.params for term in constraints.terms):
        message = "cox_snell needs constraints that are linear, and in the coefficients alone"
        raise Invalid(message, ("constraints",))
