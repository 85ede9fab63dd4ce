"""The beta distribution has a density ∝ x^(a − 1)·(1 − x)^(b − 1) between 0 and 1."""

import math

import numpy as np
import scipy
from numpy import ndarray

from simstudy import kernels
from simstudy.core.model import Likelihood, Params, Population
from simstudy.core.params import POSITIVE, Param
from simstudy.core.streams import Stream
from simstudy.distributions import Distribution, MomentEquations, gamma
from simstudy.distributions._shared import same_value

SMALL_SHAPE = 0.1  # below it, a gamma draw can underflow to 0


def sample(rng: Stream, rows: int, n: int, params: Params) -> ndarray:
    """Draw G / (G + H), for gammas G and H of shapes a and b.

    Those of a small shape are drawn as logs, since they can underflow.
    """
    a, b = params["a"], params["b"]
    if np.minimum(a, b).min() >= SMALL_SHAPE:
        x, other = gamma.draw(rng, rows, n, a), gamma.draw(rng, rows, n, b)
        other += x
        return np.divide(x, other, out=x)
    first, second = (
        np.log(gamma.draw(rng, rows, n, shape + 1))
        - kernels.draws.exponential(rng, rows, n, 1 / shape)
        for shape in (a, b)
    )
    return scipy.special.expit(first - second)


def population(params: Params) -> Population:
    a, b = params["a"], params["b"]
    total, median = a + b, float(scipy.special.betaincinv(a, b, 0.5)) if a != b else 0.5
    sd = math.sqrt(a * b / (total + 1)) / total
    kurtosis = 6 * ((a - b) ** 2 * (total + 1) / (a * b * (total + 2)) - 1) / (total + 3)
    with np.errstate(all="ignore"):
        log_kernel = (a - 1) * np.log(median) + (b - 1) * np.log1p(-median)
        density = float(np.exp(log_kernel - scipy.special.betaln(a, b)))
    return Population(a / total, sd, median, kurtosis, density, symmetric=a == b)


def from_moments(mean: ndarray, variance: ndarray) -> dict[str, ndarray]:
    total = mean * (1 - mean) / variance - 1
    return {"a": mean * total, "b": (1 - mean) * total}


MOMENTS = MomentEquations(2, from_moments)

DISTRIBUTION = Distribution(
    name="beta",
    about="independent proportions from the beta distribution, whose mean is a / (a + b)",
    params={
        "a": Param("the power of x in the density, plus 1", POSITIVE),
        "b": Param("the power of 1 − x, plus 1", POSITIVE),
    },
    example={"a": 2, "b": 5},
    likelihood=Likelihood(
        "(a - 1) * log(x) + (b - 1) * log1p(-x) + lgamma(a + b) - lgamma(a) - lgamma(b)",
        (0, 1),
        start=MOMENTS,
        unimodal=True,
    ),
    distribution_function="beta_cdf(a, b, x)",
    sample=sample,
    population=population,
    formulas={"mean": "a / (a + b)", "variance": "a * b / (a + b)^2 / (a + b + 1)"},
    moments=MOMENTS,
    name_hints=same_value("a", "alpha", "shape1", "α") | same_value("b", "beta", "shape2", "β"),
)
