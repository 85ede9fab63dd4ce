"""This module divides a block into batches, so that a slow fit need not be given all of it.

Rounding can make a row's estimate depend, in its last bits, on the rows that are fitted with it.
Batches are therefore set by position alone, and results repeat however a run is shared out.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

GROWTH = 4  # A growing batch has at most a quarter as many rows as the replications before it.
LATE_GROWTH = 64  # Far into a study, it has one in so many of them, so that calls stay few.
LEAST_GROWING = 2  # Code for batches often breaks on one row, by squeezing its axis away.

ReplicationRange = tuple[int, int]
"""This is the first of some consecutive replications, and the one after the last."""


def power_of_two(at_most: int) -> int:
    """Return the largest power of two up to a number, and at least 1."""
    return 1 << (max(at_most, 1).bit_length() - 1)


@dataclass(frozen=True)
class Batches:
    """Batches are ranges of replications that are always fitted together.

    With `grow`, they start small and double, so that a study of any length fits few surplus rows.
    `most` is the largest number of rows in a batch.
    """

    grow: bool = False
    most: int | None = None

    def at(self, position: int, block: ReplicationRange) -> ReplicationRange:
        """Return the batch that holds the replication at `position`, which must lie in `block`."""
        start, stop = block
        if self.grow:
            rows = self._grown_rows(position)
            first = position - position % rows
            start, stop = max(start, first), min(stop, first + rows)
        if self.most:
            start = position - (position - start) % self.most
            stop = min(stop, start + self.most)
        return start, stop

    def _grown_rows(self, position: int) -> int:
        """Return the rows of a growing batch, before `most` or the end of a block cuts it.

        Without `most`, nothing says how slow the fit is. The rows then follow the square root of
        the position, which keeps both the number of calls and the work in one call near the square
        root of the study's length.
        """
        rows = position // GROWTH
        if self.most is None:
            rows = min(rows, max(math.isqrt(4 * position), position // LATE_GROWTH))
        return power_of_two(max(rows, LEAST_GROWING))

    def within(self, block: ReplicationRange) -> Iterator[ReplicationRange]:
        """Yield each batch of a block, in order. Given one batch, this yields that batch."""
        position = block[0]
        while position < block[1]:
            batch = self.at(position, block)
            yield batch
            position = batch[1]


GROWING = Batches(grow=True)
