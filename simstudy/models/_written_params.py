"""This module declares the params of a model that is written as a density or as statements."""

import math
from collections.abc import Mapping
from typing import Any

from numpy import ndarray

from simstudy.core.params import Custom, Number, Param, Scope, evaluated, refuse
from simstudy.errors import Invalid
from simstudy.likelihood.space import read_range


def _bounds(value: Any, name: str, scope: Scope) -> dict[str, tuple[float, float]]:
    if not isinstance(value, Mapping):
        raise refuse(name, value, "a map by param, such as {rate: [0, inf]}")
    return {param: read_range(each, param) for param, each in value.items()}


BOUNDS = Param(
    "the range of each param, such as {rate: [0, inf]}",
    Custom(_bounds, "a map of pairs", {"type": "object"}),
    {},
)


def bounded_by(low: float, high: float) -> Number:
    """Return the domain of the numbers from `low` to `high`, which includes any finite end."""
    return Number(low, high, (low > -math.inf, high < math.inf))


def depth(name: str, least: int, most: int, beside: Mapping[str, Any]) -> int:
    """Return a param's number of dimensions, between `least` and `most`.

    Those two come from how the formulas use the param. A list in the config is a vector if a
    formula indexes the param or sums over it. Otherwise it is a grid of single values.
    """
    value = beside.get(name)
    if isinstance(value, str) and least < most:
        try:
            value = evaluated(value, name, Scope({"n": 1}))
        except Invalid:  # reported when the value is read
            return least
    return most if isinstance(value, list | tuple | ndarray) else least
