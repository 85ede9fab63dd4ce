"""What one cell says of a claim such as `Q ~ chi2(n - 1)`.

The Kolmogorov distance is the largest gap between two distribution functions. That of the simulated
estimates lies within a band around the true one (Dvoretzky, Kiefer and Wolfowitz, with Massart's
constant), whatever the distribution is. So the true distance is within as much of the one seen.
"""

import math
from collections.abc import Sequence
from statistics import NormalDist

import numpy as np
from numpy import ndarray

from simstudy.analysis.cases import Case, evaluated
from simstudy.analysis.cells import CellSamples
from simstudy.analysis.evidence import REFUTED, SUPPORTED, Evidence
from simstudy.analysis.failures import Criteria
from simstudy.analysis.series_data import intersection
from simstudy.analysis.statements import Part
from simstudy.errors import Invalid

TOLERANCE = 0.05  # the distance that must be ruled out for support, unless `within` gives another
ROUNDING = 1e-12  # the share of its size by which an estimate may miss a value that it stands for


def stated_cdf(part: Part, case: Case, x: ndarray) -> ndarray:
    """The distribution function that a claim states. Raises `Invalid`."""
    return evaluated(part.arithmetic.sides[:1], [case], x[None, :, None])[0][0]


def stated_quantiles(part: Part, case: Case, probabilities: ndarray) -> ndarray:
    return evaluated(part.arithmetic.sides[1:2], [case], probabilities[None, :, None])[0][0]


def compare_distributions(
    part: Part, cases: Sequence[Case], samples: CellSamples, criteria: Criteria
) -> list[Evidence]:
    return [_evidence(part, case, samples, criteria) for case in cases]


def _evidence(part: Part, case: Case, samples: CellSamples, criteria: Criteria) -> Evidence:
    (series,) = case.bound
    data = samples[series.estimator, series.target]
    rows = data.succeeded if criteria.given_success else data.having("signed estimate")
    rows = intersection([rows, data.scope])
    x = np.sort(data.stored.value if rows is None else data.stored.value[rows])
    x = x[~np.isnan(x)]
    found = Evidence(part, case, used=len(x), total=data.total)
    if not len(x):
        found.note = f"{series.estimator} gave no estimate"
        return found
    try:
        before, through = _on_either_side(part, case, x)
    except Invalid:
        before = through = np.array([np.nan])
    if np.isnan(before).any() or np.isnan(through).any():
        found.note = f"{part.texts[1]} is not a distribution here"
        return found

    def distance(count: int, added_below: int, added_above: int) -> float:
        """The distance if so many of `count` replications were beyond all the others, each way."""
        ranks = np.arange(len(x))
        too_many = (ranks + 1 + added_below) / count - through
        too_few = before - (ranks + added_above) / count
        return float(max(too_many.max(), too_few.max(), 0.0))

    found.failed = failed = 0 if criteria.given_success else data.total - len(x)
    count, risk = len(x) + failed, 2 * NormalDist().cdf(-criteria.z)
    band = math.sqrt(math.log(2 / risk) / (2 * count))
    found.left, found.right = distance(len(x), 0, 0), 0.0
    found.lower = max(distance(count, 0, failed) - band, 0.0)
    found.upper = min(distance(count, failed, 0) + band, 1.0)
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
            found.needed = data.total * max((1.75 * band / room) ** 2, 1.5)
    return found


def _on_either_side(part: Part, case: Case, x: ndarray) -> tuple[ndarray, ndarray]:
    """P(X < x) and P(X ≤ x) under the stated distribution, for ordered values."""
    is_finite = np.isfinite(x)
    finite = x[is_finite]
    spread = finite[3 * len(finite) // 4] - finite[len(finite) // 4] if len(finite) else 0.0
    slack = ROUNDING * np.maximum(np.abs(finite), spread) + 1e-300
    sides = np.tile(1.0 * (x > 0), (2, 1))
    if len(finite):
        sides[:, is_finite] = [stated_cdf(part, case, finite + way * slack) for way in (-1, 1)]
    return sides[0], sides[1]
