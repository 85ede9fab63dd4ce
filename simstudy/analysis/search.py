"""This module searches for the smallest n at which a condition holds, in one scenario.

Each size is simulated by itself, and either surely fails, surely holds, or is too close to call.
Bisection finds both ends of the stretch that is too close to call.
"""

import math
from collections.abc import Sequence
from itertools import combinations, pairwise
from typing import NamedTuple

import numpy as np

from simstudy.analysis.cells import CellSamples
from simstudy.analysis.evidence import Evidence
from simstudy.analysis.failures import Criteria, percent
from simstudy.analysis.passes import intersection
from simstudy.analysis.verdicts import fact, typeset

SURE = 2.576
"""Each size is judged at 99%, so that the interval from all of them is good for 95%."""
CHECKS = 12
"""This many sizes are tried below the answer, since a discrete measure zigzags in n."""

# A larger size must do worse by this many standard errors to show that a measure is not monotone.
REVERSAL_Z = 4.5
# Bisection stops once each end of the stretch is known to within one in this many of its width.
RESOLUTION = 8
# Where the config leaves out a midpoint, up to this many free sizes within this reach are tried.
MOST_SUBSTITUTES, SUBSTITUTE_REACH = 10, 100


class SampleSizeSolution(NamedTuple):
    """A solution has the smallest n with its limits, each None if unknown, and that in words."""

    n: int | None
    lower: int | None
    upper: int | None
    finding: str


def criteria_for(given_success: bool) -> Criteria:
    """Return the criteria of a search, under which an infinite estimate is an ordinary failure.

    Where one is possible, it is so at every n. A search for an n at which none came up would find
    one that only depends on the number of replications.
    """
    return Criteria(SURE, given_success, allows_infinite=True)


def degenerate_widths(evidence: Sequence[Evidence], samples: CellSamples) -> str:
    """Return a remark if the condition is on intervals that mostly have width 0, or else "".

    Such intervals come from data that do not vary yet. They widen with n before they narrow.
    """
    for found in evidence:
        measures, arithmetic = found.case.claim_cell.measures, found.part.arithmetic
        terms = (term for each in arithmetic.nested() for term in each.own)
        named = [measures[term.measure] for term in terms if term.measure in measures]
        if not any({"se", "interval"} & {*each.needs} and not each.is_rate for each in named):
            continue
        for series in found.case.all_series():
            data = samples[series.estimator, series.target]
            sample = data.sample(intersection([data.having("interval"), data.succeeded]))
            zeros = int(sample.sum(lambda chunk: np.count_nonzero(chunk["raw_width"] == 0)))
            if 2 * zeros > sample.count and series.exact.get("variance") != 0:
                return f"{percent(zeros, sample.count)} of the intervals there have a width of 0"
    return ""


def _least(found: Evidence) -> float:
    """Return the smallest departure from the condition that the interval allows."""
    return found.lower if found.part.operator[0] == "<" else -found.upper


def _blocked(found: Evidence) -> bool:
    """Return whether it is only the failed fits that keep a size from meeting the condition."""
    widening = sum(found.selection)
    return found.note_is_failures or _least(found) <= 0 < _least(found) + widening


def _fails(found: Evidence) -> bool:
    """Return whether a size surely does not meet the condition.

    That includes a size at which an estimator has no estimates, or its failures could matter.
    """
    return _least(found) > 0 or found.used == 0 or _blocked(found)


def _worst_departure(found: Evidence) -> float:
    """Return the departure from the condition, if the failed fits are as bad as they may be."""
    down, up = found.selection
    return found.departure + (up if found.part.operator[0] == "<" else down)


def _holds(found: Evidence) -> bool:
    """Return whether a size surely meets the condition."""
    return found.excess < 0


def _failures(found: Evidence) -> str:
    """Return the share of the replications that failed, unless the note gives it."""
    if found.note_is_failures or not 0 < found.used < found.total:
        return ""
    share = percent(found.total - found.used, found.total)
    if not found.failed:
        return f", leaving out the {share} of the replications that failed"
    effect = "which could change that" if _blocked(found) else "which is allowed for"
    if found.infinite:
        effect += ", though a moment that took in their infinite estimates would not be finite"
    return f", and {share} of the replications failed, {effect}"


def _shortfall(found: Evidence) -> float:
    return math.inf if math.isnan(found.excess) else found.weight


class SampleSizeSearch:
    """This is the state of a search for the smallest n.

    Simulate the sizes that `wanted` gives and `enter` each, until it gives none.
    """

    def __init__(self, sizes: Sequence[int]) -> None:
        self.sizes = sorted(sizes)
        self.tried: dict[int, Evidence] = {}
        self.asked: set[int] = set()
        self.checked = False
        self.degenerate: dict[int, str] = {}

    def enter(self, n: int, evidence: Sequence[Evidence], degenerate: str = "") -> None:
        """Record the evidence at a size; all of it must hold, so the worst decides.

        `degenerate` says why a measure is small at this size only for want of data, if it is.
        """
        if degenerate:
            self.degenerate[n] = degenerate
        if evidence:
            self.tried[n] = max(evidence, key=lambda e: (_fails(e), not _holds(e), _shortfall(e)))

    def wanted(self) -> set[int]:
        """Return the sizes to simulate next, or an empty set once the search is over.

        A size that is never entered counts as one that the config leaves out.
        """
        if not self.asked:
            wanted = set(self.sizes)
            for low, high in pairwise(self.sizes):
                steps = np.geomspace(low, high, math.ceil(math.log2(high / low)) + 1)
                wanted.update(np.rint(steps).astype(int).tolist())
        elif not self.tried or self._reversal():
            wanted = set()
        else:
            wanted = self._midpoints() or self._checks()
        self.asked |= wanted
        return wanted

    def _bracket(self) -> tuple[int | None, int | None]:
        """Return the largest size that surely fails, and the next one that surely holds."""
        failing = max((n for n, each in self.tried.items() if _fails(each)), default=None)
        holding = (n for n, each in self.tried.items() if _holds(each) and n > (failing or 0))
        return failing, min(holding, default=None)

    def _midpoints(self) -> set[int]:
        """Return the sizes that halve the gaps at the two ends of the stretch."""
        failing, holding = self._bracket()
        width = (holding or self.sizes[-1]) - (failing or self.sizes[0])
        wanted = set()
        for low, high in pairwise(sorted(self.tried)):
            if (low == failing or high == holding) and high - low > width / RESOLUTION:
                middle = (low + high) // 2
                near = (
                    middle + sign * away for away in range(SUBSTITUTE_REACH) for sign in (1, -1)
                )
                free = [n for n in near if low < n < high and n not in self.asked]
                wanted.update(free[: 1 if middle not in self.asked else MOST_SUBSTITUTES])
        return wanted

    def _checks(self) -> set[int]:
        """Return, once only, sizes below and around the answer at which it could prove wrong."""
        failing, holding = self._bracket()
        if not (failing and holding) or self.checked:
            return set()
        self.checked = True
        below = np.rint(np.linspace(failing / 2, failing, CHECKS + 1)).astype(int).tolist()
        near = {*below, *range(failing - 2, failing), *range(holding, holding + 3)}
        return {n for n in near - self.asked if self.sizes[0] <= n <= self.sizes[-1]}

    def _reversal(self) -> tuple[int, int] | None:
        """Return two sizes of which the larger does clearly worse, if that could matter."""
        failing, holding = self._bracket()
        near = range((failing or 0) // 2, 2 * holding) if failing and holding else range(0)
        found = []
        judged = [(n, each) for n, each in sorted(self.tried.items()) if not _blocked(each)]
        for (small, a), (large, b) in combinations(judged, 2):
            rise = b.departure - a.departure
            errors = math.hypot(a.upper - a.lower, b.upper - b.lower) / (2 * SURE)
            alike = (a.part.texts, a.case.target) == (b.part.texts, b.case.target)
            crosses = _holds(a) and _fails(b)
            if crosses and (not alike or not rise <= REVERSAL_Z * errors):
                found.append((False, large - small, small, large))
            elif alike and rise > REVERSAL_Z * errors and small in near and large in near:
                found.append((True, large - small, small, large))
        return min(found)[2:] if found else None

    def solution(self) -> SampleSizeSolution:
        """Return the answer that the sizes tried give."""
        if not self.tried:
            return SampleSizeSolution(
                None, None, None, "the condition does not apply to this scenario"
            )
        sizes = sorted(self.tried)

        def described(n: int) -> str:
            found = self.tried[n]
            several = len(found.case.claim_cell.series[next(found.case.all_series()).estimator]) > 1
            target = f", for {found.case.target}," if several and found.case.target else ""
            return typeset(f"at n={n}{target} {fact(found)}{_failures(found)}")

        holding_sizes = [n for n in sizes if _holds(self.tried[n])]
        text = ""
        if reversal := self._reversal():
            text = f"{described(reversal[0])}, but {described(reversal[1])}"
        elif holding_sizes and (first := holding_sizes[0]) in self.degenerate:
            text = f"{described(first)}, but only because {self.degenerate[first]}"
        if text:
            if sound := [n for n in holding_sizes if n not in self.degenerate]:
                others = "other " if self.degenerate else ""
                text += f"; of the {others}sizes tried, the smallest that will do is {sound[0]}"
            return SampleSizeSolution(None, None, None, f"the measure is not monotone in n: {text}")
        failing, holding = self._bracket()
        span = f"the {len(sizes)} sizes tried from {sizes[0]} to {sizes[-1]}"
        if failing == sizes[-1]:
            text = f"none of {span} will do: {described(failing)}"
            return SampleSizeSolution(None, None, None, text + self._hint(failing))
        lower = sizes[0] if failing is None else failing + 1
        if holding is None:
            text = f"none of {span} is sure to do: {described(sizes[-1])}"
            if not self.tried[sizes[-1]].note:
                text += "; try larger sizes or more replications"
            return SampleSizeSolution(None, lower, None, text)
        if holding == sizes[0]:
            text = (
                f"the condition holds already at the smallest size in range: {described(holding)}"
            )
            return SampleSizeSolution(holding, holding, holding, text)
        n = self._crossing(failing or lower, lower, holding)
        interval = f" (from {lower} to {holding})" if lower < holding else ""
        nearest = min(sizes, key=lambda each: (abs(each - n), -each))
        text = f"the smallest n is {n}{interval}: {described(nearest)}"
        if failing and _blocked(self.tried[failing]):
            text += f"; {described(failing)}{self._hint(failing)}"
        return SampleSizeSolution(n, lower, holding, text)

    def _hint(self, n: int) -> str:
        if _blocked(self.tried[n]):
            return "; `given: success` asks about the fits that succeeded alone"
        return ""

    def _crossing(self, first: int, lower: int, upper: int) -> int:
        """Return the n at which a line in log n through the sizes tried meets the limit."""
        points = {n: e for n, e in self.tried.items() if first <= n <= upper}
        if lower == upper or any(not math.isfinite(e.departure) or e.note for e in points.values()):
            return upper
        alike = len({(each.part.texts, each.case.target) for each in points.values()}) == 1
        departures = [_worst_departure(each) if alike else each.weight for each in points.values()]
        slope, intercept = np.polyfit(np.log(np.array(list(points)) / upper), departures, 1)
        root = upper * math.exp(min(-intercept / slope, 0)) if slope < 0 else upper
        n = min(max(math.ceil(root), lower), upper)
        return n if n in self.tried or n not in self.asked else min(m for m in points if m >= n)
