"""The Weibull distribution with shape k and scale λ: P(X > x) = exp(−(x / λ)ᵏ)."""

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
from simstudy.models.gamma import ALL_EQUAL, NOT_POSITIVE, TARGETS
from simstudy.params import POSITIVE, Param
from simstudy.streams import Stream

ZETA_2, ZETA_3, DIGAMMA_2 = math.pi**2 / 6, 1.2020569031595943, 1 - np.euler_gamma


def sample(rng: Stream, rows: int, n: int, params: Params) -> ndarray:
    x = kernels.draws.exponential(rng, rows, n, 1.0)
    np.log(x, out=x)
    x /= params["shape"]
    np.exp(x, out=x)
    x *= params["scale"]
    return x


def log_moment(t: ndarray, order: int) -> ndarray:
    """log(E Xʳ / (E X)ʳ) at t = 1 / shape. Near t = 0 its terms cancel, so there it is a series."""
    powers = np.arange(2, 9)
    series = scipy.special.zeta(powers) * (order**powers - order) / powers
    near = np.polynomial.polynomial.polyval(-t, [0, 0, *series])
    direct = scipy.special.gammaln(1 + order * t) - order * scipy.special.gammaln(1 + t)
    return np.where(t < 2e-3, near, direct)


@np.errstate(all="ignore")
def population(params: Params) -> Population:
    k, scale = params["shape"], params["scale"]
    t = np.array(1 / k)
    second, third, fourth = (np.expm1(log_moment(t, order)) for order in (2, 3, 4))
    mean, median = float(scale * scipy.special.gamma(1 + t)), scale * math.log(2) ** (1 / k)
    kurtosis = float((fourth - 4 * third + 6 * second) / second**2 - 3)
    peak = float(k * math.log(2) / 2 / np.float64(median))
    return Population(mean, mean * math.sqrt(second), median, kurtosis, peak)


@shared
def profile(block: Block) -> tuple[ndarray, ndarray]:
    """What `kernels.weibull.maximum` gives, and the logs' sum of squares."""
    logs = Block(np.log(np.ascontiguousarray(block.data, float)))
    means, squares = row_moments(logs)
    return kernels.weibull.maximum(logs.data, means, squares), squares


def maximum(block: Block) -> dict[str, ndarray]:
    return {"shape": profile(block)[0][0], "scale": np.exp(profile(block)[0][1])}


def first_order_bias(k: ndarray, scale: ndarray) -> ndarray:
    """n times the bias, by Cox and Snell's formula."""
    by_shape = (3 * ZETA_2 - ZETA_3) / ZETA_2**2
    by_log_scale = (DIGAMMA_2 * (2 - ZETA_3 / ZETA_2) + 1 / 2) / ZETA_2 - 1
    spread = 1 + DIGAMMA_2**2 / ZETA_2
    return np.array([by_shape * k, scale * (by_log_scale + spread / (2 * k)) / k]).T


def variances(k: ndarray, scale: ndarray, mean: ndarray, variance: ndarray) -> ndarray:
    """The diagonal of the inverse information, from the weighted moments of k·log(x / λ)."""
    return np.array([k * k / (1 + variance), (scale / k) ** 2 * (1 + mean * mean / (1 + variance))])


def mle(cell: Cell) -> Estimator:
    def fit(block: Block, rng: Stream) -> Estimate:
        (k, log_scale, mean, variance), squares = profile(block)
        value = np.array([k, np.exp(log_scale)])
        se = np.sqrt(variances(k, value[1], mean, variance) / cell.n)
        failures = {NOT_POSITIVE: ~np.isfinite(squares), ALL_EQUAL: squares == 0}
        return Estimate(value.T, se.T, failures=failures)

    def theory() -> Theory:
        k, scale = (np.array(cell.params[name]) for name in TARGETS)
        variance = variances(k, scale, np.array(DIGAMMA_2), np.array(ZETA_2 - 1)) / cell.n
        bias = first_order_bias(k, scale) / cell.n
        return Theory({}, {"bias": bias, "variance": variance, "coverage": cell.level})

    return Estimator(TARGETS, fit, ("se",), theory)


def moments(cell: Cell) -> Estimator:
    """The shape whose squared coefficient of variation is σ̂² / x̄², with divisor n."""

    def fit(block: Block, rng: Stream) -> Estimate:
        means, squares = row_moments(block)
        wanted = np.log1p(squares / cell.n / means / means)
        t = np.sqrt(wanted / ZETA_2) + wanted / 2
        for _ in range(4):  # Newton's method for log t; the curve is nearly straight
            found = log_moment(t, 2)
            slope = 2 * t * (scipy.special.digamma(1 + 2 * t) - scipy.special.digamma(1 + t))
            t *= (wanted / found) ** np.where(t < 1e-6, 0.5, found / slope)
        value = np.column_stack([1 / t, means / scipy.special.gamma(1 + t)])
        return Estimate(value, failures={"the observations are all equal": squares == 0})

    return Estimator(TARGETS, fit)


MODEL = Model(
    name="weibull",
    about="independent lifetimes with P(X > x) = exp(−(x / scale)^shape)",
    params={
        "shape": Param("above 1 the hazard rises with age, and below 1 it falls", POSITIVE),
        "scale": Param("the age that 63% do not reach", POSITIVE),
    },
    example={"shape": 1.5, "scale": 2},
    sample=sample,
    population=population,
    likelihood=Likelihood(
        "log(shape / scale) + (shape - 1) * (log(x) - log(scale))"
        " - exp(shape * (log(x) - log(scale)))",
        (0, math.inf),
        start=maximum,
    ),
    estimators={
        "mle": Method("maximum likelihood, with Wald intervals", mle, min_n=2),
        "moments": Method("the method of moments, with divisor n", moments, min_n=2),
        "cox_snell": less_bias(mle, first_order_bias),
    },
    mistaken={
        **dict.fromkeys(("k", "c", "beta"), "use shape, with the same value"),
        **dict.fromkeys(("lambda", "eta", "λ"), "use scale, if P(X > x) = exp(-(x / scale)^shape)"),
        "rate": "use scale, which is 1 / rate",
    },
)
