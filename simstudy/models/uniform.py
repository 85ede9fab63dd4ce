"""This file has the estimators of a uniform's ends, with their exact theory."""

import math
from functools import partial

import numpy as np
from numpy import ndarray

from simstudy.core.model import Block, Cell, Estimate, Estimator, Method, Params, Theory
from simstudy.core.streams import Stream
from simstudy.distributions import uniform
from simstudy.estimators.moments import OfMoments
from simstudy.models._ends import (
    OPTIONS,
    Extremes,
    are_true_ends,
    free_ends,
    known_end_bias,
    outward_signs,
)
from simstudy.models._of_distribution import model_of


def from_extremes(cell: Cell, fixed: Params | None, unbiased: bool) -> Estimator:
    """Bind the least and the largest observation, moved outward by one mean gap if `unbiased`.

    The n observations cut the support into n + 1 gaps, whose shares of the width are jointly
    Dirichlet(1, ..., 1). The span is the sum of all the gaps but those beyond the free ends. The
    ratio of an outer gap to the span is a pivot, which gives an exact interval.
    """
    n, known = cell.n, fixed or {}
    free, outward = free_ends(known), outward_signs(known)
    gaps = n + 1 - len(free)  # within the span
    step = 1 / gaps if unbiased and gaps else 0.0  # the outward move, as a share of the span
    # This is the variance of (outer gap − step · span) if the width is 1.
    unit_variance = (n + 2 * step * gaps + step**2 * gaps * len(free)) / ((n + 1) ** 2 * (n + 2))

    def fit(block: Block, rng: Stream) -> Estimate:
        extremes = Extremes.of(block, known)
        span = extremes.span if gaps else np.full(block.rows, np.nan)
        inner = extremes.free
        outer = inner + outward[:, None] * span * ((1 - cell.level) ** (-1 / max(gaps, 1)) - 1)
        return Estimate(
            value=(inner + outward[:, None] * step * span if unbiased else inner).T,
            se=(span * (n + 1) / max(gaps, 1) * math.sqrt(unit_variance))[:, None],
            lower=np.minimum(inner, outer).T,
            upper=np.maximum(inner, outer).T,
            failures=extremes.failures,
        )

    def theory() -> Theory:
        if not are_true_ends(known, cell):
            return Theory()
        width = cell.params["high"] - cell.params["low"]
        bias = 0 if unbiased else -outward * width / (n + 1)
        coverage = cell.level if gaps else math.nan
        variance = width * width * unit_variance
        return Theory({"bias": bias, "variance": variance, "coverage": coverage})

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
        bias = known_end_bias(known, cell)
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
