"""A Bernoulli variable is the toss of a coin: 1 with probability p, and else 0."""

import math

import numpy as np
from numpy import ndarray

from simstudy import kernels
from simstudy.core.model import Block, Estimate, Likelihood, Params, Population
from simstudy.core.params import PROBABILITY, Param
from simstudy.core.streams import Stream
from simstudy.distributions import Distribution, MomentEquations
from simstudy.distributions._mle import closed_form_of_total
from simstudy.distributions._shared import on_a_bound, same_value
from simstudy.distributions.numerical.statistics import row_moments


def sample(rng: Stream, rows: int, n: int, params: Params) -> ndarray:
    u = kernels.draws.uniform(rng, rows, n)
    return np.less(u, params["p"], out=u)


def population(params: Params) -> Population:
    p = params["p"]
    variance = p * (1 - p)
    kurtosis = 1 / variance - 6 if variance else math.nan
    median = 0.5 if p == 0.5 else float(p > 0.5)
    return Population(p, math.sqrt(variance), median, kurtosis, symmetric=p == 0.5)


def start(block: Block) -> dict[str, ndarray]:
    n = block.data.shape[1]
    return {"p": (n * row_moments(block)[0] + 0.5) / (n + 1)}


def share_se(shares: ndarray, trials: ndarray | float) -> ndarray:
    return np.sqrt(shares * (1 - shares) / trials)


def mle_from_total(k: ndarray, trials: int) -> Estimate:
    """Return p̂ = k / trials for k successes, with standard error √(p̂(1 − p̂) / trials)."""
    warnings = {on_a_bound("p", 0): k == 0, on_a_bound("p", 1): k == trials}
    return Estimate(k / trials, share_se(k / trials, trials), warnings=warnings)


def bound(params: Params, n: int) -> dict[str, float]:
    """Return the Cramér–Rao bounds: p(1 − p) / n for p, and the rest by the delta method.

    There is none at p = 0 or 1, or for a target whose derivative is 0.
    """
    p = params["p"]
    slope = 1 - 2 * p
    bounds = dict.fromkeys(("p", "mean"), p * (1 - p) / n)
    bounds |= {"variance": slope * slope * bounds["p"], "sd": slope * slope / (4 * n)}
    return {target: each for target, each in bounds.items() if each and 0 < p < 1}


def score(block: Block, params: Params) -> ndarray:
    """Return the score n·(x̄ − p) / (p(1 − p)), or no column at p = 0 or 1."""
    p, n = params["p"], block.data.shape[1]
    if p in (0, 1):
        return np.empty((block.rows, 0))
    return n * (row_moments(block)[0][:, None] - p) / (p * (1 - p))


P_HINTS = same_value("p", "theta", "θ", "prob", "probs") | {"q": "use p, which is 1 - q"}

DISTRIBUTION = Distribution(
    name="bernoulli",
    about="independent tosses of a coin, each 1 or 0",
    params={"p": Param("the probability of a 1", PROBABILITY)},
    example={"p": 0.3},
    likelihood=Likelihood(
        "log(x * p + (1 - x) * (1 - p))",
        (0, 1),
        discrete=True,
        start=start,
        closed_form=closed_form_of_total(mle_from_total),
        cox_snell=False,
        unimodal=True,
    ),
    distribution_function="1 - p * (1 - x)",
    sample=sample,
    population=population,
    information={"p": "1 / (p * (1 - p))"},
    formulas={"mean": "p", "variance": "p * (1 - p)"},
    moments=MomentEquations(1, lambda mean: {"p": mean}),
    bound=bound,
    score=score,
    name_hints={
        **P_HINTS,
        **same_value("p", "mu"),
        **dict.fromkeys(("n", "size", "trials"), "the number of tosses goes in sample_sizes"),
    },
)
