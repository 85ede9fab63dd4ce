"""This module judges claims on what happens as n grows.

They compare the largest size with one near a tenth of it.
"""

import math
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

import numpy as np
import scipy

from simstudy.analysis.cases import Case
from simstudy.analysis.cells import CellSamples
from simstudy.analysis.differences import differences
from simstudy.analysis.evidence import (
    INCONCLUSIVE,
    REFUTED,
    SUPPORTED,
    USUAL_GROWTH,
    Evidence,
    weigh,
)
from simstudy.analysis.failures import MOST_FAILED, Criteria, percent
from simstudy.analysis.far_tail import (
    FEWEST_BEYOND,
    Distances,
    TailLevel,
    distances_of,
    lingering_levels,
    log_ratio,
)
from simstudy.analysis.order_statistics import Ordered, count_between
from simstudy.analysis.passes import intersection
from simstudy.analysis.quantiles import UNKNOWN, Interval, quantile
from simstudy.analysis.quantities import Quantity
from simstudy.analysis.sample import Sample
from simstudy.analysis.series_data import SeriesData
from simstudy.analysis.statements import ClaimPart
from simstudy.store.index import CellRecord

COLUMNS = ("cell", "estimator", "target", "q", "lower", "upper", "rate", "rate_from", "rate_to")

# The largest n must be at least this many times the smallest.
SPAN = 100
# Errors count as shrinking if they fall faster than n to the first of these powers, and as steady
# if they fall more slowly than n to the second.
SHRINKING, STEADY = -0.15, -0.1
# These are the Kolmogorov distance that counts as normal, and the noise in such a distance times
# the square root of the replications.
NEAR_NORMAL, NOISE = 0.05, 1.5
REGULAR = -0.4
"""Errors that fall this fast have about the usual rate of n^−1/2, whatever they did before."""

# An undecided claim is told to try at least this many replications, or on normality this many.
LEAST_SUGGESTED, LEAST_FOR_NORMAL = 2000, 4000
# A median error is an offset if it is surely above the size of the errors over the first of these,
# and may be one if it is possibly above that size over the second.
SURE_OFFSET, POSSIBLE_OFFSET = 10, 4
STAYS_FAR = 0.9  # A distance from the normal that keeps this share of itself has stopped falling.
MOST_RANKS = 2**14  # About this many order statistics give the distance from the normal.
NORMAL_IQR = 1.349  # This is the interquartile range of the standard normal distribution.


class Errors(NamedTuple):
    """This sums up one series at one n: the 0.9 quantile of |error|, the median error, the shape.

    The limits of the quantiles allow for any values in the `failed` replications.
    """

    n: int
    used: int
    total: int
    failed: int
    size: Interval = UNKNOWN
    median: Interval = UNKNOWN
    tail: Distances | None = None
    distance: float = math.nan


class Observation(NamedTuple):
    """An observation holds the errors of each of a claim's terms, in one case."""

    terms: list[Errors]

    @property
    def failed(self) -> int:
        return max(each.failed for each in self.terms)


def compared_sizes(sizes: Collection[int]) -> tuple[int, ...]:
    """Return the n nearest a tenth of the largest, and the largest; or () if all are too close."""
    if not sizes or (largest := max(sizes)) < SPAN * min(sizes):
        return ()
    smaller = sorted(n for n in sizes if 3 * n <= largest)
    return min(smaller, key=lambda n: abs(math.log(10 * n / largest))), largest


def sizes_for(kind: str, sizes: Collection[int]) -> tuple[int, ...]:
    """Return the sizes that a kind of claim looks at, in rising order.

    `consistent` also takes one well below the `compared_sizes`, if there is one, to see whether the
    errors have only begun to fall.
    """
    pair = compared_sizes(sizes)
    if kind == "efficient":
        return pair[1:]
    if kind == "consistent" and pair and (smaller := [n for n in sizes if 2 * n <= pair[0]]):
        return min(smaller, key=lambda n: abs(math.log(10 * n / pair[0]))), *pair
    return pair


def error_size(sample: Sample, z: float, failed: int = 0) -> Interval:
    """Return the 0.9 quantile of |error|, with its limits."""
    return quantile(sample.ranked_distance, sample.count, 0.9, z, failed)


def with_rates(cells: Sequence[CellRecord], sizes: Sequence[tuple]) -> list[tuple]:
    """Return rows of `COLUMNS`, adding the rates of convergence to rows of its first six."""
    groups: dict[tuple[str, str, str], dict[int, float]] = {}
    for at, estimator, target, size, _, _ in sizes:
        groups.setdefault((cells[at].scenario, estimator, target), {})[cells[at].n or 0] = size
    rates = dict.fromkeys(groups, (math.nan, math.nan, math.nan))
    for key, by_size in groups.items():
        if (pair := compared_sizes(by_size)) and all(0 < by_size[n] < math.inf for n in pair):
            early, late = pair
            rise = math.log(by_size[late]) - math.log(by_size[early])
            rates[key] = (rise / math.log(late / early), early, late)
    return [
        (at, name, target, *size, *rates[cells[at].scenario, name, target])
        for at, name, target, *size in sizes
    ]


def observe(
    part: ClaimPart, cases: Sequence[Case], samples: CellSamples, criteria: Criteria
) -> list[Observation]:
    """Return the observed errors for each case of one cell."""
    n = samples.cell.n or 0
    return [
        Observation(
            [_errors(part, samples[s.estimator, s.target], n, criteria) for s in case.bound]
        )
        for case in cases
    ]


def _errors(part: ClaimPart, data: SeriesData, n: int, criteria: Criteria) -> Errors:
    """Return what a claim needs of one series. It is blank if the estimates hardly vary."""
    of_shape = part.kind == "asymptotically_normal"
    need = "estimate" if of_shape or criteria.given_success else "signed estimate"
    sample = data.sample(intersection([data.having(need), data.scope]))
    failed = 0 if criteria.given_success else data.total - sample.count
    found = Errors(n, sample.count, sample.total, failed)
    if sample.count == 0:
        return found
    centre = sample.centre
    ties = count_between(sample.ordered, centre, centre) if math.isfinite(centre) else 0
    if 2 * ties > sample.count and sample.may_miss_events:
        return found
    if of_shape:
        return found._replace(distance=distance_from_normal(sample.ordered))
    return found._replace(
        size=error_size(sample, criteria.z, failed),
        median=quantile(sample.ranked_error, sample.count, 0.5, criteria.z, failed),
        tail=distances_of(sample, failed),
    )


def distance_from_normal(ordered: Ordered) -> float:
    """Return Kolmogorov's distance from the normal distribution, to within 1/16,384.

    The values are first centred on their median, and scaled by their IQR / `NORMAL_IQR`.
    """
    count = len(ordered)
    low, middle, high = ordered[(count - 1) * np.array([1, 2, 3]) // 4]
    if not high > low:
        return math.nan
    ranks = np.arange(0, count, max(count // MOST_RANKS, 1))
    gaps = scipy.special.ndtr((ordered[ranks] - middle) * NORMAL_IQR / (high - low)) - ranks / count
    return float(max(gaps.max(), 1 / count - gaps.min()))


def slope(early: Errors, late: Errors, of: Callable[[Errors], Interval]) -> Interval:
    """Return the log-log slope between two sizes of some quantile of the errors."""
    (a, a_low, a_high), (b, b_low, b_high) = logs = np.log(np.maximum([of(early), of(late)], 0))
    sizes = late.n / early.n
    # Sampling errors are independent, but what many failures hide may go against us at both sizes.
    few_failed = all(each.failed <= math.sqrt(each.used) / 10 for each in (early, late))
    if np.isfinite(logs).all() and few_failed:
        lower = b - a - math.hypot(b - b_low, a_high - a)
        upper = b - a + math.hypot(b_high - b, a - a_low)
    else:
        lower, upper = b_low - a_high, b_high - a_low
    lower, upper = np.fmax(lower, -np.inf), np.fmin(upper, np.inf)
    return Interval(*(each / math.log(sizes) for each in (float(b - a), lower, upper)))


def _size(errors: Errors) -> Interval:
    return errors.size


def _offset(errors: Errors) -> Interval:
    """Return the absolute value of the median error, with its limits."""
    value, lower, upper = errors.median
    return Interval(abs(value), max(lower, -upper, 0), max(-lower, upper))


def conclude(part: ClaimPart, case: Case, by_size: Sequence[Observation], z: float) -> Evidence:
    """Return the evidence of one scenario and target, from observations at its `sizes_for`."""
    *earlier, early, late = (each.terms for each in by_size)
    worst = min(*early, *late, key=lambda each: each.used / max(each.total, 1))
    found = Evidence(part, case, used=worst.used, total=worst.total, failed=worst.failed)
    span = f"from n={early[0].n} to n={late[0].n}"
    if blank := [e for e in (*early, *late) if math.isnan(e.size.value) and math.isnan(e.distance)]:
        problem = "the estimates hardly varied" if blank[0].used else "there are no estimates"
        found.note = f"at n={blank[0].n} {problem}"
    elif part.kind == "rate":
        found = _rate(found, list(zip(early, late, strict=True)), z, span)
    elif part.kind == "consistent":
        _consistent(found, early[0], late[0], span)
        if found.verdict == REFUTED:
            _allow_for_a_late_start(found, earlier[0][0] if earlier else None, early[0], late[0])
        elif found.upper < SHRINKING or found.verdict == SUPPORTED:
            _check_far_tail(found, early[0], late[0], z, span)
        else:
            _check_infinite_errors(found, early[0], late[0], z, span)
        if found.verdict == SUPPORTED and earlier:
            _check_for_a_floor(found, earlier[0][0], early[0])
    else:
        _normal(found, early[0], late[0])
    if found.verdict == INCONCLUSIVE and found.failed > MOST_FAILED * found.total:
        found.needed = math.nan  # more replications would bring more failures
    return found


def _rate(blank: Evidence, terms: list[tuple[Errors, Errors]], z: float, span: str) -> Evidence:
    """Return the evidence on a comparison of rates, from each term's errors at two sizes."""
    slopes = [slope(early, late, _size) for early, late in terms]
    if not np.isfinite(slopes).all():
        if blank.failed > MOST_FAILED * blank.total:
            cause = "failed fits"
        elif any(math.isinf(each.size.value) for pair in terms for each in pair):
            cause = "infinite estimates"
        elif all(math.isfinite(value) for value, _, _ in slopes) and blank.used < 1000:
            cause, blank.needed = "too few replications", LEAST_SUGGESTED
        else:
            cause = "errors of 0 or infinity"
        blank.note = f"{span} {cause} leave no rate"
        return blank
    quantities = [
        Quantity(value, below=value - lower, above=upper - value, used=blank.used)
        for value, lower, upper in slopes
    ]
    (difference,) = differences(blank.part.arithmetic, [blank.case], [quantities], z)
    found = weigh(blank.part, blank.case, difference, z, blank.total)
    found.mcse, found.failed = (found.upper - found.lower) / (2 * z), blank.failed
    found.note = found.note or (
        f"{span} {blank.part.texts[0]} is {found.left:.3f} "
        f"({found.lower + found.right:.3f} to {found.upper + found.right:.3f})"
    )
    for (early, late), (_, _, upper) in zip(terms, slopes, strict=True):
        # Errors that do not all shrink have no rate, whatever most of them do.
        shrinks = found.verdict != REFUTED and upper < SHRINKING
        if shrinks and (level := _lingering_level(early, late, z)):
            found.verdict = INCONCLUSIVE
            if level.stays:
                found.needed = math.nan
            found.note += f", but {_described(level)}"
    return found


def _consistent(found: Evidence, early: Errors, late: Errors, span: str) -> None:
    """Record in `found` whether the errors shrink as a consistent estimator's do.

    Their size must shrink. So must any offset of their median, which noise would otherwise hide.
    """
    value, lower, upper = slope(early, late, _size)
    offset = _offset(late)
    _, offset_lower, offset_upper = slope(early, late, _offset)
    has_offset = offset.lower > late.size.value / SURE_OFFSET
    found.left, found.right, found.lower, found.upper = value, 0.0, lower, upper
    found.weight = value if math.isfinite(value) else 0.0
    errors = f"{span} the size of the errors (their 0.9 quantile) goes from {early.size.value:.3g} "
    errors += f"to {late.size.value:.3g}"
    if math.isfinite(value):
        errors += f", as n^{value:.2f}"
    medians = f"the median error goes from {early.median.value:.3g} to {late.median.value:.3g}"
    if lower > STEADY:
        found.verdict, found.note = REFUTED, errors
    elif has_offset and offset_lower > STEADY and offset_upper < -STEADY:
        found.verdict, found.note = REFUTED, f"{span} an offset stays: {medians}"
    elif late.size.upper == 0:
        found.verdict, found.note = SUPPORTED, errors
    elif upper >= SHRINKING:
        found.note = errors
        if not SHRINKING <= lower <= upper <= STEADY:
            found.needed = max(USUAL_GROWTH * found.total, LEAST_SUGGESTED)
    elif offset_upper < SHRINKING or not (
        has_offset or offset.upper > late.size.value / POSSIBLE_OFFSET
    ):
        found.verdict, found.note = SUPPORTED, errors
    else:
        found.note = f"{errors}, but an offset may stay: {medians}"
        if offset_lower < STEADY:
            found.needed = max(USUAL_GROWTH * found.total, LEAST_SUGGESTED)


def _allow_for_a_late_start(
    found: Evidence, earlier: Errors | None, early: Errors, late: Errors
) -> None:
    """Withdraw a refutation if the errors fall, however slowly, and their fall is not easing off.

    That is how they look while the data begin to outweigh a strong prior.
    """
    for of in (_size, _offset):
        value, _, upper = slope(early, late, of)
        if not upper < 0 or not of(late).lower > late.size.value / SURE_OFFSET:
            continue
        if earlier is None:
            found.verdict = INCONCLUSIVE
            found.note += f"; a size below n={early.n} would show whether the fall is easing off"
            return
        if not slope(earlier, early, of)[0] <= value:
            found.verdict = INCONCLUSIVE
            found.note += ", but the fall is gathering pace, so larger sizes may tell otherwise"
            return


def _check_for_a_floor(found: Evidence, earlier: Errors, early: Errors) -> None:
    """Withdraw support if the errors' fall is easing off so fast that it is about to end.

    That is how they look when part of their variance stays, as with a fixed number of clusters.
    """
    before, _, slowest_before = slope(earlier, early, _size)
    next_slope = found.lower + (found.lower - slowest_before)
    if found.lower > REGULAR and next_slope > SHRINKING:
        found.verdict = INCONCLUSIVE
        found.note += f", after n^{before:.2f} from n={earlier.n}, so it may be levelling off"


def _check_infinite_errors(
    found: Evidence, early: Errors, late: Errors, z: float, span: str
) -> None:
    """Refute consistency if the share of infinite errors does not fall.

    So many errors may be infinite that their 0.9 quantile says nothing, and their share then does.
    If most are infinite, the estimator may only be waiting for a rare event.
    """
    infinite = late.tail.beyond(math.inf) if late.tail else 0
    if infinite < FEWEST_BEYOND or math.isfinite(late.size.upper):
        return
    if math.isinf(late.size.lower):
        found.needed = math.nan
    if 2 * infinite < late.total and (level := _lingering_level(early, late, z)) and level.stays:
        found.verdict, found.needed = REFUTED, math.nan
        found.note = f"{span} large errors stay: {_described(level)}"


def _lingering_level(early: Errors, late: Errors, z: float) -> TailLevel | None:
    """Return the level of the tail that speaks most against consistency, if any does."""
    if early.tail is None or late.tail is None:
        return None
    levels = lingering_levels(early.tail, late.tail, early.failed, late.n / early.n, SHRINKING, z)
    return max(levels, key=lambda level: (level.stays, level.late), default=None)


def _described(level: TailLevel) -> str:
    errors = (
        "infinite errors" if math.isinf(level.distance) else f"errors over {level.distance:.2g}"
    )
    return f"the share of {errors} goes from {100 * level.early:.3g}% to {100 * level.late:.3g}%"


def _check_far_tail(found: Evidence, early: Errors, late: Errors, z: float, span: str) -> None:
    """Withdraw support unless the largest errors shrink too, or become rarer.

    Failed fits must become rarer as well.
    """
    level = _lingering_level(early, late, z)
    if level and level.stays:
        found.verdict, found.needed = REFUTED, math.nan
        found.note = f"{span} most errors shrink, but some stay: {_described(level)}"
    elif found.verdict != SUPPORTED:
        return
    elif level:
        found.verdict, found.needed = INCONCLUSIVE, USUAL_GROWTH * found.total
        found.note += f", but some may stay: {_described(level)}"
    elif late.failed >= FEWEST_BEYOND:
        _, upper = log_ratio(early.failed, early.total, late.failed, late.total, z)
        if upper >= 0:
            found.verdict, found.note_is_failures = INCONCLUSIVE, True
            found.note += f", but {percent(late.failed, late.total)} of the fits still fail"


def _normal(found: Evidence, early: Errors, late: Errors) -> None:
    """Record in `found` whether the estimates have come near a normal distribution."""
    # A failed fit might lie anywhere, and would move the median and the quartiles as well.
    hidden = 2 * late.failed / late.total
    distance, noise = late.distance, NOISE / math.sqrt(late.used) + hidden
    found.left, found.right, found.tolerance, found.weight = distance, 0.0, NEAR_NORMAL, distance
    found.lower, found.upper = max(distance - noise, 0), distance + noise
    found.note = f"the distance from a normal distribution is {early.distance:.3f} at "
    found.note += f"n={early.n} and {distance:.3f} at n={late.n}"
    if found.upper < NEAR_NORMAL:
        found.verdict = SUPPORTED
    elif (
        found.lower > NEAR_NORMAL
        and distance > STAYS_FAR * early.distance + 2 * early.failed / early.total
    ):
        found.verdict = REFUTED
    elif found.lower > NEAR_NORMAL:
        found.note += ", so it may yet come near at larger sizes"
    else:
        room = max(abs(distance - NEAR_NORMAL), noise / 2)
        found.needed = max(found.total * (1.5 * noise / room) ** 2, LEAST_FOR_NORMAL)
