"""This module checks that large errors become rarer as n grows, as far out as can be seen."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from simstudy.analysis.sample import Sample

FEWEST_BEYOND = 5
"""The furthest level looked at is the error that this many replications reach."""
STEADY_SHARE = -0.2
"""A share of large errors that falls more slowly than n to this power is taken to stay."""

CLUSTER_REACH = 0.8  # Errors down to this share of a level count as lying at that level.


class Distances(NamedTuple):
    """This holds the distances of a sample from the truth, in little memory.

    `counts[i]` of the `total` replications are at least `distances[i]` away. The counts are every
    number up to 100, and then about 1% apart.
    """

    counts: ndarray
    distances: ndarray
    total: int

    def reached_by(self, share: float) -> float:
        """Return the distance that this share of the replications reach."""
        at = int(self.counts.searchsorted(round(share * self.total)))
        return float(self.distances[min(at, len(self.counts) - 1)])

    def beyond(self, distance: float) -> int:
        """Return how many replications are at least that far away."""
        at = np.count_nonzero(self.distances >= distance)
        return int(self.counts[at - 1]) if at else 0


def distances_of(sample: Sample, failed: int) -> Distances:
    """Return the `Distances` of a sample, which lacks `failed` of the replications."""
    steps = np.arange(math.ceil(100 * math.log(sample.count)) + 1)
    counts = np.unique(np.minimum(np.exp(steps / 100).round().astype(int), sample.count))
    return Distances(counts, sample.distances[sample.count - counts], sample.count + failed)


class TailLevel(NamedTuple):
    """A level of the tail has the share of errors beyond `distance`, at two sample sizes."""

    distance: float
    early: float
    late: float
    stays: bool
    """This is True if the share is shown to stay. If not, it has only not been shown to fall."""


def log_ratio(
    early: int, early_total: int, late: int, late_total: int, z: float
) -> tuple[float, float]:
    """Return confidence limits for the logarithm of the late share over the early one."""
    a, b = early + 0.5, late + 0.5
    variance = max(1 / a - 1 / early_total, 0) + max(1 / b - 1 / late_total, 0)
    middle = math.log(b / late_total) - math.log(a / early_total)
    return middle - z * math.sqrt(variance), middle + z * math.sqrt(variance)


def lingering_levels(
    early: Distances, late: Distances, early_failed: int, growth: float, shrinking: float, z: float
) -> Iterator[TailLevel]:
    """Yield the levels of the tail at which errors have become neither smaller nor rarer.

    n has grown by the factor `growth`, and errors count as smaller if they fell faster than n to
    the power `shrinking`. Either is enough for consistency: an estimator that is far off in one
    data set in n has errors that become rarer and no smaller.
    """
    count = FEWEST_BEYOND
    while count <= late.total / 10:
        share, count = count / late.total, 2 * count
        distance = late.reached_by(share)
        if distance == 0 or distance < growth**shrinking * early.reached_by(share):
            continue
        # A cluster of large errors has some spread, and all of it should count at both sizes.
        before, after = (each.beyond(CLUSTER_REACH * distance) for each in (early, late))
        _, upper = log_ratio(before, early.total, after, late.total, z)
        if upper < 0:
            continue
        lower, _ = log_ratio(before + early_failed, early.total, after, late.total, z)
        stays = lower > STEADY_SHARE * math.log(growth)
        yield TailLevel(CLUSTER_REACH * distance, before / early.total, after / late.total, stays)
