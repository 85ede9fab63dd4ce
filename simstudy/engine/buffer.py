"""This module gathers estimates, block by block, into the arrays that are stored."""

from typing import Any

import numpy as np
from numpy import ndarray

from simstudy.config.jobs import Source
from simstudy.core.model import Estimate
from simstudy.core.rescaled import Unscaled
from simstudy.formula.rescaling import Rescaling
from simstudy.store.arrays import NUMBERS, Array, ArrayName, Messages, name_of_statistic
from simstudy.store.index import KEPT, NOT_FINITE
from simstudy.store.parts import Part

NO_WIDTH = "the interval has width 0"
UNEXPLAINED = "no message was given"


class SharedStatistic:
    """This holds a statistic, 1 × replications, for all the fields that are rescalings of it."""

    def __init__(self, rows: int) -> None:
        self.numbers, self.filled = np.empty((1, rows)), 0
        self._ranges: dict[int, ndarray] = {}

    def enter(self, numbers: ndarray, start: int, stop: int) -> None:
        """Enter the numbers of some replications, unless another field has brought them."""
        if stop > self.filled:
            self.numbers[:, start:stop], self.filled = numbers, stop

    def range(self, count: int) -> ndarray:
        """Return the `_range_of` the first replications."""
        if count not in self._ranges:
            self._ranges[count] = _range_of(self.numbers[:, :count])
        return self._ranges[count]


class EstimateBuffer:
    """A buffer collects one source's results over a task, as arrays of targets × replications.

    If `statistics` is given, a field that is a rescaling of a statistic is left unscaled. The
    buffers of a task share that dict, and so keep each statistic once.
    """

    def __init__(
        self, source: Source, rows: int, statistics: dict[str, SharedStatistic] | None = None
    ) -> None:
        self.source, self.shape = source, (len(source.estimator.targets), rows)
        self.statistics, self.shared = statistics, dict[str, SharedStatistic]()
        self.fields = {"value": np.empty(self.shape)}
        self.rescalings: dict[str, Rescaling] = {}
        """These of the `fields` hold a statistic, which must not be changed."""
        self.messages: dict[str, Messages] = {}
        self.filled = 0
        """This counts the replications that have been entered."""
        self.about: dict[str, Any] = {}
        """This becomes the source's record in the part."""

    def enter(self, estimate: Estimate | Unscaled, wanted: slice) -> None:
        """Append the `wanted` rows of an estimate."""
        if isinstance(estimate, Unscaled):
            estimate = self._as_kept(estimate)
        at, self.filled = self.filled, self.filled + wanted.stop - wanted.start
        rows = np.s_[:, at : self.filled]
        for name in NUMBERS:
            if (numbers := getattr(estimate, name)) is None:
                if name in self.fields:
                    self.fields[name][rows] = np.nan
                continue
            if name in self.rescalings:
                self.shared[name].enter(_rows_of(numbers, wanted), at, self.filled)
                continue
            if name not in self.fields:
                is_one_df = name == "df" and np.ndim(numbers) == 0
                if is_one_df and self.about.setdefault(name, float(numbers)) == numbers:
                    continue
                self.fields[name] = np.empty(self.shape)
                self.fields[name][:, :at] = self.about.pop(name, np.nan)
            self.fields[name][rows] = _rows_of(numbers, wanted)
        for name, masks in (("reason", estimate.failures), ("warning", estimate.warnings)):
            for message, mask in masks.items():
                self._mark(name, message, rows, _rows_of(mask, wanted))

    def _as_kept(self, unscaled: Unscaled) -> Estimate:
        """Return an estimate with its fields rescaled, unless statistics are kept instead."""
        if self.statistics is None:
            with np.errstate(all="ignore"):
                return unscaled.rescaled()
        if not self.filled:
            self.rescalings = dict(unscaled.rescalings)
            for name, each in self.rescalings.items():
                shared = self.statistics.setdefault(each.statistic, SharedStatistic(self.shape[1]))
                self.shared[name], self.fields[name] = shared, shared.numbers
        return unscaled.estimate

    def _mark(self, name: str, message: str, rows: Any, where: ndarray) -> None:
        """Record a reason or a warning (`name`) for the estimates in `rows` that `where` picks.

        The first message for an estimate is the one that stays.
        """
        if where.any():
            if name not in self.messages:
                self.messages[name] = Messages.blank(self.shape)
            self.messages[name][rows].mark(message or UNEXPLAINED, where)

    def part(self, start: int, stop: int) -> Part:
        """Return the first replications as a part, with a reason for each failure."""
        count, source = stop - start, self.source.fingerprint
        self.fields = {name: array[:, :count] for name, array in self.fields.items()}
        self.messages = {name: each[:, :count] for name, each in self.messages.items()}
        self.shape = (self.shape[0], count)
        ranges = {name: self._range(name) for name in self.fields}
        if "reason" in self.messages or not np.isfinite(ranges["value"]).all():
            self._settle_failures()
            ranges = {name: self._range(name) for name in self.fields}
        self._warn_of_degenerate_estimates(ranges)
        is_finite: dict[str, Any] = {
            name: np.isfinite(each).all(0) for name, each in ranges.items()
        }
        occur: dict[str, Any] = {name: each.codes.any(1) for name, each in self.messages.items()}
        arrays, rescalings, finite = dict[ArrayName, Array](), {}, set()
        for at, target in enumerate(self.source.estimator.targets):
            for name, array in self.fields.items():
                if rescaling := self.rescalings.get(name):
                    rescalings[source, name, target] = rescaling
                    arrays[name_of_statistic(rescaling.statistic)] = array[at]
                else:
                    arrays[source, name, target] = array[at]
                if is_finite[name][at]:
                    finite.add((source, name, target))
            for name, messages in self.messages.items():
                if occur[name][at]:
                    arrays[source, name, target] = messages[at]
        return Part(start, stop, {source: self.about}, arrays, rescalings, finite)

    def _numbers(self, name: str) -> ndarray:
        """Return a field's own numbers, even if it is kept as a statistic."""
        array = self.fields[name]
        return self.rescalings[name](array) if name in self.rescalings else array

    def _range(self, name: str) -> ndarray:
        """Return the `_range_of` a field's own numbers."""
        if name in self.rescalings:
            return self.rescalings[name](self.shared[name].range(self.shape[1]))
        return _range_of(self.fields[name])

    def _settle_failures(self) -> None:
        """Count an estimate that is not finite as a failure, and blank what cannot be trusted.

        An estimate that is infinite or NaN keeps its sign, its limits and its p-value. A finite
        one that comes with a failure is not to be trusted, and neither is anything beside it. A
        p-value or an interval without an estimate is a test, and no failure.
        """
        self.fields, self.rescalings = {name: self._numbers(name) for name in self.fields}, {}
        value = self.fields["value"]
        finite, is_test = np.isfinite(value), np.zeros(value.shape, bool)
        for name in self.fields.keys() & KEPT:
            is_test |= np.isnan(value) & ~np.isnan(self.fields[name])
        self._mark("reason", NOT_FINITE, ..., ~finite & ~is_test)
        if "reason" in self.messages:
            failed = self.messages["reason"].given
            for name, array in self.fields.items():
                kept = name == "value" or name in KEPT
                np.copyto(array, np.nan, where=failed & finite if kept else failed)

    def _warn_of_degenerate_estimates(self, ranges: dict[str, ndarray]) -> None:
        """Count estimates at or beyond a bound of their param, and intervals of width 0.

        `ranges` has the `_range` of each field, which usually shows that there are none.
        """
        estimator, fields = self.source.estimator, self.fields
        for at, target in enumerate(estimator.targets):
            if not estimator.ranges or target not in estimator.ranges:
                continue
            (low, high), (least, largest) = estimator.ranges[target], ranges["value"][:, at]
            if low < least and largest < high:
                continue
            value = self._numbers("value")[at]
            for bound, sign, beyond in ((low, "<", np.less), (high, ">", np.greater)):
                if np.isfinite(bound):
                    on_bound = f"the estimate is on a bound: {target} = {bound:g}"
                    outside = f"the estimate is outside its range: {target} {sign} {bound:g}"
                    self._mark("warning", on_bound, at, value == bound)
                    self._mark("warning", outside, at, beyond(value, bound) & np.isfinite(value))
        if "lower" in fields and "upper" in fields:
            self._mark("warning", NO_WIDTH, ..., self._numbers("lower") == self._numbers("upper"))
        elif "se" in fields and not (ranges["se"][0] > 0).all():
            self._mark("warning", NO_WIDTH, ..., self._numbers("se") == 0)


def _range_of(numbers: ndarray) -> ndarray:
    """Return each target's least and largest number, 2 × targets. Both are NaN if any number is."""
    return np.array([numbers.min(1), numbers.max(1)])


def _rows_of(field: Any, wanted: slice) -> ndarray:
    """Return some rows of a field of an `Estimate`, shaped to broadcast to targets × rows."""
    array = np.asarray(field)
    return (array if array.ndim == 0 or len(array) == 1 else array[wanted]).T
