"""What the sweep knows of one distribution, apart from simstudy."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

REAL = (-np.inf, np.inf)
POSITIVE = (0, np.inf)
UNIT = (0, 1)
BELOW_DATA = (-np.inf, "min")
ABOVE_DATA = ("max", np.inf)


@dataclass(frozen=True)
class Case:
    """A model with its true params, and the means to search its likelihood."""

    name: str
    model: Any
    """The `model` of a config."""
    params: Mapping[str, Any]
    """The `params` of a config."""
    log_density: Callable
    """(x, params) → the log-density, with rows × observations in `x` and rows × 1 in a param."""
    distribution: Any
    """The true distribution, with the `cdf` and `support` of a frozen one of SciPy's."""
    draw: Callable
    """(size, generator) → draws from it."""
    ranges: Mapping[str, tuple]
    """The range of each variable of the search. An end is a number, "min" or "max" of the data, or
    a function of the variables before it."""
    discrete: bool = False
    to_params: Callable = dict
    """The variables → the params. They differ where an end of the support stands in for `loc`."""
    to_variables: Callable = dict
    adapt_start: Callable | None = None
    """(params, data) → params with the same shapes, and a location and scale that suit the data."""
    own_fit: Callable | None = None
    """One data set → SciPy's estimate, where that is cheap."""
    kinks: list[Callable] = field(default_factory=list)
    """For each kink or zero inside the density, (params, point) → params that put it there."""
    walls: Mapping[str, float] = field(default_factory=dict)
    """The largest coordinate of any variable for which the usual wall is too near or too far."""
    pole_at_infinity: bool = False
    """Whether the only way to infinity leads to a pole, too slowly for floats to show it."""
    share: float = 1.0
    """The share of the usual number of data sets that can be afforded."""
    circular: bool = False
    fixed: Mapping[str, float] = field(default_factory=dict)
    """The params that `mle` is told."""

    @property
    def estimated(self):
        """The names of the params that `mle` must estimate."""
        real = [name for name, value in self.params.items() if isinstance(value, float)]
        return [name for name in real if name not in self.fixed]


def moving(name):
    """The entry of `kinks` for a kink that lies at the param `name`."""
    return lambda params, point: {**params, name: point}
