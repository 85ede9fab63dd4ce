"""This module describes the params that a fit ranges over, and their bounds."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy import ndarray

from simstudy.caching import cached_property
from simstudy.core.model import Model, Params, flatten_params
from simstudy.core.params import Number, Scope, refuse
from simstudy.formula.ranges import Range
from simstudy.formula.terms import Term, param
from simstudy.formula.translation import Shapes, variables
from simstudy.likelihood.tables import TableLikelihood


@dataclass(frozen=True)
class Space:
    """A space has the `free` params with their bounds, and the `known` ones with their values.

    Vectors are flattened, so each name is that of a single number, such as `theta[0]`. Throughout
    this package, `theta` is an array of points × free params.
    """

    shapes: Shapes
    free: tuple[str, ...]
    lower: tuple[float, ...]
    upper: tuple[float, ...]
    known: tuple[tuple[str, float], ...] = ()

    def point(self, params: Params) -> ndarray:
        """Return the free params' values, as one row."""
        values = flatten_params({name: params[name] for name, _ in self.shapes})
        return np.array([[values[name] for name in self.free]])

    def values(self, theta: ndarray) -> dict[str, Any]:
        """Return every param by name, the free ones as the columns of `theta`."""
        known = {name: np.float64(value) for name, value in self.known}
        return known | {name: theta[:, at, None] for at, name in enumerate(self.free)}

    def leaves(self, theta: ndarray) -> dict[Term, Any]:
        """Return the values of the params, keyed as `formula.interpreter` takes them."""
        return {param(name): value for name, value in self.values(theta).items()}

    @property
    def variables(self) -> dict[str, ndarray]:
        """Return the terms that each param's name stands for in a formula."""
        return variables(self.shapes)

    @property
    def ranges(self) -> dict[Term, Range]:
        """Return the bounds of each free param, and the sign of each known one."""
        known = {
            name: (0.0, np.inf) if value >= 0 else (-np.inf, 0.0) for name, value in self.known
        }
        free = dict(zip(self.free, zip(self.lower, self.upper, strict=True), strict=True))
        return {param(name): ends for name, ends in (known | free).items()}

    def bounds(self, rows: int = 1) -> "Bounds":
        return Bounds(np.tile(self.lower, (rows, 1)), np.tile(self.upper, (rows, 1)))


def space_of(model: Model, params: Params, fixed: Mapping[str, float] | None = None) -> Space:
    """Return the space of all the model's params but the `fixed`.

    Whole numbers, such as trials, are known.
    """
    shapes = []
    ranges: dict[str, Range] = {}
    known: dict[str, float] = {}
    given = model.likelihood.known if isinstance(model.likelihood, TableLikelihood) else ()
    for name, declared in model.params.items():
        domain = declared.domain
        if isinstance(domain, Number) and params.get(name) is not None:
            shapes.append((name, np.shape(params[name])))
            entries = flatten_params({name: params[name]})
            if domain.whole or domain.low == domain.high or name in given:
                known |= entries
            ranges |= dict.fromkeys(entries, (float(domain.low), float(domain.high)))
    if "n" in given:
        known["n"] = float(params["n"])
        shapes.append(("n", ()))
    known |= fixed or {}
    free = tuple(name for name in ranges if name not in known)
    lower, upper = (tuple(ranges[name][end] for name in free) for end in (0, 1))
    return Space(tuple(shapes), free, lower, upper, tuple(known.items()))


def read_range(value: Any, name: str) -> Range:
    """Read a pair of bounds, either of which may be infinite. Raises `Invalid`."""
    rule = "a lower and a higher end, such as [0, inf]"
    if not isinstance(value, list | tuple | ndarray) or len(value) != 2:
        raise refuse(f"the range of {name}", value, rule)
    low, high = (
        Number(closed=(True, True)).read(end, f"an end of {name}", Scope()) for end in value
    )
    if not low < high:
        raise refuse(f"the range of {name}", value, rule)
    return low, high


@dataclass(frozen=True)
class Bounds:
    """Bounds are the ends of each param's range, points × params.

    Steps are taken on a param's *working scale*: the log of its distance from its one bound, the
    logit of its position between two, or the param itself if it has none. So no step leaves the
    range. A step is applied to the point itself, which keeps its precision far from a bound.
    """

    lower: ndarray
    upper: ndarray

    def __getitem__(self, rows: ndarray) -> "Bounds":
        """Return the bounds at the positions `rows`.

        Taking them is several times as fast as indexing short rows.
        """
        return Bounds(self.lower.take(rows, 0), self.upper.take(rows, 0))

    @cached_property
    def bounded(self) -> ndarray:
        return np.isfinite(self.lower) | np.isfinite(self.upper)

    def contain(self, theta: ndarray) -> ndarray:
        """Return whether each entry is strictly within its range."""
        return (theta > self.lower) & (theta < self.upper)

    def ends(self, direction: ndarray) -> ndarray:
        """Return the upper bound where `direction` is positive, and the lower elsewhere."""
        return np.where(direction > 0, self.upper, self.lower)

    def _nearness(self, theta: ndarray) -> tuple[ndarray, ndarray]:
        return 1 / (theta - self.lower), 1 / (self.upper - theta)

    def moved(self, theta: ndarray, step: ndarray) -> ndarray:
        """Return the point after a step on the working scale."""
        below, above = self._nearness(theta)
        change = np.expm1(step) / (below + above * np.exp(step))
        return theta + np.where(self.bounded, change, step)

    def slopes(self, theta: ndarray) -> ndarray:
        """Return the derivative of each param by its working scale."""
        below, above = self._nearness(theta)
        return np.where(self.bounded, 1 / (below + above), 1.0)

    def distance(self, start: ndarray, end: ndarray) -> ndarray:
        """Return the step that leads from one point to the other."""
        (below, above), (new_below, new_above) = self._nearness(start), self._nearness(end)
        rise = np.where(np.isfinite(self.lower), np.log(below) - np.log(new_below), 0.0)
        rise += np.where(np.isfinite(self.upper), np.log(new_above) - np.log(above), 0.0)
        return np.where(start == end, 0.0, np.where(self.bounded, rise, end - start))

    def inside(self, theta: ndarray, unit: Any) -> ndarray:
        """Return the point, with any entry beyond a bound put about a `unit` inside it."""
        inset = np.minimum(unit, (self.upper - self.lower) / 2)
        near_upper = (theta >= self.upper) | (np.isinf(self.lower) & np.isfinite(self.upper))
        instead = np.where(near_upper, self.upper - inset, self.lower + inset)
        return np.where(self.contain(theta), theta, np.where(self.bounded, instead, 0.0))
