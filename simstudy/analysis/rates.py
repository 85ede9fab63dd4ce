"""Measures that are shares of the replications."""

import math
from collections.abc import Sequence
from functools import partial
from statistics import NormalDist

import numpy as np
import scipy
from numpy import ndarray

from simstudy.analysis.measured import Flag, Measured, Z
from simstudy.analysis.measures import Rate
from simstudy.analysis.quantities import Quantity
from simstudy.analysis.sample import Chunk, Sample, padded

FEW_HITS = 3
"""Up to this many hits, Wilson's lower limit is too high, and Poisson's takes its place."""
CHUNKS_FOR_SLOPE = 8


def rate_measures(rates: Sequence[Rate], sample: Sample) -> list[Measured]:
    """Some rates of a sample that is not empty, in one pass over it."""
    hits = {rate.hit: np.empty(sample.count, bool) for rate in rates if rate.hit}
    first: list[Chunk] = []
    for chunk in sample.chunks():
        if len(first) < CHUNKS_FOR_SLOPE:
            first.append(chunk)
        for feature, own in hits.items():
            own[chunk.rows] = chunk[feature]
    results = []
    for rate in rates:
        own = hits[str(rate.hit)]
        factor = _moving_mean(sample, first) if rate.about_the_mean else 1.0
        results.append(found := share(own, sample.rows, factor))
        if rate.about_the_mean and (reason := sample.tails("estimate").for_means):
            found.distrust(Flag.HEAVY_TAILS, reason, f"{sample.series.estimator} has {reason}")
    return results


def share(hits: ndarray, rows: ndarray | None, factor: float = 1.0) -> Measured:
    """The share of true values in `hits`, which has one for each replication in the mask `rows`.

    The summary's limits are Wilson's, and those of claims are Clopper and Pearson's. `factor`
    multiplies the binomial error.
    """
    k, count = int(np.count_nonzero(hits)), len(hits)
    rate = k / count
    mcse = math.sqrt(rate * (1 - rate) / count)
    # Only the bits are kept, since few rates are ever paired with another.
    influence = partial(_influence, np.packbits(hits), count, rows)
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
    if hits <= FEW_HITS:
        return min(lower, (0.0513, 0.355, 0.818)[hits - 1] / count)  # one-sided, at 95%
    return lower


def _exact_lower(hits: int, count: int, z: float) -> float:
    if hits == 0:
        return 0.0
    return float(scipy.special.betaincinv(hits, count - hits + 1, NormalDist().cdf(-z)))


def _slack(hits: int, count: int, mcse: float, z: float, failed: int) -> tuple[float, float]:
    """The failed replications may all be misses, or all hits."""
    rate, total = hits / count, count + failed
    lower, upper = _exact_lower(hits, total, z), 1 - _exact_lower(count - hits, total, z)
    return rate - lower - z * mcse, upper - rate - z * mcse


def _influence(bits: ndarray, count: int, rows: ndarray | None) -> ndarray:
    hits = np.unpackbits(bits, count=count)
    rate = np.count_nonzero(hits) / count
    norm = math.sqrt(rate * (1 - rate) * count) or 1.0
    return padded((hits - np.float32(rate)) * np.float32(1 / norm), rows)


def _moving_mean(sample: Sample, chunks: list[Chunk]) -> float:
    """The factor on the binomial mcse of the coverage of the mean, which moves from run to run.

    The slope of coverage in the point to be covered is a central difference, from the first
    `chunks` of the sample.
    """
    z, covers = (np.concatenate([chunk[name] for chunk in chunks]) for name in ("z", "covers_mean"))
    quartiles = sample.ordered[[sample.count // 4, 3 * sample.count // 4]]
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
