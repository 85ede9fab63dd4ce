"""One series in some of its replications, and the per-replication features of its measures."""

import math
from collections.abc import Callable, Iterator
from functools import cached_property, lru_cache
from statistics import NormalDist
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import scipy
from numpy import ndarray

from simstudy.analysis.controls import Controls
from simstudy.analysis.tails import Tails, stated_tails, tails_of_unsorted
from simstudy.store.index import Series

if TYPE_CHECKING:
    from simstudy.store.estimates import Replications

CHUNK = 2**13
"""Features are summed over chunks of this many replications, however the store was filled."""

CONTROLLED = "control variates on"
SAME_VALUE = 1e-9
"""Estimates this close, in units of the sample's scale, differ only by rounding."""
IN_STEP = 0.9
"""Under heavy tails a correlation is that of the largest values. Above this, they go together."""


class Sample:
    """A series in the replications that the mask `rows` picks, or in all of them.

    Where the truth differs by replication, `x` holds the errors and `truth` is 0. Features are in
    units of `scale`, a power of two, so that no size of estimate overflows or loses digits.
    """

    def __init__(
        self,
        series: Series,
        stored: "Replications",
        level: float,
        truths: ndarray | None = None,
        rows: ndarray | None = None,
        controls: Controls | None = None,
    ) -> None:
        self.series, self.stored, self.level, self.rows = series, stored, level, rows
        self.total = len(stored.value)
        self.truths, self.truth = self.kept(truths), series.truth if truths is None else 0.0
        self.value = self.kept(stored.value)
        self.count = len(self.value)
        self.x = self.value if truths is None else self.value - self.truths
        self.controls = controls
        self.reference: Sample | None = None
        """The reference estimator in the same replications, once a measure has needed it."""
        self.influences: dict[str, ndarray] = {}
        self._tails: dict[str, Tails] = {}

    def kept(self, field: Any) -> Any:
        return field if self.rows is None or np.ndim(field) == 0 else field[self.rows]

    @cached_property
    def fields(self) -> dict[str, Any]:
        names = ("se", "lower", "upper", "p_value", "df")
        return {name: self.kept(getattr(self.stored, name)) for name in names}

    @cached_property
    def ordered(self) -> ndarray:
        return np.sort(self.x)

    @cached_property
    def centre(self) -> float:
        return float(self.ordered[self.count // 2])

    @cached_property
    def constant(self) -> bool:
        return bool(self.ordered[0] == self.ordered[-1])

    @cached_property
    def mostly_tied(self) -> bool:
        """Whether over half of the estimates have one value, as when they hang on a rare event."""
        near = SAME_VALUE * self.scale
        first = self.ordered.searchsorted(self.centre - near)
        return bool(
            2 * (self.ordered.searchsorted(self.centre + near, "right") - first) > self.count
        )

    @cached_property
    def distinct(self) -> int:
        """How many different values the estimates take."""
        return 1 + int(np.count_nonzero(np.diff(self.ordered) > SAME_VALUE * self.scale))

    @property
    def may_miss_events(self) -> bool:
        """Whether estimates that tie at the centre may only be waiting for a rare event."""
        return self.centre != self.truth and self.series.exact.get("variance") != 0

    def tails(self, variable: str) -> Tails:
        """The tails of a variable that features are made from. See `Feature.variable`."""
        if variable not in self._tails:
            self._tails[variable] = self._find_tails(variable)
        return self._tails[variable]

    def _find_tails(self, variable: str) -> Tails:
        fields = self.fields
        if variable == "estimate":
            return stated_tails(self.series.exact, self.ordered)
        if variable == "reference":
            return (self.reference or self).tails("estimate")
        if variable == "se":
            return self._tails_of_errors(fields["se"])
        if fields["lower"] is None and fields["upper"] is None and np.ndim(fields["df"]) == 0:
            return self.tails("se")  # the widths are a multiple of the standard errors
        return self._tails_of_errors(Chunk(self, slice(None))["raw_width"])

    def _tails_of_errors(self, errors: ndarray) -> Tails:
        """Standard errors or widths that grow in step with the estimates have their tails too.

        That passes on what theory says of the estimates, which no sample shows as surely.
        """
        found = tails_of_unsorted(errors)
        if not found.for_means and (theirs := self.tails("estimate")).for_spreads:
            distances = np.abs(self.x - self.centre) / self.scale
            if np.corrcoef(distances, errors / self.scale)[0, 1] > IN_STEP:
                found.for_means, found.for_spreads = theirs.for_means, theirs.for_spreads
        return found

    @cached_property
    def scale(self) -> float:
        reach = max(self.ordered[-1] - self.centre, self.centre - self.ordered[0])
        return _power_of_two(reach or abs(self.centre - self.truth))

    @cached_property
    def offset(self) -> float:
        """The error of the centre, in units of `scale`."""
        return (self.centre - self.truth) / self.scale

    @cached_property
    def resolution(self) -> float:
        """What rounding may do to a mean, in units of `scale`."""
        in_the_sum = 0.0 if self.constant else 1e-14
        return in_the_sum + 1e-15 * float(np.fmax(abs(self.centre), 0)) / self.scale

    @cached_property
    def mean(self) -> float:
        total = sum(float(chunk["z"].sum()) for chunk in self.chunks())
        return self.centre + total / self.count * self.scale

    @cached_property
    def control_note(self) -> str:
        """Whether control variates are on, if they were asked for."""
        if self.controls is None:
            return ""
        obstacle = "some fits failed" if self.count < self.total else self.controls.obstacle
        return f"control variates off: {obstacle}" if obstacle else CONTROLLED

    @cached_property
    def controlled(self) -> bool:
        return self.controls is not None and self.rows is None and not self.controls.obstacle

    @cached_property
    def location(self) -> str:
        """The feature whose mean is that of the estimates."""
        return "controlled" if self.controlled else "z"

    @cached_property
    def with_control_variates(self) -> ndarray:
        assert self.controls is not None
        return self.controls.sharpen((self.x - self.centre) * (1 / self.scale))

    def chunks(self) -> Iterator["Chunk"]:
        return (Chunk(self, slice(at, at + CHUNK)) for at in range(0, self.count, CHUNK))


def padded(values: ndarray, rows: ndarray | None) -> ndarray:
    """The values of the replications in the mask `rows`, with zeros for all the others."""
    if rows is None:
        return values
    everywhere = np.zeros(len(rows), values.dtype)
    everywhere[rows] = values
    return everywhere


def _power_of_two(size: float) -> float:
    return math.ldexp(0.5, math.frexp(size)[1]) if 0 < size < math.inf else 1.0


class Chunk(dict[str, Any]):
    """Some replications of a sample. `chunk[name]` computes a feature, once."""

    def __init__(self, sample: Sample, rows: slice) -> None:
        self.sample, self.rows = sample, rows

    def __missing__(self, name: str) -> Any:
        self[name] = FEATURES[name].compute(self, self.sample)
        return self[name]

    def field(self, name: str) -> Any:
        field = self.sample.fields[name]
        return field[self.rows] if isinstance(field, ndarray) else field

    def covers(self, point: Any) -> ndarray:
        lower, upper = self["limits"]
        return (lower <= point) & (point <= upper)


@lru_cache(maxsize=1024)
def _critical(level: float, df: float | None) -> float:
    if df is None or math.isnan(df):
        return NormalDist().inv_cdf(0.5 + level / 2)
    return float(scipy.special.stdtrit(df, 0.5 + level / 2))


def limits(value: ndarray, se: Any, lower: Any, upper: Any, df: Any, level: float) -> Any:
    """The interval as it was given; where it was not, value ± a normal or t quantile × se."""
    if lower is not None or upper is not None:
        return (-np.inf if lower is None else lower), (np.inf if upper is None else upper)
    if se is None:
        return np.full((2, len(value)), np.nan)
    if isinstance(df, ndarray):
        distinct, at = np.unique(df, return_inverse=True)
        critical = scipy.special.stdtrit(distinct, 0.5 + level / 2)
        half = se * np.where(np.isnan(distinct), _critical(level, None), critical)[at]
    else:
        half = se * _critical(level, df)
    return value - half, value + half


def _limits(chunk: Chunk, sample: Sample) -> Any:
    se, lower, upper, df = map(chunk.field, ("se", "lower", "upper", "df"))
    return limits(sample.value[chunk.rows], se, lower, upper, df, sample.level)


def _raw_width(chunk: Chunk, sample: Sample) -> ndarray:
    """An interval whose lower limit is above its upper one is empty, and has a width of 0."""
    lower, upper = chunk["limits"]
    return np.fmax(upper - lower, 0)


def _rejects(chunk: Chunk, sample: Sample) -> ndarray:
    if (p_value := chunk.field("p_value")) is not None:
        return p_value <= round(1 - sample.level, 15)
    return ~chunk.covers(sample.series.null_value)


def _standardized(sample: Sample, rows: slice) -> ndarray:
    return (sample.x[rows] - sample.centre) * (1 / sample.scale)


class Feature(NamedTuple):
    """A number that each replication has. One that is averaged is a power of some variable."""

    compute: Callable[[Chunk, Sample], Any]
    variable: str = ""
    """One of "estimate", "reference" (the reference's estimate), "se" or "width"."""
    order: int = 1
    """The power: the mean of the feature is a moment of this order."""

    @property
    def watched(self) -> bool:
        """Whether a replication in which this feature is extreme needs a closer look."""
        return bool(self.variable) and self.order == 1


FEATURES = {
    "z": Feature(lambda c, s: _standardized(s, c.rows), "estimate"),
    "controlled": Feature(lambda c, s: s.with_control_variates[c.rows], "estimate"),
    "z2": Feature(lambda c, s: c["z"] * c["z"], "estimate", 2),
    "z3": Feature(lambda c, s: c["z2"] * c["z"], "estimate", 3),
    "z4": Feature(lambda c, s: c["z2"] * c["z2"], "estimate", 4),
    "abs_error": Feature(lambda c, s: np.abs(c["z"] + s.offset), "estimate"),
    "reference_z": Feature(lambda c, s: _standardized(s.reference or s, c.rows), "reference"),
    "reference_z2": Feature(lambda c, s: c["reference_z"] * c["reference_z"], "reference", 2),
    "truth": Feature(lambda c, s: 0.0 if s.truths is None else s.truths[c.rows]),
    "shift": Feature(lambda c, s: c["truth"] / s.scale),
    "se": Feature(lambda c, s: c.field("se") * (1 / s.scale), "se"),
    "se2": Feature(lambda c, s: c["se"] * c["se"], "se", 2),
    "limits": Feature(_limits),
    "raw_width": Feature(_raw_width),
    "width": Feature(lambda c, s: c["raw_width"] * (1 / s.scale), "width"),
    "covers": Feature(lambda c, s: c.covers(s.truth + c["truth"])),
    "covers_mean": Feature(lambda c, s: c.covers(s.mean + c["truth"])),
    "rejects": Feature(_rejects),
    "misses": Feature(lambda c, s: np.abs(s.x[c.rows] - s.truth) > s.series.epsilon * (1 + 1e-12)),
}
