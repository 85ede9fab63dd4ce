"""The Cauchy distribution. It has no mean, and its sample mean never settles."""

import math

import numpy as np
from numpy import ndarray

from simstudy import kernels
from simstudy.estimators.robust import middle, ordered
from simstudy.model import (
    Block,
    Cell,
    Estimate,
    Estimator,
    Likelihood,
    Method,
    Model,
    Params,
    Population,
    Theory,
)
from simstudy.models._first_order import less_bias
from simstudy.params import POSITIVE, Param
from simstudy.streams import Stream


def sample(rng: Stream, rows: int, n: int, params: Params) -> ndarray:
    x = kernels.draws.uniform(rng, rows, n, -math.pi / 2, math.pi / 2)
    np.tan(x, out=x)
    x *= params["scale"]
    x += params["loc"]
    return x


def population(params: Params) -> Population:
    peak = 1 / (math.pi * params["scale"])
    return Population(median=params["loc"], density_at_median=peak, symmetric=True)


def bound(params: Params, n: int) -> dict[str, float]:
    return dict.fromkeys(("loc", "scale", "median"), 2 * params["scale"] * params["scale"] / n)


def quartiles(block: Block) -> dict[str, ndarray]:
    """The median and half the interquartile range. With both params free there is one hill."""
    x, quarter = ordered(block), block.data.shape[1] // 4
    return {"loc": middle(x), "scale": x[:, -1 - quarter] / 2 - x[:, quarter] / 2}


def mle(cell: Cell) -> Estimator:
    """It needs three observations: with two, a whole semicircle of params shares the maximum."""

    def fit(block: Block, rng: Stream) -> Estimate:
        found = kernels.cauchy.maximum(np.ascontiguousarray(ordered(block)))
        tied = "there is no single maximum: half the observations are equal, or all but equal"
        return Estimate(found[:2].T, found[2:].T, failures={tied: np.isnan(found[0])})

    def theory() -> Theory:
        variance = bound(cell.params, cell.n)["loc"]
        return Theory({}, {"bias": 0, "variance": variance, "coverage": cell.level})

    return Estimator(("loc", "scale"), fit, ("se",), theory)


MODEL = Model(
    name="cauchy",
    about="independent draws from the Cauchy distribution, which has no mean",
    params={"loc": Param("the median"), "scale": Param("half the interquartile range", POSITIVE)},
    example={"loc": 1, "scale": 2},
    sample=sample,
    population=population,
    bound=bound,
    likelihood=Likelihood("-log(pi * scale) - log(1 + ((x - loc) / scale)^2)", start=quartiles),
    estimators={
        "mle": Method("maximum likelihood, with Wald intervals", mle, min_n=3),
        "cox_snell": less_bias(mle, lambda loc, scale: 0, min_n=3),
    },
    scales=lambda params: {"loc": params["scale"]},
    mistaken={
        **dict.fromkeys(("mu", "location", "median", "x0"), "use loc, with the same value"),
        **dict.fromkeys(("gamma", "sigma"), "use scale, with the same value"),
    },
)
