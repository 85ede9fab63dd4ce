"""This module finds quantiles of the errors, with limits from order statistics.

Infinite estimates count.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

from numpy import ndarray

from simstudy.analysis.influence import Influence
from simstudy.analysis.measured import FEWEST, Measured, Z
from simstudy.analysis.measures import Quantile
from simstudy.analysis.passes import padded
from simstudy.analysis.quantities import Quantity
from simstudy.analysis.sample import Sample
from simstudy.store.spans import Span

Ranked = Callable[[int], float]
"""This function gives the value at a rank, counted from 0."""

FEWEST_BEYOND_QUANTILE = 30
"""A quantile that lacks limits asks for enough replications to put this many beyond it."""


class Interval(NamedTuple):
    """An interval is a value with its confidence limits."""

    value: float
    lower: float
    upper: float


UNKNOWN = Interval(math.nan, math.nan, math.nan)


def quantile(ranked: Ranked, count: int, probability: float, z: float, failed: int = 0) -> Interval:
    """Return a quantile of `count` values, and its interval at the normal quantile `z`.

    The interval allows `failed` more values to lie all below the others, or all above. A limit
    that lies beyond the replications is infinite.
    """
    position = probability * (count - 1)
    low, high = ranked(math.floor(position)), ranked(math.ceil(position))
    if math.isinf(low) or math.isinf(high):
        value = low + high
    else:
        value = low + (high - low) * (position % 1)
    middle = (count + failed) * probability
    reach = z * math.sqrt(middle * (1 - probability))
    below, above = round(middle - reach) - 1 - failed, round(middle + reach)
    return Interval(
        value,
        ranked(min(below, count - 1)) if below >= 0 else -math.inf,
        ranked(above) if above < count else math.inf,
    )


def quantile_measure(name: str, statistic: Quantile, sample: Sample) -> Measured:
    """Return a quantile of the errors of a sample that is not empty.

    Its mcse is the width of the 95% limits over 2 × 1.96.
    """
    ranked = sample.ranked_distance if statistic.absolute else sample.ranked_error
    count, probability = sample.count, statistic.probability
    value, lower, upper = quantile(ranked, count, probability, Z)
    if not math.isfinite(upper - lower):
        quantity = Quantity(value, math.nan, used=count)
        if math.isfinite(ranked(0) + ranked(count - 1)):
            quantity.unreliable_reason = f"{count:,} replications are too few to judge the {name}"
            quantity.fewest = max(
                FEWEST, round(FEWEST_BEYOND_QUANTILE / min(probability, 1 - probability))
            )
            return Measured(quantity, note="too few estimates for limits")
        quantity.unreliable_reason = f"so many estimates are infinite that the {name} may be too"
        return Measured(quantity, note="infinite estimates leave no limits")
    quantity = Quantity(value, (upper - lower) / (2 * Z), used=count)
    quantity.rounding = 1e-14 * max(abs(lower), abs(upper), abs(sample.truth))
    # Where estimates tie at the quantile, it moves in jumps that no influence describes.
    rank = round(probability * (count - 1))
    if ranked(max(rank - 1, 0)) < ranked(rank) < ranked(min(rank + 1, count - 1)):
        quantity.influence = _influence(statistic, sample, value)

    def slack(z: float, failed: int) -> tuple[float, float]:
        _, lowest, highest = quantile(ranked, count, probability, z, failed)
        return value - lowest - z * quantity.mcse, highest - value - z * quantity.mcse

    return Measured(quantity, lower, upper, slack=slack)


def _influence(statistic: Quantile, sample: Sample, value: float) -> Influence:
    """Return the influence of a quantile, which is the side of it on which a replication falls."""

    share_above: float | None = None

    def above(span: Span) -> ndarray:
        chunk = sample.chunk(span)
        return (chunk["distance"] if statistic.absolute else chunk["x"] - sample.truth) > value

    def sides(span: Span) -> ndarray:
        nonlocal share_above
        if share_above is None:
            share_above = sample.passes.count(above) / sample.count
        return padded(above(span) - share_above, sample.rows, span)

    return Influence(sample.passes, sides)
