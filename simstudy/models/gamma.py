"""The gamma distribution with shape k and scale θ: density ∝ x^(k − 1)·exp(−x / θ) for x > 0."""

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
    Theory,
    shared,
)
from simstudy.models._first_order import less_bias
from simstudy.params import POSITIVE, Param
from simstudy.streams import Stream

TARGETS = ("shape", "scale")
ALL_EQUAL = "the observations are all equal, so the maximum is at infinity"
NOT_POSITIVE = "an observation is not above 0; at a tiny shape, draws underflow to 0"


def draw(rng: Stream, rows: int, n: int, shape: float, scale: float = 1.0) -> ndarray:
    x = np.empty((rows, n))
    kernels.gamma.fill(kernels.draws.lanes(rng), x.reshape(-1), float(shape), float(scale))
    return x


def population(params: Params) -> Population:
    k, scale = params["shape"], params["scale"]
    median = float(scipy.special.gammaincinv(k, 0.5))
    with np.errstate(all="ignore"):
        peak = float(np.exp((k - 1) * np.log(median) - median - math.lgamma(k))) / scale
    return Population(k * scale, math.sqrt(k) * scale, median * scale, 6 / k, peak)


@shared
def mean_and_gap(block: Block) -> tuple[ndarray, ndarray]:
    """The sufficient statistics: x̄, and log x̄ − mean(log x)."""
    return kernels.gamma.mean_and_gap(np.ascontiguousarray(block.data, float))


def score(block: Block, params: Params) -> ndarray:
    (means, gaps), k, scale = mean_and_gap(block), params["shape"], params["scale"]
    by_shape = np.log(means / scale) - gaps - scipy.special.digamma(k)
    return block.data.shape[1] * np.column_stack([by_shape, (means / scale - k) / scale])


def maximum(block: Block) -> dict[str, ndarray]:
    means, gaps = mean_and_gap(block)
    k = kernels.gamma.shapes(gaps)[0]
    return {"shape": k, "scale": means / k}


def first_order_bias(k: ndarray, scale: ndarray) -> ndarray:
    """n times the bias, by Cox and Snell's formula. At large k its terms cancel to a series."""
    excess = k * scipy.special.zeta(2, k) - 1
    bend = k * (scipy.special.zeta(2, k) - 2 * k * scipy.special.zeta(3, k))  # k·ψ′ + k²·ψ″
    by_shape = np.where(k < 1e4, (2 * excess - bend) / (2 * excess * excess), 3 * k - 2 / 3)
    by_scale = np.where(k < 1e4, bend / (2 * k * excess * excess), -1.0)
    return np.array([by_shape, scale * by_scale]).T


def variances(k: ndarray, scale: ndarray, excess: ndarray) -> ndarray:
    """The diagonal of the inverse information of one observation; `excess` is k·ψ′(k) − 1."""
    return np.array([k / excess, scale * scale * (1 + 1 / excess) / k])


def limit(params: Params) -> ndarray:
    k = params["shape"]
    excess = k * scipy.special.zeta(2, k) - 1 if k < 1e4 else 1 / (2 * k) + 1 / (6 * k * k)
    return variances(k, params["scale"], excess)


def mle(cell: Cell) -> Estimator:
    """k̂ solves log k − ψ(k) = log x̄ − mean(log x), and θ̂ = x̄ / k̂."""

    def fit(block: Block, rng: Stream) -> Estimate:
        means, gaps = mean_and_gap(block)
        k, excess = kernels.gamma.shapes(gaps)
        value = np.array([k, means / k])
        se = np.sqrt(variances(k, value[1], excess) / cell.n)
        return Estimate(
            value.T, se.T, failures={NOT_POSITIVE: np.isnan(gaps), ALL_EQUAL: gaps == 0}
        )

    def theory() -> Theory:
        bias = first_order_bias(*(np.array(cell.params[name]) for name in TARGETS))
        variance = limit(cell.params) / cell.n
        return Theory({}, {"bias": bias / cell.n, "variance": variance, "coverage": cell.level})

    return Estimator(TARGETS, fit, ("se",), theory)


def moments(cell: Cell) -> Estimator:
    """k̂ = x̄² / σ̂² and θ̂ = σ̂² / x̄, with divisor n."""

    def fit(block: Block, rng: Stream) -> Estimate:
        means, squares = row_moments(block)
        scale = squares / cell.n / means
        equal = {"the observations are all equal": squares == 0}
        return Estimate(np.column_stack([means / scale, scale]), failures=equal)

    def theory() -> Theory:
        k, scale = cell.params["shape"], cell.params["scale"]
        variance = np.array([2 * k * (k + 1), scale * scale * (2 + 3 / k)]) / cell.n
        return Theory({}, {"variance": variance})

    return Estimator(TARGETS, fit, (), theory)


MODEL = Model(
    name="gamma",
    about="independent draws from the gamma distribution, whose mean is shape · scale",
    params={
        "shape": Param("the shape; 1 gives the exponential distribution", POSITIVE),
        "scale": Param("the scale, which is 1 / rate", POSITIVE),
    },
    example={"shape": 2, "scale": 1.5},
    sample=lambda rng, rows, n, params: draw(rng, rows, n, params["shape"], params["scale"]),
    population=population,
    score=score,
    likelihood=Likelihood(
        "(shape - 1) * log(x) - x / scale - shape * log(scale) - lgamma(shape)",
        (0, math.inf),
        start=maximum,
    ),
    estimators={
        "mle": Method("maximum likelihood, with Wald intervals", mle, min_n=2),
        "moments": Method("the method of moments, with divisor n", moments, min_n=2),
        "cox_snell": less_bias(mle, first_order_bias),
    },
    mistaken={
        **dict.fromkeys(("rate", "lambda"), "use scale, which is 1 / rate"),
        **dict.fromkeys(("beta", "b"), "use scale: the same if that is a scale, 1 / it if a rate"),
        **dict.fromkeys(("k", "a", "alpha"), "use shape, with the same value"),
        "theta": "use scale, with the same value",
        "mean": "use scale, which is mean / shape",
    },
)
