"""Tosses of a coin: 1 with probability p, else 0. Every estimate here depends on k, their sum."""

import math
from collections.abc import Callable

import numpy as np
import scipy
from numpy import ndarray

from simstudy import kernels
from simstudy.estimators.moments import row_moments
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
from simstudy.models._categories import share_se
from simstudy.models._conjugate import dirichlet_weights, pair, posterior_methods, tails, z_value
from simstudy.models._totals import binomial, interval_theory, moment_theory, of_total
from simstudy.params import POSITIVE, PROBABILITY, Choice, Param
from simstudy.streams import Stream

Ends = tuple[ndarray, ndarray]


def sample(rng: Stream, rows: int, n: int, params: Params) -> ndarray:
    u = kernels.draws.uniform(rng, rows, n)
    return np.less(u, params["p"], out=u)


def population(params: Params) -> Population:
    p = params["p"]
    variance = p * (1 - p)
    kurtosis = 1 / variance - 6 if variance else math.nan
    median = 0.5 if p == 0.5 else float(p > 0.5)
    return Population(p, math.sqrt(variance), median, kurtosis, symmetric=p == 0.5)


def bound(params: Params, n: int) -> dict[str, float]:
    p = params["p"]
    slope = 1 - 2 * p
    bounds = dict.fromkeys(("p", "mean"), p * (1 - p) / n)
    bounds |= {"variance": slope * slope * bounds["p"], "sd": slope * slope / (4 * n)}
    return {target: each for target, each in bounds.items() if each and 0 < p < 1}


def score(block: Block, params: Params) -> ndarray:
    p, n = params["p"], block.data.shape[1]
    if p in (0, 1):
        return np.empty((block.rows, 0))
    return n * (row_moments(block)[0][:, None] - p) / (p * (1 - p))


def start(block: Block) -> dict[str, ndarray]:
    n = block.data.shape[1]
    return {"p": (n * row_moments(block)[0] + 0.5) / (n + 1)}


def wald(k: ndarray, n: float, level: float) -> Ends:
    """p̂ ± z·√(p̂(1 − p̂)/n), which may reach outside [0, 1]."""
    half = z_value(level) * share_se(k / n, n)
    return k / n - half, k / n + half


def agresti_coull(k: ndarray, n: int, level: float) -> Ends:
    """Wald's, after z²/2 more heads and as many tails."""
    square = z_value(level) ** 2
    return wald(k + square / 2, n + square, level)


def wilson(k: ndarray, n: int, level: float) -> Ends:
    """The p that the score test accepts."""
    z = z_value(level)
    centre, half = k + z * z / 2, z * np.sqrt(k * (n - k) / n + z * z / 4)
    return _closed(k, n, (centre - half) / (n + z * z), (centre + half) / (n + z * z))


def jeffreys(k: ndarray, n: int, level: float) -> Ends:
    """The equal-tailed credible interval under Beta(1/2, 1/2)."""
    return _closed(k, n, *_credible(k + 0.5, n - k + 0.5, level))


def clopper_pearson(k: ndarray, n: int, level: float) -> Ends:
    """The p that neither exact one-sided test rejects."""
    low, high = tails(level)
    quantile = scipy.special.betaincinv
    return _closed(k, n, quantile(k, n - k + 1, low), quantile(k + 1, n - k, high))


def _credible(a: ndarray, b: ndarray, level: float) -> Ends:
    low, high = tails(level)
    return scipy.special.betaincinv(a, b, low), scipy.special.betaincinv(a, b, high)


def _closed(k: ndarray, n: int, lower: ndarray, upper: ndarray) -> Ends:
    """With no heads an interval starts at 0, and with no tails it ends at 1."""
    return np.where(k == 0, 0, lower), np.where(k == n, 1, upper)


INTERVALS: dict[str, Callable[[ndarray, int, float], Ends]] = {
    each.__name__: each for each in (wald, wilson, agresti_coull, jeffreys, clopper_pearson)
}


def mle(cell: Cell, interval: str) -> Estimator:
    """p̂ = k/n, with standard error √(p̂(1 − p̂)/n)."""
    n = cell.n

    def estimate(k: ndarray) -> Estimate:
        return Estimate(k / n, share_se(k / n, n), *INTERVALS[interval](k, n, cell.level))

    def theory() -> Theory:
        p = cell.params["p"]
        k, chances = binomial(n, p)
        moments = {"bias": 0, "variance": p * (1 - p) / n}
        return Theory(moments | interval_theory(estimate(k), chances, p))

    return Estimator(("p",), of_total(estimate, n), ("se", "interval"), theory)


def posterior(cell: Cell, mode: bool, prior: ndarray) -> Estimator:
    """Beta(k + a, n − k + b) has mean (k + a)/(n + a + b) and mode (k + a − 1)/(n + a + b − 2)."""
    n, (a, b) = cell.n, pair(prior, "[a, b], the two params of a beta distribution")

    def estimate(k: ndarray) -> Estimate:
        ones, zeros = dirichlet_weights(k, a, mode), dirichlet_weights(n - k, b, mode)
        return Estimate(ones / (ones + zeros), None, *_credible(k + a, n - k + b, cell.level))

    def theory() -> Theory:
        p = cell.params["p"]
        k, chances = binomial(n, p)
        each = estimate(k)
        if min(a, b) >= mode:  # the estimate is linear in k
            total = n + a + b - 2 * mode
            bias = ((a - mode) * (1 - p) - (b - mode) * p) / total
            moments = {"bias": bias, "variance": n * p * (1 - p) / (total * total)}
        else:
            moments = moment_theory(each.value, chances, p)
        return Theory(moments | interval_theory(each, chances, p))

    return Estimator(("p",), of_total(estimate, n), ("interval",), theory)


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

MODEL = Model(
    name="bernoulli",
    about="independent tosses of a coin, each 1 or 0",
    params={"p": Param("the probability of a 1", PROBABILITY)},
    example={"p": 0.3},
    sample=sample,
    population=population,
    bound=bound,
    score=score,
    likelihood=Likelihood(
        "log(x * p + (1 - x) * (1 - p))", (0, 1), discrete=True, start=start, cox_snell=False
    ),
    estimators={
        "mle": Method("the share of ones, with a confidence interval", mle, {"interval": INTERVAL}),
        **posterior_methods(
            posterior, {"prior": PRIOR}, "a beta prior, with the equal-tailed credible interval"
        ),
    },
    mistaken={
        **dict.fromkeys(("theta", "θ", "prob", "probs", "mu"), "use p, with the same value"),
        "q": "use p, which is 1 - q",
        **dict.fromkeys(("n", "size", "trials"), "the number of tosses goes in sample_sizes"),
    },
)
