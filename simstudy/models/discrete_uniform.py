"""This file estimates the ends of a run of serial numbers, as in the German tank problem.

There are N numbers from `low` to `high`, and n are drawn, with or without replacement. A gap is the
count of the numbers that lie beyond the least or the largest observation.
"""

import math
from functools import partial

import numpy as np
from numpy import ndarray

from simstudy.core.model import Block, Cell, Estimate, Estimator, Method, Params, Theory, from_size
from simstudy.core.streams import Stream
from simstudy.distributions import discrete_uniform
from simstudy.estimators import moments
from simstudy.estimators.moments import OfMoments
from simstudy.models._ends import (
    ENDS,
    OPTIONS,
    Extremes,
    are_true_ends,
    free_ends,
    known_end_bias,
    outward_signs,
)
from simstudy.models._of_distribution import model_of

MOST_SUMMED = 10**7  # the largest N for which exact theory is summed


def unseen_beyond(span: ndarray, n: int, ends: int, replaced: bool) -> ndarray:
    """Return an unbiased estimate of a gap.

    `ends` is the number of ends that are estimated. `span` counts the numbers from one extreme to
    the other, or to the known end.
    """
    if not replaced:
        return (span - n) / (n + 1 - ends)

    def log_missed(count: ndarray) -> ndarray:
        """Return the log of the probability that n draws from `count` numbers miss the last."""
        return n * np.log1p(-1 / np.maximum(count, 1))

    odds = np.expm1(-log_missed(span))
    return 1 / odds if ends == 1 else 1 / (odds / -np.expm1(log_missed(span - 1)) - 1)


def gap_moments(size: int, n: int, replaced: bool) -> tuple[float, float]:
    """Return the mean and the variance of a gap, where N is `size`. They are NaN if N is too large.

    With replacement, a gap is at least g with probability (1 − g/N)ⁿ.
    """
    if not replaced:
        mean = (size - n) / (n + 1)
        return mean, mean * n * (size + 1) / ((n + 1) * (n + 2))
    if size > MOST_SUMMED:
        return math.nan, math.nan
    gaps = np.arange(1, size)
    at_least = np.exp(n * np.log1p(-gaps / size))
    mean = float(at_least.sum())
    return mean, float((2 * gaps - 1) @ at_least) - mean * mean


def from_extremes(cell: Cell, fixed: Params | None, unbiased: bool) -> Estimator:
    """Bind the least and the largest observation, each moved outward by a gap if `unbiased`."""
    n, known = cell.n, fixed or {}
    free, replaced = free_ends(known), discrete_uniform.is_replaced(cell.params)
    outward = outward_signs(known)

    def fit(block: Block, rng: Stream) -> Estimate:
        extremes = Extremes.of(block, known)
        value = extremes.free.T
        if unbiased:
            gap = unseen_beyond(extremes.span + 1, n, len(free), replaced)
            value = value + outward * gap[:, None]
        return Estimate(value, failures=extremes.failures)

    def theory() -> Theory:
        if not are_true_ends(known, cell):
            return Theory()
        mean, variance = gap_moments(discrete_uniform.size(cell.params), n, replaced)
        if not unbiased:
            return Theory({"bias": -outward * mean, "variance": variance})
        if replaced:
            return Theory({"bias": 0})
        # The error is linear in the two gaps, whose correlation is −1/n.
        factor = ((n + 1) / n) ** 2 if known else (n + 1) / (n - 1)
        return Theory({"bias": 0, "variance": factor * variance})

    estimator = Estimator(free, fit, (), theory)
    return from_size(len(free) if unbiased else 1, estimator, cell)


def from_mean(cell: Cell, fixed: Params | None) -> Estimator:
    """Bind the ends that match the sample's mean and variance.

    The variance of N numbers is (N² − 1) / 12. With one end fixed, the other is its mirror image
    in x̄.
    """
    known = fixed or {}

    @OfMoments
    def fit(means: ndarray, squares: ndarray) -> Estimate:
        if known:
            return Estimate(2 * means - sum(known.values()))
        half = (np.sqrt(12 * squares / cell.n + 1) - 1) / 2
        return Estimate(np.column_stack([means - half, means + half]))

    def theory() -> Theory:
        if not known:
            return Theory()
        bias = known_end_bias(known, cell)
        return Theory({"bias": bias, "variance": 4 * moments.mean(cell).theory().exact["variance"]})

    return Estimator(free_ends(known), fit, (), theory)


MODEL = model_of(
    discrete_uniform.DISTRIBUTION,
    {
        "mle": Method(
            "the least and the largest observation", partial(from_extremes, unbiased=False), OPTIONS
        ),
        "umvue": Method(
            "the extremes moved outward by a mean gap: unbiased, with least variance",
            partial(from_extremes, unbiased=True),
            OPTIONS,
        ),
        "moments": Method("the method of moments", from_mean, OPTIONS),
    },
    truths=lambda params: {end: float(params[end]) for end in ENDS},
)
