"""This module defines the *features*: the numbers that each replication has, and measures average.

The feature "z" is the estimate, centred and scaled. Others are its powers, the standard error, or
whether the interval covers the truth.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy import ndarray

from simstudy.analysis.intervals import limits
from simstudy.store.index import Series
from simstudy.store.spans import Fields


class FeatureSource(Protocol):
    """This is what the features need of a `sample.Sample`, which describes each member."""

    series: Series
    stored: Fields
    truths: Fields | None
    truth: float
    level: float

    @property
    def reference(self) -> "FeatureSource | None": ...
    @property
    def centre(self) -> float: ...
    @property
    def scale(self) -> float: ...
    @property
    def mean(self) -> float: ...
    @property
    def miss_distance(self) -> float: ...
    def field(self, name: str, place: Any) -> Any: ...
    def with_control_variates(self, place: Any) -> ndarray: ...


class Chunk(dict[str, Any]):
    """A chunk holds some replications of a sample. `chunk[name]` computes a feature, once."""

    __slots__ = ("place", "sample")

    def __init__(self, sample: FeatureSource, place: Any) -> None:
        self.sample, self.place = sample, place

    def __missing__(self, name: str) -> Any:
        self[name] = feature = FEATURES[name](self, self.sample)
        return feature

    def field(self, name: str) -> Any:
        """Return a stored field, "truth" or "x", in the chunk's replications."""
        return self.sample.field(name, self.place)

    def covers(self, point: Any) -> ndarray:
        """Return a mask of the replications whose interval contains a point."""
        lower, upper = self["limits"]
        return (lower <= point) & (point <= upper)


def _limits(chunk: Chunk, sample: FeatureSource) -> Any:
    lower, upper, df = map(chunk.field, ("lower", "upper", "df"))
    se = chunk["raw_se"] if lower is None and upper is None else None
    value = chunk["x"] if sample.truths is None else chunk.field("value")
    return limits(value, se, lower, upper, df, sample.level)


def _raw_width(chunk: Chunk, sample: FeatureSource) -> ndarray:
    """Return the widths of the intervals.

    One whose lower limit is above its upper one is empty, and has a width of 0.
    """
    lower, upper = chunk["limits"]
    width = upper - lower
    return width if width.min(initial=0) >= 0 else np.fmax(width, 0)


def _rejects(chunk: Chunk, sample: FeatureSource) -> ndarray:
    """Return a mask of the tests that reject: by the p-value, or without one by the interval."""
    if (p_value := chunk.field("p_value")) is not None:
        return p_value <= round(1 - sample.level, 15)
    return ~chunk.covers(sample.series.null_value)


def _distance(chunk: Chunk, sample: FeatureSource) -> ndarray:
    errors = chunk["x"] - sample.truth
    return np.abs(errors, out=errors)


class Scaled(NamedTuple):
    """A scaled feature is (`raw` − origin) / unit, where the sample gives origin and unit."""

    raw: str
    variable: str
    """The feature has the tails of this: "estimate", "reference", "se" or "width"."""
    origin: Callable[[FeatureSource], float] = lambda sample: 0.0
    unit: Callable[[FeatureSource], float] = lambda sample: sample.scale
    absolute: bool = False
    """If True, the feature is the absolute value of that."""


SCALED = {
    "z": Scaled("x", "estimate", lambda s: s.centre),
    "controlled": Scaled("raw_controlled", "estimate", unit=lambda s: 1.0),
    "abs_error": Scaled("x", "estimate", lambda s: s.truth, absolute=True),
    "reference_z": Scaled(
        "reference_x",
        "reference",
        lambda s: (s.reference or s).centre,
        lambda s: (s.reference or s).scale,
    ),
    "shift": Scaled("truth", ""),
    "se": Scaled("raw_se", "se"),
    "width": Scaled("raw_width", "width"),
}


class Power(NamedTuple):
    """This feature is a power of one of `SCALED`. Its mean is a moment."""

    of: str
    order: int = 1

    @property
    def variable(self) -> str:
        return SCALED[self.of].variable

    @property
    def watched(self) -> bool:
        """Return whether a replication in which this feature is extreme needs a closer look."""
        return bool(self.variable) and self.order == 1


POWERS = {name: Power(name) for name in SCALED} | {
    "z2": Power("z", 2),
    "z3": Power("z", 3),
    "z4": Power("z", 4),
    "reference_z2": Power("reference_z", 2),
    "se2": Power("se", 2),
}


def _power(power: Power, chunk: Chunk, sample: FeatureSource) -> Any:
    if power.order == 1:
        scaled = SCALED[power.of]
        raw, origin = chunk[scaled.raw], scaled.origin(sample)
        found = (raw - origin if origin else raw) * (1 / scaled.unit(sample))
        return np.abs(found, out=found) if scaled.absolute else found
    if power.order == 2:
        return chunk[power.of] * chunk[power.of]
    square = chunk[f"{power.of}2"]
    return square * (chunk[power.of] if power.order == 3 else square)


FEATURES: dict[str, Callable[[Chunk, FeatureSource], Any]] = {
    "x": lambda c, s: c.field("x"),
    "truth": lambda c, s: c.field("truth"),
    "raw_se": lambda c, s: c.field("se"),
    "reference_x": lambda c, s: (s.reference or s).field("x", c.place),
    "raw_controlled": lambda c, s: s.with_control_variates(c.place),
    "distance": _distance,
    "limits": _limits,
    "raw_width": _raw_width,
    "covers": lambda c, s: c.covers(s.truth + c["truth"]),
    "covers_mean": lambda c, s: c.covers(s.mean + c["truth"]),
    "rejects": _rejects,
    "misses": lambda c, s: c["distance"] > s.miss_distance,
    "true": lambda c, s: c["x"] != 0,
    **{name: partial(_power, power) for name, power in POWERS.items()},
}
"""These functions compute each number that every replication has."""
