"""The beta distribution, with density ∝ x^(a − 1)·(1 − x)^(b − 1) between 0 and 1."""

import math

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
)
from simstudy.models import gamma
from simstudy.params import POSITIVE, Param
from simstudy.streams import Stream


def sample(rng: Stream, rows: int, n: int, params: Params) -> ndarray:
    """G / (G + H) for gammas of shapes a and b. Small ones are drawn as logs, for underflow."""
    a, b = params["a"], params["b"]
    if min(a, b) >= 0.1:
        x, other = gamma.draw(rng, rows, n, a), gamma.draw(rng, rows, n, b)
        other += x
        return np.divide(x, other, out=x)
    first, second = (
        np.log(gamma.draw(rng, rows, n, shape + 1))
        - kernels.draws.exponential(rng, rows, n, 1 / shape)
        for shape in (a, b)
    )
    return scipy.special.expit(first - second)


def population(params: Params) -> Population:
    a, b = params["a"], params["b"]
    total, median = a + b, float(scipy.special.betaincinv(a, b, 0.5)) if a != b else 0.5
    sd = math.sqrt(a * b / (total + 1)) / total
    kurtosis = 6 * ((a - b) ** 2 * (total + 1) / (a * b * (total + 2)) - 1) / (total + 3)
    with np.errstate(all="ignore"):
        peak = (a - 1) * np.log(median) + (b - 1) * np.log1p(-median) - scipy.special.betaln(a, b)
        return Population(a / total, sd, median, kurtosis, float(np.exp(peak)), symmetric=a == b)


def matched(block: Block) -> dict[str, ndarray]:
    """The a and b whose mean and variance are the sample's, with divisor n."""
    means, squares = row_moments(block)
    total = means * (1 - means) * block.data.shape[1] / squares - 1
    return {"a": means * total, "b": (1 - means) * total}


def moments(cell: Cell) -> Estimator:
    def fit(block: Block, rng: Stream) -> Estimate:
        value = np.column_stack(list(matched(block).values()))
        failures = {"the observations are all equal": row_moments(block)[1] == 0}
        failures["the observations are all 0 or 1, as rounding can make them"] = value[:, 0] <= 0
        return Estimate(value, failures=failures)

    return Estimator(("a", "b"), fit)


MODEL = Model(
    name="beta",
    about="independent proportions from the beta distribution, whose mean is a / (a + b)",
    params={
        "a": Param("the power of x in the density, plus 1", POSITIVE),
        "b": Param("the power of 1 − x, plus 1", POSITIVE),
    },
    example={"a": 2, "b": 5},
    sample=sample,
    population=population,
    likelihood=Likelihood(
        "(a - 1) * log(x) + (b - 1) * log1p(-x) + lgamma(a + b) - lgamma(a) - lgamma(b)",
        (0, 1),
        start=matched,
    ),
    estimators={"moments": Method("the method of moments, with divisor n", moments, min_n=2)},
    mistaken={
        **dict.fromkeys(("alpha", "shape1", "α"), "use a, with the same value"),
        **dict.fromkeys(("beta", "shape2", "β"), "use b, with the same value"),
    },
)
