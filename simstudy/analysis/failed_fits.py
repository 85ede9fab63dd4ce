"""This module counts failures and warnings by fit: once per replication, whatever the targets."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy import ndarray

from simstudy.analysis.series_data import SeriesData
from simstudy.store.arrays import Messages
from simstudy.store.index import CellRecord, Series
from simstudy.store.spans import Span

COLUMNS = ("cell", "estimator", "kind", "message", "count", "first", "targets")
"""`targets` is empty where the message was always given for all of the estimator's targets."""
KINDS = ("failure", "warning")


@dataclass
class _Occurrences:
    """This counts how often one estimator gave one message, and for which targets."""

    first: int
    count: int = 0
    span_start: int = 0
    in_span: ndarray | None = None
    """These replications of the latest span have the message, for any target."""
    by_target: Counter[str] = field(default_factory=Counter)

    def add(self, target: str, span: Span, replications: ndarray) -> None:
        self.by_target[target] += len(replications)
        self.first = min(self.first, int(replications[0]))
        if self.in_span is not None and self.span_start == span.start:
            self.count -= len(self.in_span)
            if not np.array_equal(self.in_span, replications):
                replications = _union(self.in_span, replications)
        self.span_start, self.in_span = span.start, replications
        self.count += len(replications)


def _union(first: ndarray, second: ndarray) -> ndarray:
    """Return the sorted union of two sorted arrays of replications, which needs no sorting."""
    start = min(first[0], second[0])
    is_in = np.zeros(max(first[-1], second[-1]) + 1 - start, bool)
    is_in[first - start] = is_in[second - start] = True
    return start + np.flatnonzero(is_in)


class FailedFits:
    """This tallies the failures and warnings of one cell.

    The series are added in turn, or all at once if the cell is long.
    """

    def __init__(self, cell: CellRecord) -> None:
        self._target_counts = Counter(series.estimator for series in cell.series)
        self._seen: dict[tuple[str, str, str], _Occurrences] = {}
        self._firsts: dict[tuple[str, str], dict[tuple[str, str], int]] = {}

    def add(self, some: Sequence[SeriesData]) -> None:
        some = [data for data in some if _has_messages(data)]
        for span in some[0].passes.spans() if some else ():
            for data in some:
                both = (data.reasons(span), data.stored.field("warning", span))
                for kind, messages in zip(KINDS, both, strict=True):
                    self._add_messages(data.series, kind, messages, span)

    def _add_messages(
        self, series: Series, kind: str, messages: Messages | None, span: Span
    ) -> None:
        firsts = self._firsts.setdefault((series.estimator, series.target), {})
        for message, places in _by_message(messages):
            first = firsts.setdefault((kind, message), span.start + int(places[0]))
            seen = self._seen.setdefault((series.estimator, kind, message), _Occurrences(first))
            seen.add(series.target, span, span.start + places)

    def of_series(self, series: Series) -> list[tuple[str, str, int, int]]:
        """Return a kind, a message, its count and its first replication; the commonest first."""
        rows = [
            (kind, text, self._seen[series.estimator, kind, text].by_target[series.target], first)
            for (kind, text), first in self._firsts.get(
                (series.estimator, series.target), {}
            ).items()
        ]
        return sorted(rows, key=lambda row: (row[0], -row[2], row[3]))

    def rows(self, in_order: Sequence[Series]) -> list[tuple]:
        """Return the `COLUMNS` but the first, in the order in which some series have them."""
        targets: dict[tuple[str, str, str], list[str]] = {}
        for series in in_order:
            for kind, message, _, _ in self.of_series(series):
                targets.setdefault((series.estimator, kind, message), []).append(series.target)
        rows = []
        for key, own in targets.items():
            seen = self._seen[key]
            is_partial = seen.by_target.total() < seen.count * self._target_counts[key[0]]
            rows.append((*key, seen.count, seen.first, tuple(own) if is_partial else ()))
        return rows


def _has_messages(data: SeriesData) -> bool:
    stored = data.stored
    return stored.has("reason") or stored.has("warning") or data.succeeded is not None


def commonest_reason(data: SeriesData) -> str:
    """Return the commonest reason for which a series' fits failed, or "" if none is given."""
    counts = Counter[str]()
    for span in data.passes.spans():
        for message, places in _by_message(data.reasons(span)):
            counts[message] += len(places)
    return max(counts, key=counts.__getitem__, default="")


def _by_message(messages: Messages | None) -> Iterable[tuple[str, ndarray]]:
    return () if messages is None else messages.by_text()
