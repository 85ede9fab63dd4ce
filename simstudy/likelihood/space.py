"""The params that a fit ranges over, and the bounds that it keeps within."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy import ndarray

from simstudy.model import Model, Params, spelled
from simstudy.params import Number, Scope, refuse

Shapes = tuple[tuple[str, tuple[int, ...]], ...]


@dataclass(frozen=True)
class Space:
    """Vectors are spelled out: `free` and `known` name single numbers, such as `theta[0]`."""

    shapes: Shapes
    free: tuple[str, ...]
    lower: tuple[float, ...]
    upper: tuple[float, ...]
    known: tuple[tuple[str, float], ...] = ()

    def point(self, params: Params) -> ndarray:
        """The free params' values, as one row."""
        values = spelled({name: params[name] for name, _ in self.shapes})
        return np.array([[values[name] for name in self.free]])

    def values(self, theta: ndarray) -> dict[str, Any]:
        """Every param by name, the free ones as the columns of `theta`."""
        known = {name: np.float64(value) for name, value in self.known}
        return known | {name: theta[:, at, None] for at, name in enumerate(self.free)}

    def box(self, rows: int) -> "Box":
        return Box(np.tile(self.lower, (rows, 1)), np.tile(self.upper, (rows, 1)))


def space_of(model: Model, params: Params, fixed: Mapping[str, float] | None = None) -> Space:
    """All the model's params but the `fixed`. Whole numbers, such as trials, are known."""
    shapes = []
    ranges: dict[str, tuple[float, float]] = {}
    known: dict[str, float] = {}
    for name, param in model.params.items():
        if isinstance(param.domain, Number) and params.get(name) is not None:
            shapes.append((name, np.shape(params[name])))
            entries = spelled({name: params[name]})
            known |= entries if param.domain.whole else {}
            ranges |= dict.fromkeys(entries, (float(param.domain.low), float(param.domain.high)))
    known |= fixed or {}
    free = tuple(name for name in ranges if name not in known)
    lower, upper = (tuple(ranges[name][end] for name in free) for end in (0, 1))
    return Space(tuple(shapes), free, lower, upper, tuple(known.items()))


def read_range(value: Any, name: str) -> tuple[float, float]:
    """A pair of bounds, either of which may be infinite. Raises `Invalid`."""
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
class Box:
    """Bounds, rows × params. A bounded param moves on the log or logit scale, so never leaves them.

    Steps are taken from the point itself, which keeps its precision when it is far from a bound.
    """

    lower: ndarray
    upper: ndarray

    def __getitem__(self, rows: ndarray) -> "Box":
        """`rows` are positions. Taking them is several times as fast as indexing short rows."""
        return Box(self.lower.take(rows, 0), self.upper.take(rows, 0))

    @cached_property
    def bounded(self) -> ndarray:
        return np.isfinite(self.lower) | np.isfinite(self.upper)

    def holds(self, theta: ndarray) -> ndarray:
        return (theta > self.lower) & (theta < self.upper)

    def _nearness(self, theta: ndarray) -> tuple[ndarray, ndarray]:
        return 1 / (theta - self.lower), 1 / (self.upper - theta)

    def moved(self, theta: ndarray, step: ndarray) -> ndarray:
        below, above = self._nearness(theta)
        change = np.expm1(step) / (below + above * np.exp(step))
        return theta + np.where(self.bounded, change, step)

    def slopes(self, theta: ndarray) -> tuple[ndarray, ndarray]:
        """The first derivative of `moved` by the step, and the second as a multiple of it."""
        below, above = self._nearness(theta)
        slope = np.where(self.bounded, 1 / (below + above), 1.0)
        return slope, (below - above) * slope

    def distance(self, start: ndarray, end: ndarray) -> ndarray:
        """The step that leads from one point to the other."""
        (below, above), (new_below, new_above) = self._nearness(start), self._nearness(end)
        rise = np.where(np.isfinite(self.lower), np.log(below) - np.log(new_below), 0.0)
        rise += np.where(np.isfinite(self.upper), np.log(new_above) - np.log(above), 0.0)
        return np.where(self.bounded, rise, end - start)

    def inside(self, theta: ndarray, unit: Any) -> ndarray:
        """The point, with each entry that is out of bounds put about a `unit` within them."""
        inset = np.minimum(unit, (self.upper - self.lower) / 2)
        near_upper = (theta >= self.upper) | (np.isinf(self.lower) & np.isfinite(self.upper))
        instead = np.where(near_upper, self.upper - inset, self.lower + inset)
        return np.where(self.holds(theta), theta, np.where(self.bounded, instead, 0.0))
