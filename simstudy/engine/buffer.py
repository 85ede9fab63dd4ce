"""This module gathers estimates, block by block, into the arrays that are stored."""

from typing import Any

import numpy as np
from numpy import ndarray

from simstudy.config.jobs import Source
from simstudy.core.model import Estimate
from simstudy.store.index import KEPT, NOT_FINITE
from simstudy.store.parts import NUMBERS, Name

NO_WIDTH = "the interval has width 0"


class EstimateBuffer:
    """This buffer collects one source's results over a task, as targets × replications.

    Reasons and warnings are held as `codes`: a message's place in `messages`, and 0 for none.
    """

    def __init__(self, source: Source, rows: int) -> None:
        self.source, self.shape = source, (len(source.estimator.targets), rows)
        self.fields = {"value": np.empty(self.shape)}
        self.filled = 0
        """This counts the replications that have been entered."""
        self.codes: dict[str, ndarray] = {}
        self.messages: dict[str | None, int] = {None: 0}
        self.about: dict[str, Any] = {}

    def enter(self, estimate: Estimate, wanted: slice) -> None:
        """Append the `wanted` rows of an estimate."""
        at, self.filled = self.filled, self.filled + wanted.stop - wanted.start
        rows = np.s_[:, at : self.filled]
        for name in NUMBERS:
            if (numbers := getattr(estimate, name)) is None:
                if name in self.fields:
                    self.fields[name][rows] = np.nan
                continue
            constant = name == "df" and np.ndim(numbers) == 0 and name not in self.fields
            if constant and self.about.setdefault(name, float(numbers)) == numbers:
                continue
            if name not in self.fields:
                self.fields[name] = np.empty(self.shape)
                self.fields[name][:, :at] = self.about.pop(name, np.nan)
            self.fields[name][rows] = _rows_of(numbers, wanted)
        for name, masks in (("reason", estimate.failures), ("warning", estimate.warnings)):
            for message, mask in masks.items():
                self.mark(name, message, rows, _rows_of(mask, wanted))

    def mark(self, name: str, message: str, rows: Any, where: ndarray) -> None:
        """Record a reason or a warning (`name`) for the estimates in `rows` that `where` picks.

        The first message for an estimate is the one that stays.
        """
        if where.any():
            if name not in self.codes:
                self.codes[name] = np.zeros(self.shape, np.int32)
            codes = self.codes[name][rows]
            code = self.messages.setdefault(message, len(self.messages))
            np.copyto(codes, code, where=np.logical_and(where, codes == 0))

    def arrays(self, count: int) -> dict[Name, ndarray]:
        """Return the first `count` replications, with a reason for each failure."""
        source = self.source
        self._settle_failures(np.s_[:, :count])
        self._warn_of_degenerate_estimates(count)
        messages, found = np.array(list(self.messages), object), {}
        for at, target in enumerate(source.estimator.targets):
            for name, array in self.fields.items():
                found[source.fingerprint, name, target] = array[at, :count]
            for name, codes in self.codes.items():
                if codes[at, :count].any():
                    found[source.fingerprint, name, target] = messages[codes[at, :count]]
        return found

    def _settle_failures(self, rows: Any) -> None:
        """Count an estimate that is not finite as a failure, and blank what cannot be trusted.

        An estimate that is infinite or NaN keeps its sign, its limits and its p-value. A finite
        one that comes with a failure is not to be trusted, and neither is anything beside it. A
        p-value or an interval without an estimate is a test, and no failure.
        """
        value = self.fields["value"][rows]
        finite = np.isfinite(value)
        if "reason" not in self.codes and finite.all():
            return
        is_test = np.zeros(value.shape, bool)
        for name in self.fields.keys() & KEPT:
            is_test |= np.isnan(value) & ~np.isnan(self.fields[name][rows])
        self.mark("reason", NOT_FINITE, rows, ~finite & ~is_test)
        if "reason" in self.codes:
            failed = self.codes["reason"][rows] > 0
            for name, array in self.fields.items():
                kept = name == "value" or name in KEPT
                np.copyto(array[rows], np.nan, where=failed & finite if kept else failed)

    def _warn_of_degenerate_estimates(self, count: int) -> None:
        """Count estimates at or beyond a bound of their param, and intervals of width 0."""
        estimator, fields = self.source.estimator, self.fields
        for at, target in enumerate(estimator.targets):
            if not estimator.ranges or target not in estimator.ranges:
                continue
            (low, high), rows = estimator.ranges[target], np.s_[at, :count]
            value = fields["value"][rows]
            for bound, sign, beyond in ((low, "<", np.less_equal), (high, ">", np.greater_equal)):
                if np.isfinite(bound) and (reached := beyond(value, bound)).any():
                    on_bound = f"the estimate is on a bound: {target} = {bound:g}"
                    outside = f"the estimate is outside its range: {target} {sign} {bound:g}"
                    self.mark("warning", on_bound, rows, value == bound)
                    self.mark("warning", outside, rows, reached & np.isfinite(value))
        every = np.s_[:, :count]
        if "lower" in fields and "upper" in fields:
            self.mark("warning", NO_WIDTH, every, fields["lower"][every] == fields["upper"][every])
        elif "se" in fields:
            self.mark("warning", NO_WIDTH, every, fields["se"][every] == 0)


def _rows_of(field: Any, wanted: slice) -> ndarray:
    """Return some rows of a field of an `Estimate`, in a shape that broadcasts to targets ×
    rows.
    """
    array = np.asarray(field)
    return (array if array.ndim == 0 or len(array) == 1 else array[wanted]).T
