"""The exponential distribution, with density λ·exp(−λx) for x ≥ 0."""

import math

import numpy as np
import scipy
from numpy import ndarray

from simstudy import kernels
from simstudy.estimators.moments import OfMean, row_moments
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
from simstudy.models._conjugate import (
    GAMMA_MEANING,
    GAMMA_PRIOR,
    UNDER_GAMMA,
    from_gamma,
    pair,
    posterior_methods,
)
from simstudy.models._first_order import less_bias
from simstudy.models._totals import moment_theory
from simstudy.params import POSITIVE, Param
from simstudy.streams import Stream


def sample(rng: Stream, rows: int, n: int, params: Params) -> ndarray:
    return kernels.draws.exponential(rng, rows, n, 1 / params["rate"])


def population(params: Params) -> Population:
    rate = params["rate"]
    return Population(1 / rate, 1 / rate, math.log(2) / rate, 6, density_at_median=rate / 2)


def bound(params: Params, n: int) -> dict[str, float]:
    """A target that is a multiple of λᵏ has the bound (k · truth)² / n."""
    rate, mean = params["rate"], 1 / params["rate"]
    slopes = {"rate": rate, "mean": mean, "sd": mean, "median": math.log(2) * mean}
    slopes["variance"] = 2 * mean * mean
    return {target: slope * slope / n for target, slope in slopes.items()}


def score(block: Block, params: Params) -> ndarray:
    return block.data.shape[1] * (1 / params["rate"] - row_moments(block)[0][:, None])


def closed_form(block: Block) -> dict[str, ndarray]:
    return {"rate": 1 / row_moments(block)[0]}


def mle(cell: Cell) -> Estimator:
    """λ̂ = 1/x̄, with standard error λ̂/√n. It has a mean from n = 2 and a variance from n = 3."""
    n = cell.n

    @OfMean
    def fit(means: ndarray, squares: ndarray) -> Estimate:
        return Estimate(1 / means, 1 / (means * math.sqrt(n)))

    def theory() -> Theory:
        rate = cell.params["rate"]
        bias = rate / (n - 1) if n > 1 else math.inf
        variance = (n * bias) * (n * bias) / (n - 2) if n > 2 else math.inf
        return Theory({"bias": bias, "variance": variance}, {"coverage": cell.level})

    return Estimator(("rate",), fit, ("se",), theory)


def posterior(cell: Cell, mode: bool, prior: ndarray) -> Estimator:
    """Gamma(a + n, b + Σx) has mean (a + n)/(b + Σx); its mode has a − 1 in place of a."""
    n, (a, b) = cell.n, pair(prior, GAMMA_MEANING)

    @OfMean
    def fit(means: ndarray, squares: ndarray) -> Estimate:
        return from_gamma(a + n, b + n * means, mode, cell.level)

    def theory() -> Theory:
        # λΣx is Gamma(n, 1). In u = log(λx̄) the trapezoid rule is exact to rounding.
        rate, reach = cell.params["rate"], 9 / math.sqrt(n)
        u = np.linspace(-reach - (120 - 2 * min(math.log(b * rate), 0)) / n, reach, 4001)
        chances = np.exp(n * (u - np.expm1(u)))
        values = (a + n - mode) / (b + n * np.exp(u) / rate)
        unit = from_gamma(a + n, 1, mode, cell.level)
        ends = scipy.special.gammainc(
            n, np.maximum(np.array([unit.lower, unit.upper]) - b * rate, 0)
        )
        moments = moment_theory(values, chances / chances.sum(), rate)
        return Theory(moments | {"coverage": ends[1] - ends[0]})

    return Estimator(("rate",), fit, ("interval",), theory)


MODEL = Model(
    name="exponential",
    about="independent waiting times with a constant rate",
    params={"rate": Param("events per unit of time; the mean is 1 / rate", POSITIVE)},
    example={"rate": 2},
    sample=sample,
    population=population,
    bound=bound,
    score=score,
    likelihood=Likelihood("log(rate) - rate * x", (0, math.inf), start=closed_form),
    estimators={
        "mle": Method("maximum likelihood, with a Wald interval", mle),
        **posterior_methods(posterior, GAMMA_PRIOR, UNDER_GAMMA),
        "cox_snell": less_bias(mle, lambda rate: rate[:, None], min_n=1),
    },
    mistaken={
        "scale": "use rate, which is 1 / scale",
        "mean": "use rate, which is 1 / mean",
        **dict.fromkeys(("lambda", "λ"), "use rate, with the same value"),
    },
)
