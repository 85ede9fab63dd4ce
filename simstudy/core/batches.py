"""This module divides a block into batches, so that a slow fit need not be given all of it.

Rounding can make a row's estimate depend, in its last bits, on the rows that are fitted with it.
Batches are therefore set by position alone, and results repeat however a run is shared out.
"""

from collections.abc import Iterator
from dataclasses import dataclass

GROWTH = 4  # a growing batch has at most a quarter as many rows as there are replications before it
LEAST_GROWING = 2  # code for batches often breaks on one row, by squeezing its axis away

Range = tuple[int, int]
"""A range is the first of some consecutive replications, and the one after the last."""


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

    def at(self, position: int, block: Range) -> Range:
        """Return the batch that holds the replication at `position`, which must lie in `block`."""
        start, stop = block
        if self.grow:
            rows = power_of_two(max(position // GROWTH, LEAST_GROWING))
            first = position - position % rows
            start, stop = max(start, first), min(stop, first + rows)
        if self.most:
            start = position - (position - start) % self.most
            stop = min(stop, start + self.most)
        return start, stop

    def within(self, block: Range) -> Iterator[Range]:
        """Yield each batch of a block, in order. Given one batch, this yields that batch."""
        position = block[0]
        while position < block[1]:
            batch = self.at(position, block)
            yield batch
            position = batch[1]


GROWING = Batches(grow=True)
