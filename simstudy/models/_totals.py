"""Estimators that depend on the data through one count, and so have exact theory by summation."""

import math
from collections.abc import Callable

import numpy as np
from numpy import ndarray

from simstudy.estimators.moments import OfMean
from simstudy.model import Estimate

Distribution = tuple[ndarray, ndarray]
"""The values that a count takes, bar those with a total chance below 1e-19, and their chances."""

LARGEST_VARIANCE = 1e8  # of a count whose values are still few enough to sum over


def binomial(n: int, p: float) -> Distribution:
    if p in (0, 1):
        return np.array([float(n * p)]), np.ones(1)
    k = _likely(n * p, n * p * (1 - p), n)
    return k, _from_ratios((n - k[:-1]) / k[1:] * (p / (1 - p)))


def poisson(mean: float) -> Distribution:
    if mean == 0:
        return np.zeros(1), np.ones(1)
    k = _likely(mean, mean, math.inf)
    return k, _from_ratios(mean / k[1:])


def _likely(mean: float, variance: float, most: float) -> ndarray:
    """Bernstein's inequality bounds the chance of what is left out."""
    reach = 9.5 * math.sqrt(variance) + 31
    return np.arange(max(math.floor(mean - reach), 0), min(mean + reach, most + 1), dtype=float)


def _from_ratios(ratios: ndarray) -> ndarray:
    """Chances from the ratio of each to the one before; log-factorials would cancel at large n."""
    with np.errstate(divide="ignore"):
        logs = np.concatenate([[0], np.cumsum(np.log(ratios))])
    chances = np.exp(logs - logs.max())
    return chances / chances.sum()


def of_total(estimate: Callable[[ndarray], Estimate], n: int) -> OfMean:
    """The fit that applies `estimate` to the sum of n whole numbers, once for each distinct sum."""

    def fit(means: ndarray, squares: ndarray) -> Estimate:
        totals = np.rint(means * n)
        least, most = totals.min(), totals.max()
        if not most - least < len(totals):
            return estimate(totals)
        table, at = estimate(np.arange(least, most + 1)), (totals - least).astype(np.intp)
        fields = table.value, table.se, table.lower, table.upper
        return Estimate(*[None if each is None else each[at] for each in fields])

    return OfMean(fit)


def moment_theory(values: ndarray, chances: ndarray, truth: float) -> dict[str, float]:
    """The bias and variance of estimates that occur with these chances."""
    bias = float(chances @ (values - truth))
    return {"bias": bias, "variance": float(chances @ (values - truth - bias) ** 2)}


def interval_theory(estimate: Estimate, chances: ndarray, truth: float) -> dict[str, float]:
    """The exact coverage and width of intervals that occur with these chances."""
    covered = (estimate.lower <= truth) & (truth <= estimate.upper)
    return {
        "coverage": min(float(chances @ covered), 1.0),
        "interval_width": float(chances @ (estimate.upper - estimate.lower)),
    }
