"""This module weighs what one cell says of a comparison, or of a claim that two are the `same`."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from simstudy.analysis.cases import Case, evaluated
from simstudy.analysis.cells import CellSamples
from simstudy.analysis.differences import simulated_differences, single_measure
from simstudy.analysis.evaluation import THEORY_ROUNDING
from simstudy.analysis.failures import Criteria, percent
from simstudy.analysis.passes import intersection
from simstudy.analysis.propagation import Difference
from simstudy.analysis.quantities import t_quantile
from simstudy.analysis.sample import Sample
from simstudy.analysis.series_data import SeriesData
from simstudy.analysis.statements import ClaimPart, MeasureTerm
from simstudy.store.spans import Span

SUPPORTED, REFUTED, INCONCLUSIVE = ("supported", "refuted", "inconclusive")
SOLVER_ERROR = 1e-5  # Two solvers of one problem may differ by this share of the estimates' spread.
UNSTATED_SIZE = 100
"""This n sets the tolerance of an equality with 0, for estimates that state no size."""

# A suggested number of replications allows for an interval this many times as wide as expected.
BAD_LUCK = 1.75
# One cell of each scenario must show an equality to within this share of its right side.
RELATIVE_TOLERANCE = 0.15
UNSEEN_RATE_TOLERANCE = 0.01  # A rate that is claimed to be 0 or 1 must be shown to lie this near.
# Every cell must show an equality to within the sd of one replication's influence, over this.
SD_DIVISOR = 10
# No tolerance is below these multiples of the error from rounding, and of that from unseen events.
ROUNDING_MARGIN, UNSEEN_MARGIN = 3, 5
# More replications are suggested by at least the first factor, and by the second if none is known.
LEAST_GROWTH, USUAL_GROWTH = 1.5, 4


@dataclass(slots=True)
class Evidence:
    """The evidence is what one case shows about one part of a claim.

    `lower` and `upper` are limits of left − right, simultaneous over the claim's cases.
    """

    part: ClaimPart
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
    """The note gives a reason for distrust, or the result of a named claim, in words."""
    weight: float = 0.0
    """This is how strongly the case speaks against the claim, in half-widths of the interval."""
    needed: float = math.nan
    """This many replications should settle an inconclusive case; it is NaN if none would."""
    fine_tolerance: float = math.inf
    """This is the finer tolerance that one cell of each scenario must meet."""
    failed: int = 0
    """This many of the `total` replications had a failed fit that was allowed for."""
    selection: tuple[float, float] = (0.0, 0.0)
    """The interval was widened this far for the failed fits, downwards and upwards."""
    infinite: bool = False
    """This is True if infinite estimates were allowed for as if they were only missing."""
    note_is_failures: bool = False
    """This is True if the note says that the failures leave the case undecided."""
    among_successes: "Evidence | None" = None
    """If failures leave the case undecided, this is what the successful fits alone say."""

    @property
    def excess(self) -> float:
        """Return the largest departure from the claim that the interval allows."""
        operator = self.part.operator[0]
        return {"<": self.upper, ">": -self.lower, "=": max(self.upper, -self.lower)}[operator]

    def needed_within(self, tolerance: float) -> float:
        """Return the replications that should bring the interval within a tolerance."""
        room = tolerance + max(-self.departure, 0)
        return _needed(self, room) if room > 0 else math.nan

    @property
    def departure(self) -> float:
        """Return the estimated departure from the claim; it is negative if there is room."""
        difference = self.left - self.right
        return {"<": difference, ">": -difference, "=": abs(difference)}[self.part.operator[0]]


def _needed(found: Evidence, room: float) -> float:
    """Return the replications that should shrink the interval's half-width to `room`.

    Intervals shrink as 1/√R. It is NaN if the allowance for failed fits alone exceeds the room.
    """
    half = (found.upper - found.lower - sum(found.selection)) / 2
    down, up = found.selection
    # No number of replications narrows the part of the interval that allows for failures.
    room -= max(down, up)
    if room <= 0:
        return math.nan
    return found.total * max(min(BAD_LUCK * half / room, 1e100) ** 2, LEAST_GROWTH)


def compare(
    part: ClaimPart, cases: Sequence[Case], samples: CellSamples, criteria: Criteria
) -> list[Evidence]:
    """Return the evidence in each of some cases of one cell."""
    z = t_quantile(criteria.z, samples.count)
    found = simulated_differences(part.arithmetic, cases, samples, criteria._replace(z=z))
    origins = _origins(part, cases)
    return [
        weigh(part, case, difference, z, samples.count, origin)
        for case, difference, origin in zip(cases, found, origins, strict=True)
    ]


def _origins(part: ClaimPart, cases: Sequence[Case]) -> list[float]:
    """Return the number from which the size of the right side is measured, in each case.

    For a claim on means it is the truth, so that `mean == truth` is judged just as `bias == 0` is.
    """
    terms = part.arithmetic.terms
    if all(isinstance(each, MeasureTerm) and each.measure == "mean" for each in terms):
        truths = np.array([[[series.truth for series in case.bound]] for case in cases])
        (origins,) = evaluated(part.arithmetic.sides[:1], cases, truths)
        return np.where(np.isfinite(origins), origins, 0)[:, 0].tolist()
    return [0.0] * len(cases)


def weigh(
    part: ClaimPart, case: Case, difference: Difference, z: float, total: int, origin: float = 0.0
) -> Evidence:
    """Return the evidence, with its verdict, that a simulated difference gives in one case."""
    error, operator = difference.error, part.operator
    lower, upper = error.limits(z) if math.isfinite(error.value) else (error.value,) * 2
    found = Evidence(
        *(part, case, INCONCLUSIVE, difference.left, difference.right, error.reported_mcse),
        *(lower, upper, difference.tolerance, error.used, total, error.unreliable_reason),
    )
    found.failed, found.selection, found.infinite = error.failed, error.selection, error.infinite
    if error.unreliable_reason or math.isnan(error.value):
        found.note_is_failures = error.failures_make_unreliable
        found.lower = found.upper = math.nan
        found.note = error.unreliable_reason or "the claim is undefined"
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
        found.tolerance, found.fine_tolerance = _tolerances(found, difference, origin)
    limit = allowed if math.isnan(found.tolerance) else found.tolerance
    caution = error.caution(z) if error.skewness * error.value < 0 else 0.0
    if least > allowed + caution:
        found.verdict = REFUTED
    elif least > allowed:
        found.needed = USUAL_GROWTH * total
    elif found.excess < limit or (found.excess == limit and not strict):
        found.verdict = SUPPORTED
    elif limit != allowed:
        found.needed = found.needed_within(limit)
    elif half > 2 * error.rounding:
        found.needed = _needed(found, max(abs(found.departure - allowed), half / z))
    else:
        found.note = "the two sides were equal in every replication"
    _respect_theory(found, difference, allowed, limit)
    return found


def _respect_theory(found: Evidence, difference: Difference, allowed: float, limit: float) -> None:
    """Withdraw a verdict that exact theory contradicts. Theory never gives a verdict itself."""
    exact = difference.error.theory
    departure = {"<": exact, ">": -exact, "=": abs(exact)}[found.part.operator[0]]
    rounding = THEORY_ROUNDING * (abs(found.left) + abs(found.right))
    if found.verdict == REFUTED:
        # Two sides that are equal in theory do refute a strict inequality.
        strict = found.part.operator in ("<", ">")
        against = departure < allowed + (-rounding if strict else rounding)
        against &= not found.lower <= exact <= found.upper
    else:
        against = found.verdict == SUPPORTED and not found.lower <= exact <= found.upper
        against &= departure > limit - (rounding if limit == 0 else -rounding)
    if against:
        found.verdict, found.fine_tolerance = INCONCLUSIVE, math.inf
        found.note = (
            f"the simulation gives a difference of {found.left - found.right:.3g} and exact theory "
            f"one of {exact + 0.0:.3g}, which disagree on the verdict"
        )


def _tolerances(found: Evidence, difference: Difference, origin: float) -> tuple[float, float]:
    """Return how near an equality must come in every cell, and in one cell of each scenario."""
    error, root = difference.error, math.sqrt(found.used)
    sd, size = max(error.error, difference.widest) * root, abs(difference.right - origin)
    # A bias of order 1/n is about 1/√n standard deviations, and a quarter of that must show.
    quarter = 1 / (4 * math.sqrt(found.case.claim_cell.record.n or UNSTATED_SIZE))
    floor = ROUNDING_MARGIN * (error.rounding + 2 * abs(error.drift))
    # Two sides that agree in every replication can come no nearer than rare events allow.
    if error.unseen >= error.mcse:
        floor += UNSEEN_MARGIN * error.unseen
    if error.mcse <= error.rounding and len(found.case.bound) > 1:
        floor += max(error.below - error.selection[0], error.above - error.selection[1], 0)
    single = single_measure(found.part.arithmetic)
    if (
        single
        and found.case.claim_cell.measures[single.measure].is_rate
        and len(found.case.bound) == 1
    ):
        size = min(size, abs(1 - size))
        if size == 0:  # a rate that is never seen has no spread of its own
            return UNSEEN_RATE_TOLERANCE, math.inf
    fine_tolerance = (
        RELATIVE_TOLERANCE * size
        if size > difference.right_reach + floor
        else sd * error.gain * quarter
    )
    estimators = {each.estimator for each in found.case.all_series()}
    measures = [
        found.case.claim_cell.measures.get(each.measure) for each in found.part.arithmetic.own
    ]
    if len(estimators) > 1 or any(each and "reference" in each.needs for each in measures):
        # Rivals often differ by O(1/n), which is far less than 15%.
        fine_tolerance = min(fine_tolerance, error.mcse * root * quarter)
    return sd / SD_DIVISOR + floor, fine_tolerance + floor


def same(
    part: ClaimPart, cases: Sequence[Case], samples: CellSamples, criteria: Criteria
) -> list[Evidence]:
    """Return the evidence that two estimators give the same estimates, in each case.

    Unless the claim has `within`, estimates count as the same within `SOLVER_ERROR` of their
    spread.
    """
    given = part.arithmetic.sides[2:]
    within = evaluated(given, cases, np.zeros((len(cases), 1, 0)))[0][:, 0] if given else None
    found = []
    for at, case in enumerate(cases):
        first, second = (samples[each.estimator, each.target] for each in case.bound)
        rows = intersection([first.having("estimate"), second.having("estimate")])
        a, b = first.sample(rows), second.sample(rows)
        found.append(each := Evidence(part, case, used=a.count, total=a.total))
        if a.count == 0:
            each.note = "the two never both succeeded"
            continue
        low, high = a.ordered[np.array([a.count // 10, a.count * 9 // 10])]
        typical = float(high - low) / 2
        usual = SOLVER_ERROR * typical + 1e-13 * abs(a.centre)
        each.tolerance = usual if within is None else within[at]
        by_span = a.passes.each(partial(_gaps, a, b, each.tolerance, within is None))
        gaps = [own for own in by_span if own]
        worst = max(gaps, key=lambda own: (own.apart > 0, own.worst))
        apart, largest = sum(own.apart for own in gaps), max(own.largest for own in gaps)
        each.left, each.right, each.lower, each.upper = worst.left, worst.right, -largest, largest
        each.weight = apart / a.count + min(each.upper / (typical or 1), 1) / a.count
        if apart:
            each.verdict = REFUTED
            each.note = f"they differ in {apart:,} of {a.count:,} replications, by up to "
            each.note += f"{worst.worst:.3g} (replication {worst.replication})"
        elif a.constant and a.may_miss_events:
            each.note = "the estimates did not vary"
        elif not criteria.given_success and (unlike := _failing_unlike(first, second)):
            each.failed, each.note_is_failures = a.total - a.count, True
            each.note = f"in {percent(unlike, a.total)} of the replications they do not fail alike"
        else:
            each.verdict = SUPPORTED
            how = f"differ by at most {each.upper:.2g}" if each.upper else "are equal"
            each.note = f"they {how} in {a.count:,} replications"
    return found


class _Gaps(NamedTuple):
    """This records how two series differ in a span.

    They are `apart` in so many replications, and `largest` is the largest gap. The other fields
    describe the worst of those that are apart, or the worst of all if none is.
    """

    apart: int
    largest: float
    worst: float
    left: float
    right: float
    replication: int


def _gaps(a: Sample, b: Sample, tolerance: float, is_relative: bool, span: Span) -> _Gaps | None:
    """Return how two samples differ in a span, or None if they have no replication there."""
    left, right = a.read("value", span), b.read("value", span)
    if not len(gaps := np.abs(left - right)):
        return None
    apart = np.flatnonzero(gaps > tolerance)
    if is_relative:  # an estimate far out in the tail is known less exactly
        apart = apart[gaps[apart] > SOLVER_ERROR * np.abs(a.read("x", span)[apart] - a.centre)]
    worst = int(apart[gaps[apart].argmax()] if len(apart) else gaps.argmax())
    place = worst if a.rows is None else int(np.flatnonzero(a.rows.mask(span))[worst])
    numbers = map(float, (gaps.max(), gaps[worst], left[worst], right[worst]))
    largest, gap, own, theirs = numbers
    return _Gaps(len(apart), largest, gap, own, theirs, span.start + place)


def _failing_unlike(first: SeriesData, second: SeriesData) -> int:
    """Count the replications where just one series fails, or the two are opposite infinities."""

    def unlike(span: Span) -> np.ndarray:
        a, b = first.values(span), second.values(span)
        return (np.isfinite(a) != np.isfinite(b)) | (np.isinf(a) & (a == -b))

    return first.passes.count(unlike)
