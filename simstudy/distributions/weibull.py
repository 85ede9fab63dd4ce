"""The Weibull distribution with shape k and scale λ has P(X > x) = exp(−(x / λ)ᵏ)."""

import math

import numpy as np
import scipy
from numpy import ndarray

from simstudy import kernels
from simstudy.core.model import (
    Block,
    Cell,
    Estimate,
    Likelihood,
    Params,
    Population,
    Theory,
    shared,
)
from simstudy.core.params import POSITIVE, Param
from simstudy.core.streams import Stream
from simstudy.distributions import Distribution, MomentEquations, gumbel
from simstudy.distributions._mle import closed_form_mle, cox_snell_method
from simstudy.distributions._shared import ALL_EQUAL, NOT_POSITIVE, same_value, shifted
from simstudy.distributions.numerical.statistics import central_moments, logs, row_moments

ZETA_2, ZETA_3 = math.pi**2 / 6, 1.2020569031595943  # Riemann's ζ(2) and ζ(3)
DIGAMMA_2 = 1 - np.euler_gamma  # ψ(2)
SERIES_LIMIT = 2e-3  # for a smaller |1 / shape|, the log-gammas of a moment cancel


def sample(rng: Stream, rows: int, n: int, params: Params) -> ndarray:
    x = kernels.draws.exponential(rng, rows, n, 1.0)
    kernels.in_place.log(x)
    x /= params["shape"]
    return shifted(kernels.in_place.exp(x), 0, params["scale"])


def log_moment(t: ndarray, order: int) -> ndarray:
    """Return log(E Xʳ / (E X)ʳ) for X = Eᵗ with E exponential, a Weibull of shape 1 / t.

    Near t = 0 its terms cancel, so there it is a series.
    """
    direct = scipy.special.gammaln(1 + order * t) - order * scipy.special.gammaln(1 + t)
    if not (is_near := np.abs(t) < SERIES_LIMIT).any():
        return direct
    powers = np.arange(2, 9)
    series = scipy.special.zeta(powers) * (order**powers - order) / powers
    near = np.polynomial.polynomial.polyval(-t, [0, 0, *series])
    return np.where(is_near, near, direct)


def variation_and_kurtosis(log_moments: list[ndarray]) -> tuple[float, float]:
    """Return the sd over the mean, and the excess kurtosis, from `log_moment` at r = 2, 3, 4."""
    second, third, fourth = np.expm1(log_moments)
    return float(np.sqrt(second)), float((fourth - 4 * third + 6 * second) / second**2 - 3)


@np.errstate(all="ignore")
def population(params: Params) -> Population:
    k, scale = params["shape"], params["scale"]
    t = np.array(1 / k)
    variation, kurtosis = variation_and_kurtosis([log_moment(t, order) for order in (2, 3, 4)])
    mean, median = float(scale * scipy.special.gamma(1 + t)), scale * math.log(2) ** (1 / k)
    density = float(k * math.log(2) / 2 / np.float64(median))
    return Population(mean, mean * variation, median, kurtosis, density)


def variances(k: ndarray, scale: ndarray, mean: ndarray, variance: ndarray) -> ndarray:
    """Return the inverse information's diagonal, from the weighted moments of k·log(x / λ)."""
    return np.array([k * k / (1 + variance), (scale / k) ** 2 * (1 + mean * mean / (1 + variance))])


@shared
def closed_form(block: Block) -> Estimate:
    """Return the MLE, whose shape a kernel finds as the root of the profile score."""
    means, squares = row_moments(logs(block))
    k, log_scale, mean, variance = kernels.weibull.maximum(logs(block).data, means, squares)
    value = np.array([k, np.exp(log_scale)])
    se = np.sqrt(variances(k, value[1], mean, variance) / block.data.shape[1])
    failures = {NOT_POSITIVE: ~np.isfinite(squares), ALL_EQUAL: squares == 0}
    return Estimate(value.T, se.T, failures=failures)


def start(block: Block) -> dict[str, ndarray]:
    """Return a start from the moments of −log x, which is a Gumbel variable."""
    mean, variance = central_moments(logs(block), 2)
    minus_log = gumbel.from_moments(-mean, variance)
    return {"shape": 1 / minus_log["scale"], "scale": np.exp(-minus_log["loc"])}


def from_moments(mean: ndarray, variance: ndarray) -> dict[str, ndarray]:
    """Return the params with these moments. The coefficient of variation fixes t = 1 / shape."""
    wanted = np.log1p(variance / mean / mean)
    t = np.sqrt(wanted / ZETA_2) + wanted / 2
    for _ in range(4):  # Newton's method for log t; the curve is nearly straight
        found = log_moment(t, 2)
        slope = 2 * t * (scipy.special.digamma(1 + 2 * t) - scipy.special.digamma(1 + t))
        t *= (wanted / found) ** np.where(t < 1e-6, 0.5, found / slope)
    return {"shape": 1 / t, "scale": mean / scipy.special.gamma(1 + t)}


def first_order_bias(k: ndarray, scale: ndarray) -> ndarray:
    """Return n times the MLE's first-order bias, by Cox and Snell's formula."""
    by_shape = (3 * ZETA_2 - ZETA_3) / ZETA_2**2
    by_log_scale = (DIGAMMA_2 * (2 - ZETA_3 / ZETA_2) + 1 / 2) / ZETA_2 - 1
    log_scale_variance = 1 + DIGAMMA_2**2 / ZETA_2  # times n·k²
    return np.array([by_shape * k, scale * (by_log_scale + log_scale_variance / (2 * k)) / k]).T


def mle_theory(cell: Cell) -> Theory:
    """Return the MLE's large-sample theory: its first-order bias, and the inverse information."""
    k, scale = np.array(cell.params["shape"]), np.array(cell.params["scale"])
    variance = variances(k, scale, np.array(DIGAMMA_2), np.array(ZETA_2 - 1)) / cell.n
    bias = first_order_bias(k, scale) / cell.n
    return Theory(asymptotic={"bias": bias, "variance": variance, "coverage": cell.level})


MLE = closed_form_mle(closed_form, mle_theory)

DISTRIBUTION = Distribution(
    name="weibull",
    about="independent lifetimes with P(X > x) = exp(−(x / scale)^shape)",
    params={
        "shape": Param("above 1 the hazard rises with age, and below 1 it falls", POSITIVE),
        "scale": Param("the age that 63% do not reach", POSITIVE),
    },
    example={"shape": 1.5, "scale": 2},
    likelihood=Likelihood(
        "log(shape / scale) + (shape - 1) * (log(x) - log(scale))"
        " - exp(shape * (log(x) - log(scale)))",
        (0, math.inf),
        start=start,
        closed_form=closed_form,
        unimodal=True,
    ),
    distribution_function="-expm1(-(x / scale)^shape)",
    sample=sample,
    population=population,
    formulas={
        "mean": "scale * gamma(1 + 1 / shape)",
        "variance": "scale^2 * gamma(1 + 2 / shape) - mean^2",
        "median": "scale * log(2)^(1 / shape)",
    },
    moments=MomentEquations(2, from_moments),
    estimators={"mle": MLE, "cox_snell": cox_snell_method(MLE, first_order_bias)},
    name_hints={
        **same_value("shape", "k", "c", "beta"),
        **dict.fromkeys(("lambda", "eta", "λ"), "use scale, if P(X > x) = exp(-(x / scale)^shape)"),
        "rate": "use scale, which is 1 / rate",
    },
)
