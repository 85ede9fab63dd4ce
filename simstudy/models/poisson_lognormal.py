"""In this model X is Poisson with the rate exp(μ + σZ), where Z is standard normal.

The probability of a count is an integral over Z. `mle` takes it by quadrature. `simulated_mle`
averages over random draws of Z, and since the log of an unbiased average is biased, so is it.
"""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import scipy
from numpy import ndarray

from simstudy import kernels
from simstudy.core.model import (
    Block,
    Cell,
    DataKind,
    Estimate,
    Estimator,
    Method,
    Model,
    Params,
    Population,
)
from simstudy.core.params import NON_NEGATIVE, Param, whole
from simstudy.core.streams import Stream
from simstudy.distributions import poisson
from simstudy.errors import Invalid
from simstudy.estimators.likelihood_fits import fitter_of
from simstudy.estimators.moments import row_moments
from simstudy.estimators.pieces import joined
from simstudy.likelihood.densities import Density, NumericalLikelihood
from simstudy.likelihood.effort import QUICK
from simstudy.likelihood.objective import ROUNDING, Evaluation, Objective, tensors
from simstudy.likelihood.observations import Observations

NAMES = ("mu", "sigma")
PLACES = {(): 0, (0,): 1, (1,): 2, (0, 0): 3, (0, 1): 4, (1, 1): 5}
"""The kernels return the log-density and its derivatives in this order; 0 is μ and 1 is σ."""
DRAWS_AT_ONCE = 2**22  # these take 32 MB
MOST_DRAWS = 10**8  # those of one data set must be held at once, and these take 800 MB
TAIL_SDS = 9  # a normal has less than 1e-18 of its probability beyond so many sds
LARGEST_LOG_RATE = 36  # a float holds every whole number up to 2^53, which is about exp(36.7)
LARGEST_SUMMED = 2000  # beyond this count, the probabilities are smooth in log x
LARGEST_SUMMED_LOG_RATE = 6  # a rate under exp(6) all but never gives a count above that


def prepare(params: Params, n: int) -> Params:
    """Return the params, or raise `Invalid` if a count could be too large for a float."""
    if params["mu"] + TAIL_SDS * params["sigma"] > LARGEST_LOG_RATE:
        message = "rates this large give counts beyond 2^53; mu + 9 * sigma must be at most 36"
        raise Invalid(message, ("sigma",))
    return params


def sample(rng: Stream, rows: int, n: int, params: Params) -> ndarray:
    rates = kernels.draws.normal(rng, rows, n, params["mu"], params["sigma"])
    return poisson.sample(rng, rows, n, {"rate": kernels.in_place.exp(rates)})


@dataclass(frozen=True)
class ByQuadrature(Density):
    """This log-density integrates the rate out by quadrature."""

    derivative_noise = 1e-10

    def pointwise(self, observations: Observations, theta: ndarray, order: int) -> list[ndarray]:
        x = observations.outcome
        x = np.array(np.broadcast_to(x, (max(len(x), len(theta)), x.shape[1])), float, order="C")
        found = kernels.poisson_lognormal.by_quadrature(x, *self.mu_and_sigma(theta, len(x)))
        return self.derivatives_from(found, order)

    def mu_and_sigma(self, theta: ndarray, rows: int) -> list[ndarray]:
        """Return μ and σ for each row, whether they are free or fixed."""
        values = self.space.values(theta)
        return [np.ravel(values[name]) * np.ones(rows) for name in NAMES]

    def derivatives_from(self, found: ndarray, order: int) -> list[ndarray]:
        """Return a kernel's answer as the value and its derivatives by the free params."""
        free = [NAMES.index(name) for name in self.space.free]
        places = {by: tuple(free[j] for j in by) for by in PLACES if max(by, default=0) < len(free)}
        wanted = {by: found[PLACES[place]] for by, place in places.items() if len(by) <= order}
        return tensors(wanted, found.shape[1:], len(free))

    def simulated(self, x: ndarray, z: ndarray) -> Objective:
        """Return the simulated log-likelihood, given draws of Z that are rows × n × draws."""

        def total(theta: ndarray, rows: ndarray, order: int) -> Evaluation:
            mu, sigma = self.mu_and_sigma(theta, len(rows))
            found = kernels.poisson_lognormal.by_draws(x, mu, sigma, z, rows)
            value, *slopes = self.derivatives_from(found.sum(2), order)
            sizes = np.abs(value) + (x[rows] * np.log1p(x[rows])).sum(1)
            return Evaluation.of(value, ROUNDING * sizes, *slopes)

        return total

    def nodes(self, theta: ndarray) -> Observations:
        """Return the counts and weights by which an expectation at these params is summed.

        They are every count up to `LARGEST_SUMMED`, and beyond it the midpoints of a grid in log x.
        """
        mu, sigma = (each.item() for each in self.mu_and_sigma(theta, 1))
        x, widths = np.arange(LARGEST_SUMMED + 1.0), np.ones(LARGEST_SUMMED + 1)
        if (top := mu + TAIL_SDS * sigma) > LARGEST_SUMMED_LOG_RATE:
            least_rate = math.exp(mu - TAIL_SDS * sigma)
            low = max(LARGEST_SUMMED + 0.5, least_rate - TAIL_SDS * math.sqrt(least_rate))
            high = max(LARGEST_SUMMED + 1, math.exp(top) + 12 * math.exp(top / 2))  # 12 sds above
            edges = np.geomspace(low, high, 4001)
            midpoints = np.sqrt(edges[1:] * edges[:-1])
            x = np.append(x, midpoints)
            widths = np.append(widths, midpoints * np.log(edges[1:] / edges[:-1]))
        weights = np.nan_to_num(
            widths * np.exp(self.pointwise(Observations.of(x[None]), theta, 0)[0][0])
        )
        # A rule whose weights do not sum to 1 is left empty, so that it gives no theory.
        kept = (weights > 1e-100) & (abs(weights.sum() - 1) < 1e-6)
        return Observations.of(x[kept][None], weights[kept][None] / weights.sum())


@lru_cache(maxsize=4096)
def median(mu: float, sigma: float) -> float:
    """Return the least k with P(X ≤ k) ≥ 1/2, by bisection, with Z summed over a fine grid."""
    if sigma == 0:
        z, weights = np.zeros(1), np.ones(1)
    else:
        z = np.linspace(-8, 8, 16001)
        weights = np.exp(-z * z / 2) / np.exp(-z * z / 2).sum()
    rates, low, high = np.exp(mu + sigma * z), -1, math.ceil(2 * math.exp(mu)) + 2
    while high - low > 1:
        k = (low + high) // 2
        low, high = (low, k) if weights @ scipy.special.pdtr(k, rates) >= 0.5 else (k, high)
    return float(high)


def population(params: Params) -> Population:
    """Return the population. The count's factorial cumulants are the lognormal rate's cumulants."""
    mu, sigma = params["mu"], params["sigma"]
    mean, e = math.exp(mu + sigma * sigma / 2), math.expm1(sigma * sigma)
    second, third = mean**2 * e, mean**3 * e * e * (e + 3)
    fourth = mean**4 * e**3 * (16 + e * (15 + e * (6 + e)))
    kurtosis = (mean + 7 * second + 6 * third + fourth) / (mean + second) ** 2
    return Population(mean, math.sqrt(mean + second), median(mu, sigma), kurtosis)


def log_variance(block: Block) -> tuple[ndarray, ndarray]:
    """Return x̄, and the σ² that matches the variance with divisor n.

    That σ² is negative if the sample variance is below x̄.
    """
    means, squares = row_moments(block)
    return means, np.log1p((squares / block.data.shape[1] / means - 1) / means)


def start(block: Block) -> dict[str, ndarray]:
    """Return the method of moments' estimates, kept away from a rate of 0 and from σ = 0."""
    means, variance = log_variance(block)
    variance = np.fmax(variance, 0.04 / (1 + means))
    return {"mu": np.log(np.maximum(means, 0.01)) - variance / 2, "sigma": np.sqrt(variance)}


def moments(cell: Cell) -> Estimator:
    """Bind the solution of x̄ = exp(μ + σ²/2) and variance = x̄ + x̄²·(exp(σ²) − 1)."""

    def fit(block: Block, rng: Stream) -> Estimate:
        means, variance = log_variance(block)
        square = np.fmax(variance, 0)
        return Estimate(
            np.column_stack([np.log(means) - square / 2, np.sqrt(square)]),
            failures={"every count is 0": means == 0},
            warnings={"the variance is below the mean, so sigma is put at 0": ~(variance >= 0)},
        )

    return Estimator(NAMES, fit)


def simulated_mle(cell: Cell, draws: int) -> Estimator:
    """Bind the maximum of a simulated likelihood.

    Each observation has its own draws of Z, which stay the same throughout the search.
    """
    if cell.n * draws > MOST_DRAWS:
        raise Invalid(f"n × draws is {cell.n * draws:,}; the limit is {MOST_DRAWS:,}", ("draws",))
    fitter, step = fitter_of(cell, {}), max(DRAWS_AT_ONCE // (cell.n * draws), 1)
    density = fitter.problem.density
    assert isinstance(density, ByQuadrature)

    def fit_at_once(block: Block, rng: Stream) -> Estimate:
        x = np.array(block.data, float, order="C")
        z, first = np.empty((*x.shape, draws)), rng.position
        for row, own in enumerate(z):
            lanes = kernels.draws.lanes(rng.seek(first + row))
            kernels.draws.fill_normal(lanes, own.reshape(-1), 0.0, 1.0)
        found = fitter(block, QUICK, density.simulated(x, z))
        return found.estimate(found.standard_errors)

    def fit(block: Block, rng: Stream) -> Estimate:
        parts = {first: block[first : first + step] for first in range(0, block.rows, step)}
        pieces = [(fit_at_once(part, rng.at(first)), part.rows) for first, part in parts.items()]
        return joined(pieces, len(NAMES))

    return Estimator(NAMES, fit, ("se",), rowwise=True)


DRAWS = Param("the draws of Z for each observation", whole(1), 100)

MODEL = Model(
    name="poisson_lognormal",
    about="independent Poisson counts, each with its own rate exp(mu + sigma · Z), Z being normal",
    params={
        "mu": Param("the mean of the log of the rate"),
        "sigma": Param("the standard deviation of the log of the rate", NON_NEGATIVE),
    },
    example={"mu": 1, "sigma": 0.8},
    prepare=prepare,
    sample=sample,
    data_kind=DataKind.OBSERVATIONS,
    population=population,
    likelihood=NumericalLikelihood(
        "log E[Poisson(x | exp(mu + sigma Z))]",
        (0, math.inf),
        discrete=True,
        start=start,
        density=ByQuadrature,
        cox_snell=False,
    ),
    scales=lambda params: {"mu": 1.0},
    estimators={
        "simulated_mle": Method(
            "the maximum of a Monte Carlo estimate of the likelihood",
            simulated_mle,
            {"draws": DRAWS},
        ),
        "moments": Method("the method of moments, with divisor n", moments, min_n=2),
    },
    name_hints={
        **dict.fromkeys(("mean", "rate"), "use mu, which is log(mean) - sigma^2 / 2"),
        **dict.fromkeys(("variance", "sigma2"), "use sigma, the sd of the log of the rate"),
    },
)
