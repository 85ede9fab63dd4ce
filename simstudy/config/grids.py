"""This module expands the lists and ranges in a config into the grids that they stand for."""

import math
from collections.abc import Mapping
from decimal import Decimal
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from simstudy.core.params import POSITIVE, Number, Param, Scope, evaluated, read_all, whole
from simstudy.errors import Invalid, Place, limits, shown

RANGE = {
    "from": Param("the first value"),
    "to": Param("the last value"),
    "step": Param("the distance between values", POSITIVE, None),
    "count": Param("how many values, evenly spaced on a log scale", whole(2, limits.CELLS), None),
}

STEP_TOLERANCE = Decimal("1e-9")  # of a step, so that rounding in `step: 1/3` does not lose `to`


class GridValue(NamedTuple):
    """A grid value has its `place` in the list that was written, or () if there was no list."""

    value: Any
    place: Place = ()


def alternatives(value: Any, param: Param, ndim: int, scope: Scope) -> list[GridValue]:
    """Return the values that one written value stands for.

    A range gives several, and so does a list that is nested deeper than `ndim`, the number of
    dimensions of one value. Repeated values are dropped.
    """
    numeric = isinstance(param.domain, Number)
    if isinstance(value, Mapping) and list(value) == ["value"]:
        return [GridValue(value["value"])]
    if isinstance(value, Mapping) and list(value) == ["formula"] and numeric:
        return [GridValue(value["formula"])]
    if isinstance(value, Mapping) and "from" in value and ndim == 0:
        is_whole = isinstance(param.domain, Number) and param.domain.whole
        return [GridValue(each) for each in _range(value, is_whole, scope)]
    if not isinstance(value, list) or _depth(value, scope if numeric and ndim else None) <= ndim:
        return [GridValue(value)]
    if not value:
        raise Invalid("this list is empty; give at least one value")
    found: list[GridValue] = []
    for position, item in enumerate(value):
        if isinstance(item, list) and not ndim:
            advice = (
                "give single values" if numeric else "write {value: [...]} for a list as a whole"
            )
            raise Invalid(f"{shown(item)} is a list inside a list; {advice}", (position,))
        inner = (
            [GridValue(item)] if isinstance(item, list) else alternatives(item, param, ndim, scope)
        )
        found += [GridValue(each.value, (position,)) for each in inner]
        _check_size(len(found))
    return list({repr(each.value): each for each in found}.values())


def combinations(
    given: Mapping[str, Any], declared: Mapping[str, Param], scope: Scope
) -> list[dict[str, GridValue]]:
    """Return every choice of one value for each name.

    A name that is not `declared` keeps its value, and is refused when the choice is read.
    """
    axes = []
    for name, value in given.items():
        param = declared.get(name)
        try:
            ndim = param.dimensions(given) if param else 0
            axes.append(alternatives(value, param, ndim, scope) if param else [GridValue(value)])
        except Invalid as error:
            raise Invalid(f"{name}: {error}", (name, *error.place)) from None
    _check_size(math.prod(map(len, axes)))
    return [dict(zip(given, choice, strict=True)) for choice in product(*axes)]


def place_in_grid(place: Place, choice: Mapping[str, GridValue]) -> Place:
    """Translate a place within one choice from a grid into a place in the grid as written."""
    if place and place[0] in choice:
        return (place[0], *choice[str(place[0])].place, *place[1:])
    return place


def _check_size(count: int) -> None:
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
    """Return the values of `{from, to, step}`, or the log-spaced ones of `{from, to, count}`.

    Steps are added in decimal arithmetic, so that three steps of 0.1 give exactly 0.3.
    """
    start, stop, step, count = read_all(RANGE, written, Scope(folder=scope.folder)).values()
    if (step is None) == (count is None):
        raise Invalid("a range needs either `step` (even spacing) or `count` (log spacing)")
    if stop < start:
        raise Invalid(f"`to` is {shown(stop)}; it must be at least `from` ({shown(start)})")
    if step:
        first, last, stride = (Decimal(repr(each)) for each in (start, stop, step))
        steps = int((last - first) / stride + STEP_TOLERANCE)
        _check_size(steps + 1)
        values = [float(first + i * stride) for i in range(steps + 1)]
    elif start <= 0:
        raise Invalid(f"`from` is {shown(start)}; log spacing needs it above 0, or use `step`")
    else:
        spaced = np.geomspace(start, stop, count).tolist()
        values = [float(round(v) if is_whole else f"{v:.12g}") for v in spaced]
    integers = all(
        each.is_integer() and abs(each) < limits.LARGEST_EXACT_INTEGER for each in values
    )
    return list(dict.fromkeys(map(int, values) if integers else values))
