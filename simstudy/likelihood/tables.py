"""This module describes the likelihood of a table whose columns have names."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from numpy import ndarray

from simstudy.core.model import Block, Likelihood


@dataclass(frozen=True, kw_only=True)
class TableLikelihood(Likelihood):
    """A table's likelihood brings its own `Density`, which `log_density` only describes."""

    density: Callable[[Likelihood, Any], Any]
    """This function maps (likelihood, space) to the `densities.Density`."""
    known: frozenset[str]
    """These params are never estimated. A cell's params may have `n` among them."""
    table: Callable[[Block], Mapping[str, ndarray]]
    """This function gives a block's `columns` by name, each data sets × rows."""
    impossible: Callable[[Block], dict[str, ndarray]] = lambda block: {}
    """This gives, by reason, the data sets that the model cannot have made with any params."""
