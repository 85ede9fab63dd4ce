"""This module reads a stored series a span at a time, so that memory does not grow with it."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy import ndarray

from simstudy.store.parts import GROUP_ROWS, MESSAGES, NUMBERS, Part
from simstudy.store.spans import Span

FEW_PARTS = 32
"""Small parts are not known to be finite. A look at up to this many is cheaper than a pass."""


class SeriesReader:
    """This reads the `Fields` of one column of a source, in the first `count` replications.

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
            if any((source, name, column) in part.places for part in self._parts)
        }
        self._stated_df = {part.sources[source].get("df") for part in self._parts} - {None}

    def has(self, name: str) -> bool:
        return name in self._stored or (name == "df" and bool(self._stated_df))

    def surely_finite(self, name: str) -> bool:
        key = (self._source, name, self._column)
        unknown = [part for part in self._parts if key not in part.finite]
        if len(unknown) > FEW_PARTS or any(key not in part.places for part in unknown):
            return False
        return all(
            part.rows < GROUP_ROWS and np.isfinite(part.read([key])[key]).all() for part in unknown
        )

    def field(self, name: str, span: Span) -> Any:
        if not self.has(name):
            return None
        if name not in self._stored and len(self._stated_df) == 1:
            return next(iter(self._stated_df))
        touched = ((self._starts < span.stop) & (self._stops > span.start)).nonzero()[0].tolist()
        blank, found = None if name in MESSAGES else np.nan, None
        for part in map(self._parts.__getitem__, touched):
            start, stop = max(part.start, span.start), min(part.stop, span.stop)
            piece: Any = blank
            if (self._source, name, self._column) in part.places:
                piece = self._rows(part, name, start - part.start, stop - part.start, span)
                if len(touched) == 1 and len(piece) == span.stop - span.start:
                    return piece
            elif name == "df":
                piece = part.sources[self._source].get("df", blank)
            if found is None:
                found = np.empty(span.stop - span.start, object if blank is None else float)
            found[start - span.start : stop - span.start] = piece
        return np.full(span.stop - span.start, blank) if found is None else found

    def _rows(self, part: Part, field: str, start: int, stop: int, span: Span) -> ndarray:
        """Return some rows of a part.

        An array that is decoded whole is kept until the pass leaves it.
        """
        name = (self._source, field, self._column)
        if (rows := part.read_rows(name, start, stop)) is not None:
            return rows
        if (key := (part.stop, id(part), name)) not in span.decoded:
            for passed in [each for each in span.decoded if each[0] <= span.start]:
                del span.decoded[passed]
            span.decoded[key] = part.read([name])[name]
        return span.decoded[key][start:stop]
