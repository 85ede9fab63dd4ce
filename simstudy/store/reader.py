"""This module reads a stored series a span at a time, so that memory does not grow with it."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from simstudy.store.arrays import MESSAGES, NUMBERS, Messages
from simstudy.store.parts import LONG_PART, Part
from simstudy.store.spans import Span

FEW_PARTS = 32
"""Short parts are not known to be finite. A look at up to this many is cheaper than a pass."""


class SeriesReader:
    """A reader gives the `Fields` of one column of a source, in the first `count` replications.

    The parts hold all of those replications. Where one was tried more than once, the last attempt
    counts.
    """

    def __init__(self, parts: Iterable[Part], source: str, column: str, count: int) -> None:
        own = (part for part in parts if source in part.sources and part.start < count)
        self._parts = sorted(own, key=lambda part: part.attempt)
        self._starts = np.array([part.start for part in self._parts])
        self._stops = np.array([part.stop for part in self._parts])
        self._source, self._column = source, column
        self._stored = {
            name
            for name in NUMBERS + MESSAGES
            if any((source, name, column) in part.names for part in self._parts)
        }
        self._stated_df = {part.sources[source].get("df") for part in self._parts} - {None}

    def has(self, name: str) -> bool:
        return name in self._stored or (name == "df" and bool(self._stated_df))

    def surely_finite(self, name: str) -> bool:
        key = (self._source, name, self._column)
        unknown = [part for part in self._parts if key not in part.finite]
        if len(unknown) > FEW_PARTS or any(key not in part.names for part in unknown):
            return False
        return all(
            part.rows < LONG_PART and np.isfinite(part.read([key])[key]).all() for part in unknown
        )

    def field(self, name: str, span: Span) -> Any:
        if not self.has(name):
            return None
        if name not in self._stored and len(self._stated_df) == 1:
            return next(iter(self._stated_df))
        key, size = (self._source, name, self._column), span.stop - span.start
        touched = ((self._starts < span.stop) & (self._stops > span.start)).nonzero()[0].tolist()
        found: Any = None
        for part in map(self._parts.__getitem__, touched):
            start, stop = max(part.start, span.start), min(part.stop, span.stop)
            piece = None if name in MESSAGES else np.nan
            if key in part.names:
                piece = part.read([key], slice(start - part.start, stop - part.start))[key]
                if len(touched) == 1:
                    return piece
            elif name == "df":
                piece = part.sources[self._source].get("df", piece)
            if found is None:
                found = Messages.blank(size) if name in MESSAGES else np.empty(size)
            found[start - span.start : stop - span.start] = piece
        return found
