"""A long sample has more replications than are held in memory."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy import ndarray

from simstudy.analysis.features import Chunk
from simstudy.analysis.order_statistics import OrderStatistics, Sieve, ends, ranks_around
from simstudy.analysis.passes import FIRST_PIECE
from simstudy.analysis.sample import SAME_VALUE, Sample
from simstudy.analysis.tails import Tails, is_light, tail_size, tails_of
from simstudy.caching import cached_property
from simstudy.store.spans import Span

DISTANCES = (0.5, 0.9)
"""Every study reports these quantiles of the absolute error."""
MANY_VALUES = 1000
"""Distinct values are counted no further than this."""


class LongSample(Sample):
    """This sample is never held `whole`, and reads a span whenever it is asked for one.

    A first pass finds the order statistics, and so the centre and the scale of the features.
    """

    @cached_property
    def previews(self) -> dict[str, tuple[ndarray, float]]:
        """Return some evenly spaced values and the largest, for each variable already scanned."""
        return {}

    def field(self, name: str, place: Any) -> Any:
        return self.read(name, place)

    def chunk(self, span: Span) -> Chunk:
        return Chunk(self, span)

    def chunks(self) -> Iterator[Chunk]:
        return map(self.chunk, self.passes.spans())

    def sum(self, term: Callable[[Chunk], Any]) -> Any:
        return self.passes.sum(lambda span: term(self.chunk(span)))

    def head(self, size: int) -> list[Chunk]:
        found = []
        for chunk in map(self.chunk, self.passes.spans(longest=max(size // 8 * 8, FIRST_PIECE))):
            if length := len(chunk["x"]):
                found.append(chunk)
                size -= length
            if size <= 0:
                break
        return found

    def _sieve(self, probability: float) -> Sieve:
        """Return a sieve that keeps the values around a quantile, and both tails."""
        shares = [
            ranks_around(probability, self.count),
            *ends(tail_size(self.count) + 1, self.count),
        ]
        return Sieve(shares, self.count)

    @cached_property
    def _first_pass(self) -> tuple[OrderStatistics, OrderStatistics | None, float]:
        """Return the ordered estimates, their ordered distances from any truth, and their mean."""
        of_distances = [ranks_around(each, self.count) for each in DISTANCES]

        def segment(spans: Iterator[Span]) -> tuple[list[Sieve], float]:
            sieves, mean = [self._sieve(self.main_quantile)], 0.0
            if math.isfinite(self.truth):
                sieves.append(Sieve(of_distances, self.count, self.truth))
            for span in spans:
                x = self.read("x", span)
                for sieve in sieves:
                    sieve.add(x)
                if self.series.gives:
                    mean += float(x.sum()) / self.count
            for sieve in sieves:
                sieve.narrow()
            return sieves, mean

        segments, means = zip(*self.passes.in_segments(segment), strict=True)
        signed, *unsigned = zip(*segments, strict=True)
        return (
            OrderStatistics(self.passes, self._reader_of("x"), signed),
            OrderStatistics(self.passes, self._reader_of("distance"), unsigned[0])
            if unsigned
            else None,
            sum(means) if self.series.gives else math.nan,
        )

    def _feature(self, name: str, span: Span) -> ndarray:
        return self.chunk(span)[name]

    def _reader_of(self, name: str) -> Callable[[Span], ndarray]:
        """Return a function that gives an unscaled feature in a span, and does not hold the sample.

        The sample holds its order statistics. If they held it too, their megabytes would wait for
        Python's collector of cycles, which counts objects and not bytes.
        """
        bare = LongSample(self.series, self.stored, self.level, self.passes, self.truths, self.rows)
        return partial(bare._feature, name)

    def _in_order(self, name: str) -> OrderStatistics:
        """Return a feature's order statistics, from a pass of its own."""

        def segment(spans: Iterator[Span]) -> Sieve:
            sieve = self._sieve(0.5)
            for span in spans:
                sieve.add(self._feature(name, span))
            sieve.narrow()
            return sieve

        return OrderStatistics(self.passes, self._reader_of(name), self.passes.in_segments(segment))

    @cached_property
    def ordered(self) -> OrderStatistics:
        return self._first_pass[0]

    @cached_property
    def distances(self) -> OrderStatistics:
        return self._first_pass[1] or self._in_order("distance")

    def ranked_distance(self, rank: int) -> float:
        return float(self.distances[rank])

    @cached_property
    def mean(self) -> float:
        mean = self._first_pass[2]
        return mean if math.isfinite(mean) and not self.constant else self._mean_about_centre()

    @cached_property
    def distinct(self) -> int:
        """Return how many different values the estimates take, or `MANY_VALUES` or more."""

        def steps(values: ndarray) -> ndarray:
            return np.unique(((values - self.centre) / (SAME_VALUE * self.scale)).round())

        seen = steps(self.ordered.subsample)
        for chunk in self.chunks():
            if len(seen) > MANY_VALUES:
                break
            seen = np.union1d(seen, steps(chunk["x"]))
        return 1 + int(np.count_nonzero(np.diff(seen) > 1))

    def _unsorted_tails(self, variable: str, name: str) -> Tails:
        if variable in self.previews and is_light(*self.previews[variable], self.count):
            return Tails(np.empty(0))
        ordered = self._in_order(name)
        if is_light(ordered.subsample, ordered[-1], self.count):
            return Tails(np.empty(0))
        return tails_of(ordered)

    def with_control_variates(self, place: Any) -> ndarray:
        assert self.controls is not None
        return self.controls.adjust(self._feature("z", place), self.regression, place)
