"""Every replication of one series, and which of them each kind of measure can use."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy import ndarray

from simstudy.analysis.controls import Controls
from simstudy.analysis.sample import Sample
from simstudy.store.index import Series

if TYPE_CHECKING:
    from simstudy.store.estimates import Replications

Rows = ndarray | None
"""A mask over the replications. None stands for all of them, which is usual and saves time."""


def intersection(masks: Iterable[Rows]) -> Rows:
    """The replications that are in every mask."""
    common = None
    for mask in masks:
        if mask is not None:
            common = mask if common is None else common & mask
    return None if common is None or common.all() else common


def rows_key(rows: Rows) -> bytes | None:
    return None if rows is None else np.packbits(rows).tobytes()


class SeriesData:
    """The stored replications of a series, with what has been computed from them.

    `truths` is given where the truth differs by replication. `variables` has the cell's params and
    n. `scope` is set by `failures: common`, and no measure but the failure rate looks beyond it.
    """

    def __init__(
        self,
        series: Series,
        stored: "Replications",
        level: float,
        truths: ndarray | None = None,
        controls: Controls | None = None,
        variables: Mapping[str, Any] | None = None,
    ) -> None:
        self.series, self.stored, self.level, self.truths = series, stored, level, truths
        self.controls, self.variables = controls, variables or {}
        self.total = len(stored.value)
        self.scope: Rows = None
        self.reference: SeriesData | None = None
        """The series that this one is compared with, unless it is its own reference."""
        self.memo: dict[Any, Any] = {}

    @cached_property
    def is_test(self) -> bool:
        """Whether the estimator offers p-values or intervals alone, and never an estimate."""
        value, reason = self.stored.value, self.stored.reason
        if not (self.series.gives and self.total and np.isnan(value[0]) and np.isnan(value).all()):
            return False
        return reason is None or not reason.astype(bool).all()

    @cached_property
    def succeeded(self) -> Rows:
        """The replications in which the fit did not fail."""
        if self.is_test:
            reason = self.stored.reason
            return None if reason is None else intersection([~reason.astype(bool)])
        return self.having("estimate")

    @cached_property
    def reasons(self) -> ndarray | None:
        """Why each fit failed, including those that gave only a test where others gave more."""
        reasons, missing = self.stored.reason, self.having("signed estimate")
        if missing is None or self.is_test:
            return reasons
        reasons = np.full(self.total, None) if reasons is None else reasons.copy()
        reasons[np.isnan(self.stored.value) & ~reasons.astype(bool)] = "gave no estimate"
        return reasons

    @cached_property
    def successes(self) -> Sample:
        """The finite estimates."""
        return self.sample(self.having("estimate"))

    def count(self, rows: Rows) -> int:
        return self.total if rows is None else int(np.count_nonzero(rows))

    def having(self, need: str) -> Rows:
        """The replications that meet one of a measure's needs. See `measures.Measure.needs`."""
        if need not in self.memo:
            self.memo[need] = intersection([self._having(need)])
        return self.memo[need]

    def _having(self, need: str) -> Rows:
        stored, truths = self.stored, self.truths
        match need:
            case "estimate":
                return np.isfinite(stored.value if truths is None else stored.value - truths)
            case "signed estimate":
                return ~np.isnan(stored.value if truths is None else stored.value - truths)
            case "success":
                return self.succeeded
            case "truth":
                return None if truths is None else np.isfinite(truths)
            case "se":
                return np.zeros(self.total, bool) if stored.se is None else stored.se < np.inf
            case "interval":
                return self._having_interval()
            case "test":
                p_value = stored.p_value
                return self.having("interval") if p_value is None else ~np.isnan(p_value)
            case "reference":
                return self.reference.having("estimate") if self.reference else None
        return None

    def _having_interval(self) -> Rows:
        stored = self.stored
        if given := [each for each in (stored.lower, stored.upper) if each is not None]:
            return intersection(~np.isnan(each) for each in given)
        if stored.se is None:
            return np.zeros(self.total, bool)
        known = np.isfinite(stored.value) & ~np.isnan(stored.se)
        return known if stored.df is None else known & ~np.less_equal(stored.df, 0)

    def sample(self, rows: Rows) -> Sample:
        """The series in some of its replications."""
        if (key := ("sample", rows_key(rows))) not in self.memo:
            self.memo[key] = Sample(
                self.series, self.stored, self.level, self.truths, rows, self.controls
            )
        return self.memo[key]
