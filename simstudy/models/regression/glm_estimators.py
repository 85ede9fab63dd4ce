"""This module has the estimators and theory of generalised linear models with canonical links."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy import ndarray

from simstudy.core.model import Block, Cell, Estimate, Estimator, Method, Params, Theory
from simstudy.core.params import POSITIVE, Number, Param, whole
from simstudy.core.streams import Stream
from simstudy.errors import Invalid, shown
from simstudy.estimators.likelihood_fits import LikelihoodFit, standard_errors_of
from simstudy.likelihood.cox_snell import corrected
from simstudy.likelihood.fitter import Fitter
from simstudy.models.regression import glm, specification
from simstudy.models.regression.covariate_law import law_of
from simstudy.models.regression.design import Terms, as_given
from simstudy.models.regression.likelihood import (
    Equations,
    ResponseDensity,
    fit_result,
    require_linear_constraints_on_coefs,
)
from simstudy.models.regression.linear import leverages
from simstudy.models.regression.penalised_likelihood import (
    firth_objective,
    glm_information,
    restricted_firth_starts,
)
from simstudy.models.regression.specification import (
    CONSTRAINTS,
    FIXED,
    SE,
    START,
    predictor,
    start_of,
    terms_of,
)

NORMAL_PRIOR = "[mean, sd] of a normal prior"
PRIORS = {
    "prior": Param(f"{NORMAL_PRIOR} on each of the coefs", ndim=1),
    "intercept_prior": Param(f"{NORMAL_PRIOR} on the intercept; else flat", default=None, ndim=1),
}
ASCENT = {
    "steps": Param("how many steps to take, unless they stop moving", whole(1, 10**9), 10_000),
    "step_size": Param(
        "what multiplies the gradient of the mean log-likelihood; else found by halving",
        POSITIVE,
        None,
    ),
}
GRID_REACH = 9  # in sds; a normal density has no mass left beyond it
GRID_STEP = 0.5  # in sds and in the linear predictor; the trapezoid rule is then exact to rounding
WIDEST_PREDICTOR = 100  # the sd of the linear predictor beyond which the grid would be too long
SINGULAR = 1e-12  # an eigenvalue of the scaled information that is only rounding


@dataclass(frozen=True)
class GlmFamily:
    """This is the response distribution of a generalised linear model, with its estimators.

    `cumulants(η)` gives the mean, the variance and the third cumulant of y.
    """

    poisson: bool
    density: ResponseDensity
    cumulants: Callable[[ndarray], tuple[ndarray, ndarray, ndarray]]

    def first_order(self, params: Params, n: int, terms: Terms) -> tuple[ndarray, ndarray]:
        """Return the MLE's bias −A·E[κ₃·x·x'Ax] / 2n and covariance A/n, where A⁻¹ = E[κ₂·xx'].

        Within a component of the covariates' distribution, x = centre + loadings·t + what is
        independent of the predictor, for one standard normal t. So each expectation is a sum over a
        grid of t. Both results are NaN where the information is singular or cannot be computed.
        """
        p = len(terms.free)
        unknown = np.full(p, math.nan), np.full((p, p), math.nan)
        if (law := law_of(params, n, terms)) is None or law.spread > WIDEST_PREDICTOR:
            return unknown
        far, gap = GRID_REACH + law.spread * self.poisson, GRID_STEP / max(law.spread, 1)
        t = np.arange(-far, far, gap) if law.spread else np.zeros(1)
        density = np.exp(-t * t / 2)
        powers = (density / density.sum())[:, None] * np.vander(t, 4, increasing=True)
        _, second, third = self.cumulants(law.etas[:, None] + law.spread * t)
        centres, loadings = law.centres, law.loadings
        rest = law.cov - np.outer(loadings, loadings)
        w0, w1, w2, _ = law.weights * (second @ powers).T
        mixed = np.outer(w1 @ centres + w2.sum() * loadings / 2, loadings)
        information = centres.T * w0 @ centres + mixed + mixed.T + w0.sum() * rest
        scale = np.sqrt(np.outer(information.diagonal(), information.diagonal()))
        if not (scale > 0).all() or not np.linalg.eigvalsh(information / scale)[0] > SINGULAR:
            return unknown
        inverse = np.linalg.inv(information / scale) / scale
        s0, s1, s2, s3 = law.weights * (third @ powers).T
        # Given t, the mean of x'Ax is a + b·t + c·t².
        a = (centres @ inverse * centres).sum(1) + (inverse * rest).sum()
        b, c = 2 * centres @ (inverse @ loadings), loadings @ inverse @ loadings
        skew = (a * s0 + b * s1 + c * s2) @ centres + (a * s1 + b * s2 + c * s3).sum() * loadings
        skew += 2 * rest @ (inverse @ (s0 @ centres + s1.sum() * loadings))
        return law.back @ (inverse @ skew) / (-2 * n), law.back @ inverse @ law.back.T / n

    def bound(self, params: Params, n: int) -> dict[str, float]:
        terms = terms_of(params)
        variances = self.first_order(params, n, terms)[1].diagonal()
        return dict(zip(terms.targets, variances, strict=True))

    def score(self, block: Block, params: Params) -> ndarray:
        x, y = block.data
        means = self.cumulants(predictor(params, x.transpose(0, 2, 1)))[0]
        return specification.score(x, y - means, params)

    def theory(self, cell: Cell, terms: Terms, bias_kept: float | None) -> Theory:
        """Return an estimator's large-sample theory.

        `bias_kept` is its share of the MLE's first-order bias. With None, only the bound is stated.
        """
        bias, covariance = self.first_order(cell.params, cell.n, terms)
        variance = covariance.diagonal()
        if bias_kept is None:
            return Theory(bound=variance, covariance=covariance)
        limits = {"bias": bias * bias_kept + 0.0, "variance": variance}
        return Theory({}, limits | {"coverage": cell.level + 0 * variance}, variance, covariance)

    def fitter(
        self, cell: Cell, terms: Terms, constraints: Equations, start: Params | None = None
    ) -> Fitter:
        kernel = partial(glm.mle, terms, self.poisson, start_of(terms, start))
        return self.density.fitter(cell, terms, constraints, kernel)

    def limits(
        self, cell: Cell, terms: Terms, constraints: Equations, bias_kept: float
    ) -> Callable[[], Theory]:
        if constraints:
            return partial(Theory, bound=math.nan)
        return partial(self.theory, cell, terms, bias_kept)

    def mle(
        self,
        cell: Cell,
        fixed: Params | None,
        constraints: Equations,
        start: Params | None,
        se: str,
    ) -> Estimator:
        """Bind the MLE. Without constraints, a kernel of its own finds it."""
        terms = terms_of(cell.params, fixed)
        fitter = self.fitter(cell, terms, constraints, start)
        errors = standard_errors_of(fitter, se)
        if se == "sandwich" and not constraints:
            errors = partial(glm.sandwich_errors, terms, self.poisson, start_of(terms, start))
        result = fit_result(fitter, terms)
        fit = LikelihoodFit(
            result,
            errors,
            own_fitter=fitter,
            is_sandwich=se == "sandwich",
            kernel_start=start_of(terms, start),
        )
        limits = self.limits(cell, terms, constraints, 1)
        return Estimator(terms.targets, fit, ("se",), limits, rowwise=fitter.searches)

    def cox_snell(self, cell: Cell, fixed: Params | None, constraints: Equations) -> Estimator:
        """Bind the MLE less its estimated bias.

        The bias given the design is −A·Σ κ₃·x·x'Ax / 2, where A is the MLE's covariance.
        """
        terms = terms_of(cell.params, fixed)
        fitter = self.fitter(cell, terms, constraints)
        require_linear_constraints_on_coefs(fitter)
        result = fit_result(fitter, terms)

        def fit(block: Block, rng: Stream) -> Estimate:
            found = result(block)
            if constraints:
                design, coefs, covs = as_given(block, terms), found.params, found.covariance
            else:  # in the coordinates in which the design is well conditioned
                design, coefs, covs, _ = glm.maximum(block, terms, self.poisson, None)
            eta = np.einsum("...j,...ji->...i", coefs, design.z) + design.offset
            weights = self.cumulants(eta)[2] * leverages(design.z, covs)
            bias = np.einsum("...ji,...i->...j", covs @ design.z, weights) / -2
            return corrected(found, design.coefficients(bias))

        limits = self.limits(cell, terms, constraints, 0)
        return Estimator(terms.targets, fit, (), limits, rowwise=fitter.searches)

    def firth(self, cell: Cell, fixed: Params | None) -> Estimator:
        terms = terms_of(cell.params, fixed)
        fit = partial(glm.firth, terms, self.poisson)
        limits, likelihood = (
            partial(self.theory, cell, terms, 0),
            partial(self.firth_fit, cell, terms),
        )
        return Estimator(terms.targets, fit, ("se",), limits, likelihood=likelihood)

    def firth_fit(self, cell: Cell, terms: Terms) -> LikelihoodFit:
        """Return Firth's fit, whose tests and profile intervals use the penalised likelihood."""
        kernel = partial(glm.firth, terms, self.poisson, rng=Stream(""))
        fitter = self.density.fitter(cell, terms, None, kernel)
        return LikelihoodFit(
            fit_result(fitter, terms),
            own_fitter=fitter,
            penalised=partial(firth_objective, terms, self.poisson),
            expected_information=partial(glm_information, terms, self.poisson),
            rival_starts=partial(restricted_firth_starts, terms, self.poisson),
        )

    def posterior_mode(
        self, cell: Cell, prior: ndarray, intercept_prior: ndarray | None, fixed: Params | None
    ) -> Estimator:
        """Bind the posterior mode under independent normal priors."""
        terms = terms_of(cell.params, fixed)
        priors = np.tile(_normal(prior, "prior"), (len(terms.free), 1))
        if terms.fits_intercept:
            priors[0] = _normal(intercept_prior, "intercept_prior")
        elif intercept_prior is not None:
            raise Invalid("this fit has no intercept to put a prior on", ("intercept_prior",))
        fit = partial(glm.posterior_mode, terms, self.poisson, *priors.T)
        return Estimator(terms.targets, fit, ("se",), partial(self.theory, cell, terms, None))

    def gradient_ascent(
        self,
        cell: Cell,
        steps: int,
        step_size: float | None,
        fixed: Params | None,
        start: Params | None,
    ) -> Estimator:
        """Bind so many steps of gradient ascent, which need not reach the maximum."""
        terms = terms_of(cell.params, fixed)
        first = start_of(terms, start)
        fit = partial(glm.gradient_ascent, terms, self.poisson, first, steps, step_size)
        limits = partial(self.theory, cell, terms, None)
        return Estimator(terms.targets, fit, (), limits, rowwise=True)

    @property
    def estimators(self) -> dict[str, Method]:
        return {
            "mle": Method(
                "maximum likelihood by Newton's method, with Wald intervals; separated data fail",
                self.mle,
                {"fixed": FIXED, "constraints": CONSTRAINTS, "start": START, "se": SE},
            ),
            "cox_snell": Method(
                "the MLE less its estimated first-order bias",
                self.cox_snell,
                {"fixed": FIXED, "constraints": CONSTRAINTS},
            ),
            "firth": Method(
                "Firth's penalised likelihood, finite under separation, with Wald intervals",
                self.firth,
                {"fixed": FIXED},
            ),
            "map": Method(
                "the posterior mode under normal priors, with errors from the curvature there",
                self.posterior_mode,
                {**PRIORS, "fixed": FIXED},
            ),
            "gradient_ascent": Method(
                "steps up the gradient of the mean log-likelihood, from 0",
                self.gradient_ascent,
                {**ASCENT, "fixed": FIXED, "start": START},
            ),
        }


def _normal(prior: ndarray | None, name: str) -> tuple[float, float]:
    """Return a prior's mean and precision."""
    if prior is None:
        return 0.0, 0.0
    if len(prior) != 2:
        message = f"{name} has {len(prior)} number(s); it must be the {NORMAL_PRIOR}"
        raise Invalid(f"{message}, such as [0, 2.5]", (name,))
    if not 1e-100 < prior[1] < 1e100:
        rule = (POSITIVE if prior[1] <= 0 else Number(1e-100, 1e100)).describe()
        raise Invalid(f"{name}[1], the sd, is {shown(prior[1])}; it must be {rule}", (name, 1))
    return prior[0], prior[1] ** -2
