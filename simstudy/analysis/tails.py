"""This module judges whether a distribution's tails are too heavy to trust its moments.

A generalised Pareto distribution is fitted to the largest distances from the median. Its shape ξ
says that moments from the order 1/ξ up do not exist.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy import ndarray

from simstudy import kernels
from simstudy.analysis.order_statistics import Ordered, OrderStatistics
from simstudy.caching import cached_property

FEWEST_IN_TAIL = 5
FEWEST_STEPS = 3
"""A discrete tail needs this many gaps between its values to show whether the gaps widen."""
FEW_STEPS = 10
"""With fewer gaps than this, uneven ones can mimic a heavy tail, so it must also reach far."""
MOST_AT_THE_END = 7
"""With more values than this tied at its end, a tail is taken to be bounded. One in which each
value is half as likely as the last ends like that in one run of 700."""
LIGHT = 1.9
"""The mean square of an exponential is twice its squared mean. Up to this ratio, a tail is light
enough to need no fit."""
THINNED = 1500
"""This many evenly spaced order statistics stand for a sample in the fit to its outer fifth."""
CLEAR_MARGIN, CLEAR_FACTOR = 0.15, 1.25
"""The outer shape of a long sample's subsample is within this margin of the whole's, and its weight
within this factor. Both are 6 standard errors or more."""

# The variance is infinite from the first of these shapes on, and the fourth moment from the second.
NO_VARIANCE, NO_FOURTH_MOMENT = 0.5, 0.25
# Means are distrusted only above the first of these shapes, and significantly above the second.
SHAPE_FOR_MEANS, LIGHT_SHAPE = 0.4, 0.2
# A shape is significantly above or below another if they are so many standard errors apart.
Z_ABOVE, Z_BELOW = 2.5, 3.5
# Without a variance, the pooled shape averages at least the first of these. Only one under the
# second shows that the variance exists.
POOLED_WITHOUT_VARIANCE, POOLED_WITH_VARIANCE = 0.49, 0.36
# From this many values on, the shape is averaged with that of the outer fifth.
FEWEST_TO_POOL = 1000
LONG_TAIL = 2500
"""Only a long sample has more values than this in its tail, and a compiled loop then fits them."""


@dataclass
class Tails:
    """This describes the tails of some sorted values."""

    ordered: Ordered
    """These are all of the values, or enough evenly spaced ones for `outer_shape`."""
    for_means: str = ""
    """This says why a mean of the values cannot be trusted, and is empty if it can."""
    for_spreads: str = ""
    """This says why their higher moments cannot be trusted, and is empty if they can."""
    may_lack_variance: bool = False
    """This is True if the tails are not shown to be heavy, but the variance may not exist."""

    def reason(self, order: int) -> str:
        """Return why a moment of this order cannot be trusted, or "" if it can."""
        return self.for_means if order == 1 else self.for_spreads

    def are_longer(self, weight: float, shape: float) -> bool:
        """Return whether the tails exceed this `weight` or this `outer_shape`.

        A long sample is spared the passes for those if its subsample leaves no doubt.
        """
        if isinstance(self.ordered, OrderStatistics):
            rough = self._rough
            if rough.are_longer(weight * CLEAR_FACTOR, shape + CLEAR_MARGIN):
                return True
            if rough.weight < weight / CLEAR_FACTOR and rough.outer_shape < shape - CLEAR_MARGIN:
                return False
        return self.weight > weight or self.outer_shape > shape

    def is_clearly_below(self, shape: float) -> bool:
        """Return whether a long sample's subsample shows `outer_shape` to be below `shape`."""
        is_long = isinstance(self.ordered, OrderStatistics)
        return is_long and self._rough.outer_shape < shape - CLEAR_MARGIN

    @cached_property
    def rough_weight(self) -> float:
        """Return the `weight`, or for a long sample its subsample's, which is nearly equal."""
        return (self._rough if isinstance(self.ordered, OrderStatistics) else self).weight

    @cached_property
    def _rough(self) -> "Tails":
        assert isinstance(self.ordered, OrderStatistics)
        return Tails(self.ordered.subsample)

    @cached_property
    def outer_shape(self) -> float:
        """Return the shape ξ of the outer fifth of the distances, or NaN if that is unknown.

        It is biased as an estimate of the far tail, but steady: it hardly depends on whether a run
        happens to have outliers.
        """
        return pareto_shape(self._outer_excesses) if len(self._outer_excesses) else math.nan

    @cached_property
    def _outer_excesses(self) -> ndarray:
        ordered = _thinned(self.ordered)
        return _excesses(ordered, len(ordered) // 5, FEWEST_IN_TAIL)

    @cached_property
    def weight(self) -> float:
        """Return the 0.99 quantile of the distances from the median over the 0.75 quantile.

        A normal distribution has 2.24. The largest values have no part in it. It is raised by about
        two of its standard errors, and is NaN where `outer_shape` is.
        """
        if not len(self._outer_excesses):
            return math.nan
        ordered = _thinned(self.ordered)
        distances = np.sort(np.abs(ordered - ordered[len(ordered) // 2]))
        near, far = (float(distances[int(share * len(distances))]) for share in (0.75, 0.99))
        return far / near * (1 + 4 / math.sqrt(len(ordered))) if near else math.inf


def _thinned(ordered: Ordered) -> ndarray:
    if len(ordered) < 2 * THINNED:
        return ordered[:]
    return ordered[((np.arange(THINNED) + 0.5) * (len(ordered) / THINNED)).astype(int)]


def stated_tails(exact: Mapping[str, float], ordered: Ordered) -> Tails:
    """Return the tails of some sorted estimates, given the exact theory of their estimator."""
    if any(math.isinf(exact.get(name, 0)) for name in ("bias", "variance")):
        reason = "heavy tails: in theory the variance is infinite"
        return Tails(ordered, reason, reason)
    found = tails_of(ordered)
    if "variance" in exact:
        found.may_lack_variance = False
    if not found.for_means and math.isinf(exact.get("kurtosis", 0)):
        found.for_spreads = "heavy tails: in theory the fourth moment is infinite"
    return found


def tail_size(count: int) -> int:
    """Return how many of the largest distances the tail is judged from."""
    return int(min(count / 5, 3 * math.sqrt(count)))


def is_light(some: ndarray, largest: float, count: int) -> bool:
    """Return whether the largest of `count` positive values is below what an exponential gives.

    `some` of the values, evenly spaced, give their mean and spread. An exponential's largest value
    lies about log(count) standard deviations above its mean, and this must be well short of it.
    """
    mean = some.sum() / len(some)
    deviations = some - mean
    spread = np.sqrt((deviations * deviations).sum() / len(some))
    return not largest - mean > 0.7 * math.log(count) * spread


def tails_of_unsorted(values: ndarray) -> Tails:
    """Return the tails of some positive values, sorting them only if the tail is not light."""
    if is_light(values[:: max(len(values) // 1024, 1)], values.max(), len(values)):
        return Tails(np.empty(0))
    found = tails_of(np.sort(values))
    found.ordered = _thinned(found.ordered)
    return found


def tails_of(ordered: Ordered) -> Tails:
    """Return the tails of R sorted values, from the M = min(R/5, 3√R) largest distances.

    Means are not trusted if ξ exceeds max(0.4, 0.2 + 2.5/√M). The error of a spread needs a fourth
    moment, so spreads are not trusted if ξ exceeds 0.25 + 2.5/√M either. Tails with no variance
    have a ξ and an outer shape that average about 0.49 or more, give or take 1/√M. The variance is
    shown to exist if that average is 3.5 standard errors lower, and under 0.36. Nothing is trusted
    if it is over 0.5.
    """
    count, found = len(ordered), Tails(ordered)
    excess = _excesses(ordered, tail_size(count), FEWEST_STEPS)
    if not len(excess) * (excess @ excess) > LIGHT * excess.sum() ** 2:
        return found
    shape, noise = pareto_shape(excess), 1 / math.sqrt(len(excess))
    if shape > max(SHAPE_FOR_MEANS, LIGHT_SHAPE + Z_ABOVE * noise):
        found.for_means = found.for_spreads = _reason(shape)
    elif shape > NO_FOURTH_MOMENT + Z_ABOVE * noise:
        found.for_spreads = _reason(shape)
    elif count >= FEWEST_TO_POOL:
        most = min(POOLED_WITHOUT_VARIANCE - Z_BELOW * noise, POOLED_WITH_VARIANCE)
        if shape <= most and found.is_clearly_below(2 * most - shape):
            return found
        pooled = shape if math.isnan(found.outer_shape) else (shape + found.outer_shape) / 2
        found.may_lack_variance = pooled > most
        if pooled > NO_VARIANCE:
            found.for_means = found.for_spreads = _reason(pooled)
    return found


def _excesses(ordered: Ordered, size: int, fewest_steps: int) -> ndarray:
    """Return the excesses of the `size` largest distances from the median, scaled to end at 1.

    Discrete values are made continuous: those that tie are spread over the gap below them, and
    those that tie with the threshold are left out. There are none if the tail has too few
    steps, or piles up at its end, as that of a bounded estimate does.
    """
    if size < FEWEST_IN_TAIL:
        return np.empty(0)
    ends = np.concatenate([ordered[: size + 1], ordered[-size - 1 :]])
    tail = np.sort(np.abs(ends - ordered[len(ordered) // 2]))[-size - 1 :]
    steps = np.flatnonzero(tail[1:] - tail[:-1] > 1e-9 * tail[1:])
    if len(steps) < fewest_steps or size - steps[-1] > MOST_AT_THE_END or math.isinf(tail[-1]):
        return np.empty(0)
    # With no variance, the largest distance is this near the threshold in one run of 3,000.
    if len(steps) < min(FEW_STEPS, size) and tail[-1] < math.sqrt(size / 8) * tail[0]:
        return np.empty(0)
    if len(steps) < size:
        # Within a gap, the share beyond a distance falls geometrically.
        rarity, last_of_each = -np.log(size + 1 - np.arange(size + 1)), np.append(steps, size)
        tail = np.interp(rarity[steps[0] :], rarity[last_of_each], tail[last_of_each])
    return (tail[1:] - tail[0]) / (tail[-1] - tail[0])


def pareto_shape(excess: ndarray) -> float:
    """Return Zhang and Stephens's estimate of ξ, from sorted excesses over a threshold.

    It averages θ = ξ/σ over a grid, weighted by the profile likelihood; ξ = mean log(1 + θx).
    """
    size = len(excess)
    points = 30 + int(math.sqrt(size))
    spread = np.sqrt(points / (np.arange(points) + 0.5)) - 1
    thetas = spread / (3 * excess[int(size / 4 + 0.5) - 1]) - 1 / excess[-1]
    if size > LONG_TAIL:
        shapes = kernels.scans.mean_logs(thetas, excess)
    else:
        products = thetas[:, None] * excess
        shapes = np.log1p(products, out=products).sum(1) / size
    likelihoods = size * (np.log(thetas / shapes) - shapes)
    weights = np.exp(likelihoods - likelihoods.max())
    return float(np.log1p(thetas @ weights / weights.sum() * excess).sum() / size)


def _reason(shape: float) -> str:
    missing = "mean" if shape >= 1 else "variance" if shape >= NO_VARIANCE else "fourth moment"
    return f"heavy tails (Pareto shape {shape:.2f}): the {missing} may not exist"
