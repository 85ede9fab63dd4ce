"""This module gives the general fitter a regression's likelihood, given its covariates.

The regressions' own kernels stand in for the search, as closed forms do, unless there are
`constraints`. Either way the fit is a `FitResult`.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
from numpy import ndarray

from simstudy.core.model import Block, Cell, Estimate, Likelihood, Start
from simstudy.errors import Invalid
from simstudy.formula import Formula
from simstudy.likelihood.effort import QUICK
from simstudy.likelihood.fitter import Fitter, problem_of
from simstudy.likelihood.optima import Status
from simstudy.likelihood.result import FitResult
from simstudy.models.regression import linear
from simstudy.models.regression.design import SINGULAR, Terms, as_given, conditioned

Equations = Sequence[Formula] | None


@dataclass(frozen=True)
class ResponseDensity:
    """This is the log-density of y, with `{eta}` where the linear predictor goes.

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
        """Return the fitter of a cell's regression.

        `kernel` is the fit without constraints, and `sigma` the sd of normal noise, if known.
        """
        likelihood = _likelihood(self, terms.intercept, terms.covariates)
        model, fixed = replace(cell.model, likelihood=likelihood), dict(terms.fixed)
        shapes = {**cell.params, "sigma": 1.0}
        problem = problem_of(
            model, shapes, fixed | ({"sigma": sigma} if sigma else {}), constraints
        )
        return Fitter(model, problem, closed_form=None if constraints else kernel)


@cache
def _likelihood(density: ResponseDensity, has_intercept: bool, covariates: int) -> Likelihood:
    eta = "(intercept + sum(coefs * x))" if has_intercept else "sum(coefs * x)"
    return Likelihood(
        density.log_density.format(eta=eta),
        density.support,
        density.discrete,
        lambda block: {"coefs": np.zeros((1, covariates)), **density.start(block)},
        columns=(("x", (covariates,)), ("y", ())),
        unimodal=True,
    )


def ols_covariance(terms: Terms, se: str, block: Block) -> ndarray:
    """Return the covariance of least squares, with the kind of standard error that `se` names."""
    design, _, squared_residuals, squares = linear.solution(block, terms)
    spare = design.y.shape[1] - len(terms.free)
    back = np.eye(len(terms.free)) if design.back is None else design.back
    if spare < 1:
        return np.full((block.rows, len(terms.free), len(terms.free)), np.nan)
    if se == "classical":
        return back @ design.inverse @ back.mT * (squares / spare)[:, None, None]
    leverages = linear.leverages(design.z, design.inverse)
    weights = squared_residuals * linear.correction(se, leverages, len(terms.free))
    influences = back @ design.inverse @ design.z
    return influences * weights[:, None] @ influences.mT


def normal_information(terms: Terms, sigma: float | None, block: Block, theta: ndarray) -> ndarray:
    """Return the expected information under normal noise: ZᵀZ / σ², and 2n / σ² for a free σ."""
    design, p = as_given(block, terms), len(terms.free)
    if sigma is not None:
        return np.broadcast_to(design.gram / sigma**2, (block.rows, p, p))
    information = np.zeros((block.rows, p + 1, p + 1))
    information[:, :p, :p], information[:, p, p] = design.gram, 2 * design.y.shape[1]
    return information / theta[:, p, None, None] ** 2


def fit_result(fitter: Fitter, terms: Terms) -> Callable[[Block], FitResult]:
    return (
        partial(fitter, effort=QUICK) if fitter.closed_form else partial(_searched, fitter, terms)
    )


def _searched(fitter: Fitter, terms: Terms, block: Block) -> FitResult:
    """Fit by the general search.

    Constraints can identify a singular design's coefs, so only a fit that fails is blamed on the
    design.
    """
    found = fitter(block, QUICK)
    singular = conditioned(block, terms, False).singular & ~found.has_estimate
    found.status[singular] = Status.UNDEFINED
    return replace(found, failures={SINGULAR: singular})


def require_linear_constraints_on_coefs(fitter: Fitter) -> None:
    """Raise `Invalid` for constraints that the formulas for the first-order bias do not allow."""
    constraints = fitter.problem.constraints
    if not constraints.linear or any("sigma" in term.params for term in constraints.terms):
        message = "cox_snell needs constraints that are linear, and in the coefficients alone"
        raise Invalid(message, ("constraints",))
