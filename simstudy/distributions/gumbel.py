"""The Gumbel distribution of maxima has P(X ≤ x) = exp(−exp(−(x − loc) / scale))."""

import math

import numpy as np
from numpy import ndarray

from simstudy import kernels
from simstudy.core.model import Likelihood, Population
from simstudy.core.params import POSITIVE, Param
from simstudy.core.streams import Stream
from simstudy.distributions import Distribution, MomentEquations
from simstudy.distributions._shared import (
    LOC_AND_SCALE_HINTS,
    same_value,
    scale_of_loc,
    shifted,
    shifted_population,
)

SD, MEDIAN = math.pi / math.sqrt(6), -math.log(math.log(2))
STANDARD = Population(np.euler_gamma, SD, MEDIAN, 2.4, math.log(2) / 2)


def draw(rng: Stream, rows: int, n: int, loc: float, scale: float) -> ndarray:
    x = kernels.draws.exponential(rng, rows, n, 1.0)
    return shifted(kernels.in_place.log(x), loc, -scale)


def from_moments(mean: ndarray, variance: ndarray) -> dict[str, ndarray]:
    scale = np.sqrt(variance) / SD
    return {"loc": mean - np.euler_gamma * scale, "scale": scale}


MOMENTS = MomentEquations(2, from_moments)

DISTRIBUTION = Distribution(
    name="gumbel",
    about="independent maxima with P(X ≤ x) = exp(−exp(−(x − loc) / scale))",
    params={"loc": Param("the mode"), "scale": Param("the sd times √6 / π", POSITIVE)},
    example={"loc": 10, "scale": 2},
    likelihood=Likelihood(
        "-log(scale) - (x - loc) / scale - exp(-((x - loc) / scale))", start=MOMENTS, unimodal=True
    ),
    distribution_function="exp(-exp((loc - x) / scale))",
    sample=lambda rng, rows, n, params: draw(rng, rows, n, params["loc"], params["scale"]),
    population=lambda params: shifted_population(STANDARD, params["loc"], params["scale"]),
    formulas={
        "mean": "loc - digamma(1) * scale",
        "sd": "scale * pi / sqrt(6)",
        "median": "loc - scale * log(log(2))",
    },
    moments=MOMENTS,
    scales=scale_of_loc,
    name_hints=LOC_AND_SCALE_HINTS | same_value("loc", "mode") | same_value("scale", "beta"),
)
