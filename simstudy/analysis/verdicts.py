"""This module turns the evidence in every cell into a claim's verdict and its sentence."""

import math
import re
from collections import Counter
from collections.abc import Sequence

from simstudy.analysis.differences import single_measure
from simstudy.analysis.evidence import INCONCLUSIVE, REFUTED, SUPPORTED, Evidence
from simstudy.analysis.failures import percent
from simstudy.analysis.rounding import plus_minus
from simstudy.analysis.statements import DISTRIBUTION

_OF_ONE_CELL = ("comparison", "same", DISTRIBUTION)
_WORDS = {"==": "", "<": "below ", ">": "above ", "<=": "at most ", ">=": "at least "}


def require_precision(evidence: Sequence[Evidence]) -> None:
    """Withdraw support for an equality unless a cell of each scenario meets the finer tolerance."""
    groups: dict[tuple, list[Evidence]] = {}
    for each in evidence:
        key = (each.part, each.case.claim_cell.record.scenario, each.case.target)
        groups.setdefault(key, []).append(each)
    for group in groups.values():
        weighed = [each for each in group if each.fine_tolerance < math.inf]
        if weighed and not any(
            e.verdict == REFUTED or e.excess <= e.fine_tolerance for e in weighed
        ):
            nearest = min(
                weighed, key=lambda each: _effort(each.needed_within(each.fine_tolerance))
            )
            nearest.verdict, nearest.tolerance = (
                INCONCLUSIVE,
                min(nearest.tolerance, nearest.fine_tolerance),
            )
            nearest.needed = nearest.needed_within(nearest.tolerance)


def _effort(needed: float) -> float:
    """Return the replications needed, with infinity for NaN, which means that none would do."""
    return math.inf if math.isnan(needed) else needed


def verdict(
    evidence: Sequence[Evidence], left_out: Counter[str], scenarios: int
) -> tuple[str, float, str]:
    """Return the verdict, the largest difference not ruled out, and the finding."""
    if not evidence:
        why = f": {next(iter(left_out))}" if left_out else ""
        return INCONCLUSIVE, math.nan, f"{INCONCLUSIVE}: the claim covers no cell{why}"
    reaches = [max(-each.lower, each.upper) for each in evidence]
    bound = math.nan if any(map(math.isnan, reaches)) else max(reaches)
    several = len({each.case.target for each in evidence}) > 1

    def described(each: Evidence) -> str:
        return _place(each, scenarios > 1, several) + fact(each)

    if against := [each for each in evidence if each.verdict == REFUTED]:
        decided, deciding = REFUTED, max(against, key=lambda each: each.weight)
        text = described(deciding) + _denial(deciding) + _count(against, evidence)
    elif undecided := [each for each in evidence if each.verdict == INCONCLUSIVE]:
        decided = INCONCLUSIVE
        deciding = max(undecided, key=lambda each: (_effort(each.needed), each.failed))
        text = described(deciding) + _shortfall(deciding) + _count(undecided, evidence)
        if not math.isnan(deciding.needed):
            text += f"; about {_rounded_up(deciding.needed)} replications should settle it"
    else:
        decided, (deciding, text) = SUPPORTED, _support(evidence)
        text += described(deciding) + _prediction(deciding)
    failures = _failures(evidence if decided == SUPPORTED else [deciding], len(evidence) > 1)
    remarks = [text, *failures, *_caveats(evidence, left_out)]
    return decided, bound, typeset(f"{decided}: {'; '.join(remarks)}")


def typeset(text: str) -> str:
    """Return the text with a true minus sign before each negative number."""
    return re.sub(r"(?<=[ (^])-(?=\d|inf)", "−", text)


def _place(each: Evidence, scenario: bool, target: bool) -> str:
    """Return words such as "at n=5, " that locate a case, with its scenario and target if asked."""
    cell = each.case.claim_cell.record
    own_size = cell.n is not None and each.part.kind in (*_OF_ONE_CELL, "efficient")
    sized = own_size and bool(each.total or each.part.kind != "efficient")
    names = [f"n={cell.n}"] if sized else []
    if scenario:
        names.append(cell.scenario)
    place = f"{'at' if sized else 'in'} {', '.join(names)}" if names else ""
    if target and each.case.target:
        return f"{place}, for {each.case.target}, ".removeprefix(", ")
    return f"{place} " if sized else f"{place}, " if place else ""


def fact(each: Evidence) -> str:
    """Return in words what was found in one case."""
    if each.note:
        return each.note
    arithmetic, (left, right) = each.part.arithmetic, each.part.texts
    if not each.part.right_is_simulated:
        single = single_measure(arithmetic)
        name = f"the {single.measure}" if single else left
        return f"{name} is {plus_minus(each.left, each.mcse or math.nan)}"
    a, b = (f"{side:.{_digits(each)}g}" for side in (each.left, each.right))
    gap = plus_minus(each.left - each.right, each.mcse or math.nan)
    return f"{left} is {a} and {right} is {b}, a difference of {gap}"


def _digits(each: Evidence) -> int:
    """Return enough significant digits to tell the two sides apart."""
    gap = max(abs(each.left - each.right), each.mcse)
    ratio = abs(each.right) / gap if gap else 0
    return min(max(math.ceil(math.log10(ratio)) + 2, 4), 12) if 0 < ratio < math.inf else 4


def _right(each: Evidence) -> str:
    return f"{each.right + 0.0:.{_digits(each)}g}"


def _denial(each: Evidence) -> str:
    """Return a clause with what a refuted claim had stated, such as ", not below 0"."""
    if each.part.kind not in ("comparison", "efficient", "rate"):
        return ""
    given = len(each.part.arithmetic.sides) > 2
    if each.part.right_is_simulated:
        return f", beyond the tolerance of {each.tolerance:.3g}" if given else ""
    if given and each.part.operator == "==":
        return f", not within {each.tolerance:.3g} of {_right(each)}"
    return f", not {_WORDS[each.part.operator]}{_right(each)}"


def _prediction(each: Evidence) -> str:
    """Return a clause with the right side of an equality, unless `fact` gives that already."""
    if each.part.operator != "==" or each.part.kind not in ("comparison", "efficient", "rate"):
        return ""
    if each.part.right_is_simulated:
        return ""
    return f", against a predicted {_right(each)}"


def _shortfall(each: Evidence) -> str:
    """Return a clause that says why the evidence decides nothing, unless its note says so."""
    if each.note:
        return ""
    against = "" if each.part.right_is_simulated else f" against {_right(each)}"
    if each.weight > 1 and each.lower * each.upper > 0:
        return f"{against}, a gap that a few extreme replications could close"
    if math.isnan(each.tolerance):
        return f"{against}, which leaves the order open"
    return (
        f"{against}, which leaves room for a difference of {_bound(each.excess)}, "
        f"where support needs {each.tolerance:.2g}"
    )


def _support(evidence: Sequence[Evidence]) -> tuple[Evidence, str]:
    """Return the case that comes nearest to denying the claim, and the words that lead up to it."""
    everywhere = ""
    if len(evidence) == 2:
        everywhere = f"in both {_noun(evidence)}"
    elif len(evidence) > 2:
        everywhere = f"in all {len(evidence):,} {_noun(evidence)}"
    bounded = [
        each
        for each in evidence
        if each.part.kind in ("comparison", "efficient")
        and (each.excess > 0 or each.part.operator == "==")
    ]
    if bounded:
        widest = max(bounded, key=lambda each: each.excess)
        ruled_out = f"a difference beyond {_bound(widest.excess)} is ruled out {everywhere}"
        return widest, f"{ruled_out.strip()}; "
    closest = max(evidence, key=lambda each: each.weight)
    return closest, f"it holds {everywhere}; at worst, " if everywhere else ""


def _noun(evidence: Sequence[Evidence]) -> str:
    """Return "cells" if each piece of the evidence is a cell of its own, and otherwise "cases"."""
    cells = {each.case.claim_cell.at for each in evidence}
    by_cell = len(cells) == len(evidence) and evidence[0].part.kind in _OF_ONE_CELL
    return "cells" if by_cell else "cases"


def _count(some: Sequence[Evidence], evidence: Sequence[Evidence]) -> str:
    if len(evidence) == 1:
        return ""
    return f" ({some[0].verdict} in {len(some):,} of {len(evidence):,} {_noun(evidence)})"


def _failures(evidence: Sequence[Evidence], has_others: bool) -> list[str]:
    """Return remarks on the replications that failed, in the cases that decide."""
    worst = max(evidence, key=lambda each: 1 - each.used / each.total if each.used else 0)
    if not 0 < worst.used < worst.total:
        return []
    share = percent(worst.total - worst.used, worst.total)
    failed = f"{'up to ' if len(evidence) > 1 else ''}{share} of the replications failed"
    if not worst.failed:
        return [f"{failed} and are left out"]
    remarks = [] if worst.note_is_failures else [f"{failed}, which is allowed for"]
    if conditional := worst.among_successes:
        subject = "that case" if has_others else "it"
        remarks.append(
            f"among the successes {subject} is {conditional.verdict}: {fact(conditional)}; "
            "`given: success` asks about those alone"
        )
    return remarks


def _caveats(evidence: Sequence[Evidence], left_out: Counter[str]) -> list[str]:
    """Return remarks on a partial run, and on the cases that the claim could not cover."""
    caveats = []
    if any(
        0 < each.total < each.case.claim_cell.record.replications
        for each in evidence
        if not each.note
    ):
        caveats.append("the run is partial")
    if left_out:
        count = left_out.total()
        cases = "1 case is" if count == 1 else f"{count:,} cases are"
        caveats.append(f"{cases} not covered ({next(iter(left_out)).partition(';')[0]})")
    return caveats


def _ceil_to_digits(number: float, digits: int) -> float:
    """Round a positive number up to some significant digits."""
    if not 1e-300 < number < math.inf:
        return number + 0.0
    unit = 10.0 ** (math.floor(math.log10(number)) + 1 - digits)
    return math.ceil(number / unit - 1e-9) * unit


def _bound(number: float) -> str:
    return f"{_ceil_to_digits(number, 2):.2g}"


def _rounded_up(count: float) -> str:
    return f"{_ceil_to_digits(count, 2):,.0f}" if count < 1e10 else f"{count:.0e}"
