"""Claims on what happens as n grows. They compare the largest size with one near a tenth of it."""

import math
from collections.abc import Collection, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import scipy

from simstudy.analysis import measures
from simstudy.analysis.cases import Case
from simstudy.analysis.cells import CellSamples
from simstudy.analysis.differences import differences
from simstudy.analysis.evidence import REFUTED, SUPPORTED, Evidence, weigh
from simstudy.analysis.quantities import Quantity
from simstudy.analysis.sample import Sample
from simstudy.analysis.statements import Part
from simstudy.store.index import CellRecord

COLUMNS = ("cell", "estimator", "target", "q", "lower", "upper", "rate", "rate_from", "rate_to")

SPAN = 100
SHRINKING, STEADY = -0.15, -0.1
NEAR_NORMAL, NOISE = 0.05, 1.5

Interval = tuple[float, float, float]
"""A value, and its lower and upper limits."""


class Errors(NamedTuple):
    """One series at one size: the 0.9 quantile of |error|, the median error, and its shape."""

    n: int
    used: int
    total: int
    size: Interval = (math.nan,) * 3
    median: Interval = (math.nan,) * 3
    distance: float = math.nan


def compared(sizes: Collection[int]) -> tuple[int, ...]:
    """The size nearest a tenth of the largest, and the largest; none if they span too little."""
    if not sizes or (largest := max(sizes)) < SPAN * min(sizes):
        return ()
    smaller = sorted(n for n in sizes if 3 * n <= largest)
    return min(smaller, key=lambda n: abs(math.log(10 * n / largest))), largest


def error_size(sample: Sample, z: float) -> Interval:
    """The 0.9 quantile of |error|."""
    return measures.quantile(partial(measures.ranked_distance, sample), sample.count, 0.9, z)


def with_rates(cells: Sequence[CellRecord], sizes: Sequence[tuple]) -> list[tuple]:
    """Rows of `COLUMNS`, from rows of its first six."""
    groups: dict[tuple[str, str, str], dict[int, float]] = {}
    for at, estimator, target, size, _, _ in sizes:
        groups.setdefault((cells[at].scenario, estimator, target), {})[cells[at].n or 0] = size
    rates = dict.fromkeys(groups, (math.nan, math.nan, math.nan))
    for key, by_size in groups.items():
        if (pair := compared(by_size)) and all(by_size[n] > 0 for n in pair):
            early, late = pair
            rise = math.log(by_size[late]) - math.log(by_size[early])
            rates[key] = (rise / math.log(late / early), early, late)
    return [(*row, *rates[cells[row[0]].scenario, row[1], row[2]]) for row in sizes]


def observe(
    part: Part, cases: Sequence[Case], samples: CellSamples, z: float
) -> list[list[Errors]]:
    """For each case of one cell, the errors of each term."""
    n = samples.cell.n or 0
    return [[_errors(part, samples[s.estimator, s.target], n, z) for s in c.bound] for c in cases]


def _errors(part: Part, sample: Sample, n: int, z: float) -> Errors:
    found = Errors(n, sample.count, sample.total)
    if sample.count == 0:
        return found
    ties = np.count_nonzero(sample.ordered == sample.centre)
    if 2 * ties > sample.count and sample.may_miss_events:
        return found
    if part.kind == "asymptotically_normal":
        return found._replace(distance=distance_from_normal(sample.ordered))
    median = measures.quantile(partial(measures.ranked_error, sample), sample.count, 0.5, z)
    return found._replace(size=error_size(sample, z), median=median)


def distance_from_normal(ordered: np.ndarray) -> float:
    """Kolmogorov's distance, after scaling by the median and IQR/1.349; to within 1/16,384."""
    count = len(ordered)
    low, middle, high = (ordered[(count - 1) * quarter // 4] for quarter in (1, 2, 3))
    if not high > low:
        return math.nan
    ranks = np.arange(0, count, max(count // 2**14, 1))
    gaps = scipy.special.ndtr((ordered[ranks] - middle) * 1.349 / (high - low)) - ranks / count
    return float(max(gaps.max(), 1 / count - gaps.min()))


def slope(early: Interval, late: Interval, sizes: float) -> Interval:
    """The log-log slope between two independent quantiles, whose sizes have that ratio."""
    (a, a_low, a_high), (b, b_low, b_high) = logs = np.log(np.maximum([early, late], 0))
    if np.isfinite(logs).all():
        lower = b - a - math.hypot(b - b_low, a_high - a)
        upper = b - a + math.hypot(b_high - b, a - a_low)
    else:
        lower, upper = b_low - a_high, b_high - a_low
    lower, upper = np.fmax(lower, -np.inf), np.fmin(upper, np.inf)
    return float(b - a) / math.log(sizes), lower / math.log(sizes), upper / math.log(sizes)


def conclude(part: Part, case: Case, early: list[Errors], late: list[Errors], z: float) -> Evidence:
    """The evidence of one scenario and target, from each term's errors at the two sizes."""
    worst = min(*early, *late, key=lambda each: each.used / max(each.total, 1))
    found = Evidence(part, case, used=worst.used, total=worst.total)
    span = f"from n={early[0].n} to n={late[0].n}"
    if blank := [e for e in (*early, *late) if math.isnan(e.size[0]) and math.isnan(e.distance)]:
        problem = "the estimates hardly varied" if blank[0].used else "there are no estimates"
        found.note = f"at n={blank[0].n} {problem}"
    elif part.kind == "rate":
        slopes = [slope(a.size, b.size, b.n / a.n) for a, b in zip(early, late, strict=True)]
        found = _rate(found, slopes, z, span)
    elif part.kind == "consistent":
        _consistent(found, early[0], late[0], span)
    else:
        _normal(found, early[0], late[0])
    return found


def _rate(blank: Evidence, slopes: list[Interval], z: float, span: str) -> Evidence:
    if not np.isfinite(slopes).all():
        few = all(math.isfinite(value) for value, _, _ in slopes) and blank.used < 1000
        blank.note = f"{span} {'too few replications' if few else 'errors of 0'} leave no rate"
        blank.needed = 2000 if few else math.nan
        return blank
    terms = [
        Quantity(value, below=value - lower, above=upper - value, used=blank.used)
        for value, lower, upper in slopes
    ]
    (difference,) = differences(blank.part.arithmetic, [blank.case], [terms], z)
    found = weigh(blank.part, blank.case, difference, z, blank.total)
    found.mcse = (found.upper - found.lower) / (2 * z)
    found.note = found.note or (
        f"{span} {blank.part.texts[0]} is {found.left:.3f} "
        f"({found.lower + found.right:.3f} to {found.upper + found.right:.3f})"
    )
    return found


def _magnitude(median: Interval) -> Interval:
    value, lower, upper = median
    return abs(value), max(lower, -upper, 0), max(-lower, upper)


def _consistent(found: Evidence, early: Errors, late: Errors, span: str) -> None:
    """The size of the errors must shrink. So must an offset, which noise would otherwise hide."""
    value, lower, upper = slope(early.size, late.size, late.n / early.n)
    offset = _magnitude(late.median)
    _, offset_lower, offset_upper = slope(_magnitude(early.median), offset, late.n / early.n)
    has_offset = offset[1] > late.size[0] / 10
    found.left, found.right, found.lower, found.upper = value, 0.0, lower, upper
    found.weight = value if math.isfinite(value) else 0.0
    errors = f"{span} the size of the errors (their 0.9 quantile) goes from {early.size[0]:.3g} "
    errors += f"to {late.size[0]:.3g}" + f", as n^{value:.2f}" * math.isfinite(value)
    medians = f"the median error goes from {early.median[0]:.3g} to {late.median[0]:.3g}"
    if lower > STEADY:
        found.verdict, found.note = REFUTED, errors
    elif has_offset and offset_lower > STEADY and offset_upper < -STEADY:
        found.verdict, found.note = REFUTED, f"{span} an offset stays: {medians}"
    elif late.size[2] == 0:
        found.verdict, found.note = SUPPORTED, errors
    elif upper >= SHRINKING:
        found.note = errors
        if not SHRINKING <= lower <= upper <= STEADY:
            found.needed = max(4 * found.total, 2000)
    elif offset_upper < SHRINKING or not (has_offset or offset[2] > late.size[0] / 4):
        found.verdict, found.note = SUPPORTED, errors
    else:
        found.note = f"{errors}, but an offset may stay: {medians}"
        if offset_lower < STEADY:
            found.needed = max(4 * found.total, 2000)


def _normal(found: Evidence, early: Errors, late: Errors) -> None:
    distance, noise = late.distance, NOISE / math.sqrt(late.used)
    found.left, found.right, found.tolerance, found.weight = distance, 0.0, NEAR_NORMAL, distance
    found.lower, found.upper = max(distance - noise, 0), distance + noise
    found.note = f"the distance from a normal distribution is {early.distance:.3f} at "
    found.note += f"n={early.n} and {distance:.3f} at n={late.n}"
    if found.upper < NEAR_NORMAL:
        found.verdict = SUPPORTED
    elif found.lower > NEAR_NORMAL and distance > 0.9 * early.distance:
        found.verdict = REFUTED
    elif found.lower > NEAR_NORMAL:
        found.note += ", so it may yet come near at larger sizes"
    else:
        room = max(abs(distance - NEAR_NORMAL), noise / 2)
        found.needed = max(found.total * (1.5 * noise / room) ** 2, 4000)
