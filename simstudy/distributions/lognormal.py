"""A variable is lognormal if its logarithm is normal, with mean μ and standard deviation σ."""

import math

import numpy as np
from numpy import ndarray

from simstudy import kernels
from simstudy.core.model import Block, Estimate, Likelihood, Params, Population
from simstudy.core.params import POSITIVE, Param
from simstudy.core.streams import Stream
from simstudy.distributions import Distribution, MomentEquations, normal
from simstudy.distributions._formulas import LOG_ROOT_2PI
from simstudy.distributions._shared import same_value
from simstudy.distributions.numerical.statistics import logs
from simstudy.errors import Invalid, shown

ON_THE_LOG_SCALE = "mu and sigma are the mean and sd of log(x)"
LARGEST_LOG_SD = 345  # the square of a larger sd, or of its inverse, is beyond a float
LARGEST_VARIANCE = 170  # of log x; beyond it, the kurtosis overflows


def prepare(params: Params, n: int) -> Params:
    mu, sigma = params["mu"], params["sigma"]
    if mu + sigma * sigma > LARGEST_LOG_SD or mu < -LARGEST_LOG_SD:
        raise Invalid(
            f"mu is {shown(mu)} and sigma {shown(sigma)}, so the data's variance cannot be "
            f"represented; {ON_THE_LOG_SCALE}",
            ("mu" if abs(mu) > sigma * sigma else "sigma",),
        )
    return params


def sample(rng: Stream, rows: int, n: int, params: Params) -> ndarray:
    x = normal.sample(rng, rows, n, params)
    return kernels.in_place.exp(x)


def population(params: Params) -> Population:
    mu, sigma = params["mu"], params["sigma"]
    square, median = sigma * sigma, math.exp(mu)
    sd = math.exp(mu + square) * (math.sqrt(-math.expm1(-square)) or sigma)
    kurtosis = math.nan
    if square < LARGEST_VARIANCE:
        kurtosis = math.expm1(4 * square) + 2 * math.expm1(3 * square) + 3 * math.expm1(2 * square)
    density = 1 / median / (sigma * math.sqrt(2 * math.pi))
    return Population(math.exp(mu + square / 2), sd, median, kurtosis, density)


def closed_form(block: Block) -> Estimate:
    """Return the MLE, which is the normal's on log x."""
    return normal.closed_form(logs(block))


def from_moments(mean: ndarray, variance: ndarray) -> dict[str, ndarray]:
    square = np.log1p(variance / mean / mean)
    return {"mu": np.log(mean) - square / 2, "sigma": np.sqrt(square)}


def bound(params: Params, n: int) -> dict[str, float]:
    """Return the Cramér–Rao bounds. That of a target t is σ²/n · ((∂t/∂μ)² + (∂t/∂σ)²/2)."""
    sigma, truth = params["sigma"], population(params)
    log_sd_slope = sigma * (1 - 1 / math.expm1(-sigma * sigma))  # ∂ log(sd) / ∂σ
    variance = truth.sd * truth.sd
    slopes = {
        "mu": (1, 0),
        "sigma": (0, 1),
        "median": (truth.median, 0),
        "mean": (truth.mean, truth.mean * sigma),
        "sd": (truth.sd, truth.sd * log_sd_slope),
        "variance": (2 * variance, 2 * variance * log_sd_slope),
    }
    return {target: sigma * sigma / n * (a * a + b * b / 2) for target, (a, b) in slopes.items()}


DISTRIBUTION = Distribution(
    name="lognormal",
    about="independent positive numbers whose logarithm is normal",
    params={"mu": Param("the mean of log(x)"), "sigma": Param("the sd of log(x)", POSITIVE)},
    example={"mu": 0.5, "sigma": 0.4},
    likelihood=Likelihood(
        f"-log(x) - log(sigma) - {LOG_ROOT_2PI} - ((log(x) - mu) / sigma)^2 / 2",
        (0, math.inf),
        start=lambda block: normal.MOMENTS(logs(block)),
        closed_form=closed_form,
        unimodal=True,
    ),
    distribution_function="normal_cdf((log(x) - mu) / sigma)",
    sample=sample,
    population=population,
    formulas={
        "mean": "exp(mu + sigma^2 / 2)",
        "variance": "mean^2 * expm1(sigma^2)",
        "median": "exp(mu)",
    },
    moments=MomentEquations(2, from_moments),
    prepare=prepare,
    scales=lambda params: {"mu": params["sigma"]},
    bound=bound,
    score=lambda block, params: normal.score(logs(block), params),
    name_hints={
        **same_value("mu", "meanlog"),
        **same_value("sigma", "sdlog", "s", "shape"),
        **dict.fromkeys(("scale", "median"), "use mu, which is its logarithm"),
        **dict.fromkeys(("mean", "sd", "std", "variance"), ON_THE_LOG_SCALE),
    },
)
