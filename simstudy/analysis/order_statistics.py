"""This module finds exact order statistics of more values than memory holds.

One pass keeps the values in a few windows, around the ranks that are sure to be wanted, and narrows
the windows as it goes (Munro and Paterson's selection). Any other rank takes further passes, and so
does one that a window lost because the values came in no random order.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray

from simstudy import kernels
from simstudy.analysis.passes import FIRST_PIECE, Passes, growing_pieces
from simstudy.store.spans import Span

WINDOWS = 3
"""The kernel sifts the values for this many windows."""
MARGIN = 5
"""A window reaches this many standard errors beyond the ranks that it is for."""
LIMITS = 5
"""The window of a quantile holds its confidence limits up to this normal quantile."""
NARROWING_GROWTH = 2
"""The windows are narrowed once this many times as many values have come as they hold."""
SUBSAMPLE = 2**15
"""About this many evenly spaced values are kept, to give the rough shape of the distribution."""
BATCH = 2**20
"""A further pass sorts this many values at a time."""
COLLECTED = 2**19
"""A further pass keeps up to this many values."""
SPLITS = 2**16
"""Gaps that hold more than `COLLECTED` values are cut at this many of them, or more."""

Shares = tuple[float, float]
"""This is a range of ranks, given as shares of the number of values."""


def ranks_around(probability: float, count: int) -> Shares:
    """Return the ranks of a quantile and its confidence limits."""
    reach = (LIMITS * math.sqrt(probability * (1 - probability) * count) + 2) / count
    return max(probability - reach, 0), min(probability + reach, 1)


def ends(size: int, count: int) -> list[Shares]:
    """Return the ranks of the `size` smallest values, and of as many of the largest."""
    share = min(size / count, 1)
    return [(0, share), (1 - share, 1)]


class Knots(NamedTuple):
    """Knots are some of the values in rising order, with the counts `below` and `through` each."""

    values: ndarray
    below: ndarray
    through: ndarray


def _joined(knots: Sequence[Knots]) -> Knots:
    """Return several sets of knots as one, in rising order and without repeats."""
    values, below, through = map(np.concatenate, zip(*knots, strict=True))
    order = values.argsort(kind="stable")
    order = order[_first_occurrences(values[order])]
    return Knots(values[order], below[order], through[order])


def _first_occurrences(ordered: ndarray) -> ndarray:
    """Return where each distinct value first occurs."""
    is_first = np.ones(len(ordered), bool)
    is_first[1:] = ordered[1:] != ordered[:-1]
    return np.flatnonzero(is_first)


def _tallied(values: ndarray, counts: ndarray) -> tuple[ndarray, ndarray]:
    """Return the distinct ones of some values, in rising order, with their total counts."""
    order = values.argsort(kind="stable")
    values = values[order]
    firsts = _first_occurrences(values)
    return values[firsts], np.add.reduceat(counts[order], firsts)


class _Window:
    """A window holds the values from `low` to `high`, and narrows towards a range of ranks.

    Values that tie with an end are only counted, so that its size is bounded however many tie.
    """

    def __init__(self, shares: Shares) -> None:
        self.shares, self.low, self.high = shares, -math.inf, math.inf
        self.below = self.at_low = self.at_high = 0
        self.inner = np.empty(0)
        """These are the values strictly between the ends, in rising order."""

    def take(self, ordered: ndarray) -> None:
        """Take those of some sorted values that lie in the window."""
        ends = [self.low, self.high]
        from_low, from_high = ordered.searchsorted(ends).tolist()
        past_low, past_high = ordered.searchsorted(ends, "right").tolist()
        self.at_low += past_low - from_low
        if self.low < self.high:
            self.at_high += past_high - from_high
            self.inner = np.concatenate([self.inner, ordered[past_low:from_high]])
            self.inner.sort()

    def narrow(self, seen: int) -> None:
        """Keep the values that may yet have the wanted ranks, to judge by the `seen` so far."""
        first, last = (
            round(share * seen + side * MARGIN * (math.sqrt(share * (1 - share) * seen) + MARGIN))
            - (self.below + self.at_low)
            for share, side in zip(self.shares, (-1, 1), strict=True)
        )
        inner = self.inner
        if len(inner) and last < len(inner):
            self.high = inner[max(last, 0)]
            stop = int(inner.searchsorted(self.high))
            self.at_high = int(inner.searchsorted(self.high, "right")) - stop
            inner = inner[:stop]
        if len(inner) and first >= 0:
            self.low = inner[min(first, len(inner) - 1)]
            start, past = (int(inner.searchsorted(self.low, side)) for side in ("left", "right"))
            self.below, self.at_low = self.below + self.at_low + start, past - start
            inner = inner[past:]
        self.inner = inner

    def tally(self, low: float, high: float) -> tuple[ndarray, ndarray, int]:
        """Return the values from `low` to `high` with their counts, and the count below `low`."""
        values = np.concatenate([[self.low], self.inner, [self.high]])
        counts = np.ones(len(values), np.int64)
        counts[[0, -1]] = self.at_low, self.at_high
        start, stop = values.searchsorted(low), values.searchsorted(high, "right")
        occur = counts[start:stop] > 0
        below = self.below + int(counts[:start].sum())
        return values[start:stop][occur], counts[start:stop][occur], below


class Sieve:
    """A sieve keeps one segment's values that lie in some windows, and counts those below each.

    With an `origin`, the values are the distances from it of those that are added.
    """

    def __init__(self, shares: Sequence[Shares], count: int, origin: float = math.nan) -> None:
        self.windows, self.origin, self.seen = list(map(_Window, shares)), origin, 0
        self.stride, self.subsample = max(count // SUBSAMPLE, 1), [np.empty(0)]
        self._start_afresh()

    def _start_afresh(self) -> None:
        """Give the kernel the windows' present ends, with counts of 0."""
        self._lows, self._highs = np.full((2, WINDOWS), np.nan)
        for at, window in enumerate(self.windows):
            self._lows[at], self._highs[at] = window.low, window.high
        self._below, self._waiting = np.zeros(WINDOWS, np.int64), [np.empty(0)]
        self._room = NARROWING_GROWTH * sum(len(each.inner) for each in self.windows) + FIRST_PIECE

    def add(self, values: ndarray) -> None:
        """Take the next values, none of which is NaN."""
        values = kernels.scans.frozen(values)
        self.subsample.append(values[-self.seen % self.stride :: self.stride].copy())
        for piece in growing_pieces(self.seen, len(values)):
            some = values[piece]
            inside = kernels.scans.sift(some, self.origin, self._lows, self._highs, self._below)
            self._waiting.append(inside)
            self.seen += len(some)
            self._room -= len(inside)
            if self._room <= 0:
                self.narrow()

    def narrow(self) -> None:
        """Put the values that wait into the windows, and shrink those."""
        ordered = np.concatenate(self._waiting)
        ordered.sort()
        for window, below in zip(self.windows, self._below.tolist(), strict=False):
            window.below += below
            window.take(ordered)
            window.narrow(self.seen)
        self._start_afresh()


def _knots_of(sieves: Sequence[Sieve]) -> Knots:
    """Return the values in the part of each window that all the segments have kept."""
    found = [Knots(np.empty(0), np.empty(0, np.int64), np.empty(0, np.int64))]
    for windows in zip(*(sieve.windows for sieve in sieves), strict=True):
        low, high = max(each.low for each in windows), min(each.high for each in windows)
        if low <= high:
            values, counts, below = zip(*(each.tally(low, high) for each in windows), strict=True)
            distinct, totals = _tallied(np.concatenate(values), np.concatenate(counts))
            through = sum(below) + totals.cumsum()
            found.append(Knots(distinct, through - totals, through))
    return _joined(found)


class OrderStatistics:
    """This stands for a sorted array of values that are not all in memory.

    `read` gives those of a span, in any order. `sieves` are from a first pass, one for each
    segment, and have been narrowed at its end.
    """

    def __init__(
        self, passes: Passes, read: Callable[[Span], ndarray], sieves: Sequence[Sieve]
    ) -> None:
        self._passes, self._read = passes, read
        self._count = sum(sieve.seen for sieve in sieves)
        self.knots = _knots_of(sieves)
        self._subsample = np.concatenate([each for s in sieves for each in s.subsample])
        if not math.isnan(origin := sieves[0].origin):
            self._subsample = np.abs(self._subsample - origin)

    def __len__(self) -> int:
        return self._count

    @property
    def subsample(self) -> ndarray:
        """Return the values of some evenly spaced replications, sorted."""
        return np.sort(self._subsample)

    def __getitem__(self, ranks: Any) -> Any:
        """Return the value at a rank counted from 0, or those at a slice or an array of ranks."""
        if isinstance(ranks, slice):
            ranks = np.arange(*ranks.indices(self._count))
        ranks = np.asarray(ranks) % self._count
        if len(self._gaps_with(ranks)):
            # One rank seldom comes alone: those of its confidence limits follow.
            reach = 0 if ranks.ndim else int(LIMITS * math.sqrt(self._count))
            near = ranks.reshape(-1, 1) + np.arange(-reach, reach + 1)
            self._find(near.ravel().clip(0, self._count - 1))
        return self.knots.values[self.knots.through.searchsorted(ranks, "right")]

    def searchsorted(self, points: Any) -> ndarray:
        """Return how many of the values are below each of a few points."""
        points, (values, below, through) = np.asarray(points), self.knots
        at = values.searchsorted(points)
        most, least = np.append(below, self._count)[at], np.append(0, through)[at]
        if ((most == least) | (np.append(values, np.nan)[at] == points)).all():
            return most

        def counts(span: Span) -> ndarray:
            return np.count_nonzero(self._read(span) < points[:, None], axis=1)

        return self._passes.sum(counts)

    def _gaps_with(self, ranks: ndarray) -> ndarray:
        """Return the gaps that hold any of these ranks. Gap i lies just below knot i."""
        at = self.knots.through.searchsorted(ranks.ravel(), "right")
        unknown = at == len(self.knots.below)
        unknown[~unknown] = self.knots.below[at[~unknown]] > ranks.ravel()[~unknown]
        return np.unique(at[unknown])

    def _find(self, ranks: ndarray) -> None:
        """Add knots for some ranks. Of the others that turn up, few enough stay to bound memory."""
        before = self.knots
        while len(gaps := self._gaps_with(ranks)):
            self.split(gaps)
        wanted = self.knots.through.searchsorted(ranks, "right")
        spaced = np.arange(0, len(self.knots.values), len(self.knots.values) // SPLITS + 1)
        kept = np.union1d(wanted, spaced)
        self.knots = _joined([before, Knots(*(each[kept] for each in self.knots))])

    def split(self, gaps: ndarray) -> None:
        """Add knots within some gaps, which are in order: all their values, if those are few."""
        values, below, through = self.knots
        lows, highs = np.append(np.nan, values)[gaps], np.append(values, np.nan)[gaps]
        before = np.append(0, through)[gaps]
        sizes = np.append(below, self._count)[gaps] - before
        total = int(sizes.sum())
        step = 1 if total <= COLLECTED else -(-total // min(SPLITS + 16 * len(gaps), COLLECTED))

        def members(ordered: ndarray) -> ndarray:
            # NaN stands for no bound, and sorts after everything.
            starts = np.where(np.isnan(lows), 0, ordered.searchsorted(lows, "right"))
            lengths = ordered.searchsorted(highs) - starts
            reached = lengths.cumsum()
            picks = np.arange(0, reached[-1], step)
            return ordered[
                picks + (starts + lengths - reached)[reached.searchsorted(picks, "right")]
            ]

        segments = self._passes.in_segments(
            lambda spans: [*map(members, self._sorted_batches(spans))]
        )
        new, counts = np.unique(np.concatenate([*chain(*segments)]), return_counts=True)
        if step == 1:
            outside = before - (sizes.cumsum() - sizes)
            reached = counts.cumsum()
            reached += outside[sizes.cumsum().searchsorted(reached)]
            self.knots = _joined([self.knots, Knots(new, reached - counts, reached)])
            return

        def ranks(ordered: ndarray) -> ndarray:
            return np.array([ordered.searchsorted(new), ordered.searchsorted(new, "right")])

        counted = self._passes.in_segments(
            lambda spans: sum(map(ranks, self._sorted_batches(spans)))
        )
        self.knots = _joined([self.knots, Knots(new, *np.asarray(sum(counted)))])

    def _sorted_batches(self, spans: Iterator[Span]) -> Iterator[ndarray]:
        batch, size = np.empty(min(BATCH, self._count)), 0
        for values in map(self._read, spans):
            if size + len(values) > len(batch):
                batch[:size].sort()
                yield batch[:size]
                size = 0
            batch[size : size + len(values)] = values
            size += len(values)
        batch[:size].sort()
        yield batch[:size]


Ordered = ndarray | OrderStatistics
"""Either type gives values in rising order."""


def count_between(ordered: Ordered, low: float, high: float) -> int:
    """Return how many of some ordered values lie from `low` to the finite `high`."""
    first, last = ordered.searchsorted([low, math.nextafter(high, math.inf)])
    return int(last - first)
