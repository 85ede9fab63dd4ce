"""These families serve as data, but refuse some or all likelihood fits."""

from collections.abc import Collection
from typing import NamedTuple


class Refusal(NamedTuple):
    """A refusal gives the reason against a fit that estimates all the params `when_free`.

    With no such params, it refuses every fit.
    """

    reason: str
    when_free: tuple[str, ...] = ()


def _redundant_scale(*shapes: str) -> Refusal:
    reason = f"a change of scale is the same as a change of {', '.join(shapes)}; fix or omit scale"
    return Refusal(reason, ("scale", *shapes))


TOO_SLOW = Refusal(
    "SciPy computes its density one observation at a time, so slowly that a study would take days"
)
NONCENTRALITY_AS_SCALE = Refusal(
    "near nc = 0, where the maximum often lies, a change of nc is the same as a change of scale, "
    "and the search fails; fix nc, or fix or omit scale",
    ("nc", "scale"),
)
ENDS_ON_THE_DATA = (
    "the highest peak is often at a lam above 1, with the ends of the support on the data, where "
    "the search does not reach it; fix lam, or else fix or omit loc and scale"
)
TAIL_LOST_IN_ROUNDING = (
    "the likelihood often levels off as a or b grows, where rounding makes false peaks; fix both"
)


def _hard_to_search(*params: str) -> Refusal:
    reason = "the search cannot be trusted to find this likelihood's highest peak; fix one of "
    return Refusal(reason + ", ".join(params), params)


REFUSALS: dict[str, list[Refusal]] = {
    "beta": [_hard_to_search("a", "b", "loc", "scale")],
    "dpareto_lognorm": [
        _redundant_scale("u"),
        *(Refusal(TAIL_LOST_IN_ROUNDING, (each,)) for each in "ab"),
    ],
    "gausshyper": [
        Refusal(
            "its four shapes are so hard to tell apart that most small samples have no maximum; "
            "fix one of a, b, c, z",
            ("a", "b", "c", "z"),
        ),
        _hard_to_search("a", "b", "loc", "scale"),  # at c = 0 it is the beta
    ],
    "genexpon": [_redundant_scale("a", "b", "c")],
    "ksone": [Refusal("its density jumps at 1 / n_, so the likelihood jumps at every observation")],
    "kstwo": [TOO_SLOW],
    "levy_stable": [TOO_SLOW],
    "gengamma": [_hard_to_search("a", "c", "loc")],
    "kappa4": [_hard_to_search("h", "k")],
    "loguniform": [_redundant_scale("a", "b")],
    "ncf": [NONCENTRALITY_AS_SCALE, _hard_to_search("dfn", "nc", "loc")],
    "ncx2": [NONCENTRALITY_AS_SCALE],
    "powernorm": [_hard_to_search("c", "loc", "scale")],
    "reciprocal": [_redundant_scale("a", "b")],
    "trapezoid": [_hard_to_search("c", "d")],
    "truncweibull_min": [_hard_to_search("a", "b", "c", "loc")],
    "tukeylambda": [Refusal(ENDS_ON_THE_DATA, ("lam", other)) for other in ("loc", "scale")],
    "vonmises_line": [_hard_to_search("loc", "scale")],
    "studentized_range": [TOO_SLOW],
}


def refusal(name: str, free: Collection[str]) -> str | None:
    """Return why the `free` params of that family cannot be estimated, or None if they can."""
    applying = (each for each in REFUSALS.get(name, ()) if set(each.when_free) <= set(free))
    return next((each.reason for each in applying), None)
