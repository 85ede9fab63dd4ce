"""The gamma distribution with shape k and scale θ has a density ∝ x^(k − 1)·exp(−x / θ)."""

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
from simstudy.distributions import Distribution, MomentEquations
from simstudy.distributions._mle import closed_form_mle, cox_snell_method
from simstudy.distributions._shared import ALL_EQUAL, NOT_POSITIVE, PerDraw, same_value, shifted

LONG_ROW = 128  # draws with one shape, from which the kernel's batches are quicker than NumPy
LARGE_SHAPE = 1e4  # beyond it, the polygamma terms cancel and their series are used


def draw(rng: Stream, rows: int, n: int, shape: PerDraw, scale: PerDraw = 1.0) -> ndarray:
    """Return rows × n gamma draws."""
    if isinstance(shape, ndarray) and shape.shape == (rows, 1) and n >= LONG_ROW:
        x = np.empty((rows, n))
        kernels.gamma.fill_rows(kernels.draws.lanes(rng), x, np.array(shape[:, 0], float))
        return shifted(x, 0, scale)
    if isinstance(shape, ndarray):
        return shifted(rng.standard_gamma(shape, (rows, n)), 0, scale)
    if isinstance(scale, ndarray):
        return shifted(draw(rng, rows, n, shape), 0, scale)
    x = np.empty((rows, n))
    kernels.gamma.fill(kernels.draws.lanes(rng), x.reshape(-1), float(shape), float(scale))
    return x


def population(params: Params) -> Population:
    k, scale = params["shape"], params["scale"]
    median = float(scipy.special.gammaincinv(k, 0.5))
    with np.errstate(all="ignore"):
        density = float(np.exp((k - 1) * np.log(median) - median - math.lgamma(k))) / scale
    return Population(k * scale, math.sqrt(k) * scale, median * scale, 6 / k, density)


@shared
def mean_and_gap(block: Block) -> tuple[ndarray, ndarray]:
    """Return the sufficient statistics: x̄, and log x̄ − mean(log x)."""
    return kernels.gamma.mean_and_gap(np.ascontiguousarray(block.data, float))


def variances(k: ndarray, scale: ndarray, excess: ndarray) -> ndarray:
    """Return the diagonal of one observation's inverse information. `excess` is k·ψ′(k) − 1."""
    return np.array([k / excess, scale * scale * (1 + 1 / excess) / k])


def closed_form(block: Block) -> Estimate:
    """Return the MLE: k̂ solves log k − ψ(k) = log x̄ − mean(log x), and θ̂ = x̄ / k̂."""
    means, gaps = mean_and_gap(block)
    k, excess = kernels.gamma.shapes(gaps)
    value = np.array([k, means / k])
    se = np.sqrt(variances(k, value[1], excess) / block.data.shape[1])
    return Estimate(value.T, se.T, failures={NOT_POSITIVE: np.isnan(gaps), ALL_EQUAL: gaps == 0})


def start(block: Block) -> dict[str, ndarray]:
    shape, scale = closed_form(block).value.T
    return {"shape": shape, "scale": scale}


def from_moments(mean: ndarray, variance: ndarray) -> dict[str, ndarray]:
    scale = variance / mean
    return {"shape": mean / scale, "scale": scale}


def score(block: Block, params: Params) -> ndarray:
    """Return the score, n·(mean(log x) − log θ − ψ(k)) for k and n·(x̄/θ − k)/θ for θ."""
    (means, gaps), k, scale = mean_and_gap(block), params["shape"], params["scale"]
    by_shape = np.log(means / scale) - gaps - scipy.special.digamma(k)
    return block.data.shape[1] * np.column_stack([by_shape, (means / scale - k) / scale])


def first_order_bias(k: ndarray, scale: ndarray) -> ndarray:
    """Return n times the MLE's first-order bias, by Cox and Snell's formula.

    At large k its terms cancel, and the limits 3k − 2/3 and −θ are used.
    """
    excess = k * scipy.special.zeta(2, k) - 1
    curvature = k * (scipy.special.zeta(2, k) - 2 * k * scipy.special.zeta(3, k))  # k·ψ′ + k²·ψ″
    by_shape = np.where(
        k < LARGE_SHAPE, (2 * excess - curvature) / (2 * excess * excess), 3 * k - 2 / 3
    )
    by_scale = np.where(k < LARGE_SHAPE, curvature / (2 * k * excess * excess), -1.0)
    return np.array([by_shape, scale * by_scale]).T


def mle_theory(cell: Cell) -> Theory:
    """Return the MLE's large-sample theory: its first-order bias, and the inverse information."""
    k, scale = np.array(cell.params["shape"]), np.array(cell.params["scale"])
    excess = k * scipy.special.zeta(2, k) - 1 if k < LARGE_SHAPE else 1 / (2 * k) + 1 / (6 * k * k)
    bias, variance = first_order_bias(k, scale) / cell.n, variances(k, scale, excess) / cell.n
    return Theory(asymptotic={"bias": bias, "variance": variance, "coverage": cell.level})


MLE = closed_form_mle(closed_form, mle_theory)

DISTRIBUTION = Distribution(
    name="gamma",
    about="independent draws from the gamma distribution, whose mean is shape · scale",
    params={
        "shape": Param("the shape; 1 gives the exponential distribution", POSITIVE),
        "scale": Param("the scale, which is 1 / rate", POSITIVE),
    },
    example={"shape": 2, "scale": 1.5},
    likelihood=Likelihood(
        "(shape - 1) * log(x) - x / scale - shape * log(scale) - lgamma(shape)",
        (0, math.inf),
        start=start,
        closed_form=closed_form,
        unimodal=True,
    ),
    distribution_function="gamma_cdf(shape, x / scale)",
    sample=lambda rng, rows, n, params: draw(rng, rows, n, params["shape"], params["scale"]),
    population=population,
    formulas={"mean": "shape * scale", "variance": "shape * scale^2"},
    moments=MomentEquations(2, from_moments),
    score=score,
    estimators={"mle": MLE, "cox_snell": cox_snell_method(MLE, first_order_bias)},
    name_hints={
        **dict.fromkeys(("rate", "lambda"), "use scale, which is 1 / rate"),
        **dict.fromkeys(("beta", "b"), "use scale: the same if that is a scale, 1 / it if a rate"),
        **same_value("shape", "k", "a", "alpha"),
        **same_value("scale", "theta"),
        "mean": "use scale, which is mean / shape",
    },
)
