"""A sample is one series in some of its replications, with its order statistics and tails."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy import ndarray

from simstudy.analysis.controls import Controls, Regression
from simstudy.analysis.features import SCALED, Chunk
from simstudy.analysis.order_statistics import Ordered, count_between
from simstudy.analysis.passes import Passes, Rows
from simstudy.analysis.tails import Tails, stated_tails, tails_of_unsorted
from simstudy.caching import cached_property
from simstudy.store.index import Series
from simstudy.store.spans import Fields, Span

CHUNK = 2**13
"""Features are summed over chunks of this many replications, however the store was filled."""

CONTROLLED = "control variates on"
SAME_VALUE = 1e-9
"""Estimates this close, in units of the sample's scale, differ only by rounding."""
IN_STEP = 0.9
"""Under heavy tails a correlation is that of the largest values. Above this, they go together."""


class Sample:
    """A sample holds a series in the replications `rows`, in memory; a `LongSample` is not held.

    Where the truth differs by replication, `x` holds the errors and `truth` is 0. Features are in
    units of `scale`, a power of two, so that no size of estimate overflows or loses digits.
    """

    main_quantile = 0.5
    """A long sample finds this quantile in its first pass."""

    def __init__(
        self,
        series: Series,
        stored: Fields,
        level: float,
        passes: Passes,
        truths: Fields | None = None,
        rows: Rows = None,
        controls: Controls | None = None,
    ) -> None:
        self.series, self.stored, self.level, self.passes = series, stored, level, passes
        self.truths = truths
        self.truth: float = series.truth if truths is None else 0.0
        self.rows, self.total = rows, passes.total
        self.count = self.total if rows is None else rows.size
        self.controls = controls
        self.reference: Sample | None = None
        """This is the reference estimator in the same replications, once it has been needed."""
        self.hits: dict[str, int] = {}
        """For each feature that has been counted, this says in how many replications it holds."""
        self._tails: dict[str, Tails] = {}
        self._held: dict[str, Any] = {}

    def read(self, name: str, span: Span) -> Any:
        """Return a stored field, "truth" or "x", in the sample's replications of a span."""
        if name == "truth":
            field = 0.0 if self.truths is None else self.truths.field("value", span)
        else:
            field = self.stored.field("value" if name == "x" else name, span)
            if name == "x" and self.truths is not None:
                field = field - self.truths.field("value", span)
        if self.rows is None or not isinstance(field, ndarray):
            return field
        return field[self.rows.mask(span)]

    def whole(self, name: str) -> Any:
        """Return what `read` gives, for all the replications at once."""
        assert not self.passes.is_long
        if name not in self._held:
            self._held[name] = self.read(name, Span(0, self.total))
        return self._held[name]

    @property
    def value(self) -> ndarray:
        return self.whole("value")

    @property
    def x(self) -> ndarray:
        return self.whole("x")

    def field(self, name: str, place: Any) -> Any:
        """Return what `read` gives at the `place` of a chunk, which here is a slice."""
        field = self.whole(name)
        return field[place] if isinstance(field, ndarray) else field

    def chunk(self, span: Span) -> "Chunk":
        """Return those of a span's replications that the sample has."""
        return Chunk(self, slice(None))

    def chunks(self) -> Iterator["Chunk"]:
        """Return all of the sample in order, in pieces that suit the CPU's cache."""
        return (Chunk(self, slice(at, at + CHUNK)) for at in range(0, self.count, CHUNK))

    def head(self, size: int) -> list["Chunk"]:
        """Return chunks that hold the first `size` replications, or all if there are fewer."""
        return [Chunk(self, slice(size))]

    def sum(self, term: Callable[["Chunk"], Any]) -> Any:
        """Return the sum over the sample of a number, or of an array, that each chunk gives."""
        return sum(map(term, self.chunks()))

    @cached_property
    def sorted_x(self) -> ndarray:
        return np.sort(self.x)

    @cached_property
    def ordered(self) -> Ordered:
        """Return the order statistics of `x`, which a long sample has too."""
        return self.sorted_x

    @cached_property
    def distances(self) -> Ordered:
        """Return the absolute errors in rising order."""
        return np.sort(np.abs(self.x - self.truth))

    def ranked_error(self, rank: int) -> float:
        """Return the error at a rank, counted from 0."""
        return float(self.ordered[rank]) - self.truth

    def ranked_distance(self, rank: int) -> float:
        """Return the absolute error at a rank, counted from 0.

        The nearest rank + 1 estimates are a window of the sorted ones, found by bisection.
        """
        x, truth = self.sorted_x.data, self.truth
        first, last = 0, self.count - rank - 1
        while first < last:
            middle = (first + last) // 2
            if truth - x[middle] <= x[middle + rank + 1] - truth:
                last = middle
            else:
                first = middle + 1
        return max(abs(x[first] - truth), abs(x[first + rank] - truth))

    @cached_property
    def centre(self) -> float:
        """Return the middle estimate, from which the features are measured."""
        return float(self.ordered[self.count // 2])

    @cached_property
    def constant(self) -> bool:
        return bool(self.ordered[0] == self.ordered[-1])

    @cached_property
    def mostly_tied(self) -> bool:
        """Return whether over half of the estimates have one value."""
        near = SAME_VALUE * self.scale
        return 2 * count_between(self.ordered, self.centre - near, self.centre + near) > self.count

    @cached_property
    def distinct(self) -> int:
        """Return how many different values the estimates take."""
        gaps = np.diff(self.sorted_x)
        return 1 + int(np.count_nonzero(gaps > SAME_VALUE * self.scale))

    @property
    def may_miss_events(self) -> bool:
        """Return whether estimates that tie at the centre may only be waiting for a rare event."""
        return self.centre != self.truth and self.series.exact.get("variance") != 0

    def tails(self, variable: str) -> Tails:
        """Return the tails of a variable that features are made from. See `Scaled.variable`."""
        if variable not in self._tails:
            self._tails[variable] = self._find_tails(variable)
        return self._tails[variable]

    def _find_tails(self, variable: str) -> Tails:
        if variable == "estimate":
            return stated_tails(self.series.exact, self.ordered)
        if variable == "reference":
            return (self.reference or self).tails("estimate")
        if variable == "width" and self._has_widths_in_proportion():
            return self.tails("se")
        found = self._unsorted_tails(variable, SCALED[variable].raw)
        # Standard errors or widths that grow in step with the estimates have their tails too. That
        # passes on what theory says of the estimates, which no sample shows as surely.
        theirs = self.tails("estimate")
        if not found.for_means and theirs.for_spreads and self._correlation(variable) > IN_STEP:
            found.for_means, found.for_spreads = theirs.for_means, theirs.for_spreads
        return found

    def _has_widths_in_proportion(self) -> bool:
        """Return whether the widths of the intervals are one multiple of the standard errors."""
        df = self.stored.field("df", next(self.passes.spans()))
        return not (self.stored.has("lower") or self.stored.has("upper") or isinstance(df, ndarray))

    def _unsorted_tails(self, variable: str, name: str) -> Tails:
        return tails_of_unsorted(Chunk(self, slice(None))[name])

    def _correlation(self, feature: str) -> float:
        """Return the correlation of a feature with the estimates' distances from their centre."""
        first = self.head(1)[0][feature][0]

        def products(chunk: Chunk) -> ndarray:
            table = np.array([np.abs(chunk["z"]), chunk[feature] - first, np.ones(len(chunk["z"]))])
            return table @ table.T

        sums = self.sum(products) / self.count
        covariance = sums[:2, :2] - np.outer(sums[2, :2], sums[2, :2])
        return float(covariance[0, 1] / np.sqrt(covariance[0, 0] * covariance[1, 1]))

    @cached_property
    def scale(self) -> float:
        """Return the unit of the features: a power of two near the furthest estimate's distance."""
        reach = max(float(self.ordered[-1]) - self.centre, self.centre - float(self.ordered[0]))
        return _power_of_two(reach or abs(self.centre - self.truth))

    @cached_property
    def offset(self) -> float:
        """Return the error of the centre, in units of `scale`."""
        return (self.centre - self.truth) / self.scale

    @cached_property
    def resolution(self) -> float:
        """Return what rounding may do to a mean, in units of `scale`."""
        in_the_sum = 0.0 if self.constant else 1e-14
        return in_the_sum + 1e-15 * max(0.0, abs(self.centre)) / self.scale

    @property
    def miss_distance(self) -> float:
        """Return the distance from the truth beyond which an estimate misses, rounding apart."""
        return self.series.epsilon * (1 + 1e-12)

    @cached_property
    def mean(self) -> float:
        return self._mean_about_centre()

    def _mean_about_centre(self) -> float:
        return self.centre + float(self.sum(lambda c: c["z"].sum())) / self.count * self.scale

    @cached_property
    def control_note(self) -> str:
        """Return a note on whether control variates are on, if they were asked for."""
        if self.controls is None:
            return ""
        obstacle = "some fits failed" if self.count < self.total else self.controls.obstacle
        return f"control variates off: {obstacle}" if obstacle else CONTROLLED

    @cached_property
    def controlled(self) -> bool:
        """Return whether control variates are on."""
        return self.controls is not None and self.rows is None and not self.controls.obstacle

    @cached_property
    def location(self) -> str:
        """Return the feature whose mean is that of the estimates."""
        return "controlled" if self.controlled else "z"

    @cached_property
    def regression(self) -> Regression:
        """Return the regression of the feature "z" on the control variates."""
        assert self.controls is not None
        return self.controls.regression(lambda span: self.chunk(span)["z"])

    def with_control_variates(self, place: Any) -> ndarray:
        """Return the feature "z" at the place of a chunk, adjusted by the control variates."""
        if "controlled" not in self._held:
            assert self.controls is not None
            span = Span(0, self.total)
            adjusted = self.controls.adjust(self.chunk(span)["z"], self.regression, span)
            self._held["controlled"] = adjusted
        return self._held["controlled"][place]


def _power_of_two(size: float) -> float:
    return math.ldexp(0.5, math.frexp(size)[1]) if 0 < size < math.inf else 1.0
