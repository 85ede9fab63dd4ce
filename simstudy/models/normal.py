"""This file has the estimators of a normal's μ and σ, with their exact theory.

The theory rests on x̄ being normal, and Σ(x − x̄)² / σ² an independent χ² with n − 1 df.
"""

import math
from functools import partial

import numpy as np
import scipy
from numpy import ndarray

from simstudy.core.model import Cell, Estimate, Estimator, Method, Params, Theory, undefined
from simstudy.core.params import Custom, Param, Scope, read_all
from simstudy.distributions import normal
from simstudy.distributions._mle import cox_snell_method
from simstudy.errors import Invalid, shown
from simstudy.estimators import moments
from simstudy.estimators.moments import OfMoments
from simstudy.models._conjugate import gamma_posterior, posterior_methods
from simstudy.models._intervals import tails, z_value
from simstudy.models._of_distribution import model_of


def mle(cell: Cell) -> Estimator:
    """Bind the MLE, which is x̄ and the standard deviation with divisor n."""
    fit = OfMoments(partial(normal.mle_from_squares, n=cell.n))
    return Estimator(("mu", "sigma"), fit, ("se",), partial(mle_theory, cell))


def mle_theory(cell: Cell) -> Theory:
    """Return the MLE's exact bias and variance. Its Wald intervals cover only as n grows."""
    parts = moments.mean(cell).theory().exact, moments.sd(cell, lost=0).theory().exact
    exact = {measure: [part[measure] for part in parts] for measure in ("bias", "variance")}
    return Theory(exact, {"coverage": cell.level})


def first_order_bias(mu: ndarray, sigma: ndarray) -> ndarray:
    """Return n times the MLE's first-order bias, which is 0 for μ and −3σ/4 for σ."""
    return (sigma * [[0], [-0.75]]).T


def posterior(cell: Cell, mode: bool, prior: ndarray, fixed: Params | None) -> Estimator:
    """Bind the posterior mean or mode. Which prior is conjugate depends on whether σ is `fixed`."""
    if len(prior) != (2 if fixed else 4):
        raise Invalid(f"prior has {len(prior)} number(s); it must be {PRIOR.about}", ("prior",))
    if (prior[1:] <= 0).any():
        at = 1 + int(np.argmax(prior[1:] <= 0))
        raise Invalid(f"prior[{at}] is {shown(prior[at])}; it must be above 0", ("prior", at))
    if fixed:
        return with_known_sigma(cell, fixed["sigma"], *prior)
    return with_unknown_sigma(cell, mode, *prior)


def with_known_sigma(cell: Cell, sigma: float, m: float, s: float) -> Estimator:
    """Bind the posterior mean of μ, which is x̄ moved a share σ²/(σ² + ns²) towards m.

    The posterior is normal, so that is its mode too.
    """
    mean_se = sigma / math.sqrt(cell.n)
    prior_weight, data_weight = (np.array([mean_se, s]) / math.hypot(mean_se, s)) ** 2
    posterior_sd = mean_se * math.sqrt(data_weight)
    half = z_value(cell.level) * posterior_sd

    @OfMoments
    def fit(means: ndarray, squares: ndarray) -> Estimate:
        return Estimate(data_weight * means + prior_weight * m, se=posterior_sd)

    def theory() -> Theory:
        bias = prior_weight * (m - cell.params["mu"])
        sd = data_weight * cell.params["sigma"] / math.sqrt(cell.n)
        coverage = scipy.special.ndtr((half - bias) / sd) - scipy.special.ndtr((-half - bias) / sd)
        return Theory({"bias": bias, "variance": sd * sd, "coverage": coverage})

    return Estimator(("mu",), fit, ("se",), theory)


def with_unknown_sigma(cell: Cell, mode: bool, m: float, k: float, a: float, b: float) -> Estimator:
    """Bind the posterior mean or mode of μ and σ², under the normal-inverse-gamma prior.

    In the posterior, σ² is inverse gamma with shape a + n/2 and scale
    b + (Σ(x − x̄)² + kn(x̄ − m)²/(k + n))/2, and μ is Student's t about (km + nx̄)/(k + n). The
    joint mode of (μ, σ²) divides that scale by shape + 3/2, and the mean by shape − 1.
    """
    n = cell.n
    shape, prior_weight = a + n / 2, k / (k + n)
    divisor = shape + 1.5 if mode else shape - 1

    @OfMoments
    def fit(means: ndarray, squares: ndarray) -> Estimate:
        mu = n / (k + n) * means + prior_weight * m
        scale = b + (squares + n * prior_weight * (means - m) ** 2) / 2
        t = scipy.special.stdtrit(2 * shape, tails(cell.level)[1])
        half = t * np.sqrt(scale / (shape * (k + n)))
        precision = gamma_posterior(shape, scale, mode, cell.level)
        return Estimate(
            np.column_stack([mu, scale / divisor]),
            lower=np.column_stack([mu - half, 1 / precision.upper]),
            upper=np.column_stack([mu + half, 1 / precision.lower]),
        )

    def theory() -> Theory:
        square, offset = cell.params["sigma"] * cell.params["sigma"], m - cell.params["mu"]
        # The posterior's scale is linear in a χ² and a noncentral χ², which are independent.
        scale_mean = b + ((n - 1) * square + prior_weight * (square + n * offset * offset)) / 2
        noncentral_part = prior_weight * prior_weight * (square + 2 * n * offset * offset)
        scale_variance = square * ((n - 1) * square + noncentral_part) / 2
        bias = [prior_weight * offset, scale_mean / divisor - square]
        variance = [n * square / (k + n) ** 2, scale_variance / divisor**2]
        return Theory({"bias": bias, "variance": variance})

    estimator = Estimator(("mu", "variance"), fit, ("interval",), theory)
    if divisor <= 0:
        return undefined(estimator, "undefined: the posterior has no mean unless a + n/2 > 1")
    return estimator


def _read_known_sigma(value: object, name: str, scope: Scope) -> Params:
    return read_all({"sigma": normal.DISTRIBUTION.params["sigma"]}, value, scope, "param")


PRIOR = Param(
    "[m, s] beside `fixed: {sigma: ...}`, for mu normal with mean m and sd s; or else "
    "[m, k, a, b], for the variance inverse gamma with shape a and scale b, and mu normal with "
    "mean m and variance sigma² / k",
    ndim=1,
)

FIXED = Param(
    "a sigma that is known, such as {sigma: 1}",
    Custom(_read_known_sigma, "a map", {"type": "object"}),
    None,
)


MLE = Method("maximum likelihood, with Wald intervals", mle, min_n=2)

MODEL = model_of(
    normal.DISTRIBUTION,
    {
        "mle": MLE,
        **posterior_methods(
            posterior,
            {"prior": PRIOR, "fixed": FIXED},
            "a conjugate prior, with equal-tailed credible intervals",
        ),
        "cox_snell": cox_snell_method(MLE, first_order_bias),
    },
)
