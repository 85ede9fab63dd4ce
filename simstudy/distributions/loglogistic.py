"""The log-logistic distribution has P(X > x) = 1 / (1 + (x / scale)^shape)."""

import math

import numpy as np
from numpy import ndarray

from simstudy import kernels
from simstudy.core.model import Block, Likelihood, Params, Population
from simstudy.core.params import POSITIVE, Param
from simstudy.core.streams import Stream
from simstudy.distributions import Distribution, MomentEquations, logistic, weibull
from simstudy.distributions._shared import invert_rising, same_value, with_tail_index
from simstudy.distributions.numerical.statistics import logs

LOG_SHAPES_BEYOND_2 = np.linspace(-12, 25, 4000)  # of shape − 2; a variance exists above 2


def sample(rng: Stream, rows: int, n: int, params: Params) -> ndarray:
    x = logistic.draw(rng, rows, n, np.log(params["scale"]), 1 / params["shape"])
    return kernels.in_place.exp(x)


def log_moment(shape: ndarray, order: int) -> ndarray:
    """Return log(E Xʳ / (E X)ʳ) for r = `order`.

    X is the ratio of two independent Weibull variables.
    """
    return weibull.log_moment(1 / shape, order) + weibull.log_moment(-1 / shape, order)


@np.errstate(all="ignore")
def population(params: Params) -> Population:
    shape, scale = params["shape"], params["scale"]
    mean = scale / np.sinc(1 / shape)
    log_moments = [log_moment(np.array(shape), order) for order in (2, 3, 4)]
    variation, kurtosis = weibull.variation_and_kurtosis(log_moments)
    each = Population(mean, mean * variation, scale, kurtosis, shape / scale / 4)
    return with_tail_index(each, shape)


def start(block: Block) -> dict[str, ndarray]:
    of_logs = logistic.MOMENTS(logs(block))
    return {"shape": 1 / of_logs["scale"], "scale": np.exp(of_logs["loc"])}


def from_moments(mean: ndarray, variance: ndarray) -> dict[str, ndarray]:
    """Return the params with these moments, by solving for the coefficient of variation."""

    def rising_with_shape(log_beyond_2: ndarray) -> ndarray:
        return -np.log(log_moment(2 + np.exp(log_beyond_2), 2))

    wanted = -np.log(np.log1p(variance / mean / mean))
    shape = 2 + np.exp(invert_rising(rising_with_shape, wanted, LOG_SHAPES_BEYOND_2))
    return {"shape": shape, "scale": mean * np.sinc(1 / shape)}


DISTRIBUTION = Distribution(
    name="loglogistic",
    about="independent lifetimes with P(X > x) = 1 / (1 + (x / scale)^shape)",
    params={
        "shape": Param("the shape; a mean exists above 1, a variance above 2", POSITIVE),
        "scale": Param("the median", POSITIVE),
    },
    example={"shape": 10, "scale": 2},
    likelihood=Likelihood(
        "log(shape) - log(x) + shape * (log(x) - log(scale))"
        " - 2 * log(1 + exp(shape * (log(x) - log(scale))))",
        (0, math.inf),
        start=start,
        unimodal=True,
    ),
    distribution_function="expit(shape * log(x / scale))",
    sample=sample,
    population=population,
    formulas={
        "mean": "scale * pi / shape / sin(pi / shape) if shape > 1 else inf",
        "variance": "mean^2 * (tan(pi / shape) * shape / pi - 1) if shape > 2 else inf",
        "median": "scale",
    },
    moments=MomentEquations(2, from_moments),
    name_hints={
        **same_value("shape", "c", "k", "beta"),
        **same_value("scale", "alpha", "median"),
        "rate": "use scale, which is 1 / rate",
        "mu": "use scale, which is exp(mu)",
        "sigma": "use shape, which is 1 / sigma",
    },
)
