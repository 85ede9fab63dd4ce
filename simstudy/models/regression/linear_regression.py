"""In linear regression, y = intercept + x·coefs + noise."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from numpy import ndarray

from simstudy.core.model import (
    Block,
    Cell,
    DataKind,
    Estimate,
    Estimator,
    Execution,
    Method,
    Model,
    Params,
    Theory,
    from_size,
)
from simstudy.core.params import POSITIVE, Param
from simstudy.core.streams import Stream
from simstudy.errors import Invalid, shown
from simstudy.estimators.likelihood_fits import LikelihoodFit, standard_errors_of
from simstudy.likelihood.cox_snell import corrected
from simstudy.likelihood.fitter import Fitter
from simstudy.models.regression import linear, noise_law, specification
from simstudy.models.regression import linear_theory as theory
from simstudy.models.regression.design import Terms
from simstudy.models.regression.likelihood import (
    Equations,
    ResponseDensity,
    fit_result,
    normal_information,
    ols_covariance,
    require_linear_constraints_on_coefs,
)
from simstudy.models.regression.specification import (
    CONSTRAINTS,
    FIXED,
    SE,
    Data,
    draw_covariates,
    predictor,
    terms_of,
)

LEAST_RELATIVE_NOISE = 1e-12  # noise that is a smaller share of y is lost in rounding


def prepare(params: Params, n: int) -> Params:
    """Return the params with their noise ready to draw. Raises `Invalid`."""
    sigma, noise = params["sigma"], params["noise"]
    if sigma is None and noise is None:
        raise Invalid("the param 'sigma' is missing: the sd of normal noise; or give `noise`")
    if sigma is not None and noise is not None:
        raise Invalid(
            "give sigma or noise, not both: sigma: 2 is short for noise: {scale: 2}", ("noise",)
        )
    prepared = specification.prepare(params, n)
    try:
        noise = (noise or noise_law.normal(sigma)).checked(prepared, n)
    except Invalid as error:
        raise Invalid(str(error), ("noise", *error.place)) from None
    reach = max(map(abs, specification.predictor_range(prepared, sds=1)))
    place = ("sigma" if sigma else "noise",)
    if noise.scale is None and noise.unit < LEAST_RELATIVE_NOISE * reach:
        message = f"the noise's spread ({noise.unit:g}) is lost in rounding beside y ({reach:g})"
        raise Invalid(f"{message}; make it larger, or the coefficients smaller", place)
    if noise.unit <= 1e-150 or noise.unit >= 1e150:
        message = f"the noise's spread is {noise.unit:g}; it must be between 1e-150 and 1e150"
        raise Invalid(message, place)
    return prepared | {"noise": noise}


def sample(rng: Stream, rows: int, n: int, params: Params) -> Data:
    x, eta = draw_covariates(rng, rows, n, params)
    y = params["noise"].draw(rng, x)
    if np.ndim(params["sigma"]):  # it is drawn for each replication
        y *= params["sigma"][:, None] / params["noise"].sd
    y += eta
    return Data(x, y)


def truths(params: Params) -> dict[str, float]:
    """Return the true coefs, and the noise's `sigma` and `variance` if those do not vary with x."""
    sd = math.nan if params["noise"].scale else params["noise"].sd
    return specification.coefficients(params) | {"sigma": sd, "variance": sd * sd}


def bound(params: Params, n: int) -> dict[str, float]:
    terms, square = terms_of(params), truths(params)["variance"]
    known = dict(zip(terms.targets, theory.bound(params, n, terms), strict=True))
    if params["noise"].population.normal:
        known |= {"sigma": square / (2 * n), "variance": 2 * square * square / n}
    return known


def score(block: Block, params: Params) -> ndarray:
    """Return the score of normal noise.

    Its mean is zero under any noise, which is all that a control needs.
    """
    (x, y), noise = block.data, params["noise"]
    if not math.isfinite(noise.sd):
        return np.empty((len(y), 0))
    errors = (y - predictor(params, x.transpose(0, 2, 1))) / noise.sd
    scores = specification.score(x, errors, params)
    if noise.scale is None and math.isfinite(noise.population.kurtosis):
        scores = np.column_stack([scores, np.einsum("ri,ri->r", errors, errors) - y.shape[1]])
    return scores / noise.sd


def ols(cell: Cell, se: str, fixed: Params | None) -> Estimator:
    terms = terms_of(cell.params, fixed)
    fit = partial(linear.ols, terms, se)
    known = partial(_with_covariance, partial(theory.ols, cell, terms, se), cell, terms)
    covariance = partial(ols_covariance, terms, se)
    return Estimator(terms.targets, fit, ("se",), known, covariance=covariance)


def _with_covariance(stated: Callable[[], Theory], cell: Cell, terms: Terms) -> Theory:
    """Return the theory with its bound as a matrix.

    An estimate of sigma is independent of the coefs'.
    """
    found, p = stated(), len(terms.free)
    matrix = np.diag(np.array(found.bound, float))
    matrix[:p, :p] = theory.bound_matrix(cell.params, cell.n, terms)
    return replace(found, covariance=matrix)


def ridge(cell: Cell, penalty: float, fixed: Params | None) -> Estimator:
    terms = terms_of(cell.params, fixed)
    fit = partial(linear.ridge, terms, penalty)
    return Estimator(terms.targets, fit, (), partial(theory.ridge, cell, terms, penalty))


def residual_variance(cell: Cell, fixed: Params | None, unbiased: bool) -> Estimator:
    terms = terms_of(cell.params, fixed)
    fit = partial(linear.residual_variance, terms, unbiased)
    known = partial(theory.residual_variance, cell, terms, unbiased)
    return _with_residuals(Estimator(("variance",), fit, (), known), cell, terms)


DENSITY = ResponseDensity(
    "-log(sigma) - log(2 * pi) / 2 - ((y - {eta}) / sigma)^2 / 2",
    (-math.inf, math.inf),
    False,
    lambda block: {"intercept": block.data.y.mean(1), "sigma": block.data.y.std(1)},
)


def _fitter(
    cell: Cell, fixed: Params | None, constraints: Equations
) -> tuple[Fitter, Terms, float | None]:
    """Return the fitter, the coefficients that it fits, and sigma if that is fixed."""
    held = dict(fixed or {})
    if (sigma := held.pop("sigma", None)) is not None and sigma <= 0:
        raise Invalid(f"sigma is {shown(sigma)}; it must be above 0", ("fixed", "sigma"))
    terms = terms_of(cell.params, held)
    kernel = partial(linear.mle, terms, sigma)
    return DENSITY.fitter(cell, terms, constraints, kernel, sigma), terms, sigma


def mle(cell: Cell, fixed: Params | None, constraints: Equations, se: str) -> Estimator:
    """Bind the MLE under normal noise. Without constraints, it is least squares."""
    (fitter, terms, sigma), sandwich = _fitter(cell, fixed, constraints), se == "sandwich"
    result, names = fit_result(fitter, terms), fitter.problem.names
    fit = LikelihoodFit(
        result,
        standard_errors_of(fitter, se),
        own_fitter=fitter,
        is_sandwich=sandwich,
        expected_information=partial(normal_information, terms, sigma),
    )
    if constraints:
        return Estimator(names, fit, ("se",), partial(Theory, bound=math.nan), rowwise=True)
    if sandwich:
        fit = replace(fit, standard_errors=partial(linear.sandwich_errors, terms, sigma))
    known = partial(
        _with_covariance, partial(theory.mle, cell, terms, sigma, sandwich), cell, terms
    )
    estimator = Estimator(names, fit, ("se",), known, likelihood=fit.itself)
    return estimator if sigma and not sandwich else _with_residuals(estimator, cell, terms)


def cox_snell(cell: Cell, fixed: Params | None, constraints: Equations) -> Estimator:
    """Bind the MLE less its first-order bias.

    The coefs have none. That of σ̂ is −σ·(2p + 1) / 4n, where p of them are free to vary.
    """
    fitter, terms, sigma = _fitter(cell, fixed, constraints)
    require_linear_constraints_on_coefs(fitter)
    result, names, free = fit_result(fitter, terms), fitter.problem.names, len(terms.free)
    if constraints:
        free -= np.linalg.matrix_rank(
            fitter.problem.constraints(np.ones((1, len(names)))).gradient[0]
        )
    shares = np.where(np.array(names) == "sigma", -(2 * free + 1) / (4 * cell.n), 0.0)

    def fit(block: Block, rng: Stream) -> Estimate:
        found = result(block)
        return corrected(found, shares * found.params)

    if constraints:
        return Estimator(names, fit, (), partial(Theory, bound=math.nan), rowwise=True)
    estimator = Estimator(names, fit)
    return estimator if sigma else _with_residuals(estimator, cell, terms)


def _with_residuals(estimator: Estimator, cell: Cell, terms: Terms) -> Estimator:
    """Return the estimator, which is undefined unless n exceeds the number of coefficients."""
    return from_size(len(terms.free) + 1, estimator, cell)


MODEL = Model(
    name="linear_regression",
    about="responses y = intercept + x·coefs + noise",
    params={
        **specification.PARAMS,
        "sigma": Param("the standard deviation of normal noise", POSITIVE, None),
        "noise": noise_law.NOISE,
    },
    example={"intercept": 1, "coefs": [2, -0.5], "sigma": 1.5},
    sample=sample,
    data_kind=DataKind.OBSERVATIONS,
    sample_each=sample,
    prepare=prepare,
    truths=truths,
    formulas={"variance": "sigma^2"},
    bound=bound,
    score=score,
    scales=lambda params: specification.per_unit(params, params["noise"].unit),
    execution=Execution(size=specification.size),
    usual=("ols",),
    estimators={
        "ols": Method(
            "least squares, with t intervals", ols, {"se": linear.OLS_SE, "fixed": FIXED}
        ),
        "mle": Method(
            "maximum likelihood for normal noise, with Wald intervals",
            mle,
            {"fixed": FIXED, "constraints": CONSTRAINTS, "se": SE},
        ),
        "cox_snell": Method(
            "the MLE less its estimated first-order bias",
            cox_snell,
            {"fixed": FIXED, "constraints": CONSTRAINTS},
        ),
        "ridge": Method(
            "the least sum of squared residuals + penalty × the sum of squared coefs",
            ridge,
            {"penalty": linear.PENALTY, "fixed": FIXED},
        ),
        "resid_var_mle": Method(
            "the sum of squared residuals over n",
            partial(residual_variance, unbiased=False),
            {"fixed": FIXED},
        ),
        "resid_var_unbiased": Method(
            "the sum of squared residuals over n − the number of coefficients",
            partial(residual_variance, unbiased=True),
            {"fixed": FIXED},
        ),
    },
    name_hints=specification.NAME_HINTS
    | dict.fromkeys(("variance", "sigma2"), "use sigma, the square root of the variance")
    | dict.fromkeys(("sd", "σ", "noise_sd"), "use sigma, with the same value")
    | dict.fromkeys(("error", "errors"), "use noise"),
)
