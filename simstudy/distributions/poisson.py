"""The Poisson distribution has P(x) = λˣ·exp(−λ) / x!."""

import math

import numpy as np
import scipy
from numpy import ndarray

from simstudy import kernels
from simstudy.core.model import Block, Estimate, Likelihood, Params, Population
from simstudy.core.params import Number, Param
from simstudy.core.streams import Stream
from simstudy.distributions import Distribution, MomentEquations
from simstudy.distributions._mle import closed_form_of_total
from simstudy.distributions._shared import on_a_bound, same_value
from simstudy.distributions.numerical import counts
from simstudy.distributions.numerical.statistics import row_moments

LARGEST_TABULATED_RATE = 1e6  # beyond it, the table of probabilities would not fit the cache


def sample(rng: Stream, rows: int, n: int, params: Params) -> ndarray:
    if isinstance(params["rate"], ndarray):
        means = np.ascontiguousarray(np.broadcast_to(params["rate"], (rows, n)), float)
        x = kernels.draws.uniform(rng, rows, n)
        kernels.responses.small_counts(x.reshape(-1), means.reshape(-1))
        large = means > kernels.responses.SMALL_MEAN
        x[large] = rng.poisson(means[large])
        return x
    if params["rate"] > LARGEST_TABULATED_RATE:
        return rng.poisson(params["rate"], (rows, n)).astype(float)
    return counts.draw(rng, rows, n, counts.poisson, params["rate"])


def population(params: Params) -> Population:
    """Return the population.

    The median lies between λ − log 2 and λ + 1/3, which seldom leaves two whole numbers.
    """
    rate = params["rate"]
    median = math.ceil(rate - math.log(2))
    if median + 1 < rate + 1 / 3 and scipy.special.pdtr(median, rate) < 0.5:
        median += 1
    return Population(rate, math.sqrt(rate), float(median), 1 / rate)


def start(block: Block) -> dict[str, ndarray]:
    return {"rate": np.maximum(row_moments(block)[0], 0.5 / block.data.shape[1])}


def mle_from_total(total: ndarray, n: int) -> Estimate:
    """Return λ̂ = x̄, with standard error √(λ̂/n). Data that are all 0 estimate 0."""
    return Estimate(total / n, np.sqrt(total) / n, warnings={on_a_bound("rate", 0): total == 0})


def bound(params: Params, n: int) -> dict[str, float]:
    """Return the Cramér–Rao bounds, which are λ / n for λ and 1 / 4n for √λ."""
    return {**dict.fromkeys(("rate", "mean", "variance"), params["rate"] / n), "sd": 1 / (4 * n)}


def score(block: Block, params: Params) -> ndarray:
    """Return the score n·(x̄/λ − 1)."""
    return block.data.shape[1] * (row_moments(block)[0][:, None] / params["rate"] - 1)


DISTRIBUTION = Distribution(
    name="poisson",
    about="independent counts of events that occur at a constant rate",
    # NumPy's sampler loses accuracy at higher rates.
    params={"rate": Param("the mean count, which is also the variance", Number(0, 1e12))},
    example={"rate": 3.5},
    likelihood=Likelihood(
        "x * log(rate) - rate - lgamma(x + 1)",
        (0, math.inf),
        discrete=True,
        start=start,
        closed_form=closed_form_of_total(mle_from_total),
        cox_snell=False,
        unimodal=True,
    ),
    distribution_function="1 - gamma_cdf(x + 1, rate)",
    sample=sample,
    population=population,
    information={"rate": "1 / rate"},
    formulas={"mean": "rate", "variance": "rate"},
    moments=MomentEquations(1, lambda mean: {"rate": mean}),
    bound=bound,
    score=score,
    name_hints=same_value("rate", "lambda", "lam", "λ", "mu", "mean"),
)
