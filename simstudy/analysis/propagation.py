"""This module finds left minus right, with its error, for any arithmetic of quantities.

The error is the delta method's, from the quantities' joint influence, so it uses the pairing of
estimators on the same data. Each side is also evaluated at the ends of each quantity's interval,
and whatever a straight line misses there widens the result: `abs` and squares need that near 0.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy import ndarray

from simstudy.analysis.quantities import Quantity, weighted_sum
from simstudy.analysis.sample import CHUNK
from simstudy.errors import Invalid

UNDEFINED = "the formula is undefined within the Monte Carlo error"


@dataclass(slots=True)
class Difference:
    """A difference holds the two sides of a comparison in one case.

    `error` has left − right as its value. `tolerance` is NaN unless the claim gives one.
    """

    left: float
    right: float
    tolerance: float
    error: Quantity
    widest: float = 0.0
    """This is the largest mcse that one term brings, before any pairing."""
    right_reach: float = 0.0
    """The right side may be this far from its true value."""


def propagate(
    formulas: Callable[[ndarray], list[ndarray]],
    quantities: Sequence[Sequence[Quantity]],
    z: float,
    has_tolerance: bool = False,
) -> list[Difference]:
    """Return the difference in each of some cases. `quantities` has a row of terms for each case.

    `formulas` takes values of the terms as cases × points × terms. It gives, each as cases ×
    points: the left side, the right side, the tolerance if there is one, and then any divisors.
    """
    k = len(quantities[0])
    numbers = [(q.value, q.error, q.theory, q.below, q.above) for row in quantities for q in row]
    values, errors, theory, *slack = np.reshape(numbers, (-1, k, 5)).transpose(2, 0, 1)
    reach = z * errors + np.maximum(*slack)
    steps = np.maximum(reach / z, 1e-9 * np.abs(values)) + 1e-300
    # Each term is moved both ways: a little for the slopes, and to its limits for the curvature.
    near, far = steps[:, None] * np.eye(k), reach[:, None] * np.eye(k)
    if k > 1:
        far += np.array([_correlated_moves(row, z) for row in quantities])
    points = values[:, None] + np.concatenate([0 * near[:, :1], near, -near, far, -far], 1)
    points[:, 0] = values
    try:
        results = formulas(np.concatenate([points, theory[:, None]], 1))
    except Invalid as problem:
        return [
            Difference(math.nan, math.nan, math.nan, Quantity(unreliable_reason=str(problem)))
            for _ in quantities
        ]
    in_theory = results[0][:, -1] - results[1][:, -1]
    left, right, *others = (each[:, :-1] for each in results)
    tolerances = others.pop(0)[:, 0] if has_tolerance else np.full(len(quantities), np.nan)
    own, theirs = ((f[:, 1 : k + 1] - f[:, k + 1 : 2 * k + 1]) / (2 * steps) for f in (left, right))
    slopes = own - theirs
    line = (far @ slopes[..., None]).swapaxes(1, 2) * [[1], [-1]]
    moved = (left - left[:, :1]) - (right - right[:, :1])
    missed = moved[:, 2 * k + 1 :].reshape(-1, 2, k) - line
    for divisor in others:  # one that changes sign leaves the formula undefined in between
        missed[divisor.min(1) * divisor.max(1) <= 0] = np.nan
    right_reaches = (np.abs(theirs) * reach).sum(1)
    belows, aboves = -missed.min(1, initial=0).sum(1), missed.max(1, initial=0).sum(1)
    widests = np.abs(slopes * np.where(errors > 0, errors, reach / z)).max(1)
    # The part of a move that is the same in both directions is scaled down to one standard error.
    curvatures = (np.abs(missed.mean(1)) * errors / (reach + 1e-300)).max(1)
    table = (
        left[:, 0],
        right[:, 0],
        tolerances,
        in_theory,
        slopes,
        right_reaches,
        belows,
        aboves,
        widests,
        curvatures,
    )
    found = []
    rows = zip(quantities, *(each.tolist() for each in table), strict=True)
    for row, a, b, tolerance, exact, slope, right_reach, below, above, widest, curvature in rows:
        error = weighted_sum(row, slope)
        error.value, error.below, error.above = a - b, error.below + below, error.above + above
        error.theory = math.nan if any(math.isnan(q.theory) for q in row) else exact
        error.rounding += 4e-15 * (abs(a) + abs(b)) if math.isfinite(a - b) else 0
        if curvature > error.rounding:
            error.from_curvature = max(error.from_curvature, curvature)
        if math.isnan(a - b + below + error.mcse) and not math.isinf(b):
            error.unreliable_reason = error.unreliable_reason or UNDEFINED
        if has_tolerance and not tolerance >= 0:
            error.unreliable_reason = error.unreliable_reason or f"`within` is {tolerance:g}"
        found.append(Difference(a, b, tolerance, error, widest, right_reach))
    return found


def _correlated_moves(row: Sequence[Quantity], z: float) -> ndarray:
    """Return a matrix whose entry (i, j) is the expected move of j when i moves by z mcse."""
    moves = np.zeros((len(row), len(row)))
    starts = {at: q.influence.first(CHUNK) for at, q in enumerate(row) if q.mcse and q.influence}
    if varying := list(starts):
        first = np.array(list(starts.values()), np.float64)
        products = first @ first.T
        lengths = np.sqrt(products.diagonal()) + 1e-300
        mcse = np.array([row[at].mcse for at in varying])
        moves[np.ix_(varying, varying)] = products / lengths / lengths[:, None] * (z * mcse)
        np.fill_diagonal(moves, 0)
    return moves
