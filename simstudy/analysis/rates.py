"""This module evaluates the measures that are shares of the replications."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from statistics import NormalDist

import numpy as np
import scipy
from numpy import ndarray

from simstudy.analysis.influence import Influence
from simstudy.analysis.measured import Flag, Measured, Z
from simstudy.analysis.measures import Rate
from simstudy.analysis.order_statistics import OrderStatistics
from simstudy.analysis.passes import Passes, Rows, padded
from simstudy.analysis.quantities import Quantity
from simstudy.analysis.sample import Sample
from simstudy.store.spans import Span

POISSON_LOWER_LIMITS = {1: 0.0513, 2: 0.355, 3: 0.818}
"""For so few hits, Wilson's lower limit is too high. These one-sided 95% limits replace it."""
FOR_SLOPE = 2**16
"""This many replications give the slope of coverage to within a few percent."""


def rate_measures(rates: Sequence[Rate], sample: Sample) -> list[Measured]:
    """Return some rates of a sample that is not empty, in at most one pass over it."""
    if uncounted := [rate.hit for rate in rates if rate.hit and rate.hit not in sample.hits]:
        counts = sample.sum(lambda c: np.array([np.count_nonzero(c[each]) for each in uncounted]))
        sample.hits.update(zip(uncounted, counts.tolist(), strict=True))
    results = []
    for rate in rates:
        hits = partial(_hits, sample, str(rate.hit))
        factor = _moving_mean(sample) if rate.about_the_mean else 1.0
        found = share(sample.hits[str(rate.hit)], hits, sample.passes, sample.rows, factor)
        if rate.about_the_mean and (reason := sample.tails("estimate").for_means):
            found.distrust(Flag.HEAVY_TAILS, reason, f"{sample.series.estimator} has {reason}")
        results.append(found)
    return results


def _hits(sample: Sample, feature: str, span: Span) -> ndarray:
    return sample.chunk(span)[feature]


def failure_rate(succeeded: Rows, passes: Passes) -> Measured:
    """Return the share of the replications that are not among those that `succeeded`."""
    if succeeded is None:
        return share(0, lambda span: np.zeros(span.stop - span.start, bool), passes)
    return share(passes.total - succeeded.size, lambda span: ~succeeded.mask(span), passes)


def share(
    k: int, hits: Callable[[Span], ndarray], passes: Passes, rows: Rows = None, factor: float = 1.0
) -> Measured:
    """Return the share of the replications `rows` that are hits, of which `hits` marks the k.

    The summary's limits are Wilson's, and those of claims are Clopper and Pearson's. `factor`
    multiplies the binomial error.
    """
    count = passes.total if rows is None else rows.size
    rate = k / count
    mcse = math.sqrt(rate * (1 - rate) / count)
    influence = Influence(passes, lambda span: padded(hits(span) - rate, rows, span), mcse * count)
    quantity = Quantity(rate, mcse * factor, influence, used=count)
    lower, upper = (
        _wilson_lower(k, count, Z * factor),
        1 - _wilson_lower(count - k, count, Z * factor),
    )
    return Measured(quantity, lower, upper, slack=partial(_slack, k, count, mcse))


def _wilson_lower(hits: int, count: int, z: float) -> float:
    if hits == 0:
        return 0.0
    half = z * math.sqrt(hits * (count - hits) / count + z * z / 4)
    lower = (hits + z * z / 2 - half) / (count + z * z)
    if hits in POISSON_LOWER_LIMITS:
        return min(lower, POISSON_LOWER_LIMITS[hits] / count)
    return lower


def _exact_lower(hits: int, count: int, z: float) -> float:
    """Return Clopper and Pearson's lower limit of a rate."""
    if hits == 0:
        return 0.0
    return float(scipy.special.betaincinv(hits, count - hits + 1, NormalDist().cdf(-z)))


def _slack(hits: int, count: int, mcse: float, z: float, failed: int) -> tuple[float, float]:
    """Return how far the exact limits lie beyond z·mcse, below and above.

    The failed replications may all be misses, or all hits.
    """
    rate, total = hits / count, count + failed
    lower, upper = _exact_lower(hits, total, z), 1 - _exact_lower(count - hits, total, z)
    return rate - lower - z * mcse, upper - rate - z * mcse


def _moving_mean(sample: Sample) -> float:
    """Return the factor on the binomial mcse of the coverage of the mean, which itself varies.

    The slope of coverage in the point to be covered is a central difference, from the first
    replications of the sample.
    """
    chunks = sample.head(FOR_SLOPE)
    z, covers = (np.concatenate([chunk[name] for chunk in chunks]) for name in ("z", "covers_mean"))
    ordered = sample.ordered
    some = ordered.subsample if isinstance(ordered, OrderStatistics) else ordered
    quartiles = some[len(some) // 4], some[3 * len(some) // 4]
    reach = float(quartiles[1] - quartiles[0]) * len(z) ** -0.2
    if not reach or covers.all() or not covers.any():
        return 1.0
    rise = sum(
        np.count_nonzero(chunk.covers(sample.mean + reach + chunk["truth"]))
        - np.count_nonzero(chunk.covers(sample.mean - reach + chunk["truth"]))
        for chunk in chunks
    )
    slope = rise / len(z) / (2 * reach / sample.scale)
    own = covers - np.count_nonzero(covers) / len(covers)
    moved = own + slope * (z - z.sum() / len(z))
    return math.sqrt(moved @ moved / (own @ own))
