"""The chi-squared distribution is the gamma with shape df / 2 and scale 2."""

import math

import numpy as np
from numpy import ndarray

from simstudy.core.model import Block, Likelihood
from simstudy.core.params import POSITIVE, Param
from simstudy.distributions import Distribution, MomentEquations, gamma
from simstudy.distributions._shared import same_value
from simstudy.distributions.numerical.statistics import logs, row_moments

CROSSOVER = -2.22  # the value of the digamma ψ at which its two approximations are equally good


def start(block: Block) -> dict[str, ndarray]:
    """Return an approximate root of the likelihood equation ψ(df/2) = mean(log(x/2)).

    ψ(k) is near log(k − 1/2), or near −1/k − γ for a small k, where γ is Euler's constant.
    """
    digamma = row_moments(logs(block))[0] - math.log(2)
    shape = np.where(digamma > CROSSOVER, np.exp(digamma) + 0.5, -1 / (digamma + np.euler_gamma))
    return {"df": 2 * shape}


DISTRIBUTION = Distribution(
    name="chi2",
    about="independent draws from the chi-squared distribution",
    params={"df": Param("degrees of freedom, which is the mean; it need not be whole", POSITIVE)},
    example={"df": 4},
    likelihood=Likelihood(
        "(df / 2 - 1) * log(x) - x / 2 - df / 2 * log(2) - lgamma(df / 2)",
        (0, math.inf),
        start=start,
        unimodal=True,
    ),
    distribution_function="gamma_cdf(df / 2, x / 2)",
    sample=lambda rng, rows, n, params: gamma.draw(rng, rows, n, params["df"] / 2, 2),
    population=lambda params: gamma.population({"shape": params["df"] / 2, "scale": 2.0}),
    formulas={"mean": "df", "variance": "2 * df"},
    moments=MomentEquations(1, lambda mean: {"df": mean}),
    name_hints=same_value("df", "k", "nu", "dof", "ν"),
)
