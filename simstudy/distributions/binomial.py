"""The number of successes in some independent trials, each with probability p."""

import math

import numpy as np
from numpy import ndarray

from simstudy.core.model import Likelihood, Params, Population
from simstudy.core.params import PROBABILITY, Param, whole
from simstudy.core.streams import Stream
from simstudy.distributions import Distribution, MomentEquations, bernoulli
from simstudy.distributions._formulas import log_choose
from simstudy.distributions._shared import any_array, same_value
from simstudy.distributions.numerical import counts


def sample(rng: Stream, rows: int, n: int, params: Params) -> ndarray:
    if any_array(params["trials"], params["p"]):
        return rng.binomial(np.int64(params["trials"]), params["p"], (rows, n)).astype(float)
    return counts.draw(rng, rows, n, counts.binomial, params["trials"], params["p"])


def population(params: Params) -> Population:
    trials, one = params["trials"], bernoulli.population(params)
    median = counts.median(*counts.binomial(trials, params["p"]))
    sd = math.sqrt(trials) * one.sd
    return Population(trials * one.mean, sd, median, one.kurtosis / trials, symmetric=one.symmetric)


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
    name_hints=bernoulli.P_HINTS | same_value("trials", "n", "n_", "N", "m", "size"),
)
