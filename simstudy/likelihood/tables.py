"""The likelihood of a table whose columns have names."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from numpy import ndarray

from simstudy.model import Block, Likelihood


@dataclass(frozen=True, kw_only=True)
class TableLikelihood(Likelihood):
    """It brings a `Density` of its own, and its `log_density` only describes it."""

    density: Callable[[Likelihood, Any], Any]
    """(likelihood, space) → the `densities.Density`."""
    known: frozenset[str]
    """The params that are never estimated. A cell's params may have `n` among them."""
    table: Callable[[Block], Mapping[str, ndarray]]
    """A block's `columns` by name, each data sets × rows."""
    impossible: Callable[[Block], dict[str, ndarray]] = lambda block: {}
    """The data sets that the model cannot have made, whatever its params, by the reason."""
