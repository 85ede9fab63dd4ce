"""The generalised Pareto distribution with shape ξ has P(X > x) = (1 + ξ·x / scale)^(−1/ξ)."""

import math

import numpy as np
from numpy import ndarray

from simstudy import kernels
from simstudy.core.model import Block, Likelihood, Params, Population
from simstudy.core.params import POSITIVE, Param
from simstudy.core.streams import Stream
from simstudy.distributions import Distribution, MomentEquations, gev
from simstudy.distributions._formulas import log1p_over
from simstudy.distributions._shared import same_value, shifted, shifted_population, with_tail_index
from simstudy.distributions.numerical.statistics import l_moments, row_extremes


def sample(rng: Stream, rows: int, n: int, params: Params) -> ndarray:
    x = gev.apply_shape(kernels.draws.exponential(rng, rows, n, 1.0), params["shape"])
    return shifted(x, 0, params["scale"])


@np.errstate(all="ignore")
def population(params: Params) -> Population:
    shape = np.float64(params["shape"])
    mean = 1 / (1 - shape)
    fourth = 3 * (1 - 2 * shape) * (2 * shape**2 + shape + 3) / ((1 - 3 * shape) * (1 - 4 * shape))
    median = gev.shaped_quantile(math.log(2), shape)
    density = float(0.5 ** (1 + shape))
    standard = Population(mean, mean / np.sqrt(1 - 2 * shape), median, fourth - 3, density)
    standard = with_tail_index(standard, 1 / shape if shape > 0 else math.inf)
    return shifted_population(standard, 0, params["scale"])


def start(block: Block) -> dict[str, ndarray]:
    """Return Hosking's L-moment estimates, with a shape that leaves the data in the support."""
    mean, second, _ = l_moments(block)
    shape = np.clip(2 - mean / second, -0.5, 0.9)
    scale = mean * (1 - shape)
    return {"shape": np.maximum(shape, -0.9 * scale / row_extremes(block)[1]), "scale": scale}


def from_moments(mean: ndarray, variance: ndarray) -> dict[str, ndarray]:
    shape = (1 - mean * mean / variance) / 2
    return {"shape": shape, "scale": mean * (1 - shape)}


# This function of x has the standard exponential distribution.
EXPONENTIAL = log1p_over("shape", "(x / scale)")

DISTRIBUTION = Distribution(
    name="gpd",
    about="independent excesses over a threshold, from the generalised Pareto distribution",
    params={
        "shape": gev.SHAPE,
        "scale": Param("the scale; the mean is scale / (1 − shape)", POSITIVE),
    },
    example={"shape": 0.1, "scale": 2},
    likelihood=Likelihood(
        f"-log(scale) - (1 + shape) * {EXPONENTIAL}",
        (0, "where(shape < 0, -scale / shape, inf)"),
        start=start,
        cox_snell=False,
    ),
    distribution_function=f"-expm1(-{EXPONENTIAL})",
    sample=sample,
    population=population,
    formulas={
        "mean": "scale / (1 - shape) if shape < 1 else inf",
        "variance": "mean^2 / (1 - 2 * shape) if shape < 0.5 else inf",
    },
    moments=MomentEquations(2, from_moments),
    scales=lambda params: {"shape": 1.0},
    name_hints={
        **gev.SHAPE_HINTS,
        **same_value("shape", "c"),
        **same_value("scale", "sigma", "σ", "beta"),
        **dict.fromkeys(("loc", "mu", "threshold"), "the data are the excesses over it"),
    },
)
