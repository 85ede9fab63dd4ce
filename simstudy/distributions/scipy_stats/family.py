"""A `Family` is the record in which this package's tables describe a family of scipy.stats."""

import math
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import NamedTuple

from numpy import ndarray

from simstudy.core.model import Params, Population
from simstudy.core.params import Number
from simstudy.core.streams import Stream


class EndIf(NamedTuple):
    """Such an end of the support is finite only where the condition holds."""

    condition: str
    end: str


End = float | str | EndIf
Support = tuple[End, End]

LINE: Support = (-math.inf, math.inf)
HALF_LINE: Support = (0, math.inf)
UNIT: Support = (0, 1)


@dataclass(frozen=True)
class SameAs:
    """This names the catalogue's distribution that a SciPy family is, under other names."""

    name: str
    params: Mapping[str, str | float]
    """These are the catalogue's params at loc = 0 and scale = 1, as formulas in SciPy's shapes."""
    scipy_params: Mapping[str, str] = field(default_factory=dict)
    """These are SciPy's params, in SciPy's order, as formulas in the catalogue's.

    Any two that share a formula must have uncorrelated estimates, or no standard errors.
    """


class Standard(NamedTuple):
    """These functions of a family's shapes give its draws and truths at loc = 0 and scale = 1."""

    sample: Callable[[Stream, int, int, Params], ndarray]
    population: Callable[[Params], Population]


@dataclass(frozen=True)
class Family:
    """A family of scipy.stats is described at loc = 0 and scale = 1.

    Formulas are in its shapes and its variable `z`.
    """

    shapes: Mapping[str, tuple[Number, float]]
    """This has each shape's domain and an example, in SciPy's order, with `n_` for its `n`."""
    support: Support
    log_density: str | None = None
    """Without a formula here or a `black_box`, SciPy's own function is called."""
    _: KW_ONLY
    black_box: Callable[..., ndarray] | None = None
    """This function maps z and the shapes, by name, to a log-density that has no formula."""
    same_as: SameAs | None = None
    standard: Standard | None = None
    """This is given where neither quadrature nor SciPy would be fast enough."""
    requires: str | None = None
    """This is a condition that the shapes must meet, beyond their domains."""
    size_limits: tuple[tuple[str, str], ...] = ()
    """These mean the same as in `Likelihood`."""
    tail_index: str | None = None
    """This is the order below which moments exist.

    It is given where quadrature would be slow or inexact, and the draws and truths are then
    SciPy's.
    """
    redundant: tuple[str, ...] = ()
    """These are whichever of loc and scale are not fitted unless a config gives them."""
    discrete: bool = False
    circular: bool = False
