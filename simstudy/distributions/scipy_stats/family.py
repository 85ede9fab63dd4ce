"""The record in which the tables of this package describe a family of scipy.stats."""

import math
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import NamedTuple

from numpy import ndarray

from simstudy.model import Params, Population
from simstudy.params import Number
from simstudy.streams import Stream


class EndIf(NamedTuple):
    """An end of the support that is finite only where the condition holds."""

    condition: str
    end: str


End = float | str | EndIf
Support = tuple[End, End]

LINE: Support = (-math.inf, math.inf)
HALF_LINE: Support = (0, math.inf)
UNIT: Support = (0, 1)


@dataclass(frozen=True)
class SameAs:
    """The distribution of the catalogue that a family is, under other names."""

    name: str
    params: Mapping[str, str | float]
    """The catalogue's params at loc = 0 and scale = 1, as formulas in SciPy's shapes."""
    back: Mapping[str, str] = field(default_factory=dict)
    """SciPy's params, as formulas in the catalogue's, in SciPy's order. Any two that share a
    formula must have uncorrelated estimates, or no standard errors."""


class Standard(NamedTuple):
    """The draws and the truths of a family at loc = 0 and scale = 1, as functions of its shapes."""

    sample: Callable[[Stream, int, int, Params], ndarray]
    population: Callable[[Params], Population]


@dataclass(frozen=True)
class Family:
    """A family at loc = 0 and scale = 1. Formulas are in its shapes and its variable `z`."""

    shapes: Mapping[str, tuple[Number, float]]
    """Each shape's domain and an example, in SciPy's order, with `n_` for its `n`."""
    support: Support
    log_density: str | None = None
    """None where there is no short formula, and SciPy's own function is called."""
    _: KW_ONLY
    black_box: Callable[..., ndarray] | None = None
    """(z, the shapes by name) → the log-density, in place of a function of SciPy's that is slow."""
    same_as: SameAs | None = None
    standard: Standard | None = None
    """It is given where neither quadrature nor SciPy would be fast enough."""
    requires: str | None = None
    """A condition on the shapes, beyond their domains."""
    tail_index: str | None = None
    """The order below which moments exist. It is given where quadrature would be slow or inexact,
    and the draws and truths are then SciPy's."""
    redundant: tuple[str, ...] = ()
    """Those of loc and scale that are not fitted unless a config gives them."""
    discrete: bool = False
    circular: bool = False
