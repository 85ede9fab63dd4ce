"""Fisher's F is the ratio of two independent chi-squared variables, each divided by its df."""

import math

import numpy as np
import scipy
from numpy import ndarray

from simstudy.core.model import Block, Likelihood, Params, Population
from simstudy.core.params import POSITIVE, Param
from simstudy.core.streams import Stream
from simstudy.distributions import Distribution, MomentEquations, gamma
from simstudy.distributions._shared import same_value, with_tail_index
from simstudy.distributions.numerical.member import Member
from simstudy.distributions.numerical.statistics import central_moments, logs


def sample(rng: Stream, rows: int, n: int, params: Params) -> ndarray:
    x, below = (gamma.draw(rng, rows, n, df / 2, 2 / df) for df in (params["df1"], params["df2"]))
    return np.divide(x, below, out=x)


@np.errstate(all="ignore")
def population(params: Params) -> Population:
    a, b = np.float64(params["df1"]), np.float64(params["df2"])
    mean, pooled = b / (b - 2), a * (a + b - 2)
    sd = mean * np.sqrt(2 * (a + b - 2) / (a * (b - 4)))
    kurtosis = 12 * ((5 * b - 22) + (b - 4) * (b - 2) ** 2 / pooled) / ((b - 6) * (b - 8))
    above, below = scipy.special.betaincinv([a / 2, b / 2], [b / 2, a / 2], 0.5)
    median = float(b * above / (a * below))
    density = np.exp(Member(LIKELIHOOD, params).log_density(np.array([median])))[0]
    return with_tail_index(Population(mean, sd, median, kurtosis, float(density)), b / 2)


def start(block: Block) -> dict[str, ndarray]:
    """Return a start from the moments of log x.

    Its mean is about 1/df2 − 1/df1, and its variance about 2/df1 + 2/df2.
    """
    mean, variance = central_moments(logs(block), 2)
    first, second = (np.maximum(variance / 4 + side * mean / 2, variance / 40) for side in (-1, 1))
    return {"df1": 1 / first, "df2": 1 / second}


def from_moments(mean: ndarray, variance: ndarray) -> dict[str, ndarray]:
    df2 = 2 * mean / (mean - 1)
    return {"df1": 2 * (df2 - 2) / (variance / mean / mean * (df2 - 4) - 2), "df2": df2}


LIKELIHOOD = Likelihood(
    "df1 / 2 * log(df1 / df2) + (df1 / 2 - 1) * log(x) - lbeta(df1 / 2, df2 / 2)"
    " - (df1 + df2) / 2 * log1p(df1 / df2 * x)",
    (0, math.inf),
    start=start,
)

DISTRIBUTION = Distribution(
    name="f",
    about="independent draws from the F distribution",
    params={
        "df1": Param("the numerator's degrees of freedom", POSITIVE),
        "df2": Param("the denominator's; a mean exists above 2, a variance above 4", POSITIVE),
    },
    example={"df1": 5, "df2": 20},
    likelihood=LIKELIHOOD,
    distribution_function="beta_cdf(df1 / 2, df2 / 2, df1 * x / (df1 * x + df2))",
    sample=sample,
    population=population,
    formulas={
        "mean": "df2 / (df2 - 2) if df2 > 2 else inf",
        "variance": "2 * mean^2 * (df1 + df2 - 2) / df1 / (df2 - 4) if df2 > 4 else inf",
    },
    moments=MomentEquations(2, from_moments),
    name_hints=same_value("df1", "dfn", "d1", "nu1") | same_value("df2", "dfd", "d2", "nu2"),
)
