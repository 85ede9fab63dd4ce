"""This module weighs what one cell says of a claim such as `Q ~ chi2(n - 1)`.

The Kolmogorov distance is the largest gap between two distribution functions. That of the simulated
estimates lies within a band around the true one (Dvoretzky, Kiefer and Wolfowitz, with Massart's
constant), whatever the distribution is. So the true distance is within as much of the one seen.
"""

import math
from collections.abc import Sequence
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray

from simstudy.analysis.cases import Case, evaluated
from simstudy.analysis.cells import CellSamples
from simstudy.analysis.evidence import BAD_LUCK, LEAST_GROWTH, REFUTED, SUPPORTED, Evidence
from simstudy.analysis.failures import Criteria
from simstudy.analysis.order_statistics import Ordered, OrderStatistics
from simstudy.analysis.passes import intersection
from simstudy.analysis.series_data import sample_of
from simstudy.analysis.statements import ClaimPart
from simstudy.errors import Invalid

TOLERANCE = 0.05  # the distance that must be ruled out for support, unless `within` gives another
ROUNDING = 1e-12  # the share of its size by which an estimate may miss a value that it stands for


def stated_cdf(part: ClaimPart, case: Case, x: ndarray) -> ndarray:
    """Return the distribution function that a claim states. Raises `Invalid`."""
    return evaluated(part.arithmetic.sides[:1], [case], x[None, :, None])[0][0]


def stated_quantiles(part: ClaimPart, case: Case, probabilities: ndarray) -> ndarray:
    """Return quantiles of the distribution that a claim states. Raises `Invalid`."""
    return evaluated(part.arithmetic.sides[1:2], [case], probabilities[None, :, None])[0][0]


def compare_distributions(
    part: ClaimPart, cases: Sequence[Case], samples: CellSamples, criteria: Criteria
) -> list[Evidence]:
    """Return the evidence on a stated distribution, in each of some cases of one cell."""
    return [_evidence(part, case, samples, criteria) for case in cases]


def _evidence(part: ClaimPart, case: Case, samples: CellSamples, criteria: Criteria) -> Evidence:
    (series,) = case.bound
    data = samples[series.estimator, series.target]
    rows = data.succeeded if criteria.given_success else data.having("signed estimate")
    rows = intersection([rows, data.scope, data.given("value")])
    used = data.count(rows)
    found = Evidence(part, case, used=used, total=data.total)
    if not used:
        found.note = f"{series.estimator} gave no estimate"
        return found
    failed = 0 if criteria.given_success else data.total - used
    count, risk = used + failed, 2 * NormalDist().cdf(-criteria.z)
    # A sample of its own has the estimates even where the truth differs by replication.
    ordered = sample_of(series, data.stored, data.level, data.passes, rows=rows).ordered
    placings = [_Placing(used, 0, 0), _Placing(count, 0, failed), _Placing(count, failed, 0)]
    try:
        seen, least, most = _distances(part, case, ordered, placings)
    except Invalid:
        seen = least = most = math.nan
    if math.isnan(seen):
        found.note = f"{part.texts[1]} is not a distribution here"
        return found
    band = math.sqrt(math.log(2 / risk) / (2 * count))
    found.failed, found.left, found.right = failed, seen, 0.0
    found.lower, found.upper = max(least - band, 0.0), min(most + band, 1.0)
    within = evaluated(part.arithmetic.sides[2:], [case], np.zeros((1, 1, 1)))
    allowed = float(within[0][0, 0]) if within else 0.0
    found.tolerance = allowed if within else TOLERANCE
    found.weight = (found.left - allowed) / band
    found.note = (
        f"the Kolmogorov distance from {part.texts[1]} is {found.left:.2g}, "
        f"with limits of {found.lower:.2g} and {found.upper:.2g}"
    )
    if found.lower > allowed:
        found.verdict = REFUTED
    elif found.upper < found.tolerance:
        found.verdict = SUPPORTED
    else:
        found.note += f", where support needs less than {found.tolerance:.2g}"
        # The distance seen holds noise of up to about half the band, which shrinks along with it.
        room = abs(found.tolerance - max(found.left - band / 2, 0)) - failed / count
        if room > 0:
            found.needed = data.total * max((BAD_LUCK * band / room) ** 2, LEAST_GROWTH)
    return found


class _Placing(NamedTuple):
    """A placing puts the failed ones of `total` replications below all the others, or above."""

    total: int
    added_below: int
    added_above: int

    def distances(self, below: Any, through: Any, before: ndarray, at: ndarray) -> ndarray:
        """Return the gaps between the empirical and the stated distribution functions.

        Each point has `below` estimates under it and `through` at or under it. The stated function
        is `before` just under the point, and `at` on it.
        """
        too_many = (through + self.added_below) / self.total - at
        return np.maximum(too_many, before - (below + self.added_above) / self.total)


def _distances(
    part: ClaimPart, case: Case, ordered: Ordered, placings: Sequence[_Placing]
) -> list[float]:
    """Return the Kolmogorov distance under each placing of the failed fits. Raises `Invalid`.

    Of a long sample only some order statistics are known. More are found between any two of them
    where the distance could be larger than any seen.
    """
    some = ordered.subsample if isinstance(ordered, OrderStatistics) else ordered
    finite = some[np.isfinite(some)]
    spread = finite[3 * len(finite) // 4] - finite[len(finite) // 4] if len(finite) else 0.0
    while True:
        if isinstance(ordered, OrderStatistics):
            x, below, through = ordered.knots
        else:
            x, below, through = ordered, np.arange(len(ordered)), np.arange(1, len(ordered) + 1)
        before, at = _on_either_side(part, case, x, spread)
        found = [
            float(placing.distances(below, through, before, at).max(initial=0))
            for placing in placings
        ]
        if not isinstance(ordered, OrderStatistics):
            return found
        could_exceed = np.zeros(len(x) - 1, bool)
        for placing, largest in zip(placings, found, strict=True):
            could_exceed |= (
                placing.distances(through[:-1], below[1:], before[1:], at[:-1]) > largest
            )
        if not len(gaps := 1 + np.flatnonzero(could_exceed & (through[:-1] < below[1:]))):
            return found
        ordered.split(gaps)


def _on_either_side(
    part: ClaimPart, case: Case, x: ndarray, spread: float
) -> tuple[ndarray, ndarray]:
    """Return P(X < x) and P(X ≤ x) under the stated distribution, allowing for rounding in x."""
    is_finite = np.isfinite(x)
    finite = x[is_finite]
    slack = ROUNDING * np.maximum(np.abs(finite), spread) + 1e-300
    sides = np.tile(1.0 * (x > 0), (2, 1))
    if len(finite):
        sides[:, is_finite] = [stated_cdf(part, case, finite + sign * slack) for sign in (-1, 1)]
    return sides[0], sides[1]
