"""This module draws a block of data sets and fits a range of its replications."""

from collections.abc import Iterable, Iterator

import numpy as np

from simstudy.config.jobs import Job, Source
from simstudy.core.batches import ReplicationRange
from simstudy.core.model import Block, Estimate
from simstudy.core.rescaled import RescalingFit, Unscaled
from simstudy.core.streams import Stream
from simstudy.engine.plan import batch_at, block_at

Piece = tuple[Estimate | Unscaled, int, int, int]
"""A piece holds an estimate, the replication of its first row, and the start and stop to keep."""


class BlockRunner:
    """This runner fits replications of one job in this process, and keeps the last block drawn."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self.stream = Stream("")
        self.range = (0, 0)
        self.block = Block(())
        self._last_slice: dict[ReplicationRange, Block] = {}
        """Sources that are fitted to the same rows share their statistics through this."""

    def batch(self, source: Source, start: int, stop: int) -> ReplicationRange:
        """Return the range that must be fitted to get the replications from `start` to `stop`."""
        estimator = source.estimator
        return (start, stop) if estimator.rowwise else batch_at(self.job.cell, estimator, start)

    def draw(self, start: int, stop: int) -> Block:
        """Return the data sets of a range of replications that lies within one block."""
        cell = self.job.cell
        if not self.range[0] <= start < stop <= self.range[1]:
            first, last = (start, stop) if cell.model.execution.rowwise else block_at(cell, start)
            self.release()
            self.block = cell.draw(self.seek(self.job.key, first), last - first)
            self.range = (first, last)
        if self.range == (start, stop):
            return self.block
        if (start, stop) not in self._last_slice:
            first = self.range[0]
            _clear_caches(self._last_slice.values())
            self._last_slice = {(start, stop): self.block[start - first : stop - first]}
        return self._last_slice[start, stop]

    def release(self) -> None:
        """Free the block that was drawn last, with all that was computed from it."""
        _clear_caches([self.block, *self._last_slice.values()])
        self.block, self._last_slice, self.range = Block(()), {}, (0, 0)

    def __del__(self) -> None:
        self.release()

    def seek(self, key: str, position: int) -> Stream:
        """Return the runner's one stream, set to a purpose and a replication."""
        self.stream.key = key
        return self.stream.seek(position)

    def fit(self, source: Source, start: int, stop: int) -> Iterator[Piece]:
        """Yield the estimates of a range of replications that lies within one batch."""
        first, last = self.batch(source, start, stop)
        fit = source.estimator.fit
        with np.errstate(all="ignore"):
            block = self.draw(first, last)
            if isinstance(fit, RescalingFit):
                estimate: Estimate | Unscaled = fit.unscaled(block)
            else:
                estimate = fit(block, self.seek(source.stream, first))
        yield estimate, first, start, stop


def _clear_caches(blocks: Iterable[Block]) -> None:
    """Empty the caches of some blocks, so that their memory is freed at once.

    What a cache holds may refer to its block, and Python is slow to free such cycles: it counts
    objects, and not their bytes.
    """
    for block in blocks:
        _clear_caches(
            each for each in block.cache.values() if isinstance(each, Block) and each is not block
        )
        block.cache.clear()
