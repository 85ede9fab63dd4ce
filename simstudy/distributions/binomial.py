"""A binomial variable counts the successes in independent trials, each with probability p."""

import math

import numpy as np
from numpy import ndarray

from simstudy.core.model import Block, Likelihood, Params, Population
from simstudy.core.params import PROBABILITY, Param, whole
from simstudy.core.streams import Stream
from simstudy.distributions import Distribution, MomentEquations, bernoulli
from simstudy.distributions._formulas import log_choose
from simstudy.distributions._shared import any_array, same_value
from simstudy.distributions.numerical import counts
from simstudy.distributions.numerical.statistics import row_moments


def sample(rng: Stream, rows: int, n: int, params: Params) -> ndarray:
    if any_array(params["trials"], params["p"]):
        return rng.binomial(np.int64(params["trials"]), params["p"], (rows, n)).astype(float)
    return counts.draw(rng, rows, n, counts.binomial, params["trials"], params["p"])


def population(params: Params) -> Population:
    trials, one = params["trials"], bernoulli.population(params)
    median = counts.median(*counts.binomial(trials, params["p"]))
    sd = math.sqrt(trials) * one.sd
    return Population(trials * one.mean, sd, median, one.kurtosis / trials, symmetric=one.symmetric)


def bound(params: Params, n: int) -> dict[str, float]:
    """Return the Cramér–Rao bounds, by the delta method from p(1 − p) / (n·trials) for p."""
    trials, p = params["trials"], params["p"]
    if not 0 < p < 1:
        return {}
    sd = math.sqrt(trials * p * (1 - p))
    slopes = {"p": 1, "mean": trials, "variance": trials * (1 - 2 * p)}
    slopes["sd"] = slopes["variance"] / (2 * sd)
    variance = p * (1 - p) / (n * trials)
    return {target: slope * slope * variance for target, slope in slopes.items() if slope}


def score(block: Block, params: Params) -> ndarray:
    """Return the score n·(x̄ − trials·p) / (p(1 − p)), or no column at p = 0 or 1."""
    p, n = params["p"], block.data.shape[1]
    if p in (0, 1):
        return np.empty((block.rows, 0))
    return n * (row_moments(block)[0][:, None] - params["trials"] * p) / (p * (1 - p))


DISTRIBUTION = Distribution(
    name="binomial",
    about="independent counts of successes, each in the same number of trials",
    params={
        "trials": Param("the trials behind each count, which a fit knows", whole(1, 1e9)),
        "p": Param("the probability of a success", PROBABILITY),
    },
    example={"trials": 10, "p": 0.3},
    likelihood=Likelihood(
        f"{log_choose('trials', 'x')} + x * log(p) + (trials - x) * log1p(-p)",
        (0, "trials"),
        discrete=True,
        cox_snell=False,
        unimodal=True,
    ),
    distribution_function="where(x < trials, beta_cdf(trials - x, x + 1, 1 - p), 1)",
    sample=sample,
    population=population,
    information={"p": "trials / (p * (1 - p))"},
    formulas={"mean": "trials * p", "variance": "trials * p * (1 - p)"},
    moments=MomentEquations(1, lambda mean, trials: {"p": mean / trials}),
    bound=bound,
    score=score,
    name_hints=bernoulli.P_HINTS | same_value("trials", "n", "n_", "N", "m", "size"),
)
