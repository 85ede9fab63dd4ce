"""What one cell says of a comparison, or of `same`."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from simstudy.analysis.cases import Case, evaluated
from simstudy.analysis.cells import CellSamples
from simstudy.analysis.differences import Difference, is_single, simulated
from simstudy.analysis.measures import RATES
from simstudy.analysis.statements import Part, Term

SUPPORTED, REFUTED, INCONCLUSIVE = ("supported", "refuted", "inconclusive")
UNSTATED_SIZE = 100
"""The n that sets the tolerance of an equality with 0, for estimates that state none."""


@dataclass(slots=True)
class Evidence:
    """`lower` and `upper` are limits of left − right, simultaneous over the claim's cases."""

    part: Part
    case: Case
    verdict: str = INCONCLUSIVE
    left: float = math.nan
    right: float = math.nan
    mcse: float = math.nan
    lower: float = math.nan
    upper: float = math.nan
    tolerance: float = math.nan
    used: int = 0
    total: int = 0
    note: str = ""
    """In words, what the numbers do not say: a doubt, or the result of a named claim."""
    weight: float = 0.0
    """How strongly it speaks against the claim, in half-widths of the interval."""
    needed: float = math.nan
    """How many replications should settle it, if it is inconclusive and any number would."""
    fine: float = math.inf
    """The finer tolerance that one cell of each scenario must meet."""

    @property
    def excess(self) -> float:
        """The largest departure from the claim that the interval allows."""
        operator = self.part.operator[0]
        return {"<": self.upper, ">": -self.lower, "=": max(self.upper, -self.lower)}[operator]

    def needed_within(self, tolerance: float) -> float:
        """The replications that should bring the interval that near, if the claim is true."""
        room = tolerance + max(-self.departure, 0)
        return _needed(self, room) if room > 0 else math.nan

    @property
    def departure(self) -> float:
        difference = self.left - self.right
        return {"<": difference, ">": -difference, "=": abs(difference)}[self.part.operator[0]]


def _needed(found: Evidence, room: float) -> float:
    """Intervals shrink as 1/√R; three quarters of the half-width again allows for bad luck."""
    half = (found.upper - found.lower) / 2
    return found.total * max(min(1.75 * half / room, 1e100) ** 2, 1.5)


def compare(part: Part, cases: Sequence[Case], samples: CellSamples, z: float) -> list[Evidence]:
    """The evidence in each of some cases of one cell."""
    z += (z**3 + z) / (4 * max(samples.count - 1, 1))  # from the normal quantile to Student's
    found = simulated(part.arithmetic, cases, samples, z)
    for case, difference in zip(cases, found, strict=True):
        if reason := case.unreliable_reason:
            difference.error = replace(difference.error, doubt=reason, fewest=0)
    origins = _origins(part, cases)
    return [
        weigh(part, case, difference, z, samples.count, origin)
        for case, difference, origin in zip(cases, found, origins, strict=True)
    ]


def _origins(part: Part, cases: Sequence[Case]) -> list[float]:
    """What the right side's size is measured from, so that `mean == truth` is `bias == 0`."""
    terms = part.arithmetic.terms
    if all(isinstance(each, Term) and each.measure == "mean" for each in terms):
        truths = np.array([[[series.truth for series in case.bound]] for case in cases])
        (origins,) = evaluated(part.arithmetic.sides[:1], cases, truths)
        return np.where(np.isfinite(origins), origins, 0)[:, 0].tolist()
    return [0.0] * len(cases)


def weigh(
    part: Part, case: Case, difference: Difference, z: float, total: int, origin: float = 0.0
) -> Evidence:
    error, operator = difference.error, part.operator
    lower, upper = difference.limits(z) if math.isfinite(error.value) else (error.value,) * 2
    found = Evidence(
        *(part, case, INCONCLUSIVE, difference.left, difference.right, error.mcse, lower, upper),
        *(difference.tolerance, error.used, total, error.doubt),
    )
    if error.doubt or math.isnan(error.value):
        found.lower = found.upper = math.nan
        found.note = error.doubt or "the claim is undefined"
        if error.fewest:
            found.needed = error.fewest * max(total, 1) / max(error.used, 1)
        return found
    given = not math.isnan(difference.tolerance)
    allowed = difference.tolerance if given else 0.0
    least = {"<": lower, ">": -upper, "=": max(lower, -upper)}[operator[0]]
    half = (upper - lower) / 2 if math.isfinite(error.value) else 1.0
    found.weight = (found.departure - allowed) / (half or 1e-300)
    strict = operator in ("<", ">")
    if not (given or strict or part.kind == "rate"):
        found.tolerance, found.fine = _tolerances(found, difference, origin)
    limit = allowed if math.isnan(found.tolerance) else found.tolerance
    # A run that missed a heavy tail looks merely skewed, so refuting on that side takes more.
    caution = 3 * z**3 * error.lean**2 * error.mcse * (error.lean * error.value < 0)
    if least > allowed + caution:
        found.verdict = REFUTED
    elif least > allowed:
        found.needed = 4 * total
    elif found.excess < limit or (found.excess == limit and not strict):
        found.verdict = SUPPORTED
    elif limit != allowed:
        found.needed = found.needed_within(limit)
    elif half > 2 * error.rounding:
        found.needed = _needed(found, max(abs(found.departure - allowed), half / z))
    else:
        found.note = "the two sides were equal in every replication"
    return found


def _tolerances(found: Evidence, difference: Difference, origin: float) -> tuple[float, float]:
    """How near an equality must come in every cell, and in one cell of each scenario."""
    error, root = difference.error, math.sqrt(found.used)
    sd, size = max(error.mcse, difference.widest) * root, abs(difference.right - origin)
    quarter = 1 / (4 * math.sqrt(found.case.site.cell.n or UNSTATED_SIZE))
    floor = 3 * (error.rounding + 2 * abs(error.drift))
    single = is_single(found.part.arithmetic)
    if single and single.measure in (*RATES, "failure_rate") and len(found.case.bound) == 1:
        size = min(size, abs(1 - size))
        if size == 0:  # a rate that is never seen has no spread of its own
            return 0.01, math.inf
    fine = 0.15 * size if size > difference.right_reach + floor else sd * error.gain * quarter
    estimators = {each.estimator for each in found.case.all_series()}
    measures = {each.measure for each in found.part.arithmetic.own}
    if len(estimators) > 1 or "relative_efficiency" in measures:
        # Rivals often differ by O(1/n), which is far less than 15%.
        fine = min(fine, error.mcse * root * quarter)
    return sd / 10 + floor, fine + floor


def same(part: Part, cases: Sequence[Case], samples: CellSamples, z: float) -> list[Evidence]:
    """Two estimates are the same within 1e-5 of their spread, which a solver's error is."""
    given = part.arithmetic.sides[2:]
    within = evaluated(given, cases, np.zeros((len(cases), 1, 0)))[0][:, 0] if given else None
    found = []
    for at, case in enumerate(cases):
        a, b = (samples[each.estimator, each.target] for each in case.bound)
        a, b = a.beside(b), b.beside(a)
        found.append(each := Evidence(part, case, used=a.count, total=a.total))
        if a.count == 0:
            each.note = "the two never both succeeded"
            continue
        gaps = np.abs(a.value - b.value)
        typical = float(a.ordered[a.count * 9 // 10] - a.ordered[a.count // 10]) / 2
        each.tolerance = 1e-5 * typical + 1e-13 * abs(a.centre) if within is None else within[at]
        apart = np.flatnonzero(gaps > each.tolerance)
        if within is None:  # an estimate far out in the tail is known less exactly
            apart = apart[gaps[apart] > 1e-5 * np.abs(a.x[apart] - a.centre)]
        worst = int(apart[gaps[apart].argmax()] if len(apart) else gaps.argmax())
        each.left, each.right = float(a.value[worst]), float(b.value[worst])
        each.lower, each.upper = -float(gaps.max()), float(gaps.max())
        each.weight = len(apart) / a.count + min(each.upper / (typical or 1), 1) / a.count
        if len(apart):
            each.verdict, replication = REFUTED, np.flatnonzero(a.succeeded)[worst]
            each.note = f"they differ in {len(apart):,} of {a.count:,} replications, by up to "
            each.note += f"{gaps[worst]:.3g} (replication {replication})"
        elif a.constant and a.may_miss_events:
            each.note = "the estimates did not vary"
        else:
            each.verdict = SUPPORTED
            how = f"differ by at most {each.upper:.2g}" if each.upper else "are equal"
            each.note = f"they {how} in {a.count:,} replications"
    return found
