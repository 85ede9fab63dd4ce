"""The Laplace distribution, with density exp(−|x − loc| / scale) / (2·scale)."""

import math

import numpy as np
from numpy import ndarray

from simstudy.model import Model, Params, Population
from simstudy.params import POSITIVE, Param
from simstudy.streams import Stream


def sample(rng: Stream, rows: int, n: int, params: Params) -> ndarray:
    signed = rng.random((rows, n))
    signed -= 0.5 - 2.0**-54  # symmetric about 0, and never 0
    x = np.abs(signed)
    x *= 2
    np.log(x, out=x)
    np.copysign(x, signed, out=x)
    x *= params["scale"]
    x += params["loc"]
    return x


def population(params: Params) -> Population:
    loc, scale = params["loc"], params["scale"]
    return Population(loc, math.sqrt(2) * scale, loc, 3, 1 / (2 * scale), symmetric=True)


def bound(params: Params, n: int) -> dict[str, float]:
    unit = params["scale"] * params["scale"] / n
    moments = {"sd": 2 * unit, "variance": 16 * n * unit * unit}
    return dict.fromkeys(("loc", "scale", "mean", "median"), unit) | moments


MODEL = Model(
    name="laplace",
    about="independent draws from the Laplace, or double exponential, distribution",
    params={"loc": Param("the mean and median"), "scale": Param("the mean of |x − loc|", POSITIVE)},
    example={"loc": 1, "scale": 2},
    sample=sample,
    population=population,
    bound=bound,
    scales=lambda params: {"loc": params["scale"]},
)
