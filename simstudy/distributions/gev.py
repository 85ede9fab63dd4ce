"""The generalised extreme value distribution has P(X ≤ x) = exp(−(1 + ξ·z)^(−1/ξ)).

Here z = (x − loc) / scale and ξ is the shape. z is (exp(ξ·G) − 1) / ξ for a Gumbel variable G, and
so a Weibull variable of shape −1/ξ, shifted and scaled.
"""

import math

import numpy as np
import scipy
from numpy import ndarray

from simstudy import kernels
from simstudy.core.model import Block, Likelihood, Params, Population
from simstudy.core.params import POSITIVE, Param
from simstudy.core.streams import Stream
from simstudy.distributions import Distribution, MomentEquations, gumbel, weibull
from simstudy.distributions._formulas import log1p_over
from simstudy.distributions._shared import (
    LOC_AND_SCALE_HINTS,
    PerDraw,
    invert_rising,
    same_value,
    shifted,
    shifted_population,
    with_tail_index,
)
from simstudy.distributions.numerical.statistics import l_moments, row_extremes

NEARLY_GUMBEL = 1e-4  # a shape below which the third and fourth moments would be mostly rounding
GUMBEL_SKEWNESS = 1.1395470994046486
SHAPE_GRID = 1 / 3 - np.geomspace(10, 1e-4, 4000)  # from a skewness of −40,000 to one of 4,000
ZERO_SHAPE = 1e-100  # a shape this small stands for 0, and can be divided by
SERIES_SHAPE = 1e-5  # below it, log Γ(1 − shape) comes from its series
GUMBEL_SHAPE = 1e-8  # below it, the skewness is the Gumbel's to rounding


def apply_shape(x: ndarray, shape: PerDraw) -> ndarray:
    """Overwrite x with (exp(shape · x) − 1) / shape, which is x at shape 0, and return it."""
    if isinstance(shape, ndarray):
        shape = np.where(np.abs(shape) < ZERO_SHAPE, ZERO_SHAPE, shape)
    elif abs(shape) < ZERO_SHAPE:
        return x
    x *= shape
    return shifted(kernels.in_place.expm1(x), 0, 1 / shape)


def shaped_quantile(quantile: float, shape: float) -> float:
    """Return `apply_shape` of one number, without a kernel, since checking a config needs it."""
    if abs(shape) < ZERO_SHAPE:
        return quantile
    return float(np.expm1(shape * quantile) * (1 / shape))


def sample(rng: Stream, rows: int, n: int, params: Params) -> ndarray:
    x = apply_shape(gumbel.draw(rng, rows, n, 0, 1), params["shape"])
    return shifted(x, params["loc"], params["scale"])


@np.errstate(all="ignore")
def mean_and_sd(shape: ndarray) -> tuple[ndarray, ndarray]:
    """Return the mean and the sd at loc 0 and scale 1."""
    shape = np.where(np.abs(shape) < ZERO_SHAPE, ZERO_SHAPE, shape)
    series = shape * (np.euler_gamma + weibull.ZETA_2 / 2 * shape)
    log_gamma = np.where(np.abs(shape) < SERIES_SHAPE, series, scipy.special.gammaln(1 - shape))
    variation = np.sqrt(np.expm1(weibull.log_moment(-shape, 2)))
    return np.expm1(log_gamma) / shape, np.exp(log_gamma) * variation / np.abs(shape)


@np.errstate(all="ignore")
def skewness(shape: ndarray) -> ndarray:
    second, third = (np.expm1(weibull.log_moment(-shape, order)) for order in (2, 3))
    found = np.sign(shape) * (third - 3 * second) / second**1.5
    return np.where(np.abs(shape) < GUMBEL_SHAPE, GUMBEL_SKEWNESS, found)


@np.errstate(all="ignore")
def population(params: Params) -> Population:
    shape = params["shape"]
    mean, sd = mean_and_sd(np.array(shape))
    kurtosis = gumbel.STANDARD.kurtosis
    if abs(shape) > NEARLY_GUMBEL:
        log_moments = [weibull.log_moment(np.array(-shape), order) for order in (2, 3, 4)]
        kurtosis = weibull.variation_and_kurtosis(log_moments)[1]
    median = shaped_quantile(gumbel.MEDIAN, shape)
    density = float(np.power(math.log(2), 1 + shape)) / 2
    standard = Population(float(mean), float(sd), median, kurtosis, density)
    standard = with_tail_index(standard, 1 / shape if shape > 0 else math.inf)
    return shifted_population(standard, params["loc"], params["scale"])


def start(block: Block) -> dict[str, ndarray]:
    """Return Hosking's L-moment estimates, with a shape that leaves the data in the support."""
    mean, second, third = l_moments(block)
    c = 2 / (3 + third / second) - math.log(2) / math.log(3)
    shape = np.clip(-7.859 * c - 2.9554 * c * c, -0.5, 0.9)
    scale = second / (math.log(2) * scipy.special.exprel(math.log(2) * shape))
    scale /= scipy.special.gamma(1 - shape)
    loc, (least, most) = mean - scale * mean_and_sd(shape)[0], row_extremes(block)
    room = 0.9 * scale / np.abs(np.where(shape > 0, loc - least, most - loc))
    return {"loc": loc, "scale": scale, "shape": np.clip(shape, -room, room)}


def from_moments(mean: ndarray, variance: ndarray, third: ndarray) -> dict[str, ndarray]:
    shape = invert_rising(skewness, third / variance**1.5, SHAPE_GRID)
    standard_mean, standard_sd = mean_and_sd(shape)
    scale = np.sqrt(variance) / standard_sd
    return {"loc": mean - scale * standard_mean, "scale": scale, "shape": shape}


# This function of x has the standard Gumbel distribution.
GUMBEL = log1p_over("shape", "((x - loc) / scale)")
SHAPE = Param(
    "above 0 the upper tail is heavy, with moments below order 1 / shape; below 0 it ends"
)
SHAPE_HINTS = same_value("shape", "xi", "ξ", "gamma") | {
    "k": "use shape, with the sign for which a shape above 0 is a heavy tail"
}

DISTRIBUTION = Distribution(
    name="gev",
    about="independent maxima from the generalised extreme value distribution",
    params={
        "loc": Param("the value that 63% exceed"),
        "scale": Param("the scale", POSITIVE),
        "shape": SHAPE,
    },
    example={"loc": 10, "scale": 2, "shape": 0.1},
    likelihood=Likelihood(
        f"-log(scale) - (1 + shape) * {GUMBEL} - exp(-{GUMBEL})",
        (
            "where(shape > 0, loc - scale / shape, -inf)",
            "where(shape < 0, loc - scale / shape, inf)",
        ),
        start=start,
        cox_snell=False,
    ),
    distribution_function=f"exp(-exp(-{GUMBEL}))",
    sample=sample,
    population=population,
    moments=MomentEquations(3, from_moments),
    scales=lambda params: {"loc": params["scale"], "shape": 1.0},
    name_hints=LOC_AND_SCALE_HINTS | SHAPE_HINTS | {"c": "use shape, which is -c for SciPy's c"},
)
