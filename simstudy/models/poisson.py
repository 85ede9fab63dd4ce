"""This file has the estimators of a Poisson rate λ.

The total of n counts is Poisson(nλ), which gives their exact theory.
"""

from collections.abc import Callable

from numpy import ndarray

from simstudy.core.model import Cell, Estimate, Estimator, Method, Theory
from simstudy.distributions import poisson
from simstudy.distributions.numerical import counts
from simstudy.models._conjugate import (
    GAMMA_MEANING,
    GAMMA_PRIOR,
    UNDER_GAMMA,
    gamma_posterior,
    posterior_methods,
    prior_pair,
    pseudocount,
)
from simstudy.models._intervals import with_wald_interval
from simstudy.models._of_distribution import model_of
from simstudy.models._totals import of_total, summed_theory


def by_summation(cell: Cell, estimate: Callable[[ndarray], Estimate]) -> dict[str, float]:
    """Return exact theory by summing over the total, or none if it has too many likely values."""
    rate = cell.params["rate"]
    if cell.n * rate > counts.LARGEST_VARIANCE:
        return {}
    totals, chances = counts.poisson(cell.n * rate)
    return summed_theory(estimate(totals), chances, rate)


def mle(cell: Cell) -> Estimator:
    """Bind the MLE x̄, which is unbiased and has the variance λ / n."""
    n = cell.n

    def estimate(totals: ndarray) -> Estimate:
        return with_wald_interval(poisson.mle_from_total(totals, n), cell.level)

    def theory() -> Theory:
        unbiased = {"bias": 0, "variance": cell.params["rate"] / n}
        return Theory(by_summation(cell, estimate) | unbiased, {"coverage": cell.level})

    return Estimator(("rate",), of_total(estimate, n), ("se", "interval"), theory)


def posterior(cell: Cell, mode: bool, prior: ndarray) -> Estimator:
    """Bind the mean or the mode of the posterior, Gamma(a + Σx, b + n).

    The mean is (a + Σx)/(b + n), and the mode has a − 1 in place of a.
    """
    n, (a, b) = cell.n, prior_pair(prior, GAMMA_MEANING)

    def estimate(totals: ndarray) -> Estimate:
        return gamma_posterior(a + totals, b + n, mode, cell.level)

    def theory() -> Theory:
        rate, added, exact = cell.params["rate"], pseudocount(a, mode), by_summation(cell, estimate)
        if added >= 0:  # then the estimate is linear in Σx
            exact["bias"] = (added - b * rate) / (b + n)
            exact["variance"] = n * rate / (b + n) / (b + n)
        return Theory(exact)

    return Estimator(("rate",), of_total(estimate, n), ("interval",), theory)


MODEL = model_of(
    poisson.DISTRIBUTION,
    {
        "mle": Method("the sample mean, with a Wald interval", mle),
        **posterior_methods(posterior, GAMMA_PRIOR, UNDER_GAMMA),
    },
)
