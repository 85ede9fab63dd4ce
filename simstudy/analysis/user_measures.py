"""This module has the measures that a config defines under its key `measures`."""

import re
from collections.abc import Mapping
from functools import lru_cache

from simstudy.analysis.measures import MEASURES, Measure, measure_from_formula
from simstudy.analysis.statements import NAMED
from simstudy.errors import Invalid, shown
from simstudy.formula import FUNCTIONS

_RESERVED = (*NAMED, "rate", "truth", "default", "all", "and", "or", "not")


def measures_with(own: Mapping[str, str]) -> dict[str, Measure]:
    """Return a study's measures by name, given its own formulas.

    The failure rate stays the last.
    """
    found = MEASURES | {name: user_measure(name, text) for name, text in own.items()}
    found["failure_rate"] = found.pop("failure_rate")
    return found


@lru_cache(maxsize=1024)
def user_measure(name: str, text: str) -> Measure:
    """Return the measure that a formula defines. Raises `Invalid` if it defines none."""
    return measure_from_formula(name, text)


def check_name(name: str) -> None:
    """Raise `Invalid` for a name that a measure cannot have."""
    if not re.fullmatch(r"[^\W\d]\w{0,59}", name):
        raise Invalid(
            f"{shown(name)} cannot name a measure; use up to 60 letters, digits and underscores, "
            "starting with a letter"
        )
    if name.lower() in MEASURES:
        raise Invalid(f"{name.lower()} is a built-in measure; give yours another name")
    if name in FUNCTIONS or name in _RESERVED:
        raise Invalid(f"{name} already has a meaning; give the measure another name")
