"""The estimators of the two ends of a uniform, continuous or discrete, share this code."""

from simstudy.core.model import Params
from simstudy.core.params import REAL, Custom, Param, Scope, read_all, refuse

ENDS = ("low", "high")
OUTWARD = {"low": -1, "high": 1}
BEYOND_FIXED = "an observation lies beyond the fixed end"


def free_ends(known: Params) -> tuple[str, ...]:
    return tuple(end for end in ENDS if end not in known)


def one_end(value: object, name: str, scope: Scope) -> Params:
    ends = read_all({end: Param(end, REAL, None) for end in ENDS}, value, scope, "param")
    known = {end: number for end, number in ends.items() if number is not None}
    if len(known) != 1:
        raise refuse(name, value, "one of the two ends, such as {low: 0}")
    return known


OPTIONS = {
    "fixed": Param(
        "an end that is known, such as {low: 0}", Custom(one_end, "a map", {"type": "object"}), None
    )
}
