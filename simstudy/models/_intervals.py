"""This module has the small pieces of which the models' two-sided intervals are made."""

from dataclasses import replace
from statistics import NormalDist

from simstudy.core.model import Estimate


def tails(level: float) -> tuple[float, float]:
    """Return the probabilities below the two ends of an equal-tailed interval."""
    return (1 - level) / 2, (1 + level) / 2


def z_value(level: float) -> float:
    """Return the normal critical value of a two-sided interval, which is 1.96 at the level 0.95."""
    return -NormalDist().inv_cdf(tails(level)[0])


def with_wald_interval(estimate: Estimate, level: float) -> Estimate:
    """Return the estimate with the limits value ± z · se."""
    half_width = z_value(level) * estimate.se
    return replace(estimate, lower=estimate.value - half_width, upper=estimate.value + half_width)
