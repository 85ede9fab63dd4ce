"""This module estimates the mean, the variance and the standard deviation of single numbers."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial

from numpy import ndarray

from simstudy.core.model import Block, Cell, Estimate, Estimator, Method, Population, Theory
from simstudy.core.rescaled import RescalingFit, Unscaled
from simstudy.distributions import FinitePopulation
from simstudy.distributions.numerical.statistics import log_c4, row_extremes, row_moments
from simstudy.formula.rescaling import Rescaling

__all__ = ["FOR_SINGLE_NUMBERS", "OfMean", "OfMoments", "log_c4", "row_extremes", "row_moments"]


@dataclass(frozen=True)
class OfMoments(RescalingFit):
    """This fit is a `function` of `row_moments` alone, so resamples need never be formed.

    In each field of `rescalings`, the function gives the sums of squares as they are.
    """

    function: Callable[[ndarray, ndarray], Estimate]
    rescalings: Mapping[str, Rescaling] = field(default_factory=dict)

    def estimate(self, means: ndarray, squares: ndarray) -> Estimate:
        """Return the estimates from each data set's mean and sum of squared deviations."""
        return Unscaled(self.function(means, squares), self.rescalings).rescaled()

    def unscaled(self, block: Block) -> Unscaled:
        return Unscaled(self.function(*row_moments(block)), self.rescalings)


def _of_squares(divisor: int, root: bool = False, factor: float = 1.0) -> OfMoments:
    """Return the fit whose value is a `Rescaling` of the sum of squared deviations."""
    rescaling = Rescaling("squares", divisor, root, factor)
    return OfMoments(lambda means, squares: Estimate(squares), {"value": rescaling})


class OfMean(OfMoments):
    """This fit needs only the means for its value.

    For resamples, the sums of squares are one NaN.
    """


def mean(cell: Cell) -> Estimator:
    """Bind the sample mean, with the standard error s / √n on n − 1 degrees of freedom."""
    n, population = cell.n, cell.population or Population()

    fit = OfMean(
        lambda means, squares: Estimate(means, squares if n > 1 else math.nan, df=n - 1),
        {"se": Rescaling("squares", n * (n - 1), root=True)} if n > 1 else {},
    )

    def theory() -> Theory:
        exact = {"bias": 0 * population.mean, "variance": population.sd * population.sd / n}
        if isinstance(population, FinitePopulation):
            exact["variance"] *= population.correction(n)
            return Theory(exact)
        exact["kurtosis"] = population.kurtosis / n
        if n == 1 or not math.isfinite(population.sd):
            return Theory(exact)
        coverage = {"coverage": cell.level}
        return Theory(exact | coverage) if population.normal else Theory(exact, coverage)

    return Estimator(("mean",), fit, ("se",), theory)


def variance(cell: Cell, lost: int) -> Estimator:
    """Bind the estimator Σ(x − x̄)² / (n − lost) to a cell.

    With divisor n − 1 its variance is σ⁴(κ/n + 2/(n − 1)).
    """
    n, population = cell.n, cell.population or Population()

    def theory() -> Theory:
        square, shrink = population.sd * population.sd, (n - 1) / (n - lost)
        if isinstance(population, FinitePopulation):
            excess = population.size / max(population.size - 1, 1)  # of E s² over σ²
            return Theory({"bias": square * (shrink * excess - 1)})
        spread = population.kurtosis / n + 2 / (n - 1) if n > 1 else 0
        bias = square * (lost - 1) / (n - lost)
        return Theory({"bias": bias, "variance": shrink**2 * square * square * spread})

    return Estimator(("variance",), _of_squares(n - lost), (), theory)


def sd(cell: Cell, lost: int, corrected: bool = False) -> Estimator:
    """Bind the estimator √(Σ(x − x̄)² / (n − lost)), divided by c4(n) if `corrected`."""
    n, population = cell.n, cell.population or Population()
    correction = log_c4(n) if corrected and n > 1 else 0.0

    fit = _of_squares(n - lost, root=True, factor=math.exp(-correction))

    def theory() -> Theory:
        sigma = population.sd
        if n == 1:
            return Theory({"bias": -sigma, "variance": 0})
        if isinstance(population, FinitePopulation):
            return Theory()
        if not population.normal:
            return Theory(
                asymptotic={"variance": sigma * sigma * (population.kurtosis + 2) / 4 / n}
            )
        factor = math.log1p((lost - 1) / (n - lost)) / 2 - correction  # log of estimate / s
        spread = -math.expm1(2 * log_c4(n)) * math.exp(2 * factor)
        bias = sigma * math.expm1(log_c4(n) + factor)
        return Theory({"bias": bias, "variance": sigma * sigma * spread})

    return Estimator(("sd",), fit, (), theory)


FOR_SINGLE_NUMBERS = {
    "mean": Method("the sample mean, with a t interval", mean),
    "var_mle": Method("the variance with divisor n", partial(variance, lost=0)),
    "var_unbiased": Method("the variance with divisor n − 1", partial(variance, lost=1), min_n=2),
    "sd_mle": Method("the standard deviation with divisor n", partial(sd, lost=0)),
    "sd": Method("the standard deviation with divisor n − 1", partial(sd, lost=1), min_n=2),
    "sd_unbiased": Method(
        "sd divided by c4(n), which is unbiased for normal data",
        partial(sd, lost=1, corrected=True),
        min_n=2,
    ),
}
