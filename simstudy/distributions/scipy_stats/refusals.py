"""The families that serve as data and refuse a likelihood fit."""

from collections.abc import Collection
from typing import NamedTuple


class Refusal(NamedTuple):
    """It applies when all the params in `when_free` are to be estimated: always, if it has none."""

    reason: str
    when_free: tuple[str, ...] = ()


def _redundant_scale(*shapes: str) -> Refusal:
    reason = f"a change of scale is the same as a change of {', '.join(shapes)}; fix or omit scale"
    return Refusal(reason, ("scale", *shapes))


TOO_SLOW = Refusal(
    "SciPy computes its density one observation at a time, so slowly that a study would take days"
)

REFUSALS: dict[str, list[Refusal]] = {
    "dpareto_lognorm": [_redundant_scale("u")],
    "genexpon": [_redundant_scale("a", "b", "c")],
    "kstwo": [TOO_SLOW],
    "levy_stable": [TOO_SLOW],
    "loguniform": [_redundant_scale("a", "b")],
    "reciprocal": [_redundant_scale("a", "b")],
    "studentized_range": [TOO_SLOW],
}


def refusal(name: str, free: Collection[str]) -> str | None:
    """Why the `free` params of that family cannot be estimated, or None if they can."""
    applying = (each for each in REFUSALS.get(name, ()) if set(each.when_free) <= set(free))
    return next((each.reason for each in applying), None)
