"""The MLE of a geometric p. The total of n counts, less n, is negative binomial."""

from numpy import ndarray

from simstudy.core.model import Cell, Estimate, Estimator, Method, Theory
from simstudy.distributions import geometric
from simstudy.distributions.numerical import counts
from simstudy.models._of_distribution import model_of
from simstudy.models._totals import interval_theory, moment_theory, of_total, with_wald_interval


def mle(cell: Cell) -> Estimator:
    n = cell.n

    def estimate(total: ndarray) -> Estimate:
        return with_wald_interval(geometric.mle_from_total(total, n), cell.level)

    def theory() -> Theory:
        p = cell.params["p"]
        limits = {"bias": p * (1 - p) / n, "variance": p * p * (1 - p) / n, "coverage": cell.level}
        if not counts.is_short_negative_binomial(n, p):
            return Theory({}, limits)
        failures, chances = counts.negative_binomial(n, p)
        each = estimate(n + failures)
        return Theory(
            moment_theory(each.value, chances, p) | interval_theory(each, chances, p), limits
        )

    return Estimator(("p",), of_total(estimate, n), ("se", "interval"), theory)


MODEL = model_of(
    geometric.DISTRIBUTION, {"mle": Method("1 / the sample mean, with a Wald interval", mle)}
)
