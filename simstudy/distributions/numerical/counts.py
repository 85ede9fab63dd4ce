"""This module tabulates a count's probabilities, for its draws, truths and exact theory."""

import math
from collections.abc import Callable
from functools import lru_cache

import numpy as np
from numpy import ndarray

from simstudy import kernels
from simstudy.core.model import Population
from simstudy.core.streams import Stream
from simstudy.distributions.numerical.inversion import guide
from simstudy.distributions.numerical.quadrature import ROUNDING

MassTable = tuple[ndarray, ndarray]
"""This pair holds the values of a count and their probabilities.

Values whose total probability is below 1e-19 are left out.
"""

LARGEST_VARIANCE = 1e8  # of a count whose values are still few enough to sum over
# Bernstein's inequality leaves less than 1e-19 beyond so many sds and so many steps from the mean.
REACH_IN_SDS, REACH_IN_STEPS = 9.5, 31


def binomial(n: int, p: float) -> MassTable:
    if p in (0, 1):
        return np.array([float(n * p)]), np.ones(1)
    k = _likely(n * p, n * p * (1 - p), 0, n)
    return k, _from_ratios((n - k[:-1]) / k[1:] * (p / (1 - p)))


def poisson(mean: float) -> MassTable:
    if mean == 0:
        return np.zeros(1), np.ones(1)
    k = _likely(mean, mean, 0, math.inf)
    return k, _from_ratios(mean / k[1:])


def negative_binomial(size: float, p: float) -> MassTable:
    """Return the table of the failures before `size` successes.

    Check `is_short_negative_binomial` first.
    """
    mean = size * (1 - p) / p
    k = _likely(mean, mean / p, 0, math.inf, step=1.5 / p)
    return k, _from_ratios((size + k[:-1]) / k[1:] * (1 - p))


def is_short_negative_binomial(size: float, p: float) -> bool:
    """Return whether a negative binomial's table is short enough to build.

    A size below 1 has a tail as long as the geometric's.
    """
    return max(size, 1) * (1 - p) <= LARGEST_VARIANCE * p * p


def hypergeometric(population: int, successes: int, draws: int) -> MassTable:
    share, spare = successes / population, population - successes - draws
    variance = min(draws, population - draws) * share * (1 - share)
    k = _likely(draws * share, variance, max(-spare, 0), min(successes, draws))
    return k, _from_ratios((successes - k[:-1]) * (draws - k[:-1]) / (k[1:] * (spare + k[1:])))


def _likely(mean: float, variance: float, least: int, most: float, step: float = 1.0) -> ndarray:
    """Return the values that hold all but a negligible probability.

    Bernstein's inequality bounds what is left out, for a sum of terms of about `step`.
    """
    reach = REACH_IN_SDS * math.sqrt(variance) + REACH_IN_STEPS * step
    first = max(math.floor(mean - reach), least)
    return np.arange(first, min(mean + reach, most + 1), dtype=float)


def _from_ratios(ratios: ndarray) -> ndarray:
    """Return probabilities, given the ratio of each to the one before.

    Log-factorials would cancel at large n.
    """
    with np.errstate(divide="ignore"):
        logs = np.concatenate([[0], np.cumsum(np.log(ratios))])
    chances = np.exp(logs - logs.max())
    return chances / chances.sum()


def median(values: ndarray, chances: ndarray) -> float:
    """Return the median of a table.

    Where exactly half lies below a gap, it is the middle of the gap, on which the sample median
    centres.
    """
    either_side = np.searchsorted(np.cumsum(chances), [0.5 - ROUNDING, 0.5 + ROUNDING])
    return float(values[either_side].mean())


def population(values: ndarray, chances: ndarray) -> Population:
    mean = float(chances @ values)
    squares = (values - mean) ** 2
    variance = float(chances @ squares)
    kurtosis = float(chances @ squares**2) / variance / variance - 3 if variance else math.nan
    return Population(mean, math.sqrt(variance), median(values, chances), kurtosis)


def draw(
    rng: Stream, rows: int, n: int, table: Callable[..., MassTable], *params: object
) -> ndarray:
    """Draw counts from `table(*params)`, which is kept for the next call."""
    x = kernels.draws.uniform(rng, rows, n)
    kernels.discrete.invert(x.reshape(-1), *_cumulative(table, params))
    return x


@lru_cache(maxsize=16)
def _cumulative(
    table: Callable[..., MassTable], params: tuple[object, ...]
) -> tuple[float, ndarray, ndarray]:
    values, chances = table(*params)
    cumulative = np.cumsum(chances)
    cumulative /= cumulative[-1]
    return values[0], cumulative, guide(cumulative)
