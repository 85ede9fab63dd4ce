"""The Laplace distribution, with density exp(−|x − loc| / scale) / (2·scale)."""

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
from simstudy.params import POSITIVE, Param
from simstudy.streams import Stream


def sample(rng: Stream, rows: int, n: int, params: Params) -> ndarray:
    signed = kernels.draws.uniform(rng, rows, n, -1, 1)  # never 0
    x = np.abs(signed)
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


def score(block: Block, params: Params) -> ndarray:
    z = (block.data - params["loc"]) / params["scale"]
    return np.column_stack([np.sign(z).sum(1), np.abs(z).sum(1) - z.shape[1]]) / params["scale"]


def closed_form(block: Block) -> dict[str, ndarray]:
    x = ordered(block)
    loc = middle(x)
    distances = x - loc[:, None]
    return {"loc": loc, "scale": np.einsum("ij->i", np.abs(distances, out=distances)) / x.shape[1]}


def mle(cell: Cell) -> Estimator:
    """The median, and the mean distance from it. Each has the standard error scale / √n.

    At an even n, every point between the middle two is a maximum; this is their midpoint.
    """

    def fit(block: Block, rng: Stream) -> Estimate:
        loc, scale = closed_form(block).values()
        return Estimate(
            np.array([loc, scale]).T,
            scale[:, None] / math.sqrt(cell.n),
            failures={"the maximum is on the bound scale = 0": scale == 0},
        )

    def theory() -> Theory:
        variance = bound(cell.params, cell.n)["loc"]
        return Theory({"bias": [0, math.nan]}, {"variance": variance, "coverage": cell.level})

    return Estimator(("loc", "scale"), fit, ("se",), theory)


MODEL = Model(
    name="laplace",
    about="independent draws from the Laplace, or double exponential, distribution",
    params={"loc": Param("the mean and median"), "scale": Param("the mean of |x − loc|", POSITIVE)},
    example={"loc": 1, "scale": 2},
    sample=sample,
    population=population,
    bound=bound,
    score=score,
    likelihood=Likelihood(
        "-log(2 * scale) - abs(x - loc) / scale", start=closed_form, cox_snell=False
    ),
    estimators={"mle": Method("the median and the mean distance from it", mle, min_n=2)},
    scales=lambda params: {"loc": params["scale"]},
    mistaken={
        **dict.fromkeys(("mu", "location", "median", "mean"), "use loc, with the same value"),
        "b": "use scale, with the same value",
        **dict.fromkeys(("sd", "sigma"), "use scale, which is the sd / sqrt(2)"),
        "rate": "use scale, which is 1 / rate",
    },
)
