"""This module makes passes over the replications of a cell, and keeps sets of replications.

A cell that is held in memory is one span. A long one is cut into *segments*, one for a thread at a
time, and those into spans. The cuts go by position alone, so no result depends on the number of
threads or on how the store was filled.
"""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
from functools import reduce
from itertools import pairwise
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy import ndarray

from simstudy.store.mappings import keeping_files_mapped
from simstudy.store.spans import Span

IN_MEMORY = 2**19
"""Up to this many replications, a series is held and sorted whole, which needs no compiled code."""
SPAN = 2**18
"""A span is long enough that Python's share of the time is small, and fits the CPU's cache."""
SEGMENT, MOST_SEGMENTS = 2**23, 16
"""A segment has a fixed cost, so there are more than two only if each has this many rows."""

FIRST_PIECE = 2**12
"""A segment that sets its cuts by the values that it has seen takes this many first."""

T = TypeVar("T")

_thread = threading.local()


class Subset(NamedTuple):
    """A subset holds some of a cell's replications, as one bit for each."""

    bits: bytes
    size: int

    def mask(self, span: Span) -> ndarray:
        """Return a mask of the replications of a span that are in the subset.

        The span starts at a multiple of 8.
        """
        packed = np.frombuffer(self.bits, np.uint8, offset=span.start // 8)
        return np.unpackbits(packed, count=span.stop - span.start).view(bool)


Rows = Subset | None
"""None stands for all of the replications, which is usual and saves time."""


def intersection(subsets: Iterable[Rows]) -> Rows:
    """Return the replications that are in every subset."""
    distinct = set(subsets) - {None}
    if len(distinct) <= 1:
        return distinct.pop() if distinct else None
    bits = reduce(np.bitwise_and, (np.frombuffer(each.bits, np.uint8) for each in distinct if each))
    return Subset(bits.tobytes(), int(np.bitwise_count(bits).sum()))


def padded(values: ndarray, rows: Rows, span: Span) -> ndarray:
    """Return the values of a span's replications in `rows`, with zeros for the others."""
    if rows is None:
        return values
    everywhere = np.zeros(span.stop - span.start, values.dtype)
    everywhere[rows.mask(span)] = values
    return everywhere


def growing_pieces(seen: int, size: int) -> Iterator[slice]:
    """Cut the next `size` values into pieces, each at most thrice as long as all `seen` before it.

    Cuts that come from few values let many through, so they are soon set again.
    """
    start = 0
    while start < size:
        stop = min(start + max(3 * (seen + start), FIRST_PIECE), size)
        yield slice(start, stop)
        start = stop


class Passes:
    """This makes passes over `total` replications. The threads of `pool` share a long one."""

    def __init__(self, total: int, pool: Executor | None = None) -> None:
        self.total, self.pool, self.is_long = total, pool, total > IN_MEMORY

    def spans(
        self, start: int = 0, stop: int | None = None, longest: int | None = None
    ) -> Iterator[Span]:
        """Return an iterator over the spans, in order. `longest` must be a multiple of 8."""
        stop = self.total if stop is None else stop
        if not self.is_long:
            return iter([Span(start, stop)])
        step = min(longest or SPAN, SPAN)
        return (Span(at, min(at + step, stop)) for at in range(start, stop, step))

    def in_segments(self, work: Callable[[Iterator[Span]], T]) -> list[T]:
        """Return the result of `work` on the spans of each segment."""
        if not self.is_long:
            return [work(self.spans())]
        segments = min(max(self.total // SEGMENT // 2 * 2, 2), MOST_SEGMENTS)
        starts = [self.total * segment // segments // SPAN * SPAN for segment in range(segments)]

        def in_turn(ends: tuple[int, int]) -> T:
            with np.errstate(all="ignore"), keeping_files_mapped():
                return work(self.spans(*ends))

        def in_the_pool(ends: tuple[int, int]) -> T:
            _thread.is_in_a_segment = True
            return in_turn(ends)

        ends = pairwise([*starts, self.total])
        # A segment's work may itself take a pass, and must not wait for the pool that it is in.
        if self.pool is None or hasattr(_thread, "is_in_a_segment"):
            return list(map(in_turn, ends))
        return list(self.pool.map(in_the_pool, ends))

    def each(self, function: Callable[[Span], T]) -> list[T]:
        """Return a function's result for each span; the results should be small."""
        segments = self.in_segments(lambda spans: [function(span) for span in spans])
        return [result for segment in segments for result in segment]

    def sum(self, term: Callable[[Span], Any]) -> Any:
        """Return the sum over the spans of a number, or of an array."""
        return sum(self.in_segments(lambda spans: sum(map(term, spans))))

    def count(self, condition: Callable[[Span], ndarray]) -> int:
        """Return how many replications meet a condition."""
        return int(self.sum(lambda span: np.count_nonzero(condition(span))))

    def rows_where(self, condition: Callable[[Span], ndarray]) -> Rows:
        """Return the replications that meet a condition."""

        def packed(span: Span) -> tuple[bytes, int]:
            mask = condition(span)
            return np.packbits(mask).tobytes(), int(np.count_nonzero(mask))

        bits, sizes = zip(*self.each(packed), strict=True)
        return None if sum(sizes) == self.total else Subset(b"".join(bits), sum(sizes))

    def no_rows(self) -> Rows:
        """Return the empty set of replications."""
        return Subset(bytes(-(-self.total // 8)), 0) if self.total else None
