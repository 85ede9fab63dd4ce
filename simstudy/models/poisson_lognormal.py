"""Counts whose rates vary: X is Poisson with rate exp(μ + σZ), for a standard normal Z.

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
from simstudy.errors import Invalid
from simstudy.estimators.likelihood_fits import fitter_of
from simstudy.estimators.moments import row_moments
from simstudy.estimators.pieces import joined
from simstudy.likelihood.densities import Density, NumericalLikelihood
from simstudy.likelihood.objective import ROUNDING, Evaluation, Objective, tensors
from simstudy.likelihood.observations import Observations
from simstudy.likelihood.search import QUICK

NAMES = ("mu", "sigma")
PLACES = {(): 0, (0,): 1, (1,): 2, (0, 0): 3, (0, 1): 4, (1, 1): 5}  # in the kernels' answers
DRAWS_AT_ONCE, MOST_DRAWS = 2**22, 10**8


def prepare(params: Params, n: int) -> Params:
    if params["mu"] + 9 * params["sigma"] > 36:
        message = "rates this large give counts beyond 2^53; mu + 9 * sigma must be at most 36"
        raise Invalid(message, ("sigma",))
    return params


def sample(rng: Stream, rows: int, n: int, params: Params) -> ndarray:
    rates = kernels.draws.normal(rng, rows, n, params["mu"], params["sigma"])
    return kernels.poisson_lognormal.counts(rng, np.exp(rates, out=rates))


@dataclass(frozen=True)
class ByQuadrature(Density):
    """This log-density integrates the rate out by quadrature."""

    derivative_noise = 1e-10

    def pointwise(self, observations: Observations, theta: ndarray, order: int) -> list[ndarray]:
        x = observations.outcome
        x = np.array(np.broadcast_to(x, (max(len(x), len(theta)), x.shape[1])), float, order="C")
        found = kernels.poisson_lognormal.by_quadrature(x, *self.both(theta, len(x)))
        return self.arranged(found, order)

    def both(self, theta: ndarray, rows: int) -> list[ndarray]:
        values = self.space.values(theta)
        return [np.ravel(values[name]) * np.ones(rows) for name in NAMES]

    def arranged(self, found: ndarray, order: int) -> list[ndarray]:
        free = [NAMES.index(name) for name in self.space.free]
        places = {by: tuple(free[j] for j in by) for by in PLACES if max(by, default=0) < len(free)}
        wanted = {by: found[PLACES[place]] for by, place in places.items() if len(by) <= order}
        return tensors(wanted, found.shape[1:], len(free))

    def simulated(self, x: ndarray, z: ndarray) -> Objective:
        def total(theta: ndarray, rows: ndarray, order: int) -> Evaluation:
            mu, sigma = self.both(theta, len(rows))
            found = kernels.poisson_lognormal.by_draws(x, mu, sigma, z, rows)
            value, *slopes = self.arranged(found.sum(2), order)
            sizes = np.abs(value) + (x[rows] * np.log1p(x[rows])).sum(1)
            return Evaluation.of(value, ROUNDING * sizes, *slopes)

        return total

    def nodes(self, theta: ndarray) -> Observations:
        """Return a rule with each count up to 2,000, beyond which probabilities are smooth in log
        x.
        """
        mu, sigma = (each.item() for each in self.both(theta, 1))
        x, widths = np.arange(2001.0), np.ones(2001)
        if (top := mu + 9 * sigma) > 6:
            rate = math.exp(mu - 9 * sigma)
            low = max(2000.5, rate - 9 * math.sqrt(rate))
            high = max(2001, math.exp(top) + 12 * math.exp(top / 2))
            edges = np.geomspace(low, high, 4001)
            x = np.append(x, np.sqrt(edges[1:] * edges[:-1]))
            widths = np.append(widths, x[2001:] * np.log(edges[1:] / edges[:-1]))
        weights = np.nan_to_num(
            widths * np.exp(self.pointwise(Observations.of(x[None]), theta, 0)[0][0])
        )
        kept = (weights > 1e-100) & (abs(weights.sum() - 1) < 1e-6)
        return Observations.of(x[kept][None], weights[kept][None] / weights.sum())


@lru_cache(maxsize=4096)
def median(mu: float, sigma: float) -> float:
    """Return the least k with P(X ≤ k) ≥ 1/2."""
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
    """Return the population, from the rate's cumulants, which are the count's factorial ones."""
    mu, sigma = params["mu"], params["sigma"]
    mean, e = math.exp(mu + sigma * sigma / 2), math.expm1(sigma * sigma)
    second, third = mean**2 * e, mean**3 * e * e * (e + 3)
    fourth = mean**4 * e**3 * (16 + e * (15 + e * (6 + e)))
    kurtosis = (mean + 7 * second + 6 * third + fourth) / (mean + second) ** 2
    return Population(mean, math.sqrt(mean + second), median(mu, sigma), kurtosis)


def log_variance(block: Block) -> tuple[ndarray, ndarray]:
    """Return x̄, and the σ² that matches the variance with divisor n.

    It is negative if that is below x̄.
    """
    means, squares = row_moments(block)
    return means, np.log1p((squares / block.data.shape[1] / means - 1) / means)


def start(block: Block) -> dict[str, ndarray]:
    means, variance = log_variance(block)
    variance = np.fmax(variance, 0.04 / (1 + means))
    return {"mu": np.log(np.maximum(means, 0.01)) - variance / 2, "sigma": np.sqrt(variance)}


def moments(cell: Cell) -> Estimator:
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

    def some(block: Block, rng: Stream) -> Estimate:
        x = np.array(block.data, float, order="C")
        z, first = np.empty((*x.shape, draws)), rng.position
        for row, own in enumerate(z):
            lanes = kernels.draws.lanes(rng.seek(first + row))
            kernels.draws.fill_normal(lanes, own.reshape(-1), 0.0, 1.0)
        found = fitter(block, QUICK, density.simulated(x, z))
        return found.estimate(found.standard_errors)

    def fit(block: Block, rng: Stream) -> Estimate:
        parts = {first: block[first : first + step] for first in range(0, block.rows, step)}
        pieces = [(some(part, rng.at(first)), part.rows) for first, part in parts.items()]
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
        True,
        start,
        ByQuadrature,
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
