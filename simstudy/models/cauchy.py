"""The Cauchy distribution. It has no mean, and its sample mean never settles."""

import math

import numpy as np
from numpy import ndarray

from simstudy.model import Model, Params, Population
from simstudy.params import POSITIVE, Param
from simstudy.streams import Stream


def sample(rng: Stream, rows: int, n: int, params: Params) -> ndarray:
    x = rng.random((rows, n))
    x -= 0.5
    x *= math.pi
    np.tan(x, out=x)
    x *= params["scale"]
    x += params["loc"]
    return x


def population(params: Params) -> Population:
    peak = 1 / (math.pi * params["scale"])
    return Population(median=params["loc"], density_at_median=peak, symmetric=True)


def bound(params: Params, n: int) -> dict[str, float]:
    return dict.fromkeys(("loc", "scale", "median"), 2 * params["scale"] * params["scale"] / n)


MODEL = Model(
    name="cauchy",
    about="independent draws from the Cauchy distribution, which has no mean",
    params={"loc": Param("the median"), "scale": Param("half the interquartile range", POSITIVE)},
    example={"loc": 1, "scale": 2},
    sample=sample,
    population=population,
    bound=bound,
    scales=lambda params: {"loc": params["scale"]},
)
