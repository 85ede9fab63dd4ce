"""Pareto's distribution has P(X > x) = (scale / x)^shape, so log x is a shifted exponential."""

import math

import numpy as np
from numpy import ndarray

from simstudy import kernels
from simstudy.core.model import Block, Estimate, Likelihood, Params, Population
from simstudy.core.params import POSITIVE, Param
from simstudy.core.streams import Stream
from simstudy.distributions import Distribution, MomentEquations, exponential
from simstudy.distributions._shared import NOT_POSITIVE, same_value, shifted, with_tail_index
from simstudy.distributions.numerical.statistics import logs, row_extremes


def sample(rng: Stream, rows: int, n: int, params: Params) -> ndarray:
    x = kernels.draws.exponential(rng, rows, n, 1 / params["shape"])
    return shifted(kernels.in_place.exp(x), 0, params["scale"])


@np.errstate(all="ignore")
def population(params: Params) -> Population:
    a, scale = np.float64(params["shape"]), params["scale"]
    mean, median = scale * a / (a - 1), float(scale * 2 ** (1 / a))
    kurtosis = 6 * (a**3 + a**2 - 6 * a - 2) / (a * (a - 3) * (a - 4))
    density = float(a / 2 / median)
    return with_tail_index(
        Population(mean, mean / np.sqrt(a * (a - 2)), median, kurtosis, density), a
    )


def start(block: Block) -> dict[str, ndarray]:
    of_logs = exponential.shifted_start(logs(block))
    return {"shape": of_logs["rate"], "scale": np.exp(of_logs["shift"])}


def closed_form(block: Block) -> Estimate:
    """Return the MLE.

    The scale is the least observation itself, since exp(log x) might round to above it.
    """
    of_logs, least = exponential.shifted_closed_form(logs(block)), row_extremes(block)[0]
    value = np.column_stack([of_logs.value[:, 0], least])
    return Estimate(value, of_logs.se, failures={NOT_POSITIVE: least <= 0, **of_logs.failures})


def from_moments(mean: ndarray, variance: ndarray) -> dict[str, ndarray]:
    shape = 1 + np.sqrt(1 + mean * mean / variance)
    return {"shape": shape, "scale": mean * (shape - 1) / shape}


DISTRIBUTION = Distribution(
    name="pareto",
    about="independent sizes with P(X > x) = (scale / x)^shape, for x from scale up",
    params={
        "shape": Param("the tail index; a mean exists above 1, a variance above 2", POSITIVE),
        "scale": Param("the least possible value", POSITIVE),
    },
    example={"shape": 10, "scale": 2},
    likelihood=Likelihood(
        "log(shape) - log(x) - shape * (log(x) - log(scale))",
        ("scale", math.inf),
        start=start,
        closed_form=closed_form,
        cox_snell=False,
        unimodal=True,
    ),
    distribution_function="-expm1(shape * log(scale / x))",
    sample=sample,
    population=population,
    formulas={
        "mean": "scale * shape / (shape - 1) if shape > 1 else inf",
        "variance": "mean^2 / shape / (shape - 2) if shape > 2 else inf",
        "median": "scale * 2^(1 / shape)",
    },
    moments=MomentEquations(2, from_moments),
    name_hints=same_value("shape", "alpha", "α", "a", "b")
    | same_value("scale", "xm", "x_m", "xmin", "minimum"),
)
