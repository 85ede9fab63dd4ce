"""Failures and warnings counted by fit: a replication counts once, whichever targets it touches."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy import ndarray

from simstudy.analysis.series_data import SeriesData
from simstudy.store.index import CellRecord, Series

COLUMNS = ("cell", "estimator", "kind", "message", "count", "first", "targets")
"""`targets` is empty where the message was always given for all of the estimator's targets."""


@dataclass
class _Occurrences:
    """The replications in which one estimator gave one message, and the targets it was for."""

    replications: ndarray
    targets: list[str] = field(default_factory=list)
    differs_by_target: bool = False


class FailedFits:
    """A tally for one cell, to which each series is added in turn."""

    def __init__(self, cell: CellRecord) -> None:
        self._target_counts = Counter(series.estimator for series in cell.series)
        self._seen: dict[tuple[str, str, str], _Occurrences] = {}

    def add(self, series: Series, data: SeriesData) -> list[tuple[str, str, int, int]]:
        """Return the series' own rows: a kind, a message, its count and its first replication."""
        rows = []
        for kind, messages in (("failure", data.reasons), ("warning", data.stored.warning)):
            for message, replications in _by_message(messages):
                rows.append((kind, message, len(replications), int(replications[0])))
                key = (series.estimator, kind, message)
                seen = self._seen.setdefault(key, _Occurrences(replications))
                seen.targets.append(series.target)
                if not np.array_equal(seen.replications, replications):
                    seen.replications = np.union1d(seen.replications, replications)
                    seen.differs_by_target = True
        return rows

    def rows(self) -> list[tuple]:
        """Return the `COLUMNS` but the first."""
        rows = []
        for key, seen in self._seen.items():
            is_partial = seen.differs_by_target or len(seen.targets) < self._target_counts[key[0]]
            targets = tuple(seen.targets) if is_partial else ()
            rows.append((*key, len(seen.replications), int(seen.replications[0]), targets))
        return rows


def _by_message(messages: ndarray | None) -> Iterator[tuple[str, ndarray]]:
    """Yield each message with the replications that have it, the commonest first."""
    if messages is None or not (places := np.flatnonzero(messages)).size:
        return
    codes, texts = pd.factorize(messages[places])
    counts = np.bincount(codes)
    groups = np.split(places[np.argsort(codes, kind="stable")], np.cumsum(counts)[:-1])
    for code in np.argsort(-counts, kind="stable"):
        yield texts[code], groups[code]
