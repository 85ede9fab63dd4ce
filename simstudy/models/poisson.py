"""The Poisson distribution, with P(x) = λˣ·exp(−λ)/x!. The sum of n draws is Poisson(nλ)."""

import math
from collections.abc import Callable
from functools import lru_cache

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
from simstudy.models._categories import guide
from simstudy.models._conjugate import (
    GAMMA_MEANING,
    GAMMA_PRIOR,
    UNDER_GAMMA,
    from_gamma,
    pair,
    posterior_methods,
    z_value,
)
from simstudy.models._totals import (
    LARGEST_VARIANCE,
    interval_theory,
    moment_theory,
    of_total,
    poisson,
)
from simstudy.params import Number, Param
from simstudy.streams import Stream


def sample(rng: Stream, rows: int, n: int, params: Params) -> ndarray:
    if params["rate"] > 1e6:  # the table would not fit the cache
        return rng.poisson(params["rate"], (rows, n)).astype(float)
    x = kernels.draws.uniform(rng, rows, n)
    kernels.discrete.invert(x.reshape(-1), *_table(params["rate"]))
    return x


@lru_cache(maxsize=16)
def _table(rate: float) -> tuple[float, ndarray, ndarray]:
    values, chances = poisson(rate)
    cumulative = np.cumsum(chances)
    cumulative /= cumulative[-1]
    return values[0], cumulative, guide(cumulative)


def population(params: Params) -> Population:
    """The median lies between λ − log 2 and λ + 1/3, which seldom leaves two whole numbers."""
    rate = params["rate"]
    median = math.ceil(rate - math.log(2))
    if median + 1 < rate + 1 / 3 and scipy.special.pdtr(median, rate) < 0.5:
        median += 1
    return Population(rate, math.sqrt(rate), float(median), 1 / rate)


def bound(params: Params, n: int) -> dict[str, float]:
    return {**dict.fromkeys(("rate", "mean", "variance"), params["rate"] / n), "sd": 1 / (4 * n)}


def score(block: Block, params: Params) -> ndarray:
    return block.data.shape[1] * (row_moments(block)[0][:, None] / params["rate"] - 1)


def start(block: Block) -> dict[str, ndarray]:
    return {"rate": np.maximum(row_moments(block)[0], 0.5 / block.data.shape[1])}


def by_summation(cell: Cell, estimate: Callable[[ndarray], Estimate]) -> dict[str, float]:
    """Exact theory, unless the total has too many likely values."""
    rate = cell.params["rate"]
    if cell.n * rate > LARGEST_VARIANCE:
        return {}
    totals, chances = poisson(cell.n * rate)
    each = estimate(totals)
    return moment_theory(each.value, chances, rate) | interval_theory(each, chances, rate)


def mle(cell: Cell) -> Estimator:
    """λ̂ = x̄, with standard error √(λ̂/n). Data that are all 0 estimate 0."""
    n, z = cell.n, z_value(cell.level)

    def estimate(totals: ndarray) -> Estimate:
        rate, se = totals / n, np.sqrt(totals) / n
        return Estimate(rate, se, rate - z * se, rate + z * se)

    def theory() -> Theory:
        moments = {"bias": 0, "variance": cell.params["rate"] / n}
        return Theory(by_summation(cell, estimate) | moments, {"coverage": cell.level})

    return Estimator(("rate",), of_total(estimate, n), ("se", "interval"), theory)


def posterior(cell: Cell, mode: bool, prior: ndarray) -> Estimator:
    """Gamma(a + Σx, b + n) has mean (a + Σx)/(b + n); its mode has a − 1 in place of a."""
    n, (a, b) = cell.n, pair(prior, GAMMA_MEANING)

    def estimate(totals: ndarray) -> Estimate:
        return from_gamma(a + totals, b + n, mode, cell.level)

    def theory() -> Theory:
        rate = cell.params["rate"]
        linear = {"bias": (a - mode - b * rate) / (b + n), "variance": n * rate / (b + n) / (b + n)}
        return Theory(by_summation(cell, estimate) | (linear if a >= mode else {}))

    return Estimator(("rate",), of_total(estimate, n), ("interval",), theory)


MODEL = Model(
    name="poisson",
    about="independent counts of events that occur at a constant rate",
    # NumPy's sampler loses accuracy at higher rates.
    params={"rate": Param("the mean count, which is also the variance", Number(0, 1e12))},
    example={"rate": 3.5},
    sample=sample,
    population=population,
    bound=bound,
    score=score,
    likelihood=Likelihood(
        "x * log(rate) - rate - lgamma(x + 1)",
        (0, math.inf),
        discrete=True,
        start=start,
        cox_snell=False,
    ),
    estimators={
        "mle": Method("the sample mean, with a Wald interval", mle),
        **posterior_methods(posterior, GAMMA_PRIOR, UNDER_GAMMA),
    },
    mistaken=dict.fromkeys(("lambda", "lam", "λ", "mu", "mean"), "use rate, with the same value"),
)
