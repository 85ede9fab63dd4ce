"""Lists and ranges, as the grids that they stand for."""

import math
from collections.abc import Mapping
from decimal import Decimal
from itertools import product
from typing import Any

import numpy as np

from simstudy.core.params import POSITIVE, Number, Param, Scope, evaluated, read_all, whole
from simstudy.errors import Invalid, Place, limits, shown

RANGE = {
    "from": Param("the first value"),
    "to": Param("the last value"),
    "step": Param("the distance between values", POSITIVE, None),
    "count": Param("how many values, evenly spaced on a log scale", whole(2, limits.CELLS), None),
}

Written = tuple[Any, Place]
"""This is one value of a grid, and where it is within what was written for the grid."""


def alternatives(value: Any, param: Param, ndim: int, scope: Scope) -> list[Written]:
    """Return the values that `value` stands for: several if it is nested deeper than `ndim`."""
    numeric = isinstance(param.domain, Number)
    if isinstance(value, Mapping) and list(value) == ["value"]:
        return [(value["value"], ())]
    if isinstance(value, Mapping) and list(value) == ["formula"] and numeric:
        return [(value["formula"], ())]
    if isinstance(value, Mapping) and "from" in value and ndim == 0:
        is_whole = isinstance(param.domain, Number) and param.domain.whole
        return [(each, ()) for each in _range(value, is_whole, scope)]
    if not isinstance(value, list) or _depth(value, scope if numeric and ndim else None) <= ndim:
        return [(value, ())]
    if not value:
        raise Invalid("this list is empty; give at least one value")
    found: list[Written] = []
    for position, item in enumerate(value):
        if isinstance(item, list) and not ndim:
            advice = (
                "give single values" if numeric else "write {value: [...]} for a list as a whole"
            )
            raise Invalid(f"{shown(item)} is a list inside a list; {advice}", (position,))
        inner = [(item, ())] if isinstance(item, list) else alternatives(item, param, ndim, scope)
        found += [(each, (position,)) for each, _ in inner]
        _limit(len(found))
    return list({repr(each): (each, place) for each, place in found}.values())


def combinations(
    given: Mapping[str, Any], declared: Mapping[str, Param], scope: Scope
) -> list[dict[str, Written]]:
    """Return every choice of one value for each name.

    Undeclared names pass through, to be refused.
    """
    axes = []
    for name, value in given.items():
        param = declared.get(name)
        try:
            ndim = param.dimensions(given) if param else 0
            axes.append(alternatives(value, param, ndim, scope) if param else [(value, ())])
        except Invalid as error:
            raise Invalid(f"{name}: {error}", (name, *error.place)) from None
    _limit(math.prod(map(len, axes)))
    return [dict(zip(given, choice, strict=True)) for choice in product(*axes)]


def placed(place: Place, choice: Mapping[str, Written]) -> Place:
    """Translate a place within one choice from a grid into a place in the grid as written."""
    if place and place[0] in choice:
        return (place[0], *choice[str(place[0])][1], *place[1:])
    return place


def _limit(count: int) -> None:
    if count > limits.CELLS:
        raise Invalid(f"this grid has {count:,} values; the limit is {limits.CELLS:,}")


def _depth(value: Any, scope: Scope | None) -> int:
    """Return how deeply a value's lists are nested.

    With a scope, a formula counts as the vector or matrix that it gives.
    """
    if isinstance(value, list):
        return 1 + max((_depth(each, scope) for each in value), default=0)
    if isinstance(value, str) and scope:
        try:
            return np.ndim(evaluated(value, "", scope))
        except Invalid:  # reported when the value is read
            return int(value.lstrip().startswith(("repeat", "concat")))
    return 0


def _range(written: Mapping[str, Any], is_whole: bool, scope: Scope) -> list[float]:
    start, stop, step, count = read_all(RANGE, written, Scope(folder=scope.folder)).values()
    if (step is None) == (count is None):
        raise Invalid("a range needs either `step` (even spacing) or `count` (log spacing)")
    if stop < start:
        raise Invalid(f"`to` is {shown(stop)}; it must be at least `from` ({shown(start)})")
    if step:
        first, last, stride = (Decimal(repr(each)) for each in (start, stop, step))
        steps = int((last - first) / stride + Decimal("1e-9"))
        _limit(steps + 1)
        values = [float(first + i * stride) for i in range(steps + 1)]
    elif start <= 0:
        raise Invalid(f"`from` is {shown(start)}; log spacing needs it above 0, or use `step`")
    else:
        spaced = np.geomspace(start, stop, count).tolist()
        values = [float(round(v) if is_whole else f"{v:.12g}") for v in spaced]
    integers = all(each.is_integer() and abs(each) < 2**53 for each in values)
    return list(dict.fromkeys(map(int, values) if integers else values))
