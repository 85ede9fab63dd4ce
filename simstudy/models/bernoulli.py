"""This file has the estimators of a coin's p: the MLE with five intervals, and a beta posterior.

Each depends on the data only through k, the number of ones in n tosses. Since k is binomial, its
bias, variance and coverage are known exactly.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import scipy
from numpy import ndarray

from simstudy.core.model import Cell, Estimate, Estimator, Method, Theory
from simstudy.core.params import POSITIVE, Choice, Param
from simstudy.distributions import bernoulli
from simstudy.distributions.numerical import counts
from simstudy.models._conjugate import dirichlet_weights, posterior_methods, prior_pair, pseudocount
from simstudy.models._intervals import tails, z_value
from simstudy.models._of_distribution import model_of
from simstudy.models._totals import of_total, summed_theory

ConfidenceLimits = tuple[ndarray, ndarray]


def wald(k: ndarray, n: float, level: float) -> ConfidenceLimits:
    """Return Wald's interval, p̂ ± z·√(p̂(1 − p̂)/n), which may reach outside [0, 1]."""
    half = z_value(level) * bernoulli.share_se(k / n, n)
    return k / n - half, k / n + half


def agresti_coull(k: ndarray, n: int, level: float) -> ConfidenceLimits:
    """Return Wald's interval after adding z²/2 heads and as many tails."""
    square = z_value(level) ** 2
    return wald(k + square / 2, n + square, level)


def wilson(k: ndarray, n: int, level: float) -> ConfidenceLimits:
    """Return Wilson's interval, which holds each p that the score test does not reject."""
    z = z_value(level)
    centre, half = k + z * z / 2, z * np.sqrt(k * (n - k) / n + z * z / 4)
    return _reaching_the_bounds(k, n, (centre - half) / (n + z * z), (centre + half) / (n + z * z))


def jeffreys(k: ndarray, n: int, level: float) -> ConfidenceLimits:
    """Return the equal-tailed credible interval under Beta(1/2, 1/2)."""
    return _reaching_the_bounds(k, n, *_credible(k + 0.5, n - k + 0.5, level))


def clopper_pearson(k: ndarray, n: int, level: float) -> ConfidenceLimits:
    """Return the interval that holds each p that neither exact one-sided test rejects."""
    low, high = tails(level)
    quantile = scipy.special.betaincinv
    return _reaching_the_bounds(k, n, quantile(k, n - k + 1, low), quantile(k + 1, n - k, high))


def _credible(a: ndarray, b: ndarray, level: float) -> ConfidenceLimits:
    """Return the equal-tailed interval of Beta(a, b)."""
    low, high = tails(level)
    return scipy.special.betaincinv(a, b, low), scipy.special.betaincinv(a, b, high)


def _reaching_the_bounds(k: ndarray, n: int, lower: ndarray, upper: ndarray) -> ConfidenceLimits:
    """Return the limits, but from 0 if there are no heads, and up to 1 if there are no tails."""
    return np.where(k == 0, 0, lower), np.where(k == n, 1, upper)


INTERVALS: dict[str, Callable[[ndarray, int, float], ConfidenceLimits]] = {
    each.__name__: each for each in (wald, wilson, agresti_coull, jeffreys, clopper_pearson)
}


def _tosses(cell: Cell) -> int:
    """Return the number of tosses behind a data set. A binomial count stands for several."""
    return cell.n * cell.params.get("trials", 1)


def _by_summation(cell: Cell, estimate: Callable[[ndarray], Estimate]) -> dict[str, float]:
    """Return exact theory by summing over k, or none if k has too many likely values."""
    tosses, p = _tosses(cell), cell.params["p"]
    if tosses * p * (1 - p) > counts.LARGEST_VARIANCE:
        return {}
    k, chances = counts.binomial(tosses, p)
    return summed_theory(estimate(k), chances, p)


def mle(cell: Cell, interval: str) -> Estimator:
    """Bind the MLE k / n, which is unbiased and has the variance p(1 − p) / n."""
    n = _tosses(cell)

    def estimate(k: ndarray) -> Estimate:
        lower, upper = INTERVALS[interval](k, n, cell.level)
        return replace(bernoulli.mle_from_total(k, n), lower=lower, upper=upper)

    def theory() -> Theory:
        p = cell.params["p"]
        return Theory(_by_summation(cell, estimate) | {"bias": 0, "variance": p * (1 - p) / n})

    return Estimator(("p",), of_total(estimate, cell.n), ("se", "interval"), theory)


def posterior(cell: Cell, mode: bool, prior: ndarray) -> Estimator:
    """Bind the mean or the mode of the posterior, Beta(k + a, n − k + b).

    The mean is (k + a)/(n + a + b), and the mode (k + a − 1)/(n + a + b − 2).
    """
    n, (a, b) = _tosses(cell), prior_pair(prior, "[a, b], the two params of a beta distribution")

    def estimate(k: ndarray) -> Estimate:
        ones, zeros = dirichlet_weights(k, a, mode), dirichlet_weights(n - k, b, mode)
        lower, upper = _credible(k + a, n - k + b, cell.level)
        return Estimate(ones / (ones + zeros), lower=lower, upper=upper)

    def theory() -> Theory:
        p, exact = cell.params["p"], _by_summation(cell, estimate)
        added_ones, added_zeros = pseudocount(a, mode), pseudocount(b, mode)
        if min(added_ones, added_zeros) >= 0:  # then the estimate is linear in k
            total = n + a + b - 2 if mode else n + a + b
            bias = (added_ones * (1 - p) - added_zeros * p) / total
            exact |= {"bias": bias, "variance": n * p * (1 - p) / (total * total)}
        return Theory(exact)

    return Estimator(("p",), of_total(estimate, cell.n), ("interval",), theory)


INTERVAL = Param(
    "the confidence interval; wald and agresti_coull are not cut off at 0 and 1",
    Choice(tuple(INTERVALS)),
    "wald",
)

PRIOR = Param(
    "[a, b], for a density in proportion to p^(a − 1) · (1 − p)^(b − 1); [1, 1] is flat",
    POSITIVE,
    ndim=1,
)


ESTIMATORS = {
    "mle": Method(
        "the share of successes, with a confidence interval", mle, {"interval": INTERVAL}
    ),
    **posterior_methods(
        posterior, {"prior": PRIOR}, "a beta prior, with the equal-tailed credible interval"
    ),
}

MODEL = model_of(bernoulli.DISTRIBUTION, ESTIMATORS)
