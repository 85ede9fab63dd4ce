"""A geometric variable counts the trials up to the first success: P(x) = p·(1 − p)^(x − 1)."""

import math

import numpy as np
from numpy import ndarray

from simstudy import kernels
from simstudy.core.model import Block, Estimate, Likelihood, Params, Population
from simstudy.core.params import Number, Param
from simstudy.core.streams import Stream
from simstudy.distributions import Distribution, MomentEquations, bernoulli
from simstudy.distributions._mle import closed_form_of_total
from simstudy.distributions._shared import any_array, on_a_bound, shifted
from simstudy.distributions.numerical.quadrature import ROUNDING
from simstudy.distributions.numerical.statistics import row_moments


def _hazard(p: float) -> float:
    """Return the rate of the exponential waiting time that rounds up to the count."""
    return -math.log1p(-p) if p < 1 else math.inf


def sample(rng: Stream, rows: int, n: int, params: Params) -> ndarray:
    with np.errstate(divide="ignore"):
        hazard = -np.log1p(-params["p"]) if any_array(params["p"]) else _hazard(params["p"])
    x = kernels.draws.exponential(rng, rows, n, 1 / hazard)
    return shifted(np.floor(x, out=x), 1, 1)


def population(params: Params) -> Population:
    p = params["p"]
    half_life = math.log(2) / _hazard(p)  # if it is whole, the median lies between two counts
    median = sum(max(math.ceil(half_life + side), 1) for side in (-ROUNDING, ROUNDING)) / 2
    kurtosis = 6 + p * p / (1 - p) if p < 1 else math.nan
    return Population(1 / p, math.sqrt(1 - p) / p, median, kurtosis)


def start(block: Block) -> dict[str, ndarray]:
    return {"p": 1 / (row_moments(block)[0] + 0.5 / block.data.shape[1])}


def mle_from_total(total: ndarray, n: int) -> Estimate:
    """Return p̂ = n / Σx, with standard error p̂·√((1 − p̂) / n)."""
    p = n / total
    return Estimate(p, p * np.sqrt((1 - p) / n), warnings={on_a_bound("p", 1): total == n})


SUCCESS = Param("the probability of a success", Number(0, 1, (False, True)))

DISTRIBUTION = Distribution(
    name="geometric",
    about="independent counts of the trials up to and including a first success: 1, 2, 3, ...",
    params={"p": SUCCESS},
    example={"p": 0.3},
    likelihood=Likelihood(
        "log(p) + (x - 1) * log1p(-p)",
        (1, math.inf),
        discrete=True,
        start=start,
        closed_form=closed_form_of_total(mle_from_total),
        unimodal=True,
    ),
    distribution_function="-expm1(x * log1p(-p))",
    sample=sample,
    population=population,
    information={"p": "1 / (p^2 * (1 - p))"},
    formulas={"mean": "1 / p", "variance": "(1 - p) / p^2"},
    moments=MomentEquations(1, lambda mean: {"p": 1 / mean}),
    name_hints=bernoulli.P_HINTS | {"mean": "use p, which is 1 / mean"},
)
