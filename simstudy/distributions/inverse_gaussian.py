"""The inverse Gaussian distribution has a density ∝ x^(−3/2)·exp(−λ·(x − μ)² / (2μ²x))."""

import math
from dataclasses import replace

import numpy as np
from numpy import ndarray

from simstudy import kernels
from simstudy.core.model import Block, Cell, Estimate, Likelihood, Params, Population, Theory
from simstudy.core.params import POSITIVE, Param
from simstudy.core.streams import Stream
from simstudy.distributions import Distribution, MomentEquations
from simstudy.distributions._formulas import LOG_ROOT_2PI
from simstudy.distributions._mle import closed_form_mle
from simstudy.distributions._shared import (
    ALL_EQUAL,
    NOT_POSITIVE,
    same_value,
    shifted,
    shifted_population,
)
from simstudy.distributions.numerical.member import population_of
from simstudy.distributions.numerical.statistics import row_extremes, row_moments

NEAR, FAR = "(sqrt(shape / x) * (x / mu - 1))", "(sqrt(shape / x) * (x / mu + 1))"
# The second term is exp(2λ/μ)·Φ(−far). Before Φ underflows, the series of Mills' ratio takes over.
CDF = (
    f"normal_cdf({NEAR}) + where({FAR} < 30, exp(2 * shape / mu + log(normal_cdf(-{FAR}))),"
    f" exp(-{NEAR}^2 / 2 - {LOG_ROOT_2PI}) / {FAR}"
    f" * (1 - {FAR}^-2 + 3 * {FAR}^-4 - 15 * {FAR}^-6 + 105 * {FAR}^-8))"
)


def sample(rng: Stream, rows: int, n: int, params: Params) -> ndarray:
    """Draw by the method of Michael, Schucany and Haas.

    λ(x − μ)²/(μ²x) is χ² with 1 df. One of its two roots, μ/r and μ·r, is chosen at random.
    """
    y = kernels.draws.normal(rng, rows, n, 0, np.sqrt(params["mu"] / (2 * params["shape"])))
    y *= y
    r = np.sqrt(y * (y + 2))
    r += y
    r += 1
    smaller = kernels.draws.uniform(rng, rows, n) * (1 + r) < r
    return shifted(np.where(smaller, 1 / r, r), 0, params["mu"])


def population(params: Params) -> Population:
    mu, ratio = params["mu"], params["mu"] / params["shape"]
    unit = population_of(LIKELIHOOD, {"mu": 1.0, "shape": 1 / ratio})
    exact = replace(unit, mean=1.0, sd=math.sqrt(ratio), kurtosis=15 * ratio)
    return shifted_population(exact, 0, mu)


def closed_form(block: Block) -> Estimate:
    """Return μ̂ = x̄ and 1/λ̂ = mean(1/x − 1/x̄), in a form that does not cancel.

    They are independent.
    """
    mu, n = row_moments(block)[0], block.data.shape[1]
    relative = block.data / mu[:, None] - 1
    spread = np.einsum("ij,ij->i", relative, relative / block.data) / n
    value = np.column_stack([mu, 1 / spread])
    se = value * np.sqrt(np.column_stack([mu * spread, np.full(block.rows, 2.0)]) / n)
    least, most = row_extremes(block)
    return Estimate(value, se, failures={NOT_POSITIVE: least <= 0, ALL_EQUAL: least == most})


def mle_theory(cell: Cell) -> Theory:
    """Return the MLE's exact theory. μ̂ is a mean, and n·λ/λ̂ is χ² with n − 1 df."""
    n, mu, shape = cell.n, cell.params["mu"], cell.params["shape"]
    bias = 3 * shape / (n - 3) if n > 3 else math.inf
    variance = 2 * (shape + bias) * (shape + bias) / (n - 5) if n > 5 else math.inf
    exact = {"bias": [0, bias], "variance": [mu * mu * (mu / shape) / n, variance]}
    return Theory(exact, asymptotic={"coverage": cell.level})


MOMENTS = MomentEquations(2, lambda mean, variance: {"mu": mean, "shape": mean**3 / variance})
LIKELIHOOD = Likelihood(
    f"log(shape) / 2 - {LOG_ROOT_2PI} - 1.5 * log(x) - shape * (x / mu - 1)^2 / (2 * x)",
    (0, math.inf),
    start=MOMENTS,
    closed_form=closed_form,
    unimodal=True,
)

DISTRIBUTION = Distribution(
    name="inverse_gaussian",
    about="independent first passage times, from the inverse Gaussian or Wald distribution",
    params={
        "mu": Param("the mean", POSITIVE),
        "shape": Param("the shape λ; the variance is mu³ / shape", POSITIVE),
    },
    example={"mu": 2, "shape": 6},
    likelihood=LIKELIHOOD,
    distribution_function=CDF,
    sample=sample,
    population=population,
    formulas={"mean": "mu", "variance": "mu^3 / shape"},
    moments=MOMENTS,
    estimators={"mle": closed_form_mle(closed_form, mle_theory)},
    name_hints={
        **same_value("mu", "mean", "μ"),
        **same_value("shape", "lambda", "lam", "λ"),
        "dispersion": "use shape, which is 1 / dispersion",
        "scale": "use shape for SciPy's scale, and mu for its mu * scale",
    },
)
