"""A negative binomial variable counts the failures before `size` successes.

It is also a Poisson count whose rate is gamma, so `size` need not be whole.
"""

import math
from bisect import bisect_left

import numpy as np
import scipy
from numpy import ndarray

from simstudy.core.model import Block, Likelihood, Params, Population
from simstudy.core.params import POSITIVE, Param
from simstudy.core.streams import Stream
from simstudy.distributions import Distribution, MomentEquations, gamma, geometric
from simstudy.distributions._shared import any_array, same_value
from simstudy.distributions.numerical import counts
from simstudy.distributions.numerical.quadrature import ROUNDING
from simstudy.distributions.numerical.statistics import central_moments
from simstudy.errors import Invalid, shown

LARGEST_MEAN = 1e12  # NumPy's Poisson sampler loses accuracy beyond it


def sample(rng: Stream, rows: int, n: int, params: Params) -> ndarray:
    size, p = params["size"], params["p"]
    if not any_array(size, p) and counts.is_short_negative_binomial(size, p):
        return counts.draw(rng, rows, n, counts.negative_binomial, size, p)
    return rng.poisson(gamma.draw(rng, rows, n, size, (1 - p) / p)).astype(float)


def prepare(params: Params, n: int) -> Params:
    size, p = params["size"], params["p"]
    if max(size, 1) * (1 - p) > LARGEST_MEAN * p:
        raise Invalid(f"p is {shown(p)}, which makes the counts too large to draw exactly", ("p",))
    return params


def population(params: Params) -> Population:
    """Return the population, whose median is found by bisection within one sd of the mean."""
    size, p = params["size"], params["p"]
    mean, sd = size * (1 - p) / p, math.sqrt(size * (1 - p)) / p
    values = range(max(math.floor(mean - sd), 0), math.ceil(mean + sd) + 2)
    either_side = [
        values[bisect_left(values, level, key=lambda k: scipy.special.betainc(size, k + 1, p))]
        for level in (0.5 - ROUNDING, 0.5 + ROUNDING)
    ]
    return Population(mean, sd, sum(either_side) / 2, 6 / size + 1 / sd**2 if sd else math.nan)


def from_moments(mean: ndarray, variance: ndarray) -> dict[str, ndarray]:
    return {"size": mean * mean / (variance - mean), "p": mean / variance}


def start(block: Block) -> dict[str, ndarray]:
    """Return the method-of-moments estimates, with a variance that is kept above the mean."""
    mean, variance = central_moments(block, 2)
    mean = np.maximum(mean, 0.5 / block.data.shape[1])
    return from_moments(mean, np.maximum(variance, 1.05 * mean))


DISTRIBUTION = Distribution(
    name="negative_binomial",
    about="independent counts of the failures before `size` successes, with mean size·(1 − p) / p",
    params={
        "size": Param("the number of successes; it need not be whole, and is estimated", POSITIVE),
        "p": geometric.SUCCESS,
    },
    example={"size": 2.5, "p": 0.3},
    likelihood=Likelihood(
        "size * log(p) + x * log1p(-p) - log(size + x) - lbeta(size, x + 1)",
        (0, math.inf),
        discrete=True,
        start=start,
    ),
    distribution_function="beta_cdf(size, x + 1, p)",
    sample=sample,
    population=population,
    formulas={"mean": "size * (1 - p) / p", "variance": "mean / p"},
    moments=MomentEquations(2, from_moments),
    prepare=prepare,
    name_hints={
        **same_value("size", "r", "n", "n_", "k", "theta"),
        **same_value("p", "prob"),
        **dict.fromkeys(("mu", "mean"), "use p, which is size / (size + the mean)"),
        **dict.fromkeys(("alpha", "dispersion"), "use size, if the variance is mu + mu^2 / size"),
    },
)
