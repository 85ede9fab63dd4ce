"""The lognormal distribution: log x is normal with mean μ and standard deviation σ."""

import math
from dataclasses import replace

import numpy as np
from numpy import ndarray

from simstudy.errors import Invalid, shown
from simstudy.model import (
    Block,
    Cell,
    Estimator,
    Likelihood,
    Method,
    Model,
    Params,
    Population,
    shared,
)
from simstudy.models import normal
from simstudy.models._first_order import less_bias
from simstudy.params import POSITIVE, Param
from simstudy.streams import Stream

ON_THE_LOG_SCALE = "mu and sigma are the mean and sd of log(x)"


def prepare(params: Params, n: int) -> Params:
    mu, sigma = params["mu"], params["sigma"]
    if mu + sigma * sigma > 345 or mu < -345:
        raise Invalid(
            f"mu is {shown(mu)} and sigma {shown(sigma)}, so the data's variance cannot be "
            f"represented; {ON_THE_LOG_SCALE}",
            ("mu" if abs(mu) > sigma * sigma else "sigma",),
        )
    return params


def sample(rng: Stream, rows: int, n: int, params: Params) -> ndarray:
    x = normal.sample(rng, rows, n, params)
    return np.exp(x, out=x)


def population(params: Params) -> Population:
    mu, sigma = params["mu"], params["sigma"]
    square, median = sigma * sigma, math.exp(mu)
    sd = math.exp(mu + square) * (math.sqrt(-math.expm1(-square)) or sigma)
    kurtosis = math.nan
    if square < 170:
        kurtosis = math.expm1(4 * square) + 2 * math.expm1(3 * square) + 3 * math.expm1(2 * square)
    peak = 1 / median / (sigma * math.sqrt(2 * math.pi))
    return Population(math.exp(mu + square / 2), sd, median, kurtosis, peak)


def bound(params: Params, n: int) -> dict[str, float]:
    """A target t has the bound σ²/n · ((∂t/∂μ)² + (∂t/∂σ)²/2)."""
    sigma, each = params["sigma"], population(params)
    growth = sigma * (1 - 1 / math.expm1(-sigma * sigma))  # of log(sd) with sigma
    variance = each.sd * each.sd
    slopes = {
        "mu": (1, 0),
        "sigma": (0, 1),
        "median": (each.median, 0),
        "mean": (each.mean, each.mean * sigma),
        "sd": (each.sd, each.sd * growth),
        "variance": (2 * variance, 2 * variance * growth),
    }
    return {target: sigma * sigma / n * (a * a + b * b / 2) for target, (a, b) in slopes.items()}


@shared
def logs(block: Block) -> Block:
    return Block(np.log(block.data))


def mle(cell: Cell) -> Estimator:
    """The normal model's, on log x."""
    on_logs = normal.mle(replace(cell, model=normal.MODEL))
    return replace(on_logs, fit=lambda block, rng: on_logs.fit(logs(block), rng))


MODEL = Model(
    name="lognormal",
    about="independent positive numbers whose logarithm is normal",
    params={"mu": Param("the mean of log(x)"), "sigma": Param("the sd of log(x)", POSITIVE)},
    example={"mu": 0.5, "sigma": 0.4},
    prepare=prepare,
    sample=sample,
    population=population,
    bound=bound,
    score=lambda block, params: normal.score(logs(block), params),
    likelihood=Likelihood(
        "-log(x) - log(sigma) - log(2 * pi) / 2 - ((log(x) - mu) / sigma)^2 / 2",
        (0, math.inf),
        start=lambda block: normal.closed_form(logs(block)),
    ),
    scales=lambda params: {"mu": params["sigma"]},
    estimators={
        "mle": Method("maximum likelihood, with Wald intervals", mle, min_n=2),
        "cox_snell": less_bias(mle, normal.first_order_bias),
    },
    mistaken={
        "meanlog": "use mu, with the same value",
        **dict.fromkeys(("sdlog", "s", "shape"), "use sigma, with the same value"),
        **dict.fromkeys(("scale", "median"), "use mu, which is its logarithm"),
        **dict.fromkeys(("mean", "sd", "std", "variance"), ON_THE_LOG_SCALE),
    },
)
