"""Estimators of a uniform's ends, with their exact theory."""

import math
from functools import partial

import numpy as np
from numpy import ndarray

from simstudy.core.model import Block, Cell, Estimate, Estimator, Method, Params, Theory
from simstudy.core.streams import Stream
from simstudy.distributions import uniform
from simstudy.distributions.numerical.statistics import row_extremes
from simstudy.estimators.moments import OfMoments
from simstudy.models._ends import BEYOND_FIXED, ENDS, OPTIONS, OUTWARD, free_ends
from simstudy.models._of_distribution import model_of


def from_extremes(cell: Cell, fixed: Params | None, unbiased: bool) -> Estimator:
    """Bind the least and the largest observation, moved outward by one mean gap if `unbiased`.

    The gap between an end and its extreme is the width times a Beta(1, n) variable, and is
    independent of the data's shape. That gives the standard error and an exact interval.
    """
    n, known = cell.n, fixed or {}
    free = free_ends(known)
    outward = np.array([OUTWARD[end] for end in free])
    gaps = n + 1 - len(free)  # between the two ends that the data and `fixed` give
    push = 1 / gaps if unbiased and gaps else 0.0
    # Var(gap - push * range) for a width of 1, from the Dirichlet distribution of the n + 1 gaps.
    spread = (n + 2 * push * gaps + push**2 * gaps * len(free)) / ((n + 1) ** 2 * (n + 2))

    def fit(block: Block, rng: Stream) -> Estimate:
        seen = dict(zip(ENDS, row_extremes(block), strict=True))
        ends = {**seen, **known}
        edge = np.array([seen[end] for end in free])
        span = ends["high"] - ends["low"] if gaps else np.full(block.rows, np.nan)
        far = edge + outward[:, None] * span * ((1 - cell.level) ** (-1 / max(gaps, 1)) - 1)
        outside = (seen["low"] < ends["low"]) | (seen["high"] > ends["high"])
        return Estimate(
            (edge + outward[:, None] * push * span if unbiased else edge).T,
            (span * (n + 1) / max(gaps, 1) * math.sqrt(spread))[:, None],
            np.minimum(edge, far).T,
            np.maximum(edge, far).T,
            failures={BEYOND_FIXED: outside},
        )

    def theory() -> Theory:
        if any(value != cell.params[end] for end, value in known.items()):
            return Theory()
        width = cell.params["high"] - cell.params["low"]
        bias = 0 if unbiased else -outward * width / (n + 1)
        coverage = cell.level if gaps else math.nan
        return Theory({"bias": bias, "variance": width * width * spread, "coverage": coverage})

    return Estimator(free, fit, ("se", "interval"), theory)


def from_mean(cell: Cell, fixed: Params | None) -> Estimator:
    """Bind the estimator x̄ ∓ √3·σ̂. With one end fixed, the other is its mirror image in x̄."""
    known = fixed or {}

    @OfMoments
    def fit(means: ndarray, squares: ndarray) -> Estimate:
        if known:
            return Estimate(2 * means - sum(known.values()))
        return Estimate(np.array([*uniform.from_moments(means, squares / cell.n).values()]).T)

    def theory() -> Theory:
        width = cell.params["high"] - cell.params["low"]
        if not known:
            return Theory(asymptotic={"variance": 2 / 15 * width * width / cell.n})
        bias = sum(cell.params[end] - value for end, value in known.items())
        return Theory({"bias": bias, "variance": width * width / (3 * cell.n)})

    return Estimator(free_ends(known), fit, (), theory)


MODEL = model_of(
    uniform.DISTRIBUTION,
    {
        "mle": Method(
            "the least and the largest observation, with exact intervals",
            partial(from_extremes, unbiased=False),
            OPTIONS,
        ),
        "umvue": Method(
            "the extremes moved outward by one mean gap: unbiased, with least variance",
            partial(from_extremes, unbiased=True),
            OPTIONS,
        ),
        "moments": Method("the method of moments", from_mean, OPTIONS),
    },
)
