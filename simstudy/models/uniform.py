"""The uniform distribution. Its params move the support, so it has no Cramér–Rao bound."""

import math
from functools import partial

import numpy as np
from numpy import ndarray

from simstudy import kernels
from simstudy.errors import Invalid, shown
from simstudy.estimators.moments import OfMoments, row_extremes
from simstudy.model import (
    Block,
    Cell,
    Estimate,
    Estimator,
    Method,
    Model,
    Params,
    Population,
    Theory,
)
from simstudy.params import REAL, Custom, Param, Scope, read_all, refuse
from simstudy.streams import Stream

ENDS = ("low", "high")
OUTWARD = {"low": -1, "high": 1}


def prepare(params: Params, n: int) -> Params:
    if params["high"] <= params["low"]:
        message = f"high is {shown(params['high'])}; it must be above low ({shown(params['low'])})"
        raise Invalid(message, ("high",))
    return params


def sample(rng: Stream, rows: int, n: int, params: Params) -> ndarray:
    return kernels.draws.uniform(rng, rows, n, params["low"], params["high"])


def population(params: Params) -> Population:
    width = params["high"] - params["low"]
    centre = params["low"] + width / 2
    return Population(centre, width / math.sqrt(12), centre, -1.2, 1 / width, symmetric=True)


def from_extremes(cell: Cell, fixed: Params | None, unbiased: bool) -> Estimator:
    """The least and the largest observation, each moved outward by one mean gap if `unbiased`.

    The gap between an end and its extreme is the width times a Beta(1, n) variable, and is
    independent of the data's shape. That gives the standard error and an exact interval.
    """
    n, known = cell.n, fixed or {}
    free = [end for end in ENDS if end not in known]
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
            failures={"an observation lies beyond the fixed end": outside},
        )

    def theory() -> Theory:
        if any(value != cell.params[end] for end, value in known.items()):
            return Theory()
        width = cell.params["high"] - cell.params["low"]
        bias = 0 if unbiased else -outward * width / (n + 1)
        coverage = cell.level if gaps else math.nan
        return Theory({"bias": bias, "variance": width * width * spread, "coverage": coverage})

    return Estimator(tuple(free), fit, ("se", "interval"), theory)


def moments(cell: Cell, fixed: Params | None) -> Estimator:
    """x̄ ∓ √3·σ̂; with one end fixed, its mirror image in x̄."""
    known = fixed or {}
    free = tuple(end for end in ENDS if end not in known)

    @OfMoments
    def fit(means: ndarray, squares: ndarray) -> Estimate:
        if known:
            return Estimate(2 * means - sum(known.values()))
        return Estimate((means + np.sqrt(3 * squares / cell.n) * [[-1], [1]]).T)

    def theory() -> Theory:
        width = cell.params["high"] - cell.params["low"]
        if not known:
            return Theory(asymptotic={"variance": 2 / 15 * width * width / cell.n})
        bias = sum(cell.params[end] - value for end, value in known.items())
        return Theory({"bias": bias, "variance": width * width / (3 * cell.n)})

    return Estimator(free, fit, (), theory)


def one_end(value: object, name: str, scope: Scope) -> Params:
    ends = read_all({end: Param(end, REAL, None) for end in ENDS}, value, scope, "param")
    known = {end: number for end, number in ends.items() if number is not None}
    if len(known) != 1:
        raise refuse(name, value, "one of the two ends, such as {low: 0}")
    return known


OPTIONS = {
    "fixed": Param(
        "an end that is known, such as {low: 0}", Custom(one_end, "a map", {"type": "object"}), None
    )
}

MODEL = Model(
    name="uniform",
    about="independent draws, all equally likely between two ends",
    params={"low": Param("the lower end"), "high": Param("the upper end")},
    example={"low": 1, "high": 4},
    prepare=prepare,
    sample=sample,
    population=population,
    scales=lambda params: dict.fromkeys(ENDS, params["high"] - params["low"]),
    estimators={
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
        "moments": Method("the method of moments", moments, OPTIONS),
    },
    mistaken={
        **dict.fromkeys(("a", "min", "loc"), "use low, with the same value"),
        **dict.fromkeys(("b", "max", "theta"), "use high, with the same value"),
        "scale": "use high, which is low + scale",
    },
)
