"""A Rayleigh variable is the length of a vector of two independent normals with mean 0."""

import math

import numpy as np
from numpy import ndarray

from simstudy import kernels
from simstudy.core.model import Block, Cell, Estimate, Likelihood, Params, Population, Theory
from simstudy.core.params import POSITIVE, Param
from simstudy.core.streams import Stream
from simstudy.distributions import Distribution, MomentEquations
from simstudy.distributions._mle import closed_form_mle
from simstudy.distributions._shared import same_value, shifted, shifted_population
from simstudy.distributions.numerical.statistics import central_moments, log_c4

MEAN, MEDIAN = math.sqrt(math.pi / 2), math.sqrt(2 * math.log(2))
KURTOSIS = (24 * math.pi - 6 * math.pi**2 - 16) / (4 - math.pi) ** 2
STANDARD = Population(MEAN, math.sqrt(2 - math.pi / 2), MEDIAN, KURTOSIS, MEDIAN / 2)


def sample(rng: Stream, rows: int, n: int, params: Params) -> ndarray:
    x = kernels.draws.exponential(rng, rows, n, 2.0)
    return shifted(np.sqrt(x, out=x), 0, params["scale"])


def closed_form(block: Block) -> Estimate:
    """Return the MLE, the root of half the mean square, with standard error scale / (2√n)."""
    mean, variance = central_moments(block, 2)
    scale = np.sqrt((mean * mean + variance) / 2)
    return Estimate(scale, scale / (2 * math.sqrt(block.data.shape[1])))


def mle_theory(cell: Cell) -> Theory:
    """Return the exact theory of the MLE, whose square is scale² · χ²(2n) / 2n."""
    scale, log_mean = cell.params["scale"], log_c4(2 * cell.n + 1)  # of the MLE over the scale
    bias, variance = scale * math.expm1(log_mean), -scale * scale * math.expm1(2 * log_mean)
    return Theory({"bias": bias, "variance": variance}, asymptotic={"coverage": cell.level})


MOMENTS = MomentEquations(1, lambda mean: {"scale": mean / MEAN})

DISTRIBUTION = Distribution(
    name="rayleigh",
    about="independent lengths of a pair of normal coordinates",
    params={"scale": Param("the standard deviation of each coordinate", POSITIVE)},
    example={"scale": 2},
    likelihood=Likelihood(
        "log(x) - 2 * log(scale) - (x / scale)^2 / 2",
        (0, math.inf),
        start=MOMENTS,
        closed_form=closed_form,
        unimodal=True,
    ),
    distribution_function="-expm1(-(x / scale)^2 / 2)",
    sample=sample,
    population=lambda params: shifted_population(STANDARD, 0, params["scale"]),
    formulas={
        "mean": "scale * sqrt(pi / 2)",
        "sd": "scale * sqrt(2 - pi / 2)",
        "median": "scale * sqrt(2 * log(2))",
    },
    moments=MOMENTS,
    estimators={"mle": closed_form_mle(closed_form, mle_theory, min_n=1)},
    name_hints=same_value("scale", "sigma", "σ", "mode"),
)
