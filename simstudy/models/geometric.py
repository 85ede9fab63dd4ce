"""This file has the MLE of a geometric p.

The total of n counts, less n, is negative binomial, which gives the exact theory.
"""

from numpy import ndarray

from simstudy.core.model import Cell, Estimate, Estimator, Method, Theory
from simstudy.distributions import geometric
from simstudy.distributions.numerical import counts
from simstudy.models._intervals import with_wald_interval
from simstudy.models._of_distribution import model_of
from simstudy.models._totals import of_total, summed_theory


def mle(cell: Cell) -> Estimator:
    """Bind the MLE 1/x̄, whose bias is about p(1 − p) / n."""
    n = cell.n

    def estimate(total: ndarray) -> Estimate:
        return with_wald_interval(geometric.mle_from_total(total, n), cell.level)

    def theory() -> Theory:
        p = cell.params["p"]
        asymptotic = {
            "bias": p * (1 - p) / n,
            "variance": p * p * (1 - p) / n,
            "coverage": cell.level,
        }
        if not counts.is_short_negative_binomial(n, p):
            return Theory(asymptotic=asymptotic)
        failures, chances = counts.negative_binomial(n, p)
        return Theory(summed_theory(estimate(n + failures), chances, p), asymptotic)

    return Estimator(("p",), of_total(estimate, n), ("se", "interval"), theory)


MODEL = model_of(
    geometric.DISTRIBUTION, {"mle": Method("1 / the sample mean, with a Wald interval", mle)}
)
