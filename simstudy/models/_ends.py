"""This module has what the estimators of a continuous and of a discrete uniform's ends share."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

from simstudy.core.model import Block, Cell, Params
from simstudy.core.params import REAL, Custom, Param, Scope, read_all, refuse
from simstudy.distributions.numerical.statistics import row_extremes

ENDS = ("low", "high")


def free_ends(known: Params) -> tuple[str, ...]:
    """Return the ends that are estimated, given those that are `known`."""
    return tuple(end for end in ENDS if end not in known)


def outward_signs(known: Params) -> ndarray:
    """Return the direction away from the data at each free end: −1 for low, and 1 for high."""
    return np.array([-1 if end == "low" else 1 for end in free_ends(known)])


def are_true_ends(known: Params, cell: Cell) -> bool:
    """Return whether the ends that are taken as known are those of the model."""
    return all(value == cell.params[end] for end, value in known.items())


def known_end_bias(known: Params, cell: Cell) -> float:
    """Return the bias of 2x̄ − the known end, which is 0 if that end is the true one."""
    return sum(cell.params[end] - value for end, value in known.items())


class Extremes(NamedTuple):
    """The extremes of a block's data sets are all that the likelihood of a uniform depends on."""

    free: ndarray
    """This is the extreme observation at each free end, as free ends × rows."""
    span: ndarray
    """This is the distance between the two ends, each of which is known or else an extreme."""
    failures: dict[str, ndarray]

    @classmethod
    def of(cls, block: Block, known: Params) -> "Extremes":
        seen = dict(zip(ENDS, row_extremes(block), strict=True))
        ends = {**seen, **known}
        outside = (seen["low"] < ends["low"]) | (seen["high"] > ends["high"])
        return cls(
            np.array([seen[end] for end in free_ends(known)]),
            ends["high"] - ends["low"],
            {"an observation lies beyond the fixed end": outside},
        )


def _read_known_end(value: object, name: str, scope: Scope) -> Params:
    ends = read_all({end: Param(end, REAL, None) for end in ENDS}, value, scope, "param")
    known = {end: number for end, number in ends.items() if number is not None}
    if len(known) != 1:
        raise refuse(name, value, "one of the two ends, such as {low: 0}")
    return known


OPTIONS = {
    "fixed": Param(
        "an end that is known, such as {low: 0}",
        Custom(_read_known_end, "a map", {"type": "object"}),
        None,
    )
}
