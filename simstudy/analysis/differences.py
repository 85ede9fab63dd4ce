"""Left minus right, with its error, for any arithmetic of quantities.

The error is the delta method's, from the quantities' joint influence, so it uses the pairing of
estimators on the same data. Each side is also evaluated at the ends of each quantity's interval,
and whatever a straight line misses there widens the result: `abs` and squares need that near 0.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
from numpy import ndarray

from simstudy.analysis.cases import Case, evaluated
from simstudy.analysis.cells import CellSamples
from simstudy.analysis.quantities import Quantity, pooled, quantity
from simstudy.analysis.sample import Sample
from simstudy.analysis.statements import Arithmetic, Term
from simstudy.errors import Invalid
from simstudy.store.index import Series


@dataclass(slots=True)
class Difference:
    """`error` has left − right as its value. `tolerance` is NaN unless the claim gives one."""

    left: float
    right: float
    tolerance: float
    error: Quantity
    widest: float = 0.0
    """The largest mcse that one term brings, before any pairing."""
    right_reach: float = 0.0
    """How far the right side may be from its true value."""

    def limits(self, z: float) -> tuple[float, float]:
        """The interval at the normal quantile z, extended on its skewed side.

        Where a few replications carry the error, a run that lacks them has too small a value, mcse
        and lean λ all at once. The extension, z²λ(1 + 2zλ) mcse, is calibrated for that.
        """
        error = self.error
        half = z * error.mcse + error.rounding + 2 * abs(error.drift)
        skewed = z * z * error.lean * (1 + 2 * z * abs(error.lean)) * error.mcse
        return (
            error.value - half - error.below + min(skewed, 0),
            error.value + half + error.above + max(skewed, 0),
        )


def simulated(
    arithmetic: Arithmetic, cases: Sequence[Case], samples: CellSamples, z: float
) -> list[Difference]:
    """The difference in each of some cases of one cell."""
    terms = zip(arithmetic.terms, cases[0].bound, strict=True)
    sums = {term: bound for term, bound in terms if isinstance(term, Arithmetic)}
    rivals: dict[str, list[Series]] = {}
    for term, inner in ((term, each) for term, bound in sums.items() for each in bound):
        rivals.setdefault(inner.target, []).extend(_rivals(term, inner, samples))
    totals = {term: _total(term, bound, samples, z, rivals) for term, bound in sums.items()}
    match arithmetic.terms:
        case [Term(measure)] if measure != "relative_efficiency":  # nothing to pair
            own = (samples[case.bound[0].estimator, case.bound[0].target] for case in cases)
            quantities = [[quantity(measure, sample, z)] for sample in own]
        case _:
            quantities = [
                _quantities(arithmetic, c, samples, z, _rivals(arithmetic, c, samples), totals)
                for c in cases
            ]
    return differences(arithmetic, cases, quantities, z)


def _rivals(arithmetic: Arithmetic, case: Case, samples: CellSamples) -> list[Series]:
    """The series outside any sum that are compared on their common replications."""
    found = []
    for term, series in zip(arithmetic.terms, case.bound, strict=True):
        if isinstance(term, Term) and term.measure != "failure_rate":
            found.append(series)
            if term.measure == "relative_efficiency":
                found.append(samples[series.reference, series.target].series)
    return found


def _quantities(
    arithmetic: Arithmetic,
    case: Case,
    samples: CellSamples,
    z: float,
    rivals: list[Series],
    totals: Mapping[Arithmetic, Quantity],
) -> list[Quantity]:
    every = (samples[each.estimator, each.target] for each in rivals)
    failing = [each for each in every if each.count < each.total]

    def common(estimator: str, target: str) -> Sample:
        return reduce(Sample.beside, failing, samples[estimator, target])

    found = []
    for term, series in zip(arithmetic.terms, case.bound, strict=True):
        if isinstance(term, Arithmetic):
            found.append(totals[term])
        elif term.measure == "failure_rate":
            found.append(quantity(term.measure, samples[series.estimator, series.target], z))
        else:
            relative = term.measure == "relative_efficiency"
            reference = common(series.reference, series.target) if relative else None
            sample = common(series.estimator, series.target)
            found.append(quantity(term.measure, sample, z, reference))
    return found


def _total(
    arithmetic: Arithmetic,
    cases: Sequence[Case],
    samples: CellSamples,
    z: float,
    rivals: Mapping[str, list[Series]],
) -> Quantity:
    """A sum over targets, a few at a time so that memory does not grow with their number."""
    weight, step = 1 / len(cases) if arithmetic.average else 1.0, samples.together
    total: list[Quantity] = []
    for at in range(0, len(cases), step):
        some = cases[at : at + step]
        quantities = [_quantities(arithmetic, c, samples, z, rivals[c.target], {}) for c in some]
        added = [*total, *(each.error for each in differences(arithmetic, some, quantities, z))]
        weights = [1.0] * len(total) + [weight] * len(some)
        total = [pooled(added, weights)]
        total[0].value = sum(w * each.value for w, each in zip(weights, added, strict=True))
    return total[0]


def differences(
    arithmetic: Arithmetic, cases: Sequence[Case], quantities: list[list[Quantity]], z: float
) -> list[Difference]:
    """`quantities` has a row for each case, and in it one for each term."""
    k = len(arithmetic.terms)
    numbers = [x for row in quantities for q in row for x in (q.value, q.mcse, q.below, q.above)]
    values, errors, *slack = np.reshape(numbers, (-1, k, 4)).transpose(2, 0, 1)
    reach = z * errors + np.maximum(*slack)
    steps = np.maximum(reach / z, 1e-9 * np.abs(values)) + 1e-300
    near, far = steps[:, None] * np.eye(k), reach[:, None] * np.eye(k)
    if k > 1:
        far += np.array([_dragged(row, z) for row in quantities])
    points = values[:, None] + np.concatenate([0 * near[:, :1], near, -near, far, -far], 1)
    try:
        left, right, *others = evaluated(arithmetic.sides + arithmetic.divisors, cases, points)
    except Invalid as problem:
        blank = Difference(math.nan, math.nan, math.nan, Quantity(doubt=str(problem)))
        return [blank] * len(cases)
    given = len(arithmetic.sides) > 2
    tolerances = others.pop(0)[:, 0] if given else np.full(len(cases), np.nan)
    own, theirs = ((f[:, 1 : k + 1] - f[:, k + 1 : 2 * k + 1]) / (2 * steps) for f in (left, right))
    slopes = own - theirs
    line = (far @ slopes[..., None]).swapaxes(1, 2) * [[1], [-1]]
    moved = (left - left[:, :1]) - (right - right[:, :1])
    missed = moved[:, 2 * k + 1 :].reshape(-1, 2, k) - line
    for divisor in others:
        missed[divisor.min(1) * divisor.max(1) <= 0] = np.nan
    table = (
        *(left[:, 0], right[:, 0], tolerances, slopes, (np.abs(theirs) * reach).sum(1)),
        *(-missed.min(1, initial=0).sum(1), missed.max(1, initial=0).sum(1)),
        np.abs(slopes * np.where(errors > 0, errors, reach / z)).max(1),
    )
    found = []
    rows = zip(quantities, *(each.tolist() for each in table), strict=True)
    for row, a, b, tolerance, slope, right_reach, below, above, widest in rows:
        error = pooled(row, slope)
        error.value, error.below, error.above = a - b, error.below + below, error.above + above
        error.rounding += 4e-15 * (abs(a) + abs(b)) if math.isfinite(a - b) else 0
        if math.isnan(a - b + below + error.mcse) and not math.isinf(b):
            error.doubt = error.doubt or "the claim is undefined within the Monte Carlo error"
        if given and not tolerance >= 0:
            error.doubt = error.doubt or f"`within` is {tolerance:g}"
        found.append(Difference(a, b, tolerance, error, widest, right_reach))
    return found


def _dragged(row: list[Quantity], z: float) -> ndarray:
    """Entry (i, j) is how far quantity j is expected to move when i moves by z mcse."""
    moves = np.zeros((len(row), len(row)))
    if varying := [at for at, each in enumerate(row) if each.mcse and each.influence is not None]:
        first = np.array([row[at].influence[:8192] for at in varying], np.float64)
        products = first @ first.T
        lengths = np.sqrt(products.diagonal()) + 1e-300
        mcse = np.array([row[at].mcse for at in varying])
        moves[np.ix_(varying, varying)] = products / lengths / lengths[:, None] * (z * mcse)
        np.fill_diagonal(moves, 0)
    return moves


def is_single(arithmetic: Arithmetic) -> Term | None:
    """The measure that the left side consists of, if it is nothing more."""
    first = arithmetic.terms[0]
    return first if arithmetic.sides[0].text == "`#0`" and isinstance(first, Term) else None
