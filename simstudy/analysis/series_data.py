"""This module holds a series' replications, and finds which of them each measure can use."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy import ndarray

from simstudy.analysis.controls import Controls
from simstudy.analysis.long_sample import LongSample
from simstudy.analysis.passes import Passes, Rows, intersection
from simstudy.analysis.sample import Sample
from simstudy.caching import cached_property
from simstudy.store.arrays import Messages
from simstudy.store.index import Series
from simstudy.store.spans import Fields, Span


class SeriesData:
    """This holds the stored replications of a series, with what has been computed from them.

    `truths` is given where the truth differs by replication. `variables` has the cell's params and
    n. `scope` is set by `failures: common`, and no measure but the failure rate looks beyond it.
    """

    def __init__(
        self,
        series: Series,
        stored: Fields,
        level: float,
        passes: Passes,
        truths: Fields | None = None,
        controls: Controls | None = None,
        variables: Mapping[str, Any] | None = None,
    ) -> None:
        self.series, self.stored, self.level, self.truths = series, stored, level, truths
        self.controls, self.variables = controls, variables or {}
        self.passes, self.total = passes, passes.total
        self.scope: Rows = None
        self.reference: SeriesData | None = None
        """This is the series to compare with, and None if this one is its own reference."""
        self.memo: dict[Any, Any] = {}

    def values(self, span: Span) -> ndarray:
        """Return the estimates in a span, which are NaN or infinite where the fit failed."""
        return self.stored.field("value", span)

    def _errors(self, span: Span) -> ndarray:
        values = self.values(span)
        return values if self.truths is None else values - self.truths.field("value", span)

    @cached_property
    def is_test(self) -> bool:
        """Return whether the estimator gives only p-values or intervals, and never an estimate."""
        if not (self.series.gives and self.total) or self.count(self.having("signed estimate")):
            return False
        if self.passes.count(lambda span: ~np.isnan(self.values(span))):
            return False
        return self.count(self._without_reason) > 0

    @cached_property
    def _without_reason(self) -> Rows:
        if not self.stored.has("reason"):
            return None
        return self.passes.rows_where(lambda span: ~self.stored.field("reason", span).given)

    @cached_property
    def succeeded(self) -> Rows:
        """Return the replications in which the fit did not fail."""
        return self._without_reason if self.is_test else self.having("estimate")

    def reasons(self, span: Span) -> Messages | None:
        """Return why each fit in a span failed, counting a missing estimate as a failure."""
        reasons = self.stored.field("reason", span)
        if self.having("signed estimate") is None or self.is_test:
            return reasons
        reasons = Messages.blank(span.stop - span.start) if reasons is None else reasons.copy()
        reasons.mark("gave no estimate", np.isnan(self.values(span)))
        return reasons

    @cached_property
    def successes(self) -> Sample:
        """Return the sample of the finite estimates."""
        return self.sample(self.having("estimate"))

    def count(self, rows: Rows) -> int:
        """Return the size of a set of replications."""
        return self.total if rows is None else rows.size

    def having(self, need: str) -> Rows:
        """Return the replications that meet one of the `needs` of a measure."""
        if need not in self.memo:
            self.memo[need] = self._having(need) if self.total else None
        return self.memo[need]

    def _having(self, need: str) -> Rows:
        stored, truths, where = self.stored, self.truths, self.passes.rows_where
        match need:
            case "estimate":
                if truths is None and stored.surely_finite("value"):
                    return None
                return where(lambda span: np.isfinite(self._errors(span)))
            case "signed estimate" if self.having("estimate") is not None:
                return where(lambda span: ~np.isnan(self._errors(span)))
            case "success":
                return self.succeeded
            case "truth" if truths is not None:
                return where(lambda span: np.isfinite(truths.field("value", span)))
            case "se" if not stored.has("se"):
                return self.passes.no_rows()
            case "se" if not stored.surely_finite("se"):
                return where(lambda span: stored.field("se", span) < np.inf)
            case "interval":
                return self._having_interval()
            case "test":
                return self.given("p_value") if stored.has("p_value") else self.having("interval")
            case "reference" if self.reference:
                return self.reference.having("estimate")
        return None

    def given(self, name: str) -> Rows:
        """Return the replications in which a field is not NaN."""
        if self.stored.surely_finite(name):
            return None
        return self.passes.rows_where(lambda span: ~np.isnan(self.stored.field(name, span)))

    def _having_interval(self) -> Rows:
        stored, where = self.stored, self.passes.rows_where
        if given := [name for name in ("lower", "upper") if stored.has(name)]:
            return intersection(map(self.given, given))
        if not stored.has("se"):
            return self.passes.no_rows()
        known = [self.given("se")]
        if self.truths is None:
            known.append(self.having("estimate"))
        else:
            known.append(where(lambda span: np.isfinite(self.values(span))))
        if isinstance(df := stored.field("df", next(self.passes.spans())), ndarray):
            known.append(where(lambda span: ~(stored.field("df", span) <= 0)))
        elif df is not None and df <= 0:
            return self.passes.no_rows()
        return intersection(known)

    def sample(self, rows: Rows) -> Sample:
        """Return the series in some of its replications."""
        if (key := ("sample", rows)) not in self.memo:
            self.memo[key] = sample_of(
                self.series, self.stored, self.level, self.passes, self.truths, rows, self.controls
            )
        return self.memo[key]


def sample_of(
    series: Series,
    stored: Fields,
    level: float,
    passes: Passes,
    truths: Fields | None = None,
    rows: Rows = None,
    controls: Controls | None = None,
) -> Sample:
    """Return a sample of the kind that suits the length of its cell."""
    kind = LongSample if passes.is_long else Sample
    return kind(series, stored, level, passes, truths, rows, controls)
