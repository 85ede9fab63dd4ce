"""This file has the estimators of an exponential rate λ and of a shift, with their exact theory.

The theory rests on one fact: λ·Σx is Gamma(n, 1).
"""

import math
from dataclasses import replace

import numpy as np
import scipy
from numpy import ndarray

from simstudy.core.model import Block, Cell, Estimate, Estimator, Method, Theory
from simstudy.core.streams import Stream
from simstudy.distributions import exponential
from simstudy.distributions._mle import cox_snell_method
from simstudy.estimators.moments import OfMean
from simstudy.models import _thresholds
from simstudy.models._conjugate import (
    GAMMA_MEANING,
    GAMMA_PRIOR,
    UNDER_GAMMA,
    gamma_posterior,
    posterior_methods,
    prior_pair,
    pseudocount,
)
from simstudy.models._of_distribution import model_of
from simstudy.models._totals import moment_theory

GRID_POINTS = 4001
GRID_SDS = 9  # a normal has less than 1e-18 of its probability beyond so many sds
LEFT_TAIL_DEPTH = 120  # the density at the grid's left end is about exp(−120) of its peak


def mle(cell: Cell) -> Estimator:
    """Bind the MLE 1/x̄, which has a mean from n = 2 and a variance from n = 3."""
    n = cell.n

    def theory() -> Theory:
        return Theory(_thresholds.rate_theory(cell.params["rate"], n, n), {"coverage": cell.level})

    fit = OfMean(lambda means, squares: exponential.mle_from_mean(means, n))
    return Estimator(("rate",), fit, ("se",), theory)


def shifted_mle(cell: Cell) -> Estimator:
    """Bind the MLE of the rate and the shift.

    The least observation exceeds the shift by an exponential of rate n·λ.
    """
    n = cell.n

    def fit(block: Block, rng: Stream) -> Estimate:
        return _thresholds.with_exact_intervals(
            exponential.shifted_closed_form(block), n, cell.level
        )

    def theory() -> Theory:
        rate = cell.params["rate"]
        of_rate, excess = _thresholds.rate_theory(rate, n, n - 1), 1 / (n * rate)
        exact = {
            "bias": [of_rate["bias"], excess],
            "variance": [of_rate["variance"], excess * excess],
        }
        return Theory({**exact, "coverage": cell.level})

    return Estimator(("rate", "shift"), fit, ("se", "interval"), theory)


def posterior(cell: Cell, mode: bool, prior: ndarray) -> Estimator:
    """Bind the mean or the mode of the posterior, Gamma(a + n, b + Σx).

    The mean is (a + n)/(b + Σx), and the mode has a − 1 in place of a.
    """
    n, (a, b) = cell.n, prior_pair(prior, GAMMA_MEANING)

    @OfMean
    def fit(means: ndarray, squares: ndarray) -> Estimate:
        return gamma_posterior(a + n, b + n * means, mode, cell.level)

    def theory() -> Theory:
        rate = cell.params["rate"]
        u, chances = _log_mean_grid(n, b * rate)
        values = pseudocount(a + n, mode) / (b + n * np.exp(u) / rate)
        # The interval covers λ when λ·(b + Σx) lies between the limits of Gamma(a + n, 1).
        unit = gamma_posterior(a + n, 1, mode, cell.level)
        limits = np.maximum(np.array([unit.lower, unit.upper]) - b * rate, 0)
        below_lower, below_upper = scipy.special.gammainc(n, limits)
        coverage = below_upper - below_lower
        return Theory(moment_theory(values, chances, rate) | {"coverage": coverage})

    return Estimator(("rate",), fit, ("interval",), theory)


def _log_mean_grid(n: int, prior_total: float) -> tuple[ndarray, ndarray]:
    """Return a grid of u = log(λx̄), and the probability of each point.

    The density of u is smooth, so sums over the grid are expectations to within rounding. The left
    tail is long, and a posterior mean keeps growing along it until λ·Σx falls below `prior_total`,
    which is λ·b. The grid reaches that much further to the left.
    """
    reach = GRID_SDS / math.sqrt(n)
    left_tail = (LEFT_TAIL_DEPTH - 2 * min(math.log(prior_total), 0)) / n
    u = np.linspace(-reach - left_tail, reach, GRID_POINTS)
    density = np.exp(n * (u - np.expm1(u)))
    return u, density / density.sum()


MLE = Method("maximum likelihood: with a Wald interval, or exact intervals beside a shift", mle)

MODEL = model_of(
    exponential.DISTRIBUTION,
    {
        "mle": MLE,
        **posterior_methods(posterior, GAMMA_PRIOR, UNDER_GAMMA),
        "cox_snell": cox_snell_method(MLE, lambda rate: rate[:, None]),
    },
)
VARIANTS = {
    "shift": model_of(exponential.SHIFTED, {"mle": replace(MLE, bind=shifted_mle, min_n=2)})
}
