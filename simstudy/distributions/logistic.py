"""The logistic distribution has P(X ≤ x) = 1 / (1 + exp(−(x − loc) / scale))."""

import math

import numpy as np
from numpy import ndarray

from simstudy import kernels
from simstudy.core.model import Likelihood, Population
from simstudy.core.params import POSITIVE, Param
from simstudy.core.streams import Stream
from simstudy.distributions import Distribution, MomentEquations
from simstudy.distributions._shared import same_value, scale_of_loc, shifted, shifted_population

SD = math.pi / math.sqrt(3)
STANDARD = Population(0, SD, 0, 1.2, 0.25, symmetric=True)


def draw(rng: Stream, rows: int, n: int, loc: float, scale: float) -> ndarray:
    x = kernels.draws.uniform(rng, rows, n)
    x /= 1 - x
    return shifted(kernels.in_place.log(x), loc, scale)


MOMENTS = MomentEquations(2, lambda mean, variance: {"loc": mean, "scale": np.sqrt(variance) / SD})

DISTRIBUTION = Distribution(
    name="logistic",
    about="independent draws from the logistic distribution",
    params={"loc": Param("the mean and median"), "scale": Param("the sd times √3 / π", POSITIVE)},
    example={"loc": 1, "scale": 2},
    likelihood=Likelihood(
        "-log(scale) + (x - loc) / scale - 2 * log(1 + exp((x - loc) / scale))",
        start=MOMENTS,
        unimodal=True,
    ),
    distribution_function="expit((x - loc) / scale)",
    sample=lambda rng, rows, n, params: draw(rng, rows, n, params["loc"], params["scale"]),
    population=lambda params: shifted_population(STANDARD, params["loc"], params["scale"]),
    formulas={"mean": "loc", "sd": "scale * pi / sqrt(3)", "median": "loc"},
    moments=MOMENTS,
    scales=scale_of_loc,
    name_hints={
        **same_value("loc", "mu", "location", "median", "mean"),
        **same_value("scale", "s"),
        **dict.fromkeys(("sd", "sigma"), "use scale, which is the sd * sqrt(3) / pi"),
    },
)
